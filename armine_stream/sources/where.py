"""--where: an SQL condition, run by DuckDB, in which text is read as whatever the condition compares it with."""

import functools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import batch_of, string, strings, to_arrow, true_at
from ..base.lists import DROPPED
from ..errors import InputError, UsageError
from ..options import Reading
from .layouts import matching
from .rows import Header, Rows
from .values import encode, is_text, stored_type

Node = dict[str, Any]

TEXT, NUMBER, DATE, TIME, TRUTH = "text", "a number", "a date", "a time of day", "true or false"
_SHAPES = {
    DATE: r"\d{1,4}([-/.])\w{1,9}[-/.]\d{1,4}([ T].*)?",
    TIME: r"\d\d?:\d\d(:[\d.]+)?",
    NUMBER: r"[+-]?(\d[\d.,]*|\.\d+)(e[+-]?\d+)?",
}
_ISO_DATE = r"\d{4}-\d\d?-\d\d?([ T].*)?"
_YEAR_LAST = r"\d\d?[-/.]\w{1,9}[-/.]\d{1,4}([ T].*)?"
_LITERALS = {"INTEGER": NUMBER, "NUMERIC": NUMBER, "BOOLEAN": TRUTH}
_TYPES = {
    NUMBER: r".*int(eger|\d*)|double|float.*|real|decimal|numeric",
    DATE: r"date.*|timestamp.*|interval",
    TIME: "time",
    TRUTH: "bool.*",
}
_ON_NUMBERS = r"[-+*/%^]|//|\*\*|abs|round|floor|ceil|ceiling|trunc|sign|sqrt|pow|power|exp|ln|log\d*|mod"
_ON_DATES = r"date_?(part|trunc|diff|sub)|strftime|year|quarter|month|week|day|hour|minute|epoch|dayof.*|iso.*|weekday"
_ON_DATES += r"|dayname|monthname|last_day"
_GIVE_DATES = r"date_?trunc|last_day|strptime|make_date|make_timestamp|today|now|to_(year|month|week|day|hour|minute)s"
_GIVE_NUMBERS = r"length|len|strlen|date_?(part|diff|sub)|year|quarter|month|week|day|hour|minute|epoch"
_PASS_THROUGH = ("OPERATOR_COALESCE", "greatest", "least", "nullif", "ifnull", "trim")
_KEYWORDS = ("current_date", "current_timestamp")


class _Use(NamedTuple):
    """One mention of a column. `kind` is None if the column has a type of its own."""

    column: str
    kind: str | None
    lenient: bool  # inside TRY_CAST


@dataclass(frozen=True)
class Condition:
    sql: str  # a query of the table `t`, whose column `c<n>` is use number n
    uses: tuple[_Use, ...]
    reading: Reading

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(use.column for use in self.uses)

    def __call__(self, rows: Rows) -> np.ndarray:
        columns = {f"c{number}": self._typed(rows, use) for number, use in enumerate(self.uses)}
        answer = _query(self.sql, batch_of(**columns, row=np.zeros(len(rows), np.int8)))
        if not pa.types.is_boolean(answer.type):
            raise UsageError(f"--where must be true or false for each row, as in 'quantity > 0', not {answer.type}")
        return true_at(answer)

    def _typed(self, rows: Rows, use: _Use) -> pa.Array:
        column = rows.column(use.column)
        if use.kind is None:
            if pa.types.is_floating(column.type):  # DuckDB puts NaN above every number, but here it means no value
                return column.take(to_arrow(np.arange(len(column)), ~true_at(pc.is_nan(column))))
            return column
        codes, values = encode(column)
        typed = (
            values if use.kind == TEXT else _query(f"SELECT {self._conversion(use.kind)} FROM t", batch_of(v=values))
        )
        faulty = np.append(~true_at(typed.is_valid()), False).take(codes, mode="clip")
        if faulty.any() and not use.lenient:
            row = int(faulty.argmax())
            remedies = {
                NUMBER: "give the decimal mark as in --decimal , (thousands must not be marked)",
                DATE: "give its whole form, with any time of day, as in --date-format '%d/%m/%Y %H:%M'",
            }
            raise InputError(
                f"{rows.locate(row)}: --where needs {use.kind} in column {use.column!r}, but found"
                f" {column[row].as_py()!r}; {remedies.get(use.kind, 'mend it')}, or use TRY_CAST to make such"
                " values null"
            )
        typed = typed.take(to_arrow(codes, codes != DROPPED))
        return typed.fill_null(string("")) if use.kind == TEXT and re.search("[=>] *''(?!')", self.sql) else typed

    def _conversion(self, kind: str) -> str:
        """SQL that gives null for text that is not of this kind. DuckDB's own casts are too lenient to rely on."""
        if kind == NUMBER:
            mark = re.escape(self.reading.decimal)
            # A double is exact to 15 digits, which a long id exceeds.
            target = "DECIMAL(38, 9)" if re.search(r"(?i)\d{16}|bigint|hugeint", str(self.reading.where)) else "DOUBLE"
            shape = rf"[+-]?(\d+{mark}?\d*|{mark}\d+)([eE][+-]?\d+)?"
            return f"CASE WHEN regexp_full_match(v, '{shape}') THEN TRY_CAST(replace(v, ',', '.') AS {target}) END"
        if kind == DATE:
            iso = f"CASE WHEN regexp_full_match(v, '{_ISO_DATE}') THEN TRY_CAST(v AS TIMESTAMP) END"
            given = self.reading.date_format
            return f"try_strptime(v, {_quoted(given)})" if given else iso
        return f"TRY_CAST(v AS {'TIME' if kind == TIME else 'BOOLEAN'})"


def condition_for(reading: Reading, header: Header) -> Condition:
    tree = json.loads(_parsed(str(reading.where)))
    typer = _Typer(header)
    typer.visit(tree["statements"][0]["node"]["select_list"][0], TRUTH)
    sql = _text_query(f"json_deserialize_sql({_quoted(json.dumps(tree))})")
    return Condition(sql, tuple(typer.uses), reading)


def _parsed(condition: str) -> str:
    if bare := re.search(r"\b\d{4}-\d\d-\d\d\b", re.sub(r"""'[^']*'|"[^"]*\"""", "", condition)):
        raise UsageError(f"in --where, {bare[0]} is a subtraction; put a date in single quotes")
    serialized = _text_query(f"json_serialize_sql({_quoted(f'SELECT ({condition}{chr(10)}) FROM t')})")
    tree = json.loads(serialized)
    if tree["error"] or len(tree["statements"]) > 1 or len(tree["statements"][0]["node"].get("select_list", [])) != 1:
        raise UsageError(
            f"--where is not one SQL condition ({tree.get('error_message', condition)}); put text in 'single quotes',"
            ' and a column name that has spaces or is an SQL word in "double quotes"'
        )
    return serialized


class _Typer:
    """Renames each mention of a column in a syntax tree, noting what its surroundings take it for."""

    def __init__(self, header: Header) -> None:
        self._header = header
        self.uses: list[_Use] = []

    def visit(self, node: Node, wanted: str, lenient: bool = False) -> None:
        name, children = _name(node), list(_children(node))
        if node["class"] in ("SUBQUERY", "STAR", "WINDOW"):
            raise UsageError("--where looks at one row at a time; drop the subquery, window or star")
        if column := self._column(node):
            node["column_names"] = [f"c{len(self.uses)}"]
            self.uses.append(_Use(column, wanted if self._is_text(column) else None, lenient))
            return
        if node["class"] == "CONSTANT" and wanted == DATE and re.fullmatch(_YEAR_LAST, _literal(node)):
            raise UsageError(f"write dates in --where year first, as in '2026-01-31', not {_literal(node)!r}")
        if node["class"] == "CASE":
            conditions = [check["when_expr"] for check in node["case_checks"]]
            for child in children:
                self.visit(child, TRUTH if any(child is each for each in conditions) else wanted)
            return
        if name.startswith("COMPARE_"):
            wanted = self._shared_kind(children, ordered=bool(re.search("LESS|GREATER|BETWEEN", name)))
        elif name.startswith("CONJUNCTION_") or name == "OPERATOR_NOT":
            wanted = TRUTH
        elif node["class"] == "CAST":
            wanted = self._kind(node) or TEXT
        elif name in ("+", "-") and DATE in map(self._kind_or_shape, children):
            wanted = DATE
        elif name not in _PASS_THROUGH:
            wanted = NUMBER if re.fullmatch(_ON_NUMBERS, name) else DATE if re.fullmatch(_ON_DATES, name) else TEXT
        for child in children:
            self.visit(child, wanted, node.get("try_cast", False))

    def _shared_kind(self, sides: list[Node], ordered: bool) -> str:
        kinds = [kind for kind in map(self._kind, sides) if kind]
        if kinds:
            return kinds[0]
        # Nothing says what these are. Order is the one thing that text would get wrong, so the data decides that.
        worded = any(not re.match(r"[+-]?\d", _literal(side)) for side in sides if side["class"] == "CONSTANT")
        shapes = [shape for shape in map(self._kind_or_shape, sides) if shape] if ordered and not worded else []
        return shapes[0] if shapes else TEXT

    def _kind(self, node: Node) -> str | None:
        """What an expression is known to be, unless that is text."""
        name = _name(node)
        if column := self._column(node):
            kind = stored_type(self._header.type_of(column))
            tests = {TIME: pa.types.is_time, DATE: pa.types.is_temporal, TRUTH: pa.types.is_boolean}
            return None if self._is_text(column) else next((k for k, test in tests.items() if test(kind)), NUMBER)
        if node["class"] == "COLUMN_REF" or re.fullmatch(_GIVE_DATES, name):
            return DATE
        if node["class"] == "CONSTANT":
            return _LITERALS.get(node["literal"]["kind"]) or (DATE if re.fullmatch(_ISO_DATE, _literal(node)) else None)
        if node["class"] == "CAST":
            target = node["type_expr"]["type_name"].lower()
            return next((kind for kind, names in _TYPES.items() if re.fullmatch(names, target)), None)
        if name in ("+", "-") and DATE in map(self._kind_or_shape, _children(node)):
            return DATE
        if name in _PASS_THROUGH:
            return next(filter(None, map(self._kind, _children(node))), None)
        return NUMBER if re.fullmatch(f"{_ON_NUMBERS}|{_GIVE_NUMBERS}", name) else None

    def _kind_or_shape(self, node: Node) -> str | None:
        """As `_kind`, but going by the first rows of a text column."""
        column = self._column(node)
        if not column or not self._is_text(column):
            return self._kind(node)
        values = encode(self._header.sample([column]).column(column))[1]
        return next((kind for kind, shape in _SHAPES.items() if 2 * matching(values, shape).sum() > len(values)), None)

    def _column(self, node: Node) -> str | None:
        if node["class"] != "COLUMN_REF" or node["column_names"][0].lower() in _KEYWORDS:
            return None
        return self._header.find(".".join(node["column_names"]), "--where, where text needs 'single quotes'")

    def _is_text(self, column: str) -> bool:
        kind = self._header.type_of(column)
        return is_text(kind) or pa.types.is_null(kind)


def _name(node: Node) -> str:
    return node["function_name"].lower() if "function_name" in node else node["type"]


def _literal(node: Node) -> str:
    return node["literal"].get("text", "")


def _children(node: Any) -> Iterator[Node]:
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, dict) and "class" in child:
            yield child
        elif isinstance(child, dict | list):
            yield from _children(child)


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@functools.cache
def _database() -> Any:
    closed = ("enable_external_access", "autoinstall_known_extensions", "autoload_known_extensions")
    return duckdb.connect(config={"threads": 1, **dict.fromkeys(closed, False)})


class _Stream:
    """A batch that DuckDB does not know for pyarrow's, or it would import pyarrow's datasets and pandas."""

    def __init__(self, batch: pa.RecordBatch) -> None:
        self.__arrow_c_stream__ = pa.Table.from_batches([batch]).__arrow_c_stream__
        self.__arrow_c_schema__ = batch.schema.__arrow_c_schema__


def _query(sql: str, batch: pa.RecordBatch) -> pa.Array:
    """The one column that a query of the table `t` gives."""
    try:
        with _database().cursor() as connection:
            connection.register("t", _Stream(batch))
            reader = connection.sql(sql).to_arrow_reader()
            return pa.concat_arrays([pa.nulls(0, reader.schema.types[0]), *(part.column(0) for part in reader)])
    except (duckdb.Error, OSError, pa.ArrowException) as error:
        raise InputError(
            f"--where failed; check the condition and --date-format ({str(error).splitlines()[0]})"
        ) from None


@functools.lru_cache(8)  # the files of a folder mostly ask the same
def _text_query(expression: str) -> str:
    return _query(f"SELECT {expression}::VARCHAR", batch_of(v=strings([""])))[0].as_py()
