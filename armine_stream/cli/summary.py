"""What the command says on standard error."""

import contextlib
from typing import Any

import click

from ..results.display import counted, in_braces, printable


def say(*lines: str) -> None:
    """Prints lines in which users' text cannot steer the terminal."""
    with contextlib.suppress(OSError):
        click.echo("\n".join(map(printable, lines)), err=True)


def summary(kind: str, stats: dict[str, Any]) -> list[str]:
    """The lines that say what a run read, skipped and noticed."""
    figures = [
        counted(stats[key], noun)
        for key, noun in (("baskets", "basket"), ("groups", "group"), ("distinct_items", "distinct item"))
        if stats.get(key) is not None
    ]
    if stats.get("min_count") and kind in ("itemsets", "rules"):  # the others apply no threshold
        figures.append(f"minimum count {stats['min_count']:,}{' or more' * ('groups' in stats)}")
    figures.append(counted(stats.get("scans", 0), "scan"))
    return [
        *([f"Read as {stats['layout']}."] if stats.get("layout") else []),
        *([] if stats.get("first_basket") is None else [f"First basket: {in_braces(stats['first_basket'])}."]),
        f"{', '.join(figures)}.",
        *(f"Skipped {rows:,}: {reason}." for reason, rows in stats.get("skipped", {}).items()),
        *stats.get("notes", []),
    ]
