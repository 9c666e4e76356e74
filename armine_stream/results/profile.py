"""What `inspect` found, as data and as text."""

import html
import shutil
from dataclasses import asdict, dataclass
from typing import Any

from .display import Column, in_braces, printable, text_table


@dataclass(repr=False)
class Profile:
    """What is in some data. Items are given as text, as `--exclude` and `--contains` take them."""

    layout: str
    plan: dict[str, Any]
    first_basket: list[str] | None
    baskets: int
    distinct_items: int
    items_seen_once: int
    skipped: dict[str, int]
    basket_lengths: dict[str, float]  # in distinct items: min, p25, median, p75, p90, p99, max and mean
    commonest_items: list[dict[str, Any]]  # item, count, support, and label if there are labels
    thresholds: list[
        dict[str, Any]
    ]  # minsup, min_count, frequent_items, estimated_itemsets, and whether they are `more`
    warnings: list[str]
    minsup: str  # the threshold to try first
    command: str
    stats: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` writes: everything but `stats`, which describes the run and not the data."""
        return {name: value for name, value in asdict(self).items() if name != "stats"}

    def __repr__(self) -> str:
        # One step at which no item is frequent says it all, and so does one at which every item is.
        first = max(0, sum(not step["frequent_items"] for step in self.thresholds) - 1)
        last = sum(step["frequent_items"] < self.distinct_items for step in self.thresholds)
        sections = {
            "": [
                f"Read as         {self.layout}",
                *([] if self.first_basket is None else [f"First basket    {in_braces(self.first_basket)}"]),
                f"Baskets         {self.baskets:,}",
                f"Distinct items  {self.distinct_items:,} ({self.items_seen_once:,} in only one basket)",
                *(f"Skipped         {rows:,}: {reason}" for reason, rows in self.skipped.items()),
            ],
            "Items in a basket": _table([self.basket_lengths] if self.basket_lengths else []),
            "Commonest items": _table(self.commonest_items),
            "Thresholds": _table([*map(_step, self.thresholds[first : last + 1])] if self.baskets else []),
            "Look out for": self.warnings,
            "Try": [self.command] if self.baskets else [],
        }
        return "\n\n".join(
            "\n  ".join([title, *map(printable, lines)]) if title else "\n".join(map(printable, lines))
            for title, lines in sections.items()
            if lines
        )

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def _step(step: dict[str, Any]) -> dict[str, Any]:
    """A step of the ladder as it is shown."""
    shown = {name: value for name, value in step.items() if name != "more"}
    return shown | {"estimated_itemsets": f"{'over' if step['more'] else 'about'} {step['estimated_itemsets']:,}"}


def _table(rows: list[dict[str, Any]]) -> list[str]:
    if not rows:
        return []
    columns = [
        Column(name.replace("_", " "), [_cell(name, row[name]) for row in rows], name not in ("item", "label"))
        for name in rows[0]
    ]
    return text_table(columns, shutil.get_terminal_size((120, 24)).columns - 2)


def _cell(name: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.2%}" if name == "support" else f"{value:,.1f}"
    return f"{value:,}" if isinstance(value, int) else value or ""
