"""The targets and the other baskets as two spools, in which a number is its place on its column's grid of cuts."""

import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...base.arrays import strings, to_arrow, to_numpy
from ...base.lists import Lists
from ...mining.count_items import scan_items
from ...runtime.counter import merged
from ...runtime.job import Job
from ...runtime.summing import summed_over
from ...runtime.tables import Folder, Parts, by_partition
from ...runtime.workdir import Outcome
from ...runtime.workers import Split
from ...sources.chunk import Chunk, Source
from ...sources.histograms import Histogram, histograms
from ...sources.shaping.binning import Edges, ItemTable
from ...sources.shaping.carrying import NUMBERS, TARGET
from ...sources.shaping.decoding import Shaper
from ...sources.shaping.layouts import attribute_items
from ...sources.shaping.numbers import FEW_VALUES, edges_below, numbers_in, roundest
from ...sources.spool import SpoolWriter, splits_of, unpack

_MOST_CODES = 256  # a column of no more whole numbers may hold codes, so its values are items too; and all are cuts
_STEPS = 64  # of a grid, for each factor of e in the odds of being below a cut

Cuts = Mapping[str, Sequence[int]]  # for some columns, ascending places on their grids


class Cut(NamedTuple):
    """What an item such as heat>200 says."""

    column: str
    place: int  # on the column's grid
    above: bool


@dataclass(frozen=True)
class Sides:
    """All the baskets. In a spool, a number is its cell: its `edges_below` on its column's grid."""

    spools: tuple[Sequence[Split], Sequence[Split]]  # of the other baskets, and of the targets
    baskets: int
    targets: int
    grids: Mapping[str, Edges]
    spell: Callable[[pa.Array], pa.Array]  # from the name of a cut's item to the item
    cuts: Cuts = field(default_factory=dict)

    def cut_at(self, cuts: Cuts) -> Sides:
        return replace(self, cuts=cuts)

    def source(self, of_targets: bool) -> Source:
        """One side's baskets, with the items of the present cuts."""
        tables = {name: self.grids[name].cut_items(places) for name, places in self.cuts.items()}
        convert = partial(
            _with_cuts, {name: ItemTable(codes, self.spell(names)) for name, (codes, names) in tables.items()}
        )
        return Source(self.spools[of_targets], convert, pa.string(), "", fold_case=True)  # so no twins are looked for

    @property
    def meanings(self) -> dict[str, Cut]:
        """The items of the present cuts."""
        return {
            item: Cut(name, places[position // 2], bool(position % 2))
            for name, places in self.cuts.items()
            for position, item in enumerate(self.spell(strings(self.grids[name].only(places).cut_names)).to_pylist())
        }

    def without_places(self, items: Iterable[str]) -> list[object]:
        """The items, but for those of cuts only their column and direction."""
        meanings = self.meanings
        return [meanings[item]._replace(place=0) if item in meanings else item for item in items]

    def edges_of(self, items: Collection[str]) -> list[Edges]:
        """The cuts that some items stand for."""
        used = [cut for item, cut in self.meanings.items() if item in items]
        return [self.grids[name].only(places) for name, places in by_column(used).items()]

    def possible_items(self, job: Job, min_count: int) -> int:
        """How many items an explanation could have been made of, whichever baskets were the targets."""
        counted = scan_items(job, Source([*self.spools[0], *self.spools[1]], unpack, pa.string(), ""))["C1"]
        pieces = (
            counts for parts in by_partition(counted).values() for _, counts in merged(job.folder, parts, job.budget)
        )
        frequent = sum(int(np.count_nonzero(counts >= min_count)) for counts in pieces)
        job.folder.remove(counted)
        return frequent + sum(2 * len(grid.texts) for grid in self.grids.values())

    def summed(self, job: Job, title: str, count: Callable[[Chunk], np.ndarray]) -> np.ndarray:
        """For the other baskets and for the targets, the sum of what a function counts in each chunk."""
        sources = self.source(False), self.source(True)
        return np.stack([summed_over(job, title, each.splits, each.convert, count) for each in sources])


def by_column(cuts: Iterable[Cut]) -> Cuts:
    places: dict[str, set[int]] = {}
    for cut in cuts:
        places.setdefault(cut.column, set()).add(cut.place)
    return {name: sorted(places[name]) for name in sorted(places)}


def divided(job: Job, source: Source, spool: Parts, decimal: str) -> Sides:
    """The sides of a source's spool, whose chunks carry their targets and the cells of the numeric columns."""
    splits = splits_of(job.folder, spool)
    found = histograms(job, splits, source.cut, decimal)
    grids = {name: _grid(name, each) for name, each in found.items() if len(each.keys) > FEW_VALUES}
    coded = {name for name, each in found.items() if name not in grids or _may_be_codes(each)}
    shaper = source.shaper or Shaper(pa.string())
    both = job.read(
        "dividing", splits, unpack, _divide, job.scratch, job.budget.chunk, source.cut, grids, coded, decimal, shaper
    )
    job.workdir.discard(spool)
    spools = splits_of(job.scratch, both["others"]), splits_of(job.scratch, both["targets"])
    return Sides(spools, both.totals["all"], both.totals["met"], grids, shaper.spelled)


def _may_be_codes(histogram: Histogram) -> bool:
    return not histogram.shift and len(histogram.keys) <= _MOST_CODES and not (histogram.lows % 1).any()


def _grid(column: str, histogram: Histogram) -> Edges:
    """The cuts that may be chosen, which are closer together towards the ends. Each is the roundest in its stretch."""
    cells, total = np.arange(len(histogram.keys)), int(histogram.counts.sum())
    if len(cells) > _MOST_CODES:
        below = total / (1 + np.exp(np.arange(np.log(total), -np.log(total), -1 / _STEPS)))
        cells = np.unique(np.append(histogram.counts.cumsum().searchsorted(below), cells[-1]))
    lows = histogram.lows[cells].tolist()
    return Edges(column, [roundest(low, high) for low, high in itertools.pairwise(lows) if low < high])


def _divide(
    chunks: Iterable[Chunk],
    folder: Folder,
    least: int,
    columns: Sequence[str],
    grids: Mapping[str, Edges],
    coded: Collection[str],
    decimal: str,
    shaper: Shaper,
) -> Outcome:
    """One task's part of the two spools. The cells of `coded` columns become items, as do words in the others."""
    writers, totals = [SpoolWriter(folder, side, least) for side in ("others", "targets")], {"all": 0, "met": 0}
    cuts = {name: grid.numbers for name, grid in grids.items()}
    for chunk in chunks:
        added, carried, rows = list[tuple[Lists, pa.Array]](), {}, chunk.baskets.rows
        for name in columns:
            cells = chunk.carried[NUMBERS + name]
            if name in grids:
                numbers = numbers_in(cells, decimal)
                carried[name] = to_arrow(edges_below(numbers, cuts[name], or_equal=False))
                cells = cells if name in coded else cells.take(to_arrow(np.arange(rows), np.isnan(numbers)))
            if cells.null_count < rows:
                added.append(attribute_items([name], [([0], cells)], rows))
        met = to_numpy(chunk.carried[TARGET])
        chunk = shaper.with_more(chunk._replace(carried=carried), added)
        for writer, flags in zip(writers, (~met, met), strict=True):
            writer.add(chunk.take(np.flatnonzero(flags)))
        totals["all"] += chunk.weight * rows
        totals["met"] += chunk.weight * int(np.count_nonzero(met))
    return Outcome.sum([*(writer.close() for writer in writers), Outcome(totals=totals)])


def _with_cuts(tables: Mapping[str, ItemTable], batch: pa.RecordBatch) -> Chunk:
    """A spool's chunk with the items of some cuts."""
    chunk = unpack(batch)
    return chunk.plus([table.at(to_numpy(chunk.carried[name])) for name, table in tables.items()])
