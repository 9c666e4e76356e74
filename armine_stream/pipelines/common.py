"""What the pipelines share: saved results as input, and the description of a run."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ..errors import InputError, UsageError
from ..options import (
    Reading,
    Resources,
    Threshold,
)
from ..results.result import Result
from ..results.saved import Saved, open_saved
from ..runtime.job import Job
from ..sources.chunk import Source
from ..sources.rows import loosely
from ..sources.shaping.decoding import exclusion
from ..storage.finding import describe, input_paths

Given = Mapping[str, Any]


def identity_of(command: str, threshold: Threshold, wanted: object, resources: Resources) -> object:
    """What a work folder's tables depend on, beside the input and how it is read."""
    return command, threshold, wanted, resources.strategy, resources.memory, resources.threads


def reading_for(saved: Saved, reading: Reading) -> Reading:
    """How to read baskets that are to meet a saved result: their items are folded, binned and cut as its were."""
    reading, bins = replace(reading, fold_case=reading.fold_case or saved.fold_case), saved.about.get("bins", {})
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


def saved_in(inputs: Any, resources: Resources) -> Saved | None:
    """The saved result that the inputs are, if they are one."""
    alone = isinstance(inputs, list | tuple) and len(inputs) == 1 and isinstance(inputs[0], str | os.PathLike)
    return open_saved(inputs[0] if alone else inputs, resources.filesystem)


def saved_as(given: Any, resources: Resources, kinds: tuple[str, ...]) -> Saved:
    """The saved result that was given. Raises unless it is of one of these kinds."""
    saved = saved_in(given, resources)
    if saved is None or saved.kind not in kinds:
        input_paths(given if saved is None else [], resources.filesystem)  # raises if the file is missing
        command = "mine" if "itemsets" in kinds else "rules"
        raise InputError(
            f"{describe(given)} is not a saved result of {' or '.join(kinds)}; save one with"
            f" `armine-stream {command} ... -o FILE.parquet`, and name it first"
        )
    return saved


def paths_read(resources: Resources, *inputs: Any) -> list[str]:
    """The files that were read, which the result must not be written over."""
    return [path for each in inputs if not isinstance(each, Result) for path in input_paths(each, resources.filesystem)]


def about_run(inputs: Any, source: Source | None, baskets: int, min_count: int, *groups: Any) -> dict[str, Any]:
    """A result's description, with the options of these groups that were given."""
    filters = {
        name: value for group in groups for name, value in group.given().items() if name not in ("max_results", "cuts")
    }
    filters = {
        name: v if isinstance(v, str | int) else list(v) if isinstance(v, tuple) else float(v)
        for name, v in filters.items()
    }
    about: dict[str, Any] = {"input": describe(inputs), "layout": source.layout if source else "", "baskets": baskets}
    about |= {"min_count": min_count, "filters": filters}
    if source and source.shaper and source.shaper.binner.bins:
        about["bins"] = {name: list(edges) for name, edges in source.shaper.binner.bins}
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
