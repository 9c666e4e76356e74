"""The public functions. Each checks its options, opens its input, runs one job and collects the result."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from .answers import itemsets
from .answers.catalog import respelled, saved_item_type
from .answers.rendering import RULE_COUNTS, Renderer, compared
from .base.arrays import to_numpy
from .errors import InputError, UsageError
from .options import (
    DEFAULT_MEASURES,
    EXTRA_MEASURES,
    Reading,
    Resources,
    RuleOptions,
    Selection,
    Threshold,
    command_words,
    flag,
)
from .results.profile import Profile
from .results.result import Result
from .results.saved import Saved, open_saved
from .runtime.job import Job, start
from .runtime.sorting import records_batch, sorted_records
from .sources.opening import open_source
from .sources.shaping.decoding import exclusion
from .sources.values import typed_in
from .storage.finding import describe, input_paths, paths_in
from .storage.urls import redact


def mine(inputs: Any, **options: Any) -> Result:
    """The frequent itemsets of `inputs`: paths, URLs, tables, frames, streams or any iterable of baskets.

    The options are those of `armine-stream mine`, with underscores, and also `filesystem` and `progress`.

    >>> mine([["tea", "milk"], ["tea"]], minsup="100%").to_arrow()["items"].to_pylist()
    [['tea']]
    """
    reading, threshold, selection, resources = _take("mine", options, Reading, Threshold, Selection, Resources)
    if not threshold and (selection.condensed or not selection.top):
        also = "" if selection.condensed else ", or ask for the commonest with --top 100"
        raise UsageError(f"a threshold is needed: give --minsup 1% or --mincount 100{also}")
    with start(resources, reading.needs_sql) as job:
        identity = ("mine", threshold, selection, resources.strategy, resources.memory, resources.threads)
        source = open_source(job, inputs, reading, resources.filesystem, identity=identity)
        selection = _spelled_for(selection, source.item_type, source.fold_case)
        found = itemsets.selected(job, source, threshold, selection, resources.strategy)
        renderer = Renderer(found.values, found.labels, found.baskets)
        blocks = map(records_batch, sorted_records(job, found.store, selection.top))
        about = _about(inputs, source.layout, found.baskets, found.min_count, reading, selection)
        result = Result.collect(
            job, "itemsets", blocks, renderer.itemsets, renderer.itemsets_schema(), about, _paths(resources, inputs)
        )
        notes = found.notes + ([] if len(result) else [found.why_empty("itemset", selection)])
        return _finished(job, result, found.stats, notes)


def rules(inputs: Any, **options: Any) -> Result:
    """Association rules, from anything that `mine` takes, or with no scan from itemsets that it returned or saved.

    The options are those of `armine-stream rules`, with underscores, and also `filesystem` and `progress`.
    """
    from .answers.association import RuleFinder

    groups = _take("rules", options, Reading, Threshold, Selection, RuleOptions, Resources)
    reading, threshold, selection, rule_options, resources = groups
    saved = _saved(inputs, resources)
    if saved is None and not threshold:
        input_paths(inputs, resources.filesystem)  # a missing file is the likelier mistake
        raise UsageError("rules from baskets need a threshold: give --minsup 1% or --mincount 100")
    if saved and reading.given():
        name = flag(next(iter(reading.given())))
        raise UsageError(f"{name} applies to baskets, and these itemsets are mined already; drop it, or give baskets")
    with start(resources, reading.needs_sql) as job:
        if saved:
            job.workdir.adopt(None)
            found, selection = itemsets.reloaded(job, saved, threshold, selection)
            about = _about(inputs, "", found.baskets, found.min_count, selection, rule_options)
            about = saved.about | {"min_count": found.min_count, "filters": saved.about["filters"] | about["filters"]}
        else:
            identity = ("rules", threshold, selection, resources.strategy, resources.memory, resources.threads)
            source = open_source(job, inputs, reading, resources.filesystem, identity=identity)
            found = itemsets.complete(job, source, threshold, selection, resources.strategy)
            about = _about(inputs, source.layout, found.baskets, found.min_count, reading, selection, rule_options)
        about["filters"]["minconf"] = float(rule_options.minconf)
        fold_case = about["filters"].get("fold_case", False)
        selection = _spelled_for(selection, found.item_type, fold_case)
        rule_options = replace(
            rule_options,
            antecedent=respelled(rule_options.antecedent, found.item_type, fold_case),
            consequent=respelled(rule_options.consequent, found.item_type, fold_case),
        )
        finder = RuleFinder(job, found.baskets, found.names, rule_options, selection, *found.wanted(selection))
        renderer = Renderer(found.values, found.labels, found.baskets, rule_options.columns)
        blocks = finder.find(found.store)
        result = Result.collect(
            job, "rules", blocks, renderer.rules, renderer.rules_schema(), about, _paths(resources, inputs)
        )
        stats = {"layout": "saved itemsets"} if saved else found.stats
        unmatched = found.unmatched_items(selection.contains)
        unmatched += found.unmatched_patterns("--antecedent", rule_options.antecedent)
        unmatched += found.unmatched_patterns("--consequent", rule_options.consequent)
        why = [] if len(result) or unmatched else [found.why_empty("rule", selection)]
        return _finished(job, result, stats, found.notes + unmatched + why)


def recount(saved: Any, inputs: Any, **options: Any) -> Result:
    """Saved itemsets or rules, in their order, counted on `inputs` in one scan, with the old figures beside the new."""
    from .answers.recounting import recounted

    asked = RuleOptions.take({"measure": options.pop("measure", None)}).measure
    reading, resources = _take("recount", options, Reading, Resources)
    old = _required(saved, resources, ("itemsets", "rules"))
    reading = _reading_for(old, reading)
    if asked and old.kind != "rules":
        raise UsageError("--measure applies to rules, and these are itemsets; drop it, or recount rules")
    measures = list(dict.fromkeys([*(n for n in old.schema.names if n in DEFAULT_MEASURES + EXTRA_MEASURES), *asked]))
    with start(resources, reading.needs_sql) as job:
        source = open_source(job, inputs, reading, resources.filesystem, scans=1)
        outcome, blocks = recounted(job, old, source)
        baskets = outcome.totals["baskets"]
        render = partial(compared, old_baskets=old.about["baskets"], baskets=baskets, measures=measures)
        counted = pa.schema([*old.schema, *((f"new_{name}", pa.int64()) for name in RULE_COUNTS)])
        about = _about(inputs, source.layout, baskets, old.about["min_count"], reading)
        about["old_baskets"] = old.about["baskets"]
        schema, protected = render(_empty(counted)).schema, _paths(resources, inputs, saved)
        result = Result.collect(job, "recount", blocks, render, schema, about, protected)
        notes = [*source.notes, *([] if len(result) else ["The saved result is empty."])]
        if len(result) and not any(to_numpy(batch["count"]).any() for batch in result.batches()):
            notes.append("Every count fell to 0; check that this input names its items as the mined one did.")
        return _finished(job, result, source.understood(outcome.totals), notes)


def recommend(rules: Any, inputs: Any = None, *, with_items: Any = None, top: int | None = 5, **options: Any) -> Result:
    """For each basket of `inputs`, or for the one basket `with_items`, the best `top` items that it does not hold.

    The best items are those of the first rules, in their saved order, whose antecedent the basket holds.
    """
    from .answers.recommending import Recommender, by_key

    if options.get("scheduler") is not None:
        raise UsageError("recommend keeps the baskets' order, so it runs on one machine; drop --scheduler")
    reading, resources = _take("recommend", options, Reading, Resources)
    wanted = Selection(top=5 if top is None else top, contains=() if with_items is None else with_items)
    if bool(wanted.contains) == (inputs is not None):
        raise UsageError("give either baskets to read, or the items of one basket with --with ITEM")
    saved = _required(rules, resources, ("rules",))
    reading = _reading_for(saved, reading)
    with start(resources, reading.needs_sql or reading.layout == "long") as job:
        given = respelled(wanted.contains, saved_item_type(saved), reading.fold_case)
        baskets = [given] if given else inputs
        reading = replace(reading, layout="baskets") if given else reading
        source = open_source(job, baskets, reading, resources.filesystem, scans=1, keyed=True)
        recommender = Recommender(job, saved, source, wanted.top or 1)
        job.scans += 1
        with job.reading("scan 1: recommendations", sum(split.size for split in source.splits)) as skipped:
            blocks = recommender.rows() if source.numbered else by_key(job, recommender.rows())
            layout = "the items given" if wanted.contains else source.layout
            about = _about(baskets, layout, 0, saved.about["min_count"], reading)
            protected = _paths(resources, baskets, rules)
            result = Result.collect(
                job, "recommendations", blocks, lambda batch: batch, pa.schema([]), about, protected
            )
        source.verify()
        result.schema, about["baskets"] = recommender.schema, recommender.baskets
        notes = [*source.notes, *(recommender.catalog.unmatched("--with", given) if given else [])]
        notes += [] if len(result) else ["No rule has an antecedent inside a basket and an item that the basket lacks."]
        return _finished(job, result, source.understood(skipped), notes)


def inspect(inputs: Any, **options: Any) -> Profile:
    """What is in `inputs`, and which threshold to try, from one scan."""
    from .answers.inspection import profile

    reading, resources = _take("inspect", options, Reading, Resources)
    command = ([redact(path) for path in paths_in(inputs)] or ["INPUT"]) + command_words(reading.given())
    with start(resources, reading.needs_sql) as job:
        return profile(job, open_source(job, inputs, reading, resources.filesystem, scans=1), command)


def _take(command: str, options: dict[str, Any], *groups: Any) -> list[Any]:
    taken = [group.take(options) for group in groups]
    if options:
        raise TypeError(f"{command}() got an unexpected keyword argument {next(iter(options))!r}")
    return taken


def _spelled_for(selection: Selection, item_type: pa.DataType, fold_case: bool) -> Selection:
    """The selection with its items spelled as those that were read are."""
    return replace(selection, contains=typed_in(selection.contains, item_type, fold_case))


def _reading_for(saved: Saved, reading: Reading) -> Reading:
    """How to read baskets that are to meet a saved result: their items are folded if its were."""
    return replace(reading, fold_case=reading.fold_case or saved.about["filters"].get("fold_case", False))


def _saved(inputs: Any, resources: Resources) -> Saved | None:
    alone = isinstance(inputs, list | tuple) and len(inputs) == 1 and isinstance(inputs[0], str | os.PathLike)
    return open_saved(inputs[0] if alone else inputs, resources.filesystem)


def _required(given: Any, resources: Resources, kinds: tuple[str, ...]) -> Saved:
    saved = _saved(given, resources)
    if saved is None or saved.kind not in kinds:
        input_paths(given if saved is None else [], resources.filesystem)  # raises if the file is missing
        command = "mine" if "itemsets" in kinds else "rules"
        raise InputError(
            f"{describe(given)} is not a saved result of {' or '.join(kinds)}; save one with"
            f" `armine-stream {command} ... -o FILE.parquet`, and name it first"
        )
    return saved


def _paths(resources: Resources, *inputs: Any) -> list[str]:
    return [path for each in inputs if not isinstance(each, Result) for path in input_paths(each, resources.filesystem)]


def _about(inputs: Any, layout: str, baskets: int, min_count: int, *groups: Any) -> dict[str, Any]:
    filters = {name: value for group in groups for name, value in group.given().items() if name != "max_results"}
    filters = {
        name: v if isinstance(v, str | int) else list(v) if isinstance(v, tuple) else float(v)
        for name, v in filters.items()
    }
    return {"input": describe(inputs), "layout": layout, "baskets": baskets, "min_count": min_count, "filters": filters}


def _empty(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def _finished(job: Job, result: Result, stats: dict[str, Any], notes: Iterable[str]) -> Result:
    facts = {name: result.about[name] for name in ("baskets", "min_count", "layout")}
    result.stats = facts | {"rows": len(result), "projected_classes": 0, "skipped": {}} | stats | job.stats()
    for name in ("candidates", "frequent"):
        result.stats[name] = {str(length): count for length, count in sorted(stats.get(name, {}).items())}
    excluded = result.about["filters"].get("exclude", []) if "skipped" in stats else []
    unmet = [text for text in excluded if exclusion(text) not in stats["skipped"]]
    result.stats["notes"] = [*notes, *(f"--exclude {text!r} matched no item; check its spelling." for text in unmet)]
    return result
