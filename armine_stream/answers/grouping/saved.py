"""Saved results that have groups: those groups, and the rules of such itemsets."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ...base.arrays import batch_of, concat, rebatch, to_arrow, to_numpy
from ...base.lists import Lists
from ...mining.planning import MiningPlan
from ...mining.ranking import Items, rank
from ...options import RuleOptions
from ...results.saved import Saved
from ...runtime.job import Job
from ...runtime.tables import Parts, by_partition
from ...sources.chunk import Source
from ...sources.groups import Groups, Tally
from ...sources.spool import unpack
from ...sources.values import plain
from ..itemsets import Itemsets
from ..listing import Listing, list_rules_of
from ..reloading import min_counts_for, stored, without_store
from ..saved_items import SavedItems
from .batches import batch_numbers, batches_for
from .listing import Grouped, Wanted, joined, tallied_groups


def saved_groups(job: Job, saved: Saved) -> Groups:
    """The groups of a saved result. A group's `sizes` are its rows, and its `items` those rows that have one item."""
    fields, side = saved.group_fields, saved.sides[0]
    tally = Tally(fields, job.budget.most_item_bytes)
    for batch in saved.coded([*saved.by, side]):
        rows, lengths = np.ones(batch.num_rows), to_numpy(batch[side].value_lengths())
        tally.add(cells_in(saved, batch), [rows, rows, lengths == 1])
    groups = tallied_groups(job, fields, [tally.close()])
    for batch in saved.coded([*saved.by, "baskets"]):
        groups.baskets[groups.numbers(cells_in(saved, batch))] = to_numpy(batch["baskets"])
    return groups


def cells_in(saved: Saved, batch: pa.RecordBatch) -> list[pa.Array]:
    """The plain cells of the group columns in some saved rows."""
    return [plain(batch[name]) for name in saved.by]


def group_numbers(saved: Saved, groups: Groups | None, batch: pa.RecordBatch) -> np.ndarray:
    """The number of each saved row's group. Without groups, all are in group 0."""
    return np.zeros(batch.num_rows, np.uint32) if groups is None else groups.numbers(cells_in(saved, batch))


def list_saved_by_group(
    job: Job, saved: Saved, known: SavedItems, plan: MiningPlan, options: RuleOptions, wanted: Wanted
) -> Listing:
    """The rules of each group of saved itemsets."""
    groups = saved_groups(job, saved)
    min_counts = min_counts_for(saved, plan.threshold, groups.baskets)
    found = without_store(saved, known, int(min_counts.min()) if len(groups) else saved.about["min_count"])
    job.budget = job.budget.holding(footers=job.budget.footers + job.budget.items, items=0)  # a batch has its own
    grouped = Grouped(found, groups, min_counts, batches_for(job.budget, groups.sizes, groups.items))
    writer, numbers = job.scratch.writer("itemsets"), batch_numbers(grouped.batches)
    for batch in rebatch(coded_itemsets(saved, known, groups), job.budget.block):
        writer.scatter(batch, numbers[to_numpy(batch["group"])])
    dealt = by_partition(writer.close())

    def list_batch(own: Job, number: int) -> Listing:
        store = _batch_store(own, grouped, grouped.batches[number], dealt[number], plan)
        assert store.grouping
        return list_rules_of(plan.in_groups(store.grouping), options, own, store)

    return joined(job, grouped, list_batch, wanted)


def coded_itemsets(saved: Saved, known: SavedItems, groups: Groups | None, *others: str) -> Iterator[pa.RecordBatch]:
    """Saved itemsets as coded rows, with some other columns."""
    for batch in saved.coded([*saved.by, "items", "count", *others]):
        assert known.items
        offsets, ranks = known.ranked(batch["items"])
        own = group_numbers(saved, groups, batch)
        items = Lists(offsets, known.items.codes[ranks]).sorted().to_arrow()
        yield batch_of(items=items, group=own, **{name: batch[name] for name in ("count", *others)})


def _batch_store(job: Job, grouped: Grouped, batch: slice, rows: Parts, plan: MiningPlan) -> Itemsets:
    """The store that mining one batch would give, from its coded rows."""
    grouping = grouped.grouping(batch)

    def itemsets() -> Iterator[tuple[Lists, np.ndarray]]:
        for some in job.scratch.read(rows):
            own = Lists.from_arrow(some["items"])
            firsts = (to_numpy(some["group"]).astype(np.int64) - batch.start) * len(grouping.values)
            yield Lists(own.offsets, np.repeat(firsts, own.lengths) + own.codes), to_numpy(some["count"])

    singles = concat(
        [
            batch_of(value=own.codes[own.offsets[:-1]][own.lengths == 1], count=counts[own.lengths == 1])
            for own, counts in itemsets()
        ]
    )
    items = Items(
        job.scratch,
        rank(job.scratch, singles, source=Source((), unpack, pa.int64(), "", grouping=grouping)),
        pa.int64(),
    )
    ranked = ((Lists(own.offsets, items.ranks(to_arrow(own.codes))), counts) for own, counts in itemsets())
    store = stored(job, items, ranked, plan, int(grouping.min_counts.min()))
    return replace(
        grouped.found, store=store, items=items, baskets=int(grouping.baskets.sum()), grouping=grouping, stats={}
    )
