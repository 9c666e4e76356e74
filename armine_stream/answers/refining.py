"""Saved rules, filtered and sorted again."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, to_arrow, to_numpy
from ..base.lists import Lists, side_by_side, where
from ..base.ratios import reaches
from ..base.records import Records, of_lists, of_numbers
from ..errors import InputError, UsageError
from ..options import DEFAULT_MEASURES, EXTRA_MEASURES, RuleOptions, Selection, Threshold, flag
from ..results.saved import Saved
from ..runtime.job import Job
from ..sources.values import as_text, matching_items
from .grouping.saved import group_numbers, saved_groups
from .listing import GROUP, arranged, by_value, numbered
from .measures import best_first, measure
from .reloading import min_counts_for
from .rendering import RULE_COUNTS, SIDES
from .saved_items import SavedItems, respelled


def check_refinable(
    saved: Saved, threshold: Threshold, selection: Selection, options: RuleOptions, named: Collection[str]
) -> None:
    """Raises at an option that saved rules cannot serve. `named` are those that were not left to their defaults."""
    filters, given = saved.about["filters"], selection.given() | options.given()
    dropping = "minconf" in named or threshold or given.keys() - {"minconf", "measure", "top"}
    if "cuts" in saved.about and dropping:
        raise InputError("each row of an explanation builds on those above it, so only --top and --measure apply")
    for name in sorted(given.keys() & {"closed", "maximal", "generators", "prune", "alpha"}):
        raise UsageError(
            f"{flag(name)} needs the itemsets behind these rules; give it baskets, or the output of `mine`"
        )
    for name in ("minconf", "minlift"):
        if name in named and float(getattr(options, name)) < filters.get(name, 0):
            raise UsageError(f"these rules were made with {flag(name)} {filters[name]}, and a threshold can only rise")
    if options.sort == "value" and not saved.is_valued:
        raise UsageError("--sort value needs rules that were saved with --value")


@dataclass
class Refiner:
    """The saved rules that meet some options, with any further measures."""

    job: Job
    saved: Saved
    threshold: Threshold
    selection: Selection
    options: RuleOptions

    def __post_init__(self) -> None:
        self.known = SavedItems(self.job, self.saved)
        self._groups = saved_groups(self.job, self.saved) if self.saved.by else None
        self._baskets = np.array([self.saved.about["baskets"]]) if self._groups is None else self._groups.baskets
        self.min_counts = min_counts_for(self.saved, self.threshold, self._baskets)
        self._names = as_text(self.known.values, self.known.item_type)  # by number

    @cached_property
    def schema(self) -> pa.Schema:
        schema = self.saved.schema
        for name in (name for name in self.options.columns if name not in schema.names):
            last = max(place for place, each in enumerate(schema.names) if each in DEFAULT_MEASURES + EXTRA_MEASURES)
            schema = schema.insert(last + 1, pa.field(name, pa.float64()))
        return schema

    def unmatched(self) -> list[str]:
        """A note for each item or pattern that no saved rule has."""
        asked = [
            ("--contains", self.selection.contains),
            *((flag(side), getattr(self.options, side)) for side in SIDES),
        ]
        lacked = (
            (name, text)
            for name, texts in asked
            for text in texts
            if not self._matching([text], name != "--contains").any()
        )
        return [note for name, text in lacked for note in self.known.unmatched(name, [text])]

    def rows(self) -> Iterator[pa.RecordBatch]:
        """The rows in their saved order, or else in that of --sort."""
        kept: Iterator[pa.RecordBatch] = filter(len, self.job.threads.map(self._kept, self.saved.batches()))
        if self.options.sort or self.selection.top:
            kept = arranged(self.job, numbered(kept), self._order, self.selection.top, GROUP)
        return (batch.select(self.schema.names) for batch in kept)

    @cached_property
    def _allowed(self) -> dict[str, np.ndarray]:
        """For each side that has patterns, the items that may stand there."""
        patterns = {side: getattr(self.options, side) for side in SIDES}
        return {side: self._matching(each, True) for side, each in patterns.items() if each}

    @cached_property
    def _required(self) -> list[np.ndarray]:
        return [self._matching([text], False) for text in self.selection.contains]

    def _matching(self, texts: Sequence[str], are_patterns: bool) -> np.ndarray:
        """By number, the items that are one of some typed items or patterns."""
        spelled = respelled(texts, self.known.item_type, self.saved.fold_case)
        return matching_items(self._names, spelled) if are_patterns else np.isin(self._names.to_pylist(), spelled)

    def _kept(self, rules: pa.RecordBatch) -> pa.RecordBatch:
        selection, options = self.selection, self.options
        sides = {side: self.known.numbered(rules[side]) for side in SIDES}
        whole, (both, left, right) = side_by_side(*sides.values()), (to_numpy(rules[name]) for name in RULE_COUNTS)
        groups = group_numbers(self.saved, self._groups, rules)
        baskets = self._baskets[groups]
        tests = [
            both >= self.min_counts[groups],
            (whole.lengths >= selection.minlen) & (whole.lengths <= (selection.maxlen or len(whole.codes))),
            sides["consequent"].lengths <= options.most_on_the_right,
            reaches([both], [left], options.minconf),
            *([reaches([both, baskets], [left, right], options.minlift)] if options.minlift else []),
            *(whole.count_where(items[whole.codes]) > 0 for items in self._required),
            *(sides[side].count_where(~items[sides[side].codes]) == 0 for side, items in self._allowed.items()),
        ]
        columns = dict(zip(rules.schema.names, rules.columns, strict=True)) | {GROUP: to_arrow(groups)}
        columns |= {
            name: measure(name, both, left, right, baskets) for name in self.schema.names if name not in columns
        }
        return where(batch_of(**columns), np.all(tests, axis=0))

    def _order(self, rules: pa.RecordBatch) -> list[Records]:
        """The keys of the order in which `rules` would give these; none, if the saved order is wanted."""
        sort = self.options.sort or ("lift" if self.saved.about["filters"].get("unordered") else None)
        if sort is None:
            return []
        figures = (*(to_numpy(rules[name]) for name in RULE_COUNTS), self._baskets[to_numpy(rules[GROUP])])
        keys = by_value(rules) if sort == "value" else [of_numbers(best_first(sort, *figures))]
        keys += [of_numbers(best_first(name, *figures)) for name in ("lift", "count")]
        for offsets, numbers in (self.known.numbered(rules[side]) for side in SIDES):
            keys += [of_lists(Lists(offsets, self._codes[numbers]), 4), of_numbers(np.zeros(len(rules), np.uint32), 4)]
        return keys

    @cached_property
    def _codes(self) -> np.ndarray:
        """By number, each item's place in the order of their values, from 1, since 0 ends a list."""
        return self.known.codes + np.uint32(1)
