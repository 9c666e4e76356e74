"""A block of text as rows: picking cells out of it by column."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...base.arrays import bytes_view, offsets_from, offsets_of, strings, text_array, true_at
from ...base.bits import ONE, ZERO, load_word, signed
from ...base.jit import kernel
from ...base.lists import DROPPED, Lists, copy_spans
from ...base.views import stretch
from ...base.vocabulary import Spans, Vocabulary
from ..rows import Rows
from .blocks import Block
from .tokens import Cells

_WIDE_SPACE_LEADS = (0xC2, 0xE1, 0xE2, 0xE3)  # the first bytes of white space beyond ASCII


@dataclass(frozen=True)
class Grid(Rows):
    """Records of text. One that is too short for a column has an empty cell there."""

    block: Block
    cells: Cells
    places: dict[str, int]

    def stacks(self, names: Sequence[str]) -> Iterable[tuple[list[int], pa.Array]]:
        own = [place for place, name in enumerate(names) if name not in self.constants]
        yield own, gathered(self.spans([self.places[names[place]] for place in own]))
        yield from (([place], self.column(name)) for place, name in enumerate(names) if name in self.constants)

    def holding(self, place: int, texts: Collection[str]) -> np.ndarray:
        """Which rows have one of these texts at a place, give or take white space. Two bytes rule most rows out."""
        data, starts, ends = self.spans([place])
        likely = np.zeros((256, 256), bool)
        likely[: ord(" ") + 1] = likely[list(_WIDE_SPACE_LEADS)] = True
        for text in texts:
            likely[tuple(text.encode()[:2])] = True
        openings = data.take(starts).astype(np.uint16) << 8 | data.take(starts + 1, mode="clip")
        flags = likely.take(openings) & (ends > starts)
        if flags.any():
            trimmed = pc.utf8_trim_whitespace(gathered(Spans(data, starts[flags], ends[flags])))
            flags[flags] = true_at(pc.is_in(trimmed, strings(list(texts))))
        return flags

    def filled_from(self, first: int) -> np.ndarray:
        """For every row of the block, how many cells from this place on hold more than white space."""
        rows, flags = Lists(self.cells.offsets, self.cells.spans.starts), _filled(self.cells.spans)
        if first:
            flags &= np.arange(len(flags)) >= (rows.offsets[:-1] + first).repeat(rows.lengths)
        return rows.lengths if flags.all() else rows.count_where(flags)

    def filled_at(self, places: Sequence[int]) -> np.ndarray:
        """Which rows hold more than white space at any of these places."""
        return _filled(self.spans(places)).reshape(len(places), len(self)).sum(axis=0) > 0

    def empty_cells(self, text: str) -> None:
        """Makes the block's cells that hold this text empty, in place."""
        wanted = Vocabulary(1)
        wanted.encode(Spans.of_text(strings([text])))
        np.copyto(self.cells.spans.ends, self.cells.spans.starts, where=wanted.find(self.cells.spans) == 0)

    def record(self, row: int) -> list[str]:
        """The cells of one row."""
        number = row if self.positions is None else self.positions[row]
        (data, starts, ends), cells = self.cells.spans, slice(*self.cells.offsets[number : number + 2])
        return [cell.strip() for cell in gathered(Spans(data, starts[cells], ends[cells])).to_pylist()]

    def cells_other_than(self, usual: bytes, names: Sequence[str]) -> tuple[Lists, pa.Array]:
        """Row by row, the filled cells that differ from a text of under 8 bytes, and their places among `names`."""
        places = [self.places[name] for name in names]
        codes = np.full(max(places) + 1, DROPPED)
        codes[places] = np.arange(len(places))
        found, starts, ends = (np.empty_like(self.cells.spans.starts) for _ in range(3))
        lists, data = Lists(np.zeros(len(self) + 1, np.uint32), found), self.cells.spans.data
        _pick_unusual(self.cells, self.numbers(), codes, bytes_view(usual), lists, Spans(data, starts, ends))
        return lists.trimmed(), gathered(Spans(data, starts[: lists.offsets[-1]], ends[: lists.offsets[-1]]))

    def locate(self, row: int) -> str:
        return self.block.locate(int(self.cells.spans.starts[self.cells.offsets[self.numbers()[row]]]))

    def _column(self, name: str) -> pa.Array:
        return gathered(self.spans([self.places[name]]))

    def spans(self, places: Sequence[int]) -> Spans:
        """The cells at these places, column by column."""
        spans = Spans(self.cells.spans.data, *np.empty((2, len(places) * len(self)), np.uint32))
        _pick_columns(self.cells, self.numbers(), np.array(places, np.int64), spans)
        return spans


@kernel
def _pick_columns(cells: Cells, rows: np.ndarray, places: np.ndarray, picked: Spans) -> None:
    """Writes the spans of these places in these rows, column by column. A missing cell is empty."""
    filled = ZERO
    for place in places:
        for row in rows:
            cell = np.uint64(cells.offsets[np.uint64(row)] + place)
            picked.starts[filled] = picked.ends[filled] = 0
            if cell < cells.offsets[np.uint64(row + 1)]:
                picked.starts[filled], picked.ends[filled] = cells.spans.starts[cell], cells.spans.ends[cell]
            filled += ONE


@kernel
def _pick_unusual(
    cells: Cells, rows: np.ndarray, codes: np.ndarray, usual: np.ndarray, lists: Lists, picked: Spans
) -> None:
    """`codes` is by place in the row, and `DROPPED` for the columns to pass over."""
    data, word, mask = cells.spans.data, load_word(usual, 0), ~(~ZERO << np.uint64(8 * len(usual)))
    filled = ZERO
    for position in range(len(rows)):
        first = signed(cells.offsets[rows[position]])
        width = min(signed(cells.offsets[rows[position] + 1]) - first, len(codes))
        starts, ends = stretch(cells.spans.starts, first, width), stretch(cells.spans.ends, first, width)
        for place in range(width):
            start, end = signed(starts[place]), signed(ends[place])
            if end - start == len(usual) and load_word(data, start) & mask == word:
                continue
            if end > start and codes[place] != DROPPED:
                lists.codes[filled], picked.starts[filled], picked.ends[filled] = codes[place], start, end
                filled += ONE
        lists.offsets[position + 1] = filled


def _filled(spans: Spans) -> np.ndarray:
    """Which cells hold more than white space. The tokenizer has removed that of ASCII."""
    data, starts, ends = spans
    flags = ends > starts
    if data.max(initial=0) >= min(_WIDE_SPACE_LEADS):
        unsure = np.flatnonzero(flags & np.isin(data[starts], _WIDE_SPACE_LEADS))
        trimmed = pc.utf8_trim_whitespace(gathered(Spans(data, starts[unsure], ends[unsure])))
        flags[unsure] = np.diff(offsets_of(trimmed)) > 0
    return flags


def gathered(spans: Spans) -> pa.Array:
    """The cells as an array of text."""
    offsets = offsets_from(spans.ends - spans.starts)
    data = np.empty(offsets[-1], np.uint8)
    copy_spans(spans.data, spans.starts, spans.ends, data)
    return text_array(offsets, data)
