"""A random sample of the baskets, kept during a scan and mined on its own afterwards."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..base.arrays import to_arrow
from ..base.lists import Lists
from ..errors import TooManyResults
from ..options import Threshold
from ..runtime.activity import Activity
from ..runtime.job import Job
from ..runtime.tables import Folder
from ..runtime.workdir import Outcome, Workdir
from ..sources.chunk import Chunk, Source
from ..sources.spool import splits_of, unpack, write_spool
from .planning import Goal, Kind, MiningPlan
lazy from .armine import Mined

Miner = Callable[[Job, Source, MiningPlan], "Mined"]


class Sampler:
    """Keeps a random share of the baskets, and lowers that share whenever they pass about so many items."""

    def __init__(self, items: int) -> None:
        self._limit, self._share = 4 * items, 1.0
        self._chunks: list[Chunk] = []
        self._random = np.random.default_rng(0)

    def add(self, chunk: Chunk) -> None:
        if self._limit:
            self._chunks.append(self._thinned(chunk, self._share))
            while sum(2 * each.baskets.codes.size + each.values.nbytes for each in self._chunks) > self._limit:
                thinned = (self._thinned(each, 0.7) for each in self._chunks)
                self._chunks, self._share = [each for each in thinned if each.baskets.rows], self._share * 0.7
            if len(self._chunks) > 96:  # there are at most 53 weights
                self._chunks = self._joined()

    def close(self, folder: Folder) -> Outcome:
        """The table `sample`, and the total `sampled`."""
        spooled = write_spool(self._joined(), folder, "sample")
        return Outcome(spooled.tables, {"sampled": spooled.totals["baskets"]})

    def _joined(self) -> list[Chunk]:
        weights = {each.weight for each in self._chunks}
        return [Chunk.joined([each for each in self._chunks if each.weight == weight]) for weight in weights]

    def _thinned(self, chunk: Chunk, share: float) -> Chunk:
        """A share of the chunk's baskets, with only the values that they use."""
        rows = chunk.baskets.rows
        baskets = chunk.baskets.take(
            self._random.choice(rows, self._random.binomial(rows, share), replace=False, shuffle=False)
        )
        used = np.bincount(baskets.codes, minlength=len(chunk.values)) > 0
        codes = (np.cumsum(used) - 1).astype(np.uint32)
        return Chunk(
            Lists(baskets.offsets, codes[baskets.codes]), chunk.values.filter(to_arrow(used)), weight=chunk.weight
        )


class Sample(NamedTuple):
    """What the samplers of one scan kept."""

    job: Job
    scanned: Outcome
    source: Source
    miner: Miner

    @property
    def baskets(self) -> int:
        return self.scanned.totals.get("sampled", 0)

    def mine(self, plan: MiningPlan, min_count: int) -> Mined:
        """The sample's itemsets under a plan. The job's figures and its work folder's steps take no notice."""
        job, plan = self.job, replace(plan, threshold=Threshold(mincount=min_count), strategy="auto", samples=False)
        source = Source(
            splits_of(job.folder, self.scanned["sample"]),
            unpack,
            self.source.item_type,
            "",
            ancestors=self.source.ancestors,
        )
        with Activity().current():
            return self.miner(
                replace(job, workdir=Workdir(job.scratch), workers=job.threads, progress=False), source, plan
            )

    def itemsets(self, goal: Goal, min_count: int) -> int | None:
        """How many itemsets of a goal the sample has; None if they pass its limit."""
        goal = replace(goal, families=goal.shape.kind == Kind.ALL, kept=False, rule_limit=None)
        plan = MiningPlan(Threshold(), "auto", wanted=goal, kinds=frozenset(), stored=goal, ordered=False)
        plan = plan.without_relatives() if self.source.ancestors else plan
        try:
            return sum(self.mine(plan, min_count).lk.by_length.values())
        except TooManyResults:
            return None
