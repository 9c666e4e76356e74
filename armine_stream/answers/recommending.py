"""`recommend`: for each basket, the first items in the rules' order that a rule offers and the basket lacks."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import concat, rebatch, runs, to_arrow, to_numpy
from ..base.jit import kernel
from ..base.lists import Lists, group
from ..base.views import list_at
from ..results.saved import Saved
from ..runtime.budget import MIB
from ..runtime.job import Job
from ..sources.chunk import Chunk, Source
from .catalog import Catalog
from .trie import Trie

_OFFERED = (("item", "consequent"), ("label", "consequent_labels"))
_NONE = np.iinfo(np.int64).max


class _Offers(NamedTuple):
    """An offer is one item of one rule's consequent. Offers are numbered in the rules' order: lower is better."""

    by_node: Lists
    items: np.ndarray
    first: int  # the number of this segment's first offer


class _Segment:
    """As many consecutive rules as fit in memory."""

    def __init__(self, rules: pa.RecordBatch, catalog: Catalog, first: int) -> None:
        from_root = np.zeros(rules.num_rows, np.uint32)
        consequents, self._rules, self._trie = catalog.ranked(rules["consequent"]), rules, Trie()
        nodes = self._trie.add(from_root, catalog.ranked(rules["antecedent"]).sorted())
        self._rule_of = np.repeat(np.arange(rules.num_rows), consequents.lengths)
        self.offers = _Offers(group(nodes[self._rule_of], self._trie.nodes), consequents.codes, first)

    def improve(self, baskets: Lists, best: np.ndarray) -> pa.RecordBatch:
        """Fills free places in `best`, and returns a row for each. Earlier segments' offers are never displaced."""
        for rows, nodes in self._trie.inside(np.zeros(baskets.rows, np.uint32), baskets):
            _consider(baskets, rows, nodes, self.offers, best)
        row, place = np.nonzero((best[:, :, 0] >= self.offers.first) & (best[:, :, 0] != _NONE))
        offers = best[row, place, 0] - self.offers.first
        columns = {"row": to_arrow(row), "rank": to_arrow(place + 1)}
        for name, side in _OFFERED:
            if side in self._rules.schema.names:
                columns[name] = self._rules[side].flatten().take(to_arrow(offers))
        rules = self._rules.take(to_arrow(self._rule_of[offers]))
        return pa.RecordBatch.from_arrays([*columns.values(), *rules.columns], [*columns, *rules.schema.names])


class Recommender:
    def __init__(self, job: Job, saved: Saved, source: Source, top: int) -> None:
        self._job, self._saved, self._catalog = job, saved, Catalog(job, saved, source.item_type)
        self._source = self._catalog.matching(source)
        self._top = min(top, len(self._catalog.items or ()))
        segments = self._segments()
        self._held = [segment for segment in (next(segments, None),) if segment]
        self._whole = next(segments, None) is None
        self.baskets = 0
        self._key_type = pa.int64()

    @property
    def schema(self) -> pa.Schema:
        """Final once the rows have been read."""
        rules = self._saved.schema
        offered = [(name, rules.field(side).type.value_type) for name, side in _OFFERED if side in rules.names]
        return pa.schema([("basket", self._key_type), ("rank", pa.int64()), *offered, *rules])

    def rows(self) -> Iterator[pa.RecordBatch]:
        """In the order of the source's baskets; `basket` is a key, or a row number from 1."""
        return self._job.threads.map(self._recommend, self._blocks())

    def _blocks(self) -> Iterator[tuple[Lists, pa.Array]]:
        """Ranked baskets and their keys, few enough at a time that their recommendations fit in memory."""
        rows_before, items = 0, self._catalog.items
        most = max(1, self._job.budget.block // 128 // max(1, self._top))
        pieces = (piece for split in self._source.splits for piece in split.pieces())
        for chunk in self._job.threads.map(self._decode, pieces):
            keys: pa.Array = (
                to_arrow(to_numpy(chunk.keys).astype(np.int64) + rows_before + 1)
                if self._source.numbered
                else chunk.keys
            )
            rows_before, self.baskets, self._key_type = rows_before + chunk.rows, self.baskets + len(keys), keys.type
            if items is not None:
                baskets = items.ranked(chunk)
                for some in runs(np.ones(baskets.rows, np.int64), most):
                    yield baskets.slice(some), keys[some]

    def _decode(self, piece: Callable[[], Any]) -> Chunk:
        return self._source.convert(piece())

    def _recommend(self, block: tuple[Lists, pa.Array]) -> pa.RecordBatch:
        baskets, keys = block[0].sorted(), block[1]
        best = np.full((baskets.rows, self._top, 2), _NONE)
        found = [segment.improve(baskets, best) for segment in (self._held if self._whole else self._segments())]
        rows = concat(found)
        if len(found) > 1:
            rows = rows.take(to_arrow(np.lexsort((to_numpy(rows["rank"]), to_numpy(rows["row"])))))
        return rows.set_column(0, "basket", keys.take(rows["row"]))

    def _segments(self) -> Iterator[_Segment]:
        first = 0
        for rules in rebatch(self._saved.batches(), self._job.budget.table // 6):
            segment = _Segment(rules, self._catalog, first)
            first += len(segment.offers.items)
            yield segment


def by_key(job: Job, rows: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Orders the rows of a long table's baskets, which come in the order of their hash partitions."""
    import duckdb

    parts = job.scratch.write("recommendations", rows)
    if not parts:
        return
    schema = next(job.scratch.read(parts)).schema
    settings: dict[str, Any] = {
        "memory_limit": f"{max(job.budget.pooled // 2 // MIB, 48)}MiB",
        "threads": 1,
        "temp_directory": job.scratch.locate(f"{parts[0].name}.sorting"),
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
    }
    with duckdb.connect(config=settings) as connection:
        relation = connection.from_arrow(pa.RecordBatchReader.from_batches(schema, job.scratch.read(parts)))
        for batch in pa.RecordBatchReader.from_stream(relation.order("basket, rank")):
            yield batch.cast(schema)


@kernel
def _consider(baskets: Lists, rows: np.ndarray, nodes: np.ndarray, offers: _Offers, best: np.ndarray) -> None:
    """`best[row]` is that basket's (offer, item) pairs, best first, with each item at most once."""
    last = best.shape[1] - 1
    for match in range(len(rows)):
        row = rows[match]
        for local in list_at(offers.by_node, nodes[match]):
            offer, item = offers.first + local, np.int64(offers.items[local])
            if offer >= best[row, last, 0]:
                break
            place = 0
            while place < last and best[row, place, 1] != item:
                place += 1
            held = False
            for own in list_at(baskets, row):
                held |= own == item
            if held or best[row, place, 0] < offer:
                continue
            while place and best[row, place - 1, 0] > offer:
                best[row, place, 0], best[row, place, 1] = best[row, place - 1, 0], best[row, place - 1, 1]
                place -= 1
            best[row, place, 0], best[row, place, 1] = offer, item
