"""How many rules some itemsets give, at the most and at the least, without looking a subset up."""

import functools
from typing import NamedTuple

import numpy as np

from ..base.lists import Lists
from ..errors import TooManyResults

LENGTHS = 65  # that an itemset with rules can have, from 0


class RuleLimit(NamedTuple):
    """The most confident rules that a job may make, of those with up to so many items on the right."""

    limit: int
    minconf: float
    most_on_the_right: int

    def at_least(self, itemsets: Lists, counts: np.ndarray, item_counts: np.ndarray) -> float:
        """A number of confident rules that these itemsets surely have.

        An antecedent is no commoner than any of its items, so one rare enough item makes a rule confident.
        """
        needed = item_counts[itemsets.codes] * (self.minconf * (1 + 1e-9))
        rare = itemsets.count_where(needed <= np.repeat(counts, itemsets.lengths))
        return _splits(self.most_on_the_right)[
            np.minimum(itemsets.lengths, LENGTHS - 1), np.minimum(rare, LENGTHS - 1)
        ].sum()

    def at_most(self) -> np.ndarray:
        """By length, an itemset's rules whatever their confidence."""
        return _splits(self.most_on_the_right).diagonal()

    def overrun(self) -> TooManyResults:
        return TooManyResults(f"there are more than {self.limit:,} confident rules")


@functools.cache
def _splits(most: int) -> np.ndarray:
    """By an itemset's length and a number of its items: the rules with at least one of those on the left."""
    ways = np.zeros((LENGTHS, LENGTHS))  # to choose some items of so many
    ways[:, 0] = 1
    for length in range(1, LENGTHS):
        ways[length, 1:] = ways[length - 1, 1:] + ways[length - 1, :-1]
    up_to, (lengths, some) = ways.cumsum(1), np.tril_indices(LENGTHS)
    splits = np.zeros_like(ways)
    all_on_the_right = np.where(some <= most, up_to[lengths - some, np.maximum(most - some, 0)], 0)
    splits[lengths, some] = np.maximum(up_to[lengths, most] - all_on_the_right - 1, 0)
    return splits
