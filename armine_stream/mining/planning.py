"""From what the user asks for to what mining must store. It is planned here, once, and never changed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..base.jit import also_in_kernels
from ..base.lists import Lists
from ..errors import TooManyResults
from ..options import MAX_RESULTS, RuleOptions, Selection, Threshold
from ..sources.chunk import Grouping, Source
from ..sources.values import as_text, parse_items
from .rule_counts import RuleLimit

UNBOUNDED = 1 << 31  # a length
UNLIMITED = 1 << 62  # a number of rows
# A longer itemset has too many subsets to store. So where those are needed, a subset fits a 64-bit mask.
LONGEST_WITH_SUBSETS = 64

# Measures that a rule can only do well in if it has a high count.
_BOUND_BY_COUNT = ("count", "support", "leverage", "p_value", "g_squared")
_FIRST_ITEMSETS = 1 << 16
ITEMSETS_PER_RULE = 16  # of the commonest, that are tried first for each wanted rule


class Kind(Enum):
    """A kind of frequent itemset.

    Three files judge these, and cannot be one, since each has other evidence at hand. `projection/search.py` prunes by
    the bitmaps of one branch, so that the other itemsets are never listed. `projection/levels.py` has only counts of
    whole batches, from bitmaps on disk. `answers/condensing.py` has no baskets at all, but every subset's count.
    """

    ALL = 0
    GENERATORS = 1  # with no subset of the same count
    CLOSED = 2  # with no superset of the same count
    MAXIMAL = 3  # with no frequent superset
    ANTECEDENTS = 4  # generators, stored as their confident rules with one item on the right, in the table `rules`

    @property
    def judged_by_supersets(self) -> bool:
        """Whether this kind depends on supersets, so that a class needs its rarer neighbours too."""
        return judged_by_supersets(self)


@also_in_kernels
def judged_by_supersets(kind: Kind) -> bool:
    """The property of that name, in a form that kernels can call."""
    return kind in (Kind.CLOSED, Kind.MAXIMAL, Kind.ANTECEDENTS)


class Shape(NamedTuple):
    """The part of a goal that a search can prune by. Kernels take it as it is."""

    kind: Kind = Kind.ALL
    minlen: int = 1
    maxlen: int = UNBOUNDED
    minconf: float = 0.0  # for `Kind.ANTECEDENTS`; a little too low, so that rounding loses no rule

    @property
    def reach(self) -> int:
        """The length of the longest itemsets whose counts it needs."""
        return self.maxlen + self.kind.judged_by_supersets


@dataclass(frozen=True)
class Goal:
    """Some of the frequent itemsets. A store of generators holds a few others too, which a join removes."""

    shape: Shape = Shape()  # noqa: RUF009 (it cannot change)
    contains: tuple[pa.Array | None, ...] = ()  # each as its plain value, or in groups one for each; None for no value
    top: int | None = None  # if given, only the first `top` are needed
    limit: int = UNLIMITED
    on_the_way: bool = False  # whether they are not the result, but needed to find it
    # Patterns of some items, one of which is in every rule. If any are given, an itemset is only needed if it has such
    # an item or is frequent with one, and those items are left out of the test for generators.
    anchors: tuple[str, ...] = ()
    rule_limit: RuleLimit | None = None  # if all their confident rules are needed
    kept: bool = True  # or only counted
    families: bool = False  # whether the store may hold them, since nothing is looked up in it

    @property
    def name(self) -> str:
        """What tells it from the other goals of one run."""
        return f"{self.shape} {self.top}"

    def admits(self, itemsets: Lists, required: Sequence[np.ndarray]) -> np.ndarray:
        """Which itemsets have an allowed length and hold every `required` item, which flags mark by number."""
        lengths = itemsets.lengths
        admitted = (lengths >= self.shape.minlen) & (lengths <= self.shape.maxlen)
        for flags in required:
            admitted &= itemsets.count_where(flags.take(itemsets.codes)) > 0
        return admitted

    def with_shape(self, **changes: Any) -> Goal:
        """A copy with another kind or other lengths."""
        return replace(self, shape=self.shape._replace(**changes))

    def overrun(self) -> TooManyResults:
        """The error for more itemsets than its limit, to which `remedies.py` adds what to do."""
        needed = ", which are needed on the way" if self.on_the_way else ""
        return TooManyResults(f"there are more than {self.limit:,} frequent itemsets to list{needed}")


@dataclass(frozen=True)
class MiningPlan:
    """What is wanted, and what the store must hold for that."""

    threshold: Threshold
    strategy: str
    wanted: Goal  # the result's itemsets, or those that a rule's two sides may make up
    kinds: frozenset[Kind]  # a wanted itemset is of all these
    stored: Goal  # what the store holds, if some class is projected
    ordered: bool  # whether the result is sorted
    samples: bool = False  # whether scan 1 samples baskets, since the items' counts give `top` no floor
    # A second search of the projected rows, for the wanted closed or maximal itemsets, if the store only gives counts.
    judged: Goal | None = None
    # If the best rules are likely among the commonest itemsets: how many of those to store at first.
    commonest: int | None = None
    rule_limit: RuleLimit | None = None  # if the result is the itemsets' rules
    infers_sides: bool = False  # whether the rules' sides may be no generators, though the store holds only those

    @classmethod
    def for_itemsets(cls, threshold: Threshold, selection: Selection, strategy: str, items: pa.DataType) -> MiningPlan:
        """The plan of `mine`, for items of this type."""
        wanted = stored = _wanted(selection, items)
        judged = None
        if selection.generators:  # their subsets are needed whatever their length and items
            # A closed or maximal itemset is a generator if its subsets are closed too.
            kind = Kind.CLOSED if selection.closed or selection.maximal else Kind.GENERATORS
            longest = min(wanted.shape.maxlen, LONGEST_WITH_SUBSETS)  # every subset of a generator is one too
            stored = _with_subsets(selection, kind, longest)
            judged = stored.with_shape(kind=Kind.MAXIMAL) if selection.maximal else None
        elif selection.condensed:
            kind = Kind.MAXIMAL if selection.maximal else Kind.CLOSED
            stored = replace(wanted.with_shape(kind=kind), top=None)
        elif not selection.top:
            stored = replace(wanted, families=True)
        if selection.top:
            stored = replace(stored, limit=max(stored.limit, MAX_RESULTS), on_the_way=True)
        samples = bool(stored.top and (stored.shape.minlen > 1 or stored.contains))
        return cls(threshold, strategy, wanted, _kinds(selection), stored, not selection.unordered, samples, judged)

    @classmethod
    def for_looking_up(cls, threshold: Threshold, maxlen: int) -> MiningPlan:
        """The plan for a store of every frequent itemset up to a length, one to a row."""
        goal = _with_subsets(Selection(), Kind.ALL, maxlen)
        return cls(threshold, "auto", goal, frozenset(), goal, ordered=False)

    @classmethod
    def for_rules(
        cls, threshold: Threshold, selection: Selection, options: RuleOptions, strategy: str, items: pa.DataType
    ) -> MiningPlan:
        """The plan of `rules`, whose store holds the wanted itemsets and what gives the counts of their two sides."""
        wanted, kinds = _wanted(selection, items), _kinds(selection)
        stored, judged, commonest = _counts_for_rules(selection, options, wanted, items), None, None
        judging = Kind.MAXIMAL if selection.maximal else Kind.CLOSED if selection.closed else None
        if judging and stored.shape.kind == Kind.ALL:  # the itemsets are judged against those one item longer
            stored = stored.with_shape(maxlen=stored.shape.maxlen + 1)
        elif judging and judging != stored.shape.kind:
            judged = _with_subsets(
                selection, judging, stored.shape.maxlen if selection.generators else wanted.shape.maxlen
            )
        if wanted.top and options.sort in _BOUND_BY_COUNT and not (judging or stored.shape.kind.judged_by_supersets):
            commonest = max(_FIRST_ITEMSETS, ITEMSETS_PER_RULE * wanted.top)
        final = not (
            options.prune or options.alpha or options.minlift or wanted.top
        )  # or only some confident rules stay
        limit = wanted.limit if final else max(wanted.limit, MAX_RESULTS)
        rule_limit = RuleLimit(limit, float(options.minconf), options.most_on_the_right)
        narrowed = kinds or stored.anchors or commonest or wanted.contains or wanted.shape.minlen > 2
        if stored.shape.kind == Kind.ALL and not narrowed:
            stored = replace(stored, rule_limit=rule_limit)
        ordered = not selection.unordered
        return cls(
            threshold,
            strategy,
            wanted,
            kinds,
            stored,
            ordered,
            judged=judged,
            commonest=commonest,
            rule_limit=rule_limit,
            infers_sides=bool(judged and stored.shape.kind == Kind.GENERATORS and not (options.prune or options.alpha)),
        )

    def for_source(self, source: Source) -> MiningPlan:
        """The plan as it must be for a source's groups, and for the ancestors of its items."""
        plan = self.in_groups(source.grouping) if source.grouping else self
        return plan.without_relatives() if source.ancestors else plan

    def without_relatives(self) -> MiningPlan:
        """The plan for items that have ancestors, which a search only passes over if it stores itemsets one by one."""
        if not self.searched.kind.judged_by_supersets:
            return replace(self, stored=replace(self.stored, families=False))
        stored = replace(self.stored_by_trees, limit=max(self.stored.limit, MAX_RESULTS), on_the_way=True)
        return replace(self, stored=stored, judged=None)

    def in_groups(self, grouping: Grouping) -> MiningPlan:
        """The plan for the source of some groups. For several, `top` is left to whoever takes their rows apart."""
        several, plan = len(grouping.baskets) > 1, self
        for name in ("wanted", "stored"):
            goal = getattr(self, name)
            goal = replace(goal, contains=tuple(map(grouping.in_every_group, goal.contains)))
            if several:
                goal = replace(goal, top=None, limit=self.most_rows if goal.top else goal.limit)
            plan = replace(plan, **{name: replace(goal, families=goal.families and not (several and goal.contains))})
        plan = replace(plan, threshold=Threshold(mincount=int(grouping.min_counts.min())), ordered=True)
        return replace(plan, samples=False, commonest=None) if several else plan

    @property
    def most_rows(self) -> int:
        """The limit on the rows that may be made. If only the first are wanted, it is never below its default."""
        return max(self.wanted.limit, MAX_RESULTS) if self.wanted.top else self.wanted.limit

    @property
    def searched(self) -> Shape:
        """The shape that scans 2 and 3 must count for. Its rows serve the plan's other search too."""
        return (self.judged or self.stored).shape

    @property
    def stored_by_trees(self) -> Goal:
        """What the store holds if no class is projected.

        For closed or maximal itemsets that is all the frequent ones, up to one item longer, which
        `answers/condensing.py` then filters.
        """
        if not self.searched.kind.judged_by_supersets:
            return self.stored
        return Goal(Shape(maxlen=self.searched.reach), self.stored.contains)

    def left_to_judge(self, stored: Goal) -> frozenset[Kind]:
        """The wanted kinds that no search has settled, given the goal that the store was made for."""
        settled = stored == self.stored and self.searched.kind in (Kind.CLOSED, Kind.MAXIMAL)
        return frozenset(kind for kind in self.kinds if not (settled and kind.judged_by_supersets))


def _counts_for_rules(selection: Selection, options: RuleOptions, wanted: Goal, items: pa.DataType) -> Goal:
    """The least store that gives the wanted rules' counts."""
    longest, by_supersets = wanted.shape.maxlen, selection.closed or selection.maximal
    compared = options.prune or options.alpha  # with the rules of their antecedents' parts
    if selection.generators:  # every subset of one is one too
        longest = min(longest, LONGEST_WITH_SUBSETS)
    if by_supersets and options.one_on_the_right and not compared:
        # Without one of its items, a closed itemset is closed too, or else it keeps its count.
        return _with_subsets(selection, Kind.CLOSED, longest)
    if by_supersets and not (compared or selection.generators):  # any itemset has the count of a generator inside it
        return _with_subsets(selection, Kind.GENERATORS, longest)
    if selection.generators:
        return _with_subsets(selection, Kind.ALL if by_supersets or compared else Kind.GENERATORS, longest)
    # An antecedent that is no generator has a part with the same confidence, so its rule is dropped.
    if compared and options.consequent:
        return replace(_with_subsets(selection, Kind.GENERATORS, longest), anchors=options.consequent)
    if options.prune and options.one_on_the_right and longest > 1 and not options.alpha:
        antecedents = _with_subsets(selection, Kind.ANTECEDENTS, min(longest, LONGEST_WITH_SUBSETS) - 1)
        return antecedents.with_shape(minconf=float(options.minconf) * (1 - 1e-9))
    required = tuple(as_text(item, items)[0].as_py() for item in wanted.contains[:1] if item is not None)
    anchors = () if by_supersets else options.consequent or required or options.antecedent
    return replace(_with_subsets(selection, Kind.ALL, longest), anchors=anchors)


def _wanted(selection: Selection, item_type: pa.DataType) -> Goal:
    shape = Shape(Kind.ALL, min(selection.minlen, UNBOUNDED), min(selection.maxlen or UNBOUNDED, UNBOUNDED))
    return Goal(shape, tuple(parse_items(selection.contains, item_type)), selection.top, selection.max_results)


def _kinds(selection: Selection) -> frozenset[Kind]:
    asked = {Kind.CLOSED: selection.closed, Kind.MAXIMAL: selection.maximal, Kind.GENERATORS: selection.generators}
    return frozenset(kind for kind, given in asked.items() if given)


def _with_subsets(selection: Selection, kind: Kind, maxlen: int) -> Goal:
    """The goal of every itemset of a kind up to a length, whichever of them the selection wants."""
    return Goal(Shape(kind, 1, maxlen), limit=max(selection.max_results, MAX_RESULTS), on_the_way=True)
