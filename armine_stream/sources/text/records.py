"""The one reader of delimited text: from a block to the rows that are records."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from ...errors import InputError
from ...options import WHITE_SPACE
from ...runtime.activity import skip
from .blocks import Block
from .grid import Grid
from .strays import Strays, without_comments
from .tokens import Malformed, tokenize

_WIDE_SPACE = re.compile(r"[^\S\x00-\x7f]")


@dataclass(frozen=True)
class Delimited:
    """How the records of one file are written."""

    separator: str
    places: dict[str, int] = field(default_factory=dict)
    constants: dict[str, str] = field(default_factory=dict)
    strays: Strays = field(default_factory=Strays)
    width: int | None = None  # the number of columns, beyond which no cell may be filled
    room: int = 0  # a row of no more cells than this may have notes beyond the columns
    null: str = ""  # a text that stands for an empty cell
    comment: str = ""  # the pattern of the lines that are comments

    def rows(self, block: Block) -> Grid:
        """The block's records. Blank and stray lines are counted and left out."""
        data, comments = without_comments(block.data, self.comment) if self.comment else (block.data, 0)
        if self.separator == WHITE_SPACE and not data.isascii():
            data = _WIDE_SPACE.sub(" ", data.decode()).encode()
        block = replace(block, data=data)
        try:
            cells = tokenize(data, self.separator)
        except Malformed as error:
            raise InputError(f"{block.locate(error.position)}: {error.fault}") from None
        grid = Grid(block.origin, self.constants, len(cells.offsets) - 1, block, cells, self.places)
        filled = np.diff(cells.offsets) if self.separator == WHITE_SPACE else grid.filled_from(0)
        if self.null:
            grid.empty_cells(self.null)
        self._check_width(grid)
        grid = grid.only(filled > 0)
        skip("comments", comments)
        skip("blank lines", grid.total - len(grid) - comments)
        return self.strays.without(grid)

    def _check_width(self, grid: Grid) -> None:
        """Raises at the first row that has a filled cell beyond the columns."""
        if self.width is None:
            return
        too_long = np.diff(grid.cells.offsets) > max(self.width, self.room)
        if too_long.any() and (beyond := too_long & (grid.filled_from(self.width) > 0)).any():
            raise InputError(
                f"{grid.locate(int(beyond.argmax()))} has more cells than the table's {self.width} columns; quote"
                " any cell that holds the separator, or check --sep"
            )
