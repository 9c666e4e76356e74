"""From paths, globs, folders and URLs to files, and from a file to its bytes."""

import fnmatch
import io
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

import pyarrow as pa
from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType, LocalFileSystem

from ..errors import InputError, UsageError
from ..runtime.activity import record

_URL = re.compile(r"(?P<root>(?P<scheme>[a-zA-Z][\w+.-]+)://[^/?]*)(?P<path>[^?]*)\??(?P<query>.*)", re.DOTALL)
_WILDCARD = re.compile(r"[*?[]")
_CODECS = {rb"\x1f\x8b": "gzip", rb"\x28\xb5\x2f\xfd": "zstd", rb"BZh\d1AY&SY": "bz2", rb"\x04\x22\x4d\x18": "lz4"}
_CODEC_SUFFIX = re.compile(r"\.(gz|gzip|zst|zstd|bz2|lz4)$")


def redact(text: str) -> str:
    """The text without the credentials and queries of any URLs in it."""
    text = re.sub(r"(?<=://)([^/\s:@]*:\S*|[^/\s]*)@", "", text)
    return re.sub(r"(://[^\s?]*)\?[^\s'\"]*", r"\1", text)


@contextmanager
def reading_errors(name: str) -> Iterator[None]:
    """Blames the input for what the readers raise."""
    try:
        yield
    except MemoryError:
        raise
    except (OSError, pa.ArrowException) as error:
        cause = redact(" ".join(str(error).split()))
        raise InputError(f"cannot read {name}; check that it is readable, whole and undamaged ({cause})") from None


def locate(path: Any, filesystem: Any = None) -> tuple[FileSystem, str]:
    """The file system of a path or URL, and the path within it."""
    path = os.fsdecode(path)
    url = _URL.fullmatch(path)
    if filesystem is not None:
        if not isinstance(filesystem, FileSystem):
            raise UsageError(f"filesystem must be a pyarrow.fs.FileSystem, not a {type(filesystem).__name__}")
        return filesystem, redact(path).partition("://")[2] if url else path
    if not url:
        return LocalFileSystem(), os.path.abspath(os.path.expanduser(path))
    query = dict(parse_qsl(url["query"]))
    if url["scheme"] == "s3":
        query = _s3_settings() | query
        if "endpoint_override" in query:
            query.setdefault("region", "us-east-1")  # without one, the client would ask Amazon where the bucket is
    try:
        filesystem, root = FileSystem.from_uri(f"{url['root']}/?{urlencode(query, quote_via=quote)}".rstrip("?"))
    except (OSError, pa.ArrowException) as error:
        # A URL that does not parse is quoted in pieces, which `redact` would not know for a URL.
        cause = "" if "@" in path or url["query"] else f" ({redact(str(error))})"
        raise InputError(
            f"cannot open {redact(path)}; check its scheme (s3, gs, abfs, hdfs or file) and options, and"
            f" percent-encode any credentials{cause}"
        ) from None
    return filesystem, root.rstrip("/") + unquote(url["path"])


def _s3_settings() -> dict[str, str]:
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL", "")
    scheme, _, host = endpoint.rstrip("/").rpartition("://")
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    settings = {"scheme": scheme, "endpoint_override": host, "region": region}
    return {name: value for name, value in settings.items() if value}


class _Reader(io.RawIOBase):
    """Makes a stream of a function that reads."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return self._read(size)


class Pipe:
    """Input that can be read only once. It keeps what peeks have seen, and gives that again first."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._seen = b""

    def reader(self, peek: bool) -> Callable[[int], bytes]:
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
    name: str  # for messages, and so without secrets
    filesystem: FileSystem = None
    path: str = ""
    size: int = 0
    modified: int | None = None
    partitions: dict[str, str] = field(default_factory=dict)  # from folders named column=value
    pipe: Pipe | None = None
    codec: str | None = None

    @property
    def suffix(self) -> str:
        return PurePosixPath(_CODEC_SUFFIX.sub("", self.path.lower())).suffix

    def fingerprint(self) -> tuple[Any, ...]:
        """Changes when the file does. A local file's ctime catches a rewrite that keeps its size and mtime."""
        changed = os.stat(self.path).st_ctime_ns if isinstance(self.filesystem, LocalFileSystem) else None
        return self.filesystem.type_name, self.path, self.size, self.modified, changed, self.partitions

    def sniff(self, size: int) -> bytes:
        """The first bytes of the content. This also finds how the file is compressed."""
        with self.open(peek=True) as stream:
            head = stream.read(size)
        if not self.codec:
            self.codec = next((codec for magic, codec in _CODECS.items() if re.match(magic, head)), None)
            if self.codec:
                return self.sniff(size)
        return head

    @contextmanager
    def open(self, peek: bool = False, start: int = 0, stop: int | None = None) -> Iterator[Any]:
        """The content, front to back. A peek does not count as reading the source."""
        with reading_errors(self.name), ExitStack() as stack:
            if self.pipe:
                read = self.pipe.reader(peek)
            else:
                whole = stack.enter_context(self.filesystem.open_input_file(self.path))
                read = whole.get_stream(start, (self.size if stop is None else stop) - start).read

            def counted(size: int) -> bytes:
                data = read(size)
                record("source_bytes_read", 0 if peek else len(data))
                return data

            stream = _Reader(counted)
            yield stack.enter_context(pa.CompressedInputStream(stream, self.codec)) if self.codec else stream


def paths_in(inputs: Any) -> list[str]:
    """The paths that the user gave, or none if the input is a Python object."""
    given = inputs if isinstance(inputs, list | tuple) else [inputs]
    return list(map(os.fsdecode, given)) if all(isinstance(each, str | os.PathLike) for each in given) else []


def describe(inputs: Any) -> str:
    names = ["standard input" if path == "-" else redact(path) for path in paths_in(inputs)]
    if len(names) > 3:
        return f"{names[0]} and {len(names) - 1} more"
    return ", ".join(names) or f"the {type(inputs).__name__}"


def input_paths(inputs: Any, filesystem: Any = None) -> list[str]:
    """The files that would be read, each as `locate` gives its path."""
    paths = [path for path in paths_in(inputs) if not _is_pipe(path, filesystem)]
    return [file.path for path in paths for file in _files_at(path, filesystem)]


def find_files(paths: list[str], filesystem: Any) -> list[File]:
    if paths.count("-") > 1:
        raise UsageError("standard input can be read only once; give - once")
    files = []
    for path in paths:
        if _is_pipe(path, filesystem):
            with reading_errors(path):
                stream = sys.stdin.buffer if path == "-" else open(path, "rb")  # noqa: SIM115 (read by a later scan)
            files.append(File(describe(path), path=path, pipe=Pipe(stream)))
        else:
            files += _files_at(path, filesystem)
    return files


def watch(files: list[File]) -> tuple[list[Any], Callable[[], None]]:
    """The files' fingerprints, and a function that raises if one of them has changed since."""
    fingerprints = [file.fingerprint() for file in files]

    def verify() -> None:
        for file, fingerprint in zip(files, fingerprints, strict=True):
            with reading_errors(file.name):
                info = file.filesystem.get_file_info(file.path)
                # An object store lists times more finely than it reports them for one object.
                moved = abs((info.mtime_ns or 0) - (file.modified or 0)) >= 10**9
                if info.size != file.size or moved or file.fingerprint() != fingerprint:
                    raise InputError(f"{file.name} changed while it was being read; run again once it is complete")

    return fingerprints, verify


def _is_pipe(path: str, filesystem: Any) -> bool:
    if path == "-":
        return True
    mode = os.stat(path).st_mode if filesystem is None and os.path.exists(path) else 0
    return stat.S_ISFIFO(mode) or stat.S_ISCHR(mode)


def _files_at(given: str, filesystem: Any) -> list[File]:
    if not given:
        raise UsageError("an input path is empty; give a file, a folder or a glob")
    name = redact(given)
    filesystem, path = locate(given, filesystem)
    with reading_errors(name):
        info = filesystem.get_file_info(path)
        if info.type == FileType.File:
            return [File(name, filesystem, path, info.size, info.mtime_ns)]
        root, pattern = path.rstrip("/") or "/", list[str]()
        if info.type != FileType.Directory:
            if not _WILDCARD.search(name):
                raise InputError(f"{name} does not exist; check the path")
            while _WILDCARD.search(name):
                (root, last), name = os.path.split(root), os.path.dirname(name.rstrip("/"))
                pattern.insert(0, last)
        found = {info.path: info for info in _matches(filesystem, root, pattern)}
    files = []
    for path, info in sorted(found.items()):
        inside = path.removeprefix(root).lstrip("/")
        files.append(File(os.path.join(name, inside), filesystem, path, info.size, info.mtime_ns, _partitions(inside)))
    if not files:
        raise InputError(f"no file is found at {redact(given)}; check the path (names starting . or _ are left out)")
    largest_first = sorted(files, key=lambda file: -file.size)
    kinds = {file.suffix: file.name for file in largest_first if file.size and not file.suffix[1:].isdigit()}
    if len(kinds) > 1 and not pattern:
        first, second, *_ = kinds.values()
        raise InputError(
            f"{name} holds files of several kinds, such as {first} and {second}; choose with a glob such as"
            f" '{os.path.join(name, '**', '*' + PurePosixPath(first).suffix)}'"
        )
    return files


def _matches(filesystem: FileSystem, folder: str, pattern: list[str]) -> Iterator[FileInfo]:
    """The files below a folder that match the parts of a glob. A folder that matches gives all its files."""
    head, rest = (pattern[0], pattern[1:]) if pattern else ("*", [])
    if head == "**":
        yield from _matches(filesystem, folder, rest)
        head, rest = "*", pattern
    for info in filesystem.get_file_info(FileSelector(folder, allow_not_found=True)):
        if info.base_name in ("_delta_log", ".hoodie"):
            raise InputError(
                f"{folder} is a Delta or Hudi table, whose files include deleted rows; export it to Parquet, or pass"
                " its Arrow stream from Python"
            )
        hidden = re.match(r"\.|_[^=]*$|~\$", info.base_name) and not head.startswith((".", "_"))
        if not hidden and fnmatch.fnmatchcase(info.base_name, head):
            if info.type == FileType.Directory:
                yield from _matches(filesystem, info.path, rest)
            elif info.type == FileType.File and not rest:
                yield info


def _partitions(path: str) -> dict[str, str]:
    pairs = [folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder]
    return {unquote(name): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for name, value in pairs}
