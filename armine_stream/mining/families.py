"""Families: the form in which itemsets are stored and sorted, until they are listed one by one to be read.

An item that is in every basket of an itemset can be added to it or not, and the count stays. So one stored row has

- `items`, ascending codes, and their `count`;
- `optional`, a mask of the positions that a member of the family may lack;
- `members`, how many it stands for, from number `first` in their order. Only the sort cuts a family into stretches.

A dense result then takes a small part of the search and of the disk that its rows would. A lone itemset is a family
with nothing optional. Codes and counts are in the narrowest types that hold them.
"""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, to_numpy
from ..base.lists import Lists

MOST_OPTIONAL = 14  # so that a family's members fit in memory
LONGEST_FAMILY = 32  # items, as many as the mask has bits


def _all_choices() -> np.ndarray:
    """Which optional items each member of a family has, as bits and in the members' order: for none, for one, ..."""
    masks, tables = np.zeros(1, np.uint16), []
    for _ in range(MOST_OPTIONAL + 1):
        tables.append(masks[np.argsort(np.bitwise_count(masks), kind="stable")])
        masks = np.concatenate([masks << 1 | 1, masks << 1])  # those with the first item come first
    return np.concatenate(tables)


_CHOICES = _all_choices()
_BINOMIALS = [np.array([math.comb(most, some) for some in range(most + 1)]) for most in range(MOST_OPTIONAL + 1)]


class Families(NamedTuple):
    """A batch as kernels take it. A family's members have the optional items of `choices[start:end]`."""

    items: Lists
    counts: np.ndarray
    optional: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    choices: np.ndarray = _CHOICES

    @classmethod
    def of(cls, batch: pa.RecordBatch, items: Lists) -> Families:
        """The families of a batch, with its items in this form."""
        optional = to_numpy(batch["optional"])
        starts = _members_of(optional) - np.uint16(1) + to_numpy(batch["first"])
        return cls(items, counts_of(batch), optional, starts, starts + to_numpy(batch["members"]))

    @property
    def members(self) -> np.ndarray:
        return self.ends - self.starts


def families_of(items: Lists, counts: np.ndarray, optional: np.ndarray | None = None) -> pa.RecordBatch:
    """A batch of whole families, or of lone itemsets."""
    members = np.ones(items.rows, np.uint16) if optional is None else _members_of(optional)
    optional = np.zeros(items.rows, np.uint32) if optional is None else optional
    return batch_of(
        items=items.to_arrow(), count=counts, optional=optional, first=np.zeros(items.rows, np.uint16), members=members
    )


def itemsets_of(batch: pa.RecordBatch) -> Lists:
    """The codes of a batch of lone itemsets."""
    offsets, codes = Lists.from_arrow(batch["items"])
    return Lists(offsets, codes.astype(np.uint32, copy=False))


def counts_of(batch: pa.RecordBatch) -> np.ndarray:
    return to_numpy(batch["count"]).astype(np.int64)


def members_by_length(lengths: np.ndarray, optional: np.ndarray) -> np.ndarray:
    """How many itemsets of each length some whole families have between them."""
    spare, kinds = np.bitwise_count(optional), MOST_OPTIONAL + 1
    alike = np.bincount((lengths - spare).astype(np.int64) * kinds + spare)  # by fixed items, then by optional ones
    members = np.zeros(len(alike) // kinds + kinds, np.int64)
    for place in np.flatnonzero(alike).tolist():
        fixed, most = divmod(place, kinds)
        members[fixed:][: most + 1] += alike[place] * _BINOMIALS[most]
    return members


def _members_of(optional: np.ndarray) -> np.ndarray:
    """The size of each whole family."""
    return np.uint16(1) << np.bitwise_count(optional)
