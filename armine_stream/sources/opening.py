"""From whatever the user gave to a source that can be scanned as often as the job needs."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import strings
from ..errors import InputError
from ..options import Reading
from ..runtime.activity import SKIPPED
from ..runtime.job import Job
from ..runtime.workdir import Outcome
from ..storage.files import File, Watch
from ..storage.finding import describe, find_files, paths_in
from .batches import open_ipc
from .choosing import Ambiguous
from .chunk import Source
from .layouts import Lines, ListColumn, Long
from .shaping import Input, Request, Shaper
from .sniffing import FEW_LINES, foreign, open_text
from .spool import SpoolSplit, unpack, write_spool
from .text import first_lines
from .values import common_type

_FOREIGN = {
    rb"PK\x03\x04": "an Excel workbook (xlsx) or another zip archive",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook (xls)",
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


def needs_sql(reading: Reading) -> bool:
    return reading.where is not None


def open_source(
    job: Job,
    inputs: Any,
    reading: Reading,
    filesystem: Any = None,
    *,
    identity: object = None,
    scans: int = 3,
    keyed: bool = False,
) -> Source:
    remote = job.workers is not job.threads
    request = Request(reading, job.budget, keyed, job.workers.count, remote, job.budget.shared // 2)
    files = find_files(paths_in(inputs), filesystem)
    stored = [file for file in files if not file.pipe]
    fingerprints, verify = [file.fingerprint() for file in stored], Watch(stored).verify
    if files:
        opened = _open_files(files, request, describe(inputs))
    else:
        from .objects import open_object

        opened = [open_object(inputs, request)]
    content = fingerprints if files and len(stored) == len(files) else os.urandom(16)
    job.workdir.adopt(None if identity is None else (identity, reading, keyed, content))

    layout = opened[0].layout
    item_type = common_type(((each.name, each.layout.item_type) for each in opened), "items")
    containers = " and ".join(dict.fromkeys(each.container for each in opened))
    words = f"{layout.words} ({containers}{f', {len(files)} files' if len(files) > 1 else ''})"
    shaper = Shaper.of(reading, item_type)
    splits = [split for each in opened for split in each.splits]
    source = Source(splits, shaper, item_type, words, verify=verify, labels=_declared_labels(opened))
    if isinstance(layout, Long):
        from .regroup import commonest_labels, regroup

        spool = job.workdir.step("spool", partial(regroup, job, opened, reading, item_type, keyed, verify))
        labels = partial(commonest_labels, job.folder, spool["labels"], job.budget) if reading.label else None
        source = replace(source, numbered=False, labels=labels)
    elif scans > 1 and (any(each.once for each in opened) or (remote and not files)):
        spool = job.workdir.step("spool", partial(job.read, "Reading", splits, shaper, write_spool, job.folder))
        verify()
    else:
        return source
    return _spooled(source, job, spool)


def _spooled(source: Source, job: Job, spool: Outcome) -> Source:
    splits = [SpoolSplit(job.folder, part) for part in spool["spool"]]
    skipped = {name: rows for name, rows in spool.totals.items() if name.startswith(SKIPPED)}
    return replace(source, splits=splits, convert=unpack, skipped=skipped, verify=lambda: None)


def _open_files(files: list[File], request: Request, name: str) -> list[Input]:
    """The largest file is opened first, since it shows the layout best."""
    opened: dict[int, Input] = {}
    for place in sorted(range(len(files)), key=lambda place: -files[place].size):
        each = _open_following(files[place], request)
        if each is None:
            continue
        lead = request.precedent = request.precedent or each
        if not _alike(lead, each):
            raise InputError(
                f"{lead.name} holds {lead.layout.words} ({lead.container}), but {each.name} holds {each.layout.words}"
                f" ({each.container}); give --layout and --sep, or read them separately"
            )
        opened[place] = each
    if not opened:
        raise InputError(f"{name} {'is empty' if len(files) == 1 else 'has only empty files'}; there are no baskets")
    return [opened[place] for place in sorted(opened)]


def _alike(lead: Input, other: Input) -> bool:
    """Lines of items have no header that would confirm how they are read, so they must agree exactly."""
    if lead.separator and other.separator and Lines in (type(lead.layout), type(other.layout)):
        return (type(lead.layout), lead.separator) == (type(other.layout), other.separator)
    return lead.layout.name == other.layout.name


def _open_following(file: File, request: Request) -> Input | None:
    try:
        return _open_file(file, request)
    except Ambiguous:
        lead, reading = request.precedent, request.reading
        if not lead or not lead.separator or len(first_lines(file, reading.encoding)) > FEW_LINES:
            raise
        column = lead.layout.columns[0] if isinstance(lead.layout, ListColumn) else None
        separator = lead.separator if reading.layout else reading.sep
        reading = replace(reading, layout=lead.layout.name, column=column, sep=separator)
        return _open_file(file, replace(request, reading=reading))


def _open_file(file: File, request: Request) -> Input | None:
    """Goes by what the file holds, whatever it is called. None if it is empty."""
    named_parquet = file.suffix in (".parquet", ".pq") and not file.pipe
    head = b"PAR1\x15" if named_parquet and _ends_as_parquet(file) else file.sniff(512)
    if not head:
        return None
    if re.match(rb"PAR1[\x00-\x08\x15]", head) or (named_parquet and head.startswith(b"PAR1")):
        from .parquet import open_parquet

        return open_parquet(file, request)
    if head.startswith((b"ARROW1\0\0", b"\xff\xff\xff\xff")):
        return open_ipc(file, request, indexed=head.startswith(b"ARROW1"))
    for magic, what in _FOREIGN.items():
        if re.match(magic, head):
            raise foreign(file, what)
    if named_parquet or file.suffix in (".arrow", ".arrows", ".feather", ".ipc"):
        kind = "a Parquet" if named_parquet else "an Arrow IPC"
        raise InputError(f"{file.name} is not {kind} file, despite its name; if it is text, rename it")
    return open_text(file, request)


def _ends_as_parquet(file: File) -> bool:
    """Looking at the end spares the first data page a read that belongs to no scan."""
    with file.open(peek=True, start=max(0, file.size - 4)) as stream:
        return stream.read(4) == b"PAR1"


def _declared_labels(opened: list[Input]) -> Callable[[pa.Array], pa.Array] | None:
    """The names that SPMF files give their items."""
    names: dict[str, str] = {}
    for each in opened:
        for code, name in (each.labels or {}).items():
            if names.setdefault(code, name) != name:
                raise InputError(
                    f"item {code} is {name!r} in {each.name} but {names[code]!r} in an earlier file; number the"
                    " items alike, or read the files separately"
                )
    codes, labels = strings(list(names)), strings(list(names.values()))
    return (lambda values: labels.take(pc.index_in(values, codes))) if names else None
