"""The plans that an input's first rows allow, each with the options that would state it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ...base.arrays import to_arrow
from ...errors import InputError
from ...options import WHITE_SPACE, Reading, flag
from ..plan import SEPARATORS, Plan
from ..rows import listed
from ..shaping import stating
from ..shaping.layouts import Layout, ListColumn, ListOfMarks
from ..shaping.marks import BINARY, Marks
from ..text.tokens import NO_SEPARATOR
from ..text.totals import TOTALS
from ..values import encode, is_list, is_text, matching, stored_type
from . import names
from .cells import is_binary, is_list_cell, is_number
from .sample import Baskets, Sample

_COLUMNS_SEARCHED = 50  # for lists, keys and items
_ITEMSET_COLUMNS = {"items", "length", "count", "support"}


@dataclass(frozen=True)
class Proposal:
    sample: Sample
    layout: Layout
    reading: Reading  # what the user stated
    options: dict[str, Any]  # what states the layout
    plain: bool  # whether this layout may be taken without being named
    rarity: float = 0  # of its separator

    @property
    def plan(self) -> Plan:
        return self.sample.plan(self.layout)

    @property
    def baskets(self) -> Baskets:
        return self.sample.baskets(self.layout)

    @property
    def stated(self) -> bool:
        """Whether the layout was named, by an option or by the file's ending."""
        return bool(self.reading.layout) or self.sample.is_fimi

    @property
    def guesses_words(self) -> bool:
        """Whether it cuts text at white space, though neither an option nor its name nor its numbers say so."""
        text, dialect = self.sample.text, self.sample.dialect
        spaced = text is not None and dialect is not None and dialect.separator == WHITE_SPACE and not text.numeric
        return spaced and not (self.reading.sep or self.sample.is_fimi)


def in_lines(sample: Sample, reading: Reading) -> Iterator[Proposal]:
    """Each line of text as a basket: whole, and without any columns that seem to be fields."""
    if reading.item_sep:
        raise InputError(
            f"--item-sep needs --column to say which cells of {sample.header.origin} it splits; if each line is a"
            " basket, give --sep instead"
        )
    fields = sample.fields(stated=bool(reading.layout) or sample.is_fimi)
    for more in _with_and_without([name for name in fields if name not in (*reading.ignore, *sample.header.aside)]):
        layout = stating.lines(sample.header, (*reading.ignore, *more), sample.rows, headed=_is_headed(sample))
        yield Proposal(sample, layout, reading, _ignoring({"layout": "baskets"}, reading, more), plain=not more)


def in_columns(sample: Sample, reading: Reading) -> Iterator[Proposal]:
    """The layouts that read columns: the one that is stated, or all that fit. Raises if the stated one cannot."""
    header = sample.header
    if sample.container.lists:
        yield from _in_plain_lists(sample, reading, sample.container.lists)
        return
    columns = stating.kept_columns(header, reading.ignore)
    if reading.layout == "long":
        yield Proposal(
            sample, stating.long(header, reading.basket, str(reading.item), reading.label), reading, {}, True
        )
        return
    if not columns and not reading.column:
        raise InputError(f"{header.origin} has no column left to take items from; its columns: {listed(header.names)}")
    if not reading.layout and _ITEMSET_COLUMNS.issubset(columns):
        raise MinedAlready(
            f"{header.origin} holds mined itemsets, not baskets; `rules` takes them as `mine` returned them or saved"
            " them as Parquet, and --column items would read each as a basket"
        )
    single = set(sample.single_valued)
    lists = [header.find(reading.column, "--column")] if reading.column else _list_columns(sample, reading, columns)
    others = [name for name in columns if name in single and name not in lists]
    if reading.layout != "table":
        yield from (each for name in lists[:10] for each in _in_list_column(sample, reading, name))
    undivided = sample.dialect is not None and sample.dialect.separator == NO_SEPARATOR
    if reading.column or undivided or (lists and reading.layout in ("baskets", "onehot") and not header.text):
        return
    whole = reading.layout or single.issuperset(columns)  # a stated layout reports the columns that it cannot read
    if reading.layout == "onehot" or (whole and not reading.layout and not lists):
        yield from _one_hot(sample, reading, columns)
    if reading.layout == "table" or (whole and not reading.layout):
        yield Proposal(sample, stating.table(header, columns, reading.ignore), reading, {"layout": "table"}, False)
    if reading.layout == "baskets" and not header.text and not reading.item_sep:
        yield Proposal(sample, stating.record(header, columns, sample.column), reading, {}, True)
    if not reading.layout or (reading.layout == "baskets" and header.text and not reading.sep):
        yield from _in_joined_cells(sample, reading, others)
    if not reading.layout:
        yield from _in_records(sample, reading, others) if whole and not header.text and not lists else ()
        yield from _long(sample, reading, [name for name in columns if name in single], lists)


class MinedAlready(InputError):
    """A table of itemsets, which no layout should be offered for."""


def _in_plain_lists(sample: Sample, reading: Reading, lists: ListColumn) -> Iterator[Proposal]:
    """For a container whose rows are lists, and nothing else."""
    allowed = {"layout": (lists.name, "onehot"), "ignore": [reading.ignore] * (lists.name == "onehot")}
    for name, value in reading.given().items():
        if name in ("layout", "column", "item_sep", "header", "ignore") and value not in allowed.get(name, ()):
            raise InputError(f"{sample.header.origin} holds {lists.words}; drop {flag(name)}")
    if lists.name == "onehot":
        yield Proposal(sample, lists, reading, {}, True)
    else:
        yield from _lists_or_marks(sample, reading, lists, {})


def _list_columns(sample: Sample, reading: Reading, columns: list[str]) -> list[str]:
    """The columns and paths that are typed as lists, or else the columns whose text looks like lists."""
    header = sample.header
    paths = {name: path.column for name, path in header.paths.items() if path.column in columns}
    ends = [name for name in columns if name not in paths.values()] + list(paths)
    if typed := [name for name in ends if is_list(stored_type(header.type_of(name)))]:
        return typed
    texts = [name for name in columns[:_COLUMNS_SEARCHED] if is_text(header.type_of(name))]
    if reading.item_sep:
        return [] if header.text else texts
    return [name for name in texts if stating.are_lists([cell for cell in sample.column(name) if cell])]


def _in_list_column(sample: Sample, reading: Reading, name: str) -> Iterator[Proposal]:
    layout = stating.list_column(sample.header, name, reading.item_sep, sample.column)
    several = len(sample.header.schema.names) > 1 or sample.header.text or name in sample.header.paths
    for each in _lists_or_marks(sample, reading, layout, {"column": name} if several else {}):
        yield replace(each, plain=False) if name in sample.header.paths and not reading.column else each


def _lists_or_marks(sample: Sample, reading: Reading, lists: ListColumn, options: dict[str, Any]) -> Iterator[Proposal]:
    """The lists as baskets, and as one-hot rows if they may be those."""
    if reading.layout != "onehot":
        yield Proposal(sample, lists, reading, options or {"layout": "baskets"}, True)
    if reading.layout == "onehot" or (not reading.layout and are_one_hot_lists(sample, lists)):
        marks = ListOfMarks(lists.columns, "lists of one-hot marks, whose items are their places")
        yield Proposal(sample, marks, reading, {"layout": "onehot", **options}, False)


def are_one_hot_lists(sample: Sample, lists: ListColumn) -> bool:
    """Whether the lists are all as long, and hold only 0s and 1s or the like."""
    name, kind = lists.columns[0], lists.item_type
    if is_list(stored_type(sample.header.type_of(name))) and (is_text(kind) or not sample.header.may_be_marks(name)):
        return False
    try:
        baskets = sample.baskets(lists)
    except InputError:
        return False
    lengths = set(map(len, baskets))
    return len(lengths) == 1 and min(lengths) > 1 and all(map(is_binary, set(itertools.chain(*baskets))))


def _in_joined_cells(sample: Sample, reading: Reading, columns: list[str]) -> Iterator[Proposal]:
    """Each column whose cells are often items joined by a separator."""
    for name in (name for name in columns[:20] if is_text(sample.header.type_of(name))):
        cells = [cell for cell in sample.column(name) if cell]
        spaced, text = not reading.layout and (len(columns) <= 2 or names.is_item(name)), "".join(cells)
        for separator in (mark for mark in [*SEPARATORS, *[WHITE_SPACE] * spaced] if mark in text):
            joined = [cell for cell in cells if separator in cell and not is_list_cell(cell)]
            if 3 * len(joined) > len(cells) and (separator != "," or not all(map(_is_decimal, joined))):
                layout = stating.list_column(sample.header, name, separator, sample.column)
                yield Proposal(sample, layout, reading, {"column": name, "item_sep": separator}, False)


def _is_decimal(cell: str) -> bool:
    return cell.count(",") == 1 and len(cell.partition(",")[2]) <= 2 and bool(is_number(cell))


def _one_hot(sample: Sample, reading: Reading, columns: list[str]) -> Iterator[Proposal]:
    """All the columns as items, and the same without a few that are ids, totals or words."""
    whole = stating.one_hot(sample.header, columns)
    worded, plainest = _marks_by_column(sample, columns)
    odd = list(dict.fromkeys([*worded, *odd_columns(sample, columns)]))
    if reading.layout or not worded:
        yield Proposal(sample, whole, reading, {"layout": "onehot"}, plain=plainest)
    rest = [name for name in columns if name not in odd]
    if 0 < len(odd) <= 3 and len(rest) >= (1 if reading.layout else max(2, len(odd))):
        options = _ignoring({"layout": "onehot"}, reading, odd)
        yield Proposal(sample, stating.one_hot(sample.header, rest), reading, options, False)


def _marks_by_column(sample: Sample, columns: Sequence[str]) -> tuple[list[str], bool]:
    """The columns whose first cells are mostly no one-hot marks, and whether all have only the plainest."""
    unsure, worded, plainest = _not_boolean(sample, columns), [], True
    for places, cells in sample.header.sample(unsure).stacks(unsure) if unsure else ():
        codes, values = encode(cells)
        if values.type == pa.binary():
            return unsure, False
        filled = (codes < len(values)).reshape(len(places), -1).sum(axis=1)
        unknown = Marks.of(cells).unknown.reshape(len(places), -1).sum(axis=1)
        worded += [unsure[places[at]] for at in np.flatnonzero(2 * unknown > filled)]
        used = values.take(to_arrow(np.unique(codes[codes < len(values)])))
        plainest &= bool(matching(used.cast(pa.string()), BINARY).all())
    return worded, plainest


def _not_boolean(sample: Sample, columns: Sequence[str]) -> list[str]:
    return [name for name in columns if not pa.types.is_boolean(stored_type(sample.header.type_of(name)))]


def odd_columns(sample: Sample, columns: Sequence[str]) -> list[str]:
    """Of one-hot columns, the first if it is an id, and the last if it is the sum of the others."""
    unsure = _not_boolean(sample, columns)
    if not unsure:
        return []
    ids = sample.column(unsure[0])
    is_id = len(set(ids)) == len(ids) and (len(ids) >= 20 or names.is_id(unsure[0]))
    return unsure[:is_id] + ([unsure[-1]] if unsure[-1] in TOTALS and _adds_up(sample, unsure[is_id:]) else [])


def _adds_up(sample: Sample, columns: list[str]) -> bool:
    """Whether the last of these columns is the sum of the others, and more than a copy of one."""
    try:
        *others, last = ([float(cell or 0) for cell in sample.column(name)] for name in columns)
    except ValueError:
        return False
    sums = [sum(row) for row in zip(*others, strict=True)]
    return sums == last and last not in others and max(sums, default=0) > 1


def _in_records(sample: Sample, reading: Reading, columns: list[str]) -> Iterator[Proposal]:
    """Each typed row as a basket of its cells: whole, and without any columns that seem to be fields."""
    if not _not_boolean(sample, columns):
        return
    for more in _with_and_without([name for name in sample.fields(stated=False) if name in columns]):
        if not (kept := [name for name in columns if name not in more]):
            continue
        try:
            layout = stating.record(sample.header, kept, sample.column)
        except InputError:  # its cells are of several types
            continue
        yield Proposal(sample, layout, reading, _ignoring({"layout": "baskets"}, reading, more), plain=not more)


def _long(sample: Sample, reading: Reading, columns: list[str], lists: list[str]) -> Iterator[Proposal]:
    """The likeliest few keys, each with the likeliest few items."""
    header, columns = sample.header, _not_boolean(sample, columns[:_COLUMNS_SEARCHED])
    possible = [name for name in (*columns, *header.index) if names.is_id(name) or name not in (*lists, *header.index)]
    possible.sort(key=lambda name: (not names.is_basket(name), not names.is_id(name)))
    keys: list[tuple[str, ...]] = [(name,) for name in possible[:3]]
    if possible and names.is_id(possible[0]) and not names.is_basket(possible[0]):  # a customer's visit on one day
        keys += [(possible[0], date) for date in filter(names.is_date, possible[1:])][:1]
    for key in keys:
        others = [name for name in columns if name not in key and name not in lists]
        for item in sorted(others, key=lambda name: (not names.is_item(name), names.is_measure(name)))[:3]:
            yield Proposal(sample, stating.long(header, key, item, None), reading, {"basket": key, "item": item}, False)


def _with_and_without(fields: Sequence[str]) -> list[Sequence[str]]:
    """No column, the first of these, and all of them."""
    return list(dict.fromkeys([(), tuple(fields[:1]), tuple(fields)]))


def _ignoring(options: dict[str, Any], reading: Reading, more: Sequence[str]) -> dict[str, Any]:
    return options | {"ignore": (*reading.ignore, *more)} if more else options


def _is_headed(sample: Sample) -> bool:
    return sample.dialect is not None and sample.dialect.header
