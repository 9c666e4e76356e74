"""JSON Lines: an array on each line is a basket, and an object on each line is a row."""

import bisect
import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ...errors import InputError
from ...options import WHITE_SPACE
from ...runtime.activity import skip
from ...runtime.workers import Split
from ...storage.files import File
from ..paths import Wanted, pruned
from ..plan import Dialect, Plan
from ..rows import Batch, Header, Rows
from ..shaping.decoding import Decoder
from ..shaping.layouts import Attributes, ListColumn, OneHot
from ..text.blocks import Block
from ..text.records import Delimited
from ..text.tokens import NO_SEPARATOR
from .batches import SAMPLE_ROWS, first_rows
from .container import Container, Request
from .delimited import text_split

_COLUMN = "items"
_INTEGER_LISTS = re.compile(r"(?:[][(){},\s]|-?(?:0|[1-9]\d{0,17})\b|null|None)*+")
_HUGE_INTEGER = re.compile(rb'"([^"]*)"\s*:[\s[]*-?\d{20,}')
_LONG_NUMBER = 2**40  # a column that has such numbers holds ids, which must stay exact


def open_jsonl(file: File, lines: list[str], request: Request) -> Container:
    """The container for a file with these first lines."""
    text = "\n".join(lines) + "\n"
    objects = re.match(r'\s*\{\s*("(?:[^"\\]|\\.)*"\s*:|\n)', text)
    return _ObjectLines(file, text, request) if objects else _ArrayLines(file, text, request)


@dataclass(frozen=True)
class _Arrays:
    """Reads each line as one cell, for the list layout to take apart."""

    separator = WHITE_SPACE

    constants: dict[str, str]

    def rows(self, block: Block) -> Rows:
        grid = Delimited(NO_SEPARATOR, {_COLUMN: 0}, self.constants).rows(block)
        nulls = grid.holding(0, ["null"])
        skip("null lists", int(nulls.sum()))
        return grid.only(~nulls)


@dataclass(frozen=True)
class _Objects:
    separator = WHITE_SPACE

    constants: dict[str, str]
    schema: pa.Schema
    wanted: Wanted
    complete: bool  # whether a field outside the schema would have given items

    def rows(self, block: Block) -> Rows:
        batch = _parse(block, self.schema, "error" if self.complete else "ignore")
        return Batch.of(block.origin, self.constants, self.wanted(batch))


class _JsonLines(Container):
    kind = "JSON Lines"

    def __init__(self, file: File, request: Request, header: Header) -> None:
        self.name, self.once = file.name, bool(file.pipe)
        self._file, self._request, self._header = file, request, header

    def header(self, dialect: Dialect | None) -> Header:
        return self._header

    def _splits(self, reader: _Arrays | _Objects, decoder: Decoder) -> list[Split]:
        request = self._request
        split = text_split(self._file, request, reader, decoder, request.reading.skip or 0)
        return list(split.cut(4 * request.workers) if request.remote else [split])


class _ArrayLines(_JsonLines):
    def __init__(self, file: File, text: str, request: Request) -> None:
        block = Block("".join(f"{line}\n" for line in text.split("\n")[:SAMPLE_ROWS]).encode(), 1, file.name)
        schema = pa.schema({_COLUMN: pa.string()})
        header = Header(file.name, schema, lambda names: _Arrays({}).rows(block), file.partitions)
        super().__init__(file, request, header)
        item_type = pa.string()
        if _INTEGER_LISTS.fullmatch(text):
            item_type = pa.int64() if re.search(r"\d", text) else request.item_type or item_type
        self.lists = ListColumn((_COLUMN,), "a list on each line", item_type=item_type)

    def splits(self, plan: Plan, decoder: Decoder) -> list[Split]:
        return self._splits(_Arrays(self._header.constants), decoder)


class _ObjectLines(_JsonLines):
    def __init__(self, file: File, text: str, request: Request) -> None:
        block = Block(text.encode(), 1, file.name)
        inferred = _parse(block, None, "infer")
        schema = pa.schema([(name, _as_written(inferred[name])) for name in inferred.schema.names])
        self._sample = _parse(block, schema, "error")
        sample = Batch.of(file.name, {}, first_rows(schema, [self._sample]))
        super().__init__(file, request, Header(file.name, schema, lambda names: sample, file.partitions, written=True))

    def splits(self, plan: Plan, decoder: Decoder) -> list[Split]:
        # A quantity that is whole in the first rows need not stay so.
        exact: tuple[str, ...] = () if isinstance(plan.layout, OneHot) else decoder.layout.columns
        exact += tuple(decoder.carrier.by)
        complete = isinstance(plan.layout, OneHot | Attributes)
        wanted, fields = self._header.wanted(decoder.columns), []
        for each in self._header.schema:
            if complete or each.name in wanted.whole:
                fields.append(
                    each.with_type(pa.float64()) if each.name not in exact and self._is_quantity(each) else each
                )
            elif steps := [path.steps for path in wanted.paths.values() if path.column == each.name]:
                fields.append(each.with_type(pruned(each.type, steps)))
        return self._splits(_Objects(self._header.constants, pa.schema(fields), wanted, complete), decoder)

    def _is_quantity(self, field: pa.Field) -> bool:
        return field.type == pa.int64() and _largest(self._sample[field.name]) < _LONG_NUMBER


def _parse(block: Block, schema: pa.Schema | None, unexpected: str) -> pa.RecordBatch:
    """A block's objects as one batch. Raises with the line of the first that does not fit."""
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
        if "BIGINT" in str(error) and (huge := _HUGE_INTEGER.search(block.data)):
            raise InputError(
                f"{block.locate(huge.start())}: field {huge[1].decode()!r} has an integer past 64 bits; write it as a"
                " JSON string"
            ) from None
        # Arrow does not always say where, so find the shortest run of lines that fails.
        ends = [line.start() for line in re.finditer(b"\n", block.data)]
        place = block.locate(ends[bisect.bisect_left(ends, True, hi=len(ends) - 1, key=fails)])
        raise InputError(
            f"{place} is not a JSON object with the fields and types of the file's first lines; write one such object"
            f" on each line ({str(error).partition(' in row ')[0]})"
        ) from None
    return next(iter(table.combine_chunks().to_batches()), None) or first_rows(table.schema, [])


def _as_written(column: pa.Array) -> pa.DataType:
    """The type to read a field in. Arrow takes text like a date for one, and integers past 63 bits for doubles."""
    if pa.types.is_list(column.type):
        return pa.list_(_as_written(column.flatten()))
    if pa.types.is_struct(column.type):
        return pa.struct(zip(column.type.names, map(_as_written, column.flatten()), strict=True))
    if pa.types.is_floating(column.type) and 2**63 <= _largest(column) < 10**38:
        return pa.decimal128(38, 0)
    # A field with no value yet is likeliest to be text.
    return pa.string() if pa.types.is_timestamp(column.type) or pa.types.is_null(column.type) else column.type


def _largest(numbers: pa.Array) -> float:
    return pc.max(pc.abs(numbers)).as_py() or 0
