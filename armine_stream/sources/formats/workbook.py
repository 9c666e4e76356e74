"""Excel workbooks. A sheet becomes comma-separated text with its cells as a person sees them, and is read as that."""

import csv
import io
import re
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import IO, Any

lazy import python_calamine

from ...base.extras import require
from ...errors import InputError, ResourceError, UsageError
from ...runtime.activity import checkpoint, record
from ...runtime.budget import MIB
from ...runtime.disk import spilling
from ...runtime.workdir import temporary_root
from ...storage.files import File, Pipe
from ...storage.urls import reading_errors
from ..guessing.ways import Way, refusal
from ..rows import listed, loosely
from ..text.blocks import first_lines
from .container import Request, foreign
from .delimited import DelimitedFile

_BYTES_PER_CELL = 32  # that calamine keeps for the whole rectangle round the filled cells
_BYTES_PER_XML_BYTE = 2.5  # while it reads them
_DIMENSION = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>/]*>(?!</)')


def open_workbook(file: File, request: Request) -> DelimitedFile | None:
    """The container for the wanted sheet of a zip archive, or None if that is blank."""
    if file.pipe or file.codec:
        raise InputError(f"{file.name} is a workbook or another zip archive, which is read only from a plain file")
    if request.reading.sep not in (None, ","):
        raise UsageError(f"{file.name} is a workbook, whose cells are apart already; drop --sep, or give --item-sep")
    with reading_errors(file.name), file.open_whole() as handle:
        _check_size(file, handle, 2 * request.budget.largest_alone)
        require("python_calamine", "excel", f"the workbook {file.name}")
        try:
            handle.seek(0)
            book = python_calamine.load_workbook(io.BytesIO(handle.read()))
            title, sheet = _wanted_sheet(file, book, request.reading.sheet, request.first_sheet)
        except python_calamine.CalamineError as error:
            raise InputError(f"cannot read the workbook {file.name} ({error}); save it again") from None
    record("source_bytes_read", file.size)
    text = replace(
        file, name=f"sheet {title!r} of {file.name}", size=0, pipe=Pipe(_as_csv(sheet, request.reading.decimal))
    )
    request = replace(request, reading=replace(request.reading, encoding="utf-8"))
    container = DelimitedFile(text, first_lines(text, "utf-8", request.reading.skip or 0), request)
    container.declared_separator, container.kind = ",", "workbook"
    return container if container.holds_cells() else None


def _check_size(file: File, handle: Any, room: int) -> None:
    """Raises unless an archive is a workbook whose largest sheet fits in so many bytes."""
    try:
        with zipfile.ZipFile(handle) as archive:
            parts = archive.infolist()
            sheets = [part for part in parts if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part.filename)]
            if not sheets:
                raise foreign(file, "a zip archive, but no xlsx workbook")
            shared = sum(part.file_size for part in parts if part.filename.lower().endswith("sharedstrings.xml"))
            size = 2 * file.size + int(_BYTES_PER_XML_BYTE * (shared + max(part.file_size for part in sheets)))
            if size <= room:
                size += _BYTES_PER_CELL * max(
                    _cells(archive, part, (room - size) // _BYTES_PER_CELL) for part in sheets
                )
    except zipfile.BadZipFile:
        raise InputError(f"{file.name} is a damaged xlsx workbook or zip archive; copy or save it again") from None
    if size > room:
        raise ResourceError(
            f"a sheet of {file.name} would take about {size // MIB:,}M, and can only be read whole; raise --memory by"
            " twice that, or save it as CSV"
        )


def _cells(archive: zipfile.ZipFile, sheet: zipfile.ZipInfo, most: int) -> int:
    """The size of a sheet's rectangle: as it is declared if that is at most so many cells, or else of those filled."""
    with archive.open(sheet) as xml:
        block = xml.read(MIB)
        if (declared := _DIMENSION.search(block)) and (cells := _column_number(declared[1]) * int(declared[2])) <= most:
            return cells
        columns, rows = set[bytes](), 0
        while block:
            if filled := _FILLED_CELL.findall(block):
                columns, rows = columns | {column for column, _ in filled}, int(filled[-1][1])
            block = (more := xml.read(MIB)) and block[-100:] + more
    return max(map(_column_number, columns), default=0) * rows


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _wanted_sheet(file: File, book: Any, wanted: str | None, first: bool) -> tuple[str, Any]:
    """The title and the cells of the sheet that was named, or else of the only or `first` one that shows any."""
    sheets = [each for each in book.sheets_metadata if each.typ == type(each.typ).WorkSheet]
    if wanted is not None:
        names = [each.name for each in sheets]
        titles = [wanted] if wanted in names else [name for name in names if loosely(name) == loosely(wanted)]
        if len(titles) != 1:
            raise InputError(f"{file.name} has no sheet {wanted!r}; its sheets are {listed(names)}")
    else:
        titles = [each.name for each in sheets if each.visible == type(each.visible).Visible] or [sheets[0].name]
    load = partial(book.get_sheet_by_name, load_merged_cells=True)
    if len(titles) > 1:
        firsts = {title: row for title in titles if (row := next(filter(any, _rows(load(title))), None))}
        if len(firsts) > 1 and not first:
            ways = [Way({"sheet": title}, "", [*filter(None, row)], "row") for title, row in firsts.items()]
            raise refusal(f"{file.name} has several sheets", ways)
        titles = [*firsts, *titles]
    return titles[0], load(titles[0])


def _rows(sheet: Any, decimal: str = ".") -> Iterator[list[str]]:
    """A sheet's rows as text. A cell that is merged over several rows stands in each, as an order's number does."""
    if not sheet.height:
        return
    continued = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for number in range(top + 1, min(bottom, sheet.end[0]) + 1) if sheet.start[1] <= left <= sheet.end[1] else ():
            continued[number].append(left - sheet.start[1])
    above: list[str] = []
    for number, cells in enumerate(sheet.iter_rows()):
        row = [cell if type(cell) is str else _as_seen(cell, decimal) for cell in cells]
        for place in continued.get(number, ()):
            row[place] = above[place]
        yield (above := row)


def _as_csv(sheet: Any, decimal: str) -> IO[bytes]:
    """A sheet's rows, in a file with no name."""
    copy = tempfile.TemporaryFile(dir=temporary_root())  # noqa: SIM115 (it goes with the source)
    text, rows = io.TextIOWrapper(copy, "utf-8", newline=""), _rows(sheet, decimal)
    with spilling():
        while some := list(islice(rows, 10_000)):
            checkpoint()
            csv.writer(text).writerows(some)
        text.detach().seek(0)
    return copy


def _as_seen(cell: Any, decimal: str) -> str:
    """A cell's text. A spreadsheet shows 15 digits of a number, and no `.0`."""
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e21 else f"{cell:.15g}".replace(".", decimal)
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
