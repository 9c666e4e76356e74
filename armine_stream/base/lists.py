"""Many short lists of codes in two flat arrays: baskets, itemsets and sort records all take this form."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .arrays import list_array, offsets_from, offsets_of, to_arrow, to_numpy
from .bits import COPIED_BYTES, ONE, ZERO, copy_over, signed
from .jit import inline, kernel
from .views import list_at, stretch


class Lists(NamedTuple):
    """List `i` is `codes[offsets[i]:offsets[i + 1]]`. The offsets span all the codes.

    Both arrays are uint32, except that codes on their way to or from disk may be narrower.
    """

    offsets: np.ndarray
    codes: np.ndarray

    @classmethod
    def from_arrow(cls, array: pa.Array) -> Lists:
        return cls(offsets_of(array), to_numpy(array.values)).trimmed()

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> Lists:
        offsets = np.arange(len(matrix) + 1, dtype=np.uint32) * np.uint32(matrix.shape[1])
        return cls(offsets, np.ascontiguousarray(matrix, np.uint32).ravel())

    @classmethod
    def blank(cls, lengths: np.ndarray, code_type: Any = np.uint32) -> Lists:
        """Lists of these lengths, for a kernel to fill."""
        offsets = offsets_from(lengths)
        return cls(offsets, np.empty(offsets[-1], code_type))

    def to_arrow(self) -> pa.Array:
        return list_array(self.offsets, to_arrow(self.codes))

    def decoded(self, values: pa.Array) -> pa.Array:
        """As Arrow lists, with each code replaced by its value."""
        return list_array(self.offsets, values.take(to_arrow(self.codes)))

    def encoded(self, values: pa.Array) -> pa.Array:
        """As `decoded`, with the values as a dictionary, so that long ones are not copied."""
        items = pa.DictionaryArray.from_arrays(to_arrow(self.codes.view(np.int32)), values, safe=False)
        return list_array(self.offsets, items)

    @property
    def rows(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    def trimmed(self) -> Lists:
        first, last = self.offsets[0], self.offsets[-1]
        return Lists(self.offsets - first if first else self.offsets, self.codes[first:last])

    def slice(self, rows: slice) -> Lists:
        return Lists(self.offsets[rows.start : rows.stop + 1], self.codes).trimmed()

    def take(self, rows: np.ndarray) -> Lists:
        return self.spans(self.offsets.take(rows), self.offsets[1:].take(rows))

    def spans(self, starts: np.ndarray, ends: np.ndarray) -> Lists:
        """New lists, each a copy of a stretch of the codes."""
        taken = Lists.blank(ends - starts, self.codes.dtype)
        copy_spans(self.codes, starts, ends, taken.codes)
        return taken

    def count_where(self, flags: np.ndarray) -> np.ndarray:
        """For each list, how many of its positions are flagged."""
        return np.diff(self._flags_before(flags))

    def keep(self, flags: np.ndarray) -> Lists:
        """The same lists with only the flagged positions."""
        return Lists(self._flags_before(flags), self.codes[flags])

    def without_dropped(self) -> Lists:
        """The same lists without their `DROPPED` codes."""
        return self.keep(self.codes != DROPPED) if self.codes.max(initial=0) == DROPPED else self

    def _flags_before(self, flags: np.ndarray) -> np.ndarray:
        before = np.empty_like(self.offsets)
        _count_flags(self.offsets, flags, before)
        return before

    def recoded(self, new_code: np.ndarray, repeats: bool = True) -> Lists:
        """Each code replaced by its new one, without those that become `DROPPED` and without repeats in a list.

        It is quicker if the lists are known to have no `repeats`.
        """
        result = Lists(np.empty(self.rows + 1, np.uint32), np.empty(len(self.codes) + 1, np.uint32))
        if repeats:
            _recode(self, new_code, np.zeros(len(new_code), np.uint32), result)
        else:
            _recode_sets(self, new_code, np.empty(_STRIDE + 1, np.uint32), result)
        return result.trimmed()

    def sorted(self) -> Lists:
        """Each list in ascending order."""
        result = Lists(self.offsets, self.codes.copy())
        _sort_each(result)
        return result


DROPPED = np.uint32(0xFFFFFFFF)
_STRIDE = 4096
_OF_CODES = [pa.list_(kind) for kind in (pa.uint8(), pa.uint16(), pa.uint32())]


def side_by_side(*parts: Lists) -> Lists:
    """Row by row, the lists of all the parts joined end to end."""
    joined = Lists.blank(sum(part.lengths for part in parts[1:]) + parts[0].lengths, parts[0].codes.dtype)
    cursors = joined.offsets[:-1].copy()
    for part in parts:
        _append_each(part, cursors, joined.codes)
    return joined


def take(batch: pa.RecordBatch, rows: np.ndarray) -> pa.RecordBatch:
    """As `RecordBatch.take`, which is several times slower on lists of codes."""
    indices = to_arrow(rows)
    columns = [
        Lists.from_arrow(column).take(rows).to_arrow() if column.type in _OF_CODES else column.take(indices)
        for column in batch.columns
    ]
    return pa.RecordBatch.from_arrays(columns, schema=batch.schema)


def where(batch: pa.RecordBatch, flags: np.ndarray) -> pa.RecordBatch:
    """The flagged rows."""
    return batch if flags.all() else take(batch, np.flatnonzero(flags))


def group(keys: np.ndarray, groups: int) -> Lists:
    """For each key below `groups`, the positions that hold it, in order."""
    grouped = Lists(np.zeros(groups + 2, np.uint32), np.empty(len(keys), np.uint32))
    _counting_sort(keys.astype(np.uint32, copy=False), grouped)
    return Lists(grouped.offsets[:-1], grouped.codes)


@inline
def insertion_sort(codes: np.ndarray) -> None:
    for end in range(1, len(codes)):
        code = codes[end]
        place = end
        while place and codes[place - 1] > code:
            codes[place] = codes[place - 1]
            place -= 1
        codes[place] = code


@kernel
def copy_spans(source: np.ndarray, starts: np.ndarray, ends: np.ndarray, target: np.ndarray) -> None:
    """Copies too much where there is room, for the next span to overwrite: a short span then takes no branch."""
    filled, step = signed(0), COPIED_BYTES // source.itemsize
    for span in range(len(starts)):
        start, length = signed(starts[span]), signed(ends[span]) - signed(starts[span])
        if length + step <= min(len(source) - start, len(target) - filled):
            copy_over(source, start, start + length, target, filled)
        else:
            for done in range(length):
                target[filled + done] = source[start + done]
        filled += length


@kernel
def _count_flags(offsets: np.ndarray, flags: np.ndarray, before: np.ndarray) -> None:
    """The number of flags before each offset."""
    total = before[0] = 0
    for row in range(1, len(offsets)):
        for position in range(offsets[row - 1], offsets[row]):
            total += flags[np.uint64(position)]
        before[row] = total


@kernel
def _append_each(part: Lists, cursors: np.ndarray, target: np.ndarray) -> None:
    """Copies each list of a part to its row's cursor, and advances that."""
    for row in range(len(cursors)):
        cursor = np.uint64(cursors[row])
        for code in list_at(part, row):
            target[cursor] = code
            cursor += np.uint64(1)
        cursors[row] = cursor


@kernel
def _recode(lists: Lists, new_code: np.ndarray, last_row: np.ndarray, result: Lists) -> None:
    """Writes every code and advances only past those that stay, so that no branch depends on the data."""
    filled = np.uint64(0)
    result.offsets[0] = 0
    for row in range(1, len(lists.offsets)):
        for code in list_at(lists, row - 1):
            recoded = new_code[code]
            result.codes[filled] = recoded
            filled += np.uint64((recoded != DROPPED) & (last_row[code] != row))
            last_row[code] = row
        result.offsets[row] = filled


@kernel
def _recode_sets(lists: Lists, new_code: np.ndarray, before: np.ndarray, result: Lists) -> None:
    """As `_recode`, in strides that ignore where lists end, which the processor could not predict.

    `before` has how many codes stay before each place of a stride, and so gives the offsets.
    """
    filled, row = ZERO, ZERO
    for start in range(0, len(lists.codes) + 1, _STRIDE):
        codes = stretch(lists.codes, start, min(_STRIDE, len(lists.codes) - start))
        for place in range(len(codes)):
            before[place] = filled
            recoded = result.codes[filled] = new_code[codes[place]]
            filled += np.uint64(recoded != DROPPED)
        before[len(codes)] = filled
        while row < len(lists.offsets) and lists.offsets[row] < start + _STRIDE:
            result.offsets[row] = before[np.uint64(lists.offsets[row] - start)]
            row += ONE


@kernel
def _sort_each(lists: Lists) -> None:
    for row in range(len(lists.offsets) - 1):
        insertion_sort(list_at(lists, row))


@kernel
def _counting_sort(keys: np.ndarray, grouped: Lists) -> None:
    """Counts go two places up and cursors one, so that the cursors end as the offsets."""
    counts, cursors = grouped.offsets[2:], grouped.offsets[1:]
    for key in keys:
        counts[key] += 1
    for place in range(1, len(counts)):
        counts[place] += counts[place - 1]
    for position in range(len(keys)):
        key = keys[position]
        grouped.codes[cursors[key]] = position
        cursors[key] += 1
