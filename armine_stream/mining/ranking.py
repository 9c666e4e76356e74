"""The frequent items by rank, through which the later scans read each basket."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import batch_of, to_arrow, to_numpy, true_at
from ..base.jit import inline, kernel
from ..base.lists import DROPPED, Lists
from ..base.views import list_at
from ..base.vocabulary import Vocabulary, keys_of
from ..runtime.tables import Folder
from ..runtime.workdir import Outcome
from ..sources.chunk import Chunk, Source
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
        self.row_share = ranked.totals.get("rows", 1) / ranked.totals.get("baskets", 1)  # below 1 if they are weighted
        own = {name: table[name] for name in table.schema.names}
        # Of each item's group, the minimum count and the first rank; and each item's ancestors. See `Source`.
        self.least, self.firsts = (
            to_numpy(own[name]) if name in own else np.zeros(len(self), np.int64) for name in ("least", "first")
        )
        none = Lists(np.zeros(len(self) + 1, np.uint32), np.zeros(0, np.uint32))
        self.ancestors = Lists.from_arrow(own["ancestors"]) if "ancestors" in own else none

    def __reduce__(self) -> tuple[Any, ...]:
        return Items, self._arguments

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def weighted(self) -> bool:
        return self.row_share < 1

    @property
    def rows(self) -> np.ndarray:
        """About how many of the chunks' baskets hold each item. Weights make them fewer than its count."""
        return np.ceil(self.counts * self.row_share).astype(np.int64) if self.weighted else self.counts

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

    def required(self, contains: Sequence[pa.Array | None]) -> list[np.ndarray]:
        """For each of a goal's required items, which ranks are that item."""
        return [
            np.zeros(len(self), bool) if item is None else true_at(pc.is_in(self.values, item)) for item in contains
        ]

    def allows(self, itemsets: Lists, counts: np.ndarray) -> np.ndarray:
        """Which itemsets of ranks reach their group's minimum count, and hold no item beside its ancestor."""
        allowed = counts >= self.least.take(itemsets.codes.take(itemsets.offsets[:-1]))
        if len(self.ancestors.codes):
            _forbid_relatives(itemsets, self.ancestors, allowed)
        return allowed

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
    folder: Folder,
    counted: pa.RecordBatch,
    first: Sequence[pa.Array | None] = (),
    leading: np.ndarray | None = None,
    source: Source | None = None,
) -> Outcome:
    """The table L1: these values and counts, commonest first, or so within each of a source's groups.

    The `first` items win ties: as columns of every class, required items turn up all through the search.
    The `leading` ones come before all others, so that a search adds them last.
    """
    values, grouping = counted["value"], source.grouping if source else None
    required = pa.concat_arrays([values[:0], *(item for item in first if item is not None)])
    leading = np.zeros(len(values), bool) if leading is None else leading
    groups = grouping.groups(values) if grouping else np.zeros(len(values), np.int8)
    keys = batch_of(leading=leading, group=-groups, count=counted["count"], first=pc.is_in(values, required))
    order = [*((name, "descending") for name in keys.schema.names), ("value", "ascending")]
    ranked = counted.take(pc.sort_indices(keys.append_column("value", values), order))
    if grouping:
        groups = grouping.groups(ranked["value"])
        ranked = ranked.append_column("least", to_arrow(grouping.min_counts[groups]))
        ranked = ranked if leading.any() else ranked.append_column("first", to_arrow(groups.searchsorted(groups)))
    if source and source.ancestors:
        ranked = ranked.append_column("ancestors", source.ancestors(ranked["value"]).to_arrow())
    return Outcome({"L1": folder.write("L1", [ranked])}, {"leading": int(leading.sum())})


@inline
def are_relatives(ancestors: Lists, one: int, other: int) -> bool:
    """Whether either item is an ancestor of the other."""
    related = False
    if len(ancestors.codes):
        for ancestor in list_at(ancestors, one):
            related |= ancestor == other
        for ancestor in list_at(ancestors, other):
            related |= ancestor == one
    return related


@kernel
def _forbid_relatives(itemsets: Lists, ancestors: Lists, allowed: np.ndarray) -> None:
    for row in range(len(allowed)):
        itemset = list_at(itemsets, row)
        for later in range(1, len(itemset)):
            for earlier in range(later):
                allowed[row] &= not are_relatives(ancestors, itemset[earlier], itemset[later])
