"""A result's first rows put into words for a terminal, a notebook or a page."""

import itertools
import math

import numpy as np
import pyarrow as pa

from ..base.arrays import is_number
from .columns import LABEL_COLUMNS, map_items
from .display import Column, counted
from .text import as_text

# What a narrow terminal does without, the least missed first.
SPARE_COLUMNS = tuple(
    prefix + name
    for name in ("antecedent_count", "consequent_count", "leverage", "conviction", "length", "support")
    for prefix in ("old_", "")
)

_NOUNS = {"itemsets": "itemset", "rules": "rule", "recount": "recounted row", "recommendations": "recommendation"}


def size_in_words(kind: str, rows: int) -> str:
    return counted(rows, _NOUNS[kind])


def shown_columns(first: pa.Table) -> list[Column]:
    """The columns to show. Labels stand beside their items, so that a narrow table does not lose them."""
    columns = []
    labelled = {name: labels for name, labels in LABEL_COLUMNS.items() if {name, labels} <= set(first.column_names)}
    for name in first.drop_columns(list(labelled.values())).column_names:
        values = first[name].combine_chunks()
        cells = _labelled_cells(values, first[labelled[name]]) if name in labelled else _cells(values)
        columns.append(Column(name, cells, is_number(values.type)))
    return columns


def sentences(explanation: pa.Table | pa.RecordBatch, baskets: int, above: int = 0) -> list[str]:
    """Each row of what `explain` gives, in words. So many rows stand `above` these."""
    said = []
    for place, row in enumerate(explanation.to_pylist(), above):
        both, left, targets = row["count"], row["antecedent_count"], row["consequent_count"]
        items = zip(row["antecedent"], row.get("antecedent_labels") or itertools.repeat(None), strict=False)
        where = " and ".join(f"{name} ({item})" if name else item for item, name in items)
        so_far = f", and {_percent(row['coverage'])} with the rows above" if place else ""
        said.append(
            f"With {where}, {row['consequent'][0]} holds in {_percent(both / left)} of"
            f" {counted(left, 'basket')}, against {_percent((targets - both) / (baskets - left))} elsewhere."
            f" That covers {_percent(both / targets)} of the cases{so_far}."
        )
    return said


def _cells(values: pa.Array) -> list[str]:
    if pa.types.is_list(values.type):
        return [", ".join(item or "" for item in items or ()) for items in map_items(values, as_text).to_pylist()]
    if pa.types.is_struct(values.type):
        return [", ".join(cells) for cells in zip(*map(_cells, values.flatten()), strict=True)]
    if pa.types.is_floating(values.type):
        return ["" if value is None else _rounded(value) for value in values.to_pylist()]
    return [text or "" for text in as_text(values).to_pylist()]


def _labelled_cells(lists: pa.Array, labels: pa.ChunkedArray) -> list[str]:
    return [
        ", ".join(f"{name} ({item})" if name else item for item, name in zip(items, names, strict=True))
        for items, names in zip(map_items(lists, as_text).to_pylist(), labels.to_pylist(), strict=True)
    ]


def _percent(share: float) -> str:
    """A share with three digits, or more where those would make it look like all or none."""
    digits = 3 if share in (0, 1) else max(3, 1 - math.floor(math.log10(1 - share)))
    return f"{np.format_float_positional(100 * share, digits, fractional=False, trim='-')}%"


def _rounded(value: float) -> str:
    return f"{value:.4f}" if value == 0 or 0.001 <= abs(value) < 1e9 else f"{value:.2e}"
