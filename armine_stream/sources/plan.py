"""The plan: all that there is to know about how one input is read. Guessing makes plans, and reading follows one."""

from dataclasses import dataclass
from typing import Any

from ..options import WHITE_SPACE
from .shaping.layouts import Layout
from .text.tokens import NO_SEPARATOR

SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}


@dataclass(frozen=True)
class Dialect:
    """How delimited text is cut into columns."""

    separator: str
    skip: int = 0  # lines above the header, or above the first row
    header: bool = False
    null: str = ""  # a text that stands for an empty cell


@dataclass(frozen=True)
class Plan:
    container: str
    dialect: Dialect | None  # None where the container has columns of its own
    layout: Layout

    def __str__(self) -> str:
        return f"{self.layout.words} ({self.container_words})"

    @property
    def container_words(self) -> str:
        """The container with its dialect, as in "comma-separated text with its header on line 3"."""
        if self.dialect is None:
            return self.container
        separator, skip = self.dialect.separator, self.dialect.skip
        name = {**SEPARATORS, WHITE_SPACE: "space"}.get(separator, separator)
        words = (
            self.container
            if separator == NO_SEPARATOR or self.container != "text"
            else f"{name}-separated {self.container}"
        )
        if skip:
            words += f" with its header on line {skip + 1}" if self.dialect.header else f" from line {skip + 1}"
        return words

    def to_dict(self) -> dict[str, Any]:
        """The plan as `stats` gives it."""
        dialect = vars(self.dialect) if self.dialect else {}
        if dialect.get("separator") == NO_SEPARATOR:
            dialect = dialect | {"separator": None}
        return {"container": self.container, **dialect, "layout": self.layout.name, "columns": [*self.layout.columns]}
