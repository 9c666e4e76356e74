"""Text as codes into the spellings of distinct values, from which one kernel writes lists and whole lines."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import bytes_of, offsets_of, strings, text_array, to_arrow
from ..base.bits import copy_32_bytes, signed
from ..base.jit import kernel
from ..base.lists import Lists
from ..base.views import list_at

_STEP = 32  # bytes that are copied at once, so that a short text takes no branch


class Spelled(NamedTuple):
    """Texts by code, with a step's room after the last."""

    offsets: np.ndarray
    data: np.ndarray

    @classmethod
    def of(cls, texts: pa.Array) -> "Spelled":
        """These texts, none of which is null."""
        return cls(offsets_of(texts).copy(), np.concatenate([bytes_of(texts), np.zeros(_STEP, np.uint8)]))

    def to_arrow(self) -> pa.Array:
        """The texts as a column."""
        return text_array(self.offsets, self.data)

    def joined(self, lists: Lists, separator: str) -> pa.Array:
        """The texts of each list's codes as one, with an ASCII character or nothing between them."""
        offsets = np.zeros(lists.rows + 1, np.uint32)
        _measure(self, lists, len(separator), offsets)
        data = np.empty(int(offsets[-1]) + _STEP, np.uint8)
        _write(self, lists, ord(separator or " "), len(separator), offsets, data)
        return text_array(offsets, data)


class Cells(NamedTuple):
    """A text for each row."""

    texts: pa.Array
    codes: np.ndarray  # each row's place in `texts`

    @classmethod
    def of(cls, texts: pa.Array) -> "Cells":
        """One of these texts for each row."""
        return cls(texts, np.arange(len(texts), dtype=np.uint32))


def lines_of(parts: Sequence[str | Cells], rows: int) -> pa.Array:
    """Each row's parts as one text. A `str` is the same in every row."""
    texts, codes, known = [], np.empty((len(parts), rows), np.uint32), 0
    for part, own in zip(parts, codes, strict=True):
        if isinstance(part, str):
            part = Cells(strings([part]), np.zeros(1, np.uint32))
        elif len(part.texts) > rows:  # most of a large catalogue is not needed here
            part = Cells.of(part.texts.take(to_arrow(part.codes)))
        own[:] = part.codes + np.uint32(known)
        texts.append(part.texts)
        known += len(part.texts)
    return Spelled.of(pa.concat_arrays(texts)).joined(Lists.from_matrix(codes.T), "")


@kernel
def _measure(spelled: Spelled, lists: Lists, gap: int, offsets: np.ndarray) -> None:
    """Writes where each list's text ends, with `gap` bytes between its items."""
    end = 0
    for row in range(len(offsets) - 1):
        codes = list_at(lists, row)
        end += gap * max(len(codes) - 1, 0)
        for code in codes:
            end += signed(spelled.offsets[code + np.uint32(1)]) - signed(spelled.offsets[code])
        offsets[row + 1] = end


@kernel
def _write(spelled: Spelled, lists: Lists, separator: int, gap: int, offsets: np.ndarray, data: np.ndarray) -> None:
    """Writes each list's text. What is copied past an item's end, the next item overwrites."""
    for row in range(len(offsets) - 1):
        filled = signed(offsets[row])
        for code in list_at(lists, row):
            start = signed(spelled.offsets[code])
            length = signed(spelled.offsets[code + np.uint32(1)]) - start
            copy_32_bytes(spelled.data, start, data, filled)
            for done in range(_STEP, length, _STEP):
                copy_32_bytes(spelled.data, start + done, data, filled + done)
            data[np.uint64(filled + length)] = separator
            filled += length + gap
