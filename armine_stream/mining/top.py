"""Floors for `--top` with no threshold. The K-th best of any K wanted itemsets is one that the true first K reach."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import concat, offsets_of, to_numpy
from ..base.lists import Lists
from ..base.order import order_of
from ..options import Threshold
from ..runtime.activity import Activity
from ..runtime.budget import Budget
from ..runtime.counter import merged
from ..runtime.job import Job
from ..runtime.sorting import records_batch, records_in, sorted_records
from ..runtime.tables import Parts, by_partition, rows_of
from ..runtime.workdir import Outcome, Workdir
from ..sources.chunk import Chunk, Source
from ..sources.values import encode
from .candidates import Tree, counted_trees, rarest_first
from .items import Items
from .store import HEADER, Best, Floor, Goal, counts_of


def sample_size(budget: Budget, goal: Goal) -> int:
    """The items to sample in scan 1: none if single items are wanted, since their counts give a floor."""
    return 2 * budget.chunk if goal.top and (goal.minlen > 1 or goal.contains) else 0


def from_items(job: Job, counted: Parts, top: int, floor: Floor) -> Floor:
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


def from_sample(
    job: Job, source: Source, sample: Parts, goal: Goal, floor: Floor, mine: Callable[..., Any]
) -> tuple[Floor, pa.Array | None]:
    """Mines the sample at ever lower counts until it gives K itemsets, as lists of values, for scan 2 to count.

    An itemset's count in the sample is at most its true one, so the K-th is a first, low floor.
    """
    assert goal.top
    if not sample or goal.top > job.budget.chunk:
        return floor, None
    baskets = job.folder.load(sample)["basket"]
    codes, values = encode(baskets.values)
    chunk = Chunk(Lists(offsets_of(baskets), codes), values)
    in_memory = Source([_SampleSplit(chunk)], Chunk._make, source.item_type, "sample")
    local = replace(job, workdir=Workdir(job.scratch), workers=job.threads, progress=False)
    count = int(np.bincount(codes, minlength=1).max())
    while count > floor.least:
        count = max(floor.least, count // 4)
        with Activity().current():
            mined = mine(local, in_memory, Threshold(mincount=count), goal, "auto", sampling=False)
        if rows_of(mined.store) >= goal.top:
            best = records_in(concat([records_batch(block) for block in sorted_records(local, mined.store, goal.top)]))
            return Floor(int(counts_of(best)[-1])), best.tails(HEADER).decoded(mined.items.in_order)
    return floor, None


def probe_trees(job: Job, items: Items, probes: pa.Array | None) -> Outcome:
    if probes is None:
        return Outcome()
    itemsets = rarest_first(Lists(offsets_of(probes), items.ranks(probes.values)))
    tree, nodes = Tree.of_itemsets(itemsets.take(order_of(itemsets)))
    candidate = np.zeros(len(tree.items), bool)
    candidate[nodes] = True
    return Outcome({"probes": job.folder.write("probes", [tree.to_batch(candidate)])})


def from_probes(job: Job, trees: Parts, counts: Parts, top: int, floor: Floor) -> Floor:
    best = Best(top, floor)
    for part in trees:
        for batch, totals in counted_trees(job.folder, part, counts):
            candidate = to_numpy(batch["candidate"])
            best.add(totals[candidate], to_numpy(batch["length"])[candidate])
    return best.floor
