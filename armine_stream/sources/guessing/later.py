"""Noticing during a scan that lines below the sample have a separator that the guess did not see."""

import itertools
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...base.arrays import bytes_of, offsets_of, to_arrow, true_at
from ...base.lists import Lists
from ...options import WHITE_SPACE, Reading
from ..formats.container import Container
from ..formats.delimited import DelimitedFile
from ..plan import SEPARATORS, Plan
from ..rows import Rows
from ..shaping.layouts import Lines
from ..values import shown
from .cells import is_number
from .ways import Way, refusal

_MOST_JUDGED = 1000  # of one chunk's items


@dataclass(frozen=True)
class SeparatorWatch:
    """Raises at an item that another separator would cut into numbers or into known items."""

    separator: str
    unseen: str  # the separators that the sample's items lack
    known: frozenset[str]  # the sample's items
    confirmed: bool  # whether the separator cut any line of the sample; if not, a real one is not expected in items

    def __call__(self, lists: Lists, values: pa.Array, rows: Rows) -> None:
        text = bytes_of(values)[: offsets_of(values)[-1]].tobytes()
        for mark in (mark for mark in self.unseen if mark.encode() in text):
            codes = np.flatnonzero(true_at(pc.match_substring(values, mark)))[:_MOST_JUDGED]
            for code, item in zip(codes, values.take(to_arrow(codes)).to_pylist(), strict=True):
                if self._is_joined(item, mark) and (rows_with := lists.count_where(lists.codes == code)).any():
                    row = int(np.flatnonzero(rows_with)[0])
                    basket = shown(values.take(to_arrow(lists.slice(slice(row, row + 1)).codes)))
                    raise self._refusal(rows.locate(row), basket, item, mark)

    def _is_joined(self, item: str, mark: str) -> bool:
        pieces = [piece.strip() for piece in item.split(mark) if piece.strip()]
        if not self.confirmed and mark != WHITE_SPACE:
            return True
        numbered = all(map(is_number, itertools.islice(self.known, 100)))
        return len(pieces) > 1 and all(piece in self.known or (numbered and is_number(piece)) for piece in pieces)

    def _refusal(self, place: str, basket: list[str], item: str, mark: str) -> Exception:
        """The error for an item that holds a mark. Its ways show that item's basket."""
        cut = [piece.strip() for piece in re.split(re.escape(mark), self.separator.join(basket)) if piece.strip()]
        ways = [
            Way({"layout": "baskets", "sep": sep}, "from that line on", items)
            for sep, items in ((mark, cut), (self.separator, basket))
        ]
        name = {**SEPARATORS, WHITE_SPACE: "space"}[mark]
        advice = ", so the file may need mending" if self.confirmed else ""
        return refusal(
            f"{place} has a {name} in {item[:60]!r}, unlike the first lines{advice}",
            ways[:: -1 if self.confirmed else 1],
        )


def watch_for(container: Container, plan: Plan, reading: Reading) -> SeparatorWatch | None:
    """The watch for lines of items whose separator was guessed, and otherwise None."""
    if not (isinstance(container, DelimitedFile) and isinstance(plan.layout, Lines) and plan.dialect):
        return None
    if reading.sep or container.declared_separator:
        return None
    rows = [each.cells for each in container.records_from(plan.dialect)[plan.dialect.header :]]
    known, separator = frozenset(itertools.chain.from_iterable(rows)), plan.dialect.separator
    text = "".join(known)
    unseen = "".join(mark for mark in [*SEPARATORS, WHITE_SPACE] if mark != separator and mark not in text)
    return SeparatorWatch(separator, unseen, known, any(len(row) > 1 for row in rows))
