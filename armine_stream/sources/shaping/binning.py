"""From the numbers that baskets carry to items: `age=[18,65)` for a bin, and `heat>200` or `heat<=200` for a cut."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...base.arrays import strings, true_at
from ...base.lists import DROPPED, Lists
from ..chunk import Chunk
from .carrying import NUMBERS, TARGET
from .numbers import edges_below, numbers_in


class ItemTable(NamedTuple):
    """The items of numbers, by their `edges_below`."""

    codes: np.ndarray
    names: pa.Array

    def at(self, places: np.ndarray) -> tuple[Lists, pa.Array]:
        return Lists.from_matrix(self.codes.take(places, axis=0)), self.names


class Edges(NamedTuple):
    """Ascending numbers, as they are written, that divide a column."""

    column: str
    texts: Sequence[str]

    @property
    def numbers(self) -> np.ndarray:
        return np.array([float(text) for text in self.texts])

    @property
    def bin_names(self) -> list[str]:
        ranges = itertools.pairwise(["-inf", *self.texts, "inf"])
        return [f"{self.column.strip()}=[{low},{high})" for low, high in ranges]

    @property
    def cut_names(self) -> list[str]:
        """For each edge, the item of the numbers up to it, and then that of those above."""
        return [f"{self.column.strip()}{sign}{text}" for text in self.texts for sign in ("<=", ">")]

    def bin_items(self) -> ItemTable:
        codes = np.append(np.arange(len(self.texts) + 1, dtype=np.uint32), DROPPED)
        return ItemTable(codes[:, None], strings(self.bin_names))

    def cut_items(self, chosen: Sequence[int]) -> ItemTable:
        """The table that gives a number an item for each of the `chosen` edges."""
        above = np.arange(len(self.texts) + 2)[:, None] > np.array(chosen)
        codes = above + np.arange(0, 2 * len(chosen), 2, dtype=np.uint32)
        codes[-1] = DROPPED
        return ItemTable(codes, strings(self.only(chosen).cut_names))

    def only(self, chosen: Sequence[int]) -> Edges:
        return Edges(self.column, [self.texts[place] for place in chosen])


@dataclass(frozen=True)
class Binner:
    """Gives each basket the items that its carried columns stand for."""

    decimal: str = "."
    bins: tuple[Edges, ...] = ()
    cuts: tuple[Edges, ...] = ()
    target: str | None = None  # the item of the baskets that meet it

    def items(self, chunk: Chunk) -> list[tuple[Lists, pa.Array]]:
        """Lists to add to the chunk's baskets, each with the values of its codes."""
        added = [edges.bin_items().at(self._places(chunk, edges, or_equal=True)) for edges in self.bins]
        for edges in self.cuts:
            added.append(edges.cut_items(range(len(edges.texts))).at(self._places(chunk, edges, or_equal=False)))
        if self.target is not None:
            codes = np.where(true_at(chunk.carried[TARGET]), 0, DROPPED)
            added.append((Lists.from_matrix(codes[:, None]), strings([self.target])))
        return added

    def _places(self, chunk: Chunk, edges: Edges, or_equal: bool) -> np.ndarray:
        return edges_below(numbers_in(chunk.carried[NUMBERS + edges.column], self.decimal), edges.numbers, or_equal)
