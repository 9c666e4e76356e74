"""A result's first rows and its description, put into words for a terminal, a notebook or a page."""

from typing import Any

import pyarrow as pa

from ..options import flag
from .columns import map_items
from .display import Column, counted
from .text import as_text

# What a narrow terminal does without, the least missed first.
SPARE_COLUMNS = ("antecedent_count", "consequent_count", "leverage", "conviction", "length", "support")

_NOUNS = {"itemsets": "itemset", "rules": "rule", "recount": "recounted row", "recommendations": "recommendation"}


def size_in_words(kind: str, rows: int) -> str:
    return counted(rows, _NOUNS[kind])


def shown_columns(first: pa.Table) -> list[Column]:
    columns = []
    for name in first.column_names:
        values = first[name].combine_chunks()
        numeric = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
        columns.append(Column(name, _cells(values), numeric))
    return columns


def facts(about: dict[str, Any]) -> list[tuple[str, str]]:
    """What was mined and how, as (label, text) pairs."""
    filters = " ".join(
        flag(name) if value is True else f"{flag(name)} {value}"
        for name, values in about["filters"].items()
        for value in (values if isinstance(values, list | tuple) else [values])
    )
    inputs = about["input"]
    pairs = [
        ("Input", ", ".join(inputs) if isinstance(inputs, list) else str(inputs)),
        ("Read as", str(about["layout"])),
        ("Baskets", f"{about['baskets']:,}"),
        ("Minimum count", f"{about['min_count']:,}" if about["min_count"] else ""),
        ("Filters", filters),
    ]
    return [(label, text) for label, text in pairs if text]


def _cells(values: pa.Array) -> list[str]:
    if pa.types.is_list(values.type):
        return [", ".join(item or "" for item in items or ()) for items in map_items(values, as_text).to_pylist()]
    if pa.types.is_struct(values.type):
        return [", ".join(cells) for cells in zip(*map(_cells, values.flatten()), strict=True)]
    if pa.types.is_floating(values.type):
        return ["" if value is None else _rounded(value) for value in values.to_pylist()]
    return [text or "" for text in as_text(values).to_pylist()]


def _rounded(value: float) -> str:
    return f"{value:.4f}" if value == 0 or 0.001 <= abs(value) < 1e9 else f"{value:.2e}"
