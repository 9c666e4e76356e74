"""Many itemsets in a prefix tree, for finding those that lie inside a basket or inside another itemset."""

from collections.abc import Iterator

import numpy as np

from ..base.bits import ZERO, bit
from ..base.jit import kernel
from ..base.lists import DROPPED, Lists
from ..base.views import list_at
from ..base.vocabulary import Table, Vocabulary, slot_of_number
from ..runtime.activity import checkpoint

_PAIRS_PER_CALL = 1 << 16
_PAIRS_PER_SET = 1 << 10


class Trie:
    """A node is a code in a vocabulary of (parent, item). Several trees share it, each under its own numbered root."""

    def __init__(self) -> None:
        self._edges, self._depth = Vocabulary(), 0
        self._below = np.zeros(0, np.uint64)  # by node, bit `item % 64` for each child: spares most look-ups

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
        self._depth = max(self._depth, int(lengths.max(initial=0)))
        for depth in range(self._depth):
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
        """Every (row, node) such that the node's itemset is a subset of that ascending list. Buffers are reused."""
        pairs = np.empty((2, min(_PAIRS_PER_CALL, _PAIRS_PER_SET * sets.rows)), np.uint32)
        stack, state = np.empty((self._depth + 1, 2), np.int64), np.array([0, -1])
        while state[0] < sets.rows:
            checkpoint()
            found = _walk(self._edges.table, self._below, ~roots, sets, state, stack, pairs)
            yield pairs[0, :found], pairs[1, :found]


@kernel
def _walk(
    edges: Table,
    below: np.ndarray,
    roots: np.ndarray,
    sets: Lists,
    state: np.ndarray,
    stack: np.ndarray,
    pairs: np.ndarray,
) -> int:
    """How many pairs of `Trie.inside` it wrote.

    `state` is the row and the depth reached in it; the stack holds a node and the next position to try below it.
    """
    row, depth, found = state[0], state[1], 0
    while row < len(roots) and found < pairs.shape[1]:
        items = list_at(sets, row)
        if depth < 0:
            depth, stack[0, 0], stack[0, 1] = 0, roots[row], 0
        parent, child, place = np.uint64(stack[depth, 0]) << np.uint64(32), DROPPED, stack[depth, 1]
        children = below[stack[depth, 0]] if depth else ~ZERO
        while children and place < len(items) and child == DROPPED:
            if children & bit(items[place]):
                child = edges.slots[slot_of_number(edges, parent | items[place])]
            place += 1
        if child == DROPPED:
            depth -= 1
            row += depth < 0
        else:
            pairs[0, found], pairs[1, found] = row, child
            found += 1
            stack[depth, 1] = stack[depth + 1, 1] = place
            depth += 1
            stack[depth, 0] = child
    state[0], state[1] = row, depth
    return found
