"""Frames and arrays with many columns of one plain type, as one-hot data has. Those are never converted one by one."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ...base.arrays import to_arrow
from ...runtime.budget import Share
from ...runtime.workers import Split
from ..plan import Dialect, Plan
from ..rows import Batch, Header
from ..shaping.decoding import Decoder
from .batches import SAMPLE_ROWS, header_of
from .container import Container, Request

MANY_COLUMNS = 32
_SAMPLE_CELLS = 1 << 18


@dataclass(frozen=True)
class MatrixRows(Batch):
    """Rows whose cells are in a matrix, but for any other columns, which are in the batch."""

    cells: np.ndarray
    places: dict[str, int]

    def stacks(self, names: Sequence[str]) -> Iterable[tuple[list[int], pa.Array]]:
        own = [place for place, name in enumerate(names) if name in self.places]
        others = [place for place, name in enumerate(names) if name not in self.places]
        cells = self.cells if self.positions is None else self.cells[self.positions]
        yield own, to_arrow(cells.T[[self.places[names[place]] for place in own]].ravel())
        for places, stack in super().stacks([names[place] for place in others]):
            yield [others[place] for place in places], stack

    def _column(self, name: str) -> pa.Array:
        return to_arrow(self.cells[self.numbers(), self.places[name]]) if name in self.places else super()._column(name)


class Matrix(Container):
    """Some rows in memory. `cells` gives a slice of them as a matrix, whose columns are `names`."""

    once = True  # it could be read again, but its baskets are much smaller than it is

    def __init__(
        self,
        name: str,
        cells: Callable[[slice], np.ndarray],
        names: list[str],
        rest: pa.Table,
        order: list[str],
        request: Request,
    ) -> None:
        """`rest` has the rows' other columns, or none; `order` names all of the columns."""
        self.name, self.kind, self.rows = name, name.removeprefix("the "), rest.num_rows
        self._cells, self._rest, self._budget = cells, rest.combine_chunks(), request.budget
        self._places = {name: place for place, name in enumerate(names)}
        first = slice(0, max(SAMPLE_ROWS // 8, min(SAMPLE_ROWS, _SAMPLE_CELLS // len(names))))
        sample = self._rows(cells(first), first.start)
        kind, self._row_bytes = pa.from_numpy_dtype(sample.cells.dtype), sample.cells.itemsize * len(names)
        fields = [pa.field(name, kind) if name in self._places else rest.field(name) for name in order]
        self._header = header_of(name, pa.schema(fields, rest.schema.metadata), lambda names: sample, {})

    def header(self, dialect: Dialect | None) -> Header:
        return self._header

    def splits(self, plan: Plan, decoder: Decoder) -> list[Split]:
        piece = max(1, self._budget.chunk * plan.layout.cells_per_item // len(self._places))
        return [_MatrixSplit(partial(self._pieces, decoder, piece))]

    def _pieces(self, decoder: Decoder, piece: int) -> Generator[Callable[[], Any]]:
        """Pieces of so many rows. A frame may copy a slice column by column, so slices are as tall as memory allows."""
        tall = max(1, self._budget.of(Share.MATRIX) // self._row_bytes // piece) * piece
        for top in range(0, self.rows, tall):
            cells = self._cells(slice(top, top + tall))
            for start in range(0, len(cells), piece):
                yield partial(decoder, self._rows(cells[start : start + piece], top + start))

    def _rows(self, cells: np.ndarray, first: int) -> MatrixRows:
        rest = self._rest.slice(first, len(cells))
        batch = pa.RecordBatch.from_arrays([each.combine_chunks() for each in rest.columns], rest.schema.names)
        return MatrixRows(self.name, {}, len(cells), batch, cells, self._places)


@dataclass(frozen=True)
class _MatrixSplit:
    pieces: Callable[[], Generator[Callable[[], Any]]]
    size: int = 0
    local: bool = True
