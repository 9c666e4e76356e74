"""Finishing projected classes in memory: depth first over bitmaps, pruned by true counts.

A node is an itemset with the bitmap of its rows (its cover) and a list of entries: the columns that are frequent with
it. It is extended by its entries from the last to the first, and a child keeps the entries before its own. For closed
and maximal itemsets a child also keeps those after, to be checked but never added: an itemset that one of them always
accompanies is not closed, and nor is anything below it.
"""

import numpy as np

from ...base.bits import popcount, signed
from ...base.jit import inline, inner, kernel
from ...base.views import nth, stretch
from ..bitmaps import Merger, count_both, intersect
from ..families import LONGEST_FAMILY, MOST_OPTIONAL
from ..floors import Floor
from ..planning import UNBOUNDED, Kind, Shape, judged_by_supersets
from ..ranking import are_relatives
from .frames import FEW_WORDS, load_class, repack, worth_repacking
from .stack import (
    BOTH,
    COLUMN,
    COLUMNS,
    COUNT,
    COVER,
    FIRST,
    FRAME,
    FREE,
    ITEM,
    LENGTH,
    OPEN,
    OPTIONAL,
    SIZE,
    UNOFFERED,
    WORDS,
    WORK,
    Classes,
    Found,
    Stack,
    add_entry,
    add_row,
)

PAUSED, FINISHED, NO_ROOM = range(3)
_WORK_PER_CALL = 1 << 27


@inline
def _least_count(floor: Floor, length: int) -> int:
    """As `Floor.count_for`, which a kernel cannot call."""
    return floor.least + (length > floor.length)


@inline
def _always_with(cover: np.ndarray, column: np.ndarray) -> bool:
    """Whether the column has every row of the cover."""
    word = 0
    while word < len(cover) and not cover[word] & ~column[word]:
        word += 1
    return word == len(cover)


@inner
def _descend(stack: Stack, depth: int, shape: Shape, floor: Floor, classes: Classes) -> bool:
    """Whether the next child of the node at `depth`, which it makes, is a result. A barren child has no `OPEN`."""
    parent, node = stack.nodes[depth], stack.nodes[depth + 1]
    own = _start_child(stack, depth)
    length, commoner, leading = node[LENGTH], own - parent[FIRST], classes.leading
    if node[COUNT] < _least_count(floor, length) or length + commoner < shape.minlen:
        return False
    if not judged_by_supersets(shape.kind) and (not commoner or length == shape.maxlen):  # a leaf needs no cover
        return length >= shape.minlen
    _make_cover(stack.arena, parent, node, stack.entries[own, COLUMN])
    # A maximal itemset has to count the whole list, so that pays wherever the node may have children.
    needs_all = shape.kind == Kind.ANTECEDENTS or (shape.kind == Kind.MAXIMAL and commoner > 1)
    counting = needs_all or _counts_checked_entries(parent, node, depth == 0)
    if judged_by_supersets(shape.kind) and not counting and _always_with_a_checked_entry(stack, node, own):
        return False
    if not _list_entries(stack, depth, own, shape.kind, counting, _least_count(floor, length + 1), classes):
        return False
    if leading and not _leads_to_a_rule(stack, node, leading):
        node[OPEN] = 0
        return False
    if shape.minlen <= length <= min(shape.maxlen, LONGEST_FAMILY) - node[SIZE] and classes.optional < UNBOUNDED:
        _make_optional(stack, node, classes.optional)
    result = shape.kind != Kind.MAXIMAL or _is_maximal(stack, node, floor.least)
    if node[LENGTH] >= shape.maxlen:
        node[OPEN] = 0
    if shape.kind == Kind.ANTECEDENTS:
        node[UNOFFERED] = node[SIZE]
        return False
    return result and shape.minlen <= node[LENGTH] <= shape.maxlen


@inline
def _start_child(stack: Stack, depth: int) -> int:
    """The entry that the next child adds: its parent's last open one. The child gets no cover or entries yet."""
    parent, node = stack.nodes[depth], stack.nodes[depth + 1]
    own = parent[FIRST] + parent[OPEN] - 1
    parent[OPEN] = parent[OPEN] - 1 if depth else 0
    node[FRAME], node[COLUMNS], node[WORDS] = parent[FRAME], parent[COLUMNS], parent[WORDS]
    node[COVER], node[FREE] = parent[FREE], parent[FREE] + parent[WORDS]
    node[FIRST], node[SIZE], node[OPEN], node[WORK] = parent[FIRST] + parent[SIZE], 0, 0, 0
    node[LENGTH], node[COUNT] = parent[LENGTH] + 1, stack.entries[own, BOTH]
    node[UNOFFERED] = 0
    stack.path[parent[LENGTH]], node[OPTIONAL] = stack.entries[own, ITEM], parent[OPTIONAL]
    return own


@inline
def _make_cover(arena: np.ndarray, parent: np.ndarray, node: np.ndarray, column: int) -> None:
    """Gives the node those of its parent's rows that have the column."""
    words = node[WORDS]
    bitmap = stretch(arena, node[FRAME] + column * words, words)
    intersect(stretch(arena, parent[COVER], words), bitmap, stretch(arena, node[COVER], words))


@inline
def _counts_checked_entries(parent: np.ndarray, node: np.ndarray, is_root: bool) -> bool:
    """Whether to count the entries that are only checked, or just to ask whether one is always with the node.

    Counting shortens the list for the nodes below, but the question mostly ends at its first word.
    """
    return is_root or node[WORDS] <= FEW_WORDS or 4 * node[COUNT] < parent[COUNT]


@inline
def _always_with_a_checked_entry(stack: Stack, node: np.ndarray, own: int) -> bool:
    """Whether an entry after the node's own is in all its rows, so that neither it nor anything below is closed."""
    entries, words, count = stack.entries, node[WORDS], node[COUNT]
    frame, cover = stretch(stack.arena, node[FRAME], node[COLUMNS] * words), stretch(stack.arena, node[COVER], words)
    for entry in range(own + 1, node[FIRST]):
        if entries[entry, BOTH] >= count and _always_with(cover, nth(frame, words, entries[entry, COLUMN])):
            return True
    return False


@inline
def _list_entries(stack: Stack, depth: int, own: int, kind: Kind, counting: bool, least: int, classes: Classes) -> bool:
    """Whether the child lives, once it has those of its parent's entries that reach `least` with it.

    Unless all itemsets or rules are wanted, an entry that is always with it is not listed. If that entry may only be
    checked, the child dies. Otherwise a closed itemset takes it in, and a generator can never hold it. A leading
    item is always listed.
    """
    parent, node, entries = stack.nodes[depth], stack.nodes[depth + 1], stack.entries
    words, count, length = node[WORDS], node[COUNT], node[LENGTH]
    cover = stretch(stack.arena, node[COVER], words)
    frame = stretch(stack.arena, node[FRAME], (node[COLUMNS] + 2) * words)
    shifts, filled, passes = nth(frame, words, node[COLUMNS] + 1), node[FIRST], 1
    for entry in range(parent[FIRST], node[FIRST] if judged_by_supersets(kind) else own):
        column, item, both = entries[entry, COLUMN], entries[entry, ITEM], entries[entry, BOTH]
        if entry == own or are_relatives(classes.ancestors, item, entries[own, ITEM]):
            continue
        if entry < own or counting:
            both = count_both(cover, nth(frame, words, column), shifts)
            passes += 1
            if both == count and kind not in (Kind.ALL, Kind.ANTECEDENTS) and item >= classes.leading:
                if entry > own:
                    node[OPEN], node[WORK] = 0, passes * (words + 4)
                    return False
                if kind != Kind.GENERATORS:
                    stack.path[length] = item
                    length += 1
                continue
        if both >= least:
            filled = add_entry(entries, filled, column, item, both)
            node[OPEN] += entry < own
    node[SIZE], node[LENGTH], node[WORK] = filled - node[FIRST], length, passes * (words + 4)
    return True


@inline
def _make_optional(stack: Stack, node: np.ndarray, least_item: int) -> None:
    """Moves the entries that are always with the node into its path, so that nothing is searched below them."""
    entries, filled = stack.entries, node[FIRST]
    for entry in range(node[FIRST], node[FIRST] + node[SIZE]):
        column, item, both = entries[entry, COLUMN], entries[entry, ITEM], entries[entry, BOTH]
        if both == node[COUNT] and item >= least_item and popcount(node[OPTIONAL]) < MOST_OPTIONAL:
            stack.path[node[LENGTH]] = item
            node[OPTIONAL], node[LENGTH] = node[OPTIONAL] | 1 << node[LENGTH], node[LENGTH] + 1
        else:
            filled = add_entry(entries, filled, column, item, both)
    node[SIZE] = node[OPEN] = filled - node[FIRST]


@inline
def _offer_consequent(stack: Stack, node: np.ndarray, minconf: float, found: Found, rows: int) -> int:
    """The rows found, with the rule from the node to its next entry if that is confident.

    An entry that is always with the node then leaves the list: below it is neither a generator nor a better rule.
    """
    node[UNOFFERED] -= 1
    entries, entry = stack.entries, node[FIRST] + node[UNOFFERED]
    stack.path[node[LENGTH]], both = entries[entry, ITEM], entries[entry, BOTH]
    if both == node[COUNT]:
        node[SIZE], node[OPEN] = node[SIZE] - 1, node[OPEN] - (node[UNOFFERED] < node[OPEN])
        for later in range(entry + 1, node[FIRST] + node[SIZE] + 1):
            add_entry(entries, later - 1, entries[later, COLUMN], entries[later, ITEM], entries[later, BOTH])
    found.left[rows] = node[COUNT]
    return (
        add_row(found, rows, stretch(stack.path, 0, node[LENGTH] + 1), both) if both >= minconf * node[COUNT] else rows
    )


@inline
def _leads_to_a_rule(stack: Stack, node: np.ndarray, leading: int) -> bool:
    """Whether the node has a leading item or is frequent with one. Such an item is its last, or its first entry."""
    return stack.path[node[LENGTH] - 1] < leading or (node[SIZE] > 0 and stack.entries[node[FIRST], ITEM] < leading)


@inner
def _is_maximal(stack: Stack, node: np.ndarray, least: int) -> bool:
    """Whether the node is maximal, once it has taken all its open entries if it is frequent with them at once."""
    words, entries = node[WORDS], stack.entries[node[FIRST] : node[FIRST] + node[SIZE]]
    frame = stretch(stack.arena, node[FRAME], (node[COLUMNS] + 2) * words)
    shifts = nth(frame, words, node[COLUMNS] + 1)
    cover, count = stretch(stack.arena, node[COVER], words), node[COUNT]
    for entry in range(node[SIZE]):
        column = nth(frame, words, entries[entry, COLUMN])
        both = count_both(cover, column, shifts)
        node[WORK] += words + 4
        if entry >= node[OPEN]:
            if both >= least:
                node[OPEN] = 0
                return False
        elif both < least:
            return False
        else:
            narrowed = stretch(stack.arena, node[FREE], words)
            intersect(cover, column, narrowed)
            cover, count = narrowed, both
            stack.path[node[LENGTH] + entry] = entries[entry, ITEM]
    node[LENGTH], node[OPEN], node[COUNT] = node[LENGTH] + node[OPEN], 0, count
    return True


@kernel
def search(classes: Classes, shape: Shape, floor: Floor, stack: Stack, merger: Merger, found: Found) -> tuple[int, int]:
    """Why it stopped, and the rows that it found. It goes on until the end, a full `found`, or a time to pause."""
    state, rows, work, room = stack.state, signed(0), 0, len(found.items.codes) - len(stack.path)
    while rows < len(found.counts) and found.items.offsets[rows] <= room and work < _WORK_PER_CALL:
        depth = state[1]
        if depth < 0:
            if state[0] == len(classes.items):
                return FINISHED, rows
            if not load_class(classes, shape.kind, stack, merger):
                return NO_ROOM, rows
            work += 2000 * stack.nodes[0, WORDS]
            continue
        node, child = stack.nodes[depth], stack.nodes[depth + 1]
        if node[UNOFFERED]:
            rows = _offer_consequent(stack, node, shape.minconf, found, rows)
            continue
        if not node[OPEN]:
            state[1] = depth - 1
            if depth and stack.nodes[depth - 1, FRAME] == node[FRAME]:
                stack.nodes[depth - 1, WORK] += abs(node[WORK])
            elif depth:
                stack.nodes[depth - 1, WORK] += 2000 * stack.nodes[depth - 1, WORDS]
            continue
        if depth and worth_repacking(node, shape.kind):
            work += node[WORK]
            repack(stack, shape.kind, merger)
        if (
            depth + 3 > len(stack.nodes)
            or node[FIRST] + 2 * node[SIZE] > len(stack.entries)
            or node[FREE] + 2 * node[WORDS] > len(stack.arena)
        ):
            return NO_ROOM, rows
        if _descend(stack, depth, shape, Floor(max(floor.least, classes.least[state[0] - 1]), floor.length), classes):
            found.optional[rows] = child[OPTIONAL]
            rows = add_row(found, rows, stretch(stack.path, 0, child[LENGTH]), child[COUNT])
        work += child[WORK] + 32
        state[1] = depth + 1
    return PAUSED, rows
