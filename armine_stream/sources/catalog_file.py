"""Reading the table of --catalog, in any format, into memory."""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import batch_of, concat, string, to_arrow
from ..base.lists import DROPPED
from ..errors import InputError, ResourceError, UsageError
from ..options import Reading
from ..runtime.activity import Activity
from ..runtime.job import Job
from .formats.container import Container
from .plan import Dialect, Plan
from .rows import Header, loosely
from .shaping.carrying import Carrier, group_cells, group_types
from .shaping.catalog import Catalog
from .shaping.decoding import Decoder
from .shaping.layouts import Attributes
from .side_tables import open_tables
from .values import as_text, encode, folded, plain

_COPIES = 4  # of the table, while it is checked and indexed


def read_catalog(job: Job, reading: Reading, filesystem: Any) -> tuple[Catalog | None, int]:
    """The catalog that the options ask for, if any, and a checksum of what is read from it."""
    if reading.catalog is None:
        if reading.level or reading.roll_up:
            raise UsageError(
                f"{'--level' if reading.level else '--roll-up'} names a column of a catalog; add --catalog FILE"
            )
        return None, 0
    if not (reading.label or reading.level or reading.roll_up):
        raise UsageError("--catalog does nothing by itself; name one of its columns with --label, --level or --roll-up")
    batches, columns = list[pa.RecordBatch](), None
    with job.phase("reading the catalog"), Activity().current():  # its bytes and skipped rows are not the run's
        for container, dialect in open_tables(job, reading.catalog, filesystem, reading.encoding):
            header = container.header(dialect)
            columns = columns or _columns(header, reading)
            names = {role: header.find(name, "--catalog") for role, name in columns.items()}
            for batch in _batches(container, dialect, header, names):
                batches.append(batch)
                if _COPIES * sum(each.get_total_buffer_size() for each in batches) > job.budget.most_item_bytes:
                    raise ResourceError(f"{container.name} is too large a catalog for the memory cap; raise --memory")
    if not columns or not batches:
        raise InputError(f"the catalog {reading.catalog} has no products")
    origin, table = f"the catalog {container.name.removeprefix('the ')}", concat(batches)
    items = {role: _as_items(role, table[role], columns[role], reading.fold_case) for role in columns}
    products = _one_row_each(origin, items, columns)
    levels = [cells for role, cells in products.items() if role.startswith("level")]
    return Catalog(origin, products["key"], products.get("label"), products.get("roll-up"), levels), zlib.crc32(
        table.serialize()
    )


def _columns(header: Header, reading: Reading) -> dict[str, str]:
    """The columns to read, by role. A label that the catalog lacks is left to a long table."""
    spellings = set(map(loosely, header.names))
    firsts = [name for name in header.index if name not in ("", "Unnamed: 0") and not name.startswith("__")] or [
        name for name in header.names if name not in header.index
    ]
    named = [name for name in (reading.item, reading.saved_item) if name and loosely(name) in spellings]
    columns = {"key": header.find(named[0], "--item") if named else firsts[0]}
    is_elsewhere = (
        reading.layout == "long"
        and (reading.level or reading.roll_up)
        and loosely(reading.label or "") not in spellings
    )
    if reading.label and not is_elsewhere:
        columns["label"] = header.find(reading.label, "--label")
    if reading.roll_up:
        columns["roll-up"] = header.find(reading.roll_up, "--roll-up")
    levels = dict.fromkeys(header.find(name, "--level") for name in reading.level)
    return columns | {f"level {place}": name for place, name in enumerate(levels)}


def _batches(
    container: Container, dialect: Dialect | None, header: Header, names: dict[str, str]
) -> Iterator[pa.RecordBatch]:
    """The cells of these columns as text, by role."""
    types = group_types(header, list(dict.fromkeys(names.values())))
    plan = Plan(container.kind, dialect, Attributes(tuple(types), ""))
    for split in container.splits(plan, Decoder(Attributes((), ""), carrier=Carrier(by=types))):
        for piece in split.pieces():
            cells = dict(zip(types, group_cells(piece().carried), strict=True))
            yield batch_of(**{role: as_text(cells[name], types[name]) for role, name in names.items()})


def _as_items(role: str, cells: pa.Array, column: str, fold_case: bool) -> pa.Array:
    """A column's cells, spelled as items are; a level's with the column's name."""
    if role.startswith("level"):
        cells = pc.binary_join_element_wise(string(column.strip()), cells, string("="))
    return folded(cells) if fold_case and role != "label" else plain(cells)


def _one_row_each(origin: str, cells: dict[str, pa.Array], columns: dict[str, str]) -> dict[str, pa.Array]:
    """The columns with one row for each key. Raises if a key's rows differ."""
    keys, distinct = encode(cells["key"])
    rows, example = np.flatnonzero(keys != DROPPED), np.empty(len(distinct), np.int64)
    example[keys[rows]] = rows
    for role, column in cells.items():
        codes = encode(column)[0]
        if len(differing := rows[codes[rows] != codes[example[keys[rows]]]]):
            row = int(differing[0])
            one, other = (column[int(each)].as_py() or "" for each in (row, example[keys[row]]))
            raise InputError(
                f"{origin} has {cells['key'][row].as_py()!r} twice in column {columns['key']!r}, with {one!r} and"
                f" {other!r} in column {columns[role]!r}; keep one row for each product"
            )
    return {role: column.take(to_arrow(example)) for role, column in cells.items()}
