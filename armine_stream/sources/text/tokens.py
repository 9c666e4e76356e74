"""Finding the cells of text. Every block is UTF-8 and ends with a line feed, its only kind of line end.

The kernels test 64 bytes at a time and go by the bits that result, so that few branches depend on a cell's length.
"""

from typing import NamedTuple

import numpy as np

from ...base.arrays import bytes_view
from ...base.bits import ONE, ZERO, bytes_between, list_bits, lowest_bit, popcount, signed
from ...base.jit import inline, kernel
from ...base.vocabulary import Spans
from ...options import WHITE_SPACE

NO_SEPARATOR = "\n"  # each line is one cell
# Numba would compile each helper anew for each Python integer.
_LINE_FEED, _SPACE, _QUOTE, _APOSTROPHE, _COMMA, _BACKSLASH = map(np.int64, b"\n \"',\\")
_PARENTHESIS = ord("(")  # may be part of a bare item, as in {beer,liquor (appetizer)}
_BRACKET = ord("[")
_OPENERS, _CLOSERS, _QUOTES = tuple(b"[{("), tuple(b"]})"), tuple(b"\"'")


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
    lines = _count_bytes(data, _LINE_FEED, _LINE_FEED)
    if separator == WHITE_SPACE:
        cells = _blank_cells(data, _count_bytes(data, 9, 32), lines)  # every word ends at a blank
        (_split_quoted_words if b'"' in block else _split_words)(cells)
        return _used(cells, lines)
    cells = _blank_cells(data, lines + _count_bytes(data, ord(separator), ord(separator)), lines)
    rows, fault = _split_records(ord(separator), cells)
    if fault >= 0:
        raise Malformed(
            fault, 'a quote opens a cell but does not close it; close it, and write any quote inside as "", not as \\"'
        )
    return _used(cells, rows)


def whole_records(block: bytes, separator: str) -> int:
    """How many bytes the complete records at the start of any text take."""
    end = block.rfind(b"\n") + 1
    if separator == WHITE_SPACE or b'"' not in block:
        return end
    return _last_record_end(bytes_view(block)[:end], ord(separator))


def count_lines(text: bytes) -> int:
    return _count_bytes(bytes_view(text), _LINE_FEED, _LINE_FEED)  # many times faster than `bytes.count`


def list_elements(texts: Spans) -> Cells:
    """The elements, quotes included, of lists written as JSON, Python, NumPy or PostgreSQL write them."""
    data = texts.data[texts.starts[0] : texts.ends[-1]] if len(texts.starts) else texts.data
    cells = _blank_cells(texts.data, _count_bytes(data, 9, _COMMA) + len(texts.starts), len(texts.starts))
    rows = _split_lists(texts, cells)
    if rows < len(texts.starts):
        raise Malformed(rows, 'is not a flat list such as ["a", "b"]')
    return _used(cells, rows)


def _blank_cells(data: np.ndarray, cells: int, rows: int) -> Cells:
    return Cells(Spans(data, np.empty(cells, np.uint32), np.empty(cells, np.uint32)), np.zeros(rows + 1, np.uint32))


def _used(cells: Cells, rows: int) -> Cells:
    data, starts, ends = cells.spans
    return Cells(Spans(data, starts[: cells.offsets[rows]], ends[: cells.offsets[rows]]), cells.offsets[: rows + 1])


@kernel
def _count_bytes(data: np.ndarray, low: int, high: int) -> int:
    count = 0
    for position in range(0, len(data), 64):
        count += popcount(bytes_between(data, position, low, high))
    return count


@inline
def _equal(data: np.ndarray, position: int, byte: int) -> np.uint64:
    return bytes_between(data, position, byte, byte)


@inline
def _find(data: np.ndarray, position: int, one: int, other: int) -> int:
    """Where either byte next is, or the end of the data."""
    while position < len(data):
        found = _equal(data, position, one) | _equal(data, position, other)
        if found:
            return position + lowest_bit(found)
        position += 64
    return len(data)


@kernel
def _split_words(cells: Cells) -> None:
    """Fills in the cells of text that white space separates."""
    data = cells.spans.data
    started = ended = row = carry = ZERO
    for base in range(0, len(data), 64):
        ink = ~(bytes_between(data, base, signed(9), signed(13)) | bytes_between(data, base, signed(28), signed(32)))
        ink &= ~ZERO >> np.uint64(max(0, base + 64 - len(data)))
        before, carry = (ink << ONE) | carry, ink >> np.uint64(63)
        starts, feeds = ink & ~before, _equal(data, base, _LINE_FEED)
        while feeds:
            row += ONE
            cells.offsets[row] = started + np.uint64(popcount(starts & (feeds ^ (feeds - ONE))))
            feeds &= feeds - ONE
        started = list_bits(starts, base, cells.spans.starts, started)
        ended = list_bits(before & ~ink, base, cells.spans.ends, ended)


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
    position = _find(data, opening + 1, _QUOTE, _QUOTE)
    while position < len(data) and _at(data, position + 1) == _QUOTE:
        position = _find(data, position + 2, _QUOTE, _QUOTE)
    return position


@inline
def _undouble_quotes(data: np.ndarray, start: int, stop: int) -> int:
    """Where a cell's text ends, once each doubled quote in it is made single in place."""
    end = source = _find(data, start, _QUOTE, _QUOTE)
    while source < stop:
        byte = data[np.uint64(end)] = _at(data, source)
        source += 2 if byte == _QUOTE else 1
        end += 1
    return end


@kernel
def _split_records(separator: int, cells: Cells) -> tuple[int, int]:
    """The number of records whose cells it filled in, and where a faulty cell opens or else -1."""
    data, position = cells.spans.data, signed(0)
    count = rows = ZERO
    for base in range(0, len(data), 64):
        marks = _equal(data, base, separator) | _equal(data, base, _LINE_FEED)
        while marks:
            start, end = position, base + lowest_bit(marks)
            marks &= marks - ONE
            if end < start:  # it was inside quotes
                continue
            position = end
            if (_at(data, start) <= _QUOTE) | (_at(data, max(end, 1) - 1) <= _SPACE):
                start = _past_padding(data, start, separator)
                if _at(data, start) == _QUOTE:
                    closing = _closing_quote(data, start)
                    if closing == len(data):
                        return signed(rows), start
                    position = _past_padding(data, closing + 1, separator)
                    if not _ends_cell(_at(data, position), separator):
                        return signed(rows), start
                    start, end = start + 1, _undouble_quotes(data, start + 1, closing)
                while end > start and _is_blank(_at(data, end - 1)):
                    end -= 1
            cells.spans.starts[count], cells.spans.ends[count] = start, end
            count += ONE
            cells.offsets[rows + ONE] = count
            rows += np.uint64(_at(data, position) == _LINE_FEED)
            position += 1
    return signed(rows), -1


@inline
def _escapes_quote(data: np.ndarray, position: int) -> bool:
    return _at(data, position + 1) == _QUOTE and _at(data, position) in (_QUOTE, _BACKSLASH)


@inline
def _end_of_quoted_word(data: np.ndarray, opening: int) -> int:
    """Where the quote is that closes a word on the same line, before a blank; or else `opening`."""
    position = opening + 1
    while _at(data, position) != _LINE_FEED:
        if _escapes_quote(data, position):
            position += 1
        elif _at(data, position) == _QUOTE:
            return position if _is_blank(_at(data, position + 1)) else opening
        position += 1
    return opening


@inline
def _unescape_quotes(data: np.ndarray, start: int, stop: int) -> int:
    """As `_undouble_quotes`, where a backslash may also stand before a quote, as R writes it."""
    end = source = start
    while source < stop:
        source += source + 1 < stop and _escapes_quote(data, source)
        data[np.uint64(end)] = _at(data, source)
        end, source = end + 1, source + 1
    return end


@kernel
def _split_quoted_words(cells: Cells) -> None:
    """As `_split_words`, but a word that is wholly in quotes may hold blanks. Any other quote is a character."""
    data, position = cells.spans.data, signed(0)
    count = rows = ZERO
    while position < len(data):
        if not _is_blank(_at(data, position)):
            start = position
            closing = _end_of_quoted_word(data, start) if _at(data, start) == _QUOTE else start
            position = closing + 1
            while not _is_blank(_at(data, position)):
                position += 1
            cells.spans.starts[count] = start + (closing > start)
            cells.spans.ends[count] = _unescape_quotes(data, start + 1, closing) if closing > start else position
            count += ONE
        if _at(data, position) == _LINE_FEED:
            rows += ONE
            cells.offsets[rows] = count
        position += 1


@kernel
def _last_record_end(data: np.ndarray, separator: int) -> int:
    """Where the last whole record ends. A quote opens a cell if only padding comes before it there."""
    position = end = signed(0)
    while position < len(data):
        quote = before = _find(data, position, _QUOTE, _QUOTE)
        while before > position and _at(data, before - 1) != _LINE_FEED:
            before -= 1
        end, before = before if before > position else end, quote
        while before and _is_blank(_at(data, before - 1)) and not _ends_cell(_at(data, before - 1), separator):
            before -= 1
        opens = quote < len(data) and (not before or _ends_cell(_at(data, before - 1), separator))
        position = (_closing_quote(data, quote) if opens else quote) + 1
    return end


@inline
def _only_numbers(data: np.ndarray, position: int, last: int) -> bool:
    """Whether there are only digits, points, signs and blanks up to `last`, as where NumPy prints numbers."""
    while position < last and (_is_blank(_at(data, position)) or (45 <= _at(data, position) <= 57)):
        if _at(data, position) == 47:  # a slash
            return False
        position += 1
    return position >= last


@kernel
def _split_lists(texts: Spans, cells: Cells) -> int:
    """How many lists are sound before the first that is not. Each text is trimmed, or empty."""
    data, count = texts.data, 0
    for row in range(len(texts.starts)):
        position, last = np.int64(texts.starts[row]) + 1, np.int64(texts.ends[row]) - 1
        if position - 1 <= last and not (_at(data, position - 1) in _OPENERS and _at(data, last) in _CLOSERS):
            return row
        spaced = position < last and _at(data, position - 1) == _BRACKET and _only_numbers(data, position, last)
        while position < last:
            while _is_blank(_at(data, position)):
                position += 1
            start, first = position, _at(data, position)
            quoted = (first == _QUOTE) | (first == _APOSTROPHE)
            if first == _PARENTHESIS:
                return row
            if quoted:
                position = _find(data, position + 1, signed(first), _BACKSLASH)
                while position < last and _at(data, position) != first:
                    position = _find(data, position + 2, signed(first), _BACKSLASH)
                if position >= last:
                    return row
                position += 1
            while position < last and _at(data, position) != _COMMA:
                byte = _at(data, position)
                if _is_blank(byte) and (spaced or (quoted and _at(data, position + 1) in _QUOTES)):
                    break  # NumPy puts no commas
                if (quoted and not _is_blank(byte)) or byte == _QUOTE or (byte in _OPENERS and byte != _PARENTHESIS):
                    return row
                position += 1
            cells.spans.starts[count], cells.spans.ends[count] = start, position
            count += 1
            position += 1
        cells.offsets[row + 1] = count
    return len(texts.starts)
