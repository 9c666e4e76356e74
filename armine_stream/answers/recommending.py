"""`recommend`: the best offers for each basket of a source, with as many of the offers in memory as fit."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, concat, in_chunks, rebatch, to_arrow, to_numpy
from ..base.lists import Lists, side_by_side, take
from ..base.records import Records, of_numbers, sort_keys
from ..base.vocabulary import Spans, Vocabulary
from ..results.columns import LABEL_COLUMNS
from ..results.saved import Saved
from ..runtime.budget import Share
from ..runtime.job import Job
from ..runtime.sorting import Order, Range, sorted_batches
from ..runtime.tables import rows_of
from ..sources.chunk import Chunk, Source
from ..sources.shaping.carrying import group_cells
from ..sources.values import restore
from .grouping.saved import saved_groups
from .offers import FREE, Segment, columns_of, ranked_offers
from .rendering import SIDES
from .saved_items import SavedItems

_BLOCKS_AT_ONCE = 8
_PLACE_BYTES = 48  # for each of a basket's places, with the row that it gives
_RULE_BYTES = 150  # more, roughly, where the row has its rule's columns


class _Block(NamedTuple):
    """Some baskets, and what they have been offered so far. Those that hold the same items are matched only once."""

    distinct: Lists
    groups: np.ndarray  # of those
    which: np.ndarray  # for each basket, its place among the distinct ones
    keys: pa.Array
    best: np.ndarray  # of each distinct one
    found: list[pa.RecordBatch]

    @classmethod
    def of(cls, top: int, batch: pa.RecordBatch) -> _Block:
        baskets, groups, seen = Lists.from_arrow(batch["basket"]), to_numpy(batch["group"]), Vocabulary(batch.num_rows)
        which = seen.encode(
            Spans.of_lists(side_by_side(baskets, Lists.from_matrix(groups[:, None])) if groups.any() else baskets)
        )
        examples = np.empty(seen.size, np.int64)
        examples[which] = np.arange(batch.num_rows)
        return cls(
            baskets.take(examples), groups[examples], which, batch["key"], np.full((seen.size, top, 2), FREE), []
        )

    def add(self, segment: Segment, offers: pa.RecordBatch | None = None) -> _Block:
        """This block with a segment's offers, which displace no earlier ones. A row has their columns, or a number."""
        segment.improve(self.distinct, self.groups, self.best)
        numbers = self.best[:, :, 0].take(self.which, axis=0)
        new = np.flatnonzero((numbers >= segment.first) & (numbers != FREE))
        (row, place), taken = np.divmod(new, numbers.shape[1]), numbers.take(new) - segment.first
        own = batch_of(offer=taken.astype(np.uint32)) if offers is None else take(offers, taken)
        self.found.append(own.add_column(0, "rank", to_arrow(place + 1)).add_column(0, "basket", to_arrow(row)))
        return self

    def rows(self) -> pa.RecordBatch:
        rows = concat(self.found)
        if len(self.found) > 1:
            rows = take(rows, np.lexsort((to_numpy(rows["rank"]), to_numpy(rows["basket"]))))
        return rows.set_column(0, "basket", self.keys.take(rows["basket"]))


class Recommendations:
    """The `top` offers for each basket of a source."""

    def __init__(self, job: Job, saved: Saved, source: Source, top: int) -> None:
        self._job, self._saved = job, saved
        self.known = SavedItems(job, saved, source.item_type, source.fold_case)
        self._groups = saved_groups(job, saved) if saved.by else None
        self._source, self._offers = self.known.matching(source), ranked_offers(job, saved, self.known, self._groups)
        self._top = min(top, len(self.known.items or ()))
        first = itertools.islice(self._segments(), 1)
        self._whole = next((each for each in first if each[1].num_rows == rows_of(self._offers)), None)
        self.baskets = 0
        self._key_type = pa.int64()

    @property
    def schema(self) -> pa.Schema:
        """The columns of the recommendations. The key's type is known once the first rows have been made."""
        return pa.schema([("basket", self._key_type), *columns_of(self._saved)])

    @property
    def render(self) -> Callable[[pa.RecordBatch], pa.RecordBatch]:
        """The function that turns `rows` into the columns of `schema`."""
        values = restore(self.known.values, self.known.item_type)
        return partial(_rendered, self._whole and self._whole[1], values, self.known.labels, self.schema.names)

    def rows(self) -> Iterator[pa.RecordBatch]:
        """The recommendations in the order of `basket`, which is a key, or a row number from 1."""
        batches, threads, start = self._batches(), self._job.threads, partial(_Block.of, self._top)
        if self._whole:
            whole = self._whole[0]
            for rows in threads.map(lambda batch: start(batch).add(whole).rows(), batches):
                yield from in_chunks(rows, self._job.budget.block // _RULE_BYTES * rows.num_columns)  # to render
        while blocks_at_once := list(map(start, itertools.islice(batches, _BLOCKS_AT_ONCE))):
            for segment, offers in self._segments():
                list(threads.map(partial(_Block.add, segment=segment, offers=offers), blocks_at_once))
                del segment, offers
            yield from map(_Block.rows, blocks_at_once)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        """The baskets in order, few enough at a time that the recommendations of several blocks fit in memory."""
        budget, batches = self._job.budget, self._ranked()
        room = budget.of(Share.RECOMMENDATIONS) // max(_BLOCKS_AT_ONCE, 2 * budget.threads)
        if not self._source.numbered:  # a long table's baskets come in the order of their hash partitions
            unordered = Range.of(self._job.scratch.write("baskets", batches))
            batches = sorted_batches(self._job, unordered, Order(_by_key))
        for batch in batches:
            row_bytes = _PLACE_BYTES + _RULE_BYTES * (not self._whole) + batch["key"].nbytes // max(1, batch.num_rows)
            most = max(1, room // row_bytes // max(1, self._top))
            yield from (batch.slice(start, most) for start in range(0, batch.num_rows, most))

    def _ranked(self) -> Iterator[pa.RecordBatch]:
        """The source's baskets as ascending ranks, each with its key or its row's number. It also counts them."""
        rows_before, source = 0, self._source
        pieces = (piece for split in source.splits for piece in split.pieces())
        for chunk in self._job.threads.map(self._decode, pieces):
            keys = to_arrow(to_numpy(chunk.keys).astype(np.int64) + rows_before + 1) if source.numbered else chunk.keys
            assert keys is not None
            rows_before, self.baskets, self._key_type = rows_before + chunk.rows, self.baskets + len(keys), keys.type
            if self.known.items is not None:
                yield batch_of(basket=chunk.baskets.to_arrow(), key=keys, group=self._groups_of(chunk))

    def _groups_of(self, chunk: Chunk) -> np.ndarray:
        """The saved group of each basket. One whose group has no rules gets the number after the last."""
        if self._groups is None:
            return np.zeros(chunk.baskets.rows, np.uint32)
        numbers = self._groups.numbers(group_cells(chunk.carried), self._source.group_fields)
        return np.minimum(numbers, np.uint32(len(self._groups)))

    def _decode(self, piece: Callable[[], Any]) -> Chunk:
        """A piece's chunk, whose baskets are ascending ranks."""
        chunk, items = self._source.convert(piece()), self.known.items
        return chunk._replace(baskets=items.ranked(chunk).sorted()) if items else chunk

    def _segments(self) -> Iterator[tuple[Segment, pa.RecordBatch]]:
        """The offers with their columns, as many at a time as fit in memory."""
        first, room = 0, self._job.budget.of(Share.OFFERS) // 2  # and as much for their trie
        for offers in rebatch(self._job.scratch.read(self._offers), room):
            yield Segment(offers, self.known, first), offers
            first += offers.num_rows
            del offers


def _by_key(baskets: pa.RecordBatch) -> Records:
    return side_by_side(sort_keys(baskets["key"]), of_numbers(to_numpy(baskets["group"]), 4))


def _rendered(
    offers: pa.RecordBatch | None, values: pa.Array, labels: pa.Array | None, names: list[str], rows: pa.RecordBatch
) -> pa.RecordBatch:
    """The rows with their offers' columns, and with items and any labels in place of the saved items' numbers."""
    own = rows if offers is None else take(offers, to_numpy(rows["offer"]))
    columns = {"basket": rows["basket"], "rank": rows["rank"], **dict(zip(own.schema.names, own.columns, strict=True))}
    item = Lists.from_matrix(to_numpy(own["item"])[:, None])
    columns["item"] = item.encoded(values).values
    for side in SIDES:
        columns[side] = Lists.from_arrow(own[side]).encoded(values)
        if labels is not None:
            columns[LABEL_COLUMNS[side]] = Lists.from_arrow(own[side]).encoded(labels)
            columns["label"] = item.encoded(labels).values
    return batch_of(**{name: columns[name] for name in names})
