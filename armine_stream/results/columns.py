"""Rendered columns, whose items may still be dictionary-encoded: their plain form and their size in it."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import in_chunks, offsets_of, to_arrow, to_numpy

LABEL_COLUMNS = {"items": "labels", "antecedent": "antecedent_labels", "consequent": "consequent_labels"}


def map_items(lists: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """The same lists, with `change` applied to all their items at once."""
    offsets = offsets_of(lists).view(np.int32)
    items = change(lists.values[int(offsets[0]) : int(offsets[-1])])
    mask = lists.is_null() if lists.null_count else None
    return pa.ListArray.from_arrays(to_arrow(offsets - offsets[0]), items, mask=mask)


def decoded(column: pa.Array) -> pa.Array:
    if pa.types.is_list(column.type):
        return map_items(column, decoded)
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def conform(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """The batch in the types of `schema`, decoding the columns that are not encoded there."""
    columns = [
        column if column.type == field.type else decoded(column).cast(field.type)
        for column, field in zip(batch.columns, schema, strict=True)
    ]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def dictionary_of(column: pa.Array) -> pa.Array | None:
    items = column.values if pa.types.is_list(column.type) else column
    return items.dictionary if pa.types.is_dictionary(items.type) else None


def is_bytes(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def cut(batch: pa.RecordBatch, limit: int) -> list[pa.RecordBatch]:
    """Slices of about `limit` bytes once decoded, which with long item names is many times the encoded size."""
    return in_chunks(batch, limit, _item_size)


def _item_size(items: pa.Array) -> int:
    """The bytes of an item, taking those of a batch to be equally long."""
    if not is_bytes(items.type.value_type if pa.types.is_dictionary(items.type) else items.type):
        return 8
    sample = items.take(to_arrow(np.linspace(0, len(items) - 1, min(len(items), 127)).astype(np.int64)))
    sample = decoded(sample).drop_null()
    return 4 + int(to_numpy(pc.binary_length(sample)).mean()) if len(sample) else 8
