"""The commands. Each checks where its output goes, runs the pipeline of its name, and shows the result."""

import contextlib
import json
import os
import sys
from collections.abc import Sequence
from typing import Any

import click

from .. import options
from ..errors import UsageError
from ..version import VERSION
from .flags import Command, Commands, flags_of
from .loading import load_library
from .summary import say, summary
lazy from ..base.jit import announce_compiling
lazy from ..results.preview import size_in_words
lazy from ..results.target import Target, check_holds, choose_format, space_for
lazy from ..runtime.machine import peak_resident_bytes
lazy from ..storage.finding import input_paths
lazy from ..storage.urls import redact

_TERMINAL_ROWS = 20
_INPUTS = click.Argument(["inputs"], nargs=-1, required=True, metavar="INPUT...")


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(VERSION, prog_name="armine-stream")
def commands() -> None:
    """Exact frequent itemsets and association rules from files larger than memory.

    An INPUT is a file, a folder, a glob, a URL, or - for standard input.

    \b
    Examples:
      armine-stream inspect data/groceries.csv
      armine-stream rules data/groceries.csv --minsup 1% -o rules.html
    """


def _command(*parameters: click.Parameter) -> Any:
    return commands.command(cls=Command, params=list(parameters))


@_command(_INPUTS, *flags_of("mine", options.FORMATS))
def mine(inputs: tuple[str, ...], **given: Any) -> None:
    """Find the frequent itemsets.

    Needs --minsup, --mincount or --top.

    \b
    Example:
      armine-stream mine data/groceries.csv --minsup 1% -o itemsets.parquet
    """
    _run("mine", "itemsets", [list(inputs)], **given)


@_command(_INPUTS, *flags_of("rules", options.FORMATS))
def rules(inputs: tuple[str, ...], **given: Any) -> None:
    """Find association rules.

    INPUT is baskets, which need --minsup or --mincount, or a file that mine or rules wrote.

    \b
    Examples:
      armine-stream rules data/groceries.csv --minsup 1% --minconf 0.6
      armine-stream rules itemsets.parquet --minlift 2 -o rules.parquet
    """
    _run("rules", "rules", [list(inputs)], **given)


@_command(_INPUTS, *flags_of("partners", options.FORMATS))
def partners(inputs: tuple[str, ...], **given: Any) -> None:
    """List what is bought together with each item.

    \b
    Example:
      armine-stream partners data/groceries.csv --top 3 -o partners.parquet
    """
    _run("partners", "rules", [list(inputs)], **given)


@_command(_INPUTS, *flags_of("explain", options.FORMATS))
def explain(inputs: tuple[str, ...], **given: Any) -> None:
    """Find the few combinations that account for an outcome.

    Needs --target.

    \b
    Example:
      armine-stream explain data/requests.csv --target "status >= 500"
    """
    _run("explain", "rules", [list(inputs)], **given)


@_command(click.Argument(["saved"]), _INPUTS, *flags_of("recount", options.FORMATS))
def recount(saved: str, inputs: tuple[str, ...], **given: Any) -> None:
    """Count saved itemsets or rules on other data.

    SAVED is a file that mine or rules wrote, or your own table with their list columns.
    Old and new figures stand side by side.

    \b
    Example:
      armine-stream recount rules.parquet next-month.csv
    """
    _run("recount", "recount", [saved, list(inputs)], **given)


@_command(
    click.Argument(["saved"], metavar="RULES"),
    click.Argument(["inputs"], nargs=-1, metavar="[INPUT]..."),
    *flags_of("recommend", options.FORMATS),
)
def recommend(saved: str, inputs: tuple[str, ...], **given: Any) -> None:
    """Suggest the best next items for each basket.

    RULES is a file that rules or partners wrote, or your own table with their columns.

    \b
    Examples:
      armine-stream recommend rules.parquet data/groceries.csv --top 3
      armine-stream recommend rules.parquet --with pasta --with onions
    """
    _run("recommend", "recommendations", [saved, list(inputs) or None], **given)


@_command(_INPUTS, *flags_of("inspect", ("text", "json")))
def inspect(inputs: tuple[str, ...], **given: Any) -> None:
    """Show what is in the data, and which threshold to try.

    \b
    Example:
      armine-stream inspect data/groceries.csv
    """
    _run("inspect", None, [list(inputs)], **given)


@commands.command("compile", cls=Command)
@click.option("-q", "--quiet", is_flag=True, help="Say nothing unless it fails.")
def compile_kernels(quiet: bool) -> None:
    """Compile every kernel now.

    This is for a container image or a cluster's workers. No later run on this kind of processor then waits for the
    compiler, or keeps memory for it.

    \b
    Example:
      armine-stream compile
    """
    folder = load_library(clustered=False).compile_kernels(progress=not quiet and sys.stderr.isatty())
    if not quiet:
        say(f"Every kernel is compiled, in {folder}.")


def _run(
    name: str,
    kind: str | None,
    arguments: Sequence[Any],
    output: str | None,
    format: str | None,
    stats: str | None,
    quiet: bool,
    join: str | None = None,
    **given: Any,
) -> None:
    """Runs the pipeline of this name, and shows its result, which is of this `kind` or else a profile."""
    given = {option: value for option, value in given.items() if value not in (None, ()) and value is not False}
    for group in (options.Reading, options.Threshold, options.Selection, options.RuleOptions, options.Resources):
        group.of(given)  # wrong usage need not wait for the imports
    output = None if output == "-" else output
    if output and stats and os.path.realpath(output) == os.path.realpath(stats) != os.devnull:
        raise UsageError("--stats and --output name the same file; give each its own")
    on_screen = output is None and sys.stdout.isatty()
    format = format or ("csv" if on_screen and join is not None else None)
    if on_screen and format in options.BINARY_FORMATS:
        raise UsageError(f"{options.BINARY_FORMATS[format]} is not for a terminal; add -o FILE")

    library = load_library(clustered="scheduler" in given)
    named = [path for each in arguments for path in ([each] if isinstance(each, str) else each or [])]
    named += [given["catalog"]] if "catalog" in given else []
    protected = input_paths(named) if output or stats else []
    if "-" in named:
        protected.append("/dev/stdin")  # the shell may have opened a file there
    chosen = choose_format(kind, output, format, join) if kind else format
    check_holds(chosen, given)
    target, stats_target = (None if path is None else Target(path, protected) for path in (output, stats))

    pipeline = getattr(library, name)(*arguments, given | {"progress": not quiet and sys.stderr.isatty()})
    with (
        contextlib.nullcontext() if quiet else announce_compiling(),
        pipeline as result,
        space_for("standard output"),
        target.open(chosen) if target else contextlib.nullcontext(sys.stdout.buffer) as out,
    ):
        if kind and not target:
            len(result)  # which makes every row, so that a failure leaves a pipe empty
        if kind is None:
            as_json = format == "json" or (format is None and str(output).endswith(".json"))
            out.write(_json(result.to_dict()) if as_json else f"{result}\n".encode(errors="replace"))
        elif on_screen and format is None:
            out.write(f"{result.table(_TERMINAL_ROWS)}\n".encode(sys.stdout.encoding, "replace"))
        else:
            result.write(out, chosen, join=join)
        out.flush()

    if stats_target:
        with stats_target.open() as out:
            out.write(_json(result.stats | {"peak_rss_bytes": peak_resident_bytes()}))
    if kind and not quiet:
        outcome = size_in_words(kind, len(result))
        if output:
            outcome += f" written to {redact(output)}"
        elif on_screen and format is None and len(result) > _TERMINAL_ROWS:
            outcome += "; add -o FILE to keep them all"
        say(*summary(kind, result.stats), f"{outcome}.")


def _json(value: Any) -> bytes:
    return (json.dumps(value, indent=2, default=str) + "\n").encode()
