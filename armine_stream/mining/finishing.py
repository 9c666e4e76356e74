"""After scan 3: from one partition's counts or rows to its frequent itemsets. The source is not touched again."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from ..base.arrays import offsets_from, offsets_of, pack, rebatch, runs, to_numpy
from ..base.lists import Lists, group
from ..errors import ResourceError
from ..runtime.activity import checkpoint
from ..runtime.budget import Budget
from ..runtime.tables import Folder, Part, Parts, by_partition, rows_of, size_of
from ..runtime.workdir import Outcome
from .bitmaps import Merger, cleared_slots, lay_frame, merge_rows
from .candidates import Tree, counted_trees
from .items import Items
from .levels import finish_by_levels
from .plan import Plan
from .projection import head_class_rows
from .rows import Rows
from .search import FINISHED, NO_ROOM, Aim, Classes, Stack, arena_words, search
from .store import ALL, CLOSED, Best, Goal, StoreWriter
from .trimming import trim

Weighted = Iterable[tuple[np.ndarray, np.ndarray]]  # rows, and their weights or one weight for all
_ONE = np.ones(1, np.int64)


def finish_candidates(folder: Folder, items: Items, goal: Goal, best: Best, trees: Part, counts: Parts) -> Outcome:
    store = StoreWriter(folder, items, goal, best, trees.partition)
    for batch, totals in counted_trees(folder, trees, counts):
        frequent = to_numpy(batch["candidate"]) & (totals >= best.floor.count_for(3))
        store.add(Tree.from_batch(batch).itemsets(frequent), totals[frequent])
    return store.close()


def finish_projection(
    folder: Folder,
    items: Items,
    goal: Goal,
    best: Best,
    budget: Budget,
    plan: Plan,
    partition: int,
    rows: Parts,
    head: Parts,
) -> Outcome:
    finisher = _Finisher(folder, budget, items, goal, plan, StoreWriter(folder, items, goal, best, partition))
    for item in plan.head[plan.partition_of(plan.head) == partition].tolist():
        finisher.finish_head_class(item, head)
    finisher.finish_classes(plan.projected[plan.partition_of(plan.projected) == partition], rows)
    return finisher.store.close()


class _Finisher:
    """A third of a thread's memory each goes to filed rows, to the merger and to the search's arena."""

    def __init__(
        self, folder: Folder, budget: Budget, items: Items, goal: Goal, plan: Plan, store: StoreWriter
    ) -> None:
        self.store = store
        self._folder, self._budget, self._items, self._goal, self._plan = Folder(folder.path), budget, items, goal, plan
        self._words = budget.table // 3 // 8

    def finish_head_class(self, item: int, head: Parts) -> None:
        """Its columns are all the head's items that it could use, with the class's own bit squeezed out."""
        used = self._plan.columns.slice(slice(item, item + 1)).codes
        wanted = np.bitwise_or.reduce(np.uint64(1) << used.astype(np.uint64))

        def rows() -> Weighted:
            for batch in self._folder.read(head):
                yield head_class_rows(batch, item, wanted, self._plan.least)

        columns = np.arange(int(used.max(initial=0)) + 1, dtype=np.uint32)
        self._finish_streamed(item, columns[columns != item], rows(), rows_of(head))

    def finish_classes(self, classes: np.ndarray, parts: Parts) -> None:
        """A partition that is too large is first cut into groups of classes, and classes that must go alone."""
        if size_of(parts) <= 8 * self._words and self._finish_loaded(classes, parts):
            return
        sizes = np.zeros(len(classes), np.int64)
        for batch in self._folder.read(parts):
            np.add.at(sizes, np.searchsorted(classes, to_numpy(batch["item"])), np.diff(offsets_of(batch["rows"])))
        alone = ~self._fit(classes, sizes)
        groups = list(runs(np.where(alone, self._words + 1, sizes), self._words))
        pieces = {0: list(parts)}
        if len(groups) > 1:
            writer, starts = self._folder.writer("overflow"), classes[[each.start for each in groups]]
            for batch in rebatch(self._folder.read(parts), self._budget.block):
                writer.scatter(batch, np.searchsorted(starts, to_numpy(batch["item"]), "right") - 1)
            pieces = by_partition(writer.close())
        for number, each in enumerate(groups):
            piece = pieces.get(number, [])
            if alone[each.start]:
                columns = self._plan.columns.take(classes[each]).codes
                rows = ((_words_in(batch), _ONE) for batch in self._folder.read(piece))
                self._finish_streamed(int(classes[each.start]), columns, rows, int(sizes[each.start]))
            else:
                self._finish_loaded(classes[each], piece)
            if len(groups) > 1:
                self._folder.remove(piece)

    def _needs(self, classes: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each class's rows, and the arena that they need: merging may part-fill a word for each bit of a weight."""
        rows = sizes // self._plan.widths[classes]
        words = np.minimum(rows, rows // 64 + np.log2(rows + 1).astype(np.int64) + 2)
        return rows, arena_words(self._plan.columns.lengths[classes].astype(np.int64), words)

    def _fit(self, classes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        rows, arena = self._needs(classes, sizes)
        return (sizes + 3 * rows <= self._words) & (arena <= self._words)

    def _finish_loaded(self, classes: np.ndarray, parts: Parts) -> bool:
        """Does nothing, and says so, if one of the classes does not fit."""
        words, filled = np.empty(size_of(parts) // 8, np.uint64), 0
        owners, lengths = [np.zeros(0, np.uint32)], [np.zeros(0, np.uint32)]
        for batch in self._folder.read(parts):
            rows = _words_in(batch)
            words[filled : filled + len(rows)] = rows
            filled += len(rows)
            owners.append(to_numpy(batch["item"]).copy())
            lengths.append(np.diff(offsets_of(batch["rows"])))
        owner, length = np.searchsorted(classes, np.concatenate(owners)), np.concatenate(lengths)
        sizes = np.bincount(owner, length, len(classes)).astype(np.int64)
        if not self._fit(classes, sizes).all():
            return False
        offsets, (rows, arena) = offsets_from(length), self._needs(classes, sizes)
        columns = self._plan.columns.take(classes)
        loaded = Classes(
            classes,
            self._items.counts[classes],
            columns,
            Rows(group(owner, len(classes)), offsets[:-1], offsets[1:].copy(), words),
        )
        if self._goal.kind == ALL:
            trim(loaded.rows, columns.lengths, rows, self.store.floor.least)
        stack = Stack.of(int(columns.lengths.max(initial=0)), min(self._words, 4 * int(arena.max(initial=0))))
        self._search(loaded, stack, Merger.of(int(rows.max(initial=0)), int(sizes.max(initial=0))))
        return True

    def _finish_streamed(self, item: int, columns: np.ndarray, weighted: Weighted, most_rows: int) -> None:
        """Merges a class's rows as they come. If even then they do not fit, its frames go to disk."""
        width = max(1, -(-len(columns) // 64))
        capacity = max(1, min(most_rows * 8 // 7 + 2, 2 * self._words // (width + 3)))  # it spills at 7/8 full
        key_bits = int(np.count_nonzero(columns < item)) if self._goal.kind == CLOSED else len(columns)
        merger, stack = Merger.of(capacity, capacity * width), Stack.of(len(columns), self._words)
        writer, size, slots = self._folder.writer("frames"), 0, cleared_slots(merger, capacity, key_bits)
        spilled = False
        for rows, weights in weighted:
            while len(rows):
                if size > capacity * 7 // 8 and len(rows) > (capacity - size) * width:
                    for frame in _frames(merger, size, len(columns), stack, self._budget):
                        writer.append(frame)
                    size, slots, spilled = 0, cleared_slots(merger, capacity, key_bits), True
                room = capacity - size
                size = merge_rows(merger, slots, size, rows[: room * width], weights[:room], width, key_bits)
                rows, weights = rows[room * width :], weights if weights is _ONE else weights[room:]
        count = self._items.counts[item : item + 1]
        words = -lay_frame(merger.rows, merger.weights[:size], len(columns), stack.arena[:0], stack.scratch)
        if not spilled and arena_words(len(columns), words) <= self._words:
            stack.state[2] = size
            none, no_runs = np.zeros(0, np.uint32), Lists.blank(np.zeros(1, np.uint32))
            own = Lists.from_matrix(columns[None, :])
            self._search(
                Classes(np.array([item], np.uint32), count, own, Rows(no_runs, none, none, merger.rows)), stack, merger
            )
            return
        for frame in _frames(merger, size, len(columns), stack, self._budget):
            writer.append(frame)
        parts = writer.close()
        del merger, stack

        def frames() -> Iterator[tuple[np.ndarray, int]]:
            for batch in self._folder.read(parts):
                frame = to_numpy(batch["frame"].values)
                yield np.concatenate([frame, np.empty_like(frame)]), len(frame) // (len(columns) + 2)

        finish_by_levels(frames, item, int(count[0]), columns, self._goal, self.store, self._budget.table // 160)
        self._folder.remove(parts)

    def _search(self, classes: Classes, stack: Stack, merger: Merger) -> None:
        goal, chunk = self._goal, self._budget.chunk
        found = Lists(np.empty(chunk // 4 + 2, np.uint32), np.empty(chunk + len(stack.path), np.uint32))
        # Few at a time if the floor is to rise as they come.
        counts = np.empty(min(chunk // 4 + 1, max(goal.top or chunk, 2048)), np.int64)
        minlen = goal.minlen if goal.kind >= CLOSED else max(goal.minlen, 3)
        status = None
        while status != FINISHED:
            checkpoint()
            aim = Aim(goal.kind, minlen, goal.maxlen, *self.store.floor)
            status, rows = search(classes, aim, stack, merger, found, counts)
            self.store.add(found.slice(slice(0, rows)), counts[:rows])
            if status == NO_ROOM:
                raise ResourceError(
                    "the itemsets are too long to search within the cap; raise the threshold or --memory"
                )


def _words_in(batch: pa.RecordBatch) -> np.ndarray:
    return to_numpy(batch["rows"].values)


def _frames(merger: Merger, size: int, columns: int, stack: Stack, budget: Budget) -> Iterator[pa.RecordBatch]:
    """The merger's rows as frames small enough to stay in cache."""
    width = max(1, -(-columns // 64))
    step = max(64, budget.chunk // width)
    for start in range(0, size, step):
        rows, weights = merger.rows[start * width :], merger.weights[start : min(size, start + step)]
        frame = np.empty((columns + 2) * -lay_frame(rows, weights, columns, stack.arena[:0], stack.scratch), np.uint64)
        lay_frame(rows, weights, columns, frame, stack.scratch)
        yield pack(frame=frame)
