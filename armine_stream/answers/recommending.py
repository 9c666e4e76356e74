"""`recommend`: for each basket, the first items in the rules' order that a rule offers and the basket lacks."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, concat, rebatch, to_arrow, to_numpy
from ..base.jit import kernel
from ..base.lists import Lists, group, take
from ..base.records import sort_keys
from ..base.views import list_at
from ..base.vocabulary import distinct_pairs
from ..results.columns import LABEL_COLUMNS
from ..results.saved import Saved
from ..runtime.budget import Share
from ..runtime.job import Job
from ..runtime.sorting import Order, Range, sorted_batches
from ..sources.chunk import Chunk, Source
from ..sources.values import restore
from .catalog import Catalog
from .trie import Trie

_OFFERED = (("item", "consequent"), ("label", "consequent_labels"))
_BLOCKS_AT_ONCE = 8
_ROW_BYTES = 200  # of a recommendation with its rule, roughly
_NONE = np.iinfo(np.int64).max


class _Offers(NamedTuple):
    """An offer is one item of one rule's consequent. Offers are numbered in the rules' order: lower is better."""

    by_node: Lists
    items: np.ndarray
    first: int  # the number of this segment's first offer


class _Block(NamedTuple):
    baskets: Lists
    keys: pa.Array
    best: np.ndarray
    found: list[pa.RecordBatch]

    def rows(self) -> pa.RecordBatch:
        rows = concat(self.found)
        if len(self.found) > 1:
            rows = rows.take(to_arrow(np.lexsort((to_numpy(rows["rank"]), to_numpy(rows["row"])))))
        return rows.set_column(0, "basket", self.keys.take(rows["row"]))


class _Segment:
    """As many consecutive rules as fit in memory, with their items as the catalog's numbers."""

    def __init__(self, rules: pa.RecordBatch, catalog: Catalog, first: int) -> None:
        from_root = np.zeros(rules.num_rows, np.uint32)
        self._offered, self._rules, self._trie = Lists.from_arrow(rules["consequent"]), rules, Trie()
        consequents = Lists(self._offered.offsets, catalog.ranks[self._offered.codes])
        offsets, numbers = Lists.from_arrow(rules["antecedent"])
        every_rank = np.arange(len(catalog.items or ()), dtype=np.uint32)
        antecedents = Lists(offsets, catalog.ranks[numbers]).recoded(every_rank)  # two spellings may now be one item
        nodes = self._trie.add(from_root, antecedents.sorted())
        self.rules, self._items = rules.num_rows, len(catalog.items or ())
        self._rule_of = np.repeat(np.arange(rules.num_rows), consequents.lengths)
        # Of one antecedent's offers of an item, only the first can ever be taken.
        pairs = distinct_pairs(nodes[self._rule_of], consequents.codes)[0]
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(pairs), prepend=-1)).astype(np.uint32)
        by_node = group(nodes[self._rule_of[firsts]], self._trie.nodes)
        self.offers = _Offers(Lists(by_node.offsets, firsts[by_node.codes]), consequents.codes, first)

    def improve(self, block: _Block) -> None:
        """Fills free places, and adds a row for each. Earlier segments' offers are never displaced."""
        best = block.best
        unfilled = np.flatnonzero(best[:, -1, 0] == _NONE).astype(np.uint32)
        to_beat = np.full(self._items + 1, _NONE)  # one more, for the item of a free place
        for rows, nodes in self._trie.inside(np.zeros_like(unfilled), block.baskets.take(unfilled)):
            _consider(block.baskets, unfilled[rows], nodes, self.offers, best, to_beat)
        row, place = np.nonzero((best[:, :, 0] >= self.offers.first) & (best[:, :, 0] != _NONE))
        offers = best[row, place, 0] - self.offers.first
        columns = {"row": to_arrow(row), "rank": to_arrow(place + 1), "item": to_arrow(self._offered.codes[offers])}
        rules = take(self._rules, self._rule_of[offers])
        block.found.append(
            pa.RecordBatch.from_arrays([*columns.values(), *rules.columns], [*columns, *rules.schema.names])
        )


class Recommender:
    def __init__(self, job: Job, saved: Saved, source: Source, top: int) -> None:
        self._job, self._saved, self.catalog = job, saved, Catalog(job, saved, source)
        self._source = self.catalog.matching(source)
        self._top = min(top, len(self.catalog.items or ()))
        self._rules = job.scratch.write("rules", map(self._numbered, saved.coded(self._unlabelled)))
        self._held = [each for each in itertools.islice(self._segments(), 1) if each.rules == saved.rows]
        self.baskets = 0
        self._key_type = pa.int64()

    @property
    def schema(self) -> pa.Schema:
        """The columns of the recommendations. The key's type is known once the rows have been read."""
        rules = self._saved.schema
        offered = [(name, rules.field(side).type.value_type) for name, side in _OFFERED if side in rules.names]
        return pa.schema([("basket", self._key_type), ("rank", pa.int64()), *offered, *rules])

    @property
    def render(self) -> Callable[[pa.RecordBatch], pa.RecordBatch]:
        """The function that turns `rows` into the columns of `schema`."""
        values = restore(self.catalog.values, self.catalog.item_type)
        return partial(_named, values, self.catalog.labels, self.schema.names)

    @property
    def _unlabelled(self) -> list[str]:
        return [name for name in self._saved.schema.names if name not in LABEL_COLUMNS.values()]

    def _numbered(self, rules: pa.RecordBatch) -> pa.RecordBatch:
        columns = dict(zip(rules.schema.names, rules.columns, strict=True))
        return batch_of(
            **columns | {side: self.catalog.numbered(rules[side]).to_arrow() for side in self.catalog.sides}
        )

    def rows(self) -> Iterator[pa.RecordBatch]:
        """The recommendations in the order of `basket`, which is a key, or a row number from 1."""
        blocks = self._blocks()
        while blocks_at_once := list(itertools.islice(blocks, _BLOCKS_AT_ONCE)):
            for segment in self._held or self._segments():
                list(self._job.threads.map(segment.improve, blocks_at_once))
                del segment
            yield from map(_Block.rows, blocks_at_once)

    def _blocks(self) -> Iterator[_Block]:
        """The baskets in order, few enough at a time that the recommendations of several blocks fit in memory."""
        room = self._job.budget.of(Share.RECOMMENDATIONS) // _BLOCKS_AT_ONCE
        batches = self._ranked()
        if not self._source.numbered:  # a long table's baskets come in the order of their hash partitions
            unordered = self._job.scratch.write("baskets", batches)
            batches = sorted_batches(self._job, Range.of(unordered), Order(lambda batch: sort_keys(batch["key"])))
        for batch in batches:
            row_bytes = _ROW_BYTES + batch["key"].nbytes // max(1, batch.num_rows)
            most = max(1, room // row_bytes // max(1, self._top))
            for start in range(0, batch.num_rows, most):
                some = batch.slice(start, most)
                free = np.full((some.num_rows, self._top, 2), [_NONE, len(self.catalog.items or ())])
                yield _Block(Lists.from_arrow(some["basket"]), some["key"], free, [])

    def _ranked(self) -> Iterator[pa.RecordBatch]:
        """The source's baskets as ascending ranks, each with its key or its row's number. It also counts them."""
        rows_before, source = 0, self._source
        pieces = (piece for split in source.splits for piece in split.pieces())
        for chunk in self._job.threads.map(self._decode, pieces):
            keys = to_arrow(to_numpy(chunk.keys).astype(np.int64) + rows_before + 1) if source.numbered else chunk.keys
            assert keys is not None
            rows_before, self.baskets, self._key_type = rows_before + chunk.rows, self.baskets + len(keys), keys.type
            if self.catalog.items is not None:
                yield batch_of(basket=self.catalog.items.ranked(chunk).sorted().to_arrow(), key=keys)

    def _decode(self, piece: Callable[[], Any]) -> Chunk:
        return self._source.convert(piece())

    def _segments(self) -> Iterator[_Segment]:
        """The saved rules, as many at a time as fit in memory."""
        first = 0
        room = self._job.budget.of(Share.OFFERS) // 2  # and as much for their trie
        for rules in rebatch(self._job.scratch.read(self._rules), room):
            segment = _Segment(rules, self.catalog, first)
            first += len(segment.offers.items)
            yield segment
            del segment, rules


def _named(values: pa.Array, labels: pa.Array | None, names: list[str], rows: pa.RecordBatch) -> pa.RecordBatch:
    """The rows with their items, and any labels, in place of their numbers."""
    columns, item = (
        dict(zip(rows.schema.names, rows.columns, strict=True)),
        Lists.from_matrix(to_numpy(rows["item"])[:, None]),
    )
    columns["item"] = item.encoded(values).values
    for side in ("antecedent", "consequent"):
        columns[side] = Lists.from_arrow(rows[side]).encoded(values)
        if labels is not None:
            columns[LABEL_COLUMNS[side]] = Lists.from_arrow(rows[side]).encoded(labels)
            columns["label"] = item.encoded(labels).values
    return batch_of(**{name: columns[name] for name in names})


@kernel
def _consider(
    baskets: Lists, rows: np.ndarray, nodes: np.ndarray, offers: _Offers, best: np.ndarray, to_beat: np.ndarray
) -> None:
    """Improves each basket's offers by those of the nodes that it matched.

    `best[row]` is that basket's (offer, item) pairs, best first, with each item at most once.
    While a basket's matches last, `to_beat` has each item's best offer so far, or -1 if the basket holds it.
    """
    last, match = best.shape[1] - 1, 0
    while match < len(rows):
        row, own = rows[match], best[rows[match]]
        for item in list_at(baskets, row):
            to_beat[item] = -1
        for place in range(last + 1):
            to_beat[own[place, 1]] = own[place, 0]
        while match < len(rows) and rows[match] == row:
            for local in list_at(offers.by_node, nodes[match]):
                offer, item = offers.first + local, offers.items[local]
                if offer >= own[last, 0]:
                    break
                if offer < to_beat[item]:
                    place = 0
                    while place < last and own[place, 1] != item:
                        place += 1
                    to_beat[own[place, 1]], to_beat[item] = _NONE, offer
                    while place and own[place - 1, 0] > offer:
                        own[place, 0], own[place, 1] = own[place - 1, 0], own[place - 1, 1]
                        place -= 1
                    own[place, 0], own[place, 1] = offer, item
            match += 1
        for item in list_at(baskets, row):
            to_beat[item] = _NONE
        for place in range(last + 1):
            to_beat[own[place, 1]] = _NONE
