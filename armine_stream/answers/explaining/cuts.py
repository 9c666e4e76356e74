"""Choosing where to cut numeric columns, among the cuts of their grids."""

import itertools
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
from .sides import Cut, Cuts, Sides, by_column

# The combinations grow with the cube of the cuts, so a first round has few.
_FURTHER_CUTS = 8  # beyond each column's own
_FEW_COLUMNS = 6
_TELLING = 25  # a `g_squared` that chance hardly gives, even to the best of a grid's cuts


class _Profile(NamedTuple):
    """A column, among the baskets that hold some items and none of some combinations."""

    column: str
    size: int  # its number of cells
    items: Sequence[str] = ()
    aside: Sequence[Sequence[str]] = ()


class _Split(NamedTuple):
    """The most telling cut of a stretch of a column's cells."""

    g_squared: float
    cut: Cut


def first_cuts(job: Job, sides: Sides) -> Cuts:
    """Each column's most telling cut, and the few that tell most beside those. A few columns are also cut in half."""
    profiles = [_Profile(name, len(grid.texts) + 1) for name, grid in sides.grids.items()]
    counts = {each.column: cells[:, :-1] for each, cells in zip(profiles, _counted(job, sides, profiles), strict=True)}
    cuts = [_split(name, cells).cut for name, cells in counts.items()]
    while counts and len(cuts) < len(counts) + _FURTHER_CUTS:
        ends = {
            name: [0, *(place + 1 for place in places), counts[name].shape[1]]
            for name, places in by_column(cuts).items()
        }
        best = max(_split(name, counts[name], *stretch) for name in ends for stretch in itertools.pairwise(ends[name]))
        if best.g_squared < _TELLING:
            break
        cuts.append(best.cut)
    for name, (_, targets) in counts.items() if len(counts) <= _FEW_COLUMNS else ():
        cuts.append(Cut(name, int(targets[:-2].cumsum().searchsorted(targets.sum() / 2)), True))
    return by_column(cuts)


def refined_cuts(job: Job, sides: Sides, picks: list[Pick], names: pa.Array) -> Cuts | None:
    """The cuts for another round; None if the picks would get no others.

    A pick's cuts move to where they tell most on what earlier picks leave. It gains one that tells much within it.
    """
    meanings, combinations = sides.meanings, [[names[code].as_py() for code in pick.codes] for pick in picks]
    sizes = {name: len(grid.texts) + 1 for name, grid in sides.grids.items()}
    cuts, around, within = [], [], []
    for number, items in enumerate(combinations):
        within += [_Profile(name, size, items, combinations[:number]) for name, size in sizes.items()]
        for item in (item for item in items if item in meanings):
            cuts.append(cut := meanings[item])
            rest = [other for other in items if other != item]
            around.append(_Profile(cut.column, sizes[cut.column], rest, combinations[:number]))
    counts = _counted(job, sides, around + within)
    moved = [_moved(*each) for each in zip(cuts, counts, strict=False)]
    splits = [_split(each.column, cells[:, :-1]) for each, cells in zip(within, counts[len(around) :], strict=True)]
    gained = [split.cut for split in sorted(splits)[-_FURTHER_CUTS:] if split.g_squared >= _TELLING]
    return None if moved == cuts and not gained else by_column(moved + gained)


def _split(column: str, counts: np.ndarray, start: int = 0, stop: int | None = None) -> _Split:
    """The best split of a stretch of cells, given how many other baskets and targets each has."""
    others, targets = counts[:, start:stop].cumsum(1)
    values = np.abs(_g_squared(targets, others + targets, targets[-1], others[-1] + targets[-1]))
    best = _middle_of_best(values[:-1]) if len(values) > 1 else 0
    return _Split(float(values[best]), Cut(column, start + best, True))


def _middle_of_best(values: np.ndarray) -> int:
    """The place of the highest value. Cuts tie where no basket lies between them."""
    best = np.flatnonzero(values == values.max())
    return int(best[len(best) // 2])


def _moved(cut: Cut, counts: np.ndarray) -> Cut:
    """The cut at which its combination has the highest `g_squared`, given its profile's counts."""
    up_to, left = counts[:, :-1].cumsum(1), counts.sum(1)
    others, targets = (up_to[:, -1:] - up_to if cut.above else up_to)[:, :-1]
    values = _g_squared(targets, others + targets, left[1], left.sum())
    return cut if values[cut.place] == values.max() else cut._replace(place=_middle_of_best(values))


def _g_squared(both: np.ndarray, left: np.ndarray, targets: int, baskets: int) -> np.ndarray:
    return np.nan_to_num(to_numpy(measure("g_squared", both, left, np.full(len(both), targets), baskets)))


def _counted(job: Job, sides: Sides, profiles: list[_Profile]) -> list[np.ndarray]:
    """For each profile, the other baskets and the targets in each cell; and last, those that are elsewhere."""
    if not profiles:
        return []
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
        cells = np.where(inside, to_numpy(chunk.carried[column]), size)  # which is also the cell of no number
        counts.append(np.bincount(cells[~np.any([~everyone, *taken], axis=0)], minlength=size + 1))
    return chunk.weight * np.concatenate(counts)
