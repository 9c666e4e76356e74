"""Each item's pairs with all the others, for `partners`. They are counted, sifted and forgotten, never stored.

As in `pair_sweeps.py`, scan 2 spools the baskets, and each sweep over them serves a range of items. Here items are
numbered from 1, the rarest first, and a pair is counted for both its items, so that each is finished in one sweep.
"""

from collections.abc import Iterable, Iterator
from enum import Enum
from typing import NamedTuple

import numpy as np

from ..base.arrays import batch_of, offsets_from, runs
from ..base.bits import COPIED_BYTES, ONE, ZERO, bit, copy_over, lowest_bit, signed
from ..base.jit import inline, kernel
from ..base.lists import Lists
from ..base.ratios import is_at_least
from ..base.views import list_at, nth, stretch
from ..runtime.activity import checkpoint
from ..runtime.budget import Budget, Share
from ..runtime.tables import Folder, Part
from ..runtime.workdir import Outcome
from .pair_sweeps import LANES, POWER_SHIFT, Sweep, code_type, places_in, spooled_blocks, summed, untagged
from .ranking import Items, are_relatives

_BYTES_PER_ITEM = 24  # in a sweep's own arrays, beyond what the items' share allows each thread


class Beaten(Enum):
    """When a measure surely puts one companion behind another that is no commoner."""

    NEVER = 0
    BY_A_HIGHER_COUNT = 1
    BY_AN_EQUAL_COUNT_TOO = 2


class Sieve(NamedTuple):
    """Which companions may be among an item's best."""

    top: int
    beaten: Beaten
    # By an item's number: its count, the minimum count and the baskets of its group, and its ancestors.
    counts: np.ndarray
    min_counts: np.ndarray
    baskets: np.ndarray
    ancestors: Lists


class _Scratch(NamedTuple):
    row: np.ndarray  # one item's count with each other; all zero between items, like the next two
    marks: np.ndarray  # a bit for each cell of the row that reaches the minimum count
    marked: np.ndarray  # a bit for each word of those that has any
    highest: np.ndarray  # the highest counts of the companions so far, descending
    reached: np.ndarray  # the cells that reach the minimum count, in no order
    found: np.ndarray  # rows of item, companion and count


def numbers_by_rank(items: Items) -> np.ndarray:
    numbers = np.empty(len(items), code_type(items))
    numbers[items.rarest_first] = np.arange(1, len(items) + 1)
    return numbers


class CompanionSpooler:
    """One task's part of the spool, and how many items the baskets of each item hold."""

    def __init__(self, folder: Folder, items: Items) -> None:
        self._folder, self._writer = folder, folder.writer("baskets")
        self._numbers, self._listed = numbers_by_rank(items), np.zeros(len(items) + 1, np.int64)

    def add(self, baskets: Lists, weight: int) -> None:
        """Spools the ranked baskets that hold a pair."""
        offsets, ranks = baskets.take(np.flatnonzero(baskets.lengths > 1))
        numbered = Lists(offsets, self._numbers.take(ranks))
        _add_lengths(numbered, self._listed)
        self._writer.append(batch_of(basket=numbered.to_arrow()), weight.bit_length() - 1)

    def close(self) -> dict[str, list[Part]]:
        """The tables `baskets` and `partners`."""
        return {
            "baskets": self._writer.close(),
            "partners": self._folder.write("partners", [batch_of(count=self._listed)]),
        }


def plan_sweeps(folder: Folder, budget: Budget, items: Items, spooled: Outcome, tasks: int) -> list[Sweep]:
    """Sweeps that each fit in a thread's memory, and that give at least so many tasks about equal work."""
    listed = summed(folder, spooled["partners"])
    room, as_rows = budget.of(Share.COMPANIONS), 8 * len(listed)
    room = max(room - _BYTES_PER_ITEM * len(listed), room // 4)
    as_lists = listed * code_type(items).itemsize + 16
    with_rows = int(np.argmax(np.append(as_lists > min(as_rows, room), True)))
    sizes = np.where(np.arange(len(listed)) < with_rows, as_lists, as_rows)
    sizes = np.maximum(sizes, (listed * (room * tasks / max(1, listed.sum()))).astype(np.int64))
    sweeps = [Sweep(some.start, some.stop, False) for some in runs(sizes[:with_rows], room)]
    sweeps += [Sweep(with_rows + some.start, with_rows + some.stop, True) for some in runs(sizes[with_rows:], room)]
    return [sweep for sweep in sweeps if listed[sweep.first : sweep.stop].any()]


def companions(folder: Folder, budget: Budget, spooled: Outcome, sweep: Sweep, sieve: Sieve) -> Iterator[np.ndarray]:
    """Batches of the sweep's items, their companions that pass the sieve, and their counts. The buffer is reused.

    An item's companions are all in one batch.
    """
    counts = sieve.counts
    words = len(counts) // 64 + 1
    scratch = _Scratch(
        np.zeros(len(counts), np.int64),
        np.zeros(words, np.uint64),
        np.zeros(words // 64 + 1, np.uint64),
        np.empty(min(sieve.top, len(counts)), np.int64),
        np.empty(len(counts) + 1, np.uint32),
        np.empty((len(counts) + budget.chunk // 4, 3), np.int64),
    )
    blocks = (_with_places(Lists.from_arrow(block), power, sweep) for block, power in spooled_blocks(folder, spooled))
    counted: np.ndarray | Lists
    if sweep.in_rows:
        sift, counted = _sift_rows, _in_rows(blocks, sweep, len(counts))
    else:
        sift, counted = _sift_lists, _in_lists(blocks, sweep, summed(folder, spooled["partners"], slice(*sweep[:2])))
    item = sweep.first
    while item < sweep.stop:
        checkpoint()
        item, found = sift(counted, sweep.first, item, sweep.stop, sieve, scratch)
        yield scratch.found[:found].T


def _with_places(baskets: Lists, power: int, sweep: Sweep) -> tuple[Lists, np.ndarray]:
    """The baskets, tagged with their weight and with room to read past their end; and the sweep's places in them."""
    size = len(baskets.codes)
    padded = np.concatenate([baskets.codes, np.zeros(-size % LANES + LANES, baskets.codes.dtype)])
    places = places_in(padded, max(1, sweep.first), sweep.stop)
    return Lists(baskets.offsets, padded | power << POWER_SHIFT if power else padded), places


def _in_rows(blocks: Iterable[tuple[Lists, np.ndarray]], sweep: Sweep, items: int) -> np.ndarray:
    """For each of the sweep's items, its count with every item."""
    cells = np.zeros((sweep.stop - sweep.first) * items, np.int64)
    for baskets, places in blocks:
        _add_to_rows(baskets, places, sweep.first, items, cells)
    return cells


def _in_lists(blocks: Iterable[tuple[Lists, np.ndarray]], sweep: Sweep, sizes: np.ndarray) -> Lists:
    """For each of the sweep's items, all its baskets end to end, and then `COPIED_BYTES` that mean nothing."""
    listed = None
    for baskets, places in blocks:
        if listed is None:
            offsets = offsets_from(sizes + COPIED_BYTES // baskets.codes.itemsize)
            listed, cursors = Lists(offsets, np.empty(offsets[-1], baskets.codes.dtype)), offsets[:-1].copy()
        _append_baskets(baskets, places, sweep.first, cursors, listed.codes)
    assert listed
    return listed


@kernel
def _add_lengths(baskets: Lists, listed: np.ndarray) -> None:
    for row in range(len(baskets.offsets) - 1):
        basket = list_at(baskets, row)
        for item in basket:
            listed[item] += len(basket)


@inline
def _basket_at(offsets: np.ndarray, row: np.uint64, place: int) -> np.uint64:
    """The row, from this one on, that a place lies in."""
    while offsets[row + ONE] <= place:
        row += ONE
    return row


@kernel
def _add_to_rows(baskets: Lists, places: np.ndarray, first: int, items: int, cells: np.ndarray) -> None:
    row = ZERO
    for place in places:
        row, own = (
            _basket_at(baskets.offsets, row, place),
            nth(cells, items, signed(untagged(baskets.codes[place])[0]) - first),
        )
        for tagged in list_at(baskets, row):
            item, weight = untagged(tagged)
            own[item] += weight


@kernel
def _append_baskets(baskets: Lists, places: np.ndarray, first: int, cursors: np.ndarray, listed: np.ndarray) -> None:
    row = ZERO
    for place in places:
        row, owner = _basket_at(baskets.offsets, row, place), untagged(baskets.codes[place])[0] - np.uint64(first)
        start, end = signed(baskets.offsets[row]), signed(baskets.offsets[row + ONE])
        cursors[owner] = copy_over(baskets.codes, start, end, listed, signed(cursors[owner]))


@inline
def _sift(item: int, other: int, both: int, sieve: Sieve, scratch: _Scratch, found: int) -> int:
    """The rows found, with this companion unless `top` rarer ones beat it or its lift is not above 1."""
    highest, place = scratch.highest, len(scratch.highest) - 1
    if both < highest[place] + (sieve.beaten == Beaten.BY_AN_EQUAL_COUNT_TOO) or both < sieve.min_counts[item]:
        return found
    if other == item or is_at_least(sieve.counts[item], sieve.baskets[item], both, sieve.counts[other]):
        return found
    if are_relatives(sieve.ancestors, item, other):
        return found
    if sieve.beaten != Beaten.NEVER:
        while place and highest[place - 1] < both:
            highest[place], place = highest[place - 1], place - 1
        highest[place] = both
    scratch.found[found, 0], scratch.found[found, 1], scratch.found[found, 2] = item, other, both
    return found + 1


@kernel
def _sift_rows(cells: np.ndarray, first: int, item: int, stop: int, sieve: Sieve, scratch: _Scratch) -> tuple[int, int]:
    """The next item to sift, and the rows found, once the buffer might not hold another item's."""
    found, counts = signed(0), sieve.counts
    while item < stop and found + len(counts) <= len(scratch.found):
        own = nth(cells, len(counts), item - first)
        for place in range(len(scratch.highest)):
            scratch.highest[place] = 0
        for other in range(len(counts)):
            found = _sift(item, other, own[other], sieve, scratch, found)
        item += 1
    return item, found


@kernel
def _sift_lists(lists: Lists, first: int, item: int, stop: int, sieve: Sieve, scratch: _Scratch) -> tuple[int, int]:
    """As `_sift_rows`. A list is counted in the row, whose marks then give its companions in order."""
    row, marks, marked, found = scratch.row, scratch.marks, scratch.marked, signed(0)
    while item < stop and found + len(row) <= len(scratch.found):
        own = list_at(lists, item - first)
        own, reaching = stretch(own, 0, len(own) - COPIED_BYTES // own.itemsize), ZERO
        min_count = sieve.min_counts[item]
        for tagged in own:
            number, weight = untagged(tagged)
            row[number] += weight
            scratch.reached[reaching] = number
            reaching += np.uint64(np.uint64(row[number] - min_count) < np.uint64(weight))  # it has just reached that
        for other in stretch(scratch.reached, 0, signed(reaching)):
            marks[other >> 6] |= bit(other)
            marked[other >> 12] |= bit(other >> 6)
        for place in range(len(scratch.highest)):
            scratch.highest[place] = 0
        for high in range(len(marked)):
            while marked[high]:
                word, marked[high] = 64 * high + lowest_bit(marked[high]), marked[high] & (marked[high] - ONE)
                while marks[word]:
                    other, marks[word] = 64 * word + lowest_bit(marks[word]), marks[word] & (marks[word] - ONE)
                    found = _sift(item, other, row[other], sieve, scratch, found)
        for tagged in own:
            row[untagged(tagged)[0]] = 0
        item += 1
    return item, found
