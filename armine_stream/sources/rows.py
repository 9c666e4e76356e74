"""Rows with named columns, and what is known of them before a scan."""

import difflib
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from ..base.arrays import string, to_arrow
from ..errors import InputError
from .paths import Path, Wanted, followed, paths_in

_FEW_COLUMNS = 32  # which are quicker to take one by one, with any dictionaries that they have


@dataclass(frozen=True)
class Rows(ABC):
    """The rows of one piece, or those of them that are at `positions`."""

    origin: str
    constants: dict[str, str]  # partition columns
    total: int
    positions: np.ndarray | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return self.total if self.positions is None else len(self.positions)

    def numbers(self) -> np.ndarray:
        return np.arange(self.total) if self.positions is None else self.positions

    def only(self, flags: np.ndarray) -> Self:
        return self if flags.all() else replace(self, positions=self.numbers()[flags])

    def column(self, name: str) -> pa.Array:
        return pa.repeat(_scalar(self.constants[name]), len(self)) if name in self.constants else self._column(name)

    def stacks(self, names: Sequence[str]) -> Iterable[tuple[list[int], pa.Array]]:
        """Columns of one type end to end, so that a wide table takes few calls, with their places among `names`."""
        if len(names) <= _FEW_COLUMNS:
            return [([place], self.column(name)) for place, name in enumerate(names)]
        alike: defaultdict[pa.DataType, dict[int, pa.Array]] = defaultdict(dict)
        for place, column in enumerate(map(self.column, names)):
            column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
            alike[column.type][place] = column
        return [(list(columns), pa.concat_arrays(list(columns.values()))) for columns in alike.values()]

    def locate(self, row: int) -> str:
        """Where a row is, for a message."""
        return self.origin

    @abstractmethod
    def _column(self, name: str) -> pa.Array: ...


@dataclass(frozen=True)
class Batch(Rows):
    batch: pa.RecordBatch

    @classmethod
    def of(cls, origin: str, constants: dict[str, str], batch: pa.RecordBatch) -> Batch:
        return cls(origin, constants, batch.num_rows, batch)

    def _column(self, name: str) -> pa.Array:
        column = self.batch.column(name)
        return column if self.positions is None else column.take(to_arrow(self.positions))


@dataclass(frozen=True)
class Extended(Rows):
    """Other rows, with one column added or replaced."""

    rest: Rows
    name: str
    cells: pa.Array

    @classmethod
    def of(cls, rest: Rows, name: str, cells: pa.Array) -> Extended:
        return cls(rest.origin, {}, rest.total, rest, name, cells, positions=rest.positions)

    def only(self, flags: np.ndarray) -> Extended:
        return self if flags.all() else self.of(self.rest.only(flags), self.name, self.cells.filter(to_arrow(flags)))

    def locate(self, row: int) -> str:
        return self.rest.locate(row)

    def column(self, name: str) -> pa.Array:
        return self._column(name)

    def _column(self, name: str) -> pa.Array:
        return self.cells if name == self.name else self.rest.column(name)


def _scalar(constant: str | pa.Scalar) -> pa.Scalar:
    return string(constant) if isinstance(constant, str) else constant


def loosely(name: str) -> str:
    """A column's name without the differences of case and spacing that people do not see as differences."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


@dataclass
class Header:
    """The columns of one input."""

    origin: str
    schema: pa.Schema
    peek: Callable[[list[str]], Rows]  # the first rows of at least these columns
    partitions: dict[str, str] = field(default_factory=dict)
    index: Sequence[str] = ()  # columns that only number or name the rows
    aside: Sequence[str] = ()  # columns that an option names for another purpose than to give items
    text: bool = False  # whether the names are a line of text, which might be data
    written: bool = False  # whether its numbers were written as text, and so are no doubles
    derived: Sequence[str] = ()  # the columns that --derive made
    may_be_marks: Callable[[str], bool] = lambda name: True  # false where statistics show more than 0 and 1

    @cached_property
    def constants(self) -> dict[str, str]:
        return {name: value for name, value in self.partitions.items() if name not in self.schema.names}

    @cached_property
    def names(self) -> list[str]:
        return [*self.schema.names, *self.constants]

    @cached_property
    def paths(self) -> dict[str, Path]:
        return paths_in(self.schema)

    @cached_property
    def _types(self) -> dict[str, pa.DataType | None]:
        """Each column's type, or None for a name that several have."""
        times = Counter(self.schema.names)
        return {each.name: each.type if times[each.name] == 1 else None for each in self.schema}

    def type_of(self, name: str) -> pa.DataType:
        """A column's type. Raises if several columns have its name."""
        if name in self.constants:
            return _scalar(self.constants[name]).type
        if name in self.paths:
            return self.paths[name].type
        if (kind := self._types[name]) is None:
            remedy = ", or give --no-header if its first line is data" if self.text else ""
            raise InputError(f"{self.origin} has several columns named {name!r}; rename all but one{remedy}")
        return kind

    def wanted(self, names: Iterable[str]) -> Wanted:
        """What must be read to have these columns."""
        names = [name for name in dict.fromkeys(names) if name not in self.constants]
        return Wanted(
            [name for name in names if name not in self.paths],
            {name: self.paths[name] for name in names if name in self.paths},
        )

    def sample(self, names: Iterable[str]) -> Rows:
        """The first rows, with at least these columns."""
        wanted = self.wanted(names)
        rows = replace(self.peek(wanted.stored), constants=self.constants)
        for name, path in wanted.paths.items():
            rows = Extended.of(rows, name, followed(rows.column(path.column), path.steps))
        return rows

    def find(self, name: str, flag: str) -> str:
        """The column or the path that the user means."""
        known = [*self.names, *self.paths] if self.paths else self.names
        found = [name] if name in known else [each for each in known if loosely(each) == loosely(name)]
        if len(found) == 1:
            return found[0]
        close = found or difflib.get_close_matches(name, known, 1)
        hint = f" (did you mean {' or '.join(map(repr, close))}?)" if close else ""
        if flag in ("--basket", "--ignore") and set(name.split(",")) <= set(self.names):
            hint = f" (repeat {flag} for each column)"
        raise InputError(f"{self.origin} has no column {name!r} for {flag}{hint}; its columns are {listed(known)}")


def listed(names: Sequence[str], most: int = 40) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown or "none"
