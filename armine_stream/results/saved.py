"""Results saved as Parquet: writing one with its description, and recognising and streaming it later."""

import base64
import itertools
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError
from ..runtime.budget import MIB
from ..storage.urls import is_local, locate, open_file, redact
from .columns import LABEL_COLUMNS, conform, cut, decoded, dictionary_of, is_bytes

METADATA_KEY = b"armine-stream"
FORMAT_VERSION = 2
_NEED_VERSION_2 = {"bins", "cuts", "by", "catalog"}  # in `about`. A result with none of these is still version 1.

_BATCH_ITEMS = 1 << 18
_SAMPLE_ROWS = 1 << 14
_BATCH_BYTES = 2 * MIB
_LEAST_GROUP_BYTES = 8 * MIB


@dataclass(frozen=True)
class Saved:
    kind: str
    about: dict[str, Any]
    schema: pa.Schema
    rows: int
    _read: Callable[[Sequence[str]], Iterator[pa.RecordBatch]]

    @property
    def fold_case(self) -> bool:
        """Whether its items were folded."""
        return bool(self.about["filters"].get("fold_case"))

    @property
    def is_valued(self) -> bool:
        """Whether its rows have a `value`."""
        return self.has("value")

    def has(self, *columns: str) -> bool:
        """Whether it has these columns, apart from its groups. One that was edited may lack any figure."""
        return set(columns) <= set(self.schema.names).difference(self.by)

    @property
    def sides(self) -> list[str]:
        """The columns of its lists of items."""
        return ["antecedent", "consequent"] if self.kind == "rules" else ["items"]

    @property
    def by(self) -> list[str]:
        """The columns of its groups."""
        return self.about.get("by", [])

    @property
    def group_fields(self) -> list[pa.Field]:
        return [self.schema.field(name) for name in self.by]

    def coded(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """Batches whose items may be dictionary-encoded, so that long names take little room."""
        return self._read(self.schema.names if columns is None else list(columns))

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The rows in the types of `schema`, a few megabytes at a time."""
        return (conform(piece, self.schema) for batch in self.coded() for piece in cut(batch, _BATCH_BYTES))


def open_saved(source: Any, filesystem: Any = None, whole: bool = True) -> Saved | None:
    """A result, or the path of a file that one was saved to, as something to stream. None for anything else.

    Unless it must be `whole`, the file may have lost rows or figures since.
    """
    if not isinstance(source, str | os.PathLike):
        return source._saved() if hasattr(type(source), "_saved") else None
    name = redact(os.fspath(source))
    filesystem, path = locate(os.fspath(source), filesystem)
    # Opening a pipe to look at it would take bytes from whoever reads it next.
    if name == "-" or (is_local(filesystem) and not os.path.isfile(path)):
        return None
    try:
        with open_file(filesystem, path) as file:
            if not _may_be_saved(file):
                return None
            footer = pq.read_metadata(file)
    except OSError, pa.ArrowInvalid:
        return None
    if METADATA_KEY not in (footer.metadata or {}):
        return None
    schema = _schema_as_saved(footer)
    kind, about = _checked_description(footer, schema, name, whole)

    leaves = map(footer.schema.column, range(footer.num_columns))
    texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY" and leaf.max_repetition_level]

    def read(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        try:
            with open_file(filesystem, path) as file:
                reader = pq.ParquetFile(file, metadata=footer, read_dictionary=texts, pre_buffer=False, buffer_size=MIB)
                for index in range(footer.num_row_groups):
                    group = footer.row_group(index)
                    items = max(group.column(column).num_values for column in range(group.num_columns))
                    rows = max(1, min(group.num_rows, _BATCH_ITEMS * group.num_rows // max(1, items)))
                    for batch in reader.iter_batches(rows, [index], columns, use_threads=False):
                        if any(batch[each].null_count for each in columns if each.endswith("count")):
                            raise InputError(f"{name} has rows with no count; fill them in, or drop that column")
                        yield _as_saved(batch, schema)
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(f"cannot read the saved result {name} ({redact(str(error))}); save it again") from error

    return Saved(kind, about, schema, footer.num_rows, read)


def _schema_as_saved(footer: pq.FileMetaData) -> pa.Schema:
    """The columns in the types that they had. Parquet has no seconds, so Arrow's reader gives milliseconds for them."""
    schema = footer.schema.to_arrow_schema().remove_metadata()
    if described := footer.metadata.get(b"ARROW:schema"):
        for field in pa.ipc.read_schema(pa.py_buffer(base64.b64decode(described))):
            if "timestamp[s" in str(field.type) and field.name in schema.names:
                schema = schema.set(schema.get_field_index(field.name), field)
    return schema


def _as_saved(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """The batch in the types that its columns had, but for those that are dictionary-encoded."""
    pairs = zip(batch.schema, batch.columns, strict=True)
    return conform(
        batch, pa.schema(schema.field(each.name) if dictionary_of(column) is None else each for each, column in pairs)
    )


def _may_be_saved(file: pa.NativeFile) -> bool:
    """Whether the end of a file's footer has our key. Parsing the footer of a wide input could exceed the cap."""
    size = file.size()
    tail = file.read_at(8, size - 8) if size > 12 else b""
    if tail[4:] != b"PAR1":
        return False
    length = min(int.from_bytes(tail[:4], "little"), size - 8, 4 * MIB)
    return METADATA_KEY in file.read_at(length, size - 8 - length)


def _checked_description(
    footer: pq.FileMetaData, schema: pa.Schema, name: str, whole: bool
) -> tuple[str, dict[str, Any]]:
    """The kind and the description that a file was saved with. Raises if it was changed or is too new."""
    try:
        described = json.loads(footer.metadata[METADATA_KEY])
        if described["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{name} was saved in format version {described['format_version']}, and this armine-stream reads up to"
                f" version {FORMAT_VERSION}; upgrade it"
            )
        lost, by = set(described["columns"]) - set(schema.names), described["about"].get("by", [])
        vital = {*LABEL_COLUMNS, *by, *["baskets"] * bool(by)}
        if (described["rows"] == footer.num_rows and not lost) or not (whole or lost & vital):
            return described["kind"], described["about"]
    except ValueError, KeyError, TypeError:
        pass
    raise InputError(
        f"{name} was changed after armine-stream saved it: its rows or columns no longer match its description;"
        " use the file as it was saved, or mine again"
    )


def write_saved(
    out: BinaryIO,
    batches: Iterable[pa.RecordBatch],
    schema: pa.Schema,
    kind: str,
    about: dict[str, Any],
    group_bytes: int,
) -> None:
    """Write batches that `storable` has prepared. `about` is looked at once they are all written."""
    batches = iter(batches)
    first = list(itertools.islice(batches, 1))
    stored = schema
    for place, column in enumerate(first[0].columns if first else []):
        if dictionary_of(column) is not None:
            stored = stored.set(place, schema.field(place).with_type(column.type))
    scalars = [field.name for field in schema if not pa.types.is_nested(field.type)]
    coded = [f"{field.name}.list.element" for field in schema if pa.types.is_list(field.type)]
    coded += [name for name in scalars if not first or _repeats(first[0][name])]
    options = {"use_dictionary": coded, "write_statistics": scalars, "write_batch_size": 8192}
    with pq.ParquetWriter(out, stored, store_schema=False, **options) as writer:
        group: list[pa.RecordBatch] = []
        size = rows = 0
        for batch in itertools.chain(first, batches):
            group.append(conform(batch, stored))
            size, rows = size + group[-1].nbytes, rows + batch.num_rows
            if size >= max(group_bytes, _LEAST_GROUP_BYTES):
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group))
        writer.add_key_value_metadata(_metadata(schema, kind, rows, about))


def _metadata(schema: pa.Schema, kind: str, rows: int, about: dict[str, Any]) -> dict[bytes, bytes]:
    version = 1 if _NEED_VERSION_2.isdisjoint(about) else FORMAT_VERSION
    described = {"format_version": version, "kind": kind, "rows": rows, "columns": schema.names, "about": about}
    metadata = {METADATA_KEY: json.dumps(described).encode()}
    # Readers restore Arrow types from this entry, so it names the plain ones and not those that were handed over.
    metadata[b"ARROW:schema"] = base64.b64encode(schema.with_metadata(metadata).serialize())
    return metadata


def _repeats(column: pa.Array) -> bool:
    """Whether a column's first values repeat enough for a dictionary to be worth its time."""
    first = decoded(column[:_SAMPLE_ROWS])
    return not pa.types.is_floating(first.type) or 3 * len(first.unique()) < 2 * len(first)


def storable(batch: pa.RecordBatch) -> pa.RecordBatch:
    """A rendered batch whose text items stay codes, which spares Parquet hashing every one of them again."""
    columns = [column if _worth_keeping(dictionary_of(column)) else decoded(column) for column in batch.columns]
    return pa.RecordBatch.from_arrays(columns, batch.schema.names)


def _worth_keeping(dictionary: pa.Array | None) -> bool:
    """Whether Parquet can take a dictionary as it is: text without nulls, small enough for every row group."""
    if dictionary is None:
        return True
    return is_bytes(dictionary.type) and not dictionary.null_count and dictionary.nbytes < MIB // 2
