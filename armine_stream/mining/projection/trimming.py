"""Thinning a sparse class's rows before its search, by AR-mine's own second step: count the pairs that occur.

Bitmaps pay for every pair of columns, and rows only for the pairs that they hold. A column that is in no frequent pair
is cleared, and a row left with fewer than two is dropped. No frequent itemset of three or more items loses a row.
"""

import numpy as np

from ...base.bits import ONE, bit, lowest_bit, popcount
from ...base.jit import inline, kernel
from ...base.views import list_at, nth, stretch
from ...runtime.activity import checkpoint
from ..rows import ClassRows, width_of

_MOST_COLUMNS = 1024
_FEWEST_ROWS = 4096


def trim(rows: ClassRows, columns: np.ndarray, sizes: np.ndarray, min_counts: np.ndarray) -> None:
    """Thins the rows in place. `columns` and `sizes` are each class's number of columns and of rows."""
    for position in np.flatnonzero((sizes >= _FEWEST_ROWS) & (columns <= _MOST_COLUMNS)).tolist():
        checkpoint()
        side = int(columns[position])
        pairs, paired = np.zeros((side, side), np.uint32), np.zeros(side // 64 + 1, np.uint64)
        _trim_class(rows, position, int(min_counts[position]), pairs, paired, np.empty(side, np.uint32))


@inline
def _columns_in(row: np.ndarray, found: np.ndarray) -> int:
    """How many columns the row has. It lists them in `found`."""
    size = 0
    for word in range(len(row)):
        bits = row[word]
        while bits:
            found[np.uint64(size)] = 64 * word + lowest_bit(bits)
            bits &= bits - ONE
            size += 1
    return size


@kernel
def _trim_class(
    rows: ClassRows, position: int, min_count: int, pairs: np.ndarray, paired: np.ndarray, found: np.ndarray
) -> None:
    """Counts the pairs of one class's columns, and rewrites its rows; unless its first rows show it to be dense."""
    runs, side, width = list_at(rows.runs, position), len(pairs), width_of(len(pairs))
    first = stretch(rows.words, rows.starts[runs[0]], min(rows.ends[runs[0]] - rows.starts[runs[0]], 1024 * width))
    ones = 0
    for word in first:
        ones += popcount(word)
    per_row = ones * width / len(first)
    if 256 * per_row * per_row > side * side + 4096:  # dense enough for bitmaps to be the cheaper
        return
    for run in runs:
        words = stretch(rows.words, rows.starts[run], rows.ends[run] - rows.starts[run])
        for number in range(len(words) // width):
            for later in range(1, _columns_in(nth(words, width, number), found)):
                counts = pairs[found[np.uint64(later)]]
                for earlier in range(later):
                    counts[found[np.uint64(earlier)]] += 1
    for column in range(side):
        for other in range(column):
            if pairs[column, other] >= min_count:
                paired[other >> 6] |= bit(other)
                paired[column >> 6] |= bit(column)
    for run in runs:
        words, kept = stretch(rows.words, rows.starts[run], rows.ends[run] - rows.starts[run]), 0
        for number in range(len(words) // width):
            row, target = nth(words, width, number), nth(words, width, kept)
            left = 0
            for word in range(width):
                target[word] = row[word] & paired[word]
                left += popcount(target[word])
            kept += left >= 2
        rows.ends[run] = rows.starts[run] + kept * width
