"""AR-mine from end to end: scan 1, scan 2, candidates without a scan, scan 3."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import to_numpy
from ..base.lists import Lists
from ..errors import InputError
from ..options import Threshold
from ..runtime.budget import Budget
from ..runtime.job import Job
from ..runtime.tables import Folder, Parts, by_partition, partitions_for, rows_of
from ..runtime.workdir import Outcome
from ..sources.chunk import Chunk, Source
from ..sources.spool import SpoolSplit, unpack, write_spool
from . import top
from .candidates import TreeCounts
from .finishing import finish_candidates, finish_projection
from .items import HOLDING, LACKING, Holding, Items, baskets_by_length, frequent_items, keep_frequent, scan, scan_items
from .pairs import count_pairs, likely_bytes, split_pairs
from .plan import Plan, class_ranges, make_plan, plan_range
from .projection import RowFiler
from .rows import RowBuffer, Rows, joined
from .store import ALL, CLOSED, Best, Floor, Goal, StoreWriter, chosen, required_ranks
from .twins import twins_note


@dataclass
class Mined:
    goal: Goal  # what the store holds, which for a condensed goal may be all the itemsets needed to judge it
    baskets: int
    min_count: int
    items: Items | None = None
    store: Parts = ()
    stats: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    absent: list[int] = field(default_factory=list)  # the places of the wanted items that no basket holds


def mine_itemsets(
    job: Job, source: Source, threshold: Threshold, goal: Goal, strategy: str, sampling: bool = True
) -> Mined:
    if goal.contains:
        source = replace(source, convert=Holding(source.convert, goal.contains))
    sample = top.sample_size(job.budget, goal) if sampling else 0
    first = job.workdir.step("scan 1", lambda: scan_items(job, source, sample))
    understood = source.understood(first.totals)
    baskets = first.totals["baskets"] + understood["skipped"].pop(LACKING, 0)
    floor, probes = Floor(threshold.min_count(baskets)), None
    if sample:
        floor, probes = top.from_sample(job, source, first["sample"], goal, floor, mine_itemsets)
    elif goal.top and sampling:
        floor = top.from_items(job, first["C1"], goal.top, floor)
    items, distinct = frequent_items(job, first["C1"], floor.least, source.item_type, goal.contains)
    notes = twins_note(source, items.values, job.folder, first["C1"]) if items and sampling else []
    job.workdir.discard(first["C1"])
    stats = {"distinct_items": distinct, **understood, "candidates": {1: distinct}, "projected_classes": 0}
    mined = Mined(goal, baskets, floor.least, items, stats=stats | {"frequent": {}}, notes=[*source.notes, *notes])
    mined.absent = [place for place in range(len(goal.contains)) if not first.totals.get(f"{HOLDING}{place}")]
    if items is not None:
        _Run(job, source, items, first.totals, floor, strategy, mined).finish(probes)
    return mined


@dataclass
class _Run:
    """Everything after L1."""

    job: Job
    source: Source
    items: Items
    totals: dict[str, int]  # of scan 1
    floor: Floor
    strategy: str
    mined: Mined

    def finish(self, probes: pa.Array | None) -> None:
        job, goal = self.job, self.mined.goal
        reach = min(goal.maxlen + (goal.kind >= CLOSED), max(baskets_by_length(self.totals)), len(self.items))
        pairs = self._scan_pairs(probes) if reach >= 2 and self.items.counts[1] >= self.floor.count_for(2) else []
        self._check_short_itemsets(pairs)
        plans = self._plans(pairs) if reach >= 3 and pairs else []
        if goal.kind >= CLOSED and (not plans or (len(plans) == 1 and plans[0]().kind == ALL)):
            goal = self.mined.goal = replace(goal, kind=ALL, minlen=1, maxlen=reach, limit=1 << 62)
        outcomes, best = [], Best(goal.top, self.floor)
        if goal.kind < CLOSED:
            outcomes.append(job.workdir.step(self._step("L1 and L2"), lambda: self._store_short(pairs, goal, best)))
        stored = Outcome.sum([*outcomes, *self._longer_itemsets(plans, best)])
        if rows_of(stored["itemsets"]) > goal.limit:
            raise goal.overrun()
        self.mined.store, self.mined.min_count = stored["itemsets"], self.floor.least
        self.mined.stats["frequent"] = {int(length): count for length, count in stored.totals.items()}

    def _step(self, name: str) -> str:
        """Tables are no use under other floors, which `--top` takes from a sample, or other ranges of classes.

        Those depend on the cap, and the default cap on the machine.
        """
        return f"{name} at {self.mined.min_count}, {tuple(self.floor)}, {self.job.budget.most_edges}"

    def _scan(self, number: int, what: str, *arguments: Any) -> Outcome:
        def work() -> Outcome:
            outcome = scan(self.job, self.source, number, what, *arguments)
            if outcome.totals["baskets"] != self.totals["baskets"]:
                raise InputError("the input changed between scans; run again on a copy that nothing writes to")
            return outcome

        return self.job.workdir.step(self._step(f"scan {number}"), work)

    def _scan_pairs(self, probes: pa.Array | None) -> Parts:
        """L2. Under `--top`, what it shows raises the floor."""
        job, items, goal = self.job, self.items, self.mined.goal
        lengths = baskets_by_length(self.totals)
        occurring = sum(length * length * baskets for length, baskets in lengths.items()) // 2
        partitions = partitions_for(
            likely_bytes(job.budget, len(items), occurring), job.budget.partition, 2 * job.workers.count
        )
        trees = job.workdir.step(self._step("probes"), lambda: top.probe_trees(job, items, probes))["probes"]
        second = self._scan(2, "pairs", count_pairs, job.folder, job.budget, items, partitions, trees)
        least = self.floor.count_for(2)
        tasks = {key: (job.folder, job.budget, parts, "L2", least) for key, parts in by_partition(second["C2"]).items()}
        frequent = job.each(self._step("L2"), keep_frequent, tasks)
        job.workdir.discard(second["C2"])
        self.mined.stats["candidates"][2] = frequent.totals.get("distinct", 0)
        if goal.top:
            best, required = Best(goal.top, self.floor), required_ranks(items, goal)
            for itemsets, counts in self._short_itemsets(frequent["L2"]):
                wanted = chosen(itemsets, goal, required)
                best.add(counts[wanted], itemsets.lengths[wanted])
            self.floor = top.from_probes(job, trees, second["counts"], goal.top, best.floor)
        return frequent["L2"]

    def _check_short_itemsets(self, pairs: Parts) -> None:
        goal = self.mined.goal
        if goal.kind == ALL and not (goal.top or goal.contains) and goal.minlen <= 2 and rows_of(pairs) > goal.limit:
            raise goal.overrun()

    def _short_itemsets(self, pairs: Parts) -> Iterator[tuple[Lists, np.ndarray]]:
        yield Lists.from_matrix(np.arange(len(self.items))[:, None]), self.items.counts
        for batch in self.job.folder.read(pairs):
            for start in range(0, batch.num_rows, self.job.budget.chunk):
                some = batch.slice(start, self.job.budget.chunk)
                yield Lists.from_matrix(np.column_stack(split_pairs(some["value"]))), to_numpy(some["count"])

    def _store_short(self, pairs: Parts, goal: Goal, best: Best) -> Outcome:
        store = StoreWriter(self.job.folder, self.items, goal, best)
        for itemsets, counts in self._short_itemsets(pairs):
            store.add(itemsets, counts)
        return store.close()

    def _plans(self, pairs: Parts) -> list[Callable[[], Plan]]:
        """C3, C4, ... with no scan. One plan, made now; or, if L2 outgrows memory, one for each range of classes."""
        job, graph = self.job, (self.job, self.items, pairs, self.floor.count_for(3), self.mined.goal)

        def planned(name: str, make: Callable[..., Outcome], *arguments: Any) -> Plan:
            return Plan(job.folder, job.workdir.step(self._step(name), partial(make, *graph, *arguments)))

        ranges = [] if self.strategy == "candidates" else class_ranges(*graph)
        if len(ranges) > 1:
            return [partial(planned, f"plan of {classes}", plan_range, classes) for classes in ranges]
        plan = planned("plan", make_plan, self.strategy, self.totals["baskets"])
        return [lambda: plan]

    def _longer_itemsets(self, plans: list[Callable[[], Plan]], best: Best) -> Iterator[Outcome]:
        """Scan 3 serves a single plan. For several it spools the baskets, and the spool serves each in turn."""
        job, scan_3 = self.job, partial(self._scan, 3, "longer itemsets")
        spool = scan_3(write_spool, job.folder)["spool"] if len(plans) > 1 else []
        for number, make in enumerate(plans):
            plan = make()
            if plan.used.any():
                task = (_serve_classes, job.folder, job.budget, self.items, plan)
                splits = [SpoolSplit(job.folder, part) for part in spool]
                from_spool = partial(job.read, f"classes, part {number + 1} of {len(plans)}", splits, unpack, *task)
                served = job.workdir.step(self._step(f"rows {number}"), from_spool) if spool else scan_3(*task)
                yield from self._finish_classes(plan, served, best, number)
        job.workdir.discard(spool)

    def _finish_classes(self, plan: Plan, third: Outcome, best: Best, number: int) -> list[Outcome]:
        job, goal = self.job, self.mined.goal
        self.mined.stats["candidates"] |= plan.candidates
        self.mined.stats["projected_classes"] += len(plan.projected) + len(plan.head)
        common = (job.folder, self.items, goal, best)
        listed = {part.partition: (*common, part, third["counts"]) for part in plan.trees}
        rows = by_partition(third["rows"])
        projected = {
            partition: (*common, job.budget, plan, partition, rows.get(partition, []), third["head"])
            for partition in np.unique(plan.partition_of(np.concatenate([plan.projected, plan.head]))).tolist()
        }
        outcomes = [
            job.each(self._step(f"candidates {number}"), finish_candidates, listed),
            job.each(self._step(f"projection {number}"), finish_projection, projected),
        ]
        job.workdir.discard([*plan.trees, *third["counts"], *third["rows"], *third["head"]])
        return outcomes


def _serve_classes(chunks: Iterable[Chunk], folder: Folder, budget: Budget, items: Items, plan: Plan) -> Outcome:
    """Scan 3: rows add to the counts of the listed classes, and are filed for the projected ones."""
    counts, filer = TreeCounts(folder, budget, plan.trees, plan.columns), RowFiler(folder, budget, plan)

    def drain(rows: Rows) -> None:
        counts.add(rows)
        filer.add(rows)

    classes, words = np.concatenate([plan.listed, plan.projected]), max(counts.buffer_words, filer.buffer_words)
    buffer, baskets = RowBuffer(classes, plan.columns, plan.least, words, drain), 0
    for ranked in joined((items.ranked(chunk, plan.used) for chunk in chunks), buffer.block_items):
        baskets += ranked.rows
        buffer.add(ranked)
        if len(plan.head):
            filer.add_head(ranked)
    buffer.flush()
    return Outcome({"counts": counts.close(), **filer.close()}, {"baskets": baskets})
