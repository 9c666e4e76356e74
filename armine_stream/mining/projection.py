"""The other strategy, during scan 3: filing each projected class's rows in its partition."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, list_array, offsets_from, runs, to_arrow
from ..base.bits import ZERO, bit
from ..base.jit import kernel
from ..base.lists import Lists, copy_spans, group
from ..base.views import list_at
from ..runtime.activity import checkpoint
from ..runtime.budget import Budget
from ..runtime.counter import SpillingCounter, by_value
from ..runtime.tables import Folder, Part
from .blocks import Block, class_rows, width_of
from .plan import HEAD_ITEMS, Plan


class RowFiler:
    """Gathers runs of rows, class by class and block by block, and writes them out sorted by class when full.

    The head classes, those of the commonest items, would each get most baskets. They share one merged table instead,
    with a row for each basket over all the head's items.
    """

    def __init__(self, folder: Folder, budget: Budget, plan: Plan) -> None:
        self._plan, self._block = plan, budget.block
        self._writer = folder.writer("rows")
        self._head = SpillingCounter(folder, "head", by_value(1), budget.table // 4, budget.block)
        words = budget.table // 3 // 8 + int(plan.columns.lengths.max(initial=0))
        self._words = np.empty(words if len(plan.projected) else 0, np.uint64)
        self._runs = np.empty((3, len(self._words) // 32 + 1), np.uint32)  # class position, start, end
        self._filled = self._run = 0
        self._run_words = max(1, budget.block // 8)

    def add_head(self, baskets: Lists) -> None:
        rows = np.empty(baskets.rows, np.uint64)
        _head_rows(baskets, rows)
        classes = np.bitwise_or.reduce(np.uint64(1) << self._plan.head.astype(np.uint64))
        rows = rows[(rows & classes != 0) & (np.bitwise_count(rows) > self._plan.least)]
        self._head.add(to_arrow(rows.view(np.int64)), np.ones(len(rows), np.int64))

    def add(self, block: Block) -> None:
        plan, state = self._plan, np.array([0, 0, self._filled, self._run])
        while True:
            checkpoint()
            _file_rows(block, plan.projected, plan.columns, plan.least, self._run_words, state, self._words, self._runs)
            self._filled, self._run = state[2:].tolist()
            if state[0] == len(plan.projected):
                return
            self._flush()
            state[2:] = 0

    def close(self) -> dict[str, list[Part]]:
        self._flush()
        return {"rows": self._writer.close(), "head": self._head.close()}

    def _flush(self) -> None:
        # The plan lists classes partition by partition, so sorting by class position sorts by partition too.
        order = group(self._runs[0, : self._run], len(self._plan.projected)).codes
        positions, starts, ends = self._runs[:, order]
        partitions = self._plan.partition_of(self._plan.projected)[positions]
        bounds = np.searchsorted(partitions, np.arange(self._plan.partitions + 1)).tolist()
        for partition in range(self._plan.partitions):
            own = slice(bounds[partition], bounds[partition + 1])
            for batch in self._batches(positions[own], starts[own], ends[own]):
                self._writer.append(batch, partition)
        self._filled = self._run = 0

    def _batches(self, positions: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Iterator[pa.RecordBatch]:
        for some in runs(ends - starts, self._block // 8):
            offsets = offsets_from(ends[some] - starts[some])
            words = np.empty(offsets[-1], np.uint64)
            copy_spans(self._words, np.ascontiguousarray(starts[some]), np.ascontiguousarray(ends[some]), words)
            firsts = np.flatnonzero(np.diff(positions[some], prepend=-1))
            rows = list_array(np.append(offsets[firsts], offsets[-1]), to_arrow(words))
            yield batch_of(item=self._plan.projected[positions[some][firsts]], rows=rows)


@kernel
def _head_rows(baskets: Lists, rows: np.ndarray) -> None:
    for basket in range(len(rows)):
        row = ZERO
        for item in list_at(baskets, basket):
            row |= bit(item) if item < HEAD_ITEMS else ZERO
        rows[basket] = row


@kernel
def _file_rows(
    block: Block,
    classes: np.ndarray,
    columns: Lists,
    least: int,
    run_words: int,
    state: np.ndarray,
    words: np.ndarray,
    filed: np.ndarray,
) -> None:
    """Until the buffers are full. `state` is the class position, its next basket, and the words and runs filled."""
    while state[0] < len(classes) and state[3] < filed.shape[1]:
        position, holder, filled = state[0], state[1], state[2]
        holders, own = list_at(block.holders, classes[position]), list_at(columns, classes[position])
        width = width_of(len(own))
        some = holders[holder : holder + min(len(words) - filled, max(width, run_words)) // width]
        if len(some):
            state[2] += width * class_rows(block, some, own, least, words[filled:])
        elif holder < len(holders):
            return
        if state[2] > filled:
            filed[0, state[3]], filed[1, state[3]], filed[2, state[3]] = position, filled, state[2]
            state[3] += 1
        state[1] += len(some)
        if state[1] == len(holders):
            state[0], state[1] = position + 1, 0
