"""Every measure of a rule, defined once from integer counts.

But for the two tests, each is a ratio of two polynomials in the counts, or its root. Both are evaluated to 106 bits
and rounded once, so nothing overflows or cancels, and rules with equal ratios get the same float.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import to_arrow, to_numpy
from ..base.jit import inner, kernel
from ..base.records import sortable_floats


def measure(name: str, both: np.ndarray, left: np.ndarray, right: np.ndarray, baskets: int) -> pa.Array:
    """One measure of the rules whose sides occur `left` and `right` times, and `both` times together.

    0/0 is null, and anything else over 0 is infinite.
    """
    counts = _Counts(*(np.asarray(count, np.float64) for count in (both, left, right, baskets)))
    with np.errstate(divide="ignore", invalid="ignore"):
        values = _MEASURES[name](counts)
    return to_arrow(values, ~np.isnan(values))


def best_first(name: str, both: np.ndarray, left: np.ndarray, right: np.ndarray, baskets: int) -> np.ndarray:
    """Unsigned numbers that sort rules by a measure, or by `count`, the best first and null last."""
    if name == "count":
        return ~both.astype(np.uint64)
    values = measure(name, both, left, right, baskets)
    keys = sortable_floats(to_numpy(values)) * to_numpy(values.is_valid())
    return keys if name == "p_value" else ~keys  # the one measure of which less is better


def exactly(name: str, both: np.ndarray, left: np.ndarray, right: np.ndarray, baskets: int) -> np.ndarray | None:
    """Fractions in the order of a measure that is a ratio or its root; None for any other, or if one is infinite."""
    if name not in _MEASURES or name in ("p_value", "g_squared"):
        return None
    fractions = np.frompyfunc(lambda count: Fraction(int(count)), 1, 1)
    try:
        return _MEASURES[name](_Counts(*map(fractions, (both, left, right, np.full(len(both), baskets)))))
    except ZeroDivisionError:
        return None


class _Wide(NamedTuple):
    """Integers as the unevaluated sum of two floats. `low` is None while one float, or a fraction, holds them."""

    high: np.ndarray
    low: np.ndarray | None = None

    def times(self, other: "_Wide") -> "_Wide":
        product = self.high * other.high
        if self.low is None and other.low is None and _is_exact(product):
            return _Wide(product)
        error = _product_error(self.high, other.high, product)
        return _exact_sum(product, error + self.high * other.rest + self.rest * other.high)

    def plus(self, other: "_Wide", sign: int = 1) -> "_Wide":
        if self.low is None and other.low is None:
            total = self.high + sign * other.high
            if _is_exact(total):
                return _Wide(total)
        highs = _exact_sum(self.high, sign * other.high)
        return _exact_sum(highs.high, highs.rest + self.rest + sign * other.rest)

    def over(self, other: "_Wide") -> np.ndarray:
        quotient = self.high / other.high
        if self.low is None and other.low is None:
            return quotient
        correction = self.plus(other.times(_Wide(quotient, np.zeros(1))), -1).high / other.high
        return np.where(np.isfinite(quotient), quotient + correction, quotient)

    @property
    def rest(self) -> np.ndarray | float:
        return 0.0 if self.low is None else self.low


def _is_exact(integers: np.ndarray) -> bool:
    return integers.dtype == object or np.abs(integers).max(initial=0) < 2.0**53


def _root(ratios: np.ndarray) -> np.ndarray:
    """The square roots of floats. Fractions stay as they are, which keeps their order."""
    return ratios if ratios.dtype == object else np.sqrt(ratios)


def _exact_sum(one: np.ndarray, other: np.ndarray | float) -> _Wide:
    """The sum of two floats, with what rounding took from it (Knuth's two-sum)."""
    total = one + other
    share = total - one
    return _Wide(total, (one - (total - share)) + (other - share))


def _product_error(one: np.ndarray, other: np.ndarray, product: np.ndarray) -> np.ndarray:
    """What rounding took from a product, by Dekker's split into halves whose products are exact."""

    def halves(value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaled = value * (2.0**27 + 1)
        high = scaled - (scaled - value)
        return high, value - high

    (one_high, one_low), (other_high, other_low) = halves(one), halves(other)
    return one_high * other_high - product + one_high * other_low + one_low * other_high + one_low * other_low


def _product(one: np.ndarray, other: np.ndarray) -> _Wide:
    return _Wide(one).times(_Wide(other))


class _Counts(NamedTuple):
    """As floats, in which sums and differences of counts are exact."""

    both: np.ndarray
    left: np.ndarray
    right: np.ndarray
    baskets: np.ndarray

    @property
    def either(self) -> np.ndarray:
        return self.left + self.right - self.both

    @property
    def excess(self) -> _Wide:
        """How far `both` is above what independent sides would give, times the number of baskets."""
        return _product(self.both, self.baskets).plus(_product(self.left, self.right), -1)

    @property
    def margins(self) -> _Wide:
        return _product(self.left, self.baskets - self.left).times(_product(self.right, self.baskets - self.right))


def _zhang(c: _Counts) -> np.ndarray:
    """The excess is the difference of the two products in the denominator, so its sign tells the larger."""
    excess = c.excess
    above = excess.over(_product(c.both, c.baskets - c.left))
    return np.where(excess.high > 0, above, excess.over(_product(c.left, c.right - c.both)))


def _phi(c: _Counts) -> np.ndarray:
    excess = c.excess
    return np.sign(excess.high) * _root(excess.times(excess).over(c.margins))


def _chi_squared(c: _Counts) -> np.ndarray:
    excess = c.excess
    return excess.times(excess).times(_Wide(c.baskets)).over(c.margins)


def _kappa(c: _Counts) -> np.ndarray:
    return 2 * c.excess.over(_product(c.left, c.baskets - c.right).plus(_product(c.right, c.baskets - c.left)))


def _g_squared(c: _Counts) -> np.ndarray:
    """The cells' surpluses add up to 0, so taking them off leaves terms that are all positive, and none cancels."""
    surplus, not_left, not_right = c.excess.high / c.baskets, c.baskets - c.left, c.baskets - c.right

    def term(count: np.ndarray, margins: np.ndarray, surplus: np.ndarray) -> np.ndarray:
        return np.where(count > 0, count * np.log1p(surplus * c.baskets / margins), 0) - surplus

    apart = term(c.left - c.both, c.left * not_right, -surplus) + term(c.right - c.both, not_left * c.right, -surplus)
    alike = term(c.both, c.left * c.right, surplus) + term(c.baskets - c.either, not_left * not_right, surplus)
    return 2 * np.sign(surplus) * np.abs(apart + alike)


def _p_value(c: _Counts) -> np.ndarray:
    values = np.empty(len(c.both))
    # The test is symmetric, and ordering the sides makes a rule and its reverse tie to the last bit.
    sides = np.minimum(c.left, c.right), np.maximum(c.left, c.right)
    _fisher(c.both, *sides, float(c.baskets), c.excess.high, values)
    return values


_MEASURES: dict[str, Callable[[_Counts], np.ndarray]] = {
    "support": lambda c: c.both / c.baskets,
    "confidence": lambda c: c.both / c.left,
    "lift": lambda c: _product(c.both, c.baskets).over(_product(c.left, c.right)),
    "leverage": lambda c: c.excess.over(_product(c.baskets, c.baskets)),
    "conviction": lambda c: _product(c.left, c.baskets - c.right).over(_product(c.baskets, c.left - c.both)),
    "zhang": _zhang,
    "jaccard": lambda c: c.both / c.either,
    "cosine": lambda c: _root(_product(c.both, c.both).over(_product(c.left, c.right))),
    "kulczynski": lambda c: _product(c.both, c.left + c.right).over(_product(c.left, c.right)) / 2,
    "imbalance": lambda c: np.abs(c.left - c.right) / c.either,
    "certainty": lambda c: c.excess.over(_product(c.left, c.baskets - c.right)),
    "added_value": lambda c: c.excess.over(_product(c.left, c.baskets)),
    "all_confidence": lambda c: c.both / np.maximum(c.left, c.right),
    "odds_ratio": lambda c: _product(c.both, c.baskets - c.either).over(_product(c.left - c.both, c.right - c.both)),
    "phi": _phi,
    "kappa": _kappa,
    "chi_squared": _chi_squared,
    "g_squared": _g_squared,
    "p_value": _p_value,
}


@inner
def _stirling_rest(count: float) -> float:
    """log(count!) less `count * log(count) - count`, the large part that would cancel."""
    if count < 16:
        return math.lgamma(count + 1) - count * math.log(max(count, 1.0)) + count
    square = count * count
    series = (1 / 12 - (1 / 360 - (1 / 1260 - 1 / (1680 * square)) / square) / square) / count
    return 0.5 * math.log(2 * math.pi * count) + series


@inner
def _cell_cost(count: float, expected: float, surplus: float) -> float:
    """One cell's share of minus the log probability of a table, where `surplus` is `count - expected`."""
    if count == 0:
        return expected
    log_ratio = math.log1p(surplus / expected) if 2 * count > expected else math.log(count / expected)
    return count * log_ratio - surplus + _stirling_rest(count)


@inner
def _upper_tail(both: float, left: float, right: float, baskets: float, excess: float) -> float:
    """The hypergeometric probability of `both` or more, for `both` above its mean, where the terms only shrink."""
    only_left, only_right, neither = left - both, right - both, baskets - left - right + both
    not_left, not_right, surplus = baskets - left, baskets - right, excess / baskets
    log_first = (
        (_stirling_rest(left) + _stirling_rest(not_left) + _stirling_rest(right) + _stirling_rest(not_right))
        - _stirling_rest(baskets)
        - _cell_cost(both, left * right / baskets, surplus)
        - _cell_cost(only_left, left * not_right / baskets, -surplus)
        - _cell_cost(only_right, not_left * right / baskets, -surplus)
        - _cell_cost(neither, not_left * not_right / baskets, surplus)
    )
    total, term, step = 0.0, 1.0, 0.0
    while total + term > total:
        total += term
        term *= (only_left - step) * (only_right - step) / ((both + step + 1) * (neither + step + 1))
        step += 1
    return math.exp(log_first + math.log(total))


@kernel
def _fisher(
    both: np.ndarray, left: np.ndarray, right: np.ndarray, baskets: float, excess: np.ndarray, values: np.ndarray
) -> None:
    """Fisher's exact test against the sides attracting each other. Up to the mean, the other tail is the short one."""
    for row in range(len(values)):
        if both[row] <= max(0.0, left[row] + right[row] - baskets):
            values[row] = 1.0
        elif excess[row] > 0:
            values[row] = _upper_tail(both[row], left[row], right[row], baskets, excess[row])
        else:
            misses = left[row] - both[row] + 1
            values[row] = 1.0 - _upper_tail(misses, left[row], baskets - right[row], baskets, baskets - excess[row])
