"""The columns that give no items by themselves, but travel with each basket: in `Chunk.carried`, by their roles."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ...base.arrays import to_arrow
from ...errors import UsageError
from ...options import Reading
from ..rows import Header, Rows
from ..values import is_list, is_text, plain, stored_type
from .layouts import Attributes, Layout
from .numbers import checked_numbers, is_numeric, numbers_in

if TYPE_CHECKING:
    from .sql.query import Planner

TARGET = "target"  # whether the basket meets --target
NUMBERS = "numbers in "  # then the name of a column that is to be binned or cut
TARGET_COLUMN = "\0target"  # which a query adds to the rows


@dataclass(frozen=True)
class Carrier:
    """Which columns of one input are carried. Each is named as the lead input names it, and then as this one does."""

    decimal: str = "."
    binned: Mapping[str, str] = field(default_factory=dict)  # these hold only numbers
    cut: Mapping[str, str] = field(default_factory=dict)  # these may hold words too
    also_items: bool = False  # whether the cells of those that are cut are items as well
    has_target: bool = False

    @classmethod
    def of(cls, reading: Reading, header: Header, layout: Layout, lead: "Carrier | None") -> "Carrier":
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
        )

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads, apart from those of the target."""
        return (*self.binned.values(), *self.cut.values())

    @property
    def types(self) -> dict[str, pa.DataType]:
        """By role, the type of what the rows of a long table carry."""
        return {TARGET: pa.bool_()} if self.has_target else {}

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
        return carried


def set_aside(header: Header, planner: "Planner | None") -> list[str]:
    """The columns that options name for another purpose than to give items."""
    named = planner.target_columns(header) if planner else []
    return [name for name in named if name not in header.names or not is_list(header.type_of(name))]


def _undictionaried(cells: pa.Array) -> pa.Array:
    return cells if is_numeric(cells.type) else plain(cells)


def _looks_numeric(first: pa.Array, decimal: str) -> bool:
    """Whether a column's first cells are numbers, or at least not mostly anything else. Codes such as 007 are not."""
    if not is_text(first.type):
        return is_numeric(stored_type(first.type))
    filled = plain(first).drop_null().unique()
    padded = any(re.match(r"0\d", text) for text in filled.to_pylist())
    return not padded and 2 * int(np.isnan(numbers_in(filled, decimal)).sum()) <= len(filled)
