"""From ranked baskets to the rows of each class, which both strategies start from.

The class of an item is every itemset whose rarest item it is. Its columns are the other items that those itemsets
may hold. Each basket with the item gives one row: a bit mask over the columns, `width` 64-bit words wide.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..base.arrays import offsets_from
from ..base.bits import ONE, ZERO, bit, popcount, signed, union_of
from ..base.jit import also_in_kernels, inline, inner, kernel
from ..base.lists import Lists, group
from ..base.views import list_at, nth, stretch
from ..runtime.activity import checkpoint

# A basket is visited once for each of its items, in no useful order, so a block must stay in the processor's cache.
_BLOCK_ITEMS = 1 << 15
_VECTOR = 4  # words in an item's mask; a row up to this wide is built in one register
_BASKET, _END, _CLASS, _HOLDER, _WORDS, _RUNS = range(6)


class ClassRows(NamedTuple):
    """Rows of classes: those of class `i` are `words[starts[r]:ends[r]]`, for each `r` in list `i` of `runs`."""

    runs: Lists
    starts: np.ndarray
    ends: np.ndarray
    words: np.ndarray
    weights: np.ndarray  # of the rows of each run


class _Block(NamedTuple):
    """Baskets, shortest first, each as its length and then the places of its items' masks, padded to whole fours.

    Loops over them then run for as long as the processor expects.
    """

    padded: np.ndarray
    holders: Lists  # for each item, where the baskets that hold it start
    cursors: np.ndarray  # scratch, by number of fours


class _Classes(NamedTuple):
    items: np.ndarray
    columns: Lists  # by item
    least: int  # a row with fewer columns is dropped
    masks: np.ndarray  # scratch, all zero between classes: a mask for each item and for the padding


class RowBuffer:
    """Gathers the rows of some classes, and hands them to `drain` whenever `words` words are full."""

    def __init__(
        self, classes: np.ndarray, columns: Lists, least: int, words: int, drain: Callable[[ClassRows], None]
    ) -> None:
        self._classes = _Classes(classes, columns, least, np.zeros(_VECTOR * (columns.rows + 1), np.uint64))
        self._drain, self._weight = drain, 1
        self._words = np.empty(words + int(columns.lengths.max(initial=0)) + _VECTOR, np.uint64)
        self._runs = np.empty((3, words // 8 + 1), np.uint32)  # the item, start and end of each
        self._state = np.zeros(6, np.int64)
        # Each block pays for every class's columns, so with many of those it is better large than in cache.
        self.block_items = max(_BLOCK_ITEMS, min(2 * len(columns.codes) + 4 * columns.rows, words // 8))

    def add(self, baskets: Lists, weight: int) -> None:
        """Builds the rows of some ranked baskets. Those in one buffer all have the same weight."""
        if weight != self._weight:
            self.flush()
            self._weight = weight
        size = min(len(baskets.codes), self.block_items + int(baskets.lengths.max(initial=0)))
        holders = Lists(np.empty(self._classes.columns.rows + 2, np.uint32), np.empty(size, np.uint32))
        block = _Block(np.empty(5 * size, np.uint32), holders, np.empty(65, np.int64))
        self._state[:_WORDS] = 0, 0, len(self._classes.items), 0
        while len(self._classes.items):
            checkpoint()
            if _gather(baskets, self.block_items, block, self._classes, self._state, self._words, self._runs):
                break
            self.flush()

    def flush(self) -> None:
        items, starts, ends = self._runs[:, : self._state[_RUNS]]
        if len(items):
            runs, weights = group(items, self._classes.columns.rows), np.full(len(items), self._weight)
            self._drain(ClassRows(runs, starts, ends, self._words, weights))
        self._state[_WORDS:] = 0


def adjacency(edges: np.ndarray, items: int) -> Lists:
    """For each item, the low halves of the pairs whose high half it is, ascending. Sorts `edges` in place."""
    edges.sort()
    offsets = np.searchsorted(edges, np.arange(items + 1, dtype=np.uint64) << 32)
    return Lists(offsets.astype(np.uint32), edges.astype(np.uint32))


def widths_of(columns: Lists) -> np.ndarray:
    """The words in a row of each class."""
    return np.maximum(1, (columns.lengths.astype(np.int64) + 63) // 64)


def joined(chunks: Iterable[Lists], size: int) -> Iterator[Lists]:
    """The same baskets in pieces of at least about `size` items and baskets."""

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


@also_in_kernels
def width_of(columns: int) -> int:
    """The words in a row of so many columns."""
    return max(1, (columns + 63) >> 6)


@inline
def span_of(rows: ClassRows, run: int) -> tuple[int, int]:
    """Where a run starts among the words, and how many it has."""
    return signed(rows.starts[run]), signed(rows.ends[run] - rows.starts[run])


@kernel
def _gather(
    baskets: Lists, size: int, block: _Block, classes: _Classes, state: np.ndarray, words: np.ndarray, runs: np.ndarray
) -> bool:
    """Whether the baskets are used up; if not, a buffer is full. It builds rows from where `state` says."""
    while state[_RUNS] < runs.shape[1]:
        if state[_CLASS] == len(classes.items):
            if state[_END] == len(baskets.offsets) - 1:
                return True
            state[_BASKET], state[_CLASS] = state[_END], 0
            state[_END] = _fill_block(baskets, state[_BASKET], size, classes.least, block)
        item, holder, filled = classes.items[state[_CLASS]], state[_HOLDER], state[_WORDS]
        holders, columns = list_at(block.holders, item), list_at(classes.columns, item)
        width = width_of(len(columns))
        taken, room = len(holders) - holder, len(words) - (_VECTOR - 1) - filled  # a mask may be written past its row
        if taken * width > room:
            taken = room // width
            if not taken:
                return False
        if taken:
            rows = stretch(words, filled, taken * width)
            state[_WORDS] += width * _class_rows(block.padded, stretch(holders, holder, taken), columns, classes, rows)
        if state[_WORDS] > filled:
            runs[0, state[_RUNS]], runs[1, state[_RUNS]], runs[2, state[_RUNS]] = item, filled, state[_WORDS]
            state[_RUNS] += 1
        state[_HOLDER] += taken
        if state[_HOLDER] == len(holders):
            state[_CLASS], state[_HOLDER] = state[_CLASS] + 1, 0
    return False


@inner
def _fill_block(baskets: Lists, first: int, size: int, least: int, block: _Block) -> int:
    """The first basket that it did not take, once the block has `size` items. It makes two counting sorts."""
    padded, offsets, cursors = block.padded, block.holders.offsets, block.cursors
    items = len(offsets) - 2
    counts, next_holder, padding = stretch(offsets, 2, items), stretch(offsets, 1, items), _VECTOR * items
    for place in range(len(offsets)):
        offsets[place] = 0
    for place in range(len(cursors)):
        cursors[place] = 0
    end = first
    while end < len(baskets.offsets) - 1 and baskets.offsets[end] - baskets.offsets[first] < size:
        length = len(list_at(baskets, end))
        fours = (length + 3) >> 2
        cursors[np.uint64(min(fours, 63) + 1)] += (4 * fours + 1) * (length > least)
        end += 1
    for place in range(1, len(cursors)):
        cursors[place] += cursors[place - 1]
    for row in range(first, end):
        basket = list_at(baskets, row)
        if len(basket) > least:
            fours = (len(basket) + 3) >> 2
            start = cursors[np.uint64(min(fours, 63))]
            cursors[np.uint64(min(fours, 63))] = start + 4 * fours + 1
            copy = stretch(padded, start + 1, 4 * fours)
            padded[np.uint64(start)] = len(copy)
            copy[np.uint64(len(copy) - 1)] = copy[np.uint64(len(copy) - 2)] = copy[np.uint64(len(copy) - 3)] = padding
            for place in range(len(basket)):
                copy[place] = _VECTOR * basket[place]
                counts[basket[place]] += 1
    for item in range(1, len(counts)):
        counts[item] += counts[item - 1]
    start = 0
    while start < cursors[63]:
        copy = stretch(padded, start + 1, padded[np.uint64(start)])
        for place in range(len(copy)):
            if copy[place] != padding:
                item = copy[place] // np.uint32(_VECTOR)
                block.holders.codes[next_holder[item]] = start
                next_holder[item] += 1
        start += len(copy) + 1
    return end


@inline
def _set_masks(columns: np.ndarray, masks: np.ndarray, present: bool) -> None:
    """Gives each column's item its bit in a row, or clears it. For a wide row, a mask is the bit and its word."""
    for column in range(len(columns)):
        mask = nth(masks, _VECTOR, columns[column])
        if width_of(len(columns)) <= _VECTOR:
            mask[column >> 6] = bit(column) if present else ZERO
        else:
            mask[0], mask[1] = bit(column) if present else ZERO, (column >> 6) * present


@inner
def _class_rows(
    padded: np.ndarray, holders: np.ndarray, columns: np.ndarray, classes: _Classes, rows: np.ndarray
) -> int:
    """How many of the holders' rows it kept, end to end in `rows`: those with enough columns."""
    width, masks = width_of(len(columns)), classes.masks
    _set_masks(columns, masks, True)
    for number in range(len(holders)):
        basket = stretch(padded, holders[number] + 1, padded[holders[number]])
        if width <= _VECTOR:
            union_of(masks, basket, rows, number * width)
        else:
            row = nth(rows, width, number)
            for word in range(width):
                row[word] = 0
            for place in basket:
                row[masks[place + ONE]] |= masks[place]
    _set_masks(columns, masks, False)
    return keep_rows(rows, width, classes.least)


@inner
def keep_rows(words: np.ndarray, width: int, least: int) -> int:
    """How many rows have at least so many columns. It moves those to the front, with no branch on what they hold."""
    if width == 1:  # the usual widths are much faster as constants
        return _keep_rows(words, signed(1), least)
    return _keep_rows(words, signed(2), least) if width == 2 else _keep_rows(words, width, least)


@inline
def _keep_rows(words: np.ndarray, width: int, least: int) -> int:
    kept = signed(0)
    for number in range(len(words) // width):
        row, target, found = nth(words, width, number), nth(words, width, kept), 0
        for place in range(width):
            target[place] = row[place]
            found += popcount(row[place])
        kept += found >= least
    return kept
