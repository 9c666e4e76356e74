"""The one external sort: a table is cut into ascending ranges, and each of those is sorted in memory."""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, concat, in_chunks, rebatch
from ..base.lists import Lists, group, take
from ..base.order import order_of, ranges_of
from ..base.records import Records
from .job import Job
from .tables import Part, Parts, by_partition, partitions_for, rows_of, size_of

_SAMPLES_PER_RANGE = 64
_SORTING_BYTES = 40  # for each row, beside its copies
_CACHED_BYTES = 8 << 20  # a range this small sorts faster, since it stays in the processor's cache


def records_batch(records: Records) -> pa.RecordBatch:
    return batch_of(record=records.to_arrow())


def records_in(batch: pa.RecordBatch) -> Records:
    return Lists.from_arrow(batch["record"])


@dataclass(frozen=True)
class Order:
    """How a table is sorted: by a record for each row. In a subclass, a stored row may stand for several rows."""

    key: Callable[[pa.RecordBatch], Records] = records_in
    copies: ClassVar[int] = 2  # of a row as it is stored, while it is sorted

    def memory(self, table: Range) -> int:
        """About how many bytes it takes to sort a table."""
        return table.rows * (self.copies * size_of(table.parts) // max(1, rows_of(table.parts)) + _SORTING_BYTES)

    def rows(self, batch: pa.RecordBatch) -> np.ndarray:
        """How many rows each stored row stands for."""
        return np.ones(batch.num_rows, np.int64)

    def keys(self, batch: pa.RecordBatch, places: np.ndarray) -> Records:
        """The records of the rows at these places."""
        return self.key(batch).take(places)

    def in_ranges(self, batch: pa.RecordBatch, bounds: Records) -> Iterator[tuple[pa.RecordBatch, np.ndarray]]:
        """The same rows in batches, with the range between the bounds that each stored row lies in."""
        yield batch, ranges_of(self.key(batch), bounds)

    def listed(self, batch: pa.RecordBatch, ordered: bool) -> pa.RecordBatch:
        """The rows one by one, and if `ordered` in their order."""
        return take(batch, order_of(self.key(batch))) if ordered else batch


class Range(NamedTuple):
    """A table, or a stretch of its order."""

    parts: Parts
    rows: int  # that its stored rows stand for
    is_cut: bool = False  # whether its partitions are ascending ranges already

    @classmethod
    def of(cls, parts: Parts) -> Range:
        """A table whose stored rows are one row each."""
        return cls(parts, rows_of(parts))


def write_records(job: Job, table: str, blocks: Iterable[Records]) -> Range:
    """A table of these records, in parts that the threads can share."""
    writer = job.scratch.writer(table)
    for number, records in enumerate(blocks):
        writer.append(records_batch(records), number % job.threads.count)
    return Range.of(writer.close())


def write_in_ranges(job: Job, table: str, blocks: Iterable[Records], sample: Sequence[Records], times: int) -> Range:
    """As `write_records`, cut by a sample that is so many `times` smaller, so that sorting need not write it again."""
    memory = times * sum(Order.copies * each.codes.nbytes + _SORTING_BYTES * each.rows for each in sample)
    if memory <= _most_memory(job) // 2:
        return write_records(job, table, blocks)
    bounds = _bounds(list(map(records_batch, sample)), _ranges_for(job, memory))

    def by_range(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, np.ndarray]:
        places = ranges_of(records_in(batch), bounds)
        rows = group(places, bounds.rows + 1).codes
        return take(batch, rows), places.take(rows)

    writer = job.scratch.writer(table)
    for batch, places in job.threads.map(by_range, rebatch(map(records_batch, blocks), job.budget.block // 2)):
        writer.scatter(batch, places)
    return Range.of(writer.close())._replace(is_cut=True)


class Firsts:
    """Drops from each block of distinct records most that cannot be among the first `top`. Threads may share it."""

    def __init__(self, top: int | None) -> None:
        self._top = top
        self._last: Records | None = None  # of any `top` records

    def __call__(self, records: Records) -> Records:
        if self._last is not None:
            records = records.take(np.flatnonzero(ranges_of(records, self._last) == 0))
        if self._top and records.rows >= self._top:
            records = records.take(order_of(records)[: self._top])
            self._last = records.slice(slice(self._top - 1, self._top))
        return records


def sorted_records(job: Job, table: Range) -> Iterator[Records]:
    """A table's records in ascending order, in blocks of about a chunk."""
    return map(records_in, sorted_batches(job, table, Order()))


def sorted_batches(job: Job, table: Range, order: Order, top: int | None = None) -> Iterator[pa.RecordBatch]:
    """A table's rows, or the first `top`, in their order and in batches of about a chunk."""
    loaded = map(job.scratch.load, ranges(job, table, order, top))
    for batch in job.threads.map(lambda batch: order.listed(batch, ordered=True), loaded):
        yield from in_chunks(batch, job.budget.chunk)


def ranges(job: Job, table: Range, order: Order, top: int | None = None) -> list[Parts]:
    """A table's rows, or exactly the first `top`, in ascending ranges that can each be sorted in memory."""
    wanted, found = min(table.rows, top or table.rows), list[Range]()
    for piece in map(Range.of, by_partition(table.parts).values()) if table.is_cut else [table]:
        if (missing := wanted - sum(each.rows for each in found)) > 0:
            found += _fitting(job, piece, order, missing)
    if surplus := sum(each.rows for each in found) - wanted:
        last = found.pop()
        kept = order.listed(job.scratch.load(last.parts), ordered=True)[: last.rows - surplus]
        found.append(Range.of(job.scratch.write("sorting", [kept])))
    return [each.parts for each in found]


def _most_memory(job: Job) -> int:
    """The bytes that one thread may take to sort a range."""
    return 3 * job.budget.partition // 2


def _ranges_for(job: Job, memory: int) -> int:
    """How many ranges to cut a table into, which would take so many bytes to sort."""
    return partitions_for(memory, min(_most_memory(job) // 3, _CACHED_BYTES), 2)


def _fitting(job: Job, table: Range, order: Order, wanted: int) -> Iterator[Range]:
    """Ascending ranges that fit in memory, until they hold `wanted` rows."""
    if order.memory(table) <= _most_memory(job) or table.rows == 1:
        yield table
        return
    number = _ranges_for(job, order.memory(table))
    for piece in _distributed(job, table, order, _bounds(_sample(job, table, order, number), number)):
        # Equal records do not come apart.
        inside = [piece] if piece.rows == table.rows else list(_fitting(job, piece, order, wanted))
        if inside != [piece]:
            job.scratch.remove(piece.parts)
        yield from inside
        wanted -= piece.rows
        if wanted <= 0:
            return


def _shares(job: Job, parts: Parts) -> list[Iterator[pa.RecordBatch]]:
    """For each thread, those of a table's batches that it comes to first."""
    size = min(job.budget.block, size_of(parts) // (2 * job.threads.count))
    batches, lock = rebatch(job.scratch.read(parts), size), threading.Lock()

    def share() -> Iterator[pa.RecordBatch]:
        while True:
            with lock:
                batch = next(batches, None)
            if batch is None:
                return
            yield batch

    return [share() for _ in range(job.threads.count)]


def _sample(job: Job, table: Range, order: Order, number: int) -> list[pa.RecordBatch]:
    """The records of enough random rows to cut a table into so many ranges."""
    share = _SAMPLES_PER_RANGE * number / table.rows

    def sampled(batches: Iterator[pa.RecordBatch]) -> list[pa.RecordBatch]:
        random, picked = np.random.default_rng(0), []
        for batch in batches:
            rows = int(order.rows(batch).sum())
            picked.append(records_batch(order.keys(batch, random.integers(rows, size=int(share * rows) + 1))))
        return picked

    return [each for some in job.threads.map(sampled, _shares(job, table.parts)) for each in some]


def _bounds(sampled: Sequence[pa.RecordBatch], number: int) -> Records:
    """Records that cut a sample into about so many equal ranges."""
    sample = records_in(concat(sampled))
    marks = sample.take(order_of(sample)[np.arange(number) * sample.rows // number])
    # Each is cut to what tells it from the mark before, so that rows that begin alike tend to stay together.
    lengths = [_agreeing(*pair) + 1 for pair in itertools.pairwise(np.split(marks.codes, marks.offsets[1:-1]))]
    starts = marks.offsets[1:-1]
    return marks.spans(starts, starts + np.minimum(lengths, marks.lengths[1:]).astype(np.uint32))


def _agreeing(one: np.ndarray, other: np.ndarray) -> int:
    """How many bytes two records share at their start."""
    return int(np.argmax(np.append(one[: len(other)] != other[: len(one)], True)))


def _distributed(job: Job, table: Range, order: Order, bounds: Records) -> list[Range]:
    """The table written again, as the ranges between the bounds that are not empty."""

    def distribute(batches: Iterator[pa.RecordBatch]) -> tuple[list[Part], np.ndarray]:
        writer, rows = job.scratch.writer("sorting"), np.zeros(bounds.rows + 1)
        for stored in batches:
            for batch, places in order.in_ranges(stored, bounds):
                writer.scatter(batch, places)
                rows += np.bincount(places, order.rows(batch), len(rows))
        return writer.close(), rows

    written, rows = zip(*job.threads.map(distribute, _shares(job, table.parts)), strict=True)
    pieces, totals = by_partition(part for parts in written for part in parts), np.sum(rows, axis=0)
    return [Range(parts, int(totals[place])) for place, parts in pieces.items()]
