"""Chunks kept on disk, for input that cannot be scanned again."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from ..base.arrays import pack, to_numpy
from ..base.lists import Lists
from ..runtime.tables import Folder, Part, Parts
from ..runtime.workdir import Outcome
from .chunk import Chunk
from .shaping.carrying import WEIGHT

_CHUNKS_PER_FILE = 32  # each file is a split, and a cluster needs many


@dataclass(frozen=True)
class SpoolSplit:
    folder: Folder
    part: Part

    @property
    def size(self) -> int:
        return self.part.size

    def pieces(self) -> Generator[Callable[[], pa.RecordBatch]]:
        for batch in self.folder.read([self.part]):
            yield partial(batch.slice, 0)


class SpoolWriter:
    """Writes chunks whole, with all that they carry. Those in one file have the same weight and types."""

    def __init__(self, folder: Folder, table: str = "spool", least: int = 0) -> None:
        """Chunks of one weight are joined until their size is at `least` so much."""
        self._least, self._waiting = least, dict[int, list[Chunk]]()
        self._table, self._writer, self._baskets = table, folder.writer(table), 0
        self._written: Counter[object] = Counter()
        self._files: dict[object, int] = {}

    def add(self, chunk: Chunk) -> None:
        """Adds a chunk. Weighted baskets go in once for each power of two in their weight, with that as theirs."""
        if WEIGHT not in chunk.carried:
            self._add(chunk)
            return
        weights = to_numpy(chunk.carried[WEIGHT])
        chunk = chunk._replace(carried={role: cells for role, cells in chunk.carried.items() if role != WEIGHT})
        for power in range(int(weights.max(initial=0)).bit_length()):
            if len(rows := np.flatnonzero(weights >> power & 1)):
                self._add(chunk.take(rows)._replace(weight=1 << power))

    def close(self) -> Outcome:
        """The table, and its number of baskets."""
        for chunks in self._waiting.values():
            self._write(Chunk.joined(chunks))
        return Outcome({self._table: self._writer.close()}, {"baskets": self._baskets})

    def _add(self, chunk: Chunk) -> None:
        self._waiting.setdefault(chunk.weight, []).append(chunk)
        sizes = {weight: sum(each.size for each in chunks) for weight, chunks in self._waiting.items()}
        if sum(sizes.values()) >= self._least:
            self._write(Chunk.joined(self._waiting.pop(max(sizes, key=sizes.__getitem__))))

    def _write(self, chunk: Chunk) -> None:
        codes = chunk.baskets.codes.astype(_code_type(chunk.values), copy=False).view(np.uint8)
        own = {"offsets": chunk.baskets.offsets, "codes": codes, "values": chunk.values}
        own["about"] = np.array([chunk.weight, *chunk.place])
        batch = pack(**own, **({} if chunk.keys is None else {"keys": chunk.keys}), **chunk.carried)
        kind = batch.schema, chunk.weight
        file = self._files.setdefault((kind, self._written[kind] // _CHUNKS_PER_FILE), len(self._files))
        self._writer.append(batch, file)
        self._written[kind] += 1
        self._baskets += chunk.counted


def write_spool(chunks: Iterable[Chunk], folder: Folder, table: str = "spool") -> Outcome:
    """The table that holds these chunks, and their number of baskets."""
    writer = SpoolWriter(folder, table)
    for chunk in chunks:
        writer.add(chunk)
    return writer.close()


def splits_of(folder: Folder, spool: Parts) -> list[SpoolSplit]:
    return [SpoolSplit(folder, part) for part in spool]


def unpack(batch: pa.RecordBatch) -> Chunk:
    """The chunk that a spool's batch holds."""
    arrays = {name: batch[name].values for name in batch.schema.names}
    offsets, codes, values, about = map(arrays.pop, ("offsets", "codes", "values", "about"))
    wide = to_numpy(codes).view(_code_type(values)).astype(np.uint32, copy=False)
    keys, (weight, split, piece) = arrays.pop("keys", None), to_numpy(about).tolist()
    return Chunk(Lists(to_numpy(offsets), wide), values, keys, 0, arrays, weight, (split, piece))


def _code_type(values: pa.Array) -> np.dtype:
    return np.min_scalar_type(len(values))
