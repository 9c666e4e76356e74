"""From a block of ranked baskets to the rows of one class, which both strategies start from.

The class of an item is every itemset whose rarest item it is. Its columns are the other items that those itemsets
may hold. Each basket with the item gives one row: a bit mask over the columns, `width` 64-bit words wide.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..base.arrays import offsets_from
from ..base.bits import ONE, ZERO, bit, popcount
from ..base.jit import inline, kernel
from ..base.lists import Lists, group
from ..base.views import list_at, nth

_IN_REGISTERS = 4


class Block(NamedTuple):
    baskets: Lists
    holders: Lists  # for each item, the baskets that hold it
    masks: np.ndarray  # scratch, all zero between classes: `_IN_REGISTERS` words for each item


def by_length(baskets: Lists, least: int) -> np.ndarray:
    """The baskets of at least `least` items, shortest first: loops over them then end where the processor expects."""
    grouped = group(np.minimum(baskets.lengths, 255), 256)
    return grouped.codes[grouped.offsets[least] :]


def index(baskets: Lists, items: int, least: int) -> Block:
    """Only baskets that can give a row with `least` columns are indexed."""
    offsets, holders = np.zeros(items + 2, np.uint32), np.empty(len(baskets.codes), np.uint32)
    _index_holders(baskets, by_length(baskets, least + 1), Lists(offsets, holders))
    return Block(baskets, Lists(offsets[:-1], holders), np.zeros(_IN_REGISTERS * items, np.uint64))


def joined(chunks: Iterable[Lists], size: int) -> Iterator[Lists]:
    """The same baskets in blocks of about `size` items and baskets, or as they came if that is more."""

    def join() -> Lists:
        lengths, codes = np.concatenate([c.lengths for c in held]), np.concatenate([c.codes for c in held])
        held.clear()
        return Lists(offsets_from(lengths), codes)

    held: list[Lists] = []
    total = 0
    for chunk in chunks:
        held.append(chunk)
        total += len(chunk.codes) + chunk.rows
        if total >= size:
            yield join() if len(held) > 1 else held.pop()
            total = 0
    if held:
        yield join()


@inline
def width_of(columns: int) -> int:
    return max(1, (columns + 63) >> 6)


@kernel
def _index_holders(baskets: Lists, order: np.ndarray, holders: Lists) -> None:
    """A counting sort, with offsets placed as in `lists.group`."""
    counts, cursors = holders.offsets[2:], holders.offsets[1:]
    for row in order:
        for item in list_at(baskets, row):
            counts[item] += 1
    for item in range(1, len(counts)):
        counts[item] += counts[item - 1]
    for row in order:
        for item in list_at(baskets, row):
            cursor = cursors[item]
            holders.codes[cursor] = row
            cursors[item] = cursor + 1


@kernel
def class_rows(block: Block, holders: np.ndarray, columns: np.ndarray, least: int, rows: np.ndarray) -> int:
    """Writes the row of each of these baskets that has at least `least` columns, and returns how many there are."""
    width, masks, kept = width_of(len(columns)), block.masks, 0
    stride = 1 if width == 1 else _IN_REGISTERS
    for column in range(len(columns)):
        if width <= _IN_REGISTERS:
            masks[stride * columns[column] + (column >> 6)] = bit(column)
        else:
            masks[stride * columns[column]], masks[stride * columns[column] + 1] = bit(column), column >> 6
    if width == 1:
        for holder in holders:
            row = ZERO
            for item in list_at(block.baskets, holder):
                row |= masks[item]
            rows[np.uint64(kept)] = row
            kept += popcount(row) >= least
    else:
        for holder in holders:
            kept += _wide_row(list_at(block.baskets, holder), masks, nth(rows, width, kept)) >= least
    for item in columns:
        for word in range(stride):
            masks[stride * item + word] = 0
    return kept


@inline
def _wide_row(basket: np.ndarray, masks: np.ndarray, row: np.ndarray) -> int:
    if len(row) <= _IN_REGISTERS:
        first = second = third = fourth = ZERO
        for item in basket:
            at = np.uint64(item) * np.uint64(_IN_REGISTERS)
            first |= masks[at]
            second |= masks[at + ONE]
            third |= masks[at + np.uint64(2)]
            fourth |= masks[at + np.uint64(3)]
        row[0], row[1] = first, second
        if len(row) > 2:
            row[len(row) - 1], row[2] = fourth, third
        return popcount(first) + popcount(second) + popcount(third) + popcount(fourth)
    for word in range(len(row)):
        row[word] = 0
    found = 0
    for item in basket:
        at = np.uint64(item) * np.uint64(_IN_REGISTERS)
        row[masks[at + ONE]] |= masks[at]
        found += masks[at] != 0
    return found
