"""Tables on disk: each is a set of immutable Arrow IPC stream files, one per writer and partition."""

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import concat, rebatch
from ..base.lists import group, take
from ..errors import ResourceError
from .activity import checkpoint, record
from .disk import Room, spilling

FILE_NAME = re.compile(r"[\w-]+\.p\d+\.[0-9a-f]{16}\.arrows(\.part)?")
MOST_PARTITIONS = 256


class Part(NamedTuple):
    """One finished file of a table."""

    name: str
    partition: int
    rows: int
    size: int
    checksum: int


Parts = Sequence[Part]


def size_of(parts: Parts) -> int:
    return sum(part.size for part in parts)


def rows_of(parts: Parts) -> int:
    return sum(part.rows for part in parts)


def partitions_for(size: int, each: int, least: int = 1) -> int:
    """How many partitions of about `each` bytes to cut `size` bytes into at one go."""
    return max(least, min(MOST_PARTITIONS, -(-size // each)))


def by_partition(parts: Iterable[Part]) -> dict[int, list[Part]]:
    grouped = defaultdict(list)
    for part in parts:
        grouped[part.partition].append(part)
    return dict(sorted(grouped.items()))


@dataclass(frozen=True)
class Folder:
    """Where a job's tables are. It can be sent to any worker that sees the same path."""

    path: str
    checked: bool = False  # whether files get checksums; only those that a later run may read need one
    spared: int = 0  # the bytes that are to stay free on its disk

    @property
    def unchecked(self) -> Folder:
        """The same folder, for tables that end with this run."""
        return replace(self, checked=False)

    @property
    def room(self) -> Room:
        return Room(self.path, self.spared)

    def writer(self, table: str) -> Writer:
        return Writer(self, table)

    def write(self, table: str, batches: Iterable[pa.RecordBatch], partition: int = 0) -> list[Part]:
        writer = self.writer(table)
        for batch in batches:
            writer.append(batch, partition)
        return writer.close()

    def read(self, parts: Iterable[Part]) -> Iterator[pa.RecordBatch]:
        """The batches of these parts, in order."""
        for part in parts:
            rows = counted = 0
            with pa.OSFile(self.locate(part.name)) as file:
                for batch in pa.ipc.open_stream(file, options=pa.ipc.IpcReadOptions(use_threads=False)):
                    checkpoint()
                    record("spill_bytes_read", file.tell() - counted)
                    rows, counted = rows + batch.num_rows, file.tell()
                    yield batch
            if rows != part.rows:
                raise ResourceError(f"{self.locate(part.name)} was cut short during the run; run the command again")

    def load(self, parts: Parts) -> pa.RecordBatch:
        return concat(list(self.read(parts)))

    def remove(self, parts: Iterable[Part]) -> None:
        for part in parts:
            os.unlink(self.locate(part.name))

    def locate(self, name: str) -> str:
        return os.path.join(self.path, name)

    def intact(self, part: Part) -> bool:
        """Whether a part's file is there, and matches its checksum."""
        checksum = size = 0
        try:
            with open(self.locate(part.name), "rb") as file:
                while block := file.read(1 << 20):
                    checksum, size = zlib.crc32(block, checksum), size + len(block)
        except FileNotFoundError:
            return False
        return (size, checksum) == (part.size, part.checksum)

    def free_bytes(self) -> int:
        return self.room.left

    def fitting(
        self, parts: Parts, limit: int, partition: Callable[[pa.RecordBatch, int, int], np.ndarray], salt: int = 1
    ) -> Iterator[Parts]:
        """A partition in pieces of at most `limit` bytes, cut by `partition(batch, pieces, salt)`.

        A piece stays larger only if it will not come apart, because its rows share a key.
        """
        if size_of(parts) <= limit:
            yield parts
            return
        writer = self.unchecked.writer("overflow")
        pieces = partitions_for(size_of(parts) * 5 // 4, limit, 4)
        for batch in rebatch(self.read(parts), limit // 2):
            writer.scatter(batch, partition(batch, pieces, salt))
        for piece in writer.close():
            if piece.rows == rows_of(parts) and salt > 3:
                yield [piece]
            else:
                yield from self.fitting([piece], limit, partition, salt + 1)
            self.remove([piece])


class Writer:
    """Appends batches to partitions, under names that no other attempt at the same task can have.

    Files are open only while they are written to, so that many partitions need no more descriptors than one.
    """

    def __init__(self, folder: Folder, table: str) -> None:
        self._folder = folder
        self._table = table
        self._token = os.urandom(8).hex()
        self._parts: dict[int, Part] = {}

    def append(self, batch: pa.RecordBatch, partition: int = 0) -> None:
        """Adds a batch to one partition."""
        checkpoint()
        if not batch.num_rows:
            return
        buffers = [batch.serialize()]
        if partition not in self._parts:
            self._parts[partition] = Part(f"{self._table}.p{partition}.{self._token}.arrows", partition, 0, 0, 0)
            buffers.insert(0, batch.schema.serialize())
        name, _, rows, size, checksum = self._parts[partition]
        with spilling(), open(self._folder.locate(name + ".part"), "ab", opener=open_private) as file:
            for buffer in buffers:
                self._folder.room.claim(buffer.size, record("spill:" + self._table, buffer.size) - buffer.size)
                file.write(buffer)
                size += buffer.size
                checksum = zlib.crc32(buffer, checksum) if self._folder.checked else 0
        self._parts[partition] = Part(name, partition, rows + batch.num_rows, size, checksum)

    def scatter(self, batch: pa.RecordBatch, partitions: np.ndarray) -> None:
        """Append each row to its own partition."""
        grouped = group(partitions, int(partitions.max(initial=0)) + 1)
        if (partitions[1:] < partitions[:-1]).any():
            batch = take(batch, grouped.codes)
        offsets = grouped.offsets.tolist()
        for partition in np.flatnonzero(grouped.lengths).tolist():
            self.append(batch.slice(offsets[partition], offsets[partition + 1] - offsets[partition]), partition)

    def close(self) -> list[Part]:
        for part in self._parts.values():
            os.replace(self._folder.locate(part.name + ".part"), self._folder.locate(part.name))
        return [self._parts[partition] for partition in sorted(self._parts)]


def open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
