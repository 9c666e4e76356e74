"""Listing families that have at most 64 items between them, as those in a stretch of a dense result do.

An itemset is then one word, with the first item as its highest bit. Words are made with a few instructions each, and
NumPy sorts them several times as fast as we sort records.
"""

import itertools

import numpy as np

from ..base.bits import ONE, ZERO, lowest_bit, popcount
from ..base.jit import kernel
from ..base.lists import Lists, group
from ..base.views import list_at

MOST_ITEMS = 64


def masks_of(
    items: Lists, used: np.ndarray, optional: np.ndarray, chosen: tuple[np.ndarray, np.ndarray], members: int
) -> np.ndarray:
    """The members of these families, which have from so many to so many optional items. `used` codes ascend."""
    bits, masks = np.zeros(used[-1] + 1, np.uint64), np.empty(members, np.uint64)
    bits[used] = ONE << np.arange(len(used), dtype=np.uint64)[::-1]
    _write_masks(items, bits, optional, *chosen, np.zeros(MOST_ITEMS + 1, np.uint64), masks)
    return masks


def in_order(masks: np.ndarray, ranks: np.ndarray, items: int) -> np.ndarray:
    """Masks of so many items by their ranks, then shortest first, then by items.

    The rank and the length go above the items. Where that has no room for them all, each stretch is sorted by itself.
    """
    everything, lengths = ~ZERO >> np.uint64(64 - items), np.bitwise_count(masks)
    groups = ranks * (lengths.max() + ONE) + lengths
    groups -= groups.min()
    keys, stretches = groups << np.uint64(items) | masks ^ everything, groups >> np.uint64(64 - items)
    ends = [0, len(keys)]
    if last := int(stretches.max()):
        rows = group(stretches, last + 1)
        keys, ends = keys.take(rows.codes), [0, *rows.offsets[1:][rows.lengths > 0].tolist()]
    for start, end in itertools.pairwise(ends):
        keys[start:end].sort()
    return ~keys & everything


def itemsets_in(masks: np.ndarray, used: np.ndarray) -> Lists:
    """The codes of each mask."""
    size = int(np.bitwise_count(masks).sum(dtype=np.uint32))
    itemsets = Lists(np.empty(len(masks) + 1, np.uint32), np.empty(size, np.uint32))
    _write_itemsets(masks, used[::-1].astype(np.uint32), itemsets)
    return itemsets


@kernel
def _write_masks(
    items: Lists,
    bits: np.ndarray,
    optional: np.ndarray,
    fewest: np.ndarray,
    most: np.ndarray,
    lowest: np.ndarray,
    masks: np.ndarray,
) -> None:
    """Writes the result of `masks_of`. `lowest[n]` is scratch, for the lowest `n` of a family's optional bits.

    From one choice to the next, its lowest run of bits is carried to the next optional one, and what the carry cleared
    starts again from the bottom.
    """
    filled = ZERO
    for family in range(len(optional)):
        whole, spare, positions = ZERO, ZERO, np.uint64(optional[family])
        for code in list_at(items, family):
            whole, spare, positions = whole | bits[code], spare | bits[code] * (positions & ONE), positions >> ONE
        rest = spare
        for number in range(most[family]):
            rest &= rest - ONE
            lowest[number + 1] = spare ^ rest
        for size in range(fewest[family], most[family] + 1):
            choice = lowest[np.uint64(size)]
            while True:
                masks[filled], filled = whole ^ spare | choice, filled + ONE
                carried = (choice | ~spare) + (choice & ~(choice - ONE)) & spare
                if not carried:
                    break
                choice = carried | lowest[np.uint64(size - popcount(carried))]


@kernel
def _write_itemsets(masks: np.ndarray, codes: np.ndarray, itemsets: Lists) -> None:
    """Writes the result of `itemsets_in`, each list from its end."""
    end = itemsets.offsets[0] = 0
    for row in range(len(masks)):
        mask = masks[row]
        end = itemsets.offsets[row + 1] = end + popcount(mask)
        place = np.uint64(end)
        while mask:
            place -= ONE
            itemsets.codes[place] = codes[np.uint64(lowest_bit(mask))]
            mask &= mask - ONE
