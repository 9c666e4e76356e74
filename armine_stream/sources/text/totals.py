"""Rows of totals: a label such as Total and no item, or figures that add up."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from ...base.bits import signed
from ...base.jit import kernel
from ...base.vocabulary import Spans
from ..values import matching
from .grid import Grid, gathered

TOTALS = frozenset(
    spell(word) + end
    for word in ("total", "totals", "grand total", "subtotal", "sub-total", "sub total", "sum", "all", "gesamt")
    for spell in (str, str.upper, str.title, str.capitalize)
    for end in ("", ":")
)
AMOUNT = re.compile(r"(?:[A-Z]{3} |[^\w\s]{1,2} ?)?\d[\d\s.,']*(?: ?[A-Z]{3}|[^\w\s])?")
_LABEL = r"(.* )?(sub-?)?total[es]?( .*)?:?|(sum|all|summe|gesamt\w*|(.* )?ergebnis):?"
_COLUMNS_SEARCHED = 32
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
    labels: tuple[int, ...]  # those at which a row with no item may be called a total
    witnesses: tuple[int, ...]  # some places that hold only figures
    decimal: str

    @classmethod
    def of(
        cls, rows: list[list[str]], items: Sequence[int], keys: Sequence[int], read: Sequence[int], decimal: str
    ) -> Totals:
        """The test for a table with these first rows. If two columns that are `read` hold figures, they witness."""
        if keys and 0 not in keys:  # a row with a key and an item of its own is a sale, whatever its figures
            return cls(tuple(items), (0, *keys), (), decimal)
        records = [row for row in rows if row[0] not in TOTALS]
        last = range(max(map(len, records), default=0) - 1, 0, -1)
        witnesses = [place for place in read[:_COLUMNS_SEARCHED] if place and holds_figures(records, place)]
        if len(witnesses) < 2:
            witnesses += [at for at in last[:_COLUMNS_SEARCHED] if at not in witnesses and holds_figures(records, at)]
        return cls(tuple(items), tuple(dict.fromkeys((0, *keys))), tuple(witnesses[:_MOST_WITNESSES]), decimal)

    def among(self, grid: Grid) -> np.ndarray:
        """Which rows are totals. It waits for the sums of the block before, and leaves its own for the next."""
        totals = self._itemless(grid)
        if not self.witnesses:
            return totals
        figures = self._figures(grid)
        before = grid.block.note_before and grid.block.note_before.result()
        ledger, done = before or _Ledger(*np.zeros((2, len(self.witnesses) + 1))), 0
        suspects = totals | grid.holding(0, TOTALS - ledger.values)
        suspects[-1:] |= grid.block.last
        for row in np.flatnonzero(suspects).tolist():
            ledger.add(figures[:, done:row])
            totals[row] = totals[row] or self._adds_up(grid.record(row), figures[:, row], ledger)
            done = row + int(totals[row])
            if totals[row]:
                ledger.part = np.zeros_like(ledger.part)
        ledger.add(figures[:, done:])
        grid.block.note.set_result(ledger)
        return totals

    def _itemless(self, grid: Grid) -> np.ndarray:
        """Which rows have no item, and a label such as Total or "1001 Total"."""
        # To look at every item of a wide table would take as long as to read it.
        flags = np.ones(len(grid), bool) if len(self.items) == 1 else grid.holding(0, TOTALS)
        if flags.any():
            flags[flags] = ~grid.only(flags).filled_at(self.items)
        if flags.any():
            labels = pc.utf8_trim_whitespace(gathered(grid.only(flags).spans(self.labels)))
            flags[flags] = matching(labels, _LABEL).reshape(len(self.labels), -1).any(axis=0)
        return flags

    def _figures(self, grid: Grid) -> np.ndarray:
        """For each witness, its value in each row."""
        figures = np.empty((len(self.witnesses), len(grid)))
        _read_figures(grid.spans(self.witnesses), ord(self.decimal), figures.reshape(-1))
        return figures

    def _adds_up(self, cells: list[str], figures: np.ndarray, ledger: _Ledger) -> bool:
        """Whether the row has only figures and a label, and each witness is the sum or the number of the rows above.

        A row with no label, which can only be the last, needs two sums above 1.
        """
        words = [cell for cell in cells if cell and not AMOUNT.fullmatch(cell)]
        filled = np.array([any(cells[place : place + 1]) for place in self.witnesses])
        if len(words) <= 1 and all(word in TOTALS - ledger.values for word in words):
            for rows, *sums in (ledger.part, ledger.whole):
                summed = np.isclose(figures, sums, rtol=1e-9, atol=0.0051)[filled]
                telling = summed.any() if words else rows > 2 and (summed & (figures[filled] > 1)).sum() > 1
                if rows > 1 and telling and (summed | (figures[filled] == rows)).all():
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
