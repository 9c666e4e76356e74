"""The dialects that a text file might have."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from ...options import WHITE_SPACE, Reading
from ..formats.delimited import DelimitedFile, Record
from ..plan import SEPARATORS, Dialect
from ..rows import loosely
from ..text.tokens import NO_SEPARATOR
from .cells import is_list_cell
from .heading import are_names, header_with, is_a_row, likely_header, may_be_names, title_length

_ENCLOSED = re.compile(r'(?m)(?:^|(?<=[,;|\t ]))(?:"(?:[^"]|"")*+"|\[[^]\n]*\]|\{[^}\n]*\})')
_BY_SUFFIX = {".csv": ",", ".tsv": "\t", ".dat": WHITE_SPACE, ".fimi": WHITE_SPACE}


class Dialects(NamedTuple):
    """Those of one separator."""

    for_lines: list[Dialect]
    for_tables: list[Dialect]


def dialects_with(separator: str, file: DelimitedFile, reading: Reading) -> Dialects:
    """The dialects with this separator that agree with the options. Raises if it meets a broken quote."""
    plain = Dialect(separator, max(file.start, reading.skip or 0), null=reading.null or "")
    records = [each for each in file.records(separator, plain.null) if each.line >= plain.skip]
    if not records:
        return Dialects([], [])
    stated = bool(reading.layout) or file.is_fimi(separator)
    as_lines = reading.layout in (None, "baskets") and not reading.column
    as_table = reading.layout or not file.is_fimi(separator)
    return Dialects(
        _for_lines(plain, records, reading, stated) if as_lines else [],
        _for_tables(plain, records, reading, _wanted_names(file, reading)) if as_table else [],
    )


def possible_separators(file: DelimitedFile, reading: Reading, usual: str | None) -> dict[str, float]:
    """Each separator that the first lines have outside quotes and brackets, with its rarity, least first.

    The rarity, from 0 to 1, says how far it is in fewer lines than the commonest. `usual` is the separator of the
    files beside this one.
    """
    if stated := reading.sep or file.declared_separator:
        return {stated: 0}
    lines = [line.strip() for line in _ENCLOSED.sub("x", "\n".join(file.lines)).split("\n")]  # tabs may be padding
    counts = Counter({mark: sum(mark in line for line in lines) for mark in [*SEPARATORS, WHITE_SPACE]})
    spaces = counts.pop(WHITE_SPACE)
    if file.numeric and (spaces or (counts["\t"] and file.is_fimi(WHITE_SPACE))):
        return {WHITE_SPACE: 0}
    most = max(counts.values())
    found = {mark: 1 - count / most for mark, count in counts.most_common() if count}
    if not found:
        found[usual or _BY_SUFFIX.get(file.file.suffix, WHITE_SPACE if file.numeric else ",")] = 0
    if spaces:  # many items hold spaces, so those count for nothing beside a separator in a fifth of the lines
        found[WHITE_SPACE] = min(1, 5 * most / len(lines))
        found.setdefault(",", 1 if most else 0)
    if reading.item_sep or (len(lines) > 1 and all(is_list_cell(line.strip('" ')) for line in file.lines[1:5])):
        found[NO_SEPARATOR] = 0
    return dict(sorted(found.items(), key=lambda entry: entry[1]))


def _wanted_names(file: DelimitedFile, reading: Reading) -> list[str]:
    """The columns that the options name, and that a header must therefore have."""
    given = {loosely(name) for name in (*file.file.partitions, *(name for name, _ in reading.derived))}
    named = (name for name in (*reading.basket, reading.item, reading.column, *dict(reading.named_aside)) if name)
    return [] if reading.no_header else [name for name in named if loosely(name) not in given]


def _misleads(header: Record, separator: str, reading: Reading) -> bool:
    """Whether a record has the wanted names only because the wrong separator cut it, as white space does a title."""
    if separator == WHITE_SPACE:
        return any(mark in "".join(header.cells) for mark in SEPARATORS)
    return header.width == 1 and separator == reading.item_sep


def _for_lines(plain: Dialect, records: list[Record], reading: Reading, stated: bool) -> list[Dialect]:
    """With no header, from the top or below a title; and with one, where a line may be that."""
    records = [each for each in records if not each.comment]
    if plain.separator == NO_SEPARATOR or not records:
        return []
    title = 0 if reading.skip is not None else title_length(records)
    likely = 0 if reading.skip is not None else records.index(likely_header(records, plain.separator == WHITE_SPACE))
    headless = [plain, *([replace(plain, skip=records[title].line)] if title else [])]
    tops = [top for top in dict.fromkeys([0, title, likely]) if are_names(records[top:])]
    if not tops and (reading.header or (not stated and may_be_names(records))):
        tops = [0]
    headed = [replace(plain, skip=records[top].line, header=True) for top in tops]
    return headless * (not reading.header) + headed * (not reading.no_header)


def _for_tables(plain: Dialect, records: list[Record], reading: Reading, wanted: list[str]) -> list[Dialect]:
    """With the header that has the wanted names, or the likeliest; and with none, where that line may be a row."""
    if reading.no_header:
        return [plain]
    named = header_with(records, wanted) if wanted else None
    if named and not reading.sep and _misleads(named, plain.separator, reading):
        return []
    likely = records[0] if reading.skip is not None else likely_header(records, plain.separator == WHITE_SPACE)
    headed = replace(plain, skip=(named or likely).line, header=True)
    if reading.header or not all(map(str.isdecimal, wanted)):
        return [headed]
    below = records[records.index(likely) :]
    doubted = not are_names(below) and (not reading.layout or is_a_row(below))
    return [headed, plain] if wanted or doubted else [headed]
