"""What the pipelines share: saved results as input, and the description of a run."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from ..errors import InputError, UsageError
from ..options import (
    Reading,
    Resources,
    Threshold,
    command_words,
)
from ..results.display import shell_line
from ..results.result import Result
from ..results.saved import Saved, open_saved
from ..runtime.job import Job, start
from ..sources.chunk import Source
from ..sources.rows import loosely
from ..sources.shaping.decoding import exclusion
from ..storage.finding import describe, input_paths
from ..storage.urls import redact
lazy from ..answers.own_tables import read_own_table

Given = Mapping[str, Any]
_UNDESCRIBED = ("max_results", "saved_item", "cuts")


def identity_of(command: str, threshold: Threshold, wanted: object, resources: Resources) -> object:
    """What a work folder's tables depend on, beside the input and how it is read."""
    return command, threshold, wanted, resources.strategy, resources.memory, resources.threads


def items_reading_for(saved: Saved, reading: Reading) -> Reading:
    """The reading with a saved result's folding, and with its levels or roll-up, which need a catalog again."""
    reading = replace(reading, fold_case=reading.fold_case or saved.fold_case)
    reading = replace(reading, saved_item=saved.about["filters"].get("item"))
    if not (used := saved.about.get("catalog")):
        return reading
    flags = shell_line(command_words({name: tuple(each) if name == "level" else each for name, each in used.items()}))
    if reading.catalog is None:
        raise UsageError(f"the saved result was made with {flags}, so it needs its catalog again; add --catalog FILE")
    return replace(
        reading, level=reading.level or used.get("level", ()), roll_up=reading.roll_up or used.get("roll_up")
    )


def reading_for(saved: Saved, reading: Reading) -> Reading:
    """How to read baskets that are to meet a saved result: their items and groups are made as its were."""
    reading, bins = items_reading_for(saved, reading), saved.about.get("bins", {})
    if saved.by and reading.by and [*map(loosely, reading.by)] != [*map(loosely, saved.by)]:
        raise UsageError(f"the saved rows are by {' and '.join(saved.by)}, and meet only their own groups; drop --by")
    reading = replace(reading, by=tuple(saved.by) or reading.by)
    if "cuts" in saved.about:
        reading = replace(reading, cuts=tuple((name, tuple(cuts)) for name, cuts in saved.about["cuts"].items()))
    if not bins or reading.layout not in (None, "table"):
        return reading
    edges = {loosely(name): tuple(texts) for name, texts in bins.items()}
    for each in reading.bins:
        if each.edges and each.edges != edges.get(loosely(each.column), each.edges):
            raise UsageError(f"the saved result has other bins for {each.column}, which are applied; drop that --bin")
    own = [text for text, each in zip(reading.bin, reading.bins, strict=True) if loosely(each.column) not in edges]
    return replace(reading, bin=(*own, *(f"{name}={','.join(texts)}" for name, texts in bins.items() if texts)))


def saved_in(inputs: Any, resources: Resources, whole: bool = True) -> Saved | None:
    """The saved result that the inputs are, if they are one."""
    alone = isinstance(inputs, list | tuple) and len(inputs) == 1 and isinstance(inputs[0], str | os.PathLike)
    return open_saved(inputs[0] if alone else inputs, resources.filesystem, whole)


def saved_as(given: Any, resources: Resources, kinds: tuple[str, ...]) -> Saved:
    """The saved result or the user's own table that was given. Raises unless it is of one of these kinds."""
    if (saved := saved_in(given, resources, whole=False)) is None:
        with start(replace(resources, scheduler=None, workdir=None)) as job:
            saved = read_own_table(job, given, resources.filesystem)
    if saved.kind not in kinds:
        command = "mine" if "itemsets" in kinds else "rules"
        raise InputError(
            f"{describe(given)} is not a saved result of {' or '.join(kinds)}; save one with"
            f" `armine-stream {command} ... -o FILE.parquet`, and name it first"
        )
    return saved


def check_group_names(fields: Iterable[pa.Field], columns: Collection[str]) -> None:
    """Raises if a column of --by is named as one of a result's other columns is."""
    for name in (field.name for field in fields if field.name in (*columns, "baskets")):
        raise UsageError(
            f"the result has a column {name!r} of its own, so --by cannot name one; give it another name, as in"
            f""" --derive 'my_{name}="{name}"' --by my_{name}"""
        )


def paths_read(resources: Resources, *inputs: Any, catalog: object = None) -> list[str]:
    """The files that were read, which the result must not be written over."""
    return [
        path
        for each in (*inputs, catalog)
        if not isinstance(each, Result)
        for path in input_paths(each, resources.filesystem)
    ]


def about_run(inputs: Any, source: Source | None, baskets: int, min_count: int, *groups: Any) -> dict[str, Any]:
    """A result's description, with the options of these groups that were given."""
    filters = {name: value for group in groups for name, value in group.given().items() if name not in _UNDESCRIBED}
    filters |= {"catalog": redact(str(filters["catalog"]))} if "catalog" in filters else {}
    filters = {
        name: v if isinstance(v, str | int) else list(v) if isinstance(v, tuple) else float(v)
        for name, v in filters.items()
    }
    about: dict[str, Any] = {"input": describe(inputs), "layout": source.layout if source else "", "baskets": baskets}
    about |= {"min_count": min_count, "filters": filters}
    if source and source.shaper and source.shaper.binner.bins:
        about["bins"] = {name: list(edges) for name, edges in source.shaper.binner.bins}
    if source and source.shaper and source.shaper.catalog and source.shaper.catalog.changes_items:
        about["catalog"] = {name: filters[name] for name in ("level", "roll_up") if name in filters}
    if source and source.group_fields:
        about["by"] = [field.name for field in source.group_fields]
    return about


def add_stats(job: Job, result: Result, stats: dict[str, Any], notes: Iterable[str]) -> None:
    """Fills in the result's `stats`, once its rows have been taken."""
    facts = {name: result.about[name] for name in ("baskets", "min_count", "layout")}
    result.stats = facts | {"rows": len(result), "projected_classes": 0, "skipped": {}} | stats | job.stats()
    for name in ("candidates", "frequent"):
        result.stats[name] = {str(length): count for length, count in sorted(stats.get(name, {}).items())}
    excluded = result.about["filters"].get("exclude", []) if "skipped" in stats else []
    unmet = [text for text in excluded if exclusion(text) not in stats["skipped"]]
    result.stats["notes"] = [*notes, *(f"--exclude {text!r} matched no item; check its spelling." for text in unmet)]
