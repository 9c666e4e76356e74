"""Listing families that have at most 64 items between them, as those in a stretch of a dense result do.

An itemset is then one word, whose bits are clear for its items, the first being the highest. Words are made with a few
instructions each, and NumPy sorts them several times as fast as we sort records.
"""

import numpy as np
import pyarrow as pa

from ..base.arrays import offsets_from, to_numpy
from ..base.bits import ONE, ZERO, lowest_bit, popcount
from ..base.jit import kernel
from ..base.lists import Lists, insertion_sort
from ..base.views import list_at
from .families import MOST_OPTIONAL, Families, families_of, itemsets_of

_MOST_ITEMS = 64
_FEW = 24  # words, which a kernel sorts in less time than a call of NumPy takes
_HALF = (MOST_OPTIONAL + 1) // 2  # of the bits in a choice of optional items


def listed(batch: pa.RecordBatch, ordered: bool) -> pa.RecordBatch | None:
    """The members as lone itemsets; None if masks do not suit them.

    To be ordered, they are dealt to a pile for each count and length, so that only the piles need sorting.
    """
    if len(used := _codes_used(batch)) > _MOST_ITEMS:
        return None
    families = Families.of(batch, itemsets_of(batch))
    if not ordered:
        one_pile = _piles(families, used, np.zeros(batch.num_rows, np.int64), 0, families.members.sum(keepdims=True))
        return families_of(_itemsets_in(one_pile.codes, used), np.repeat(families.counts, families.members))
    distinct, ranks = np.unique(-families.counts, return_inverse=True)
    lengths = int(families.items.lengths.max()) + 1
    if len(distinct) * lengths > families.members.sum():  # most piles would be empty
        return None
    firsts = ranks * lengths + families.items.lengths - np.bitwise_count(families.optional)
    sizes = np.zeros(len(distinct) * lengths, np.int64)
    _count_members(families, firsts, sizes)
    piles = _piles(families, used, firsts, 1, sizes)
    _sort_each(piles)
    return families_of(_itemsets_in(piles.codes, used), np.repeat(-distinct, sizes.reshape(-1, lengths).sum(1)))


def _codes_used(batch: pa.RecordBatch) -> np.ndarray:
    """The codes that occur, ascending; or all up to the last of those, if a mask has room for them."""
    codes = to_numpy(batch["items"].flatten())
    last = int(codes.max())
    return np.arange(last + 1) if last < _MOST_ITEMS else np.flatnonzero(np.bincount(codes))


def _piles(families: Families, used: np.ndarray, firsts: np.ndarray, step: int, sizes: np.ndarray) -> Lists:
    """The members in piles of these sizes: in their family's first, or `step` further for each optional item."""
    bits, offsets = np.zeros(used[-1] + 1, np.uint64), offsets_from(sizes)
    bits[used] = ONE << np.arange(len(used), dtype=np.uint64)[::-1]
    masks = np.empty(offsets[-1], np.uint64)
    _write_masks(families, bits, firsts, step, offsets.copy(), np.zeros((2, 1 << _HALF), np.uint64), masks)
    return Lists(offsets, masks)


def _sort_each(piles: Lists) -> None:
    """Puts each pile of equally long itemsets in the order of their items."""
    _sort_small(piles)
    large = np.flatnonzero(piles.lengths > _FEW)
    for start, end in zip(piles.offsets[large].tolist(), piles.offsets[large + 1].tolist(), strict=True):
        piles.codes[start:end].sort()


def _itemsets_in(masks: np.ndarray, used: np.ndarray) -> Lists:
    """The codes of each mask."""
    size = _MOST_ITEMS * len(masks) - int(np.bitwise_count(masks).sum(dtype=np.uint32))
    itemsets = Lists(np.empty(len(masks) + 1, np.uint32), np.empty(size, np.uint32))
    _write_itemsets(masks, used[::-1].astype(np.uint32), itemsets)
    return itemsets


@kernel
def _count_members(families: Families, firsts: np.ndarray, sizes: np.ndarray) -> None:
    """Writes the sizes of the piles, for a `step` of one."""
    for family in range(len(firsts)):
        for member in range(families.starts[family], families.ends[family]):
            sizes[np.uint64(firsts[family] + popcount(families.choices[member]))] += 1


@kernel
def _write_masks(
    families: Families,
    bits: np.ndarray,
    firsts: np.ndarray,
    step: int,
    cursors: np.ndarray,
    halves: np.ndarray,
    masks: np.ndarray,
) -> None:
    """Writes the result of `_piles`. `halves` is scratch: for each half of a choice, the bits of those items."""
    for family in range(len(firsts)):
        items, positions, fixed = list_at(families.items, family), np.uint64(families.optional[family]), ~ZERO
        for code in items:
            fixed ^= bits[code]
        for number in range(popcount(positions)):
            own, half, known = bits[items[np.uint64(lowest_bit(positions))]], number // _HALF, 1 << number % _HALF
            for choice in range(known):
                halves[half, known + choice] = halves[half, choice] | own
            fixed, positions = fixed | own, positions & positions - ONE
        for member in range(families.starts[family], families.ends[family]):
            choice = families.choices[member]
            pile = np.uint64(firsts[family] + step * popcount(choice))
            masks[cursors[pile]] = fixed ^ halves[0, choice & (1 << _HALF) - 1] ^ halves[1, choice >> _HALF]
            cursors[pile] += 1


@kernel
def _sort_small(piles: Lists) -> None:
    for pile in range(len(piles.offsets) - 1):
        if len(list_at(piles, pile)) <= _FEW:
            insertion_sort(list_at(piles, pile))


@kernel
def _write_itemsets(masks: np.ndarray, codes: np.ndarray, itemsets: Lists) -> None:
    """Writes the result of `_itemsets_in`, each list from its end."""
    end = itemsets.offsets[0] = 0
    for row in range(len(masks)):
        mask = ~masks[row]
        end = itemsets.offsets[row + 1] = end + popcount(mask)
        place = np.uint64(end)
        while mask:
            place -= ONE
            itemsets.codes[place] = codes[np.uint64(lowest_bit(mask))]
            mask &= mask - ONE
