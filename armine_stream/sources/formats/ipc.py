"""Arrow IPC: files, streams, and streams that were joined end to end."""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ...errors import InputError, ResourceError
from ...runtime.activity import record
from ...runtime.budget import MIB, Piece
from ...runtime.workdir import temporary_root
from ...storage.files import File, Reader
from ...storage.urls import reading_errors
from .batches import BatchContainer, first_rows, header_of
from .container import Request

IPC_MAGIC = b"ARROW1\0\0"
_FRAME_MARKS = np.array([0x184D2204, 0xFD2FB528], np.uint32)  # of LZ4 and of zstd
_HEADER_WORDS = 1024  # a batch's first buffer is among so many words, with its header or without
_OPTIONS = pa.ipc.IpcReadOptions(use_threads=False)


class IpcFile(BatchContainer):
    def __init__(self, file: File, request: Request, indexed: bool) -> None:
        """`indexed` tells Arrow's file format from its stream format."""
        copy = _copy_of(file) if indexed and (file.pipe or file.codec) else None
        sizes = _Sizes(file, request.budget.largest_alone)
        peeked = _checked_batches(file, indexed, copy, sizes, peek=True)
        schema = next(peeked).schema
        header = header_of(file.name, schema, first_rows(schema, peeked), file.partitions)
        request.takes(sizes.piece(sizes.largest))
        batches = partial(
            _checked_batches, file, indexed, copy, _Sizes(file, sizes.largest + request.budget.largest_piece)
        )
        local = bool(file.pipe or copy)
        super().__init__(header, "Arrow IPC", batches, request, size=file.size, local=local)
        self.once = local


def _copy_of(file: File) -> Any:
    """The content in a file with no name. The format is read from its end, and Polars writes no stream before that."""
    copy = tempfile.TemporaryFile(dir=temporary_root())  # noqa: SIM115 (it goes with the source)
    with file.open() as stream:
        shutil.copyfileobj(stream, copy, MIB)
    return copy


@dataclass
class _Sizes:
    """Refuses a record batch of over `room` bytes, before it is read or decompressed. A batch is only read whole."""

    file: File
    room: int
    largest: int = 0

    def piece(self, size: int) -> Piece:
        """What a batch of this size takes: it lasts while the next is read."""
        what = f"{self.file.name} has a record batch of {size // MIB}M, which can only be read whole"
        return Piece(2 * size, 1, what, "write smaller batches or Parquet")

    def check(self, size: int) -> None:
        self.largest = max(self.largest, size)
        if size > self.room:
            piece = self.piece(size)
            raise ResourceError(f"{piece.what}; raise --memory, or {piece.remedy}")

    def read(self, read: Callable[[int], Any], size: int) -> Any:
        """What `read` gives. If that is a compressed body, each of its buffers starts with its size and a frame."""
        self.check(size)
        data = read(size)
        words = np.frombuffer(data, "<u8", len(data) // 8)
        if _starts_frame(words[:_HEADER_WORDS]).any():
            sizes = words[:-1][_starts_frame(words[1:])]
            self.check(size + int(sizes[sizes < 1 << 40].sum()))
        return data


def _starts_frame(words: np.ndarray) -> np.ndarray:
    return np.isin(words.astype(np.uint32), _FRAME_MARKS)


def _checked_batches(
    file: File, indexed: bool, copy: Any, sizes: _Sizes, peek: bool = False
) -> Iterator[pa.RecordBatch]:
    """An empty batch, which shows the schema, and then the file's. Arrow's reader trusts their offsets; we do not."""
    with reading_errors(file.name):
        for batch in _in_file(file, copy, sizes, peek) if indexed else _in_streams(file, sizes, peek):
            batch.validate(full=True)
            yield batch


def _in_file(file: File, copy: Any, sizes: _Sizes, peek: bool) -> Iterator[pa.RecordBatch]:
    """An empty batch, and then those that the index of a file, or of its copy, lists."""
    with ExitStack() as stack:
        handle = pa.PythonFile(copy, "r") if copy else stack.enter_context(file.open_whole())
        observed = Reader(partial(sizes.read, handle.read_buffer), handle.seek)
        reader, size = pa.ipc.open_file(observed, options=_OPTIONS), handle.size()
        count = reader.num_record_batches
        sizes.check(size // max(1, count))
        yield _empty(reader.schema)
        for number in range(count):
            record("source_bytes_read", 0 if peek or copy else size * (number + 1) // count - size * number // count)
            yield reader.get_batch(number)


def _in_streams(file: File, sizes: _Sizes, peek: bool) -> Iterator[pa.RecordBatch]:
    """An empty batch, and then those of each stream in turn."""
    with file.open(peek) as raw:
        stream, schema = io.BufferedReader(Reader(lambda size: raw.read(min(size, MIB)))), None
        while stream.peek(1):
            reader = pa.ipc.open_stream(Reader(partial(sizes.read, stream.read)), options=_OPTIONS)
            if schema is None:
                yield _empty(schema := reader.schema)
            elif reader.schema != schema:
                raise InputError(f"{file.name} holds Arrow streams with different columns; give each its own file")
            yield from reader


def _empty(schema: pa.Schema) -> pa.RecordBatch:
    return first_rows(schema, []).replace_schema_metadata(schema.metadata)
