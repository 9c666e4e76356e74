"""Finishing a class too large for memory: its frames stay on disk and stream through the candidates kernel.

Each pass counts the children of a batch of nodes. The nodes are judged as in `search.py`, a whole batch at a time.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...base.arrays import offsets_from, runs
from ...base.lists import Lists, side_by_side
from ...runtime.activity import checkpoint
from ..planning import Kind, Shape
from ..ranking import Items
from ..store import StoreWriter
from ..trees.counting import count_tree
from ..trees.tree import Tree

Frames = Callable[[], Iterator[tuple[np.ndarray, int]]]  # each frame, with room after it for covers, and its words
_WORK_PER_CALL = 1 << 27
_BYTES_PER_CELL = 160  # for a node and a column, in all the arrays of a pass and of the levels above it


class _Nodes(NamedTuple):
    held: np.ndarray  # node by column: the columns in the itemset
    entries: np.ndarray  # node by column: those that may be frequent with it
    open_below: np.ndarray  # only entries before this column may be added
    counts: np.ndarray


def finish_by_levels(
    frames: Frames, item: int, items: Items, columns: np.ndarray, shape: Shape, store: StoreWriter, room: int
) -> None:
    """Stores the itemsets of one item's class, with batches of nodes that fit in `room` bytes."""
    cells = room // _BYTES_PER_CELL
    places = np.arange(len(columns))
    root = _Nodes(
        np.zeros((1, len(columns)), bool),
        np.ones((1, len(columns)), bool),
        *np.array([[sum(columns < item)], [items.counts[item]]]),
    )
    pending = [iter([root])]
    while pending:
        nodes = next(pending[-1], None)
        if nodes is None:
            pending.pop()
            continue
        both = _count_entries(frames, nodes)
        held, may_add = nodes.held, places < nodes.open_below[:, None]
        entries = both >= max(store.floor.least, items.least[item])
        always = (both == nodes.counts[:, None]) & (shape.kind != Kind.ALL) & (columns >= store.leading)
        if shape.kind == Kind.ANTECEDENTS:
            _emit_rules(store, item, columns, nodes, both * entries, shape.minconf)
        entries &= ~always
        alive = np.ones(len(both), bool)
        if shape.kind in (Kind.CLOSED, Kind.MAXIMAL):
            alive = ~(always & ~may_add).any(1)
            held = held | always
            results = alive & ~entries.any(1) if shape.kind == Kind.MAXIMAL else alive
            store.add(_itemsets(item, columns, held[results]), nodes.counts[results])
        parents, added = np.nonzero(entries & may_add & (alive & (held.sum(1) + 1 < shape.maxlen))[:, None])
        judged = _Nodes(held, entries, nodes.open_below, both)
        pending.append(_children(judged, parents, added, item, columns, shape, store, max(1, cells // len(columns))))


def _children(
    nodes: _Nodes,
    parents: np.ndarray,
    added: np.ndarray,
    item: int,
    columns: np.ndarray,
    shape: Shape,
    store: StoreWriter,
    size: int,
) -> Iterator[_Nodes]:
    """Batches of `size` nodes, each a parent with one column added. Those that need no judging are stored here."""
    for start in range(0, len(parents), size):
        parent, column = parents[start : start + size], added[start : start + size]
        held, entries, counts = nodes.held[parent], nodes.entries[parent], nodes.counts[parent, column]
        held[np.arange(len(parent)), column], entries[np.arange(len(parent)), column] = True, False
        lengths = held.sum(1) + 1
        least, least_up_to = store.floor
        wanted = counts >= least + (lengths > least_up_to)
        if not shape.kind.judged_by_supersets:
            store.add(_itemsets(item, columns, held[lengths >= 3]), counts[lengths >= 3])
            entries &= np.arange(len(columns)) < column[:, None]
            wanted &= entries.any(1) & (lengths < shape.maxlen) & (lengths + entries.sum(1) >= shape.minlen)
        if wanted.any():
            yield _Nodes(held[wanted], entries[wanted], column[wanted], counts[wanted])


def _itemsets(item: int, columns: np.ndarray, held: np.ndarray) -> Lists:
    """The class's item with the columns that each row holds."""
    held = np.column_stack([held, np.ones(len(held), bool)])
    return Lists(offsets_from(held.sum(1)), np.append(columns, np.uint32(item))[np.nonzero(held)[1]])


def _emit_rules(
    store: StoreWriter, item: int, columns: np.ndarray, nodes: _Nodes, both: np.ndarray, minconf: float
) -> None:
    """Stores the confident rules from each node to a column. `both` is 0 where they are not frequent."""
    node, column = np.nonzero((both > 0) & (both >= minconf * nodes.counts[:, None]))
    rules = side_by_side(_itemsets(item, columns, nodes.held).take(node), Lists.from_matrix(columns[column, None]))
    store.add_rules(rules, both[node, column], nodes.counts[node])


def _count_entries(frames: Frames, nodes: _Nodes) -> np.ndarray:
    """Node by column, the count of each entry with its node. The tree has each node's path, then its entries."""
    width = nodes.held.shape[1]
    node, place = np.nonzero(np.column_stack([nodes.held, nodes.entries]))
    depth = nodes.held.cumsum(1, np.uint32)
    is_entry, column = place >= width, place % width
    tree = Tree(np.where(is_entry, depth[node, -1] + 2, depth[node, column] + 1), column.astype(np.uint32))
    counts, starts = np.zeros(len(node), np.int64), offsets_from(np.bincount(node, minlength=len(depth)))
    for frame, words in frames():
        for some in runs(np.diff(starts), _WORK_PER_CALL // (words + 8)):
            checkpoint()
            span = slice(starts[some.start], starts[some.stop])
            count_tree(Tree(tree.lengths[span], tree.items[span]), np.arange(width), frame, width, words, counts[span])
    both = np.zeros(nodes.held.shape, np.int64)
    both[node[is_entry], column[is_entry]] = counts[is_entry]
    return both
