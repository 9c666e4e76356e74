"""Noticing, in C1, frequent items that are also spelled in another case or with other spaces."""

import itertools
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import to_arrow, true_at
from ..runtime.tables import Folder, Parts
from ..sources.chunk import Source
from ..sources.values import folded

_SHOWN = 3
_MOST_SEARCHED = 500_000  # entries of C1, beside the frequent items


def twins_note(source: Source, frequent: pa.Array, folder: Folder, counted: Parts) -> list[str]:
    """A note that names the twins of the commonest of these items, if they have any."""
    if source.item_type != pa.string() or source.fold_case or not len(frequent):
        return []
    if not true_at(pc.match_substring_regex(frequent, r"[\pL\s]")).any():
        return []
    keys, twins = folded(frequent), set[tuple[int, str]]()
    for values in itertools.chain([frequent], _first_values(folder, counted)):
        ranks = pc.index_in(folded(values), keys)
        for place in np.flatnonzero(true_at(pc.not_equal(frequent.take(ranks), values)))[:1000]:
            twins.add((ranks[place].as_py(), values[place].as_py()))
    if not twins:
        return []
    first = sorted(twins)[:_SHOWN]
    names = frequent.take(to_arrow(np.array([rank for rank, _ in first]))).to_pylist()
    pairs = "; ".join(f"{name!r} and {twin!r}" for name, (_, twin) in zip(names, first, strict=True))
    return [f"Some items differ only in case or spacing ({pairs}); to count them as one, add --fold-case."]


def _first_values(folder: Folder, counted: Parts) -> Iterable[pa.Array]:
    """The first values of C1, a batch at a time."""
    left = _MOST_SEARCHED
    for batch in folder.read(counted):
        yield batch["value"][:left]
        left -= batch.num_rows
        if left <= 0:
            return
