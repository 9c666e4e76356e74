"""Python objects as input: tables, frames, streams, and iterables of baskets."""

import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, offsets_from, to_arrow
from ..errors import InputError, UsageError
from .batches import first_rows, header_of, open_batches, peeked
from .files import describe
from .shaping import Input, Request


def open_object(data: Any, request: Request) -> Input:
    name, chunk = describe(data), request.budget.chunk
    pandas = sys.modules.get("pandas")
    if isinstance(data, np.ndarray) and data.ndim == 2:
        with _converting(name):
            data = pa.table({str(place + 1): column for place, column in enumerate(data.T)})
    elif isinstance(data, pa.Array | pa.ChunkedArray):
        data = pa.table({"items": data})
    elif isinstance(data, pa.RecordBatch):
        data = pa.Table.from_batches([data])
    if isinstance(data, pa.Table):
        schema, first, batches = data.schema, data.to_batches(), data.to_batches
    else:
        if pandas and isinstance(data, pandas.DataFrame):
            stream = _frame_batches(data, name, chunk)
        elif hasattr(data, "to_arrow_reader"):  # DuckDB's relations stream only this way
            stream = data.to_arrow_reader(chunk // 8 + 1)
        elif hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
            stream = pa.RecordBatchReader.from_stream(data)
        elif hasattr(data, "__arrow_c_stream__") and not (pandas and isinstance(data, pandas.Series)):
            return open_object(pa.chunked_array(data), request)
        elif isinstance(data, Iterable) and not isinstance(data, Mapping | bytes):
            stream = _basket_batches(iter(data), name, chunk)
        else:
            raise UsageError(
                f"cannot read baskets from a {type(data).__name__}; give paths, an Arrow table or stream, a data"
                " frame, a DuckDB relation or an iterable of baskets"
            )
        first, batches = peeked(stream)
        schema = first[0].schema if first else getattr(stream, "schema", pa.schema({"items": pa.list_(pa.null())}))
    sample = first_rows(schema, first)
    header = header_of(name, schema, lambda names: sample, {})
    once = not isinstance(data, pa.Table)
    opened = open_batches(header, name.removeprefix("the "), batches, request, local=True, once=once)
    return opened if once else opened._replace(rows=data.num_rows)


@contextmanager
def _converting(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"cannot read {name}; make its items all text or all 64-bit integers ({error})") from None


def _frame_batches(frame: Any, name: str, chunk: int) -> Iterator[pa.RecordBatch]:
    """A slice at a time, since converting a pandas frame copies it."""
    sparse = {column: kind.subtype for column, kind in frame.dtypes.items() if hasattr(kind, "fill_value")}
    index = any(frame.index.names)  # a named index may be the basket's key
    step = max(1, min(chunk // 8, 8 * chunk // max(1, frame.shape[1])))
    with _converting(name):
        schema = None if sparse else pa.Schema.from_pandas(frame, preserve_index=index)
        for start in range(0, len(frame), step):
            part = frame.iloc[start : start + step]
            if sparse:
                part = part.apply(np.asarray)
            yield from pa.Table.from_pandas(part, schema, preserve_index=index, nthreads=1).to_batches()


def _basket_batches(baskets: Iterator[Any], name: str, chunk: int) -> Iterator[pa.RecordBatch]:
    """Batches of one type. Those before the first item wait for it, since it tells that type."""
    kind, waiting, step = pa.null(), [], 1
    # Each basket is copied as it comes, because a generator may fill the same list again.
    copies = map(_copied, baskets)
    while some := list(itertools.islice(copies, step)):
        with _converting(name):
            lists = pa.array(some, from_pandas=True) if any(some) else _without_items(some)
        step = max(1, min(8 * step, chunk * len(some) // (len(lists.values) + len(some))))
        if lists.values.null_count == len(lists.values):
            lists = _without_items(some)
        elif pa.types.is_null(kind):
            kind = lists.type.value_type
        elif lists.type.value_type != kind:
            raise InputError(f"{name} has items of type {kind} and of type {lists.type.value_type}; make them one type")
        waiting.append(lists)
        if not pa.types.is_null(kind):
            yield batch_of(items=pa.concat_arrays([each.cast(pa.list_(kind)) for each in waiting]))
            waiting = []
    yield from (batch_of(items=lists) for lists in waiting)


def _copied(basket: Any) -> list[Any] | None:
    if isinstance(basket, list | tuple | set) or (
        isinstance(basket, Iterable) and not isinstance(basket, str | bytes | Mapping)
    ):
        return list(basket)
    if basket is None or basket != basket:  # pandas marks a missing list with NaN
        return None
    raise InputError(
        f"a basket must be a list, tuple or set of items, not a {type(basket).__name__}; for lines of text give the"
        " file's path, and for records make a table or data frame"
    )


def _without_items(baskets: list[Any]) -> pa.Array:
    offsets = to_arrow(offsets_from(np.zeros(len(baskets), np.int32), np.int32))
    return pa.ListArray.from_arrays(offsets, pa.nulls(0), mask=to_arrow(np.array([each is None for each in baskets])))
