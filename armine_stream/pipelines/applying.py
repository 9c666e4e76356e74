"""The pipelines that apply a saved result to other baskets: `recount` and `recommend`."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from ..answers.saved_items import as_binned, respelled, saved_item_type
from ..base.arrays import to_numpy
from ..errors import UsageError
from ..options import (
    DEFAULT_MEASURES,
    EXTRA_MEASURES,
    RECOMMENDATIONS,
    Reading,
    Resources,
    RuleOptions,
    Selection,
)
from ..results.blocks import Blocks
from ..results.columns import LABEL_COLUMNS
from ..results.result import Result
from ..runtime.job import start
from ..sources.opening import open_source
from .common import Given, about_run, add_stats, check_group_names, items_reading_for, paths_read, reading_for, saved_as
lazy from ..answers.recommending import Recommendations
lazy from ..answers.recounting import Comparer, has_total, recounted, without_groups


@contextmanager
def recount(saved: Any, inputs: Any, given: Given) -> Iterator[Result]:
    """Saved rows with their counts on other baskets."""
    options, reading, resources = RuleOptions.of(given), Reading.of(given), Resources.of(given)
    old, against_others = saved_as(saved, resources, ("itemsets", "rules")), bool(reading.by)
    reading = replace(reading_for(old, reading), target=old.about["filters"].get("target"))
    if options.measure and old.kind != "rules":
        raise UsageError("--measure applies to rules, and these are itemsets; drop it, or recount rules")
    shown = [name for name in old.schema.names if name in DEFAULT_MEASURES + EXTRA_MEASURES and name not in old.by]
    usual = DEFAULT_MEASURES if old.kind == "rules" else ("support",)
    measures = list(dict.fromkeys([*usual, *shown * (old.kind == "rules"), *options.measure]))
    comparer = Comparer(without_groups(old), measures, None, bool(old.by), has_total(old))
    with start(resources, reading.needs_sql) as job:
        source = open_source(job, inputs, reading, resources.filesystem, scans=1, spooled=bool(reading.by))
        check_group_names(source.group_fields, [*comparer.schema.names, "old_baskets"])
        outcome, blocks, groups = recounted(job, old, source, against_others, options.alpha and float(options.alpha))
        about = about_run(inputs, source, outcome.totals["baskets"], old.about["min_count"], reading, options)
        about["old_baskets"], comparer = old.about["baskets"], replace(comparer, groups=groups)
        about |= {"against_others": True} if against_others else {}
        if old.about["filters"].get("unordered"):  # the rows keep their order
            about["filters"]["unordered"] = True
        protected = paths_read(resources, inputs, saved, catalog=reading.catalog)
        result = Result(job, "recount", blocks, comparer, comparer.schema, about, protected)
        notes = source.notes_after(outcome.totals)
        if reading.label and not old.has(LABEL_COLUMNS[old.sides[0]]):
            notes.append("--label adds no names, since a recount shows the saved ones; give it when you mine.")
        if not len(result):
            unchanged = "No row changed by more than chance would explain." if options.alpha else "There are no groups."
            notes.append(unchanged if old.rows else "The saved result is empty.")
        elif gone := sum(int((to_numpy(block["new_baskets"]) == 0).sum()) for block in blocks.read() if old.by):
            notes.append(f"{gone:,} of the rows are of groups that this input has no baskets of, and so count 0.")
        elif not any(to_numpy(block["new_count"]).any() for block in blocks.read()):
            notes.append("Every count fell to 0; check that this input names its items as the mined one did.")
        yield result
        stats = source.understood(outcome.totals) | ({} if groups is None else {"groups": len(groups)})
        add_stats(job, result, stats, notes)


@contextmanager
def recommend(rules: Any, inputs: Any, given: Given) -> Iterator[Result]:
    """The `top` best items for each basket of `inputs`, or for the one basket `with_items`."""
    wanted = Selection.of({"top": given.get("top"), "contains": given.get("with_items")})
    reading, resources = Reading.of(given), Resources.of(given)
    if resources.scheduler is not None:
        raise UsageError("recommend keeps the baskets' order, so it runs on one machine; drop --scheduler")
    if bool(wanted.contains) == (inputs is not None):
        raise UsageError("give either baskets to read, or the items of one basket with --with ITEM")
    saved = saved_as(rules, resources, ("rules",))
    reading = (
        replace(items_reading_for(saved, reading), layout="baskets") if wanted.contains else reading_for(saved, reading)
    )
    if reading.weight:
        raise UsageError(
            "a basket's offers do not depend on its weight; leave that column out with --ignore, not --weight"
        )
    if saved.by and wanted.contains:
        raise UsageError(
            f"these rules are by {' and '.join(saved.by)}, which --with cannot give; give baskets with those columns"
        )
    if any(each.equal for each in reading.bins):
        raise UsageError(
            "equal bins of these baskets would not be those of the rules; give --bin its edges, or drop it"
        )
    with start(resources, reading.needs_sql) as job:
        typed = respelled(as_binned(wanted.contains, saved.about), saved_item_type(saved), reading.fold_case)
        baskets = [typed] if typed else inputs
        source = open_source(job, baskets, reading, resources.filesystem, scans=1, keyed=True)
        check_group_names(
            source.group_fields, ("basket", "rank", "item", *["label"] * ("consequent_labels" in saved.schema.names))
        )
        with job.phase("reading the rules"):
            recommender = Recommendations(job, saved, source, wanted.top or RECOMMENDATIONS)
        source = replace(source, layout="the items given") if typed else source
        about, skipped = about_run(baskets, source, 0, saved.about["min_count"], reading), dict[str, int]()

        def scan() -> Generator[pa.RecordBatch]:
            job.scans += 1
            with job.reading("scan 1: recommendations", sum(split.size for split in source.splits)) as noted:
                yield from recommender.rows()
            source.verify()
            skipped.update(noted)
            about["baskets"] = recommender.baskets

        with closing(scan()) as batches:
            blocks = Blocks.of_batches(job, chain(list(islice(batches, 1)), batches))  # the first shows the key's type
            protected = paths_read(resources, baskets, rules, catalog=reading.catalog)
            result = Result(job, "recommendations", blocks, recommender.render, recommender.schema, about, protected)
            yield result
        notes = recommender.known.unmatched("--with", typed) if typed and not reading.roll_up else []
        notes += [] if typed else source.notes_after(skipped)
        notes += [] if len(result) else ["No rule has an antecedent inside a basket and an item that the basket lacks."]
        add_stats(job, result, source.understood(skipped), notes)
