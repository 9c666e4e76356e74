"""Opening a table that is read beside the baskets, such as a catalog: any file or frame with named columns."""

from collections.abc import Iterator
from typing import Any

from ..options import Held, Reading
from ..runtime.job import Job
from ..storage.finding import find_files
from .formats.container import Container, Request
from .formats.delimited import DelimitedFile
from .formats.detecting import open_file
from .formats.snapshots import snapshot_of
from .guessing.choosing import choose
from .plan import Dialect
lazy from .formats.objects import open_object


def open_tables(
    job: Job, given: str | Held, filesystem: Any, encoding: str = "utf-8"
) -> Iterator[tuple[Container, Dialect | None]]:
    """The containers of a path or an object, each with its dialect."""
    reading = Reading(layout="table", header=True, encoding=encoding)
    source = given.table if isinstance(given, Held) else given
    if (snapshot := snapshot_of(source, filesystem)) and snapshot.library:
        job.make_room(snapshot.library)
    request = Request(reading, job.budget, 1, remote=False, first_sheet=True)
    if snapshot and snapshot.stream is not None:
        yield open_object(snapshot.stream, request), None
    elif isinstance(given, Held) and not snapshot:
        yield open_object(source, request), None
    else:
        files = snapshot.files if snapshot else find_files([source], filesystem)
        for container in filter(None, (open_file(file, request) for file in files)):
            yield container, choose(container, reading, None).dialect if isinstance(container, DelimitedFile) else None
