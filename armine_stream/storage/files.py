"""From a file or a pipe to its bytes, and noticing that a file has changed."""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
from pyarrow.fs import FileSystem

from ..errors import InputError
from ..runtime.activity import record
from .urls import is_local, open_file, reading_errors

_CODECS = {
    rb"\x1f\x8b": "gzip",
    rb"\x28\xb5\x2f\xfd": "zstd",
    rb"(?s)[\x50-\x5f]\x2a\x4d\x18...\x00": "zstd",  # a frame to skip, as pzstd writes first
    rb"BZh\d(1AY&SY|\x17rE8P\x90)": "bz2",  # a block, or at once the end
    rb"\x04\x22\x4d\x18": "lz4",
}
_CODEC_SUFFIX = re.compile(r"\.(gz|gzip|zst|zstd|bz2|lz4)$")
_FETCH_BYTES = 4 << 20  # a decompressor asks for 64K at a time, and on an object store each read is a request


class Reader(io.RawIOBase):
    """Makes a file of a function that reads, and perhaps one that seeks."""

    def __init__(self, read: Callable[[int], Any], seek: Callable[[int, int], int] | None = None) -> None:
        self._read, self._seek = read, seek

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._seek is not None

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._seek(offset, whence) if self._seek else super().seek(offset, whence)

    def read(self, size: int = -1) -> Any:
        return self._read(size)

    def readinto(self, target: Any) -> int:
        data = self._read(len(target))
        target[: len(data)] = data
        return len(data)


class Pipe:
    """Input that can be read only once. It keeps what peeks have seen, and gives that again first."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._seen = b""

    def reader(self, peek: bool) -> Callable[[int], bytes]:
        """A function that reads from the pipe's first byte on."""
        again = io.BytesIO(self._seen)

        def read(size: int) -> bytes:
            old = again.read(size)
            new = self._stream.read(size - len(old))
            if peek:
                self._seen += new
            return old + new

        return read


@dataclass
class File:
    """One input file or pipe."""

    name: str  # for messages, and so without secrets
    filesystem: FileSystem = None
    path: str = ""
    size: int = 0
    modified: int | None = None
    partitions: dict[str, Any] = field(default_factory=dict)  # text from folders named column=value, or Arrow scalars
    pipe: Pipe | None = None
    codec: str | None = None
    window: int = 0  # the bytes that its decompressor keeps, where the file chooses that

    @property
    def suffix(self) -> str:
        """The name's ending in lower case, before that of any compression."""
        return PurePosixPath(_CODEC_SUFFIX.sub("", self.path.lower())).suffix

    def fingerprint(self) -> tuple[Any, ...]:
        """A value that changes when the file does. A local ctime catches a rewrite that keeps size and mtime."""
        changed = os.stat(self.path).st_ctime_ns if is_local(self.filesystem) else None
        return self.filesystem.type_name, self.path, self.size, self.modified, changed, self.partitions

    def sniff(self, size: int) -> bytes:
        """The first bytes of the content. This also finds how the file is compressed."""
        with self.open(peek=True) as stream:
            head = stream.read(size)
        if not self.codec:
            self.codec = next((codec for magic, codec in _CODECS.items() if re.match(magic, head)), None)
            if self.codec:
                self.window = _zstd_window(head) if self.codec == "zstd" else 0
                return self.sniff(size)
        return head

    def open_whole(self) -> pa.NativeFile:
        """The bytes as they are stored, open for reading at any place."""
        return open_file(self.filesystem, self.path)

    @contextmanager
    def open(self, peek: bool = False, start: int = 0, stop: int | None = None) -> Iterator[Any]:
        """A stream of the content, front to back. A peek does not count as reading the source."""
        with reading_errors(self.name), ExitStack() as stack:
            if self.pipe:
                read = self.pipe.reader(peek)
            else:
                size = (self.size if stop is None else stop) - start
                stored = stack.enter_context(self.open_whole()).get_stream(start, size)
                if self.codec and not (peek or is_local(self.filesystem)):
                    stored = pa.BufferedInputStream(stored, _FETCH_BYTES)
                read = stored.read

            def counted(size: int) -> bytes:
                data = read(size)
                record("source_bytes_read", 0 if peek else len(data))
                return data

            stream = Reader(counted)
            yield stack.enter_context(pa.CompressedInputStream(stream, self.codec)) if self.codec else stream


def _zstd_window(head: bytes) -> int:
    """The memory that the first frame of a zstd file needs (RFC 8878): its window, or its content if that is less."""
    frame = re.search(rb"(?s)\x28\xb5\x2f\xfd(.)(.{13})", head)
    if not frame:
        return 0
    flags, rest = frame[1][0], frame[2]
    has_window = not flags & 32
    start, length = has_window + (0, 1, 2, 4)[flags & 3], (not has_window, 2, 4, 8)[flags >> 6]
    content = [int.from_bytes(rest[start : start + length], "little")] * bool(length)
    return min(content + [(8 + (rest[0] & 7)) << (7 + (rest[0] >> 3))] * has_window)


class Watch:
    """Some files as they were when a job opened them."""

    def __init__(self, files: list[File]) -> None:
        self._files = files
        self._seen = {file.path: os.stat(file.path) for file in files if is_local(file.filesystem)}

    def verify(self) -> None:
        """Raises if the content of one of them may have changed since."""
        for file in self._files:
            with reading_errors(file.name):
                if self._changed_here(file) if is_local(file.filesystem) else _changed_elsewhere(file):
                    raise InputError(f"{file.name} changed while it was being read; run again once it is complete")

    def _changed_here(self, file: File) -> bool:
        """Whether it was written, replaced or removed. A new link, mode or owner explains a new ctime."""
        if not os.path.exists(file.path):
            return True
        old, new = self._seen[file.path], os.stat(file.path)
        self._seen[file.path] = new
        if (new.st_size, new.st_mtime_ns, new.st_ino) != (file.size, file.modified, old.st_ino):
            return True
        details = ("st_nlink", "st_mode", "st_uid", "st_gid")
        return new.st_ctime_ns != old.st_ctime_ns and all(getattr(old, each) == getattr(new, each) for each in details)


def _changed_elsewhere(file: File) -> bool:
    info = file.filesystem.get_file_info(file.path)
    # An object store lists times more finely than it reports them for one object.
    return info.size != file.size or abs((info.mtime_ns or 0) - (file.modified or 0)) >= 10**9
