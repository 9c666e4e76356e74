"""Step 4, scan 3: count all the candidates at once, and store those that are frequent (L3, L4, ...) with L1 and L2."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ..runtime.budget import Budget
from ..runtime.tables import Folder, Parts, by_partition
from ..runtime.workdir import Outcome
from ..sources.chunk import Chunk
from ..sources.spool import SpoolSplit, splits_of, unpack, write_spool
from .assignment import Assignment
from .count_items import FrequentItems
from .count_pairs import FrequentPairs, short_itemsets
from .floors import Best
from .generate_candidates import Candidates
from .planning import Goal
from .projection.filing import RowFiler
from .projection.finishing import finish_projection
from .ranking import Items
from .remedies import advising
from .rows import ClassRows, RowBuffer, joined
from .scanning import Run
from .store import Destination
from .trees.counting import TreeCounts, finish_trees


class FrequentItemsets(NamedTuple):
    store: Parts = ()
    by_length: Mapping[int, int] = {}
    rules: Parts = ()  # in place of the store, for `Kind.ANTECEDENTS`
    # The itemsets of another goal, from the same counts and rows. It serves the plan's `judged` and `commonest`.
    again: Callable[[Goal], FrequentItemsets] | None = None


def count_candidates(run: Run, l1: FrequentItems, l2: FrequentPairs, ck: Candidates) -> FrequentItemsets:
    """The store of the frequent itemsets that the candidates' goal admits.

    In the scan, `TreeCounts` counts Ck, and `finish_trees` then keeps those that reach the floor. Projected classes
    have their rows filed instead, and `finish_projection` searches those.
    """
    if l1.items is None:
        return FrequentItemsets()
    run, plan = run.above(l1.floor, l2.floor), run.plan
    counted, last = _scan_3(run, l1, ck), not (plan.judged or plan.commonest)
    counted = counted if last else list(counted)
    finish = partial(_finish, run, l1.items, l2, counted, last)
    return finish(replace(ck.goal, top=plan.commonest or ck.goal.top))._replace(again=finish)


def _finish(
    run: Run, items: Items, l2: FrequentPairs, counted: Iterable[tuple[Outcome, Outcome]], last: bool, goal: Goal
) -> FrequentItemsets:
    """A goal's itemsets, from each assignment with its counts and rows. The `last` goal frees those tables."""
    job, destination = run.job, Destination(run.job.folder, items, goal, Best(goal.top, l2.floor))
    stored = []
    with advising(run, items, l2.floor, l2.table):
        if not goal.shape.kind.judged_by_supersets:  # or the search gives the short ones too
            short = partial(_store_short, destination, l2.table, job.budget.chunk)
            with job.phase("storing pairs"):
                stored.append(run.step(f"L1 and L2 for {goal.name}", short))
        for number, (planned, tables) in enumerate(counted):
            stored += _finish_classes(run, destination, Assignment(job.folder, planned), tables, number)
            if last:
                job.workdir.discard([*planned["Ck"], *tables["counts"], *tables["rows"], *tables["head"]])
        whole = Outcome.sum(stored)
        if sum(whole.totals.values()) > goal.limit:
            raise goal.overrun()
    return FrequentItemsets(whole["itemsets"], {int(length): n for length, n in whole.totals.items()}, whole["rules"])


def _store_short(destination: Destination, pairs: Parts, chunk: int) -> Outcome:
    writer = destination.writer()
    for itemsets, counts in short_itemsets(destination.folder, destination.items, pairs, chunk):
        writer.add(itemsets, counts)
    return writer.close()


def _scan_3(run: Run, l1: FrequentItems, ck: Candidates) -> Iterable[tuple[Outcome, Outcome]]:
    """Each assignment with its counts and rows. For several, the scan spools the baskets, and each reads that."""
    job, parts, spool = run.job, len(ck.assignments), list[SpoolSplit]()
    if parts > 1:
        spooled = run.scan_again(3, "longer itemsets", l1.scanned, write_spool, job.folder)
        spool = splits_of(job.folder, spooled["spool"])
    for number, planned in enumerate(ck.assignments):
        assignment = Assignment(job.folder, planned)
        arguments = job.folder, job.budget, l1.items, assignment
        if assignment.used.any() and spool:
            title = f"classes, part {number + 1} of {parts}"
            yield (
                planned,
                run.step(f"rows {number}", partial(job.read, title, spool, unpack, _count_chunks, *arguments)),
            )
        elif assignment.used.any():
            yield planned, run.scan_again(3, "longer itemsets", l1.scanned, _count_chunks, *arguments)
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
    for weight, alike in itertools.groupby(chunks, lambda chunk: chunk.weight):
        for ranked in joined((items.ranked(chunk, classes.used) for chunk in alike), buffer.block_items):
            baskets += weight * ranked.rows
            buffer.add(ranked, weight)
            if len(classes.head):
                filer.add_head(ranked, weight)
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
    name = f"{number} for {destination.goal.name}"
    return [
        job.each(run.name(f"candidates {name}"), "keeping the frequent", finish_trees, listed),
        job.each(run.name(f"projection {name}"), "searching", finish_projection, projected),
    ]
