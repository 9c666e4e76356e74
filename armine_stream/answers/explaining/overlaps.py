"""Counting combinations on the baskets that other combinations leave, with each basket as a row of bits."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...base.arrays import pack, to_numpy
from ...base.bits import bit, popcount
from ...base.jit import inline, kernel
from ...base.lists import Lists
from ...base.views import list_at, nth
from ...mining.bitmaps import SCRATCH_WORDS, intersect, lay_frame
from ...mining.ranking import Items
from ...runtime.activity import checkpoint
from ...runtime.job import Job
from ...runtime.summing import summed_over
from ...runtime.tables import Folder
from ...runtime.workdir import Outcome
from ...sources.chunk import Chunk
from ...sources.spool import splits_of
from .sides import Sides

_FRAME_WORDS = 1 << 15  # so that a frame stays in the processor's cache
_COMBINATIONS_PER_CALL = 1 << 14


class Tables(NamedTuple):
    """Counts of the other baskets in row 0, and of the targets in row 1."""

    combinations: Lists
    own: np.ndarray  # that hold each combination
    rests: np.ndarray  # that hold it without each one of its items, laid out as the combinations' codes

    def less(self, other: Tables) -> Tables:
        return Tables(self.combinations, self.own - other.own, self.rests - other.rests)


class Overlaps:
    """Both sides on disk, with a column for each item of some combinations."""

    def __init__(self, job: Job, sides: Sides, items: Items, combinations: Lists) -> None:
        used = np.unique(combinations.codes)
        self._job, self._columns = job, len(used)
        self._column_of = np.zeros(len(items), np.uint32)  # by code
        self._column_of[used] = np.arange(len(used))
        arguments = job.scratch, items, np.isin(items.codes, used), self._column_of[items.codes], self._columns
        self._splits = [
            splits_of(job.scratch, job.read("comparing", each.splits, each.convert, _write_rows, *arguments)["rows"])
            for each in map(sides.source, (False, True))
        ]

    def tables(
        self, combinations: Lists, apart_from: Lists | None = None, newly_held_by: Sequence[list[int]] = ()
    ) -> Tables:
        """The combinations' counts on all the baskets, or on fewer.

        `apart_from` has, for each combination, the rows of those whose baskets it is counted without.
        Given `newly_held_by`, only the baskets count that hold its last combination and no earlier one.
        """
        masks = [_rows_of(Lists.from_matrix(self._column_of[[codes]]), self._columns) for codes in newly_held_by]
        columns = Lists(combinations.offsets, self._column_of[combinations.codes])
        aside = apart_from or Lists.blank(np.zeros(combinations.rows, np.uint32))
        count = partial(_count, columns, aside, masks, self._columns)
        counts = np.stack([summed_over(self._job, "comparing", each, _unchanged, count) for each in self._splits])
        return Tables(combinations, counts[:, : combinations.rows], counts[:, combinations.rows :])


def _unchanged(batch: pa.RecordBatch) -> pa.RecordBatch:
    return batch


def _write_rows(
    chunks: Iterable[Chunk], folder: Folder, items: Items, used: np.ndarray, column_of: np.ndarray, columns: int
) -> Outcome:
    """One task's table `rows`. `used` and `column_of` are by rank."""
    writer, most = folder.writer("rows"), max(64, 32 * _FRAME_WORDS * 64 // (columns + 64) // 8)
    for chunk in chunks:
        offsets, ranks = items.ranked(chunk, used)
        baskets = Lists(offsets, column_of[ranks])
        for start in range(0, baskets.rows, most):
            rows = _rows_of(baskets.slice(slice(start, start + most)), columns)
            writer.append(pack(rows=rows.ravel(), weight=np.array([chunk.weight])))
    return Outcome({"rows": writer.close()})


def _rows_of(baskets: Lists, columns: int) -> np.ndarray:
    rows = np.zeros((baskets.rows, -(-columns // 64)), np.uint64)
    _set_bits(baskets, rows)
    return rows


def _count(
    combinations: Lists, aside: Lists, masks: list[np.ndarray], columns: int, batch: pa.RecordBatch
) -> np.ndarray:
    """One batch's part of `Overlaps.tables`: the combinations' own counts, and then those of their rests."""
    rows = to_numpy(batch["rows"].values).reshape(-1, -(-columns // 64))
    for number, mask in enumerate(reversed(masks)):
        rows = rows[(rows & mask == mask).all(axis=1) == (number == 0)]
    counts = np.zeros(combinations.rows + len(combinations.codes), np.int64)
    most_words = max(4, _FRAME_WORDS // columns)
    frame, scratch = np.empty((columns + 4) * most_words, np.uint64), np.empty(SCRATCH_WORDS, np.uint64)
    for start in range(0, len(rows), 64 * most_words):
        some = rows[start : start + 64 * most_words]
        words = lay_frame(some.ravel(), np.ones(len(some), np.int64), columns, frame, scratch)
        frame[(columns + 1) * words - 1] >>= np.uint64(-len(some) % 64)  # the bitmap of ones ends with the rows
        for first in range(0, combinations.rows, _COMBINATIONS_PER_CALL):
            checkpoint()
            stop = min(combinations.rows, first + _COMBINATIONS_PER_CALL)
            _tally(frame, columns, words, combinations, aside, first, stop, counts)
    return counts * batch["weight"].values[0].as_py()


@kernel
def _set_bits(baskets: Lists, rows: np.ndarray) -> None:
    for row in range(len(rows)):
        for column in list_at(baskets, row):
            rows[row, column >> 6] |= bit(column)


@inline
def _cover(frame: np.ndarray, within: np.ndarray, columns: np.ndarray, skipped: int, cover: np.ndarray) -> None:
    """Writes the rows `within` a bitmap that have all these columns, but for the one at the place `skipped`."""
    intersect(within, within, cover)
    for place in range(len(columns)):
        bitmap = nth(frame, len(cover), columns[place])
        for word in range(len(cover) if place != skipped else 0):
            cover[word] &= bitmap[word]


@inline
def _size(cover: np.ndarray) -> int:
    size = 0
    for word in range(len(cover)):
        size += popcount(cover[word])
    return size


@kernel
def _tally(
    frame: np.ndarray,
    columns: int,
    words: int,
    combinations: Lists,
    aside: Lists,
    first: int,
    stop: int,
    counts: np.ndarray,
) -> None:
    """Adds a frame's rows to the counts of some combinations. It needs room for two bitmaps after the frame."""
    ones, left, cover = nth(frame, words, columns), nth(frame, words, columns + 2), nth(frame, words, columns + 3)
    for row in range(first, stop):
        intersect(ones, ones, left)
        for other in list_at(aside, row):
            _cover(frame, left, list_at(combinations, other), -1, cover)
            for word in range(words):
                left[word] &= ~cover[word]
        own, rests = list_at(combinations, row), len(combinations.offsets) - 1 + combinations.offsets[row]
        for skipped in range(-1, len(own)):
            _cover(frame, left, own, skipped, cover)
            counts[row if skipped < 0 else rests + skipped] += _size(cover)
