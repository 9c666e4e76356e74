"""Write the first rows of a result as one HTML page that needs no other file and no network."""

import json
import math
import re
import shutil
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from .columns import LABEL_COLUMNS
from .display import printable

# Every row is an SVG point, redrawn as the reader types. Many more than this and the page lags.
PAGE_ROWS = 3000

_ASSETS = Path(__file__).with_name("page")
_SLOT = re.compile(r"/\* insert (\S+) \*/")


def write_page(out: BinaryIO, best: pa.Table, total: int, about: Sequence[tuple[str, str]]) -> None:
    """Write the page for `best`, the first rows of a result of `total` itemsets or rules.

    `about` holds (label, text) pairs that say what was mined and how.
    """
    plotly = _plotly_script()
    # With no "<" left in the JSON, nothing in it can close its script element.
    data = json.dumps(_page_data(best, total, about), separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    start, *rest = _SLOT.split((_ASSETS / "page.html").read_text(encoding="utf-8"))
    out.write(start.encode())
    for slot, markup in zip(rest[::2], rest[1::2], strict=True):
        if slot == "data":
            out.write(data.encode())
        else:
            with (plotly if slot == "plotly" else _ASSETS / slot).open("rb") as asset:
                shutil.copyfileobj(asset, out)
        out.write(markup.encode())


def _plotly_script() -> Path:
    """The plotly.js that plotly bundles, found without spending memory on importing the package."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


def _page_data(best: pa.Table, total: int, about: Sequence[tuple[str, str]]) -> dict[str, Any]:
    """The result by column, with each item named once and referred to by its position."""
    is_rules = "antecedent" in best.column_names
    items, sides = _number_items(best, ["antecedent", "consequent"] if is_rules else ["items"])
    return {
        "kind": "rule" if is_rules else "itemset",
        "total": total,
        "about": [[_text(label), _text(text)] for label, text in about],
        "items": items,
        "sides": sides,
        "measures": {
            field.name: [_number(value) for value in best[field.name].to_pylist()]
            for field in best.schema
            if pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
        },
    }


def _number_items(best: pa.Table, columns: Sequence[str]) -> tuple[list[dict[str, str]], dict[str, list[list[int]]]]:
    """The distinct items with their labels, and each of `columns` as lists of positions among them."""
    positions: dict[object, int] = {}
    labels: dict[object, object] = {}
    sides = {}
    for column in columns:
        lists = _item_lists(best[column])
        sides[column] = [[positions.setdefault(item, len(positions)) for item in items] for items in lists]
        if LABEL_COLUMNS[column] in best.column_names:
            for items, names in zip(lists, best[LABEL_COLUMNS[column]].to_pylist(), strict=True):
                labels.update((item, name) for item, name in zip(items, names or (), strict=False) if name is not None)
    return [{"code": _text(item), "label": _text(labels.get(item, ""))} for item in positions], sides


def _item_lists(column: pa.ChunkedArray) -> list[list[object]]:
    # As Python objects, times in nanoseconds would import pandas, and 32-bit floats would gain false digits.
    item_type = column.type.value_type
    if pa.types.is_temporal(item_type) or pa.types.is_float32(item_type):
        column = column.cast(pa.list_(pa.string()))
    return column.to_pylist()


def _text(value: object) -> str:
    """A value spelled visibly. Integer items become text too, because JavaScript rounds those above 2**53."""
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return printable(text)


def _number(value: float | None) -> float | str | None:
    """A number for JSON, which has no infinity: that travels as the text that JavaScript's Number() reads back."""
    if value is None or math.isnan(value):
        return None
    return json.dumps(value) if math.isinf(value) else value
