"""From a piece's rows to its chunk: --derive, --where, the layout, --fold-case, --exclude and --max-basket."""

import json
from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...base.arrays import batch_of, list_array, to_arrow, true_at
from ...base.lists import DROPPED, Lists
from ...errors import InputError
from ...options import Reading
from ...runtime.activity import record, skip
from ...runtime.budget import LONGEST_BASKET
from ...runtime.workers import Split
from ...storage.urls import reading_errors
from ..chunk import FIRST_BASKET, Chunk
from ..rows import Batch, Rows
from ..values import as_text, encode, folded, is_list, parse_items, plain_type, recode, restore, shown, typed_in
from .binning import Binner
from .carrying import TARGET, Carrier
from .catalog import Catalog
from .layouts import Layout, Long, Wide
lazy from .sql.screening import Screen

if TYPE_CHECKING:  # a dataclass would load a lazy import that its fields name
    from .sql.query import Query

FAILING_ROWS = "rows that fail --where"
_ITEMS_SHOWN = 20


@dataclass(frozen=True)
class Decoder:
    """What the rows of one input mean."""

    layout: Layout
    query: Query | None = None
    keyed: bool = False
    fold_case: bool = False
    check: Callable[[Lists, pa.Array, Rows], None] | None = None  # raises if some baskets contradict the guess
    carrier: Carrier = field(default_factory=Carrier)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads."""
        return self.query.columns if self.query else tuple(dict.fromkeys([*self.layout.columns, *self.carrier.columns]))

    @property
    def screen(self) -> Screen | None:
        """What can rule rows out unread. None where rows are numbered, since all must then be counted."""
        if not (self.query and self.query.condition) or (self.keyed and not isinstance(self.layout, Long)):
            return None
        return Screen(self.query)

    @property
    def is_plain(self) -> bool:
        """Whether it takes every row, and only for its layout's columns."""
        return not (self.query or self.carrier.columns)

    def __call__(self, rows: Rows) -> Chunk | pa.RecordBatch:
        """The rows' baskets, or of a long table their keys and items."""
        folding = self.fold_case and self.layout.item_type == pa.string()
        with reading_errors(rows.origin):
            rows = self.query(rows) if self.query else rows
            if isinstance(self.layout, Long):
                entries = self._without_target(self.layout.entries(rows, self.carrier(rows)))
                return _with_folded_items(entries) if folding else entries
            assert isinstance(self.layout, Wide)
            lists, values, rows = self.layout.baskets(rows)
            carried = self.carrier(rows)
        lists = lists.without_dropped()
        if self.query and self.query.target and list(self.layout.columns) == self.query.target.columns:
            lists = lists.keep(~self._meet_target(values, rows)[lists.codes])
        if self.check:
            self.check(lists, values, rows)
        if folding and len(values):
            codes, values = recode(lists.codes, folded(values))
            lists = Lists(lists.offsets, codes)
        chunk = Chunk(lists, values, carried=carried)
        return chunk._replace(keys=to_arrow(rows.numbers()), rows=rows.total) if self.keyed else chunk

    def _meet_target(self, values: pa.Array, rows: Rows) -> np.ndarray:
        """Which items would meet a target that is about their column, if each were alone in its list."""
        assert self.query and self.query.target
        name, alone = self.layout.columns[0], restore(values, self.layout.item_type)
        if is_list(rows.column(name).type):
            alone = list_array(np.arange(len(alone) + 1, dtype=np.uint32), alone)
        return true_at(self.query.target.values(Batch.of(rows.origin, {}, batch_of(**{name: alone}))))

    def _without_target(self, entries: pa.RecordBatch) -> pa.RecordBatch:
        """A long table's entries. If the target is about the items, those that meet it are none."""
        assert isinstance(self.layout, Long)
        target = self.query and self.query.target
        if not target or set(target.columns).isdisjoint(self.layout.columns[len(self.layout.key_types) :]):
            return entries
        others = entries["item"].take(to_arrow(np.arange(entries.num_rows), ~true_at(entries[TARGET])))
        return entries.set_column(entries.schema.get_field_index("item"), "item", others)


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
    binner: Binner = field(default_factory=Binner)
    fold_case: bool = False
    read_type: pa.DataType | None = None  # of the items as they were read, if they are to become text
    catalog: Catalog | None = None

    @classmethod
    def of(cls, reading: Reading, read_type: pa.DataType, binner: Binner, catalog: Catalog | None) -> Shaper:
        item_type = pa.string() if reading.target is not None or (catalog and catalog.changes_items) else read_type
        items = parse_items(typed_in(reading.exclude, item_type, reading.fold_case), item_type)
        excluded = {text: item for text, item in zip(reading.exclude, items, strict=True) if item is not None}
        return cls(
            item_type,
            excluded,
            reading.max_basket,
            binner,
            reading.fold_case,
            None if read_type == item_type else read_type,
            catalog,
        )

    def __call__(self, chunk: Chunk) -> Chunk:
        """The chunk with the items of its bins and its catalog, and without what is excluded or too long."""
        if not len(chunk.values):
            chunk = chunk._replace(values=pa.nulls(0, plain_type(self.item_type)))
        elif self.read_type:
            chunk = chunk._replace(values=as_text(chunk.values, self.read_type))
        chunk = self.with_more(chunk, self.binner.items(chunk))
        if self.catalog is None:
            return chunk
        return replace(self, max_basket=None).with_more(self.catalog.apply(chunk, self.item_type), [])

    def spelled(self, names: pa.Array) -> pa.Array:
        """The items that some names of our own making stand for."""
        return folded(names) if self.fold_case else names

    def with_more(self, chunk: Chunk, added: list[tuple[Lists, pa.Array]]) -> Chunk:
        """The chunk with more items, without the excluded ones, and without the baskets that are then too long."""
        chunk = chunk.plus([(lists, self.spelled(names)) for lists, names in added])
        lists, values = chunk.baskets, chunk.values
        longest = min(self.max_basket or LONGEST_BASKET, LONGEST_BASKET)
        if not self.excluded and (len(lists.codes) <= longest or lists.lengths.max() <= longest):
            return chunk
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

    def note_first(self, chunk: Chunk) -> None:
        """Offers a chunk's first basket to the summary, which shows the one with the least place."""
        codes = pc.unique(to_arrow(chunk.baskets.slice(slice(0, 1)).codes[: _ITEMS_SHOWN**3]))
        items = shown(restore(chunk.values.take(codes[:_ITEMS_SHOWN]), self.item_type))
        record(FIRST_BASKET + json.dumps([chunk.place, items + ["..."] * (len(codes) > len(items))]), 1)

    def _exclude(self, lists: Lists, values: pa.Array, new_codes: np.ndarray) -> None:
        """Gives the excluded items `DROPPED` as their new code, and counts them."""
        places = pc.index_in(pa.concat_arrays(list(self.excluded.values())), values).to_pylist()
        occurrences = np.bincount(lists.codes, minlength=len(values))
        for text, code in zip(self.excluded, places, strict=True):
            if code is not None:
                new_codes[code] = DROPPED
                skip(exclusion(text), int(occurrences[code]))


@dataclass(frozen=True)
class Unread:
    """A split that only counts what is skipped without being read."""

    reason: str
    count: int
    size: int = 0

    def pieces(self) -> Generator[Callable[[], Any]]:
        skip(self.reason, self.count)
        yield from ()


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

    def pieces(self) -> Generator[Callable[[], tuple[tuple[int, int], Any]]]:
        for count, piece in enumerate(self.split.pieces()):
            yield partial(_placed, (self.number, count), piece)


def _placed(place: tuple[int, int], piece: Callable[[], Any]) -> tuple[tuple[int, int], Any]:
    return place, piece()


def placed_chunk(piece: tuple[tuple[int, int], Chunk]) -> Chunk:
    """The chunk in a piece of a `Placed` split."""
    return piece[1]._replace(place=piece[0])


@dataclass
class Shaping:
    """Converts pieces to shaped chunks, and notes the earliest basket that it meets."""

    shaper: Shaper
    convert: Callable[[Any], Chunk]
    earliest: tuple[int, int] | None = None

    def __call__(self, piece: Any) -> Chunk:
        chunk = self.shaper(self.convert(piece))
        if chunk.baskets.rows and (self.earliest is None or chunk.place <= self.earliest):
            self.earliest = chunk.place
            self.shaper.note_first(chunk)
        return chunk


def exclusion(text: str) -> str:
    """The reason under which an excluded item's occurrences are counted."""
    return f"items excluded as {text!r}"


def too_long() -> InputError:
    return InputError(
        f"a basket has more than {LONGEST_BASKET:,} items; check the layout, or skip such baskets with --max-basket N"
    )
