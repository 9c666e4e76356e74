"""From a piece's rows to its chunk: --derive, --where, the layout, --fold-case, --exclude and --max-basket."""

import json
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...base.arrays import to_arrow
from ...base.lists import DROPPED, Lists
from ...errors import InputError
from ...options import Reading
from ...runtime.activity import record, skip
from ...runtime.budget import LONGEST_BASKET
from ...runtime.workers import Split
from ...storage.urls import reading_errors
from ..chunk import FIRST_BASKET, Chunk
from ..rows import Rows
from ..values import encode, folded, parse_items, plain_type, recode, restore, shown, typed_in
from .layouts import Layout, Long, Wide

if TYPE_CHECKING:
    from .sql.query import Query

_ITEMS_SHOWN = 20


@dataclass(frozen=True)
class Decoder:
    """What the rows of one input mean."""

    layout: Layout
    query: "Query | None" = None
    keyed: bool = False
    fold_case: bool = False
    check: Callable[[Lists, pa.Array, Rows], None] | None = None  # raises if some baskets contradict the guess

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads."""
        return self.query.columns if self.query else self.layout.columns

    def __call__(self, rows: Rows) -> Chunk | pa.RecordBatch:
        """The rows' baskets, or of a long table their keys and items."""
        folding = self.fold_case and self.layout.item_type == pa.string()
        with reading_errors(rows.origin):
            rows = self.query(rows) if self.query else rows
            if isinstance(self.layout, Long):
                entries = self.layout.entries(rows)
                return _with_folded_items(entries) if folding else entries
            assert isinstance(self.layout, Wide)
            lists, values, rows = self.layout.baskets(rows)
        lists = lists.without_dropped()
        if self.check:
            self.check(lists, values, rows)
        if folding and len(values):
            codes, values = recode(lists.codes, folded(values))
            lists = Lists(lists.offsets, codes)
        return Chunk(lists, values, to_arrow(rows.numbers()), rows.total) if self.keyed else Chunk(lists, values)


def _with_folded_items(entries: pa.RecordBatch) -> pa.RecordBatch:
    codes, values = encode(entries["item"])
    items = folded(values).take(to_arrow(codes, codes != DROPPED))
    return entries.set_column(entries.schema.get_field_index("item"), "item", items)


@dataclass(frozen=True)
class Shaper:
    """What is done to whole baskets, of any input."""

    item_type: pa.DataType
    excluded: dict[str, pa.Array] = field(default_factory=dict)  # by the text that was typed
    max_basket: int | None = None

    @classmethod
    def of(cls, reading: Reading, item_type: pa.DataType) -> "Shaper":
        items = parse_items(typed_in(reading.exclude, item_type, reading.fold_case), item_type)
        excluded = {text: item for text, item in zip(reading.exclude, items, strict=True) if item is not None}
        return cls(item_type, excluded, reading.max_basket)

    def __call__(self, chunk: Chunk) -> Chunk:
        """The chunk without the excluded items, and without the baskets that are then too long."""
        lists, values = chunk.baskets, chunk.values if len(chunk.values) else pa.nulls(0, plain_type(self.item_type))
        longest = min(self.max_basket or LONGEST_BASKET, LONGEST_BASKET)
        if not self.excluded and (len(lists.codes) <= longest or lists.lengths.max() <= longest):
            return chunk._replace(baskets=lists, values=values)
        new_codes = np.arange(len(values), dtype=np.uint32)
        if self.excluded:
            self._exclude(lists, values, new_codes)
        chunk = chunk._replace(baskets=lists.recoded(new_codes), values=values)  # which also drops repeats
        kept = np.flatnonzero(chunk.baskets.lengths <= (self.max_basket or len(lists.codes)))
        if len(kept) < lists.rows:
            skip("baskets over --max-basket", lists.rows - len(kept))
            chunk = chunk.take(kept)
        if chunk.baskets.lengths.max(initial=0) > LONGEST_BASKET:
            raise too_long()
        return chunk

    def note_first(self, chunk: Chunk, place: tuple[int, int]) -> None:
        """Offers a chunk's first basket to the summary, which shows the one with the least place."""
        codes = pc.unique(to_arrow(chunk.baskets.slice(slice(0, 1)).codes[: _ITEMS_SHOWN**3]))
        items = shown(restore(chunk.values.take(codes[:_ITEMS_SHOWN]), self.item_type))
        record(FIRST_BASKET + json.dumps([place, items + ["..."] * (len(codes) > len(items))]), 1)

    def _exclude(self, lists: Lists, values: pa.Array, new_codes: np.ndarray) -> None:
        """Gives the excluded items `DROPPED` as their new code, and counts them."""
        places = pc.index_in(pa.concat_arrays(list(self.excluded.values())), values).to_pylist()
        occurrences = np.bincount(lists.codes, minlength=len(values))
        for text, code in zip(self.excluded, places, strict=True):
            if code is not None:
                new_codes[code] = DROPPED
                skip(exclusion(text), int(occurrences[code]))


@dataclass(frozen=True)
class Placed:
    """A split whose pieces come with their place in the whole source: the split's number, and their own."""

    split: Split
    number: int

    @property
    def size(self) -> int:
        return self.split.size

    @property
    def local(self) -> bool:
        return getattr(self.split, "local", False)

    @property
    def pinned(self) -> bool:
        return getattr(self.split, "pinned", False)

    def pieces(self) -> Generator[Callable[[], tuple[tuple[int, int], Any]], None, None]:
        for count, piece in enumerate(self.split.pieces()):
            yield partial(_placed, (self.number, count), piece)


def _placed(place: tuple[int, int], piece: Callable[[], Any]) -> tuple[tuple[int, int], Any]:
    return place, piece()


@dataclass
class Shaping:
    """Converts the pieces of `Placed` splits to shaped chunks, and notes the earliest basket that it meets."""

    shaper: Shaper
    earliest: tuple[int, int] | None = None

    def __call__(self, piece: tuple[tuple[int, int], Chunk]) -> Chunk:
        place, chunk = piece[0], self.shaper(piece[1])
        if chunk.baskets.rows and (self.earliest is None or place <= self.earliest):
            self.earliest = place
            self.shaper.note_first(chunk, place)
        return chunk


def exclusion(text: str) -> str:
    """The reason under which an excluded item's occurrences are counted."""
    return f"items excluded as {text!r}"


def too_long() -> InputError:
    return InputError(
        f"a basket has more than {LONGEST_BASKET:,} items; check the layout, or skip such baskets with --max-basket N"
    )
