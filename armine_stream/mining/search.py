"""Finishing projected classes in memory: depth first over bitmaps, pruned by true counts.

A node is an itemset with the bitmap of its rows (its cover) and a list of entries: the columns that are frequent with
it. It is extended by its entries from the last to the first, and a child keeps the entries before its own. For closed
and maximal itemsets a child also keeps those after, to be checked but never added: an itemset that one of them always
accompanies is not closed, and nor is anything below it.
"""

from typing import NamedTuple

import numpy as np

from ..base.bits import ONE, ZERO, lowest_bit, popcount, signed
from ..base.jit import inline, inner, kernel
from ..base.lists import Lists
from ..base.views import list_at, nth, stretch
from .bitmaps import (
    SCRATCH_WORDS,
    Merger,
    cleared_slots,
    count_both,
    intersect,
    lay_frame,
    merge_rows,
    transpose,
)
from .rows import Rows, width_of
from .store import ALL, CLOSED, GENERATORS, MAXIMAL

# A node: its frame's start in the arena, columns and words; its cover's start; the arena's first free word; its first
# entry, number of entries and number still to be added; its length and count; and the work done below it.
_FRAME, _COLUMNS, _WORDS, _COVER, _FREE, _FIRST, _SIZE, _OPEN, _LENGTH, _COUNT, _WORK = range(11)
_COLUMN, _ITEM, _BOTH = range(3)  # an entry: its column in the frame, its item, and its count with the node
PAUSED, FINISHED, NO_ROOM = range(3)
_WORK_PER_CALL = 1 << 27
_FEW_WORDS = 16


class Classes(NamedTuple):
    """Some classes. Their columns and runs of rows are listed by position in `items`."""

    items: np.ndarray
    counts: np.ndarray
    columns: Lists
    rows: Rows


class Aim(NamedTuple):
    kind: int
    minlen: int
    maxlen: int
    least: int  # the floor's count, and its length
    least_up_to: int


class Stack(NamedTuple):
    state: np.ndarray  # the next class, the current depth (-1 between classes), and rows already in the merger
    nodes: np.ndarray
    entries: np.ndarray
    path: np.ndarray
    arena: np.ndarray  # frames and covers
    scratch: np.ndarray
    staged: np.ndarray  # rows on their way from a frame to the merger

    @classmethod
    def of(cls, columns: int, arena: int) -> "Stack":
        depth = min(columns, 4096) + 3
        return cls(
            np.array([0, -1, 0]),
            np.empty((depth, _WORK + 1), np.int64),
            np.empty((min(depth * (columns + 1), (1 << 18) + 32 * columns), 3), np.int64),
            np.empty(columns + 1, np.uint32),
            np.empty(arena, np.uint64),
            np.empty(SCRATCH_WORDS, np.uint64),
            np.empty(64 * (columns // 64 + 1), np.uint64),
        )


def arena_words(columns: np.ndarray | int, words: np.ndarray | int) -> np.ndarray:
    """Room for a frame, and for the covers of a deep search below it."""
    return (columns + np.minimum(columns, 64) + 5) * words


@inline
def _floor(aim: Aim, length: int) -> int:
    return aim.least + (length > aim.least_up_to)


@inline
def _set_frame(node: np.ndarray, start: int, columns: int, words: int) -> None:
    node[_FRAME], node[_COLUMNS], node[_WORDS], node[_WORK] = start, columns, words, 0
    node[_COVER], node[_FREE] = start + columns * words, start + (columns + 2) * words


@inline
def _add_entry(entries: np.ndarray, at: int, column: int, item: int, both: int) -> int:
    entries[at, _COLUMN], entries[at, _ITEM], entries[at, _BOTH] = column, item, both
    return at + 1


@inline
def _always_with(cover: np.ndarray, column: np.ndarray) -> bool:
    word = 0
    while word < len(cover) and not cover[word] & ~column[word]:
        word += 1
    return word == len(cover)


@inner
def _load_class(classes: Classes, kind: int, stack: Stack, merger: Merger) -> bool:
    """Makes the next class's frame, under a node whose one child is the class's item. False if it does not fit."""
    position, size = stack.state[0], stack.state[2]
    item, columns, runs = (
        classes.items[position],
        list_at(classes.columns, position),
        list_at(classes.rows.runs, position),
    )
    width, commoner, total = width_of(len(columns)), 0, 0
    for other in columns:
        commoner += other < item
    for run in runs:
        total += signed(classes.rows.ends[run] - classes.rows.starts[run])
    if total:
        key_bits = commoner if kind == CLOSED else len(columns)
        slots, one = cleared_slots(merger, total // width, key_bits), stretch(stack.nodes[0], 0, 1)
        one[0] = 1
        for run in runs:
            rows = stretch(
                classes.rows.words, classes.rows.starts[run], classes.rows.ends[run] - classes.rows.starts[run]
            )
            size = merge_rows(merger, slots, size, rows, one, width, key_bits)
    words = lay_frame(merger.rows, stretch(merger.weights, 0, size), len(columns), stack.arena, stack.scratch)
    node, count = stack.nodes[0], classes.counts[position]
    _set_frame(node, 0, len(columns), words)
    node[_FIRST], node[_SIZE], node[_OPEN], node[_LENGTH], node[_COUNT] = 0, len(columns) + 1, commoner + 1, 0, count
    for column in range(len(columns)):
        _add_entry(stack.entries, column + (column >= commoner), column, columns[column], count)
    _add_entry(stack.entries, commoner, len(columns), item, count)
    stack.state[0], stack.state[1], stack.state[2] = position + 1, 0, 0
    return words >= 0


@inner
def _descend(stack: Stack, depth: int, aim: Aim) -> bool:
    """Makes the next child of the node at `depth`, and says whether it is a result. If it is barren, `_OPEN` is 0."""
    parent, node, entries = stack.nodes[depth], stack.nodes[depth + 1], stack.entries
    own = parent[_FIRST] + parent[_OPEN] - 1
    parent[_OPEN] = parent[_OPEN] - 1 if depth else 0
    words, count, length = parent[_WORDS], entries[own, _BOTH], parent[_LENGTH] + 1
    node[_FRAME], node[_COLUMNS], node[_WORDS] = parent[_FRAME], parent[_COLUMNS], words
    node[_COVER], node[_FREE], node[_FIRST] = parent[_FREE], parent[_FREE] + words, parent[_FIRST] + parent[_SIZE]
    node[_SIZE], node[_OPEN], node[_LENGTH], node[_COUNT], node[_WORK] = 0, 0, length, count, 0
    stack.path[length - 1] = entries[own, _ITEM]
    checking = aim.kind >= CLOSED
    if count < _floor(aim, length) or length + own - parent[_FIRST] < aim.minlen:
        return False
    if not checking and (own == parent[_FIRST] or length == aim.maxlen):
        return length >= aim.minlen

    frame = stretch(stack.arena, parent[_FRAME], (parent[_COLUMNS] + 2) * words)
    shifts = nth(frame, words, parent[_COLUMNS] + 1)
    cover = stretch(stack.arena, node[_COVER], words)
    intersect(stretch(stack.arena, parent[_COVER], words), nth(frame, words, entries[own, _COLUMN]), cover)
    # Counting a checked column shortens the list, but the test for "always with" mostly ends at its first word.
    # Every maximal itemset has to count the whole list, so there it pays wherever the node may have children.
    counting = depth == 0 or words <= _FEW_WORDS or 4 * count < parent[_COUNT]
    counting |= aim.kind == MAXIMAL and own > parent[_FIRST] + 1
    checked = range(own + 1, node[_FIRST] if checking else 0)
    if not counting:
        for entry in checked:
            if entries[entry, _BOTH] >= count and _always_with(cover, nth(frame, words, entries[entry, _COLUMN])):
                return False
    filled, least, passes = node[_FIRST], _floor(aim, length + 1), 1
    for entry in range(parent[_FIRST], node[_FIRST] if checking else own):
        column, item, both = entries[entry, _COLUMN], entries[entry, _ITEM], entries[entry, _BOTH]
        if entry == own:
            continue
        if entry < own or counting:
            both = count_both(cover, nth(frame, words, column), shifts)
            passes += 1
            if both == count and aim.kind != ALL:
                if entry > own:
                    node[_OPEN], node[_WORK] = 0, passes * (words + 4)
                    return False
                if aim.kind != GENERATORS:
                    stack.path[length] = item
                    length += 1
                continue
        if both >= least:
            filled = _add_entry(entries, filled, column, item, both)
            node[_OPEN] += entry < own
    node[_SIZE], node[_LENGTH], node[_WORK] = filled - node[_FIRST], length, passes * (words + 4)
    result = aim.kind != MAXIMAL or _is_maximal(stack, node, aim.least)
    if node[_LENGTH] >= aim.maxlen:
        node[_OPEN] = 0
    return result and aim.minlen <= node[_LENGTH] <= aim.maxlen


@inner
def _is_maximal(stack: Stack, node: np.ndarray, least: int) -> bool:
    """If the node is frequent with all its open entries at once it takes them, since nothing less is maximal."""
    words, entries = node[_WORDS], stack.entries[node[_FIRST] : node[_FIRST] + node[_SIZE]]
    frame = stretch(stack.arena, node[_FRAME], (node[_COLUMNS] + 2) * words)
    shifts = nth(frame, words, node[_COLUMNS] + 1)
    cover, count = stretch(stack.arena, node[_COVER], words), node[_COUNT]
    for entry in range(node[_SIZE]):
        column = nth(frame, words, entries[entry, _COLUMN])
        both = count_both(cover, column, shifts)
        node[_WORK] += words + 4
        if entry >= node[_OPEN]:
            if both >= least:
                node[_OPEN] = 0
                return False
        elif both < least:
            return False
        else:
            narrowed = stretch(stack.arena, node[_FREE], words)
            intersect(cover, column, narrowed)
            cover, count = narrowed, both
            stack.path[node[_LENGTH] + entry] = entries[entry, _ITEM]
    node[_LENGTH], node[_OPEN], node[_COUNT] = node[_LENGTH] + node[_OPEN], 0, count
    return True


@inner
def _repack(stack: Stack, kind: int, merger: Merger) -> None:
    """Gives the current node a frame of its own: only its rows, only the columns still needed, equal rows merged."""
    node = stack.nodes[stack.state[1]]
    words, columns = node[_WORDS], node[_SIZE] if kind >= CLOSED else node[_OPEN]
    entries, frame = (
        stack.entries[node[_FIRST] : node[_FIRST] + columns],
        stretch(stack.arena, node[_FRAME], (node[_COLUMNS] + 2) * words),
    )
    cover, shifts = stretch(stack.arena, node[_COVER], words), nth(frame, words, node[_COLUMNS] + 1)
    width, key_bits, square = (
        width_of(columns),
        node[_OPEN] if kind == CLOSED else columns,
        stretch(stack.scratch, 0, 64),
    )
    node[_WORK] = -node[_WORK]  # if this comes to nothing, wait longer before the next try
    most = 0
    for word in cover:
        most += popcount(word)
    most = min(most, 1 << min(key_bits, 40))
    if most > len(merger.weights) or most * width > len(merger.rows):
        return
    slots, size, weight = (
        cleared_slots(merger, most, key_bits),
        signed(0),
        stretch(stack.nodes[stack.state[1] + 1], 0, 1),
    )
    for word in range(words):
        staged = 0
        for part in range(width if cover[word] else 0):
            for place in range(64):
                entry = 64 * part + place
                square[place] = frame[entries[entry, _COLUMN] * words + word] if entry < columns else ZERO
            transpose(square)
            rows, staged = cover[word], 0
            while rows:
                stack.staged[np.uint64(staged * width + part)] = square[np.uint64(lowest_bit(rows))]
                rows &= rows - ONE
                staged += 1
        weight[0] = 1 << np.int64(shifts[word])
        size = merge_rows(merger, slots, size, stretch(stack.staged, 0, staged * width), weight, width, key_bits)
    room = stretch(
        stack.arena, node[_FREE], min((len(stack.arena) - node[_FREE]) // 3, (columns + 2) * (words * 3 // 4))
    )
    packed = lay_frame(merger.rows, stretch(merger.weights, 0, size), columns, room, stack.scratch)
    if packed > 0:
        _set_frame(node, node[_FREE], columns, packed)
        node[_SIZE] = columns
        for entry in range(columns):
            entries[entry, _COLUMN] = entry


@inline
def _worth_repacking(node: np.ndarray, kind: int) -> bool:
    """The work left below a node is about what it has taken so far, so repack once that has cost as much."""
    if node[_WORDS] <= _FEW_WORDS or node[_OPEN] < 3:
        return False
    width = width_of(node[_SIZE] if kind >= CLOSED else node[_OPEN])
    return node[_WORK] > 400 * width * node[_WORDS] + 20 * min(node[_COUNT], 64 * node[_WORDS])


@kernel
def search(
    classes: Classes, aim: Aim, stack: Stack, merger: Merger, found: Lists, counts: np.ndarray
) -> tuple[int, int]:
    """Goes on until the classes are finished, `found` is full or it is time to pause. Returns which, and the rows."""
    state, rows, work = stack.state, 0, 0
    found.offsets[0] = 0
    while rows < len(counts) and found.offsets[rows] + len(stack.path) <= len(found.codes) and work < _WORK_PER_CALL:
        depth = state[1]
        if depth < 0:
            if state[0] == len(classes.items):
                return FINISHED, rows
            if not _load_class(classes, aim.kind, stack, merger):
                return NO_ROOM, rows
            work += 2000 * stack.nodes[0, _WORDS]
            continue
        node, child = stack.nodes[depth], stack.nodes[depth + 1]
        if not node[_OPEN]:
            state[1] = depth - 1
            if depth and stack.nodes[depth - 1, _FRAME] == node[_FRAME]:
                stack.nodes[depth - 1, _WORK] += abs(node[_WORK])
            elif depth:
                stack.nodes[depth - 1, _WORK] += 2000 * stack.nodes[depth - 1, _WORDS]
            continue
        if depth and _worth_repacking(node, aim.kind):
            work += node[_WORK]
            _repack(stack, aim.kind, merger)
        if (
            depth + 3 > len(stack.nodes)
            or node[_FIRST] + 2 * node[_SIZE] > len(stack.entries)
            or node[_FREE] + 2 * node[_WORDS] > len(stack.arena)
        ):
            return NO_ROOM, rows
        if _descend(stack, depth, aim):
            start = found.offsets[rows]
            for place in range(child[_LENGTH]):
                found.codes[start + place] = stack.path[place]
            found.offsets[rows + 1], counts[rows] = start + child[_LENGTH], child[_COUNT]
            rows += 1
        work += child[_WORK] + 32
        state[1] = depth + 1
    return PAUSED, rows
