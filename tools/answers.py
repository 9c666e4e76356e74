"""Reduce a result to a digest: one that ignores order, to compare miners, and one that does not, to compare runs."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tools.datasets import TEXT_PREFIX
from tools.programs import written_itemsets


class Digest(NamedTuple):
    rows: int
    checksum: int


def mix(values: np.ndarray) -> np.ndarray:
    """SplitMix64's step, which spreads integers so that sums of different sets of them differ."""
    mixed = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> 27)) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> 31)


def hash_itemsets(itemsets: pa.ListArray) -> np.ndarray:
    """Hash each list, none of them empty. Items that a layout made into text count as the numbers they were."""
    items = itemsets.flatten()
    if not pa.types.is_integer(items.type):
        items = pc.replace_substring(items.cast(pa.string()), TEXT_PREFIX, "").cast(pa.int64())
    offsets = itemsets.offsets.to_numpy()
    return np.add.reduceat(mix(items.to_numpy()), offsets[:-1] - offsets[0])


def digest(path: Path, baskets: int) -> Digest:
    """A digest of a file of itemsets or rules, but for rows that hold in every basket, which pyfim omits."""
    rows = checksum = 0
    for batch in pq.ParquetFile(path).iter_batches() if path.suffix == ".parquet" else written_itemsets(path):
        sides = [name for name in ("items", "antecedent", "consequent") if name in batch.schema.names]
        counts = batch["count"].to_numpy()
        hashes = mix(counts)
        for side in sides:
            hashes = mix(mix(hashes) + hash_itemsets(batch[side]))
        hashes = hashes[counts < baskets]
        rows += len(hashes)
        checksum += int(hashes.sum())
    return Digest(rows, checksum % 2**64)


def flat_parts(column: pa.Array) -> Iterator[np.ndarray]:
    """The lengths at each level of nesting, then the values."""
    if pa.types.is_list(column.type):
        yield column.value_lengths().to_numpy()
        yield from flat_parts(column.flatten())
    elif pa.types.is_string(column.type):
        offsets = np.frombuffer(column.buffers()[1], np.int32, len(column) + 1, 4 * column.offset)
        yield np.diff(offsets)
        yield np.frombuffer(column.buffers()[2], np.uint8)[offsets[0] : offsets[-1]]
    else:
        yield column.to_numpy()


def ordered_digest(path: Path) -> str:
    """Digest every column of a Parquet file of itemsets. Each part has its own hash, so row groups do not matter."""
    hashes = defaultdict(hashlib.sha256)
    for batch in pq.ParquetFile(path).iter_batches():
        for name in batch.schema.names:
            for level, part in enumerate(flat_parts(batch[name])):
                hashes[name, level].update(part)
    return hashlib.sha256(b"".join(each.digest() for each in hashes.values())).hexdigest()
