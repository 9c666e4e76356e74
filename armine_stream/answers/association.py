"""Association rules from a store of itemsets.

A rule is a split of an itemset (see `lookup.py`) whose taken side is the consequent. Moving an item from the
antecedent to the consequent cannot raise the confidence, so only confident rules have their consequents grown.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import pyarrow as pa

from ..base.arrays import rebatch, to_arrow, to_numpy
from ..base.lists import Lists, take
from ..errors import InputError, TooManyResults
from ..mining.store import Goal, chosen
from ..options import MAX_RESULTS, RuleOptions, Selection
from ..runtime.job import Job
from ..runtime.sorting import Firsts, sorted_records, write_records
from ..runtime.tables import Parts, rows_of
from .condensing import condensed
from .hints import matching_items
from .lookup import (
    Lookup,
    all_positions,
    itemsets_in,
    kept_side,
    positions_where,
    splits_of,
    take_one_more,
    taken_side,
    whole_side,
)
from .ordering import RuleOrder
from .pruning import unredundant

_REMEDY = "raise the threshold or --minconf, set --maxlen or --max-consequent, or raise --max-results"


@dataclass
class RuleFinder:
    job: Job
    baskets: int
    names: pa.Array  # of the items by code, as text
    options: RuleOptions
    selection: Selection
    wanted: Goal  # which itemsets a rule's two sides may make up
    required: np.ndarray

    def find(self, store: Parts) -> Iterator[pa.RecordBatch]:
        """Rules in their order, as codes and counts. The store must hold every subset of its itemsets."""
        job, lookup = self.job, Lookup(self.job, store)
        allowed = condensed(job, store, lookup, self.selection, self.baskets) if self.selection.condensed else store
        if self.options.prune:  # a simpler rule counts even if the other filters would not keep it
            simpler = replace(self.wanted, minlen=1)
            rules = unredundant(job, self._confident(lookup, self._seeds(store, simpler, self.required[:0])))
            rules = (_where(batch, chosen(whole_side(batch), self.wanted, self.required)) for batch in rules)
            if allowed is not store:
                kept = Lookup(job, allowed).answer(rules, whole_side, lambda batch, counts: _where(batch, counts > 0))
                rules = job.scratch.read(job.scratch.write("rules", kept))
        else:
            rules = self._confident(lookup, self._seeds(allowed, self.wanted, self.required))
        firsts = Firsts(self.selection.top)
        blocks = lookup.answer(rules, taken_side, lambda batch, right: firsts(self._records(batch, right)))
        records = write_records(job, "rules", blocks)
        del lookup
        if min(rows_of(records), self.selection.top or 1 << 62) > self.selection.max_results:
            raise TooManyResults(f"there are more than {self.selection.max_results:,} rules; {_REMEDY}")
        return job.threads.map(self._order.rules, sorted_records(job, records, self.selection.top))

    def _seeds(self, store: Parts, goal: Goal, required: np.ndarray) -> Iterator[pa.RecordBatch]:
        """The splits to start from. An item that may not be on the left must be on the right from the first."""
        left, right = _matching(self.names, self.options.antecedent), _matching(self.names, self.options.consequent)
        for itemsets, counts in itemsets_in(self.job, store):
            rows = np.flatnonzero(chosen(itemsets, replace(goal, minlen=max(2, goal.minlen)), required))
            itemsets, counts = itemsets.take(rows), counts[rows]
            everything = all_positions(itemsets)
            must = np.zeros_like(everything) if left is None else positions_where(itemsets, ~left)
            may = everything if right is None else positions_where(itemsets, right)
            splits = splits_of(itemsets, counts, must, may & ~must)
            if left is not None:
                few = np.bitwise_count(must) <= min(self.options.max_consequent or 64, 64)
                yield _where(splits, (must != 0) & (must & ~may == 0) & (must != everything) & few)
                splits = _where(splits, must == 0)
            yield from take_one_more(splits, self._batch_items)

    def _confident(self, lookup: Lookup, seeds: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Depth first if the store is in memory. If not, each pass over it serves a level, which waits on disk."""
        job, options, selection = self.job, self.options, self.selection
        final = not (options.prune or options.minlift or selection.top)
        limit = selection.max_results if final else max(selection.max_results, MAX_RESULTS)
        pending, total = [seeds], 0

        def latest() -> Iterator[pa.RecordBatch]:
            while pending:
                if (splits := next(pending[-1], None)) is None:
                    pending.pop()
                else:
                    yield splits

        def grown(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            return (more for rules in batches for more in take_one_more(rules, self._batch_items))

        while pending:
            level = job.scratch.writer("rules")
            for rules in lookup.answer(latest(), kept_side, self._keep_confident):
                total += rules.num_rows
                if total > limit:
                    raise TooManyResults(f"there are more than {limit:,} confident rules; {_REMEDY}")
                if lookup.in_memory:
                    pending.append(grown([rules]))
                else:
                    level.append(rules)
                yield rules
            if parts := level.close():
                pending.append(grown(rebatch(job.scratch.read(parts), job.budget.chunk)))

    @property
    def _batch_items(self) -> int:
        """A batch for each thread and each item of the longest consequent may be waiting, at about 10 bytes an item."""
        return min(self.job.budget.chunk, self.job.budget.table // 128)

    def _keep_confident(self, splits: pa.RecordBatch, left: np.ndarray) -> pa.RecordBatch:
        both = to_numpy(splits["count"])
        _require_subsets(left, both)
        rows = np.flatnonzero(_reaches([both], [left], self.options.minconf))
        itemsets, taken = whole_side(splits).take(rows), to_numpy(splits["taken"])[rows]
        size = np.bitwise_count(taken)
        growing = (size < min(self.options.max_consequent or 64, 64)) & (size + 1 < itemsets.lengths)
        rules = splits_of(itemsets, both[rows], taken, to_numpy(splits["follow"])[rows] * growing)
        return rules.append_column("left", to_arrow(left[rows]))

    def _records(self, rules: pa.RecordBatch, right: np.ndarray) -> Lists:
        _require_subsets(right, to_numpy(rules["count"]))
        if self.options.minlift:
            counts = [to_numpy(rules["count"]), np.full(len(right), self.baskets)]
            lifted = _reaches(counts, [to_numpy(rules["left"]), right], self.options.minlift)
            rules, right = _where(rules, lifted), right[lifted]
        return self._order.records(rules, right)

    @property
    def _order(self) -> RuleOrder:
        return RuleOrder(self.baskets, self.options.sort)


def _where(batch: pa.RecordBatch, flags: np.ndarray) -> pa.RecordBatch:
    return take(batch, np.flatnonzero(flags))


def _require_subsets(subset_counts: np.ndarray, counts: np.ndarray) -> None:
    if (subset_counts < counts).any():
        raise InputError("the saved itemsets lack the counts of some subsets; mine again, and save the result unedited")


def _matching(names: pa.Array, patterns: tuple[str, ...]) -> np.ndarray | None:
    """For each item, whether it matches one of the patterns; None if there are none."""
    if not patterns:
        return None
    return np.any([matching_items(names, pattern) for pattern in patterns], axis=0)


def _reaches(above: list[np.ndarray], below: list[np.ndarray], threshold: Fraction) -> np.ndarray:
    """Whether the product of `above` over that of `below` is at least the threshold, exactly.

    Floats decide where they are sure to be right, and integers, as wide as needed, near the boundary.
    """
    ratio, bound = (
        np.prod(above, axis=0, dtype=float) / np.prod(below, axis=0, dtype=float),
        float(min(threshold, Fraction(1 << 99))),
    )
    result = ratio >= bound
    near = np.flatnonzero(np.abs(ratio - bound) <= 1e-12 * bound)
    if len(near):
        factors = np.array([factor[near] for factor in above + below])
        small = int(factors.max()) ** len(above) * max(threshold.numerator, threshold.denominator) < 1 << 63
        factors = factors if small else factors.astype(object)
        top, bottom = factors[: len(above)].prod(axis=0), factors[len(above) :].prod(axis=0)
        result[near] = top * threshold.denominator >= bottom * threshold.numerator
    return result
