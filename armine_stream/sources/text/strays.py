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
_RULE = r"[-=+:| ]*(---|===)[-=+:| ]*"
_FOOTER = r"\(\d+ +(rows?|row\(s\))( +affected)?\)|\d+ rows? selected\.?|Completion time: \d.*"  # of SQL clients
_FOOTER_LINES = 2


@dataclass(frozen=True)
class Strays:
    """Which rows to skip. By default only a fence or a footer is stray."""

    header: Sequence[str] = ()  # files that were joined end to end repeat it
    units: Sequence[str] = ()
    totals: Totals | None = None

    def without(self, grid: Grid) -> Grid:
        """The other rows. Those that are skipped are counted."""
        grid = _without(grid, _spelling(grid, self.header), "repeated headers")
        grid = _without(grid, _spelling(grid, self.units), "rows of units or dashes")
        grid = _without(grid, grid.holding(0, FENCES), "code fences")
        grid = _without(grid, _footers(grid), "rows of totals")
        if self.totals:
            grid = _without(grid, self.totals.among(grid), "rows of totals")
        return grid


def without_comments(text: bytes, comment: str) -> tuple[bytes, int]:
    """The text with a blank line for each comment, and their number."""
    if not any(mark in text for mark in (b"#%@" if comment == COMMENT_AMONG_NUMBERS else b"#")):
        return text, 0
    return re.subn(f"(?m)^ *{comment}".encode(), b"", text)


def units_in(rows: list[list[str]]) -> list[str]:
    """The first of these rows, if it only underlines the header or gives the units of the others' figures."""
    if rows and any(rows[0]) and all(re.fullmatch(_RULE, cell) for cell in rows[0] if cell):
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


def _footers(grid: Grid) -> np.ndarray:
    """Which of a block's last rows are a database client's report of how many there were."""
    flags = np.zeros(len(grid), bool)
    if re.search(_FOOTER.encode(), grid.block.data[-200:]):
        for row in range(len(grid))[-_FOOTER_LINES:]:
            flags[row] = bool(re.fullmatch(_FOOTER, " ".join(grid.record(row)).strip()))
    return flags
