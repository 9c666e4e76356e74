"""Arrow record batches from any source, as pieces of about a chunk."""

import itertools
import json
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...base.arrays import concat, empty_batch, offsets_from, rebatch, runs, to_numpy, true_at
from ...runtime.workers import Split
from ..paths import Wanted
from ..plan import Dialect, Plan
from ..rows import Batch, Header, Rows
from ..shaping.decoding import Decoder
from ..values import is_list, list_lengths
from .container import Container, Request

SAMPLE_ROWS = 200
_SAMPLE_BYTES = 1 << 20
BYTES_PER_ITEM = 16  # longer values count as several items when batches are sized
_NO_ENTRIES = pa.nulls(0)
_OF_BYTES = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())

Batches = Callable[[], Iterable[pa.RecordBatch]]


@dataclass(frozen=True)
class BatchSplit:
    origin: str
    batches: Batches
    wanted: Wanted
    constants: dict[str, str]
    decoder: Decoder
    chunk: int
    size: int
    local: bool
    pinned: bool

    def pieces(self) -> Generator[Callable[[], Any]]:
        stored = self.wanted.stored
        for batch in self.batches():
            for part in sliced(self.wanted(batch.select(stored)), self.chunk):
                yield partial(self.decoder, Batch.of(self.origin, self.constants, part))


class BatchContainer(Container):
    """Batches that come one after another."""

    pinned = False  # whether only the caller's thread may ask for them, as with a cursor of SQLite

    def __init__(
        self, header: Header, kind: str, batches: Batches, request: Request, size: int = 0, local: bool = True
    ) -> None:
        """`local` says that only this process can read them."""
        self.name, self.kind = header.origin, kind
        self._header, self._batches, self._chunk = header, batches, request.budget.chunk
        self._size, self._local = size, local

    def header(self, dialect: Dialect | None) -> Header:
        return self._header

    def splits(self, plan: Plan, decoder: Decoder) -> list[Split]:
        header, chunk = self._header, self._chunk * plan.layout.cells_per_item
        what = self.name, self._batches, header.wanted(decoder.columns), header.constants, decoder
        return [BatchSplit(*what, chunk, self._size, self._local, self.pinned)]


def header_of(
    origin: str, schema: pa.Schema, first: pa.RecordBatch | Callable[[list[str]], Rows], partitions: dict[str, str]
) -> Header:
    """The header of typed columns, given their first rows or a function that reads those of some."""
    described = json.loads((schema.metadata or {}).get(b"pandas", "{}")).get("index_columns", [])
    index = [name for name in schema.names if name in described]
    peek = first if callable(first) else lambda names: Batch.of(origin, {}, first)
    return Header(origin, schema, peek, partitions, index or [n for n in schema.names[:1] if n in ("", "Unnamed: 0")])


def first_rows(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> pa.RecordBatch:
    """The sample at the start of some batches."""
    first = _enough(iter(batches)) or [empty_batch(schema)]
    return concat([_in_ordinary_types(batch.slice(0, SAMPLE_ROWS)) for batch in first]).slice(0, SAMPLE_ROWS)


def peeked(batches: Iterable[pa.RecordBatch]) -> tuple[list[pa.RecordBatch], Batches]:
    """The first batches of a stream that can be read once, and the stream with them put back."""
    rest = iter(batches)
    first = _enough(rest)
    return first, partial(itertools.chain, first, rest)


def _enough(batches: Iterator[pa.RecordBatch]) -> list[pa.RecordBatch]:
    """The next batches that have rows, until they make a sample or are large."""
    taken: list[pa.RecordBatch] = []
    for batch in batches:
        taken += [batch] if batch.num_rows else []
        if sum(map(len, taken)) >= SAMPLE_ROWS or sum(each.get_total_buffer_size() for each in taken) > _SAMPLE_BYTES:
            break
    return taken


def weight_of(batch: pa.RecordBatch) -> int:
    """About how many items a batch amounts to without its dictionaries, if it is no slice of a larger one."""
    values = sum(len(batch.column(place).values) - batch.num_rows for place in _list_places(batch))
    coded = (place for place, kind in enumerate(batch.schema.types) if is_list(kind) or pa.types.is_dictionary(kind))
    size = batch.get_total_buffer_size() - sum(
        _dictionary(batch.column(place)).get_total_buffer_size() for place in coded
    )
    return max(values + batch.num_rows * batch.num_columns, size // BYTES_PER_ITEM)


def longest_entry(column: pa.Array) -> int:
    """The bytes of the longest text in the dictionary of a column or of its lists; 0 if it has none."""
    entries = _dictionary(column)
    return int(_byte_lengths(entries).max(initial=0)) if entries.type in _OF_BYTES else 0


def _dictionary(column: pa.Array) -> pa.Array:
    """The dictionary of a column or of its lists, or an empty array."""
    items = column.values if is_list(column.type) else column
    return items.dictionary if pa.types.is_dictionary(items.type) else _NO_ENTRIES


def joined_if_small(batches: Iterable[pa.RecordBatch], chunk: int) -> Iterator[pa.RecordBatch]:
    """The same rows. Batches that are small even without their dictionaries are decoded, and joined to a chunk."""

    def is_small(batch: pa.RecordBatch) -> bool:
        values = (len(column.values if is_list(column.type) else column) for column in batch.columns)
        sizes = (
            number * max(BYTES_PER_ITEM, longest_entry(column))
            for number, column in zip(values, batch.columns, strict=True)
        )
        return sum(sizes) < chunk * BYTES_PER_ITEM // 8

    for small, alike in itertools.groupby(batches, is_small):
        ordinary = (_in_ordinary_types(batch, decode=small) for batch in alike)
        yield from rebatch(ordinary, 8 * chunk * small)


def _coded_bytes(batch: pa.RecordBatch) -> int:
    """What a row's single values may take once they are out of their dictionaries. Those in lists stay in them."""
    places = (place for place, kind in enumerate(batch.schema.types) if pa.types.is_dictionary(kind))
    return sum(longest_entry(batch.column(place)) for place in places)


def sliced(batch: pa.RecordBatch, items: int) -> Iterator[pa.RecordBatch]:
    """The batch in slices of about this many items."""
    each_row = max(1, batch.num_columns, _coded_bytes(batch) // BYTES_PER_ITEM)
    if batch.num_rows and max(weight_of(batch), batch.num_rows * each_row) <= items:
        yield _in_ordinary_types(batch)
        return
    for start in range(0, batch.num_rows, items):
        part = batch.slice(start, items)
        weights = np.full(part.num_rows, each_row)
        for column in part.columns:
            if is_list(column.type):
                weights += np.maximum(list_lengths(column), _bytes_in_lists(column) // BYTES_PER_ITEM)
            elif column.type in _OF_BYTES:
                weights += _byte_lengths(column) // BYTES_PER_ITEM
        for run in runs(weights, items):
            yield _in_ordinary_types(part.slice(run.start, run.stop - run.start))


def _byte_lengths(column: pa.Array) -> np.ndarray:
    return to_numpy(pc.binary_length(column)) * true_at(column.is_valid())


def _bytes_in_lists(column: pa.Array) -> np.ndarray | int:
    """The bytes of each list's text, if it is so long that they matter."""
    items = column.values
    if items.type not in _OF_BYTES or items.get_total_buffer_size() <= 2 * BYTES_PER_ITEM * len(items):
        return 0
    return np.diff(
        offsets_from(_byte_lengths(column.flatten()), np.int64)[offsets_from(list_lengths(column), np.int64)]
    )


def _list_places(batch: pa.RecordBatch) -> list[int]:
    return [place for place, kind in enumerate(batch.schema.types) if is_list(kind)]


def _in_ordinary_types(batch: pa.RecordBatch, decode: bool = False) -> pa.RecordBatch:
    """The batch without the view types of Polars, which few of Arrow's functions take; or without dictionaries too."""

    def ordinary(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_dictionary(kind):
            return ordinary(kind.value_type) if decode else pa.dictionary(kind.index_type, ordinary(kind.value_type))
        if pa.types.is_struct(kind):
            return pa.struct([field.with_type(ordinary(field.type)) for field in kind])
        if is_list(kind) and ordinary(kind.value_type) != kind.value_type:
            return pa.large_list(ordinary(kind.value_type))
        return pa.string() if pa.types.is_string_view(kind) else pa.binary() if pa.types.is_binary_view(kind) else kind

    changed = {kind: ordinary(kind) for kind in set(batch.schema.types) if ordinary(kind) != kind}
    if not changed:
        return batch
    columns = [column.cast(changed.get(column.type, column.type)) for column in batch.columns]
    return pa.RecordBatch.from_arrays(columns, batch.schema.names)
