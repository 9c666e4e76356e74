"""Counting given itemsets in one scan, as the candidates of scan 3 are counted."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import numpy as np

from ..base.arrays import batch_of, to_numpy
from ..base.lists import Lists, side_by_side
from ..base.records import Records, numbers_at, of_lists, of_numbers, to_lists
from ..mining.scanning import scan
from ..mining.trees.counting import TreeCounter
from ..mining.trees.tree import Tree, counted_trees, rarest_first
from ..runtime.budget import Budget
from ..runtime.job import Job, release_memory
from ..runtime.sorting import sorted_records, write_records
from ..runtime.tables import Folder, Parts
from ..runtime.workdir import Outcome
from ..sources.chunk import Chunk, Source


class Ranking(Protocol):
    """What numbers the items of chunks, as `Items` does."""

    def __len__(self) -> int: ...

    def ranked(self, chunk: Chunk) -> Lists: ...


class Counts:
    """Counts in the order of their questions, to be taken a stretch at a time."""

    def __init__(self, job: Job, answers: Iterable[Records]) -> None:
        in_order = sorted_records(job, write_records(job, "answers", answers))
        self._blocks = (numbers_at(records, records.offsets[1:] - 8) for records in in_order)
        self._held = np.zeros(0, np.int64)

    def take(self, number: int) -> np.ndarray:
        """The next so many."""
        while len(self._held) < number:
            self._held = np.concatenate([self._held, next(self._blocks)])
        taken, self._held = np.split(self._held, [number])
        return taken


def count_itemsets(
    job: Job, source: Source, items: Ranking | None, itemsets: Iterable[Lists], what: str, as_one_class: bool = False
) -> tuple[Outcome, Counts]:
    """The totals of a scan, and the counts in it of some itemsets of distinct ranks.

    `as_one_class` puts one more item, the rarest, into every basket and itemset. A basket then gives only one row.
    """
    outcome, answers = answer(job, source, items, in_turn(itemsets), what, as_one_class)
    return outcome, Counts(job, answers)


def in_turn(batches: Iterable[Lists]) -> Iterator[tuple[Lists, np.ndarray]]:
    """Itemsets as questions: each with its number."""
    asked = 0
    for itemsets in batches:
        yield itemsets, asked + np.arange(itemsets.rows)
        asked += itemsets.rows


def answer(
    job: Job,
    source: Source,
    items: Ranking | None,
    questions: Iterable[tuple[Lists, np.ndarray]],
    what: str,
    as_one_class: bool = False,
) -> tuple[Outcome, Iterator[Records]]:
    """As `count_itemsets`, with a record of each question's number and count, in no order."""
    root = [len(items)] if items and as_one_class else []
    trees, asked = job.scratch.writer("Ck"), job.scratch.writer("questions")
    with job.phase(f"ordering the {what}"):
        table = write_records(
            job, "questions", (_records(_with(root, itemsets), numbers) for itemsets, numbers in questions)
        )
        for records in sorted_records(job, table):
            ends = records.offsets[1:]
            offsets, raised = to_lists(records.spans(records.offsets[:-1], ends - 12), 4)
            tree, nodes = Tree.of_itemsets(Lists(offsets, raised - 1))
            trees.append(tree.to_batch(np.ones(len(tree.items), bool)))
            asked.append(batch_of(node=nodes, number=numbers_at(records, ends - 8)))
        written = trees.close()
    release_memory()
    outcome = scan(job, source, 1, what, _count, job.scratch, job.budget, items, root, written)
    counted = (totals for part in written for _, totals in counted_trees(job.scratch, part, outcome["counts"]))
    return outcome, (
        side_by_side(of_numbers(to_numpy(batch["number"])), of_numbers(totals[to_numpy(batch["node"])]))
        for batch, totals in zip(job.scratch.read(asked.close()), counted, strict=True)
    )


def _with(root: list[int], lists: Lists) -> Lists:
    return side_by_side(lists, Lists.from_matrix(np.full((lists.rows, 1), root))) if root else lists


def _records(itemsets: Lists, numbers: np.ndarray) -> Records:
    """Each itemset, rarest item first and each rank raised by one; then a 0, and the question's number."""
    (offsets, ranks), end = rarest_first(itemsets), of_numbers(np.zeros(itemsets.rows, np.uint32), 4)
    return side_by_side(of_lists(Lists(offsets, ranks + 1), 4), end, of_numbers(numbers))


def _count(
    chunks: Iterable[Chunk], folder: Folder, budget: Budget, items: Ranking | None, root: list[int], trees: Parts
) -> Outcome:
    """One task's counts for the trees, and its number of baskets."""
    if items is None:
        return Outcome(totals={"baskets": sum(chunk.counted for chunk in chunks)})
    counter, baskets = TreeCounter(folder, budget, trees, len(items) + len(root), least=0), 0
    for chunk in chunks:
        counter.add_baskets(_with(root, items.ranked(chunk)), chunk.weight)
        baskets += chunk.counted
    return Outcome({"counts": counter.close()}, {"baskets": baskets})
