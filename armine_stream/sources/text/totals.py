"""Rows of totals: a word such as Total in the first cell, and either no item or figures that add up."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ...base.bits import signed
from ...base.jit import kernel
from ...base.vocabulary import Spans
from .grid import Grid

TOTALS = frozenset(
    spell(word) + end
    for word in ("total", "totals", "grand total", "subtotal", "sub-total", "sub total", "sum", "all", "gesamt")
    for spell in (str, str.upper, str.title, str.capitalize)
    for end in ("", ":")
)
AMOUNT = re.compile(r"(?:[A-Z]{3} |[^\w\s]{1,2} ?)?\d[\d\s.,']*(?: ?[A-Z]{3}|[^\w\s])?")
_MOST_WITNESSES = 3  # each costs a pass over one column


@dataclass
class _Ledger:
    """The rows so far. Each array has their number, and then the sum of each witness."""

    whole: np.ndarray
    part: np.ndarray  # since the last total
    values: set[str] = field(default_factory=set)  # words that turned out to be data, such as a brand

    def add(self, figures: np.ndarray) -> None:
        sums = np.append(figures.shape[1], figures.sum(axis=1))
        self.whole, self.part = self.whole + sums, self.part + sums


@dataclass(frozen=True)
class Totals:
    """What tells the totals of one table from its records."""

    items: tuple[int, ...]  # the places that give items
    witnesses: tuple[int, ...]  # some places that hold only figures
    decimal: str

    @classmethod
    def of(cls, rows: list[list[str]], items: Sequence[int], read: Sequence[int], decimal: str) -> "Totals":
        """From a table's first rows. The columns that are `read` are the first to be witnesses."""
        records = [row for row in rows if row[0] not in TOTALS]
        width = max(map(len, records), default=0)
        likeliest = dict.fromkeys([*read[:_MOST_WITNESSES], *range(width - 1, 0, -1)[:32]])
        witnesses = [place for place in likeliest if place and holds_figures(records, place)]
        return cls(tuple(items), tuple(witnesses[:_MOST_WITNESSES]), decimal)

    def among(self, grid: Grid) -> np.ndarray:
        """Which rows are totals. It waits for the sums of the block before, and leaves its own for the next."""
        worded = grid.holding(0, TOTALS)
        totals = worded.copy()
        if worded.any():
            totals[worded] = ~grid.only(worded).filled_at(self.items)
        if not self.witnesses:
            return totals
        figures = self._figures(grid)
        before = grid.block.note_before and grid.block.note_before.result()
        ledger, done = before or _Ledger(*np.zeros((2, len(self.witnesses) + 1))), 0
        if ledger.values:
            worded &= totals | ~grid.holding(0, ledger.values)
        for row in np.flatnonzero(worded).tolist():
            ledger.add(figures[:, done:row])
            totals[row] = totals[row] or self._adds_up(grid.record(row), figures[:, row], ledger)
            done = row + int(totals[row])
            if totals[row]:
                ledger.part = np.zeros_like(ledger.part)
        ledger.add(figures[:, done:])
        grid.block.note.set_result(ledger)
        return totals

    def _figures(self, grid: Grid) -> np.ndarray:
        """For each witness, its value in each row."""
        figures = np.empty((len(self.witnesses), len(grid)))
        _read_figures(grid.spans(self.witnesses), ord(self.decimal), figures.reshape(-1))
        return figures

    def _adds_up(self, cells: list[str], figures: np.ndarray, ledger: _Ledger) -> bool:
        """Whether the row has only figures, and each witness is the sum or the number of two rows or more."""
        if cells[0] not in ledger.values and all(AMOUNT.fullmatch(cell) for cell in cells[1:] if cell):
            filled = np.array([any(cells[place : place + 1]) for place in self.witnesses])
            for rows, *sums in (ledger.part, ledger.whole):
                summed = np.isclose(figures, sums, rtol=1e-9, atol=0.0051)[filled]
                if rows > 1 and summed.any() and (summed | (figures[filled] == rows)).all():
                    return True
        ledger.values.add(cells[0])
        return False


def holds_figures(rows: list[list[str]], place: int) -> bool:
    """Whether a column has some filled cells, and only numbers or amounts in them."""
    cells = {row[place] for row in rows if place < len(row)} - {""}
    return bool(cells) and all(map(AMOUNT.fullmatch, cells))


@kernel
def _read_figures(cells: Spans, decimal: int, figures: np.ndarray) -> None:
    """The last point or comma marks decimals, unless it is not `decimal` and three digits follow. Words are 0."""
    for cell in range(len(figures)):
        digits, scale, sign, mark = 0.0, 1.0, 1.0, signed(0)
        for position in range(cells.starts[cell], cells.ends[cell]):
            byte = signed(cells.data[np.uint64(position)])
            if 48 <= byte <= 57:
                digits, scale = digits * 10 + (byte - 48), scale * 10
            elif byte == 44 or byte == 46:
                mark, scale = byte, 1.0
            elif byte == 45 or byte == 40:  # a minus sign, or an accountant's parenthesis
                sign = -1.0
        figures[cell] = sign * (digits / scale if mark == decimal or (mark and scale != 1000) else digits)
