"""Counting trees of candidates: each block of baskets becomes bitmaps, which are intersected along a tree."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...base.arrays import batch_of, to_numpy
from ...base.bits import signed
from ...base.jit import kernel
from ...base.lists import Lists
from ...base.views import list_at, nth, stretch
from ...base.vocabulary import Vocabulary
from ...runtime.activity import checkpoint
from ...runtime.budget import Budget, Share
from ...runtime.tables import Folder, Part, Parts, rows_of
from ...runtime.workdir import Outcome
from ..bitmaps import SCRATCH_WORDS, count_both, intersect, lay_frame
from ..rows import ClassRows, RowBuffer, adjacency, width_of
from ..store import Destination
from .tree import Tree, counted_trees

_ROW_WORDS = 1 << 15  # a class's rows are counted this many words at a time, so that their bitmaps stay in cache
_WORK_PER_CALL = 1 << 27


class _Scratch(NamedTuple):
    column_of: np.ndarray  # for each item of the current class, its column
    rows: np.ndarray
    weights: np.ndarray  # all the same
    frame: np.ndarray
    laying: np.ndarray


class TreeCounts:
    """One task's counts, written as a table whose batches match those of the trees.

    Trees too large for memory stay in their partitions, as do their counts, and pass over each buffer of rows.
    """

    def __init__(self, folder: Folder, budget: Budget, trees: Parts, columns: Lists) -> None:
        self._folder, self._trees, self._columns = folder, trees, columns
        self._held: dict[int, list[tuple[Tree, np.ndarray]]] = {}
        self._written: dict[int, Parts] = {}
        if 16 * rows_of(trees) <= budget.of(Share.TREES):
            self._held = {part.partition: list(self._read(part)) for part in trees}
        # Every buffer of rows visits every node, so it must be large beside them; else it best stays in cache.
        self.buffer_words = min(max(2 * budget.chunk, 32 * rows_of(trees)), budget.of(Share.ROW_BUFFER) // 8)
        rows = _ROW_WORDS + int(columns.lengths.max(initial=0))
        self._scratch = _Scratch(
            np.empty(columns.rows, np.int64),
            np.empty(rows, np.uint64),
            np.ones(_ROW_WORDS, np.int64),
            np.empty(5 * rows, np.uint64),
            np.empty(SCRATCH_WORDS, np.uint64),
        )

    def add(self, rows: ClassRows) -> None:
        """Adds a buffer of rows to the counts of every tree."""
        if self._scratch.weights[0] != rows.weights[0]:
            self._scratch.weights[:] = rows.weights[0]
        for part in self._trees:
            if self._held:
                for tree, counts in self._held[part.partition]:
                    self._count(rows, tree, counts)
            else:
                self._write(part.partition, (self._count(rows, *each) for each in self._read(part)))

    def close(self) -> list[Part]:
        for partition, held in self._held.items():
            self._write(partition, (counts for _, counts in held))
        return [part for parts in self._written.values() for part in parts]

    def _count(self, rows: ClassRows, tree: Tree, counts: np.ndarray) -> np.ndarray:
        state = np.zeros(3, np.int64)
        while state[0] < len(counts):
            checkpoint()
            _count_classes(rows, self._columns, tree, state, self._scratch, counts)
        return counts

    def _read(self, part: Part) -> Iterator[tuple[Tree, np.ndarray]]:
        for batch, counts in counted_trees(self._folder, part, self._written.get(part.partition, [])):
            yield Tree.from_batch(batch), counts

    def _write(self, partition: int, counts: Iterator[np.ndarray]) -> None:
        written = self._folder.write("counts", (batch_of(count=each) for each in counts), partition)
        self._folder.remove(self._written.get(partition, []))
        self._written[partition] = written


class TreeCounter:
    """Counts any trees on ranked baskets. Counts are right for the nodes of more than `least` items."""

    def __init__(self, folder: Folder, budget: Budget, trees: Parts, items: int, least: int) -> None:
        edges, is_class = Vocabulary(), np.zeros(items, bool)
        for tree in map(Tree.from_batch, folder.read(trees)):
            roots = tree.lengths == 1
            is_class[tree.items[roots]] = True
            classes = tree.items[roots][np.cumsum(roots) - 1].astype(np.uint64)
            edges.encode((classes << 32 | tree.items)[~roots])
            budget.check_edges(edges.size)
        columns = adjacency(to_numpy(edges.values(pa.uint64())), items)
        self._counts = TreeCounts(folder, budget, trees, columns)
        classes = np.flatnonzero(is_class).astype(np.uint32)
        self._buffer = RowBuffer(classes, columns, least, self._counts.buffer_words, self._counts.add)

    def add_baskets(self, baskets: Lists, weight: int = 1) -> None:
        self._buffer.add(baskets, weight)

    def close(self) -> list[Part]:
        self._buffer.flush()
        return self._counts.close()


def finish_trees(destination: Destination, trees: Part, counts: Parts) -> Outcome:
    """One partition's part of the store: the candidates whose counts reach the floor."""
    writer = destination.writer(trees.partition)
    for batch, totals in counted_trees(destination.folder, trees, counts):
        frequent = to_numpy(batch["candidate"]) & (totals >= destination.best.floor.count_for(3))
        writer.add(Tree.from_batch(batch).itemsets(frequent), totals[frequent])
    return writer.close()


@kernel
def _count_classes(
    rows: ClassRows, all_columns: Lists, tree: Tree, state: np.ndarray, scratch: _Scratch, counts: np.ndarray
) -> None:
    """Adds the rows of the tree's classes to its counts, until they are used up or it is time to pause.

    `state` is the root of the current class, how many of its runs are done, and the words done of the next.
    """
    node, run, done, work = state[0], state[1], state[2], 0
    while node < len(counts) and work < _WORK_PER_CALL:
        runs, columns = list_at(rows.runs, tree.items[node]), list_at(all_columns, tree.items[node])
        width, end, filled = width_of(len(columns)), node + 1, 0
        while end < len(counts) and tree.lengths[end] > 1:
            end += 1
        room = max(1, _ROW_WORDS // width) * width
        while run < len(runs) and filled < room:
            start, stop = np.int64(rows.starts[runs[run]]) + done, np.int64(rows.ends[runs[run]])
            source = stretch(rows.words, start, min(stop - start, room - filled))
            target = stretch(scratch.rows, filled, len(source))
            for word in range(len(source)):
                target[word] = source[word]
            filled, done = filled + len(source), done + len(source)
            if len(source) == stop - start:
                run, done = run + 1, 0
        if filled:
            for column in range(len(columns)):
                scratch.column_of[columns[column]] = column
            weights, size = stretch(scratch.weights, 0, filled // width), end - node - 1
            words = lay_frame(scratch.rows, weights, len(columns), scratch.frame, scratch.laying)
            below = Tree(stretch(tree.lengths, node + 1, size), stretch(tree.items, node + 1, size))
            count_tree(below, scratch.column_of, scratch.frame, len(columns), words, stretch(counts, node + 1, size))
            counts[node] += len(weights) * weights[0]
            work += size * (words + 8) + 16 * filled
        if run == len(runs):
            node, run = end, 0
    state[0], state[1], state[2] = node, run, done


@kernel
def count_tree(
    tree: Tree, column_of: np.ndarray, frame: np.ndarray, columns: int, words: int, counts: np.ndarray
) -> None:
    """Adds a frame's rows to the counts of the nodes below a class's root.

    Past the frame's end, stretch `columns + length` holds the rows of the latest node of that length.
    """
    shifts, empty_from = nth(frame, words, columns + 1), 1 << 32
    for node in range(len(counts)):
        length = signed(tree.lengths[node])
        if length > empty_from:
            continue
        parent = nth(frame, words, columns if length == 2 else columns + length - 1)
        column = nth(frame, words, column_of[tree.items[node]])
        count = count_both(parent, column, shifts)
        counts[node] += count
        empty_from = 1 << 32 if count else length
        if count and node + 1 < len(counts) and tree.lengths[node + 1] > length:
            intersect(parent, column, nth(frame, words, columns + length))
