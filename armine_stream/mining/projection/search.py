"""Finishing projected classes in memory: depth first over bitmaps, pruned by true counts.

A node is an itemset with the bitmap of its rows (its cover) and a list of entries: the columns that are frequent with
it. It is extended by its entries from the last to the first, and a child keeps the entries before its own. For closed
and maximal itemsets a child also keeps those after, to be checked but never added: an itemset that one of them always
accompanies is not closed, and nor is anything below it.
"""

from typing import NamedTuple

import numpy as np

from ...base.bits import ONE, ZERO, lowest_bit, popcount, signed
from ...base.jit import inline, inner, kernel
from ...base.lists import Lists
from ...base.views import list_at, nth, stretch
from ..bitmaps import (
    SCRATCH_WORDS,
    Merger,
    cleared_slots,
    count_both,
    intersect,
    lay_frame,
    merge_rows,
    transpose,
)
from ..families import LONGEST_FAMILY, MOST_OPTIONAL
from ..floors import Floor
from ..planning import UNBOUNDED, Kind, Shape, judged_by_supersets
from ..rows import ClassRows, width_of

# A node: its frame's start in the arena, columns and words; its cover's start; the arena's first free word; its first
# entry, number of entries and number still to be added; its length and count; the work done below it;
# and a mask of the places in its path that are optional.
_FRAME, _COLUMNS, _WORDS, _COVER, _FREE, _FIRST, _SIZE, _OPEN, _LENGTH, _COUNT, _WORK, _OPTIONAL = range(12)
_COLUMN, _ITEM, _BOTH = range(3)  # an entry: its column in the frame, its item, and its count with the node
PAUSED, FINISHED, NO_ROOM = range(3)
_WORK_PER_CALL = 1 << 27
_FEW_WORDS = 16


class Classes(NamedTuple):
    """Some classes. Their columns and runs of rows are listed by position in `items`."""

    items: np.ndarray
    counts: np.ndarray
    columns: Lists
    rows: ClassRows
    leading: int  # the items below this rank are those of `Goal.anchors`
    optional: int  # the items from this rank on may be the optional ones of a family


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
    def of(cls, columns: int, arena: int) -> "Stack":
        """An empty stack for classes of up to so many columns, with an arena of so many words."""
        depth = min(columns, 4096) + 3
        return cls(
            np.array([0, -1, 0]),
            np.empty((depth, _OPTIONAL + 1), np.int64),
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
def _least_count(floor: Floor, length: int) -> int:
    """As `Floor.count_for`, which a kernel cannot call."""
    return floor.least + (length > floor.length)


@inline
def _set_frame(node: np.ndarray, start: int, columns: int, words: int) -> None:
    node[_FRAME], node[_COLUMNS], node[_WORDS], node[_WORK] = start, columns, words, 0
    node[_COVER], node[_FREE] = start + columns * words, start + (columns + 2) * words


@inline
def _add_entry(entries: np.ndarray, at: int, column: int, item: int, both: int) -> int:
    """The place after the entry that it writes."""
    entries[at, _COLUMN], entries[at, _ITEM], entries[at, _BOTH] = column, item, both
    return at + 1


@inline
def _always_with(cover: np.ndarray, column: np.ndarray) -> bool:
    """Whether the column has every row of the cover."""
    word = 0
    while word < len(cover) and not cover[word] & ~column[word]:
        word += 1
    return word == len(cover)


@inner
def _load_class(classes: Classes, kind: Kind, stack: Stack, merger: Merger) -> bool:
    """Whether the next class's frame fits. It makes that, under a node whose one child is the class's item."""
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
        key_bits = commoner if kind == Kind.CLOSED else len(columns)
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
    node[_OPTIONAL] = 0
    stack.state[0], stack.state[1], stack.state[2] = position + 1, 0, 0
    return words >= 0


@inner
def _descend(stack: Stack, depth: int, shape: Shape, floor: Floor, classes: Classes) -> bool:
    """Whether the next child of the node at `depth`, which it makes, is a result. A barren child has no `_OPEN`."""
    parent, node = stack.nodes[depth], stack.nodes[depth + 1]
    own = _start_child(stack, depth)
    length, commoner, leading = node[_LENGTH], own - parent[_FIRST], classes.leading
    if node[_COUNT] < _least_count(floor, length) or length + commoner < shape.minlen:
        return False
    if not judged_by_supersets(shape.kind) and (not commoner or length == shape.maxlen):  # a leaf needs no cover
        return length >= shape.minlen
    _make_cover(stack.arena, parent, node, stack.entries[own, _COLUMN])
    counting = _counts_checked_entries(parent, node, depth == 0, shape.kind == Kind.MAXIMAL and commoner > 1)
    if judged_by_supersets(shape.kind) and not counting and _always_with_a_checked_entry(stack, node, own):
        return False
    if not _list_entries(stack, depth, own, shape.kind, counting, _least_count(floor, length + 1), leading):
        return False
    if leading and not _leads_to_a_rule(stack, node, leading):
        node[_OPEN] = 0
        return False
    if shape.minlen <= length <= min(shape.maxlen, LONGEST_FAMILY) - node[_SIZE] and classes.optional < UNBOUNDED:
        _make_optional(stack, node, classes.optional)
    result = shape.kind != Kind.MAXIMAL or _is_maximal(stack, node, floor.least)
    if node[_LENGTH] >= shape.maxlen:
        node[_OPEN] = 0
    return result and shape.minlen <= node[_LENGTH] <= shape.maxlen


@inline
def _start_child(stack: Stack, depth: int) -> int:
    """The entry that the next child adds: its parent's last open one. The child gets no cover or entries yet."""
    parent, node = stack.nodes[depth], stack.nodes[depth + 1]
    own = parent[_FIRST] + parent[_OPEN] - 1
    parent[_OPEN] = parent[_OPEN] - 1 if depth else 0
    node[_FRAME], node[_COLUMNS], node[_WORDS] = parent[_FRAME], parent[_COLUMNS], parent[_WORDS]
    node[_COVER], node[_FREE] = parent[_FREE], parent[_FREE] + parent[_WORDS]
    node[_FIRST], node[_SIZE], node[_OPEN], node[_WORK] = parent[_FIRST] + parent[_SIZE], 0, 0, 0
    node[_LENGTH], node[_COUNT] = parent[_LENGTH] + 1, stack.entries[own, _BOTH]
    stack.path[parent[_LENGTH]], node[_OPTIONAL] = stack.entries[own, _ITEM], parent[_OPTIONAL]
    return own


@inline
def _make_cover(arena: np.ndarray, parent: np.ndarray, node: np.ndarray, column: int) -> None:
    """Gives the node those of its parent's rows that have the column."""
    words = node[_WORDS]
    bitmap = stretch(arena, node[_FRAME] + column * words, words)
    intersect(stretch(arena, parent[_COVER], words), bitmap, stretch(arena, node[_COVER], words))


@inline
def _counts_checked_entries(parent: np.ndarray, node: np.ndarray, is_root: bool, may_grow_maximal: bool) -> bool:
    """Whether to count the entries that are only checked, or just to ask whether one is always with the node.

    Counting shortens the list for the nodes below, but the question mostly ends at its first word. Every maximal
    itemset has to count the whole list, so there it pays wherever the node may have children.
    """
    return is_root or may_grow_maximal or node[_WORDS] <= _FEW_WORDS or 4 * node[_COUNT] < parent[_COUNT]


@inline
def _always_with_a_checked_entry(stack: Stack, node: np.ndarray, own: int) -> bool:
    """Whether an entry after the node's own is in all its rows, so that neither it nor anything below is closed."""
    entries, words, count = stack.entries, node[_WORDS], node[_COUNT]
    frame, cover = stretch(stack.arena, node[_FRAME], node[_COLUMNS] * words), stretch(stack.arena, node[_COVER], words)
    for entry in range(own + 1, node[_FIRST]):
        if entries[entry, _BOTH] >= count and _always_with(cover, nth(frame, words, entries[entry, _COLUMN])):
            return True
    return False


@inline
def _list_entries(stack: Stack, depth: int, own: int, kind: Kind, counting: bool, least: int, leading: int) -> bool:
    """Whether the child lives, once it has those of its parent's entries that reach `least` with it.

    Unless all itemsets are wanted, an entry that is always with it is not listed. If that entry may only be checked,
    the child dies. Otherwise a closed itemset takes it in, and a generator can never hold it. A
    leading item is always listed.
    """
    parent, node, entries = stack.nodes[depth], stack.nodes[depth + 1], stack.entries
    words, count, length = node[_WORDS], node[_COUNT], node[_LENGTH]
    cover = stretch(stack.arena, node[_COVER], words)
    frame = stretch(stack.arena, node[_FRAME], (node[_COLUMNS] + 2) * words)
    shifts, filled, passes = nth(frame, words, node[_COLUMNS] + 1), node[_FIRST], 1
    for entry in range(parent[_FIRST], node[_FIRST] if judged_by_supersets(kind) else own):
        column, item, both = entries[entry, _COLUMN], entries[entry, _ITEM], entries[entry, _BOTH]
        if entry == own:
            continue
        if entry < own or counting:
            both = count_both(cover, nth(frame, words, column), shifts)
            passes += 1
            if both == count and kind != Kind.ALL and item >= leading:
                if entry > own:
                    node[_OPEN], node[_WORK] = 0, passes * (words + 4)
                    return False
                if kind != Kind.GENERATORS:
                    stack.path[length] = item
                    length += 1
                continue
        if both >= least:
            filled = _add_entry(entries, filled, column, item, both)
            node[_OPEN] += entry < own
    node[_SIZE], node[_LENGTH], node[_WORK] = filled - node[_FIRST], length, passes * (words + 4)
    return True


@inline
def _make_optional(stack: Stack, node: np.ndarray, least_item: int) -> None:
    """Moves the entries that are always with the node into its path, so that nothing is searched below them."""
    entries, filled = stack.entries, node[_FIRST]
    for entry in range(node[_FIRST], node[_FIRST] + node[_SIZE]):
        column, item, both = entries[entry, _COLUMN], entries[entry, _ITEM], entries[entry, _BOTH]
        if both == node[_COUNT] and item >= least_item and popcount(node[_OPTIONAL]) < MOST_OPTIONAL:
            stack.path[node[_LENGTH]] = item
            node[_OPTIONAL], node[_LENGTH] = node[_OPTIONAL] | 1 << node[_LENGTH], node[_LENGTH] + 1
        else:
            filled = _add_entry(entries, filled, column, item, both)
    node[_SIZE] = node[_OPEN] = filled - node[_FIRST]


@inline
def _leads_to_a_rule(stack: Stack, node: np.ndarray, leading: int) -> bool:
    """Whether the node has a leading item or is frequent with one. Such an item is its last, or its first entry."""
    return stack.path[node[_LENGTH] - 1] < leading or (node[_SIZE] > 0 and stack.entries[node[_FIRST], _ITEM] < leading)


@inner
def _is_maximal(stack: Stack, node: np.ndarray, least: int) -> bool:
    """Whether the node is maximal, once it has taken all its open entries if it is frequent with them at once."""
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
def _repack(stack: Stack, kind: Kind, merger: Merger) -> None:
    """Gives the current node a frame of its own: only its rows, only the columns still needed, equal rows merged."""
    node = stack.nodes[stack.state[1]]
    words, columns = node[_WORDS], node[_SIZE] if judged_by_supersets(kind) else node[_OPEN]
    entries, frame = (
        stack.entries[node[_FIRST] : node[_FIRST] + columns],
        stretch(stack.arena, node[_FRAME], (node[_COLUMNS] + 2) * words),
    )
    cover, shifts = stretch(stack.arena, node[_COVER], words), nth(frame, words, node[_COLUMNS] + 1)
    width, key_bits, square = (
        width_of(columns),
        node[_OPEN] if kind == Kind.CLOSED else columns,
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
def _worth_repacking(node: np.ndarray, kind: Kind) -> bool:
    """Whether the work below a node has cost as much as repacking would. About as much again is still to come."""
    if node[_WORDS] <= _FEW_WORDS or node[_OPEN] < 3:
        return False
    width = width_of(node[_SIZE] if judged_by_supersets(kind) else node[_OPEN])
    return node[_WORK] > 400 * width * node[_WORDS] + 20 * min(node[_COUNT], 64 * node[_WORDS])


@kernel
def search(
    classes: Classes,
    shape: Shape,
    floor: Floor,
    stack: Stack,
    merger: Merger,
    found: Lists,
    counts: np.ndarray,
    optional: np.ndarray,
) -> tuple[int, int]:
    """Why it stopped, and the rows that it found. It goes on until the end, a full `found`, or a time to pause."""
    state, rows, work = stack.state, 0, 0
    found.offsets[0] = 0
    while rows < len(counts) and found.offsets[rows] + len(stack.path) <= len(found.codes) and work < _WORK_PER_CALL:
        depth = state[1]
        if depth < 0:
            if state[0] == len(classes.items):
                return FINISHED, rows
            if not _load_class(classes, shape.kind, stack, merger):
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
        if depth and _worth_repacking(node, shape.kind):
            work += node[_WORK]
            _repack(stack, shape.kind, merger)
        if (
            depth + 3 > len(stack.nodes)
            or node[_FIRST] + 2 * node[_SIZE] > len(stack.entries)
            or node[_FREE] + 2 * node[_WORDS] > len(stack.arena)
        ):
            return NO_ROOM, rows
        if _descend(stack, depth, shape, floor, classes):
            start = found.offsets[rows]
            for place in range(child[_LENGTH]):
                found.codes[start + place] = stack.path[place]
            found.offsets[rows + 1], counts[rows] = start + child[_LENGTH], child[_COUNT]
            optional[rows], rows = child[_OPTIONAL], rows + 1
        work += child[_WORK] + 32
        state[1] = depth + 1
    return PAUSED, rows
