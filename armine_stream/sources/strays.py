"""Lines of a text table that are no records: repeated headers, totals, units and code fences."""

import itertools
import re
from dataclasses import dataclass, field, replace

import numpy as np

from ..runtime.activity import skip
from .grid import Grid

FENCE = re.compile(r"\s*```\w*\s*")
_TOTALS = ("total", "totals", "grand total", "subtotal", "sub-total", "sub total", "sum", "summe", "gesamt")
_SPELLINGS = {
    spell(word) + end for word in _TOTALS for spell in (str, str.upper, str.title, str.capitalize) for end in ("", ":")
}
_FIGURE = re.compile(r"[^\w\s]{0,2}\s?\d[\d\s.,'/:-]*[^\w\s]?")  # a number, an amount or a date
_UNIT = re.compile(r"(?i)[-#%$€£¥]|[(\[]\D{1,12}[)\]]|pcs|pieces|units?|each|k?g|lbs?|oz|m?l|[cmk]?m|eur|usd|gbp|chf")
_JUDGED_COLUMNS = 64


@dataclass(frozen=True)
class Strays:
    """What the first rows of a table say about the others. With no header, only a fence is stray."""

    titles: dict[int, str] = field(default_factory=dict)  # by place, the header's filled cells
    filled: tuple[int, ...] = ()  # the places that are never empty
    digits: dict[int, int] = field(default_factory=dict)  # of the longest figure, at the places that hold only figures
    totals: bool = False  # whether to look for them

    @classmethod
    def of(cls, titles: list[str], rows: list[list[str]]) -> "Strays":
        columns = _columns(rows)
        filled = tuple(place for place, cells in enumerate(columns) if "" not in cells)
        strays = cls({place: title for place, title in enumerate(titles) if title}, filled, _figures(columns))
        # An ordinary record that starts with a word for a total shows that word to be a name.
        named = any(row[0] in _SPELLINGS and not strays._is_total(row) for row in rows)
        return replace(strays, totals=bool(titles and columns) and not named)

    def without(self, grid: Grid) -> Grid:
        headers = grid
        for place, title in self.titles.items():  # files that were joined end to end repeat theirs
            if len(headers):
                headers = headers.only(headers.holding(place, [title]))
        if self.titles and len(headers):
            skip("repeated headers", len(headers))
            grid = grid.only(~np.isin(grid.numbers(), headers.numbers()))
        stray = grid.holding(0, ["```", *(_SPELLINGS if self.totals else ())])
        for row in np.flatnonzero(stray).tolist():
            cells = grid.record(row)
            stray[row] = self._is_total(cells) if cells[0] in _SPELLINGS else not any(cells[1:])
            skip("rows of totals" if cells[0] in _SPELLINGS else "code fences", int(stray[row]))
        return grid.only(~stray)

    def _is_total(self, cells: list[str]) -> bool:
        """It has to be unlike the records: a word among figures, a gap where they have none, or a longer figure."""
        gap = not all(any(cells[place : place + 1]) for place in self.filled)
        longer = any(_digits(cell) > self.digits.get(place, len(cell)) for place, cell in enumerate(cells))
        return all(map(_FIGURE.fullmatch, filter(None, cells[1:]))) and (0 in self.digits or gap or longer)


def are_units(cells: list[str], rows: list[list[str]]) -> bool:
    """Whether a line gives the units of the figures in the rows below it, and nothing else."""
    if len(rows) < 3 or not all(map(_UNIT.fullmatch, filter(None, cells))):
        return False
    figures = _figures(_columns(rows))
    others = {cell for place, cell in enumerate(cells[:_JUDGED_COLUMNS]) if place not in figures}
    return any(cell for place, cell in enumerate(cells) if place in figures) and others <= {"", "-"}


def _columns(rows: list[list[str]]) -> list[set[str]]:
    records = (row[:_JUDGED_COLUMNS] for row in rows if row[0] not in _SPELLINGS)
    return list(map(set, itertools.zip_longest(*records, fillvalue="")))


def _figures(columns: list[set[str]]) -> dict[int, int]:
    filled = {place: cells - {""} for place, cells in enumerate(columns) if cells - {""}}
    return {place: max(map(_digits, cells)) for place, cells in filled.items() if all(map(_FIGURE.fullmatch, cells))}


def _digits(figure: str) -> int:
    """Those before any decimals."""
    return sum(map(str.isdigit, re.sub(r"[.,]\d{1,2}\D?$", "", figure)))
