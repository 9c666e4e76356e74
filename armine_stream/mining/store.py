"""What mining aims at, and the store on disk that it ends in.

A record of the store is an itemset's count (two words, inverted), its length and its items' codes in ascending
order. Sorting the records therefore puts them in the order of the result.
"""

import math
import threading
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..base.jit import kernel
from ..base.lists import Lists, insertion_sort
from ..base.views import list_at
from ..errors import TooManyResults
from ..runtime.activity import record
from ..runtime.sorting import number_at, records_batch
from ..runtime.tables import Folder
from ..runtime.workdir import Outcome
from .items import Items

ALL, GENERATORS, CLOSED, MAXIMAL = range(4)
UNBOUNDED = 1 << 31
HEADER = 3


class Floor(NamedTuple):
    """An itemset is wanted if its count is above `least`, or equal to it with at most `length` items."""

    least: int
    length: int = UNBOUNDED

    def count_for(self, length: int) -> int:
        return self.least + (length > self.length)


@dataclass(frozen=True)
class Goal:
    """Which frequent itemsets go to the store. For GENERATORS it gets some others too, which a join removes."""

    kind: int = ALL
    minlen: int = 1
    maxlen: int = UNBOUNDED
    contains: tuple[pa.Array | None, ...] = ()  # plain values; None is one that the data's type cannot hold
    top: int | None = None  # if given, the store need only hold the first `top`
    limit: int = 1 << 62
    remedy: str = ""

    def overrun(self) -> TooManyResults:
        return TooManyResults(f"there are more than {self.limit:,} frequent itemsets to list; {self.remedy}")


class Best:
    """How many wanted itemsets are known at each count and length, and so a floor that the first `top` will reach.

    Threads share one. It must never see an itemset twice, so a task on a cluster, which may be run again, has its own.
    """

    def __init__(self, top: int | None, floor: Floor, shared: bool = True) -> None:
        self.floor, self._top, self._shared = floor, top, shared
        self._known = np.zeros((3, 0), np.int64)  # count, length and number, best first
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Best, (self._top, self.floor, False)

    def for_task(self) -> "Best":
        return self if self._shared else Best(self._top, self.floor)

    def add(self, counts: np.ndarray, lengths: np.ndarray | int) -> None:
        reaching = counts >= self.floor.least
        if not self._top or not reaching.any():
            return
        new = np.array(np.broadcast_arrays(counts, lengths, 1), np.int64)[:, reaching]
        with self._lock:
            known = np.hstack([self._known, new])
            known = known[:, np.lexsort((known[1], -known[0]))]
            firsts = np.flatnonzero(np.diff(known[:2], prepend=0).any(axis=0))
            known = np.vstack([known[:2, firsts], np.add.reduceat(known[2], firsts)])
            last = int(np.searchsorted(np.cumsum(known[2]), self._top))
            self._known = known[:, : last + 1]
            if last < known.shape[1]:
                reached = Floor(*known[:2, last].tolist())
                self.floor = max(self.floor, reached, key=lambda floor: (floor.least, -floor.length))


def counts_of(records: Lists) -> np.ndarray:
    return number_at(records, 0, descending=True)


def chosen(itemsets: Lists, goal: Goal, required: np.ndarray) -> np.ndarray:
    """Which itemsets have a wanted length and all the `required` codes."""
    lengths = itemsets.lengths
    wanted = (lengths >= goal.minlen) & (lengths <= goal.maxlen)
    for code in required:
        wanted &= itemsets.count_where(itemsets.codes == code) > 0
    return wanted


def required_ranks(items: Items, goal: Goal) -> np.ndarray:
    """The ranks of the items that a wanted itemset must contain; one that is not frequent gets a rank none has."""
    return np.array([len(items) if item is None else items.ranks(item)[0] for item in goal.contains], np.uint32)


class StoreWriter:
    def __init__(self, folder: Folder, items: Items, goal: Goal, best: Best, partition: int = 0) -> None:
        self._writer, self._partition = folder.writer("itemsets"), partition
        self._codes, self._goal, self._required = items.codes, goal, required_ranks(items, goal)
        self._best = best.for_task()
        self._by_length: Counter[str] = Counter()

    @property
    def floor(self) -> Floor:
        """Rises as the store fills, if only the first itemsets are wanted."""
        return self._best.floor

    def add(self, itemsets: Lists, counts: np.ndarray) -> None:
        """Takes frequent itemsets as ranks, in any order."""
        lengths = itemsets.lengths
        self._stop_if_runaway(int(lengths.max(initial=0)))
        wanted = chosen(itemsets, self._goal, self._required)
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
        return Outcome({"itemsets": self._writer.close()}, dict(self._by_length))

    def _stop_if_runaway(self, longest: int) -> None:
        """The subsets of a frequent itemset are frequent, so one long itemset can show that there are too many."""
        goal, subsets = self._goal, 0
        if goal.kind == ALL and not goal.top:
            fixed = len(goal.contains)
            for length in range(max(goal.minlen, fixed), min(goal.maxlen, longest) + 1):
                subsets += math.comb(longest - fixed, length - fixed)
                if subsets > goal.limit:
                    raise goal.overrun()


@kernel
def _fill_records(itemsets: Lists, counts: np.ndarray, rows: np.ndarray, codes: np.ndarray, records: Lists) -> None:
    for position in range(len(rows)):
        ranks, filled = list_at(itemsets, rows[position]), list_at(records, position)
        inverted = ~counts[rows[position]]
        filled[0], filled[1], filled[2] = inverted >> 32, inverted, len(ranks)
        for place in range(len(ranks)):
            filled[HEADER + place] = codes[ranks[place]]
        insertion_sort(filled[HEADER:])
