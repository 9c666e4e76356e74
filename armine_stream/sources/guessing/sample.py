"""An input's first rows under one dialect: its cells, what its columns are like, and the baskets that a plan gives."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ...base.arrays import to_arrow
from ...base.lists import Lists
from ...options import Reading
from ..formats.container import Container
from ..formats.delimited import DelimitedFile, Record
from ..plan import Dialect, Plan
from ..shaping.carrying import set_aside
from ..shaping.layouts import Layout, Long, Wide
from ..values import PLACEHOLDERS, is_text, plain, shown
from . import heading, names
from .cells import has_digit, is_number, steps_between

if TYPE_CHECKING:  # a dataclass would load a lazy import that its fields name
    from ..shaping.sql.query import Planner

Baskets = list[list[str]]  # an item may repeat
_MOST_ITEMS = 1000  # of one basket
_COLUMN_DEPTH = 300
_FIELDS_SOUGHT = 8  # in so many columns


class Sample:
    def __init__(
        self, container: Container, dialect: Dialect | None, reading: Reading, planner: Planner | None
    ) -> None:
        self.container, self.dialect, self._planner = container, dialect, planner
        self._stored = container.header(dialect)
        self.header = planner.extended(self._stored) if planner else self._stored
        self.header = replace(self.header, aside=set_aside(self._stored, reading, planner))
        self._columns: dict[str, list[str]] = {}
        self._fields: dict[bool, list[str]] = {}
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
            entries, baskets = layout.entries(rows, {}), dict[tuple[object, ...], list[str]]()
            keys = zip(*(key.to_pylist() for key in entries.columns[: len(layout.key_types)]), strict=True)
            for key, item in zip(keys, entries["item"].to_pylist(), strict=True):
                baskets.setdefault(key, []).extend([] if item is None else [str(item)])
            return list(baskets.values())
        assert isinstance(layout, Wide)
        lists, values, _ = layout.baskets(rows)
        lists = lists.without_dropped()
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

    def fields(self, stated: bool) -> list[str]:
        """The first columns that, read as lines of items, would give an id, a size or some other field of a table.

        Where the layout is `stated`, only those that plainly are count.
        """
        if stated not in self._fields:
            columns = [name for name in self.header.schema.names if self.dialect or name not in self.header.index]
            test = self._is_plain_field if stated else self._is_field
            places = enumerate(columns[:_FIELDS_SOUGHT])
            self._fields[stated] = [name for at, name in places if name not in self.header.index and test(at, name)]
        return self._fields[stated]

    def _filled(self, place: int) -> list[str]:
        """The filled cells at a place, or none unless nearly every row has one."""
        cells = [row[place].removesuffix(".0") for row in self.rows if place < len(row) and row[place]]
        return cells if len(cells) >= max(2, 0.9 * len(self.rows)) else []

    def _is_size(self, place: int) -> bool:
        rows, cells = self.rows, self._filled(place)
        return len(set(cells)) > 1 and len(rows) > 2 and cells == [str(len(row) - place - 1) for row in rows]

    def _is_plain_field(self, place: int, name: str) -> bool:
        """Whether it gives each row's length; or, in FIMI text, numbers ragged rows."""
        if len(self.rows) < 10 and not (self.dialect and self.dialect.header):
            return False
        numbered = self.is_fimi and len(set(map(len, self.rows))) > 1 and steps_between(self._filled(place)) == {1}
        return numbered or self._is_size(place)

    def _is_field(self, place: int, name: str) -> bool:
        """Whether a column is named as an id, counts up, gives the rows' lengths, or keeps its values to itself."""
        cells = self._filled(place)
        if not cells or self._is_size(place) or names.is_id(name) or (len(cells) > 3 and steps_between(cells) == {1}):
            return bool(cells)
        here, everywhere = Counter(cells), self._occurrences
        if sum(times for cell, times in here.items() if times == everywhere[cell]) < 0.9 * len(cells):
            return False  # items turn up in any column
        others = everywhere - here
        if all(map(has_digit, here)) and _share(others, [cell for cell in others if has_digit(cell)]) < 0.5:
            return bool(others)
        if len(here) < sum(1 for _ in itertools.groupby(cells)) and self._is_sorted:
            return False  # the least item of each basket, which unlike a key comes and goes
        recurring = _share(others, [cell for cell, times in others.items() if times > 1])
        return len(cells) >= 5 and len(here) > 3 and recurring > 0.2

    @cached_property
    def ends_with_a_field(self) -> bool:
        """Whether ragged rows of words each end in a number, such as their size or their price."""
        rows = [row for row in self.rows if row]
        if len(set(map(len, rows))) < 2 or len(rows) < 4 or not all(is_number(row[-1]) for row in rows):
            return False
        return not any(is_number(row[-2]) for row in rows if len(row) > 1)

    @cached_property
    def _is_sorted(self) -> bool:
        return all(row in (sorted(row), sorted(row, key=lambda cell: (len(cell), cell))) for row in self.rows)

    @cached_property
    def _occurrences(self) -> Counter[str]:
        return Counter(cell.removesuffix(".0") for row in self.rows for cell in row if cell)

    def repeats_a_key(self, beside: Sequence[str]) -> bool:
        """Whether some column other than these seems to be a basket's key, and has a value in several rows."""
        others = [name for name in self.single_valued[:50] if name not in (*beside, *self.header.aside)]
        keys = list(filter(names.is_basket, others)) or list(filter(names.is_id, others))
        if keys:
            return any(len(set(cells)) < len(cells) for cells in (list(filter(None, self.column(k))) for k in keys))
        kinds = [self.header.type_of(name) for name in others[:1]]
        counting = len(others) > 1 and (is_text(kinds[0]) or pa.types.is_integer(kinds[0]))
        return counting and steps_between(self.column(others[0])) == {0, 1}

    @cached_property
    def padding(self) -> str | None:
        """A text that only fills up the ends of rows, as NA does, or that ends every row, as -1 does."""
        lasts = Counter(row[-1] for row in self.rows if row)
        if not self.dialect or not lasts:
            return None
        word = lasts.most_common(1)[0][0]
        ends = [row[row.index(word) :] for row in self.rows if word in row]
        lengths = {row.index(word) if word in row else len(row) for row in self.rows}
        if len(lengths) < 2 or any(set(end) != {word} for end in ends):
            return None
        if word == "-1" and len(ends) == len(self.rows):
            return word
        telling = any(len(end) > 1 for end in ends) or (len(ends) >= 5 and word.casefold() in PLACEHOLDERS)
        return word if telling and len(set(map(len, self.rows))) == 1 and not self.is_fimi else None


def _as_text(lists: Lists, values: pa.Array) -> Baskets:
    used, places = np.unique(lists.codes, return_inverse=True)
    texts, flat = shown(values.take(to_arrow(used))), places.tolist()
    return [[texts[code] for code in flat[start:end]] for start, end in itertools.pairwise(lists.offsets.tolist())]


def _share(counts: Counter[str], some: list[str]) -> float:
    return sum(counts[cell] for cell in some) / max(1, counts.total())
