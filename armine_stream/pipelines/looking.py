"""The pipelines that look into baskets, `inspect` and `explain`; and `compile`, which needs none."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from ..base.compiling import compile_all
from ..errors import UsageError
from ..options import (
    EXPLANATIONS,
    Reading,
    Resources,
    RuleOptions,
    Selection,
    Threshold,
)
from ..results.blocks import Blocks
from ..results.profile import Profile
from ..results.result import Result
from ..runtime.job import start
from ..runtime.progress import bar
from ..sources.opening import open_source
from ..storage.finding import paths_in
from ..storage.urls import redact
from .common import Given, about_run, add_stats, paths_read
lazy from ..answers.explaining.explain import explanation
lazy from ..answers.inspection import profile


@contextmanager
def inspect(inputs: Any, given: Given) -> Iterator[Profile]:
    """The profile of some baskets."""
    reading, resources = Reading.of(given), Resources.of(given)
    paths = [redact(path) for path in paths_in(inputs)] or ["INPUT"]
    with start(resources, reading.needs_sql) as job:
        yield profile(job, open_source(job, inputs, reading, resources.filesystem, scans=1), paths, reading)


@contextmanager
def explain(inputs: Any, given: Given) -> Iterator[Result]:
    """The few combinations that account for the baskets that meet a target."""
    reading, resources, threshold = Reading.of(given), Resources.of(given), Threshold.of(given) or Threshold("1%")
    selection = Selection.of(given, top=EXPLANATIONS, maxlen=3)
    options = RuleOptions.of(given, alpha="0.05")
    if reading.target is None:
        raise UsageError("""explain needs an outcome: give a condition such as --target "status >= 500\"""")
    if resources.strategy != "auto":
        raise UsageError("--strategy is about scan 3, which explain does not make; drop it")
    with start(resources, sql=True) as job:
        job.budget = job.budget.with_larger_chunks()
        source = open_source(job, inputs, reading, resources.filesystem, identity="explain", scans=1)
        found = explanation(job, source, reading, threshold, selection, float(options.alpha))
        rows = found.rows(source, (*options.columns, *["p_value"] * ("p_value" not in options.columns)))
        about = about_run(inputs, source, found.baskets, found.min_count, reading, selection, options)
        about["cuts"] = dict(found.cuts)
        blocks = Blocks.of_batches(job, [rows])
        result = Result(
            job,
            "rules",
            blocks,
            lambda batch: batch,
            rows.schema,
            about,
            paths_read(resources, inputs, catalog=reading.catalog),
        )
        yield result
        add_stats(
            job,
            result,
            source.understood(found.totals) | {"targets": found.targets},
            [*source.notes_after(found.totals), *found.notes],
        )


def compile_kernels(progress: bool) -> Path:
    """The folder that holds every kernel, once it has compiled those that were missing."""
    return compile_all(lambda done, total: bar("compiling", done, total, "kernels") if progress else nullcontext())
