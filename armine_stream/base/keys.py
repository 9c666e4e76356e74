"""Values of any type as lists of words that sort as the values do."""

import numpy as np
import pyarrow as pa

from .arrays import bytes_of, offsets_of, to_numpy, view
from .lists import Lists, side_by_side

_SIGN = np.uint64(1 << 63)


def sort_keys(values: pa.Array) -> Lists:
    """A key for each value. None is null, and no key begins another; text goes by its bytes."""
    kind = values.type
    if pa.types.is_struct(kind):
        return side_by_side(*map(sort_keys, values.flatten()))
    if kind in (pa.string(), pa.binary()):
        text = Lists(offsets_of(values), bytes_of(values)).trimmed()
        ends = Lists.from_matrix(np.zeros((len(values), 1)))
        return side_by_side(Lists(text.offsets, text.codes.astype(np.uint32) + np.uint32(1)), ends)
    if pa.types.is_decimal(kind):  # a signed integer of several words, the least first
        width = kind.byte_width // 4
        words = view(values.buffers()[1], np.uint32, values.offset * width, len(values) * width)
        return Lists.from_matrix(words.reshape(-1, width)[:, ::-1] ^ np.array([1 << 31] + [0] * (width - 1), np.uint32))
    numbers = to_numpy(values)
    if pa.types.is_floating(kind):
        return words_of(sortable_floats(numbers))
    return words_of(numbers if numbers.dtype.kind in "ub" else numbers.astype(np.int64).view(np.uint64) ^ _SIGN)


def sortable_floats(numbers: np.ndarray) -> np.ndarray:
    """Floats as unsigned integers in the same order."""
    bits = (numbers.astype(np.float64, copy=False) + 0.0).view(np.uint64)
    return np.where(bits >> 63, ~bits, bits | _SIGN)


def words_of(numbers: np.ndarray) -> Lists:
    """Non-negative 64-bit numbers as two words each, which sort as the numbers do."""
    wide = numbers.astype(np.uint64, copy=False)
    return Lists.from_matrix(np.column_stack([(wide >> 32).astype(np.uint32), wide.astype(np.uint32)]))
