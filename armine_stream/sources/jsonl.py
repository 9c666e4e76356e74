"""JSON Lines: an array on each line is a basket, and an object on each line is a row."""

import bisect
import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.json

from ..errors import InputError
from ..options import WHITE_SPACE, flag
from ..runtime.activity import skip
from ..storage.files import File
from .batches import first_rows
from .choosing import choose_layout
from .grid import Block
from .layouts import Attributes, ListColumn, OneHot
from .rows import Batch, Header, Rows
from .shaping import Input, Request
from .strays import Strays
from .text import Delimited, text_splits
from .tokens import NO_SEPARATOR

_COLUMN = "items"
_INTEGER_LISTS = re.compile(r"(?:[][(){},\s]|-?(?:0|[1-9]\d{0,17})\b|null|None)*+")


@dataclass(frozen=True)
class _Arrays:
    """Each line is one cell, for the list layout to take apart."""

    separator = WHITE_SPACE

    def rows(self, block: Block, constants: dict[str, str]) -> Rows:
        grid = Delimited(NO_SEPARATOR, {_COLUMN: 0}, Strays(), None).rows(block, constants)
        nulls = grid.holding(0, ["null"])
        skip("null lists", int(nulls.sum()))
        return grid.only(~nulls)


@dataclass(frozen=True)
class _Objects:
    separator = WHITE_SPACE

    schema: pa.Schema
    complete: bool  # whether a field outside the schema would have given items

    def rows(self, block: Block, constants: dict[str, str]) -> Rows:
        return Batch.of(block.origin, constants, _parse(block, self.schema, "error" if self.complete else "ignore"))


def open_jsonl(file: File, lines: list[str], request: Request) -> Input:
    reading, text = request.reading, "\n".join(lines) + "\n"
    form: _Arrays | _Objects
    if re.match(r'\s*\{\s*("(?:[^"\\]|\\.)*"\s*:|\n)', text):
        block = Block(text.encode(), 1, file.name)
        schema = pa.schema([(each.name, _as_written(each.type)) for each in _parse(block, None, "infer").schema])
        sample = first_rows(schema, [_parse(block, schema, "error")])
        header = Header(file.name, schema, lambda names: sample, file.partitions)
        layout = choose_layout(header, reading)
        decoder = request.decoder(layout, header)
        # A quantity that is whole in the first rows need not stay so.
        exact = () if isinstance(layout, OneHot) else layout.columns
        complete = isinstance(layout, OneHot | Attributes)
        fields = [
            each.with_type(pa.float64()) if each.type == pa.int64() and each.name not in exact else each
            for each in schema
            if complete or each.name in decoder.columns
        ]
        form = _Objects(pa.schema(fields), complete)
    else:
        for name, value in reading.given().items():
            if name in ("column", "item_sep", "header", "ignore") or (name == "layout" and value != "baskets"):
                raise InputError(f"each line of {file.name} is a list, so it has no columns; drop {flag(name)}")
        empty = first_rows(pa.schema([]), [])
        header = Header(file.name, empty.schema, lambda names: empty, file.partitions)
        numbered = _INTEGER_LISTS.fullmatch(text) and re.search(r"\d", text)
        blank = not numbered and _INTEGER_LISTS.fullmatch(text) and request.precedent
        item_type = blank.layout.item_type if blank else pa.int64() if numbered else pa.string()
        layout = ListColumn((_COLUMN,), "a list on each line", item_type=item_type)
        form, decoder = _Arrays(), request.decoder(layout, header)
    splits = text_splits(file, form, 0, header.constants, decoder, request)
    return Input(file.name, "JSON Lines", layout, splits, once=bool(file.pipe))


def _parse(block: Block, schema: pa.Schema | None, unexpected: str) -> pa.RecordBatch:
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1)
    parsing = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior=unexpected)

    def fails(end: int) -> bool:
        try:
            pyarrow.json.read_json(pa.BufferReader(block.data[: end + 1]), reading, parsing)
        except pa.ArrowException:
            return True
        return False

    try:
        table = pyarrow.json.read_json(pa.BufferReader(block.data), reading, parsing)
    except pa.ArrowException as error:
        # Arrow does not always say where, so find the shortest run of lines that fails.
        ends = [line.start() for line in re.finditer(b"\n", block.data)]
        place = block.locate(ends[bisect.bisect_left(ends, True, hi=len(ends) - 1, key=fails)])
        raise InputError(
            f"{place} is not a JSON object with the fields and types of the file's first lines; write one such object"
            f" on each line ({str(error).partition(' in row ')[0]})"
        ) from None
    return next(iter(table.combine_chunks().to_batches()), None) or first_rows(table.schema, [])


def _as_written(kind: pa.DataType) -> pa.DataType:
    """Arrow takes text that looks like a date for one, and a field with no value yet is likeliest to be text."""
    if pa.types.is_list(kind):
        return pa.list_(_as_written(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) or pa.types.is_null(kind) else kind
