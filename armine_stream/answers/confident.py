"""The confident rules of a store's itemsets.

A rule is a division of an itemset (see `divisions.py`) whose taken side is the consequent. Moving an item from the
antecedent to the consequent cannot raise the confidence, so only confident rules have their consequents grown.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..base.arrays import rebatch, to_arrow, to_numpy
from ..base.lists import where
from ..base.ratios import reaches
from ..errors import InputError, ResourceError
from ..mining.families import counts_of, itemsets_of
from ..mining.planning import LONGEST_WITH_SUBSETS, Goal, Kind
from ..options import RuleOptions
from ..runtime.budget import Share
from ..runtime.job import Job
from ..runtime.tables import Parts
from ..sources.values import matching_items
from .divisions import all_positions, divisions_of, kept_side, positions_where, take_one_more, whole_side
from .generators import Counts
from .itemsets import Itemsets
from .lookup import itemsets_in

_BYTES_PER_WAITING_ITEM = 32  # about 10, in each of a few batches

type Sift = Callable[[pa.RecordBatch], pa.RecordBatch]  # drops divisions, with all that would grow from them


@dataclass
class RuleGrower:
    """Gives the rules that reach --minconf, with sides that the options allow."""

    job: Job
    found: Itemsets
    options: RuleOptions

    def seeds(self, store: Parts, goal: Goal, step: int = 1) -> Iterator[pa.RecordBatch]:
        """The divisions to start from, of one itemset in `step`.

        An item that may not be on the left must be on the right from the first.
        """
        left, right = self.matching(self.options.antecedent), self.matching(self.options.consequent)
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

    def matching(self, patterns: tuple[str, ...]) -> np.ndarray | None:
        """Which items match the patterns, if there are any."""
        return matching_items(self.found.names, patterns) if patterns else None

    def searched(self) -> Iterator[pa.RecordBatch]:
        """The confident rules among any that the search gave in place of itemsets."""
        may_be_left = self.matching(self.options.antecedent)
        for batch in rebatch(self.job.scratch.read(self.found.rules), self.job.budget.chunk):
            itemsets, taken = itemsets_of(batch), to_numpy(batch["optional"])
            rules = divisions_of(itemsets, counts_of(batch), taken, np.zeros_like(taken))
            rules = self._keep_confident(rules, to_numpy(batch["left"]).astype(np.int64))
            if may_be_left is not None:
                antecedents = kept_side(rules)
                rules = where(rules, antecedents.count_where(~may_be_left[antecedents.codes]) == 0)
            yield rules

    def grown(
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

        def longer(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            return (more for rules in batches for more in take_one_more(rules, self._batch_items))

        while pending:
            level = job.scratch.writer("rules")
            for rules in lookup.answer(
                job.threads.map(sift, latest()) if sift else latest(), kept_side, self._keep_confident
            ):
                if lookup.in_memory:
                    pending.append(longer([rules]))
                else:
                    level.append(rules)
                yield rules
            if parts := level.close():
                pending.append(longer(rebatch(job.scratch.read(parts), job.budget.chunk)))

    @property
    def _batch_items(self) -> int:
        """The items in a batch of divisions. Each thread has one waiting for each item of the longest consequent."""
        budget = self.job.budget
        return min(budget.chunk, budget.of(Share.GROWING_RULES) // budget.threads // _BYTES_PER_WAITING_ITEM)

    def _keep_confident(self, divisions: pa.RecordBatch, left: np.ndarray) -> pa.RecordBatch:
        """The divisions that reach --minconf, given their kept sides' counts."""
        both = to_numpy(divisions["count"])
        left = np.maximum(left, both) if self._only_closed else left  # a subset that is not closed keeps the count
        require_subsets(left, both)
        rows = np.flatnonzero(reaches([both], [left], self.options.minconf))
        itemsets, taken = whole_side(divisions).take(rows), to_numpy(divisions["taken"])[rows]
        size = np.bitwise_count(taken)
        growing = (size < self.options.most_on_the_right) & (size + 1 < itemsets.lengths)
        rules = divisions_of(itemsets, both[rows], taken, to_numpy(divisions["follow"])[rows] * growing)
        return rules.append_column("left", to_arrow(left[rows]))

    @property
    def _only_closed(self) -> bool:
        """Whether the store lacks the other itemsets, as it may if each consequent is one item."""
        return self.found.goal.shape.kind == Kind.CLOSED


def _require_a_word(length: int) -> None:
    if length > LONGEST_WITH_SUBSETS:
        raise ResourceError(
            f"an itemset has {length:,} items, and a rule can have {LONGEST_WITH_SUBSETS}; leave the long ones out with"
            f" --maxlen {LONGEST_WITH_SUBSETS}, or ask for short rules with --prune in place of --closed or --maximal"
        )


def require_subsets(subset_counts: np.ndarray, counts: np.ndarray) -> None:
    if (subset_counts < counts).any():
        raise InputError("the saved itemsets lack the counts of some subsets; mine again, and save the result unedited")
