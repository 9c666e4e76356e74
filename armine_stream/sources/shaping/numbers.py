"""Cells as numbers, for what puts them in order: bins and cuts."""

import math
import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...base.arrays import to_arrow, to_numpy, true_at
from ...errors import InputError
from ..rows import Rows
from ..values import PLACEHOLDERS, matching, plain


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_floating(kind)


def numbers_in(cells: pa.Array, decimal: str) -> np.ndarray:
    """The cells as floats, with NaN for any that holds no number. Floats of 32 bits stay so: see `like`."""
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        numbers = to_numpy(cells).astype(np.float32 if cells.type == pa.float32() else np.float64, copy=False)
        return np.where(true_at(cells.is_valid()), numbers, np.nan) if cells.null_count else numbers
    texts, mark = plain(cells).cast(pa.string()), "." if is_numeric(cells.type) else decimal
    numeric = matching(texts, rf"[+-]?((\d+{re.escape(mark)}?\d*|{re.escape(mark)}\d+)(e[+-]?\d+)?|inf)")
    texts = texts if numeric.all() else texts.filter(to_arrow(numeric))
    numbers = np.full(len(cells), np.nan)
    numbers[numeric] = to_numpy((texts if mark == "." else pc.replace_substring(texts, mark, ".")).cast(pa.float64()))
    return numbers


def checked_numbers(rows: Rows, name: str, decimal: str, flag: str) -> np.ndarray:
    """As `numbers_in`, for a column. Raises at a cell that is neither a number, nor empty, nor a word such as NA."""
    cells = rows.column(name)
    numbers = numbers_in(cells, decimal)
    others = np.flatnonzero(np.isnan(numbers))
    texts = plain(cells.take(to_arrow(others))).cast(pa.string())
    faulty = true_at(texts.is_valid()) & ~matching(texts, "|".join(map(re.escape, PLACEHOLDERS)))
    if faulty.any():
        first = int(faulty.argmax())
        raise InputError(
            f"{rows.locate(int(others[first]))}: {flag} needs a number in column {name!r}, but found"
            f" {texts[first].as_py()!r}; give the decimal mark as in --decimal , or make numbers with --derive"
        )
    return numbers


def like(numbers: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The edges as precise as the numbers are, so that a 32-bit 0.7 is not below the edge 0.7."""
    with np.errstate(over="ignore"):
        return edges.astype(numbers.dtype)


def roundest(low: float, high: float) -> str:
    """The number with the fewest digits from `low` up to, but not, `high`; or `low` if they are equal.

    >>> roundest(298.6, 303.1), roundest(0.0412, 0.05), roundest(-3, 4), roundest(64, 65), roundest(1.25, 1.25)
    ('300', '0.042', '0', '64', '1.25')
    """
    if low <= 0 < high:
        return "0"
    least = Decimal(repr(float(low)))
    for place in range(least.adjusted() + 1, int(least.as_tuple().exponent), -1):
        rounded = Decimal(math.ceil(least.scaleb(-place))).scaleb(place)
        if float(rounded) < high:
            least = rounded
            break
    return f"{least.normalize():f}" if -7 < least.adjusted() < 21 else repr(float(least))
