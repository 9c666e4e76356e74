"""Scan 1: count the items (C1), and rank the frequent ones (L1)."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import batch_of, concat, to_arrow, to_numpy
from ..base.jit import kernel
from ..base.lists import DROPPED, Lists
from ..base.views import list_at
from ..base.vocabulary import Vocabulary, keys_of
from ..errors import ResourceError
from ..runtime.activity import NOTED, record, skip
from ..runtime.budget import Budget
from ..runtime.counter import SpillingCounter, by_value, merged
from ..runtime.job import Job
from ..runtime.tables import Folder, Parts, by_partition, partitions_for, rows_of, size_of
from ..runtime.workdir import Outcome
from ..sources.chunk import Chunk, Source
from ..sources.values import restore

LACKING = "baskets without the wanted items"
HOLDING = NOTED + "baskets with wanted item "  # then its place among them
_LENGTH = "length "
_BYTES_PER_ITEM = 160  # its hash slots, and its entries in the graph, the plan and each thread's scratch arrays


class Items:
    """Some items by rank, 0 being the commonest. A worker gets them from their table, not from the client."""

    def __init__(self, folder: Folder, parts: Parts, item_type: pa.DataType) -> None:
        self._arguments = folder, parts, item_type
        table = folder.load(parts)
        self.values, self.counts = table["value"], to_numpy(table["count"])
        self._vocabulary = Vocabulary(len(self.values))
        self._vocabulary.encode(keys_of(self.values))
        by_value = to_numpy(pc.sort_indices(restore(self.values, item_type)))
        self.in_order = self.values.take(to_arrow(by_value))  # results name an item by its position here: its code
        self.codes = np.empty(len(by_value), np.uint32)
        self.codes[by_value] = np.arange(len(by_value))

    def __reduce__(self) -> tuple[Any, ...]:
        return Items, self._arguments

    def __len__(self) -> int:
        return len(self.counts)

    def ranks(self, values: pa.Array) -> np.ndarray:
        return self._vocabulary.find(keys_of(values))

    def ranked(self, chunk: Chunk, wanted: np.ndarray | None = None) -> Lists:
        """A chunk's baskets as sets of ranks, of all these items or only of the wanted ones."""
        ranks = self.ranks(chunk.values)
        if wanted is not None:
            ranks[~wanted.take(ranks, mode="clip")] = DROPPED
        return chunk.baskets.recoded(ranks)


@dataclass(frozen=True)
class Holding:
    """Converts to chunks of only the baskets that hold all of some items: no other can support a wanted itemset."""

    convert: Callable[[Any], Chunk]
    items: tuple[pa.Array | None, ...]

    def __call__(self, piece: Any) -> Chunk:
        chunk = self.convert(piece)
        held = np.ones(chunk.baskets.rows, bool)
        for place, item in enumerate(self.items):
            code = -1 if item is None else pc.index(chunk.values, item[0]).as_py()
            holding = chunk.baskets.count_where(chunk.baskets.codes == code) > 0
            record(f"{HOLDING}{place}", int(np.count_nonzero(holding)))
            held &= holding
        skip(LACKING, int(np.count_nonzero(~held)))
        return Chunk(chunk.baskets.take(np.flatnonzero(held)), chunk.values)


def scan_items(job: Job, source: Source, sample: int = 0) -> Outcome:
    """Gives table C1, a table of about `sample` items' worth of baskets, and totals that describe the baskets."""
    partitions = partitions_for(sum(split.size for split in source.splits), 4 * job.budget.partition, 2)
    each = -(-sample // job.workers.count)
    return scan(job, source, 1, "items", _count_items, job.folder, job.budget, partitions, each)


def baskets_by_length(totals: dict[str, int]) -> dict[int, int]:
    """From the totals of `scan_items`, shortest first."""
    return dict(sorted((int(name.removeprefix(_LENGTH)), n) for name, n in totals.items() if name.startswith(_LENGTH)))


def scan(job: Job, source: Source, number: int, what: str, task: Callable[..., Outcome], *arguments: Any) -> Outcome:
    """One sequential read of the source, which must be unchanged when it ends."""
    job.scans += 1
    try:
        return job.read(f"scan {number}: {what}", source.splits, source.convert, task, *arguments)
    finally:
        source.verify()  # also after a failure, which the change may have caused


def _count_items(chunks: Iterable[Chunk], folder: Folder, budget: Budget, partitions: int, sample: int) -> Outcome:
    counter = SpillingCounter(folder, "C1", by_value(partitions), budget.table, budget.block)
    sampler = _Sampler(sample)
    by_length: Counter[int] = Counter()
    for chunk in chunks:
        tallies = np.zeros((len(chunk.values), 2), np.uint32)
        lengths = np.zeros(int(chunk.baskets.lengths.max(initial=0)) + 1, np.int64)
        _tally(chunk.baskets, tallies, lengths)
        seen = np.flatnonzero(tallies[:, 0])
        counter.add(chunk.values.take(to_arrow(seen)), tallies[seen, 0])
        occurring = np.flatnonzero(lengths)
        by_length.update(dict(zip(occurring.tolist(), lengths[occurring].tolist(), strict=True)))
        if sample:
            sampler.add(chunk)
    totals = {f"{_LENGTH}{length}": baskets for length, baskets in by_length.items()}
    totals["baskets"] = by_length.total()
    totals["items"] = sum(length * baskets for length, baskets in by_length.items())
    return Outcome({"C1": counter.close(), "sample": folder.write("sample", sampler.batches)}, totals)


@kernel
def _tally(baskets: Lists, tallies: np.ndarray, by_length: np.ndarray) -> None:
    """`tallies[code]` is the item's count, and the last basket that held it, so that a repeat counts once."""
    for row in range(1, len(baskets.offsets)):
        length = 0
        for code in list_at(baskets, row - 1):
            new = tallies[code, 1] != row
            tallies[code, 0] += new
            tallies[code, 1] = row
            length += new
        by_length[np.uint64(length)] += 1


class _Sampler:
    """Keeps a random share of the baskets, and halves that share whenever they pass `items` items."""

    def __init__(self, items: int) -> None:
        self.batches: list[pa.RecordBatch] = []
        self._limit, self._share = 8 * items, 1.0
        self._random = np.random.default_rng(0)

    def add(self, chunk: Chunk) -> None:
        picked = np.flatnonzero(self._random.random(chunk.baskets.rows) < self._share)
        self.batches.append(batch_of(basket=chunk.baskets.take(picked).decoded(chunk.values)))
        while sum(batch.nbytes for batch in self.batches) > self._limit:
            held = concat(self.batches)
            self.batches, self._share = [held.filter(to_arrow(self._random.random(len(held)) < 0.5))], self._share / 2


def keep_frequent(folder: Folder, budget: Budget, parts: Parts, table: str, min_count: int) -> Outcome:
    """Merges one partition of a counter's table, and writes the values that reach the minimum count."""
    writer, distinct = folder.writer(table), 0
    for values, counts in merged(folder, parts, budget):
        frequent = np.flatnonzero(counts >= min_count)
        writer.append(batch_of(value=values.take(to_arrow(frequent)), count=counts[frequent]), parts[0].partition)
        distinct += len(counts)
    return Outcome({table: writer.close()}, {"distinct": distinct})


def frequent_items(
    job: Job, counted: Parts, min_count: int, item_type: pa.DataType, first: Sequence[pa.Array | None] = ()
) -> tuple[Items | None, int]:
    """L1, unless it is empty, and the number of distinct items."""
    tasks = {key: (job.folder, job.budget, parts, "items", min_count) for key, parts in by_partition(counted).items()}
    kept = job.each(f"items at {min_count}", keep_frequent, tasks)
    distinct = kept.totals.get("distinct", 0)
    if not kept["items"]:
        return None, distinct
    if not affordable(job.budget, rows_of(kept["items"]), size_of(kept["items"])):
        raise ResourceError(
            f"{rows_of(kept['items']):,} items are frequent at a count of {min_count:,}, more than the memory cap has"
            " room for; raise the threshold or --memory"
        )
    step = job.workdir.step(f"L1 at {min_count}", lambda: rank(job.folder, job.folder.load(kept["items"]), first))
    return Items(job.folder, step["L1"], item_type), distinct


def affordable(budget: Budget, items: int, value_bytes: int) -> bool:
    return items * _BYTES_PER_ITEM + 3 * value_bytes <= budget.item_bytes


def rank(folder: Folder, counted: pa.RecordBatch, first: Sequence[pa.Array | None] = ()) -> Outcome:
    """The `first` items win ties. As columns of every class, required items turn up all through the search."""
    values = pa.concat_arrays([counted["value"][:0], *(item for item in first if item is not None)])
    keys = counted.append_column("first", pc.is_in(counted["value"], value_set=values))
    order = pc.sort_indices(keys, [("count", "descending"), ("first", "descending"), ("value", "ascending")])
    return Outcome({"L1": folder.write("L1", [counted.take(order)])})
