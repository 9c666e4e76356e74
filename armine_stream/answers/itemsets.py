"""Stores of itemsets as the commands need them: mined, mined and judged, or reloaded from a saved result."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import to_arrow
from ..base.lists import Lists
from ..errors import TooManyResults
from ..mining.armine import Mined
from ..mining.count_candidates import FrequentItemsets
from ..mining.count_items import FrequentItems
from ..mining.families import itemsets_of
from ..mining.planning import UNLIMITED, Goal, MiningPlan
from ..mining.ranking import Items
from ..options import Selection
from ..runtime.job import Job
from ..runtime.sorting import Range
from ..runtime.tables import Parts
from ..sources.chunk import Grouping, Source
from ..sources.values import as_text, matching_items, parse_items, plain_type, restore, shown
from .condensing import condensed, filtered
from .hints import first_items, no_match
from .lookup import Lookup


@dataclass
class Itemsets:
    """A store, with what it takes to show its itemsets."""

    store: Parts
    items: Items | None
    item_type: pa.DataType
    label: Callable[[pa.Array], pa.Array] | None
    baskets: int
    min_count: int
    stats: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    goal: Goal = field(default_factory=Goal)  # what the store holds
    rules: Parts = ()  # see `FrequentItemsets`, as for the next
    again: Callable[[Goal], FrequentItemsets] | None = None
    grouping: Grouping | None = None  # if its items are those of a batch of groups

    @classmethod
    def of(cls, mined: Mined, source: Source) -> Itemsets:
        found = cls.of_items(mined.l1, source)
        found.store, found.rules, found.again = mined.lk.store, mined.lk.rules, mined.lk.again
        found.min_count, found.stats, found.goal = mined.l2.floor.least, mined.stats(), mined.ck.goal
        return found

    @classmethod
    def of_items(cls, l1: FrequentItems, source: Source) -> Itemsets:
        """What scan 1 found, with an empty store."""
        stats, grouping = l1.understood | {"distinct_items": l1.distinct}, source.grouping
        item_type = grouping.item_type if grouping else source.item_type
        return cls(
            (), l1.items, item_type, source.labels, l1.baskets, l1.floor.least, stats, l1.notes, grouping=grouping
        )

    @property
    def table(self) -> Range:
        """A mined store, as the sort takes it."""
        return Range(self.store, sum(self.stats["frequent"].values()))

    @property
    def values(self) -> pa.Array:
        """The items by code, in their own type."""
        return restore(self._plain, self.item_type)

    @property
    def names(self) -> pa.Array:
        """The items by code, as a user would type them."""
        return as_text(self._plain, self.item_type)

    @property
    def labels(self) -> pa.Array | None:
        return self.label(self._plain) if self.label else None

    @property
    def _plain(self) -> pa.Array:
        if self.items and self.grouping:
            return self.grouping.values.take(to_arrow(self.grouping.codes(self.items.in_order)))
        return self.items.in_order if self.items else pa.nulls(0, plain_type(self.item_type))

    @cached_property
    def item_groups(self) -> np.ndarray:
        """The items' groups by code. Without groups, all are in group 0."""
        if self.items and self.grouping:
            return self.grouping.groups(self.items.in_order)
        return np.zeros(len(self.items or ()), np.intp)

    @cached_property
    def shared_codes(self) -> np.ndarray:
        """For the items of a batch of groups, by code, the codes that they have in every group."""
        assert self.items and self.grouping
        return self.grouping.codes(self.items.in_order).astype(np.uint32)

    def baskets_of(self, itemsets: Lists) -> np.ndarray | int:
        """The total of which the support of each of these itemsets of codes is a share."""
        if self.grouping is None:
            return self.baskets
        return self.grouping.baskets[self.item_groups[itemsets.codes[itemsets.offsets[:-1]]]]

    @cached_property
    def item_counts(self) -> np.ndarray:
        """The items' counts by code."""
        return self.items.counts[np.argsort(self.items.codes)] if self.items else np.zeros(0, np.int64)

    def of_wanted_kinds(self, job: Job, plan: MiningPlan) -> Parts | None:
        """The store of the itemsets that are of the plan's kinds; None if this one holds no others."""
        judged = self.again(plan.judged).store if self.again and plan.judged and self.goal == plan.stored else None
        if kinds := plan.left_to_judge(self.goal):
            with job.phase("comparing itemsets"):
                lookup = Lookup(job, self.store)
                return condensed(job, self.store if judged is None else judged, lookup, kinds, self.baskets_of)
        return judged

    def required_codes(self, goal: Goal) -> list[np.ndarray]:
        """For each item that a goal requires, which codes are that item."""
        return (
            [flags[np.argsort(self.items.codes)] for flags in self.items.required(goal.contains)] if self.items else []
        )

    def unmatched_items(self, texts: Sequence[str]) -> list[str]:
        """A note for each item of --contains that is not among the frequent ones."""
        parsed = zip(texts, parse_items(texts, self.item_type), strict=True)
        missing = (text for text, item in parsed if item is None or not pc.is_in(item, self._plain)[0].as_py())
        return [self._no_match("--contains", text) for text in missing if self.items]

    def unmatched_patterns(self, flag: str, patterns: Sequence[str]) -> list[str]:
        """A note for each pattern that matches no frequent item."""
        missing = (each for each in patterns if self.items and not matching_items(self.names, [each]).any())
        return [self._no_match(flag, each) for each in missing]

    def _no_match(self, flag: str, text: str) -> str:
        return no_match(flag, text, "frequent item", shown(self.values), shown(self.labels) if self.label else None)

    def why_empty(self, noun: str, selection: Selection) -> str:
        """The note for a result that has no `noun`."""
        if not self.baskets:
            return (
                "Every row was skipped, so no basket is left."
                if self.stats.get("skipped")
                else "The input has no baskets."
            )
        if self.items is None:
            item = "wanted item" if selection.contains else "item"
            return f"No {item} is in {self.min_count:,} of the {self.baskets:,} baskets; try a lower threshold."
        also = ", --minconf" if noun == "rule" else ""
        return f"Some items are frequent, but no {noun} meets the threshold{also} and the filters; try looser ones."


def selected(job: Job, mined: Mined, source: Source, plan: MiningPlan, required: Sequence[str]) -> Itemsets:
    """A store whose first `top` itemsets, or all, are the result of `mine`. `required` is --contains as typed."""
    found, wanted = Itemsets.of(mined, source), plan.wanted
    if mined.l1.absent and found.baskets and not source.grouping:
        met = first_items(source)
        found.notes += [no_match("--contains", required[place], "item", *met) for place in mined.l1.absent]
    elif not plan.stored.contains and not source.grouping:
        found.notes += found.unmatched_items(required)
    if found.store and (store := found.of_wanted_kinds(job, plan)) is not None:
        found.store = filtered(job, store, wanted, found.required_codes(wanted))
        found.stats["frequent"] = _by_length(job, found.store)
    if min(found.table.rows, wanted.top or UNLIMITED) > wanted.limit:
        raise TooManyResults(f"{wanted.overrun()}; add --top {wanted.limit}, or raise --max-results")
    return found


def _by_length(job: Job, store: Parts) -> dict[int, int]:
    """The number of a store's itemsets of each length."""
    lengths: Counter[int] = Counter()
    for batch in job.scratch.read(store):
        lengths.update(dict(enumerate(np.bincount(itemsets_of(batch).lengths).tolist())))
    return +lengths
