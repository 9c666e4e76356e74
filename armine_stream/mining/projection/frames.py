"""The frames of a search: a class's first, and a smaller one for a branch that has earned it."""

import numpy as np

from ...base.bits import ONE, ZERO, lowest_bit, popcount, signed, transpose
from ...base.jit import inline, inner
from ...base.views import list_at, nth, stretch
from ..bitmaps import CACHED_SLOTS, WHOLE_ROW, Merger, cleared_slots, lay_frame, merge_rows
from ..planning import Kind, judged_by_supersets
from ..rows import span_of, width_of
from .stack import (
    COLUMN,
    COLUMNS,
    COUNT,
    COVER,
    FIRST,
    FRAME,
    FREE,
    LENGTH,
    OPEN,
    OPTIONAL,
    SIZE,
    UNOFFERED,
    WORDS,
    WORK,
    Classes,
    Stack,
    add_entry,
    set_frame,
)

FEW_WORDS = 16  # a frame this small is as quick as any


@inner
def load_class(classes: Classes, kind: Kind, stack: Stack, merger: Merger) -> bool:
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
        total += span_of(classes.rows, run)[1]
    if total:
        key_bits = commoner if kind == Kind.CLOSED else WHOLE_ROW
        slots = cleared_slots(merger, total // width, signed(CACHED_SLOTS))
        for run in runs:
            rows = stretch(classes.rows.words, *span_of(classes.rows, run))
            size = merge_rows(merger, slots, size, rows, stretch(classes.rows.weights, run, 1), width, key_bits)
    words = lay_frame(merger.rows, stretch(merger.weights, 0, size), len(columns), stack.arena, stack.scratch)
    node, count = stack.nodes[0], classes.counts[position]
    set_frame(node, 0, len(columns), words)
    node[FIRST], node[SIZE], node[OPEN], node[LENGTH], node[COUNT] = 0, len(columns) + 1, commoner + 1, 0, count
    for column in range(len(columns)):
        add_entry(stack.entries, column + (column >= commoner), column, columns[column], count)
    add_entry(stack.entries, commoner, len(columns), item, count)
    node[OPTIONAL], node[UNOFFERED] = 0, 0
    stack.state[0], stack.state[1], stack.state[2] = position + 1, 0, 0
    return words >= 0


@inner
def repack(stack: Stack, kind: Kind, merger: Merger) -> None:
    """Gives the current node a frame of its own: only its rows, only the columns still needed, equal rows merged."""
    node = stack.nodes[stack.state[1]]
    words, columns = node[WORDS], node[SIZE] if judged_by_supersets(kind) else node[OPEN]
    entries, frame = (
        stack.entries[node[FIRST] : node[FIRST] + columns],
        stretch(stack.arena, node[FRAME], (node[COLUMNS] + 2) * words),
    )
    cover, shifts = stretch(stack.arena, node[COVER], words), nth(frame, words, node[COLUMNS] + 1)
    width, key_bits, square = (
        width_of(columns),
        node[OPEN] if kind == Kind.CLOSED else WHOLE_ROW,
        stretch(stack.scratch, 0, 64),
    )
    node[WORK] = -node[WORK]  # if this comes to nothing, wait longer before the next try
    most = 0
    for word in cover:
        most += popcount(word)
    capacity = min(len(merger.weights), len(merger.rows) // width)
    if min(most, 1 << min(key_bits, columns, 40)) > capacity:
        return
    slots, size, weight = (
        cleared_slots(merger, min(most, capacity), signed(CACHED_SLOTS)),
        signed(0),
        stretch(stack.nodes[stack.state[1] + 1], 0, 1),
    )
    for word in range(words):
        staged = 0
        for part in range(width if cover[word] else 0):
            for place in range(64):
                entry = 64 * part + place
                square[place] = frame[entries[entry, COLUMN] * words + word] if entry < columns else ZERO
            transpose(square)
            rows, staged = cover[word], 0
            while rows:
                stack.staged[np.uint64(staged * width + part)] = square[np.uint64(lowest_bit(rows))]
                rows &= rows - ONE
                staged += 1
        if size + staged > capacity:
            return
        weight[0] = 1 << np.int64(shifts[word])
        size = merge_rows(merger, slots, size, stretch(stack.staged, 0, staged * width), weight, width, key_bits)
    room = stretch(stack.arena, node[FREE], min((len(stack.arena) - node[FREE]) // 3, (columns + 2) * (words * 3 // 4)))
    packed = lay_frame(merger.rows, stretch(merger.weights, 0, size), columns, room, stack.scratch)
    if packed > 0:
        set_frame(node, node[FREE], columns, packed)
        node[SIZE] = columns
        for entry in range(columns):
            entries[entry, COLUMN] = entry


@inline
def worth_repacking(node: np.ndarray, kind: Kind) -> bool:
    """Whether the work below a node has cost as much as repacking would. About as much again is still to come."""
    if node[WORDS] <= FEW_WORDS or node[OPEN] < 3:
        return False
    width = width_of(node[SIZE] if judged_by_supersets(kind) else node[OPEN])
    return node[WORK] > 400 * width * node[WORDS] + 20 * min(node[COUNT], 64 * node[WORDS])
