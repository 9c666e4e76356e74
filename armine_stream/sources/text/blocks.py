"""Text files as blocks of whole records, in UTF-8."""

import codecs
import io
import itertools
import re
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ...errors import ArmineError, InputError, ResourceError
from ...runtime.budget import LONGEST_LINE, MIB
from ...storage.files import File
from .tokens import count_lines, whole_records

PEEK_BYTES = 1 << 16
BYTES_PER_ITEM = 4
_LEAST_LINES = 20  # that a peek gives, if they fit in the following; two are always given
_MOST_PEEKED = 2 * MIB


@dataclass(frozen=True)
class Block:
    """Whole records of text. Any thread may decode a block, which can leave a note for the one that follows it."""

    data: bytes
    line: int
    origin: str
    last: bool = False  # whether the file ends with it
    note_before: Future[Any] | None = None
    note: Future[Any] = field(default_factory=Future)

    def locate(self, position: int) -> str:
        """Where a byte is, for a message."""
        line = self.line + self.data.count(b"\n", 0, position)
        return f"line {line} of {self.origin}"


@dataclass(frozen=True)
class TextSplit:
    """A stretch of a text file. With `WHITE_SPACE` as the separator, every line end is the end of a record."""

    file: File
    encoding: str
    separator: str
    decode: Callable[[Block], Any]
    block_bytes: int
    longest_line: int  # that the memory cap has room for
    preamble: int  # lines before the first record
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def local(self) -> bool:
        return self.file.pipe is not None

    def pieces(self) -> Generator[Callable[[], Any]]:
        origin = f"{self.file.name}, counting from byte {self.start}" if self.start else self.file.name
        note = None
        with self.file.open(start=self.start, stop=self.stop) as stream:
            for block, following in itertools.pairwise(itertools.chain(self._blocks(stream, origin), [None])):
                assert block
                last = following is None and self.stop == self.file.size
                yield partial(self._decoded, replace(block, last=last, note_before=note))
                note = block.note

    def cut(self, parts: int) -> list[TextSplit]:
        """About this many splits that end at line ends, if the file can be read from any byte; or else this one."""
        if self.encoding != "utf-8" or self.file.pipe or self.file.codec:
            return [self]
        step = max(self.size // parts, 2 * LONGEST_LINE if self.preamble else 4 * self.block_bytes)
        cuts = [0]
        for position in range(step, self.size - step // 2, step):
            with self.file.open(peek=True, start=position) as stream:
                cut = position + stream.read(min(step, PEEK_BYTES)).find(b"\n") + 1
            cuts += [cut] if cut > position else []
        return [
            replace(self, preamble=0 if start else self.preamble, start=start, stop=stop)
            for start, stop in itertools.pairwise([*cuts, self.size])
        ]

    def _decoded(self, block: Block) -> Any:
        try:
            return self.decode(block)
        finally:
            if not block.note.done():  # the next block must not wait for ever after a failure
                block.note.set_result(None)

    def _blocks(self, stream: Any, origin: str) -> Iterator[Block]:
        """The stream below its preamble, cut at the ends of records."""
        held, line = b"", 1
        for data in _as_utf8(stream, self.encoding, self.block_bytes, origin):
            held += data
            if line <= self.preamble:
                *dropped, held = held.split(b"\n", self.preamble - line + 1)
                line += len(dropped)
            end = whole_records(held, self.separator)
            if max(len(held) - end, held.find(b"\n")) > self.longest_line:
                raise _overlong(line, origin, self.longest_line)
            if end:
                block, held = Block(held[:end], line, origin), held[end:]
                line += count_lines(block.data)
                yield block
        if line > self.preamble and (held := held.rstrip(b"\x1a")):  # DOS marks the end of a file
            yield Block(held + b"\n", line, origin)


def first_lines(file: File, encoding: str, skip: int = 0) -> list[str]:
    """Enough whole lines to tell the layout by, even after `skip` lines or a long list of SPMF's names."""
    held, skipped = b"", 0
    with file.open(peek=True) as stream:
        for data in _as_utf8(stream, encoding, PEEK_BYTES, file.name):
            held += data
            if held.count(b"\0", 0, PEEK_BYTES) * 5 > max(min(len(held), PEEK_BYTES), 5):
                raise InputError(
                    f"{file.name} is full of NUL bytes, so it is not {encoding} text; if it is UTF-16, give"
                    " --encoding utf-16-le or utf-16-be"
                )
            *dropped, held = held.split(b"\n", skip - skipped)
            skipped += len(dropped)
            end = held.rfind(b"\n")
            if len(held) - end > LONGEST_LINE:
                raise _overlong(skipped + held.count(b"\n") + 1, file.name)
            lines = held.count(b"\n") - held.count(b"\n@")
            if (len(held) >= PEEK_BYTES and lines > _LEAST_LINES) or (len(held) > _MOST_PEEKED and lines > 1):
                held = held[:end]
                break
    if held.startswith("ï»¿".encode()):
        raise InputError(f"{file.name} starts with the mark of UTF-8 text; drop --encoding")
    return [""] * skipped + (held.decode().rstrip("\x1a").split("\n") if skipped == skip else [])


def _as_utf8(stream: Any, encoding: str, size: int, origin: str) -> Iterator[bytes]:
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


def _overlong(line: int, origin: str, limit: int = LONGEST_LINE) -> ArmineError:
    if limit < LONGEST_LINE:
        return ResourceError(
            f"line {line} of {origin} is longer than the {limit / MIB:.1f}M that the cap has room for, or opens"
            " a quote that is not closed; raise --memory"
        )
    return InputError(
        f"line {line} of {origin} is longer than {LONGEST_LINE // MIB}M, or opens a quote that is not closed; each"
        " basket or row needs a line of its own"
    )
