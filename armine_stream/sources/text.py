"""Text files as blocks of whole records, and those blocks as rows."""

import codecs
import io
import itertools
import re
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
import pyarrow.compute as pc

from ..base.arrays import offsets_of
from ..base.lists import Lists
from ..base.vocabulary import Spans
from ..errors import InputError
from ..options import WHITE_SPACE
from ..runtime.activity import skip
from ..runtime.budget import LONGEST_LINE, MIB
from ..runtime.workers import Split
from ..storage.files import File
from .grid import WIDE_SPACE_LEADS, Block, Grid, gathered
from .rows import Rows
from .shaping import Decoder, Request
from .strays import Strays
from .tokens import Cells, Malformed, count_lines, tokenize, whole_records

PEEK_BYTES = 1 << 16
_BYTES_PER_ITEM = 4
_WIDE_SPACE = re.compile(r"[^\S\x00-\x7f]")


class Format(Protocol):
    """How records are written. With `WHITE_SPACE` as the separator, every line end is the end of a record."""

    @property
    def separator(self) -> str: ...

    def rows(self, block: Block, constants: dict[str, str]) -> Rows: ...


@dataclass(frozen=True)
class Delimited:
    separator: str
    places: dict[str, int]
    strays: Strays
    width: int | None  # beyond which no cell may be filled

    def rows(self, block: Block, constants: dict[str, str]) -> Grid:
        data = block.data
        if self.separator == WHITE_SPACE and not data.isascii():
            data = _WIDE_SPACE.sub(" ", data.decode()).encode()
            block = replace(block, data=data)
        try:
            cells = tokenize(data, self.separator)
        except Malformed as error:
            raise InputError(f"{block.locate(error.position)}: {error.fault}") from None
        grid = Grid(block.origin, constants, len(cells.offsets) - 1, block, cells, self.places)
        filled = np.diff(cells.offsets) if self.separator == WHITE_SPACE else _filled(cells, 0)
        if self.width is not None and np.diff(cells.offsets).max(initial=0) > self.width:
            beyond = _filled(cells, self.width) > 0
            if beyond.any():
                raise InputError(
                    f"{grid.locate(int(beyond.argmax()))} has more cells than the table's {self.width} columns; quote"
                    " any cell that holds the separator, or check --sep"
                )
        grid = grid.only(filled > 0)
        skip("blank lines", grid.total - len(grid))
        return self.strays.without(grid)


def _filled(cells: Cells, first: int) -> np.ndarray:
    """For each row, how many cells from this place on hold more than white space."""
    (data, starts, ends), rows = cells.spans, Lists(cells.offsets, cells.spans.starts)
    flags = ends > starts
    if data.max(initial=0) >= min(WIDE_SPACE_LEADS):
        unsure = np.flatnonzero(flags & np.isin(data[starts], WIDE_SPACE_LEADS))
        trimmed = pc.utf8_trim_whitespace(gathered(Spans(data, starts[unsure], ends[unsure])))
        flags[unsure] = np.diff(offsets_of(trimmed)) > 0
    if first:
        flags &= np.arange(len(flags)) >= (rows.offsets[:-1] + first).repeat(rows.lengths)
    return rows.lengths if flags.all() else rows.count_where(flags)


@dataclass(frozen=True)
class TextSplit:
    file: File
    encoding: str
    format: Format
    constants: dict[str, str]
    decoder: Decoder
    block_bytes: int
    preamble: int  # lines before the first record
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def local(self) -> bool:
        return self.file.pipe is not None

    def pieces(self) -> Generator[Callable[[], Any], None, None]:
        origin = f"{self.file.name}, counting from byte {self.start}" if self.start else self.file.name
        with self.file.open(start=self.start, stop=self.stop) as stream:
            for block, following in itertools.pairwise(itertools.chain(self._blocks(stream, origin), [None])):
                assert block
                yield partial(self._decode, replace(block, last=not following and self.stop == self.file.size))

    def _decode(self, block: Block) -> Any:
        return self.decoder(self.format.rows(block, self.constants))

    def _blocks(self, stream: Any, origin: str) -> Iterator[Block]:
        held, line = b"", 1
        for data in _decoded(stream, self.encoding, self.block_bytes, origin):
            held += data
            if line <= self.preamble:
                *dropped, held = held.split(b"\n", self.preamble - line + 1)
                line += len(dropped)
            end = whole_records(held, self.format.separator)
            if len(held) - end > LONGEST_LINE or held.find(b"\n") > LONGEST_LINE:
                raise _overlong(line, origin)
            if end:
                block, held = Block(held[:end], line, origin), held[end:]
                line += count_lines(block.data)
                yield block
        if held := held.rstrip(b"\x1a"):  # DOS marks the end of a file
            yield Block(held + b"\n", line, origin)


def text_splits(
    file: File, form: Format, preamble: int, constants: dict[str, str], decoder: Decoder, request: Request
) -> list[Split]:
    encoding, block = request.reading.encoding, _BYTES_PER_ITEM * request.budget.chunk
    cuts = [0]
    if request.remote and form.separator == WHITE_SPACE and encoding == "utf-8" and not (file.pipe or file.codec):
        step = max(file.size // (4 * request.workers), 2 * LONGEST_LINE if preamble else 4 * block)
        for position in range(step, file.size - step // 2, step):
            with file.open(peek=True, start=position) as stream:
                cut = position + stream.read(min(step, PEEK_BYTES)).find(b"\n") + 1
            cuts += [cut] if cut > position else []
    return [
        TextSplit(file, encoding, form, constants, decoder, block, 0 if start else preamble, start, stop)
        for start, stop in itertools.pairwise([*cuts, file.size])
    ]


def first_lines(file: File, encoding: str) -> list[str]:
    """Enough whole lines to tell the layout by, even after a long preamble."""
    held = b""
    with file.open(peek=True) as stream:
        for data in _decoded(stream, encoding, PEEK_BYTES, file.name):
            held += data
            if held.count(b"\0", 0, PEEK_BYTES) * 5 > max(min(len(held), PEEK_BYTES), 5):
                raise InputError(
                    f"{file.name} is full of NUL bytes, so it is not {encoding} text; if it is UTF-16, give"
                    " --encoding utf-16-le or utf-16-be"
                )
            end = held.rfind(b"\n")
            if len(held) - end > LONGEST_LINE:
                raise _overlong(held.count(b"\n") + 1, file.name)
            lines = held.count(b"\n") - held.count(b"\n@")
            if (len(held) >= PEEK_BYTES and lines > 20) or len(held) > 2 * LONGEST_LINE:
                held = held[:end]
                break
    if held.startswith("ï»¿".encode()):
        raise InputError(f"{file.name} starts with the mark of UTF-8 text; drop --encoding")
    return held.decode().rstrip("\x1a").split("\n")


def _decoded(stream: Any, encoding: str, size: int, origin: str) -> Iterator[bytes]:
    """The text as UTF-8, without byte order marks, and with a line feed for every kind of line end."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line, more = 1, True
    while more:
        raw = stream.read(size)
        more = bool(raw)
        try:
            data = decoder.decode(raw, not more).replace("\ufeff", "").encode()
        except UnicodeError as error:
            sound = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            line += len(re.findall(r"\r\n?|\n", sound.decode(getattr(error, "encoding", "ascii"), "replace")))
            raise InputError(
                f"line {line} of {origin} is not {encoding} text; if the file is text, name its encoding, as in"
                " --encoding cp1252 or --encoding utf-16"
            ) from None
        line += count_lines(data)
        yield data


def _overlong(line: int, origin: str) -> InputError:
    return InputError(
        f"line {line} of {origin} is longer than {LONGEST_LINE // MIB}M, or opens a quote that is not closed; each"
        " basket or row needs a line of its own"
    )
