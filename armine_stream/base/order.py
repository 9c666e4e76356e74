"""The order of records in memory. They are compared by keys, each of which holds seven of a record's bytes."""

from typing import NamedTuple

import numpy as np

from .bits import ONE, ZERO, highest_bit, signed
from .jit import inline, kernel
from .records import Records, number_at
from .views import stretch

_KEY_BYTES = 7
_RADIX_BITS = 11
_SHORT = 16


def order_of(records: Records) -> np.ndarray:
    """The rows in ascending order of their records; a record comes before those that it begins."""
    rows, keys = np.empty((2, records.rows), np.uint32), np.empty((2, records.rows), np.uint64)
    pending = np.empty((records.rows // 2 + 1, 3), np.int32)
    _radix_sort(records, rows, keys, pending, np.empty((1 << _RADIX_BITS) + 1, np.uint32))
    return rows[0]


class Bounds(NamedTuple):
    """Ascending records that cut an order into ranges, with the first key of each."""

    records: Records
    keys: np.ndarray

    @classmethod
    def of(cls, records: Records) -> Bounds:
        bounds = cls(records, np.empty(records.rows, np.uint64))
        _write_keys(bounds)
        return bounds


def ranges_of(records: Records, bounds: Records) -> np.ndarray:
    """For each record, how many of the ascending `bounds` come before it."""
    ranges = np.empty(records.rows, np.uint32)
    _write_ranges(records, Bounds.of(bounds), ranges)
    return ranges


@inline
def _key(records: Records, row: int, depth: int) -> np.uint64:
    """The record's seven bytes from `depth`, padded with zeros; and last how many are left, or 8 if more follow."""
    start = signed(records.offsets[np.uint64(row)]) + depth
    left = min(signed(records.offsets[np.uint64(row) + ONE]) - start, _KEY_BYTES + 1)
    return number_at(records.codes, start, 8) & ~(~ZERO >> np.uint64(8 * min(left, _KEY_BYTES))) | np.uint64(left)


@inline
def _goes_on(key: np.uint64) -> np.bool_:
    return key & np.uint64(255) > _KEY_BYTES


@inline
def precedes(records: Records, row: int, others: Records, other: int, depth: int) -> np.bool_:
    """Whether one record comes before another, with which it agrees up to `depth`."""
    while True:
        key, other_key = _key(records, row, depth), _key(others, other, depth)
        if key != other_key or not _goes_on(key):
            return key < other_key
        depth += _KEY_BYTES


@inline
def range_of(records: Records, row: int, bounds: Bounds) -> int:
    """How many of the bounds come before a record."""
    key, low, left = _key(records, row, signed(0)), signed(0), len(bounds.keys)
    while left:
        middle = low + ((left + 1) >> 1) - 1
        before = bounds.keys[np.uint64(middle)] < key
        if bounds.keys[np.uint64(middle)] == key:
            before = precedes(bounds.records, middle, records, row, signed(0))
        low, left = low + before * (left - (left >> 1)), left >> 1
    return low


@kernel
def _write_keys(bounds: Bounds) -> None:
    for bound in range(len(bounds.keys)):
        bounds.keys[bound] = _key(bounds.records, bound, signed(0))


@kernel
def _write_ranges(records: Records, bounds: Bounds, ranges: np.ndarray) -> None:
    for row in range(len(ranges)):
        ranges[row] = range_of(records, row, bounds)


@inline
def _insertion_sort(records: Records, rows: np.ndarray, keys: np.ndarray, depth: int) -> None:
    for last in range(1, len(rows)):
        row, key, place = rows[last], keys[last], np.uint64(last)
        while place and keys[place - ONE] >= key:
            if keys[place - ONE] == key and not precedes(records, row, records, rows[place - ONE], depth):
                break
            rows[place], keys[place] = rows[place - ONE], keys[place - ONE]
            place -= ONE
        rows[place], keys[place] = row, key


@inline
def _distribute(
    rows: np.ndarray, keys: np.ndarray, spare: tuple, least: np.uint64, shift: np.uint64, ends: np.ndarray
) -> None:
    """Orders the rows and their keys by the high bits of what the keys have above the least. `ends` says where to."""
    spare_rows, spare_keys = spare
    for bucket in range(len(ends)):
        ends[bucket] = 0
    for place in range(len(keys)):
        spare_rows[place], spare_keys[place] = rows[place], keys[place]
        ends[((keys[place] - least) >> shift) + ONE] += 1
    for bucket in range(1, len(ends)):
        ends[bucket] += ends[bucket - 1]
    for place in range(len(keys)):
        own = (spare_keys[place] - least) >> shift
        rows[ends[own]], keys[ends[own]] = spare_rows[place], spare_keys[place]
        ends[own] += 1


@kernel
def _radix_sort(
    records: Records, all_rows: np.ndarray, all_keys: np.ndarray, pending: np.ndarray, counts: np.ndarray
) -> None:
    """Highest bits first. `pending` is a stack of (start, end, depth): rows that agree up to where their keys start."""
    for row in range(all_rows.shape[1]):
        all_rows[0, row], all_keys[0, row] = row, _key(records, row, signed(0))
    pending[0, 0], pending[0, 1], pending[0, 2] = 0, all_rows.shape[1], 0
    top = 1
    while top:
        top -= 1
        start, end, depth = signed(pending[top, 0]), signed(pending[top, 1]), signed(pending[top, 2])
        rows, keys = stretch(all_rows[0], start, end - start), stretch(all_keys[0], start, end - start)
        least, most = ~ZERO, ZERO
        for key in keys:
            least, most = min(least, key), max(most, key)
        if least == most:
            if _goes_on(least):
                for place in range(len(rows)):
                    keys[place] = _key(records, rows[place], depth + _KEY_BYTES)
                pending[top, 2] += _KEY_BYTES
                top += 1
        elif len(rows) <= _SHORT:
            _insertion_sort(records, rows, keys, depth)
        else:
            shift = np.uint64(max(0, highest_bit(most - least) + 1 - min(_RADIX_BITS, highest_bit(len(rows)))))
            ends = stretch(counts, 0, signed((most - least) >> shift) + 2)
            _distribute(rows, keys, (all_rows[1], all_keys[1]), least, shift, ends)
            first = signed(0)
            for bucket in range(len(ends) - 1):
                pending[top, 0], pending[top, 1], pending[top, 2] = start + first, start + ends[bucket], depth
                top, first = top + (ends[bucket] - first > 1), signed(ends[bucket])
