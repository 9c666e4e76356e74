"""Comparing ratios of counts exactly. Floats decide where they are sure to be right, and integers near the boundary.

There are two forms: a threshold may have any number of digits, which takes Python's integers, and `--prune` and
`partners` compare so many ratios that it takes a kernel. Two other places need no comparison but a value for each rule
alone: `answers/ordering.py` digits that the external sort can order, and `answers/measures.py` the nearest float.
"""

import math
from fractions import Fraction

import numpy as np

from .bits import signed
from .jit import inline


@inline
def is_at_least(above: int, below: int, other_above: int, other_below: int) -> bool:
    """Whether one ratio is at least another. Where the cross products are close, their difference survives wrapping."""
    rough = float(above) * other_below - float(other_above) * below
    exact = signed(np.uint64(above) * np.uint64(other_below) - np.uint64(other_above) * np.uint64(below))
    return exact >= 0 if abs(rough) < 2.0**62 else rough > 0


def reaches(above: list[np.ndarray], below: list[np.ndarray], threshold: Fraction) -> np.ndarray:
    """Whether the product of `above` over that of `below` is at least the threshold."""
    ratio = np.divide(math.prod(above, start=1.0), math.prod(below, start=1.0))
    bound = float(min(threshold, Fraction(1 << 99)))
    result = ratio >= bound
    near = np.flatnonzero(np.abs(ratio - bound) <= 1e-12 * bound)
    if len(near):
        factors = np.array([factor[near] for factor in above + below])
        small = int(factors.max()) ** len(above) * max(threshold.numerator, threshold.denominator) < 1 << 63
        factors = factors if small else factors.astype(object)
        top, bottom = factors[: len(above)].prod(axis=0), factors[len(above) :].prod(axis=0)
        result[near] = top * threshold.denominator >= bottom * threshold.numerator
    return result
