"""SciPy's sparse matrices, which are one-hot, as lists of their columns' names. They are never made dense."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ...base.arrays import batch_of, runs, to_arrow
from ...base.lists import Lists
from ...errors import InputError
from ..shaping.layouts import ListColumn, present
from ..shaping.marks import Marks
from .batches import BatchContainer, first_rows, header_of
from .container import Request


@dataclass(frozen=True)
class _MatrixRows(ListColumn):
    name = "onehot"


def open_sparse(matrix: Any, name: str, request: Request) -> BatchContainer:
    """The container for a matrix of any format. Its columns are named 1, 2 and so on."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} must have two dimensions, and hold real numbers or booleans")
    width = matrix.shape[1]
    for column in request.reading.ignore:
        if not (column.isdecimal() and 1 <= int(column) <= width):
            raise InputError(f"{name} has no column {column!r} for --ignore; its columns are 1 to {width}")
    ignored = np.array([int(column) for column in request.reading.ignore], np.int64)
    schema = pa.schema({"items": pa.list_(pa.string())})
    header = header_of(name, schema, first_rows(schema, []), {})
    batches = partial(_batches, matrix.tocsr(), ignored, request.budget.chunk)
    container = BatchContainer(header, name.removeprefix("the "), batches, request)
    container.lists = _MatrixRows(("items",), f"a one-hot table of {width - len(ignored)} items")
    return container


def _batches(matrix: Any, ignored: np.ndarray, chunk: int) -> Iterator[pa.RecordBatch]:
    """The rows of a CSR matrix, as lists of the names of their columns that are present."""
    for rows in runs(np.diff(matrix.indptr) + 1, chunk):
        part = matrix[rows].copy()
        part.sum_duplicates()
        cells = part.data * ~np.isin(part.indices + 1, ignored) if len(ignored) else part.data
        lists = Lists(part.indptr.astype(np.uint32), part.indices.astype(np.uint32) + np.uint32(1))
        columns = lists.keep(present(Marks.of(to_arrow(cells))))
        yield batch_of(items=columns.to_arrow().cast(pa.list_(pa.string())))
