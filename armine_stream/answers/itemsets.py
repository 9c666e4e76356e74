"""Stores of itemsets as the commands need them: mined, mined and judged, or reloaded from a saved result."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import to_numpy
from ..errors import InputError, TooManyResults, UsageError
from ..mining.armine import Mined
from ..mining.count_candidates import FrequentItemsets
from ..mining.families import itemsets_of
from ..mining.floors import Best, Floor
from ..mining.planning import UNLIMITED, Goal, MiningPlan
from ..mining.ranking import Items
from ..mining.store import Destination
from ..options import Selection, flag
from ..results.saved import Saved
from ..runtime.job import Job
from ..runtime.sorting import Range
from ..runtime.tables import Parts
from ..sources.chunk import Source
from ..sources.values import as_text, matching_items, parse_items, plain_type, restore, shown
from .catalog import Catalog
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

    @classmethod
    def of(cls, mined: Mined, source: Source) -> "Itemsets":
        l1, min_count = mined.l1, mined.l2.floor.least
        return cls(
            mined.lk.store,
            l1.items,
            source.item_type,
            source.labels,
            l1.baskets,
            min_count,
            mined.stats(),
            l1.notes,
            mined.ck.goal,
            mined.lk.rules,
            mined.lk.again,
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
        return self.items.in_order if self.items else pa.nulls(0, plain_type(self.item_type))

    @cached_property
    def item_counts(self) -> np.ndarray:
        """The items' counts by code."""
        return self.items.counts[np.argsort(self.items.codes)] if self.items else np.zeros(0, np.int64)

    def of_wanted_kinds(self, job: Job, plan: MiningPlan, lookup: Lookup | None = None) -> Parts | None:
        """The store of the itemsets that are of the plan's kinds; None if this one holds no others."""
        judged = self.again(plan.judged).store if self.again and plan.judged and self.goal == plan.stored else None
        if kinds := plan.left_to_judge(self.goal):
            with job.phase("comparing itemsets"):
                lookup = lookup or Lookup(job, self.store)
                return condensed(job, self.store if judged is None else judged, lookup, kinds, self.baskets)
        return judged

    def required_codes(self, goal: Goal) -> np.ndarray:
        """The codes of the items that a goal requires; an infrequent one gets a code that no item has."""
        if self.items is None:
            return np.zeros(0, np.uint32)
        codes = np.append(self.items.codes, np.uint32(len(self.items)))
        return codes.take(self.items.required_ranks(goal.contains), mode="clip")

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
    if mined.l1.absent and found.baskets:
        met = first_items(source)
        found.notes += [no_match("--contains", required[place], "item", *met) for place in mined.l1.absent]
    elif not plan.stored.contains:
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


def within_saved(saved: Saved, selection: Selection) -> tuple[Selection, list[str]]:
    """The selection of rules that saved itemsets can serve, with a note if that is narrower. Raises if none."""
    if saved.kind != "itemsets":
        raise InputError(f"this saved result holds {saved.kind}, not itemsets; give the output of `mine`, or baskets")
    filters = saved.about["filters"]
    for name in ("closed", "maximal", "generators", "top", "contains", "minlen"):
        if filters.get(name):
            raise InputError(
                f"these itemsets were mined with {flag(name)}, so they lack counts of subsets that rules need; mine"
                f" again without {flag(name)}, or run `rules` on the baskets"
            )
    maxlen, by_supersets = filters.get("maxlen"), selection.closed or selection.maximal
    if not maxlen or (selection.maxlen and selection.maxlen + by_supersets <= maxlen):
        return selection, []
    if selection.maxlen or by_supersets or selection.minlen > maxlen:
        raise UsageError(f"these itemsets stop at --maxlen {maxlen}, too short for these options; mine again")
    return replace(selection, maxlen=maxlen), [
        f"The itemsets were mined with --maxlen {maxlen}, so no rule has more items."
    ]


def reloaded(job: Job, saved: Saved, plan: MiningPlan) -> Itemsets:
    """The store that mining under a plan for rules would give, from saved itemsets."""
    baskets, least = saved.about["baskets"], saved.about["min_count"]
    min_count = plan.threshold.min_count(baskets) if plan.threshold else least
    if min_count < least:
        raise UsageError(
            f"these itemsets were mined at a count of {least:,}, and a threshold can only rise; for a count of"
            f" {min_count:,}, mine the baskets again"
        )
    catalog, store = Catalog(job, saved), []
    if catalog.items:
        writer = Destination(
            job.scratch, catalog.items, Goal(plan.stored_by_trees.shape), Best(None, Floor(min_count))
        ).writer()
        for batch in saved.coded(["items", "count"]):
            writer.add(catalog.ranked(batch["items"]), to_numpy(batch["count"]))
        store = writer.close()["itemsets"]
    label = None if catalog.labels is None else catalog.labels_of
    return Itemsets(store, catalog.items, catalog.item_type, label, baskets, min_count, {"layout": "saved itemsets"})
