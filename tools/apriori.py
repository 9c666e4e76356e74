"""Level-wise Apriori (Agrawal and Srikant, 1994), on armine-stream's own reader and counting kernels.

The two miners then differ only in where candidates come from and in how many scans count them. The itemsets of a
level are the rows of a matrix of ranks, each row falling and the rows in order, as the prefix trees want them.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np
import pyarrow as pa

from armine_stream.base.arrays import to_numpy
from armine_stream.base.lists import Lists
from armine_stream.mining import count_pairs
from armine_stream.mining.count_items import frequent_items, scan_items
from armine_stream.mining.pair_counter import PairCounter, split_pairs
from armine_stream.mining.planning import Goal
from armine_stream.mining.ranking import Items
from armine_stream.mining.scanning import scan
from armine_stream.mining.trees.counting import TreeCounter
from armine_stream.mining.trees.tree import Tree, counted_trees
from armine_stream.options import Reading, Resources
from armine_stream.runtime.counter import keep_frequent
from armine_stream.runtime.job import Job, start
from armine_stream.runtime.tables import Parts, by_partition
from armine_stream.runtime.workdir import Outcome
from armine_stream.sources.chunk import Chunk, Source
from armine_stream.sources.opening import open_source


class Level(NamedTuple):
    itemsets: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True)
class Mined:
    values: pa.Array  # The item of each rank.
    levels: list[Level]
    scans: int

    def to_dict(self) -> dict[tuple[Any, ...], int]:
        values = self.values.to_pylist()
        return {
            tuple(sorted(values[rank] for rank in itemset)): count
            for level in self.levels
            for itemset, count in zip(level.itemsets.tolist(), level.counts.tolist(), strict=True)
        }


def apriori(inputs: Any, min_count: int, **resources: Any) -> Mined:
    """Every frequent itemset. Each level's candidates are held in memory, whatever the cap."""
    with start(Resources(**resources)) as job:
        source = open_source(job, inputs, Reading())
        items, _ = frequent_items(job, source, scan_items(job, source), min_count, Goal())
        if items is None:
            return Mined(pa.array([], source.item_type), [], job.scans)
        levels = [Level(np.arange(len(items), dtype=np.uint32)[:, None], items.counts)]
        if len(items) > 1:
            levels.append(frequent_pairs(job, source, items, min_count))
        while len(candidates := next_candidates(levels[-1].itemsets)):
            counts = count_candidates(job, source, items, candidates)
            levels.append(Level(candidates[counts >= min_count], counts[counts >= min_count]))
        return Mined(items.values, [level for level in levels if len(level.counts)], job.scans)


def frequent_pairs(job: Job, source: Source, items: Items, min_count: int) -> Level:
    """Every pair is a candidate, so good implementations count them in a triangle, as AR-mine's scan 2 does."""
    counter = partial(PairCounter, job.folder, job.budget, items, 2 * job.workers.count)
    arguments = job.folder, job.budget, items, counter, []
    counted = scan(job, source, 2, "pairs", count_pairs.count_chunks, *arguments)
    tasks = {
        key: (job.folder, job.budget, parts, "L2", lambda _, counts: counts >= min_count)
        for key, parts in by_partition(counted["C2"]).items()
    }
    kept = job.each("L2", "pairs", keep_frequent, tasks)["L2"]
    if not kept:
        return Level(np.empty((0, 2), np.uint32), np.empty(0, np.int64))
    table = job.folder.load(kept).sort_by("value")
    return Level(np.column_stack(split_pairs(table["value"])), to_numpy(table["count"]))


def count_candidates(job: Job, source: Source, items: Items, candidates: np.ndarray) -> np.ndarray:
    length = candidates.shape[1]
    tree, nodes = Tree.of_itemsets(Lists.from_matrix(candidates))
    trees = job.folder.write("Ck", [tree.to_batch(tree.lengths == length)])
    used = np.bincount(tree.items, minlength=len(items)) > 0
    counted = scan(job, source, length, "candidates", count_chunks, job, items, used, trees, length)
    [(_, counts)] = counted_trees(job.folder, trees[0], counted["counts"])
    return counts[nodes]


def count_chunks(
    chunks: Iterable[Chunk], job: Job, items: Items, used: np.ndarray, trees: Parts, length: int
) -> Outcome:
    """Items in no candidate are dropped, and baskets that are then too short to hold one are passed over."""
    counter = TreeCounter(job.folder, job.budget, trees, len(items), least=length - 1)
    for block in (items.ranked(chunk, used) for chunk in chunks):
        counter.add_baskets(block)
    return Outcome({"counts": counter.close()})


@numba.njit(cache=True)
def next_candidates(frequent: np.ndarray) -> np.ndarray:
    """Apriori-gen: join the rows that differ only in their last item, and prune those with an infrequent subset.

    Dropping one place from a row's extensions gives subsets that are neighbours, in the extensions' own order, so
    each place takes one search and a merge, however many extensions there are.
    """
    rows, length = frequent.shape
    candidates, found = np.empty((rows, length + 1), np.uint32), 0
    prefix, alive = np.empty(length - 1, np.uint32), np.empty(rows, np.bool_)
    first_sibling = 0
    for row in range(rows):
        if compare(frequent, first_sibling, frequent[row, :-1]):
            first_sibling = row
        if first_sibling == row:
            continue
        alive[first_sibling:row] = True
        for dropped in range(length - 1):
            for place in range(length - 1):
                prefix[place] = frequent[row, place + (place >= dropped)]
            subset, end = bisect(frequent, prefix, 0), bisect(frequent, prefix, 1)
            for sibling in range(first_sibling, row):
                while subset < end and frequent[subset, -1] < frequent[sibling, -1]:
                    subset += 1
                alive[sibling] &= subset < end and frequent[subset, -1] == frequent[sibling, -1]
        if found + row - first_sibling > len(candidates):
            candidates = np.concatenate((candidates, np.empty_like(candidates)))
        for sibling in range(first_sibling, row):
            if alive[sibling]:
                for place in range(length):
                    candidates[found, place] = frequent[row, place]
                candidates[found, length] = frequent[sibling, -1]
                found += 1
    return candidates[:found]


@numba.njit(inline="always")
def compare(matrix: np.ndarray, row: int, prefix: np.ndarray) -> int:
    """-1, 0 or 1, as the row's start is below, equal to or above `prefix`."""
    order = 0
    for place in range(len(prefix)):
        if matrix[row, place] != prefix[place]:
            order = -1 if matrix[row, place] < prefix[place] else 1
            break
    return order


@numba.njit
def bisect(matrix: np.ndarray, prefix: np.ndarray, order: int) -> int:
    """The first row for which `compare` gives at least `order`."""
    low, high = 0, len(matrix)
    while low < high:
        middle = (low + high) // 2
        if compare(matrix, middle, prefix) < order:
            low = middle + 1
        else:
            high = middle
    return low
