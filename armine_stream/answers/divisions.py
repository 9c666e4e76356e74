"""Itemsets divided into two sides, as a rule divides its items, or as a subset one item shorter does.

A division is an itemset with its count, a mask of the positions `taken` out of it, and a mask of those that may
`follow`. One word is enough for each: see `LONGEST_WITH_SUBSETS`.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, runs, to_numpy
from ..base.bits import ONE, ZERO, lowest_bit
from ..base.jit import kernel
from ..base.lists import Lists
from ..base.views import list_at


def divisions_of(itemsets: Lists, counts: np.ndarray, taken: np.ndarray, follow: np.ndarray) -> pa.RecordBatch:
    return batch_of(items=itemsets.to_arrow(), count=counts, taken=taken, follow=follow)


def all_positions(itemsets: Lists) -> np.ndarray:
    """For each itemset, a mask of all its positions."""
    return ~np.uint64(0) >> (64 - itemsets.lengths).astype(np.uint64)


def own_positions(itemsets: Lists) -> np.ndarray:
    """For each code, its position in its own itemset."""
    return np.arange(len(itemsets.codes)) - np.repeat(itemsets.offsets[:-1], itemsets.lengths)


def positions_where(itemsets: Lists, flags: np.ndarray) -> np.ndarray:
    """For each itemset, a mask of the positions whose item is flagged."""
    bits = flags[itemsets.codes].astype(np.uint64) << own_positions(itemsets).astype(np.uint64)
    return np.bitwise_or.reduceat(bits, itemsets.offsets[:-1]) if itemsets.rows else bits


def take_one_more(divisions: pa.RecordBatch, size: int) -> Iterator[pa.RecordBatch]:
    """For each division, one for each position that may follow. Only later positions may follow that one in turn."""
    itemsets, counts = whole_side(divisions), to_numpy(divisions["count"])
    taken, follow = to_numpy(divisions["taken"]), to_numpy(divisions["follow"])
    children = np.bitwise_count(follow)
    for some in runs(children * (itemsets.lengths + 4), 2 * size):
        parents = np.repeat(np.arange(some.start, some.stop), children[some])
        masks = np.empty((2, len(parents)), np.uint64)
        _spread_positions(taken[some], follow[some], masks)
        if len(parents):
            yield divisions_of(itemsets.take(parents), counts[parents], *masks)


def whole_side(divisions: pa.RecordBatch) -> Lists:
    return Lists.from_arrow(divisions["items"])


def taken_side(divisions: pa.RecordBatch) -> Lists:
    return side_of(whole_side(divisions), to_numpy(divisions["taken"]))


def kept_side(divisions: pa.RecordBatch) -> Lists:
    itemsets = whole_side(divisions)
    return side_of(itemsets, all_positions(itemsets) & ~to_numpy(divisions["taken"]))


def settled_side(divisions: pa.RecordBatch) -> Lists:
    """The items that stay on the kept side, whichever others follow."""
    itemsets, movable = whole_side(divisions), to_numpy(divisions["taken"]) | to_numpy(divisions["follow"])
    return side_of(itemsets, all_positions(itemsets) & ~movable)


def side_of(itemsets: Lists, masks: np.ndarray) -> Lists:
    """The items at the masked positions."""
    side = Lists.blank(np.bitwise_count(masks))
    _select(itemsets, masks, side.codes)
    return side


@kernel
def _select(itemsets: Lists, masks: np.ndarray, codes: np.ndarray) -> None:
    """Writes the items at the masked positions, end to end."""
    filled = ZERO
    for row in range(len(masks)):
        itemset, mask = list_at(itemsets, row), masks[row]
        while mask:
            codes[filled] = itemset[np.uint64(lowest_bit(mask))]
            filled += ONE
            mask &= mask - ONE


@kernel
def _spread_positions(taken: np.ndarray, follow: np.ndarray, masks: np.ndarray) -> None:
    """Writes the two masks of each division that `take_one_more` makes."""
    child = 0
    for row in range(len(taken)):
        rest = follow[row]
        while rest:
            later = rest & (rest - ONE)
            masks[0, child], masks[1, child] = taken[row] | (rest ^ later), later
            child, rest = child + 1, later
