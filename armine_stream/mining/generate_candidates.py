"""Step 3, with no scan: generate C3, C4, ... from L2.

The class of an item is every itemset whose rarest item it is. A class's candidates are listed as a tree, by the
paper's join and prune (`_join_and_prune` in `trees/cliques.py`), unless they are so many that projecting costs less.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..base.arrays import runs, to_numpy
from ..base.vocabulary import partition_of
from ..runtime.job import Job
from ..runtime.tables import Parts, rows_of
from ..runtime.workdir import Outcome
from .assignment import Strategies, write_assignment
from .costs import check_disk, choose_strategies, fewest_rows, with_head
from .count_items import FrequentItems
from .count_pairs import FrequentPairs, longest_possible
from .planning import Goal, Kind, Shape
from .ranking import Items
from .rows import adjacency, widths_of
from .scanning import Run
from .trees.cliques import Graph, list_cliques


class Candidates(NamedTuple):
    """C3, C4, ... on disk: one assignment of all the classes, or if L2 outgrows memory, one for each range of them."""

    assignments: list[Outcome]
    goal: Goal  # the plan's `stored` if any class is projected, or else its `stored_by_trees`

    @property
    def projected_classes(self) -> int:
        return sum(each.totals["projected"] for each in self.assignments)

    @property
    def counted(self) -> dict[int, int]:
        """The number of listed candidates of each length."""
        totals = Outcome.sum(self.assignments).totals
        return {int(name[1:]): count for name, count in totals.items() if name.startswith("C")}


class _Edges(NamedTuple):
    """The pairs of L2 that can be part of a longer itemset, as the edges of a graph."""

    job: Job
    items: Items
    pairs: Parts
    min_count: int

    def read(self, both_ways: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of edges from the rarer item, or `both_ways` from either, with their counts."""
        for batch in self.job.folder.read(self.pairs):
            frequent = to_numpy(batch["count"]) >= self.min_count
            edges, counts = to_numpy(batch["value"]).view(np.uint64)[frequent], to_numpy(batch["count"])[frequent]
            yield edges, counts
            if both_ways:
                yield _reversed(edges), counts


def generate_candidates(run: Run, l1: FrequentItems, l2: FrequentPairs) -> Candidates:
    """Every itemset of three or more items whose pairs are all frequent, listed or left to projection."""
    plan = run.plan
    if l1.items is None or not l2.table or longest_possible(run, l1) < 3:
        return Candidates([], plan.stored_by_trees)
    run, shape = run.above(l1.floor, l2.floor), plan.searched
    edges = _Edges(run.job, l1.items, l2.table, l2.floor.count_for(3))
    with run.job.phase("generating candidates"):
        ranges = [] if plan.strategy == "candidates" else _class_ranges(edges, shape.kind)
        if len(ranges) > 1:
            parts = [run.step(f"classes {each}", partial(_project_range, edges, shape.kind, each)) for each in ranges]
            return Candidates(parts, plan.stored)
        whole = run.step("classes", partial(_assign_all, edges, shape, plan.strategy, l1.scanned))
    return Candidates([whole], plan.stored if whole.totals["projected"] else plan.stored_by_trees)


def _assign_all(pairs: _Edges, shape: Shape, strategy: str, baskets: int) -> Outcome:
    """The assignment of every class, with the trees of those that are listed."""
    job, items = pairs.job, pairs.items
    edges, volumes = _load(pairs)
    graph = Graph.of(adjacency(edges, len(items)))
    classes, columns = choose_strategies(job, graph, items.rows, shape.reach, strategy), graph.columns
    kind = shape.kind if len(classes.projected) else Kind.ALL
    if kind.judged_by_supersets:  # once one class is searched for these, all must be, each with all its neighbours
        columns = adjacency(np.concatenate([edges, _reversed(edges)]), len(items))
        classes = Strategies(projected=np.arange(len(items), dtype=np.uint32))
    del edges
    classes = with_head(classes, columns, items.rows, int(baskets * items.row_share))
    if not items.weighted:  # or the counts would say nothing sure about the rows
        rows = fewest_rows(graph, volumes, items.counts)[classes.projected]
        check_disk(job, int(8 * widths_of(columns)[classes.projected] @ rows))

    homes = partition_of(classes.listed, 2 * job.workers.count)

    def write_trees(partition: int) -> Outcome:
        return _write_trees(job, graph, classes.listed[homes == partition], shape.reach, partition)

    assignment = write_assignment(job, items, columns, classes, kind)
    return Outcome.sum([assignment, *job.threads.map(write_trees, np.unique(homes).tolist())])


def _load(pairs: _Edges) -> tuple[np.ndarray, np.ndarray]:
    """All the edges, and for each class the sum of its edges' counts."""
    kept, volumes = [np.zeros(0, np.uint64)], np.zeros(len(pairs.items))
    for edges, counts in pairs.read(both_ways=False):
        kept.append(edges)
        volumes += np.bincount(_owners(edges), counts, len(pairs.items))
        pairs.job.budget.check_edges(sum(map(len, kept)), "use --strategy auto")
    return np.concatenate(kept), volumes


def _write_trees(job: Job, graph: Graph, classes: np.ndarray, maxlen: int, partition: int) -> Outcome:
    """One partition of the table Ck, with its number of candidates of each length."""
    writer, by_length = job.folder.writer("Ck"), np.zeros(64, np.int64)
    for batch in list_cliques(graph, classes, maxlen, job.budget.chunk // 2):
        writer.append(batch, partition)
        by_length += np.bincount(to_numpy(batch["length"])[to_numpy(batch["candidate"])], minlength=64)
    return Outcome({"Ck": writer.close()}, {f"C{length}": n for length, n in enumerate(by_length.tolist()) if n})


def _class_ranges(pairs: _Edges, kind: Kind) -> list[slice]:
    """Runs of classes whose columns fit in memory together: one run, unless L2 itself outgrows the cap."""
    room = pairs.job.budget.most_edges
    if rows_of(pairs.pairs) * (1 + kind.judged_by_supersets) <= room:  # those need each pair both ways
        return [slice(0, len(pairs.items))]
    degrees = np.zeros(len(pairs.items), np.int64)
    for edges, _ in pairs.read(kind.judged_by_supersets):
        degrees += np.bincount(_owners(edges), minlength=len(pairs.items))
    return list(runs(degrees, room))


def _project_range(pairs: _Edges, kind: Kind, classes: slice) -> Outcome:
    """The assignment of a run of classes. All are projected, since cliques need the other classes' pairs too."""
    kept = [
        edges[(_owners(edges) >= classes.start) & (_owners(edges) < classes.stop)]
        for edges, _ in pairs.read(kind.judged_by_supersets)
    ]
    columns = adjacency(np.concatenate(kept), len(pairs.items))
    projected = np.arange(classes.start, classes.stop, dtype=np.uint32)
    if not kind.judged_by_supersets:
        projected = projected[columns.lengths[classes] >= 2]
    return write_assignment(pairs.job, pairs.items, columns, Strategies(projected=projected), kind)


def _owners(edges: np.ndarray) -> np.ndarray:
    """The item that each edge starts from."""
    return edges.view(np.int64) >> 32


def _reversed(edges: np.ndarray) -> np.ndarray:
    return edges << 32 | edges >> 32
