"""The ways in which rows hold baskets. Each layout turns rows into lists of codes and the values of those codes."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...base.arrays import batch_of, offsets_from, offsets_of, string, strings, to_arrow, to_numpy, true_at
from ...base.lists import DROPPED, Lists, group
from ...base.vocabulary import distinct_pairs
from ...errors import InputError
from ...options import WHITE_SPACE
from ...runtime.activity import skip
from ..rows import Rows
from ..text.grid import Grid
from ..values import cleaned, encode, encode_spans, is_list, plain, recode, stored_type
from .marks import ABSENT, Marks
from .written import parse_lists


class Baskets(NamedTuple):
    lists: Lists  # in which a code may be `DROPPED`
    values: pa.Array
    rows: Rows  # one for each list


@dataclass(frozen=True)
class Layout:
    """Which columns are read, and what they hold."""

    name: ClassVar[str] = "baskets"
    cells_per_item: ClassVar[int] = 1  # about how many cells are read for each item that they give

    columns: tuple[str, ...]
    words: str
    item_type: pa.DataType = field(default=pa.string(), kw_only=True)


class Wide(Layout, ABC):
    """Each row is a whole basket."""

    @abstractmethod
    def baskets(self, rows: Rows) -> Baskets: ...


@dataclass(frozen=True)
class Lines(Wide):
    """Every cell of a line of text is an item."""

    ignored: tuple[int, ...] = ()
    whole: bool = False  # whether 7.0 is the item 7, as where pandas made floats of the columns with gaps

    def baskets(self, rows: Rows) -> Baskets:
        assert isinstance(rows, Grid)
        codes, values = encode_spans(rows.cells.spans, pa.string())
        if self.whole:
            codes, values = recode(codes, pc.replace_substring_regex(values, r"^(-?\d+)\.0$", r"\1"))
        lists = Lists(rows.cells.offsets, codes)
        for place in self.ignored:
            codes[lists.offsets[:-1][lists.lengths > place] + place] = DROPPED
        return Baskets(lists if rows.positions is None else lists.take(rows.positions), values, rows)


@dataclass(frozen=True)
class ListColumn(Wide):
    """One column holds lists, or text that spells them."""

    item_sep: str | None = None
    from_r: bool = False  # whether the text is R's, in which a list of one item has no brackets

    def baskets(self, rows: Rows) -> Baskets:
        column = rows.column(self.columns[0])
        written = not is_list(column.type) and not self.item_sep
        column, rows = _filled(plain(column) if written else column, rows)
        if written:
            return Baskets(*parse_lists(column, rows, self.item_type, self.from_r), rows)
        if self.item_sep:
            text = column.cast(pa.string())
            spaced = self.item_sep == WHITE_SPACE
            column = pc.utf8_split_whitespace(text) if spaced else pc.split_pattern(text, self.item_sep)
        offsets, items = _unnested(column)
        codes, values = encode(items)
        return Baskets(Lists(offsets, codes), values, rows)


@dataclass(frozen=True)
class ListOfMarks(Wide):
    """One column holds lists that are one-hot rows. The items are their places, from 1."""

    name = "onehot"

    def baskets(self, rows: Rows) -> Baskets:
        column, rows = _filled(rows.column(self.columns[0]), rows)
        if is_list(column.type):
            offsets, cells = _unnested(column)
        else:
            lists, values = parse_lists(plain(column), rows, pa.string(), from_r=False)
            offsets, cells = lists.offsets, values.take(to_arrow(lists.codes, lists.codes != DROPPED))
        marks, lengths = Marks.of(cells), np.diff(offsets)
        if marks.unknown.any():
            raise InputError(f"{rows.origin}: {cells[int(marks.unknown.argmax())].as_py()!r} is no one-hot mark")
        places = Lists(offsets, np.arange(len(cells), dtype=np.uint32) - offsets[:-1].repeat(lengths))
        names = to_arrow(np.arange(1, int(lengths.max(initial=0)) + 1)).cast(pa.string())
        return Baskets(places.keep(present(marks)), names, rows)


@dataclass(frozen=True)
class Record(Wide):
    """Every cell of a typed row is an item."""

    def baskets(self, rows: Rows) -> Baskets:
        codes, values = encode(pa.concat_arrays([self._items(rows, name) for name in self.columns]))
        return Baskets(Lists.from_matrix(codes.reshape(len(self.columns), -1).T), values, rows)

    def _items(self, rows: Rows, name: str) -> pa.Array:
        """One column's plain values. Where the items are integers, floats are too: a gap made floats of them."""
        column = rows.column(name)
        if pa.types.is_null(column.type):
            return plain(column.cast(self.item_type))
        if not (pa.types.is_floating(column.type) and pa.types.is_integer(self.item_type)):
            return plain(column)
        numbers = to_numpy(column).astype(np.float64)
        filled = true_at(column.is_valid()) & ~np.isnan(numbers)
        if ((numbers != np.round(numbers)) | (abs(numbers) >= 2**53))[filled].any():
            raise InputError(f"column {name!r} of {rows.origin} has floats that are not exact integers, as others are")
        return to_arrow(np.where(filled, numbers, 0).astype(np.int64), filled)


@dataclass(frozen=True)
class OneHot(Wide):
    name = "onehot"
    cells_per_item = 8

    def baskets(self, rows: Rows) -> Baskets:
        present = self._in_text(rows) if isinstance(rows, Grid) else self._in_columns(rows)
        items, values = self._items
        return Baskets(Lists(present.offsets, items.take(present.codes)), values, rows)

    @cached_property
    def _items(self) -> tuple[np.ndarray, pa.Array]:
        """Each column's code, and the items that the codes stand for."""
        return encode(strings(self.columns))

    def _in_text(self, rows: Grid) -> Lists:
        """Each row's columns that are present. Most cells spell absence in one way, so only the others are read."""
        spellings = (cell for cell, _ in Counter(rows.record(0) if len(rows) else []).most_common(4))
        usual = next(
            (cell for cell in spellings if len(cell.encode()) < 8 and re.fullmatch(f"(?ai){ABSENT}", cell)), "0"
        )
        others, cells = rows.cells_other_than(usual.encode(), self.columns)
        marks = Marks.of(cells)
        if marks.unknown.any():
            faulty = int(marks.unknown.argmax())
            row = int(np.searchsorted(others.offsets, faulty, "right")) - 1
            raise self._neither(rows, row, others.codes[faulty], cells[faulty])
        return others if marks.present.all() else others.keep(present(marks))

    def _in_columns(self, rows: Rows) -> Lists:
        """Each row's columns that are present, from typed cells."""
        owners, columns = [], []
        for places, cells in rows.stacks(self.columns):
            marks = Marks.of(cells)
            if marks.unknown.any():
                faulty = int(marks.unknown.argmax())
                raise self._neither(rows, faulty % len(rows), places[faulty // len(rows)], cells[faulty])
            stacked, row = np.divmod(np.flatnonzero(present(marks)).astype(np.uint32), max(1, len(rows)))
            owners.append(row)
            columns.append(np.array(places, np.uint32).take(stacked))
        by_row = group(np.concatenate(owners), len(rows))
        return Lists(by_row.offsets, np.concatenate(columns).take(by_row.codes))

    def _neither(self, rows: Rows, row: int, place: int, cell: pa.Scalar) -> InputError:
        return InputError(
            f"{rows.locate(row)}: {cell.as_py()!r} in column {self.columns[place]!r} is neither a number nor a mark"
            " such as true, yes or x; mend it, or leave the column out with --ignore"
        )


@dataclass(frozen=True)
class Attributes(Wide):
    name = "table"

    def baskets(self, rows: Rows) -> Baskets:
        return Baskets(*attribute_items(self.columns, rows.stacks(self.columns), len(rows)), rows)


@dataclass(frozen=True)
class Long(Layout):
    """`columns` are the key's, then the item's, then perhaps the label's. Its rows become baskets in `regroup.py`."""

    name = "long"

    key_types: tuple[pa.DataType, ...] = ()

    @property
    def labelled(self) -> bool:
        return len(self.columns) > len(self.key_types) + 1

    def entries(self, rows: Rows, carried: Mapping[str, pa.Array]) -> pa.RecordBatch:
        """The rows that have a key, with the columns key0, key1 and so on, item, perhaps label, and the carried."""
        names = [*(f"key{place}" for place in range(len(self.key_types))), "item", "label"]
        columns = {name: cleaned(rows.column(own)) for name, own in zip(names, self.columns, strict=False)}
        batch = batch_of(**columns, **carried)
        for name in names[:-2]:
            if batch[name].null_count:
                skip("rows with no key", batch[name].null_count)
                batch = batch.filter(batch[name].is_valid())
        return batch


def attribute_items(
    columns: Sequence[str], stacks: Iterable[tuple[list[int], pa.Array]], rows: int
) -> tuple[Lists, pa.Array]:
    """Each row's items, such as colour=red, and their values, from the `Rows.stacks` of some columns."""
    matrix = np.empty((rows, len(columns)), np.uint32)
    names, items, known = strings([name.strip() for name in columns]), [strings([])], 0
    for places, cells in (stack for stack in stacks if stack[0]):
        codes, values = encode(cells)
        owners, codes_of_values = np.full(len(values), places[0]), np.arange(len(values), dtype=np.uint32)
        if len(places) > 1:
            codes, owners, codes_of_values = distinct_pairs(np.array(places, np.uint32).repeat(rows), codes)
        if stored_type(cells.type) == pa.uint64():
            values = values.view(pa.uint64())
        values = values.cast(pa.string()).take(to_arrow(codes_of_values, codes_of_values != DROPPED))
        items.append(pc.binary_join_element_wise(names.take(to_arrow(owners)), values, string("=")))
        matrix[:, places] = np.maximum(codes, codes + np.uint32(known)).reshape(len(places), -1).T
        known += len(values)
    codes, values = recode(matrix.ravel(), pa.concat_arrays(items))
    return Lists.from_matrix(codes.reshape(matrix.shape)), values


def present(marks: Marks) -> np.ndarray:
    """The flags of the cells that are present. Negative ones are counted."""
    skip("negative one-hot cells, which are absent", int(np.count_nonzero(marks.negative)))
    return marks.present


def _filled(column: pa.Array, rows: Rows) -> tuple[pa.Array, Rows]:
    """The cells of a column of lists, and their rows, without those that are null."""
    if not column.null_count:
        return column, rows
    skip("null lists", column.null_count)
    return column.drop_null(), rows.only(true_at(column.is_valid()))


def _unnested(lists: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Where each of some lists starts among all their values, and those values. None of the lists is null."""
    if not pa.types.is_list(lists.type):
        return offsets_from(to_numpy(pc.list_value_length(lists))), lists.flatten()
    offsets = offsets_of(lists)
    return offsets - offsets[0], lists.values[int(offsets[0]) : int(offsets[-1])]
