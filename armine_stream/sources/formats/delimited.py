"""Delimited text: its first records under any separator, its columns under any dialect, and its splits."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...base.arrays import bytes_view
from ...base.lists import Lists
from ...base.vocabulary import Spans
from ...errors import InputError
from ...options import WHITE_SPACE
from ...runtime.workers import Split
from ...storage.files import File
from ..plan import Dialect, Plan
from ..rows import Header, Rows
from ..shaping.decoding import Decoder
from ..shaping.layouts import Attributes, Layout, Lines, Long, OneHot
from ..text.blocks import BYTES_PER_ITEM, PEEK_BYTES, Block, TextSplit
from ..text.grid import Grid, gathered
from ..text.records import Delimited
from ..text.strays import COMMENT_AMONG_NUMBERS, COMMENT_AMONG_WORDS, Strays, units_in
from ..text.tokens import whole_records
from ..text.totals import Totals
from .container import Container, Request, foreign

SAMPLE_LINES = 1000
_SAMPLE_CELLS = 10_000
_LEAST_RECORDS = 25  # however long they are
_WIDEST = 400  # of a longer record, only so many cells are looked at
_MOST_UNNAMED = 100_000  # columns; longer lines can only be baskets
_INTEGERS = re.compile(r"\s*-?\d+(?:\s+-?\d+)*+\s*")
_FOREIGN = {
    r"[-\d\s<>]*\s-1\s+-2\s*": "an SPMF sequence file",
    r"[\d\s]+:\s*-?[\d.]+\s*:[-\d.\s]+(:\s*\d+\s*)?": "an SPMF utility file",
    r".*\s#SUP:.*": "the output of SPMF",
}


class Record(NamedTuple):
    """One of the first records that are not blank."""

    line: int  # the number of lines above it
    after: int  # and of those above the next
    row: int  # its place in the sample's grid
    cells: list[str]  # without the empty ones at its end
    width: int  # with them
    comment: bool


class _Cut(NamedTuple):
    """The first lines as one separator cuts them."""

    grid: Grid
    records: list[Record]


class DelimitedFile(Container):
    kind = "text"

    def __init__(self, file: File, lines: list[str], request: Request) -> None:
        """`lines` are the file's first."""
        self.file, self.name, self.once = file, file.name, bool(file.pipe)
        self._all_lines, self._request = lines, request
        self._cuts: dict[tuple[str, str], _Cut] = {}
        self._readers: dict[Plan, Delimited] = {}
        self.start = request.reading.skip or 0  # the lines above this one are no records
        hint = re.fullmatch(r'"?sep=([,;|\t])"?[,;|\t]*', lines[self.start].strip(" "), re.IGNORECASE)  # Excel's
        self.declared_separator = hint[1] if hint else None
        self.start += bool(hint)
        self._read_notes()

    @cached_property
    def lines(self) -> list[str]:
        """The sample's lines that are neither blank nor comments."""
        return [line for line in self._sample if line.strip() and not self._is_comment(line)]

    @cached_property
    def numeric(self) -> bool:
        """Whether, comments aside, the sample is integers and white space."""
        body = [line for line in self._sample if line.strip()[:1] not in "#%@"]
        return bool(body) and all(map(_INTEGERS.fullmatch, body))

    def holds_cells(self) -> bool:
        """Whether the first lines have more than separators."""
        return any(line.strip(",;|\t ") for line in self._all_lines[self.start :])

    def is_fimi(self, separator: str) -> bool:
        """Whether, cut at this separator, it is white-space text whose name says that each line is a basket."""
        return separator == WHITE_SPACE and self.file.suffix in (".dat", ".fimi")

    def records(self, separator: str, null: str = "") -> list[Record]:
        """The first records, as the real reader cuts them."""
        return self._cut(separator, null).records

    def records_from(self, dialect: Dialect) -> list[Record]:
        """The header, if there is one, and the first records below it, but for comments."""
        records = [each for each in self.records(dialect.separator, dialect.null) if each.line >= dialect.skip]
        return records[: dialect.header] + [each for each in records[dialect.header :] if not each.comment]

    def header(self, dialect: Dialect | None) -> Header:
        assert dialect
        names = self._names(dialect)
        grid = replace(self._cut(dialect.separator, dialect.null).grid, places=_places(names))
        titles, units, records = self._parts(dialect)
        rows = [each.row for each in records if each.cells not in (titles, units)]
        sample = replace(grid, positions=np.array(rows, np.int64))
        index = [name for name in names[:1] if name in ("", "Unnamed: 0")]
        schema = pa.schema([(name, pa.string()) for name in names])
        return Header(self.name, schema, lambda names: sample, self.file.partitions, index, text=True)

    def first_rows(self, plan: Plan, columns: Sequence[str]) -> Rows:
        assert plan.dialect
        preamble, cut = self._preamble(plan.dialect), self._cut(plan.dialect.separator, plan.dialect.null)
        lines = self._all_lines[preamble : cut.records[-1].after]
        return self._reader(plan).rows(Block("".join(f"{line}\n" for line in lines).encode(), preamble + 1, self.name))

    def continues(self, lead: Container, plan: Plan) -> bool:
        """A file that starts as the lead does, down to its header, is then judged by the lead's first rows."""
        if not isinstance(lead, DelimitedFile) or not plan.dialect or not plan.dialect.header:
            return False
        top = lead._preamble(plan.dialect)
        if self._all_lines[:top] != lead._all_lines[:top] or [*self.file.partitions] != [*lead.file.partitions]:
            return False
        if isinstance(plan.layout, Long) and not self._request.reading.derive:
            self._check_spelling(lead, plan.dialect, plan.layout.columns)
        self._cuts, self._readers = lead._cuts, lead._readers
        return True

    def splits(self, plan: Plan, decoder: Decoder) -> list[Split]:
        assert plan.dialect
        request, reader = self._request, replace(self._reader(plan), constants=self.header(plan.dialect).constants)
        split = text_split(self.file, request, reader, decoder, self._preamble(plan.dialect))
        # Quoted cells may hold line ends, and totals need the sums of all the rows above them.
        separable = reader.separator == WHITE_SPACE and not (reader.strays.totals and reader.strays.totals.witnesses)
        return list(split.cut(4 * request.workers) if request.remote and separable else [split])

    def _check_spelling(self, lead: DelimitedFile, dialect: Dialect, columns: Sequence[str]) -> None:
        """Raises if a key or an item is 7 in one file's first row and 7.0 in the other's, as pandas writes it."""
        top, places = lead._preamble(dialect), _places(lead._names(dialect))
        rows = ["".join(each._all_lines[top : top + 1]).split(dialect.separator) for each in (self, lead)]
        for name in (name for name in columns if name in places):
            own, other = ("".join(row[places[name] : places[name] + 1]).strip() for row in rows)
            if all(cell.removesuffix(".0").isdecimal() for cell in (own, other)) and ("." in own) != ("." in other):
                raise InputError(
                    f"column {name!r} has {own} in {self.name} but {other} in {lead.name}; to read both as integers,"
                    f""" add --derive '{name}=CAST("{name}" AS BIGINT)'"""
                )

    @cached_property
    def _sample(self) -> list[str]:
        lines = self._all_lines[self.start : self.start + SAMPLE_LINES]
        sizes = itertools.accumulate(map(len, lines))
        return lines[: max(_LEAST_RECORDS, sum(size <= PEEK_BYTES for size in sizes))]

    @property
    def _comment(self) -> str:
        return COMMENT_AMONG_NUMBERS if self.numeric else COMMENT_AMONG_WORDS

    def _is_comment(self, line: str) -> bool:
        return line.lstrip(" ")[:1] in "#%@" and bool(re.match(f" *{self._comment}", line))

    def _read_notes(self) -> None:
        """Passes over the lines in which SPMF names its items, and refuses its formats that are not baskets."""
        lines = self._all_lines
        end = next((at for at in range(self.start, len(lines)) if lines[at].strip()[:1] not in "@#%"), len(lines))
        for pattern, what in _FOREIGN.items():
            if end < len(lines) and " " in lines[end] and re.fullmatch(pattern, lines[end]):
                raise foreign(self.file, what)
        if any(line.startswith(("@ITEM=", "@CONVERTED")) for line in lines[self.start : end]):
            names = (line.strip().split("=", 2)[1:] for line in lines[:end] if re.match("@ITEM=.*=", line))
            self.start, self.labels = end, {code.strip(): name.strip() for code, name in names} or None

    def _cut(self, separator: str, null: str) -> _Cut:
        """The sample as this separator cuts it. Raises at a broken quote."""
        if (separator, null) not in self._cuts:
            data = "".join(f"{line}\n" for line in self._sample).encode()
            block = Block(data[: whole_records(data, separator) or None], self.start + 1, self.name)
            grid = Delimited(separator, null=null).rows(block)
            self._cuts[separator, null] = _Cut(grid, self._records_in(grid, separator))
        return self._cuts[separator, null]

    def _records_in(self, grid: Grid, separator: str) -> list[Record]:
        """The grid's first records, bounded in cells."""
        (data, starts, ends), offsets = grid.cells
        line_ends = np.flatnonzero(bytes_view(grid.block.data) == ord("\n"))
        lines = np.arange(grid.total) if separator == WHITE_SPACE else line_ends.searchsorted(starts[offsets[:-1]])
        lines = (np.append(lines, len(line_ends)) + self.start).tolist()
        rows, widths = grid.numbers(), np.diff(offsets)
        taken = np.minimum(widths[rows], np.uint32(_WIDEST))
        count = max(_LEAST_RECORDS, int(taken.cumsum().searchsorted(_SAMPLE_CELLS)))
        rows, taken = rows[:count], taken[:count]
        picked = Lists(offsets, np.arange(len(starts), dtype=np.uint32)).spans(offsets[rows], offsets[rows] + taken)
        texts = pc.utf8_trim_whitespace(gathered(Spans(data, starts[picked.codes], ends[picked.codes]))).to_pylist()
        return [
            Record(lines[row], lines[row + 1], row, _trimmed(texts[first:end]), width, self._starts_comment(lines[row]))
            for row, width, (first, end) in zip(
                rows.tolist(), widths[rows].tolist(), itertools.pairwise(picked.offsets.tolist()), strict=True
            )
        ]

    def _starts_comment(self, line: int) -> bool:
        return self._is_comment(self._all_lines[line])

    def _preamble(self, dialect: Dialect) -> int:
        """The number of lines above the first row."""
        return self.records_from(dialect)[0].after if dialect.header else dialect.skip

    def _parts(self, dialect: Dialect) -> tuple[list[str], list[str], list[Record]]:
        """The first cells of the header and of a row of units, each empty if there is none, and the records below."""
        records = self.records_from(dialect)
        if not dialect.header:
            return [], [], records
        titles = records[0].cells
        return titles, units_in([each.cells for each in records[1:101] if each.cells != titles]), records[1:]

    def _names(self, dialect: Dialect) -> list[str]:
        """The columns' names. Those that have none are numbered from 1, but for a first one, which is an index."""
        records = self.records_from(dialect)
        if not dialect.header:
            width = max((each.width if each.width > _WIDEST else len(each.cells) for each in records), default=1)
            return [str(place + 1) for place in range(width if width <= _MOST_UNNAMED else _WIDEST)]
        grid = self._cut(dialect.separator, dialect.null).grid
        titles = _trimmed(replace(grid, positions=None).record(records[0].row))
        if self._has_row_names(dialect, records):
            titles.insert(0, "")
        return [title or (str(place + 1) if place else "") for place, title in enumerate(titles)]

    def _has_row_names(self, dialect: Dialect, records: list[Record]) -> bool:
        """Whether each row starts with a name that has no title, as R's write.table has it."""
        header, *rows = records
        if not rows or any(each.width != header.width + 1 for each in rows) or not all(row.cells for row in rows):
            return False
        firsts = [each.cells[0] for each in rows]
        quoted = all(self._all_lines[each.line].startswith('"') for each in records)
        counting = dialect.separator == "\t" and firsts == [str(number + 1) for number in range(len(rows))]
        return counting or (quoted and len(set(firsts)) == len(firsts))

    def _reader(self, plan: Plan) -> Delimited:
        if plan not in self._readers:
            assert plan.dialect
            self._readers[plan] = self._make_reader(plan.dialect, plan.layout)
        return self._readers[plan]

    def _make_reader(self, dialect: Dialect, layout: Layout) -> Delimited:
        """The reader for a plan, which knows from the sample which lines are stray."""
        names, (titles, units, records) = self._names(dialect), self._parts(dialect)
        places, rows = _places(names), [each.cells for each in records if each.cells not in (titles, units)]
        reader = Delimited(dialect.separator, places, self.file.partitions, null=dialect.null)
        if isinstance(layout, Lines):
            are_items = not set(filter(None, titles)).isdisjoint(itertools.chain.from_iterable(rows))
            return replace(reader, strays=Strays(() if are_items else titles), comment=self._comment)
        if not dialect.header:
            return replace(reader, width=len(names))
        are_items = all(any(row[place : place + 1] == [title] for row in rows) for place, title in enumerate(titles))
        read = [places[name] for name in layout.columns if name in places]
        giving = layout.columns[len(layout.key_types) :][:1] if isinstance(layout, Long) else layout.columns
        # Any cell of a row may go into a derived item.
        items = [places[name] for name in giving] if set(giving) <= set(places) else range(len(names))
        keys = [places[name] for name in layout.columns[: layout.columns.index(giving[0])] if name in places]
        totals = Totals.of([row for row in rows[:100] if row], items, keys, read, self._request.reading.decimal)
        # Where every column gives items, a note beside the table would be lost unseen.
        room = 0 if isinstance(layout, OneHot | Attributes) else self.records_from(dialect)[0].width
        return replace(reader, strays=Strays(() if are_items else titles, units, totals), width=len(names), room=room)


def text_split(file: File, request: Request, reader: Any, decoder: Decoder, preamble: int) -> TextSplit:
    """The whole of a text file, whose `reader` has a `separator` and makes `rows` of a block."""
    decode, block = partial(_decode, reader, decoder), BYTES_PER_ITEM * request.budget.chunk
    return TextSplit(
        file,
        request.reading.encoding,
        reader.separator,
        decode,
        block,
        request.budget.longest_line,
        preamble,
        0,
        file.size,
    )


def _decode(reader: Any, decoder: Decoder, block: Block) -> Any:
    return decoder(reader.rows(block))


def _places(names: list[str]) -> dict[str, int]:
    return {name: place for place, name in enumerate(names)}


def _trimmed(cells: list[str]) -> list[str]:
    """The cells without the empty ones at their end."""
    while cells and not cells[-1]:
        cells.pop()
    return cells
