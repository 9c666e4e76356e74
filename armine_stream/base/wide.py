"""Integers of up to 106 bits as pairs of floats, so that products of counts neither overflow nor round."""

from typing import NamedTuple

import numpy as np


class Wide(NamedTuple):
    """Integers as the unevaluated sum of two floats. `low` is None while one float, or a fraction, holds them."""

    high: np.ndarray
    low: np.ndarray | None = None

    def times(self, other: Wide) -> Wide:
        rounded = self.high * other.high
        if self.low is None and other.low is None and _is_exact(rounded):
            return Wide(rounded)
        error = _product_error(self.high, other.high, rounded)
        return _exact_sum(rounded, error + self.high * other.rest + self.rest * other.high)

    def plus(self, other: Wide, sign: int = 1) -> Wide:
        if self.low is None and other.low is None:
            total = self.high + sign * other.high
            if _is_exact(total):
                return Wide(total)
        highs = _exact_sum(self.high, sign * other.high)
        return _exact_sum(highs.high, highs.rest + self.rest + sign * other.rest)

    def over(self, other: Wide) -> np.ndarray:
        quotient = self.high / other.high
        if self.low is None and other.low is None:
            return quotient
        correction = self.plus(other.times(Wide(quotient, np.zeros(1))), -1).high / other.high
        return np.where(np.isfinite(quotient), quotient + correction, quotient)

    @property
    def rest(self) -> np.ndarray | float:
        return 0.0 if self.low is None else self.low


def _is_exact(integers: np.ndarray) -> bool:
    return integers.dtype == object or np.abs(integers).max(initial=0) < 2.0**53


def _exact_sum(one: np.ndarray, other: np.ndarray | float) -> Wide:
    """The sum of two floats, with what rounding took from it (Knuth's two-sum)."""
    total = one + other
    share = total - one
    return Wide(total, (one - (total - share)) + (other - share))


def _product_error(one: np.ndarray, other: np.ndarray, rounded: np.ndarray) -> np.ndarray:
    """What rounding took from a product, by Dekker's split into halves whose products are exact."""

    def halves(value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaled = value * (2.0**27 + 1)
        high = scaled - (scaled - value)
        return high, value - high

    (one_high, one_low), (other_high, other_low) = halves(one), halves(other)
    return one_high * other_high - rounded + one_high * other_low + one_low * other_high + one_low * other_low


def product(one: np.ndarray, other: np.ndarray) -> Wide:
    return Wide(one).times(Wide(other))


def excess(both: np.ndarray, left: np.ndarray, right: np.ndarray, baskets: np.ndarray) -> Wide:
    """How far `both` is above what independent sides would give, times the number of baskets."""
    return product(both, baskets).plus(product(left, right), -1)
