"""Looking up subsets of itemsets in a store that may not fit in memory: a hash join, partitioned when it must be."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa

from ..base.arrays import in_chunks, rebatch
from ..base.lists import Lists
from ..base.vocabulary import Spans, Vocabulary, partition_of
from ..mining.families import counts_of, itemsets_of
from ..runtime.budget import Share
from ..runtime.job import Job
from ..runtime.tables import Parts, by_partition, rows_of, size_of

_BYTES_PER_ITEMSET = 24  # in a shard, beside what the store takes
Key = Callable[[pa.RecordBatch], Lists]


class Shard:
    """Some of a store's itemsets in memory, numbered in the order in which `parts` holds them."""

    def __init__(self, job: Job, parts: Parts) -> None:
        self.parts = parts
        self._padded = np.zeros(rows_of(parts) + 1, np.int64)
        self.counts = self._padded[:-1]
        self._vocabulary = Vocabulary(rows_of(parts), size_of(parts))
        self._code_type = np.dtype(np.uint32)
        for batch in job.scratch.read(parts):
            itemsets = Lists.from_arrow(batch["items"])
            self._code_type = itemsets.codes.dtype
            self.counts[self._vocabulary.encode(Spans.of_lists(itemsets))] = counts_of(batch)

    def find(self, itemsets: Lists) -> np.ndarray:
        """The number of each itemset, or `DROPPED`."""
        narrow = Lists(itemsets.offsets, itemsets.codes.astype(self._code_type, copy=False))
        return self._vocabulary.find(Spans.of_lists(narrow))

    def counts_of(self, itemsets: Lists) -> np.ndarray:
        """The count of each itemset, or 0."""
        return self._padded.take(self.find(itemsets), mode="clip")


class Lookup:
    """A store as one shard in memory, or as several on disk."""

    def __init__(self, job: Job, store: Parts) -> None:
        self._job, self.store = job, store
        self._shards = shards_for(job, store)
        self._whole = Shard(job, store) if self._shards == 1 else None
        if self._whole is None:
            self._parts = self._scatter(job.scratch.read(store), itemsets_of)

    @property
    def in_memory(self) -> bool:
        return self._whole is not None

    def meet(self, queries: Iterable[pa.RecordBatch], key: Key) -> Iterator[tuple[Shard, Iterable[pa.RecordBatch]]]:
        """Every shard in turn, with the queries whose keys it would hold."""
        if self._whole is not None:
            yield self._whole, queries
            return
        scratch, asked = self._job.scratch, self._scatter(queries, key)
        for number in range(self._shards):
            own = asked.get(number, [])
            yield Shard(self._job, self._parts.get(number, [])), rebatch(scratch.read(own), 4 * self._job.budget.chunk)
            scratch.remove(own)

    def answer(self, queries: Iterable[pa.RecordBatch], key: Key, then: Callable[..., object]) -> Iterator:
        """The value of `then(batch, counts)` for each batch of queries, from threads. A missing itemset counts 0."""
        for shard, batches in self.meet(queries, key):

            def look_up(batch: pa.RecordBatch, shard: Shard = shard) -> object:
                return then(batch, shard.counts_of(key(batch)))

            yield from self._job.threads.map(look_up, batches)

    def _scatter(self, batches: Iterable[pa.RecordBatch], key: Key) -> dict[int, list]:
        writer = self._job.scratch.writer("join")
        for batch in rebatch(batches, self._job.budget.block):
            writer.scatter(batch, partition_of(Spans.of_lists(key(batch)), self._shards))
        return by_partition(writer.close())


def shards_for(job: Job, store: Parts) -> int:
    """How many shards a store must be cut into."""
    return max(1, -(-(size_of(store) + _BYTES_PER_ITEMSET * rows_of(store)) // job.budget.of(Share.LOOKUP)))


def itemsets_in(job: Job, store: Parts) -> Iterator[tuple[Lists, np.ndarray]]:
    """A store's itemsets as codes, with their counts, about a chunk at a time."""
    for batch in rebatch(job.scratch.read(store), job.budget.chunk):
        for some in in_chunks(batch, job.budget.chunk):
            yield itemsets_of(some), counts_of(some)
