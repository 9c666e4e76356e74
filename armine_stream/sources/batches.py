"""Arrow record batches from any source as pieces of about a chunk, and Arrow IPC files as such a source."""

import itertools
import json
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import runs, to_numpy, true_at
from ..errors import ResourceError
from ..runtime.activity import record
from ..runtime.budget import MIB
from ..storage.files import File
from ..storage.urls import reading_errors
from .choosing import choose_layout
from .rows import Batch, Header
from .shaping import Decoder, Input, Request
from .values import is_list

SAMPLE_ROWS = 200
BYTES_PER_ITEM = 16  # longer values count as several items when batches are sized

Batches = Callable[[], Iterable[pa.RecordBatch]]


@dataclass(frozen=True)
class BatchSplit:
    origin: str
    batches: Batches
    columns: list[str]
    constants: dict[str, str]
    decoder: Decoder
    chunk: int
    size: int
    local: bool

    def pieces(self) -> Generator[Callable[[], Any], None, None]:
        for batch in self.batches():
            for part in sliced(batch.select(self.columns), self.chunk):
                yield partial(self.decoder, Batch.of(self.origin, self.constants, part))


def header_of(
    origin: str, schema: pa.Schema, peek: Callable[[list[str]], pa.RecordBatch], partitions: dict[str, str]
) -> Header:
    described = json.loads((schema.metadata or {}).get(b"pandas", "{}")).get("index_columns", [])
    index = [name for name in schema.names if name in described]
    return Header(origin, schema, peek, partitions, index or [n for n in schema.names[:1] if n in ("", "Unnamed: 0")])


def first_rows(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> pa.RecordBatch:
    first = next((batch for batch in batches if batch.num_rows), None)
    if first is None:
        first = pa.RecordBatch.from_arrays([pa.nulls(0, kind) for kind in schema.types], schema.names)
    return _without_views(first.slice(0, SAMPLE_ROWS))


def peeked(batches: Iterable[pa.RecordBatch]) -> tuple[list[pa.RecordBatch], Batches]:
    """The first batch that has rows, if any, of a stream that can be read once; and the stream with it put back."""
    rest = (batch for batch in batches if batch.num_rows)
    first = list(itertools.islice(rest, 1))
    return first, partial(itertools.chain, first, rest)


def open_batches(
    header: Header, container: str, batches: Batches, request: Request, *, local: bool, once: bool, size: int = 0
) -> Input:
    layout = choose_layout(header, request.reading)
    decoder = request.decoder(layout, header)
    columns, chunk = header.stored(decoder.columns), request.budget.chunk * layout.cells_per_item
    split = BatchSplit(header.origin, batches, columns, header.constants, decoder, chunk, size, local)
    return Input(header.origin, container, layout, [split], once)


def open_ipc(file: File, request: Request, indexed: bool) -> Input:
    """`indexed` tells Arrow's file format from its stream format."""
    batches = partial(_ipc_batches, file, indexed, request.budget.table)
    first = next(batches(peek=True))
    sample = first_rows(first.schema, batches(peek=True))
    header = header_of(file.name, first.schema, lambda names: sample, file.partitions)
    piped = file.pipe is not None
    return open_batches(header, "Arrow IPC", batches, request, local=piped, once=piped, size=file.size)


def _ipc_batches(file: File, indexed: bool, room: int, peek: bool = False) -> Iterator[pa.RecordBatch]:
    """An empty batch, which shows the schema, and then the file's."""

    def checked(size: int) -> None:
        if size > max(room, 16 * MIB):
            raise ResourceError(
                f"{file.name} has a record batch of {size // MIB}M, which can only be read whole; raise --memory, or"
                " write smaller batches or Parquet"
            )

    options = pa.ipc.IpcReadOptions(use_threads=False)
    if indexed and not (file.pipe or file.codec):
        with reading_errors(file.name), file.open_whole() as handle:
            reader = pa.ipc.open_file(handle, options=options)
            count = reader.num_record_batches
            checked(file.size // max(1, count))
            yield first_rows(reader.schema, []).replace_schema_metadata(reader.schema.metadata)
            for number in range(count):
                record(
                    "source_bytes_read", 0 if peek else file.size * (number + 1) // count - file.size * number // count
                )
                yield reader.get_batch(number)
    else:
        with file.open(peek) as stream:
            stream.read(8 if indexed else 0)  # after its magic number, a file is a stream
            reader = pa.ipc.open_stream(stream, options=options)
            yield first_rows(reader.schema, []).replace_schema_metadata(reader.schema.metadata)
            for batch in reader:
                checked(batch.get_total_buffer_size())
                yield batch


def weight_of(batch: pa.RecordBatch) -> int:
    """About how many items a batch amounts to, if it is no slice of a larger one."""
    values = sum(len(batch.column(place).values) - batch.num_rows for place in _list_places(batch))
    return max(values + batch.num_rows * batch.num_columns, batch.get_total_buffer_size() // BYTES_PER_ITEM)


def sliced(batch: pa.RecordBatch, items: int) -> Iterator[pa.RecordBatch]:
    """The batch in slices of about this many items."""
    if batch.num_rows and weight_of(batch) <= items:
        yield _without_views(batch)
        return
    for start in range(0, batch.num_rows, items):
        part = batch.slice(start, items)
        weights = np.full(part.num_rows, max(1, part.num_columns))
        for column in part.columns:
            if is_list(column.type):
                weights += list_lengths(column)
            elif column.type in (pa.string(), pa.large_string()):
                weights += to_numpy(pc.binary_length(column)) * true_at(column.is_valid()) // BYTES_PER_ITEM
        for run in runs(weights, items):
            yield _without_views(part.slice(run.start, run.stop - run.start))


def list_lengths(column: pa.Array) -> np.ndarray:
    """Of any kind of list, with 0 for a null."""
    return to_numpy(pc.list_value_length(column)) * true_at(column.is_valid())


def _list_places(batch: pa.RecordBatch) -> list[int]:
    return [place for place, kind in enumerate(batch.schema.types) if is_list(kind)]


def _without_views(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Few of Arrow's functions take the view types that Polars gives."""

    def ordinary(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_dictionary(kind):
            return pa.dictionary(kind.index_type, ordinary(kind.value_type))
        if is_list(kind) and ordinary(kind.value_type) != kind.value_type:
            return pa.large_list(ordinary(kind.value_type))
        return pa.string() if pa.types.is_string_view(kind) else pa.binary() if pa.types.is_binary_view(kind) else kind

    changed = {kind: ordinary(kind) for kind in set(batch.schema.types) if ordinary(kind) != kind}
    if not changed:
        return batch
    columns = [column.cast(changed.get(column.type, column.type)) for column in batch.columns]
    return pa.RecordBatch.from_arrays(columns, batch.schema.names)
