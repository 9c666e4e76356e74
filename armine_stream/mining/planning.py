"""From what the user asks for to what mining must store. It is planned here, once, and never changed."""

from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..base.jit import also_in_kernels
from ..base.lists import Lists
from ..errors import TooManyResults
from ..options import MAX_RESULTS, Selection, Threshold
from ..sources.values import parse_items

UNBOUNDED = 1 << 31
# No store could hold all the subsets of a longer itemset, so where those are needed, one word can mark its positions.
LONGEST_WITH_SUBSETS = 64

_REMEDY = "raise the threshold, set --maxlen, ask for --closed, --maximal or --top K, or raise --max-results"
_REMEDY_FOR_SUBSETS = "they are needed on the way, so raise the threshold, set --maxlen, or raise --max-results"
_REMEDY_FOR_TOP = "they tie with the first, or are needed to judge them, so lower --minlen or raise --max-results"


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

    @property
    def judged_by_supersets(self) -> bool:
        """Whether to judge an itemset takes every other item's count with it, and not only the commoner ones'."""
        return judged_by_supersets(self)


@also_in_kernels
def judged_by_supersets(kind: Kind) -> bool:
    """The property of that name, in a form that kernels can call."""
    return kind in (Kind.CLOSED, Kind.MAXIMAL)


class Shape(NamedTuple):
    """The part of a goal that a search can prune by. Kernels take it as it is."""

    kind: Kind = Kind.ALL
    minlen: int = 1
    maxlen: int = UNBOUNDED

    @property
    def reach(self) -> int:
        """The length of the longest itemsets whose counts it needs."""
        return self.maxlen + self.kind.judged_by_supersets


@dataclass(frozen=True)
class Goal:
    """Some of the frequent itemsets. A store of generators holds a few others too, which a join removes."""

    shape: Shape = Shape()  # noqa: RUF009 (it cannot change)
    contains: tuple[pa.Array | None, ...] = ()  # plain values; None is one that the data's type cannot hold
    top: int | None = None  # if given, only the first `top` are needed
    limit: int = 1 << 62
    remedy: str = ""  # for more than `limit` itemsets

    def admits(self, itemsets: Lists, required: np.ndarray) -> np.ndarray:
        """Which itemsets have one of its lengths, and all the codes that stand for `contains`."""
        lengths = itemsets.lengths
        admitted = (lengths >= self.shape.minlen) & (lengths <= self.shape.maxlen)
        for code in required:
            admitted &= itemsets.count_where(itemsets.codes == code) > 0
        return admitted

    def with_shape(self, **changes: Any) -> "Goal":
        """A copy with another kind or other lengths."""
        return replace(self, shape=self.shape._replace(**changes))

    def overrun(self) -> TooManyResults:
        """The error for more itemsets than its limit."""
        return TooManyResults(f"there are more than {self.limit:,} frequent itemsets to list; {self.remedy}")


@dataclass(frozen=True)
class MiningPlan:
    """What is wanted, and what the store must hold for that."""

    threshold: Threshold
    strategy: str
    wanted: Goal  # the result's itemsets, or those that a rule's two sides may make up
    kinds: frozenset[Kind]  # a wanted itemset is of all these
    searched: Goal  # what the store holds, if some class is projected
    samples: bool = False  # whether scan 1 samples baskets, since the items' counts give `top` no floor

    @classmethod
    def for_itemsets(
        cls, threshold: Threshold, selection: Selection, strategy: str, items: pa.DataType
    ) -> "MiningPlan":
        """The plan of `mine`, for items of this type."""
        wanted = searched = _wanted(selection, items)
        if selection.generators:  # their subsets are needed whatever their length and items
            kind = Kind.ALL if selection.maximal else Kind.CLOSED if selection.closed else Kind.GENERATORS
            longest = min(wanted.shape.maxlen, LONGEST_WITH_SUBSETS)  # every subset of a generator is one too
            searched = _with_subsets(selection, kind, longest + selection.maximal)
        elif selection.condensed:
            searched = replace(wanted.with_shape(kind=Kind.MAXIMAL if selection.maximal else Kind.CLOSED), top=None)
        if selection.top:
            searched = replace(searched, limit=max(searched.limit, MAX_RESULTS), remedy=_REMEDY_FOR_TOP)
        samples = bool(searched.top and (searched.shape.minlen > 1 or searched.contains))
        return cls(threshold, strategy, wanted, _kinds(selection), searched, samples)

    @classmethod
    def for_rules(cls, threshold: Threshold, selection: Selection, strategy: str, items: pa.DataType) -> "MiningPlan":
        """The plan of `rules`, whose store holds every subset, and the supersets by which an itemset is judged."""
        wanted, kinds = _wanted(selection, items), _kinds(selection)
        longest = wanted.shape.maxlen + any(kind.judged_by_supersets for kind in kinds)
        return cls(threshold, strategy, wanted, kinds, _with_subsets(selection, Kind.ALL, longest))

    @property
    def listed(self) -> Goal:
        """What the store holds if no class is projected. Trees cannot judge, so it has what a join needs for that."""
        if not self.searched.shape.kind.judged_by_supersets:
            return self.searched
        return Goal(Shape(maxlen=self.searched.shape.reach), self.searched.contains)

    def left_to_judge(self, stored: Goal) -> frozenset[Kind]:
        """The wanted kinds that a store for this goal has not settled."""
        settled = stored.shape.kind.judged_by_supersets
        return frozenset(kind for kind in self.kinds if not (settled and kind.judged_by_supersets))


def _wanted(selection: Selection, item_type: pa.DataType) -> Goal:
    shape = Shape(Kind.ALL, min(selection.minlen, UNBOUNDED), min(selection.maxlen or UNBOUNDED, UNBOUNDED))
    return Goal(shape, tuple(parse_items(selection.contains, item_type)), selection.top, selection.max_results, _REMEDY)


def _kinds(selection: Selection) -> frozenset[Kind]:
    asked = {Kind.CLOSED: selection.closed, Kind.MAXIMAL: selection.maximal, Kind.GENERATORS: selection.generators}
    return frozenset(kind for kind, given in asked.items() if given)


def _with_subsets(selection: Selection, kind: Kind, maxlen: int) -> Goal:
    """The goal of every itemset of a kind up to a length, whichever of them the selection wants."""
    return Goal(Shape(kind, 1, maxlen), limit=max(selection.max_results, MAX_RESULTS), remedy=_REMEDY_FOR_SUBSETS)
