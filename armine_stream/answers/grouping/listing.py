"""The rows of `mine`, `rules` or `partners` for each group, from a listing for each batch."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...base.arrays import batch_of, to_arrow
from ...base.lists import Lists
from ...base.vocabulary import Vocabulary, keys_of
from ...errors import TooManyResults
from ...mining.count_items import at_floor, count_chunks, scan_items
from ...mining.floors import Floor, min_counts_of
from ...mining.planning import Goal
from ...mining.scanning import scan_again
from ...options import Threshold
from ...results.display import counted
from ...runtime.budget import Budget
from ...runtime.job import Job, release_memory
from ...runtime.tables import Folder, by_partition, rows_of
from ...runtime.workdir import Outcome, Workdir
from ...sources.chunk import Chunk, Grouping, Source
from ...sources.groups import Groups, Tally
from ..itemsets import Itemsets
from ..listing import Lister, Listing, arranged, numbered
from .batches import batches_for, deal, source_of

_NAMED = 3  # of the tiny groups


class Wanted(NamedTuple):
    """What is asked of every group."""

    threshold: Threshold
    top: int | None  # in each
    limit: int  # on the rows of all


class Grouped(NamedTuple):
    """All the groups, and the items that may be frequent in any."""

    found: Itemsets
    groups: Groups
    min_counts: np.ndarray
    batches: list[slice]

    def grouping(self, batch: slice) -> Grouping:
        assert self.found.items
        return Grouping(
            self.found.items.in_order, self.found.item_type, self.groups.baskets[batch], self.min_counts[batch]
        )


def list_by_group(job: Job, source: Source, lister: Lister, wanted: Wanted) -> Listing:
    """What a lister gives for each group of a source. Scan 1 counts groups and items, and scan 2 deals the baskets."""
    c1 = job.workdir.step(
        "scan 1", lambda: scan_items(job, source, task=partial(count_with_groups, source.group_fields))
    )
    groups = tallied_groups(job, source.group_fields, job.folder.read(c1["groups"]))
    min_counts = min_counts_of(wanted.threshold, groups.baskets)
    l1 = at_floor(job, source, c1, Goal(), Floor(int(min_counts.min()) if len(groups) else 1))
    found = Itemsets.of_items(l1, source)
    if l1.items is None:
        return joined(
            job, Grouped(found, groups, min_counts, []), lambda *_: Listing.of_table(job, found, [], None), wanted
        )
    job.budget = job.budget.holding(footers=job.budget.footers + job.budget.items, items=0)  # a batch has its own
    items, frequent = l1.items, np.minimum(groups.items // min_counts, len(l1.items))
    # With no threshold it is `top` that gives a floor, and one run has only one.
    alone = np.full(len(groups), not wanted.threshold)
    batches = batches_for(job.budget, groups.sizes, frequent, alone)
    grouped, arguments = (
        Grouped(found, groups, min_counts, batches),
        (job.folder, job.budget, groups, batches, items, items.codes),
    )
    dealing = partial(scan_again, job, source, 2, "groups", l1.scanned, deal, *arguments)
    dealt = by_partition(job.workdir.step(f"scan 2 for {_name(batches)}", dealing)["grouped"])
    ancestors = source.ancestors(items.in_order) if source.ancestors else None

    def list_batch(own: Job, number: int) -> Listing:
        grouping = grouped.grouping(batches[number])
        with source_of(own, dealt[number], batches[number], len(items)) as baskets:
            job.workdir.discard(dealt[number])
            in_groups = partial(_ancestors_in_groups, ancestors, grouping) if ancestors else None
            return lister(own, replace(baskets, grouping=grouping, ancestors=in_groups))

    return joined(job, grouped, list_batch, wanted)


def count_with_groups(
    fields: Sequence[pa.Field], chunks: Iterable[Chunk], folder: Folder, budget: Budget, *rest: int
) -> Outcome:
    """As `count_chunks`, with the table `groups` too."""
    tally = Tally(fields, budget.most_item_bytes // budget.threads)

    def tallied() -> Iterator[Chunk]:
        for chunk in chunks:
            tally.add_chunk(chunk)
            yield chunk

    items = count_chunks(tallied(), folder, budget, *rest)
    return Outcome.sum([items, Outcome({"groups": folder.write("groups", [tally.close()])})])


def tallied_groups(job: Job, fields: Sequence[pa.Field], tallies: Iterable[pa.RecordBatch]) -> Groups:
    """The groups of some tasks' tallies, for which it makes room in the job's budget."""
    groups = Groups(fields, Tally(fields, job.budget.most_item_bytes).add_tallies(tallies).close())
    job.budget = job.budget.holding(footers=job.budget.footers + groups.nbytes)
    return groups


def joined(job: Job, grouped: Grouped, list_batch: Callable[[Job, int], Listing], wanted: Wanted) -> Listing:
    """The listings of all the batches as one. Each is made by a job of its own, and is a step of the given job."""
    found, groups, outcomes = grouped.found, grouped.groups, list[Outcome]()

    def work(number: int) -> Outcome:
        own = replace(job, workdir=Workdir(job.scratch), progress=False)
        listing, batch = list_batch(own, number), grouped.batches[number]
        rows: Iterator[pa.RecordBatch] = map(partial(_in_whole, listing.found, batch), listing.rows(own))
        if batch.stop - batch.start > 1:
            rows = arranged(own, numbered(rows), None, wanted.top)
        return Outcome({"result": job.folder.write("result", rows)}, _figures(listing.found))

    try:
        with job.phase("groups", "groups", total=len(groups), unit="groups"):
            for number, batch in enumerate(grouped.batches):
                outcomes.append(job.workdir.step(f"batch {number} of {_name(grouped.batches)}", partial(work, number)))
                job.activity.add("groups", batch.stop - batch.start)
                if sum(rows_of(each["result"]) for each in outcomes) > wanted.limit:
                    raise TooManyResults(f"there are more than {wanted.limit:,} rows")
                release_memory()
    except TooManyResults as error:  # whose remedies would hold for one batch only
        remedy = _tiny_groups(grouped) or "raise the threshold, set --maxlen"
        raise TooManyResults(f"{str(error).partition(';')[0]}; {remedy}, or raise --max-results") from None
    whole = Outcome.sum(outcomes)
    found.stats |= {"groups": len(groups), **_stats(whole.totals)}
    if wanted.threshold.minsup and not wanted.threshold.mincount and (tiny := _tiny_groups(grouped)):
        found.notes = [*found.notes, f"{tiny[0].upper()}{tiny[1:]}."]
    return Listing.of_table(job, found, whole["result"], groups)


def _name(batches: list[slice]) -> int:
    """What tells these batches from those that another default cap would give."""
    return zlib.crc32(np.array([each.stop for each in batches]).tobytes())


def _in_whole(found: Itemsets, batch: slice, coded: pa.RecordBatch) -> pa.RecordBatch:
    """A batch's coded rows, with the codes that all groups share, and each with its `group`."""
    assert found.items and found.grouping
    columns, codes = dict(zip(coded.schema.names, coded.columns, strict=True)), found.shared_codes
    for name in (field.name for field in coded.schema if pa.types.is_list(field.type)):
        own = Lists.from_arrow(coded[name])
        columns[name] = Lists(own.offsets, codes.take(own.codes)).to_arrow()
    groups = found.item_groups[own.codes[own.offsets[:-1]]] + batch.start
    return batch_of(**columns, group=groups.astype(np.uint32))


def _ancestors_in_groups(ancestors: Lists, grouping: Grouping, items: pa.Array) -> Lists:
    """As `Source.ancestors` for a batch's items, given the ancestors of the codes that all groups share."""
    own, places = ancestors.take(grouping.codes(items)), Vocabulary(len(items))
    places.encode(keys_of(items))
    wanted = np.repeat(grouping.groups(items) * len(grouping.values), own.lengths) + own.codes
    return Lists(own.offsets, places.find(keys_of(to_arrow(wanted)))).without_dropped()


def _tiny_groups(grouped: Grouped) -> str:
    """Words on the groups in which every subset of a basket is frequent; empty if there are none."""
    groups = grouped.groups
    tiny = np.flatnonzero(grouped.min_counts == 1)
    if not len(tiny):
        return ""
    fullest = tiny[np.argsort(-groups.items[tiny] / groups.baskets[tiny], kind="stable")[:_NAMED]]
    names = "; ".join(groups.in_words(int(number)) for number in fullest) + "; ..." * (len(tiny) > _NAMED)
    where = f"in {counted(len(tiny), 'group')} ({names})"
    return f"{where} the minimum count is 1, so every subset of a basket is frequent: add --mincount 5"


def _figures(found: Itemsets) -> dict[str, int]:
    """A batch's figures for `stats`, as totals."""
    totals = {
        f"{name} {length}": n for name in ("candidates", "frequent") for length, n in found.stats.get(name, {}).items()
    }
    return totals | {"projected_classes": found.stats.get("projected_classes", 0)}


def _stats(totals: dict[str, int]) -> dict[str, object]:
    """The figures that the sums of `_figures` give."""
    by_length = {
        name: {int(key.split()[1]): n for key, n in totals.items() if key.startswith(name)}
        for name in ("candidates", "frequent")
    }
    return {**by_length, "projected_classes": totals.get("projected_classes", 0)}
