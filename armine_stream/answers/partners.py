"""`partners`: each item's best companions, ranked by a measure, from two scans."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, to_arrow, to_numpy
from ..base.lists import Lists, side_by_side
from ..base.order import order_of
from ..base.records import Records, of_numbers
from ..mining.companions import Beaten, CompanionSpooler, Sieve, companions, numbers_by_rank, plan_sweeps
from ..mining.count_items import FrequentItems
from ..mining.count_pairs import count_chunks
from ..mining.pair_sweeps import Sweep
from ..mining.ranking import Items
from ..mining.scanning import Run
from ..runtime.budget import Budget
from ..runtime.sorting import Order, Range
from ..runtime.tables import Folder
from ..runtime.workdir import Outcome
from ..sources.chunk import Grouping
from .measures import best_first, exactly
from .rendering import RULE_COUNTS, SIDES

# At a given count, these fall as the companion gets commoner. The others may stay level, or in one case rise.
_FALLING = ("lift", "leverage", "jaccard", "cosine", "kulczynski", "added_value", "phi", "chi_squared", "g_squared")
_RISING = ("imbalance",)


class _Wanted(NamedTuple):
    top: int
    sort: str
    min_count: int
    baskets: int
    grouping: Grouping | None

    def sieve(self, items: Items) -> Sieve:
        ranks, beaten = np.append(0, items.rarest_first), Beaten.BY_A_HIGHER_COUNT
        if self.sort in _RISING + _FALLING:
            beaten = Beaten.NEVER if self.sort in _RISING else Beaten.BY_AN_EQUAL_COUNT_TOO
        baskets = self.grouping.baskets[self.grouping.groups(items.values)] if self.grouping else self.baskets
        offsets, ancestors = items.ancestors.take(ranks) if len(items.ancestors.codes) else items.ancestors
        min_counts, baskets = (
            np.maximum(items.least[ranks], self.min_count),
            np.broadcast_to(baskets, len(items))[ranks],
        )
        ancestors = numbers_by_rank(items)[ancestors].astype(np.uint32)
        return Sieve(self.top, beaten, items.counts[ranks], min_counts, baskets, Lists(offsets, ancestors))


def _key(rows: pa.RecordBatch) -> Records:
    return side_by_side(of_numbers(to_numpy(rows["antecedent"]), 4), of_numbers(to_numpy(rows["rank"]), 4))


PARTNER_ORDER = Order(_key)


def find_partners(run: Run, l1: FrequentItems, top: int, sort: str) -> Range:
    """The table of each item's `top` partners, with their ranks and counts, in no order."""
    job, items = run.job, l1.items
    if items is None or max(l1.lengths) < 2:
        return Range.of([])
    run, spooler = run.above(l1.floor), partial(CompanionSpooler, job.folder, items)
    spooled = run.scan_again(2, "pairs", l1.scanned, count_chunks, job.folder, job.budget, items, spooler)
    wanted = _Wanted(top, sort, l1.floor.least, l1.baskets, run.source.grouping)
    sweeps = plan_sweeps(job.folder, job.budget, items, spooled, 2 * job.workers.count)
    tasks = {sweep: (job.folder, job.budget, items, spooled, sweep, wanted) for sweep in sweeps}
    found = job.each(run.name(f"{top} partners by {sort}"), "counting pairs", _best_in_sweep, tasks)
    job.workdir.discard([*spooled["baskets"], *spooled["partners"]])
    return Range.of(found["rules"])


def as_rules(rows: pa.RecordBatch) -> pa.RecordBatch:
    """Coded rules, from the rows of `find_partners`."""
    sides = {side: Lists.from_matrix(to_numpy(rows[side])[:, None]).to_arrow() for side in SIDES}
    return batch_of(**sides, **{name: rows[name] for name in ("rank", *RULE_COUNTS)})


def _best_in_sweep(
    folder: Folder, budget: Budget, items: Items, spooled: Outcome, sweep: Sweep, wanted: _Wanted
) -> Outcome:
    """The table `rules` for one sweep's items."""
    codes, sieve, writer = items.codes[np.append(0, items.rarest_first)], wanted.sieve(items), folder.writer("rules")
    for found in companions(folder, budget, spooled, sweep, sieve):
        writer.append(_best(found, codes, sieve, wanted.sort))
    return Outcome({"rules": writer.close()})


def _best(found: np.ndarray, codes: np.ndarray, sieve: Sieve, sort: str) -> pa.RecordBatch:
    """The first `top` of each item's companions: by the measure, then by count, then by their `codes`."""
    item, other, both = found  # an item's rows are together, and stay in that place
    left, right = sieve.counts[item], sieve.counts[other]
    counts, keys = np.stack([both, left, right]), best_first(sort, both, left, right, sieve.baskets[item])
    fields = (
        of_numbers(item, 4),
        of_numbers(keys),
        of_numbers(~both.astype(np.uint64)),
        of_numbers(codes[other], 4),
    )
    order = order_of(side_by_side(*fields))
    firsts = np.flatnonzero(np.diff(item, prepend=0))
    rank = np.arange(1, len(item) + 1) - np.repeat(firsts, np.diff(firsts, append=len(item)))
    for tied in _ties(item, keys[order], counts[:, order], rank <= sieve.top):
        rows = order[tied]
        if (values := exactly(sort, both[rows], left[rows], right[rows], sieve.baskets[item[tied.start]])) is not None:
            order[tied] = rows[np.argsort(-values, kind="stable")]
    rank, best = rank[rank <= sieve.top], order[rank <= sieve.top]
    sides = {"antecedent": codes[item[best]], "consequent": codes[other[best]]}
    return batch_of(**sides, rank=to_arrow(rank), **dict(zip(RULE_COUNTS, counts[:, best], strict=True)))


def _ties(item: np.ndarray, keys: np.ndarray, counts: np.ndarray, wanted: np.ndarray) -> list[slice]:
    """The runs of one item's rows that start among the wanted, and whose floats tie though their ratios may not."""
    tied = (item[1:] == item[:-1]) & (keys[1:] == keys[:-1])
    starts = np.flatnonzero(np.concatenate([[True], ~tied, [True]]))
    doubtful = tied & (counts[:, 1:] != counts[:, :-1]).any(0)
    runs = np.unique(np.searchsorted(starts, np.flatnonzero(doubtful), "right") - 1)
    return [slice(starts[run], starts[run + 1]) for run in runs[wanted[starts[runs]]]]
