"""What --where rules out before it is read: files by their partitions, and row groups by their least and greatest."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ....base.arrays import batch_of, true_at
from ...rows import Batch, Rows
from .engine import UTC, Node, Rejected, parse, unparse, walk
from .query import Expression, Query

_ORDERINGS = {"COMPARE_LESSTHAN", "COMPARE_LESSTHANOREQUALTO", "COMPARE_GREATERTHAN", "COMPARE_GREATERTHANOREQUALTO"}


class _Part(NamedTuple):
    """Something that every kept row meets."""

    sql: str
    names: frozenset[str]  # of its uses: c0, c1 and so on
    is_bound: bool  # whether it only says that one column is above or below a fixed value


@dataclass(frozen=True)
class Screen:
    """The parts of a query's condition that can be judged without its rows."""

    query: Query

    def passes(self, origin: str, constants: Mapping[str, Any]) -> bool:
        """Whether a file with these partition columns may have a row that is kept."""
        row = Batch(origin, {**constants}, 1, batch_of(row=np.zeros(1)))
        return all(self._holds(part, row)[0] for part, columns in self._parts() if columns <= constants.keys())

    def ranges_that_pass(self, origin: str, count: int, ends_of: Callable[[str], pa.Array | None]) -> np.ndarray:
        """Which of so many stretches may have a kept row. `ends_of` gives their least values, then their greatest."""
        passing = np.ones(count, bool)
        for part, (column,) in (each for each in self._parts() if each[0].is_bound):
            ends = ends_of(column)
            if ends is not None and self._condition.steps[0].zone == (getattr(ends.type, "tz", None) or UTC):
                met = self._holds(part, Batch.of(origin, {}, batch_of(**{column: ends}))) | ~true_at(ends.is_valid())
                passing &= met[:count] | met[count:]
        return passing

    @property
    def _condition(self) -> Expression:
        assert self.query.condition
        return self.query.condition

    def _parts(self) -> Iterator[tuple[_Part, set[str]]]:
        """Each part that names only columns of the input, with those columns."""
        if not self.query.condition or len(self._condition.steps) > 1:
            return
        derived = dict(self.query.derived)
        stored = {
            f"c{number}": use.column for number, use in enumerate(self._condition.uses) if use.column not in derived
        }
        for part in _parts_of(self._condition.steps[0].sql):
            if part.names and part.names <= stored.keys():
                yield part, {stored[name] for name in part.names}

    def _holds(self, part: _Part, rows: Rows) -> np.ndarray:
        """Whether a part is true in each row, with the types that it has in the whole condition."""
        whole = self._condition
        cells = [
            use.cells(rows, whole.flag) if f"c{number}" in part.names else pa.nulls(len(rows), use.type)
            for number, use in enumerate(whole.uses)
        ]
        alone = replace(whole, steps=(whole.steps[0]._replace(sql=f"CAST(({part.sql}) AS BOOLEAN)"),))
        try:
            return true_at(alone.evaluated(cells, len(rows)))
        except Rejected:  # alone it says nothing, so the rows must be read
            return np.ones(len(rows), bool)


@functools.lru_cache(maxsize=8)
def _parts_of(sql: str) -> list[_Part]:
    """What a planned condition joins by AND. A column's equality or BETWEEN gives two bounds."""
    tree = parse(sql)
    if tree["type"] == "CONJUNCTION_AND":
        return [part for child in tree["children"] for part in _parts_of(unparse(child))]
    if tree["type"] == "COMPARE_BETWEEN" and _bounds(tree["input"], tree["lower"], tree["upper"]):
        column, lower, upper = (unparse(tree[name]) for name in ("input", "lower", "upper"))
        return _parts_of(f"{column} >= ({lower}) AND {column} <= ({upper})")
    sides = (tree["left"], tree["right"]) if tree["class"] == "COMPARISON" else ()
    is_simple = bool(sides) and (_bounds(*sides) or _bounds(*reversed(sides)))
    if is_simple and tree["type"] == "COMPARE_EQUAL":
        halves = ("COMPARE_GREATERTHANOREQUALTO", "COMPARE_LESSTHANOREQUALTO")
        return [
            _Part(sql, _names_in(tree), False),
            *(_Part(unparse(tree | {"type": half}), _names_in(tree), True) for half in halves),
        ]
    return [_Part(sql, _names_in(tree), is_simple and tree["type"] in _ORDERINGS)]


def _bounds(column: Node, *values: Node) -> bool:
    """Whether the first is a whole column, and the others are fixed."""
    return len(column.get("column_names", ())) == 1 and not any(map(_names_in, values))


def _names_in(tree: Node) -> frozenset[str]:
    return frozenset(node["column_names"][0] for node in walk(tree) if "column_names" in node)
