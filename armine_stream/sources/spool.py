"""Chunks kept on disk, for input that cannot be scanned again."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from ..base.arrays import pack, to_numpy
from ..base.lists import Lists
from ..runtime.tables import Folder, Part
from ..runtime.workdir import Outcome
from .chunk import Chunk

_CHUNKS_PER_FILE = 32  # each file is a split, and a cluster needs many


@dataclass(frozen=True)
class SpoolSplit:
    folder: Folder
    part: Part

    @property
    def size(self) -> int:
        return self.part.size

    def pieces(self) -> Generator[Callable[[], pa.RecordBatch], None, None]:
        for batch in self.folder.read([self.part]):
            yield partial(batch.slice, 0)


def write_spool(chunks: Iterable[Chunk], folder: Folder, table: str = "spool") -> Outcome:
    """The table that holds these chunks, and their number of baskets."""
    writer, baskets = folder.writer(table), 0
    for number, (lists, values, keys, _) in enumerate(chunks):
        codes = lists.codes.astype(_code_type(values), copy=False).view(np.uint8)
        extra = {} if keys is None else {"keys": keys}
        writer.append(pack(offsets=lists.offsets, codes=codes, values=values, **extra), number // _CHUNKS_PER_FILE)
        baskets += lists.rows
    return Outcome({table: writer.close()}, {"baskets": baskets})


def unpack(batch: pa.RecordBatch) -> Chunk:
    offsets, codes, values, *keys = (column.values for column in batch.columns)
    wide = to_numpy(codes).view(_code_type(values)).astype(np.uint32, copy=False)
    return Chunk(Lists(to_numpy(offsets), wide), values, *keys)


def _code_type(values: pa.Array) -> np.dtype:
    return np.min_scalar_type(len(values))
