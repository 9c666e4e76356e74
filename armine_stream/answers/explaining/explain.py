"""The steps of `explain`. The source is read once, and all the rest is counted on a spool of it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...base.arrays import batch_of, offsets_from, strings, to_arrow
from ...base.lists import Lists
from ...mining.planning import UNBOUNDED, UNLIMITED
from ...mining.scanning import scan
from ...options import Reading, Selection, Threshold
from ...results.columns import conform
from ...runtime.job import Job
from ...runtime.workdir import Workdir
from ...sources.chunk import Source
from ...sources.rows import listed
from ...sources.shaping.binning import Edges
from ...sources.spool import write_spool
from ..rendering import RULE_COUNTS, Renderer
from .combinations import Question, significant_combinations
from .cuts import first_cuts, refined_cuts
from .picking import Pick, picked
from .sides import Sides, divided

_MOST_REFINEMENTS = 3


class Explanation(NamedTuple):
    picks: list[Pick]
    names: pa.Array  # the items by code
    cuts: list[Edges]  # that the picks use
    numeric: list[str]  # the columns that could have been cut
    target: str
    baskets: int
    targets: int
    min_count: int
    totals: dict[str, int]  # of the scan

    def rows(self, source: Source, measures: Sequence[str]) -> pa.RecordBatch:
        """The picks as rules whose consequent is the target, with their `coverage`."""
        values = pa.concat_arrays([self.names, strings([self.target])])
        labels = pa.concat_arrays([source.labels(self.names), pa.nulls(1, pa.string())]) if source.labels else None
        renderer = Renderer("rules", values, labels, self.baskets, measures)
        both, left, new = np.array([pick[1:] for pick in self.picks], np.int64).reshape(-1, 3).T
        codes = np.array([code for pick in self.picks for code in pick.codes], np.uint32)
        rules = batch_of(
            antecedent=Lists(offsets_from(np.array([len(pick.codes) for pick in self.picks])), codes).to_arrow(),
            consequent=Lists.from_matrix(np.full((len(both), 1), len(self.names))).to_arrow(),
            **dict(zip(RULE_COUNTS, (both, left, np.full(len(both), self.targets)), strict=True)),
        )
        rows = conform(renderer(rules), renderer.schema)
        return rows.add_column(5 + len(measures), "coverage", to_arrow(new.cumsum() / max(1, self.targets)))

    @property
    def notes(self) -> list[str]:
        """For the summary: which columns were taken for numbers, and the outcome."""
        return [*([f"Tried cuts of {listed(self.numeric, 12)}."] if self.numeric else []), self._outcome]

    @property
    def _outcome(self) -> str:
        if not 0 < self.targets < self.baskets:
            return f"Nothing stands out, since {'every' if self.targets else 'no'} basket meets --target."
        met = f"{self.targets:,} of the {self.baskets:,} baskets meet --target."
        return met if self.picks else f"{met} Nothing stands out: no combination goes with it more than chance would."


def explanation(
    job: Job, source: Source, reading: Reading, threshold: Threshold, wanted: Selection, alpha: float
) -> Explanation:
    """The combinations that account for a source's targets, in the order in which they were picked.

    A first round has a few cuts for each numeric column. The cuts of its picks are then moved to where they tell most,
    and the next round has only those. So the last round is the definition, for the cuts that it has.
    """
    spooled = job.workdir.step("scan 1", lambda: scan(job, source, 1, "baskets", write_spool, job.folder))
    sides = divided(job, source, spooled["spool"], reading.decimal)
    job = replace(job, workdir=Workdir(job.scratch))  # nothing later is a scan of the source, or a step to resume from
    min_count = threshold.min_count(sides.targets)
    question = Question(min_count, wanted.maxlen or UNBOUNDED, alpha, sides.possible_items(job, min_count))
    picks, names = list[Pick](), pa.nulls(0, pa.string())
    if 0 < sides.targets < sides.baskets:
        sides = sides.cut_at(first_cuts(job, sides))
        picks, names = _picked_at(job, sides, question, wanted.top or UNLIMITED)
    refined = list[object]()  # the picks of each round, but for where they cut
    while len(refined) < _MOST_REFINEMENTS and (shapes := _shapes(sides, picks, names)) not in refined:
        refined.append(shapes)
        if (cuts := refined_cuts(job, sides, picks, names)) is not None:
            sides = sides.cut_at(cuts)
            picks, names = _picked_at(job, sides, question, wanted.top or UNLIMITED)
    edges = sides.edges_of({names[code].as_py() for pick in picks for code in pick.codes})
    return Explanation(
        picks,
        names,
        edges,
        [*sides.grids],
        str(reading.target),
        sides.baskets,
        sides.targets,
        min_count,
        spooled.totals,
    )


def _shapes(sides: Sides, picks: list[Pick], names: pa.Array) -> list[set[object]]:
    return [set(sides.without_places([names[code].as_py() for code in pick.codes])) for pick in picks]


def _picked_at(job: Job, sides: Sides, question: Question, top: int) -> tuple[list[Pick], pa.Array]:
    """The picks under the sides' present cuts, and the names of the items by code."""
    found = significant_combinations(job, sides, question)
    return ([], pa.nulls(0, pa.string())) if found is None else (picked(job, sides, found, top), found.items.in_order)
