"""Counting more distinct values than memory holds: a hash table that spills to hash partitions, and their merge."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, concat, to_arrow, to_numpy
from ..base.jit import kernel
from ..base.vocabulary import Vocabulary, keys_of, partition_of
from .budget import Budget
from .tables import Folder, Part, Parts
from .workdir import Outcome


class SpillingCounter:
    """Writes a table of (value, count) in which a value may have several rows, all in one partition."""

    def __init__(
        self, folder: Folder, table: str, partition: Callable[[pa.Array], np.ndarray], limit: int, block: int
    ) -> None:
        self._writer = folder.writer(table)
        self._partition = partition
        self._limit, self._block = limit, block
        self._held, self._added = Sums(), 0
        self._unsummed: list[pa.RecordBatch] = []
        self._to_pass = 0  # rows that are to go to disk without being summed

    def add(self, values: pa.Array, counts: np.ndarray) -> None:
        """Adds to the counts of these values."""
        if self._to_pass > 0:
            self._to_pass -= len(values)
            self._unsummed.append(batch_of(value=pa.concat_arrays([values]), count=counts.astype(np.int64)))
            if self._to_pass <= 0 or sum(batch.nbytes for batch in self._unsummed) >= self._block:
                self._spill()
            return
        self._held.add(values, counts)
        self._added += len(values)
        if 3 * self._held.nbytes > self._limit:  # when it next grows, the old table and its double coexist
            if 5 * self._held.size > 4 * self._added:  # values hardly recur, so spare the hashing for a while
                self._to_pass = 16 * self._added
            self._spill()

    def add_distinct(self, values: pa.Array, counts: np.ndarray) -> None:
        """Write counts that are summed already, such as those of a dense array."""
        batch = batch_of(value=values, count=counts.astype(np.int64, copy=False))
        step = max(1, self._block * batch.num_rows // max(1, batch.nbytes))
        for start in range(0, batch.num_rows, step):
            piece = batch.slice(start, step)
            self._writer.scatter(piece, self._partition(piece["value"]))

    def close(self) -> list[Part]:
        self._spill()
        return self._writer.close()

    def _spill(self) -> None:
        """Writes all that is held, and starts afresh."""
        if self._unsummed:
            batch, self._unsummed = concat(self._unsummed), []
            self._writer.scatter(batch, self._partition(batch["value"]))
        held, self._held, self._added = self._held, Sums(), 0
        if held.kind is not None:
            self.add_distinct(*held.totals())


def by_value(partitions: int) -> Callable[[pa.Array], np.ndarray]:
    return lambda values: partition_of(keys_of(values), partitions)


def merged(folder: Folder, parts: Parts, budget: Budget) -> Iterator[tuple[pa.Array, np.ndarray]]:
    """The distinct values of one partition with their total counts, in pieces that fit in memory."""
    for piece in folder.fitting(parts, budget.partition, lambda b, n, salt: partition_of(keys_of(b["value"]), n, salt)):
        sums = Sums(sum(part.rows for part in piece))
        for batch in folder.read(piece):
            sums.add(batch["value"], to_numpy(batch["count"]))
        yield sums.totals()


def keep_frequent(
    folder: Folder, budget: Budget, parts: Parts, table: str, frequent: Callable[[pa.Array, np.ndarray], np.ndarray]
) -> Outcome:
    """A `table` of the values in one partition that are `frequent` by their counts, and the number of distinct ones."""
    writer, distinct = folder.writer(table), 0
    for values, counts in merged(folder, parts, budget):
        kept = np.flatnonzero(frequent(values, counts))
        writer.append(batch_of(value=values.take(to_arrow(kept)), count=counts[kept]), parts[0].partition)
        distinct += len(counts)
    return Outcome({table: writer.close()}, {"distinct": distinct})


class Sums:
    """A total for each distinct value, in memory."""

    def __init__(self, capacity: int = 4096) -> None:
        self.kind: pa.DataType | None = None
        self._vocabulary = Vocabulary(capacity)
        self._counts = np.zeros(capacity, np.int64)

    @property
    def size(self) -> int:
        return self._vocabulary.size

    @property
    def nbytes(self) -> int:
        return self._vocabulary.nbytes + 8 * self._vocabulary.size

    def add(self, values: pa.Array, counts: np.ndarray) -> None:
        self.kind = values.type
        codes = self._vocabulary.encode(keys_of(values))
        if self._vocabulary.size > len(self._counts):
            old, self._counts = self._counts, np.zeros(2 * self._vocabulary.size, np.int64)
            self._counts[: len(old)] = old
        _add_at(self._counts, codes, counts.astype(np.int64, copy=False))

    def totals(self) -> tuple[pa.Array, np.ndarray]:
        return self._vocabulary.values(self.kind), self._counts[: self._vocabulary.size]


@kernel
def _add_at(totals: np.ndarray, codes: np.ndarray, counts: np.ndarray) -> None:
    for position in range(len(codes)):
        totals[codes[position]] += counts[position]
