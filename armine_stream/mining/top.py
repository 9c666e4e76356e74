"""Floors for `--top`. The K-th best of any K wanted itemsets is one that the true first K reach."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, concat, offsets_of, to_arrow, to_numpy
from ..base.lists import Lists
from ..base.order import order_of
from ..base.records import of_lists
from ..options import Threshold
from ..runtime.activity import Activity
from ..runtime.counter import merged
from ..runtime.job import Job
from ..runtime.sorting import Range, sorted_batches
from ..runtime.tables import Parts, by_partition, rows_of
from ..runtime.workdir import Outcome, Workdir
from ..sources.chunk import Chunk, Source
from ..sources.values import encode
from .families import FamilyOrder, counts_of, itemsets_of
from .floors import Best, Floor
from .planning import MiningPlan
from .ranking import Items
from .scanning import Run
from .trees.tree import Tree, counted_trees, rarest_first

if TYPE_CHECKING:
    from .armine import Mined

Miner = Callable[[Job, Source, MiningPlan], "Mined"]


class Sampler:
    """Keeps a random share of the baskets, and halves that share whenever they pass `items` items."""

    def __init__(self, items: int) -> None:
        self.batches: list[pa.RecordBatch] = []
        self._limit, self._share = 8 * items, 1.0
        self._random = np.random.default_rng(0)

    def add(self, chunk: Chunk) -> None:
        picked = np.flatnonzero(self._random.random(chunk.baskets.rows) < self._share)
        self.batches.append(batch_of(basket=chunk.baskets.take(picked).decoded(chunk.values)))
        while sum(batch.nbytes for batch in self.batches) > self._limit:
            held = concat(self.batches)
            self.batches, self._share = [held.filter(to_arrow(self._random.random(len(held)) < 0.5))], self._share / 2


def from_items(job: Job, counted: Parts, top: int, floor: Floor) -> Floor:
    """The floor that the K commonest items of C1 set."""
    best = Best(top, floor)
    for parts in by_partition(counted).values():
        for _, counts in merged(job.folder, parts, job.budget):
            best.add(counts, 1)
    return best.floor


@dataclass
class _SampleSplit:
    chunk: Chunk
    size: int = 0

    def pieces(self) -> Generator[Callable[[], Chunk], None, None]:
        yield lambda: self.chunk


def from_sample(run: Run, sample: Parts, floor: Floor, mine: Miner) -> tuple[Floor, pa.Array | None]:
    """A first, low floor; and the sample's K best itemsets as lists of values, the probes, for scan 2 to count.

    The sample is mined at ever lower counts until it gives K itemsets. A count there is at most the true one.
    """
    job, top = run.job, run.plan.stored.top
    if not sample or not top or top > job.budget.chunk:
        return floor, None
    baskets = job.folder.load(sample)["basket"]
    codes, values = encode(baskets.values)
    chunk = Chunk(Lists(offsets_of(baskets), codes), values)
    in_memory = Source([_SampleSplit(chunk)], Chunk._make, run.source.item_type, "sample")
    local = replace(job, workdir=Workdir(job.scratch), workers=job.threads, progress=False)
    plan = replace(run.plan, strategy="auto", samples=False)
    count = int(np.bincount(codes, minlength=1).max())
    while count > floor.least:
        count = max(floor.least, count // 4)
        with Activity().current():
            mined = mine(local, in_memory, replace(plan, threshold=Threshold(mincount=count)))
        if mined.l1.items and rows_of(mined.lk.store) >= top:
            best = concat(list(sorted_batches(local, Range.of(mined.lk.store), FamilyOrder(), top)))
            return Floor(int(counts_of(best)[-1])), itemsets_of(best).decoded(mined.l1.items.in_order)
    return floor, None


def probe_trees(job: Job, items: Items, probes: pa.Array | None) -> Outcome:
    """The table `probes`: those itemsets as a tree of ranks."""
    if probes is None:
        return Outcome()
    itemsets = rarest_first(Lists(offsets_of(probes), items.ranks(probes.values)))
    tree, nodes = Tree.of_itemsets(itemsets.take(order_of(of_lists(itemsets, 4))))
    candidate = np.zeros(len(tree.items), bool)
    candidate[nodes] = True
    return Outcome({"probes": job.folder.write("probes", [tree.to_batch(candidate)])})


def from_probes(job: Job, trees: Parts, counts: Parts, top: int, floor: Floor) -> Floor:
    """The floor that the probes set, once scan 2 has their true counts."""
    best = Best(top, floor)
    for part in trees:
        for batch, totals in counted_trees(job.folder, part, counts):
            candidate = to_numpy(batch["candidate"])
            best.add(totals[candidate], to_numpy(batch["length"])[candidate])
    return best.floor
