"""Candidates as a prefix tree in preorder, in memory and in the table Ck."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...base.arrays import batch_of, to_numpy
from ...base.jit import kernel
from ...base.lists import Lists
from ...base.views import list_at
from ...runtime.tables import Folder, Part, Parts, by_partition


class Tree(NamedTuple):
    """Itemsets in preorder: a node is its last item, and the others are the latest nodes of each smaller length."""

    lengths: np.ndarray
    items: np.ndarray

    @classmethod
    def from_batch(cls, batch: pa.RecordBatch) -> Tree:
        return cls(to_numpy(batch["length"]), to_numpy(batch["item"]))

    @classmethod
    def of_itemsets(cls, itemsets: Lists) -> tuple[Tree, np.ndarray]:
        """The tree of sorted, non-empty lists, and the node of each."""
        tree, nodes = cls(*np.empty((2, len(itemsets.codes)), np.uint32)), np.empty(itemsets.rows, np.int64)
        size = _share_prefixes(itemsets, tree, nodes)
        return cls(tree.lengths[:size], tree.items[:size]), nodes

    def to_batch(self, candidate: np.ndarray) -> pa.RecordBatch:
        """The tree as a batch of Ck. `candidate` is false for the nodes that are only the way to others."""
        return batch_of(length=self.lengths, item=self.items, candidate=candidate)

    def itemsets(self, wanted: np.ndarray) -> Lists:
        """The itemsets of the wanted nodes."""
        itemsets = Lists.blank(self.lengths[wanted])
        _spell_out(self, wanted, np.empty(self.lengths.max(initial=0), np.uint32), itemsets.codes)
        return itemsets


def rarest_first(itemsets: Lists) -> Lists:
    """The itemsets with their ranks in descending order, as a tree has them."""
    return Lists(itemsets.offsets, ~Lists(itemsets.offsets, ~itemsets.codes).sorted().codes)


def counted_trees(folder: Folder, tree: Part, counts: Parts) -> Iterator[tuple[pa.RecordBatch, np.ndarray]]:
    """The batches of one partition's trees, with the sum of all tasks' counts."""
    readers = [folder.read([part]) for part in by_partition(counts).get(tree.partition, [])]
    for batch in folder.read([tree]):
        total = np.zeros(batch.num_rows, np.int64)
        for reader in readers:
            total += to_numpy(next(reader)["count"])
        yield batch, total


@kernel
def _spell_out(tree: Tree, wanted: np.ndarray, path: np.ndarray, codes: np.ndarray) -> None:
    """Writes the items of each wanted node, end to end."""
    filled = 0
    for node in range(len(wanted)):
        path[tree.lengths[node] - 1] = tree.items[node]
        if wanted[node]:
            for item in path[: tree.lengths[node]]:
                codes[filled] = item
                filled += 1


@kernel
def _share_prefixes(itemsets: Lists, tree: Tree, nodes: np.ndarray) -> int:
    """The size of the tree that it makes. Each itemset adds the nodes that the one before it lacks."""
    size = 0
    previous = itemsets.codes[:0]
    for row in range(len(nodes)):
        itemset, shared = list_at(itemsets, row), 0
        while shared < min(len(previous), len(itemset)) and previous[shared] == itemset[shared]:
            shared += 1
        for place in range(shared, len(itemset)):
            tree.lengths[size], tree.items[size] = place + 1, itemset[place]
            size += 1
        nodes[row], previous = size - 1, itemset
    return size
