"""The one external sort. A record is a list of 32-bit words, compared word by word, and any row can have one."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, concat, rebatch, runs
from ..base.lists import Lists, take
from ..base.order import order_of, ranges_of
from .job import Job
from .tables import Part, Parts, by_partition, partitions_for, rows_of, size_of

_SAMPLES_PER_RANGE = 64
Key = Callable[[pa.RecordBatch], Lists]
_CACHED_BYTES = 4 << 20  # a range this small sorts faster, since its records stay in the processor's cache


def records_batch(records: Lists) -> pa.RecordBatch:
    return batch_of(record=records.to_arrow())


def records_in(batch: pa.RecordBatch) -> Lists:
    return Lists.from_arrow(batch["record"])


def number_at(records: Lists, place: int, descending: bool = False) -> np.ndarray:
    """The number in each record's two words from `place`, which are inverted if they are to sort `descending`."""
    wide = records.column(place).astype(np.int64) << 32 | records.column(place + 1)
    return ~wide if descending else wide


def write_records(job: Job, table: str, blocks: Iterable[Lists]) -> list[Part]:
    return job.scratch.write(table, map(records_batch, blocks))


class Firsts:
    """Drops from each block of distinct records most that cannot be among the first `top`. Threads may share it."""

    def __init__(self, top: int | None) -> None:
        self._top = top
        self._last: Lists | None = None  # of any `top` records

    def __call__(self, records: Lists) -> Lists:
        if self._last is not None:
            records = records.take(np.flatnonzero(ranges_of(records, self._last) == 0))
        if self._top and records.rows >= self._top:
            records = records.take(order_of(records)[: self._top])
            self._last = records.slice(slice(self._top - 1, self._top))
        return records


def result_batches(job: Job, parts: Parts, ordered: bool, top: int | None) -> Iterator[pa.RecordBatch]:
    """A table of records in batches of about a chunk: as `sorted_batches` if `ordered`, or else as it was written."""
    if ordered:
        return sorted_batches(job, parts, records_in, top)
    batches = rebatch(job.scratch.read(parts), job.budget.chunk)
    return (batch[rows] for batch in batches for rows in runs(records_in(batch).lengths, job.budget.chunk))


def sorted_records(job: Job, parts: Parts, top: int | None = None) -> Iterator[Lists]:
    """A table's records, or the first `top` of them, in ascending order and in blocks of about a chunk."""
    return map(records_in, sorted_batches(job, parts, records_in, top))


def sorted_batches(job: Job, parts: Parts, key: Key, top: int | None = None) -> Iterator[pa.RecordBatch]:
    """A table's rows, or the first `top`, in the order of their keys and in batches of about a chunk of keys' words."""

    def sort(piece: Parts) -> tuple[pa.RecordBatch, np.ndarray, np.ndarray]:
        batch = job.scratch.load(piece)
        if piece is not parts:
            job.scratch.remove(piece)
        keys = key(batch)
        return batch, order_of(keys), keys.lengths

    left = rows_of(parts) if top is None else top
    for batch, order, lengths in job.threads.map(sort, _ranges(job, parts, key, left) if parts else []):
        order, left = order[:left], max(0, left - len(order))
        for rows in runs(lengths[order], job.budget.chunk):
            yield take(batch, order[rows])


def _ranges(job: Job, parts: Parts, key: Key, wanted: int) -> Iterator[Parts]:
    """A table in ascending ranges that fit in memory, up to `wanted` rows. A sample of its keys gives their bounds."""
    limit = job.budget.partition * 3 // 4  # the order and the sort's scratch take the rest
    if size_of(parts) <= limit or rows_of(parts) == 1:
        yield parts
        return
    ranges = partitions_for(size_of(parts), min(limit * 2 // 3, _CACHED_BYTES), 2)
    share = _SAMPLES_PER_RANGE * ranges / rows_of(parts)
    random = np.random.default_rng(0)
    picked = [
        records_batch(key(batch).take(random.integers(batch.num_rows, size=int(share * batch.num_rows) + 1)))
        for batch in rebatch(job.scratch.read(parts), job.budget.block)
    ]
    sample = records_in(concat(picked))
    bounds = sample.take(order_of(sample)[np.arange(1, ranges) * sample.rows // ranges])

    def distribute(share: Parts) -> list[Part]:
        writer = job.scratch.writer("sorting")
        for batch in rebatch(job.scratch.read(share), job.budget.block):
            writer.scatter(batch, ranges_of(key(batch), bounds))
        return writer.close()

    largest_first = sorted(parts, key=lambda part: -part.size)
    shares = [largest_first[thread :: job.threads.count] for thread in range(job.threads.count)]
    for piece in by_partition(part for written in job.threads.map(distribute, shares) for part in written).values():
        if wanted > 0 and rows_of(piece) == rows_of(parts):  # equal records do not come apart
            yield piece
            continue
        if wanted > 0:
            for inside in _ranges(job, piece, key, wanted):
                yield inside
                if inside is piece:
                    break
            else:
                job.scratch.remove(piece)
        wanted -= rows_of(piece)
