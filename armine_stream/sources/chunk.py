"""What a source is to the rest of the package: splits that decode to chunks of baskets."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import offsets_from, to_arrow, to_numpy
from ..base.lists import Lists, side_by_side
from ..base.vocabulary import Vocabulary, keys_of
from ..runtime.activity import NOTED, SKIPPED
from ..runtime.workers import Split
from .values import as_text, recode

if TYPE_CHECKING:  # a dataclass would load a lazy import that its fields name
    from .shaping.decoding import Shaper

FIRST_BASKET = NOTED + "first basket "  # then, as JSON, its place and its items


class Chunk(NamedTuple):
    """Some baskets, after shaping. A code is a position in `values`, and may repeat within a basket."""

    baskets: Lists
    values: pa.Array  # distinct, in plain form (see `values.py`), and perhaps not all used
    keys: pa.Array | None = None  # of a keyed source: for each basket its key, or its row within this piece
    rows: int = 0  # of a keyed source that numbers its rows: the rows that this piece had, skipped ones included
    carried: Mapping[str, pa.Array] = {}  # by role, a value for each basket; see `shaping/carrying.py`
    weight: int = 1  # how many times each of these baskets counts
    place: tuple[int, int] = (0, 0)  # in the source: its split's number, and its own in that

    @classmethod
    def joined(cls, chunks: Sequence[Chunk]) -> Chunk:
        """Chunks that have no keys, and the same weight and carried columns, as one."""
        if len(chunks) == 1:
            return chunks[0]
        vocabulary, first = Vocabulary(), chunks[0]
        codes = [vocabulary.encode(keys_of(each.values)).take(each.baskets.codes) for each in chunks]
        offsets = offsets_from(np.concatenate([each.baskets.lengths for each in chunks]))
        carried = {role: pa.concat_arrays([each.carried[role] for each in chunks]) for role in first.carried}
        values = pa.concat_arrays([vocabulary.values(first.values.type)])
        return first._replace(baskets=Lists(offsets, np.concatenate(codes)), values=values, carried=carried)

    @property
    def counted(self) -> int:
        """How many baskets it stands for."""
        return self.baskets.rows * self.weight

    @property
    def size(self) -> int:
        """About how many items it amounts to in memory."""
        return (
            len(self.baskets.codes)
            + self.baskets.rows * (1 + len(self.carried))
            + self.values.get_total_buffer_size() // 8
        )

    def take(self, rows: np.ndarray) -> Chunk:
        """These baskets. Every filter goes through here, so that a basket keeps what it carries, such as its key."""
        keys = None if self.keys is None else self.keys.take(to_arrow(rows))
        carried = {role: cells.take(to_arrow(rows)) for role, cells in self.carried.items()}
        return self._replace(baskets=self.baskets.take(rows), keys=keys, carried=carried)

    def plus(self, added: Sequence[tuple[Lists, pa.Array]]) -> Chunk:
        """The same baskets with more items: lists in which a code may be `DROPPED`, each with its plain values."""
        if not added:
            return self
        parts, known = [self.baskets], len(self.values)
        for (offsets, codes), values in added:
            parts.append(Lists(offsets, np.maximum(codes, codes + np.uint32(known))))  # `DROPPED` would wrap round
            known += len(values)
        offsets, codes = side_by_side(*parts)
        codes, values = recode(codes, pa.concat_arrays([self.values, *(values for _, values in added)]))
        return self._replace(baskets=Lists(offsets, codes).without_dropped(), values=values)


class Grouping(NamedTuple):
    """Some groups that are mined as one source. Its item `group * len(values) + code` is that code in that group."""

    values: pa.Array  # plain, by code
    item_type: pa.DataType
    baskets: np.ndarray  # by group, like the next
    min_counts: np.ndarray

    def groups(self, items: pa.Array) -> np.ndarray:
        return to_numpy(items) // len(self.values)

    def codes(self, items: pa.Array) -> np.ndarray:
        return to_numpy(items) % len(self.values)

    def in_every_group(self, value: pa.Array | None) -> pa.Array | None:
        """The items that one plain value is; None if it is none."""
        code = -1 if value is None else pc.index(self.values, value[0]).as_py()
        return None if code < 0 else to_arrow(np.arange(len(self.baskets)) * len(self.values) + code)


@dataclass
class Source:
    """Baskets that can be scanned: `convert(piece())` is a chunk, for each piece of each split."""

    splits: Sequence[Split]
    convert: Callable[[Any], Chunk]  # from what a split's piece returns; picklable, like the splits
    item_type: pa.DataType  # what a result's items are
    layout: str  # what was understood, in words
    plan: dict[str, Any] = field(default_factory=dict)  # that of the largest input
    fold_case: bool = False
    notes: Sequence[str] = ()  # for the summary
    numbered: bool = True  # whether a keyed source's keys are row numbers
    verify: Callable[[], None] = lambda: None  # raises if the input is no longer what it was when opened
    labels: Callable[[pa.Array], pa.Array] | None = None  # from plain values to their names, null where unknown
    skipped: dict[str, int] = field(default_factory=dict)  # what was skipped and noted before any scan, while spooling
    shaper: Shaper | None = None  # of one that was opened
    cut: Sequence[str] = ()  # the columns whose cells are carried for `explain`
    group_fields: Sequence[pa.Field] = ()  # the columns of --by, whose cells are carried
    grouping: Grouping | None = None
    # From some plain values, the places among them of each one's ancestors. No itemset holds an item with one of those.
    ancestors: Callable[[pa.Array], Lists] | None = None

    def names(self, items: pa.Array) -> pa.Array:
        """Some of its plain values as a user would type them."""
        if self.grouping is None:
            return as_text(items, self.item_type)
        return as_text(self.grouping.values.take(to_arrow(self.grouping.codes(items))), self.grouping.item_type)

    def notes_after(self, totals: dict[str, int], distinct: Iterable[pa.Array] = ()) -> list[str]:
        """Its notes, after a scan with these totals and perhaps these `distinct` plain values."""
        catalog, seen = self.shaper and self.shaper.catalog, Counter(self.skipped) + Counter(totals)
        return [*self.notes, *(catalog.notes(seen, map(self.names, distinct)) if catalog else [])]

    def understood(self, totals: dict[str, int]) -> dict[str, Any]:
        """The plan, the first basket and the rows skipped for each reason, for `stats`, given one scan's totals."""
        seen = Counter(self.skipped) + Counter(totals)
        firsts = [json.loads(name.removeprefix(FIRST_BASKET)) for name in seen if name.startswith(FIRST_BASKET)]
        return {
            "plan": self.plan,
            "first_basket": min(firsts)[1] if firsts else None,
            "skipped": {name.removeprefix(SKIPPED): n for name, n in seen.items() if name.startswith(SKIPPED)},
        }
