"""Step 2, scan 2: count only the pairs of frequent items that occur (C2), and keep the frequent ones (L2)."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..base.arrays import to_numpy
from ..base.lists import Lists
from ..runtime.budget import Budget
from ..runtime.counter import keep_frequent
from ..runtime.tables import Folder, Parts, by_partition, partitions_for, rows_of
from ..runtime.workdir import Outcome
from ..sources.chunk import Chunk
from . import top
from .count_items import FrequentItems
from .floors import Best, Floor
from .pair_counter import PairCounter, likely_bytes, split_pairs
from .planning import Goal, Kind
from .ranking import Items
from .scanning import Run
from .trees.counting import TreeCounter


class FrequentPairs(NamedTuple):
    table: Parts  # L2
    floor: Floor  # which under `--top` the pairs have raised
    counted: dict[int, int]  # the size of C2 by its length, unless the scan was left out


def count_pairs(run: Run, l1: FrequentItems) -> FrequentPairs:
    """The pairs that reach the floor. If none can, there is no scan."""
    items, least = l1.items, l1.floor.count_for(2)
    if items is None or longest_possible(run, l1) < 2 or items.counts[1] < least:
        return FrequentPairs((), l1.floor, {})
    run, job, goal = run.above(l1.floor), run.job, run.plan.searched
    occurring = sum(length * length * baskets for length, baskets in l1.lengths.items()) // 2
    size = likely_bytes(job.budget, len(items), occurring)
    partitions = partitions_for(size, job.budget.partition, 2 * job.workers.count)
    probes = run.step("probes", lambda: top.probe_trees(job, items, l1.probes))["probes"]
    c2 = run.scan_again(2, "pairs", l1.scanned, count_chunks, job.folder, job.budget, items, partitions, probes)
    tasks = {key: (job.folder, job.budget, parts, "L2", least) for key, parts in by_partition(c2["C2"]).items()}
    l2 = job.each(run.name("L2"), keep_frequent, tasks)
    job.workdir.discard(c2["C2"])
    floor = l1.floor
    if goal.top:
        floor = _floor_of_short_itemsets(run, items, l2["L2"], floor)
        floor = top.from_probes(job, probes, c2["counts"], goal.top, floor)
    elif _stores_every_pair(goal) and rows_of(l2["L2"]) > goal.limit:
        raise goal.overrun()
    return FrequentPairs(l2["L2"], floor, {2: l2.totals.get("distinct", 0)})


def longest_possible(run: Run, l1: FrequentItems) -> int:
    """A bound on the length of the itemsets that need counting, from the goal, the baskets and L1."""
    return min(run.plan.searched.shape.reach, max(l1.lengths, default=0), len(l1.items or ()))


def short_itemsets(folder: Folder, items: Items, pairs: Parts, chunk: int) -> Iterator[tuple[Lists, np.ndarray]]:
    """L1 and L2 as lists of ranks with their counts, a chunk at a time."""
    yield Lists.from_matrix(np.arange(len(items))[:, None]), items.counts
    for batch in folder.read(pairs):
        for start in range(0, batch.num_rows, chunk):
            some = batch.slice(start, chunk)
            yield Lists.from_matrix(np.column_stack(split_pairs(some["value"]))), to_numpy(some["count"])


def count_chunks(
    chunks: Iterable[Chunk], folder: Folder, budget: Budget, items: Items, partitions: int, trees: Parts
) -> Outcome:
    """One task's part of C2, and its counts for any `trees`, from which `--top` takes a floor."""
    pairs = PairCounter(folder, budget, len(items), partitions)
    extra = TreeCounter(folder, budget, trees, len(items), least=0) if trees else None
    baskets = 0
    for chunk in chunks:
        ranked = items.ranked(chunk)
        pairs.add(ranked)
        baskets += ranked.rows
        if extra:
            extra.add_baskets(ranked)
    return Outcome({"C2": pairs.close(), "counts": extra.close() if extra else []}, {"baskets": baskets})


def _floor_of_short_itemsets(run: Run, items: Items, pairs: Parts, floor: Floor) -> Floor:
    """The floor that the K best wanted items and pairs set."""
    goal = run.plan.searched
    best, required = Best(goal.top, floor), items.required_ranks(goal.contains)
    for itemsets, counts in short_itemsets(run.job.folder, items, pairs, run.job.budget.chunk):
        wanted = goal.admits(itemsets, required)
        best.add(counts[wanted], itemsets.lengths[wanted])
    return best.floor


def _stores_every_pair(goal: Goal) -> bool:
    return goal.shape.kind == Kind.ALL and goal.shape.minlen <= 2 and not goal.contains
