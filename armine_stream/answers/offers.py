"""Saved rules as offers, and the best of those for a basket. The command and `Recommender` both go by this.

An offer is one item of one rule's consequent. Offers are numbered in the order of their ranking: lower is better.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, runs, to_arrow, to_numpy
from ..base.bits import ONE, ZERO
from ..base.jit import inline, kernel
from ..base.lists import Lists, group, side_by_side, take, where
from ..base.records import Records, of_lists, of_numbers, sortable_floats
from ..base.views import list_at
from ..base.vocabulary import distinct_pairs
from ..errors import InputError
from ..mining.families import families_of
from ..results.columns import LABEL_COLUMNS
from ..results.saved import Saved
from ..runtime.job import Job
from ..runtime.sorting import Order, Range, sorted_batches
from ..runtime.tables import Parts
from ..sources.groups import Groups
from ..sources.shaping.numbers import numbers_in
from .grouping.saved import group_numbers
from .listing import GROUP, ROW, numbered
from .lookup import Lookup
from .measures import best_first
from .rendering import RULE_COUNTS, SIDES
from .saved_items import SavedItems
from .trie import Trie

FREE = np.iinfo(np.int64).max  # the offer of a place that has none yet


def columns_of(saved: Saved) -> list[pa.Field]:
    """The columns of a recommendation after `basket`: its rank, its item and any label, and those of its rule."""
    rules = [field for field in saved.schema if field.name != "rank"]
    offered = (("item", "consequent"), ("label", LABEL_COLUMNS["consequent"]))
    own = [pa.field(name, each.type.value_type) for name, side in offered for each in rules if each.name == side]
    return [pa.field("rank", pa.int64()), *own, *rules]


def ranked_offers(job: Job, saved: Saved, known: SavedItems, groups: Groups | None = None) -> Parts:
    """The table of the offers, best first: `item`, `GROUP` and its rule's columns, with numbered items and no labels.

    A rule with several items on the right does not offer one that has a rule of its own from the same antecedent.
    """
    sort = saved.about["filters"].get("sort") or "confidence"
    if not (saved.has(sort) or (sort != "value" and saved.has(*RULE_COUNTS[: 2 if sort == "confidence" else 3]))):
        raise InputError(
            f"offers are ranked by {sort}, so the rules need that column, or 'count' and 'antecedent_count'"
        )
    alone, others = job.scratch.writer("offers"), job.scratch.writer("offers")
    for offers in _offers(saved, known, groups, job.budget.block):
        is_alone = Lists.from_arrow(offers["consequent"]).lengths == 1
        alone.append(where(offers, is_alone))
        others.append(where(offers, ~is_alone))
    kept, shared = alone.close(), others.close()
    if shared:
        own = (families_of(_with_item(batch), np.ones(batch.num_rows, np.uint8)) for batch in job.scratch.read(kept))
        lookup = Lookup(job, job.scratch.write("offers", own))
        unmatched = lookup.answer(job.scratch.read(shared), _with_item, lambda batch, met: where(batch, met == 0))
        kept += job.scratch.write("offers", unmatched)
        del lookup, unmatched
    ranked = sorted_batches(job, Range.of(kept), Order(partial(_ranking, saved, known.codes)))
    return job.scratch.write("offers", (batch.drop_columns(ROW) for batch in ranked))


def _offers(saved: Saved, known: SavedItems, groups: Groups | None, size: int) -> Iterator[pa.RecordBatch]:
    """The offers in the saved order, with the number of their rule, in batches of up to so many bytes."""
    wanted = [name for name in saved.schema.names if name not in (*LABEL_COLUMNS.values(), "rank")]
    for rules in numbered(saved.coded(wanted)):
        columns = dict(zip(rules.schema.names, rules.columns, strict=True))
        columns |= {side: known.numbered(rules[side]).to_arrow() for side in SIDES}
        columns[GROUP] = group_numbers(saved, groups, rules)
        coded, offered = batch_of(**columns), Lists.from_arrow(columns["consequent"])
        row_bytes = 8 * (len(columns) + offered.lengths + Lists.from_arrow(columns["antecedent"]).lengths)
        for some in runs(offered.lengths * row_bytes.astype(np.int64), size):
            offers = take(coded, np.repeat(np.arange(some.start, some.stop), offered.lengths[some]))
            yield offers.add_column(0, "item", to_arrow(offered.slice(some).codes))


def _with_item(offers: pa.RecordBatch) -> Lists:
    """Each offer's antecedent, and then its item and its group."""
    own = np.column_stack([to_numpy(offers["item"]), to_numpy(offers[GROUP])])
    return side_by_side(Lists.from_arrow(offers["antecedent"]), Lists.from_matrix(own))


def _ranking(saved: Saved, codes: np.ndarray, offers: pa.RecordBatch) -> Records:
    """The records that rank offers. `codes` put the saved items' numbers in the order of their values."""
    figures = {name: to_numpy(offers[name]) for name in RULE_COUNTS if saved.has(name)}
    sort, item = saved.about["filters"].get("sort"), of_numbers(codes[to_numpy(offers["item"])], 4)
    # The figure that is shown may have been edited. The counts then settle what its floats leave tied.
    best = _highest_first(saved, offers, sort or "confidence", least=sort == "p_value")
    if len(figures) == len(RULE_COUNTS) and sort != "value":
        baskets = to_numpy(offers["baskets"]) if saved.by else saved.about["baskets"] or 1
        both, left, right = (each.astype(np.int64) for each in figures.values())
        best = side_by_side(best, of_numbers(best_first(sort or "confidence", both, left, right, baskets)))
    elif not sort and saved.has("count", "antecedent_count"):
        confidence = figures["count"] / np.maximum(figures["antecedent_count"], 1)
        best = side_by_side(best, of_numbers(~sortable_floats(confidence)))
    commonest, row = _highest_first(saved, offers, "count", "support"), of_numbers(to_numpy(offers[ROW]))
    if sort:  # the saved order settles ties, but that of `partners` goes by antecedent
        return side_by_side(best, *[commonest] * ("rank" in saved.schema.names), row, item)
    # The rest is the usual order of rules, which these may not have been saved in.
    rarest = _highest_first(saved, offers, "consequent_count", "lift", least=saved.has("consequent_count"))
    antecedents, consequents = (Lists.from_arrow(offers[side]) for side in SIDES)
    sides = (of_lists(Lists(side.offsets, codes[side.codes] + np.uint32(1)), 4) for side in (antecedents, consequents))
    end = of_numbers(np.zeros(offers.num_rows, np.uint32), 4)
    return side_by_side(
        best, commonest, of_numbers(consequents.lengths, 1), rarest, next(sides), end, next(sides), item
    )


def _highest_first(saved: Saved, offers: pa.RecordBatch, *names: str, least: bool = False) -> Records:
    """Records that sort offers by the first of these figures that they have, with null last; or the `least` first."""
    name = next(filter(saved.has, names), None)
    numbers = numbers_in(offers[name], ".") if name else np.zeros(offers.num_rows)
    return of_numbers(sortable_floats(np.where(np.isnan(numbers), np.inf, numbers if least else -numbers)))


class Segment:
    """Some consecutive offers, by their antecedents. Threads may share it."""

    def __init__(self, offers: pa.RecordBatch, known: SavedItems, first: int) -> None:
        """`first` is the number of the first offer."""
        offsets, numbers = Lists.from_arrow(offers["antecedent"])
        self._ranks = len(known.items or ())
        every_rank = np.arange(self._ranks, dtype=np.uint32)
        antecedents = Lists(offsets, known.ranks[numbers]).recoded(every_rank)  # two spellings may now be one item
        self.first, self._items, self._trie = first, known.ranks[to_numpy(offers["item"])], Trie()
        nodes = self._trie.add(to_numpy(offers[GROUP]), antecedents.sorted())
        # Of one antecedent's offers of an item, only the first can ever be taken.
        pairs = distinct_pairs(nodes, self._items)[0]
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(pairs), prepend=-1)).astype(np.uint32)
        by_node = group(nodes[firsts], self._trie.nodes)
        self._by_node = Lists(by_node.offsets, firsts[by_node.codes])

    def improve(self, baskets: Lists, groups: np.ndarray, best: np.ndarray) -> None:
        """Fills the free places of baskets of ascending ranks. `best` has their (offer, item) pairs, best first."""
        held = np.zeros(self._ranks, bool)
        for rows, nodes in self._trie.inside(groups, baskets):
            _consider(baskets, rows, nodes, (self._by_node, self._items, self.first), best, held)


@inline
def _place(own: np.ndarray, offer: int, item: int) -> None:
    """Puts an offer among a basket's places, if it is better than any other of its item."""
    place = 0
    while place < len(own) - 1 and own[place, 1] != item and own[place, 0] != FREE:
        place += 1
    if offer < own[place, 0]:
        while place and own[place - 1, 0] > offer:
            own[place, 0], own[place, 1] = own[place - 1, 0], own[place - 1, 1]
            place -= 1
        own[place, 0], own[place, 1] = offer, item


@kernel
def _consider(
    baskets: Lists, rows: np.ndarray, nodes: np.ndarray, offers: tuple, best: np.ndarray, held: np.ndarray
) -> None:
    """Improves each basket's places by the offers of the nodes that it matched. `held` is all false between baskets."""
    (by_node, items, first), match = offers, ZERO
    while match < len(rows):
        row, own = rows[match], best[rows[match]]
        for item in list_at(baskets, row):
            held[item] = True
        worst = own[len(own) - 1, 0] - first
        while match < len(rows) and rows[match] == row:
            for offer in list_at(by_node, nodes[match]):
                if offer >= worst:
                    break
                if not held[items[offer]]:
                    _place(own, first + offer, items[offer])
                    worst = own[len(own) - 1, 0] - first
            match += ONE
        for item in list_at(baskets, row):
            held[item] = False
