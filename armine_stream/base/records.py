"""Records: strings of bytes that sort as the values in them do. Numbers stand with their highest byte first.

They are `Lists` of bytes, and as narrow as their values allow, since sorting costs what it moves.
"""

import numpy as np
import pyarrow as pa

from .arrays import bytes_of, offsets_of, to_numpy, view
from .bits import load_word, reversed_bytes, store_word
from .jit import inline
from .lists import Lists, side_by_side

Records = Lists
_SIGN = np.uint64(1 << 63)


def width_for(largest: int) -> int:
    """The bytes that numbers up to this one take: 1, 2, 4 or 8."""
    return np.min_scalar_type(largest).itemsize


def of_numbers(numbers: np.ndarray, width: int = 8) -> Records:
    """A record for each of these non-negative numbers."""
    return of_lists(Lists(np.arange(len(numbers) + 1, dtype=np.uint32), numbers), width)


def of_lists(lists: Lists, width: int) -> Records:
    """A record for each list, with `width` bytes for each code."""
    return Lists(lists.offsets * np.uint32(width), lists.codes.astype(f">u{width}", copy=False).view(np.uint8))


def to_lists(records: Records, width: int) -> Lists:
    """The lists from which `of_lists` made these records."""
    return Lists(records.offsets // np.uint32(width), records.codes.view(f">u{width}").astype(np.uint32))


def numbers_at(records: Records, starts: np.ndarray, width: int = 8) -> np.ndarray:
    """The numbers that start at these places among all the records' bytes."""
    return records.spans(starts, starts + np.uint32(width)).codes.view(f">u{width}").astype(np.int64)


def sort_keys(values: pa.Array) -> Records:
    """A record for each value of any type. None is null, and no record begins another; text goes by its bytes."""
    kind = values.type
    if pa.types.is_struct(kind):
        return side_by_side(*map(sort_keys, values.flatten()))
    if kind in (pa.string(), pa.binary()):
        text = Lists(offsets_of(values), bytes_of(values)).trimmed()
        raised = of_lists(Lists(text.offsets, text.codes + np.uint16(1)), 2)
        return side_by_side(raised, of_numbers(np.zeros(len(values), np.uint16), 2))
    if pa.types.is_decimal(kind):  # a signed integer of several words, the least first
        width = kind.byte_width // 4
        words = view(values.buffers()[1], np.uint32, values.offset * width, len(values) * width).reshape(-1, width)
        return of_lists(Lists.from_matrix(words[:, ::-1] ^ np.array([1 << 31] + [0] * (width - 1), np.uint32)), 4)
    numbers = to_numpy(values)
    if pa.types.is_floating(kind):
        return of_numbers(sortable_floats(numbers))
    return of_numbers(numbers if numbers.dtype.kind in "ub" else numbers.astype(np.int64).view(np.uint64) ^ _SIGN)


def sortable_floats(numbers: np.ndarray) -> np.ndarray:
    """Floats as unsigned integers in the same order."""
    bits = (numbers.astype(np.float64, copy=False) + 0.0).view(np.uint64)
    return np.where(bits >> 63, ~bits, bits | _SIGN)


def floats_of(keys: np.ndarray) -> np.ndarray:
    """The floats from which `sortable_floats` made these."""
    return np.where(keys >> 63, keys ^ _SIGN, ~keys).view(np.float64)


@inline
def put_number(data: np.ndarray, place: int, number: int, width: int) -> int:
    """The place after the number's lowest `width` bytes, which it writes. It spoils up to seven bytes after them."""
    store_word(data, place, reversed_bytes(np.uint64(number) << np.uint64(64 - 8 * width)))
    return place + width


@inline
def number_at(data: np.ndarray, place: int, width: int) -> np.uint64:
    """The number in `width` bytes from a place."""
    return reversed_bytes(load_word(data, place)) >> np.uint64(64 - 8 * width)
