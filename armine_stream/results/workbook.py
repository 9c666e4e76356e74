"""A result as an Excel workbook for people to read: its rows, and a sheet that says what they mean.

XlsxWriter makes the workbook, with one blank row in place of the result's. It would take ten times as long over those,
cell by cell, so they are spelled a column at a time and put in that row's place.
"""

import io
import re
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
lazy import xlsxwriter

from ..base.arrays import bytes_of, empty_batch, is_number, offsets_of, string, to_arrow, to_numpy
from ..errors import ArmineError, TooManyResults
from ..runtime.workdir import temporary_root
from .columns import LABEL_COLUMNS, decoded, map_items
from .meanings import SHARES, meaning_of
from .text import as_text, filled, joined_lists, joined_parts

SHEET_ROWS = (1 << 20) - 1  # below the header
ROWS_MEASURED = 200
MARKUP_GROWTH = 4  # a row's markup is so many times its text
_LONGEST_TEXT = (1 << 15) - 1
_EXACT_NUMBERS = 10**15  # a spreadsheet keeps no more digits
_WIDEST = 60
_NAMES = {**LABEL_COLUMNS, "item": "label"}
_SHEET = "xl/worksheets/sheet1.xml"
_NOT_XML = [chr(code) for code in (*range(9), *range(11, 0x20), 0xFFFE, 0xFFFF)]


class Workbook:
    """The workbook for so many rows, with columns as wide as the `first` need. Threads may share it."""

    def __init__(self, first: pa.Table, rows: int, about: Sequence[tuple[str, str]], join: str) -> None:
        """`about` holds (label, text) pairs that say what was mined."""
        if rows > SHEET_ROWS:
            raise TooManyResults(
                f"a sheet holds {SHEET_ROWS:,} rows, and there are {rows:,}; add --top, or write Parquet"
            )
        self._join, self._names = join, _names_first(first.column_names)
        shown = self._shown([*first.combine_chunks().to_batches(), empty_batch(first.schema)][0])
        self._blank = zipfile.ZipFile(_blank_workbook(shown, rows, about))
        sheet = self._blank.read(_SHEET).decode()
        blank_row = re.search(rf'<row r="{max(rows, 1) + 1}".*</row>', sheet)
        assert blank_row
        self._styles = re.findall(r'<c r="\w+" s="(\d+)"', blank_row[0])
        self._before, self._after = sheet[: blank_row.start()].encode(), sheet[blank_row.end() :].encode()

    def spelled(self, batch: pa.RecordBatch) -> memoryview:
        """The markup of some rows."""
        cells = [_cells(column, style) for column, style in zip(self._shown(batch).columns, self._styles, strict=True)]
        rows = joined_parts(["<row>", *cells, "</row>"])
        return bytes_of(rows)[: offsets_of(rows)[-1]].data

    def write(self, out: BinaryIO, spelled: Iterable[memoryview]) -> None:
        """Writes the workbook with these rows. They go through a file, whose size says if ZIP needs its 64-bit form."""
        with tempfile.TemporaryDirectory(dir=temporary_root()) as folder:
            with (sheet := Path(folder, "sheet.xml")).open("wb") as file:
                file.write(self._before)
                file.writelines(spelled)
                file.write(self._after)
            with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
                for name in (name for name in self._blank.namelist() if name != _SHEET):
                    book.writestr(name, self._blank.read(name))
                book.write(sheet, _SHEET)

    def _shown(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The rows as numbers and texts, in the sheet's columns. An item stands in for a name that it lacks."""
        columns = {name: decoded(batch[name]) for name in self._names}
        for items, labels in _NAMES.items():
            if items in columns and labels in columns:
                columns[labels] = _or_items(columns[labels], columns[items])
        joined = joined_lists(pa.record_batch(columns), self._join)
        cells = [each if is_number(each.type) else _texts(each) for each in joined.columns]
        return pa.record_batch(cells, self._names)


def _names_first(columns: list[str]) -> list[str]:
    """The columns, with the items' names in the items' places, and the items then last."""
    named = {items: names for items, names in _NAMES.items() if items in columns and names in columns}
    return [named.get(name, name) for name in columns if name not in named.values()] + list(named)


def _number_format(field: pa.Field) -> str:
    name = field.name.removeprefix("old_")
    if not meaning_of(name) or not is_number(field.type):
        return "General"
    special = dict.fromkeys(SHARES, "0.00%") | {"p_value": "0.0E+00", "p_change": "0.0E+00", "leverage": "0.0000"}
    return special.get(name, "#,##0" if pa.types.is_integer(field.type) else "#,##0.00")


def _or_items(labels: pa.Array, items: pa.Array) -> pa.Array:
    if pa.types.is_list(labels.type):
        return map_items(labels, lambda names: _or_items(names, items.flatten()))
    return pc.coalesce(labels, as_text(items))


def _texts(column: pa.Array) -> pa.Array:
    """Each value as text. The parts of a compound key are joined."""
    if not pa.types.is_struct(column.type):
        return as_text(column)
    parts = [filled(as_text(decoded(each)), "") for each in column.flatten()]
    return pc.binary_join_element_wise(*parts, string(", "))


def _cells(column: pa.Array, style: str) -> pa.Array:
    """The markup of a column's cells: numbers where a spreadsheet keeps them as they are, and otherwise text."""

    def text_cells(texts: pa.Array) -> pa.Array:
        return joined_parts([f'<c s="{style}" t="inlineStr"><is><t xml:space="preserve">', texts, "</t></is></c>"])

    if not is_number(column.type):
        return filled(text_cells(_escaped(column)), "<c/>")
    texts, most = as_text(column), _EXACT_NUMBERS if pa.types.is_integer(column.type) else float("inf")
    cells = joined_parts([f'<c s="{style}"><v>', texts, "</v></c>"])
    is_kept = abs(to_numpy(column).astype(float)) < most
    return filled(cells if is_kept.all() else pc.if_else(to_arrow(is_kept), cells, text_cells(texts)), "<c/>")


def _escaped(texts: pa.Array) -> pa.Array:
    """The texts as a sheet's XML has them, where `_x001B_` is a character that XML cannot hold."""
    if (pc.max(pc.utf8_length(texts)).as_py() or 0) > _LONGEST_TEXT:
        raise ArmineError(f"a cell holds {_LONGEST_TEXT:,} characters, and a row needs more; write CSV or Parquet")
    texts = pc.replace_substring_regex(texts, r"_(x[0-9A-Fa-f]{4})", r"_x005F_\1")
    spellings = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
    if pc.match_substring_regex(texts, r"[\x00-\x1f\x{fffe}\x{ffff}]").true_count:
        spellings |= {character: f"_x{ord(character):04X}_" for character in _NOT_XML}
    for character, spelling in spellings.items():
        texts = pc.replace_substring(texts, character, spelling)
    return texts


def _blank_workbook(first: pa.RecordBatch, rows: int, about: Sequence[tuple[str, str]]) -> io.BytesIO:
    """The workbook without the result's rows. The last of them is there, blank, with each column's style."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Results")
        for place, (field, column) in enumerate(zip(first.schema, first.columns, strict=True)):
            style = {"num_format": _number_format(field), "align": "right" if meaning_of(field.name) else "left"}
            texts = [] if is_number(field.type) else column.drop_null().to_pylist()
            sheet.write_blank(max(rows, 1), place, None, _head_column(book, sheet, place, field.name, texts, style))
        sheet.autofilter(0, 0, rows, first.num_columns - 1)

        sheet = book.add_worksheet("About")
        meanings = [(name, text) for name in first.schema.names if (text := meaning_of(name))]
        for place, texts in enumerate(zip(*about, ("", ""), *meanings, strict=True)):
            title = "" if place else "What was mined"
            wrapped = _head_column(book, sheet, place, title, texts, {"text_wrap": True, "valign": "top"})
            for row, text in enumerate(texts, 1):
                _write_text(sheet, row, place, text, wrapped)
    return file


def _head_column(book: Any, sheet: Any, place: int, title: str, texts: Sequence[str], style: dict[str, Any]) -> Any:
    """The format of a column, which it gives a frozen heading and the width that these texts need."""
    cell_format = book.add_format(style)
    sheet.set_column(place, place, min(_WIDEST, max(12, len(title) + 4, *map(len, texts)) + 1), cell_format)
    _write_text(sheet, 0, place, title, book.add_format(style | {"bold": True, "bottom": 1}))
    sheet.freeze_panes(1, 0)
    return cell_format


def _write_text(sheet: Any, row: int, place: int, text: str, style: Any) -> None:
    if text.startswith("<r>"):  # XlsxWriter would take it for its own markup, unless it comes in pieces
        sheet.write_rich_string(row, place, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(row, place, text, style)
