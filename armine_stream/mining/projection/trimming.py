"""Thinning a sparse class's rows before its search, by AR-mine's own second step: count the pairs that occur.

Bitmaps pay for every pair of columns, and rows only for the pairs that they hold. A column that is in no frequent pair
is cleared, and a row left with fewer than two is dropped. No frequent itemset of three or more items loses a row.
"""

import numpy as np

from ...base.bits import ONE, ZERO, lowest_bit, popcount, signed
from ...base.jit import inline, inner, kernel
from ...base.views import list_at, nth, stretch
from ...runtime.activity import checkpoint
from ..rows import ClassRows, keep_rows, span_of, width_of

_MOST_COLUMNS = 1024
_FEWEST_ROWS = 4096
_LONG_ROW = 32  # columns; a shorter row waits for others of its length, so that the loops over them are predictable
_QUEUE = 2 * _MOST_COLUMNS + 4  # a queue is emptied once it is half full


def trim(rows: ClassRows, columns: np.ndarray, sizes: np.ndarray, min_counts: np.ndarray) -> None:
    """Thins the rows in place. `columns` and `sizes` are each class's number of columns and of rows."""
    queues, queued = np.empty((_LONG_ROW + 1) * _QUEUE, np.uint16), np.zeros(_LONG_ROW + 1, np.uint64)
    for position in np.flatnonzero((sizes >= _FEWEST_ROWS) & (columns <= _MOST_COLUMNS)).tolist():
        checkpoint()
        side = int(columns[position])
        if _is_sparse(rows, position, side):
            pairs, paired = np.zeros((side, side), np.uint32), np.zeros(64 * width_of(side), bool)
            _count_pairs(rows, position, pairs, queues, queued)
            frequent = pairs >= min_counts[position]
            paired[:side] = frequent.any(0) | frequent.any(1)
            _keep_columns(rows, position, np.packbits(paired, bitorder="little").view(np.uint64))


def _is_sparse(rows: ClassRows, position: int, side: int) -> bool:
    """Whether a class's first rows have so few of its columns that bitmaps would be the dearer."""
    run, width = rows.runs.codes[rows.runs.offsets[position]], width_of(side)
    first = rows.words[rows.starts[run] : rows.ends[run]][: 1024 * width]
    return bool(256 * (np.bitwise_count(first).mean() * width) ** 2 <= side * side + 4096)


@kernel
def _count_pairs(rows: ClassRows, position: int, pairs: np.ndarray, queues: np.ndarray, queued: np.ndarray) -> None:
    """Counts the pairs of columns in one class's rows. `queued` says how full each queue is, and ends as zeros."""
    width = width_of(len(pairs))
    for run in list_at(rows.runs, position):
        words = stretch(rows.words, *span_of(rows, run))
        for number in range(len(words) // width):
            row, length = nth(words, width, number), 0
            for word in row:
                length += popcount(word)
            own = np.uint64(min(length, _LONG_ROW))
            queued[own] = _list_columns(row, nth(queues, _QUEUE, signed(own)), queued[own])
            if queued[own] > _MOST_COLUMNS or length >= _LONG_ROW:
                _add_queue(stretch(queues, signed(own) * _QUEUE, queued[own]), length, pairs)
                queued[own] = 0
    for length in range(1, _LONG_ROW):
        _add_queue(stretch(queues, length * _QUEUE, queued[length]), length, pairs)
        queued[length] = 0


@inline
def _list_columns(row: np.ndarray, queue: np.ndarray, filled: np.uint64) -> np.uint64:
    """How far the queue is filled, once it has the row's columns. It writes four at a time, to spare branches."""
    for word in range(len(row)):
        bits, place = row[word], filled
        filled += np.uint64(popcount(bits))
        while True:
            for _ in range(4):
                queue[place], bits, place = 64 * word + lowest_bit(bits), bits & bits - ONE, place + ONE
            if not bits:
                break
    return filled


@inner
def _add_queue(columns: np.ndarray, length: int, pairs: np.ndarray) -> None:
    """Counts the pairs in rows that each list so many columns."""
    for later in range(1, length):
        for earlier in range(later):
            start = ZERO
            while start < len(columns):
                pairs[columns[start + np.uint64(later)], columns[start + np.uint64(earlier)]] += 1
                start += np.uint64(length)


@kernel
def _keep_columns(rows: ClassRows, position: int, kept: np.ndarray) -> None:
    """Clears the other columns in one class's rows, and drops the rows that are left with fewer than two."""
    for run in list_at(rows.runs, position):
        words = stretch(rows.words, *span_of(rows, run))
        for word in range(len(kept)):
            for number in range(len(words) // len(kept)):
                words[np.uint64(number * len(kept) + word)] &= kept[word]
        rows.ends[run] = rows.starts[run] + len(kept) * keep_rows(words, len(kept), signed(2))
