"""Rows as CSV, JSON Lines or FIMI text. Each distinct value is spelled only once."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import bytes_of, offsets_of, string, strings, to_numpy
from ..base.lists import Lists
from ..errors import ArmineError
from .columns import decoded
from .spelled import Cells, Spelled, lines_of

Spelling = Callable[[pa.Array], pa.Array]
Parts = list[str | Cells]  # to be joined row by row; a `str` is the same in every row

# Besides what JSON must escape: the other control codes, and what some readers take for a line break.
_ESCAPED = [chr(code) for code in (*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029)]
_ANY_ESCAPED = r"[\x00-\x1f\x7f-\x9f\x{2028}\x{2029}]"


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
        return pc.if_else(pc.ascii_is_decimal(pc.ascii_ltrim(text, "-")), _join([text, ".0"]), text)
    return text


class TextFormat(ABC):
    """One format's text for batches of rows. Threads may share it."""

    def __init__(self) -> None:
        self._spelled: dict[str, tuple[pa.Array, Spelled]] = {}

    def header(self, schema: pa.Schema) -> bytes:
        return b""

    def __call__(self, batch: pa.RecordBatch) -> memoryview:
        lines = lines_of(self._row(batch), batch.num_rows)
        offsets = offsets_of(lines)
        return bytes_of(lines)[offsets[0] : offsets[-1]].data

    @abstractmethod
    def _row(self, batch: pa.RecordBatch) -> Parts: ...

    def _cells(self, name: str, column: pa.Array, spell: Spelling, null: str) -> Cells:
        """The text of each value."""
        spelled, codes = self._coded(name, column, spell, null)
        return Cells(spelled.to_arrow(), codes)

    def _items(self, name: str, lists: pa.Array, spell: Spelling, separator: str) -> pa.Array:
        """The text of each list's items."""
        offsets = offsets_of(lists)
        spelled, codes = self._coded(name, lists.values[int(offsets[0]) : int(offsets[-1])], spell, "null")
        return spelled.joined(Lists(offsets - offsets[0], codes), separator)

    def _array(self, name: str, lists: pa.Array, spell: Spelling, quote: str, null: str) -> Parts:
        """The text of each list as a JSON array."""
        parts: Parts = [f"{quote}[", Cells.of(self._items(name, lists, spell, ",")), f"]{quote}"]
        if not lists.null_count:
            return parts
        return [Cells.of(pc.if_else(lists.is_valid(), lines_of(parts, len(lists)), string(null)))]

    def _coded(self, name: str, column: pa.Array, spell: Spelling, null: str) -> tuple[Spelled, np.ndarray]:
        """Some texts, the last of which is `null`, and the code of each value's."""
        if column.type in (pa.int64(), pa.int32(), pa.float64(), pa.string()):
            column = column.dictionary_encode()  # ordered rows repeat their counts and measures
        if not pa.types.is_dictionary(column.type):
            return _spelled(column, spell, null), np.arange(len(column), dtype=np.uint32)
        dictionary, spelled = self._spelled.get(name, (None, None))
        if spelled is None or not _same_memory(dictionary, column.dictionary):
            dictionary, spelled = self._spelled[name] = column.dictionary, _spelled(column.dictionary, spell, null)
        codes = to_numpy(column.indices.cast(pa.int32())).view(np.uint32)
        if column.indices.null_count:
            codes = np.where(to_numpy(column.indices.is_valid()), codes, np.uint32(len(column.dictionary)))
        return spelled, codes


class JsonLines(TextFormat):
    def _row(self, batch: pa.RecordBatch) -> Parts:
        parts: Parts = []
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            parts.append(("," if parts else "{") + json.dumps(name) + ":")
            if pa.types.is_list(column.type):
                parts += self._array(name, column, _json, "", "null")
            else:
                parts.append(self._cells(name, column, _json, "null"))
        return [*parts, "}\n"]


class Csv(TextFormat):
    def header(self, schema: pa.Schema) -> bytes:
        return (",".join(_csv(strings(schema.names)).to_pylist()) + "\n").encode()

    def _row(self, batch: pa.RecordBatch) -> Parts:
        parts: Parts = []
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            if pa.types.is_list(column.type):
                parts += self._array(name, column, lambda items: _doubled(_json(items)), '"', "")
            else:
                parts.append(self._cells(name, column, _csv, ""))
            parts.append(",")
        return [*parts[:-1], "\n"]


class Fimi(TextFormat):
    def _row(self, batch: pa.RecordBatch) -> Parts:
        # A line break marks an item that cannot be written, which matters only if the result uses it.
        items = self._items("items", batch["items"], lambda items: _blanks_marked(as_text(items)), " ")
        offsets = offsets_of(items)
        if (bytes_of(items)[offsets[0] : offsets[-1]] == ord("\n")).any():
            names = as_text(decoded(batch["items"]).values)
            name = names.filter(pc.not_equal(names, _blanks_marked(names)))[:1].to_pylist() or ["\n"]
            raise ArmineError(
                f"the fimi format separates items by white space, so it cannot hold {name[0]!r}; use csv, jsonl or"
                " parquet"
            )
        return [Cells.of(items), " (", self._cells("count", batch["count"], as_text, ""), ")\n"]


def _spelled(values: pa.Array, spell: Spelling, null: str) -> Spelled:
    """The text of each value, and then that of null."""
    return Spelled.of(pa.concat_arrays([_filled(spell(values), null), strings([null])]))


def _blanks_marked(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(text, r"^$|[\s\pZ\x0b\x1c-\x1f\x85]"), string("\n"), text)


def _json(values: pa.Array) -> pa.Array:
    """Each value as JSON."""
    if pa.types.is_struct(values.type):
        parts: list[str | pa.Array] = []
        for field, column in zip(values.type, values.flatten(), strict=True):
            parts += [("," if parts else "{") + json.dumps(field.name) + ":", _filled(_json(decoded(column)), "null")]
        return pc.if_else(values.is_valid(), _join([*parts, "}"]), string("null"))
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
    return _join(['"', text, '"'])


def _csv(values: pa.Array) -> pa.Array:
    """Each value as a cell of CSV."""
    if _is_bare(values.type):
        return as_text(values)
    text = _json(values) if pa.types.is_struct(values.type) else as_text(values)
    # A spreadsheet runs a cell that starts like a formula, even in quotes. A signed number is harmless.
    formula = pc.and_not(
        pc.match_substring_regex(text, r"^(\s*[=+\-@]|[\t\r])"), pc.match_substring_regex(text, r"^[+-]\d+(\.\d+)?$")
    )
    text = pc.if_else(formula, _join(["'", text]), text)
    return pc.if_else(pc.match_substring_regex(text, r'^$|[",;\t\r\n]'), _join(['"', _doubled(text), '"']), text)


def _is_bare(kind: pa.DataType) -> bool:
    """Whether values of this type need no quotes."""
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)


def _doubled(text: pa.Array) -> pa.Array:
    return pc.replace_substring(text, '"', '""')


def _filled(text: pa.Array, null: str) -> pa.Array:
    return pc.coalesce(text, string(null)) if text.null_count else text


def _join(parts: list[str | pa.Array]) -> pa.Array:
    """Each value's parts as one text, which is null if any part is."""
    return pc.binary_join_element_wise(*(string(part) if isinstance(part, str) else part for part in [*parts, ""]))


def _same_memory(one: pa.Array, other: pa.Array) -> bool:
    def place(array: pa.Array) -> tuple[object, ...]:
        return array.offset, len(array), [buffer and buffer.address for buffer in array.buffers()]

    return place(one) == place(other)
