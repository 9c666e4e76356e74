"""Rows turned into one bitmap per column, for counting by AND and popcount. Both strategies build theirs here.

A frame is `columns + 2` stretches of `words` words: the columns' bitmaps, a bitmap of ones, and a shift for each
word. A merged row of weight 5 appears once among the words of shift 0 and once among those of shift 2.
"""

from typing import NamedTuple

import numpy as np

from ..base.bits import ONE, ZERO, bit, lowest_bit, mix, popcount, signed, transpose
from ..base.jit import inline, kernel
from ..base.views import nth, stretch
from ..base.vocabulary import home_slot
from .rows import width_of

SCRATCH_WORDS = 64 * 67
WHOLE_ROW = 1 << 40  # as `key_bits`
CACHED_SLOTS = 1 << 16  # of a merger; more would merge little more, and be slower


class Merger(NamedTuple):
    """A hash table that merges equal rows into one with a weight.

    A slot knows only the last row that came to it, so a few equal rows stay apart. That changes no count.
    """

    slots: np.ndarray
    rows: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, rows: int, words: int) -> Merger:
        return cls(np.empty(4 * rows + 4, np.uint32), np.empty(words, np.uint64), np.empty(rows, np.int64))


@inline
def count_both(one: np.ndarray, other: np.ndarray, shifts: np.ndarray) -> int:
    """The weight of the rows that two bitmaps share."""
    count = ZERO
    for word in range(len(one)):
        count += np.uint64(popcount(one[word] & other[word])) << (shifts[word] & np.uint64(63))
    return signed(count)


@inline
def intersect(one: np.ndarray, other: np.ndarray, both: np.ndarray) -> None:
    for word in range(len(one)):
        both[word] = one[word] & other[word]


@inline
def _lay_word(
    rows: np.ndarray, picked: np.ndarray, columns: int, frame: np.ndarray, words: int, word: int, square: np.ndarray
) -> None:
    """Makes up to 64 picked rows into one word of every bitmap."""
    width = width_of(columns)
    for part in range(width):
        for place in range(64):
            square[place] = rows[picked[place] * np.uint64(width) + np.uint64(part)] if place < len(picked) else ZERO
        transpose(square)
        for place in range(min(64, columns - 64 * part)):
            frame[np.uint64((64 * part + place) * words + word)] = square[place]
    frame[columns * words + word] = ~ZERO


@kernel
def lay_frame(rows: np.ndarray, weights: np.ndarray, columns: int, frame: np.ndarray, scratch: np.ndarray) -> int:
    """The `words` of the frame that it lays out. If that does not fit, nothing is written and they are negative."""
    square, next_word, waiting, queues = (
        nth(scratch, 64, 0),
        nth(scratch, 64, 1),
        nth(scratch, 64, 2),
        stretch(scratch, 192, 64 * 64),
    )
    heaviest = 1
    for shift in range(64):
        waiting[shift] = 0
    for weight in weights:
        heaviest |= weight
        while weight:
            waiting[np.uint64(lowest_bit(weight))] += ONE
            weight &= weight - 1
    words = shifts = signed(0)
    while heaviest >> shifts:
        next_word[shifts] = words
        words += (signed(waiting[shifts]) + 63) >> 6
        waiting[shifts] = 0
        shifts += 1
    if (columns + 2) * words > len(frame):
        return -words
    for row in range(len(weights) + 1):
        ending = row == len(weights)  # one more round, to lay out the queues that are partly full
        weight = heaviest if ending else weights[row]
        while weight:
            shift = lowest_bit(weight)
            weight &= weight - 1
            queued = signed(waiting[np.uint64(shift)])
            if not ending:
                queues[np.uint64(64 * shift + queued)] = row
                queued += 1
            if queued == 64 or (ending and queued):
                word = np.int64(next_word[shift])
                _lay_word(rows, stretch(queues, 64 * shift, queued), columns, frame, words, word, square)
                frame[(columns + 1) * words + word] = shift
                next_word[shift], queued = word + 1, 0
            waiting[np.uint64(shift)] = queued
    return words


@kernel
def cleared_slots(merger: Merger, rows: int, most: int) -> int:
    """The number of slots for so many rows, up to about `most`. It empties them."""
    slots = 2
    while slots < min(2 * rows, most):
        slots *= 2
    for slot in range(slots):
        merger.slots[slot] = 0
    return slots


@kernel
def merge_rows(
    merger: Merger, slots: int, size: int, rows: np.ndarray, weights: np.ndarray, width: int, key_bits: int
) -> int:
    """The merger's new size, once it has these rows. A single weight stands for all.

    Rows are equal if their first `key_bits` columns are. Of the other columns a merged row keeps those that all had,
    which is all that a test for closed itemsets asks of them.
    """
    table, whole = stretch(merger.slots, 0, slots), key_bits == WHOLE_ROW
    if whole and width == 1:  # the usual cases are twice as fast with constants
        return _merge(merger, table, size, rows, weights, signed(1), signed(WHOLE_ROW))
    if whole and width == 2:
        return _merge(merger, table, size, rows, weights, signed(2), signed(WHOLE_ROW))
    if whole and width == 3:
        return _merge(merger, table, size, rows, weights, signed(3), signed(WHOLE_ROW))
    if width == 1:
        return _merge(merger, table, size, rows, weights, signed(1), key_bits)
    return _merge(merger, table, size, rows, weights, width, key_bits)


@inline
def _merge(
    merger: Merger, table: np.ndarray, size: int, rows: np.ndarray, weights: np.ndarray, width: int, key_bits: int
) -> int:
    """As `merge_rows`. Each row is written as a new one, which only stays if it differs, so that nothing branches."""
    free, step = np.uint64(size), np.uint64(len(weights) > 1)
    for number in range(len(rows) // width):
        row, copy, tag = nth(rows, width, number), nth(merger.rows, width, signed(free)), ZERO
        for word in range(width):
            copy[word], tag = row[word], mix(tag) + (row[word] & _key_mask(key_bits, word))
        slot, differing, merger.weights[free] = home_slot(table, tag), ZERO, 0
        last = np.uint64(table[slot])
        met = nth(merger.rows, width, signed(last))
        for word in range(width):
            differing |= (met[word] ^ row[word]) & _key_mask(key_bits, word)
        own = table[slot] = last + (free - last & ZERO - np.uint64(differing != 0))
        merger.weights[own] += weights[np.uint64(number) * step]
        if key_bits < 64 * width:
            merged = nth(merger.rows, width, signed(own))
            for word in range(key_bits >> 6, width):
                merged[word] &= row[word]
        free += np.uint64(own == free)
    return signed(free)


@inline
def _key_mask(key_bits: int, word: int) -> np.uint64:
    """Those of a row's first so many bits that lie in one of its words."""
    return ~ZERO if key_bits >= 64 * (word + 1) else bit(max(key_bits - 64 * word, 0)) - ONE
