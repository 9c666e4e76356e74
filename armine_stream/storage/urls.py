"""From a path or URL to its file system, and to a name that is safe to show."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

import pyarrow as pa
from pyarrow.fs import FileSystem, LocalFileSystem

from ..errors import InputError, UsageError

_URL = re.compile(r"(?P<root>(?P<scheme>[a-zA-Z][\w+.-]+)://[^/?]*)(?P<path>[^?]*)\??(?P<query>.*)", re.DOTALL)


def redact(text: str) -> str:
    """The text without the credentials and queries of any URLs in it, and with bytes that are not UTF-8 escaped."""
    text = text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    text = re.sub(r"(?<=://)([^/\s:@]*:\S*|[^/\s]*)@", "", text)
    return re.sub(r"(://[^\s?]*)\?[^\s'\"]*", r"\1", text)


@contextmanager
def reading_errors(name: str) -> Iterator[None]:
    """A context in which what the readers raise becomes an `InputError` that names the input."""
    try:
        yield
    except MemoryError:
        raise
    except (OSError, pa.ArrowException) as error:
        cause = redact(" ".join(str(error).split()))
        raise InputError(f"cannot read {name}; check that it is readable, whole and undamaged ({cause})") from None


def is_local(filesystem: FileSystem) -> bool:
    """Whether the system's own calls reach these files. Unlike Arrow's, they see links and take any name."""
    return isinstance(filesystem, LocalFileSystem)


def open_file(filesystem: FileSystem, path: str) -> pa.NativeFile:
    """The file, open for reading at any place."""
    return pa.OSFile(os.fsencode(path)) if is_local(filesystem) else filesystem.open_input_file(path)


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
    address, query = url["root"] + quote(unquote(url["path"]) or "/"), dict(parse_qsl(url["query"]))
    try:
        return _locate_on_s3(address, query) if url["scheme"] == "s3" else _from_url(address, query)
    except (OSError, pa.ArrowException) as error:
        # A URL that does not parse is quoted in pieces, which `redact` would not know for a URL.
        cause = "" if "@" in path or url["query"] else f" ({redact(str(error))})"
        raise InputError(
            f"cannot open {redact(path)}; check its scheme (s3, gs, abfs, hdfs or file) and options, and"
            f" percent-encode any credentials{cause}"
        ) from None


def _from_url(address: str, query: dict[str, str]) -> tuple[FileSystem, str]:
    return FileSystem.from_uri(f"{address}?{urlencode(query, quote_via=quote)}".rstrip("?"))


def _locate_on_s3(address: str, query: dict[str, str]) -> tuple[FileSystem, str]:
    """As `locate`. Amazon knows a bucket's own region, so the environment's serves only where it cannot be asked."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL", "")
    scheme, _, host = endpoint.rstrip("/").rpartition("://")
    query = {name: value for name, value in (("scheme", scheme), ("endpoint_override", host)) if value} | query
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    if "endpoint_override" not in query:
        try:
            return _from_url(address, query)
        except OSError:
            if not region:
                raise
    return _from_url(address, {"region": region or "us-east-1"} | query)
