"""What every format offers: its columns and first rows for guessing, and splits that follow a plan."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from ...errors import InputError
from ...options import Reading
from ...runtime.budget import USUAL_PIECE, Budget, Piece
from ...runtime.workers import Split
from ...storage.files import File
from ..plan import Dialect, Plan
from ..rows import Header, Rows
from ..shaping.decoding import Decoder
from ..shaping.layouts import ListColumn


@dataclass
class Request:
    """What every input of one source is opened with."""

    reading: Reading
    budget: Budget
    workers: int
    remote: bool  # whether splits go to other processes, which cannot share one as threads do
    footers: int = 0  # bytes in the Parquet footers that stay parsed between scans
    pieces: list[Piece] = field(default_factory=list)  # of the inputs that are read in larger ones than usual
    item_type: pa.DataType | None = None  # of the largest file, for one that shows no item
    first_sheet: bool = False  # whether a workbook's other sheets are passed over, where --sheet is not about it

    def takes(self, piece: Piece) -> None:
        """Notes the memory that an input takes in one go, if that is unusual. Raises if no thread can have it."""
        if piece.size > USUAL_PIECE:
            self.budget.with_room_for(piece)
            self.pieces.append(piece)


class Container(ABC):
    """One file or Python object."""

    name: str  # for messages
    kind: str  # its format, in words
    once = False  # whether it can be read only once
    is_partition = False  # whether it has partition columns
    rows = 0  # where that is known
    labels: dict[str, str] | None = None  # the names that it gives its items
    lists: ListColumn | None = None  # how its rows are read, if they are lists and nothing else

    @abstractmethod
    def header(self, dialect: Dialect | None) -> Header:
        """Its columns. Only delimited text has a dialect."""

    @abstractmethod
    def splits(self, plan: Plan, decoder: Decoder) -> list[Split]:
        """Stretches whose pieces are what the decoder makes of their rows."""

    def first_rows(self, plan: Plan, columns: Sequence[str]) -> Rows:
        """Some rows, as the splits of this plan would give them."""
        return self.header(plan.dialect).sample(columns)

    def continues(self, lead: Container, plan: Plan) -> bool:
        """Whether it has just the columns of another, so that the same plan holds without a guess."""
        if self.kind != lead.kind or plan.dialect or self.lists:
            return False
        own, other = self.header(None), lead.header(None)
        return own.schema == other.schema and (own.names, own.index) == (other.names, other.index)


def foreign(file: File, what: str) -> InputError:
    return InputError(f"{file.name} is {what}, which is not read; save its baskets as CSV, JSON Lines or Parquet")
