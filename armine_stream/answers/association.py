"""The rules that some options ask for, from a store of itemsets: grown, pruned, tested, and packed to be sorted."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ..base.arrays import to_numpy
from ..base.lists import where
from ..base.ratios import reaches
from ..base.records import Records
from ..errors import TooManyResults
from ..mining.planning import UNLIMITED, Goal, Kind, MiningPlan
from ..options import RuleOptions
from ..runtime.activity import record
from ..runtime.job import Job
from ..runtime.sorting import Firsts, Range, write_in_ranges
from ..runtime.tables import Parts, rows_of
from .confident import RuleGrower, Sift, require_subsets
from .divisions import (
    kept_side,
    settled_side,
    taken_side,
    whole_side,
)
from .generators import Counts, GeneratorCounts, LikelyGenerators
from .itemsets import Itemsets
from .lookup import Lookup, shards_for
from .ordering import RuleRecords
from .pruning import unredundant
from .rule_bounds import RuleBounds
from .significance import Test, significant

_SAMPLED_ITEMSETS = 1 << 13  # whose rules show how to cut the order of all into ranges
_LEAST_STEP = 64  # from one of those to the next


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
            rules = unredundant(job, itertools.chain(simpler, self._grower.searched()))
            rules = (where(batch, wanted.admits(whole_side(batch), required)) for batch in rules)
            if allowed is not None:
                kept = Lookup(job, allowed).answer(rules, whole_side, lambda batch, counts: where(batch, counts > 0))
                rules = job.scratch.read(job.scratch.write("rules", kept))
        else:
            rules = self._confident(lookup, store, wanted)
            if self.plan.ordered and lookup.in_memory and not (wanted.top or self.options.alpha):
                sample = self._sample(lookup, self._grower.seeds(store, wanted, step))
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
        lacks_sides = self.plan.infers_sides and kind == Kind.GENERATORS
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
        # The rules grow only as they are taken, so too many are refused before the generators are sought.
        rules = self._confident(lookup, store, goal, lambda each: where(each, generators.may_hold(settled_side(each))))
        generators = LikelyGenerators(self.job, store, lookup, self.found.item_counts)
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
        for records in self._packed(lookup, self._grower.grown(lookup, seeds)):
            sample.append(records)
            if (size := size + records.codes.nbytes) > self.job.budget.block:
                break
        return sample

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
            for rules in self._grower.grown(lookup, self._grower.seeds(store, goal), sift):
                record("rules", rules.num_rows)
                if (total := total + rules.num_rows) > limit.limit:
                    raise bounds.error(self.plan.most_rows)
                yield rules

        return counted()

    def _records(self, rules: pa.RecordBatch, right: np.ndarray) -> Records:
        """The sort records of the rules that reach --minlift, given their consequents' counts."""
        require_subsets(right, to_numpy(rules["count"]))
        if self.options.minlift:
            counts = [to_numpy(rules["count"]), np.broadcast_to(self.found.baskets_of(whole_side(rules)), len(right))]
            lifted = reaches(counts, [to_numpy(rules["left"]), right], self.options.minlift)
            rules, right = where(rules, lifted), right[lifted]
        return self.records.pack(rules, right, self.found.baskets_of(whole_side(rules)))

    @property
    def _grower(self) -> RuleGrower:
        return RuleGrower(self.job, self.found, self.options)

    @property
    def _test(self) -> Test:
        found, may_be_right = self.found, self._grower.matching(self.options.consequent)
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
    def records(self) -> RuleRecords:
        return RuleRecords(self.found.baskets, len(self.found.items or ()), self.options.sort)
