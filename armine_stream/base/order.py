"""Lexicographic order of lists of codes, in memory."""

import numpy as np

from .bits import signed
from .jit import inline, kernel
from .lists import Lists
from .views import list_at, stretch

_RADIX = 2048
_SHORT = 12


def order_of(lists: Lists) -> np.ndarray:
    """The rows in ascending order of their lists; a list comes before those that it begins."""
    order = np.arange(lists.rows, dtype=np.uint32)
    scratch = np.empty((2, lists.rows), np.uint32)
    pending = np.empty((lists.rows // 2 + 1, 3), np.int32)
    _radix_sort(lists, order, scratch, pending, np.empty(_RADIX + 1, np.int64))
    return order


def ranges_of(lists: Lists, bounds: Lists) -> np.ndarray:
    """For each list, how many of the ascending `bounds` come before it."""
    ranges = np.empty(lists.rows, np.uint32)
    _bisect(lists, bounds, ranges)
    return ranges


@inline
def _precedes(left: np.ndarray, right: np.ndarray, agreed: int) -> bool:
    for place in range(agreed, min(len(left), len(right))):
        if left[place] != right[place]:
            return left[place] < right[place]
    return len(left) < len(right)


@kernel
def _bisect(lists: Lists, bounds: Lists, ranges: np.ndarray) -> None:
    """Writes the result of `ranges_of`."""
    for row in range(len(ranges)):
        low, high = 0, len(bounds.offsets) - 1
        while low < high:
            middle = (low + high) >> 1
            if _precedes(list_at(bounds, middle), list_at(lists, row), np.int64(0)):
                low = middle + 1
            else:
                high = middle
        ranges[row] = low


@kernel
def _radix_sort(lists: Lists, order: np.ndarray, scratch: np.ndarray, pending: np.ndarray, counts: np.ndarray) -> None:
    """Most significant code first. `pending` is a stack of (start, end, depth): rows that agree up to that depth."""
    pending[0, 0], pending[0, 1], pending[0, 2] = 0, len(order), 0
    top = 1
    while top:
        top -= 1
        start, end, depth = np.int64(pending[top, 0]), np.int64(pending[top, 1]), np.int64(pending[top, 2])
        rows, keys, moved = stretch(order, start, end - start), scratch[0], scratch[1]
        if len(rows) <= _SHORT:
            for last in range(1, len(rows)):
                row, place = rows[last], last
                while place and _precedes(list_at(lists, row), list_at(lists, rows[place - 1]), depth):
                    rows[place] = rows[place - 1]
                    place -= 1
                rows[place] = row
            continue
        ended, least, most = 0, 1 << 32, 0
        for place in range(len(rows)):
            row = rows[place]
            codes = list_at(lists, row)
            if len(codes) <= depth:  # a list that has ended is in its final place at the front
                rows[place], keys[place] = rows[ended], keys[ended]
                rows[ended] = row
                ended += 1
            else:
                keys[place] = codes[depth]
                least, most = min(least, signed(codes[depth])), max(most, signed(codes[depth]))
        if ended == len(rows):
            continue
        rows, keys, start = (
            stretch(rows, ended, len(rows) - ended),
            stretch(keys, ended, len(rows) - ended),
            start + ended,
        )
        shift = 0
        while (most - least) >> shift >= min(_RADIX, 8 * len(rows)):
            shift += 1
        buckets = ((most - least) >> shift) + 1
        for bucket in range(buckets + 1):
            counts[bucket] = 0
        for key in keys:
            counts[((key - least) >> shift) + 1] += 1
        for bucket in range(buckets):
            size = counts[bucket + 1]
            counts[bucket + 1] += counts[bucket]
            if size > 1:
                pending[top, 0], pending[top, 1] = start + counts[bucket], start + counts[bucket + 1]
                pending[top, 2] = depth if shift else depth + 1
                top += 1
        if buckets > 1:
            for place in range(len(rows)):
                bucket = (keys[place] - least) >> shift
                moved[counts[bucket]] = rows[place]
                counts[bucket] += 1
            for place in range(len(rows)):
                rows[place] = moved[place]
