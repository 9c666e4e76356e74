"""A result's rows in their compact form: in the job's folder while that lasts, or else in a spool of their own."""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from ..base.arrays import in_chunks, offsets_of, rebatch, runs
from ..runtime.activity import checkpoint, record
from ..runtime.budget import MIB
from ..runtime.disk import Room, spilling
from ..runtime.job import Job, release_memory
from ..runtime.sorting import Order, Range, ranges
from ..runtime.tables import size_of
from ..runtime.workdir import temporary_root

_IN_MEMORY = 4 * MIB


def _alone(block: pa.RecordBatch) -> list[pa.RecordBatch]:
    return [block]


@dataclass
class Blocks:
    """A result's rows. Threads may unpack several blocks at once, to batches that are small enough to render."""

    read: Callable[[], Iterator[pa.RecordBatch]]
    rows: int | None  # None while they are yet to be made; they can then be read only once, unless they are kept
    spool_in: str | None  # the folder for their spool, until they are kept
    unpack: Callable[[pa.RecordBatch], list[pa.RecordBatch]] = _alone

    @classmethod
    def of_table(cls, job: Job, table: Range, order: Order, ordered: bool, top: int | None) -> Blocks:
        """A table's rows, or the first `top`, for as long as the job lasts. A block is sorted as it is unpacked."""
        folder, chunk = job.scratch, job.budget.block // 8
        unpack = partial(_unpacked, order, ordered, chunk)
        release_memory()
        if ordered:
            with job.phase("ordering", "spill:sorting", total=size_of(table.parts), unit="B"):
                pieces = ranges(job, table, order, top)
            release_memory()
            return cls(partial(map, folder.load, pieces), min(table.rows, top or table.rows), spool_folder(job), unpack)

        def read() -> Iterator[pa.RecordBatch]:
            for batch in rebatch(folder.read(table.parts), chunk):
                sizes = order.rows(batch) * np.diff(offsets_of(batch[0]))
                yield from (batch[rows] for rows in runs(sizes, chunk * 3 // 4))

        return cls(read, table.rows, spool_folder(job), unpack)

    @classmethod
    def of_batches(cls, job: Job, batches: Iterable[pa.RecordBatch]) -> Blocks:
        """These batches, which are made as they are read."""

        def read() -> Iterator[pa.RecordBatch]:
            rows = 0
            for batch in batches:
                rows += batch.num_rows
                yield from [batch] if batch.num_rows else []
            blocks.rows = rows

        blocks = cls(read, None, spool_folder(job))
        return blocks

    def keep(self) -> None:
        """Moves the blocks to a spool, which outlasts the job and can be read any number of times."""
        if self.spool_in:
            with spilling():
                self.read, self.spool_in = _Spool(self.read(), self.spool_in).__iter__, None
            release_memory()


def spool_folder(job: Job) -> str:
    return job.folder.path if job.folder.checked else temporary_root()


def _unpacked(order: Order, ordered: bool, chunk: int, block: pa.RecordBatch) -> list[pa.RecordBatch]:
    return in_chunks(order.listed(block, ordered), chunk)


def _on_disk(spooled: int) -> int:
    """How many of a spool's bytes are on disk."""
    return spooled if spooled > _IN_MEMORY else 0


class _Spool:
    """Batches in a file that has no name, so that nothing is left of it however the process ends."""

    def __init__(self, batches: Iterable[pa.RecordBatch], folder: str) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY, dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._spans: list[tuple[int, int]] = []
        room = Room.at(folder)
        for batch in batches:
            checkpoint()
            if batch.num_rows:
                start = self._file.tell()
                room.claim(batch.nbytes, start)
                with pa.ipc.new_stream(pa.PythonFile(self._file, "w"), batch.schema) as stream:
                    stream.write_batch(batch)
                self._spans.append((start, self._file.tell() - start))
                record("spill:result", _on_disk(self._file.tell()) - _on_disk(start))
        self._file.flush()
        self._held: bytes | None = None
        if self._file.tell() <= _IN_MEMORY:
            self._file.seek(0)
            self._held = self._file.read()
            self._file.close()

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for start, size in self._spans:
            yield pa.ipc.open_stream(self._read(start, size)).read_next_batch()

    def _read(self, start: int, size: int) -> bytes:
        """These bytes of the file. Forked processes share its position, so that is not used where they can exist."""
        if self._held is not None:
            return self._held[start : start + size]
        if hasattr(os, "pread"):
            return os.pread(self._file.fileno(), size, start)
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)
