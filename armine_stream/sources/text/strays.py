"""Lines of text that are no records: comments, repeated headers, units, totals and Markdown's code fences."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...runtime.activity import skip
from .grid import Grid
from .totals import Totals, holds_figures

FENCES = tuple("```" + language for language in ("", "csv", "tsv", "json", "jsonl", "text", "txt"))
COMMENT_AMONG_WORDS = r"#+ .*"  # with no space it may be an item, such as a hashtag
COMMENT_AMONG_NUMBERS = r"[#%@].*"
_UNIT = re.compile(r"(?i)[#%$€£¥]|[(\[]\D{1,12}[)\]]|pcs|pieces|units?|each|kg|lbs?|oz|ml|[cmk]m|eur|usd|gbp|chf")
_ROW_COUNT = re.compile(rb"\(\d+ +rows?( +affected)?\)")  # with which psql and sqlcmd end


@dataclass(frozen=True)
class Strays:
    """Which rows to skip. By default only a fence is stray."""

    header: Sequence[str] = ()  # files that were joined end to end repeat it
    units: Sequence[str] = ()
    totals: Totals | None = None

    def without(self, grid: Grid) -> Grid:
        """The other rows. Those that are skipped are counted."""
        grid = _without(grid, _spelling(grid, self.header), "repeated headers")
        grid = _without(grid, _spelling(grid, self.units), "rows of units or dashes")
        grid = _without(grid, grid.holding(0, FENCES), "code fences")
        if self.totals:
            grid = _without(grid, _row_counts(grid), "rows of totals")
            grid = _without(grid, self.totals.among(grid), "rows of totals")
        return grid


def without_comments(text: bytes, comment: str) -> tuple[bytes, int]:
    """The text with a blank line for each comment, and their number."""
    if not any(mark in text for mark in (b"#%@" if comment == COMMENT_AMONG_NUMBERS else b"#")):
        return text, 0
    return re.subn(f"(?m)^ *{comment}".encode(), b"", text)


def units_in(rows: list[list[str]]) -> list[str]:
    """The first of these rows, if it only underlines the header or gives the units of the others' figures."""
    if rows and all(re.fullmatch("-{3,}", cell) for cell in rows[0]):
        return rows[0]
    units = {place: cell for place, cell in enumerate(rows[0] if len(rows) > 3 else []) if cell not in ("", "-")}
    if not units or not all(map(_UNIT.fullmatch, units.values())):
        return []
    records = [row for row in rows if row != rows[0]]
    return rows[0] if all(holds_figures(records, place) for place in units) else []


def _without(grid: Grid, flags: np.ndarray, reason: str) -> Grid:
    skip(reason, int(np.count_nonzero(flags)))
    return grid.only(~flags)


def _spelling(grid: Grid, cells: Sequence[str]) -> np.ndarray:
    """Which rows have all of these cells that are filled, each at its place."""
    flags = np.full(len(grid), any(cells))
    for place, cell in enumerate(cells):
        if not flags.any():
            break
        if cell:
            flags[flags] = grid.only(flags).holding(place, [cell])
    return flags


def _row_counts(grid: Grid) -> np.ndarray:
    """Which rows are a database client's last words."""
    flags = np.zeros(len(grid), bool)
    if len(grid) and _ROW_COUNT.search(grid.block.data[-80:]):
        flags[-1] = bool(_ROW_COUNT.fullmatch(" ".join(grid.record(len(grid) - 1)).strip().encode()))
    return flags
