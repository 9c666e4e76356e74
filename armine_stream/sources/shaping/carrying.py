"""The columns that give no items by themselves, but travel with each basket: in `Chunk.carried`, by their roles."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from ...base.arrays import to_arrow
from ...errors import UsageError
from ...options import Reading
from ..rows import Header, Rows
from ..values import is_list, is_text, item_type_of, plain, plain_type, stored_type
from .layouts import Attributes, Layout
from .numbers import amounts_in, checked_numbers, counts_in, is_numeric, numbers_in
lazy from .sql.query import Planner

TARGET = "target"  # whether the basket meets --target
NUMBERS = "numbers in "  # then the name of a column that is to be binned or cut
GROUP = "group "  # then a place among the columns of --by
WEIGHT = "weight"  # until a spool turns it into `Chunk.weight`
# Of --value: each row of a long table has these two, and a basket a list of each, and one of its rows' `LINES`.
WHOLES, MILLIONTHS, LINES = "wholes", "millionths", "lines"
TARGET_COLUMN = "\0target"  # which a query adds to the rows


@dataclass(frozen=True)
class Carrier:
    """Which columns of one input are carried. Each is named as the lead input names it, and then as this one does."""

    decimal: str = "."
    binned: Mapping[str, str] = field(default_factory=dict)  # these hold only numbers
    cut: Mapping[str, str] = field(default_factory=dict)  # these may hold words too
    also_items: bool = False  # whether the cells of those that are cut are items as well
    has_target: bool = False
    by: Mapping[str, pa.DataType] = field(default_factory=dict)  # by their own names, like the next two
    weight: str | None = None
    value: str | None = None

    @classmethod
    def of(cls, reading: Reading, header: Header, layout: Layout, lead: Carrier | None) -> Carrier:
        """The carrier for an input with these columns, derived ones included."""
        if reading.bin and not isinstance(layout, Attributes):
            raise UsageError(f"--bin applies to --layout table, and this is {layout.words}; use --derive there")
        binned = lead.binned if lead else [header.find(each.column, "--bin") for each in reading.bins]
        cut = lead.cut if lead else [name for name, _ in reading.cuts or ()]
        if not lead and reading.finds_cuts and isinstance(layout, Attributes):
            first = header.sample(layout.columns)
            cut = [
                name
                for name in layout.columns
                if name not in binned and _looks_numeric(first.column(name), reading.decimal)
            ]
        own = {name: header.find(name, "--bin" if name in binned else "its cuts") for name in (*binned, *cut)}
        if lost := [name for name in binned if own[name] not in layout.columns]:
            raise UsageError(f"column {lost[0]!r} gives no items here, so --bin cannot apply to it; drop one option")
        return cls(
            reading.decimal,
            {name: own[name] for name in binned},
            {name: own[name] for name in cut},
            not reading.finds_cuts,
            reading.target is not None,
            group_types(header, [header.find(name, "--by") for name in reading.by]),
            reading.weight and header.find(reading.weight, "--weight"),
            reading.value and header.find(reading.value, "--value"),
        )

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads, apart from those of the target."""
        return (*self.by, *self.numbers)

    @property
    def numbers(self) -> tuple[str, ...]:
        """Those of its columns that it reads as numbers."""
        return (*self.binned.values(), *self.cut.values(), *filter(None, (self.weight, self.value)))

    def types(self, group_fields: Sequence[pa.Field]) -> dict[str, pa.DataType]:
        """By role, the type of what the rows of a long table carry."""
        types = {f"{GROUP}{place}": plain_type(each.type) for place, each in enumerate(group_fields)}
        types |= {TARGET: pa.bool_()} if self.has_target else {}
        return types | dict.fromkeys([WEIGHT] * bool(self.weight) + [WHOLES, MILLIONTHS] * bool(self.value), pa.int64())

    def narrowed(self, layout: Layout) -> Layout:
        """The layout without the columns whose items are made later."""
        later = [*self.binned.values(), *([] if self.also_items else self.cut.values())]
        return replace(layout, columns=tuple(name for name in layout.columns if name not in later)) if later else layout

    def __call__(self, rows: Rows) -> dict[str, pa.Array]:
        """The rows' cells, by role."""
        carried = {NUMBERS + name: _undictionaried(rows.column(own)) for name, own in self.cut.items()}
        for name, own in self.binned.items():
            carried[NUMBERS + name] = to_arrow(checked_numbers(rows, own, self.decimal, "--bin"))
        if self.has_target:
            carried[TARGET] = rows.column(TARGET_COLUMN)
        carried |= {f"{GROUP}{place}": plain(rows.column(name)) for place, name in enumerate(self.by)}
        if self.weight:
            carried[WEIGHT] = to_arrow(counts_in(rows, self.weight, self.decimal, "--weight"))
        if self.value:
            carried[WHOLES], carried[MILLIONTHS] = map(to_arrow, amounts_in(rows, self.value, self.decimal))
        return carried


def group_types(header: Header, names: Sequence[str]) -> dict[str, pa.DataType]:
    """The types that these columns' values have in a result."""
    return {name: item_type_of(header.type_of(name), f"column {name!r} of {header.origin}") for name in names}


def group_cells(carried: Mapping[str, pa.Array]) -> list[pa.Array]:
    """The plain values of each column of --by, among what a chunk carries."""
    return [cells for role, cells in carried.items() if role.startswith(GROUP)]


def set_aside(header: Header, reading: Reading, planner: Planner | None) -> list[str]:
    """The columns that options name for another purpose than to give items."""
    named = planner.target_columns(header) if planner else []
    named = [name for name in named if name not in header.names or not is_list(header.type_of(name))]
    header = planner.extended(header) if planner and reading.named_aside else header
    return named + [header.find(name, flag) for name, flag in reading.named_aside]


def _undictionaried(cells: pa.Array) -> pa.Array:
    return cells if is_numeric(cells.type) else plain(cells)


def _looks_numeric(first: pa.Array, decimal: str) -> bool:
    """Whether a column's first cells are numbers, or at least not mostly anything else. Codes such as 007 are not."""
    if not is_text(first.type):
        return is_numeric(stored_type(first.type))
    filled = plain(first).drop_null().unique()
    padded = any(re.match(r"0\d", text) for text in filled.to_pylist())
    return not padded and 2 * int(np.isnan(numbers_in(filled, decimal)).sum()) <= len(filled)
