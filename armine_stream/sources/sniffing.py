"""What the first lines of a text file say about its separator, its header and its layout."""

import csv
import itertools
import re
import statistics
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa

from ..base.arrays import strings
from ..errors import InputError
from ..options import WHITE_SPACE, Reading
from ..storage.files import File
from .choosing import BINARY_CELL, LIST_CELL, Ambiguous, choose_layout, undecided
from .layouts import Layout, Lines, ListColumn, Long
from .rows import Header, folded
from .shaping import Input, Request
from .strays import FENCES, Strays, units_in
from .text import Delimited, first_lines, text_splits
from .tokens import NO_SEPARATOR

FEW_LINES = 50  # too few to tell a layout by
_SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
_SAMPLE_LINES = 1000
_INTEGERS = re.compile(r"\s*-?\d+(\s+-?\d+)*\s*")
_FOREIGN = {
    r"[-\d\s<>]*\s-1\s+-2\s*": "an SPMF sequence file",
    r"[\d\s]+:\s*-?[\d.]+\s*:[-\d.\s]+(:\s*\d+\s*)?": "an SPMF utility file",
    r".*\s#SUP:.*": "the output of SPMF",
}


@dataclass
class _Sample:
    """The first lines as one separator cuts them."""

    lines: list[str]
    separator: str
    start: int  # the lines before this one are no records

    @cached_property
    def records(self) -> list[tuple[int, list[str]]]:
        return self.read(_SAMPLE_LINES)

    @cached_property
    def rows(self) -> list[list[str]]:
        return [cells for _, cells in self.records]

    def read(self, most: int) -> list[tuple[int, list[str]]]:
        """Each record that is not blank, without its last empty cells, after the number of its last line."""
        lines = self.lines[self.start : self.start + most]
        if self.separator == WHITE_SPACE:
            return [(number, line.split()) for number, line in enumerate(lines, self.start + 1) if line.strip()]
        delimiter = "\x1f" if self.separator == NO_SEPARATOR else self.separator
        reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
        records = []
        try:
            for row in reader:
                cells = list(map(str.strip, row))
                while cells and not cells[-1]:
                    cells.pop()
                records += [(self.start + reader.line_num, cells)] if cells else []
        except csv.Error:  # an enormous cell, as the wrong separator makes of a long line
            pass
        return records


def open_text(file: File, request: Request) -> Input | None:
    """None if the file is blank."""
    reading = request.reading
    lines = ["" if "`" in line and line.strip() in FENCES else line for line in first_lines(file, reading.encoding)]
    first = next((line.strip() for line in lines if line.strip()), None)
    if first is None:
        return None
    if any("@" in line and re.match(r"(?i)\s*@relation\s", line) for line in lines[:_SAMPLE_LINES]):
        raise foreign(file, "an ARFF file")
    if first in ("[", "{") and not reading.sep:
        raise foreign(file, "one JSON document over several lines")
    if not reading.sep and (file.suffix in (".jsonl", ".ndjson", ".json") or _are_lists(lines)):
        from .jsonl import open_jsonl

        return open_jsonl(file, lines, request)
    start, labels = _preamble(file, lines)
    if hint := re.fullmatch(r'"?sep=([,;|\t])"?[,;|\t]*', lines[0].strip(" "), re.IGNORECASE):  # Excel's
        start, reading = 1, replace(reading, sep=reading.sep or hint[1])
    wanted = [name for name in (*reading.basket, reading.item, reading.column) if name]
    wanted = [name for name in wanted if folded(name) not in map(folded, file.partitions)]
    sample, top = _named_header(lines, start, wanted, reading) if wanted and not reading.no_header else (None, None)
    if sample is None:
        sample = _Sample(lines, reading.sep or _separator(file, lines, start, request), start)
    if not sample.rows:
        return None
    if sample.separator == WHITE_SPACE and all(row[0].startswith('"') for row in sample.rows):
        raise InputError(f"{file.name} has quoted cells, which --sep space does not unquote; save it as CSV")
    if top is None and _holds_lines(file, sample, reading):
        table = _Table(file, sample, 0 if reading.header else None, bounded=False)
        ignored = table.header.stored(table.header.find(name, "--ignore") for name in reading.ignore)
        words = "a basket on each line" + (", below a header" if reading.header else "")
        layout: Layout = Lines((), words, tuple(table.places[name] for name in [*ignored, *table.header.index]))
    else:
        top = _unnamed_header(sample, reading) if top is None else top
        table = _Table(file, sample, top, bounded=True)
        layout = _table_layout(table.header, reading)
    header, form, preamble = table.header, table.format(layout), table.preamble
    splits = text_splits(file, form, preamble, header.constants, request.decoder(layout, header), request)
    names = {**_SEPARATORS, WHITE_SPACE: "space"}
    container = (
        "text" if form.separator == NO_SEPARATOR else f"{names.get(form.separator, form.separator)}-separated text"
    )
    container += f" with its header on line {preamble}" if top else ""
    return Input(file.name, container, layout, splits, bool(file.pipe), 0, form.separator, labels)


def foreign(file: File, what: str) -> InputError:
    return InputError(f"{file.name} is {what}, which is not read; save its baskets as CSV, JSON Lines or Parquet")


def _are_lists(lines: list[str]) -> bool:
    """Whether the lines are JSON or the like, and not items that happen to be in brackets."""
    filled = [line.strip() for line in lines[:FEW_LINES] if line.strip()]
    whole = r"\[[^]]*\]|\{[^}]*\}|\(.*'.*\)|[{([]\s*[\"'{[].*"
    return bool(filled) and bool(re.fullmatch(whole, filled[0]))


def _preamble(file: File, lines: list[str]) -> tuple[int, dict[str, str] | None]:
    """How many lines of SPMF's notes and comments come before its numbers, and the names that they give the items."""
    start = next((number for number, line in enumerate(lines) if line.strip()[:1] not in "@#%"), len(lines))
    body = [line for line in lines[start : start + FEW_LINES] if line.strip()]
    for pattern, what in _FOREIGN.items():
        if body and " " in body[0] and re.fullmatch(pattern, body[0]):
            raise foreign(file, what)
    declared = any(line.startswith(("@ITEM=", "@CONVERTED")) for line in lines[:start])
    if not declared and not (body and all(map(_INTEGERS.fullmatch, body))):
        return 0, None
    names = (line.strip().split("=", 2)[1:] for line in lines[:start] if re.match("@ITEM=.*=", line))
    return start, {code.strip(): name.strip() for code, name in names} or None


def _named_header(
    lines: list[str], start: int, wanted: list[str], reading: Reading
) -> tuple[_Sample | None, int | None]:
    """The separator and the record with which the columns that the user named are found."""
    names = set(map(folded, wanted))
    found: list[tuple[bool, int, int, int, _Sample]] = []
    # The names settle the layout, so few rows are needed, which matters in a folder of thousands of files.
    lines = lines[: start + 3 * FEW_LINES]
    text = "".join(lines[start : start + FEW_LINES])
    separators = [mark for mark in _SEPARATORS if mark in text or mark == ","]
    for separator in [reading.sep] if reading.sep else [*separators, WHITE_SPACE]:
        if found and separator == WHITE_SPACE:
            break
        sample = _Sample(lines, separator, start)
        for top, (_, cells) in enumerate(sample.read(FEW_LINES)):
            if len(cells) >= len(names) and names <= set(map(folded, cells)):
                # White space cuts titles into words, among which a column's name may well be.
                found.append((separator == WHITE_SPACE, -len(cells), top, len(found), sample))
                break
    if not found:
        return None, None
    spaced, width, top, _, sample = min(found)
    if not reading.sep and spaced and any(mark in "".join(sample.rows[top]) for mark in _SEPARATORS):
        return None, None
    if (
        not reading.sep
        and width == -1
        and not lines[sample.records[top][0] - 1].strip(" ").endswith(tuple(_SEPARATORS))
    ):
        sample = _Sample(lines, NO_SEPARATOR, start)
    return sample, top


def _separator(file: File, lines: list[str], start: int, request: Request) -> str:
    text = re.sub(r'(?m)(?:^|(?<=[,;|\t])) *"(?:[^"]|"")*"', "x", "\n".join(lines[start : start + _SAMPLE_LINES]))
    body = [line for line in text.split("\n") if line.strip()]
    # A tab at either end of a line may be padding.
    counts = Counter({mark: sum(mark in line.strip() for line in body) for mark in _SEPARATORS})
    del counts[request.reading.item_sep or ""]
    fitting = [mark for mark, count in counts.most_common() if count and count * 5 > max(counts.values())]
    if body and all(map(_INTEGERS.fullmatch, body)):
        spaced = any(" " in line.strip() for line in body)
        return "\t" if fitting and not spaced and file.suffix not in (".dat", ".fimi") else WHITE_SPACE
    if len(fitting) > 1:
        # A table's separator is in its header, and as often in every line.
        even = [mark for mark in fitting if len({line.count(mark) for line in body}) == 1]
        fitting = even if len(even) == 1 and len(body) > 1 and request.reading.layout != "baskets" else fitting
    if len(fitting) > 1:
        ways = [
            (["--sep", "tab" if mark == "\t" else mark], f"cells end at each {_SEPARATORS[mark]}") for mark in fitting
        ]
        raise Ambiguous(f"{file.name} could have more than one separator", ways)
    if fitting:
        return fitting[0]
    if request.precedent and request.precedent.separator:
        return request.precedent.separator
    if request.reading.item_sep:
        return NO_SEPARATOR
    if file.suffix not in (".csv", ".tsv") and any(len(line.split()) > 1 for line in body):
        ways = [(["--sep", "space"], "each word is an item"), (["--sep", ","], "an item may hold spaces")]
        if not request.reading.layout:
            ways = [(["--layout", "baskets", *flags], meaning) for flags, meaning in ways]
        raise Ambiguous(f"cannot tell what separates the items in {file.name}", ways)
    return {".tsv": "\t", ".dat": WHITE_SPACE, ".fimi": WHITE_SPACE}.get(file.suffix, ",")


def _holds_lines(file: File, sample: _Sample, reading: Reading) -> bool:
    """Whether each line is a basket with an item in each cell, by the user's word or beyond doubt."""
    rows = sample.rows[reading.header :]
    if reading.column or reading.item_sep or _has_lists(sample.rows[1:] or rows):
        return False
    if reading.layout or not rows:
        return reading.layout in ("baskets", None)
    spaced = sample.separator == WHITE_SPACE
    if spaced and file.suffix in (".dat", ".fimi"):
        return True
    widths = Counter(len(row) - row.count("") for row in rows)
    even = max(widths.values()) > 0.9 * len(rows)
    if all(_INTEGERS.fullmatch(" ".join(row)) and "" not in row for row in rows) and sample.separator in " \t":
        padded = len({line.count("\t") for line in sample.lines[sample.start :] if line.strip()}) == 1 and not spaced
        # Two or three columns of numbers with a few gaps are more likely a long table.
        return len(widths) > 1 and not ((padded or (even and max(widths) <= 3)) and _starts_with_id(rows))
    if even or _starts_with_id(rows) or (len(widths) <= 3 and _has_fields(rows)) or _is_binary(rows[1:]):
        return False
    # In a long file, a first line that recurs only as a whole is the header of files that were joined.
    later = {cell for row in rows[1:] if row != rows[0] or len(rows) < FEW_LINES for cell in row if cell}
    return reading.header or reading.no_header or not later.isdisjoint(rows[0])


def _starts_with_id(rows: list[list[str]]) -> bool:
    """Whether the first column counts up, or has values that the other columns do not."""
    firsts = [row[0] for row in rows[1:]]
    others = set(itertools.chain.from_iterable(row[1:] for row in rows))
    if len(firsts) < 2:
        return False
    if all(map(str.isdecimal, firsts)) and len(firsts) > 3:
        steps = {int(after[-18:]) - int(before[-18:]) for before, after in itertools.pairwise(firsts)}
        if steps <= {0, 1} and 1 in steps and (len(firsts) >= 10 or 0 not in steps):
            return True
    own = [first for first in firsts if first not in others]
    if len(own) < 0.9 * len(firsts):
        return False
    numbered = all(re.search(r"\d", first) for first in firsts if first)
    return numbered or (len(firsts) >= 10 and len(set(firsts)) > 3)


def _has_fields(rows: list[list[str]]) -> bool:
    """Whether the first two columns keep their values to themselves, as a table's do. Items turn up anywhere."""
    everywhere = Counter(itertools.chain.from_iterable(rows))
    columns = [Counter(row[place] for row in rows if any(row[place : place + 1])) for place in (0, 1)]
    recurring = [[cell for cell in column.elements() if everywhere[cell] > 1] for column in columns]
    return all(
        len(cells) >= FEW_LINES and sum(column[cell] == everywhere[cell] for cell in cells) > 0.9 * len(cells)
        for column, cells in zip(columns, recurring, strict=True)
    )


def _is_binary(rows: list[list[str]]) -> bool:
    cells = set(itertools.chain.from_iterable(row[1:] for row in rows)) - {""}
    return bool(cells) and all(re.fullmatch(BINARY_CELL, cell, re.IGNORECASE) for cell in cells)


def _has_lists(rows: list[list[str]]) -> bool:
    """Whether some column is mostly filled, and only with lists in brackets."""
    places = {place for row in rows[:5] for place, cell in enumerate(row) if re.fullmatch(LIST_CELL, cell)}
    columns = ([row[place] for row in rows if place < len(row) and row[place]] for place in places)
    return any(
        2 * len(cells) >= len(rows) and all(re.fullmatch(LIST_CELL, cell) for cell in cells) for cells in columns
    )


def _unnamed_header(sample: _Sample, reading: Reading) -> int | None:
    """Which record is the header, if no name points to it: the first that is not a much narrower title."""
    if reading.no_header or (not reading.column and _has_lists(sample.rows)):
        return None
    usual = statistics.mode(sorted(map(len, sample.rows), reverse=True))
    return next(top for top, row in enumerate(sample.rows) if len(row) >= usual or len(row) > max(1, usual // 2))


class _Table:
    """The columns below a header, or numbered if there is none. Unless it is `bounded`, a line may have more cells."""

    def __init__(self, file: File, sample: _Sample, top: int | None, bounded: bool) -> None:
        self._separator, self._bounded = sample.separator, bounded
        self.preamble, self._titles = (sample.start, []) if top is None else sample.records[top]
        rows = [row for row in (sample.rows if top is None else sample.rows[top + 1 :]) if row != self._titles]
        self._units = units_in(rows) if bounded and self._titles else []
        self._rows = [row for row in rows if row != self._units]
        width = len(self._titles) or max(map(len, rows))
        titles = (self._titles or ["1", *[""] * (width - 1)])[: width if bounded else _SAMPLE_LINES]
        names = [title or (str(place + 1) if place else "") for place, title in enumerate(titles)]
        self.places = {name: place for place, name in enumerate(names)}
        schema = pa.schema([(name, pa.string()) for name in names])
        index = [name for name in names[:1] if name in ("", "Unnamed: 0")]
        self.header = Header(file.name, schema, self._peek, file.partitions, index, text=True)

    def format(self, layout: Layout) -> Delimited:
        names = self.header.schema.names
        giving = layout.columns[len(layout.key_types) :] if isinstance(layout, Long) else layout.columns
        judged = self._rows if self._bounded and self._titles else []
        strays = Strays.of(self._titles, self._units, judged, items_first=names[0] in giving)
        return Delimited(self._separator, self.places, strays, len(names) if self._bounded else None)

    def _peek(self, wanted: list[str]) -> pa.RecordBatch:
        wanted = wanted or self.header.schema.names[-1:]
        places = [self.places[name] for name in wanted]
        columns = [strings([row[place] if place < len(row) else "" for row in self._rows]) for place in places]
        return pa.RecordBatch.from_arrays(columns, wanted)


def _table_layout(header: Header, reading: Reading) -> Layout:
    names = [name for name in header.schema.names if name not in header.index]
    if reading.item_sep and not reading.column:
        raise InputError(
            f"--item-sep needs --column to say which cells of {header.origin} it splits; if each line is a basket,"
            " give --sep instead"
        )
    if reading.layout:
        return choose_layout(header, reading)
    if len(set(names)) == len(names):
        layout = choose_layout(header, reading)
        headless = all(re.fullmatch(BINARY_CELL, name, re.IGNORECASE) for name in names)
        if isinstance(layout, ListColumn) or (len(header.sample([])) and not headless):
            return layout
    raise undecided(replace(header, schema=pa.schema(dict.fromkeys(names, pa.string()))), names)
