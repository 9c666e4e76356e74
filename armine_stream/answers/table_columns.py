"""For `inspect`: the columns of a table whose cells make poor items, being numbers or ids. C1 shows which."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import string, to_arrow, to_numpy, true_at
from ..sources.guessing.names import is_id
from ..sources.shaping.numbers import FEW_VALUES, numbers_in

_MANY_ROWS = 1000  # among fewer, whole numbers may well be all different and still be measures


class Columns(NamedTuple):
    """The columns that are to be binned, and those to be ignored."""

    numeric: list[str]
    ids: list[str]

    @classmethod
    def of(cls, names: Sequence[str], tallies: np.ndarray) -> Columns:
        """The columns' verdicts, from the sum of their `tally`."""
        numeric, ids = [], []
        for place, (name, (distinct, cells, numbers, whole)) in enumerate(zip(names, tallies.T.tolist(), strict=True)):
            is_numeric, may_be_id = 10 * numbers >= 9 * distinct, is_id(name) or place == 0 or cells >= _MANY_ROWS
            if distinct <= FEW_VALUES:
                continue
            if (distinct == cells and whole == distinct and may_be_id) if is_numeric else 2 * distinct > cells:
                ids.append(name)
            elif is_numeric:
                numeric.append(name)
        return cls(numeric, ids)


def tally(prefixes: pa.Array, items: pa.Array, counts: np.ndarray, decimal: str) -> np.ndarray:
    """For each column, how many of these items are its own, in how many cells, and how many are numbers, and whole.

    `prefixes` are the columns' names as their items spell them.
    """
    if not len(prefixes) or not len(items):
        return np.zeros((4, len(prefixes)))
    halves = pc.split_pattern(pc.binary_join_element_wise(items, string(""), string("=")), "=", max_splits=1).flatten()
    names, cells = (halves.take(to_arrow(np.arange(half, len(halves), 2))) for half in (0, 1))
    columns, cells = pc.index_in(names, prefixes), pc.utf8_rtrim(cells, "=")
    numbers, known = numbers_in(cells, decimal), true_at(columns.is_valid())
    weights = np.ones(len(items)), counts, np.isfinite(numbers), numbers == np.round(numbers)
    return np.array([np.bincount(to_numpy(columns)[known], each[known], len(prefixes)) for each in weights])
