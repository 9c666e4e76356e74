"""Arrow IPC: files, streams, and streams that were joined end to end."""

import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import pyarrow as pa

from ...errors import InputError, ResourceError
from ...runtime.activity import record
from ...runtime.budget import MIB
from ...runtime.workdir import temporary_root
from ...storage.files import File
from ...storage.urls import reading_errors
from .batches import BatchContainer, first_rows, header_of
from .container import Request

IPC_MAGIC = b"ARROW1\0\0"
_OPTIONS = pa.ipc.IpcReadOptions(use_threads=False)


class IpcFile(BatchContainer):
    def __init__(self, file: File, request: Request, indexed: bool) -> None:
        """`indexed` tells Arrow's file format from its stream format."""
        copy = _copy_of(file) if indexed and (file.pipe or file.codec) else None
        batches = partial(_checked_batches, file, indexed, copy, request.budget.largest_batch)
        schema = next(batches(peek=True)).schema
        header = header_of(file.name, schema, first_rows(schema, batches(peek=True)), file.partitions)
        local = bool(file.pipe or copy)
        super().__init__(header, "Arrow IPC", batches, request, size=file.size, local=local)
        self.once = local


def _copy_of(file: File) -> Any:
    """The content in a file with no name. The format is read from its end, and Polars writes no stream before that."""
    copy = tempfile.TemporaryFile(dir=temporary_root())  # noqa: SIM115 (it goes with the source)
    with file.open() as stream:
        shutil.copyfileobj(stream, copy, MIB)
    return copy


def _checked_batches(file: File, indexed: bool, copy: Any, room: int, peek: bool = False) -> Iterator[pa.RecordBatch]:
    """An empty batch, which shows the schema, and then the file's. Arrow's reader trusts their offsets; we do not."""
    with reading_errors(file.name):
        for batch in _in_file(file, copy, room, peek) if indexed else _in_streams(file, peek):
            _check_size(file, batch.get_total_buffer_size(), room)
            batch.validate(full=True)
            yield batch


def _in_file(file: File, copy: Any, room: int, peek: bool) -> Iterator[pa.RecordBatch]:
    """An empty batch, and then those that the index of a file, or of its copy, lists."""
    with ExitStack() as stack:
        handle = pa.PythonFile(copy, "r") if copy else stack.enter_context(file.open_whole())
        reader, size = pa.ipc.open_file(handle, options=_OPTIONS), handle.size()
        count = reader.num_record_batches
        _check_size(file, size // max(1, count), room)
        yield _empty(reader.schema)
        for number in range(count):
            record("source_bytes_read", 0 if peek or copy else size * (number + 1) // count - size * number // count)
            yield reader.get_batch(number)


def _in_streams(file: File, peek: bool) -> Iterator[pa.RecordBatch]:
    """An empty batch, and then those of each stream in turn."""
    with file.open(peek) as raw:
        stream, schema = io.BufferedReader(_Raw(raw)), None
        while stream.peek(1):
            reader = pa.ipc.open_stream(stream, options=_OPTIONS)
            if schema is None:
                yield _empty(schema := reader.schema)
            elif reader.schema != schema:
                raise InputError(f"{file.name} holds Arrow streams with different columns; give each its own file")
            yield from reader


class _Raw(io.RawIOBase):
    """Lets a stream that only has `read` be buffered, so that its end can be seen ahead."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        data = self._stream.read(min(len(target), MIB))
        target[: len(data)] = data
        return len(data)


def _empty(schema: pa.Schema) -> pa.RecordBatch:
    return first_rows(schema, []).replace_schema_metadata(schema.metadata)


def _check_size(file: File, size: int, room: int) -> None:
    if size > room:
        raise ResourceError(
            f"{file.name} has a record batch of {size // MIB}M, which can only be read whole; raise --memory, or"
            " write smaller batches or Parquet"
        )
