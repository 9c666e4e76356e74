"""Closed, maximal and generator itemsets, judged by joining a store's itemsets with their subsets one item shorter."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from ..base.arrays import to_numpy
from ..base.lists import DROPPED, Lists, where
from ..mining.families import counts_of, itemsets_of
from ..mining.planning import Goal, Kind, Shape
from ..runtime.job import Job
from ..runtime.tables import Parts
from .divisions import all_positions, divisions_of, kept_side, take_one_more, whole_side
from .lookup import Lookup, Shard, itemsets_in


def condensed(
    job: Job, store: Parts, lookup: Lookup, kinds: frozenset[Kind], baskets_of: Callable[[Lists], np.ndarray | int]
) -> Parts:
    """The store's itemsets that are of all these kinds.

    The store and the lookup must hold every frequent itemset. For generators alone, every generator will do. And every
    closed itemset will do for the lookup if the store's are closed: those are generators if their subsets are closed.
    """

    def shorter() -> Iterator[pa.RecordBatch]:
        for itemsets, counts in itemsets_in(job, store):
            follow = np.where(itemsets.lengths > 1, all_positions(itemsets), np.uint64(0))
            yield from take_one_more(divisions_of(itemsets, counts, np.zeros_like(follow), follow), job.budget.chunk)

    def not_generators(divisions: pa.RecordBatch, subset_counts: np.ndarray) -> pa.RecordBatch:
        return where(divisions, subset_counts <= to_numpy(divisions["count"]))

    result = store
    if any(kind.judged_by_supersets for kind in kinds):
        result = job.scratch.write("condensed", _unmet(job, lookup, shorter(), kept_side, Kind.MAXIMAL not in kinds))
    if Kind.GENERATORS in kinds:
        failed = job.scratch.write("condensed", lookup.answer(shorter(), kept_side, not_generators))
        remaining = lookup if result is lookup.store else Lookup(job, result)
        survivors = _unmet(job, remaining, job.scratch.read(failed), whole_side, False)
        # The empty set is a subset too, and it is in every basket.
        result = job.scratch.write(
            "condensed", (where(batch, counts_of(batch) < baskets_of(itemsets_of(batch))) for batch in survivors)
        )
    return result


def _unmet(
    job: Job, lookup: Lookup, queries: Iterable[pa.RecordBatch], key: Callable[..., Lists], same_count: bool
) -> Iterator[pa.RecordBatch]:
    """The stored itemsets that are no query's key; or, with `same_count`, no key of a query with their own count."""

    def find(shard: Shard, batch: pa.RecordBatch) -> tuple[np.ndarray, np.ndarray]:
        return to_numpy(batch["count"]), shard.find(key(batch))

    for shard, batches in lookup.meet(queries, key):
        met = np.zeros(len(shard.counts), bool)
        for counts, places in job.threads.map(partial(find, shard), batches):
            known = places != DROPPED
            met[places[known][shard.counts[places[known]] == counts[known]] if same_count else places[known]] = True
        for batch in job.scratch.read(shard.parts):
            yield where(batch, ~met[: batch.num_rows])
            met = met[batch.num_rows :]


def filtered(job: Job, store: Parts, goal: Goal, required: list[np.ndarray]) -> Parts:
    """Only the itemsets of the goal's lengths that hold all the `required` items."""
    if goal.shape == Shape() and not required:
        return store
    kept = (where(batch, goal.admits(itemsets_of(batch), required)) for batch in job.scratch.read(store))
    return job.scratch.write("chosen", kept)
