"""Finding the cells of text. Every block is UTF-8 and ends with a line feed, its only kind of line end."""

from typing import NamedTuple

import numpy as np

from ..base.bits import ONE, ZERO, lowest_bit, popcount
from ..base.jit import inline, kernel
from ..base.vocabulary import Spans
from ..options import WHITE_SPACE

NO_SEPARATOR = "\n"  # each line is one cell
_LINE_FEED, _QUOTE, _APOSTROPHE, _COMMA, _BACKSLASH = b"\n\"',\\"
_OPENERS, _CLOSERS = tuple(b"[{("), tuple(b"]})")


class Cells(NamedTuple):
    """Row `i` has the spans from `offsets[i]` up to `offsets[i + 1]`."""

    spans: Spans
    offsets: np.ndarray


class Malformed(Exception):
    """Text that breaks its format, at a byte of a block or in a row of a column."""

    def __init__(self, position: int, fault: str) -> None:
        self.position, self.fault = position, fault


def tokenize(block: bytes, separator: str) -> Cells:
    """The cells of each record, unquoted and without ASCII padding."""
    data = np.frombuffer(bytearray(block), np.uint8)
    if separator == WHITE_SPACE:
        return _words(data)
    lines = int(np.count_nonzero(data == _LINE_FEED))
    cells = _blank_cells(data, lines + int(np.count_nonzero(data == ord(separator))), lines)
    rows, fault = _split_records(ord(separator), cells)
    if fault >= 0:
        raise Malformed(fault, "a quote opens a cell but does not close it; close it, and double any quote inside")
    return _used(cells, rows)


def whole_records(block: bytes, separator: str) -> int:
    """How many bytes the complete records at the start of any text take."""
    end = block.rfind(b"\n") + 1
    if separator == WHITE_SPACE or b'"' not in block:
        return end
    return _last_record_end(np.frombuffer(bytearray(block), np.uint8)[:end], ord(separator))


def list_elements(texts: Spans) -> Cells:
    """The elements, quotes included, of lists written as JSON, Python or PostgreSQL write them."""
    commas = int(np.count_nonzero(texts.data[texts.starts[0] : texts.ends[-1]] == _COMMA)) if len(texts.starts) else 0
    cells = _blank_cells(texts.data, commas + len(texts.starts), len(texts.starts))
    rows = _split_lists(texts, cells)
    if rows < len(texts.starts):
        raise Malformed(rows, 'is not a flat list such as ["a", "b"]')
    return _used(cells, rows)


def _blank_cells(data: np.ndarray, cells: int, rows: int) -> Cells:
    return Cells(Spans(data, np.empty(cells, np.uint32), np.empty(cells, np.uint32)), np.zeros(rows + 1, np.uint32))


def _used(cells: Cells, rows: int) -> Cells:
    data, starts, ends = cells.spans
    return Cells(Spans(data, starts[: cells.offsets[rows]], ends[: cells.offsets[rows]]), cells.offsets[: rows + 1])


def _words(data: np.ndarray) -> Cells:
    flags = np.zeros(len(data) // 64 * 64 + 64, bool)
    np.equal(data, _LINE_FEED, out=flags[: len(data)])
    line_feeds = np.packbits(flags, bitorder="little").view(np.uint64)
    _flag_ink(data, flags)
    ink = np.packbits(flags, bitorder="little").view(np.uint64)
    rows = int(np.bitwise_count(line_feeds).sum())
    cells = _blank_cells(data, int(np.bitwise_count(ink & ~(ink << ONE)).sum()), rows)  # a few too many
    _split_words(ink, line_feeds, cells)
    return _used(cells, rows)


@kernel
def _flag_ink(data: np.ndarray, flags: np.ndarray) -> None:
    for position in range(len(data)):
        flags[position] = not _is_blank(data[position])


@inline
def _list_bits(word: np.uint64, base: int, positions: np.ndarray, filled: np.uint64) -> np.uint64:
    while word:
        positions[filled] = base + lowest_bit(word)
        filled += ONE
        word &= word - ONE
    return filled


@kernel
def _split_words(ink: np.ndarray, line_feeds: np.ndarray, cells: Cells) -> None:
    """Works on a bit for each byte, so that no branch depends on the length of a word."""
    started = ended = row = carry = ZERO
    for place in range(len(ink)):
        before = (ink[place] << ONE) | carry
        carry = ink[place] >> np.uint64(63)
        starts, feeds = ink[place] & ~before, line_feeds[place]
        while feeds:
            row += ONE
            cells.offsets[row] = started + np.uint64(popcount(starts & (feeds ^ (feeds - ONE))))
            feeds &= feeds - ONE
        started = _list_bits(starts, 64 * place, cells.spans.starts, started)
        ended = _list_bits(before & ~ink[place], 64 * place, cells.spans.ends, ended)


@inline
def _at(data: np.ndarray, position: int) -> int:
    return data[np.uint64(position)]


@inline
def _is_blank(byte: int) -> np.bool:
    """Whether `str.split` cuts at this ASCII byte: 9 to 13, or 28 to 32."""
    return (np.uint8(byte - 9) < np.uint8(5)) | (np.uint8(byte - 28) < np.uint8(5))


@inline
def _ends_cell(byte: int, separator: int) -> bool:
    return (byte == separator) | (byte == _LINE_FEED)


@inline
def _past_padding(data: np.ndarray, position: int, separator: int) -> int:
    while _is_blank(_at(data, position)) and not _ends_cell(_at(data, position), separator):
        position += 1
    return position


@inline
def _closing_quote(data: np.ndarray, opening: int) -> int:
    """Where the quote is that closes a cell, or the end of the data."""
    position = opening + 1
    while position < len(data):
        if _at(data, position) == _QUOTE:
            if _at(data, position + 1) != _QUOTE:
                break
            position += 1
        position += 1
    return position


@kernel
def _split_records(separator: int, cells: Cells) -> tuple[int, int]:
    """Undoubles quotes in place. Returns the number of records, and where a faulty cell opens or else -1."""
    data = cells.spans.data
    position = count = rows = 0
    while position < len(data):
        start = end = _past_padding(data, position, separator)
        if _at(data, start) == _QUOTE:
            closing = _closing_quote(data, start)
            if closing == len(data):
                return rows, start
            position = _past_padding(data, closing + 1, separator)
            if not _ends_cell(_at(data, position), separator):
                return rows, start
            source = start + 1
            while source < closing:
                byte = data[np.uint64(end)] = _at(data, source)
                source += 2 if byte == _QUOTE else 1
                end += 1
        else:
            while not _ends_cell(_at(data, end), separator):
                end += 1
            position = end
        while end > start and _is_blank(_at(data, end - 1)):
            end -= 1
        cells.spans.starts[np.uint64(count)], cells.spans.ends[np.uint64(count)] = start, end
        count += 1
        if _at(data, position) == _LINE_FEED:
            rows += 1
            cells.offsets[np.uint64(rows)] = count
        position += 1
    return rows, -1


@kernel
def _last_record_end(data: np.ndarray, separator: int) -> int:
    position = end = 0
    while position < len(data):
        position = _past_padding(data, position, separator)
        if _at(data, position) == _QUOTE:
            position = _closing_quote(data, position)
            if position == len(data):
                break
        while not _ends_cell(_at(data, position), separator):
            position += 1
        position += 1
        if _at(data, position - 1) == _LINE_FEED:
            end = position
    return end


@kernel
def _split_lists(texts: Spans, cells: Cells) -> int:
    """Each text is trimmed, or empty. Returns how many are sound before the first that is not."""
    data, count = texts.data, 0
    for row in range(len(texts.starts)):
        position, last = np.int64(texts.starts[row]) + 1, np.int64(texts.ends[row]) - 1
        if position - 1 <= last and not (_at(data, position - 1) in _OPENERS and _at(data, last) in _CLOSERS):
            return row
        while position < last:
            while _is_blank(_at(data, position)):
                position += 1
            start, first = position, _at(data, position)
            quoted = (first == _QUOTE) | (first == _APOSTROPHE)
            if quoted:
                position += 1
                while position < last and _at(data, position) != first:
                    position += 2 if _at(data, position) == _BACKSLASH else 1
                if position >= last:
                    return row
                position += 1
            while position < last and _at(data, position) != _COMMA:
                byte = _at(data, position)
                if (quoted and not _is_blank(byte)) or byte == _QUOTE or byte in _OPENERS:
                    return row
                position += 1
            cells.spans.starts[count], cells.spans.ends[count] = start, position
            count += 1
            position += 1
        cells.offsets[row + 1] = count
    return len(texts.starts)
