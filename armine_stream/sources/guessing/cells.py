"""What a cell's text looks like."""

import itertools
import re

from ..shaping.marks import BINARY
from ..shaping.written import LIST_CELL, NUMBER

is_number = re.compile(f"(?i){NUMBER}").fullmatch
is_binary = re.compile(f"(?i){BINARY}").fullmatch
is_list_cell = re.compile(LIST_CELL).fullmatch
has_digit = re.compile(r"\d").search


def is_part_of_a_list(cell: str) -> bool:
    """Whether it has a bracket with no partner, or is a whole list."""
    if cell.count("[") + cell.count("{") != cell.count("]") + cell.count("}"):
        return True
    return cell[-1:] in "]})" and any(mark in cell for mark in ",'\"") and bool(is_list_cell(cell))


def steps_between(cells: list[str]) -> set[int] | None:
    """The differences between each number and the next; None unless all are whole numbers."""
    if not all(map(str.isdecimal, cells)):
        return None
    return {int(after[-18:]) - int(before[-18:]) for before, after in itertools.pairwise(cells)}
