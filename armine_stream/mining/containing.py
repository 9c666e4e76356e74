"""--contains: no basket without the wanted items can support a wanted itemset, so every scan leaves those out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import true_at
from ..runtime.activity import NOTED, record
from ..sources.chunk import Chunk, Source

_LACKING = NOTED + "baskets without the wanted items"
_HOLDING = NOTED + "baskets with wanted item "  # then its place among them


def holding_only(items: tuple[pa.Array | None, ...], source: Source) -> Source:
    """The source with only the baskets that hold all these items."""
    return replace(source, convert=_Holding(source.convert, items)) if items else source


def baskets_left_out(totals: dict[str, int]) -> int:
    """How many baskets a scan with these totals left out. They still count towards every support."""
    return totals.get(_LACKING, 0)


def never_met(items: tuple[pa.Array | None, ...], totals: dict[str, int]) -> list[int]:
    """The places of the items that no basket held, in a scan with these totals."""
    return [place for place in range(len(items)) if not totals.get(f"{_HOLDING}{place}")]


@dataclass(frozen=True)
class _Holding:
    convert: Callable[[Any], Chunk]
    items: tuple[pa.Array | None, ...]

    def __call__(self, piece: Any) -> Chunk:
        chunk = self.convert(piece)
        kept = np.ones(chunk.baskets.rows, bool)
        for place, item in enumerate(self.items):
            is_item = np.zeros(len(chunk.values), bool) if item is None else true_at(pc.is_in(chunk.values, item))
            holding = chunk.baskets.count_where(is_item.take(chunk.baskets.codes)) > 0
            record(f"{_HOLDING}{place}", int(np.count_nonzero(holding)))
            kept &= holding
        record(_LACKING, chunk.weight * int(np.count_nonzero(~kept)))
        return chunk.take(np.flatnonzero(kept))
