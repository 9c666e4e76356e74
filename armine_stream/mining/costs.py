"""Which strategy is the cheaper for each class. These estimates never change a result."""

import numpy as np

from ..base.lists import Lists
from ..errors import ResourceError
from ..runtime.budget import MIB
from ..runtime.job import Job
from .assignment import HEAD_ITEMS, Strategies
from .rows import widths_of
from .trees.cliques import ENDLESS, Graph, count_cliques

# In rough nanoseconds.
_TO_LIST_A_CLIQUE = 60
_TO_VISIT_A_CLIQUE = 6  # for each buffer of rows
_TO_COUNT_64_ROWS = 0.5
_TO_PROJECT_A_ROW = 24  # and a third as much again for each further word
_TO_REREAD_A_ROW = 5  # of the head's table, which each of its classes reads
_UNNOTICED = 40e6  # what all the classes together may lose by keeping to the paper's path


def choose_strategies(job: Job, graph: Graph, counts: np.ndarray, maxlen: int, strategy: str) -> Strategies:
    """The classes whose candidates are few enough to list, and the others."""
    classes = np.flatnonzero(graph.columns.lengths).astype(np.uint32)
    sizes = _tree_sizes(job, graph, classes, counts, maxlen, strategy)
    return Strategies(classes[sizes < ENDLESS], classes[sizes == ENDLESS])


def with_head(classes: Strategies, columns: Lists, counts: np.ndarray, baskets: int) -> Strategies:
    """The same, but with the commonest classes sharing one row for each basket, if that is cheaper.

    Once some of them do, it costs the others less to join in.
    """
    inside = np.flatnonzero(columns.count_where(columns.codes >= HEAD_ITEMS)[:HEAD_ITEMS] == 0).astype(np.uint32)
    head = np.intersect1d(np.concatenate([classes.listed, classes.projected]), inside)
    apart = _TO_PROJECT_A_ROW * counts[np.intersect1d(classes.projected, inside)].sum()
    if apart <= baskets * (2 * _TO_PROJECT_A_ROW + _TO_REREAD_A_ROW * len(head)):
        return classes
    return Strategies(np.setdiff1d(classes.listed, head), np.setdiff1d(classes.projected, head), head)


def one_class_is_cheaper(candidates: int, supports: np.ndarray) -> bool:
    """Whether to count candidates on one row a basket, and not on one for each item, given the items' supports."""
    length, visits = supports.sum(), candidates / 64 * _TO_COUNT_64_ROWS
    return bool(visits < length * _TO_PROJECT_A_ROW + visits * np.median(supports))


def fewest_rows(graph: Graph, volumes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A lower bound on each class's rows of two or more columns: the rest hold at most one column each."""
    columns = graph.columns.lengths.astype(np.int64)
    surplus = volumes - (graph.neighbours.lengths - columns + 1) * counts
    return np.maximum(surplus, 0) // np.maximum(columns - 1, 1)


def check_disk(job: Job, needed: int) -> None:
    """Raises if the work folder has no room for so many bytes of rows."""
    if needed > job.folder.free_bytes():
        raise ResourceError(
            f"scan 3 would write at least {needed // MIB:,}M, and the disk that holds {job.folder.path} has"
            f" {job.folder.free_bytes() // MIB:,}M free; raise the threshold, or point --workdir at a larger disk"
        )


def _tree_sizes(
    job: Job, graph: Graph, classes: np.ndarray, counts: np.ndarray, maxlen: int, strategy: str
) -> np.ndarray:
    """The size of each class's tree, or `ENDLESS` for the classes to project."""
    if strategy == "projection":
        return np.full(len(classes), ENDLESS)
    # A node on disk is 8 bytes, with 8 more for each task's count, which is written anew before the old is removed.
    room = job.folder.free_bytes() // (8 + 12 * job.workers.count)
    if strategy == "candidates":
        sizes = count_cliques(graph, classes, np.full(len(classes), room), maxlen, room)
        if (sizes == ENDLESS).any():
            raise ResourceError(
                "--strategy candidates would list more candidates than the disk can hold, or than one class may have;"
                " use --strategy auto, or raise the threshold, or set --maxlen"
            )
        return sizes
    rows, blocks = counts[classes], 1 + counts.sum() // (2 * job.budget.chunk)
    projecting = rows * _TO_PROJECT_A_ROW * (2 + widths_of(graph.columns)[classes]) / 3
    each = _TO_LIST_A_CLIQUE + blocks * _TO_VISIT_A_CLIQUE + rows / 64 * _TO_COUNT_64_ROWS
    if 8 * rows @ widths_of(graph.columns)[classes] > job.folder.free_bytes():
        projecting *= 100  # the rows may not fit on the disk, so prefer slow to impossible
    cutoffs = ((projecting + _UNNOTICED / max(1, len(classes))) // each).astype(np.int64)
    return count_cliques(graph, classes, cutoffs, maxlen, room)
