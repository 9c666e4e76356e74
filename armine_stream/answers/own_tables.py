"""A user's own table of itemsets or rules, as a saved result: one that was edited, mlxtend's, or a list of bundles."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, empty_batch, to_arrow, to_numpy
from ..base.lists import DROPPED
from ..errors import InputError
from ..options import DEFAULT_MEASURES, EXTRA_MEASURES, Held
from ..results.blocks import Blocks
from ..results.columns import LABEL_COLUMNS
from ..results.saved import Saved
from ..results.text import unguarded
from ..runtime.job import Job
from ..sources.formats.container import Container
from ..sources.plan import Dialect, Plan
from ..sources.rows import Header, Rows, listed, loosely
from ..sources.shaping.carrying import group_types
from ..sources.shaping.decoding import Decoder
from ..sources.shaping.layouts import Attributes, ListColumn
from ..sources.shaping.numbers import checked_numbers, counts_in
from ..sources.shaping.stating import are_lists, list_column
from ..sources.side_tables import open_tables
from ..sources.values import is_text, plain, restore
from ..storage.finding import describe
from .rendering import RULE_COUNTS, SIDES

_OTHER_NAMES = {"itemsets": "items", "antecedents": "antecedent", "consequents": "consequent"}  # mlxtend's
_COUNTS = ("baskets", *RULE_COUNTS)
_MEASURES = (*DEFAULT_MEASURES, *EXTRA_MEASURES, "value")


def read_own_table(job: Job, given: Any, filesystem: Any) -> Saved:
    """The rows of a file or a frame, which outlast the job. Its `baskets` are None unless its figures show them."""
    source = os.fspath(given) if isinstance(given, str | os.PathLike) else Held(given)
    tables = [
        (container, dialect, _Reader.of(container.header(dialect), is_csv=dialect is not None))
        for container, dialect in open_tables(job, source, filesystem)
    ]
    if not tables:
        raise InputError(f"{describe(given)} is empty, so it has no itemsets or rules")
    schema, by = tables[0][2].schema, list(tables[0][2].by)
    for container, _, reader in tables:
        if reader.schema != schema:
            raise InputError(f"{container.name} has other columns or types than {tables[0][0].name}; make them alike")
    blocks = Blocks.of_batches(job, (batch for table in tables for batch in _batches(*table)))
    blocks.keep()
    about: dict[str, Any] = {"baskets": _baskets(blocks), "min_count": 0, "filters": {}} | ({"by": by} if by else {})
    kind = "itemsets" if "items" in schema.names else "rules"
    return Saved(kind, about, schema, blocks.rows or 0, lambda names: (each.select(names) for each in blocks.read()))


def _batches(container: Container, dialect: Dialect | None, reader: _Reader) -> Iterator[pa.RecordBatch]:
    for split in container.splits(Plan(container.kind, dialect, reader.layout), reader):
        yield from (piece() for piece in split.pieces())


def _baskets(blocks: Blocks) -> int | None:
    """The one total that gives every row's support from its count, if there is one."""
    totals = set[float]()
    for batch in blocks.read():
        if not {"count", "support"} <= set(batch.schema.names) or batch["support"].null_count:
            return None
        counts, shares = to_numpy(batch["count"]), to_numpy(batch["support"])
        totals |= set(np.unique(np.round(counts[shares > 0] / shares[shares > 0], 2))[:2].tolist())
    return int(total) if len(totals) == 1 and (total := totals.pop()).is_integer() else None


@dataclass(frozen=True)
class _Reader(Decoder):
    """Gives a table's rows the names and types that a saved result has. Its other columns are left out."""

    by: Mapping[str, pa.DataType] = field(default_factory=dict)  # the columns before `baskets`
    lists: Mapping[str, ListColumn] = field(default_factory=dict)
    figures: Mapping[str, str] = field(default_factory=dict)
    is_csv: bool = False

    @classmethod
    def of(cls, header: Header, is_csv: bool) -> _Reader:
        stored = [name for name in header.schema.names if name not in header.index]
        ours = {loosely(name): name for name in (*LABEL_COLUMNS, *LABEL_COLUMNS.values(), *_COUNTS, *_MEASURES)}
        own = {(ours | _OTHER_NAMES).get(loosely(name)): name for name in stored}
        sides = SIDES if own.keys() >= set(SIDES) else ("items",)
        if sides[0] not in own:
            raise InputError(
                f"{header.origin} is not a saved result, and has no column 'items', or 'antecedent' and 'consequent';"
                f" its columns are {listed(header.names)}. The itemsets or rules are named first, then the baskets"
            )
        labels = [LABEL_COLUMNS[side] for side in sides]
        lists = {name: _list_column(header, own[name]) for name in (*sides, *labels * (own.keys() >= set(labels)))}
        if lists[sides[0]].item_type != lists[sides[-1]].item_type:
            raise InputError(f"the antecedents and consequents of {header.origin} differ in type; make them alike")
        by = group_types(
            header,
            stored[: stored.index(own["baskets"])]
            if "baskets" in own and stored.index(own["baskets"]) < stored.index(own[sides[0]])
            else [],
        )
        figures = {name: own[name] for name in (*_COUNTS[not by :], *_MEASURES) if name in own and own[name] not in by}
        columns = (*by, *(each.columns[0] for each in lists.values()), *figures.values())
        return cls(Attributes(columns, ""), by=by, lists=lists, figures=figures, is_csv=is_csv)

    @property
    def schema(self) -> pa.Schema:
        lists = [
            (name, pa.list_(each.item_type if name in LABEL_COLUMNS else pa.string()))
            for name, each in self.lists.items()
        ]
        figures = [(name, pa.int64() if name in _COUNTS else pa.float64()) for name in self.figures]
        return pa.schema([*self.by.items(), *lists, *figures])

    def __call__(self, rows: Rows) -> pa.RecordBatch:
        if not len(rows):
            return empty_batch(self.schema)
        groups = {name: plain(rows.column(name)) for name in self.by}
        columns = {
            name: restore(unguarded(cells) if self.is_csv else cells, self.by[name]) for name, cells in groups.items()
        }
        columns |= {name: _lists(rows, layout, name in LABEL_COLUMNS) for name, layout in self.lists.items()}
        for side in (side for side, labels in LABEL_COLUMNS.items() if labels in self.lists):
            items, labels = (to_numpy(columns[name].value_lengths()) for name in (side, LABEL_COLUMNS[side]))
            if len(unlike := np.flatnonzero(items != labels)):
                raise InputError(
                    f"{rows.locate(int(unlike[0]))}: {LABEL_COLUMNS[side]!r} does not have one name for"
                    " each item; mend it, or drop the column"
                )
        for name, own in self.figures.items():
            if name in _COUNTS:
                columns[name] = to_arrow(counts_in(rows, own, ".", "a saved count"))
            else:
                numbers = checked_numbers(rows, own, ".", "a measure").astype(np.float64)
                columns[name] = to_arrow(numbers, ~np.isnan(numbers))
        return batch_of(**columns).cast(self.schema)


def _list_column(header: Header, name: str) -> ListColumn:
    """The layout of a column of lists. Raises if its items are joined into plain text."""
    first = plain(header.sample([name]).column(name)).to_pylist() if is_text(header.type_of(name)) else []
    cells = [*filter(None, first)]
    if cells and not (are_lists(cells) or are_lists(cells[:1])):
        raise InputError(
            f"column {name!r} of {header.origin} holds plain text such as {cells[0][:60]!r}, whose items cannot be told"
            ' apart; write lists such as ["tea", "milk"], as Parquet has, and CSV without --join'
        )
    return list_column(header, name, None, lambda name: cells)


def _lists(rows: Rows, layout: ListColumn, are_items: bool) -> pa.Array:
    """One column's lists. Raises at a missing one, or at an empty one of items."""
    lists, values, filled = layout.baskets(rows)
    lists = lists.without_dropped() if are_items else lists
    faulty = ~np.isin(rows.numbers(), filled.numbers()[(lists.lengths > 0) | (not are_items)])
    if faulty.any():
        raise InputError(
            f"{rows.locate(int(faulty.argmax()))}: a list in column {layout.columns[0]!r} is empty; drop that row"
        )
    items = restore(values, layout.item_type).take(to_arrow(lists.codes, lists.codes != DROPPED))
    return pa.ListArray.from_arrays(to_arrow(lists.offsets.astype(np.int32)), items)
