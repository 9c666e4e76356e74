"""Views between Arrow and NumPy. Arrow's own conversions import pandas, which costs time and memory."""

import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa


class _Memory:
    """Presents a buffer as writable, since Numba would compile each kernel again for read-only arrays."""

    def __init__(self, buffer: pa.Buffer, dtype: np.dtype, start: int, length: int) -> None:
        self.buffer = buffer
        address = buffer.address + start * dtype.itemsize
        self.__array_interface__ = {"version": 3, "shape": (length,), "typestr": dtype.str, "data": (address, False)}


def view(buffer: pa.Buffer | None, dtype: Any, start: int, length: int) -> np.ndarray:
    if buffer is None or not length:
        return np.zeros(length, dtype)
    return np.asarray(_Memory(buffer, np.dtype(dtype), start, length))


def bytes_view(data: bytes) -> np.ndarray:
    """The bytes as an array, for kernels to read but never to change."""
    return view(pa.py_buffer(data), np.uint8, 0, len(data))


def to_numpy(array: pa.Array) -> np.ndarray:
    """The numbers or booleans of an array. What stands at a null is arbitrary."""
    if pa.types.is_boolean(array.type):
        packed = view(array.buffers()[1], np.uint8, 0, (array.offset + len(array) + 7) // 8)
        return np.unpackbits(packed, bitorder="little")[array.offset :][: len(array)].view(bool)
    kind = "f" if pa.types.is_floating(array.type) else "u" if pa.types.is_unsigned_integer(array.type) else "i"
    return view(array.buffers()[1], f"{kind}{array.type.byte_width}", array.offset, len(array))


def is_number(kind: pa.DataType) -> bool:
    """Whether `to_numpy` gives values of this type as the numbers that they are."""
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def floats_in(numbers: pa.Array, dtype: Any = np.float64) -> np.ndarray:
    """The numbers as floats, with NaN for null."""
    floats = to_numpy(numbers).astype(dtype, copy=False)
    return np.where(to_numpy(numbers.is_valid()), floats, np.nan) if numbers.null_count else floats


def true_at(condition: pa.Array) -> np.ndarray:
    """Where a boolean array is true, and not null."""
    flags = to_numpy(condition)
    return flags & to_numpy(condition.is_valid()) if condition.null_count else flags


def to_arrow(values: np.ndarray, valid: np.ndarray | None = None) -> pa.Array:
    """The numbers or booleans as an Arrow array, with null where they are not `valid`."""

    def buffer(array: np.ndarray) -> pa.Buffer:
        return pa.py_buffer(
            np.packbits(array, bitorder="little") if array.dtype == bool else np.ascontiguousarray(array)
        )

    validity = None if valid is None or valid.all() else buffer(valid)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, buffer(values)])


def offsets_of(array: pa.Array) -> np.ndarray:
    """The 32-bit offsets of a list, string or binary array."""
    if not len(array):
        return np.zeros(1, np.uint32)
    return view(array.buffers()[1], np.uint32, array.offset, len(array) + 1)


def offsets_from(lengths: np.ndarray, dtype: Any = np.uint32) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, dtype)
    np.cumsum(lengths, out=offsets[1:], dtype=dtype)
    return offsets


def bytes_of(array: pa.Array) -> np.ndarray:
    """The bytes that the offsets of a string or binary array point into."""
    data = array.buffers()[2]
    return view(data, np.uint8, 0, 0 if data is None else data.size)


def text_array(offsets: np.ndarray, data: Any, kind: pa.DataType | None = None) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(kind or pa.string(), len(offsets) - 1, buffers)


def list_array(offsets: np.ndarray, values: pa.Array) -> pa.Array:
    return pa.Array.from_buffers(
        pa.list_(values.type), len(offsets) - 1, [None, pa.py_buffer(offsets)], children=[values]
    )


def strings(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode(errors="replace") for text in texts]
    return text_array(offsets_from(np.array([len(text) for text in encoded], np.uint32)), b"".join(encoded))


def string(text: str) -> pa.Scalar:
    return strings([text])[0]


def batch_of(**columns: np.ndarray | pa.Array) -> pa.RecordBatch:
    arrays = [to_arrow(column) if isinstance(column, np.ndarray) else column for column in columns.values()]
    return pa.RecordBatch.from_arrays(arrays, list(columns))


def empty_batch(schema: pa.Schema) -> pa.RecordBatch:
    """A batch of no rows."""
    return pa.RecordBatch.from_arrays([pa.nulls(0, kind) for kind in schema.types], schema=schema)


def pack(**arrays: np.ndarray | pa.Array) -> pa.RecordBatch:
    """Arrays of unequal lengths as one row of lists."""
    columns = {name: to_arrow(array) if isinstance(array, np.ndarray) else array for name, array in arrays.items()}
    return batch_of(**{name: list_array(np.array([0, len(a)], np.uint32), a) for name, a in columns.items()})


def concat(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)


def rebatch(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.RecordBatch]:
    """The same rows, with small batches joined until they reach `size` bytes."""
    held: list[pa.RecordBatch] = []
    total = 0
    for batch in batches:
        held.append(batch)
        total += batch.nbytes
        if total >= size:
            joined, held, total = concat(held), [], 0
            yield joined
    if held:
        yield concat(held)


def in_chunks(
    batch: pa.RecordBatch, limit: int, size_of: Callable[[pa.Array], int] = lambda values: 1
) -> list[pa.RecordBatch]:
    """The batch in slices of up to `limit` values, or of one row. `size_of` weighs each value in an array."""
    lists = [(offsets_of(column), size_of(column.values)) for column in batch.columns if pa.types.is_list(column.type)]
    each_row = sum(size_of(column) for column in batch.columns if not pa.types.is_list(column.type))

    def size_before(row: int) -> int:
        return row * each_row + sum(int(offsets[row]) * size for offsets, size in lists)

    slices, start = [], 0
    while start < batch.num_rows:
        stop = bisect.bisect(range(batch.num_rows + 1), size_before(start) + limit, start + 1, key=size_before) - 1
        slices.append(batch[start : max(stop, start + 1)])
        start += slices[-1].num_rows
    return slices


def runs(sizes: np.ndarray, limit: int) -> Iterator[slice]:
    """Consecutive runs of positions whose sizes add up to at most `limit`, or that are one position long."""
    ends = np.cumsum(sizes, dtype=np.int64)
    start = 0
    while start < len(ends):
        stop = max(start + 1, int(np.searchsorted(ends, limit + (ends[start - 1] if start else 0), "right")))
        yield slice(start, stop)
        start = stop
