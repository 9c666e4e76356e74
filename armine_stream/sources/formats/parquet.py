"""Parquet files as splits of consecutive row groups."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...base.arrays import concat, runs
from ...errors import InputError, ResourceError
from ...runtime.activity import checkpoint, record
from ...runtime.budget import LONGEST_BASKET, MIB, Share
from ...runtime.workers import Split
from ...storage.files import File
from ...storage.urls import reading_errors
from ..plan import Dialect, Plan
from ..rows import Batch, Header, Rows
from ..shaping.decoding import Decoder, too_long
from ..shaping.layouts import Baskets, ListColumn, OneHot
from ..values import is_list
from .batches import BYTES_PER_ITEM, SAMPLE_ROWS, first_rows, header_of, list_lengths, sliced, weight_of
from .columnwise import BAND_COLUMNS, joined_bands
from .container import Container, Request

_FOOTER_GROWTH = 10  # from its bytes on disk to those of its parsed form
_CHUNKS_PER_SPLIT = 16
_PEEK_VALUES = 1 << 18
_LONG_BASKET = 1 << 15  # a run of baskets up to this long keeps to the cap, wherever it begins
_BUFFERS = 4 * MIB  # for all the columns that a split reads


class _Group(NamedTuple):
    """The wanted columns of one row group."""

    number: int
    rows: int
    values: int
    size: int
    unpacked: int
    coded: frozenset[int]  # the leaves that are best read as dictionaries


@dataclass(frozen=True)
class ParquetSplit:
    file: File
    footer: pq.FileMetaData | None
    groups: Sequence[_Group]
    leaves: list[int]
    constants: dict[str, str]
    decoder: Decoder
    chunk: int
    room: int  # the values that may be decoded at once

    @property
    def size(self) -> int:
        return sum(group.size for group in self.groups)

    def pieces(self) -> Generator[Callable[[], Any], None, None]:
        rows, size = sum(group.rows for group in self.groups), self.size
        done = 0
        with reading_errors(self.file.name), self.file.open_whole() as handle:
            for batch in self._batches(handle):
                record("source_bytes_read", size * (done + batch.num_rows) // rows - size * done // rows)
                done += batch.num_rows
                for part in sliced(batch, 2 * self.chunk):
                    yield partial(self.decoder, Batch.of(self.file.name, self.constants, part))
        if done != rows:
            raise InputError(f"{self.file.name} is damaged: it holds fewer rows than its footer says; write it again")

    def _batches(self, handle: pa.NativeFile) -> Iterator[pa.RecordBatch]:
        """The split's batches, with text as dictionaries where that is safe."""
        coded = frozenset.intersection(*(group.coded for group in self.groups))
        reader = open_reader(handle, self.footer, len(self.leaves), sorted(coded))
        # Each row group has its own dictionaries, and Arrow cannot put two of them in one list array.
        apart = coded or "dictionary<" in str(reader.schema_arrow.types)
        for groups in [[group] for group in self.groups] if apart else [self.groups]:
            yield from self._paced(reader, groups)

    def _paced(self, reader: Any, groups: Sequence[_Group]) -> Iterator[pa.RecordBatch]:
        """Batches of about a chunk, from a reader that can only be asked for a number of rows.

        While the footer counts more values than the rows left would hold at their present length, long baskets may
        begin at any row. Few rows are then read at a time, and joined.
        """
        rows_left, values_left = sum(group.rows for group in groups), sum(group.values for group in groups)
        densest = max(max(group.values, group.unpacked // BYTES_PER_ITEM) / group.rows for group in groups)
        rows = most = _even(rows_left, self.chunk / max(densest, 1))
        wary = values_left > self.room and any(map(is_list, reader.schema_arrow.types))
        few = max(1, self.room // _LONG_BASKET)
        numbers, held, size = [group.number for group in groups], [], 0
        for batch in reader.iter_batches(min(rows, few) if wary else rows, numbers, self.leaves, use_threads=False):
            held.append(batch)
            rows_left, size = rows_left - batch.num_rows, size + batch.get_total_buffer_size()
            if wary and rows_left and len(held) * few < rows and size < 4 * self.chunk:
                continue
            batch, held, size = concat(held), [], 0
            # Baskets may be longer here than on average, and the footer does not say how long coded text is.
            fitting = batch.num_rows * self.chunk // max(1, weight_of(batch))
            rows = max(1, fitting) if fitting * 3 < rows * 2 else min(most, max(rows, min(fitting, 2 * rows)))
            if values_left > self.room:
                values = _values_in(batch)
                values_left -= values
                wary = values_left - rows_left * values // batch.num_rows > self.room
            reader.set_batch_size(min(rows, few) if wary else rows)
            yield batch


@dataclass(frozen=True)
class _BandedSplit(ParquetSplit):
    """A split of a wide one-hot table, whose `leaves` are its layout's columns. `room` is in bytes."""

    def pieces(self) -> Generator[Callable[[], Any], None, None]:
        decoder = replace(self.decoder, layout=ListColumn(("items",), self.decoder.layout.words))
        with reading_errors(self.file.name), self.file.open_whole() as handle:
            reader = open_reader(handle, self.footer, BAND_COLUMNS)
            bands = (
                self._band(reader, slice(at, at + BAND_COLUMNS)) for at in range(0, len(self.leaves), BAND_COLUMNS)
            )
            for batch in joined_bands(bands, sum(group.rows for group in self.groups), self.room, self.chunk):
                yield partial(decoder, Batch.of(self.file.name, {}, batch))
        record("source_bytes_read", self.size)

    def _band(self, reader: Any, columns: slice) -> Iterator[Baskets]:
        """What some of the columns hold in all the split's rows."""
        layout, numbers = OneHot(self.decoder.layout.columns[columns], ""), [group.number for group in self.groups]
        rows = max(1, self.chunk * layout.cells_per_item // BAND_COLUMNS)
        for batch in reader.iter_batches(rows, numbers, self.leaves[columns], use_threads=False):
            checkpoint()
            yield layout.baskets(Batch.of(self.file.name, {}, batch))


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

    def header(self, dialect: Dialect | None) -> Header:
        header = header_of(self.name, self._schema, self._peek, self._file.partitions)
        return replace(header, may_be_marks=self._may_be_marks)

    def splits(self, plan: Plan, decoder: Decoder) -> list[Split]:
        request, leaves = self._request, self._leaves(decoder.columns)
        groups = [_group(self._footer, number, leaves) for number in range(self._footer.num_row_groups)]
        groups = [group for group in groups if group.rows]
        unlimited = isinstance(plan.layout, ListColumn) and not request.reading.max_basket and not decoder.query
        if unlimited and any(group.values > LONGEST_BASKET * group.rows for group in groups):
            raise too_long()
        chunk = request.budget.chunk * plan.layout.cells_per_item
        values = np.array([group.values for group in groups], np.int64)
        each = min(_CHUNKS_PER_SPLIT * chunk, max(chunk, int(values.sum()) // (4 * request.workers)))
        kept, constants = self._footer if self._keeps_footer else None, self.header(None).constants
        kind, room = ParquetSplit, request.budget.decoded
        if isinstance(plan.layout, OneHot) and len(leaves) > 2 * BAND_COLUMNS and not decoder.query:
            kind, room, chunk = _BandedSplit, request.budget.of(Share.MATRIX), request.budget.chunk
            each = max(each, chunk * plan.layout.cells_per_item * len(leaves) // BAND_COLUMNS)  # a batch of each band
            self.once = True  # its baskets are much quicker to read again than it is
        return [
            kind(self._file, kept, groups[run], leaves, constants, decoder, chunk, room) for run in runs(values, each)
        ]

    def _leaves(self, names: Sequence[str]) -> list[int]:
        """The stored columns that make up these. With none, the first serves to count the rows."""
        wanted = set(names)
        return [leaf for leaf, path in enumerate(self._paths) if path[0] in wanted] or [0]

    def _peek(self, names: list[str]) -> Rows:
        """The first rows of some columns, read for the purpose."""
        leaves, groups = self._leaves(names), range(self._footer.num_row_groups)
        first = _group(self._footer, 0, leaves) if groups else None
        rows = SAMPLE_ROWS if not first or not first.values else _PEEK_VALUES * first.rows // first.values
        with reading_errors(self.name), self._file.open_whole() as handle:
            reader = open_reader(handle, self._footer, len(leaves))
            batches = reader.iter_batches(max(1, min(rows, SAMPLE_ROWS)), groups, leaves, use_threads=False)
            return Batch.of(self.name, {}, first_rows(self._schema, batches))

    def _may_be_marks(self, name: str) -> bool:
        if not self._footer.num_row_groups:
            return False
        statistics = self._footer.row_group(0).column(self._leaves([name])[0]).statistics
        return not (statistics and statistics.has_min_max) or {statistics.min_raw, statistics.max_raw} <= {0, 1}


def open_reader(handle: pa.NativeFile, footer: pq.FileMetaData | None, leaves: int, coded: Sequence[int] = ()) -> Any:
    """pyarrow's private reader. Unlike the public one it takes leaves by number, and can change its batch size."""
    reader = pq.ParquetReader()
    buffer_size = max(4096, min(MIB, _BUFFERS // leaves))
    reader.open(
        handle,
        metadata=footer,
        read_dictionary=coded,
        buffer_size=buffer_size,
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit="us",  # as nanoseconds, the year 9999 would wrap round
    )
    return reader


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


def _group(footer: pq.FileMetaData, number: int, leaves: list[int]) -> _Group:
    """What the footer says of some leaves in one row group."""
    group = footer.row_group(number)
    columns = list(map(group.column, leaves))
    return _Group(
        number,
        group.num_rows,
        sum(column.num_values for column in columns),
        sum(column.total_compressed_size for column in columns),
        sum(column.total_uncompressed_size for column in columns),
        frozenset(leaf for leaf, column in zip(leaves, columns, strict=True) if _stays_coded(column)),
    )


def _stays_coded(column: pq.ColumnChunkMetaData) -> bool:
    """Whether text is all in one small dictionary. Arrow would add the values of plain pages to it without bound."""
    if column.physical_type != "BYTE_ARRAY" or not column.has_dictionary_page or "DELTA" in "".join(column.encodings):
        return False
    small = column.total_uncompressed_size < 8 * MIB or column.data_page_offset - column.dictionary_page_offset < 65536
    # A plain value takes more than 4 bytes, and short row groups are better joined than read one by one.
    return small and column.total_uncompressed_size < 3 * column.num_values and column.num_values >= 1 << 15


def _values_in(batch: pa.RecordBatch) -> int:
    """The batch's values as a footer counts them: an empty or null list is one."""
    lengths = [list_lengths(column) for column in batch.columns if is_list(column.type)]
    values = sum(int(np.maximum(each, 1).sum()) for each in lengths)
    return values + batch.num_rows * (batch.num_columns - len(lengths))


def _even(rows: int, about: float) -> int:
    """A batch size near `about` that leaves no short batch at the end."""
    return -(-rows // max(1, round(rows / max(about, 1))))
