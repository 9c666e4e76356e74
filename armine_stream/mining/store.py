"""The store on disk that mining ends in.

A record of the store is an itemset's count (two words, inverted), its length and its items' codes in ascending
order. Sorting the records therefore puts them in the order of the result.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from ..base.jit import kernel
from ..base.lists import Lists, insertion_sort
from ..base.views import list_at
from ..runtime.activity import record
from ..runtime.sorting import number_at, records_batch
from ..runtime.tables import Folder
from ..runtime.workdir import Outcome
from .floors import Best, Floor
from .planning import Goal, Kind
from .ranking import Items

HEADER = 3  # the words of a record before its items


def counts_of(records: Lists) -> np.ndarray:
    """The count of each record's itemset."""
    return number_at(records, 0, descending=True)


class Destination(NamedTuple):
    """Where frequent itemsets go, and which of them."""

    folder: Folder
    items: Items
    goal: Goal
    best: Best

    def writer(self, partition: int = 0) -> "StoreWriter":
        return StoreWriter(self, partition)


class StoreWriter:
    """One task's part of the store."""

    def __init__(self, destination: Destination, partition: int) -> None:
        folder, items, self._goal, best = destination
        self._writer, self._partition = folder.writer("itemsets"), partition
        self._codes, self._required = items.codes, items.required_ranks(self._goal.contains)
        self._best, self.leading = best.for_task(), items.leading
        self._by_length: Counter[str] = Counter()

    @property
    def floor(self) -> Floor:
        """The present floor. It rises as the store fills, if only the first itemsets are wanted."""
        return self._best.floor

    def add(self, itemsets: Lists, counts: np.ndarray) -> None:
        """Stores those of these frequent itemsets, as ranks in any order, that the goal and the floor admit."""
        lengths = itemsets.lengths
        self._stop_if_runaway(int(lengths.max(initial=0)))
        wanted = self._goal.admits(itemsets, self._required)
        if self._goal.top:
            self._best.add(counts[wanted], lengths[wanted])
        floor = self.floor
        wanted &= counts >= floor.least + (lengths > floor.length)
        rows = np.flatnonzero(wanted)
        if record("itemsets", len(rows)) > self._goal.limit:
            raise self._goal.overrun()
        records = Lists.blank(lengths[rows] + np.uint32(HEADER))
        _fill_records(itemsets, counts, rows, self._codes, records)
        self._writer.append(records_batch(records), self._partition)
        self._by_length.update({str(n): k for n, k in enumerate(np.bincount(lengths[rows]).tolist()) if k})

    def close(self) -> Outcome:
        """The table `itemsets`, with the number of each length."""
        return Outcome({"itemsets": self._writer.close()}, dict(self._by_length))

    def _stop_if_runaway(self, longest: int) -> None:
        """Raises if the subsets of one itemset this long, which are all frequent, would pass the limit."""
        goal, subsets = self._goal, 0
        if goal.shape.kind == Kind.ALL and not goal.top:
            fixed = len(goal.contains)
            for length in range(max(goal.shape.minlen, fixed), min(goal.shape.maxlen, longest) + 1):
                subsets += math.comb(longest - fixed, length - fixed)
                if subsets > goal.limit:
                    raise goal.overrun()


@kernel
def _fill_records(itemsets: Lists, counts: np.ndarray, rows: np.ndarray, codes: np.ndarray, records: Lists) -> None:
    """Writes the record of each of these rows, with its ranks turned into codes."""
    for position in range(len(rows)):
        ranks, filled = list_at(itemsets, rows[position]), list_at(records, position)
        inverted = ~counts[rows[position]]
        filled[0], filled[1], filled[2] = inverted >> 32, inverted, len(ranks)
        for place in range(len(ranks)):
            filled[HEADER + place] = codes[ranks[place]]
        insertion_sort(filled[HEADER:])
