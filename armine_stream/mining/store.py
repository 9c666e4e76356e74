"""The store on disk that mining ends in: a table of `families.py`, whose items are codes."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import to_arrow
from ..base.bits import ONE, ZERO, bit, count_below, signed, with_spare_lanes
from ..base.jit import kernel
from ..base.lists import Lists
from ..base.views import list_at
from ..runtime.activity import record
from ..runtime.tables import Folder
from ..runtime.workdir import Outcome
from .families import families_of, members_by_length
from .floors import Best, Floor
from .planning import UNLIMITED, Goal, Kind
from .ranking import Items

_SHORT_FOR_RULES = 10  # shorter itemsets are not many fewer than their rules


class Destination(NamedTuple):
    """Where frequent itemsets go, and which of them."""

    folder: Folder
    items: Items
    goal: Goal
    best: Best

    def writer(self, partition: int = 0) -> StoreWriter:
        return StoreWriter(self, partition)


class StoreWriter:
    """One task's part of the store."""

    def __init__(self, destination: Destination, partition: int) -> None:
        folder, items, self._goal, best = destination
        self._table = "rules" if self._goal.shape.kind == Kind.ANTECEDENTS else "itemsets"
        self._writer, self._partition = folder.writer(self._table), partition
        self._items = items
        self._codes, self._code_type = items.codes, np.min_scalar_type(len(items))
        self._item_counts, self._count_type = items.counts, np.min_scalar_type(int(items.counts.max()))
        self._best, self.leading = best.for_task(), items.leading if self._goal.anchors else 0
        self._required = items.required(self._goal.contains)
        self._by_length: Counter[str] = Counter()

    @property
    def floor(self) -> Floor:
        """The present floor. It rises as the store fills, if only the first itemsets are wanted."""
        return self._best.floor

    def add(self, itemsets: Lists, counts: np.ndarray, optional: np.ndarray | None = None) -> None:
        """Stores those of these frequent itemsets, as ranks in any order, that the goal and the floor admit.

        With masks of `optional` positions they are families, all of whose members are admitted or none.
        """
        lengths = itemsets.lengths
        allowed = self._items.allows(itemsets, counts)
        wanted = allowed & self._goal.admits(itemsets, self._required)
        if self._goal.top:
            self._best.add(counts[wanted], lengths[wanted])
        floor = self.floor
        wanted &= counts >= floor.least + (lengths > floor.length)
        rows = np.flatnonzero(wanted)
        self._stop_if_runaway(int(lengths.max(initial=0, where=allowed)))
        optional = np.zeros(len(rows), np.uint32) if optional is None else optional[rows]
        self._count(members_by_length(lengths[rows], optional))
        if (rules := self._goal.rule_limit) and lengths.max(initial=0) > _SHORT_FOR_RULES:
            surely = rules.at_least(itemsets.take(rows), counts[rows], self._item_counts)
            if record("sure rules", int(min(surely, UNLIMITED))) > rules.limit:
                raise rules.overrun()
        if self._goal.kept:
            self._writer.append(self._families(itemsets, rows, counts[rows], optional), self._partition)

    def add_rules(self, itemsets: Lists, counts: np.ndarray, left: np.ndarray) -> None:
        """Stores rules whose last item is the consequent, and whose antecedents have the counts `left`.

        Each is the family of its antecedent and its itemset.
        """
        self._count(np.bincount(itemsets.lengths))
        last = np.uint64(1) << (itemsets.lengths - 1)
        rules = self._families(itemsets, np.arange(itemsets.rows), counts, last)
        self._writer.append(rules.append_column("left", to_arrow(left.astype(self._count_type))), self._partition)

    def close(self) -> Outcome:
        """The table, with the number of itemsets of each length."""
        return Outcome({self._table: self._writer.close()}, dict(self._by_length))

    def _count(self, by_length: np.ndarray) -> None:
        """Takes note of so many more itemsets of each length. Raises if that passes the limit."""
        if record(f"itemsets {self._goal.name}", by_length.sum()) > self._goal.limit:
            raise self._goal.overrun()
        self._by_length.update({str(length): number for length, number in enumerate(by_length.tolist()) if number})

    def _families(self, itemsets: Lists, rows: np.ndarray, counts: np.ndarray, optional: np.ndarray) -> pa.RecordBatch:
        """Some of the rows, with their counts and masks, as they are stored."""
        codes = with_spare_lanes(self._codes.take(itemsets.codes), np.uint32)
        coded = Lists.blank(itemsets.lengths[rows])
        _put_in_order(Lists(itemsets.offsets, codes), rows, optional, coded)
        narrow = Lists(coded.offsets, coded.codes.astype(self._code_type, copy=False))
        return families_of(narrow, counts.astype(self._count_type), optional)

    def _stop_if_runaway(self, longest: int) -> None:
        """Raises if the subsets of one itemset this long, which are all frequent, would pass the limit."""
        goal, subsets = self._goal, 0
        if goal.shape.kind == Kind.ALL and not goal.top:
            fixed = len(goal.contains)
            for length in range(max(goal.shape.minlen, fixed), min(goal.shape.maxlen, longest) + 1):
                subsets += math.comb(longest - fixed, length - fixed)
                if subsets > goal.limit:
                    raise goal.overrun()


@kernel
def _put_in_order(itemsets: Lists, rows: np.ndarray, optional: np.ndarray, ordered: Lists) -> None:
    """Writes these rows with their codes ascending, and moves the bits of their masks alike."""
    for position, row in enumerate(rows):
        start, end = signed(itemsets.offsets[row]), signed(itemsets.offsets[row + 1])
        filled, mask, moved = list_at(ordered, position), np.uint64(optional[position]), ZERO
        for code in list_at(itemsets, row):
            place = count_below(itemsets.codes, start, end, code)
            filled[np.uint64(place)] = code
            moved, mask = moved | bit(place) * (mask & ONE), mask >> ONE
        optional[position] = moved
