"""Families: the form in which itemsets are stored and sorted, until they are listed one by one to be read.

An item that is in every basket of an itemset can be added to it or not, and the count stays. So one stored row has

- `items`, ascending codes, and their `count`;
- `optional`, a mask of the positions that a member of the family may lack;
- `chosen`, how many of those each member has, or `ANY`.

A dense result then takes a small part of the search and of the disk that its rows would. A lone itemset is a family
with nothing optional. Codes and counts are in the narrowest types that hold them.
"""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, concat, offsets_from, to_numpy
from ..base.bits import COPIED_BYTES, copy_over, lowest_bit, popcount, signed
from ..base.jit import kernel
from ..base.lists import Lists, take, where
from ..base.order import order_of, ranges_of
from ..base.records import Records, of_lists, put_number, to_lists
from ..runtime.sorting import Order
from . import masks

MOST_OPTIONAL = 14  # so that a family's members fit in memory
LONGEST_FAMILY = 32  # items, as many as the mask has bits
ANY = MOST_OPTIONAL + 1
_SPLIT_AT_ONCE = 1 << 13

# By number of optional items, and then by `chosen`.
_MEMBERS = np.array(
    [[*(math.comb(optional, chosen) for chosen in range(ANY)), 1 << optional] for optional in range(ANY)]
)


def _all_choices() -> np.ndarray:
    """Which optional items each member of a family has, as bits and in the members' order: for none, for one, ..."""
    masks, tables = np.zeros(1, np.uint16), []
    for _ in range(ANY):
        tables.append(masks[np.argsort(np.bitwise_count(masks), kind="stable")])
        masks = np.concatenate([masks << 1 | 1, masks << 1])  # those with the first item come first
    return np.concatenate(tables)


_CHOICES = _all_choices()
# Laid out as `_MEMBERS`: where each kind of family starts in `_CHOICES`. One of `ANY` spans all the lengths before it.
_FIRST_CHOICE = np.cumsum(_MEMBERS * (np.arange(ANY + 1) < ANY)).reshape(_MEMBERS.shape) - _MEMBERS


def families_of(items: Lists, counts: np.ndarray, optional: np.ndarray | None = None) -> pa.RecordBatch:
    """A batch of whole families, or of lone itemsets."""
    optional = np.zeros(items.rows, np.uint32) if optional is None else optional
    return batch_of(items=items.to_arrow(), count=counts, optional=optional, chosen=np.full(items.rows, ANY, np.uint8))


def itemsets_of(batch: pa.RecordBatch) -> Lists:
    """The codes of a batch of lone itemsets."""
    offsets, codes = Lists.from_arrow(batch["items"])
    return Lists(offsets, codes.astype(np.uint32, copy=False))


def counts_of(batch: pa.RecordBatch) -> np.ndarray:
    return to_numpy(batch["count"]).astype(np.int64)


def members_by_length(lengths: np.ndarray, optional: np.ndarray) -> np.ndarray:
    """How many itemsets of each length some whole families have between them."""
    spare = np.bitwise_count(optional)
    alike = np.bincount((lengths - spare).astype(np.int64) * ANY + spare)  # by fixed items, then by optional ones
    members = np.zeros(len(alike) // ANY + ANY, np.int64)
    for place in np.flatnonzero(alike).tolist():
        members[place // ANY :][:ANY] += alike[place] * _MEMBERS[place % ANY, :ANY]
    return members


class FamilyOrder(Order):
    """The order of `mine`: the highest count first, then the shortest, then by items."""

    copies = 3  # since narrow codes are widened

    def rows(self, batch: pa.RecordBatch) -> np.ndarray:
        return _MEMBERS.take(_kinds(batch))

    def keys(self, batch: pa.RecordBatch, places: np.ndarray) -> Records:
        starts = offsets_from(self.rows(batch), np.int64)
        families = np.searchsorted(starts, places, "right") - 1
        return _records(take(batch, families), places - starts[families], np.ones(len(places), np.int64))

    def in_ranges(self, batch: pa.RecordBatch, bounds: Records) -> Iterator[tuple[pa.RecordBatch, np.ndarray]]:
        """A family whose first and last members lie in two ranges is split, until each part lies in one."""
        pending, settled, size = [batch], [], 0
        while pending:
            families = pending.pop()
            places, astride = self._placed(families, bounds)
            settled.append((where(families, ~astride), places[~astride]))
            size += settled[-1][0].nbytes
            rows = np.flatnonzero(astride)
            pending += [
                _split(take(families, rows[at:][:_SPLIT_AT_ONCE])) for at in range(0, len(rows), _SPLIT_AT_ONCE)
            ]
            if not pending or size > max(2 * batch.nbytes, 1 << 20):
                batches, ranges = zip(*settled, strict=True)
                yield concat(batches), np.concatenate(ranges)
                settled, size = [], 0

    def listed(self, batch: pa.RecordBatch, ordered: bool) -> pa.RecordBatch:
        if not ordered and not to_numpy(batch["optional"]).any():
            return batch
        used, members = _codes_used(batch), self.rows(batch)
        if len(used) > masks.MOST_ITEMS:
            return _listed_by_records(batch, members, ordered)
        return _sorted_as_masks(batch, members, used) if ordered else _listed_as_masks(batch, members, used)

    def _placed(self, families: pa.RecordBatch, bounds: Records) -> tuple[np.ndarray, np.ndarray]:
        """The range of each family's first member, and whether its last lies in another."""
        members, one = self.rows(families), np.ones(families.num_rows, np.int64)
        places = ranges_of(_records(families, one - 1, one), bounds)
        return places, places != ranges_of(_records(families, members - 1, one), bounds)


def _codes_used(batch: pa.RecordBatch) -> np.ndarray:
    """The codes that occur, ascending; or all up to the last of those, if a mask has room for them."""
    codes = to_numpy(batch["items"].flatten())
    return np.arange(int(codes.max()) + 1) if codes.max() < masks.MOST_ITEMS else np.flatnonzero(np.bincount(codes))


def _for_masks(batch: pa.RecordBatch) -> masks.Families:
    optional, chosen = to_numpy(batch["optional"]), to_numpy(batch["chosen"])
    whole = chosen == ANY
    most = np.where(whole, np.bitwise_count(optional), chosen)
    return masks.Families(itemsets_of(batch), optional, chosen * ~whole, most)


def _listed_as_masks(batch: pa.RecordBatch, members: np.ndarray, used: np.ndarray) -> pa.RecordBatch:
    one_pile = masks.masks_of(_for_masks(batch), used, np.zeros_like(members), 0, members.sum(keepdims=True))
    return families_of(masks.itemsets_in(one_pile.codes, used), np.repeat(counts_of(batch), members))


def _sorted_as_masks(batch: pa.RecordBatch, members: np.ndarray, used: np.ndarray) -> pa.RecordBatch:
    """The members in order. They are dealt to a pile for each count and length, so that only the piles are sorted."""
    families, counts = _for_masks(batch), counts_of(batch)
    fixed = families.items.lengths - np.bitwise_count(families.optional)
    lengths = int((fixed + families.most).max()) + 1
    distinct, ranks = np.unique(-counts, return_inverse=True)
    if len(distinct) * lengths > members.sum():  # most piles would be empty
        return _listed_by_records(batch, members, ordered=True)
    firsts, sizes = ranks * lengths + fixed, np.zeros(len(distinct) * lengths, np.int64)
    _add_members(families, _MEMBERS, firsts, sizes)
    piles = masks.masks_of(families, used, firsts, 1, sizes)
    masks.sort_each(piles)
    return families_of(masks.itemsets_in(piles.codes, used), np.repeat(-distinct, sizes.reshape(-1, lengths).sum(1)))


def _listed_by_records(families: pa.RecordBatch, members: np.ndarray, ordered: bool) -> pa.RecordBatch:
    records = _records(families, np.zeros_like(members), members)
    counts, code_type = np.repeat(to_numpy(families["count"]), members), _code_type(families)
    starts, ends = records.offsets[:-1], records.offsets[1:]
    if ordered:
        order = order_of(records)
        starts, ends, counts = starts[order], ends[order], counts[order]
    items = records.spans(starts + np.uint32(counts.itemsize + code_type.itemsize), ends)
    return families_of(to_lists(items, code_type), counts)


def _kinds(families: pa.RecordBatch) -> np.ndarray:
    """Each family's place in `_MEMBERS`."""
    return np.bitwise_count(to_numpy(families["optional"])) * np.uint8(ANY + 1) + to_numpy(families["chosen"])


def _code_type(batch: pa.RecordBatch) -> np.dtype:
    return to_numpy(batch["items"].values).dtype


def _split(families: pa.RecordBatch) -> pa.RecordBatch:
    """The same members in smaller families: one for each length, or else with and without the first optional item."""
    whole = to_numpy(families["chosen"]) == ANY
    lengths = np.where(whole, np.bitwise_count(to_numpy(families["optional"])) + 1, 2)
    parts = take(families, np.repeat(np.arange(families.num_rows), lengths))
    number, whole = (
        np.arange(parts.num_rows) - np.repeat(offsets_from(lengths)[:-1], lengths),
        np.repeat(whole, lengths),
    )
    items, optional, chosen = Lists.from_arrow(parts["items"]), to_numpy(parts["optional"]), to_numpy(parts["chosen"])
    later, without = optional & (optional - np.uint32(1)), ~whole & (number == 1)
    kept = np.ones(len(items.codes), bool)
    kept[(items.offsets[:-1] + np.bitwise_count((optional ^ later) - np.uint32(1)))[without]] = False
    return batch_of(
        items=items.keep(kept).to_arrow(),
        count=parts["count"],
        optional=np.where(whole, optional, later >> without),
        chosen=np.where(whole, number, chosen - ~without).astype(np.uint8),
    )


def _records(families: pa.RecordBatch, firsts: np.ndarray, members: np.ndarray) -> Records:
    """The records of so many members of each family, from its member number `firsts`.

    A record is the inverted count, the length and the codes.
    """
    items, counts = Lists.from_arrow(families["items"]), to_numpy(families["count"])
    widths = counts.itemsize, items.codes.itemsize
    offsets, codes = of_lists(items, widths[1])
    size = int((np.diff(offsets) + np.int64(sum(widths))) @ members)
    records = Lists(np.empty(int(members.sum()) + 1, np.uint32), np.empty(size + COPIED_BYTES, np.uint8))
    padded = Lists(offsets, np.concatenate([codes, np.zeros(COPIED_BYTES, np.uint8)]))
    firsts = firsts + _FIRST_CHOICE.take(_kinds(families))
    _write_members(
        padded, ~counts.astype(np.int64), to_numpy(families["optional"]), firsts, members, _CHOICES, widths, records
    )
    return records.trimmed()


@kernel
def _add_members(families: masks.Families, members: np.ndarray, firsts: np.ndarray, sizes: np.ndarray) -> None:
    """Adds each family's number of members with so many optional items, to the pile that many after its first."""
    for family in range(len(firsts)):
        for chosen in range(families.fewest[family], families.most[family] + 1):
            sizes[firsts[family] + chosen] += members[popcount(families.optional[family]), chosen]


@kernel
def _write_members(
    items: Records,
    inverted_counts: np.ndarray,
    optional: np.ndarray,
    firsts: np.ndarray,
    members: np.ndarray,
    choices: np.ndarray,
    widths: tuple[int, int],
    records: Records,
) -> None:
    """Writes the result of `_records`. A member is copied up to each optional item, and steps back if it lacks that."""
    (count_width, width), data, row, place = widths, records.codes, 0, signed(0)
    records.offsets[0] = 0
    for family in range(len(optional)):
        start, end = signed(items.offsets[family]), signed(items.offsets[family + 1])
        fixed = ((end - start) >> lowest_bit(width)) - popcount(optional[family])
        for member in range(firsts[family], firsts[family] + members[family]):
            choice, positions, copied = signed(choices[np.uint64(member)]), signed(optional[family]), start
            place = put_number(data, place, inverted_counts[family], count_width)
            place = put_number(data, place, fixed + popcount(choice), width)
            while positions:
                after = start + (lowest_bit(positions) + 1) * width
                place = copy_over(items.codes, copied, after, data, place) - (~choice & 1) * width
                copied, choice, positions = after, choice >> 1, positions & (positions - 1)
            place, row = copy_over(items.codes, copied, end, data, place), row + 1
            records.offsets[np.uint64(row)] = place
