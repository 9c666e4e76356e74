"""`Recommender`: rules held in memory, for the offers of one live basket at a time."""

import collections
import functools
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.fs import FileSystem

from .answers.listing import GROUP
from .answers.offers import FREE, Segment, columns_of, ranked_offers
from .answers.rendering import SIDES
from .answers.saved_items import SavedItems, as_binned, respelled
from .base.arrays import to_numpy, true_at
from .base.lists import Lists
from .errors import UsageError
from .options import RECOMMENDATIONS, Reading, Resources, Selection
from .pipelines.common import items_reading_for, saved_as
from .results.result import Result
from .runtime.job import start
from .sources.catalog_file import read_catalog
from .sources.values import restore, shown, typed_in

_NO_GROUP = np.zeros(1, np.uint32)


class Recommender:
    """The offers that `recommend` would make, in microseconds. Threads may share one, and it can be pickled.

    >>> import armine_stream as arm
    >>> shop = Recommender(arm.partners([["tea", "milk"], ["tea", "milk"], ["soap"]]))
    >>> [(offer.item, offer.confidence) for offer in shop.recommend(["tea", "no such item"])]
    [('milk', 1.0)]
    """

    def __init__(
        self, rules: Result | str | os.PathLike[str], *, catalog: Any = None, filesystem: FileSystem | None = None
    ) -> None:
        """`rules` is what `rules` or `partners` returned, or its Parquet file. Levels need their `catalog` again."""
        resources = Resources(filesystem=filesystem)
        saved = saved_as(rules, resources, ("rules",))
        if saved.by:
            raise UsageError(
                f"these rules are by {' and '.join(saved.by)}, which a live basket lacks; mine one group with `where`"
            )
        self._fold_case = saved.fold_case
        self._edges: dict[str, Any] = {kind: saved.about[kind] for kind in ("bins", "cuts") if kind in saved.about}
        self._names = ("basket", *(field.name for field in columns_of(saved)))
        self._ranks: dict[Any, int] = {}
        with start(resources) as job:
            reading = items_reading_for(saved, Reading(catalog=catalog))
            self._catalog = read_catalog(job, reading, filesystem)[0]
            known = SavedItems(job, saved, pa.string(), self._fold_case)
            self._item_type, self._items = known.item_type, len(known.items or ())
            self._are_text = known.item_type == pa.string()
            if known.items:
                self._hold(job.scratch.load(ranked_offers(job, saved, known)), known)

    def recommend(self, items: Iterable[Any], top: int = RECOMMENDATIONS) -> list[Any]:
        """The best `top` items that a basket lacks, as named tuples with the columns of `recommend`.

        An item that no rule has is passed over.
        """
        if type(top) is not int or top < 1:
            top = Selection(top=top).top or RECOMMENDATIONS
        several = isinstance(items, Iterable) and not isinstance(items, str | bytes)
        items = items if several else [items]
        if self._catalog:
            items = self._catalog.items_of(typed_in([str(item) for item in items], pa.string(), self._fold_case))
        if self._edges:
            items = as_binned([str(item) for item in items], self._edges)
        ranks = sorted({rank for rank in map(self._rank_of, items) if rank is not None})
        if not ranks:
            return []
        best = np.full((1, min(top, self._items), 2), FREE)
        self._segment.improve(Lists(np.array([0, len(ranks)], np.uint32), np.array(ranks, np.uint32)), _NO_GROUP, best)
        offers = [offer for offer in best[0, :, 0].tolist() if offer != FREE]
        return [self._row(rank, offer) for rank, offer in enumerate(offers, 1)]

    def _hold(self, offers: pa.RecordBatch, known: SavedItems) -> None:
        """Keeps the offers in forms from which a few are quick to take."""
        assert known.items
        self._segment = Segment(offers, known, 0)
        self._values = restore(known.values, known.item_type).to_pylist()
        self._labels = None if known.labels is None else known.labels.to_pylist()
        self._ranks = dict(zip(self._values, known.ranks.tolist(), strict=True))
        self._ranks |= {text: rank for rank, text in enumerate(shown(known.items.values))}
        self._sides = [Lists.from_arrow(offers[side]) for side in SIDES]
        figures = offers.drop_columns([*SIDES, GROUP])
        self._figures = np.rec.fromarrays(list(map(_with_nans, figures.columns))).view(np.ndarray)  # `item` first

    def _rank_of(self, item: Any) -> int | None:
        """The item's rank, if a rule has it. Only one that might be spelled in another way is looked at twice."""
        rank = self._ranks.get(item)
        if rank is not None or item is None or self._is_spelled_as_saved(item):
            return rank
        return self._ranks.get(_respelled(item, self._item_type, self._fold_case))

    def _is_spelled_as_saved(self, item: Any) -> bool:
        if not self._are_text:
            return isinstance(item, int | np.integer)
        return isinstance(item, str) and item.isascii() and item == item.strip() and not self._fold_case

    def _row(self, rank: int, offer: int) -> Any:
        item, *figures = self._figures[offer].item()
        sides = [codes[offsets[offer] : offsets[offer + 1]].tolist() for offsets, codes in self._sides]
        own = [self._values[item], *([self._values[number] for number in side] for side in sides)]
        own += [None if figure != figure else figure for figure in figures]
        if self._labels:
            own.insert(1, self._labels[item])
            own += ([self._labels[number] for number in side] for side in sides)
        return _offer(self._names, (1, rank, *own))


def _with_nans(column: pa.Array) -> np.ndarray:
    """A column of numbers, with NaN for null."""
    return np.where(true_at(column.is_valid()), to_numpy(column), np.nan) if column.null_count else to_numpy(column)


@functools.lru_cache(1 << 16, typed=True)
def _respelled(item: Any, item_type: pa.DataType, fold_case: bool) -> str:
    """An item as the command would read it after --with."""
    return respelled(Selection(contains=(item,)).contains, item_type, fold_case)[0]


def _offer(names: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return _offer_type(names)._make(values)


@functools.cache
def _offer_type(names: tuple[str, ...]) -> Any:
    """The named tuple with these fields. It has no name in a module, so it is pickled as a call."""
    fields = collections.namedtuple("Offer", names, rename=True)  # type: ignore[misc]
    return type("Offer", (fields,), {"__slots__": (), "__reduce__": lambda self: (_offer, (names, tuple(self)))})
