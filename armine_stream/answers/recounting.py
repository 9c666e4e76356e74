"""`recount`: saved itemsets or rules as the candidates of one scan over other data."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, to_arrow, to_numpy
from ..base.lists import Lists, side_by_side
from ..base.records import numbers_at, of_lists, of_numbers, to_lists
from ..mining.ranking import Items
from ..mining.scanning import scan
from ..mining.trees.counting import TreeCounter
from ..mining.trees.tree import Tree, counted_trees, rarest_first
from ..results.blocks import Blocks
from ..results.saved import Saved
from ..runtime.budget import Budget
from ..runtime.job import Job, release_memory
from ..runtime.sorting import sorted_records, write_records
from ..runtime.tables import Folder, Parts
from ..runtime.workdir import Outcome
from ..sources.chunk import Chunk, Source
from .catalog import Catalog
from .rendering import RULE_COUNTS

_COUNTS = {"itemsets": ["count"], "rules": list(RULE_COUNTS)}


def recounted(job: Job, saved: Saved, source: Source) -> tuple[Outcome, Blocks]:
    """The scan's totals, and the saved rows in their order with the new counts added as `new_count` and so on."""
    with job.phase("reading the saved result"):
        catalog, names = Catalog(job, saved, source.item_type, source.fold_case), _COUNTS[saved.kind]
        questions = write_records(job, "questions", _questions(saved, catalog))
        trees, asked = job.scratch.writer("Ck"), job.scratch.writer("questions")
        for records in sorted_records(job, questions):
            ends = records.offsets[1:]
            tree, nodes = Tree.of_itemsets(
                _lowered(to_lists(records.spans(records.offsets[:-1], ends - 12), np.dtype(np.uint32)))
            )
            trees.append(tree.to_batch(np.ones(len(tree.items), bool)))
            asked.append(batch_of(node=nodes, number=numbers_at(records, ends - 8)))
        written = trees.close()
    release_memory()
    outcome = scan(
        job, catalog.matching(source), 1, "saved itemsets", _count, job.scratch, job.budget, catalog.items, written
    )

    counted = (totals for part in written for _, totals in counted_trees(job.scratch, part, outcome["counts"]))
    answers = (
        side_by_side(of_numbers(to_numpy(batch["number"])), of_numbers(totals[to_numpy(batch["node"])]))
        for batch, totals in zip(job.scratch.read(asked.close()), counted, strict=True)
    )

    def rows() -> Iterator[pa.RecordBatch]:
        in_order = (
            numbers_at(records, records.offsets[1:] - 8)
            for records in sorted_records(job, write_records(job, "answers", answers))
        )
        held = np.zeros(0, np.int64)
        for batch in saved.batches():
            while len(held) < len(names) * batch.num_rows:
                held = np.concatenate([held, next(in_order)])
            counts, held = np.split(held, [len(names) * batch.num_rows])
            for name, column in zip(names, counts.reshape(len(names), -1), strict=True):
                batch = batch.append_column(f"new_{name}", to_arrow(column))
            yield batch

    blocks = Blocks.of_batches(job, rows())
    with job.phase("gathering the counts"):
        blocks.keep()
    return outcome, blocks


def _questions(saved: Saved, catalog: Catalog) -> Iterator[Lists]:
    """Each itemset to count, rarest item first and each rank raised by one; then a 0, and the question's number."""
    asked, every_rank = 0, np.arange(len(catalog.items or ()), dtype=np.uint32)
    for batch in saved.batches():
        sides = [catalog.ranked(batch[side]) for side in catalog.sides]
        for itemsets in sides if len(sides) == 1 else [side_by_side(*sides), *sides]:
            distinct = itemsets.recoded(every_rank)  # two saved spellings may now be one item
            ranks, end = rarest_first(distinct), of_numbers(np.zeros(itemsets.rows, np.uint32), 4)
            yield side_by_side(
                of_lists(Lists(ranks.offsets, ranks.codes + 1), 4), end, of_numbers(asked + np.arange(itemsets.rows))
            )
            asked += itemsets.rows


def _lowered(itemsets: Lists) -> Lists:
    return Lists(itemsets.offsets, itemsets.codes - 1)


def _count(chunks: Iterable[Chunk], folder: Folder, budget: Budget, items: Items | None, trees: Parts) -> Outcome:
    """One task's counts for the trees, and its number of baskets."""
    if items is None:
        return Outcome(totals={"baskets": sum(chunk.baskets.rows for chunk in chunks)})
    counter, baskets = TreeCounter(folder, budget, trees, len(items), least=0), 0
    for ranked in map(items.ranked, chunks):
        counter.add_baskets(ranked)
        baskets += ranked.rows
    return Outcome({"counts": counter.close()}, {"baskets": baskets})
