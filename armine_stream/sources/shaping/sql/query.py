"""The expressions of one run, planned for an input's columns and applied to its rows."""

import datetime as dt
import functools
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ....base.arrays import batch_of, to_arrow, true_at
from ....errors import InputError, UsageError
from ....options import Reading
from ....runtime.activity import skip
from ...rows import Extended, Header, Rows, loosely
from ...values import encode
from ..carrying import TARGET_COLUMN
from ..decoding import FAILING_ROWS
from .binding import Binder
from .cells import TEXT, TRUTH, Notation
from .clock import stop_clock
from .engine import UTC, Node, Rejected, children, evaluate, parse, rewrite, unparse
from .uses import Use


class _Step(NamedTuple):
    """A part of an expression that is worked out in one time zone. Later steps know its value as s0, s1 and so on."""

    sql: str
    zone: str


@dataclass(frozen=True)
class Expression:
    flag: str  # the option that it came from
    uses: tuple[Use, ...]
    steps: tuple[_Step, ...]
    type: pa.DataType = TEXT

    @property
    def columns(self) -> list[str]:
        """The columns that it names."""
        return list(dict.fromkeys(use.column for use in self.uses))

    def values(self, rows: Rows) -> pa.Array:
        """Its value in each row."""
        with _failing(self.flag):
            return self.evaluated([use.cells(rows, self.flag) for use in self.uses], len(rows))

    def evaluated(self, cells: list[pa.Array], rows: int) -> pa.Array:
        batch = batch_of(**{f"c{number}": each for number, each in enumerate(cells)}, row=np.zeros(rows, np.int8))
        for number, step in enumerate(self.steps):
            batch = batch.append_column(f"s{number}", evaluate(step.sql, batch, step.zone))
        return batch.column(batch.num_columns - 1)


@dataclass(frozen=True)
class Query:
    """What is done to rows before a layout reads them."""

    derived: tuple[tuple[str, Expression], ...]  # in order: each may use those before it
    condition: Expression | None
    outputs: tuple[str, ...]  # the columns that the layout reads, whose types must not change from chunk to chunk
    columns: tuple[str, ...]  # those of the input that are needed
    target: Expression | None = None  # whose value the kept rows get as `TARGET_COLUMN`

    @classmethod
    def of(
        cls,
        derived: list[tuple[str, Expression]],
        condition: Expression | None,
        outputs: Iterable[str],
        target: Expression | None = None,
        numbers: Iterable[str] = (),
    ) -> Query:
        """The query with only the derived columns that the condition, the target, the outputs and `numbers` need."""
        outputs, kept = tuple(outputs), list[tuple[str, Expression]]()
        tested = (name for each in (condition, target) if each for name in each.columns)
        needed = dict.fromkeys([*outputs, *numbers, *tested])
        for name, expression in reversed(derived):
            if name in needed:
                del needed[name]
                needed |= dict.fromkeys(expression.columns)
                kept.insert(0, (name, expression))
        return cls(tuple(kept), condition, outputs, tuple(needed), target)

    def __call__(self, rows: Rows) -> Rows:
        for name, expression in self.derived:
            values = expression.values(rows)
            rows = Extended.of(rows, name, _as_planned(values, expression, rows) if name in self.outputs else values)
        if self.condition and len(rows):
            flags = true_at(self.condition.values(rows))
            skip(FAILING_ROWS, len(rows) - int(flags.sum()))
            rows = rows.only(flags)
        return Extended.of(rows, TARGET_COLUMN, to_arrow(true_at(self.target.values(rows)))) if self.target else rows


class Planner:
    """Plans a run's expressions for each input. Once there is a `precedent`, its first rows type the text of all."""

    def __init__(self, reading: Reading) -> None:
        now = dt.datetime.now(dt.UTC)
        self.precedent: Header | None = None
        self._notation = Notation(reading.decimal, reading.date_format)
        self._derived = [(name, _checked(text, f"--derive {name}", now)) for name, text in reading.derived]
        self._condition = None if reading.where is None else _checked(reading.where, "--where", now)
        self._target = None if reading.target is None else _checked(reading.target, "--target", now)
        self._planned: dict[object, Expression] = {}

    @property
    def identity(self) -> object:
        """The expressions with the clock's readings in them, which a work folder must match."""
        return self._derived, self._condition, self._target

    def extended(self, header: Header) -> Header:
        """The header with the derived columns."""
        return self._derive(header)[0]

    def deriving(self, header: Header, outputs: Iterable[str]) -> Query:
        """The query that gives all the rows of an input these columns."""
        return Query.of(self._derive(header)[1], None, outputs)

    def query(self, header: Header, outputs: Iterable[str], numbers: Iterable[str] = ()) -> Query:
        """The query that keeps the wanted rows of an input, and gives them these columns: `numbers` in any type."""
        header, derived = self._derive(header)
        condition, target = self._test(self._condition, "--where", header), self._test(self._target, "--target", header)
        return Query.of(derived, condition, outputs, target, numbers)

    def target_columns(self, header: Header) -> list[str]:
        """The columns of an input that the target names."""
        target = self._target and self._test(self._target, "--target", self.extended(header))
        return target.columns if target else []

    def _test(self, sql: str | None, flag: str, header: Header) -> Expression | None:
        """The planned condition, if there is one."""
        test = None if sql is None else self._expression(sql, flag, header, TRUTH)
        if test and test.type != TRUTH:
            raise UsageError(f"{flag} must be true or false for each row, as in 'quantity > 0', not {test.type}")
        return test

    def _derive(self, header: Header) -> tuple[Header, list[tuple[str, Expression]]]:
        """The header with the derived columns, and the expression of each."""
        base, derived = header, list[tuple[str, Expression]]()
        for given, sql in self._derived:
            name = next(
                (name for name in (given, *header.names) if name in header.names and _alike(name, given)), given
            )
            derived.append((name, self._expression(sql, f"--derive {given}", header, TEXT)))
            field, place = pa.field(name, derived[-1][1].type), header.schema.get_field_index(name)
            header = replace(
                header,
                schema=header.schema.append(field) if place < 0 else header.schema.set(place, field),
                peek=functools.partial(_peek, base, derived.copy()),
                index=[each for each in header.index if each != name],
                derived=(*header.derived, name),
                may_be_marks=lambda name: True,
            )
        return header, derived

    def _expression(self, sql: str, flag: str, header: Header, wanted: pa.DataType) -> Expression:
        """The planned expression. Inputs with the same columns share one."""
        key = sql, flag, header.written, frozenset(zip(header.schema.names, header.schema.types, strict=True))
        if (expression := self._planned.get((key, *header.constants))) is not None:
            return expression
        first_values = functools.cache(functools.partial(self._first_values, header))
        try:
            expression = _plan(sql, Binder(header, first_values, self._notation, flag, dates=True), flag, wanted)
        except Rejected:  # the difference of two dates is a number, but may be meant as an interval
            with _failing(flag):
                expression = _plan(sql, Binder(header, first_values, self._notation, flag, dates=False), flag, wanted)
        if self.precedent:
            self._planned[key, *header.constants] = expression
        return expression

    def _first_values(self, header: Header, column: str) -> pa.Array:
        """The distinct texts in a column's first rows."""
        if self.precedent and column not in header.derived:
            twins = [name for name in self.precedent.names if _alike(name, column)]
            header, column = (self.precedent, twins[0]) if len(twins) == 1 else (header, column)
        return encode(header.sample([column]).column(column).cast(TEXT))[1]


def _checked(text: str, flag: str, now: dt.datetime) -> str:
    """The SQL of an expression that the user typed, with the clock stopped."""
    if bare := re.search(r"\b\d{4}-\d\d-\d\d\b", re.sub(r"""'[^']*'|"[^"]*\"""", "", text)):
        raise UsageError(f"in {flag}, {bare[0]} is a subtraction; put a date in single quotes")
    try:
        tree = parse(text)
    except Rejected as error:
        raise UsageError(
            f"{flag} is not one SQL {'expression' if flag.startswith('--derive') else 'condition'} ({error}); put"
            " text in 'single quotes', and a column name that has spaces or is an SQL word in \"double quotes\""
        ) from None
    stop_clock(tree, now, flag)
    return unparse(tree)


def _plan(sql: str, binder: Binder, flag: str, wanted: pa.DataType) -> Expression:
    """The expression, with its uses typed and its steps made."""
    tree, steps = parse(sql), list[_Step]()
    binder.bind(tree, wanted)
    zones = _zones(tree, binder)
    if len(zones) > 1:
        _split_by_zone(tree, binder, steps)
    steps.append(_Step(unparse(tree), zones.pop() if len(zones) == 1 else UTC))
    expression = Expression(flag, tuple(binder.uses), tuple(steps))
    return replace(expression, type=expression.evaluated([pa.nulls(0, use.type) for use in binder.uses], 0).type)


def _zones(node: Node, binder: Binder) -> set[str]:
    """The time zones of the columns in a part of an expression."""
    return {use.type.tz for use in binder.uses_in(node) if getattr(use.type, "tz", None)}


def _split_by_zone(node: Node, binder: Binder, steps: list[_Step]) -> None:
    """Moves each largest part whose columns share a zone into a step of its own."""
    for part in children(node):
        zones = _zones(part, binder)
        if len(zones) > 1:
            _split_by_zone(part, binder, steps)
        elif zones:
            steps.append(_Step(unparse(part), zones.pop()))
            rewrite(part, f"s{len(steps) - 1}")


def _peek(base: Header, derived: list[tuple[str, Expression]], names: list[str]) -> Rows:
    query = Query.of(derived, None, names)
    return query(base.sample(query.columns))


def _as_planned(values: pa.Array, expression: Expression, rows: Rows) -> pa.Array:
    """The values in the type that the first rows gave. Raises if that would lose anything."""
    try:
        return values.cast(expression.type)
    except pa.ArrowInvalid:
        raise InputError(
            f"{expression.flag} gives {values.type} in {rows.origin}, but gave {expression.type} in the first rows;"
            " CAST it to one type, such as DECIMAL(18, 4)"
        ) from None


def _alike(name: str, other: str) -> bool:
    return loosely(name) == loosely(other)


@contextmanager
def _failing(flag: str) -> Iterator[None]:
    try:
        yield
    except Rejected as error:
        raise InputError(f"{flag} failed; check the expression and --date-format ({error})") from None
