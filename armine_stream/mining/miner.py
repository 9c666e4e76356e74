"""AR-mine from end to end: scan 1, scan 2, candidates without a scan, scan 3."""

from collections.abc import Iterable, Iterator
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
from .items import LACKING, Holding, Items, frequent_items, keep_frequent, scan, scan_items
from .pairs import count_pairs, likely_bytes, split_pairs
from .plan import Plan, class_ranges, make_plan, plan_range
from .projection import RowFiler
from .rows import RowBuffer, Rows, joined
from .store import ALL, CLOSED, Best, Floor, Goal, StoreWriter, chosen, required_ranks


@dataclass
class Mined:
    goal: Goal  # what the store holds, which for a condensed goal may be all the itemsets needed to judge it
    baskets: int
    min_count: int
    items: Items | None = None
    store: Parts = ()
    stats: dict[str, Any] = field(default_factory=dict)


def mine_itemsets(
    job: Job, source: Source, threshold: Threshold, goal: Goal, strategy: str, sampling: bool = True
) -> Mined:
    if goal.contains:
        source = replace(source, convert=Holding(source.convert, goal.contains))
    sample = top.sample_size(job.budget, goal) if sampling else 0
    first = job.workdir.step("scan 1", lambda: scan_items(job, source, sample))
    skipped = source.skipped_with(first.totals)
    baskets = first.totals["baskets"] + skipped.pop(LACKING, 0)
    floor, probes = Floor(threshold.min_count(baskets)), None
    if sample:
        floor, probes = top.from_sample(job, source, first["sample"], goal, floor, mine_itemsets)
    elif goal.top and sampling:
        floor = top.from_items(job, first["C1"], goal.top, floor)
    items, distinct = frequent_items(job, first["C1"], floor.least, source.item_type, goal.contains)
    job.workdir.discard(first["C1"])
    stats = {"distinct_items": distinct, "skipped": skipped, "candidates": {1: distinct}, "projected_classes": 0}
    mined = Mined(goal, baskets, floor.least, items, stats=stats | {"frequent": {}})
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
        job, goal, stats = self.job, self.mined.goal, self.mined.stats
        longest = max(int(name.split()[1]) for name in self.totals if name.startswith("length "))
        reach = min(goal.maxlen + (goal.kind >= CLOSED), longest, len(self.items))
        pairs = self._scan_pairs(probes) if reach >= 2 and self.items.counts[1] >= self.floor.count_for(2) else []
        self._check_short_itemsets(pairs)
        plan, ranges = None, []
        if reach >= 3 and pairs:
            graph = (job, self.items, pairs, self.floor.count_for(3), goal)
            ranges = class_ranges(*graph)
            if len(ranges) == 1 or self.strategy == "candidates":
                whole = partial(make_plan, *graph, self.strategy, self.totals["baskets"])
                plan, ranges = Plan(job.folder, job.workdir.step(self._step("plan"), whole)), []
        if goal.kind >= CLOSED and not ranges and (plan is None or plan.kind == ALL):
            goal = self.mined.goal = replace(goal, kind=ALL, minlen=1, maxlen=reach, limit=1 << 62)
        outcomes, best = [], Best(goal.top, self.floor)
        if goal.kind < CLOSED:
            outcomes.append(job.workdir.step(self._step("L1 and L2"), lambda: self._store_short(pairs, goal, best)))
        if plan and plan.used.any():
            third = self._scan(
                3, "longer itemsets", plan.trees, _serve_classes, job.folder, job.budget, self.items, plan
            )
            outcomes += self._finish_classes(plan, third, best, "")
        if ranges:
            outcomes += self._finish_ranges(pairs, ranges, best)
        stored = Outcome.sum(outcomes)
        if rows_of(stored["itemsets"]) > goal.limit:
            raise goal.overrun()
        self.mined.store, self.mined.min_count = stored["itemsets"], self.floor.least
        stats["frequent"] = {int(length): count for length, count in stored.totals.items()}

    def _step(self, name: str) -> str:
        """Under `--top` the floors depend on a sample, and tables made for other floors are no use."""
        return f"{name} at {self.mined.min_count}, {self.floor.least}, {self.floor.length}"

    def _scan(self, number: int, what: str, trees: Parts, *arguments: Any) -> Outcome:
        """Counts are by position in `trees`, so they are never reused with trees that were written again."""

        def work() -> Outcome:
            outcome = scan(self.job, self.source, number, what, *arguments)
            if outcome.totals["baskets"] != self.totals["baskets"]:
                raise InputError("the input changed between scans; run again on a copy that nothing writes to")
            return outcome

        return self.job.workdir.step(self._step(f"scan {number} of {[part.checksum for part in trees]}"), work)

    def _scan_pairs(self, probes: pa.Array | None) -> Parts:
        """L2. Under `--top`, what it shows raises the floor."""
        job, items, goal = self.job, self.items, self.mined.goal
        lengths = {int(name.split()[1]): n for name, n in self.totals.items() if name.startswith("length ")}
        occurring = sum(length * length * baskets for length, baskets in lengths.items()) // 2
        partitions = partitions_for(
            likely_bytes(job.budget, len(items), occurring), job.budget.partition, 2 * job.workers.count
        )
        trees = job.workdir.step(self._step("probes"), lambda: top.probe_trees(job, items, probes))["probes"]
        second = self._scan(2, "pairs", trees, count_pairs, job.folder, job.budget, items, partitions, trees)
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

    def _finish_ranges(self, pairs: Parts, ranges: list[slice], best: Best) -> Iterator[Outcome]:
        """Where L2 outgrows memory, scan 3 spools the baskets, and the spool serves one range of classes at a time."""
        job = self.job
        spool = self._scan(3, "longer itemsets", [], write_spool, job.folder)["spool"]
        splits = [SpoolSplit(job.folder, part) for part in spool]
        for classes in ranges:
            which = f" of classes {classes.start} to {classes.stop}"
            planning = partial(plan_range, job, self.items, pairs, self.floor.count_for(3), self.mined.goal, classes)
            plan = Plan(job.folder, job.workdir.step(self._step("plan" + which), planning))
            serving = partial(
                job.read, "rows" + which, splits, unpack, _serve_classes, job.folder, job.budget, self.items, plan
            )
            yield from self._finish_classes(plan, job.workdir.step(self._step("rows" + which), serving), best, which)
        job.workdir.discard(spool)

    def _finish_classes(self, plan: Plan, third: Outcome, best: Best, which: str) -> list[Outcome]:
        job, goal = self.job, self.mined.goal
        self.mined.stats["candidates"] |= plan.candidates
        self.mined.stats["projected_classes"] += len(plan.projected) + len(plan.head)
        common = (job.folder, job.budget, self.items, goal, best)
        listed = {part.partition: (*common, part, third["counts"]) for part in plan.trees}
        rows = by_partition(third["rows"])
        projected = {
            partition: (*common, plan, partition, Outcome({"rows": rows.get(partition, []), "head": third["head"]}))
            for partition in np.unique(plan.partition_of(np.concatenate([plan.projected, plan.head]))).tolist()
        }
        outcomes = [
            job.each(self._step("candidates"), finish_candidates, listed),
            job.each(self._step("projection" + which), finish_projection, projected),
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
