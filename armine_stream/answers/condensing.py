"""Closed, maximal and generator itemsets, judged by joining a store's itemsets with their subsets one item shorter."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from ..base.arrays import to_arrow, to_numpy
from ..base.lists import DROPPED, Lists
from ..mining.planning import Goal, Kind, Shape
from ..mining.store import HEADER, counts_of
from ..runtime.job import Job
from ..runtime.sorting import records_in, write_records
from ..runtime.tables import Parts
from .divisions import all_positions, divisions_of, kept_side, take_one_more, whole_side
from .lookup import Lookup, Shard, itemsets_in


def condensed(job: Job, store: Parts, lookup: Lookup, kinds: frozenset[Kind], baskets: int) -> Parts:
    """The store's itemsets that are of all these kinds.

    It must hold every frequent itemset. For generators alone, every generator will do; and so will every closed
    itemset, to find the generators among those: they are the ones whose subsets are closed too.
    """

    def shorter() -> Iterator[pa.RecordBatch]:
        for itemsets, counts in itemsets_in(job, store):
            follow = np.where(itemsets.lengths > 1, all_positions(itemsets), np.uint64(0))
            yield from take_one_more(divisions_of(itemsets, counts, np.zeros_like(follow), follow), job.budget.chunk)

    def not_generators(divisions: pa.RecordBatch, subset_counts: np.ndarray) -> pa.RecordBatch:
        return divisions.filter(to_arrow(subset_counts <= to_numpy(divisions["count"])))

    result = store
    if any(kind.judged_by_supersets for kind in kinds):
        result = write_records(job, "condensed", _unmet(job, lookup, shorter(), kept_side, Kind.MAXIMAL not in kinds))
    if Kind.GENERATORS in kinds:
        failed = job.scratch.write("condensed", lookup.answer(shorter(), kept_side, not_generators))
        remaining = lookup if result is store else Lookup(job, result)
        survivors = _unmet(job, remaining, job.scratch.read(failed), whole_side, False)
        # The empty set is a subset too, and it is in every basket.
        result = write_records(job, "condensed", (r.take(np.flatnonzero(counts_of(r) < baskets)) for r in survivors))
    return result


def _unmet(
    job: Job, lookup: Lookup, queries: Iterable[pa.RecordBatch], key: Callable[..., Lists], same_count: bool
) -> Iterator[Lists]:
    """The records that are no query's key; or, with `same_count`, no key of a query with their own count."""

    def find(shard: Shard, batch: pa.RecordBatch) -> tuple[np.ndarray, np.ndarray]:
        return to_numpy(batch["count"]), shard.find(key(batch))

    for shard, batches in lookup.meet(queries, key):
        met = np.zeros(len(shard.counts), bool)
        for counts, places in job.threads.map(partial(find, shard), batches):
            known = places != DROPPED
            met[places[known][shard.counts[places[known]] == counts[known]] if same_count else places[known]] = True
        for batch in job.scratch.read(shard.parts):
            yield records_in(batch).take(np.flatnonzero(~met[: batch.num_rows]))
            met = met[batch.num_rows :]


def filtered(job: Job, store: Parts, goal: Goal, required: np.ndarray) -> Parts:
    """Only the itemsets of the goal's lengths that hold all the `required` codes."""
    if goal.shape == Shape() and not len(required):
        return store
    blocks = map(records_in, job.scratch.read(store))
    kept = (records.take(np.flatnonzero(goal.admits(records.tails(HEADER), required))) for records in blocks)
    return write_records(job, "chosen", kept)
