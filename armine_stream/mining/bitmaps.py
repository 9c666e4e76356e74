"""Rows turned into one bitmap per column, for counting by AND and popcount. Both strategies build theirs here.

A frame is `columns + 2` stretches of `words` words: the columns' bitmaps, a bitmap of ones, and a shift for each
word. A merged row of weight 5 appears once among the words of shift 0 and once among those of shift 2.
"""

from typing import NamedTuple

import numpy as np

from ..base.bits import ONE, ZERO, bit, lowest_bit, mix, popcount, signed
from ..base.jit import inline, kernel
from ..base.lists import DROPPED
from ..base.views import nth, stretch
from ..base.vocabulary import home_slot, next_slot
from .rows import width_of

SCRATCH_WORDS = 64 * 67


class Merger(NamedTuple):
    """A hash table that merges equal rows into one with a weight."""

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
def transpose(square: np.ndarray) -> None:
    """Mirrors 64 by 64 bits, by swapping the off-diagonal blocks of ever smaller squares."""
    side, low = np.uint64(len(square) >> 1), np.uint64(0xFFFFFFFF)
    while side:
        upper = ZERO
        while upper < 64:
            moved = ((square[upper] >> side) ^ square[upper + side]) & low
            square[upper] ^= moved << side
            square[upper + side] ^= moved
            upper = (upper + side + ONE) & ~side
        side >>= ONE
        low ^= low << side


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
def cleared_slots(merger: Merger, rows: int, key_bits: int) -> int:
    """The number of slots that so many rows need. It empties them."""
    slots = 2
    while slots < 2 * min(rows, 1 << min(key_bits, 40)):
        slots *= 2
    for slot in range(slots):
        merger.slots[slot] = DROPPED
    return slots


@kernel
def merge_rows(
    merger: Merger, slots: int, size: int, rows: np.ndarray, weights: np.ndarray, width: int, key_bits: int
) -> int:
    """The merger's new size, once it has these rows. A single weight stands for all.

    Rows are equal if their first `key_bits` columns are. Of the other columns a merged row keeps those that all had,
    which is all that a test for closed itemsets asks of them.
    """
    table, held, step = stretch(merger.slots, 0, slots), merger.rows, np.uint64(len(weights) > 1)
    span, last = np.uint64(width), np.uint64(max(key_bits - 1, 0) >> 6)
    last_mask = ~ZERO if key_bits and not key_bits & 63 else bit(key_bits) - ONE
    for row in range(np.uint64(len(rows) // width)):
        at = row * span
        tag = rows[at + last] & last_mask
        for word in range(last):
            tag = mix(tag) + rows[at + word]
        slot = home_slot(table, tag)
        while table[slot] != DROPPED:
            other = table[slot] * span
            differing = (held[other + last] ^ rows[at + last]) & last_mask
            for word in range(last):
                differing |= held[other + word] ^ rows[at + word]
            if not differing:
                merger.weights[table[slot]] += weights[row * step]
                for word in range(last, span):
                    held[other + word] &= rows[at + word]
                break
            slot = next_slot(table, slot)
        else:
            table[slot], merger.weights[np.uint64(size)] = size, weights[row * step]
            for word in range(span):
                held[np.uint64(size) * span + word] = rows[at + word]
            size += 1
    return size
