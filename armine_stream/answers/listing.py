"""The rows of `mine`, `rules` and `partners` as codes, in their order: what groups and values then work on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, to_arrow, to_numpy
from ..base.lists import side_by_side, where
from ..base.records import Records, of_numbers, sortable_floats
from ..mining.armine import mine_itemsets
from ..mining.count_items import count_items
from ..mining.families import counts_of, itemsets_of
from ..mining.family_order import FamilyOrder
from ..mining.planning import MiningPlan
from ..mining.scanning import Run
from ..options import RuleOptions
from ..results.blocks import Blocks
from ..runtime.job import Job
from ..runtime.sorting import Order, Range, sorted_batches
from ..runtime.tables import Parts
from ..sources.chunk import Source
from ..sources.groups import Groups
from .itemsets import Itemsets, selected
lazy from .association import RuleFinder
lazy from .best_rules import best_rules
lazy from .partners import PARTNER_ORDER, as_rules, find_partners

GROUP, ROW = "\0group", "\0row"  # for numbers beside a saved result's columns: no column of --by has such a name


@dataclass
class Listing:
    """Coded rows, as `Renderer` takes them, with the items that their codes stand for."""

    found: Itemsets
    blocks: Blocks
    decode: Callable[[pa.RecordBatch], pa.RecordBatch] = lambda coded: coded  # from an unpacked batch
    groups: Groups | None = None

    @classmethod
    def of_table(cls, job: Job, found: Itemsets, coded: Parts, groups: Groups | None) -> Listing:
        """The listing of a table of coded rows that are in order."""
        return cls(found, Blocks.of_table(job, Range.of(coded), Order(), ordered=False, top=None), groups=groups)

    def rows(self, job: Job) -> Iterator[pa.RecordBatch]:
        unpacked = chain.from_iterable(job.threads.map(self.blocks.unpack, self.blocks.read()))
        return job.threads.map(self.decode, unpacked)


Lister = Callable[[Job, Source], Listing]


def list_itemsets(plan: MiningPlan, required: Sequence[str], job: Job, source: Source) -> Listing:
    """The itemsets that a plan wants of a source. `required` is --contains as it was typed."""
    plan = plan.for_source(source)
    found = selected(job, mine_itemsets(job, source, plan), source, plan, required)
    return Listing(found, Blocks.of_table(job, found.table, FamilyOrder(), plan.ordered, plan.wanted.top), _as_coded)


def list_rules(plan: MiningPlan, options: RuleOptions, job: Job, source: Source) -> Listing:
    """The rules that a plan and some options want of a source."""
    plan = plan.for_source(source)
    return list_rules_of(plan, options, job, Itemsets.of(mine_itemsets(job, source, plan), source))


def list_rules_of(plan: MiningPlan, options: RuleOptions, job: Job, found: Itemsets) -> Listing:
    """As `list_rules`, from the store that the plan asked for."""
    finder = RuleFinder(job, found, options, plan)
    with job.phase("finding rules", "rules", unit="rules"):
        table = best_rules(finder)
    return Listing(found, Blocks.of_table(job, table, Order(), plan.ordered, plan.wanted.top), finder.records.unpack)


def list_partners(plan: MiningPlan, top: int, sort: str, job: Job, source: Source) -> Listing:
    """The `top` partners of each item of a source that reaches a plan's threshold."""
    run = Run(job, source, plan.for_source(source), mine_itemsets)
    l1 = count_items(run)
    blocks = Blocks.of_table(job, find_partners(run, l1, top, sort), PARTNER_ORDER, ordered=True, top=None)
    return Listing(Itemsets.of_items(l1, source), blocks, as_rules)


def numbered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The same rows, each with its number."""
    first = 0
    for batch in batches:
        yield batch.append_column(ROW, to_arrow(first + np.arange(batch.num_rows)))
        first += batch.num_rows


def by_value(coded: pa.RecordBatch) -> list[Records]:
    return [of_numbers(~sortable_floats(to_numpy(coded["value"])))]


def arranged(
    job: Job,
    batches: Iterable[pa.RecordBatch],
    keys: Callable[[pa.RecordBatch], list[Records]] | None,
    top: int | None,
    group: str = "group",
) -> Iterator[pa.RecordBatch]:
    """Numbered rows by group, then by any `keys`, then by number; and only the first `top` of each group."""

    def key(batch: pa.RecordBatch) -> Records:
        own = keys(batch) if keys else []
        return side_by_side(of_numbers(groups_of(batch, group), 4), *own, of_numbers(to_numpy(batch[ROW])))

    table, last_group, before = job.scratch.write("result", batches), 0, 0  # its rows so far
    for batch in sorted_batches(job, Range.of(table), Order(key)):
        groups = groups_of(batch, group)
        places = np.arange(len(groups)) - groups.searchsorted(groups) + before * (groups == last_group)
        last_group, before = groups[-1], places[-1] + 1
        yield (where(batch, places < top) if top else batch).drop_columns(ROW)
    job.scratch.remove(table)


def groups_of(coded: pa.RecordBatch, column: str = "group") -> np.ndarray:
    """Each coded row's group. Without groups, all are in group 0."""
    return to_numpy(coded[column]) if column in coded.schema.names else np.zeros(coded.num_rows, np.uint32)


def _as_coded(families: pa.RecordBatch) -> pa.RecordBatch:
    return batch_of(items=itemsets_of(families).to_arrow(), count=counts_of(families))
