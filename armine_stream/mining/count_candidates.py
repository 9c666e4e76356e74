"""Step 4, scan 3: count all the candidates at once, and store those that are frequent (L3, L4, ...) with L1 and L2."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from ..runtime.budget import Budget
from ..runtime.tables import Folder, Parts, by_partition
from ..runtime.workdir import Outcome
from ..sources.chunk import Chunk
from ..sources.spool import SpoolSplit, unpack, write_spool
from .assignment import Assignment
from .count_items import FrequentItems
from .count_pairs import FrequentPairs, short_itemsets
from .floors import Best
from .generate_candidates import Candidates
from .projection.filing import RowFiler
from .projection.finishing import finish_projection
from .ranking import Items
from .rows import ClassRows, RowBuffer, joined
from .scanning import Run
from .store import Destination
from .trees.counting import TreeCounts, finish_trees


class FrequentItemsets(NamedTuple):
    store: Parts
    by_length: dict[int, int]


def count_candidates(run: Run, l1: FrequentItems, l2: FrequentPairs, ck: Candidates) -> FrequentItemsets:
    """The store of the frequent itemsets that the candidates' goal admits.

    In the scan, `TreeCounts` counts Ck, and `finish_trees` then keeps those that reach the floor. Projected classes
    have their rows filed instead, and `finish_projection` searches those.
    """
    if l1.items is None:
        return FrequentItemsets((), {})
    run = run.above(l1.floor, l2.floor)
    destination = Destination(run.job.folder, l1.items, ck.goal, Best(ck.goal.top, l2.floor))
    stored = []
    if not ck.goal.shape.kind.judged_by_supersets:  # or the search gives the short ones too
        stored.append(run.step("L1 and L2", lambda: _store_short(destination, l2.table, run.job.budget.chunk)))
    for number, (assignment, counted) in enumerate(_scan_3(run, l1, ck)):
        stored += _finish_classes(run, destination, assignment, counted, number)
    whole = Outcome.sum(stored)
    if sum(whole.totals.values()) > ck.goal.limit:
        raise ck.goal.overrun()
    return FrequentItemsets(whole["itemsets"], {int(length): count for length, count in whole.totals.items()})


def _store_short(destination: Destination, pairs: Parts, chunk: int) -> Outcome:
    writer = destination.writer()
    for itemsets, counts in short_itemsets(destination.folder, destination.items, pairs, chunk):
        writer.add(itemsets, counts)
    return writer.close()


def _scan_3(run: Run, l1: FrequentItems, ck: Candidates) -> Iterator[tuple[Assignment, Outcome]]:
    """Each assignment with its counts and rows. For several, the scan spools the baskets, and each reads that."""
    job, parts, spool = run.job, len(ck.assignments), list[SpoolSplit]()
    if parts > 1:
        spooled = run.scan_again(3, "longer itemsets", l1.scanned, write_spool, job.folder)
        spool = [SpoolSplit(job.folder, part) for part in spooled["spool"]]
    for number, planned in enumerate(ck.assignments):
        assignment = Assignment(job.folder, planned)
        arguments = job.folder, job.budget, l1.items, assignment
        if assignment.used.any() and spool:
            title = f"classes, part {number + 1} of {parts}"
            yield (
                assignment,
                run.step(f"rows {number}", partial(job.read, title, spool, unpack, _count_chunks, *arguments)),
            )
        elif assignment.used.any():
            yield assignment, run.scan_again(3, "longer itemsets", l1.scanned, _count_chunks, *arguments)
    job.workdir.discard([split.part for split in spool])


def _count_chunks(
    chunks: Iterable[Chunk], folder: Folder, budget: Budget, items: Items, classes: Assignment
) -> Outcome:
    """One task's tables: each basket's rows add to the counts of the listed classes, and are filed for the others."""
    counts, filer = TreeCounts(folder, budget, classes.trees, classes.columns), RowFiler(folder, budget, classes)

    def drain(rows: ClassRows) -> None:
        counts.add(rows)
        filer.add(rows)

    words = max(counts.buffer_words, filer.buffer_words)
    buffer, baskets = RowBuffer(classes.with_own_rows, classes.columns, classes.least, words, drain), 0
    for ranked in joined((items.ranked(chunk, classes.used) for chunk in chunks), buffer.block_items):
        baskets += ranked.rows
        buffer.add(ranked)
        if len(classes.head):
            filer.add_head(ranked)
    buffer.flush()
    return Outcome({"counts": counts.close(), **filer.close()}, {"baskets": baskets})


def _finish_classes(
    run: Run, destination: Destination, assignment: Assignment, counted: Outcome, number: int
) -> list[Outcome]:
    """The frequent itemsets of an assignment's classes, a partition at a time. The source is not touched again."""
    job, rows = run.job, by_partition(counted["rows"])
    listed = {part.partition: (destination, part, counted["counts"]) for part in assignment.trees}
    projected = {
        partition: (destination, job.budget, assignment, partition, rows.get(partition, []), counted["head"])
        for partition in assignment.searched_partitions
    }
    outcomes = [
        job.each(run.name(f"candidates {number}"), finish_trees, listed),
        job.each(run.name(f"projection {number}"), finish_projection, projected),
    ]
    job.workdir.discard([*assignment.trees, *counted["counts"], *counted["rows"], *counted["head"]])
    return outcomes
