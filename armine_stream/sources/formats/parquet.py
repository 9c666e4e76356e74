"""Parquet files as splits of consecutive row groups."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ...base.arrays import runs, to_arrow
from ...errors import InputError, ResourceError
from ...runtime.budget import LONGEST_BASKET, MIB, USUAL_PIECE, Share
from ...runtime.workers import Split
from ...storage.files import File
from ...storage.urls import reading_errors
from ..plan import Dialect, Plan
from ..rows import Batch, Header, Rows
from ..shaping.decoding import FAILING_ROWS, Decoder, Unread, too_long
from ..shaping.layouts import ListColumn, OneHot
from .batches import SAMPLE_ROWS, first_rows, header_of
from .columnwise import BAND_COLUMNS
from .container import Container, Request
from .pages import pages_in
from .row_groups import SMALL_COLUMN, BandedSplit, Group, ParquetSplit, large_page, open_reader, stretch_of

_FOOTER_GROWTH = 10  # from its bytes on disk to those of its parsed form
_CHUNKS_PER_SPLIT = 16
_FEW_COLUMNS = 4  # whose usual pages every thread has room for
_COLUMNS_LOOKED_AT = 100
_PEEK_VALUES = 1 << 18
_UNITS = {"ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}


class ParquetFile(Container):
    kind = "Parquet"

    def __init__(self, file: File, request: Request) -> None:
        if file.pipe or file.codec:
            raise InputError(
                f"{file.name} is Parquet, which is read from its end, so not through a pipe or an outer compression;"
                " give the path of the plain file"
            )
        self.name, self._file, self._request = file.name, file, request
        with reading_errors(file.name), file.open_whole() as handle:
            size = _footer_bytes(file, handle, request.budget.largest_footer)
            reader = open_reader(handle, None, 1)
            self._footer, schema, self._paths = reader.metadata, reader.schema_arrow, reader.column_paths
        if b"armine-stream" in (self._footer.metadata or {}) or b"armine-stream" in (schema.metadata or {}):
            raise InputError(
                f"{file.name} is a saved result, not baskets; give it to `rules`, or first to `recount` or `recommend`"
            )
        self.rows = self._footer.num_rows
        self._schema, self._keeps_footer = schema, request.footers + size <= request.budget.most_footer_bytes
        request.footers += size * self._keeps_footer
        self._header = replace(
            header_of(self.name, schema, self._peek, file.partitions), may_be_marks=self._may_be_marks
        )

    def header(self, dialect: Dialect | None) -> Header:
        return self._header

    def splits(self, plan: Plan, decoder: Decoder) -> list[Split]:
        request, leaves, wanted = self._request, self._leaves(decoder.columns), self._header.wanted(decoder.columns)
        groups = [Group.of(self._footer, number, leaves) for number in range(self._footer.num_row_groups)]
        screen = decoder.screen
        passing = (
            screen.ranges_that_pass(self.name, len(groups), self._ends) if screen and groups else [True] * len(groups)
        )
        groups = [group for group, passes in zip(groups, passing, strict=True) if group.rows and passes]
        unread = sum(self._footer.row_group(number).num_rows for number, passes in enumerate(passing) if not passes)
        unlimited = isinstance(plan.layout, ListColumn) and not request.reading.max_basket and decoder.is_plain
        if unlimited and any(group.values > LONGEST_BASKET * group.rows for group in groups):
            raise too_long()
        chunk = request.budget.chunk * plan.layout.cells_per_item
        values = np.array([group.values for group in groups], np.int64)
        each = min(_CHUNKS_PER_SPLIT * chunk, max(chunk, int(values.sum()) // (4 * request.workers)))
        kept, constants = self._footer if self._keeps_footer else None, self._header.constants
        kind, room = ParquetSplit, request.budget.decoded
        if isinstance(plan.layout, OneHot) and len(leaves) > 2 * BAND_COLUMNS and decoder.is_plain:
            kind, room, chunk = BandedSplit, request.budget.of(Share.MATRIX), request.budget.chunk
            each = max(each, chunk * plan.layout.cells_per_item * len(leaves) // BAND_COLUMNS)  # a batch of each band
            self.once = True  # its baskets are much quicker to read again than it is
        cut = [groups[run] for run in runs(values, each)]
        page = self._first_pages(groups)
        at_once = leaves[:BAND_COLUMNS] if kind is BandedSplit else leaves
        usual = self._usual_pages(max(groups, key=lambda group: group.unpacked, default=None), at_once)
        request.takes(large_page(self.name, page + usual, min(len(cut), request.budget.threads)))
        page += request.budget.largest_piece
        splits = [kind(self._file, kept, some, leaves, wanted, constants, decoder, chunk, room, page) for some in cut]
        return [*splits, Unread(FAILING_ROWS, unread)] if unread else [*splits]

    def _ends(self, name: str) -> pa.Array | None:
        """Each row group's least value in a column, and then each one's greatest; null where they are not known.

        None unless it holds integers, dates or times that are stored as they are read.
        """
        if name not in self._schema.names:
            return None
        kind, leaf = self._header.type_of(name), self._leaves([name])[0]
        is_time = pa.types.is_timestamp(kind) and _UNITS.get(kind.unit, "?") in str(
            self._footer.schema.column(leaf).logical_type
        )
        if not (is_time or pa.types.is_signed_integer(kind) or pa.types.is_date32(kind)):
            return None
        figures = [
            self._footer.row_group(number).column(leaf).statistics for number in range(self._footer.num_row_groups)
        ]
        known = [bool(each and each.has_min_max) for each in figures]
        ends = [(each.min_raw, each.max_raw) if has else (0, 0) for each, has in zip(figures, known, strict=True)]
        return to_arrow(np.array(ends, f"i{kind.byte_width}").T.ravel(), np.tile(known, 2)).view(kind)

    def _first_pages(self, groups: Sequence[Group]) -> int:
        """The memory for the largest row group's first pages, in all its large columns together."""
        largest = max(groups, key=lambda group: group.unpacked, default=None)
        large = [column for column in (largest.columns if largest else []) if column.unpacked > SMALL_COLUMN]
        if not large:
            return 0
        with reading_errors(self.name), self._file.open_whole() as handle:
            return sum(
                page.memory(column.text)
                for column in large
                for page in itertools.islice(pages_in(handle, column.stretch), 2)
            )

    def _usual_pages(self, group: Group | None, leaves: list[int]) -> int:
        """The memory for a row group's first pages of the usual size, which add up in many columns."""
        if group is None or len(leaves) <= _FEW_COLUMNS or 3 * group.unpacked <= USUAL_PIECE:
            return 0
        stored, some = self._footer.row_group(group.number), leaves[:: 1 + len(leaves) // _COLUMNS_LOOKED_AT]
        with reading_errors(self.name), self._file.open_whole() as handle:
            pages = [
                page for leaf in some for page in itertools.islice(pages_in(handle, stretch_of(stored.column(leaf))), 2)
            ]
        return sum(3 * page.size for page in pages if not page.memory(text=False)) * len(leaves) // len(some)

    def _leaves(self, names: Sequence[str]) -> list[int]:
        """The stored columns that make up these. With none, the first serves to count the rows."""
        wanted, owners = self._header.wanted(names), [path[0] for path in self._paths]
        whole, ends = set(wanted.whole), {owners.index(path.column) + path.leaf for path in wanted.paths.values()}
        return [leaf for leaf, owner in enumerate(owners) if owner in whole or leaf in ends] or [0]

    def _peek(self, names: list[str]) -> Rows:
        """The first rows of some columns, read for the purpose."""
        leaves, groups = self._leaves(names), range(self._footer.num_row_groups)
        first = Group.of(self._footer, 0, leaves) if groups else None
        rows = SAMPLE_ROWS if not first or not first.values else _PEEK_VALUES * first.rows // first.values
        pages = self._first_pages([first] if first else []) + self._usual_pages(first, leaves)
        self._request.takes(large_page(self.name, pages, 1))
        with reading_errors(self.name), self._file.open_whole() as handle:
            reader = open_reader(handle, self._footer, len(leaves))
            batches = reader.iter_batches(max(1, min(rows, SAMPLE_ROWS)), groups, leaves, use_threads=False)
            return Batch.of(self.name, {}, first_rows(self._schema, batches))

    def _may_be_marks(self, name: str) -> bool:
        if not self._footer.num_row_groups:
            return False
        statistics = self._footer.row_group(0).column(self._leaves([name])[0]).statistics
        return not (statistics and statistics.has_min_max) or {statistics.min_raw, statistics.max_raw} <= {0, 1}


def _footer_bytes(file: File, handle: pa.NativeFile, room: int) -> int:
    """About how much memory the parsed footer takes."""
    tail = handle.read_at(8, max(0, file.size - 8))
    size = int.from_bytes(tail[:4], "little")
    if tail[4:] != b"PAR1" or size + 12 > file.size:
        raise InputError(f"{file.name} is a truncated Parquet file: its footer is missing; copy or write it again")
    if size * _FOOTER_GROWTH > room:
        raise ResourceError(
            f"the footer of {file.name} would take about {size * _FOOTER_GROWTH // MIB}M; raise --memory, or write"
            " the file with fewer, larger row groups"
        )
    return size * _FOOTER_GROWTH
