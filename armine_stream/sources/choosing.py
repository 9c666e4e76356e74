"""Which layout a table with named columns has: the one asked for, the one that is plain, or none."""

import re
import shlex
from collections.abc import Iterable, Sequence

import pyarrow as pa

from ..errors import InputError
from ..options import Reading
from .layouts import Attributes, Layout, ListColumn, Long, OneHot, Record, matching
from .rows import Header, listed
from .strays import TOTALS
from .values import common_type, encode, is_list, is_text, item_type_of, plain, stored_type

BINARY_CELL = r"true|false|[01]([.,]0*)?"
LIST_CELL = r"(?s:\[.*\]|\{.*\})"
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(t?id|no|nr|num|number|key|index)|^(order|invoice|transaction|basket|receipt)(id|no)?)\.?$"
    r"|[a-z](ID|Id|No)$"
)
_ITEM_NAME = re.compile(r"item|product|sku|stock|article|description", re.IGNORECASE)
_ITEMSET_COLUMNS = {"items", "length", "count", "support"}


class Ambiguous(InputError):
    """Input that could be read in several ways."""

    def __init__(self, problem: str, ways: Sequence[tuple[Sequence[str], str]] = ()) -> None:
        flags = [shlex.join(words) for words, _ in ways]
        width = max(map(len, flags), default=0)
        lines = [f"\n  {each:{width}}   {meaning}" for each, (_, meaning) in zip(flags, ways, strict=True)]
        super().__init__(problem + ("; run the same command with one of these:" if ways else "") + "".join(lines))


def choose_layout(header: Header, reading: Reading) -> Layout:
    ignored = [header.find(name, "--ignore") for name in reading.ignore]
    if reading.layout == "long":
        return _long(header, reading)
    if reading.column:
        return _list_column(header, header.find(reading.column, "--column"), reading.item_sep)
    left_out = {*ignored, *header.index}
    names = [name for name in header.schema.names if name not in left_out]
    types = [stored_type(header.type_of(name)) for name in names]
    if not names:
        raise InputError(f"{header.origin} has no column left to take items from; its columns: {listed(header.names)}")
    if not reading.layout and _ITEMSET_COLUMNS.issubset(names):
        raise InputError(
            f"{header.origin} holds mined itemsets, not baskets; `rules` takes them as `mine` returned them or saved"
            " them as Parquet, and --column items would read each as a basket"
        )
    index = [name or "the unnamed first column" for name in header.index]
    note = f", ignoring the row index ({', '.join(index)})" if index else ""
    if reading.layout == "table":
        names += [name for name in header.constants if name not in left_out]
        _item_types(header, names)
        return Attributes(tuple(names), f"a table of {len(names)} attributes{note}")
    if reading.layout != "onehot":
        lists = [name for name, kind in zip(names, types, strict=True) if is_list(kind)]
        texts = [name for name, kind in zip(names, types, strict=True) if is_text(kind)]
        lists = lists or (texts if reading.item_sep else _all_cells(header, texts, LIST_CELL, empty=False))
        if len(lists) > 1:
            ways = [(["--column", name], "each cell there is a basket") for name in lists[:10]]
            raise Ambiguous(f"{header.origin} has several columns that could hold the lists of items", ways)
        # The lists may be a mere attribute of a long table, such as each product's tags.
        rivals = [name for name in names if _ITEM_NAME.search(name)] if len(names) > 2 and not reading.layout else []
        if lists and rivals and lists[0] not in rivals:
            raise undecided(header, names, lists)
        if lists:
            return _list_column(header, lists[0], reading.item_sep)
    item_types = _item_types(header, names)
    if reading.layout == "baskets":
        item_type = common_type(zip(names, item_types, strict=True), "cells")
        return Record(tuple(names), f"a basket in each row of {len(names)} columns{note}", item_type=item_type)
    unsure = [name for name, kind in zip(names, types, strict=True) if not pa.types.is_boolean(kind)]
    if unsure and _is_id(header, unsure[0]):
        others = unsure[1:]
        if reading.layout or (len(names) > 1 and _all_cells(header, others, BINARY_CELL) == others):
            ways = [(["--layout", "onehot", "--ignore", unsure[0]], "every other column is an item")]
            raise Ambiguous(f"column {unsure[0]!r} of {header.origin} looks like an id, not a one-hot item", ways)
    if not reading.layout and (reading.no_header or _all_cells(header, unsure, BINARY_CELL) != unsure):
        raise undecided(header, names)
    if unsure and unsure[-1] in TOTALS and _adds_up(header, unsure):
        ways = [(["--layout", "onehot", "--ignore", unsure[-1]], "every other column is an item")]
        raise Ambiguous(f"column {unsure[-1]!r} of {header.origin} is the sum of the others, not a one-hot item", ways)
    return OneHot(tuple(names), f"a one-hot table of {len(names)} items{note}")


def undecided(header: Header, names: Sequence[str], lists: Sequence[str] = ()) -> Ambiguous:
    """The ways to read a rectangle, with its likeliest columns filled in."""
    key = next(filter(_ID_NAME.search, [*names, *header.index]), names[0])
    others = [name for name in names if name != key]
    ways = [(["--column", name], "each cell there is a basket") for name in lists]
    if others:
        item = next(filter(_ITEM_NAME.search, others), others[0])
        ways.append((["--basket", key, "--item", item], "each row is one item of a basket (--layout long)"))
    texts = [name for name in names[:20] if name not in lists and is_text(header.type_of(name))]
    sample = header.sample(texts)
    for name in texts:
        cells = plain(sample.column(name))
        for separator in ",;|":
            if matching(cells, f".*[{separator}].*").sum() * 2 > len(cells):
                headless = header.text and separator in name  # the name is a basket like the others
                column = (
                    ["--no-header", "--column", str(header.names.index(name) + 1)] if headless else ["--column", name]
                )
                ways.append(([*column, "--item-sep", separator], "each cell there is a basket"))
    ways.append((["--layout", "table"], "each row is a record, whose items are column=value"))
    ways.append((["--layout", "onehot"], "each column is an item, present where it is true or not 0"))
    ways.append((["--layout", "baskets"], "each cell is an item (--ignore COLUMN drops an id)"))
    if header.text:
        ways.append((["--layout", "baskets", "--header"], "the same, below a line of column names"))
    start = "its first line is" if header.text else "its columns are"
    advice = " (add --no-header if that is data)" if header.text else ""
    return Ambiguous(f"cannot tell how {header.origin} holds its baskets: {start} {listed(names, 12)}{advice}", ways)


def _long(header: Header, reading: Reading) -> Long:
    keys = [header.find(name, "--basket") for name in reading.basket]
    item = header.find(str(reading.item), "--item")
    labels = [header.find(reading.label, "--label")] if reading.label else []
    if item in keys:
        raise InputError(f"column {item!r} is given as both --basket and --item; name two different columns")
    types = _item_types(header, [*keys, item, *labels])
    words = f"a long table with baskets by {' and '.join(keys)} and items from {item}"
    words += "".join(f", named by {label}" for label in labels)
    return Long((*keys, item, *labels), words, tuple(types[: len(keys)]), item_type=types[len(keys)])


def _list_column(header: Header, name: str, item_sep: str | None) -> ListColumn:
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
    if not item_sep:
        return ListColumn((name,), f"JSON arrays in column {name}")
    if _all_cells(header, [name], LIST_CELL, empty=False):
        raise InputError(f"{holder} holds lists in brackets, which are read as they are; drop --item-sep")
    return ListColumn((name,), f"items separated by {item_sep!r} in column {name}", item_sep)


def _item_types(header: Header, names: Iterable[str]) -> list[pa.DataType]:
    return [item_type_of(header.type_of(name), f"column {name!r} of {header.origin}") for name in names]


def _all_cells(header: Header, names: list[str], pattern: str, empty: bool = True) -> list[str]:
    """The columns whose first filled cells all match. `empty` says whether a column with none does."""
    if not names:
        return []
    sample, found = header.sample(names), []
    for name in names:
        cells = plain(sample.column(name)).drop_null()
        if (len(cells) or empty) and cells.type != pa.binary() and matching(cells.cast(pa.string()), pattern).all():
            found.append(name)
    return found


def _adds_up(header: Header, names: list[str]) -> bool:
    """Whether the last of these columns is the sum of the others, and more than a copy of one."""
    sample = header.sample(names)
    try:
        *others, last = (plain(sample.column(name)).cast(pa.float64()).to_pylist() for name in names)
    except pa.ArrowException:
        return False
    sums = [sum(filter(None, row)) for row in zip(*others, strict=True)]
    return sums == [each or 0 for each in last] and last not in others and max(sums, default=0) > 1


def _is_id(header: Header, name: str) -> bool:
    """Whether no value repeats, and the name or the number of rows rules out chance."""
    codes = encode(header.sample([name]).column(name))[0]
    return len(set(codes.tolist())) == len(codes) and (len(codes) >= 20 or bool(_ID_NAME.search(name.strip())))
