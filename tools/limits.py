"""Show, at full size, that the memory cap holds whichever table outgrows it, and how time grows with the data."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import click
import psutil

from armine_stream.errors import UsageError
from armine_stream.options import Resources
from armine_stream.runtime.workdir import temporary_root
from tools import datasets, report
from tools.answers import ordered_digest
from tools.measure import Measurement, measure
from tools.runner import ARMINE, read_into_page_cache, read_stats

HUGE = "t10-100m.parquet"
COPIES = 10
BILLION_MEMORY = "512M"
BILLION_DISK = 16 << 30  # For the file and the spill of scan 3, with a wide margin.
COLUMNS = ("Case", "Data and options", "Peak memory", "Source read", "Spilled", "Time", "Scans", "Rows", "Uncapped")


class Case(NamedTuple):
    data: str
    options: str


CASES = {
    "baskets": Case(HUGE, "--minsup 0.1%"),
    "items": Case("items-20m.parquet", "--minsup 0.1%"),
    "pairs": Case("pairs-100m.parquet", "--minsup 0.05%"),
    "candidates": Case("chess.dat", "--mincount 1600 --strategy candidates"),
    # No itemset of five is frequent, but proving that would take most of the time.
    "projections": Case("dense-20m.parquet", "--minsup 6% --maxlen 4 --strategy projection"),
    "result": Case("chess.dat", "--mincount 1000"),
}
# A data set, one with ten times its baskets, the options, and how many times the time that may take.
GROWTH = [
    ("t10-10m.parquet", HUGE, "--minsup 0.25% --strategy candidates", 12),
    ("t10-10m.parquet", HUGE, "--minsup 0.1% --strategy projection", 15),
    ("chess-2m.parquet", "chess-20m.parquet", "--minsup 75% --strategy candidates", 12),
    ("chess-2m.parquet", "chess-20m.parquet", "--minsup 60% --strategy projection", 15),
]
# At 1%, Quest has no candidate of three items, and the third scan would be left out.
BILLION_OPTIONS = "--minsup 0.25%"


class Run(NamedTuple):
    measurement: Measurement
    stats: dict
    digest: str | None


@dataclass
class Trials:
    """Runs cases, prints a row for each, and collects what went wrong."""

    data: Path
    compare: bool
    timeout: float
    faults: list[str] = field(default_factory=list)

    def source(self, name: str) -> Path:
        path = datasets.ensure(name, self.data)
        read_into_page_cache(path)
        return path

    def mine(self, sources: Sequence[Path], options: str, memory: str) -> Run:
        with tempfile.TemporaryDirectory(dir=self.data) as folder:
            output, stats = Path(folder, "out.parquet"), Path(folder, "stats.json")
            command = [*ARMINE, "mine", *sources, *options.split(), "--memory", memory, "--threads", "2"]
            measurement = measure([*command, "-o", output, "--stats", stats, "--quiet"], self.timeout)
            digest = ordered_digest(output) if self.compare and measurement.status == "ok" else None
            return Run(measurement, read_stats(stats), digest)

    def warm_up(self, memory: str) -> None:
        """Compile the usual kernels off the clock."""
        for strategy in ("candidates", "projection"):
            self.mine([self.source("t10-100k.parquet")], f"--minsup 0.5% --strategy {strategy}", memory)

    def show(self, name: str, case: Case, memory: str, sources: Sequence[Path] = ()) -> float | None:
        """Run a case, on `sources` if they stand in for its data, and give its seconds if it finished."""
        sources = sources or [self.source(case.data)]
        measurement, stats, digest = self.mine(sources, case.options, memory)
        described = f"{case.data} `{case.options}`"
        if measurement.status != "ok":
            self.faults.append(f"{name}: {measurement.status}\n{measurement.errors}")
            failure = f"**{report.describe_measurement(measurement)}**"
            click.echo(report.markdown_row((name, described, failure, *[""] * (len(COLUMNS) - 3))))
            return None
        peak = report.mebibytes(measurement.peak_bytes)
        if measurement.peak_bytes > Resources(memory=memory).memory:
            self.faults.append(f"{name}: a peak of {peak} is over the cap of {memory}")
            peak = f"**{peak}, over the cap**"
        sizes = (report.mebibytes(stats[key]) for key in ("source_bytes_read", "spill_bytes"))
        figures = (peak, *sizes, f"{measurement.seconds:.1f} s", str(stats["scans"]), f"{stats['rows']:,}")
        verdict = self.against_uncapped(name, sources, case.options, digest) if self.compare else "not compared"
        click.echo(report.markdown_row((name, described, *figures, verdict)))
        return measurement.seconds

    def against_uncapped(self, name: str, sources: Sequence[Path], options: str, digest: str | None) -> str:
        """Every run has a cap, so the nearest to none is all of the machine's memory."""
        uncapped = self.mine(sources, options, str(psutil.virtual_memory().total))
        cost = report.describe_measurement(uncapped.measurement)
        if uncapped.digest == digest:
            return f"identical ({cost})"
        verdict = "DIFFERS" if uncapped.digest else "not compared"
        self.faults.append(f"{name}, uncapped: {verdict} ({cost})\n{uncapped.measurement.errors}")
        return f"**{verdict}** ({cost})"

    def growth(self, memory: str) -> None:
        click.echo(report.heading(f"Ten times the baskets, under {memory}", COLUMNS))
        ratios = []
        for small, large, options, goal in GROWTH:
            before = self.show("once", Case(small, options), memory)
            after = self.show("tenfold", Case(large, options), memory)
            if before and after:
                verdict = "met" if after <= goal * before else "**missed**"
                ratios.append((f"{large} `{options}`", f"{after / before:.1f}x", f"at most {goal}x: {verdict}"))
        click.echo(report.heading("Growth of the time", ("Data and options", "Achieved", "Goal")))
        click.echo("\n".join(map(report.markdown_row, ratios)))

    def billion(self) -> None:
        for place in (self.data, temporary_root()):
            if (free := shutil.disk_usage(place).free) < BILLION_DISK:
                wanted, found = report.mebibytes(BILLION_DISK), report.mebibytes(free)
                raise click.ClickException(f"A billion baskets want {wanted} of free disk, and {place} has {found}.")
        with tempfile.TemporaryDirectory(dir=self.data) as name:
            folder = Path(name)
            original = datasets.ensure(HUGE, self.data if (self.data / HUGE).exists() else folder)
            read_into_page_cache(original)
            links = [folder / f"copy-{number}.parquet" for number in range(COPIES)]
            for link in links:
                link.symlink_to(original)
            click.echo(report.heading(f"A billion baskets, under {BILLION_MEMORY}", COLUMNS))
            self.show("billion", Case(f"{COPIES} x {HUGE}", BILLION_OPTIONS), BILLION_MEMORY, links)
        click.echo(f"\nThe files are repeated: {COPIES} links to one file, which is read from the page cache.")


@click.command(context_settings={"show_default": True})
@click.argument("names", nargs=-1, type=click.Choice([*CASES, "growth", "billion"]))
@datasets.data_option
@click.option("--memory", default="384M", help=f"The cap; billion always has {BILLION_MEMORY}.")
@click.option("--compare", is_flag=True, help="Run each case uncapped too, and compare the rows in their order.")
@click.option("--timeout", type=click.FloatRange(0, min_open=True), default=1200, help="Seconds for any one run.")
def main(names: tuple[str, ...], data: Path, memory: str, compare: bool, timeout: float) -> None:
    """Run the named cases on two threads, and print Markdown. With no name, run all but growth and billion.

    Fails if a run fails, passes its cap or differs from the uncapped one. FIMI's chess.dat is looked for in the
    folder that ARMINE_PUBLIC_DATA names.
    """
    try:
        Resources(memory=memory)
    except UsageError as error:
        raise click.UsageError(str(error)) from None
    trials = Trials(data, compare, timeout)
    trials.warm_up(memory)
    if chosen := [name for name in names or CASES if name in CASES]:
        click.echo(report.heading(f"Larger than memory, under {memory}", COLUMNS))
    for name in chosen:
        trials.show(name, CASES[name], memory)
    if "growth" in names:
        trials.growth(memory)
    if "billion" in names:
        trials.billion()
    if trials.faults:
        raise click.ClickException("\n\n".join(trials.faults))


if __name__ == "__main__":
    main()
