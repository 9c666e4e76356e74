"""The count that a wanted itemset must reach, and how it rises when only the first K are wanted."""

import threading
from typing import Any, NamedTuple

import numpy as np

from ..options import Threshold
from .planning import UNBOUNDED


class Floor(NamedTuple):
    """An itemset is wanted if its count is above `least`, or equal to it with at most `length` items."""

    least: int
    length: int = UNBOUNDED

    def count_for(self, length: int) -> int:
        """The least count of a wanted itemset of this length."""
        return self.least + (length > self.length)


def min_counts_of(threshold: Threshold, baskets: np.ndarray) -> np.ndarray:
    """The minimum count for each of these totals."""
    totals, which = np.unique(baskets, return_inverse=True)
    return np.array([threshold.min_count(total) for total in totals.tolist()], np.int64)[which]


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

    def for_task(self) -> Best:
        """This one among threads, and a fresh one on a cluster."""
        return self if self._shared else Best(self._top, self.floor)

    def add(self, counts: np.ndarray, lengths: np.ndarray | int) -> None:
        """Takes note of further wanted itemsets, and raises the floor to the K-th best so far."""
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
