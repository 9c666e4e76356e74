"""DuckDB as a parser and as a calculator for one batch at a time. It can reach no file and no network."""

import functools
import json
from collections.abc import Iterator
from typing import Any

import duckdb
import pyarrow as pa

from ....base.arrays import batch_of, strings

Node = dict[str, Any]  # of DuckDB's syntax tree
UTC = "UTC"


class Rejected(Exception):
    """SQL that DuckDB cannot parse, bind or run. The message is its reason."""


def parse(expression: str) -> Node:
    """The syntax tree of one expression."""
    tree = json.loads(_serialized(f"SELECT ({expression}\n)"))
    if tree["error"] or len(tree["statements"]) > 1 or len(tree["statements"][0]["node"].get("select_list", [])) != 1:
        raise Rejected(tree.get("error_message", expression))
    return tree["statements"][0]["node"]["select_list"][0]


def unparse(node: Node) -> str:
    """The SQL of a syntax tree."""
    tree = json.loads(_serialized("SELECT 1"))
    tree["statements"][0]["node"]["select_list"] = [node]
    return _text_of(f"json_deserialize_sql({quoted(json.dumps(tree))})").removeprefix("SELECT ")


def rewrite(node: Node, expression: str) -> None:
    """Puts another expression in the node's place."""
    node.clear()
    node.update(parse(expression))


def children(node: Any) -> Iterator[Node]:
    """The expressions directly inside one."""
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, dict) and "class" in child:
            yield child
        elif isinstance(child, dict | list):
            yield from children(child)


def walk(node: Node) -> Iterator[Node]:
    """The node and all those inside it, inner ones first."""
    for child in children(node):
        yield from walk(child)
    yield node


def name_of(node: Node) -> str:
    """A function's name in lower case, or the kind of any other node."""
    return node["function_name"].lower() if "function_name" in node else node["type"]


def text_in(node: Node) -> str | None:
    """The text of a literal in quotes, or None for any other node."""
    return node["literal"]["text"] if node["class"] == "CONSTANT" and node["literal"]["kind"] == "STRING" else None


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def evaluate(expression: str, batch: pa.RecordBatch, zone: str = UTC) -> pa.Array:
    """The expression's value in each row. Times without an offset are in `zone`."""
    # Arrow has no integers beyond 64 bits, so they come as decimals.
    wide = [f"{each.name}::HUGEINT AS {each.name}" for each in batch.schema if each.type == pa.decimal128(38, 0)]
    rows = f"(SELECT * REPLACE ({', '.join(wide)}) FROM t)" if wide else "t"
    try:
        with _database().cursor() as connection:
            if zone != UTC:
                connection.execute(f"SET TimeZone = {quoted('GMT' + zone if zone[0] in '+-' else zone)}")
            connection.register("t", _Stream(batch))
            reader = connection.sql(f"SELECT {expression} FROM {rows}").to_arrow_reader()
            return pa.concat_arrays([pa.nulls(0, reader.schema.types[0]), *(part.column(0) for part in reader)])
    except (duckdb.Error, OSError, pa.ArrowException) as error:
        raise Rejected(str(error).splitlines()[0]) from None


@functools.cache
def volatile_functions() -> list[str]:
    """The names of the functions that may give another value each time."""
    names = "SELECT string_agg(function_name, ' ') FROM duckdb_functions() WHERE stability = 'VOLATILE'"
    return [name for name in _text_of(f"({names})").split() if name != "error"]


def _serialized(query: str) -> str:
    return _text_of(f"json_serialize_sql({quoted(query)})")


@functools.lru_cache(64)
def _text_of(expression: str) -> str:
    return evaluate(f"{expression}::VARCHAR", batch_of(v=strings([""])))[0].as_py()


@functools.cache
def _database() -> Any:
    closed = ("enable_external_access", "autoinstall_known_extensions", "autoload_known_extensions")
    database = duckdb.connect(config={"threads": 1, **dict.fromkeys(closed, False)})
    database.execute(f"SET GLOBAL TimeZone = '{UTC}'; SET GLOBAL Calendar = 'gregorian'")  # not the machine's
    return database


class _Stream:
    """A batch that DuckDB does not know for pyarrow's, or it would import pyarrow's datasets and pandas."""

    def __init__(self, batch: pa.RecordBatch) -> None:
        self.__arrow_c_stream__ = pa.Table.from_batches([batch]).__arrow_c_stream__
        self.__arrow_c_schema__ = batch.schema.__arrow_c_schema__
