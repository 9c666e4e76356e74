"""Tables that another library keeps: Delta, Iceberg and pyarrow datasets, as the Parquet files that are live now."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
lazy import pyarrow.dataset as ds
lazy from deltalake import DeltaTable
lazy from pyiceberg.table import StaticTable

from ...base.extras import require
from ...errors import ArmineError, InputError
from ...runtime.budget import MIB, Piece
from ...storage.files import File
from ...storage.finding import describe, files_at, paths_in, table_kind
from ...storage.urls import is_local, locate, redact
from ..values import stored_type

# What a reader of Delta must support that leaves the files' rows as they are; the last two while they are unused.
_HARMLESS = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "variantType", "columnMapping", "deletionVectors"}
_LIBRARY = Piece(48 * MIB, 1, "the table's library takes 48M", "export the table to Parquet")


class Snapshot(NamedTuple):
    """A table's files; or, where those alone do not give its rows, the library's stream of them."""

    files: list[File]
    stream: pa.RecordBatchReader | None = None
    library: Piece | None = None  # the memory of one that we imported for it


def snapshot_of(inputs: Any, filesystem: Any) -> Snapshot | None:
    """The snapshot of the table that the inputs are, if they are one."""
    paths, libraries = paths_in(inputs), {kind.__module__.partition(".")[0] for kind in type(inputs).__mro__}
    with _blamed_on(describe(inputs)):
        if len(paths) == 1:
            return _at(paths[0], filesystem)
        if "deltalake" in libraries:
            return _of_delta(inputs)
        if "pyiceberg" in libraries:
            return _of_iceberg(inputs) if hasattr(inputs, "scan") else Snapshot([], inputs.to_arrow_batch_reader())
        return _of_dataset(inputs) if "pyarrow" in libraries and hasattr(inputs, "get_fragments") else None


@contextmanager
def _blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except ArmineError:
        raise
    except Exception as error:  # the libraries have no common class of error
        raise InputError(f"cannot read {name} ({redact(str(error))})") from error


def _at(given: str, filesystem: Any) -> Snapshot | None:
    """The snapshot of the table at a path. Its library cannot use a `filesystem` of the caller's."""
    if given in ("", "-") or not (filesystem is None or is_local(filesystem)):
        return None
    filesystem, path = locate(given, None)
    place = os.path.abspath(path) if is_local(filesystem) else given
    kind = "Iceberg" if path.endswith(".metadata.json") else table_kind(filesystem, path)
    if kind == "Delta":
        require("deltalake", "delta", f"the Delta table {redact(given)}")
        return _of_delta(DeltaTable(place))._replace(library=_LIBRARY)
    if kind == "Iceberg":
        require("pyiceberg", "iceberg", f"the Iceberg table {redact(given)}")
        metadata = place if path.endswith(".metadata.json") else _latest_metadata(place)
        return _of_iceberg(StaticTable.from_metadata(metadata))._replace(library=_LIBRARY)
    return None


def _of_delta(table: Any) -> Snapshot:
    root, features = table.table_uri.rstrip("/"), set(table.protocol().reader_features or ())
    unusual = sorted(features - _HARMLESS)
    if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        unusual.append("column mapping")
    if (
        "deletionVectors" in features
        and not unusual
        and any(map(len, pa.RecordBatchReader.from_stream(table.deletion_vectors())))
    ):
        unusual.append("deletion vectors")
    if unusual:
        raise InputError(
            f"the Delta table {redact(root)} uses {' and '.join(unusual)}, so its files alone do not give its rows;"
            " pass its Arrow stream from Python, or export it to Parquet"
        )
    added = pa.table(table.get_add_actions(flatten=True)).sort_by("path")
    root, names = unquote(root) if root.startswith("file:") else root, table.metadata().partition_columns
    # A file that is older than a column lacks it. A constant serves only where the file has no column of its name.
    later = (each for each in pa.schema(table.schema().to_arrow()) if not pa.types.is_nested(each.type))
    files, empty = [], {each.name: pa.nulls(1, stored_type(each.type))[0] for each in later}
    for row, path in enumerate(map(unquote, added["path"].to_pylist())):
        place = path if re.match(r"\w+:/", path) else f"{root}/{path}"
        files += _files(place, None, empty | {name: added[f"partition.{name}"][row] for name in names})
    return _checked(files, root)


def _latest_metadata(folder: str) -> str:
    """The place of the metadata file with the highest version in an Iceberg table's folder."""
    folder = folder.rstrip("/") + "/metadata"
    names = [os.path.basename(file.path) for file in files_at(f"{folder}/*.metadata.json", None)]
    versions = {name: int(number[1]) if (number := re.match(r"v?(\d+)", name)) else -1 for name in names}
    latest, *others = (name for name, version in versions.items() if version == max(versions.values()))
    if others:
        raise InputError(
            f"{redact(folder)} has both {latest} and {others[0]} as its latest version; name the right one"
        )
    return f"{folder}/{latest}"


def _of_iceberg(table: Any) -> Snapshot:
    """Its files serve if nothing is deleted from them, and they have just the columns that it has now."""
    scan = table.scan()
    tasks, columns = list(scan.plan_files()), table.schema().as_struct()
    plain = all(not task.delete_files and task.file.file_format.name == "PARQUET" for task in tasks)
    is_imported = table.name_mapping() is not None  # such files may lack their partition columns
    if not plain or is_imported or any(schema.as_struct() != columns for schema in table.schemas().values()):
        return Snapshot([], scan.to_arrow_batch_reader())
    places = sorted(task.file.file_path for task in tasks)
    return _checked([file for place in places for file in _files(place, None, {})], table.location())


def _of_dataset(dataset: Any) -> Snapshot:
    """Its files serve if they are whole Parquet files, which with their partitions have just its columns."""
    try:
        fragments = list(dataset.get_fragments())
    except ValueError:  # it has a filter
        fragments = []
    files, schema = [], dataset.schema
    for each in fragments:
        keys = ds.get_partition_keys(each.partition_expression)
        stored = {(field.name, field.type) for field in schema if field.name not in keys}
        if (
            not isinstance(each, ds.ParquetFileFragment)
            or each.num_row_groups != each.metadata.num_row_groups
            or stored != {(field.name, field.type) for field in each.physical_schema}
        ):
            break
        files += _files(
            each.path,
            each.filesystem,
            {name: pa.scalar(key, stored_type(schema.field(name).type)) for name, key in keys.items()},
        )
    if files and len(files) == len(fragments):
        return Snapshot(files)
    return Snapshot([], dataset.scanner(batch_readahead=1, fragment_readahead=1).to_reader())


def _files(place: str, filesystem: Any, partitions: dict[str, pa.Scalar]) -> list[File]:
    local = re.sub(r"^file:(//)?", "", place)
    return [replace(file, partitions={**partitions}) for file in files_at(local, filesystem)]


def _checked(files: list[File], name: str) -> Snapshot:
    if not files:
        raise InputError(f"the table {redact(name)} has no rows; there are no baskets")
    return Snapshot(files)
