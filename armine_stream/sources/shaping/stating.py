"""Layouts from the names of their columns, checked against a header and put into words."""

import re
from collections.abc import Callable, Iterable, Sequence

import pyarrow as pa

from ...errors import InputError
from ..rows import Header
from ..values import common_type, is_list, is_text, item_type_of
from .layouts import Attributes, Lines, ListColumn, Long, OneHot, Record
from .written import LIST_CELL

FirstCells = Callable[[str], list[str]]  # of a column, as text
_PLAINLY_R = re.compile(r'(?s)c\((".*"|.*, .*)\)|(character|integer|numeric)\(0\)')
_PADDED_INTEGER = re.compile(r"-?\d+(\.0)?")


def kept_columns(header: Header, ignore: Iterable[str]) -> list[str]:
    """The stored columns but those that are ignored, set aside or only number the rows."""
    left_out = {*(header.find(name, "--ignore") for name in ignore), *header.index, *header.aside}
    return [name for name in header.schema.names if name not in left_out]


def lines(header: Header, ignore: Iterable[str], rows: list[list[str]], headed: bool) -> Lines:
    """Lines of items, given the first of them."""
    kept = set(kept_columns(header, ignore))
    ignored = tuple(place for place, name in enumerate(header.schema.names) if name not in kept)
    words = "a basket on each line" + (", below a header" if headed else "")
    return Lines((), words, ignored, _were_padded(rows, ignored))


def long(header: Header, basket: Iterable[str], item: str, label: str | None) -> Long:
    """The long layout with the columns that these names mean."""
    keys = [header.find(name, "--basket") for name in basket]
    item = header.find(item, "--item")
    labels = [header.find(label, "--label")] if label else []
    if item in keys:
        raise InputError(f"column {item!r} is given as both --basket and --item; name two different columns")
    types = _item_types(header, [*keys, item, *labels])
    words = f"a long table with baskets by {' and '.join(keys)} and items from {item}"
    words += "".join(f", named by {label}" for label in labels)
    return Long((*keys, item, *labels), words, tuple(types[: len(keys)]), item_type=types[len(keys)])


def list_column(header: Header, name: str, item_sep: str | None, first_cells: FirstCells) -> ListColumn:
    """The layout for a column of lists, of written lists, or of items joined by `item_sep`."""
    kind, holder = header.type_of(name), f"column {name!r} of {header.origin}"
    if is_list(kind):
        if item_sep:
            raise InputError(f"{holder} holds lists already; drop --item-sep")
        return ListColumn((name,), f"lists in column {name}", item_type=item_type_of(kind.value_type, holder))
    if pa.types.is_null(kind):
        return ListColumn((name,), f"lists in column {name}", item_type=kind)
    if not is_text(kind):
        raise InputError(
            f"{holder} holds {kind}, not lists or text; if each row is one item, give --basket COLUMN --item COLUMN"
        )
    cells = [cell for cell in first_cells(name) if cell]
    if not item_sep:
        from_r = _are_from_r(cells)
        return ListColumn((name,), f"{'R vectors' if from_r else 'JSON arrays'} in column {name}", from_r=from_r)
    if are_lists(cells):
        raise InputError(f"{holder} holds lists in brackets, which are read as they are; drop --item-sep")
    return ListColumn((name,), f"items separated by {item_sep!r} in column {name}", item_sep)


def are_lists(cells: list[str]) -> bool:
    """Whether some filled cells are lists as a program writes them."""
    return bool(cells) and (all(re.fullmatch(LIST_CELL, cell) for cell in cells) or _are_from_r(cells))


def one_hot(header: Header, columns: Sequence[str]) -> OneHot:
    _item_types(header, columns)
    return OneHot(tuple(columns), f"a one-hot table of {len(columns)} items{_index_note(header)}")


def table(header: Header, columns: Sequence[str], ignore: Iterable[str]) -> Attributes:
    """These columns as attributes, with any that folders give."""
    ignored = {*(header.find(name, "--ignore") for name in ignore), *header.aside}
    columns = [*columns, *(name for name in header.constants if name not in ignored)]
    _item_types(header, columns)
    return Attributes(tuple(columns), f"a table of {len(columns)} attributes{_index_note(header)}")


def record(header: Header, columns: Sequence[str], first_cells: FirstCells) -> Record:
    """Typed cells as items. Floats that are whole are integers, if other columns are or they have gaps."""
    types = dict(zip(columns, _item_types(header, columns), strict=True))
    floats = [name for name, kind in types.items() if pa.types.is_floating(kind)]
    cells = {cell for name in floats[:50] for cell in first_cells(name)}
    padded = "" in cells or any(map(pa.types.is_integer, types.values()))
    if padded and all(float(cell).is_integer() for cell in cells if cell):
        types |= dict.fromkeys(floats, pa.int64())
    words = f"a basket in each row of {len(columns)} columns{_index_note(header)}"
    return Record(tuple(columns), words, item_type=common_type(types.items(), "cells"))


def _were_padded(rows: list[list[str]], ignored: Sequence[int]) -> bool:
    """Whether the cells are integers, of which some columns have all theirs as 7.0, and others as 7."""
    if not any(row[-1].endswith(".0") for row in rows if row):
        return False
    cells = [(at, _PADDED_INTEGER.fullmatch(c)) for row in rows for at, c in enumerate(row) if c and at not in ignored]
    spellings = {(place, bool(match[1])) for place, match in cells if match}
    steady = len(spellings) == len({place for place, _ in spellings})
    return all(match for _, match in cells) and steady and len({floated for _, floated in spellings}) == 2


def _are_from_r(cells: list[str]) -> bool:
    return any(map(_PLAINLY_R.fullmatch, cells))


def _item_types(header: Header, names: Sequence[str]) -> list[pa.DataType]:
    """The type of the items that each column would give. A wide table has few types, and each is judged once."""
    kinds = {name: header.type_of(name) for name in names}
    examples = {kind: name for name, kind in reversed(kinds.items())}
    judged = {kind: item_type_of(kind, f"column {name!r} of {header.origin}") for kind, name in examples.items()}
    return [judged[kinds[name]] for name in names]


def _index_note(header: Header) -> str:
    index = [name or "the unnamed first column" for name in header.index]
    return f", ignoring the row index ({', '.join(index)})" if index else ""
