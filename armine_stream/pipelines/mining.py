"""The pipelines that mine baskets: `mine`, `rules` and `partners`. Each lists its rows, by group and with values."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa

from ..answers.listing import (
    Lister,
    Listing,
    arranged,
    by_value,
    list_itemsets,
    list_partners,
    list_rules,
    list_rules_of,
    numbered,
)
from ..answers.reloading import reloaded, within_saved
from ..answers.rendering import Renderer
from ..answers.saved_items import SavedItems, respelled, saved_item_type
from ..errors import TooManyResults, UsageError
from ..mining.planning import UNLIMITED, MiningPlan
from ..options import MAX_RESULTS, PARTNERS, Reading, Resources, RuleOptions, Selection, Threshold, flag
from ..results.blocks import Blocks, spool_folder
from ..results.result import Result
from ..results.saved import Saved
from ..runtime.job import Job, start
from ..runtime.tables import Parts, rows_of
from ..sources.chunk import Source
from ..sources.opening import open_source
from ..sources.values import typed_in
from ..storage.finding import input_paths
from .common import Given, about_run, add_stats, check_group_names, identity_of, paths_read, saved_in
lazy from ..answers.grouping.listing import Wanted, list_by_group
lazy from ..answers.grouping.saved import coded_itemsets, list_saved_by_group
lazy from ..answers.refining import Refiner, check_refinable
lazy from ..answers.valuing import with_saved_values, with_values


@dataclass(frozen=True)
class _Asked:
    """What a command wants of its rows, whichever way they are listed."""

    kind: str
    threshold: Threshold
    selection: Selection
    measures: Sequence[str] = ()
    extras: Sequence[str] = ()  # see `Renderer`
    by_value: bool = False

    def __post_init__(self) -> None:
        if self.by_value and "value" not in self.extras:
            raise UsageError("--sort value needs --value COLUMN, or itemsets that were saved with it")

    @property
    def listed(self) -> Selection:
        """The selection that is listed. The best by value are known only once all have theirs."""
        if not (self.by_value and self.selection.top):
            return self.selection
        return replace(self.selection, top=None, max_results=max(self.selection.max_results, MAX_RESULTS))

    def renderer(self, listing: Listing) -> Renderer:
        found = listing.found
        return Renderer(
            self.kind, found.values, found.labels, found.baskets, self.measures, self.extras, listing.groups
        )


@contextmanager
def mine(inputs: Any, given: Given) -> Iterator[Result]:
    """The selected frequent itemsets of some baskets."""
    reading, resources = Reading.of(given), Resources.of(given)
    threshold, selection, sort = Threshold.of(given), _selection_of(given), given.get("sort")
    if sort not in (None, "count", "value"):
        raise UsageError(f"itemsets are sorted by count or by value, not by {sort!r}; the measures are those of rules")
    if not threshold and (selection.condensed or sort == "value" or not selection.top):
        also = "" if selection.condensed or sort == "value" else ", or ask for the commonest with --top 100"
        raise UsageError(f"a threshold is needed: give --minsup 1% or --mincount 100{also}")
    asked = _Asked("itemsets", threshold, selection, (), ["value"] * bool(reading.value), sort == "value")
    with start(resources, reading.needs_sql) as job:
        identity = identity_of("mine", threshold, asked.listed, resources)
        source = open_source(job, inputs, reading, resources.filesystem, identity=identity)
        selection = _spelled_for(selection, source.item_type, source.fold_case)
        asked = replace(asked, selection=selection)
        plan = MiningPlan.for_itemsets(threshold, asked.listed, resources.strategy, source.item_type)
        listing = _listing(job, source, partial(list_itemsets, plan, selection.contains), asked)
        found = listing.found
        about = about_run(inputs, source, found.baskets, found.min_count, reading, selection)
        about["filters"] |= {"sort": sort} if asked.by_value else {}
        result = _result(job, listing, asked, about, paths_read(resources, inputs, catalog=reading.catalog))
        notes = found.notes + (found.unmatched_items(selection.contains) if reading.by else [])
        yield result
        add_stats(job, result, found.stats, notes + ([] if len(result) else [found.why_empty("itemset", selection)]))


def rules(inputs: Any, given: Given) -> AbstractContextManager[Result]:
    """The selected rules of some baskets, of saved itemsets, or among saved rules."""
    saved = saved_in(inputs, Resources.of(given))
    if saved and (reading := Reading.of(given).given()):
        name = flag(next(iter(reading)))
        raise UsageError(
            f"{name} applies to baskets, and these {saved.kind} are mined already; drop it, or give baskets"
        )
    return _refined(saved, inputs, given) if saved and saved.kind == "rules" else _found(saved, inputs, given)


@contextmanager
def _refined(saved: Saved, inputs: Any, given: Given) -> Iterator[Result]:
    """Those of some saved rules that meet the options."""
    resources, threshold, selection = Resources.of(given), Threshold.of(given), _selection_of(given)
    options, named = RuleOptions.of(given, minconf=0), [name for name, value in given.items() if value is not None]
    check_refinable(saved, threshold, selection, options, named)
    with start(resources) as job:
        with job.phase("reading the rules"):
            refiner = Refiner(job, saved, threshold, selection, options)
            table = job.scratch.write("result", refiner.rows())
        _check_rows(table, selection)
        filters = about_run(inputs, None, 0, 0, selection, options)["filters"] | {"minconf": float(options.minconf)}
        filters = saved.about["filters"] | {name: each for name, each in filters.items() if name in named}
        if options.sort or selection.top:
            filters.pop("unordered", None)
        about = saved.about | {"filters": filters}
        about["min_count"] = min(refiner.min_counts.tolist(), default=about["min_count"])
        about |= _threshold_of(threshold) if saved.by else {}
        blocks = Blocks(partial(job.scratch.read, table), rows_of(table), spool_folder(job))
        result = Result(job, "rules", blocks, lambda rows: rows, refiner.schema, about, paths_read(resources, inputs))
        yield result
        add_stats(job, result, {"layout": "saved rules"}, refiner.unmatched())


@contextmanager
def _found(saved: Saved | None, inputs: Any, given: Given) -> Iterator[Result]:
    """The selected rules of saved itemsets, or else of some baskets."""
    reading, resources, notes = Reading.of(given), Resources.of(given), list[str]()
    threshold, selection, options = Threshold.of(given), _selection_of(given), RuleOptions.of(given)
    if saved is None and not threshold:
        input_paths(inputs, resources.filesystem)  # a missing file is the likelier mistake
        raise UsageError("rules from baskets need a threshold: give --minsup 1% or --mincount 100")
    if saved:
        selection, notes = within_saved(saved, selection)
    valued = bool(reading.value or (saved and saved.is_valued))
    asked = _Asked("rules", threshold, selection, options.columns, ["value"] * valued, options.sort == "value")
    with start(resources, reading.needs_sql) as job:
        if saved:
            source, item_type, fold_case = None, saved_item_type(saved), saved.fold_case
        else:
            wanted = asked.listed, options if reading.by else _pushed_down(options)  # a batch's rules are a step too
            identity = identity_of("rules", threshold, wanted, resources)
            source = open_source(job, inputs, reading, resources.filesystem, identity=identity)
            item_type, fold_case = source.item_type, source.fold_case
        selection, spelled = _spelled_for(selection, item_type, fold_case), _patterns_for(options, item_type, fold_case)
        asked, spelled = replace(asked, selection=selection), replace(spelled, sort=None) if asked.by_value else spelled
        plan = MiningPlan.for_rules(threshold, asked.listed, spelled, resources.strategy, item_type)
        if source:
            listing = _listing(job, source, partial(list_rules, plan, spelled), asked)
        else:
            assert saved
            listing = _saved_listing(job, saved, plan, spelled, asked)
        found = listing.found
        about = about_run(inputs, source, found.baskets, found.min_count, reading, selection, options)
        if saved:
            inherited = {
                name: value for name, value in saved.about["filters"].items() if name not in ("unordered", "sort")
            }
            about = saved.about | {"min_count": found.min_count, "filters": inherited | about["filters"]}
        about["filters"]["minconf"] = float(options.minconf)
        result = _result(job, listing, asked, about, paths_read(resources, inputs, catalog=reading.catalog))
        unmatched = found.unmatched_items(selection.contains)
        unmatched += found.unmatched_patterns("--antecedent", spelled.antecedent)
        unmatched += found.unmatched_patterns("--consequent", spelled.consequent)
        why = [] if len(result) or unmatched else [found.why_empty("rule", selection)]
        yield result
        add_stats(job, result, found.stats, notes + found.notes + unmatched + why)


@contextmanager
def partners(inputs: Any, given: Given) -> Iterator[Result]:
    """The best companions of each item in some baskets."""
    reading, resources, threshold = Reading.of(given), Resources.of(given), Threshold.of(given) or Threshold(mincount=2)
    selection, options = Selection.of(given, top=PARTNERS), RuleOptions.of(given, sort="g_squared")
    if resources.strategy != "auto":
        raise UsageError("--strategy is about scan 3, which partners does not make; drop it")
    if options.sort == "value":
        raise UsageError(
            "partners are ranked by a measure of their counts; for values, use `rules --maxlen 2 --sort value`"
        )
    asked = _Asked(
        "rules",
        threshold,
        Selection(max_results=UNLIMITED),
        options.columns,
        ["rank", *["value"] * bool(reading.value)],
    )
    with start(resources, reading.needs_sql) as job:
        identity = identity_of("partners", threshold, (selection, options) if reading.by else None, resources)
        source = open_source(job, inputs, reading, resources.filesystem, identity=identity, scans=2)
        plan = MiningPlan.for_itemsets(threshold, Selection(), "auto", source.item_type)
        listing = _listing(
            job, source, partial(list_partners, plan, selection.top or PARTNERS, str(options.sort)), asked
        )
        found = listing.found
        about = about_run(inputs, source, found.baskets, found.min_count, reading, selection, options)
        result = _result(job, listing, asked, about, paths_read(resources, inputs, catalog=reading.catalog))
        none = f"No two items are in {found.min_count:,} baskets together, and in more than chance would put them in."
        why = [] if len(result) else [none if found.items else found.why_empty("rule", selection)]
        yield result
        add_stats(job, result, found.stats, found.notes + why)


def _listing(job: Job, source: Source, lister: Lister, asked: _Asked) -> Listing:
    """What a lister gives for a source, or for each of its groups; with values if they are asked for."""
    if source.group_fields:
        nothing = pa.nulls(0, pa.string())
        columns = Renderer(
            asked.kind, nothing, nothing if source.labels else None, 0, asked.measures, asked.extras
        ).schema
        check_group_names(source.group_fields, columns.names)
        listing = list_by_group(
            job, source, lister, Wanted(asked.threshold, asked.listed.top, asked.listed.max_results)
        )
    else:
        listing = lister(job, source)
    if "value" not in asked.extras:
        return listing
    rows = with_values(job, source, listing)
    return _with_rows(job, listing, _in_order(job, numbered(rows), asked) if asked.by_value else rows, asked)


def _saved_listing(job: Job, saved: Saved, plan: MiningPlan, options: RuleOptions, asked: _Asked) -> Listing:
    """The rules of saved itemsets, with their groups and values if they have any."""
    with job.phase("reading the itemsets"):
        known = SavedItems(job, saved)
        found = None if saved.by else reloaded(job, saved, known, plan)
    if found:
        listing = list_rules_of(plan, options, job, found)
    else:
        wanted = Wanted(asked.threshold, asked.listed.top, asked.listed.max_results)
        listing = list_saved_by_group(job, saved, known, plan, options, wanted)
    if not saved.is_valued:
        return listing
    rows = with_saved_values(job, coded_itemsets(saved, known, listing.groups, "value"), numbered(listing.rows(job)))
    return _with_rows(job, listing, _in_order(job, rows, asked), asked)


def _in_order(job: Job, rows: Iterator[pa.RecordBatch], asked: _Asked) -> Iterator[pa.RecordBatch]:
    return arranged(job, rows, by_value if asked.by_value else None, asked.selection.top)


def _with_rows(job: Job, listing: Listing, rows: Iterator[pa.RecordBatch], asked: _Asked) -> Listing:
    """The listing with these rows in place of its own."""
    table = job.scratch.write("result", rows)
    _check_rows(table, asked.selection)
    return Listing.of_table(job, listing.found, table, listing.groups)


def _check_rows(table: Parts, selection: Selection) -> None:
    if rows_of(table) > selection.max_results:
        raise TooManyResults(f"there are more than {selection.max_results:,} rows; lower --top, or raise --max-results")


def _threshold_of(threshold: Threshold) -> dict[str, Any]:
    """What a description says of the threshold that each group's minimum count follows from."""
    given = {name: value if name == "mincount" else str(value) for name, value in threshold.given().items()}
    return {"threshold": given} if threshold else {}


def _result(job: Job, listing: Listing, asked: _Asked, about: dict[str, Any], protected: list[str]) -> Result:
    renderer, decode = asked.renderer(listing), listing.decode
    about |= {} if listing.groups is None else _threshold_of(asked.threshold)
    return Result(
        job, asked.kind, listing.blocks, lambda batch: renderer(decode(batch)), renderer.schema, about, protected
    )


def _selection_of(given: Given) -> Selection:
    """The selection. Rows that are sorted on purpose are never unordered."""
    return Selection.of({**given, "unordered": None} if given.get("sort") else given)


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
