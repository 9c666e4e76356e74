"""Rules as records that sort in the order of the result, and back.

A record is the key of any chosen measure, the lift's digits and the count, all inverted; the antecedent and the
consequent, each with its codes raised by one and ended by a 0, which sorts before any item; and the two sides' counts.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, to_numpy
from ..base.bits import ONE, lowest_bit, signed
from ..base.jit import inline, kernel
from ..base.keys import sortable_floats
from ..base.lists import Lists
from ..base.views import list_at
from .divisions import whole_side
from .measures import measure
from .rendering import RULE_COUNTS


@dataclass(frozen=True)
class RuleOrder:
    baskets: int
    sort: str | None

    def records(self, rules: pa.RecordBatch, right: np.ndarray) -> Lists:
        """The record of each rule: a division with its kept side's count in `left`, and its taken side's in `right`."""
        itemsets, both, left = whole_side(rules), to_numpy(rules["count"]), to_numpy(rules["left"])
        keys = both.view(np.uint64)
        if self._key_words and self.sort != "count":
            values = measure(str(self.sort), both, left, right, self.baskets)
            keys = sortable_floats(to_numpy(values)) * to_numpy(values.is_valid())  # null is the least
            keys = ~keys if self.sort == "p_value" else keys  # the one measure of which less is better
        records = Lists.blank(itemsets.lengths + np.uint32(self._count_at + 3 * self._count_words + 2))
        shape = (self._key_words, self._digit_bits, self._count_at, self._count_words)
        _pack(itemsets, to_numpy(rules["taken"]), keys, (both, left, right), shape, records)
        return records

    def rules(self, records: Lists) -> pa.RecordBatch:
        """The rules that these records stand for, as codes and counts."""
        antecedents, consequents = (
            Lists(np.zeros_like(records.offsets), np.empty_like(records.codes)) for _ in range(2)
        )
        counts = np.empty((3, records.rows), np.int64)
        _unpack(records, self._count_at, self._count_words, (antecedents, consequents), counts)
        return batch_of(
            antecedent=antecedents.trimmed().to_arrow(),
            consequent=consequents.trimmed().to_arrow(),
            **dict(zip(RULE_COUNTS, counts, strict=True)),
        )

    @property
    def _key_words(self) -> int:
        return 0 if self.sort in (None, "lift") else 2

    @property
    def _digit_bits(self) -> int:
        return min(31, 63 - self.baskets.bit_length())

    @property
    def _count_at(self) -> int:
        """The count's place, after enough digits: unequal values of both / (left * right) differ by baskets ** -4."""
        return self._key_words + -(-4 * max(1, self.baskets.bit_length()) // self._digit_bits)

    @property
    def _count_words(self) -> int:
        return 1 + (self.baskets >> 32 > 0)


@inline
def _put_inverted(record: np.ndarray, place: int, number: int, words: int) -> int:
    for word in range(words):
        record[place + word] = ~number >> 32 * (words - 1 - word)
    return place + words


@inline
def _get_inverted(record: np.ndarray, place: int, words: int) -> int:
    inverted = -1
    for word in range(words):
        inverted = inverted << 32 | signed(record[place + word])
    return ~inverted


@kernel
def _pack(itemsets: Lists, taken: np.ndarray, keys: np.ndarray, counts: tuple, shape: tuple, records: Lists) -> None:
    """Writes each rule's record.

    The digits are those of both / left / right, by two long divisions in step, and order lifts exactly. The quotient
    is at most 1, so its whole part fits in the first digit's spare bit.
    """
    key_words, digit_bits, count_at, count_words = shape
    for row in range(len(taken)):
        itemset, record = list_at(itemsets, row), list_at(records, row)
        both, left, right = counts[0][row], counts[1][row], counts[2][row]
        _put_inverted(record, signed(0), signed(keys[row]), key_words)
        first_rest, second_rest = both, 0
        for place in range(key_words, count_at):
            first, first_rest = divmod(first_rest << digit_bits, left)
            second, second_rest = divmod((second_rest << digit_bits) + first, right)
            record[place] = ~second
        place = _put_inverted(record, count_at, both, count_words)
        for mask in (~taken[row] & (~np.uint64(0) >> np.uint64(64 - len(itemset))), taken[row]):
            while mask:
                record[np.uint64(place)] = itemset[np.uint64(lowest_bit(mask))] + 1
                place, mask = place + 1, mask & (mask - ONE)
            record[place] = 0
            place += 1
        _put_inverted(record, _put_inverted(record, place, left, count_words), right, count_words)


@kernel
def _unpack(records: Lists, count_at: int, count_words: int, sides: tuple, counts: np.ndarray) -> None:
    """Writes each record's two sides and three counts."""
    for row in range(counts.shape[1]):
        record, place = list_at(records, row), np.uint64(count_at + count_words)
        for side in sides:
            filled = np.uint64(side.offsets[row])
            while record[place]:
                side.codes[filled] = record[place] - 1
                place, filled = place + ONE, filled + ONE
            side.offsets[row + 1], place = filled, place + ONE
        counts[0, row] = _get_inverted(record, count_at, count_words)
        counts[1, row] = _get_inverted(record, signed(place), count_words)
        counts[2, row] = _get_inverted(record, signed(place) + count_words, count_words)
