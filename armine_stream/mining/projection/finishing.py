"""After scan 3: from one partition's filed rows to its frequent itemsets."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from ...base.arrays import offsets_from, offsets_of, pack, rebatch, runs, to_numpy
from ...base.lists import Lists, group
from ...errors import ResourceError
from ...runtime.activity import checkpoint
from ...runtime.budget import Budget, Share
from ...runtime.job import release_memory
from ...runtime.tables import Parts, by_partition, rows_of, size_of
from ...runtime.workdir import Outcome
from ..assignment import Assignment
from ..bitmaps import WHOLE_ROW, Merger, cleared_slots, lay_frame, merge_rows
from ..planning import UNBOUNDED, Kind
from ..rows import ClassRows, width_of
from ..store import Destination
from .filing import head_class_rows
from .levels import finish_by_levels
from .search import FINISHED, NO_ROOM, search
from .stack import Classes, Found, Stack, arena_words
from .trimming import trim

Weighted = Iterable[tuple[np.ndarray, np.ndarray]]  # rows, and their weights or one weight for all


def finish_projection(
    destination: Destination, budget: Budget, assignment: Assignment, partition: int, rows: Parts, head: Parts
) -> Outcome:
    """One partition's part of the store, from the rows of its classes and the head's table."""
    finisher = _Finisher(destination, budget, assignment, partition)
    for item in assignment.head[assignment.partition_of(assignment.head) == partition].tolist():
        finisher.finish_head_class(item, head)
    finisher.finish_classes(assignment.projected[assignment.partition_of(assignment.projected) == partition], rows)
    return finisher.store.close()


class _Finisher:
    """Searches classes within one thread's memory: several at once, one merged as it comes, or one on disk."""

    def __init__(self, destination: Destination, budget: Budget, assignment: Assignment, partition: int) -> None:
        self.store = destination.writer(partition)
        self._folder, self._items, self._goal = destination.folder.unchecked, destination.items, destination.goal
        self._budget, self._assignment, self._kind = budget, assignment, destination.goal.shape.kind
        self._words = min(map(budget.of, (Share.FILED_ROWS, Share.MERGER, Share.ARENA))) // 8  # for each of these
        # The required items have the first ranks, and are in every basket.
        self._optional = len(self._goal.contains) if self._goal.families else UNBOUNDED

    def finish_head_class(self, item: int, head: Parts) -> None:
        """Searches a class of the head, whose columns are the head's items without its own."""
        used = self._assignment.columns.slice(slice(item, item + 1)).codes
        wanted = np.bitwise_or.reduce(np.uint64(1) << used.astype(np.uint64))

        def rows() -> Weighted:
            for batch in self._folder.read(head):
                yield head_class_rows(batch, item, wanted, self._assignment.least)

        columns = np.arange(int(used.max(initial=0)) + 1, dtype=np.uint32)
        self._finish_streamed(item, columns[columns != item], rows(), rows_of(head))

    def finish_classes(self, classes: np.ndarray, parts: Parts) -> None:
        """Searches a partition's classes. One that is too large is cut into groups, and classes that must go alone."""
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
                columns = self._assignment.columns.take(classes[each]).codes
                rows = (each for batch in self._folder.read(piece) for each in _weighted(batch))
                self._finish_streamed(int(classes[each.start]), columns, rows, int(sizes[each.start]))
            else:
                self._finish_loaded(classes[each], piece)
            if len(groups) > 1:
                self._folder.remove(piece)

    def _needs(self, classes: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each class's rows, and the arena that they need: merging may part-fill a word for each bit of a weight."""
        rows = sizes // self._assignment.widths[classes]
        words = np.minimum(
            rows,
            rows // 64
            + np.log2((self._items.counts[classes] if self._items.weighted else rows) + 1).astype(np.int64)
            + 2,
        )
        return rows, arena_words(self._assignment.columns.lengths[classes].astype(np.int64), words)

    def _fit(self, classes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Which classes, with rows of so many words, can be merged and searched in memory."""
        rows, arena = self._needs(classes, sizes)
        return (sizes + 3 * rows <= self._words) & (arena <= self._words)

    def _finish_loaded(self, classes: np.ndarray, parts: Parts) -> bool:
        """Whether it could load these classes together and search them. If one does not fit, it does nothing."""
        words, filled = np.empty(size_of(parts) // 8, np.uint64), 0
        owners, lengths, weights = [np.zeros(0, np.uint32)], [np.zeros(0, np.uint32)], [np.zeros(0, np.int64)]
        for batch in self._folder.read(parts):
            rows = _words_in(batch)
            words[filled : filled + len(rows)] = rows
            filled += len(rows)
            owners.append(to_numpy(batch["item"]).copy())
            lengths.append(np.diff(offsets_of(batch["rows"])))
            weights.append(_weights_in(batch))
        owner, length = np.searchsorted(classes, np.concatenate(owners)), np.concatenate(lengths)
        sizes = np.bincount(owner, length, len(classes)).astype(np.int64)
        if not self._fit(classes, sizes).all():
            return False
        offsets, (rows, arena) = offsets_from(length), self._needs(classes, sizes)
        columns = self._assignment.columns.take(classes)
        own = ClassRows(group(owner, len(classes)), offsets[:-1], offsets[1:].copy(), words, np.concatenate(weights))
        loaded = self._classes(classes, columns, own)
        if self._kind == Kind.ALL and not self._items.weighted:
            trim(loaded.rows, columns.lengths, rows, np.maximum(loaded.least, self.store.floor.least))
        stack = Stack.of(int(columns.lengths.max(initial=0)), min(self._words, 4 * int(arena.max(initial=0))))
        self._search(loaded, stack, Merger.of(int(rows.max(initial=0)), int(sizes.max(initial=0))))
        return True

    def _finish_streamed(self, item: int, columns: np.ndarray, weighted: Weighted, most_rows: int) -> None:
        """Searches one class, merging its rows as they come. If even then they do not fit, its frames go to disk."""
        width = width_of(len(columns))
        capacity = max(1, min(most_rows * 8 // 7 + 2, 2 * self._words // (width + 3)))  # it spills at 7/8 full
        key_bits = int(np.count_nonzero(columns < item)) if self._kind == Kind.CLOSED else WHOLE_ROW
        merger, stack = Merger.of(capacity, capacity * width), Stack.of(len(columns), self._words)
        writer, size, slots = self._folder.writer("frames"), 0, cleared_slots(merger, capacity, UNBOUNDED)
        spilled = False
        for rows, weights in weighted:
            while len(rows):
                if size > capacity * 7 // 8 and len(rows) > (capacity - size) * width:
                    for frame in _frames(merger, size, len(columns), stack, self._budget):
                        writer.append(frame)
                    size, slots, spilled = 0, cleared_slots(merger, capacity, UNBOUNDED), True
                    release_memory()  # the batches of a long class leave gaps that the allocator does not reuse
                room = capacity - size
                size = merge_rows(merger, slots, size, rows[: room * width], weights[:room], width, key_bits)
                rows, weights = rows[room * width :], weights if len(weights) == 1 else weights[room:]
        words = -lay_frame(merger.rows, merger.weights[:size], len(columns), stack.arena[:0], stack.scratch)
        if not spilled and arena_words(len(columns), words) <= self._words:
            stack.state[2] = size
            none, no_runs = np.zeros(0, np.uint32), Lists.blank(np.zeros(1, np.uint32))
            merged = ClassRows(no_runs, none, none, merger.rows, merger.weights)
            self._search(
                self._classes(np.array([item], np.uint32), Lists.from_matrix(columns[None, :]), merged), stack, merger
            )
            return
        for frame in _frames(merger, size, len(columns), stack, self._budget):
            writer.append(frame)
        parts = writer.close()
        del merger, stack
        release_memory()

        def frames() -> Iterator[tuple[np.ndarray, int]]:
            for batch in self._folder.read(parts):
                frame = to_numpy(batch["frame"].values)
                yield np.concatenate([frame, np.empty_like(frame)]), len(frame) // (len(columns) + 2)

        room = self._budget.of(Share.LEVELS)
        finish_by_levels(frames, item, self._items, columns, self._goal.shape, self.store, room)
        self._folder.remove(parts)
        release_memory()

    def _classes(self, classes: np.ndarray, columns: Lists, rows: ClassRows) -> Classes:
        items = self._items
        return Classes(
            classes,
            items.counts[classes],
            items.least[classes],
            columns,
            rows,
            self.store.leading,
            self._optional,
            items.ancestors,
        )

    def _search(self, classes: Classes, stack: Stack, merger: Merger) -> None:
        """Calls the kernel until the classes are finished, and stores what it finds."""
        goal, chunk = self._goal, self._budget.chunk
        # Few at a time if the floor is to rise as they come.
        found = Found.of(min(chunk // 4 + 1, max(goal.top or chunk, 2048)), chunk + len(stack.path))
        shape = goal.shape
        if not shape.kind.judged_by_supersets:  # L1 and L2 are stored already
            shape = shape._replace(minlen=max(shape.minlen, 3))
        status = None
        while status != FINISHED:
            checkpoint()
            status, rows = search(classes, shape, self.store.floor, stack, merger, found)
            itemsets, counts = found.items.slice(slice(0, rows)), found.counts[:rows]
            if shape.kind == Kind.ANTECEDENTS:
                self.store.add_rules(itemsets, counts, found.left[:rows])
            else:
                self.store.add(itemsets, counts, found.optional[:rows])
            if status == NO_ROOM:
                raise ResourceError(
                    "the itemsets are too long to search within the cap; raise the threshold or --memory"
                )


def _words_in(batch: pa.RecordBatch) -> np.ndarray:
    return to_numpy(batch["rows"].values)


def _weights_in(batch: pa.RecordBatch) -> np.ndarray:
    return np.int64(1) << to_numpy(batch["power"])


def _weighted(batch: pa.RecordBatch) -> Weighted:
    """A batch of one class's rows, in stretches of one weight."""
    weights, offsets = _weights_in(batch), offsets_of(batch["rows"])
    ends = np.flatnonzero(np.diff(weights, prepend=0, append=0))
    return (
        (_words_in(batch)[offsets[start] : offsets[end]], weights[start : start + 1])
        for start, end in itertools.pairwise(ends)
    )


def _frames(merger: Merger, size: int, columns: int, stack: Stack, budget: Budget) -> Iterator[pa.RecordBatch]:
    """The merger's rows as frames small enough to stay in cache."""
    width = width_of(columns)
    step = max(64, budget.chunk // width)
    for start in range(0, size, step):
        rows, weights = merger.rows[start * width :], merger.weights[start : min(size, start + step)]
        frame = np.empty((columns + 2) * -lay_frame(rows, weights, columns, stack.arena[:0], stack.scratch), np.uint64)
        lay_frame(rows, weights, columns, frame, stack.scratch)
        yield pack(frame=frame)
