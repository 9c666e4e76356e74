"""The pipelines that apply a saved result to other baskets: `recount` and `recommend`."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from ..answers.catalog import as_binned, respelled, saved_item_type
from ..answers.rendering import RULE_COUNTS, compared
from ..base.arrays import empty_batch, to_numpy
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
from ..results.result import Result
from ..runtime.job import start
from ..sources.opening import open_source
from .common import Given, about_run, add_stats, paths_read, reading_for, saved_as


@contextmanager
def recount(saved: Any, inputs: Any, given: Given) -> Iterator[Result]:
    """Saved rows with their counts on other baskets."""
    from ..answers.recounting import recounted

    asked, reading, resources = RuleOptions.of(given).measure, Reading.of(given), Resources.of(given)
    old = saved_as(saved, resources, ("itemsets", "rules"))
    reading = replace(reading_for(old, reading), target=old.about["filters"].get("target"))
    if asked and old.kind != "rules":
        raise UsageError("--measure applies to rules, and these are itemsets; drop it, or recount rules")
    measures = list(dict.fromkeys([*(n for n in old.schema.names if n in DEFAULT_MEASURES + EXTRA_MEASURES), *asked]))
    with start(resources, reading.needs_sql) as job:
        source = open_source(job, inputs, reading, resources.filesystem, scans=1)
        outcome, blocks = recounted(job, old, source)
        baskets = outcome.totals["baskets"]
        render = partial(compared, old_baskets=old.about["baskets"], baskets=baskets, measures=measures)
        counted = pa.schema([*old.schema, *((f"new_{name}", pa.int64()) for name in RULE_COUNTS)])
        about = about_run(inputs, source, baskets, old.about["min_count"], reading)
        about["old_baskets"] = old.about["baskets"]
        if old.about["filters"].get("unordered"):  # the rows keep their order
            about["filters"]["unordered"] = True
        schema, protected = render(empty_batch(counted)).schema, paths_read(resources, inputs, saved)
        result = Result(job, "recount", blocks, render, schema, about, protected)
        notes = [*source.notes, *([] if len(result) else ["The saved result is empty."])]
        if len(result) and not any(to_numpy(batch["count"]).any() for batch in result.batches()):
            notes.append("Every count fell to 0; check that this input names its items as the mined one did.")
        yield result
        add_stats(job, result, source.understood(outcome.totals), notes)


@contextmanager
def recommend(rules: Any, inputs: Any, given: Given) -> Iterator[Result]:
    """The `top` best items for each basket of `inputs`, or for the one basket `with_items`."""
    from ..answers.recommending import Recommendations

    wanted = Selection.of({"top": given.get("top"), "contains": given.get("with_items")})
    reading, resources = Reading.of(given), Resources.of(given)
    if resources.scheduler is not None:
        raise UsageError("recommend keeps the baskets' order, so it runs on one machine; drop --scheduler")
    if bool(wanted.contains) == (inputs is not None):
        raise UsageError("give either baskets to read, or the items of one basket with --with ITEM")
    saved = saved_as(rules, resources, ("rules",))
    reading = (
        replace(reading, layout="baskets", fold_case=reading.fold_case or saved.fold_case)
        if wanted.contains
        else reading_for(saved, reading)
    )
    if any(each.equal for each in reading.bins):
        raise UsageError(
            "equal bins of these baskets would not be those of the rules; give --bin its edges, or drop it"
        )
    with start(resources, reading.needs_sql) as job:
        typed = respelled(as_binned(wanted.contains, saved.about), saved_item_type(saved), reading.fold_case)
        baskets = [typed] if typed else inputs
        source = open_source(job, baskets, reading, resources.filesystem, scans=1, keyed=True)
        with job.phase("reading the rules"):
            recommender = Recommendations(job, saved, source, wanted.top or RECOMMENDATIONS)
        source = replace(source, layout="the items given") if typed else source
        about, skipped = about_run(baskets, source, 0, saved.about["min_count"], reading), dict[str, int]()

        def scan() -> Generator[pa.RecordBatch, None, None]:
            job.scans += 1
            with job.reading("scan 1: recommendations", sum(split.size for split in source.splits)) as noted:
                yield from recommender.rows()
            source.verify()
            skipped.update(noted)
            about["baskets"] = recommender.baskets

        with closing(scan()) as batches:
            blocks = Blocks.of_batches(job, chain(list(islice(batches, 1)), batches))  # the first shows the key's type
            protected = paths_read(resources, baskets, rules)
            result = Result(job, "recommendations", blocks, recommender.render, recommender.schema, about, protected)
            yield result
        notes = [*source.notes, *(recommender.catalog.unmatched("--with", typed) if typed else [])]
        notes += [] if len(result) else ["No rule has an antecedent inside a basket and an item that the basket lacks."]
        add_stats(job, result, source.understood(skipped), notes)
