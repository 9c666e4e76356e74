"""The work that generators spare the search for rules. A generator has no subset of the same count."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, rebatch, to_numpy
from ..base.bits import ONE
from ..base.lists import Lists
from ..base.vocabulary import Spans, partition_of
from ..mining.families import itemsets_of
from ..mining.ranking import Items
from ..runtime.budget import Share
from ..runtime.job import Job
from ..runtime.tables import Parts, rows_of
from .divisions import all_positions, own_positions, side_of, whole_side
from .lookup import Key, Lookup, itemsets_in
from .trie import Trie

_BYTES_PER_GENERATOR = 72  # in a trie that may just have doubled, with its count
_FLAGS_PER_ITEMSET = 4


class GeneratorCounts:
    """The count of any frequent itemset, from few of them. It answers as a `Lookup` does.

    A look-up goes through the items rarest first, as the search does, and passes over those that leave the count as it
    is. So a trie needs only the itemsets that have no such item, and a store of generators has all of those.
    """

    in_memory = True

    def __init__(self, job: Job, items: Items) -> None:
        self._job, self._trie, self._counts = job, Trie(), np.zeros(0, np.int64)  # by node
        self._turns = (len(items) - 1 - np.argsort(items.codes)).astype(np.uint32)  # by code

    @classmethod
    def of(cls, job: Job, items: Items, store: Parts) -> GeneratorCounts | None:
        """The counts that a mined store gives; None if they do not fit in memory."""
        known, writer = cls(job, items), job.scratch.writer("join")
        for batch in rebatch(job.scratch.read(store), job.budget.block):
            writer.scatter(batch, itemsets_of(batch).lengths)
        by_length = writer.close()
        try:
            for part in by_length:
                for itemsets, counts in itemsets_in(job, [part]):
                    if _BYTES_PER_GENERATOR * known._add(itemsets, counts) > job.budget.of(Share.LOOKUP):
                        return None
        finally:
            job.scratch.remove(by_length)
        return known

    def answer(self, queries: Iterable[pa.RecordBatch], key: Key, then: Callable[..., object]) -> Iterator:
        """The value of `then(batch, counts)` for each batch of queries, from threads."""

        def look_up(batch: pa.RecordBatch) -> object:
            return then(batch, self._trie.lowest_along(self._in_turn(key(batch)), self._counts))

        return self._job.threads.map(look_up, queries)

    def _add(self, itemsets: Lists, counts: np.ndarray) -> int:
        """The trie's nodes, once it has those of these itemsets whose counts the shorter ones do not give."""
        itemsets = self._in_turn(itemsets)
        new = np.flatnonzero(self._trie.lowest_along(itemsets, self._counts) != counts)
        nodes = self._trie.add(np.zeros(len(new), np.uint32), itemsets.take(new))
        if self._trie.nodes > len(self._counts):
            self._counts = np.pad(self._counts, (0, self._trie.nodes))
        self._counts[nodes] = counts[new]
        return self._trie.nodes

    def _in_turn(self, itemsets: Lists) -> Lists:
        return itemsets.recoded(self._turns, repeats=False).sorted()


type Counts = Lookup | GeneratorCounts


class LikelyGenerators:
    """Flags by hash for a store's generators, and for some other itemsets.

    `--prune` drops every rule whose antecedent is no generator, since a part of that is just as confident.
    """

    def __init__(self, job: Job, store: Parts, lookup: Counts, item_counts: np.ndarray) -> None:
        size = min(_FLAGS_PER_ITEMSET * rows_of(store), job.budget.of(Share.GENERATOR_FLAGS))
        self._flags = np.zeros(size + 1, bool)

        def without_commonest(batch: pa.RecordBatch) -> Lists:
            """Each itemset without the item that is the likeliest to be implied."""
            itemsets = whole_side(batch)
            ranked = ranks.take(itemsets.codes) << 6 | own_positions(itemsets)
            commonest = np.maximum.reduceat(ranked, itemsets.offsets[:-1]) & 63
            return side_of(itemsets, all_positions(itemsets) ^ ONE << commonest.astype(np.uint64))

        def flag(batch: pa.RecordBatch, subset_counts: np.ndarray) -> None:
            self._flags[self._places(whole_side(batch))[subset_counts != to_numpy(batch["count"])]] = True

        ranks = np.unique(item_counts, return_inverse=True)[1]
        batches = (batch_of(items=some.to_arrow(), count=counts) for some, counts in itemsets_in(job, store))
        for _ in lookup.answer(batches, without_commonest, flag):
            pass

    def may_hold(self, itemsets: Lists) -> np.ndarray:
        """Which itemsets may be generators. The empty one is."""
        return self._flags.take(self._places(itemsets)) | (itemsets.lengths == 0)

    def _places(self, itemsets: Lists) -> np.ndarray:
        return partition_of(Spans.of_lists(itemsets), len(self._flags))
