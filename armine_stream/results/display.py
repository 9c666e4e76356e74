"""Text for people: tables that fit a terminal or a notebook, in which users' text does nothing but show."""

import html
import re
import shlex
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# Control codes, and the marks that would break the line or reverse the direction of the text around an item.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_GAP = "  "
_NARROWEST = 16
_LONGEST_ITEM = 60


class Column(NamedTuple):
    name: str
    cells: Sequence[str]
    numeric: bool = False


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def counted(number: int, noun: str) -> str:
    """A number with its noun.

    >>> counted(1, "basket"), counted(1200, "basket")
    ('1 basket', '1,200 baskets')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def in_braces(items: Iterable[str]) -> str:
    """A basket for people. An item that holds a comma is quoted, so that its ends show.

    >>> in_braces(["tea", "nuts, salted"])
    '{tea, "nuts, salted"}'
    """
    shortened = (item if len(item) <= _LONGEST_ITEM else f"{item[:_LONGEST_ITEM]}..." for item in items)
    return "{" + ", ".join(f'"{item}"' if "," in item else item for item in shortened) + "}"


def shell_line(words: Iterable[str]) -> str:
    """As `shlex.join`, except that SQL with quoted text stays readable where double quotes are as safe."""
    return " ".join(
        f'"{word}"' if "'" in word and not re.search(r'["$`\\!]', word) else shlex.quote(word) for word in words
    )


def text_table(columns: Sequence[Column], width: int, spare: Sequence[str] = ()) -> list[str]:
    """Lines of at most `width` cells. Columns named in `spare` go first, in that order; then text is shortened."""
    shown = {column.name: column for column in columns}
    texts = {name: [printable(cell) for cell in (name, *column.cells)] for name, column in shown.items()}
    widths = {name: max(map(_width, cells)) for name, cells in texts.items()}

    def excess(longest_text: int) -> int:
        taken = (widths[name] if column.numeric else min(widths[name], longest_text) for name, column in shown.items())
        return sum(taken) + len(_GAP) * (len(shown) - 1) - width

    for name in spare:
        if excess(3 * _NARROWEST) > 0:
            shown.pop(name, None)
    while len(shown) > 1 and excess(_NARROWEST) > 0:
        shown.popitem()
    longest = next((longest for longest in range(width, 1, -1) if excess(longest) <= 0), 1)
    fitted = [
        [_fit(cell, widths[name] if column.numeric else min(widths[name], longest), column) for cell in texts[name]]
        for name, column in shown.items()
    ]
    lines = [_GAP.join(row).rstrip() for row in zip(*fitted, strict=True)]
    hidden = [printable(name) for name in texts if name not in shown]
    return [*lines, f"Not shown: {', '.join(hidden)}"] if hidden else lines


def html_table(columns: Sequence[Column], caption: str) -> str:
    """The columns as a table for a notebook, with users' text escaped."""

    def row(tag: str, texts: Sequence[str]) -> str:
        cells = (
            f'<{tag} style="text-align:{"right" if column.numeric else "left"}">{html.escape(printable(text))}</{tag}>'
            for column, text in zip(columns, texts, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(row("td", cells) for cells in zip(*(column.cells for column in columns), strict=True))
    # The classes stop a notebook from typesetting what stands between two dollar signs.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{html.escape(caption)}</caption>'
        f"<thead>{row('th', [column.name for column in columns])}</thead><tbody>{body}</tbody></table>"
    )


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.category(each) in ("Mn", "Me", "Cf") else 1 + (unicodedata.east_asian_width(each) in "WF")
        for each in text
    )


def _fit(text: str, width: int, column: Column) -> str:
    """The text, shortened or padded to a width."""
    if _width(text) > width:
        text = text[:width]
        while _width(text) >= width:
            text = text[:-1]
        text += "…"
    padding = " " * (width - _width(text))
    return padding + text if column.numeric else text + padding
