"""Bounds on the number of a store's rules, from its itemsets' lengths and counts and with no look-up."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..base.lists import Lists
from ..errors import TooManyResults
from ..mining.planning import Goal
from ..mining.remedies import round_counts, too_many
from ..mining.rule_counts import LENGTHS, RuleLimit
from ..runtime.job import Job
from ..runtime.tables import Parts
from .itemsets import Itemsets
from .lookup import itemsets_in


@dataclass(frozen=True)
class RuleBounds:
    """Bounds for the rules of those itemsets in a store that a goal admits."""

    job: Job
    found: Itemsets
    store: Parts
    goal: Goal
    rules: RuleLimit

    def surely_above(self) -> bool:
        """Whether the confident rules pass their limit, if no pattern narrows them."""
        by_length = self.found.stats.get("frequent") if self.store is self.found.store else None
        splits = self.rules.at_most()
        if (
            by_length
            and sum(n * splits[min(length, LENGTHS - 1)] for length, n in by_length.items()) <= self.rules.limit
        ):
            return False
        sums = itertools.accumulate(self.rules.at_least(*some, self.found.item_counts) for some in self._admitted())
        return any(total > self.rules.limit for total in sums)

    def error(self, limit: int) -> TooManyResults:
        """The error for too many rules, with the options under which even all the splits would be within a limit."""
        rounds = np.array(round_counts(0, self.found.baskets))
        tally = np.zeros(len(rounds) * LENGTHS, np.int64)
        for itemsets, counts in self._admitted():
            places = (rounds.searchsorted(counts, "right") - 1) * LENGTHS + np.minimum(itemsets.lengths, LENGTHS - 1)
            tally += np.bincount(places, minlength=len(tally))

        def bound(min_count: int, maxlen: int, rules: RuleLimit = self.rules) -> float:
            by_length = tally.reshape(-1, LENGTHS)[rounds.searchsorted(min_count, "right") - 1 :].sum(0)
            return float((by_length * rules.at_most())[: maxlen + 1].sum())

        counts_left, shape = range(self.found.min_count, self.found.baskets + 1), self.goal.shape
        single = bound(counts_left.start, shape.maxlen, self.rules._replace(most_on_the_right=1)) <= limit
        return too_many(str(self.rules.overrun()), limit, bound, counts_left, shape, ("--max-consequent 1",) * single)

    def _admitted(self) -> Iterator[tuple[Lists, np.ndarray]]:
        required = self.found.required_codes(self.goal)
        for itemsets, counts in itemsets_in(self.job, self.store):
            rows = np.flatnonzero(self.goal.admits(itemsets, required))
            yield itemsets.take(rows), counts[rows]
