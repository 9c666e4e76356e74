"""The groups of --by: their values, their order and their sizes."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import concat, empty_batch, to_arrow, to_numpy, true_at
from ..base.lists import DROPPED, side_by_side
from ..base.order import order_of
from ..base.records import Records, of_numbers, sort_keys
from ..base.vocabulary import Spans, Vocabulary, distinct_pairs
from ..errors import ResourceError
from .chunk import Chunk
from .shaping.carrying import group_cells
from .shaping.numbers import is_numeric
from .values import as_text, encode, plain_type, restore

SIZES = ("baskets", "size", "items")  # the weighted baskets, the `Chunk.size` that they take, and their weighted items
_BYTES_PER_GROUP = 200  # beside its values


class _Index:
    """The place of each of some keys; of equal ones, the first's."""

    def __init__(self, keys: Spans) -> None:
        self._known = Vocabulary(len(keys.starts))
        firsts = np.unique(self._known.encode(keys), return_index=True)[1]
        self._places = np.append(firsts, DROPPED).astype(np.uint32)

    def find(self, keys: Spans) -> np.ndarray:
        return self._places.take(self._known.find(keys), mode="clip")


class Groups:
    """Groups numbered in the order of their values, column by column, with the empty value last."""

    def __init__(self, fields: Sequence[pa.Field], tallied: pa.RecordBatch) -> None:
        """`tallied` is what `Tally.close` gave."""
        self.fields, cells = fields, tallied.columns[: len(fields)]
        typed = [restore(each, field.type) for each, field in zip(cells, fields, strict=True)]
        order = order_of(_keys(typed))
        self.columns = [column.take(to_arrow(order)) for column in typed]
        self.baskets, self.sizes, self.items = (to_numpy(tallied[name])[order] for name in SIZES)
        self._cells, self._indexes = [each.take(to_arrow(order)) for each in cells], dict[tuple, _Index]()

    def __len__(self) -> int:
        return len(self.baskets)

    @property
    def nbytes(self) -> int:
        return _BYTES_PER_GROUP * len(self) // 2 + sum(column.nbytes for column in (*self.columns, *self._cells))

    def numbers(self, cells: Sequence[pa.Array], fields: Sequence[pa.Field] = ()) -> np.ndarray:
        """The group of each row of plain cells, or `DROPPED`. Cells of other `fields` are matched as text.

        Beside a number of another type, zeros at the end of a fraction do not count: 1.0 is 1.
        """
        fields, (which, distinct) = fields or self.fields, _distinct(cells)
        by_value = tuple(
            own.type != other.type and (is_numeric(own.type) or is_numeric(other.type))
            for own, other in zip(self.fields, fields, strict=True)
        )
        if by_value not in self._indexes:
            self._indexes[by_value] = _Index(_text_keys(self._cells, self.fields, by_value))
        return self._indexes[by_value].find(_text_keys(distinct, fields, by_value)).take(which)

    def in_words(self, number: int) -> str:
        """One group, as in "country=Spain, month=3"."""
        values = (column[number].as_py() for column in self.columns)
        return ", ".join(
            f"{field.name}={'' if value is None else value}" for field, value in zip(self.fields, values, strict=True)
        )


class Tally:
    """Sums the `SIZES` of groups, in so many bytes."""

    def __init__(self, fields: Sequence[pa.Field], room: int) -> None:
        self._fields, self._room = fields, room
        cells = [(str(place), plain_type(field.type)) for place, field in enumerate(fields)]
        self._schema = pa.schema([*cells, *((name, pa.int64()) for name in SIZES)])
        self._held, self._rows = [empty_batch(self._schema)], 0

    def add_chunk(self, chunk: Chunk) -> None:
        lengths = chunk.baskets.lengths.astype(np.int64)
        # Past this, the number of items no longer matters.
        items = lengths * min(chunk.weight, 1 << 24)
        self.add(group_cells(chunk.carried), [np.full(len(lengths), chunk.weight), lengths + 2, items])

    def add(self, cells: Sequence[pa.Array], sizes: Sequence[np.ndarray]) -> None:
        """Adds rows, each of which has a group's plain cells and something of each size."""
        self._held.append(self._summed(cells, sizes))
        self._rows += self._held[-1].num_rows
        if self._rows > max(2 * self._held[0].num_rows, 1 << 16):
            self._held, self._rows = [self.close()], 0

    def add_tallies(self, batches: Iterable[pa.RecordBatch]) -> Tally:
        """Itself, with what others' `close` gave."""
        for batch in batches:
            self.add(batch.columns[: len(self._fields)], [to_numpy(batch[name]) for name in SIZES])
        return self

    def close(self) -> pa.RecordBatch:
        """Each group's plain cells and sizes. Raises if the groups are too many."""
        held = concat(self._held)
        whole = self._summed(held.columns[: len(self._fields)], [to_numpy(held[name]) for name in SIZES])
        if 3 * whole.nbytes + _BYTES_PER_GROUP * whole.num_rows > self._room:
            raise ResourceError(
                f"--by makes {whole.num_rows:,} groups or more, too many for the memory cap; raise --memory, or name"
                " coarser columns"
            )
        return whole

    def _summed(self, cells: Sequence[pa.Array], sizes: Sequence[np.ndarray]) -> pa.RecordBatch:
        which, distinct = _distinct(cells)
        sums = [to_arrow(np.bincount(which, each, len(distinct[0])).astype(np.int64)) for each in sizes]
        return pa.RecordBatch.from_arrays([*distinct, *sums], self._schema.names).cast(self._schema)


def _distinct(cells: Sequence[pa.Array]) -> tuple[np.ndarray, list[pa.Array]]:
    """For each row its place among the distinct rows, and the cells of those."""
    which = np.zeros(len(cells[0]), np.uint32)
    for column in cells:
        which = distinct_pairs(which, encode(column)[0])[0]
    examples = np.empty(int(which.max()) + 1 if len(which) else 0, np.int64)
    examples[which] = np.arange(len(which))
    return which, [column.take(to_arrow(examples)) for column in cells]


def _text_keys(cells: Sequence[pa.Array], fields: Sequence[pa.Field], by_value: Sequence[bool]) -> Spans:
    """A key for each row, from the text of its cells. Those that go `by_value` lose the zeros that end a fraction."""
    texts = [as_text(each.cast(plain_type(field.type)), field.type) for each, field in zip(cells, fields, strict=True)]
    for place in np.flatnonzero(by_value):
        texts[place] = pc.replace_substring_regex(texts[place], r"^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$", r"\1\2")
    return Spans.of_lists(_keys(texts))


def _keys(columns: Sequence[pa.Array]) -> Records:
    """Records that sort rows by their values, with null last."""
    parts = []
    for column in columns:
        filled, keys = true_at(column.is_valid()), sort_keys(column)
        starts = keys.offsets[:-1]
        parts += [of_numbers(~filled, 1), keys.spans(starts, np.where(filled, keys.offsets[1:], starts))]
    return side_by_side(*parts)
