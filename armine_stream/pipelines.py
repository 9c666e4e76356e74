"""What each public function does with its checked options: open the input, run one job and give the result.

Each is a context, in which the result's rows may still be in the job's folder. The command writes them from there, and
the library moves them out. `given` holds the options by name.
"""

import os
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from .answers import itemsets
from .answers.catalog import respelled, saved_item_type
from .answers.itemsets import Itemsets
from .answers.rendering import RULE_COUNTS, Renderer, compared
from .base.arrays import empty_batch, to_numpy
from .base.compiling import compile_all
from .errors import InputError, UsageError
from .mining.armine import mine_itemsets
from .mining.count_items import count_items
from .mining.families import FamilyOrder
from .mining.planning import MiningPlan
from .mining.scanning import Run
from .options import (
    DEFAULT_MEASURES,
    EXTRA_MEASURES,
    PARTNERS,
    RECOMMENDATIONS,
    Reading,
    Resources,
    RuleOptions,
    Selection,
    Threshold,
    flag,
)
from .results.blocks import Blocks
from .results.profile import Profile
from .results.result import Result
from .results.saved import Saved, open_saved
from .runtime.job import Job, start
from .runtime.progress import bar
from .runtime.sorting import Order
from .sources.opening import open_source
from .sources.shaping.decoding import exclusion
from .sources.values import typed_in
from .storage.finding import describe, input_paths, paths_in
from .storage.urls import redact

Given = Mapping[str, Any]


@contextmanager
def mine(inputs: Any, given: Given) -> Iterator[Result]:
    """The selected frequent itemsets of some baskets."""
    reading, resources = Reading.of(given), Resources.of(given)
    threshold, selection = Threshold.of(given), Selection.of(given)
    if not threshold and (selection.condensed or not selection.top):
        also = "" if selection.condensed else ", or ask for the commonest with --top 100"
        raise UsageError(f"a threshold is needed: give --minsup 1% or --mincount 100{also}")
    with start(resources, reading.needs_sql) as job:
        identity = _identity("mine", threshold, selection, resources)
        source = open_source(job, inputs, reading, resources.filesystem, identity=identity)
        selection = _spelled_for(selection, source.item_type, source.fold_case)
        plan = MiningPlan.for_itemsets(threshold, selection, resources.strategy, source.item_type)
        found = itemsets.selected(job, mine_itemsets(job, source, plan), source, plan, selection.contains)
        renderer = Renderer(found.values, found.labels, found.baskets)
        blocks = Blocks.of_table(job, found.table, FamilyOrder(), plan.ordered, selection.top)
        about = _about(inputs, source.layout, found.baskets, found.min_count, reading, selection)
        result = Result(
            job, "itemsets", blocks, renderer.itemsets, renderer.itemsets_schema(), about, _paths(resources, inputs)
        )
        notes = found.notes + ([] if len(result) else [found.why_empty("itemset", selection)])
        yield result
        _describe(job, result, found.stats, notes)


@contextmanager
def rules(inputs: Any, given: Given) -> Iterator[Result]:
    """The selected rules of some baskets, or of saved itemsets."""
    reading, resources = Reading.of(given), Resources.of(given)
    threshold, selection, options = Threshold.of(given), Selection.of(given), RuleOptions.of(given)
    saved = _saved(inputs, resources)
    selection = replace(selection, unordered=False) if options.sort else selection
    if saved is None and not threshold:
        input_paths(inputs, resources.filesystem)  # a missing file is the likelier mistake
        raise UsageError("rules from baskets need a threshold: give --minsup 1% or --mincount 100")
    if saved and reading.given():
        name = flag(next(iter(reading.given())))
        raise UsageError(f"{name} applies to baskets, and these itemsets are mined already; drop it, or give baskets")
    with start(resources, reading.needs_sql) as job:
        source, notes = None, list[str]()
        if saved:
            selection, notes = itemsets.within_saved(saved, selection)
            item_type, fold_case = saved_item_type(saved), _reading_for(saved, reading).fold_case
        else:
            identity = _identity("rules", threshold, (selection, _pushed_down(options)), resources)
            source = open_source(job, inputs, reading, resources.filesystem, identity=identity)
            item_type, fold_case = source.item_type, source.fold_case
        selection, spelled = _spelled_for(selection, item_type, fold_case), _patterns_for(options, item_type, fold_case)
        plan = MiningPlan.for_rules(threshold, selection, spelled, resources.strategy, item_type)
        if source:
            found = Itemsets.of(mine_itemsets(job, source, plan), source)
            about = _about(inputs, source.layout, found.baskets, found.min_count, reading, selection, options)
        else:
            assert saved
            with job.phase("reading the itemsets"):
                found = replace(itemsets.reloaded(job, saved, plan), notes=notes)
            about = _about(inputs, "", found.baskets, found.min_count, selection, options)
            inherited = {name: value for name, value in saved.about["filters"].items() if name != "unordered"}
            about = saved.about | {"min_count": found.min_count, "filters": inherited | about["filters"]}
        about["filters"]["minconf"] = float(options.minconf)
        yield from _rules_of(job, found, plan, selection, spelled, about, _paths(resources, inputs))


def _rules_of(
    job: Job,
    found: Itemsets,
    plan: MiningPlan,
    selection: Selection,
    options: RuleOptions,
    about: dict[str, Any],
    protected: list[str],
) -> Iterator[Result]:
    """The result of `rules`, from the store that its plan asked for."""
    from .answers.association import RuleFinder
    from .answers.best_rules import best_rules

    renderer = Renderer(found.values, found.labels, found.baskets, options.columns)
    finder = RuleFinder(job, found, options, plan)
    with job.phase("finding rules", "rules", unit="rules"):
        table = best_rules(finder)
    blocks, unpack = (
        Blocks.of_table(job, table, Order(), plan.ordered, selection.top),
        finder.records.unpack,
    )
    result = Result(
        job, "rules", blocks, lambda batch: renderer.rules(unpack(batch)), renderer.rules_schema(), about, protected
    )
    unmatched = found.unmatched_items(selection.contains)
    unmatched += found.unmatched_patterns("--antecedent", options.antecedent)
    unmatched += found.unmatched_patterns("--consequent", options.consequent)
    why = [] if len(result) or unmatched else [found.why_empty("rule", selection)]
    yield result
    _describe(job, result, found.stats, found.notes + unmatched + why)


@contextmanager
def partners(inputs: Any, given: Given) -> Iterator[Result]:
    """The best companions of each item in some baskets."""
    from .answers.partners import PARTNER_ORDER, find_partners, render, schema_of

    reading, resources, threshold = Reading.of(given), Resources.of(given), Threshold.of(given) or Threshold(mincount=2)
    selection = Selection.of({"top": PARTNERS if given.get("top") is None else given["top"]})
    options = RuleOptions.of({"measure": given.get("measure"), "sort": given.get("sort") or "g_squared"})
    if resources.strategy != "auto":
        raise UsageError("--strategy is about scan 3, which partners does not make; drop it")
    with start(resources, reading.needs_sql) as job:
        identity = _identity("partners", threshold, None, resources)
        source = open_source(job, inputs, reading, resources.filesystem, identity=identity, scans=2)
        run = Run(job, source, MiningPlan.for_itemsets(threshold, Selection(), "auto", source.item_type), mine_itemsets)
        l1 = count_items(run)
        found = Itemsets((), l1.items, source.item_type, source.labels, l1.baskets, l1.floor.least, l1.understood)
        table = find_partners(run, l1, selection.top or PARTNERS, str(options.sort))
        renderer = Renderer(found.values, found.labels, found.baskets, options.columns)
        blocks = Blocks.of_table(job, table, PARTNER_ORDER, ordered=True, top=None)
        about = _about(inputs, source.layout, found.baskets, found.min_count, reading, selection, options)
        result = Result(
            job, "rules", blocks, partial(render, renderer), schema_of(renderer), about, _paths(resources, inputs)
        )
        none = f"No two items are in {found.min_count:,} baskets together, and in more than chance would put them in."
        why = [] if len(result) else [none if l1.items else found.why_empty("rule", selection)]
        yield result
        _describe(job, result, l1.understood | {"distinct_items": l1.distinct}, l1.notes + why)


@contextmanager
def recount(saved: Any, inputs: Any, given: Given) -> Iterator[Result]:
    """Saved rows with their counts on other baskets."""
    from .answers.recounting import recounted

    asked, reading, resources = RuleOptions.of(given).measure, Reading.of(given), Resources.of(given)
    old = saved_as(saved, resources, ("itemsets", "rules"))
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
        if old.about["filters"].get("unordered"):  # the rows keep their order
            about["filters"]["unordered"] = True
        schema, protected = render(empty_batch(counted)).schema, _paths(resources, inputs, saved)
        result = Result(job, "recount", blocks, render, schema, about, protected)
        notes = [*source.notes, *([] if len(result) else ["The saved result is empty."])]
        if len(result) and not any(to_numpy(batch["count"]).any() for batch in result.batches()):
            notes.append("Every count fell to 0; check that this input names its items as the mined one did.")
        yield result
        _describe(job, result, source.understood(outcome.totals), notes)


@contextmanager
def recommend(rules: Any, inputs: Any, given: Given) -> Iterator[Result]:
    """The `top` best items for each basket of `inputs`, or for the one basket `with_items`."""
    from .answers.recommending import Recommendations

    wanted = Selection.of({"top": given.get("top"), "contains": given.get("with_items")})
    reading, resources = Reading.of(given), Resources.of(given)
    if resources.scheduler is not None:
        raise UsageError("recommend keeps the baskets' order, so it runs on one machine; drop --scheduler")
    if bool(wanted.contains) == (inputs is not None):
        raise UsageError("give either baskets to read, or the items of one basket with --with ITEM")
    saved = saved_as(rules, resources, ("rules",))
    reading = _reading_for(saved, reading)
    with start(resources, reading.needs_sql) as job:
        typed = respelled(wanted.contains, saved_item_type(saved), reading.fold_case)
        baskets = [typed] if typed else inputs
        reading = replace(reading, layout="baskets") if typed else reading
        source = open_source(job, baskets, reading, resources.filesystem, scans=1, keyed=True)
        with job.phase("reading the rules"):
            recommender = Recommendations(job, saved, source, wanted.top or RECOMMENDATIONS)
        layout = "the items given" if wanted.contains else source.layout
        about, skipped = _about(baskets, layout, 0, saved.about["min_count"], reading), dict[str, int]()

        def scan() -> Generator[pa.RecordBatch, None, None]:
            job.scans += 1
            with job.reading("scan 1: recommendations", sum(split.size for split in source.splits)) as noted:
                yield from recommender.rows()
            source.verify()
            skipped.update(noted)
            about["baskets"] = recommender.baskets

        with closing(scan()) as batches:
            blocks = Blocks.of_batches(job, chain(list(islice(batches, 1)), batches))  # the first shows the key's type
            protected = _paths(resources, baskets, rules)
            result = Result(job, "recommendations", blocks, recommender.render, recommender.schema, about, protected)
            yield result
        notes = [*source.notes, *(recommender.catalog.unmatched("--with", typed) if typed else [])]
        notes += [] if len(result) else ["No rule has an antecedent inside a basket and an item that the basket lacks."]
        _describe(job, result, source.understood(skipped), notes)


@contextmanager
def inspect(inputs: Any, given: Given) -> Iterator[Profile]:
    """The profile of some baskets."""
    from .answers.inspection import profile

    reading, resources = Reading.of(given), Resources.of(given)
    paths = [redact(path) for path in paths_in(inputs)] or ["INPUT"]
    with start(resources, reading.needs_sql) as job:
        yield profile(job, open_source(job, inputs, reading, resources.filesystem, scans=1), paths, reading)


def compile_kernels(progress: bool) -> Path:
    """The folder that holds every kernel, once it has compiled those that were missing."""
    return compile_all(lambda done, total: bar("compiling", done, total, "kernels") if progress else nullcontext())


def _identity(command: str, threshold: Threshold, wanted: object, resources: Resources) -> object:
    """What a work folder's tables depend on, beside the input and how it is read."""
    return command, threshold, wanted, resources.strategy, resources.memory, resources.threads


def _spelled_for(selection: Selection, item_type: pa.DataType, fold_case: bool) -> Selection:
    """The selection with its items spelled as those that were read are."""
    return replace(selection, contains=typed_in(selection.contains, item_type, fold_case))


def _patterns_for(options: RuleOptions, item_type: pa.DataType, fold_case: bool) -> RuleOptions:
    """The options with their patterns spelled as the items that were read are."""
    spelled = partial(respelled, item_type=item_type, fold_case=fold_case)
    return replace(options, antecedent=spelled(options.antecedent), consequent=spelled(options.consequent))


def _pushed_down(options: RuleOptions) -> object:
    """The options of rules that can change what is mined."""
    return options.consequent, options.antecedent, options.prune, options.one_on_the_right


def _reading_for(saved: Saved, reading: Reading) -> Reading:
    """How to read baskets that are to meet a saved result: their items are folded if its were."""
    return replace(reading, fold_case=reading.fold_case or saved.about["filters"].get("fold_case", False))


def _saved(inputs: Any, resources: Resources) -> Saved | None:
    """The saved result that the inputs are, if they are one."""
    alone = isinstance(inputs, list | tuple) and len(inputs) == 1 and isinstance(inputs[0], str | os.PathLike)
    return open_saved(inputs[0] if alone else inputs, resources.filesystem)


def saved_as(given: Any, resources: Resources, kinds: tuple[str, ...]) -> Saved:
    """The saved result that was given. Raises unless it is of one of these kinds."""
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
    """The files that were read, which the result must not be written over."""
    return [path for each in inputs if not isinstance(each, Result) for path in input_paths(each, resources.filesystem)]


def _about(inputs: Any, layout: str, baskets: int, min_count: int, *groups: Any) -> dict[str, Any]:
    """A result's description, with the options of these groups that were given."""
    filters = {name: value for group in groups for name, value in group.given().items() if name != "max_results"}
    filters = {
        name: v if isinstance(v, str | int) else list(v) if isinstance(v, tuple) else float(v)
        for name, v in filters.items()
    }
    return {"input": describe(inputs), "layout": layout, "baskets": baskets, "min_count": min_count, "filters": filters}


def _describe(job: Job, result: Result, stats: dict[str, Any], notes: Iterable[str]) -> None:
    """Fills in the result's `stats`, once its rows have been taken."""
    facts = {name: result.about[name] for name in ("baskets", "min_count", "layout")}
    result.stats = facts | {"rows": len(result), "projected_classes": 0, "skipped": {}} | stats | job.stats()
    for name in ("candidates", "frequent"):
        result.stats[name] = {str(length): count for length, count in sorted(stats.get(name, {}).items())}
    excluded = result.about["filters"].get("exclude", []) if "skipped" in stats else []
    unmet = [text for text in excluded if exclusion(text) not in stats["skipped"]]
    result.stats["notes"] = [*notes, *(f"--exclude {text!r} matched no item; check its spelling." for text in unmet)]
