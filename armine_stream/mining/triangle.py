"""Counting the pairs in many short lists, in a triangle that has a cell for each pair.

The pair of `high` and a lower `low` has the cell `high * (high + 1) // 2 + low`. The diagonal has cells too, so that
every row starts after the one before. Cells may be bytes, which take less cache than counts would, and wrap round.
"""

from collections.abc import Iterator

import numpy as np

from ..base.bits import ONE, ZERO, signed
from ..base.jit import inline, kernel
from ..base.lists import Lists, group
from ..base.views import list_at, nth, stretch
from ..runtime.activity import checkpoint

WRAP = 256
_SIDE_BY_SIDE = 64  # lists, whose cells are found by vector instructions
_PAIRS_PER_CALL = 1 << 25
_WRAPS_PER_CALL = 1 << 15


def row_starts(side: int) -> np.ndarray:
    """Where each row of a triangle starts, and last its number of cells."""
    return np.cumsum(np.arange(side + 1))


def add_pairs(lists: Lists, weight: int, cells: np.ndarray) -> Iterator[np.ndarray]:
    """The cells that wrap round as it adds the pairs of some lists, which may be in any order but have no repeats."""
    longest = int(lists.lengths.max(initial=0))
    shortest_first = group(lists.lengths, max(longest + 1, 2))
    rows, done, place = shortest_first.codes[shortest_first.offsets[2] :], 0, 1
    scratch = np.empty((2, _SIDE_BY_SIDE * longest), np.uint32)
    wrapped = np.empty(_WRAPS_PER_CALL + scratch.shape[1], np.uint32)
    while done < len(rows):
        checkpoint()
        done, place, found = _add_pairs(lists, rows, done, place, cells.dtype.type(weight), cells, scratch, wrapped)
        yield wrapped[:found].astype(np.int64)


@inline
def _add(cell: int, weight: int, cells: np.ndarray, wrapped: np.ndarray, found: np.uint64) -> np.uint64:
    """The number of wrapped cells, once this one has the weight added."""
    cells[cell] += weight
    if cells[cell]:
        return found
    wrapped[found] = cell
    return found + ONE


@inline
def _add_to_each(some: np.ndarray, weight: int, cells: np.ndarray, wrapped: np.ndarray, found: np.uint64) -> np.uint64:
    """As `_add`. It reads four cells' numbers at once, since in many virtual machines a read waits for each write."""
    for start in range(0, len(some) - 3, 4):
        four = stretch(some, start, 4)
        first, second, third, fourth = four[0], four[1], four[2], four[3]
        found = _add(second, weight, cells, wrapped, _add(first, weight, cells, wrapped, found))
        found = _add(fourth, weight, cells, wrapped, _add(third, weight, cells, wrapped, found))
    for cell in stretch(some, len(some) & ~3, len(some) & 3):
        found = _add(cell, weight, cells, wrapped, found)
    return found


@kernel
def _add_pairs(
    lists: Lists,
    rows: np.ndarray,
    done: int,
    place: int,
    weight: int,
    cells: np.ndarray,
    scratch: np.ndarray,
    wrapped: np.ndarray,
) -> tuple[int, int, int]:
    """The rows done and the place reached when it pauses, and how many cells wrapped. The rows come shortest first.

    Some lists are laid side by side. At each place, those that reach it pair that item with every earlier one.
    """
    by_place, met, found, work = scratch[0], scratch[1], ZERO, 0
    while done < len(rows):
        some, ended = stretch(rows, done, min(_SIDE_BY_SIDE, len(rows) - done)), 0
        for lane in range(len(some)):
            for at, item in enumerate(list_at(lists, some[lane])):
                by_place[np.uint64(at * _SIDE_BY_SIDE + lane)] = item
        for last in range(place, len(list_at(lists, some[len(some) - 1]))):
            if found > _WRAPS_PER_CALL or work > _PAIRS_PER_CALL:
                return done, last, signed(found)
            while len(list_at(lists, some[ended])) <= last:
                ended += 1
            lanes = len(some) - ended
            items = stretch(by_place, last * _SIDE_BY_SIDE + ended, lanes)
            for earlier in range(last):
                others, own = stretch(by_place, earlier * _SIDE_BY_SIDE + ended, lanes), nth(met, lanes, earlier)
                for lane in range(lanes):
                    high = max(items[lane], others[lane])
                    own[lane] = (np.uint32(high * (high + ONE)) >> ONE) + min(items[lane], others[lane])
            found = _add_to_each(stretch(met, 0, last * lanes), weight, cells, wrapped, found)
            work += last * lanes
        done, place = done + len(some), 1
    return done, place, signed(found)
