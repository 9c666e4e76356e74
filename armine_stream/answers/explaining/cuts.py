"""Choosing where to cut numeric columns, among the cuts of their grids."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...base.arrays import string, to_numpy
from ...runtime.job import Job
from ...sources.chunk import Chunk
from ..measures import measure
from .picking import Pick
from .sides import NO_NUMBER, Cut, Cuts, Sides, by_column

_FIRST_CUTS = 24  # in all the columns together, since the combinations grow with their cube
_MOST_FIRST_CUTS = 6  # in one column


class _Profile(NamedTuple):
    """A column, among the baskets that hold some items and none of some combinations."""

    column: str
    size: int  # its number of cells
    items: Sequence[str] = ()
    aside: Sequence[Sequence[str]] = ()


def first_cuts(job: Job, sides: Sides) -> Cuts:
    """A few cuts for each column: the most telling one, and then those that halve the targets between the others."""
    if not sides.grids or not 0 < sides.targets < sides.baskets:
        return {}
    each = min(max(1, _FIRST_CUTS // len(sides.grids)), _MOST_FIRST_CUTS)
    profiles = [_Profile(name, len(grid.texts) + 1) for name, grid in sides.grids.items()]
    cuts = {}
    for profile, counts in zip(profiles, _counted(job, sides, profiles), strict=True):
        cuts[profile.column] = _spread(counts[:, :-1].cumsum(1), each)
    return cuts


def refined_cuts(job: Job, sides: Sides, picks: list[Pick], names: pa.Array) -> Cuts | None:
    """The picks' cuts, each moved to where it tells most on what earlier picks leave; None if none moves."""
    meanings, combinations = sides.meanings, [[names[code].as_py() for code in pick.codes] for pick in picks]
    cuts, profiles = [], []
    for number, items in enumerate(combinations):
        for item in (item for item in items if item in meanings):
            cuts.append(meanings[item])
            column, rest = cuts[-1].column, [other for other in items if other != item]
            profiles.append(_Profile(column, len(sides.grids[column].texts) + 1, rest, combinations[:number]))
    moved = [_moved(*each) for each in zip(cuts, _counted(job, sides, profiles), strict=True)] if cuts else []
    return None if moved == cuts else by_column(moved)


def _spread(up_to: np.ndarray, number: int) -> list[int]:
    """So many cuts, given how many other baskets and targets lie up to each cell."""
    others, targets = up_to
    telling = _g_squared(targets[:-1], (others + targets)[:-1], targets[-1], others[-1] + targets[-1])
    ends = [-1, int(np.abs(telling).argmax()), len(targets) - 1]
    while len(ends) - 2 < number:
        reached = np.where(np.array(ends) < 0, 0, targets[ends])
        stretch = int((np.diff(reached) * (np.diff(ends) > 1)).argmax())
        if ends[stretch + 1] - ends[stretch] < 2:
            break
        middle = targets.searchsorted((reached[stretch] + reached[stretch + 1]) / 2)
        ends.insert(stretch + 1, int(np.clip(middle, ends[stretch] + 1, ends[stretch + 1] - 1)))
    return ends[1:-1]


def _moved(cut: Cut, counts: np.ndarray) -> Cut:
    """The cut at which its combination has the highest `g_squared`, given its profile's counts."""
    up_to, left = counts[:, :-1].cumsum(1), counts.sum(1)
    others, targets = (up_to[:, -1:] - up_to if cut.above else up_to)[:, :-1]
    values = _g_squared(targets, others + targets, left[1], left.sum())
    best = np.flatnonzero(values == values.max())
    return cut if cut.place in best else cut._replace(place=int(best[len(best) // 2]))


def _g_squared(both: np.ndarray, left: np.ndarray, targets: int, baskets: int) -> np.ndarray:
    return np.nan_to_num(to_numpy(measure("g_squared", both, left, np.full(len(both), targets), baskets)))


def _counted(job: Job, sides: Sides, profiles: list[_Profile]) -> list[np.ndarray]:
    """For each profile, the other baskets and the targets in each cell; and last, those that are elsewhere."""
    counts = sides.summed(job, "choosing cuts", partial(_count, profiles))
    return np.split(counts, np.cumsum([profile.size + 1 for profile in profiles])[:-1], axis=1)


def _count(profiles: list[_Profile], chunk: Chunk) -> np.ndarray:
    """One chunk's part of `_counted`, end to end."""
    holding = {}
    for item in {item for each in profiles for items in (each.items, *each.aside) for item in items}:
        holding[item] = (
            chunk.baskets.count_where(chunk.baskets.codes == pc.index(chunk.values, string(item)).as_py()) > 0
        )
    counts, everyone = [], np.ones(chunk.baskets.rows, bool)
    for column, size, items, aside in profiles:
        inside, *taken = (np.all([everyone, *map(holding.__getitem__, each)], axis=0) for each in (items, *aside))
        cells = to_numpy(chunk.carried[column])
        cells = np.where(inside & (cells != NO_NUMBER), cells, size)
        counts.append(np.bincount(cells[~np.any([~everyone, *taken], axis=0)], minlength=size + 1))
    return chunk.weight * np.concatenate(counts)
