"""One mention of a column in an expression, and its cells in the type that the mention needs."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....base.arrays import string, to_arrow, to_numpy, true_at
from ....base.lists import DROPPED
from ....errors import InputError
from ...rows import Rows
from ...values import encode, is_text
from ..numbers import is_numeric
from .cells import DATE, TEXT, TIME, Notation, is_date


@dataclass
class Use:
    """A text column is converted for each use, so `code like '0%'` and `code > 5` can stand side by side."""

    column: str
    type: pa.DataType
    notation: Notation | None  # None for a column that has a type of its own
    lenient: bool = False  # whether a cell that does not convert is null, as inside TRY_CAST
    widens: bool = True  # whether decimals after first rows of whole numbers leave the expression's meaning alone
    blank: bool = False  # whether an empty cell is '' and not null

    def cells(self, rows: Rows, flag: str) -> pa.Array:
        """The column's values in these rows."""
        column = rows.column(self.column)
        if self.notation is None:
            if pa.types.is_floating(column.type):  # DuckDB puts NaN above every number, but here it means no value
                return column.take(to_arrow(np.arange(len(column)), ~true_at(pc.is_nan(column))))
            return column
        if pa.types.is_floating(column.type) and (abs(to_numpy(column.drop_null())) >= 2**53).any():
            raise InputError(
                f"column {self.column!r} of {rows.origin} has numbers too long to be exact, below first rows that had"
                " none; write them as JSON strings"
            )
        codes, values = encode(column if is_text(column.type) else column.cast(TEXT))
        typed = self.notation.converted(values, self.type, self.widens)
        if typed.null_count and not self.lenient:
            faulty = np.append(~true_at(typed.is_valid()), False).take(codes, mode="clip")
            if faulty.any():
                row = int(faulty.argmax())
                needed, remedy = self._needs()
                raise InputError(
                    f"{rows.locate(row)}: {flag} needs {needed} in column {self.column!r}, but found"
                    f" {column[row].as_py()!r}; {remedy}, or use TRY_CAST to make such values null"
                )
        typed = typed.take(to_arrow(codes, codes != DROPPED))
        return typed.fill_null(string("")) if self.blank else typed

    def _needs(self) -> tuple[str, str]:
        """What a cell must be, and how to mend one that is not."""
        if is_numeric(self.type) and not self.widens:
            return "a whole number, as in the first rows,", "CAST the column to DECIMAL"
        if is_numeric(self.type):
            return "a number", (
                "give the decimal mark as in --decimal , (thousands must not be marked), CAST the column to DOUBLE if"
                " it needs over 38 digits"
            )
        if is_date(self.type):
            needed = "a date with no time, as in the first rows," if self.type == DATE else "a date"
            return needed, "give its whole form, with any time of day, as in --date-format '%d/%m/%Y %H:%M'"
        return "a time of day" if self.type == TIME else "true or false", "mend it"
