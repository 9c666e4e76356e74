"""Many itemsets in a prefix tree, for finding those that lie inside a basket or inside another itemset."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..base.bits import ONE, ZERO, signed
from ..base.jit import kernel
from ..base.lists import DROPPED, Lists
from ..base.views import list_at, stretch
from ..base.vocabulary import Table, Vocabulary, slot_of_number
from ..runtime.activity import checkpoint

_PAIRS_PER_CALL = 1 << 16
_FIRST_ROOT = ~np.uint32(0)
_HIGHEST = np.iinfo(np.int64).max


class _Parents(NamedTuple):
    """Room for the nodes with children that one set has reached."""

    nodes: np.ndarray
    below: np.ndarray  # theirs, side by side
    likely: np.ndarray  # those of them that may have a child for the present item


class Trie:
    """A node is a code in a vocabulary of (parent, item). Several trees share it, each under its own numbered root."""

    def __init__(self) -> None:
        self._edges = Vocabulary()
        self._below = np.zeros(1, np.uint64)  # by node, bit `item % 64` for each child: spares most look-ups

    @property
    def nodes(self) -> int:
        return self._edges.size

    @property
    def edges(self) -> np.ndarray:
        """By node, its parent above its item. A root is a parent that is no node."""
        return self._edges.table.tags[: self.nodes]

    @property
    def nbytes(self) -> int:
        return self._edges.nbytes + self._below.nbytes

    def add(self, roots: np.ndarray, itemsets: Lists) -> np.ndarray:
        """The node of each of these ascending, non-empty lists, which it inserts."""
        nodes, rows, lengths = ~roots, np.arange(itemsets.rows), itemsets.lengths
        for depth in range(int(lengths.max(initial=0))):
            rows = rows[lengths[rows] > depth]
            items = itemsets.codes[itemsets.offsets[rows] + depth]
            parents = nodes[rows]
            nodes[rows] = self._edges.encode(parents.astype(np.uint64) << 32 | items)
            if self.nodes > len(self._below):
                self._below = np.pad(self._below, (0, self.nodes))
            if depth:
                np.bitwise_or.at(self._below, parents, np.uint64(1) << (items & 63))
        return nodes

    def inside(self, roots: np.ndarray, sets: Lists) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Every (row, node) such that the node's itemset is a subset of that list, which ascends with no repeats.

        A row's nodes come together, each after its parent. Buffers are reused.
        """
        longest = len(sets.codes) if sets.rows == 1 else int(sets.lengths.max(initial=0))
        most = min(self.nodes, 1 << min(longest, 32)) + 2  # for one row, with its root and a place to spoil
        enough = min(_PAIRS_PER_CALL, most * (sets.rows - 1) + 1)
        pairs, row = np.empty((2, enough + most), np.uint32), 0
        parents = _Parents(np.empty(most, np.uint32), np.empty(most, np.uint64), np.empty(most, np.uint32))
        while row < sets.rows:
            checkpoint()
            row, found = _walk(self._edges.table, self._below, ~roots, sets, row, enough, parents, pairs)
            yield pairs[0, :found], pairs[1, :found]

    def lowest_along(self, sets: Lists, values: np.ndarray) -> np.ndarray:
        """For each list, the value where it ends, going down from root 0 by each item that leads to a lower value."""
        lowest = np.empty(sets.rows, np.int64)
        _descend(self._edges.table, sets, values, lowest)
        return lowest


@kernel
def _descend(edges: Table, sets: Lists, values: np.ndarray, lowest: np.ndarray) -> None:
    """Writes the result of `Trie.lowest_along`."""
    for row in range(len(lowest)):
        node, value = _FIRST_ROOT, _HIGHEST
        for item in list_at(sets, row):
            child = edges.slots[slot_of_number(edges, np.uint64(node) << np.uint64(32) | item)]
            if child != DROPPED and values[child] < value:
                node, value = child, values[child]
        lowest[row] = value


@kernel
def _walk(
    edges: Table,
    below: np.ndarray,
    roots: np.ndarray,
    sets: Lists,
    row: int,
    enough: int,
    parents: _Parents,
    pairs: np.ndarray,
) -> tuple[int, int]:
    """The next row, and how many pairs of `Trie.inside` it wrote: those of whole rows, until there are `enough`.

    Each item is tried below the nodes that the row's earlier items reached. Every step writes, and advances only if
    what it wrote is wanted, since the processor could not predict that.
    """
    found, last = ZERO, np.uint32(len(below) - 1)
    while row < len(roots) and found < enough:
        parents.nodes[0], parents.below[0], reached = roots[row], ~ZERO, ONE
        for item in list_at(sets, row):
            likely = ZERO
            for place in range(reached):
                parents.likely[likely] = parents.nodes[place]
                likely += parents.below[place] >> np.uint64(item & 63) & ONE
            for parent in stretch(parents.likely, 0, likely):
                child = edges.slots[slot_of_number(edges, np.uint64(parent) << np.uint64(32) | item)]
                children, exists = below[min(child, last)], child != DROPPED
                pairs[0, found], pairs[1, found] = row, child
                parents.nodes[reached], parents.below[reached] = child, children
                found, reached = found + np.uint64(exists), reached + np.uint64(exists & (children != 0))
        row += 1
    return row, signed(found)
