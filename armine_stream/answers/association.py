"""Association rules from a store of itemsets.

A rule is a division of an itemset (see `divisions.py`) whose taken side is the consequent. Moving an item from the
antecedent to the consequent cannot raise the confidence, so only confident rules have their consequents grown.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ..base.arrays import rebatch, to_arrow, to_numpy
from ..base.lists import where
from ..base.ratios import reaches
from ..base.records import Records
from ..errors import InputError, ResourceError, TooManyResults
from ..mining.families import counts_of, itemsets_of
from ..mining.planning import LONGEST_WITH_SUBSETS, UNLIMITED, Goal, Kind, MiningPlan
from ..options import RuleOptions
from ..runtime.activity import record
from ..runtime.budget import Share
from ..runtime.job import Job
from ..runtime.sorting import Firsts, Range, write_in_ranges
from ..runtime.tables import Parts, rows_of
from ..sources.values import matching_items
from .divisions import (
    all_positions,
    divisions_of,
    kept_side,
    positions_where,
    settled_side,
    take_one_more,
    taken_side,
    whole_side,
)
from .generators import Counts, GeneratorCounts, LikelyGenerators
from .itemsets import Itemsets
from .lookup import Lookup, itemsets_in, shards_for
from .ordering import RuleRecords
from .pruning import unredundant
from .rule_bounds import RuleBounds
from .significance import Test, significant

_BYTES_PER_WAITING_ITEM = 32  # about 10, in each of a few batches
_SAMPLED_ITEMSETS = 1 << 13  # whose rules show how to cut the order of all into ranges
_LEAST_STEP = 64  # from one of those to the next

type Sift = Callable[[pa.RecordBatch], pa.RecordBatch]  # drops divisions, with all that would grow from them


@dataclass
class RuleFinder:
    """The rules that some options ask for."""

    job: Job
    found: Itemsets
    options: RuleOptions
    plan: MiningPlan

    def find(self) -> Range:
        """The table of the rules' `records`, not yet sorted. With `--top`, the first are among them."""
        job, found, wanted = self.job, self.found, self.plan.wanted
        allowed = found.of_wanted_kinds(job, self.plan)
        lookup, required = self._lookup(), found.required_codes(wanted)
        store, sample = found.store if allowed is None else allowed, list[Records]()
        step = max(_LEAST_STEP, rows_of(store) // _SAMPLED_ITEMSETS)
        if self.options.prune:  # a simpler rule counts even if the other filters would not keep it
            simpler = self._worth_pruning(lookup, replace(wanted.with_shape(minlen=1), contains=()))
            rules = unredundant(job, itertools.chain(simpler, self._searched()))
            rules = (where(batch, wanted.admits(whole_side(batch), required)) for batch in rules)
            if allowed is not None:
                kept = Lookup(job, allowed).answer(rules, whole_side, lambda batch, counts: where(batch, counts > 0))
                rules = job.scratch.read(job.scratch.write("rules", kept))
        else:
            rules = self._confident(lookup, store, wanted)
            if self.plan.ordered and lookup.in_memory and not (wanted.top or self.options.alpha):
                sample = self._sample(lookup, self._seeds(store, wanted, step))
        if self.options.alpha:
            rules = significant(job, lookup, rules, self._test)
        records = write_in_ranges(job, "rules", self._packed(lookup, rules), sample, step)
        if min(records.rows, wanted.top or UNLIMITED) > wanted.limit:
            raise TooManyResults(
                f"there are more than {wanted.limit:,} rules; add --top {wanted.limit}, or raise --max-results"
            )
        return records

    def _lookup(self) -> Counts:
        """What gives the counts of the rules' sides. Saved itemsets are never inferred from, as they may have gaps."""
        job, found, kind = self.job, self.found, self.found.goal.shape.kind
        lacks_sides = kind == Kind.GENERATORS and self.plan.judged and not (self.options.prune or self.options.alpha)
        if found.items and found.again and (lacks_sides or (kind == Kind.ALL and shards_for(job, found.store) > 1)):
            if inferring := GeneratorCounts.of(job, found.items, found.store):
                return inferring
            if lacks_sides:
                return Lookup(job, found.again(found.goal.with_shape(kind=Kind.ALL)).store)
        return Lookup(job, found.store)

    def _worth_pruning(self, lookup: Counts, goal: Goal) -> Iterator[pa.RecordBatch]:
        """The confident rules of the whole store, without many whose antecedents are no generators."""
        store = self.found.store
        if self.options.one_on_the_right or self.found.goal.shape.kind != Kind.ALL:
            return self._confident(lookup, store, goal)
        generators = LikelyGenerators(self.job, store, lookup, self.found.item_counts)
        rules = self._confident(lookup, store, goal, lambda each: where(each, generators.may_hold(settled_side(each))))
        return (where(batch, generators.may_hold(kept_side(batch))) for batch in rules)

    def _packed(self, lookup: Counts, rules: Iterable[pa.RecordBatch]) -> Iterator[Records]:
        """The records of those confident rules that reach --minlift, and may be among any `--top`."""
        firsts, counts = Firsts(self.plan.wanted.top), self.found.item_counts
        if self.options.one_on_the_right:
            return self.job.threads.map(lambda each: firsts(self._records(each, counts[taken_side(each).codes])), rules)
        return lookup.answer(rules, taken_side, lambda each, right: firsts(self._records(each, right)))

    def _sample(self, lookup: Counts, seeds: Iterator[pa.RecordBatch]) -> list[Records]:
        """The records of the rules that grow from some seeds, until they fill a block."""
        sample, size = [], 0
        for records in self._packed(lookup, self._grown(lookup, seeds)):
            sample.append(records)
            if (size := size + records.codes.nbytes) > self.job.budget.block:
                break
        return sample

    def _seeds(self, store: Parts, goal: Goal, step: int = 1) -> Iterator[pa.RecordBatch]:
        """The divisions to start from, of one itemset in `step`.

        An item that may not be on the left must be on the right from the first.
        """
        left, right = self._matching(self.options.antecedent), self._matching(self.options.consequent)
        required = self.found.required_codes(goal)
        for itemsets, counts in itemsets_in(self.job, store):
            rows = np.flatnonzero(goal.admits(itemsets, required) & (itemsets.lengths > 1))[step // 2 :: step]
            itemsets, counts = itemsets.take(rows), counts[rows]
            _require_a_word(int(itemsets.lengths.max(initial=0)))
            everything = all_positions(itemsets)
            must = np.zeros_like(everything) if left is None else positions_where(itemsets, ~left)
            may = everything if right is None else positions_where(itemsets, right)
            divisions = divisions_of(itemsets, counts, must, may & ~must)
            if left is not None:
                few = np.bitwise_count(must) <= self.options.most_on_the_right
                yield where(divisions, (must != 0) & (must & ~may == 0) & (must != everything) & few)
                divisions = where(divisions, must == 0)
            yield from take_one_more(divisions, self._batch_items)

    def _matching(self, patterns: tuple[str, ...]) -> np.ndarray | None:
        """Which items match the patterns, if there are any."""
        return matching_items(self.found.names, patterns) if patterns else None

    def _searched(self) -> Iterator[pa.RecordBatch]:
        """The confident rules among any that the search gave in place of itemsets."""
        may_be_left = self._matching(self.options.antecedent)
        for batch in rebatch(self.job.scratch.read(self.found.rules), self.job.budget.chunk):
            itemsets, taken = itemsets_of(batch), to_numpy(batch["optional"])
            rules = divisions_of(itemsets, counts_of(batch), taken, np.zeros_like(taken))
            rules = self._keep_confident(rules, to_numpy(batch["left"]).astype(np.int64))
            if may_be_left is not None:
                antecedents = kept_side(rules)
                rules = where(rules, antecedents.count_where(~may_be_left[antecedents.codes]) == 0)
            yield rules

    def _confident(
        self, lookup: Counts, store: Parts, goal: Goal, sift: Sift | None = None
    ) -> Iterator[pa.RecordBatch]:
        """The confident rules of the itemsets that a goal admits. Raises once they are known to pass their limit."""
        options, limit = self.options, self.plan.rule_limit
        assert limit
        bounds = RuleBounds(self.job, self.found, store, goal, limit)
        if not (options.antecedent or options.consequent) and bounds.surely_above():
            raise bounds.error(self.plan.most_rows)

        def counted() -> Iterator[pa.RecordBatch]:
            total = 0
            for rules in self._grown(lookup, self._seeds(store, goal), sift):
                record("rules", rules.num_rows)
                if (total := total + rules.num_rows) > limit.limit:
                    raise bounds.error(self.plan.most_rows)
                yield rules

        return counted()

    def _grown(
        self, lookup: Counts, seeds: Iterator[pa.RecordBatch], sift: Sift | None = None
    ) -> Iterator[pa.RecordBatch]:
        """The confident rules that grow from some seeds, with their antecedents' counts in `left`.

        They grow depth first if the store is in memory. If not, each pass over it serves a level, which waits on disk.
        """
        job, pending = self.job, [seeds]

        def latest() -> Iterator[pa.RecordBatch]:
            while pending:
                if (divisions := next(pending[-1], None)) is None:
                    pending.pop()
                else:
                    yield divisions

        def grown(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            return (more for rules in batches for more in take_one_more(rules, self._batch_items))

        while pending:
            level = job.scratch.writer("rules")
            for rules in lookup.answer(
                job.threads.map(sift, latest()) if sift else latest(), kept_side, self._keep_confident
            ):
                if lookup.in_memory:
                    pending.append(grown([rules]))
                else:
                    level.append(rules)
                yield rules
            if parts := level.close():
                pending.append(grown(rebatch(job.scratch.read(parts), job.budget.chunk)))

    @property
    def _batch_items(self) -> int:
        """The items in a batch of divisions. Each thread has one waiting for each item of the longest consequent."""
        budget = self.job.budget
        return min(budget.chunk, budget.of(Share.GROWING_RULES) // budget.threads // _BYTES_PER_WAITING_ITEM)

    def _keep_confident(self, divisions: pa.RecordBatch, left: np.ndarray) -> pa.RecordBatch:
        """The divisions that reach --minconf, given their kept sides' counts."""
        both = to_numpy(divisions["count"])
        left = np.maximum(left, both) if self._only_closed else left  # a subset that is not closed keeps the count
        _require_subsets(left, both)
        rows = np.flatnonzero(reaches([both], [left], self.options.minconf))
        itemsets, taken = whole_side(divisions).take(rows), to_numpy(divisions["taken"])[rows]
        size = np.bitwise_count(taken)
        growing = (size < self.options.most_on_the_right) & (size + 1 < itemsets.lengths)
        rules = divisions_of(itemsets, both[rows], taken, to_numpy(divisions["follow"])[rows] * growing)
        return rules.append_column("left", to_arrow(left[rows]))

    def _records(self, rules: pa.RecordBatch, right: np.ndarray) -> Records:
        """The sort records of the rules that reach --minlift, given their consequents' counts."""
        _require_subsets(right, to_numpy(rules["count"]))
        if self.options.minlift:
            counts = [to_numpy(rules["count"]), np.broadcast_to(self.found.baskets_of(whole_side(rules)), len(right))]
            lifted = reaches(counts, [to_numpy(rules["left"]), right], self.options.minlift)
            rules, right = where(rules, lifted), right[lifted]
        return self.records.pack(rules, right, self.found.baskets_of(whole_side(rules)))

    @property
    def _test(self) -> Test:
        found, may_be_right = self.found, self._matching(self.options.consequent)
        baskets, least = (
            (np.array([found.baskets]), np.array([found.min_count]))
            if found.grouping is None
            else (found.grouping.baskets, found.grouping.min_counts)
        )
        frequent = found.item_counts >= least[found.item_groups]
        items, consequents = (
            np.bincount(found.item_groups[flags], minlength=len(baskets))
            for flags in (frequent, frequent if may_be_right is None else frequent & may_be_right)
        )
        return Test(float(self.options.alpha), baskets, items, consequents, found.item_groups)

    @property
    def _only_closed(self) -> bool:
        """Whether the store lacks the other itemsets, as it may if each consequent is one item."""
        return self.found.goal.shape.kind == Kind.CLOSED

    @property
    def records(self) -> RuleRecords:
        return RuleRecords(self.found.baskets, len(self.found.items or ()), self.options.sort)


def _require_a_word(length: int) -> None:
    if length > LONGEST_WITH_SUBSETS:
        raise ResourceError(
            f"an itemset has {length:,} items, and a rule can have {LONGEST_WITH_SUBSETS}; leave the long ones out with"
            f" --maxlen {LONGEST_WITH_SUBSETS}, or ask for short rules with --prune in place of --closed or --maximal"
        )


def _require_subsets(subset_counts: np.ndarray, counts: np.ndarray) -> None:
    if (subset_counts < counts).any():
        raise InputError("the saved itemsets lack the counts of some subsets; mine again, and save the result unedited")
