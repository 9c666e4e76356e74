"""Counting given itemsets, each in a group of its own."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ...base.arrays import batch_of, rebatch, to_numpy
from ...base.lists import Lists
from ...base.records import Records
from ...mining.ranking import Items
from ...runtime.job import Job
from ...runtime.tables import by_partition
from ...sources.chunk import Chunk, Source
from ...sources.groups import Groups
from ..counting import Counts, answer
from .batches import batch_numbers, batches_for, deal, source_of


@dataclass(frozen=True)
class _OwnRanks:
    """For a batch's source whose items are ranks already, below `size`."""

    size: int

    def __len__(self) -> int:
        return self.size

    def ranked(self, chunk: Chunk) -> Lists:
        return Lists(chunk.baskets.offsets, to_numpy(chunk.values).astype(np.uint32).take(chunk.baskets.codes))


def count_in_groups(
    job: Job, source: Source, groups: Groups, items: Items, asked: Iterable[tuple[Lists, np.ndarray]]
) -> Counts:
    """The counts of some itemsets of distinct ranks, each given with its group, from passes over a spool."""
    writer, pairs, first = job.scratch.writer("questions"), np.zeros(len(groups)), 0
    for itemsets, own in asked:
        writer.append(batch_of(items=itemsets.to_arrow(), group=own, number=first + np.arange(itemsets.rows)))
        pairs += np.bincount(own, itemsets.lengths - 1, len(groups))  # at most so many are edges of its trees
        first += itemsets.rows
    batches = batches_for(job.budget, groups.sizes, np.full(len(groups), len(items)), pairs / job.budget.most_edges)
    table, writer, numbers = writer.close(), job.scratch.writer("questions"), batch_numbers(batches)
    for batch in rebatch(job.scratch.read(table), job.budget.block):
        writer.scatter(batch, numbers[to_numpy(batch["group"])])
    job.scratch.remove(table)
    arguments = job.scratch, job.budget, groups, batches, items, np.arange(len(items))
    dealt = by_partition(job.read("groups", source.splits, source.convert, deal, *arguments)["grouped"])

    def answers() -> Iterator[Records]:
        own = replace(job, progress=False)  # whose passes are no scans of this job
        for number, parts in by_partition(writer.close()).items():
            batch, ranks = batches[number], len(items)
            questions = (_in_batch(each, batch, ranks) for each in job.scratch.read(parts))
            with source_of(own, dealt[number], batch, ranks) as baskets:
                yield from answer(own, baskets, _OwnRanks((batch.stop - batch.start) * ranks), questions, "rows")[1]
            job.scratch.remove([*parts, *dealt[number]])

    with job.phase("counting in groups"):
        return Counts(job, answers())


def _in_batch(questions: pa.RecordBatch, batch: slice, ranks: int) -> tuple[Lists, np.ndarray]:
    """Itemsets with the ranks that their groups' items have in a batch, and their numbers."""
    own, firsts = (
        Lists.from_arrow(questions["items"]),
        (to_numpy(questions["group"]) - np.uint32(batch.start)) * np.uint32(ranks),
    )
    return Lists(own.offsets, own.codes + np.repeat(firsts, own.lengths)), to_numpy(questions["number"])
