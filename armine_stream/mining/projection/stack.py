"""What a search works on: its classes, its stack of nodes, and the buffers for what it finds."""

from typing import NamedTuple

import numpy as np

from ...base.jit import inline
from ...base.lists import Lists
from ..bitmaps import SCRATCH_WORDS
from ..rows import ClassRows

# A node: its frame's start in the arena, columns and words; its cover's start; the arena's first free word; its first
# entry, number of entries and number still to be added; its length and count; the work done below it;
# a mask of the places in its path that are optional; and how many entries have yet to be offered as consequents.
FRAME, COLUMNS, WORDS, COVER, FREE, FIRST, SIZE, OPEN, LENGTH, COUNT, WORK, OPTIONAL, UNOFFERED = range(13)
COLUMN, ITEM, BOTH = range(3)  # an entry: its column in the frame, its item, and its count with the node


class Classes(NamedTuple):
    """Some classes. Their columns and runs of rows are listed by position in `items`."""

    items: np.ndarray
    counts: np.ndarray
    least: np.ndarray  # the minimum count of each one's group
    columns: Lists
    rows: ClassRows
    leading: int  # the items below this rank are those of `Goal.anchors`
    optional: int  # the items from this rank on may be the optional ones of a family
    ancestors: Lists  # by item


class Stack(NamedTuple):
    """Where a search has got to, and all its memory."""

    state: np.ndarray  # the next class, the current depth (-1 between classes), and rows already in the merger
    nodes: np.ndarray
    entries: np.ndarray
    path: np.ndarray
    arena: np.ndarray  # frames and covers
    scratch: np.ndarray
    staged: np.ndarray  # rows on their way from a frame to the merger

    @classmethod
    def of(cls, columns: int, arena: int) -> Stack:
        """An empty stack for classes of up to so many columns, with an arena of so many words."""
        depth = min(columns, 4096) + 3
        return cls(
            np.array([0, -1, 0]),
            np.empty((depth, UNOFFERED + 1), np.int64),
            np.empty((min(depth * (columns + 1), (1 << 18) + 32 * columns), 3), np.int64),
            np.empty(columns + 1, np.uint32),
            np.empty(arena, np.uint64),
            np.empty(SCRATCH_WORDS, np.uint64),
            np.empty(64 * (columns // 64 + 1), np.uint64),
        )


class Found(NamedTuple):
    """Buffers for the rows that a search finds."""

    items: Lists
    counts: np.ndarray
    optional: np.ndarray  # the mask of a family
    left: np.ndarray  # the count of a rule's antecedent

    @classmethod
    def of(cls, rows: int, items: int) -> Found:
        lists = Lists(np.zeros(rows + 1, np.uint32), np.empty(items, np.uint32))
        return cls(lists, np.empty(rows, np.int64), np.empty(rows, np.uint32), np.empty(rows, np.int64))


def arena_words(columns: np.ndarray | int, words: np.ndarray | int) -> np.ndarray:
    """Room for a frame, and for the covers of a deep search below it."""
    return (columns + np.minimum(columns, 64) + 5) * words


@inline
def set_frame(node: np.ndarray, start: int, columns: int, words: int) -> None:
    node[FRAME], node[COLUMNS], node[WORDS], node[WORK] = start, columns, words, 0
    node[COVER], node[FREE] = start + columns * words, start + (columns + 2) * words


@inline
def add_entry(entries: np.ndarray, at: int, column: int, item: int, both: int) -> int:
    """The place after the entry that it writes."""
    entries[at, COLUMN], entries[at, ITEM], entries[at, BOTH] = column, item, both
    return at + 1


@inline
def add_row(found: Found, rows: int, items: np.ndarray, count: int) -> int:
    """The rows found, with this one."""
    start = found.items.offsets[rows]
    for place in range(len(items)):
        found.items.codes[start + place] = items[place]
    found.items.offsets[rows + 1], found.counts[rows] = start + len(items), count
    return rows + 1
