"""The pages of a Parquet column. pyarrow decodes a page and a batch whole, and tells the size of neither beforehand."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from ...storage.files import Reader

_USUAL_SIZE = 4 << 20
_BYTES_PER_HASHED_TEXT = 128
_DICTIONARY_PAGE = 2
_CODED = (2, 8)  # the encodings whose values are places in the dictionary
_TRUE, _FALSE, _BINARY, _STRUCT = 1, 2, 8, 12  # types in Thrift's compact protocol; a header's others are integers


class Stretch(NamedTuple):
    """Where one column of one row group lies in the file."""

    start: int
    end: int


class Page(NamedTuple):
    end: int  # in the file
    size: int  # once decompressed
    values: int  # 0 in a dictionary
    coded: bool
    entries: int = 0  # of a dictionary

    def memory(self, text: bool) -> int:
        """The bytes that reading it takes: stored, decompressed and decoded. One of the usual size counts nothing."""
        return 0 if self.size <= _USUAL_SIZE else 3 * self.size + text * self.entries * _BYTES_PER_HASHED_TEXT


def pages_in(handle: pa.NativeFile, stretch: Stretch) -> Iterator[Page]:
    """The pages, from their headers. Damage ends them, and is left for the reader to report."""
    handle.seek(0)  # after a read at some place, Arrow's files have no position
    stream, place = io.BufferedReader(Reader(handle.read, handle.seek), 512), stretch.start
    while place < min(stretch.end, handle.size()):
        try:
            stream.seek(place)
            header = _struct(stream)
            place = stream.tell() + max(0, header[3])
            if header[1] == _DICTIONARY_PAGE:
                yield Page(place, header[2], 0, False, header[7][1])
            else:
                values, encoding = (header[5][1], header[5][2]) if 5 in header else (header[8][1], header[8][4])
                yield Page(place, header[2], values, encoding in _CODED)
        except KeyError, IndexError, TypeError, RecursionError:
            return


def _struct(stream: BinaryIO) -> dict[int, Any]:
    """The integers and structs among a struct's fields, by number."""
    fields: dict[int, Any] = {}
    number = 0
    while byte := stream.read(1)[0]:
        number, kind = number + (byte >> 4) if byte >> 4 else _signed(stream), byte & 15
        if kind == _BINARY:
            stream.read(min(_unsigned(stream), 1 << 24))
        elif kind not in (_TRUE, _FALSE):
            fields[number] = _struct(stream) if kind == _STRUCT else _signed(stream)
    return fields


def _unsigned(stream: BinaryIO) -> int:
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte & 127 | _unsigned(stream) << 7


def _signed(stream: BinaryIO) -> int:
    number = _unsigned(stream)
    return number >> 1 ^ -(number & 1)


class Fence:
    """Stops a reader in the middle of a batch, once the pages that it has gone through hold too many values."""

    def __init__(self, limit: int, error: Exception) -> None:
        self._limit, self._error = limit, error
        self.columns: dict[Stretch, tuple[np.ndarray, np.ndarray]] = {}  # its pages' ends, and the values before each
        self._first: dict[Stretch, int] = {}  # the values that were passed at the batch's first read
        self._passed: dict[Stretch, int] = {}

    def guard(self, stretch: Stretch, pages: list[Page]) -> None:
        """Watches a column from now on."""
        self.columns[stretch] = np.array([page.end for page in pages]), np.cumsum([0, *(page.values for page in pages)])

    def next_batch(self) -> None:
        self._first, self._passed = {}, {}

    def around(self, handle: pa.NativeFile) -> pa.NativeFile:
        """The file for the reader to use."""

        def read(size: int) -> pa.Buffer:
            self._check(handle.tell())
            return handle.read_buffer(size)

        return pa.PythonFile(Reader(read, handle.seek), "r")

    def _check(self, place: int) -> None:
        for stretch, (ends, before) in self.columns.items():
            if stretch.start <= place < stretch.end:
                reached = int(before[ends.searchsorted(place, "right")])
                self._passed[stretch] = reached - self._first.setdefault(stretch, reached)
        if sum(self._passed.values()) > self._limit:
            raise self._error
