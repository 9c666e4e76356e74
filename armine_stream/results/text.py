"""Rows as CSV, JSON Lines or FIMI text. Each distinct value is spelled only once."""

import itertools
import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import offsets_of, string, strings, to_arrow, to_numpy
from ..base.bits import ONE, ZERO, signed
from ..base.jit import kernel
from ..base.lists import Lists
from ..errors import ArmineError
from .columns import decoded, map_items
from .spelled import Cells, Spelled, joined, side_by_side

Spelling = Callable[[pa.Array], pa.Array]

# Besides what JSON must escape: the other control codes, and what some readers take for a line break.
_ESCAPED = [chr(code) for code in (*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029)]
_ANY_ESCAPED = r"[\x00-\x1f\x7f-\x9f\x{2028}\x{2029}]"
_FORMULA = r"\s*[=+\-@]"  # how one starts. A spreadsheet runs such a cell, even in quotes.


def as_text(values: pa.Array) -> pa.Array:
    """Scalars as text with no quoting. A float is the shortest text that reads back as the same float."""
    if isinstance(values, pa.ExtensionArray):
        values = values.storage
    try:
        text = values.cast(pa.string())
    except pa.ArrowInvalid:  # bytes that are not UTF-8
        spelled = strings([(value or b"").decode(errors="backslashreplace") for value in values.to_pylist()])
        return pc.if_else(values.is_valid(), spelled, pa.nulls(len(values), pa.string()))
    if pa.types.is_floating(values.type):
        whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
        return pc.replace_with_mask(text, whole, joined_parts([text.filter(whole), ".0"])) if whole.true_count else text
    return text


def joined_lists(batch: pa.RecordBatch, separator: str) -> pa.RecordBatch:
    """The batch with each list as one text."""

    def as_one(lists: pa.Array) -> pa.Array:
        return pc.binary_join(map_items(lists, lambda items: filled(as_text(decoded(items)), "")), string(separator))

    columns = [as_one(column) if pa.types.is_list(column.type) else column for column in batch.columns]
    return pa.RecordBatch.from_arrays(columns, batch.schema.names)


class _Value(NamedTuple):
    """A part of a line: the text of a column's value."""

    name: str
    spell: Spelling
    null: str = ""


class _Items(NamedTuple):
    """A part of a line: the texts of the items in a column's list."""

    name: str
    spell: Spelling
    separator: str


Parts = list[str | _Value | _Items]  # a `str` is the same in every line


class TextFormat(ABC):
    """One format's text for batches of rows. Threads may share it."""

    def __init__(self) -> None:
        self._spelled: dict[str, tuple[pa.Array, Spelled]] = {}

    def header(self, schema: pa.Schema) -> bytes:
        return b""

    def __call__(self, batch: pa.RecordBatch) -> memoryview:
        lines = self._lines(batch, self._parts(batch))
        return lines.data[: lines.offsets[-1]].data

    @abstractmethod
    def _parts(self, batch: pa.RecordBatch) -> Parts:
        """What a line is made of."""

    def _lines(self, batch: pa.RecordBatch, parts: Parts) -> Spelled:
        """Each row's text. One pass for each list adds its items, and what stands after them, to the text so far."""
        lists = {place: part for place, part in enumerate(parts) if isinstance(part, _Items)}
        ends = [*lists, len(parts)]
        so_far = self._between(batch, parts[: ends[0]])
        for place, end in itertools.pairwise(ends):
            name, spell, separator = lists[place]
            offsets = offsets_of(batch[name])
            items = self._cells(name, batch[name].values[int(offsets[0]) : int(offsets[-1])], spell, "null")
            codes, after = Lists(offsets - offsets[0], items.codes), self._between(batch, parts[place + 1 : end])
            so_far = Cells.each(joined(so_far, items.spelled, codes, separator, after))
        return so_far.spelled if lists else side_by_side([so_far], batch.num_rows)

    def _between(self, batch: pa.RecordBatch, parts: Parts) -> Cells:
        """The text of some parts that are no lists. Rows in order repeat their figures, and a run is spelled once."""
        columns = {part.name: batch[part.name] for part in parts if isinstance(part, _Value)}
        if not columns:
            return Cells.same("".join(map(str, parts)), batch.num_rows)
        run_of, firsts = _runs_of(list(columns.values()))
        cells = [
            part if isinstance(part, str) else self._cells(part.name, columns[part.name].take(firsts), *part[1:])
            for part in parts
        ]
        return Cells(side_by_side(cells, len(firsts)), run_of)

    def _cells(self, name: str, column: pa.Array, spell: Spelling, null: str) -> Cells:
        """The text of each value."""
        if column.type in (pa.int64(), pa.int32(), pa.float64(), pa.string()):
            column = column.dictionary_encode()
        if not pa.types.is_dictionary(column.type):
            return Cells.each(Spelled.of(filled(spell(column), null)))
        dictionary, spelled = self._spelled.get(name, (None, None))
        if spelled is None or not _same_memory(dictionary, column.dictionary):
            dictionary, spelled = self._spelled[name] = column.dictionary, _spelled(column.dictionary, spell, null)
        codes = to_numpy(column.indices.cast(pa.int32())).view(np.uint32)
        if column.indices.null_count:
            codes = np.where(to_numpy(column.indices.is_valid()), codes, np.uint32(len(column.dictionary)))
        return Cells(spelled, codes)

    def _array(self, batch: pa.RecordBatch, name: str, spell: Spelling, quote: str, null: str) -> Parts:
        """The parts of a list as a JSON array."""
        if not batch[name].null_count:
            return [f"{quote}[", _Items(name, spell, ","), f"]{quote}"]

        def unless_null(text: str) -> Spelling:
            return lambda lists: pc.if_else(lists.is_valid(), string(text), pa.nulls(len(lists), pa.string()))

        return [
            _Value(name, unless_null(f"{quote}["), null),
            _Items(name, spell, ","),
            _Value(name, unless_null(f"]{quote}")),
        ]


class JsonLines(TextFormat):
    def _parts(self, batch: pa.RecordBatch) -> Parts:
        parts: Parts = []
        for name, kind in zip(batch.schema.names, batch.schema.types, strict=True):
            parts.append(("," if parts else "{") + json.dumps(name) + ":")
            parts += (
                self._array(batch, name, _json, "", "null") if pa.types.is_list(kind) else [_Value(name, _json, "null")]
            )
        return [*parts, "}\n"]


class Csv(TextFormat):
    def header(self, schema: pa.Schema) -> bytes:
        return (",".join(_csv(strings(schema.names)).to_pylist()) + "\n").encode()

    def _parts(self, batch: pa.RecordBatch) -> Parts:
        parts: Parts = []
        for name, kind in zip(batch.schema.names, batch.schema.types, strict=True):
            if pa.types.is_list(kind):
                parts += self._array(batch, name, lambda items: _doubled(_json(items)), '"', "")
            else:
                parts.append(_Value(name, _csv))
            parts.append(",")
        return [*parts[:-1], "\n"]


class Fimi(TextFormat):
    """A line break marks an item that cannot be written, which matters only if the result uses it."""

    _marked = False

    def __call__(self, batch: pa.RecordBatch) -> memoryview:
        text = super().__call__(batch)
        if self._marked and np.count_nonzero(np.asarray(text) == ord("\n")) > batch.num_rows:
            names = as_text(decoded(batch["items"]).values)
            name = names.filter(pc.not_equal(names, _blanks_marked(names)))[:1].to_pylist() or ["\n"]
            raise ArmineError(
                f"the fimi format separates items by white space, so it cannot hold {name[0]!r}; use csv, jsonl or"
                " parquet"
            )
        return text

    def _parts(self, batch: pa.RecordBatch) -> Parts:
        return [_Items("items", self._spell, " "), " (", _Value("count", as_text), ")\n"]

    def _spell(self, items: pa.Array) -> pa.Array:
        texts = _blanks_marked(as_text(items))
        if pc.equal(texts, string("\n")).true_count:
            self._marked = True
        return texts


def _runs_of(columns: list[pa.Array]) -> tuple[np.ndarray, pa.Array]:
    """Each row's number among the runs of rows that have the same figures, and the first row of each run."""
    starts = np.zeros(len(columns[0]), bool)
    for column in columns:
        if column.null_count or column.type not in (pa.int64(), pa.int32(), pa.float64()):
            starts[:] = True
        else:
            bits = to_numpy(column).view(f"u{column.type.byte_width}")
            starts[1:] |= bits[1:] != bits[:-1]
    run_of, firsts = np.empty((2, len(starts) + 1), np.uint32)
    return run_of[:-1], to_arrow(firsts[: _number_runs(starts, run_of, firsts)])


@kernel
def _number_runs(starts: np.ndarray, run_of: np.ndarray, firsts: np.ndarray) -> int:
    """The number of runs. It writes the result of `_runs_of`."""
    run, firsts[0], run_of[0] = ZERO, 0, 0
    for row in range(1, len(starts)):
        firsts[run + ONE] = row
        run += np.uint64(starts[row])
        run_of[row] = run
    return signed(run) + 1


def _spelled(values: pa.Array, spell: Spelling, null: str) -> Spelled:
    """The text of each value, and then that of null."""
    return Spelled.of(pa.concat_arrays([filled(spell(values), null), strings([null])]))


def _blanks_marked(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(text, r"^$|[\s\pZ\x0b\x1c-\x1f\x85]"), string("\n"), text)


def _json(values: pa.Array) -> pa.Array:
    """Each value as JSON."""
    if pa.types.is_struct(values.type):
        parts: list[str | pa.Array] = []
        for field, column in zip(values.type, values.flatten(), strict=True):
            parts += [("," if parts else "{") + json.dumps(field.name) + ":", filled(_json(decoded(column)), "null")]
        return pc.if_else(values.is_valid(), joined_parts([*parts, "}"]), string("null"))
    text = as_text(values)
    if pa.types.is_floating(values.type):
        return pc.if_else(pc.is_finite(values.cast(pa.float64())), text, string("null"))
    if _is_bare(values.type):
        return text
    text = pc.replace_substring(pc.replace_substring(text, "\\", "\\\\"), '"', '\\"')
    unusual = pc.match_substring_regex(text, _ANY_ESCAPED)
    if unusual.true_count:
        escaped = text.filter(unusual)
        for character in _ESCAPED:
            escaped = pc.replace_substring(escaped, character, f"\\u{ord(character):04x}")
        text = pc.replace_with_mask(text, unusual, escaped)
    return joined_parts(['"', text, '"'])


def _csv(values: pa.Array) -> pa.Array:
    """Each value as a cell of CSV."""
    if _is_bare(values.type):
        return as_text(values)
    text = _json(values) if pa.types.is_struct(values.type) else as_text(values)
    is_harmless = pc.match_substring_regex(text, r"^[+-]\d+(\.\d+)?$")
    formula = pc.and_not(pc.match_substring_regex(text, rf"^({_FORMULA}|[\t\r])"), is_harmless)
    text = pc.if_else(formula, joined_parts(["'", text]), text)
    return pc.if_else(pc.match_substring_regex(text, r'^$|[",;\t\r\n]'), joined_parts(['"', _doubled(text), '"']), text)


def unguarded(cells: pa.Array) -> pa.Array:
    """Trimmed cells of CSV without the mark that we put before a formula, and the page before a number too."""
    return pc.replace_substring_regex(cells, rf"^'({_FORMULA}|[\d\s.,:/()%$€£eE+-]+$)", r"\1")


def _is_bare(kind: pa.DataType) -> bool:
    """Whether values of this type need no quotes."""
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)


def _doubled(text: pa.Array) -> pa.Array:
    return pc.replace_substring(text, '"', '""')


def filled(text: pa.Array, null: str) -> pa.Array:
    """The texts, with this one for each null."""
    return pc.coalesce(text, string(null)) if text.null_count else text


def joined_parts(parts: list[str | pa.Array]) -> pa.Array:
    """Each value's parts as one text, which is null if any part is."""
    return pc.binary_join_element_wise(*(string(part) if isinstance(part, str) else part for part in [*parts, ""]))


def _same_memory(one: pa.Array, other: pa.Array) -> bool:
    def place(array: pa.Array) -> tuple[object, ...]:
        return array.offset, len(array), [buffer and buffer.address for buffer in array.buffers()]

    return place(one) == place(other)
