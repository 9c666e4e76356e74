"""Cells of text as exact SQL values: which type a column's first rows suggest, and converting to a type."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....base.arrays import batch_of, string, to_arrow, to_numpy, true_at
from ...values import matching
from ..numbers import is_numeric
from ..written import NUMBER
from .engine import UTC, evaluate, quoted

TEXT, TRUTH, DOUBLE = pa.string(), pa.bool_(), pa.float64()
INTEGER, BIGINT, HUGEINT = pa.int32(), pa.int64(), pa.decimal128(38, 0)
DATE, TIMESTAMP, INSTANT, TIME = pa.date32(), pa.timestamp("us"), pa.timestamp("us", UTC), pa.time64("us")

ISO_DATE = r"\d{4}-\d\d?-\d\d?([ T].*)?"
WITH_OFFSET = r"(.*:\d\d(?:\.\d*)?) ?(Z|[+-]\d\d(?::?\d\d)?| [A-Za-z][\w/]+)"
_ANY_DATE = r"\d{1,4}[-/.]\w{1,9}[-/.]\d{1,4}([ T].*)?"
_MOST_DIGITS = 38
_LEAST_DIGITS = 19  # with fewer, DuckDB would multiply in 64 bits and overflow


def is_date(kind: pa.DataType) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


@dataclass(frozen=True)
class Notation:
    """How a file writes numbers and dates."""

    decimal: str = "."
    date_format: str | None = None

    def natural_type(self, values: pa.Array) -> pa.DataType:
        """The type that most of these distinct texts look like."""

        def mostly(pattern: str) -> bool:
            return bool(2 * matching(values, pattern).sum() > len(values))

        if mostly(_ANY_DATE) or (self.date_format and 2 * self._times(values).null_count < len(values)):
            return self.date_type(values)
        if mostly(NUMBER):
            return self.number_type(values)
        return TIME if mostly(r"\d\d?:\d\d(:[\d.]+)?") else TRUTH if mostly("true|false") else TEXT

    def date_type(self, values: pa.Array) -> pa.DataType:
        """The narrowest type for the dates among these texts."""
        if matching(values, WITH_OFFSET).any():
            return INSTANT
        return TIMESTAMP if matching(values, r".*\d:\d.*").any() or "%H" in (self.date_format or "") else DATE

    def number_type(self, values: pa.Array) -> pa.DataType:
        """The narrowest exact type for the numbers among these texts."""
        return self._numbers(values, BIGINT, widen=True).type

    def converted(self, values: pa.Array, kind: pa.DataType, widen: bool) -> pa.Array:
        """The texts in this type, with null for any that it cannot hold. `widen` lets whole numbers become decimals."""
        if is_numeric(kind):
            return self._numbers(values, kind, widen)
        if kind == DATE:
            times = self._times(values)
            return _only(times.cast(DATE), true_at(pc.equal(times.cast(DATE).cast(TIMESTAMP), times)))
        if is_date(kind):
            return self._times(values).view(kind)
        if kind == TEXT:
            return values
        return evaluate(f"TRY_CAST(v AS {'TIME' if kind == TIME else 'BOOLEAN'})", batch_of(v=values))

    def _times(self, values: pa.Array) -> pa.Array:
        """Timestamps, in UTC where the text has an offset. DuckDB's own cast would drop it, and take 1-2-3 too."""
        zoned = f"TRY_CAST(regexp_replace(v, '{WITH_OFFSET}$', '\\1\\2') AS TIMESTAMPTZ)::TIMESTAMP"
        iso = f"""CASE WHEN NOT regexp_full_match(v, '{ISO_DATE}') THEN NULL
            WHEN regexp_full_match(v, '{WITH_OFFSET}') THEN {zoned} ELSE TRY_CAST(v AS TIMESTAMP) END"""
        if not self.date_format:
            return evaluate(iso, batch_of(v=values))
        given = f"try_strptime(v, {quoted(self.date_format)})::TIMESTAMP"
        return evaluate(given if self.date_format.startswith("%Y") else f"coalesce({given}, {iso})", batch_of(v=values))

    def _numbers(self, values: pa.Array, kind: pa.DataType, widen: bool) -> pa.Array:
        """The texts as numbers of this type or a wider one, with null for any that it cannot hold exactly."""
        mark = re.escape(self.decimal)
        values = _only(values, matching(values, rf"[+-]?(\d+{mark}?\d*|{mark}\d+)(e[+-]?\d{{1,3}})?"))
        values = pc.ascii_ltrim(pc.replace_substring(values, ",", "."), "+")
        if kind == DOUBLE:
            return values.cast(DOUBLE)
        whole, decimals = _digits(values)
        fitting = whole + decimals <= _MOST_DIGITS
        least = kind.scale if pa.types.is_decimal(kind) else 0
        scale = max(least, int(decimals[fitting].max(initial=0))) if widen else least
        fitting &= (whole + scale <= _MOST_DIGITS) & (decimals <= scale)
        digits = max(int(whole[fitting].max(initial=0)) + scale, _LEAST_DIGITS) if scale else _MOST_DIGITS
        exact = _only(values, fitting).cast(pa.decimal128(digits, scale))
        try:
            return exact if scale or kind == HUGEINT else exact.cast(kind)
        except pa.ArrowInvalid:
            return exact


def _digits(numbers: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """For each number, how many digits it has before its point and after."""
    numbers = pc.ascii_ltrim(pc.ascii_lower(numbers.fill_null(string("0"))), "-0")
    length, exponent = to_numpy(pc.binary_length(numbers)), np.zeros(len(numbers), np.int32)
    at_exponent, at_point = (to_numpy(pc.find_substring(numbers, mark)) for mark in "e.")
    if (scientific := at_exponent >= 0).any():
        powers = pc.replace_substring_regex(numbers.filter(to_arrow(scientific)), r".*e\+?", "")
        exponent[scientific], length = to_numpy(powers.cast(INTEGER)), np.where(scientific, at_exponent, length)
    whole = np.where(at_point < 0, length, at_point)
    return np.maximum(whole + exponent, 0), np.maximum(np.maximum(length - whole - 1, 0) - exponent, 0)


def _only(values: pa.Array, flags: np.ndarray) -> pa.Array:
    """The values, with null where the flag is not set."""
    return values if flags.all() else values.take(to_arrow(np.arange(len(values)), flags))
