"""During scan 3: filing each projected class's rows in its partition."""

import numpy as np
import pyarrow as pa

from ...base.arrays import batch_of, list_array, offsets_from, runs, to_arrow, to_numpy
from ...base.bits import ONE, ZERO, bit, popcount, signed
from ...base.jit import kernel
from ...base.lists import Lists, copy_spans, group
from ...base.views import list_at
from ...runtime.budget import Budget, Share
from ...runtime.counter import SpillingCounter, by_value
from ...runtime.tables import Folder, Part
from ..assignment import HEAD_ITEMS, Assignment
from ..rows import ClassRows


class RowFiler:
    """Writes buffers of rows out by partition and class.

    The head classes, those of the commonest items, would each get most baskets. They share one merged table instead,
    with a row for each basket over all the head's items.
    """

    def __init__(self, folder: Folder, budget: Budget, assignment: Assignment) -> None:
        self._assignment, self._batch_words = assignment, budget.block // 16
        self._writer = folder.writer("rows")
        self._head = SpillingCounter(folder, "head", by_value(1), budget.of(Share.HEAD), budget.block)
        self._classes = assignment.projected[
            group(assignment.partition_of(assignment.projected), assignment.partitions).codes
        ]
        self.buffer_words = budget.of(Share.ROW_BUFFER) // 8 if len(assignment.projected) else 0

    def add_head(self, baskets: Lists, weight: int) -> None:
        rows = np.empty(baskets.rows, np.uint64)
        _head_rows(baskets, rows)
        classes = np.bitwise_or.reduce(np.uint64(1) << self._assignment.head.astype(np.uint64))
        rows = rows[(rows & classes != 0) & (np.bitwise_count(rows) > self._assignment.least)]
        self._head.add(to_arrow(rows.view(np.int64)), np.full(len(rows), weight))

    def add(self, rows: ClassRows) -> None:
        own, power = (
            rows.runs.take(self._classes),
            int(rows.weights[0]).bit_length() - 1,
        )  # of two, that their weight is
        owners, starts, ends = np.repeat(self._classes, own.lengths), rows.starts[own.codes], rows.ends[own.codes]
        for some in runs(ends - starts, self._batch_words):
            batch = _by_class(rows.words, owners[some], starts[some], ends[some])
            batch = batch.append_column("power", to_arrow(np.full(batch.num_rows, power, np.uint8)))
            self._writer.scatter(batch, self._assignment.partition_of(to_numpy(batch["item"])))

    def close(self) -> dict[str, list[Part]]:
        return {"rows": self._writer.close(), "head": self._head.close()}


def _by_class(words: np.ndarray, owners: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> pa.RecordBatch:
    """Runs of rows, those of one owner side by side, as one list for each."""
    offsets = offsets_from(ends - starts)
    gathered = np.empty(offsets[-1], np.uint64)
    copy_spans(words, starts, ends, gathered)
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    return batch_of(item=owners[firsts], rows=list_array(np.append(offsets[firsts], offsets[-1]), to_arrow(gathered)))


def head_class_rows(head: pa.RecordBatch, item: int, wanted: np.uint64, least: int) -> tuple[np.ndarray, np.ndarray]:
    """One class's rows with at least `least` of the `wanted` columns, its own bit squeezed out; and their weights."""
    whole, counts = to_numpy(head["value"]).view(np.uint64), to_numpy(head["count"])
    rows, weights = np.empty_like(whole), np.empty_like(counts)
    kept = _select_rows(whole, counts, np.uint64(1 << item), wanted, least, rows, weights)
    return rows[:kept], weights[:kept]


@kernel
def _select_rows(
    whole: np.ndarray,
    counts: np.ndarray,
    own: np.uint64,
    wanted: np.uint64,
    least: int,
    rows: np.ndarray,
    weights: np.ndarray,
) -> int:
    """How many rows it wrote for `head_class_rows`."""
    kept, below = ZERO, own - ONE
    for position in range(len(whole)):
        row = whole[position] & wanted
        rows[kept], weights[kept] = row & below | row >> ONE & ~below, counts[position]
        kept += np.uint64((whole[position] & own != 0) & (popcount(row) >= least))
    return signed(kept)


@kernel
def _head_rows(baskets: Lists, rows: np.ndarray) -> None:
    """Writes each basket's row over the head's items."""
    for basket in range(len(rows)):
        row = ZERO
        for item in list_at(baskets, basket):
            row |= bit(item) if item < HEAD_ITEMS else ZERO
        rows[basket] = row
