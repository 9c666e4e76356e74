"""A result as an Excel workbook for people to read: its rows, and a sheet that says what they mean."""

import math
import tempfile
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
lazy import xlsxwriter

from ..errors import ArmineError, TooManyResults
from ..runtime.workdir import temporary_root
from .columns import LABEL_COLUMNS, decoded, map_items
from .meanings import SHARES, meaning_of
from .text import as_text, joined_lists

SHEET_ROWS = (1 << 20) - 1  # below the header
_LONGEST_TEXT = (1 << 15) - 1
_EXACT_NUMBERS = 10**15  # a spreadsheet keeps no more digits
_WIDEST = 60
_ROWS_MEASURED = 200
_NAMES = {**LABEL_COLUMNS, "item": "label"}

Row = tuple[Any, ...]


def write_workbook(
    out: BinaryIO,
    batches: Iterable[pa.RecordBatch],
    schema: pa.Schema,
    rows: int,
    about: Sequence[tuple[str, str]],
    join: str,
) -> None:
    """Writes so many rows, one at a time. `about` holds (label, text) pairs that say what was mined."""
    if rows > SHEET_ROWS:
        raise TooManyResults(f"a sheet holds {SHEET_ROWS:,} rows, and there are {rows:,}; add --top, or write Parquet")
    names = _names_first(schema.names)
    meanings = [(name, text) for name in names if (text := meaning_of(name))]
    with tempfile.TemporaryDirectory(dir=temporary_root()) as folder:
        book = xlsxwriter.Workbook(out, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        styles = [
            {"num_format": _number_format(schema.field(name)), "align": "right" if meaning_of(name) else "left"}
            for name in names
        ]
        sheet = _fill(book, "Results", names, chain.from_iterable(_rows(each, names, join) for each in batches), styles)
        sheet.autofilter(0, 0, rows, len(names) - 1)
        wrapped = {"text_wrap": True, "valign": "top"}
        _fill(book, "About", ("What was mined", ""), [*about, ("", ""), *meanings], [wrapped] * 2)
        book.close()


def _names_first(columns: list[str]) -> list[str]:
    """The columns, with the items' names in the items' places, and the items then last."""
    named = {items: names for items, names in _NAMES.items() if items in columns and names in columns}
    return [named.get(name, name) for name in columns if name not in named.values()] + list(named)


def _number_format(field: pa.Field) -> str:
    name = field.name.removeprefix("old_")
    if not meaning_of(name) or not (pa.types.is_integer(field.type) or pa.types.is_floating(field.type)):
        return "General"
    special = dict.fromkeys(SHARES, "0.00%") | {"p_value": "0.0E+00", "p_change": "0.0E+00", "leverage": "0.0000"}
    return special.get(name, "#,##0" if pa.types.is_integer(field.type) else "#,##0.00")


def _rows(batch: pa.RecordBatch, names: list[str], join: str) -> Iterable[Row]:
    """The rows as numbers and texts. An item stands in for a name that it lacks."""
    columns = {name: decoded(batch[name]) for name in names}
    for items, labels in _NAMES.items():
        if items in columns and labels in columns:
            columns[labels] = _or_items(columns[labels], columns[items])
    return zip(*map(_cells, joined_lists(pa.record_batch(columns), join).columns), strict=True)


def _or_items(labels: pa.Array, items: pa.Array) -> pa.Array:
    if pa.types.is_list(labels.type):
        return map_items(labels, lambda names: _or_items(names, items.flatten()))
    return pc.coalesce(labels, as_text(items))


def _cells(column: pa.Array) -> list[Any]:
    """A column's cells: numbers where a spreadsheet keeps them as they are, and otherwise text."""
    if pa.types.is_struct(column.type):
        parts = zip(*(as_text(decoded(each)).to_pylist() for each in column.flatten()), strict=True)
        return [", ".join(part or "" for part in each) for each in parts]
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        return as_text(column).to_pylist()
    most = _EXACT_NUMBERS if pa.types.is_integer(column.type) else math.inf
    return [cell if cell is None or abs(cell) < most else str(cell) for cell in column.to_pylist()]


def _fill(book: Any, title: str, header: Sequence[str], rows: Iterable[Row], styles: Sequence[dict]) -> Any:
    """A new sheet with these rows below a frozen header, and columns as wide as its first rows need."""
    sheet, rows = book.add_worksheet(title), iter(rows)
    first, formats = list(islice(rows, _ROWS_MEASURED)), [book.add_format(style) for style in styles]
    for place, name in enumerate(header):
        texts = [len(row[place]) for row in first if isinstance(row[place], str)]
        sheet.set_column(place, place, min(_WIDEST, max(12, len(name) + 4, *texts) + 1), formats[place])
        _write_text(sheet, 0, place, name, book.add_format(styles[place] | {"bold": True, "bottom": 1}))
    sheet.freeze_panes(1, 0)
    for number, row in enumerate(chain(first, rows), 1):
        for place, cell in enumerate(row):
            if isinstance(cell, str):
                _write_text(sheet, number, place, cell, formats[place])
            elif cell is not None:
                sheet.write_number(number, place, cell, formats[place])
    return sheet


def _write_text(sheet: Any, row: int, place: int, text: str, style: Any) -> None:
    if len(text) > _LONGEST_TEXT:
        raise ArmineError(f"a cell holds {_LONGEST_TEXT:,} characters, and row {row} needs more; write CSV or Parquet")
    if text.startswith("<r>"):  # XlsxWriter would take it for its own markup, unless it comes in pieces
        sheet.write_rich_string(row, place, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(row, place, text, style)
