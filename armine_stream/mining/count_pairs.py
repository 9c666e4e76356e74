"""Step 2, scan 2: count only the pairs of frequent items that occur (C2), and keep the frequent ones (L2)."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from ..base.arrays import to_numpy
from ..base.lists import Lists
from ..errors import TooManyResults
from ..runtime.budget import Budget
from ..runtime.counter import keep_frequent
from ..runtime.job import Job
from ..runtime.tables import Folder, Part, Parts, by_partition, partitions_for, rows_of
from ..runtime.workdir import Outcome
from ..sources.chunk import Chunk
from . import top
from .count_items import FrequentItems
from .floors import Best, Floor
from .pair_counter import PairCounter, frequent_pairs, split_pairs, triangle_fits
from .pair_sweeps import BasketSpooler, plan_sweeps, sweep_pairs
from .planning import UNLIMITED, Goal, Kind
from .ranking import Items
from .remedies import advising
from .sampling import Sampler
from .scanning import Run
from .trees.counting import TreeCounter

_FEW_ITEMS = 4096  # whose triangle stays in the processor's cache
_SAMPLE_CHUNKS = 8


class FrequentPairs(NamedTuple):
    table: Parts  # L2
    floor: Floor  # which under `--top` the pairs have raised
    counted: dict[int, int]  # {2: the size of C2}, or {} if the scan was left out


class PairTaker(Protocol):
    """What one task of scan 2 gives its ranked baskets to."""

    def add(self, baskets: Lists, weight: int) -> None: ...

    def close(self) -> dict[str, list[Part]]:
        """The tables that it wrote."""


def count_pairs(run: Run, l1: FrequentItems) -> FrequentPairs:
    """The pairs that reach the floor. If none can, there is no scan."""
    items, least = l1.items, l1.floor.count_for(2)
    if items is None or longest_possible(run, l1) < 2 or np.count_nonzero(items.counts >= least) < 2:
        return FrequentPairs((), l1.floor, {})
    run, job, goal = run.above(l1.floor), run.job, run.plan.stored
    probes = run.step("probes", lambda: top.probe_trees(job, items, l1.probes))["probes"]
    count = _in_a_triangle if _triangle_is_better(job, l1, items) else _in_sweeps
    with advising(run, items, l1.floor, None):
        c2, l2 = count(run, l1, items, probes)
    floor = l1.floor
    if goal.top:
        floor = _floor_of_short_itemsets(run, items, l2["L2"], floor)
        floor = top.from_probes(job, probes, c2["counts"], goal.top, floor)
    with advising(run, items, floor, l2["L2"]):
        if rows_of(l2["L2"]) > _most_pairs(goal) or _sample_passes_limit(run, c2, floor):
            raise goal.overrun()
    return FrequentPairs(l2["L2"], floor, {2: l2.totals.get("distinct", 0)})


def longest_possible(run: Run, l1: FrequentItems) -> int:
    """A bound on the length of the itemsets that need counting, from the goal, the baskets and L1."""
    goal = run.plan.stored
    if l1.items is None or (goal.anchors and not l1.items.leading):
        return 0
    return min(run.plan.searched.reach, max(l1.lengths), len(l1.items))


def short_itemsets(folder: Folder, items: Items, pairs: Parts, chunk: int) -> Iterator[tuple[Lists, np.ndarray]]:
    """L1 and L2 as lists of ranks with their counts, a chunk at a time."""
    yield Lists.from_matrix(np.arange(len(items))[:, None]), items.counts
    for batch in folder.read(pairs):
        for start in range(0, batch.num_rows, chunk):
            some = batch.slice(start, chunk)
            yield Lists.from_matrix(np.column_stack(split_pairs(some["value"]))), to_numpy(some["count"])


def _triangle_is_better(job: Job, l1: FrequentItems, items: Items) -> bool:
    """Whether one triangle serves, fits each thread's memory, and is small or else writes less than a spool would."""
    writes_less = job.workers.count * _likely_size_of_c2(l1) < 2 * l1.occurrences
    return triangle_fits(job.budget, items) and not items.firsts[-1] and (len(items) <= _FEW_ITEMS or writes_less)


def _likely_size_of_c2(l1: FrequentItems) -> int:
    """A guess at the bytes that one task's triangle writes. A large one is mostly empty."""
    assert l1.items
    occurring = sum(length * length * baskets for length, baskets in l1.lengths.items()) * l1.items.row_share / 2
    return 4 * min(len(l1.items) ** 2 // 2, int(occurring))


def _in_a_triangle(run: Run, l1: FrequentItems, items: Items, probes: Parts) -> tuple[Outcome, Outcome]:
    """The scan's outcome, and L2. Each task counts in a triangle of its own, and C2 is then merged by partition."""
    job = run.job
    partitions = partitions_for(_likely_size_of_c2(l1), job.budget.partition, 2 * job.workers.count)
    counter = partial(PairCounter, job.folder, job.budget, items, partitions)
    c2 = run.scan_again(
        2, "pairs", l1.scanned, count_chunks, job.folder, job.budget, items, counter, probes, _sample_items(run, l1)
    )
    frequent = partial(frequent_pairs, items, l1.floor.count_for(2))
    tasks = {key: (job.folder, job.budget, parts, "L2", frequent) for key, parts in by_partition(c2["C2"]).items()}
    l2 = job.each(run.name("L2"), "summing pairs", keep_frequent, tasks)
    job.workdir.discard(c2["C2"])
    return c2, l2


def _in_sweeps(run: Run, l1: FrequentItems, items: Items, probes: Parts) -> tuple[Outcome, Outcome]:
    """As `_in_a_triangle`, for more items: the scan spools the baskets, and sweeps over the spool count their pairs."""
    job, goal, least = run.job, run.plan.stored, l1.floor.count_for(2)
    spooler = partial(BasketSpooler, job.folder, items)
    spooled = run.scan_again(
        2, "pairs", l1.scanned, count_chunks, job.folder, job.budget, items, spooler, probes, _sample_items(run, l1)
    )
    sweeps = plan_sweeps(job.folder, job.budget, items, spooled, 2 * job.workers.count)
    # A resumed run on another cluster may cut other sweeps, so they are one step together.
    tasks = [(job.folder, job.budget, items, spooled, sweep, least, _most_pairs(goal)) for sweep in sweeps]
    try:
        l2 = run.step("L2", lambda: Outcome.sum([each for _, each in job.run("counting pairs", sweep_pairs, tasks)]))
    except TooManyResults:
        raise goal.overrun() from None
    job.workdir.discard([*spooled["baskets"], *spooled["partners"]])
    return spooled, l2


def count_chunks(
    chunks: Iterable[Chunk],
    folder: Folder,
    budget: Budget,
    items: Items,
    counter: Callable[[], PairTaker],
    trees: Parts = (),
    sample: int = 0,
) -> Outcome:
    """One task's pairs, its counts for the `trees` that give `--top` a floor, and a `sample` of so many items."""
    pairs, sampler, baskets = counter(), Sampler(sample), 0
    probes = TreeCounter(folder, budget, trees, len(items), least=0) if trees else None
    for chunk in chunks:
        ranked = items.ranked(chunk)
        sampler.add(chunk)
        pairs.add(ranked, chunk.weight)
        baskets += chunk.counted
        if probes:
            probes.add_baskets(ranked, chunk.weight)
    counted = Outcome(pairs.close() | {"counts": probes.close() if probes else []}, {"baskets": baskets})
    return Outcome.sum([counted, sampler.close(folder)])


def _floor_of_short_itemsets(run: Run, items: Items, pairs: Parts, floor: Floor) -> Floor:
    """The floor that the K best wanted items and pairs set."""
    goal = run.plan.stored
    best, required = Best(goal.top, floor), items.required(goal.contains)
    for itemsets, counts in short_itemsets(run.job.folder, items, pairs, run.job.budget.chunk):
        wanted = goal.admits(itemsets, required)
        best.add(counts[wanted], itemsets.lengths[wanted])
    return best.floor


def _most_pairs(goal: Goal) -> int:
    """The size of L2 that would pass the goal's limit."""
    stores_every_pair = goal.shape.kind == Kind.ALL and goal.shape.minlen <= 2 and not (goal.contains or goal.top)
    return goal.limit if stores_every_pair else UNLIMITED


def _sample_items(run: Run, l1: FrequentItems) -> int:
    """The items in each task's sample, if one might show at little cost that the result is too large; or else 0.

    That takes a minimum count so low that a small part of the baskets has many frequent itemsets of its own.
    """
    goal, wanted = run.plan.stored, _SAMPLE_CHUNKS * run.job.budget.chunk
    share = wanted / l1.occurrences
    # What is frequent or closed in some of the baskets is so in all.
    only_grows = goal.shape.kind in (Kind.ALL, Kind.CLOSED) and not (goal.top or goal.anchors or run.plan.commonest)
    only_grows &= not (run.source.grouping and len(run.source.grouping.baskets) > 1)  # a sample has one minimum count
    telling = share < 1 / 4 and l1.floor.least < share * l1.scanned / 500 and goal.shape.maxlen > 2
    return wanted // run.job.workers.count if only_grows and telling else 0


def _sample_passes_limit(run: Run, scanned: Outcome, floor: Floor) -> bool:
    """Whether the scan's sample alone has too many itemsets, which spares scan 3 its time and its disk."""
    if not scanned["sample"]:
        return False
    with run.job.phase("checking the result's size"):
        return run.sample(scanned).itemsets(run.plan.stored, floor.least) is None
