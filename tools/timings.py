"""Time every command, input layout and output format, on a small and a large input, as a process and as a call."""

import multiprocessing
import subprocess
import tempfile
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import click
import psutil

import armine_stream
from armine_stream.options import FORMATS, Resources, command_words
from armine_stream.runtime.machine import peak_resident_bytes
from tools import datasets, report
from tools.layouts import DATASET, OBJECTS, Sample
from tools.measure import measure
from tools.request_log import TARGET
from tools.runner import ARMINE, read_into_page_cache, read_stats
from tools.suites import MEMORY

SMALL = 10_000
LISTS = "lists.parquet"
USUAL = {"minsup": "0.1%"}
LONG = USUAL | {"basket": "basket", "item": "item"}
STORES = {"column": "items"}
SIDES = ("Command, small", "Library, small", "Command, large", "Library, large")
COLUMNS = ("Case", *SIDES, "Rows, large")


@dataclass(frozen=True)
class Case:
    """`inputs` name forms of the sample, or `SAVED` results. With no `format`, the output is standard output."""

    command: str = "mine"
    options: dict[str, Any] = field(default_factory=USUAL.copy)
    inputs: tuple[str, ...] = (LISTS,)
    format: str | None = "parquet"
    piped: bool = False

    @property
    def has_command(self) -> bool:
        return not any(name in (*OBJECTS, DATASET) for name in self.inputs)

    @property
    def has_call(self) -> bool:
        return self.format is not None and not self.piped


# Recommending costs baskets times matching rules, so these are as few as a shop would use.
SAVED = {"itemsets": Case(), "rules": Case("rules", {"minsup": "1%"})}
COMMANDS = {
    "mine": Case(),
    "mine --top 1000": Case(options={"top": 1000}),
    **{f"mine --{kind}": Case(options=USUAL | {kind: True}) for kind in ("closed", "maximal", "generators")},
    "rules from baskets": Case("rules"),
    "rules from saved itemsets": Case("rules", {}, ("itemsets",)),
    "rules --top 100 from saved itemsets": Case("rules", {"top": 100}, ("itemsets",)),
    "rules --prune from saved itemsets": Case("rules", {"prune": True}, ("itemsets",)),
    "rules --alpha from saved itemsets": Case("rules", {"alpha": 0.05}, ("itemsets",)),
    "explain, a CSV table": Case("explain", {"target": TARGET}, ("requests.csv",)),
    "partners": Case("partners", {}),
    "recount itemsets": Case("recount", {}, ("itemsets", LISTS)),
    "recount rules": Case("recount", {}, ("rules", LISTS)),
    "recount rules --by, 10 groups": Case("recount", STORES | {"by": "region"}, ("rules", "stores.parquet")),
    "mine --by, 10 groups": Case(options=USUAL | STORES | {"by": "region", "mincount": 10}, inputs=("stores.parquet",)),
    "mine --weight": Case(options=USUAL | STORES | {"weight": "times"}, inputs=("stores.parquet",)),
    "mine --value, long Parquet": Case(options=LONG | {"value": "quantity"}, inputs=("long.parquet",)),
    "mine --level": Case(options={"minsup": "1%", "catalog": "catalog.csv", "level": "aisle"}),
    "mine --roll-up": Case(options=USUAL | {"catalog": "catalog.csv", "roll_up": "aisle"}),
    "recommend": Case("recommend", {}, ("rules", LISTS)),
    "inspect": Case("inspect", {}, format="json"),
}
INPUTS = {
    "Parquet lists of integers": (LISTS, USUAL),
    "Parquet lists of text": ("text.parquet", USUAL),
    "Parquet lists of structs": ("nested.parquet", USUAL | {"column": "lines.sku"}),
    "long workbook, a twentieth of the baskets": ("long.xlsx", LONG | {"mincount": 5}),
    "Delta table": ("delta", USUAL),
    "Iceberg table": ("iceberg", USUAL),
    "Arrow IPC": ("lists.arrow", USUAL),
    ".dat": ("lines.dat", USUAL),
    "ragged CSV": ("ragged.csv", USUAL),
    "ragged CSV, gzip": ("ragged.csv.gz", USUAL),
    "JSON Lines": ("arrays.jsonl", USUAL),
    **{
        f"long {container}{words}": (f"long.{container.lower()}", LONG | options)
        for container in ("Parquet", "CSV")
        for words, options in (("", {}), (", --where", {"where": "quantity > 0"}), (", --label", {"label": "name"}))
    },
    "long Parquet, shuffled": ("shuffled.parquet", LONG),
    "long CSV, 365 gzip files": ("daily", LONG),
    "one-hot Parquet": ("onehot.parquet", USUAL),
    "one-hot CSV": ("onehot.csv", USUAL),
    "attribute table, CSV": ("table.csv", USUAL | {"layout": "table"}),
    "table of 13 columns, CSV, --bin": (
        "requests.csv",
        {"minsup": "1%", "ignore": "request", "bin": ("payload_kb:4", "load:4")},
    ),
    **{name: (name, USUAL) for name in (*OBJECTS, DATASET)},
}
CASES = {
    **{f"command: {name}": case for name, case in COMMANDS.items()},
    **{f"input: {name}": Case(options=options, inputs=(form,)) for name, (form, options) in INPUTS.items()},
    "input: standard input": Case(inputs=("lines.dat",), piped=True),
    **{f"output: itemsets as {name}": Case(format=name) for name in FORMATS},
    **{f"output: rules as {name}": Case("rules", {}, ("itemsets",), name) for name in FORMATS if name != "fimi"},
    "output: itemsets to standard output": Case(format=None),
}


@contextmanager
def pipe_from(path: Path | None) -> Iterator[IO[bytes] | None]:
    """A real pipe, since a file that the shell opened could be read again."""
    if path is None:
        yield None
    else:
        with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as feeder:
            yield feeder.stdout


@dataclass
class Timer:
    """Times cases on one sample, and collects what went wrong."""

    sample: Sample
    scratch: Path
    timeout: float
    faults: list[str] = field(default_factory=list)

    def argument(self, name: str) -> Any:
        if name in SAVED:
            path = self.scratch / f"{name}-{self.sample.size}.parquet"
            if not path.exists():
                self.call(SAVED[name], [self.argument(LISTS)], path)
            return path
        form = self.sample.get(name)
        if isinstance(form, Path):
            for file in filter(Path.is_file, [form, *form.rglob("*")]):
                read_into_page_cache(file)
        return form

    def options(self, case: Case) -> dict[str, Any]:
        return case.options | ({"catalog": self.argument(case.options["catalog"])} if "catalog" in case.options else {})

    def call(self, case: Case, arguments: list[Any], output: Path) -> tuple[float, int | None]:
        """The seconds from the call to the written result, and its rows."""
        started = time.perf_counter()
        result = getattr(armine_stream, case.command)(*arguments, memory=MEMORY, **self.options(case))
        if case.command != "inspect":
            result.write(output)
        return time.perf_counter() - started, result.stats.get("rows")

    def first_and_warm(self, case: Case) -> tuple[int, float, int | None]:
        """The bytes that a first call adds to this process at its peak; then the seconds and rows of a warm one."""
        arguments, output = [self.argument(name) for name in case.inputs], self.scratch / f"out.{case.format}"
        before = psutil.Process().memory_info().rss
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        self.call(case, arguments, output)
        return peak_resident_bytes() - before, *self.call(case, [self.argument(name) for name in case.inputs], output)

    def library(self, name: str, case: Case) -> tuple[str, int | None]:
        """The cell and the rows of a case's call, from a new process."""
        for each in case.inputs:
            self.argument(each)  # so that the new process makes no data
        try:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                added, seconds, rows = pool.submit(self.first_and_warm, case).result()
        except Exception:  # One broken path must not cost the rest of the table.
            self.faults.append(f"{name}, library, {self.sample.size:,} baskets:\n{traceback.format_exc()}")
            return "**failed**", None
        cell = f"{seconds:.2f} s, {report.mebibytes(added)}"
        if added > Resources(memory=MEMORY).memory:
            self.faults.append(f"{name}, library, {self.sample.size:,} baskets: {cell}, over the cap")
        return cell, rows

    def process(self, name: str, case: Case) -> tuple[str, int | None]:
        inputs, stats = [self.argument(each) for each in case.inputs], self.scratch / "stats.json"
        stats.unlink(missing_ok=True)
        command = [*ARMINE, case.command, *(["-"] if case.piped else inputs), "--memory", MEMORY, "--stats", stats]
        command += command_words(self.options(case))
        command += ["-o", self.scratch / f"out.{case.format}"] if case.format else []
        with pipe_from(inputs[0] if case.piped else None) as stdin:
            measurement = measure([*command, "--quiet"], self.timeout, stdin=stdin)
        cell = report.describe_measurement(measurement)
        over = measurement.peak_bytes > Resources(memory=MEMORY).memory
        if measurement.status != "ok" or over:
            cell = f"**{cell}{', over the cap' if over else ''}**"
            self.faults.append(f"{name}, command, {self.sample.size:,} baskets: {cell}\n{measurement.errors}")
        return cell, read_stats(stats).get("rows")

    def cells(self, name: str, case: Case) -> tuple[str, str, int | None]:
        call, called_rows = self.library(name, case) if case.has_call else ("", None)
        process, rows = self.process(name, case) if case.has_command else ("", None)
        return process, call, called_rows if rows is None else rows


@click.command(context_settings={"show_default": True})
@datasets.data_option
@click.option("--only", multiple=True, help="Run the cases whose names hold this text, such as output: or CSV.")
@click.option("--large", type=click.IntRange(1), default=datasets.MILLION, help="Baskets in the large input.")
@click.option("--timeout", type=click.FloatRange(0, min_open=True), default=120, help="Seconds for any one process.")
def main(data: Path, only: tuple[str, ...], large: int, timeout: float) -> None:
    """Print one Markdown table: each case as a whole process and as a warm library call, with their peak memory.

    Both write their result, as Parquet unless the case says otherwise. Fails if a run fails or passes the cap.
    Needs the packages of the `test` extra.
    """
    cases = {name: case for name, case in CASES.items() if not only or any(part in name for part in only)}
    if not cases:
        raise click.UsageError(f"Nothing is left to run. The cases are: {'; '.join(CASES)}")
    data.mkdir(parents=True, exist_ok=True)
    armine_stream.compile()
    click.echo(report.heading(f"{SMALL:,} and {large:,} baskets, under {MEMORY}", COLUMNS))
    with tempfile.TemporaryDirectory(dir=data) as scratch:
        on_small, on_large = (Timer(Sample(data, size), Path(scratch), timeout) for size in (SMALL, large))
        for name, case in cases.items():
            *small_cells, _ = on_small.cells(name, case)
            *large_cells, rows = on_large.cells(name, case)
            click.echo(report.markdown_row((name, *small_cells, *large_cells, "" if rows is None else f"{rows:,}")))
    if faults := on_small.faults + on_large.faults:
        raise click.ClickException("\n\n".join(faults))


if __name__ == "__main__":
    main()
