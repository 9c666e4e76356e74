"""Lines of a text table that are no records: repeated headers, units, totals and Markdown's code fences."""

import itertools
import re
from dataclasses import dataclass, field

import numpy as np

from ..runtime.activity import skip
from .grid import Grid

FENCES = tuple("```" + language for language in ("", "csv", "tsv", "json", "jsonl", "text", "txt"))
TOTALS = {
    spell(word) + end
    for word in ("total", "totals", "grand total", "subtotal", "sub-total", "sub total", "sum", "all", "gesamt")
    for spell in (str, str.upper, str.title, str.capitalize)
    for end in ("", ":")
}
_PLAIN_TOTALS = [word for word in TOTALS if not word.lower().startswith("all")]  # "All" may be a size or a region
_FIGURE = re.compile(r"[^\w\s]{0,2}\s?\d[\d\s.,'/:-]*[^\w\s]?")  # a number, an amount or a date
_UNIT = re.compile(r"(?i)[#%$€£¥]|[(\[]\D{1,12}[)\]]|pcs|pieces|units?|each|kg|lbs?|oz|ml|[cmk]m|eur|usd|gbp|chf")
_ROW_COUNT = re.compile(r"\(\d+ +rows?( +affected)?\)")  # with which psql and sqlcmd end
_JUDGED_ROWS, _JUDGED_COLUMNS = 100, 32


@dataclass(frozen=True)
class Strays:
    """What the first rows of a table say about the others. With no header, only a fence is stray."""

    headings: dict[str, list[str]] = field(default_factory=dict)  # lines that are skipped wherever they are, by reason
    numbered: bool = False  # whether the first column holds ids, among which a word can only be a heading
    least_totals: dict[int, int] = field(default_factory=dict)  # at the places that hold only figures

    @classmethod
    def of(cls, titles: list[str], units: list[str], rows: list[list[str]], items_first: bool) -> "Strays":
        """`items_first` says whether the first column gives items, any of which might be called Total."""
        columns = _columns(rows[:_JUDGED_ROWS])
        numbered = not items_first and any(all(re.search(r"\d|^$", cell) for cell in cells) for cells in columns[:1])
        figures = [] if numbered else _figures(columns)
        wholes = {place: [_whole(cell) for cell in columns[place] if cell] for place in figures}
        least = {place: max(sum(each), max(each) + 1) for place, each in wholes.items() if len(each) > 1}
        return cls({"repeated headers": titles, "rows of units or dashes": units}, numbered, least)

    def without(self, grid: Grid) -> Grid:
        for reason, heading in self.headings.items():  # files that were joined end to end repeat them
            same = grid
            for place, cell in enumerate(heading):
                if cell and len(same):
                    same = same.only(same.holding(place, [cell]))
            if heading and len(same):
                skip(reason, len(same))
                grid = grid.only(~np.isin(grid.numbers(), same.numbers()))
        fences = grid.holding(0, FENCES)
        skip("code fences", int(fences.sum()))
        grid = grid.only(~fences)
        totals = grid.holding(0, _PLAIN_TOTALS) if self.numbered else np.zeros(len(grid), bool)
        if grid.block.last and len(grid):
            totals[-1] |= self._sums_up(grid.record(len(grid) - 1))
        skip("rows of totals", int(totals.sum()))
        return grid.only(~totals)

    def _sums_up(self, cells: list[str]) -> bool:
        """Among names, a total has to have only figures, one of them at least the sum of the first rows'."""
        if _ROW_COUNT.fullmatch(" ".join(cells).strip()):
            return True
        figures = {place: cell for place, cell in enumerate(cells) if place and cell}
        sums = (_whole(figures.get(place, "0")) >= max(least, 1) for place, least in self.least_totals.items())
        return cells[0] in TOTALS and all(map(_FIGURE.fullmatch, figures.values())) and (self.numbered or any(sums))


def units_in(rows: list[list[str]]) -> list[str]:
    """The first of these rows, if it only underlines the header or gives the units of the others' figures."""
    if rows and all(re.fullmatch("-{3,}", cell) for cell in rows[0]):
        return rows[0]
    units = {place: cell for place, cell in enumerate(rows[0] if len(rows) > 3 else []) if cell not in ("", "-")}
    if not units or not all(map(_UNIT.fullmatch, units.values())):
        return []
    figures = _figures(_columns([row for row in rows[:_JUDGED_ROWS] if row != rows[0]]))
    return rows[0] if all(place in figures for place in units if place < _JUDGED_COLUMNS) else []


def _columns(rows: list[list[str]]) -> list[tuple[str, ...]]:
    records = (row[:_JUDGED_COLUMNS] for row in rows if row[0] not in TOTALS)
    return list(itertools.zip_longest(*records, fillvalue=""))


def _figures(columns: list[tuple[str, ...]]) -> list[int]:
    filled = [set(cells) - {""} for cells in columns]
    return [place for place, cells in enumerate(filled) if cells and all(map(_FIGURE.fullmatch, cells))]


def _whole(figure: str) -> int:
    """Its value without any decimals."""
    digits = re.sub(r"[.,]\d{1,2}\D?$|\D", "", figure)[:30]
    return int(digits or 0) * (-1 if "-" in figure[:2] else 1)
