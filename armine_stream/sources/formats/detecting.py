"""Which format a file has, going by what it holds and not by what it is called."""

import re

from ...errors import InputError
from ...runtime.budget import MIB, Piece
from ...storage.files import File
from ..text.blocks import first_lines
from ..text.strays import FENCES
from .container import Container, Request, foreign
from .delimited import DelimitedFile
from .ipc import IPC_MAGIC, IpcFile
lazy from .jsonl import open_jsonl
lazy from .parquet import ParquetFile
lazy from .workbook import open_workbook

_FOREIGN = {
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook (xls)",
    rb"\xfd7zXZ\x00": "compressed with xz",
    rb"7z\xbc\xaf": "a 7z archive",
    rb"(?s).{257}ustar[\x00 ]": "a tar archive",
    rb"SQLite format 3\x00": "an SQLite database",
    rb"(?s).{8}DUCK..\x00\x00": "a DuckDB database",
    rb"Obj\x01": "an Avro file",
    rb"ORC[\x00-\x08\x0a\x11]*[\x00-\x08]": "an ORC file",
    rb"PARE[\x00-\x1f]": "an encrypted Parquet file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"%PDF-": "a PDF document",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html)": "an XML or HTML document",
}
_JSON_LINE = re.compile(r"\[[^]]*\]|\{[^}]*\}|(frozenset)?\(.*'.*\)|[{([]\s*[\"'{[].*")


def open_file(file: File, request: Request) -> Container | None:
    """The file's container, or None if it is empty or blank."""
    named_parquet = file.suffix in (".parquet", ".pq") and not file.pipe
    head = b"PAR1\x15" if named_parquet and _ends_as_parquet(file) else file.sniff(512)
    if not head:
        return None
    what = f"{file.name} was compressed with a window of {file.window // MIB}M"
    request.takes(Piece(file.window, 1, what, "compress it without --long"))
    if re.match(rb"PAR1[\x00-\x08\x15]", head) or (named_parquet and head.startswith(b"PAR1")):
        return ParquetFile(file, request)
    if head.startswith((IPC_MAGIC, b"\xff\xff\xff\xff")):
        return IpcFile(file, request, indexed=head.startswith(IPC_MAGIC))
    if head.startswith(b"PK\x03\x04"):
        return open_workbook(file, request)
    for magic, what in _FOREIGN.items():
        if re.match(magic, head):
            raise foreign(file, what)
    if named_parquet or file.suffix in (".arrow", ".arrows", ".feather", ".ipc"):
        kind = "a Parquet" if named_parquet else "an Arrow IPC"
        raise InputError(f"{file.name} is not {kind} file, despite its name; if it is text, rename it")
    return _open_text(file, request)


def _ends_as_parquet(file: File) -> bool:
    """Whether the file ends as Parquet does. Looking there spares the first data page an extra read."""
    with file.open(peek=True, start=max(0, file.size - 4)) as stream:
        return stream.read(4) == b"PAR1"


def _open_text(file: File, request: Request) -> Container | None:
    """The container for JSON Lines or delimited text; None if the file is blank."""
    reading = request.reading
    lines = first_lines(file, reading.encoding, reading.skip or 0)
    lines = ["" if "`" in line and line.strip() in FENCES else line for line in lines]
    first = next((line.strip() for line in lines if line.strip()), None)
    if first is None:
        return None
    if any("@" in line and re.match(r"(?i)\s*@relation\s", line) for line in lines[:1000]):
        raise foreign(file, "an ARFF file")
    if first in ("[", "{") and not reading.sep:
        raise foreign(file, "one JSON document over several lines")
    if not reading.sep and (file.suffix in (".jsonl", ".ndjson", ".json") or _JSON_LINE.fullmatch(first)):
        return open_jsonl(file, lines, request)
    text = DelimitedFile(file, lines, request)
    return text if text.holds_cells() else None
