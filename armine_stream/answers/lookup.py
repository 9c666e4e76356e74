"""Looking up subsets of itemsets in a store that may not fit in memory: a hash join, partitioned when it must be."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, rebatch, runs, to_numpy
from ..base.bits import ONE, ZERO, lowest_bit
from ..base.jit import kernel
from ..base.lists import Lists
from ..base.views import list_at
from ..base.vocabulary import Spans, Vocabulary, partition_of
from ..mining.store import HEADER, counts_of
from ..runtime.job import Job
from ..runtime.sorting import records_in
from ..runtime.tables import Parts, by_partition, rows_of, size_of

Key = Callable[[pa.RecordBatch], Lists]


class Shard:
    """Some of a store's itemsets in memory, numbered in the order in which `parts` holds them."""

    def __init__(self, job: Job, parts: Parts) -> None:
        self.parts = parts
        self._padded = np.zeros(rows_of(parts) + 1, np.int64)
        self.counts = self._padded[:-1]
        self._vocabulary = Vocabulary(rows_of(parts), size_of(parts))
        for itemsets, counts in itemsets_in(job, parts):
            self.counts[self._vocabulary.encode(Spans.of_lists(itemsets))] = counts

    def find(self, itemsets: Lists) -> np.ndarray:
        """The number of each itemset, or `DROPPED`."""
        return self._vocabulary.find(Spans.of_lists(itemsets))

    def counts_of(self, itemsets: Lists) -> np.ndarray:
        return self._padded.take(self.find(itemsets), mode="clip")


class Lookup:
    def __init__(self, job: Job, store: Parts) -> None:
        self._job = job
        self._shards = max(1, -(-size_of(store) // (job.budget.pooled // 4)))
        self._whole = Shard(job, store) if self._shards == 1 else None
        if self._whole is None:
            self._store = self._scatter(job.scratch.read(store), lambda batch: records_in(batch).tails(HEADER))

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
            yield Shard(self._job, self._store.get(number, [])), rebatch(scratch.read(own), 4 * self._job.budget.chunk)
            scratch.remove(own)

    def answer(self, queries: Iterable[pa.RecordBatch], key: Key, then: Callable[..., object]) -> Iterator:
        """`then(batch, counts)` for all the queries, on the job's threads. An itemset that is missing counts 0."""
        for shard, batches in self.meet(queries, key):

            def look_up(batch: pa.RecordBatch, shard: Shard = shard) -> object:
                return then(batch, shard.counts_of(key(batch)))

            yield from self._job.threads.map(look_up, batches)

    def _scatter(self, batches: Iterable[pa.RecordBatch], key: Key) -> dict[int, list]:
        writer = self._job.scratch.writer("join")
        for batch in rebatch(batches, self._job.budget.block):
            writer.scatter(batch, partition_of(Spans.of_lists(key(batch)), self._shards))
        return by_partition(writer.close())


def itemsets_in(job: Job, store: Parts) -> Iterator[tuple[Lists, np.ndarray]]:
    for batch in rebatch(job.scratch.read(store), job.budget.chunk):
        records = records_in(batch)
        for some in runs(records.lengths, job.budget.chunk):
            yield records.slice(some).tails(HEADER), counts_of(records.slice(some))


# A split is an itemset with its count, a mask of the positions `taken` out of it, and one of those that may `follow`.
# A store that holds all its subsets cannot hold an itemset of more than 64 items, so one word is enough for each.
LONGEST_SPLIT = 64


def splits_of(itemsets: Lists, counts: np.ndarray, taken: np.ndarray, follow: np.ndarray) -> pa.RecordBatch:
    return batch_of(items=itemsets.to_arrow(), count=counts, taken=taken, follow=follow)


def all_positions(itemsets: Lists) -> np.ndarray:
    return ~np.uint64(0) >> (64 - itemsets.lengths).astype(np.uint64)


def positions_where(itemsets: Lists, flags: np.ndarray) -> np.ndarray:
    """For each itemset, a mask of the positions whose item is flagged."""
    places = np.arange(len(itemsets.codes)) - np.repeat(itemsets.offsets[:-1], itemsets.lengths)
    bits = flags[itemsets.codes].astype(np.uint64) << places.astype(np.uint64)
    return np.bitwise_or.reduceat(bits, itemsets.offsets[:-1]) if itemsets.rows else bits


def take_one_more(splits: pa.RecordBatch, size: int) -> Iterator[pa.RecordBatch]:
    """For each split, one for each position that may follow. Only later positions may follow that one in turn."""
    itemsets, counts = whole_side(splits), to_numpy(splits["count"])
    taken, follow = to_numpy(splits["taken"]), to_numpy(splits["follow"])
    children = np.bitwise_count(follow)
    for some in runs(children * (itemsets.lengths + 4), 2 * size):
        parents = np.repeat(np.arange(some.start, some.stop), children[some])
        masks = np.empty((2, len(parents)), np.uint64)
        _spread_positions(taken[some], follow[some], masks)
        if len(parents):
            yield splits_of(itemsets.take(parents), counts[parents], *masks)


def whole_side(splits: pa.RecordBatch) -> Lists:
    return Lists.from_arrow(splits["items"])


def taken_side(splits: pa.RecordBatch) -> Lists:
    return _side(whole_side(splits), to_numpy(splits["taken"]))


def kept_side(splits: pa.RecordBatch) -> Lists:
    itemsets = whole_side(splits)
    return _side(itemsets, all_positions(itemsets) & ~to_numpy(splits["taken"]))


def _side(itemsets: Lists, masks: np.ndarray) -> Lists:
    side = Lists.blank(np.bitwise_count(masks))
    _select(itemsets, masks, side.codes)
    return side


@kernel
def _select(itemsets: Lists, masks: np.ndarray, codes: np.ndarray) -> None:
    filled = ZERO
    for row in range(len(masks)):
        itemset, mask = list_at(itemsets, row), masks[row]
        while mask:
            codes[filled] = itemset[np.uint64(lowest_bit(mask))]
            filled += ONE
            mask &= mask - ONE


@kernel
def _spread_positions(taken: np.ndarray, follow: np.ndarray, masks: np.ndarray) -> None:
    child = 0
    for row in range(len(taken)):
        rest = follow[row]
        while rest:
            later = rest & (rest - ONE)
            masks[0, child], masks[1, child] = taken[row] | (rest ^ later), later
            child, rest = child + 1, later
