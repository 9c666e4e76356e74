"""What the top of a text file is: titles, a line of column names, or already data."""

import itertools
import re
import statistics
from collections.abc import Callable

from ..formats.delimited import Record
from ..rows import loosely
from . import names
from .cells import is_binary, is_list_cell, is_number

_JOINED = re.compile(r" *[,;|] *")
_HEADER_DEPTH = 50  # a header is among so many records
_TITLE_DEPTH = 5
_COLUMN_DEPTH = 100
_FEW_ROWS = 5  # fewer say nothing of their column


def are_names(records: list[Record]) -> bool:
    """Whether the first record plainly names columns: it is numbered, uses their usual words, or tops figures."""
    first, later = _split(records)
    cells = [cell for cell in first if cell]
    if names.are_numbered(cells) and cells[-1].isdecimal():  # as pandas numbers them, above rows that it pads
        padded = len({each.width for each in records}) == 1 and any(len(row) < len(first) for row in later)
        return padded and len(first) > 2
    if names.is_id(first[0] if first else "") and not _recurs(first[:1], later):
        return len(first) > 1
    if _recurs(cells, later) or all(map(str.isdecimal, cells)):
        return False
    if names.are_numbered(cells) or any(_tops_figures(first, later, place) for place in range(len(first[:20]))):
        return True
    return any(map(_is_usual_name, cells)) and not any(_is_usual_name(row[-1]) for row in later[:_FEW_ROWS] if row)


def may_be_names(records: list[Record]) -> float:
    """The chance that the first record is no basket: its words do not recur, or each only fills its own column."""
    first, later = _split(records)
    if all(is_number(cell) for cell in first if cell):
        return 0
    if not _recurs(first, later):
        return 0.5
    in_place = all(len(row) <= len(first) and all(c in ("", first[at]) for at, c in enumerate(row)) for row in later)
    return 0.7 * (in_place and any("" in row for row in later))


def is_a_row(records: list[Record]) -> bool:
    """Whether at least half of the first record's cells are like those below them, or one is a list."""
    first, later = _split(records)
    alike = [_is_like(cell, _column(later, place)) for place, cell in enumerate(first[:20]) if cell]
    return 2 * sum(alike) >= len(alike) or any(cell[:1] in "[{" and is_list_cell(cell) for cell in first)


def title_length(records: list[Record]) -> int:
    """How many records are a title: a few, set off by a blank line, with words that the others lack."""
    gaps = [place + 1 for place, (above, below) in enumerate(itertools.pairwise(records)) if below.line > above.after]
    length = max((gap for gap in gaps if gap <= _TITLE_DEPTH), default=0)
    if not length or len(gaps) > _TITLE_DEPTH or len(records) < 2 * length + 1:
        return 0
    title = {cell for each in records[:length] for cell in each.cells if cell}
    recurs = any(not title.isdisjoint(each.cells) for each in records[length:])
    return 0 if recurs or all(map(is_number, title)) else length


def header_with(records: list[Record], wanted: list[str]) -> Record | None:
    """The first record that has all these names."""
    folded = set(map(loosely, wanted))
    for each in records[:_HEADER_DEPTH]:
        if len(each.cells) >= len(folded) and folded <= set(map(loosely, each.cells)):
            return each
    return None


def likely_header(records: list[Record], spaced: bool) -> Record:
    """A table's first record below any title, comments and much narrower lines."""
    title = title_length(records)
    records = records[title:] if title and are_names(records[title:]) else records
    usual = statistics.mode(sorted((len(each.cells) for each in records), reverse=True))
    for each in records:
        width = len(each.cells)
        if (width == usual > 1 and not spaced) if each.comment else (width >= usual or width > max(1, usual // 2)):
            return each
    return records[0]


def _split(records: list[Record]) -> tuple[list[str], list[list[str]]]:
    """The first record's cells, and the others'. A rare copy of it is the header of a file that was joined on."""
    first, *later = (each.cells for each in records)
    return first, later if later.count(first) * 10 > len(later) else [row for row in later if row != first]


def _recurs(cells: list[str], rows: list[list[str]]) -> bool:
    return not (set(cells) - {""}).isdisjoint(itertools.chain.from_iterable(rows))


def _is_usual_name(cell: str) -> bool:
    return names.is_item(cell) or names.is_id(cell)


def _column(rows: list[list[str]], place: int) -> set[str]:
    return {row[place] for row in rows[:_COLUMN_DEPTH] if place < len(row)} - {""}


def _tops_figures(first: list[str], later: list[list[str]], place: int) -> bool:
    """Whether a word stands above nothing but numbers, marks or lists."""
    below = _column(later, place) if len(later) >= _FEW_ROWS else set()
    kinds: list[Callable[[str], object]] = [is_number, is_binary, is_list_cell]
    return bool(first[place] and below) and any(not kind(first[place]) and all(map(kind, below)) for kind in kinds)


def _is_like(cell: str, below: set[str]) -> bool:
    """Whether the cell or the items joined in it recur below, or it is a mark above marks or a number above numbers."""
    if len(pieces := _JOINED.split(cell)) > 1 and not set(pieces).isdisjoint(_JOINED.split(",".join(below))):
        return True
    if cell in below or (below and all(map(is_binary, [cell, *below]))):
        return True
    return len(below) > 2 and all(map(is_number, [cell, *below]))
