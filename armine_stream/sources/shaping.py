"""From a piece's rows to its chunk: --where, the layout, --exclude and --max-basket, in that order."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import to_arrow
from ..base.lists import DROPPED, Lists
from ..errors import InputError
from ..options import Reading
from ..runtime.activity import skip
from ..runtime.budget import LONGEST_BASKET, Budget
from ..runtime.workers import Split
from ..storage.urls import reading_errors
from .chunk import Chunk
from .layouts import Layout, Long, Wide
from .rows import Header, Rows
from .values import parse_items, plain_type

if TYPE_CHECKING:
    from .where import Condition


@dataclass(frozen=True)
class Decoder:
    """What the rows of one input mean."""

    layout: Layout
    condition: "Condition | None"
    keyed: bool

    @property
    def columns(self) -> tuple[str, ...]:
        return self.layout.columns + (self.condition.columns if self.condition else ())

    def __call__(self, rows: Rows) -> Chunk | pa.RecordBatch:
        with reading_errors(rows.origin):
            if self.condition and len(rows):
                flags = self.condition(rows)
                skip("rows that fail --where", len(rows) - int(flags.sum()))
                rows = rows.only(flags)
            if isinstance(self.layout, Long):
                return self.layout.entries(rows)
            assert isinstance(self.layout, Wide)
            lists, values, rows = self.layout.baskets(rows)
        return Chunk(lists, values, to_arrow(rows.numbers()), rows.total) if self.keyed else Chunk(lists, values)


@dataclass
class Request:
    """What every input of one source is opened with."""

    reading: Reading
    budget: Budget
    keyed: bool
    workers: int
    remote: bool  # whether splits go to other processes, which cannot share one as threads do
    footer_room: int  # bytes left for Parquet footers that stay parsed between scans
    precedent: "Input | None" = None  # the largest file, which the others follow where they are too short to tell

    def decoder(self, layout: Layout, header: Header) -> Decoder:
        if self.reading.where is None:
            return Decoder(layout, None, self.keyed)
        from .where import condition_for

        return Decoder(layout, condition_for(self.reading, header), self.keyed)


class Input(NamedTuple):
    """One file or object, understood."""

    name: str
    container: str
    layout: Layout
    splits: list[Split]
    once: bool = False  # whether it can be read only once
    rows: int = 0  # where that is known
    separator: str | None = None
    labels: dict[str, str] | None = None


@dataclass(frozen=True)
class Shaper:
    kind: pa.DataType
    excluded: dict[str, pa.Array] = field(default_factory=dict)  # by the text that was typed
    max_basket: int | None = None

    @classmethod
    def of(cls, reading: Reading, item_type: pa.DataType) -> "Shaper":
        parsed = zip(reading.exclude, parse_items(reading.exclude, item_type), strict=True)
        excluded = {text: item for text, item in parsed if item is not None}
        return cls(plain_type(item_type), excluded, reading.max_basket)

    def __call__(self, chunk: Chunk) -> Chunk:
        lists, values, keys, rows = chunk
        if not len(values):
            values = pa.nulls(0, self.kind)
        if lists.codes.max(initial=0) == DROPPED:
            lists = lists.keep(lists.codes != DROPPED)
        longest = min(self.max_basket or LONGEST_BASKET, LONGEST_BASKET)
        if self.excluded or (len(lists.codes) > longest and lists.lengths.max() > longest):
            new_codes = np.arange(len(values), dtype=np.uint32)
            if self.excluded:
                self._exclude(lists, values, new_codes)
            lists = lists.recoded(new_codes)
            kept = np.flatnonzero(lists.lengths <= (self.max_basket or len(lists.codes)))
            if len(kept) < lists.rows:
                skip("baskets over --max-basket", lists.rows - len(kept))
                lists, keys = lists.take(kept), None if keys is None else keys.take(to_arrow(kept))
            if lists.lengths.max(initial=0) > LONGEST_BASKET:
                raise too_long()
        return Chunk(lists, values, keys, rows)

    def _exclude(self, lists: Lists, values: pa.Array, new_codes: np.ndarray) -> None:
        places = pc.index_in(pa.concat_arrays(list(self.excluded.values())), values).to_pylist()
        occurrences = np.bincount(lists.codes, minlength=len(values))
        for text, code in zip(self.excluded, places, strict=True):
            if code is not None:
                new_codes[code] = DROPPED
                skip(exclusion(text), int(occurrences[code]))


def exclusion(text: str) -> str:
    """The reason under which an excluded item's occurrences are counted."""
    return f"items excluded as {text!r}"


def too_long() -> InputError:
    return InputError(
        f"a basket has more than {LONGEST_BASKET:,} items; check the layout, or skip such baskets with --max-basket N"
    )
