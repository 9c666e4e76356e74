"""Fisher's exact test, one-sided: the chance that independent sides would be together in `both` baskets or more."""

import math

import numpy as np

from ..base.jit import inner, kernel
from ..base.wide import excess


def log_p_values(
    both: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    baskets: np.ndarray | int,
    enough: np.ndarray | float = np.inf,
) -> np.ndarray:
    """The natural logarithms of the probabilities. One that is above `enough` is only sure to be given as above it."""
    # The test is symmetric, and ordering the sides makes a rule and its reverse tie to the last bit.
    counts = np.array(np.broadcast_arrays(both, np.minimum(left, right), np.maximum(left, right), baskets), np.float64)
    values = np.array(np.broadcast_to(enough, len(both)), np.float64)
    _fisher(counts, excess(*counts).high, values)
    return values


def two_sided(both: np.ndarray, left: np.ndarray, right: np.ndarray, baskets: np.ndarray) -> np.ndarray:
    """Twice the smaller of the chances of `both` or more and of `both` or fewer, but at most 1."""
    fewer = excess(*(each.astype(np.float64) for each in (both, left, right, baskets))).high < 0
    both, right = np.where(fewer, left - both, both), np.where(fewer, baskets - right, right)
    return np.minimum(1, 2 * np.exp(log_p_values(both, left, right, baskets, enough=math.log(0.5))))


def is_below(
    both: np.ndarray, left: np.ndarray, right: np.ndarray, baskets: np.ndarray, log_levels: np.ndarray
) -> np.ndarray:
    """Which probabilities are at most their levels."""
    return log_p_values(both, left, right, baskets, log_levels) <= log_levels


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
def _log_upper_tail(both: float, left: float, right: float, baskets: float, excess: float, enough: float) -> float:
    """The logarithm of the hypergeometric probability of `both` or more, or some number above `enough` if it is so.

    `both` must be above its mean, where the terms only shrink.
    """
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
    total, term, step, most = 0.0, 1.0, 0.0, math.exp(min(enough - log_first, 700.0))
    while total + term > total and total <= most:
        total += term
        term *= (only_left - step) * (only_right - step) / ((both + step + 1) * (neither + step + 1))
        step += 1
    return log_first + math.log(total)


@kernel
def _fisher(counts: np.ndarray, excesses: np.ndarray, values: np.ndarray) -> None:
    """Writes each logarithm over what is enough for it. Up to the mean, the other tail is the short one."""
    for row in range(len(values)):
        both, left, right, baskets = counts[0, row], counts[1, row], counts[2, row], counts[3, row]
        if excesses[row] > 0:
            values[row] = _log_upper_tail(both, left, right, baskets, excesses[row], values[row])
        elif both <= max(0.0, left + right - baskets) or values[row] <= math.log(0.5):
            values[row] = 0.0  # up to the mean, the probability is a half or more
        else:
            fewer = _log_upper_tail(left - both + 1, left, baskets - right, baskets, baskets - excesses[row], np.inf)
            values[row] = math.log1p(-math.exp(fewer))
