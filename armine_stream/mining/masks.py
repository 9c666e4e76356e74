"""Listing families that have at most 64 items between them, as those in a stretch of a dense result do.

An itemset is then one word, whose bits are clear for its items, the first being the highest. Words are made with a few
instructions each, and NumPy sorts them several times as fast as we sort records.
"""

from typing import NamedTuple

import numpy as np

from ..base.arrays import offsets_from
from ..base.bits import ONE, ZERO, lowest_bit, popcount
from ..base.jit import kernel
from ..base.lists import Lists, insertion_sort
from ..base.views import list_at

MOST_ITEMS = 64
_FEW = 24  # words, which a kernel sorts in less time than a call of NumPy takes


class Families(NamedTuple):
    """Some families. Each has the members with from `fewest` to `most` of its optional items."""

    items: Lists
    optional: np.ndarray
    fewest: np.ndarray
    most: np.ndarray


def masks_of(families: Families, used: np.ndarray, piles: np.ndarray, step: int, sizes: np.ndarray) -> Lists:
    """The families' members in piles of these sizes. `used` codes ascend.

    A member goes to its family's pile, or `step` piles further for each optional item that it has.
    """
    bits, offsets = np.zeros(used[-1] + 1, np.uint64), offsets_from(sizes)
    bits[used] = ONE << np.arange(len(used), dtype=np.uint64)[::-1]
    masks = np.empty(offsets[-1], np.uint64)
    _write_masks(families, bits, piles, step, offsets.copy(), np.zeros(MOST_ITEMS + 1, np.uint64), masks)
    return Lists(offsets, masks)


def sort_each(piles: Lists) -> None:
    """Puts each pile of equally long itemsets in the order of their items."""
    _sort_small(piles)
    large = np.flatnonzero(piles.lengths > _FEW)
    for start, end in zip(piles.offsets[large].tolist(), piles.offsets[large + 1].tolist(), strict=True):
        piles.codes[start:end].sort()


def itemsets_in(masks: np.ndarray, used: np.ndarray) -> Lists:
    """The codes of each mask."""
    size = MOST_ITEMS * len(masks) - int(np.bitwise_count(masks).sum(dtype=np.uint32))
    itemsets = Lists(np.empty(len(masks) + 1, np.uint32), np.empty(size, np.uint32))
    _write_itemsets(masks, used[::-1].astype(np.uint32), itemsets)
    return itemsets


@kernel
def _write_masks(
    families: Families,
    bits: np.ndarray,
    piles: np.ndarray,
    step: int,
    cursors: np.ndarray,
    lowest: np.ndarray,
    masks: np.ndarray,
) -> None:
    """Writes the result of `masks_of`. `lowest[n]` is scratch, for the lowest `n` of a family's optional bits.

    From one choice to the next, its lowest run of bits is carried to the next optional one, and what the carry cleared
    starts again from the bottom.
    """
    for family in range(len(piles)):
        whole, spare, positions = ZERO, ZERO, np.uint64(families.optional[family])
        for code in list_at(families.items, family):
            whole, spare, positions = whole | bits[code], spare | bits[code] * (positions & ONE), positions >> ONE
        rest = spare
        for number in range(families.most[family]):
            rest &= rest - ONE
            lowest[number + 1] = spare ^ rest
        for size in range(families.fewest[family], families.most[family] + 1):
            pile = np.uint64(piles[family] + step * size)
            choice, filled = lowest[np.uint64(size)], np.uint64(cursors[pile])
            while True:
                masks[filled], filled = ~(whole ^ spare | choice), filled + ONE
                carried = (choice | ~spare) + (choice & ~(choice - ONE)) & spare
                if not carried:
                    break
                choice = carried | lowest[np.uint64(size - popcount(carried))]
            cursors[pile] = filled


@kernel
def _sort_small(piles: Lists) -> None:
    for pile in range(len(piles.offsets) - 1):
        if len(list_at(piles, pile)) <= _FEW:
            insertion_sort(list_at(piles, pile))


@kernel
def _write_itemsets(masks: np.ndarray, codes: np.ndarray, itemsets: Lists) -> None:
    """Writes the result of `itemsets_in`, each list from its end."""
    end = itemsets.offsets[0] = 0
    for row in range(len(masks)):
        mask = ~masks[row]
        end = itemsets.offsets[row + 1] = end + popcount(mask)
        place = np.uint64(end)
        while mask:
            place -= ONE
            itemsets.codes[place] = codes[np.uint64(lowest_bit(mask))]
            mask &= mask - ONE
