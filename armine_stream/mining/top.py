"""Floors for `--top`. The K-th best of any K wanted itemsets is one that the true first K reach."""

import numpy as np
import pyarrow as pa

from ..base.arrays import concat, offsets_of, to_numpy
from ..base.lists import Lists
from ..base.order import order_of
from ..base.records import of_lists
from ..runtime.counter import merged
from ..runtime.job import Job
from ..runtime.sorting import Range, sorted_batches
from ..runtime.tables import Parts, by_partition, rows_of
from ..runtime.workdir import Outcome
from .families import counts_of, itemsets_of
from .family_order import FamilyOrder
from .floors import Best, Floor
from .planning import MiningPlan
from .ranking import Items
from .sampling import Sample
from .trees.tree import Tree, counted_trees, rarest_first


def from_items(job: Job, counted: Parts, top: int, floor: Floor) -> Floor:
    """The floor that the K commonest items of C1 set."""
    best = Best(top, floor)
    for parts in by_partition(counted).values():
        for _, counts in merged(job.folder, parts, job.budget):
            best.add(counts, 1)
    return best.floor


def from_sample(sample: Sample, plan: MiningPlan, floor: Floor) -> tuple[Floor, pa.Array | None]:
    """A first, low floor; and the sample's K best itemsets as lists of values, the probes, for scan 2 to count.

    The sample is mined at ever lower counts until it gives K itemsets. A count there is at most the true one.
    """
    job, top, count = sample.job, plan.stored.top, sample.baskets
    while top and top <= job.budget.chunk and count > floor.least:
        count = max(floor.least, count // 4)
        mined = sample.mine(plan, count)
        if mined.l1.items and rows_of(mined.lk.store) >= top:
            best = concat(list(sorted_batches(job, Range.of(mined.lk.store), FamilyOrder(), top)))
            return Floor(int(counts_of(best)[-1])), itemsets_of(best).encoded(mined.l1.items.in_order)
    return floor, None


def probe_trees(job: Job, items: Items, probes: pa.Array | None) -> Outcome:
    """The table `probes`: those itemsets as a tree of ranks."""
    if probes is None:
        return Outcome()
    itemsets = rarest_first(
        Lists(offsets_of(probes), items.ranks(probes.values.dictionary)[to_numpy(probes.values.indices)])
    )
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
