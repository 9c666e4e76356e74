"""`recount`: saved itemsets or rules as the candidates of one scan over other data, in all or by group.

On their way the rows have the saved lists, labels and counts; `old_baskets`, `new_baskets` and each `new_` count;
perhaps a `group`; and `other_count` of `other_total`, which `p_change` compares the new figures with.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, empty_batch, to_numpy
from ..base.lists import DROPPED, Lists, side_by_side, take, where
from ..errors import InputError, TooManyResults
from ..mining.scanning import scan
from ..options import DEFAULT_MEASURES, EXTRA_MEASURES, MAX_RESULTS
from ..results.blocks import Blocks
from ..results.columns import LABEL_COLUMNS
from ..results.saved import Saved
from ..runtime.budget import Budget
from ..runtime.job import Job
from ..runtime.tables import Folder
from ..runtime.workdir import Outcome
from ..sources.chunk import Chunk, Source
from ..sources.groups import Groups, Tally
from ..sources.values import plain
from .counting import Counts, count_itemsets
from .fisher import two_sided
from .grouping.counting import count_in_groups
from .grouping.listing import tallied_groups
from .grouping.saved import cells_in, saved_groups
from .measures import measure
from .rendering import RULE_COUNTS
from .saved_items import SavedItems

Rows = Callable[[], Iterable[pa.RecordBatch]]


@dataclass(frozen=True)
class Comparer:
    """Makes the rows of a recount: any groups, then the lists, then each new figure beside the old one."""

    saved: pa.Schema  # without its groups
    measures: Sequence[str]
    groups: Groups | None = None
    had_groups: bool = False
    had_total: bool = True  # whether the old number of baskets is known

    @property
    def schema(self) -> pa.Schema:
        figures = ["old_baskets", "new_baskets", *(f"new_{name}" for name in RULE_COUNTS)]
        return self(empty_batch(pa.schema([*self.saved, *((name, pa.int64()) for name in [*figures, "group"])]))).schema

    def __call__(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        names, columns = self.saved.names, {}
        if self.groups is not None:
            columns = {
                field.name: each.take(rows["group"])
                for field, each in zip(self.groups.fields, self.groups.columns, strict=True)
            }
            columns |= {"baskets": rows["new_baskets"]} | (
                {"old_baskets": rows["old_baskets"]} if self.had_groups else {}
            )
        columns |= {name: rows[name] for name in ("items", "length", "antecedent", "consequent") if name in names}
        counts = _counts_of(self.saved)
        for name in counts:
            columns |= {name: rows[f"new_{name}"]} | ({f"old_{name}": rows[name]} if name in names else {})

        def measured(name: str, prefix: str, total: str) -> pa.Array:
            both, left, right = (to_numpy(columns[prefix + (n if n in counts else "count")]) for n in RULE_COUNTS)
            return measure(name, both, left, right, to_numpy(rows[total]))

        for name in self.measures:
            columns[name] = measured(name, "", "new_baskets")
            if self.had_total and set(counts) <= set(names):
                columns[f"old_{name}"] = measured(name, "old_", "old_baskets")
            elif name in names:
                columns[f"old_{name}"] = rows[name]
        labels = {name: rows[name] for name in names if name in LABEL_COLUMNS.values()}
        chances = _p_change(rows) if "other_count" in rows.schema.names else pa.nulls(rows.num_rows, pa.float64())
        return batch_of(**columns, p_change=chances, **labels)


def without_groups(saved: Saved) -> pa.Schema:
    """The saved columns that a recount shows or needs."""
    wanted = {*saved.sides, *LABEL_COLUMNS.values(), *RULE_COUNTS, "length"}
    if not (saved.has(*_counts_of(saved.schema)) and has_total(saved)):
        wanted |= {*DEFAULT_MEASURES, *EXTRA_MEASURES}
    return pa.schema(field for field in saved.schema if field.name in wanted and field.name not in saved.by)


def has_total(saved: Saved) -> bool:
    return bool(saved.by) or saved.about["baskets"] is not None


def _counts_of(schema: pa.Schema) -> Sequence[str]:
    """The counts that rows with these columns are given."""
    return RULE_COUNTS if "antecedent" in schema.names else RULE_COUNTS[:1]


def _compared_with_old(saved: Saved, alpha: float | None) -> Callable[[pa.RecordBatch], pa.RecordBatch]:
    """What makes rows be compared with their old counts, if they have those. Raises if `alpha` lacks them."""
    if saved.has("count", "antecedent_count") if saved.kind == "rules" else saved.has("count") and has_total(saved):
        return _against_old
    if alpha is not None:
        total = "'antecedent_count'" if saved.kind == "rules" else "an unrounded 'support'"
        raise InputError(f"--alpha compares with the old counts, so the rows need 'count' and {total}; or add --by")
    return lambda rows: rows


def recounted(
    job: Job, saved: Saved, source: Source, against_others: bool, alpha: float | None
) -> tuple[Outcome, Blocks, Groups | None]:
    """The scan's totals, the rows for a `Comparer`, and their groups. A source with groups must be a spool.

    A group is compared `against_others`, or else with its old counts. With `alpha`, only changed rows are kept.
    """
    compared = _less_its_own if against_others else _compared_with_old(saved, alpha)
    with job.phase("reading the saved result"):
        known, old_groups = (
            SavedItems(job, saved, source.item_type, source.fold_case),
            saved_groups(job, saved) if saved.by else None,
        )
    source, rows, groups, total = known.matching(source), partial(_saved_rows, saved, old_groups), None, saved.rows
    if not source.group_fields:
        outcome, counted = _counted_on_all(job, source, known, rows)
    else:
        outcome = scan(job, source, 1, "groups", _tally, job.scratch, job.budget, source.group_fields)
        new_groups = tallied_groups(job, source.group_fields, job.scratch.read(outcome["groups"]))
        groups, total = (old_groups, total) if old_groups is not None else (new_groups, total * len(new_groups))
        counted = _counted_by_group(job, source, known, rows, old_groups, new_groups, against_others, total)
    counted = map(compared, counted)
    if alpha is not None:
        counted = job.threads.map(lambda batch: where(batch, _p_change(batch) <= alpha / total), counted)
    blocks = Blocks.of_batches(job, counted)
    with job.phase("gathering the counts"):
        blocks.keep()
    return outcome, blocks, groups


def _saved_rows(saved: Saved, groups: Groups | None) -> Iterator[pa.RecordBatch]:
    for batch in saved.batches():
        rows = batch.select(without_groups(saved).names)
        if groups is None:
            yield _with(rows, old_baskets=np.full(rows.num_rows, saved.about["baskets"] or 0))
        else:
            yield _with(rows, old_baskets=to_numpy(batch["baskets"]), group=groups.numbers(cells_in(saved, batch)))


def _counted_on_all(
    job: Job, source: Source, known: SavedItems, rows: Rows
) -> tuple[Outcome, Iterator[pa.RecordBatch]]:
    """A scan's totals, and the rows with their counts on all its baskets."""
    asked = (itemsets for batch in rows() for itemsets in _itemsets(known, batch))
    outcome, counts = count_itemsets(job, source, known.items, asked, "saved itemsets")
    return outcome, (
        _with_counts(batch, counts, np.full(batch.num_rows, outcome.totals["baskets"])) for batch in rows()
    )


def _counted_by_group(
    job: Job,
    source: Source,
    known: SavedItems,
    rows: Rows,
    old: Groups | None,
    new: Groups,
    against_others: bool,
    total: int,
) -> Iterator[pa.RecordBatch]:
    """The rows with their counts in their `old` groups; or if they have none, once for each of the `new`."""
    if total > MAX_RESULTS:
        raise TooManyResults(
            f"each saved row in each of {len(new):,} groups makes {total:,} rows; recount fewer, or by coarser groups"
        )
    if against_others:
        in_all = job.scratch.write("result", map(_as_others, _counted_on_all(replace(job), source, known, rows)[1]))
        rows = partial(job.scratch.read, in_all)
    if old is None:
        rows, places = partial(_in_each_group, rows, len(new), job.budget.chunk), np.arange(len(new), dtype=np.uint32)
    else:
        places = new.numbers([plain(column) for column in old.columns], old.fields)
    baskets, counts = np.append(new.baskets, 0).take(places, mode="clip"), None
    if known.items and len(new):
        asked = np.where(places == DROPPED, np.uint32(0), places)  # a group that is gone asks any, and has no baskets
        questions = ((each, asked[to_numpy(batch["group"])]) for batch in rows() for each in _itemsets(known, batch))
        counts = count_in_groups(job, source, new, known.items, questions)
    for batch in rows():
        yield _with_counts(batch, counts, baskets[to_numpy(batch["group"])])


def _tally(chunks: Iterable[Chunk], folder: Folder, budget: Budget, fields: Sequence[pa.Field]) -> Outcome:
    """One task's table `groups`, and its number of baskets."""
    tally, baskets = Tally(fields, budget.most_item_bytes // budget.threads), 0
    for chunk in chunks:
        tally.add_chunk(chunk)
        baskets += chunk.counted
    return Outcome({"groups": folder.write("groups", [tally.close()])}, {"baskets": baskets})


def _in_each_group(rows: Rows, groups: int, chunk: int) -> Iterator[pa.RecordBatch]:
    """All the rows for group 0, then for group 1, and so on. Few rows are repeated for many groups in one batch."""
    first = list(itertools.islice(rows(), 2))
    times = max(1, 8 * chunk // first[0].nbytes) if len(first) == 1 else 1
    for start in range(0, groups, times):
        own = np.arange(start, min(start + times, groups), dtype=np.uint32)
        for batch in first if len(first) == 1 else rows():
            yield _with(take(batch, np.tile(np.arange(batch.num_rows), len(own))), group=own.repeat(batch.num_rows))


def _itemsets(known: SavedItems, rows: pa.RecordBatch) -> Iterator[Lists]:
    """The itemsets of each column of counts, as ranks."""
    sides, every_rank = (
        [known.ranked(rows[side]) for side in known.sides],
        np.arange(len(known.items or ()), dtype=np.uint32),
    )
    for itemsets in sides if len(sides) == 1 else [side_by_side(*sides), *sides]:
        yield itemsets.recoded(every_rank)  # two saved spellings may now be one item


def _with(rows: pa.RecordBatch, **columns: np.ndarray) -> pa.RecordBatch:
    """The rows with these columns added or replaced."""
    return batch_of(**dict(zip(rows.schema.names, rows.columns, strict=True)) | columns)


def _with_counts(rows: pa.RecordBatch, counts: Counts | None, baskets: np.ndarray) -> pa.RecordBatch:
    """The rows with the next counts, which are 0 where there are no baskets."""
    names = _counts_of(rows.schema)
    new = {f"new_{name}": (counts.take(rows.num_rows) if counts else baskets) * (baskets > 0) for name in names}
    return _with(rows, new_baskets=baskets, **new)


def _share(rows: pa.RecordBatch, old: bool) -> tuple[np.ndarray, np.ndarray]:
    """The two counts whose ratio is an itemset's support, or a rule's confidence."""
    prefix, is_rule = "" if old else "new_", "antecedent" in rows.schema.names
    total = f"{prefix}antecedent_count" if is_rule else f"{prefix or 'old_'}baskets"
    return to_numpy(rows[f"{prefix}count"]), to_numpy(rows[total])


def _against_old(rows: pa.RecordBatch) -> pa.RecordBatch:
    count, total = _share(rows, old=True)
    return _with(rows, other_count=count, other_total=total)


def _as_others(rows: pa.RecordBatch) -> pa.RecordBatch:
    count, total = _share(rows, old=False)
    return _with(rows, other_count=count, other_total=total)


def _less_its_own(rows: pa.RecordBatch) -> pa.RecordBatch:
    """Rows that are to be compared with all the baskets, as those to be compared with all but their group's."""
    count, total = _share(rows, old=False)
    return _with(
        rows, other_count=to_numpy(rows["other_count"]) - count, other_total=to_numpy(rows["other_total"]) - total
    )


def _p_change(rows: pa.RecordBatch) -> np.ndarray:
    count, total = _share(rows, old=False)
    return two_sided(count, total, count + to_numpy(rows["other_count"]), total + to_numpy(rows["other_total"]))
