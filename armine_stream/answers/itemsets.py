"""Stores of itemsets as the commands need them: as selected, complete for rules, or reloaded from a saved result."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import to_numpy
from ..errors import InputError, UsageError
from ..mining.items import Items
from ..mining.miner import Mined, mine_itemsets
from ..mining.store import ALL, CLOSED, GENERATORS, MAXIMAL, UNBOUNDED, Best, Floor, Goal, StoreWriter, required_ranks
from ..options import MAX_RESULTS, Selection, Threshold, flag
from ..results.saved import Saved
from ..runtime.job import Job
from ..runtime.sorting import records_in
from ..runtime.tables import Parts, rows_of
from ..sources.chunk import Source
from ..sources.values import parse_items, plain_type, restore, shown
from .catalog import Catalog, as_text
from .condensing import condensed, filtered
from .hints import first_items, matching_items, no_match
from .lookup import LONGEST_SPLIT, Lookup

_REMEDY = "raise the threshold, set --maxlen, ask for --closed, --maximal or --top K, or raise --max-results"
_REMEDY_FOR_SUBSETS = "they are needed on the way, so raise the threshold, set --maxlen, or raise --max-results"
_REMEDY_FOR_TOP = "they tie with the first, or are needed to judge them, so lower --minlen or raise --max-results"


@dataclass
class Itemsets:
    store: Parts
    items: Items | None
    item_type: pa.DataType
    label: Callable[[pa.Array], pa.Array] | None
    baskets: int
    min_count: int
    stats: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def values(self) -> pa.Array:
        """The items by code, in their own type."""
        return restore(self._plain, self.item_type)

    @property
    def names(self) -> pa.Array:
        return as_text(self._plain, self.item_type)

    @property
    def labels(self) -> pa.Array | None:
        return self.label(self._plain) if self.label else None

    @property
    def _plain(self) -> pa.Array:
        return self.items.in_order if self.items else pa.nulls(0, plain_type(self.item_type))

    def wanted(self, selection: Selection) -> tuple[Goal, np.ndarray]:
        """The selection's lengths, and the codes that it requires; an infrequent item gets one that no item has."""
        goal = _goal(selection, self.item_type)
        if self.items is None:
            return goal, np.zeros(0, np.uint32)
        codes = np.append(self.items.codes, np.uint32(len(self.items)))
        return goal, codes.take(required_ranks(self.items, goal), mode="clip")

    def unmatched_items(self, texts: Sequence[str]) -> list[str]:
        """A note for each item of --contains that is not among the frequent ones."""
        parsed = zip(texts, parse_items(texts, self.item_type), strict=True)
        missing = (text for text, item in parsed if item is None or not pc.is_in(item, self._plain)[0].as_py())
        return [self._no_match("--contains", text) for text in missing if self.items]

    def unmatched_patterns(self, flag: str, patterns: Sequence[str]) -> list[str]:
        """A note for each pattern that matches no frequent item."""
        missing = (each for each in patterns if self.items and not matching_items(self.names, each).any())
        return [self._no_match(flag, each) for each in missing]

    def _no_match(self, flag: str, text: str) -> str:
        return no_match(flag, text, "frequent item", shown(self.values), shown(self.labels) if self.label else None)

    def why_empty(self, noun: str, selection: Selection) -> str:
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


def selected(job: Job, source: Source, threshold: Threshold, selection: Selection, strategy: str) -> Itemsets:
    """A store whose first `top` itemsets, or all, are the result of `mine`."""
    goal = wanted = _goal(selection, source.item_type)
    if selection.generators:  # their subsets are needed whatever their length and items
        kind = ALL if selection.maximal else CLOSED if selection.closed else GENERATORS
        # Every subset of a generator is one too, so no store could hold all that a longer one needs.
        goal = _needed(selection, kind, min(wanted.maxlen, LONGEST_SPLIT) + selection.maximal)
    elif selection.condensed:
        goal = replace(wanted, kind=MAXIMAL if selection.maximal else CLOSED, top=None)
    if selection.top:
        goal = replace(goal, limit=max(goal.limit, MAX_RESULTS), remedy=_REMEDY_FOR_TOP)
    mined = mine_itemsets(job, source, threshold, goal, strategy)
    found = _found(mined, source)
    if mined.absent and mined.baskets:
        met = first_items(source)
        found.notes += [no_match("--contains", selection.contains[place], "item", *met) for place in mined.absent]
    elif selection.generators:
        found.notes += found.unmatched_items(selection.contains)
    to_judge = replace(selection, closed=False, maximal=False) if mined.goal.kind >= CLOSED else selection
    if to_judge.condensed and found.store:
        store = condensed(job, found.store, Lookup(job, found.store), to_judge, found.baskets)
        found.store = filtered(job, store, *found.wanted(selection))
        lengths: Counter[int] = Counter()
        for batch in job.scratch.read(found.store):
            lengths.update(dict(enumerate(np.bincount(records_in(batch).column(2)).tolist())))
        found.stats["frequent"] = +lengths
    if min(rows_of(found.store), selection.top or 1 << 62) > selection.max_results:
        raise wanted.overrun()
    return found


def complete(job: Job, source: Source, threshold: Threshold, selection: Selection, strategy: str) -> Itemsets:
    """Every frequent itemset that the selected rules could need."""
    goal = _needed(selection, ALL, _longest_needed(selection))
    return _found(mine_itemsets(job, source, threshold, goal, strategy), source)


def reloaded(job: Job, saved: Saved, threshold: Threshold, selection: Selection) -> tuple[Itemsets, Selection]:
    """As `complete`, from a saved result. Its length limit, if any, passes to the selection."""
    if saved.kind != "itemsets":
        raise InputError(f"this saved result holds {saved.kind}, not itemsets; give the output of `mine`, or baskets")
    filters, baskets, least = saved.about["filters"], saved.about["baskets"], saved.about["min_count"]
    for name in ("closed", "maximal", "generators", "top", "contains", "minlen"):
        if filters.get(name):
            raise InputError(
                f"these itemsets were mined with {flag(name)}, so they lack counts of subsets that rules need; mine"
                f" again without {flag(name)}, or run `rules` on the baskets"
            )
    min_count, notes = threshold.min_count(baskets) if threshold else least, []
    if min_count < least:
        raise UsageError(
            f"these itemsets were mined at a count of {least:,}, and a threshold can only rise; for a count of"
            f" {min_count:,}, mine the baskets again"
        )
    if (maxlen := filters.get("maxlen")) and _longest_needed(selection) > maxlen:
        if selection.maxlen or selection.closed or selection.maximal or selection.minlen > maxlen:
            raise UsageError(f"these itemsets stop at --maxlen {maxlen}, too short for these options; mine again")
        selection = replace(selection, maxlen=maxlen)
        notes.append(f"The itemsets were mined with --maxlen {maxlen}, so no rule has more items.")
    catalog, store = Catalog(job, saved), []
    if catalog.items:
        writer = StoreWriter(
            job.scratch, catalog.items, Goal(maxlen=_longest_needed(selection)), Best(None, Floor(min_count))
        )
        for batch in saved.batches(["items", "count"]):
            writer.add(catalog.ranked(batch["items"]), to_numpy(batch["count"]))
        store = writer.close()["itemsets"]
    label = catalog.labels if catalog.labelled else None
    return Itemsets(store, catalog.items, catalog.item_type, label, baskets, min_count, notes=notes), selection


def _goal(selection: Selection, item_type: pa.DataType) -> Goal:
    return Goal(
        minlen=min(selection.minlen, UNBOUNDED),
        maxlen=min(selection.maxlen or UNBOUNDED, UNBOUNDED),
        contains=tuple(parse_items(selection.contains, item_type)),
        top=selection.top,
        limit=selection.max_results,
        remedy=_REMEDY,
    )


def _needed(selection: Selection, kind: int, maxlen: int) -> Goal:
    return Goal(kind, maxlen=maxlen, limit=max(selection.max_results, MAX_RESULTS), remedy=_REMEDY_FOR_SUBSETS)


def _longest_needed(selection: Selection) -> int:
    """Closed and maximal itemsets are judged against their supersets one item longer."""
    return min(selection.maxlen or UNBOUNDED, UNBOUNDED) + (selection.closed or selection.maximal)


def _found(mined: Mined, source: Source) -> Itemsets:
    return Itemsets(
        mined.store,
        mined.items,
        source.item_type,
        source.labels,
        mined.baskets,
        mined.min_count,
        mined.stats,
        mined.notes,
    )
