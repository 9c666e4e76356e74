"""The paper's strategy: candidates stored as prefix trees, to whose counts each block of baskets adds."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, to_numpy
from ..base.jit import kernel
from ..base.lists import Lists
from ..base.views import list_at, nth
from ..runtime.activity import checkpoint
from ..runtime.budget import Budget
from ..runtime.tables import Folder, Part, Parts, by_partition, rows_of
from .bitmaps import SCRATCH_WORDS, count_both, intersect, lay_frame
from .blocks import Block, class_rows, index, width_of

_ROW_WORDS = 1 << 15  # a class's rows are counted this many words at a time, so that their bitmaps stay in cache
_WORK_PER_CALL = 1 << 27


class Tree(NamedTuple):
    """Itemsets in preorder: a node is its last item, and the others are the latest nodes of each smaller length."""

    lengths: np.ndarray
    items: np.ndarray

    @classmethod
    def from_batch(cls, batch: pa.RecordBatch) -> "Tree":
        return cls(to_numpy(batch["length"]), to_numpy(batch["item"]))

    @classmethod
    def of_itemsets(cls, itemsets: Lists) -> tuple["Tree", np.ndarray]:
        """The tree of sorted, non-empty lists, and the node of each."""
        tree, nodes = cls(*np.empty((2, len(itemsets.codes)), np.uint32)), np.empty(itemsets.rows, np.int64)
        size = _share_prefixes(itemsets, tree, nodes)
        return cls(tree.lengths[:size], tree.items[:size]), nodes

    def to_batch(self, candidate: np.ndarray) -> pa.RecordBatch:
        """`candidate` is false for the nodes that are only the way to others."""
        return batch_of(length=self.lengths, item=self.items, candidate=candidate)

    def itemsets(self, wanted: np.ndarray) -> Lists:
        itemsets = Lists.blank(self.lengths[wanted])
        _spell_out(self, wanted, np.empty(self.lengths.max(initial=0), np.uint32), itemsets.codes)
        return itemsets


class _Scratch(NamedTuple):
    column_of: np.ndarray  # for each item, its column in the current class, or -1
    columns: np.ndarray
    rows: np.ndarray
    ones: np.ndarray
    frame: np.ndarray
    laying: np.ndarray


class TreeCounter:
    """One task's counts, written as a table whose batches match those of the trees.

    Trees too large for memory stay in their partitions and pass one by one over each block, and so do their counts.
    """

    def __init__(self, folder: Folder, budget: Budget, trees: Parts, items: int, least: int) -> None:
        self._folder, self._trees, self._items, self._least = folder, trees, items, least
        self._held: dict[int, list[tuple[Tree, np.ndarray]]] = {}
        self._written: dict[int, Parts] = {}
        if 16 * rows_of(trees) <= budget.table // 3:
            self._held = {part.partition: list(self._read(part)) for part in trees}
        rows = _ROW_WORDS + items
        self._scratch = _Scratch(
            np.full(items, -1, np.int64),
            np.empty(items, np.uint32),
            np.empty(rows, np.uint64),
            np.ones(_ROW_WORDS, np.int64),
            np.empty(4 * rows, np.uint64),
            np.empty(SCRATCH_WORDS, np.uint64),
        )

    def add_baskets(self, baskets: Lists) -> None:
        self.add(index(baskets, self._items, self._least))

    def add(self, block: Block) -> None:
        for part in self._trees:
            counted = (self._count(block, *each) for each in self._held.get(part.partition) or self._read(part))
            if self._held:
                for _ in counted:
                    pass
            else:
                self._write(part.partition, counted)

    def close(self) -> list[Part]:
        for partition, held in self._held.items():
            self._write(partition, (counts for _, counts in held))
        return [part for parts in self._written.values() for part in parts]

    def _count(self, block: Block, tree: Tree, counts: np.ndarray) -> np.ndarray:
        node = holder = 0
        while node < len(counts):
            checkpoint()
            node, holder = _count_classes(block, tree, node, holder, self._least, self._scratch, counts)
        return counts

    def _read(self, part: Part) -> Iterator[tuple[Tree, np.ndarray]]:
        for batch, counts in counted_trees(self._folder, part, self._written.get(part.partition, [])):
            yield Tree.from_batch(batch), counts

    def _write(self, partition: int, counts: Iterator[np.ndarray]) -> None:
        written = self._folder.write("counts", (batch_of(count=each) for each in counts), partition)
        self._folder.remove(self._written.get(partition, []))
        self._written[partition] = written


def block_size(budget: Budget, nodes: int) -> int:
    """Items in a block. Every block visits every node, so it must be large beside them; else it best stays in cache."""
    return min(16 * nodes, budget.table // 64)


def rarest_first(itemsets: Lists) -> Lists:
    """Ranks in descending order, as a tree has them."""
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
def _count_classes(
    block: Block, tree: Tree, node: int, holder: int, least: int, scratch: _Scratch, counts: np.ndarray
) -> tuple[int, int]:
    """Goes on from the class whose root is `node`, at its basket number `holder`, and returns where it stopped."""
    work = 0
    while node < len(counts) and work < _WORK_PER_CALL:
        holders = list_at(block.holders, tree.items[node])
        end, columns = node + 1, 0
        while end < len(counts) and tree.lengths[end] > 1:
            item = tree.items[end]
            if scratch.column_of[item] < 0:
                scratch.column_of[item], scratch.columns[columns] = columns, item
                columns += 1
            end += 1
        while holder < len(holders) and work < _WORK_PER_CALL:
            some = holders[holder : holder + max(1, _ROW_WORDS // width_of(columns))]
            rows = class_rows(block, some, scratch.columns[:columns], least, scratch.rows)
            words = lay_frame(scratch.rows, scratch.ones[:rows], columns, scratch.frame, scratch.laying)
            counts[node] += rows
            if rows:
                below = Tree(tree.lengths[node + 1 : end], tree.items[node + 1 : end])
                count_tree(below, scratch.column_of, scratch.frame, columns, words, counts[node + 1 : end])
            holder += len(some)
            work += (end - node) * (words + 8) + 16 * len(some)
        for item in scratch.columns[:columns]:
            scratch.column_of[item] = -1
        if holder == len(holders):
            node, holder = end, 0
    return node, holder


@kernel
def count_tree(
    tree: Tree, column_of: np.ndarray, frame: np.ndarray, columns: int, words: int, counts: np.ndarray
) -> None:
    """Adds a frame's rows to the counts of the nodes below a class's root.

    Past the frame's end, stretch `columns + length` holds the rows of the latest node of that length.
    """
    shifts, empty_from = nth(frame, words, columns + 1), 1 << 32
    for node in range(len(counts)):
        length = np.int64(tree.lengths[node])
        if length > empty_from:
            continue
        parent = nth(frame, words, columns if length == 2 else columns + length - 1)
        column = nth(frame, words, column_of[tree.items[node]])
        count = count_both(parent, column, shifts)
        counts[node] += count
        empty_from = 1 << 32 if count else length
        if count and node + 1 < len(counts) and tree.lengths[node + 1] > length:
            intersect(parent, column, nth(frame, words, columns + length))


@kernel
def _spell_out(tree: Tree, wanted: np.ndarray, path: np.ndarray, codes: np.ndarray) -> None:
    filled = 0
    for node in range(len(wanted)):
        path[tree.lengths[node] - 1] = tree.items[node]
        if wanted[node]:
            for item in path[: tree.lengths[node]]:
                codes[filled] = item
                filled += 1


@kernel
def _share_prefixes(itemsets: Lists, tree: Tree, nodes: np.ndarray) -> int:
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
