"""Rules as records that sort in the order of the result, and back.

A record is the key of any chosen measure, the lift's digits and the count, all inverted; the antecedent and the
consequent, each with its codes raised by one and ended by a 0, which sorts before any item; and the two sides' counts.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, offsets_from, to_numpy
from ..base.bits import ONE, ZERO, lowest_bit, signed
from ..base.jit import kernel
from ..base.lists import Lists
from ..base.records import Records, number_at, put_number, width_for
from ..base.views import list_at
from ..runtime.sorting import records_in
from .divisions import whole_side
from .measures import best_first
from .rendering import RULE_COUNTS

_DIGIT_BYTES = 4


class _Widths(NamedTuple):
    """The bytes of a record's parts."""

    key: int
    digits: int  # all together
    counts: int  # each
    code: int


@dataclass(frozen=True)
class RuleRecords:
    baskets: int  # in all the groups together
    items: int
    sort: str | None

    def pack(self, rules: pa.RecordBatch, right: np.ndarray, baskets: np.ndarray | int) -> Records:
        """The record of each rule: a division with its kept side's count in `left`, and its taken side's in `right`."""
        itemsets, both, left = whole_side(rules), to_numpy(rules["count"]), to_numpy(rules["left"])
        widths = self._widths
        keys = best_first(str(self.sort) if widths.key else "count", both, left, right, baskets)
        fixed = widths.key + widths.digits + 3 * widths.counts + 2 * widths.code
        offsets = offsets_from(itemsets.lengths * np.uint32(widths.code) + np.uint32(fixed))
        data = np.empty(offsets[-1] + 8, np.uint8)
        _pack(itemsets, to_numpy(rules["taken"]), keys, (both, left, right), widths, self._digit_bits, data)
        return Lists(offsets, data).trimmed()

    def unpack(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The rules that a batch of records stands for, as codes and counts."""
        records, widths = records_in(batch), self._widths
        antecedents, consequents = (
            Lists(np.zeros_like(records.offsets), np.empty(len(records.codes) // widths.code, np.uint32))
            for _ in range(2)
        )
        counts = np.empty((3, records.rows), np.int64)
        _unpack(records, widths, (antecedents, consequents), counts)
        return batch_of(
            antecedent=antecedents.trimmed().to_arrow(),
            consequent=consequents.trimmed().to_arrow(),
            **dict(zip(RULE_COUNTS, counts, strict=True)),
        )

    @property
    def _digit_bits(self) -> int:
        return min(8 * _DIGIT_BYTES - 1, 63 - self.baskets.bit_length())

    @property
    def _widths(self) -> _Widths:
        """There are enough digits, since unequal values of both / (left * right) differ by baskets ** -4."""
        digits = -(-4 * max(1, self.baskets.bit_length()) // self._digit_bits)
        key = 0 if self.sort in (None, "lift") else 8
        return _Widths(key, _DIGIT_BYTES * digits, width_for(self.baskets), width_for(self.items))


@kernel
def _pack(
    itemsets: Lists,
    taken: np.ndarray,
    keys: np.ndarray,
    counts: tuple,
    widths: _Widths,
    digit_bits: int,
    data: np.ndarray,
) -> None:
    """Writes each rule's record, end to end.

    The digits are those of both / left / right, by two long divisions in step, and order lifts exactly. The quotient
    is at most 1, so its whole part fits in the first digit's spare bit.
    """
    place, bits = signed(0), np.uint64(digit_bits)
    for row in range(len(taken)):
        itemset = list_at(itemsets, row)
        both, left, right = np.uint64(counts[0][row]), np.uint64(counts[1][row]), np.uint64(counts[2][row])
        if widths.key:
            place = put_number(data, place, keys[row], widths.key)
        first_rest, second_rest = both, ZERO
        for _ in range(0, widths.digits, _DIGIT_BYTES):
            first, first_rest = divmod(first_rest << bits, left)
            second, second_rest = divmod((second_rest << bits) + first, right)
            place = put_number(data, place, ~second, _DIGIT_BYTES)
        place = put_number(data, place, ~both, widths.counts)
        for mask in (~taken[row] & (~ZERO >> np.uint64(64 - len(itemset))), taken[row]):
            while mask:
                place = put_number(data, place, itemset[np.uint64(lowest_bit(mask))] + 1, widths.code)
                mask &= mask - ONE
            place = put_number(data, place, ZERO, widths.code)
        place = put_number(data, put_number(data, place, left, widths.counts), right, widths.counts)


@kernel
def _unpack(records: Records, widths: _Widths, sides: tuple, counts: np.ndarray) -> None:
    """Writes each record's two sides and three counts."""
    data, every_bit = records.codes, ~ZERO >> np.uint64(64 - 8 * widths.counts)
    for row in range(counts.shape[1]):
        place = signed(records.offsets[row]) + widths.key + widths.digits
        counts[0, row], place = number_at(data, place, widths.counts) ^ every_bit, place + widths.counts
        for side in sides:
            filled = np.uint64(side.offsets[row])
            while number_at(data, place, widths.code):
                side.codes[filled] = number_at(data, place, widths.code) - ONE
                place, filled = place + widths.code, filled + ONE
            side.offsets[row + 1], place = filled, place + widths.code
        counts[1, row] = number_at(data, place, widths.counts)
        counts[2, row] = number_at(data, place + widths.counts, widths.counts)
