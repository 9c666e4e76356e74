"""C2 where its triangle fits in memory. A pair is one number: rarer rank << 32 | commoner rank."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from ..base.arrays import runs, to_arrow, to_numpy
from ..base.bits import bit, popcount
from ..base.jit import kernel
from ..base.lists import Lists
from ..base.views import list_at
from ..base.vocabulary import partition_of
from ..runtime.budget import Budget, Share
from ..runtime.counter import SpillingCounter
from ..runtime.tables import Folder, Part
from .ranking import Items
from .triangle import WRAP, add_pairs, row_starts

_MOST_FOR_WHOLE_COUNTS = 1024  # items, whose triangle then takes 4M
_STRIPE = 1 << 16


def split_pairs(pairs: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The rarer item of each pair, which names its class, and the commoner one."""
    halves = to_numpy(pairs).view(np.uint32)
    return halves[1::2], halves[::2]


def frequent_pairs(items: Items, min_count: int, pairs: pa.Array, counts: np.ndarray) -> np.ndarray:
    """Which pairs reach a count, and are allowed."""
    frequent = counts >= min_count
    halves = to_numpy(pairs)[frequent].view(np.uint32).reshape(-1, 2)
    frequent[frequent] = items.allows(Lists.from_matrix(halves), counts[frequent])
    return frequent


def cell_type(items: Items) -> np.dtype:
    """The type in which pairs are counted. A byte would not hold a weight."""
    return np.dtype(np.int64 if items.weighted else np.uint8)


def triangle_fits(budget: Budget, items: Items) -> bool:
    """Whether each thread has room for a cell for every pair of the items."""
    return len(items) ** 2 // 2 * cell_type(items).itemsize <= budget.of(Share.TRIANGLE)


class PairCounter:
    """One task's part of C2, in a triangle of bytes.

    A byte that wraps round carries into a spilling counter, or for few items into a second triangle, of whole counts.
    """

    def __init__(self, folder: Folder, budget: Budget, ranked: Items, partitions: int) -> None:
        items = len(ranked)
        self._items, self._chunk = items, budget.chunk
        self._row_starts = row_starts(items)
        self._cells = np.zeros(self._row_starts[-1], cell_type(ranked))
        self._counts = np.zeros(len(self._cells) if items <= _MOST_FOR_WHOLE_COUNTS else 0, np.int64)
        room = budget.of(Share.TRIANGLE) + budget.of(Share.CARRIES) - self._cells.nbytes - self._counts.nbytes
        self._counter = SpillingCounter(folder, "C2", partial(_by_class, partitions), room, budget.block)

    def add(self, baskets: Lists, weight: int = 1) -> None:
        """Counts the pairs in some ranked baskets."""
        if len(self._counts) and self._bitmaps_are_cheaper(baskets):
            bitmaps = np.zeros((self._items, -(-baskets.rows // 64)), np.uint64)
            _intersect_all(baskets, weight, bitmaps, self._counts)
            return
        for wrapped in add_pairs(baskets, weight, self._cells):
            if len(self._counts):
                np.add.at(self._counts, wrapped, WRAP)
            else:
                pairs = pairs_at(np.sort(wrapped), self._row_starts, 0)
                self._counter.add(to_arrow(pairs), np.full(len(pairs), WRAP))

    def close(self) -> dict[str, list[Part]]:
        """The table `C2`."""
        cells = np.add(self._counts, self._cells, out=self._counts) if len(self._counts) else self._cells
        for pairs, counts in filled_cells(cells, self._row_starts, 0, 1, self._chunk):
            self._counter.add_distinct(to_arrow(pairs), counts)
        return {"C2": self._counter.close()}

    def _bitmaps_are_cheaper(self, baskets: Lists) -> bool:
        """Whether bitmaps win, where a bit costs about two increments, and intersecting two words one."""
        pairs = float(np.square(baskets.lengths, dtype=np.float32).sum()) / 2
        return 2 * len(baskets.codes) + len(self._cells) * baskets.rows // 64 < pairs


def filled_cells(
    cells: np.ndarray, starts: np.ndarray, first: int, least: int, chunk: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The pairs that reach a count, with their counts, a chunk at a time, in the rows of classes from `first`."""
    stripes = range(0, len(cells), _STRIPE)
    filled = np.array([np.count_nonzero(cells[at : at + _STRIPE] >= least) for at in stripes], np.int64)
    for some in runs(filled + _STRIPE // 64, chunk):
        places = np.flatnonzero(cells[some.start * _STRIPE : some.stop * _STRIPE] >= least) + some.start * _STRIPE
        yield pairs_at(places, starts, first), cells[places]


def pairs_at(places: np.ndarray, starts: np.ndarray, first: int) -> np.ndarray:
    """The pair of each of these ascending cells, in the rows of classes from `first`."""
    rows = np.repeat(np.arange(len(starts) - 1), np.diff(np.searchsorted(places, starts)))
    return (rows + first) << 32 | places - starts[rows]


def _by_class(partitions: int, pairs: pa.Array) -> np.ndarray:
    return partition_of(split_pairs(pairs)[0], partitions)


@kernel
def _intersect_all(baskets: Lists, weight: int, bitmaps: np.ndarray, triangle: np.ndarray) -> None:
    """Adds every pair's count to the triangle, from one bitmap of baskets for each item."""
    for row in range(len(baskets.offsets) - 1):
        word, mask = np.uint64(row >> 6), bit(row)
        for item in list_at(baskets, row):
            bitmaps[item, word] |= mask
    cell = 0
    for rarer in range(len(bitmaps)):
        for commoner in range(rarer):
            one, other, count = bitmaps[rarer], bitmaps[commoner], 0
            for place in range(len(one)):
                count += popcount(one[place] & other[place])
            triangle[cell + commoner] += weight * count
        cell += rarer + 1
