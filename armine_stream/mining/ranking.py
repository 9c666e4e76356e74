"""The frequent items by rank, through which the later scans read each basket."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import to_arrow, to_numpy
from ..base.lists import DROPPED, Lists
from ..base.vocabulary import Vocabulary, keys_of
from ..runtime.tables import Folder
from ..runtime.workdir import Outcome
from ..sources.chunk import Chunk
from ..sources.values import restore

_BYTES_PER_ITEM = 64  # its hash slots, count and code, and its entries in the graph and the assignment
_BYTES_PER_ITEM_AND_THREAD = 24  # in scratch arrays


class Items:
    """Some items by rank, 0 being the commonest. A worker gets them from their table, not from the client."""

    def __init__(self, folder: Folder, ranked: Outcome, item_type: pa.DataType) -> None:
        """`ranked` is what `rank` gave."""
        self._arguments, self.leading = (folder, ranked, item_type), ranked.totals["leading"]
        self._repeats = bool(ranked.totals.get("repeats", 1))  # whether a basket may list an item twice
        table = folder.load(ranked["L1"])
        self.values, self.counts = table["value"], to_numpy(table["count"])
        self._vocabulary = Vocabulary(len(self.values))
        self._vocabulary.encode(keys_of(self.values))
        by_value = to_numpy(pc.sort_indices(restore(self.values, item_type)))
        self.codes = np.empty(len(by_value), np.uint32)  # by rank; results name an item by its code
        self.codes[by_value] = np.arange(len(by_value))

    def __reduce__(self) -> tuple[Any, ...]:
        return Items, self._arguments

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def in_order(self) -> pa.Array:
        """The values by code, which is in their own order."""
        ranks = np.empty_like(self.codes)
        ranks[self.codes] = np.arange(len(ranks), dtype=np.uint32)
        return self.values.take(to_arrow(ranks))

    @cached_property
    def rarest_first(self) -> np.ndarray:
        """The ranks from the rarest item to the commonest, and of equally common ones in the order of their codes."""
        return np.lexsort((self.codes, self.counts)).astype(np.uint32)

    def ranks(self, values: pa.Array) -> np.ndarray:
        """The rank of each plain value, or `DROPPED`."""
        return self._vocabulary.find(keys_of(values))

    def required_ranks(self, contains: Sequence[pa.Array | None]) -> np.ndarray:
        """The ranks of the items that a wanted itemset must hold; one that is not here gets a rank that none has."""
        return np.array([len(self) if item is None else self.ranks(item)[0] for item in contains], np.uint32)

    def ranked(self, chunk: Chunk, wanted: np.ndarray | None = None) -> Lists:
        """A chunk's baskets as sets of ranks, of all these items or only of the wanted ones."""
        ranks = self.ranks(chunk.values)
        if wanted is not None:
            ranks[~wanted.take(ranks, mode="clip")] = DROPPED
        return chunk.baskets.recoded(ranks, self._repeats)


def bytes_for(items: int, value_bytes: int, threads: int) -> int:
    """The memory that so many items take in a run, given the size of their values."""
    return items * (_BYTES_PER_ITEM + threads * _BYTES_PER_ITEM_AND_THREAD) + 2 * value_bytes


def rank(
    folder: Folder, counted: pa.RecordBatch, first: Sequence[pa.Array | None] = (), leading: np.ndarray | None = None
) -> Outcome:
    """The table L1: these values and counts, commonest first.

    The `first` items win ties: as columns of every class, required items turn up all through the search.
    The `leading` ones come before all others, so that a search adds them last.
    """
    values = pa.concat_arrays([counted["value"][:0], *(item for item in first if item is not None)])
    keys = counted.append_column("first", pc.is_in(counted["value"], value_set=values))
    leading = np.zeros(counted.num_rows, bool) if leading is None else leading
    highest_first = [(name, "descending") for name in ("leading", "count", "first")]
    order = pc.sort_indices(keys.append_column("leading", to_arrow(leading)), [*highest_first, ("value", "ascending")])
    return Outcome({"L1": folder.write("L1", [counted.take(order)])}, {"leading": int(leading.sum())})
