"""Python objects as input: tables, frames, streams, and iterables of baskets."""

import itertools
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ...base.arrays import batch_of, offsets_from, to_arrow
from ...errors import InputError, UsageError
from ...runtime.activity import Activity, record, skip
from ...storage.finding import describe
from ..rows import listed
from ..text.totals import TOTALS
from ..values import is_text
from .batches import BatchContainer, Batches, first_rows, header_of, peeked
from .container import Container, Request
from .matrix import MANY_COLUMNS, Matrix
from .sparse import open_sparse

_FILLER = "\0"


def open_object(data: Any, request: Request) -> Container:
    """The container for anything that is not a path."""
    name, chunk = describe(data), request.budget.chunk
    if hasattr(data, "tocsr"):
        return open_sparse(data, name, request)
    if matrix := _as_matrix(data, name, request):
        return matrix
    table = _as_table(data, name)
    if table is not None:
        header = header_of(name, table.schema, first_rows(table.schema, table.to_batches()), {})
        container = BatchContainer(header, name.removeprefix("the "), table.to_batches, request)
        container.rows = table.num_rows
        return container
    columnar = _table_batches(data, name, chunk)
    stream = _element_batches(data, name, chunk) if columnar is None else columnar
    with Activity().current() as early:  # a short stream ends during the peek, and what it skips belongs to the scan
        first, batches = peeked(stream)
    batches = partial(_after_recording, early.totals, batches)
    schema = first[0].schema if first else getattr(stream, "schema", pa.schema({"items": pa.list_(pa.null())}))
    header = header_of(name, schema, first_rows(schema, first), {})
    container = BatchContainer(header, name.removeprefix("the "), batches, request)
    container.once, container.pinned = True, columnar is None
    return container


def _after_recording(totals: Mapping[str, int], batches: Batches) -> Iterable[pa.RecordBatch]:
    for name, amount in totals.items():
        record(name, amount)
    return batches()


def _as_matrix(data: Any, name: str, request: Request) -> Matrix | None:
    """The container for an array or a pandas frame with many columns of one type of number; None for other data."""
    if getattr(data, "ndim", 0) != 2 or not (isinstance(data, np.ndarray) or _from_pandas(data)) or not len(data):
        return None
    kinds = [data.dtype] * data.shape[1] if isinstance(data, np.ndarray) else list(data.dtypes)
    kinds = [kind.subtype if hasattr(kind, "fill_value") else kind for kind in kinds]  # of pandas' sparse columns
    kind, width = next(iter(Counter(kinds).most_common(1)), (None, 0))
    if width < MANY_COLUMNS or not (isinstance(kind, np.dtype) and kind.kind in "biuf" and kind.isnative):
        return None
    if isinstance(data, np.ndarray):
        names = [str(place + 1) for place in range(width)]
        no_columns = pa.table({"": pa.nulls(len(data))}).select([])
        return Matrix(name, np.asarray(data).__getitem__, names, no_columns, names, request)
    order, alike = [str(column) for column in data.columns], np.array([each == kind for each in kinds])
    if len(set(order)) < len(order) or _ends_with_totals(data):
        return None
    names = list(itertools.compress(order, alike))
    others = data.iloc[:, ~alike].assign(**{_FILLER: False})  # a batch of no columns would have no rows
    rest = pa.Table.from_batches(_frame_batches(others, name, request.budget.chunk)).drop_columns(_FILLER)
    index, many = (
        [each for each in rest.schema.names if each not in set(order)],
        data if alike.all() else data.iloc[:, alike],
    )
    return Matrix(name, lambda rows: many.iloc[rows].to_numpy(kind), names, rest, order + index, request)


def _as_table(data: Any, name: str) -> pa.Table | None:
    """The data as an Arrow table, if it is in memory and needs no more than a view or one copy for that."""
    if isinstance(data, np.ndarray) and data.ndim == 2:
        with _converting(name):
            return pa.table(
                {str(at + 1): pa.array(cells, from_pandas=True) for at, cells in enumerate(np.asarray(data).T)}
            )
    if isinstance(data, pa.Table | pa.RecordBatch):
        return data if isinstance(data, pa.Table) else pa.Table.from_batches([data])
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return pa.table({"items": data})
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "dtype") and not _from_pandas(data):
        return pa.table({"items": pa.chunked_array(data)})
    return None


def _from_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return bool(pandas and isinstance(data, pandas.DataFrame | pandas.Series))


def _table_batches(data: Any, name: str, chunk: int) -> Iterable[pa.RecordBatch] | None:
    """The batches of a frame, a relation or a stream; None for anything that has no columns."""
    if isinstance(data, pa.RecordBatch):
        return [data]
    if _from_pandas(data):
        return _frame_batches(data, name, chunk) if data.ndim == 2 else None
    if hasattr(data, "to_arrow_reader"):  # DuckDB's relations stream only this way
        return data.to_arrow_reader(chunk // 8 + 1)
    if hasattr(data, "collect_batches"):  # a lazy Polars frame
        return _element_batches(iter(data.collect_batches(chunk_size=chunk // 8 + 1)), name, chunk)
    streams = (
        hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype") and not isinstance(data, pa.ChunkedArray)
    )
    return pa.RecordBatchReader.from_stream(data) if streams else None


def _element_batches(data: Any, name: str, chunk: int) -> Iterator[pa.RecordBatch]:
    """The batches of an iterable whose elements are baskets, or else the parts of one table."""
    if not isinstance(data, Iterable) or isinstance(data, Mapping | bytes):
        raise UsageError(
            f"cannot read baskets from a {type(data).__name__}; give paths, an Arrow table or stream, a data frame, a"
            " DuckDB relation, or an iterable of baskets or of frames"
        )
    elements = iter(data)
    first = list(itertools.islice(elements, 1))
    if first and hasattr(first[0], "columns"):
        return _joined(itertools.chain(first, elements), name, chunk)
    # Unless they are all there, each basket is copied as it comes, because a generator may fill the same list again.
    ready = isinstance(data, list | tuple) and set(map(type, data)) <= {list, tuple}
    return _basket_batches(iter(data) if ready else map(_copied, itertools.chain(first, elements)), name, chunk)


def _joined(parts: Iterable[Any], name: str, chunk: int) -> Iterator[pa.RecordBatch]:
    """The batches of several frames or tables, in the types of the first."""
    schema = None
    for number, part in enumerate(parts, 1):
        batches = _table_batches(part, name, chunk)
        if batches is None:
            raise InputError(f"part {number} of {name} is a {type(part).__name__}; make every part a frame or table")
        for batch in batches:
            schema = schema or batch.schema
            try:
                yield batch if batch.schema == schema else _retyped(batch, schema)
            except (pa.ArrowException, KeyError, ValueError) as error:
                raise InputError(
                    f"part {number} of {name} differs from the first in its columns or their types; make them alike,"
                    f" as dtype=str does for pandas.read_csv ({error})"
                ) from None


def _retyped(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """The batch in these types.

    Numbers may change their type, as a gap makes floats of them. As text they would have lost their spelling.
    """
    if sorted(batch.schema.names) != sorted(schema.names):
        raise ValueError(f"it has {listed(batch.schema.names)}")
    columns = [batch[field.name] for field in schema]
    for field, column in zip(schema, columns, strict=True):
        if is_text(field.type) != is_text(column.type) and column.null_count < len(column):
            raise ValueError(f"column {field.name!r} was {field.type}, and is {column.type}")
    return pa.RecordBatch.from_arrays(
        [each.cast(field.type) for each, field in zip(columns, schema, strict=True)], schema=schema
    )


@contextmanager
def _converting(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"cannot read {name}; make its items all text or all 64-bit integers ({error})") from None


def _frame_batches(frame: Any, name: str, chunk: int) -> Iterator[pa.RecordBatch]:
    """The batches of a pandas frame, a slice at a time, since converting copies it."""
    totals = _ends_with_totals(frame)
    frame = frame.iloc[:-1].set_axis(frame.index[:-1].infer_objects()) if totals else frame.copy(deep=False)
    frame.columns = [str(column) for column in frame.columns]
    for place, kind in enumerate(frame.dtypes):
        if kind.kind == "O" and _needs_spelling(frame.iloc[:, place]):
            frame.isetitem(place, frame.iloc[:, place].astype("string"))
        elif kind.name == "object" and {set, frozenset} & set(map(type, frame.iloc[:, place])):
            frame.isetitem(place, frame.iloc[:, place].map(_in_order))
    sparse = any(hasattr(kind, "fill_value") for kind in frame.dtypes)
    index = any(frame.index.names)  # a named index may be the basket's key
    step = max(1, min(chunk // 8, 8 * chunk // max(1, frame.shape[1])))
    with _converting(name):
        schema = None if sparse else pa.Schema.from_pandas(frame, preserve_index=index)
        for start in range(0, len(frame), step):
            part = frame.iloc[start : start + step]
            if sparse:
                part = part.apply(np.asarray)
            yield from pa.Table.from_pandas(part, schema, preserve_index=index, nthreads=1).to_batches()
    skip("rows of totals", totals)


def _ends_with_totals(frame: Any) -> bool:
    """Whether the frame's last row is called a total by its index, and is the sum of the others."""
    if len(frame) < 3 or not (isinstance(frame.index[-1], str) and frame.index[-1] in TOTALS):
        return False
    numbers = frame.select_dtypes("number")
    return bool(numbers.shape[1]) and np.allclose(numbers.iloc[:-1].sum(), numbers.iloc[-1])


def _needs_spelling(column: Any) -> bool:
    """Whether it holds bins, or numbers among text as from a spreadsheet. No Arrow type would make items of those."""
    types = sys.modules["pandas"].api.types
    values = column.cat.categories if column.dtype.name == "category" else column
    kind = types.infer_dtype(values, skipna=True)
    return kind == "interval" or (kind in ("mixed", "mixed-integer") and all(map(types.is_scalar, values)))


def _basket_batches(baskets: Iterator[Any], name: str, chunk: int) -> Iterator[pa.RecordBatch]:
    """Batches of one type. Those before the first item wait for it, since it tells that type."""
    kind, waiting, step = pa.null(), [], 1
    while some := list(itertools.islice(baskets, step)):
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


def _in_order(cell: Any) -> list[Any] | None:
    """As `_copied`, with a set in ascending order, which is that of any labels that a result gave beside it."""
    return (
        sorted(cell, key=lambda item: (str(type(item)), item)) if isinstance(cell, set | frozenset) else _copied(cell)
    )


def _copied(basket: Any) -> list[Any] | None:
    """A basket as a new list; None if it is missing."""
    if isinstance(basket, list | tuple | set) or (
        isinstance(basket, Iterable)
        and not isinstance(basket, str | bytes | Mapping)
        and not hasattr(basket, "columns")
    ):
        return list(basket)
    if basket is None or (isinstance(basket, float) and basket != basket):  # pandas marks a missing list with NaN
        return None
    raise InputError(
        f"a basket must be a list, tuple or set of items, not a {type(basket).__name__}; for files give a path or a"
        " list of paths, and for records make a table or data frame"
    )


def _without_items(baskets: list[Any]) -> pa.Array:
    offsets = to_arrow(offsets_from(np.zeros(len(baskets), np.int32), np.int32))
    return pa.ListArray.from_arrays(offsets, pa.nulls(0), mask=to_arrow(np.array([each is None for each in baskets])))
