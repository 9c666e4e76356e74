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
from .numbers import like, numbers_in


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

    def cut_items(self, above: np.ndarray, known: np.ndarray) -> tuple[Lists, pa.Array]:
        """Each row's items and their names, given for each row and edge whether its number is `above` that."""
        codes = above + np.arange(0, 2 * len(self.texts), 2, dtype=np.uint32)
        codes[~known] = DROPPED
        return Lists.from_matrix(codes), strings(self.cut_names)


@dataclass(frozen=True)
class Binner:
    """Gives each basket the items that its carried columns stand for."""

    decimal: str = "."
    bins: tuple[Edges, ...] = ()
    cuts: tuple[Edges, ...] = ()
    target: str | None = None  # the item of the baskets that meet it

    def items(self, chunk: Chunk) -> list[tuple[Lists, pa.Array]]:
        """Lists to add to the chunk's baskets, each with the values of its codes."""
        added = []
        for edges in self.bins:
            numbers = numbers_in(chunk.carried[NUMBERS + edges.column], self.decimal)
            codes = np.where(np.isnan(numbers), DROPPED, like(numbers, edges.numbers).searchsorted(numbers, "right"))
            added.append((Lists.from_matrix(codes[:, None]), strings(edges.bin_names)))
        for edges in self.cuts:
            numbers = numbers_in(chunk.carried[NUMBERS + edges.column], self.decimal)
            added.append(edges.cut_items(numbers[:, None] > like(numbers, edges.numbers), ~np.isnan(numbers)))
        if self.target is not None:
            codes = np.where(true_at(chunk.carried[TARGET]), 0, DROPPED)
            added.append((Lists.from_matrix(codes[:, None]), strings([self.target])))
        return added
