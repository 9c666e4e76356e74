"""Step 1 of `explain`: mine the targets, count what is frequent there on the other baskets, and test it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...base.arrays import concat, to_arrow
from ...base.lists import Lists, side_by_side
from ...errors import ResourceError, TooManyResults
from ...mining.armine import mine_itemsets
from ...mining.costs import one_class_is_cheaper
from ...mining.families import families_of
from ...mining.planning import LONGEST_WITH_SUBSETS, MiningPlan
from ...mining.ranking import Items
from ...options import MAX_RESULTS, Threshold
from ...runtime.budget import Share
from ...runtime.job import Job
from ...runtime.tables import rows_of
from ..counting import count_itemsets
from ..divisions import divisions_of, kept_side
from ..lookup import Lookup, itemsets_in
from ..significance import Test, significant
from .sides import Sides

_BYTES_PER_SUBSET = 48  # in the steps that follow, for each subset of a combination


class Question(NamedTuple):
    min_count: int  # of targets
    maxlen: int
    alpha: float
    possible_items: int


class Combinations(NamedTuple):
    """Those that pass the test, in memory and in no order."""

    codes: Lists
    items: Items
    test: Test


def significant_combinations(job: Job, sides: Sides, question: Question) -> Combinations | None:
    """The combinations in which every item earns its place; None if there are none."""
    plan = MiningPlan.for_looking_up(
        Threshold(mincount=question.min_count), min(question.maxlen, LONGEST_WITH_SUBSETS - 1)
    )
    try:
        mined = mine_itemsets(job, sides.source(of_targets=True), plan)
    except TooManyResults:
        raise TooManyResults(
            f"the targets have more than {MAX_RESULTS:,} frequent combinations; raise --minsup, lower --maxlen, or"
            " leave columns out with --ignore"
        ) from None
    if (items := mined.l1.items) is None:
        return None
    ranks = np.argsort(items.codes).astype(np.uint32)
    asked = (Lists(itemsets.offsets, ranks[itemsets.codes]) for itemsets, _ in itemsets_in(job, mined.lk.store))
    as_one = one_class_is_cheaper(rows_of(mined.lk.store), items.counts / sides.targets)
    _, among_others = count_itemsets(job, sides.source(of_targets=False), items, asked, "combinations", as_one)
    # The target is one more item, so that these are rules like any other.
    store, rules = job.scratch.writer("itemsets"), job.scratch.writer("rules")
    store.append(families_of(Lists.from_matrix(np.array([[len(items)]])), np.array([sides.targets])))
    for itemsets, both in itemsets_in(job, mined.lk.store):
        left = both + among_others.take(itemsets.rows)
        with_target = side_by_side(itemsets, Lists.from_matrix(np.full((itemsets.rows, 1), len(items))))
        store.append(concat([families_of(itemsets, left), families_of(with_target, both)]))
        last = np.uint64(1) << itemsets.lengths.astype(np.uint64)
        rules.append(divisions_of(with_target, both, last, last).append_column("left", to_arrow(left)))
    baskets, possible, consequents = np.array([[sides.baskets], [question.possible_items], [1]])
    test = Test(question.alpha, baskets, possible, consequents, np.zeros(len(items), np.intp))
    with job.phase("testing combinations"):
        kept = list(
            _within_memory(job, significant(job, Lookup(job, store.close()), job.scratch.read(rules.close()), test))
        )
    return Combinations(kept_side(concat(kept)), items, test) if kept else None


def _within_memory(job: Job, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The batches that have rows. Raises once they are too many to pick from."""
    needed = 0.0
    for batch in (batch for batch in batches if batch.num_rows):
        needed += _BYTES_PER_SUBSET * np.exp2(kept_side(batch).lengths).sum()
        if needed > job.budget.of(Share.COMBINATIONS):
            raise ResourceError(
                "more combinations are significant than the memory cap has room for; raise --minsup or --memory, or"
                " lower --maxlen"
            )
        yield batch
