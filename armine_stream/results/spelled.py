"""Text as codes into the spellings of distinct values, from which one kernel writes lists and whole lines."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import bytes_of, offsets_of, strings, text_array, to_arrow
from ..base.bits import COPIED_BYTES, ONE, copy_over, signed, store_word, whole_word
from ..base.jit import inline, kernel
from ..base.lists import Lists
from ..base.views import list_at, stretch

_SHORT = 7  # bytes in a text that fits in a word, below its length


class Spelled(NamedTuple):
    """Texts by code, with room after the last for `copy_over`."""

    offsets: np.ndarray
    data: np.ndarray
    longest: int  # no text has more bytes

    @classmethod
    def of(cls, texts: pa.Array) -> Spelled:
        """These texts, none of which is null."""
        offsets, data = offsets_of(texts).copy(), np.concatenate([bytes_of(texts), np.zeros(COPIED_BYTES, np.uint8)])
        return cls(offsets, data, int(np.diff(offsets).max(initial=0)))

    def to_arrow(self) -> pa.Array:
        """The texts as a column."""
        return text_array(self.offsets, self.data)


class Cells(NamedTuple):
    """A text for each row."""

    spelled: Spelled
    codes: np.ndarray

    @classmethod
    def each(cls, spelled: Spelled) -> Cells:
        """One of these texts for each row."""
        return cls(spelled, np.arange(len(spelled.offsets) - 1, dtype=np.uint32))

    @classmethod
    def same(cls, text: str, rows: int) -> Cells:
        return cls(Spelled.of(strings([text])), np.zeros(rows, np.uint32))


def joined(before: Cells, items: Spelled, lists: Lists, separator: str, after: Cells) -> Spelled:
    """For each row, the texts of its list's codes between two cells. The separator is an ASCII character, or empty."""
    size = _room(*before) + _room(items, lists.codes) + len(lists.codes) * len(separator) + _room(*after)
    lines = Spelled(np.zeros(lists.rows + 1, np.uint32), np.empty(size + COPIED_BYTES + 1, np.uint8), size)
    as_words = items.longest + len(separator) <= _SHORT and len(items.offsets) <= len(lists.codes)
    words = np.empty((len(items.offsets) - 1) * as_words, np.uint64)
    _write(before, items, words, lists, (ord(separator or " "), len(separator)), after, lines)
    return lines


def side_by_side(parts: Sequence[str | Cells], rows: int) -> Spelled:
    """Each row's parts as one text. A `str` is the same in every row."""
    texts, codes, known = [], np.empty((len(parts), rows), np.uint32), 0
    for part, own in zip(parts, codes, strict=True):
        spelled, places = Cells.same(part, 1) if isinstance(part, str) else part
        some = spelled.to_arrow()
        if len(some) > rows:  # most of a large catalogue is not needed here
            some, places = some.take(to_arrow(places)), np.arange(len(places), dtype=np.uint32)
        own[:] = places + np.uint32(known)
        texts.append(some)
        known += len(some)
    nothing = Cells.same("", rows)
    return joined(nothing, Spelled.of(pa.concat_arrays(texts)), Lists.from_matrix(codes.T), "", nothing)


def _room(spelled: Spelled, codes: np.ndarray) -> int:
    """Enough bytes for these codes' texts. Short ones are not worth measuring."""
    return spelled.longest * len(codes) if spelled.longest <= 2 * _SHORT else _measure(spelled, codes)


@kernel
def _measure(spelled: Spelled, codes: np.ndarray) -> int:
    """The bytes of these codes' texts."""
    size, ends = 0, stretch(spelled.offsets, 1, len(spelled.offsets) - 1)
    for code in codes:
        size += signed(ends[code]) - signed(spelled.offsets[code])
    return size


@inline
def _put(spelled: Spelled, code: int, data: np.ndarray, place: int) -> int:
    """The place after the code's text, which it writes."""
    return copy_over(spelled.data, signed(spelled.offsets[code]), signed(spelled.offsets[code + ONE]), data, place)


@kernel
def _write(
    before: Cells, items: Spelled, words: np.ndarray, lists: Lists, between: tuple, after: Cells, lines: Spelled
) -> None:
    """Writes the result of `joined`. What is copied past the end of a text, the next one overwrites.

    If there are `words`, each first gets an item's text, the separator, and in its last byte their length.
    """
    (separator, gap), data, place = between, lines.data, signed(0)
    for code in range(len(words)):
        start, length = signed(items.offsets[code]), signed(items.offsets[code + 1] - items.offsets[code])
        text = signed(whole_word(items.data, start)) & (1 << 8 * length) - 1
        words[code] = text | separator * gap << 8 * length | length + gap << 8 * _SHORT
    for row in range(len(lines.offsets) - 1):
        place, codes = _put(before.spelled, before.codes[row], data, place), list_at(lists, row)
        if len(words):
            for code in codes:
                word = words[code]
                store_word(data, place, word)
                place += signed(word) >> 8 * _SHORT
        else:
            for code in codes:
                place = _put(items, code, data, place)
                data[np.uint64(place)] = separator
                place += gap
        place = lines.offsets[row + 1] = _put(after.spelled, after.codes[row], data, place - gap * (len(codes) > 0))
