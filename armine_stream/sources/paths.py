"""Paths such as `lines.sku`, which lead through a column's structs and one list, and then serve as columns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import offsets_from, to_arrow
from .values import is_list, list_lengths


class Path(NamedTuple):
    column: str
    steps: tuple[str, ...]  # the fields of structs
    type: pa.DataType  # a list, if it passes through one
    leaf: int  # its place among the column's leaves


def paths_in(schema: pa.Schema) -> dict[str, Path]:
    """Every path, by its name. A column's own name wins."""
    paths, names = {}, set(schema.names)
    for column in (schema.field(place) for place, kind in enumerate(schema.types) if kind.num_fields):
        for leaf, (steps, kind, lists) in enumerate(_leaves(column.type, (), 0)):
            if steps and lists <= 1 and (name := ".".join((column.name, *steps))) not in names:
                paths[name] = Path(column.name, steps, pa.large_list(kind) if lists else kind, leaf)
    return paths


def _leaves(
    kind: pa.DataType, steps: tuple[str, ...], lists: int
) -> Iterator[tuple[tuple[str, ...], pa.DataType, int]]:
    """For each leaf of a type, in order: the fields that lead to it, its type, and the lists on the way."""
    if pa.types.is_struct(kind):
        for field in kind:
            yield from _leaves(field.type, (*steps, field.name), lists)
    elif is_list(kind):
        yield from _leaves(kind.value_type, steps, lists + 1)
    elif pa.types.is_map(kind):
        yield from _leaves(kind.field(0).type, steps, lists + 2)  # which no path enters
    else:
        yield steps, kind, lists


def followed(cells: pa.Array, steps: Sequence[str]) -> pa.Array:
    """What each cell holds at the end of these steps."""
    if not steps:
        return cells
    if pa.types.is_struct(cells.type):
        return followed(pc.struct_field(cells, [steps[0]]), steps[1:])
    offsets = to_arrow(offsets_from(list_lengths(cells), np.int64))
    return pa.LargeListArray.from_arrays(offsets, followed(cells.flatten(), steps), mask=cells.is_null())


def only_leaf(cells: pa.Array) -> pa.Array:
    """The cells of a column that has one leaf, without any structs."""
    return followed(cells, next(_leaves(cells.type, (), 0))[0])


def pruned(kind: pa.DataType, steps: Sequence[Sequence[str]]) -> pa.DataType:
    """A type with only the fields on some paths."""
    if not all(steps):
        return kind
    if is_list(kind):
        return pa.list_(pruned(kind.value_type, steps))
    further = {field: [each[1:] for each in steps if each[0] == field.name] for field in kind}
    return pa.struct([field.with_type(pruned(field.type, rest)) for field, rest in further.items() if rest])


class Wanted(NamedTuple):
    """The stored columns that are read whole, and the paths that are read."""

    whole: Sequence[str]
    paths: Mapping[str, Path]

    @property
    def stored(self) -> list[str]:
        """The columns that hold them all."""
        return list(dict.fromkeys([*self.whole, *(path.column for path in self.paths.values())]))

    def __call__(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The batch with a column for each path, in place of those that only hold paths."""
        if not self.paths:
            return batch
        for name, path in self.paths.items():
            batch = batch.append_column(name, followed(batch[path.column], path.steps))
        return batch.select([*self.whole, *self.paths])
