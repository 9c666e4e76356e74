"""The paper's `gen` and `prune`, with no scan: C3, C4, ... from L2.

A k-itemset survives the join and the prune exactly when all its pairs are frequent. So the candidates are the cliques
of the graph whose edges are L2, and can be listed depth first, class by class, with no level held whole.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...base.arrays import runs
from ...base.bits import bit, highest_bit
from ...base.jit import inline, inner, kernel
from ...base.lists import Lists
from ...base.views import list_at
from ...runtime.activity import checkpoint
from ..rows import width_of
from .tree import Tree

ENDLESS = 1 << 62
_MOST_COLUMNS = 8192  # of a class whose cliques are listed: its adjacency matrix then takes 8 MB
_DEEPEST = 62


class Graph(NamedTuple):
    """L2, with the items as vertices."""

    neighbours: Lists  # for each item, the commoner ones that it forms a frequent pair with, ascending
    columns: Lists  # those of them that lie in a triangle of its class: no other is in a longer itemset of the class

    @classmethod
    def of(cls, neighbours: Lists) -> Graph:
        """The graph with these edges, and each class's columns."""
        useful = np.zeros(len(neighbours.codes), bool)
        edge_of = np.full(neighbours.rows, -1, np.int64)
        for classes in runs(neighbours.lengths.astype(np.int64) ** 2, 1 << 24):
            checkpoint()
            _mark_triangles(neighbours, classes.start, classes.stop, edge_of, useful)
        return cls(neighbours, neighbours.keep(useful))


class _Walk(NamedTuple):
    """Where a listing has got to. Columns are numbered within the current class."""

    state: np.ndarray  # the position among the classes, and the length of the current clique
    path: np.ndarray  # its items
    extensions: np.ndarray  # for each length, the columns still to try, as bits
    adjacency: np.ndarray  # for each column, the lower ones that it forms a frequent pair with, as bits
    column_of: np.ndarray  # for each item, its column or -1


def count_cliques(graph: Graph, classes: np.ndarray, cutoffs: np.ndarray, maxlen: int, total: int) -> np.ndarray:
    """Each class's number of tree nodes, or `ENDLESS` past its cut-off; all `ENDLESS` once they must pass `total`."""
    widest_first = np.argsort(-graph.columns.lengths[classes].astype(np.int64))  # these show it soonest
    cutoffs, sizes = cutoffs[widest_first], np.zeros(len(classes), np.int64)
    for _ in _listing(graph, classes[widest_first], cutoffs, maxlen, 1 << 16, sizes):
        if sizes[sizes < ENDLESS].sum() > total or (cutoffs[sizes == ENDLESS] >= total).any():
            return np.full(len(classes), ENDLESS)
    return sizes[np.argsort(widest_first)]


def list_cliques(graph: Graph, classes: np.ndarray, maxlen: int, nodes: int) -> Iterator[pa.RecordBatch]:
    """The classes' candidates, as trees of about `nodes` nodes."""
    cutoffs, sizes = np.full(len(classes), ENDLESS - 1), np.zeros(len(classes), np.int64)
    for tree, repeated in _listing(graph, classes, cutoffs, maxlen, nodes, sizes):
        candidate = tree.lengths >= 3
        candidate[:repeated] = False
        yield tree.to_batch(candidate)


def _listing(
    graph: Graph, classes: np.ndarray, cutoffs: np.ndarray, maxlen: int, nodes: int, sizes: np.ndarray
) -> Iterator[tuple[Tree, int]]:
    """Trees that share a buffer, each with the number of nodes at its start that only repeat the last one's path.

    That repetition lets each tree stand alone.
    """
    most = min(int(graph.columns.lengths[classes].max(initial=0)), _MOST_COLUMNS)
    width = most // 64 + 1
    walk = _Walk(
        np.zeros(2, np.int64),
        np.empty(_DEEPEST + 2, np.uint32),
        np.empty((_DEEPEST + 2, width), np.uint64),
        np.empty((most, width), np.uint64),
        np.full(graph.neighbours.rows, -1, np.int64),
    )
    tree = Tree(*np.empty((2, nodes + _DEEPEST), np.uint32))
    while walk.state[0] < len(classes):
        checkpoint()
        repeated = int(walk.state[1])
        tree.lengths[:repeated], tree.items[:repeated] = np.arange(1, repeated + 1), walk.path[:repeated]
        filled = _extend_cliques(graph, classes, cutoffs, maxlen, walk, tree, sizes)
        yield Tree(tree.lengths[:filled], tree.items[:filled]), repeated


@kernel
def _mark_triangles(neighbours: Lists, first: int, stop: int, edge_of: np.ndarray, useful: np.ndarray) -> None:
    """Marks the edges of these classes that lie in a triangle of their class.

    Classes come in ascending order, so an `edge_of` left by an earlier class lies before this one's edges.
    """
    for item in range(first, stop):
        start, end = np.int64(neighbours.offsets[item]), np.int64(neighbours.offsets[item + 1])
        for edge in range(start, end):
            edge_of[neighbours.codes[edge]] = edge
            for third in list_at(neighbours, neighbours.codes[edge]):
                if edge_of[third] >= start:
                    useful[edge] = useful[edge_of[third]] = True


@inner
def _enter_class(graph: Graph, columns: np.ndarray, walk: _Walk) -> None:
    """Sets the walk's adjacency to that of a class's columns, all of which are still to try."""
    for word in range(width_of(len(columns))):
        walk.extensions[1, word] = 0
    for column in range(len(columns)):
        walk.column_of[columns[column]] = column
        walk.extensions[1, column >> 6] |= bit(column)
        for word in range(width_of(len(columns))):
            walk.adjacency[column, word] = 0
        for item in list_at(graph.neighbours, columns[column]):
            if walk.column_of[item] >= 0:
                walk.adjacency[column, walk.column_of[item] >> 6] |= bit(walk.column_of[item])
    for item in columns:
        walk.column_of[item] = -1


@inline
def _join_and_prune(walk: _Walk, length: int, column: int, width: int) -> None:
    """Sets the columns that may extend the clique once it has this one: the paper's two procedures, as one AND.

    The join offers the last items of its siblings, and the prune keeps those that form a frequent pair with the column.
    """
    for word in range(width):
        walk.extensions[length + 1, word] = walk.extensions[length, word] & walk.adjacency[column, word]


@kernel
def _extend_cliques(
    graph: Graph, classes: np.ndarray, cutoffs: np.ndarray, maxlen: int, walk: _Walk, tree: Tree, sizes: np.ndarray
) -> int:
    """The size of the tree, to which it appends nodes until it is full.

    Every subset of a clique is one, so a clique of length n shows that its class has at least 2 ** (n - 1).
    """
    position, length = walk.state[0], walk.state[1]
    filled = length
    while position < len(classes) and filled < len(tree.items):
        columns = list_at(graph.columns, classes[position])
        width = width_of(len(columns))
        if length == 0:
            if len(columns) > min(_MOST_COLUMNS, cutoffs[position]):
                sizes[position] = ENDLESS
                position += 1
                continue
            _enter_class(graph, columns, walk)
            item = classes[position]
        else:
            word = width - 1
            while word >= 0 and not walk.extensions[length, word]:
                word -= 1
            if word < 0 or length == maxlen:
                length -= 1
                position += length == 0
                continue
            column = 64 * word + highest_bit(walk.extensions[length, word])
            walk.extensions[length, word] ^= bit(column)
            _join_and_prune(walk, length, column, width)
            item = columns[column]
        walk.path[length] = tree.items[filled] = item
        length += 1
        tree.lengths[filled] = length
        filled += 1
        sizes[position] += 1
        if max(sizes[position], 1 << (length - 1)) > cutoffs[position]:
            sizes[position] = ENDLESS
            position, length = position + 1, 0
    walk.state[0], walk.state[1] = position, length
    return filled
