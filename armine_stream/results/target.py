"""Where output goes: the checks made before any work, and files that appear whole or not at all."""

import contextlib
import io
import os
import re
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow.fs

from ..base.extras import require
from ..errors import ArmineError, ResourceError, UsageError
from ..options import BINARY_FORMATS, FORMATS
from ..runtime.disk import Room, is_full, locked
from ..storage.urls import locate, redact

_EXTENSIONS = {name: name for name in FORMATS} | {"pq": "parquet", "ndjson": "jsonl", "htm": "html", "dat": "fimi"}
_CODECS = {".gz": "gzip", ".zst": "zstd"}
_KINDS_HELD = {  # in words, and by name
    "fimi": ("itemsets", {"itemsets"}),
    "html": ("itemsets, rules and their recounts", {"itemsets", "rules", "recount"}),
}


def choose_format(kind: str, path: str | None, format: str | None, join: str | None = None) -> str:
    """The format that was asked for, or the extension's, or CSV for a stream; if it can hold this kind of result."""
    if format is None and path is not None:
        name, extension = os.path.splitext(path.partition("?")[0] if "://" in path else path)
        format = _EXTENSIONS.get((os.path.splitext(name)[1] if extension in _CODECS else extension)[1:].lower())
        if format is None and not _is_stream(path):
            raise UsageError(
                f"the name {redact(path)} does not say which format to write; end it in .{', .'.join(FORMATS)},"
                " or give --format"
            )
    format = format or "csv"
    if format not in FORMATS:
        raise UsageError(f"--format must be one of {', '.join(FORMATS)}, not {format!r}")
    if format in _KINDS_HELD and kind not in _KINDS_HELD[format][1]:
        raise UsageError(f"the {format} format is only for {_KINDS_HELD[format][0]}; use csv, jsonl, xlsx or parquet")
    if join is not None and format not in ("csv", "xlsx"):
        raise UsageError(f"--join applies to csv and xlsx, not to {format}; drop it")
    if format == "xlsx":
        require("xlsxwriter", "excel", "a workbook")
    return format


def check_holds(format: str | None, given: Mapping[str, Any]) -> None:
    """Raises if a format has no place for the groups that some options, or a result's description, name."""
    if format == "fimi" and given.get("by"):
        raise UsageError("the fimi format has no place for the groups of --by; use csv, jsonl or parquet")


@contextlib.contextmanager
def space_for(name: str) -> Iterator[None]:
    """A context in which a full disk is blamed on the output of this name."""
    try:
        yield
    except OSError as error:
        if is_full(error):
            raise ResourceError(f"no space is left to write {name}; free some, or write elsewhere") from error
        raise


class Target:
    """A file that may be written: it is none of the `protected` inputs and, if local, its folder takes it."""

    def __init__(self, path: str, protected: Sequence[str], filesystem: Any = None) -> None:
        self._name = redact(path)
        self._filesystem, self._path = locate(path, filesystem)
        self._local = isinstance(self._filesystem, pyarrow.fs.LocalFileSystem)
        if any(self._is(other) for other in protected):
            raise UsageError(f"{self._name} is an input of this run, and is never replaced; choose another name")
        if self._local and not _is_stream(self._path):
            real = os.path.realpath(self._path)
            folder = os.path.dirname(real)
            if os.path.isdir(real) or path.endswith(os.sep):
                raise UsageError(f"{self._name} is a folder; name a file in it")
            if not os.path.isdir(folder):
                raise ArmineError(f"cannot write {self._name}: there is no folder {folder}; create it first")
            if not os.access(folder, os.W_OK | os.X_OK) or (os.path.exists(real) and not os.access(real, os.W_OK)):
                raise ArmineError(f"cannot write {self._name}: permission denied; choose another place")
            _remove_abandoned(folder)

    @contextlib.contextmanager
    def open(self, format: str | None = None) -> Iterator[BinaryIO]:
        """The output, open for writing. Text is compressed if the name says so; other formats are, inside."""
        codec = None if format in BINARY_FORMATS else _CODECS.get(os.path.splitext(self._path)[1])
        opened: contextlib.AbstractContextManager[BinaryIO]
        with space_for(self._name):
            if not self._local:
                opened = self._open_remote()
            else:
                opened = open(self._path, "ab") if _is_stream(self._path) else self._open_local()  # noqa: SIM115
            with (
                opened as file,
                pyarrow.CompressedOutputStream(file, codec) if codec else contextlib.nullcontext(file) as out,
            ):
                yield out

    def _is(self, other: str) -> bool:
        if not self._local:
            return other == self._path
        try:
            return os.path.isfile(other) and os.path.samefile(other, self._path)
        except OSError:
            return False

    @contextlib.contextmanager
    def _open_local(self) -> Iterator[BinaryIO]:
        real = os.path.realpath(self._path)
        partial = os.path.join(os.path.dirname(real), _partial_name())
        try:
            with _Sparing(io.FileIO(partial, "xb")) as file, locked(partial, wait=True):
                with contextlib.suppress(OSError):
                    shutil.copymode(real, partial)
                yield file
                file.close()
                os.replace(partial, real)
        finally:
            with contextlib.suppress(OSError):
                os.unlink(partial)

    @contextlib.contextmanager
    def _open_remote(self) -> Iterator[BinaryIO]:
        """An Arrow stream publishes what it has whenever it closes, so it cannot be given the real name."""
        folder, slash, _ = self._path.rpartition("/")
        partial = folder + slash + _partial_name()
        try:
            with self._filesystem.open_output_stream(partial, compression=None) as file:
                yield file
            try:
                self._filesystem.move(partial, self._path)
            except pyarrow.ArrowNotImplementedError:  # Azure accounts without folders can only copy
                self._filesystem.copy_file(partial, self._path)
                self._filesystem.delete_file(partial)
        except BaseException:
            with contextlib.suppress(OSError):
                self._filesystem.delete_file(partial)
            raise


class _Sparing(io.BufferedWriter):
    """A new file that leaves some of its disk to others."""

    def __init__(self, raw: io.FileIO) -> None:
        super().__init__(raw)
        self._room, self._written = Room.at(os.path.dirname(raw.name)), 0

    def write(self, data: Any) -> int:
        size = memoryview(data).nbytes
        self._room.claim(size, self._written)
        self._written += size
        return super().write(data)


def _remove_abandoned(folder: str) -> None:
    """Removes the partial files that killed runs left in a folder. A live run has a lock on its own."""
    for path in Path(folder).glob(f".armine-{'[0-9a-f]' * 16}.part"):
        with contextlib.suppress(OSError), locked(path) as abandoned:
            # A new file is unlocked for a moment, but is empty then.
            if abandoned and (path.stat().st_size or time.time() - path.stat().st_mtime > 1):
                path.unlink()


def _partial_name() -> str:
    """The name to write under until the file is whole. It is hidden, so that readers pass over it."""
    return f".armine-{os.urandom(8).hex()}.part"


def _is_stream(path: str) -> bool:
    """Whether this is a device, a pipe or an open descriptor, which is written in place."""
    if re.fullmatch(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+", os.path.abspath(path)):
        return True
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
