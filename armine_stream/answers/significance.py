"""--alpha: keeping the rules in which every item on the left earns its place (after Webb, 2007 and 2008).

An item x of an antecedent X earns it if, among the baskets that hold the rest of X, x and the consequent go together
more than chance explains. The chance that is allowed is shared out among all the rules that could have been tested.
"""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import rebatch, to_arrow, to_numpy
from ..base.lists import Lists, where
from ..runtime.job import Job
from .divisions import all_positions, side_of, whole_side
from .fisher import is_below
from .generators import Counts


class Test(NamedTuple):
    """Fisher's test, at the level that each length of antecedent gets. The counts are by group."""

    alpha: float
    baskets: np.ndarray
    items: np.ndarray  # that an antecedent could have been made of
    consequents: np.ndarray
    item_groups: np.ndarray  # by code

    def log_levels(self, itemsets: Lists, lengths: np.ndarray) -> np.ndarray:
        """For these itemsets' antecedents of k items, the logarithm of alpha / (2 ** k * C(items, k) * consequents)."""
        groups = self.groups(itemsets)
        levels = math.log(self.alpha) - np.log(self.consequents[groups])
        for k in range(1, int(lengths.max(initial=0)) + 1):
            levels[lengths >= k] -= np.log(2 * (self.items[groups[lengths >= k]] - k + 1) / k)
        return levels

    def groups(self, itemsets: Lists) -> np.ndarray:
        return self.item_groups[itemsets.codes[itemsets.offsets[:-1]]]


def significant(job: Job, lookup: Counts, rules: Iterable[pa.RecordBatch], test: Test) -> Iterator[pa.RecordBatch]:
    """The rules that pass the test. Each is a division with one item taken, and with its kept side's count in `left`.

    Each round tests one more item of every antecedent, so few rules live to the later ones. `follow` has the items
    that are still to be tested.
    """
    waiting: Iterable[pa.RecordBatch] = map(_untested, rules)
    while True:
        with_rest = lookup.answer(waiting, partial(_rest, False), partial(_with_count, "rest"))
        later = job.scratch.writer("rules")
        for passed in lookup.answer(with_rest, partial(_rest, True), partial(_earning, test)):
            finished = to_numpy(passed["follow"]) == 0
            later.append(where(passed, ~finished))
            yield where(passed, finished)
        if not (parts := later.close()):
            return
        waiting = rebatch(job.scratch.read(parts), job.budget.chunk)


def _untested(rules: pa.RecordBatch) -> pa.RecordBatch:
    return _following(rules, all_positions(whole_side(rules)) & ~to_numpy(rules["taken"]))


def _following(rules: pa.RecordBatch, follow: np.ndarray) -> pa.RecordBatch:
    return rules.set_column(rules.schema.get_field_index("follow"), "follow", to_arrow(follow))


def _rest(with_consequent: bool, rules: pa.RecordBatch) -> Lists:
    """The antecedents without the next item to be tested."""
    itemsets, follow = whole_side(rules), to_numpy(rules["follow"])
    rest = all_positions(itemsets) & ~(follow & -follow)
    return side_of(itemsets, rest if with_consequent else rest & ~to_numpy(rules["taken"]))


def _with_count(name: str, rules: pa.RecordBatch, counts: np.ndarray) -> pa.RecordBatch:
    return rules.append_column(name, to_arrow(counts))


def _earning(test: Test, rules: pa.RecordBatch, right: np.ndarray) -> pa.RecordBatch:
    """The rules whose next item earns its place, given the counts of the rest of each with its consequent."""
    itemsets, follow = whole_side(rules), to_numpy(rules["follow"])
    among = np.where(itemsets.lengths == 2, test.baskets[test.groups(itemsets)], to_numpy(rules["rest"]))
    levels = test.log_levels(itemsets, itemsets.lengths - 1)
    earning = is_below(to_numpy(rules["count"]), to_numpy(rules["left"]), right, among, levels)
    return where(_following(rules.drop_columns("rest"), follow & (follow - np.uint64(1))), earning)
