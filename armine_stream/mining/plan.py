"""Between scans 2 and 3: the graph of L2, and the choice of a strategy for each class."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import pack, runs, to_numpy
from ..base.lists import Lists
from ..base.vocabulary import partition_of
from ..errors import ResourceError
from ..runtime.budget import MIB
from ..runtime.job import Job
from ..runtime.tables import Folder, Parts, partitions_for, rows_of
from ..runtime.workdir import Outcome
from .candidates import adjacency
from .cliques import ENDLESS, Graph, count_cliques, list_cliques
from .items import Items
from .store import ALL, CLOSED, Goal

HEAD_ITEMS = 64  # as many as one word holds

# Costs in rough nanoseconds. They choose a strategy, and never change a result.
_TO_LIST_A_CLIQUE = 60
_TO_VISIT_A_CLIQUE = 6  # for each buffer of rows
_TO_COUNT_64_ROWS = 0.5
_TO_PROJECT_A_ROW = 24  # and a third as much again for each further word
_TO_REREAD_A_ROW = 5  # of the head's table, which each of its classes reads
_UNNOTICED = 40e6  # what all the classes together may lose by keeping to the paper's path


class Plan:
    """What scan 3 does for each class. A worker gets it from its table, not from the client."""

    def __init__(self, folder: Folder, step: Outcome) -> None:
        self._arguments = folder, step
        arrays = {name: to_numpy(column.values) for name, column in _named(folder.load(step["plan"]))}
        self.columns = Lists(arrays["offsets"], arrays["columns"])
        self.listed, self.projected, self.head = arrays["listed"], arrays["projected"], arrays["head"]
        self.used = arrays["used"]  # which items scan 3 needs at all
        self.widths = _widths(self.columns)
        self.partitions, self.kind = step.totals["partitions"], step.totals["kind"]
        # A row of one column supports no itemset of three. Only condensed results need the counts of shorter ones.
        self.least = 2 if self.kind == ALL else 1
        self.trees: Parts = step["Ck"]
        self.candidates = {int(name[1:]): count for name, count in step.totals.items() if name.startswith("C")}

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, self._arguments

    def partition_of(self, classes: np.ndarray) -> np.ndarray:
        return partition_of(classes, self.partitions)


def make_plan(job: Job, items: Items, pairs: Parts, min_count: int, goal: Goal, strategy: str, baskets: int) -> Outcome:
    """Closed and maximal sets are searched for only if projection is needed anyway; else all are listed, and joined."""
    kept, volumes = [np.zeros(0, np.uint64)], np.zeros(len(items))
    for edges, counts in _edges(job, pairs, min_count, both_ways=False):
        kept.append(edges)
        volumes += np.bincount(_owners(edges), counts, len(items))
        job.budget.check_edges(sum(map(len, kept)))
    edges = np.concatenate(kept)
    del kept
    graph = Graph.of(adjacency(edges, len(items)))
    columns = graph.columns
    classes = np.flatnonzero(columns.lengths).astype(np.uint32)
    maxlen = goal.maxlen + (goal.kind >= CLOSED)
    sizes = _cliques(job, graph, classes, items.counts, maxlen, strategy)
    listed, projected = classes[sizes < ENDLESS], classes[sizes == ENDLESS]
    kind = goal.kind if len(projected) else ALL
    if kind >= CLOSED:
        columns = adjacency(np.concatenate([edges, _reversed(edges)]), len(items))
        listed, projected = listed[:0], np.arange(len(items), dtype=np.uint32)
    del edges

    head = _head(listed, projected, columns, items.counts, baskets)
    listed, projected = np.setdiff1d(listed, head), np.setdiff1d(projected, head)
    _check_disk(job, int(8 * _widths(columns)[projected] @ _fewest_rows(graph, volumes, items.counts)[projected]))
    plan = _write_plan(job, items, columns, kind, listed, projected, head)
    where = partition_of(listed, 2 * job.workers.count)
    listings = [(job, graph, listed[where == each], maxlen, each) for each in np.unique(where).tolist()]
    return Outcome.sum([plan, *job.threads.map(lambda arguments: _write_trees(*arguments), listings)])


def class_ranges(job: Job, items: Items, pairs: Parts, min_count: int, goal: Goal) -> list[slice]:
    """Runs of classes whose columns fit in memory together: one run, unless L2 itself outgrows the cap."""
    if rows_of(pairs) <= job.budget.most_edges:
        return [slice(0, len(items))]
    degrees = np.zeros(len(items), np.int64)
    for edges, _ in _edges(job, pairs, min_count, goal.kind >= CLOSED):
        degrees += np.bincount(_owners(edges), minlength=len(items))
    return list(runs(degrees, job.budget.most_edges))


def plan_range(job: Job, items: Items, pairs: Parts, min_count: int, goal: Goal, classes: slice) -> Outcome:
    """Projects them all, since cliques cannot be listed without the other classes' pairs."""
    kept = [
        edges[(_owners(edges) >= classes.start) & (_owners(edges) < classes.stop)]
        for edges, _ in _edges(job, pairs, min_count, goal.kind >= CLOSED)
    ]
    columns = adjacency(np.concatenate(kept), len(items))
    projected = np.arange(classes.start, classes.stop, dtype=np.uint32)
    if goal.kind < CLOSED:
        projected = projected[columns.lengths[classes] >= 2]
    return _write_plan(job, items, columns, goal.kind, projected[:0], projected, projected[:0])


def _write_plan(
    job: Job, items: Items, columns: Lists, kind: int, listed: np.ndarray, projected: np.ndarray, head: np.ndarray
) -> Outcome:
    most_words = int(_widths(columns)[projected] @ items.counts[projected]) + int(items.counts[head].sum())
    partitions = partitions_for(8 * most_words, job.budget.table // 4, 4 * job.workers.count)
    used = np.zeros(len(items), bool)
    for some in (listed, projected, head):
        used[some] = used[columns.take(some).codes] = True
    table = pack(
        offsets=columns.offsets, columns=columns.codes, listed=listed, projected=projected, head=head, used=used
    )
    return Outcome({"plan": job.folder.write("plan", [table])}, {"partitions": partitions, "kind": kind})


def _edges(job: Job, pairs: Parts, min_count: int, both_ways: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The pairs that reach the count, and their counts."""
    for batch in job.folder.read(pairs):
        frequent = to_numpy(batch["count"]) >= min_count
        edges, counts = to_numpy(batch["value"]).view(np.uint64)[frequent], to_numpy(batch["count"])[frequent]
        yield edges, counts
        if both_ways:
            yield _reversed(edges), counts


def _owners(edges: np.ndarray) -> np.ndarray:
    return edges.view(np.int64) >> 32


def _reversed(edges: np.ndarray) -> np.ndarray:
    return edges << 32 | edges >> 32


def _cliques(job: Job, graph: Graph, classes: np.ndarray, counts: np.ndarray, maxlen: int, strategy: str) -> np.ndarray:
    """The size of each class's tree, or `ENDLESS` for the classes to project."""
    if strategy == "projection":
        return np.full(len(classes), ENDLESS)
    # A node on disk is 8 bytes, with 8 more for each task's count, which is written anew before the old is removed.
    room = job.folder.free_bytes() // (8 + 12 * job.workers.count)
    if strategy == "candidates":
        sizes = count_cliques(graph, classes, np.full(len(classes), room), maxlen, room)
        if (sizes == ENDLESS).any():
            raise ResourceError(
                "--strategy candidates would list more candidates than the disk can hold; use --strategy auto, or"
                " raise the threshold, or set --maxlen"
            )
        return sizes
    rows, blocks = counts[classes], 1 + counts.sum() // (2 * job.budget.chunk)
    projecting = rows * _TO_PROJECT_A_ROW * (2 + _widths(graph.columns)[classes]) / 3
    each = _TO_LIST_A_CLIQUE + blocks * _TO_VISIT_A_CLIQUE + rows / 64 * _TO_COUNT_64_ROWS
    if 8 * rows @ _widths(graph.columns)[classes] > job.folder.free_bytes():
        projecting *= 100  # the rows may not fit on the disk, so prefer slow to impossible
    cutoffs = ((projecting + _UNNOTICED / max(1, len(classes))) // each).astype(np.int64)
    return count_cliques(graph, classes, cutoffs, maxlen, room)


def _head(listed: np.ndarray, projected: np.ndarray, columns: Lists, counts: np.ndarray, baskets: int) -> np.ndarray:
    """The classes that share one row per basket. Once some do, it costs the others among them less to join in."""
    inside = np.flatnonzero(columns.count_where(columns.codes >= HEAD_ITEMS)[:HEAD_ITEMS] == 0).astype(np.uint32)
    head = np.intersect1d(np.concatenate([listed, projected]), inside)
    apart = _TO_PROJECT_A_ROW * counts[np.intersect1d(projected, inside)].sum()
    return head if apart > baskets * (2 * _TO_PROJECT_A_ROW + _TO_REREAD_A_ROW * len(head)) else head[:0]


def _fewest_rows(graph: Graph, volumes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A lower bound on each class's rows of two or more columns: the rest hold at most one column each."""
    columns = graph.columns.lengths.astype(np.int64)
    surplus = volumes - (graph.neighbours.lengths - columns + 1) * counts
    return np.maximum(surplus, 0) // np.maximum(columns - 1, 1)


def _check_disk(job: Job, needed: int) -> None:
    if needed > job.folder.free_bytes():
        raise ResourceError(
            f"scan 3 would write at least {needed // MIB:,}M, and the disk that holds {job.folder.path} has"
            f" {job.folder.free_bytes() // MIB:,}M free; raise the threshold, or point --workdir at a larger disk"
        )


def _write_trees(job: Job, graph: Graph, classes: np.ndarray, maxlen: int, partition: int) -> Outcome:
    writer, by_length = job.folder.writer("Ck"), np.zeros(64, np.int64)
    for batch in list_cliques(graph, classes, maxlen, job.budget.chunk // 2):
        writer.append(batch, partition)
        by_length += np.bincount(to_numpy(batch["length"])[to_numpy(batch["candidate"])], minlength=64)
    return Outcome({"Ck": writer.close()}, {f"C{length}": n for length, n in enumerate(by_length.tolist()) if n})


def _widths(columns: Lists) -> np.ndarray:
    return np.maximum(1, (columns.lengths.astype(np.int64) + 63) // 64)


def _named(batch: pa.RecordBatch) -> Iterator[tuple[str, pa.Array]]:
    return zip(batch.schema.names, batch.columns, strict=True)
