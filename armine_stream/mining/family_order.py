"""The order of `mine`: the highest count first, then the shortest, then by items.

A member's record is its inverted count, its length and its codes. Those of one family ascend with their numbers.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, offsets_from, to_numpy
from ..base.bits import COPIED_BYTES, ZERO, copy_over, lowest_bit, popcount, signed
from ..base.jit import inline, kernel
from ..base.lists import Lists, group, take
from ..base.order import Bounds, order_of, precedes, range_of
from ..base.records import Records, of_lists, put_number, to_lists
from ..runtime.sorting import Order
from . import masks
from .families import Families, counts_of, families_of

_FEWEST_STRETCHES = 1 << 16  # that are cut at once


class _Widths(NamedTuple):
    """The bytes of a record's parts."""

    counts: int
    code: int

    @classmethod
    def of(cls, batch: pa.RecordBatch) -> _Widths:
        return cls(batch["count"].type.byte_width, batch["items"].type.value_type.byte_width)


class FamilyOrder(Order):
    """Sorts a table of families by their members."""

    copies = 3  # since narrow codes are widened

    def rows(self, batch: pa.RecordBatch) -> np.ndarray:
        return to_numpy(batch["members"]).astype(np.int64)

    def keys(self, batch: pa.RecordBatch, places: np.ndarray) -> Records:
        starts = offsets_from(self.rows(batch), np.int64)
        rows = np.searchsorted(starts, places, "right") - 1
        return _records(_stretches(batch, rows, places - starts[rows], np.ones_like(rows)))

    def in_ranges(self, batch: pa.RecordBatch, bounds: Records) -> Iterator[tuple[pa.RecordBatch, np.ndarray]]:
        """A family whose members lie in several ranges is cut into a stretch for each."""
        families, widths, indexed = _in_bytes(batch), _Widths.of(batch), Bounds.of(bounds)
        longest = int(families.items.lengths.max()) + sum(widths)
        record = Lists(np.zeros(2, np.uint32), np.empty(longest + COPIED_BYTES, np.uint8))
        cuts, done = np.empty((4, max(batch.num_rows, _FEWEST_STRETCHES) + bounds.rows + 1), np.uint32), 0
        while done < batch.num_rows:
            done, filled = _cut(families, widths, done, indexed, record, cuts)
            rows, skipped, members, ranges = cuts.take(group(cuts[3, :filled], bounds.rows + 1).codes, axis=1)
            yield _stretches(batch, rows, skipped, members), ranges

    def listed(self, batch: pa.RecordBatch, ordered: bool) -> pa.RecordBatch:
        if not ordered and not to_numpy(batch["optional"]).any():
            return batch
        listed = masks.listed(batch, ordered)
        return _listed_by_records(batch, ordered) if listed is None else listed


def _stretches(batch: pa.RecordBatch, rows: np.ndarray, skipped: np.ndarray, members: np.ndarray) -> pa.RecordBatch:
    """Of each of these rows, so many members after those that are skipped."""
    whole, first = take(batch.drop_columns(["first", "members"]), rows), to_numpy(batch["first"]).take(rows) + skipped
    columns = dict(zip(whole.schema.names, whole.columns, strict=True))
    return batch_of(**columns, first=first.astype(np.uint16), members=members.astype(np.uint16))


def _listed_by_records(batch: pa.RecordBatch, ordered: bool) -> pa.RecordBatch:
    """The members as lone itemsets, in the types that `masks.listed` gives."""
    records, widths = _records(batch), _Widths.of(batch)
    counts = np.repeat(counts_of(batch), to_numpy(batch["members"]))
    starts, ends = records.offsets[:-1], records.offsets[1:]
    if ordered:
        order = order_of(records)
        starts, ends, counts = starts.take(order), ends.take(order), counts.take(order)
    return families_of(to_lists(records.spans(starts + np.uint32(sum(widths)), ends), widths.code), counts)


def _in_bytes(batch: pa.RecordBatch) -> Families:
    """The families with their items as they stand in records, and room after the last for `copy_over`."""
    offsets, codes = of_lists(Lists.from_arrow(batch["items"]), _Widths.of(batch).code)
    return Families.of(batch, Lists(offsets, np.concatenate([codes, np.zeros(COPIED_BYTES, np.uint8)])))


def _records(batch: pa.RecordBatch) -> Records:
    """The record of each member."""
    families, widths = _in_bytes(batch), _Widths.of(batch)
    members = families.members
    size = int((families.items.lengths + np.int64(sum(widths))) @ members)
    records = Lists(np.empty(int(members.sum()) + 1, np.uint32), np.empty(size + COPIED_BYTES, np.uint8))
    _write_records(families, widths, records)
    return records.trimmed()


@inline
def _put_member(families: Families, widths: _Widths, family: int, member: int, data: np.ndarray, place: int) -> int:
    """The place after a record, which it writes: copied up to each optional item, and taken back if it lacks that."""
    items, row, width = families.items, np.uint64(family), widths.code
    choice, positions = signed(families.choices[np.uint64(member)]), signed(families.optional[row])
    start = copied = signed(items.offsets[row])
    end = signed(items.offsets[np.uint64(family + 1)])
    length = ((end - start) >> lowest_bit(width)) - popcount(positions) + popcount(choice)
    place = put_number(data, put_number(data, place, ~families.counts[row], widths.counts), length, width)
    while positions:
        after = start + (lowest_bit(positions) + 1) * width
        place = copy_over(items.codes, copied, after, data, place) - (~choice & 1) * width
        copied, choice, positions = after, choice >> 1, positions & (positions - 1)
    return copy_over(items.codes, copied, end, data, place)


@kernel
def _write_records(families: Families, widths: _Widths, records: Records) -> None:
    """Writes the result of `_records`."""
    row, place, records.offsets[0] = 0, signed(0), 0
    for family in range(len(families.optional)):
        for member in range(signed(families.starts[family]), signed(families.ends[family])):
            place, row = _put_member(families, widths, family, member, records.codes, place), row + 1
            records.offsets[np.uint64(row)] = place


@kernel
def _cut(
    families: Families, widths: _Widths, family: int, bounds: Bounds, record: Records, cuts: np.ndarray
) -> tuple[int, int]:
    """The families that are done, and the stretches that it wrote: each one's row, skipped members, size and range.

    The end of a stretch is sought by bisection, but first at the end of its family, where most are.
    """
    filled, last_range = ZERO, len(bounds.keys)
    while family < len(families.optional) and filled + np.uint64(last_range) < cuts.shape[1]:
        start, end = signed(families.starts[family]), signed(families.ends[family])
        while start < end:
            record.offsets[1] = _put_member(families, widths, family, start, record.codes, signed(0))
            own = range_of(record, signed(0), bounds)
            inside, outside, tried = start if own < last_range else end - 1, end, end - 1
            while outside - inside > 1:
                record.offsets[1] = _put_member(families, widths, family, tried, record.codes, signed(0))
                if precedes(bounds.records, own, record, signed(0), signed(0)):
                    outside = tried
                else:
                    inside = tried
                tried = (inside + outside) >> 1
            cuts[0, filled], cuts[1, filled] = family, start - families.starts[family]
            cuts[2, filled], cuts[3, filled] = outside - start, own
            start, filled = outside, filled + np.uint64(1)
        family += 1
    return family, signed(filled)
