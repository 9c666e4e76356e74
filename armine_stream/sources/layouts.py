"""The ways in which rows hold baskets. Each layout turns rows into lists of codes and the values of those codes."""

import ast
import json
import re
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import batch_of, offsets_from, offsets_of, string, strings, to_arrow, to_numpy, true_at
from ..base.lists import DROPPED, Lists, group
from ..base.vocabulary import Spans, Vocabulary, distinct_pairs
from ..errors import InputError
from ..options import WHITE_SPACE
from ..runtime.activity import skip
from .grid import Grid
from .rows import Rows
from .tokens import Malformed, list_elements
from .values import cleaned, encode, encode_spans, is_list, plain, recode, stored_type

_WRITE_LISTS = "write each basket as one JSON array, in a cell or on a line of its own, or save the table as Parquet"
_NUMBER = r"[+-]?(\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?"
_ABSENT = r"false|f|no|n|nan|na|[+-]?[0.,]+(e[+-]?\d+)?"
_PRESENT = rf"true|t|yes|y|{_NUMBER}"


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

    def baskets(self, rows: Rows) -> Baskets:
        assert isinstance(rows, Grid)
        codes, values = encode_spans(rows.cells.spans, pa.string())
        lists = Lists(rows.cells.offsets, codes)
        for place in self.ignored:
            codes[lists.offsets[:-1][lists.lengths > place] + place] = DROPPED
        return Baskets(lists if rows.positions is None else lists.take(rows.positions), values, rows)


@dataclass(frozen=True)
class ListColumn(Wide):
    """One column holds lists, or text that spells them."""

    item_sep: str | None = None

    def baskets(self, rows: Rows) -> Baskets:
        column = rows.column(self.columns[0])
        if not is_list(column.type) and not self.item_sep:
            column = plain(column)
        if column.null_count:
            skip("null lists", column.null_count)
            rows, column = rows.only(true_at(column.is_valid())), column.drop_null()
        if not is_list(column.type):
            if not self.item_sep:
                return self._parse(column, rows)
            text = column.cast(pa.string())
            spaced = self.item_sep == WHITE_SPACE
            column = pc.utf8_split_whitespace(text) if spaced else pc.split_pattern(text, self.item_sep)
        if pa.types.is_list(column.type):
            offsets = offsets_of(column) - offsets_of(column)[0]
        else:
            offsets = offsets_from(to_numpy(pc.list_value_length(column)))
        codes, values = encode(column.flatten())
        return Baskets(Lists(offsets, codes), values, rows)

    def _parse(self, texts: pa.Array, rows: Rows) -> Baskets:
        try:
            cells = list_elements(Spans.of_text(texts))
        except Malformed as error:
            text = texts[error.position].as_py()
            remedy = _WRITE_LISTS if text[0] in "[{" else "if a separator joins the items, give it as --item-sep"
            raise InputError(f"{rows.locate(error.position)}: {text[:60]!r} {error.fault}; {remedy}") from None
        vocabulary = Vocabulary()
        codes = vocabulary.encode(cells.spans)
        try:
            codes, values = recode(codes, _literals(vocabulary.values(pa.string())).cast(self.item_type))
        except (ValueError, SyntaxError) as error:
            raise InputError(
                f"{rows.origin} has a list that is not JSON, or that mixes whole numbers with other items; write every"
                f" item as a JSON string ({error})"
            ) from None
        return Baskets(Lists(cells.offsets, codes), values, rows)


@dataclass(frozen=True)
class Record(Wide):
    """Every cell of a typed row is an item."""

    def baskets(self, rows: Rows) -> Baskets:
        codes, values = encode(pa.concat_arrays([plain(rows.column(name)) for name in self.columns]))
        return Baskets(Lists.from_matrix(codes.reshape(len(self.columns), -1).T), values, rows)


@dataclass(frozen=True)
class OneHot(Wide):
    name = "onehot"
    cells_per_item = 8

    def baskets(self, rows: Rows) -> Baskets:
        present = self._in_text(rows) if isinstance(rows, Grid) else self._in_columns(rows)
        items, values = encode(strings(self.columns))
        return Baskets(Lists(present.offsets, items.take(present.codes)), values, rows)

    def _in_text(self, rows: Grid) -> Lists:
        """Most cells spell absence in one way, so only the others are looked at."""
        spellings = (cell for cell, _ in Counter(rows.record(0) if len(rows) else []).most_common(4))
        usual = next((cell for cell in spellings if len(cell) < 8 and re.fullmatch(_ABSENT, cell, re.I | re.A)), "0")
        others, cells = rows.cells_other_than(usual.encode(), self.columns)
        flags, faulty = _presence(cells)
        if faulty is not None:
            row = int(np.searchsorted(others.offsets, faulty, "right")) - 1
            raise self._neither(rows, row, others.codes[faulty], cells[faulty])
        return others if flags.all() else others.keep(flags)

    def _in_columns(self, rows: Rows) -> Lists:
        owners, columns = [], []
        for places, cells in rows.stacks(self.columns):
            flags, faulty = _presence(cells)
            if faulty is not None:
                raise self._neither(rows, faulty % len(rows), places[faulty // len(rows)], cells[faulty])
            stacked, row = np.divmod(np.flatnonzero(flags).astype(np.uint32), max(1, len(rows)))
            owners.append(row)
            columns.append(np.array(places, np.uint32).take(stacked))
        by_row = group(np.concatenate(owners), len(rows))
        return Lists(by_row.offsets, np.concatenate(columns).take(by_row.codes))

    def _neither(self, rows: Rows, row: int, place: int, cell: pa.Scalar) -> InputError:
        return InputError(
            f"{rows.locate(row)}: {cell.as_py()!r} in column {self.columns[place]!r} is neither a number nor true or"
            " false; mend it, or leave the column out with --ignore"
        )


@dataclass(frozen=True)
class Attributes(Wide):
    name = "table"

    def baskets(self, rows: Rows) -> Baskets:
        matrix = np.empty((len(rows), len(self.columns)), np.uint32)
        names, items, known = strings([name.strip() for name in self.columns]), [], 0
        for places, cells in rows.stacks(self.columns):
            codes, values = encode(cells)
            columns = np.array(places, np.uint32).repeat(len(rows))
            codes, columns, codes_of_values = distinct_pairs(columns, codes)
            if stored_type(cells.type) == pa.uint64():
                values = values.view(pa.uint64())
            values = values.cast(pa.string()).take(to_arrow(codes_of_values, codes_of_values != DROPPED))
            items.append(pc.binary_join_element_wise(names.take(to_arrow(columns)), values, string("=")))
            matrix[:, places] = codes.reshape(len(places), -1).T + known
            known += len(values)
        codes, values = recode(matrix.ravel(), pa.concat_arrays(items))
        return Baskets(Lists.from_matrix(codes.reshape(matrix.shape)), values, rows)


@dataclass(frozen=True)
class Long(Layout):
    """`columns` are the key's, then the item's, then perhaps the label's. Its rows become baskets in `regroup.py`."""

    name = "long"

    key_types: tuple[pa.DataType, ...] = ()

    def entries(self, rows: Rows) -> pa.RecordBatch:
        names = [*(f"key{place}" for place in range(len(self.key_types))), "item", "label"]
        batch = batch_of(**{name: cleaned(rows.column(own)) for name, own in zip(names, self.columns, strict=False)})
        for name in names[:-2]:
            if batch[name].null_count:
                skip("rows with no key", batch[name].null_count)
                batch = batch.filter(batch[name].is_valid())
        return batch


def matching(texts: pa.Array, pattern: str) -> np.ndarray:
    return true_at(pc.match_substring_regex(texts, f"^(?:{pattern})$", ignore_case=True))


def _presence(cells: pa.Array) -> tuple[np.ndarray, int | None]:
    """Which one-hot cells say that their item is present, and the first that says nothing of the kind."""
    if pa.types.is_boolean(cells.type):
        return true_at(cells), None
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        numbers = to_numpy(cells)
        return ((numbers > 0) | (numbers < 0)) & true_at(cells.is_valid()), None  # NaN is neither
    codes, values = encode(cells)
    # One more entry, for the clipped code of an empty cell.
    absent, present = np.append(matching(values, _ABSENT), True), np.append(matching(values, _PRESENT), False)
    if not (absent | present).all():
        return absent, int((absent | present).take(codes, mode="clip").argmin())
    return (~absent).take(codes, mode="clip"), None


def _literals(tokens: pa.Array) -> pa.Array:
    """What the distinct elements of written lists stand for."""
    tokens = pc.utf8_trim_whitespace(tokens)
    if matching(tokens, rf"{_NUMBER}(\s+({_NUMBER}|\.\.\.))+").any():
        raise ValueError("numbers need commas between them")
    texts = pc.replace_substring_regex(tokens, r"""(?s)^(?:"(.*)"|'(.*)'|null|NULL|None|NaN|nan)$""", r"\1\2")
    escaped = matching(tokens, r"""["'].*\\.*""")
    if not escaped.any():
        return texts
    spelled = tokens.filter(to_arrow(escaped)).to_pylist()
    meant = [json.loads(token) if token[0] == '"' else ast.literal_eval(token) for token in spelled]
    return pc.replace_with_mask(texts, to_arrow(escaped), strings(meant))
