"""Comparing ratios of counts exactly: with a threshold, and with each other.

Two other places handle such ratios, and cannot use this, because they need no comparison but a value for each rule on
its own. `ordering.py` needs digits that the external sort can order, and `measures.py` the nearest float.
"""

from fractions import Fraction

import numpy as np


def reaches(above: list[np.ndarray], below: list[np.ndarray], threshold: Fraction = Fraction(1)) -> np.ndarray:
    """Whether the product of `above` over that of `below` is at least the threshold, exactly.

    Floats decide where they are sure to be right, and integers, as wide as needed, near the boundary.
    """
    ratio, bound = (
        np.prod(above, axis=0, dtype=float) / np.prod(below, axis=0, dtype=float),
        float(min(threshold, Fraction(1 << 99))),
    )
    result = ratio >= bound
    near = np.flatnonzero(np.abs(ratio - bound) <= 1e-12 * bound)
    if len(near):
        factors = np.array([factor[near] for factor in above + below])
        small = int(factors.max()) ** len(above) * max(threshold.numerator, threshold.denominator) < 1 << 63
        factors = factors if small else factors.astype(object)
        top, bottom = factors[: len(above)].prod(axis=0), factors[len(above) :].prod(axis=0)
        result[near] = top * threshold.denominator >= bottom * threshold.numerator
    return result
