"""C2 where its triangle fits in memory. A pair is one number: rarer rank << 32 | commoner rank."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from ..base.arrays import runs, to_arrow, to_numpy
from ..base.bits import bit, popcount
from ..base.jit import inline, kernel
from ..base.lists import Lists, group
from ..base.views import list_at
from ..base.vocabulary import partition_of
from ..runtime.activity import checkpoint
from ..runtime.budget import Budget, Share
from ..runtime.counter import SpillingCounter
from ..runtime.tables import Folder, Part
from .ranking import Items

WRAP = 256
_MOST_BITMAPS = 512
_PAIRS_PER_CALL = 1 << 25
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
    """One task's part of C2.

    Pairs go to a triangle of bytes, which takes a quarter of the cache that counts would. A byte that wraps round
    carries into a spilling counter.
    """

    def __init__(self, folder: Folder, budget: Budget, ranked: Items, partitions: int) -> None:
        items = len(ranked)
        self._items, self._chunk = items, budget.chunk
        self._row_starts = _triangle(np.arange(items + 1, dtype=np.uint64))
        self._cells = np.zeros(self._row_starts[-1], cell_type(ranked))
        self._by_bitmaps = np.zeros(len(self._cells) if items <= _MOST_BITMAPS else 0, np.int64)
        self._wrapped = np.empty(budget.chunk + items, np.uint64)
        room = budget.of(Share.TRIANGLE) + budget.of(Share.CARRIES) - self._cells.nbytes
        self._counter = SpillingCounter(folder, "C2", partial(_by_class, partitions), room, budget.block)

    def add(self, baskets: Lists, weight: int = 1) -> None:
        """Counts the pairs in some ranked baskets."""
        if len(self._by_bitmaps) and self._bitmaps_are_cheaper(baskets):
            bitmaps = np.zeros((self._items, -(-baskets.rows // 64)), np.uint64)
            _intersect_all(baskets, weight, bitmaps, self._by_bitmaps)
            return
        by_length = group(np.minimum(baskets.lengths, 255), 256)  # loops then run for as long as the processor expects
        order, done, place = by_length.codes[by_length.offsets[2] :], 0, 0
        while done < len(order):
            checkpoint()
            done, place, found = _add_to_triangle(
                baskets,
                self._cells.dtype.type(weight),
                order,
                done,
                place,
                self._wrapped,
                self._cells,
                self._row_starts,
            )
            self._counter.add(to_arrow(self._wrapped[:found].view(np.int64)), np.full(found, WRAP))

    def close(self) -> dict[str, list[Part]]:
        """The table `C2`."""
        cells = self._by_bitmaps + self._cells if len(self._by_bitmaps) else self._cells
        for pairs, counts in filled_cells(cells, self._row_starts.view(np.int64), 0, 1, self._chunk):
            self._counter.add_distinct(to_arrow(pairs), counts)
        return {"C2": self._counter.close()}

    def _bitmaps_are_cheaper(self, baskets: Lists) -> bool:
        """Whether bitmaps win, where a bit costs about two increments, and intersecting two words half of one."""
        pairs = float(np.square(baskets.lengths, dtype=np.float32).sum()) / 2
        return 2 * len(baskets.codes) + len(self._cells) * baskets.rows // 128 < pairs


def filled_cells(
    cells: np.ndarray, row_starts: np.ndarray, first: int, least: int, chunk: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The pairs that reach a count, with their counts, a chunk at a time, in the rows of classes from `first`."""
    stripes = range(0, len(cells), _STRIPE)
    filled = np.array([np.count_nonzero(cells[at : at + _STRIPE] >= least) for at in stripes], np.int64)
    for some in runs(filled + _STRIPE // 64, chunk):
        places = np.flatnonzero(cells[some.start * _STRIPE : some.stop * _STRIPE] >= least) + some.start * _STRIPE
        yield pairs_at(places, row_starts, first), cells[places]


def pairs_at(places: np.ndarray, row_starts: np.ndarray, first: int) -> np.ndarray:
    """The pair of each of these ascending cells, in the rows of classes from `first`."""
    rows = np.repeat(np.arange(len(row_starts) - 1), np.diff(np.searchsorted(places, row_starts)))
    return (rows + first) << 32 | places - row_starts[rows]


def _triangle(sides: np.ndarray) -> np.ndarray:
    """The cells in triangles of these sides. The diagonal counts, so that every row starts after the one before."""
    return sides * (sides + 1) // 2


def _by_class(partitions: int, pairs: pa.Array) -> np.ndarray:
    return partition_of(split_pairs(pairs)[0], partitions)


@inline
def _pair(one: int, other: int) -> np.uint64:
    return np.uint64(max(one, other)) << np.uint64(32) | np.uint64(min(one, other))


@kernel
def _add_to_triangle(
    baskets: Lists,
    weight: int,
    order: np.ndarray,
    done: int,
    place: int,
    wrapped: np.ndarray,
    cells: np.ndarray,
    starts: np.ndarray,
) -> tuple[int, int, int]:
    """Where it stopped, and how many bytes wrapped round. It goes on from item `place` of basket `order[done]`.

    Baskets need no sorting: of the two cells that a pair might name, the one in the triangle is the later.
    """
    found = work = 0
    for position in range(done, len(order)):
        basket = list_at(baskets, order[position])
        for last in range(max(place, 1), len(basket)):
            work += last
            if found + last > len(wrapped) or work > _PAIRS_PER_CALL:
                return position, last, found
            item = basket[np.uint64(last)]
            start = starts[item]
            for earlier in range(last):
                other = basket[np.uint64(earlier)]
                cell = max(start + other, starts[other] + item)
                cells[cell] += weight
                if cells[cell] == 0:
                    wrapped[np.uint64(found)] = _pair(item, other)
                    found += 1
        place = 0
    return len(order), 0, found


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
