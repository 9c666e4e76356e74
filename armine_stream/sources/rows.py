"""Rows with named columns, from Arrow batches or from text, and what is known of them before a scan."""

import difflib
import unicodedata
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import bytes_view, offsets_from, string, text_array, to_arrow, true_at
from ..base.bits import ONE, ZERO, load_word, signed
from ..base.jit import kernel
from ..base.lists import DROPPED, Lists, copy_spans
from ..base.views import stretch
from ..base.vocabulary import Spans
from ..errors import InputError
from .tokens import Cells


@dataclass(frozen=True)
class Rows(ABC):
    """The rows of one piece, or those of them that are at `positions`."""

    origin: str
    constants: dict[str, str]  # partition columns
    total: int
    positions: np.ndarray | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return self.total if self.positions is None else len(self.positions)

    def numbers(self) -> np.ndarray:
        return np.arange(self.total) if self.positions is None else self.positions

    def only(self, flags: np.ndarray) -> Self:
        return self if flags.all() else replace(self, positions=self.numbers()[flags])

    def column(self, name: str) -> pa.Array:
        return pa.repeat(string(self.constants[name]), len(self)) if name in self.constants else self._column(name)

    def stacks(self, names: Sequence[str]) -> Iterable[tuple[list[int], pa.Array]]:
        """Columns of one type end to end, so that a wide table takes few calls, with their places among `names`."""
        alike: defaultdict[pa.DataType, dict[int, pa.Array]] = defaultdict(dict)
        for place, column in enumerate(map(self.column, names)):
            column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
            alike[column.type][place] = column
        return [(list(columns), pa.concat_arrays(list(columns.values()))) for columns in alike.values()]

    def locate(self, row: int) -> str:
        """Where a row is, for a message."""
        return self.origin

    @abstractmethod
    def _column(self, name: str) -> pa.Array: ...


@dataclass(frozen=True)
class Batch(Rows):
    batch: pa.RecordBatch

    @classmethod
    def of(cls, origin: str, constants: dict[str, str], batch: pa.RecordBatch) -> "Batch":
        return cls(origin, constants, batch.num_rows, batch)

    def _column(self, name: str) -> pa.Array:
        column = self.batch.column(name)
        return column if self.positions is None else column.take(to_arrow(self.positions))


@dataclass(frozen=True)
class Block:
    """Whole records of text."""

    data: bytes
    line: int
    origin: str

    def locate(self, position: int) -> str:
        line = self.line + self.data.count(b"\n", 0, position)
        return f"line {line} of {self.origin}"


@dataclass(frozen=True)
class Grid(Rows):
    """Records of text. One that is too short for a column has an empty cell there."""

    block: Block
    cells: Cells
    places: dict[str, int]

    def stacks(self, names: Sequence[str]) -> Iterable[tuple[list[int], pa.Array]]:
        own = [place for place, name in enumerate(names) if name not in self.constants]
        yield own, gathered(self._spans([self.places[names[place]] for place in own]))
        yield from (([place], self.column(name)) for place, name in enumerate(names) if name in self.constants)

    def holding(self, name: str, text: str) -> np.ndarray:
        """Which rows have this text in a column, give or take white space."""
        data, starts, ends = self._spans([self.places[name]])
        firsts = data.take(starts)
        flags = (ends > starts) & ((firsts == text.encode()[0]) | (firsts <= ord(" ")) | (firsts > 127))
        trimmed = pc.utf8_trim_whitespace(gathered(Spans(data, starts[flags], ends[flags])))
        flags[flags] = true_at(pc.equal(trimmed, string(text)))
        return flags

    def first_cells(self, most: int) -> list[str]:
        data, starts, ends = self.cells.spans
        return gathered(Spans(data, starts[:most], ends[:most])).to_pylist()

    def cells_other_than(self, usual: bytes, names: Sequence[str]) -> tuple[Lists, pa.Array]:
        """Row by row, the filled cells that differ from a text of under 8 bytes, and their places among `names`."""
        places = [self.places[name] for name in names]
        codes = np.full(max(places) + 1, DROPPED)
        codes[places] = np.arange(len(places))
        found, starts, ends = np.empty((3, len(self.cells.spans.starts)), np.uint32)
        lists, data = Lists(np.zeros(len(self) + 1, np.uint32), found), self.cells.spans.data
        _pick_unusual(self.cells, self.numbers(), codes, bytes_view(usual), lists, Spans(data, starts, ends))
        return lists.trimmed(), gathered(Spans(data, starts[: lists.offsets[-1]], ends[: lists.offsets[-1]]))

    def locate(self, row: int) -> str:
        return self.block.locate(int(self.cells.spans.starts[self.cells.offsets[self.numbers()[row]]]))

    def _column(self, name: str) -> pa.Array:
        return gathered(self._spans([self.places[name]]))

    def _spans(self, places: list[int]) -> Spans:
        spans = Spans(self.cells.spans.data, *np.empty((2, len(places) * len(self)), np.uint32))
        _pick_columns(self.cells, self.numbers(), np.array(places, np.int64), spans)
        return spans


@kernel
def _pick_columns(cells: Cells, rows: np.ndarray, places: np.ndarray, picked: Spans) -> None:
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


def gathered(spans: Spans) -> pa.Array:
    offsets = offsets_from(spans.ends - spans.starts)
    data = np.empty(offsets[-1], np.uint8)
    copy_spans(spans.data, spans.starts, spans.ends, data)
    return text_array(offsets, data)


def folded(name: str) -> str:
    """A column's name without the differences of case and spacing that people do not see as differences."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


@dataclass
class Header:
    """The columns of one input."""

    origin: str
    schema: pa.Schema
    peek: Callable[[list[str]], pa.RecordBatch]  # the first rows of at least these columns
    partitions: dict[str, str] = field(default_factory=dict)
    index: Sequence[str] = ()  # columns that only number or name the rows
    text: bool = False  # whether the names are a line of text, which might be data

    @cached_property
    def constants(self) -> dict[str, str]:
        return {name: value for name, value in self.partitions.items() if name not in self.schema.names}

    @cached_property
    def names(self) -> list[str]:
        return [*self.schema.names, *self.constants]

    def type_of(self, name: str) -> pa.DataType:
        if name in self.constants:
            return pa.string()
        if self.schema.get_field_index(name) < 0:
            remedy = ", or give --no-header if its first line is data" if self.text else ""
            raise InputError(f"{self.origin} has several columns named {name!r}; rename all but one{remedy}")
        return self.schema.field(name).type

    def stored(self, names: Iterable[str]) -> list[str]:
        return [name for name in dict.fromkeys(names) if name not in self.constants]

    def sample(self, names: Iterable[str]) -> Rows:
        return Batch.of(self.origin, self.constants, self.peek(self.stored(names)))

    def find(self, name: str, flag: str) -> str:
        """The column that the user means."""
        found = [name] if name in self.names else [each for each in self.names if folded(each) == folded(name)]
        if len(found) == 1:
            return found[0]
        close = found or difflib.get_close_matches(name, self.names, 1)
        hint = f" (did you mean {' or '.join(map(repr, close))}?)" if close else ""
        raise InputError(f"{self.origin} has no column {name!r} for {flag}{hint}; its columns are {listed(self.names)}")


def listed(names: Sequence[str], most: int = 40) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown or "none"
