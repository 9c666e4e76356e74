"""An input's first rows under one dialect: its cells, what its columns are like, and the baskets that a plan gives."""

import itertools
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ...base.lists import DROPPED, Lists
from ..formats.container import Container
from ..formats.delimited import DelimitedFile, Record
from ..plan import Dialect, Plan
from ..shaping.layouts import Layout, Long, Wide
from ..values import is_text, plain, shown
from . import heading, names
from .cells import has_digit, is_number, steps_between

if TYPE_CHECKING:
    from ..shaping.sql.query import Planner

Baskets = list[list[str]]  # an item may repeat
_MOST_ITEMS = 1000  # of one basket
_COLUMN_DEPTH = 300
_FIELDS_SOUGHT = 8  # in so many columns


class Sample:
    def __init__(self, container: Container, dialect: Dialect | None, planner: "Planner | None") -> None:
        self.container, self.dialect, self._planner = container, dialect, planner
        self._stored = container.header(dialect)
        self.header = planner.extended(self._stored) if planner else self._stored
        self._columns: dict[str, list[str]] = {}
        self._baskets: dict[Layout, Baskets] = {}

    def plan(self, layout: Layout) -> Plan:
        return Plan(self.container.kind, self.dialect, layout)

    def column(self, name: str) -> list[str]:
        """The first cells of a column of single values, as text. An empty one is ''."""
        if name not in self._columns:
            cells = plain(self.header.sample([name]).column(name))
            self._columns[name] = shown(cells[:_COLUMN_DEPTH])
        return self._columns[name]

    def baskets(self, layout: Layout) -> Baskets:
        """What the real reader makes of the first rows. It raises where they break the plan."""
        if layout not in self._baskets:
            self._baskets[layout] = self._read(layout)
        return self._baskets[layout]

    def _read(self, layout: Layout) -> Baskets:
        query = self._planner and self._planner.deriving(self._stored, layout.columns)
        rows = self.container.first_rows(self.plan(layout), query.columns if query else layout.columns)
        rows = query(rows) if query else rows
        if isinstance(layout, Long):
            entries, baskets = layout.entries(rows), dict[tuple[object, ...], list[str]]()
            keys = zip(*(key.to_pylist() for key in entries.columns[: len(layout.key_types)]), strict=True)
            for key, item in zip(keys, entries["item"].to_pylist(), strict=True):
                baskets.setdefault(key, []).extend([] if item is None else [str(item)])
            return list(baskets.values())
        assert isinstance(layout, Wide)
        lists, values, _ = layout.baskets(rows)
        lists = lists.keep(lists.codes != DROPPED)
        starts = lists.offsets[:-1]
        return _as_text(lists.spans(starts, starts + np.minimum(lists.lengths, np.uint32(_MOST_ITEMS))), values)

    @property
    def text(self) -> DelimitedFile | None:
        """The container, if it is delimited text."""
        return self.container if isinstance(self.container, DelimitedFile) else None

    @cached_property
    def records(self) -> list[Record]:
        """Of text, the header if there is one, and the records below."""
        return self.text.records_from(self.dialect) if self.text and self.dialect else []

    @cached_property
    def starts_with_names(self) -> bool:
        return heading.are_names(self.records)

    @cached_property
    def starts_with_a_row(self) -> bool:
        return heading.is_a_row(self.records)

    @cached_property
    def rows(self) -> list[list[str]]:
        """The cells of the first rows, without the empty ones at their end. Of typed columns, the first few."""
        if self.dialect:
            titles = self.records[0].cells if self.dialect.header else None
            return [each.cells for each in self.records[self.dialect.header :] if each.cells != titles]
        columns = [self.column(name) for name in self.single_valued[:50] if name not in self.header.index]
        rows = (itertools.dropwhile(lambda cell: not cell, reversed(row)) for row in zip(*columns, strict=True))
        return [list(row)[::-1] for row in rows]

    @cached_property
    def single_valued(self) -> list[str]:
        """The stored columns that have a name of their own, and hold no lists or records."""
        schema, times = self.header.schema, Counter(self.header.schema.names)
        return [each.name for each in schema if times[each.name] == 1 and not pa.types.is_nested(each.type)]

    @property
    def is_fimi(self) -> bool:
        return bool(self.text and self.dialect and self.text.is_fimi(self.dialect.separator))

    @cached_property
    def fields(self) -> list[str]:
        """The columns that, read as lines of items, would give an id, a size or some other field of a table."""
        columns = [name for name in self.header.schema.names if self.dialect or name not in self.header.index]
        return [
            name
            for place, name in enumerate(columns[:_FIELDS_SOUGHT])
            if name not in self.header.index and self._is_field(place, name)
        ]

    def _is_field(self, place: int, name: str) -> bool:
        rows = self.rows
        cells = [row[place] for row in rows if place < len(row) and row[place]]
        if len(cells) < max(2, 0.9 * len(rows)):
            return False
        ragged = len(set(map(len, rows))) > 1
        sizes = ragged and len(rows) > 2 and cells == [str(len(row) - place - 1) for row in rows]
        if self.is_fimi:
            return ragged and len(rows) >= 10 and (sizes or steps_between(cells) == {1})
        if sizes or (len(cells) > 3 and steps_between(cells) == {1}) or names.is_id(name):
            return True
        here, everywhere = Counter(cells), self._occurrences
        if sum(times for cell, times in here.items() if times == everywhere[cell]) < 0.9 * len(cells):
            return False  # items turn up in any column
        others = everywhere - here
        if all(map(has_digit, here)) and _share(others, [cell for cell in others if has_digit(cell)]) < 0.5:
            return bool(others)
        recurring = _share(others, [cell for cell, times in others.items() if times > 1])
        return len(cells) >= 5 and len(here) > 3 and recurring > 0.2

    @cached_property
    def _occurrences(self) -> Counter[str]:
        return Counter(filter(None, itertools.chain.from_iterable(self.rows)))

    def repeats_a_key(self, beside: Sequence[str]) -> bool:
        """Whether some column other than these seems to be a basket's key, and has a value in several rows."""
        others = [name for name in self.single_valued[:50] if name not in beside]
        keys = list(filter(names.is_basket, others)) or list(filter(names.is_id, others))
        if keys:
            return any(len(set(cells)) < len(cells) for cells in (list(filter(None, self.column(k))) for k in keys))
        kinds = [self.header.type_of(name) for name in others[:1]]
        counting = len(others) > 1 and (is_text(kinds[0]) or pa.types.is_integer(kinds[0]))
        return counting and steps_between(self.column(others[0])) == {0, 1}

    @cached_property
    def padding(self) -> str | None:
        """A text such as NA that only fills up the ends of rows, which it makes all as long."""
        if not self.dialect or self.is_fimi or len(set(map(len, self.rows))) != 1:
            return None
        for word in ("NA", "NaN", "nan", "None", "NULL", "null", "N/A", "\\N", "<NA>", "?", "-", "-1", "0"):
            ends = [row[row.index(word) :] for row in self.rows if word in row]
            telling = any(len(end) > 1 for end in ends) or (len(ends) >= 5 and not is_number(word))
            if telling and all(set(end) == {word} for end in ends):
                lengths = {row.index(word) if word in row else len(row) for row in self.rows}
                return word if len(lengths) > 1 else None
        return None


def _as_text(lists: Lists, values: pa.Array) -> Baskets:
    texts, flat = shown(values), lists.codes.tolist()
    return [[texts[code] for code in flat[start:end]] for start, end in itertools.pairwise(lists.offsets.tolist())]


def _share(counts: Counter[str], some: list[str]) -> float:
    return sum(counts[cell] for cell in some) / max(1, counts.total())
