"""The pipelines that mine baskets: `mine`, `rules` and `partners`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from ..answers import itemsets
from ..answers.catalog import respelled, saved_item_type
from ..answers.itemsets import Itemsets
from ..answers.rendering import Renderer
from ..errors import UsageError
from ..mining.armine import mine_itemsets
from ..mining.count_items import count_items
from ..mining.families import FamilyOrder
from ..mining.planning import MiningPlan
from ..mining.scanning import Run
from ..options import (
    PARTNERS,
    Reading,
    Resources,
    RuleOptions,
    Selection,
    Threshold,
    flag,
)
from ..results.blocks import Blocks
from ..results.result import Result
from ..runtime.job import Job, start
from ..runtime.sorting import Order
from ..sources.opening import open_source
from ..sources.values import typed_in
from ..storage.finding import input_paths
from .common import Given, about_run, add_stats, identity_of, paths_read, saved_in


@contextmanager
def mine(inputs: Any, given: Given) -> Iterator[Result]:
    """The selected frequent itemsets of some baskets."""
    reading, resources = Reading.of(given), Resources.of(given)
    threshold, selection = Threshold.of(given), Selection.of(given)
    if not threshold and (selection.condensed or not selection.top):
        also = "" if selection.condensed else ", or ask for the commonest with --top 100"
        raise UsageError(f"a threshold is needed: give --minsup 1% or --mincount 100{also}")
    with start(resources, reading.needs_sql) as job:
        identity = identity_of("mine", threshold, selection, resources)
        source = open_source(job, inputs, reading, resources.filesystem, identity=identity)
        selection = _spelled_for(selection, source.item_type, source.fold_case)
        plan = MiningPlan.for_itemsets(threshold, selection, resources.strategy, source.item_type)
        found = itemsets.selected(job, mine_itemsets(job, source, plan), source, plan, selection.contains)
        renderer = Renderer(found.values, found.labels, found.baskets)
        blocks = Blocks.of_table(job, found.table, FamilyOrder(), plan.ordered, selection.top)
        about = about_run(inputs, source, found.baskets, found.min_count, reading, selection)
        result = Result(
            job, "itemsets", blocks, renderer.itemsets, renderer.itemsets_schema(), about, paths_read(resources, inputs)
        )
        notes = found.notes + ([] if len(result) else [found.why_empty("itemset", selection)])
        yield result
        add_stats(job, result, found.stats, notes)


@contextmanager
def rules(inputs: Any, given: Given) -> Iterator[Result]:
    """The selected rules of some baskets, or of saved itemsets."""
    reading, resources = Reading.of(given), Resources.of(given)
    threshold, selection, options = Threshold.of(given), Selection.of(given), RuleOptions.of(given)
    saved = saved_in(inputs, resources)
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
            item_type, fold_case = saved_item_type(saved), saved.fold_case
        else:
            identity = identity_of("rules", threshold, (selection, _pushed_down(options)), resources)
            source = open_source(job, inputs, reading, resources.filesystem, identity=identity)
            item_type, fold_case = source.item_type, source.fold_case
        selection, spelled = _spelled_for(selection, item_type, fold_case), _patterns_for(options, item_type, fold_case)
        plan = MiningPlan.for_rules(threshold, selection, spelled, resources.strategy, item_type)
        if source:
            found = Itemsets.of(mine_itemsets(job, source, plan), source)
            about = about_run(inputs, source, found.baskets, found.min_count, reading, selection, options)
        else:
            assert saved
            with job.phase("reading the itemsets"):
                found = replace(itemsets.reloaded(job, saved, plan), notes=notes)
            about = about_run(inputs, None, found.baskets, found.min_count, selection, options)
            inherited = {name: value for name, value in saved.about["filters"].items() if name != "unordered"}
            about = saved.about | {"min_count": found.min_count, "filters": inherited | about["filters"]}
        about["filters"]["minconf"] = float(options.minconf)
        yield from _rules_of(job, found, plan, selection, spelled, about, paths_read(resources, inputs))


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
    from ..answers.association import RuleFinder
    from ..answers.best_rules import best_rules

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
    add_stats(job, result, found.stats, found.notes + unmatched + why)


@contextmanager
def partners(inputs: Any, given: Given) -> Iterator[Result]:
    """The best companions of each item in some baskets."""
    from ..answers.partners import PARTNER_ORDER, find_partners, render, schema_of

    reading, resources, threshold = Reading.of(given), Resources.of(given), Threshold.of(given) or Threshold(mincount=2)
    selection = Selection.of(given, top=PARTNERS)
    options = RuleOptions.of(given, sort="g_squared")
    if resources.strategy != "auto":
        raise UsageError("--strategy is about scan 3, which partners does not make; drop it")
    with start(resources, reading.needs_sql) as job:
        identity = identity_of("partners", threshold, None, resources)
        source = open_source(job, inputs, reading, resources.filesystem, identity=identity, scans=2)
        run = Run(job, source, MiningPlan.for_itemsets(threshold, Selection(), "auto", source.item_type), mine_itemsets)
        l1 = count_items(run)
        found = Itemsets((), l1.items, source.item_type, source.labels, l1.baskets, l1.floor.least, l1.understood)
        table = find_partners(run, l1, selection.top or PARTNERS, str(options.sort))
        renderer = Renderer(found.values, found.labels, found.baskets, options.columns)
        blocks = Blocks.of_table(job, table, PARTNER_ORDER, ordered=True, top=None)
        about = about_run(inputs, source, found.baskets, found.min_count, reading, selection, options)
        result = Result(
            job, "rules", blocks, partial(render, renderer), schema_of(renderer), about, paths_read(resources, inputs)
        )
        none = f"No two items are in {found.min_count:,} baskets together, and in more than chance would put them in."
        why = [] if len(result) else [none if l1.items else found.why_empty("rule", selection)]
        yield result
        add_stats(job, result, l1.understood | {"distinct_items": l1.distinct}, l1.notes + why)


def _spelled_for(selection: Selection, item_type: pa.DataType, fold_case: bool) -> Selection:
    """The selection with its items spelled as those that were read are."""
    return replace(selection, contains=typed_in(selection.contains, item_type, fold_case))


def _patterns_for(options: RuleOptions, item_type: pa.DataType, fold_case: bool) -> RuleOptions:
    """The options with their patterns spelled as the items that were read are."""
    spelled = partial(respelled, item_type=item_type, fold_case=fold_case)
    return replace(options, antecedent=spelled(options.antecedent), consequent=spelled(options.consequent))


def _pushed_down(options: RuleOptions) -> object:
    """The options of rules that can change what is mined."""
    return options.consequent, options.antecedent, options.prune, bool(options.alpha), options.one_on_the_right
