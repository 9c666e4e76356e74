"""Cells as numbers, for bins, cuts, weights and values."""

import math
import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...base.arrays import floats_in, is_number, to_arrow, to_numpy, true_at
from ...base.bits import ONE, ZERO
from ...base.jit import kernel
from ...errors import InputError
from ...runtime.activity import skip
from ..rows import Rows
from ..values import PLACEHOLDERS, encode, matching, plain

FEW_VALUES = 12  # a numeric column with no more needs no bins or cuts
MOST_BASKETS = 1 << 53  # with their weights; measures hold counts as floats
_LARGEST = np.finfo(np.float64).max


def is_numeric(kind: pa.DataType) -> bool:
    return is_number(kind) or pa.types.is_decimal(kind)


def numbers_in(cells: pa.Array, decimal: str) -> np.ndarray:
    """The cells as floats, with NaN for any that holds no number. Floats of 32 bits stay so, for `edges_below`."""
    if is_number(cells.type):
        return floats_in(cells, np.float32 if cells.type == pa.float32() else np.float64)
    (codes, values), mark = encode(cells), "." if is_numeric(cells.type) else decimal
    texts = values.cast(pa.string())
    numeric = matching(texts, rf"[+-]?((\d+{re.escape(mark)}?\d*|{re.escape(mark)}\d+)(e[+-]?\d+)?|inf)")
    numbers = np.full(len(texts) + 1, np.nan)  # the last is for the clipped code of an empty cell
    numbers[:-1][numeric] = to_numpy(
        pc.replace_substring(texts.filter(to_arrow(numeric)), mark, ".").cast(pa.float64())
    )
    return numbers.take(codes, mode="clip")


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


def counts_in(rows: Rows, name: str, decimal: str, flag: str) -> np.ndarray:
    """A column's numbers of baskets. Raises at any that is no whole number from 0."""
    numbers = checked_numbers(rows, name, decimal, flag)
    whole = (numbers >= 0) & (numbers < MOST_BASKETS) & (numbers == np.floor(numbers))
    _require(rows, name, whole, f"{flag} needs a whole number from 0")
    return numbers.astype(np.int64)


def amounts_in(rows: Rows, name: str, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """A column's numbers in fixed point, as wholes and millionths, whose sums are exact. An empty cell is 0."""
    numbers = checked_numbers(rows, name, decimal, "--value")
    digits = np.finfo(numbers.dtype).precision + (numbers.dtype == np.float32)  # more are the float's own noise
    skip("cells of --value with no number, which count as 0", int(np.isnan(numbers).sum()))
    numbers = np.where(np.isnan(numbers), 0, numbers.astype(np.float64))
    _require(rows, name, np.abs(numbers) < 1e15, "--value needs a number of at most 15 digits")
    wholes = np.trunc(numbers)
    step = 10 ** np.clip(np.floor(np.log10(np.maximum(np.abs(wholes), 1))) + 7 - digits, 0, 6)
    return wholes.astype(np.int64), (np.rint((numbers - wholes) * (1e6 / step)) * step).astype(np.int64)


def _require(rows: Rows, name: str, fitting: np.ndarray, needs: str) -> None:
    """Raises at the first row that is not fitting."""
    if not fitting.all():
        row = int(fitting.argmin())
        cell = rows.column(name)[row].as_py()
        found = "an empty cell" if cell in (None, "") else repr(str(cell))
        raise InputError(
            f"{rows.locate(row)}: {needs} in column {name!r}, but found {found}"
            f"{'; mend it with --derive or --where' if needs.startswith('--') else ''}"
        )


def edges_below(numbers: np.ndarray, edges: np.ndarray, or_equal: bool) -> np.ndarray:
    """For each number, how many of the ascending edges lie below it; for NaN, one more than they all are.

    The edges are made as precise as the numbers, so that a 32-bit 0.7 is not below the edge 0.7.
    """
    with np.errstate(over="ignore"):
        edges = edges.astype(numbers.dtype).astype(np.float64)
    padded = np.full(1 << len(edges).bit_length(), np.inf)
    padded[: len(edges)] = np.nextafter(edges, -np.inf) if or_equal else edges + 0.0  # which makes 0 of -0
    places = np.empty(len(numbers), np.uint16)
    _bisect(numbers.astype(np.float64, copy=False), padded, len(edges) + 1, places)
    return places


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


@kernel
def _bisect(numbers: np.ndarray, edges: np.ndarray, unknown: int, places: np.ndarray) -> None:
    """Writes the result of `edges_below`. A step takes the sign of a difference, which needs no branch."""
    for row in range(len(numbers)):
        number, place, step = min(numbers[row], _LARGEST), ZERO, np.uint64(len(edges) >> 1)
        while step:
            place |= step & np.uint64(np.float64(edges[place | (step - ONE)] - number).view(np.int64) >> 63)
            step >>= ONE
        places[row] = unknown if np.isnan(numbers[row]) else place
