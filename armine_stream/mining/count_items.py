"""Step 1, scan 1: count the items (C1), and rank the frequent ones (L1)."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import to_arrow
from ..base.jit import kernel
from ..base.lists import Lists
from ..base.views import list_at
from ..errors import ResourceError
from ..runtime.budget import Budget, Share
from ..runtime.counter import SpillingCounter, by_value, keep_frequent, merged
from ..runtime.job import Job
from ..runtime.tables import Folder, by_partition, partitions_for, rows_of, size_of
from ..runtime.workdir import Outcome
from ..sources.chunk import Chunk, Grouping, Source
from ..sources.values import matching_items
from . import top
from .containing import baskets_left_out, never_met
from .floors import Floor
from .planning import Goal
from .ranking import Items, bytes_for, rank
from .sampling import Sampler
from .scanning import Run, scan
from .twins import twins_note

_LENGTH = "length "
_ADDED_AT_ONCE = 1 << 16


class FrequentItems(NamedTuple):
    """L1, and what else scan 1 showed."""

    items: Items | None  # None if no item is frequent
    floor: Floor
    distinct: int  # the size of C1
    baskets: int  # the total, of which a support is a share
    lengths: dict[int, int]  # how many of the baskets that are scanned have each number of items
    occurrences: int  # the items in the chunks of a scan, whatever their weights
    probes: pa.Array | None  # see `top.py`
    absent: list[int]  # the places of the required items that no basket holds
    understood: dict[str, Any]  # see `Source.understood`
    notes: list[str]

    @property
    def scanned(self) -> int:
        """The number of baskets that each scan meets."""
        return sum(self.lengths.values())


def count_items(run: Run) -> FrequentItems:
    """The items that reach the threshold, or the floor that `--top` sets."""
    job, source, goal = run.job, run.source, run.plan.stored
    c1 = job.workdir.step("scan 1", lambda: scan_items(job, source, 2 * job.budget.chunk * run.plan.samples))
    baskets = c1.totals["baskets"] + baskets_left_out(c1.totals)
    floor, probes = Floor(run.plan.threshold.min_count(baskets)), None
    if run.plan.samples:
        floor, probes = top.from_sample(run.sample(c1), run.plan, floor)
    elif goal.top and goal.shape.minlen == 1 and not goal.contains:
        floor = top.from_items(job, c1["C1"], goal.top, floor)
    return at_floor(job, source, c1, goal, floor)._replace(probes=probes)


def at_floor(job: Job, source: Source, c1: Outcome, goal: Goal, floor: Floor) -> FrequentItems:
    """L1, from the outcome of `scan_items`, whose table it frees."""
    totals, understood = c1.totals, source.understood(c1.totals)
    items, distinct = frequent_items(job, source, c1, floor.least, goal)
    notes = [
        *source.notes_after(totals, distinct_values(job, c1)),
        *(twins_note(source, items.values, job.folder, c1["C1"]) if items else []),
    ]
    job.workdir.discard(c1["C1"])
    baskets, lengths, absent = (
        totals["baskets"] + baskets_left_out(totals),
        baskets_by_length(totals),
        never_met(goal.contains, totals),
    )
    return FrequentItems(items, floor, distinct, baskets, lengths, totals["items"], None, absent, understood, notes)


def scan_items(job: Job, source: Source, sample: int = 0, task: Callable[..., Outcome] | None = None) -> Outcome:
    """The table C1, totals that describe the baskets, and a `sample` of them with about so many items.

    Another `task` may do more than `count_chunks` does.
    """
    size = sum(split.size for split in source.splits) // 4  # C1 is much smaller than the input
    partitions = partitions_for(size, job.budget.partition, 2)
    return scan(
        job,
        source,
        1,
        "items",
        task or count_chunks,
        job.folder,
        job.budget,
        partitions,
        -(-sample // job.workers.count),
    )


def distinct_values(job: Job, c1: Outcome) -> Iterator[pa.Array]:
    """The values of C1, each once, from the outcome of `scan_items`."""
    return (values for parts in by_partition(c1["C1"]).values() for values, _ in merged(job.folder, parts, job.budget))


def baskets_by_length(totals: dict[str, int]) -> dict[int, int]:
    """The number of baskets of each length, shortest first, from the totals of `scan_items`."""
    return dict(sorted((int(name.removeprefix(_LENGTH)), n) for name, n in totals.items() if name.startswith(_LENGTH)))


def frequent_items(job: Job, source: Source, c1: Outcome, min_count: int, goal: Goal) -> tuple[Items | None, int]:
    """L1, unless it is empty, and the number of distinct items, from the outcome of `scan_items`."""
    reaching = partial(_reaching, min_count, source.grouping)
    tasks = {key: (job.folder, job.budget, parts, "items", reaching) for key, parts in by_partition(c1["C1"]).items()}
    kept = job.each(f"items at {min_count}", "summing items", keep_frequent, tasks)
    distinct = kept.totals.get("distinct", 0)
    if not kept["items"]:
        return None, distinct
    number = rows_of(kept["items"])
    needed = bytes_for(number, size_of(kept["items"]) - 8 * number, job.budget.threads)  # less their counts
    if needed > job.budget.most_item_bytes:
        raise ResourceError(
            f"{number:,} items are frequent at a count of {min_count:,}, more than the memory cap has"
            " room for; raise the threshold or --memory"
        )
    job.budget = job.budget.holding(items=needed)

    totals = {name: c1.totals[name] for name in ("rows", "baskets")} | {
        "repeats": c1.totals["listed"] - c1.totals["items"]
    }

    def ranked() -> Outcome:
        frequent = job.folder.load(kept["items"])
        leading = matching_items(source.names(frequent["value"]), goal.anchors) if goal.anchors else None
        return Outcome.sum([rank(job.folder, frequent, goal.contains, leading, source), Outcome(totals=totals)])

    return Items(job.folder, job.workdir.step(f"L1 at {min_count}", ranked), source.item_type), distinct


def _reaching(min_count: int, grouping: Grouping | None, values: pa.Array, counts: np.ndarray) -> np.ndarray:
    return counts >= (np.maximum(min_count, grouping.min_counts[grouping.groups(values)]) if grouping else min_count)


def count_chunks(chunks: Iterable[Chunk], folder: Folder, budget: Budget, partitions: int, sample: int) -> Outcome:
    """One task's part of `scan_items`."""
    counter = SpillingCounter(folder, "C1", by_value(partitions), budget.of(Share.ITEM_COUNTER), budget.block)
    sampler = Sampler(sample)
    by_length: Counter[int] = Counter()
    totals = dict.fromkeys(("rows", "listed", "items"), 0)  # whatever the weights; an item may be listed twice
    for chunk in chunks:
        tallies = np.zeros((len(chunk.values), 2), np.uint32)
        lengths = np.zeros(int(chunk.baskets.lengths.max(initial=0)) + 1, np.int64)
        _tally(chunk.baskets, tallies, lengths)
        seen = np.flatnonzero(tallies[:, 0])
        for some in np.array_split(seen, 1 + len(seen) // _ADDED_AT_ONCE):  # or the counter would outgrow its room
            counter.add(chunk.values.take(to_arrow(some)), tallies[some, 0] * np.int64(chunk.weight))
        occurring = np.flatnonzero(lengths)
        by_length.update({length: chunk.weight * int(lengths[length]) for length in occurring.tolist()})
        totals["rows"] += chunk.baskets.rows
        totals["listed"] += len(chunk.baskets.codes)
        totals["items"] += int(occurring @ lengths[occurring])
        sampler.add(chunk)
    totals |= {f"{_LENGTH}{length}": baskets for length, baskets in by_length.items()} | {"baskets": by_length.total()}
    return Outcome.sum([Outcome({"C1": counter.close()}, totals), sampler.close(folder)])


@kernel
def _tally(baskets: Lists, tallies: np.ndarray, by_length: np.ndarray) -> None:
    """Counts the items and the baskets' lengths.

    `tallies[code]` is the item's count, and the last basket that held it, so that a repeat counts once.
    """
    for row in range(1, len(baskets.offsets)):
        length = 0
        for code in list_at(baskets, row - 1):
            new = tallies[code, 1] != row
            tallies[code, 0] += new
            tallies[code, 1] = row
            length += new
        by_length[np.uint64(length)] += 1
