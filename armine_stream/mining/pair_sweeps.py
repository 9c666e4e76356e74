"""C2 where its triangle outgrows memory: scan 2 spools the ranked baskets, and sweeps over them count the pairs.

Each sweep serves a range of classes, and finishes their part of L2, so C2 is never stored. A common class gets its
whole row of the triangle. A rare one keeps a list of its partners instead, which is shorter, and counts them last.

In the spool, a basket is a 0 and then its ranks in ascending order, each raised by one. So the partners of an item
are what stands between it and the 0 before it.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..base.arrays import batch_of, offsets_from, runs, to_arrow, to_numpy
from ..base.bits import ONE, ZERO, signed
from ..base.jit import inline, kernel
from ..base.lists import DROPPED, Lists
from ..base.views import list_at, stretch
from ..runtime.activity import checkpoint
from ..runtime.budget import Budget, Share
from ..runtime.tables import Folder, Part, Parts
from ..runtime.workdir import Outcome
from .pair_counter import filled_cells

_PAIRS_PER_CALL = 1 << 26
_LANES = 16  # a basket is sorted in whole groups of so many items, which the processor compares at once


class BasketSpooler:
    """One task's part of the spool, and the number of partners that each class has in it."""

    def __init__(self, folder: Folder, items: int) -> None:
        self._folder, self._writer = folder, folder.writer("baskets")
        self._code_type, self._partners = (
            np.promote_types(np.min_scalar_type(items), np.uint16),
            np.zeros(items, np.int64),
        )

    def add(self, baskets: Lists) -> None:
        """Spools the ranked baskets that hold a pair."""
        spooled = np.empty(len(baskets.codes) + baskets.rows, self._code_type)
        scratch = np.empty(int(baskets.lengths.max(initial=0)) + _LANES, np.int32)
        self._writer.append(batch_of(code=spooled[: _spool_sorted(baskets, scratch, spooled, self._partners)]))

    def close(self) -> dict[str, list[Part]]:
        """The tables `baskets` and `partners`."""
        partners = self._folder.write("partners", [batch_of(count=self._partners)])
        return {"baskets": self._writer.close(), "partners": partners}


class Sweep(NamedTuple):
    """Some consecutive classes, and what they are counted in."""

    first: int
    stop: int
    cell_type: str  # of their rows of the triangle; empty if they keep lists


def plan_sweeps(folder: Folder, budget: Budget, spooled: Outcome, counts: np.ndarray, tasks: int) -> list[Sweep]:
    """Sweeps that each fit in a thread's memory, and that give at least so many tasks about equal work."""
    partners, room = _summed(folder, spooled["partners"]), budget.of(Share.SWEEP)
    counts = np.maximum.accumulate(counts[::-1])[::-1]  # leading items may be rarer than those after them
    as_rows = np.arange(len(counts)) * np.select([counts < 1 << 8, counts < 1 << 16, counts < 1 << 32], [1, 2, 4], 8)
    as_lists = partners * (2 if len(counts) < 1 << 16 else 4) + 16
    least_rows = int(np.flatnonzero(as_lists > room).max(initial=-1)) + 1
    with_rows = least_rows + int(offsets_from(as_rows - as_lists, np.int64)[least_rows:].argmin())
    work = partners * (room * tasks / max(1, partners.sum()))  # so that `room` is also one task's share of it
    sweeps = []
    for first, sizes in _stretches(counts, with_rows, as_rows, as_lists):
        for some in runs(np.maximum(sizes, work[first : first + len(sizes)].astype(np.int64)), room):
            start, stop = first + some.start, first + some.stop
            cell_type = np.min_scalar_type(int(counts[start])).name if start < with_rows else ""
            sweeps += [Sweep(start, stop, cell_type)] if partners[start:stop].any() else []
    return sweeps


def _stretches(
    counts: np.ndarray, with_rows: int, as_rows: np.ndarray, as_lists: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """The first class and each class's bytes, for each stretch of classes that are counted alike."""
    narrower = [int(np.count_nonzero(counts[:with_rows] >= 1 << bits)) for bits in (32, 16, 8)]
    for first, stop in zip([0, *narrower], [*narrower, with_rows], strict=True):
        yield first, as_rows[first:stop]
    yield with_rows, as_lists[with_rows:]


def sweep_pairs(folder: Folder, budget: Budget, spooled: Outcome, sweep: Sweep, min_count: int) -> Outcome:
    """One sweep's part of L2, and its number of distinct pairs."""
    blocks = (to_numpy(batch["code"]) for batch in folder.read(spooled["baskets"]))
    if sweep.cell_type:
        found = _count_in_rows(blocks, sweep, min_count, budget.chunk)
    else:
        partners = _summed(folder, spooled["partners"], slice(sweep.first, sweep.stop))
        found = _count_in_lists(blocks, sweep, partners, min_count, budget.chunk)
    writer, distinct = folder.writer("L2"), 0
    for pairs, counts, met in found:
        writer.append(batch_of(value=to_arrow(pairs), count=counts.astype(np.int64, copy=False)))
        distinct += met
    return Outcome({"L2": writer.close()}, {"distinct": distinct})


def _summed(folder: Folder, partners: Parts, classes: slice = slice(None)) -> np.ndarray:
    """These classes' numbers of partners, in all the tasks' parts of the spool."""
    first, *others = partners
    total = to_numpy(folder.load([first])["count"])[classes].copy()
    for part in others:
        total += to_numpy(folder.load([part])["count"])[classes]
    return total


def _count_in_rows(
    blocks: Iterable[np.ndarray], sweep: Sweep, min_count: int, chunk: int
) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """Batches of frequent pairs with their counts, each with a part of the number of pairs that occur."""
    starts = offsets_from(np.arange(sweep.first, sweep.stop), np.int64)
    cells = np.zeros(starts[-1], sweep.cell_type)
    for block in blocks:
        places, done = _places_in(block, sweep), 0
        while done < len(places):
            checkpoint()
            done = _add_to_rows(block, places, done, sweep.first + 1, starts, cells)
    yield np.zeros(0, np.int64), np.zeros(0, np.int64), int(np.count_nonzero(cells))
    for pairs, counts in filled_cells(cells, starts, sweep.first, min_count, chunk):
        yield pairs, counts, 0


def _count_in_lists(
    blocks: Iterable[np.ndarray], sweep: Sweep, partners: np.ndarray, min_count: int, chunk: int
) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """As `_count_in_rows`."""
    offsets, listed = offsets_from(partners), None
    cursors = offsets[:-1].copy()
    for block in blocks:
        listed = np.empty(offsets[-1], block.dtype) if listed is None else listed
        _list_partners(block, _places_in(block, sweep), sweep.first + 1, cursors, listed)
    row = np.zeros(sweep.stop + 1, np.uint32)
    for some in runs(partners, 4 * chunk):
        checkpoint()
        found = np.empty(
            (2, min(int(partners[some].sum()) // min_count, sweep.stop * len(partners[some])) + 1), np.int64
        )
        size, met = _count_lists(
            offsets[some.start : some.stop + 1], listed, sweep.first + some.start, min_count, row, found
        )
        yield found[0, :size], found[1, :size], met


def _places_in(block: np.ndarray, sweep: Sweep) -> np.ndarray:
    """Where the sweep's classes occur in a block of the spool."""
    return np.flatnonzero(block - block.dtype.type(sweep.first + 1) < block.dtype.type(sweep.stop - sweep.first))


@inline
def _smaller(padded: np.ndarray, item: np.int32) -> np.int32:
    """How many items of a basket, which is padded to whole groups, are smaller than one."""
    smaller = np.int32(0)
    for start in range(0, len(padded), _LANES):
        group = stretch(padded, start, _LANES)
        for lane in range(_LANES):
            smaller = np.int32(smaller + np.int32(group[lane] < item))
    return smaller


@kernel
def _spool_sorted(baskets: Lists, scratch: np.ndarray, spooled: np.ndarray, partners: np.ndarray) -> int:
    """How many codes it wrote. An item's place is the number of smaller ones, which takes no branch to find."""
    filled = 0
    for row in range(len(baskets.offsets) - 1):
        basket = list_at(baskets, row)
        if len(basket) > 1:
            padded = stretch(scratch, 0, (len(basket) + _LANES - 1) // _LANES * _LANES)
            for place in range(len(padded)):
                padded[place] = basket[place] if place < len(basket) else DROPPED >> 1
            spooled[np.uint64(filled)] = 0
            for item in basket:
                place = _smaller(padded, np.int32(item))
                spooled[np.uint64(filled + 1 + place)] = item + 1
                partners[item] += place
            filled += len(basket) + 1
    return filled


@kernel
def _add_to_rows(
    block: np.ndarray, places: np.ndarray, done: int, first: int, starts: np.ndarray, cells: np.ndarray
) -> int:
    """How many of the places are done when it pauses. Each adds its partners to its class's row."""
    work = 0
    while done < len(places) and work < _PAIRS_PER_CALL:
        place = np.uint64(places[np.uint64(done)])
        before = np.uint64(starts[np.uint64(block[place] - first)] - 1)  # its row's start, less the raising of ranks
        earlier = place - ONE
        while block[earlier]:
            cells[before + np.uint64(block[earlier])] += 1
            earlier -= ONE
        work, done = work + signed(place - earlier), done + 1
    return done


@kernel
def _list_partners(block: np.ndarray, places: np.ndarray, first: int, cursors: np.ndarray, listed: np.ndarray) -> None:
    """Appends the partners at each place to its class's list."""
    for place in places:
        owner, earlier = np.uint64(block[np.uint64(place)] - first), np.uint64(place) - ONE
        cursor = np.uint64(cursors[owner])
        while block[earlier]:
            listed[cursor] = block[earlier]
            cursor, earlier = cursor + ONE, earlier - ONE
        cursors[owner] = cursor


@kernel
def _count_lists(
    offsets: np.ndarray, listed: np.ndarray, first: int, min_count: int, row: np.ndarray, found: np.ndarray
) -> tuple[int, int]:
    """How many frequent pairs it put in `found`, above their counts; and how many pairs occur. `row` stays zero."""
    size, met = ZERO, 0
    for owner in range(len(offsets) - 1):
        partners = stretch(listed, offsets[owner], offsets[owner + 1] - offsets[owner])
        for partner in partners:
            row[partner] += 1
        for partner in partners:
            count, row[partner] = row[partner], 0
            found[0, size], found[1, size] = (first + owner) << 32 | partner - 1, count
            size += np.uint64(count >= min_count)
            met += count > 0
    return signed(size), met
