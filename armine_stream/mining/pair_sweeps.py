"""C2 for many items: scan 2 spools the ranked baskets, and sweeps over them count the pairs.

Each sweep serves a range of classes, and finishes their part of L2, so C2 is never stored. A common class gets its
whole row of the triangle. A rare one keeps a list of its partners instead, which is shorter, and counts them last.

In the spool, a basket is a 0 and then its ranks in ascending order, each raised by one. So the partners of an item
are what stands between it and the 0 before it. A file holds baskets of one weight, and its partition is the
power of two that this is. In a list, that power stands in the high bits of each partner.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, offsets_from, runs, to_arrow, to_numpy
from ..base.bits import ONE, ZERO, count_below, lanes_within, list_bits, signed, with_spare_lanes
from ..base.jit import inline, kernel
from ..base.lists import Lists
from ..base.views import list_at, stretch
from ..errors import TooManyResults
from ..runtime.activity import checkpoint, record
from ..runtime.budget import Budget, Share
from ..runtime.tables import Folder, Part, Parts
from ..runtime.workdir import Outcome
from .pair_counter import cell_type, filled_cells, frequent_pairs, pairs_at
from .ranking import Items
from .triangle import WRAP

_PAIRS_PER_CALL = 1 << 26
_BYTES_PER_CARRY = 4  # each takes 256 partners, and those of one cell are summed as they come
# More cells in one sweep would save less in reading the spool than they lose in the processor's cache.
_MOST_CELLS = 12 << 20
POWER_SHIFT = 26  # no cap has room for so many items that their numbers would reach these bits
LANES = 32  # the processor compares up to so many codes at once, so zeros fill each block up to a multiple


def code_type(items: Items) -> np.dtype:
    """The type of an item's number, from 1, in a spool and in a list."""
    return np.dtype(np.uint32 if items.weighted or len(items) >= (1 << 16) - 1 else np.uint16)


def spooled_blocks(folder: Folder, spooled: Outcome) -> Iterator[tuple[pa.Array, int]]:
    """The blocks of a spool, each with the power of two that is its baskets' weight."""
    return ((batch[0], part.partition) for part in spooled["baskets"] for batch in folder.read([part]))


@inline
def untagged(partner: int) -> tuple[np.uint64, int]:
    """The number and the weight of a partner in a list."""
    return np.uint64(partner & (1 << POWER_SHIFT) - 1), 1 << signed(partner >> POWER_SHIFT)


class BasketSpooler:
    """One task's part of the spool, and the number of partners that each class has in it."""

    def __init__(self, folder: Folder, items: Items) -> None:
        self._folder, self._writer = folder, folder.writer("baskets")
        self._code_type, self._partners = code_type(items), np.zeros(len(items), np.int64)

    def add(self, baskets: Lists, weight: int) -> None:
        """Spools the ranked baskets that hold a pair."""
        spooled = np.zeros(len(baskets.codes) + baskets.rows + LANES, self._code_type)
        narrow = Lists(baskets.offsets, with_spare_lanes(baskets.codes, self._code_type))
        filled = _spool_sorted(narrow, spooled, self._partners)
        self._writer.append(batch_of(code=spooled[: -(-filled // LANES) * LANES]), weight.bit_length() - 1)

    def close(self) -> dict[str, list[Part]]:
        """The tables `baskets` and `partners`."""
        partners = self._folder.write("partners", [batch_of(count=self._partners)])
        return {"baskets": self._writer.close(), "partners": partners}


class Sweep(NamedTuple):
    """Some consecutive classes, and what they are counted in."""

    first: int
    stop: int
    in_rows: bool  # of the triangle; or else in lists


def plan_sweeps(folder: Folder, budget: Budget, items: Items, spooled: Outcome, tasks: int) -> list[Sweep]:
    """Sweeps that each fit in a thread's memory, and that give at least so many tasks about equal work."""
    partners, room = summed(folder, spooled["partners"]), budget.of(Share.SWEEP)
    cells = np.arange(len(partners)) - items.firsts
    as_rows = cells * cell_type(items).itemsize + np.minimum(partners // WRAP, 8 * cells) * _BYTES_PER_CARRY
    as_lists = partners * code_type(items).itemsize + 16
    least_rows = int(np.flatnonzero(as_lists > room).max(initial=-1)) + 1
    with_rows = least_rows + int(offsets_from(as_rows - as_lists, np.int64)[least_rows:].argmin())
    work = (partners * (room * tasks / max(1, partners.sum()))).astype(np.int64)  # `room` is one task's share of it
    sweeps = [
        Sweep(some.start, some.stop, True)
        for some in runs(np.maximum(as_rows * max(1, room / _MOST_CELLS), work)[:with_rows].astype(np.int64), room)
    ]
    for some in runs(np.maximum(as_lists, work)[with_rows:], room):
        sweeps.append(Sweep(with_rows + some.start, with_rows + some.stop, False))
    return [sweep for sweep in sweeps if partners[sweep.first : sweep.stop].any()]


def sweep_pairs(
    folder: Folder, budget: Budget, items: Items, spooled: Outcome, sweep: Sweep, min_count: int, limit: int
) -> Outcome:
    """One sweep's part of L2, and its number of distinct pairs. Raises once L2 passes the limit."""
    blocks = ((to_numpy(block), power) for block, power in spooled_blocks(folder, spooled))
    if sweep.in_rows:
        found = _count_in_rows(blocks, items, sweep, min_count, budget.chunk)
    else:
        partners = summed(folder, spooled["partners"], slice(sweep.first, sweep.stop))
        found = _count_in_lists(blocks, items, sweep, partners, min_count, budget.chunk)
    writer, distinct = folder.writer("L2"), 0
    for pairs, counts, met in found:
        counts = counts.astype(np.int64, copy=False)
        kept = frequent_pairs(items, min_count, to_arrow(pairs), counts)
        if record("pairs", int(np.count_nonzero(kept))) > limit:
            raise TooManyResults
        writer.append(batch_of(value=pairs[kept], count=counts[kept]))
        distinct += met
    return Outcome({"L2": writer.close()}, {"distinct": distinct})


def summed(folder: Folder, partners: Parts, classes: slice = slice(None)) -> np.ndarray:
    """These classes' numbers of partners, in all the tasks' parts of the spool."""
    first, *others = partners
    total = to_numpy(folder.load([first])["count"])[classes].copy()
    for part in others:
        total += to_numpy(folder.load([part])["count"])[classes]
    return total


def _count_in_rows(
    blocks: Iterable[tuple[np.ndarray, int]], items: Items, sweep: Sweep, min_count: int, chunk: int
) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """Batches of frequent pairs with their counts, each with a part of the number of pairs that occur.

    A class's row has a cell for each commoner item of its own group.
    """
    firsts = items.firsts[sweep.first : sweep.stop]
    starts = offsets_from(np.arange(sweep.first, sweep.stop) - firsts, np.int64)
    cells, carries = np.zeros(starts[-1], cell_type(items)), _Carries()
    wrapped, origins = np.empty(chunk + sweep.stop, np.uint32), starts[:-1] - firsts - 1  # less the raising of ranks
    for block, power in blocks:
        places, done, weight = places_in(block, sweep.first + 1, sweep.stop + 1), 0, cells.dtype.type(1 << power)
        while done < len(places):
            checkpoint()
            done, found = _add_to_rows(block, weight, places, done, sweep.first + 1, origins, cells, wrapped)
            carries.add(wrapped[:found])
    heavy, counts = carries.summed()
    counts, cells[heavy] = WRAP * counts + cells[heavy], 0
    pairs = pairs_at(heavy, starts, sweep.first)
    yield pairs + items.firsts[pairs >> 32], counts, len(heavy) + int(np.count_nonzero(cells))
    if min_count <= np.iinfo(cells.dtype).max:
        for pairs, light in filled_cells(cells, starts, sweep.first, min_count, chunk):
            yield pairs + items.firsts[pairs >> 32], light, 0


class _Carries:
    """How often each cell of one byte has wrapped round. Few ever do."""

    def __init__(self) -> None:
        self._cells, self._counts = np.zeros(0, np.uint32), np.zeros(0, np.int64)
        self._waiting: list[np.ndarray] = []
        self._size = 0

    def add(self, cells: np.ndarray) -> None:
        self._waiting.append(cells.copy())
        self._size += len(cells)
        if self._size > max(len(self._cells), 1 << 16):
            self.summed()

    def summed(self) -> tuple[np.ndarray, np.ndarray]:
        """The cells that have wrapped, ascending, and how often."""
        self._cells, places = np.unique(np.concatenate([self._cells, *self._waiting]), return_inverse=True)
        counts = np.bincount(places[len(self._counts) :], minlength=len(self._cells))
        counts[places[: len(self._counts)]] += self._counts
        self._counts, self._waiting, self._size = counts, [], 0
        return self._cells, self._counts


def _count_in_lists(
    blocks: Iterable[tuple[np.ndarray, int]],
    items: Items,
    sweep: Sweep,
    partners: np.ndarray,
    min_count: int,
    chunk: int,
) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """As `_count_in_rows`."""
    offsets = offsets_from(partners)
    cursors, listed = offsets[:-1].copy(), np.empty(offsets[-1], code_type(items))
    for block, power in blocks:
        places = places_in(block, sweep.first + 1, sweep.stop + 1)
        _list_partners(block, power << POWER_SHIFT, places, sweep.first + 1, cursors, listed)
    row = np.zeros(sweep.stop + 1, np.int64 if items.weighted else np.uint32)
    for some in runs(partners, 4 * chunk):
        checkpoint()
        most = int(partners[some].sum()) // (1 if items.weighted else min_count)
        found = np.empty((2, min(most, sweep.stop * len(partners[some])) + 1), np.int64)
        size, met = _count_lists(
            offsets[some.start : some.stop + 1], listed, sweep.first + some.start, min_count, row, found
        )
        yield found[0, :size], found[1, :size], met


def places_in(block: np.ndarray, low: int, high: int) -> np.ndarray:
    """Where a block of a spool has the codes from `low` up to `high`."""
    places = np.empty(len(block), np.uint32)
    return places[: _find_places(block, low, high - low, places)]


@kernel
def _find_places(block: np.ndarray, low: int, number: int, places: np.ndarray) -> int:
    """How many places it listed, at which the block has one of `number` codes from `low`."""
    found, lanes = ZERO, 64 // block.itemsize
    for start in range(0, len(block), lanes):
        found = list_bits(lanes_within(block, start, low, number), start, places, found)
    return signed(found)


@kernel
def _spool_sorted(baskets: Lists, spooled: np.ndarray, partners: np.ndarray) -> int:
    """How many codes it wrote: a 0 for each basket that has a pair, and then its ranks, ascending and raised by 1."""
    filled = 0
    for row in range(len(baskets.offsets) - 1):
        start, end = signed(baskets.offsets[row]), signed(baskets.offsets[row + 1])
        if end - start > 1:
            for item in list_at(baskets, row):
                place = count_below(baskets.codes, start, end, item)
                spooled[np.uint64(filled + 1 + place)] = item + 1
                partners[item] += place
            filled += end - start + 1
    return filled


@kernel
def _add_to_rows(
    block: np.ndarray,
    weight: int,
    places: np.ndarray,
    done: int,
    first: int,
    origins: np.ndarray,
    cells: np.ndarray,
    wrapped: np.ndarray,
) -> tuple[int, int]:
    """How many places are done when it pauses, and how many cells wrapped. A place adds its partners to a row."""
    work = found = 0
    room = len(wrapped) - first - len(origins)  # a place has fewer partners than its rank
    while done < len(places) and work < _PAIRS_PER_CALL and found <= max(room, 0):
        place = np.uint64(places[np.uint64(done)])
        before = np.uint64(origins[np.uint64(block[place] - first)])
        earlier = place - ONE
        while block[earlier]:
            cell = before + np.uint64(block[earlier])
            cells[cell] += weight
            if cells[cell] == 0:
                wrapped[np.uint64(found)] = cell
                found += 1
            earlier -= ONE
        work, done = work + signed(place - earlier), done + 1
    return done, found


@kernel
def _list_partners(
    block: np.ndarray, tag: int, places: np.ndarray, first: int, cursors: np.ndarray, listed: np.ndarray
) -> None:
    """Appends the partners at each place to its class's list."""
    for place in places:
        owner, earlier = np.uint64(block[np.uint64(place)] - first), np.uint64(place) - ONE
        cursor = np.uint64(cursors[owner])
        while block[earlier]:
            listed[cursor] = block[earlier] | tag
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
        for tagged in partners:
            partner, weight = untagged(tagged)
            row[partner] += weight
        for tagged in partners:
            partner = untagged(tagged)[0]
            count, row[partner] = row[partner], 0
            found[0, size], found[1, size] = (first + owner) << 32 | signed(partner) - 1, count
            size += np.uint64(count >= min_count)
            met += count > 0
    return signed(size), met
