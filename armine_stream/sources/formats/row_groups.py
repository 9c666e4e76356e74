"""Reading some row groups of a Parquet file, in batches whose decoded size is bounded."""

import itertools
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...base.arrays import concat
from ...errors import InputError, ResourceError
from ...runtime.activity import checkpoint, record
from ...runtime.budget import MIB, Piece
from ...storage.files import File
from ...storage.urls import is_local, reading_errors
from ..paths import Wanted, only_leaf
from ..rows import Batch
from ..shaping.decoding import Decoder
from ..shaping.layouts import Baskets, ListColumn, OneHot
from ..values import is_list, list_lengths
from .batches import BYTES_PER_ITEM, joined_if_small, longest_entry, sliced, weight_of
from .columnwise import BAND_COLUMNS, joined_bands
from .pages import Fence, Stretch, pages_in

SMALL_COLUMN = 8 * MIB  # in one row group; no page or dictionary of such a column can matter
_LONG_BASKET = 1 << 15  # a run of baskets up to this long keeps to the cap, wherever it begins
_FEW_ROWS = 64
_BUFFERS = 4 * MIB  # for all the columns that a split reads
_FENCED_BUFFERS = MIB // 8  # so that the fence hears of nearly every page


class _Column(NamedTuple):
    """One leaf of one row group, if it is text or large."""

    leaf: int
    stretch: Stretch
    values: int
    unpacked: int
    text: bool
    codable: bool  # whether Arrow can read it as a dictionary


class Group(NamedTuple):
    """The wanted columns of one row group."""

    number: int
    rows: int
    values: int
    size: int
    unpacked: int
    columns: list[_Column]

    @classmethod
    def of(cls, footer: pq.FileMetaData, number: int, leaves: list[int]) -> Group:
        """What the footer says of some leaves in one row group."""
        group, totals, kept = footer.row_group(number), [0, 0, 0], []
        for leaf, column in zip(leaves, map(group.column, leaves), strict=True):
            values, size, unpacked = column.num_values, column.total_compressed_size, column.total_uncompressed_size
            totals = [totals[0] + values, totals[1] + size, totals[2] + unpacked]
            text = column.physical_type == "BYTE_ARRAY"
            if text or unpacked > SMALL_COLUMN or values > max(_LONG_BASKET, group.num_rows):
                encodings = "".join(column.encodings)
                codable = text and "DICTIONARY" in encodings and "DELTA" not in encodings
                kept.append(_Column(leaf, stretch_of(column), values, unpacked, text, codable))
        return cls(number, group.num_rows, totals[0], totals[1], totals[2], kept)


@dataclass(frozen=True)
class ParquetSplit:
    file: File
    footer: pq.FileMetaData | None
    groups: Sequence[Group]
    leaves: list[int]
    wanted: Wanted
    constants: dict[str, str]
    decoder: Decoder
    chunk: int
    room: int  # the values that may be decoded at once
    largest_page: int  # see `Page.memory`

    @property
    def size(self) -> int:
        return sum(group.size for group in self.groups)

    def pieces(self) -> Generator[Callable[[], Any]]:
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
        footer, groups = self.footer or open_reader(handle, None, 1).metadata, []
        coded = {column.leaf for column in self.groups[0].columns}
        for group in self.groups:
            coded &= {column.leaf for column in group.columns if self._stays_coded(handle, column)}
        for group in self.groups:
            plain = (column for column in group.columns if column.text and column.leaf not in coded)
            extra = sum(self._decoded_size(handle, footer, group, column) - column.unpacked for column in plain)
            groups.append(group._replace(unpacked=group.unpacked + extra))
        fence, buffers = Fence(self.room, self._too_long()), _BUFFERS
        if sum(group.values for group in groups) > self.room:
            handle, buffers = fence.around(handle), _FENCED_BUFFERS if is_local(self.file.filesystem) else _BUFFERS
        reader = open_reader(handle, footer, len(self.leaves), sorted(coded), buffers)
        if not (coded or "dictionary<" in str(reader.schema_arrow.types)):
            return self._paced(reader, groups, fence)
        # Each row group has its own dictionaries, and Arrow cannot put two of them in one list array.
        batches = (batch for group in groups for batch in self._paced(reader, [group], fence))
        return joined_if_small(batches, self.chunk) if len(groups) > 1 else batches

    def _stays_coded(self, handle: pa.NativeFile, column: _Column) -> bool:
        """Whether to read it as a dictionary, to which Arrow would add the values of plain pages without bound."""
        if not column.codable or column.unpacked <= SMALL_COLUMN:
            return column.codable
        plain = itertools.accumulate(page.size for page in pages_in(handle, column.stretch) if not page.coded)
        return all(size <= SMALL_COLUMN for size in plain)

    def _decoded_size(self, handle: pa.NativeFile, footer: pq.FileMetaData, group: Group, column: _Column) -> int:
        """The bytes of a column of text, if it were all as dense as its densest stretch. Raises at a huge page."""
        each = column.unpacked / max(1, column.values)
        for page in pages_in(handle, column.stretch) if column.unpacked > SMALL_COLUMN else ():
            if page.memory(text=True) > self.largest_page:
                piece = large_page(self.file.name, page.memory(text=True), 1)
                raise ResourceError(f"{piece.what}; raise --memory, or {piece.remedy}")
            each = max(each, page.size / page.values if page.values else 0)
        if column.codable:
            first = next(open_reader(handle, footer, 1, [column.leaf]).iter_batches(1, [group.number], [column.leaf]))
            each = max(each, longest_entry(only_leaf(first[0])))
        return int(each * column.values)

    def _guard(self, fence: Fence, groups: Sequence[Group]) -> None:
        """Tells the fence the pages of these groups' lists, unless it knows them."""
        for stretch in (column.stretch for group in groups for column in group.columns if column.values > group.rows):
            if stretch not in fence.columns:
                with self.file.open_whole() as handle:
                    fence.guard(stretch, list(pages_in(handle, stretch)))

    def _too_long(self) -> ResourceError:
        return ResourceError(
            f"{self.file.name} has a run of huge baskets late in a row group, which would be decoded all at once; raise"
            " --memory, or write it with smaller row groups"
        )

    def _paced(self, reader: Any, groups: Sequence[Group], fence: Fence) -> Iterator[pa.RecordBatch]:
        """Batches of about a chunk, from a reader that can only be asked for a number of rows.

        While the footer counts more values than the rows left would hold at their present length, long baskets may
        begin at any row. Few rows are then read at a time, and joined; the fence stops it if even those are too many.
        """
        rows_left, values_left = sum(group.rows for group in groups), sum(group.values for group in groups)
        densest = max(max(group.values, group.unpacked // BYTES_PER_ITEM) / group.rows for group in groups)
        rows = most = _even(rows_left, self.chunk / max(densest, 1))
        wary = values_left > self.room and any(kind.num_fields for kind in reader.schema_arrow.types)
        few = max(1, min(_FEW_ROWS, self.room // _LONG_BASKET))
        numbers, held, taken, size = [group.number for group in groups], [], 0, 0
        for batch in reader.iter_batches(1 if wary else rows, numbers, self.leaves, use_threads=False):
            fence.next_batch()
            held.append(batch := self.wanted(batch))
            rows_left, taken = rows_left - batch.num_rows, taken + batch.num_rows
            size += batch.get_total_buffer_size()
            if wary and rows_left and taken < rows and size < 4 * self.chunk:
                reader.set_batch_size(min(2 * batch.num_rows, few))
                continue
            batch, held, taken, size = concat(held), [], 0, 0
            # Baskets may be longer here than on average, and the footer does not say how long coded text is.
            fitting = batch.num_rows * self.chunk // max(1, weight_of(batch))
            rows = max(1, fitting) if fitting * 3 < rows * 2 else min(most, max(rows, min(fitting, 2 * rows)))
            if values_left > self.room:
                values = _values_in(batch)
                values_left -= values
                wary = values_left - rows_left * values // batch.num_rows > self.room
                if wary:
                    self._guard(fence, groups)
            reader.set_batch_size(min(rows, few) if wary else rows)
            yield batch


@dataclass(frozen=True)
class BandedSplit(ParquetSplit):
    """A split of a wide one-hot table, whose `leaves` are its layout's columns. `room` is in bytes."""

    def pieces(self) -> Generator[Callable[[], Any]]:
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


def stretch_of(column: pq.ColumnChunkMetaData) -> Stretch:
    start = column.dictionary_page_offset or column.data_page_offset
    return Stretch(start, start + column.total_compressed_size)


def large_page(name: str, size: int, splits: int) -> Piece:
    """The piece for pages that take so many bytes to read."""
    what = f"{name} has pages that take {size // MIB}M, and can only be read whole"
    return Piece(size, splits, what, "write it with smaller pages or row groups")


def open_reader(
    handle: pa.NativeFile,
    footer: pq.FileMetaData | None,
    leaves: int,
    coded: Sequence[int] = (),
    buffers: int = _BUFFERS,
) -> Any:
    """pyarrow's private reader. Unlike the public one it takes leaves by number, and can change its batch size."""
    reader = pq.ParquetReader()
    buffer_size = max(4096, min(MIB, buffers // leaves))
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


def _values_in(batch: pa.RecordBatch) -> int:
    """The batch's values as a footer counts them: an empty or null list is one."""
    lengths = [list_lengths(column) for column in batch.columns if is_list(column.type)]
    values = sum(int(np.maximum(each, 1).sum()) for each in lengths)
    return values + batch.num_rows * (batch.num_columns - len(lengths))


def _even(rows: int, about: float) -> int:
    """A batch size near `about` that leaves no short batch at the end."""
    return -(-rows // max(1, round(rows / max(about, 1))))
