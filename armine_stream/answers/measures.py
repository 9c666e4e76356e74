"""Every measure of a rule, defined once from integer counts.

But for the two tests, each is a ratio of two polynomials in the counts, or its root. Both are evaluated to 106 bits
and rounded once, so nothing overflows or cancels, and rules with equal ratios get the same float.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import to_arrow, to_numpy
from ..base.records import sortable_floats
from ..base.wide import Wide, excess, product
from .fisher import log_p_values


def measure(name: str, both: np.ndarray, left: np.ndarray, right: np.ndarray, baskets: np.ndarray | int) -> pa.Array:
    """One measure of the rules whose sides occur `left` and `right` times, and `both` times together.

    0/0 is null, and anything else over 0 is infinite.
    """
    counts = _Counts(*(np.asarray(count, np.float64) for count in (both, left, right, baskets)))
    with np.errstate(divide="ignore", invalid="ignore"):
        values = _MEASURES[name](counts)
    return to_arrow(values, ~np.isnan(values))


def best_first(
    name: str, both: np.ndarray, left: np.ndarray, right: np.ndarray, baskets: np.ndarray | int
) -> np.ndarray:
    """Unsigned numbers that sort rules by a measure, or by `count`, the best first and null last."""
    if name == "count":
        return ~both.astype(np.uint64)
    if name == "p_value":  # of which less is better. Those too small for a float go by their logarithms.
        logs = log_p_values(both, left, right, baskets)
        return sortable_floats(np.where(logs < -700, logs, np.exp(logs)))
    values = measure(name, both, left, right, baskets)
    return ~(sortable_floats(to_numpy(values)) * to_numpy(values.is_valid()))


def exactly(name: str, both: np.ndarray, left: np.ndarray, right: np.ndarray, baskets: int) -> np.ndarray | None:
    """Fractions in the order of a measure that is a ratio or its root; None for any other, or if one is infinite."""
    if name not in _MEASURES or name in ("p_value", "g_squared"):
        return None
    fractions = np.frompyfunc(lambda count: Fraction(int(count)), 1, 1)
    try:
        return _MEASURES[name](_Counts(*map(fractions, (both, left, right, np.full(len(both), baskets)))))
    except ZeroDivisionError:
        return None


def _root(ratios: np.ndarray) -> np.ndarray:
    """The square roots of floats. Fractions stay as they are, which keeps their order."""
    return ratios if ratios.dtype == object else np.sqrt(ratios)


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
    def excess(self) -> Wide:
        return excess(*self)

    @property
    def margins(self) -> Wide:
        return product(self.left, self.baskets - self.left).times(product(self.right, self.baskets - self.right))


def _zhang(c: _Counts) -> np.ndarray:
    """The excess is the difference of the two products in the denominator, so its sign tells the larger."""
    surplus = c.excess
    above = surplus.over(product(c.both, c.baskets - c.left))
    return np.where(surplus.high > 0, above, surplus.over(product(c.left, c.right - c.both)))


def _phi(c: _Counts) -> np.ndarray:
    surplus = c.excess
    return np.sign(surplus.high) * _root(surplus.times(surplus).over(c.margins))


def _chi_squared(c: _Counts) -> np.ndarray:
    surplus = c.excess
    return surplus.times(surplus).times(Wide(c.baskets)).over(c.margins)


def _kappa(c: _Counts) -> np.ndarray:
    return 2 * c.excess.over(product(c.left, c.baskets - c.right).plus(product(c.right, c.baskets - c.left)))


def _g_squared(c: _Counts) -> np.ndarray:
    """The cells' surpluses add up to 0, so taking them off leaves terms that are all positive, and none cancels."""
    surplus, not_left, not_right = c.excess.high / c.baskets, c.baskets - c.left, c.baskets - c.right

    def term(count: np.ndarray, margins: np.ndarray, surplus: np.ndarray) -> np.ndarray:
        return np.where(count > 0, count * np.log1p(surplus * c.baskets / margins), 0) - surplus

    apart = term(c.left - c.both, c.left * not_right, -surplus) + term(c.right - c.both, not_left * c.right, -surplus)
    alike = term(c.both, c.left * c.right, surplus) + term(c.baskets - c.either, not_left * not_right, surplus)
    return 2 * np.sign(surplus) * np.abs(apart + alike)


_MEASURES: dict[str, Callable[[_Counts], np.ndarray]] = {
    "support": lambda c: c.both / c.baskets,
    "confidence": lambda c: c.both / c.left,
    "lift": lambda c: product(c.both, c.baskets).over(product(c.left, c.right)),
    "leverage": lambda c: c.excess.over(product(c.baskets, c.baskets)),
    "conviction": lambda c: product(c.left, c.baskets - c.right).over(product(c.baskets, c.left - c.both)),
    "zhang": _zhang,
    "jaccard": lambda c: c.both / c.either,
    "cosine": lambda c: _root(product(c.both, c.both).over(product(c.left, c.right))),
    "kulczynski": lambda c: product(c.both, c.left + c.right).over(product(c.left, c.right)) / 2,
    "imbalance": lambda c: np.abs(c.left - c.right) / c.either,
    "certainty": lambda c: c.excess.over(product(c.left, c.baskets - c.right)),
    "added_value": lambda c: c.excess.over(product(c.left, c.baskets)),
    "all_confidence": lambda c: c.both / np.maximum(c.left, c.right),
    "odds_ratio": lambda c: product(c.both, c.baskets - c.either).over(product(c.left - c.both, c.right - c.both)),
    "phi": _phi,
    "kappa": _kappa,
    "chi_squared": _chi_squared,
    "g_squared": _g_squared,
    "p_value": lambda c: np.exp(log_p_values(*c)),
}
