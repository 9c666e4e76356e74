"""What a one-hot cell says: that its item is present, that it is absent, or neither."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...base.arrays import is_number, to_numpy, true_at
from ..values import encode, matching
from .written import NUMBER

BINARY = r"true|false|[01]([.,]0*)?"  # the marks that show a table to be one-hot


def _quoted_or_not(mark: str) -> str:
    return f"""{mark}|'(?:{mark})?'|"(?:{mark})?\""""


ABSENT = _quoted_or_not(r"false|falsch|faux|falso|f|no|n|nan|na|\?|-|–|[+-]?[0.,]+(e[+-]?\d+)?")  # noqa: RUF001 (a dash)
_NEGATIVE = _quoted_or_not(f"-{NUMBER}")
_PRESENT = _quoted_or_not(rf"true|wahr|vrai|verdadero|vero|t|yes|y|x|[✓✔☑✅√]\x{{FE0F}}?|{NUMBER}")


class Marks(NamedTuple):
    """A flag for each cell."""

    present: np.ndarray
    negative: np.ndarray  # such a cell is absent
    unknown: np.ndarray

    @classmethod
    def of(cls, cells: pa.Array) -> Marks:
        """The flags for cells of any type."""
        none = np.zeros(len(cells), bool)
        if pa.types.is_boolean(cells.type):
            return cls(true_at(cells), none, none)
        if is_number(cells.type):
            numbers, valid = to_numpy(cells), true_at(cells.is_valid())
            return cls((numbers > 0) & valid, (numbers < 0) & valid, none)  # NaN is neither
        codes, values = encode(cells)
        absent = matching(values, ABSENT)
        negative = matching(values, _NEGATIVE) & ~absent
        present = matching(values, _PRESENT) & ~absent & ~negative
        kinds = present, negative, ~(present | absent | negative)
        # One more entry, for the clipped code of an empty cell.
        return cls(*(np.append(kind, False).take(codes, mode="clip") if kind.any() else none for kind in kinds))
