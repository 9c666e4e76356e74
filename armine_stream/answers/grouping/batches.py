"""Dealing a source's baskets out to batches of groups, each of which then is a source."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import pyarrow as pa

from ...base.arrays import batch_of, rebatch, runs, to_arrow, to_numpy
from ...base.jit import kernel
from ...base.lists import Lists, group, take
from ...base.views import list_at
from ...mining.ranking import Items
from ...runtime.budget import Budget, Share
from ...runtime.job import Job
from ...runtime.tables import Folder, Parts
from ...runtime.workdir import Outcome
from ...sources.chunk import Chunk, Source
from ...sources.groups import Groups
from ...sources.shaping.carrying import group_cells
from ...sources.spool import splits_of, unpack, write_spool

_WHOLE = 1 << 30  # a batch's load
_BYTES_PER_ITEM = 256  # that is frequent in a batch, with room to spare
_MOST_ITEMS = 1 << 18  # in a batch; more would gain nothing, and leave the processor's cache


def batches_for(budget: Budget, sizes: np.ndarray, items: np.ndarray, *loads: np.ndarray) -> list[slice]:
    """Runs of groups, given each one's `Chunk.size`, its items, and any other shares of a batch that it takes."""
    most_items = min(budget.most_item_bytes // _BYTES_PER_ITEM, _MOST_ITEMS)
    load = np.max([sizes / (budget.of(Share.BATCH) // 3), items / most_items, *loads], axis=0)
    return list(runs(np.ceil(np.minimum(load, 1) * _WHOLE).astype(np.int64), _WHOLE))


def batch_numbers(batches: list[slice]) -> np.ndarray:
    """The batch of each group."""
    return np.repeat(np.arange(len(batches), dtype=np.uint32), [each.stop - each.start for each in batches])


def deal(
    chunks: Iterable[Chunk],
    folder: Folder,
    budget: Budget,
    groups: Groups,
    batches: list[slice],
    items: Items,
    codes: np.ndarray,
) -> Outcome:
    """One task's part of the table `grouped`, with a partition for each batch. `codes` are to stand for the ranks."""
    writer, numbers, baskets = folder.writer("grouped"), batch_numbers(batches), 0
    codes = codes.astype(np.min_scalar_type(len(items)))

    def dealt() -> Iterator[pa.RecordBatch]:
        nonlocal baskets
        for chunk in chunks:
            (offsets, ranks), baskets = items.ranked(chunk), baskets + chunk.counted
            powers = np.full(len(offsets) - 1, chunk.weight.bit_length() - 1, np.uint8)  # a weight is a power of two
            own = groups.numbers(group_cells(chunk.carried))
            yield batch_of(basket=Lists(offsets, codes.take(ranks)).to_arrow(), group=own, power=powers)

    for batch in rebatch(dealt(), budget.block):
        own = np.minimum(to_numpy(batch["group"]), len(groups) - 1)
        order = group(own, len(groups)).codes  # so that a group's baskets are later gathered in runs
        writer.scatter(take(batch, order), numbers[own[order]])
    return Outcome({"grouped": writer.close()}, {"baskets": baskets})


@contextmanager
def source_of(job: Job, dealt: Parts, batch: slice, codes: int) -> Iterator[Source]:
    """A batch's baskets as a spool, whose items are `group * codes + code`, with the batch's first group as 0."""
    blocks = rebatch(job.scratch.read(dealt), job.budget.of(Share.BATCH))
    chunks = (each for block in blocks for each in _by_group(job, block, batch, codes))
    spool = write_spool(chunks, job.scratch)["spool"]
    yield Source(splits_of(job.scratch, spool), unpack, pa.int64(), "")
    job.scratch.remove(spool)


def _by_group(job: Job, block: pa.RecordBatch, batch: slice, codes: int) -> Iterator[Chunk]:
    """The block's baskets in chunks of one weight. A chunk has few groups, and so few distinct items."""
    baskets, groups = Lists.from_arrow(block["basket"]), to_numpy(block["group"]) - np.uint32(batch.start)
    powers, size, lengths = to_numpy(block["power"]), batch.stop - batch.start, baskets.lengths
    order = group(powers * np.uint32(size) + groups, (int(powers.max()) + 1) * size)

    def chunk(power: int, rows: np.ndarray) -> Chunk:
        own = Lists.blank(lengths[rows], np.uint32)
        values = np.empty(len(own.codes), np.int64)
        distinct = _copy_in_groups(baskets, groups, rows, np.zeros(codes, np.uint32), own.codes, values)
        return Chunk(own, to_arrow(values[:distinct].copy()), weight=1 << power)

    for power, alike in enumerate(np.split(order.codes, order.offsets[size:-1:size])):
        stretches = (alike[rows] for rows in runs(lengths[alike] + 1, job.budget.chunk))
        yield from job.threads.map(partial(chunk, power), stretches)


@kernel
def _copy_in_groups(
    baskets: Lists, groups: np.ndarray, rows: np.ndarray, latest: np.ndarray, local: np.ndarray, values: np.ndarray
) -> int:
    """The number of `values` that some baskets have, which come group by group. Their items' places go to `local`."""
    distinct, filled = np.uint32(0), np.uint64(0)
    for row in rows:
        first = np.int64(groups[row]) * len(latest)
        for code in list_at(baskets, row):
            if distinct == 0 or values[latest[code]] != first + code:
                latest[code], values[distinct] = distinct, first + code
                distinct += np.uint32(1)
            local[filled] = latest[code]
            filled += np.uint64(1)
    return int(distinct)
