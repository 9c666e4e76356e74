"""Repeat the AR-mine paper's experiments: its Tables 2 and 3, and its Figure 4."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from armine_stream.answers.itemsets import selected
from armine_stream.errors import ArmineError
from armine_stream.mining.armine import mine_itemsets
from armine_stream.mining.planning import MiningPlan
from armine_stream.options import Reading, Resources, Selection, Threshold
from armine_stream.runtime.job import start
from armine_stream.sources.opening import open_source
from tools import datasets, report
from tools.apriori import apriori
from tools.suites import MEMORY

RESOURCES = {"memory": MEMORY, "threads": 2}
PATIENCE_SECONDS = 5  # A run as long as this is steady enough, and is not repeated.

# For each data set and minimum count, the paper's number of itemsets and its seconds on a 1.13 GHz Pentium III.
# It prints the last time of chess as "41 96".
TABLES = {
    "Table 2: real data": {
        "mushroom": {1000: (123277, 615.01), 1500: (56693, 243.37), 2000: (6623, 20.53), 2500: (2365, 7.01)},
        "chess": {2000: (166580, 1530.12), 2250: (45862, 224.15), 2500: (11493, 41.96)},
    },
    "Table 3: synthetic data": {
        "T10I4D100K": {
            250: (7703, 27.41),
            500: (1073, 4.22),
            750: (561, 3.08),
            1000: (385, 2.36),
            1500: (237, 1.82),
            2000: (155, 1.08),
        },
        "T40I10D100K": {1000: (65236, 2134.0), 1500: (6539, 950.0), 2000: (2293, 190.0), 2500: (1221, 55.69)},
    },
}


class Answer(NamedTuple):
    frequent: dict[int, int]  # How many itemsets there are of each length.
    scans: int


class Timing(NamedTuple):
    answer: Answer
    seconds: float


Miner = Callable[[Path, int], Answer]
Curves = dict[str, dict[int, Timing]]  # By miner and minimum count.


def run_armine(strategy: str, path: Path, min_count: int) -> Answer:
    """Stop where Apriori does, with the itemsets counted but not yet ordered for output."""
    with start(Resources(**RESOURCES)) as job:
        source = open_source(job, path, Reading())
        plan = MiningPlan.for_itemsets(Threshold(mincount=min_count), Selection(), strategy, source.item_type)
        found = selected(job, mine_itemsets(job, source, plan), source, plan, ())
        return Answer({length: count for length, count in found.stats["frequent"].items() if count}, job.scans)


def run_apriori(path: Path, min_count: int) -> Answer:
    mined = apriori(path, min_count, **RESOURCES)
    return Answer({level.itemsets.shape[1]: len(level.counts) for level in mined.levels}, mined.scans)


MINERS: dict[str, Miner] = {
    "AR-mine, candidates": partial(run_armine, "candidates"),
    "AR-mine, auto": partial(run_armine, "auto"),
    "Apriori": run_apriori,
}
COLUMNS = ("Data", "Minimum count", "Itemsets, paper", "Itemsets, here", "Paper's time", *MINERS)


def best_of(repeat: int, miner: Miner, path: Path, min_count: int) -> Timing:
    """The first run may compile, so it is never the only one."""
    timings: list[Timing] = []
    while len(timings) < 2 or (len(timings) < repeat and timings[-1].seconds < PATIENCE_SECONDS):
        started = time.perf_counter()
        timings.append(Timing(miner(path, min_count), time.perf_counter() - started))
    return min(timings, key=lambda timing: timing.seconds)


def run_row(path: Path, min_count: int, repeat: int, curves: Curves) -> tuple[str, list[str]]:
    """Add one threshold to the curves, and give the number of itemsets and each miner's cell."""
    cells, answers = [], []
    for name, miner in MINERS.items():
        try:
            answer, seconds = curves[name][min_count] = best_of(repeat, miner, path, min_count)
        except ArmineError as error:
            cells.append(f"refused: {error}")
        else:
            cells.append(f"{seconds:.3f} s, {answer.scans} scans")
            answers.append(answer.frequent)
    if any(answer != answers[0] for answer in answers):
        raise click.ClickException(f"The miners disagree on {path.name} at {min_count}: {answers}")
    return f"{sum(answers[0].values()):,}" if answers else "", cells


def save_figure(path: Path, panels: dict[str, Curves]) -> None:
    """One column for each data set: time above, and scans below."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

    figure = Figure(figsize=(1 + 3.6 * max(2, len(panels)), 5.5), layout="constrained")
    grid = figure.subplots(2, len(panels), sharex="col", squeeze=False, height_ratios=(2, 1))
    styles = (("#e69f00", "s-", 8), ("#0072b2", "o--", 5), ("#555555", "^:", 6))
    for (data, curves), (time_axes, scan_axes) in zip(panels.items(), grid.T, strict=True):
        for (miner, curve), (color, line, size) in zip(curves.items(), styles, strict=True):
            style = {"color": color, "markersize": size, "label": miner}
            time_axes.plot(list(curve), [timing.seconds for timing in curve.values()], line, **style)
            scan_axes.plot(list(curve), [timing.answer.scans for timing in curve.values()], line, **style)
        time_axes.set(title=data, yscale="log")
        time_axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        time_axes.yaxis.set_major_formatter("{x:g}")
        scan_axes.set(xlabel="Minimum count", ylim=(0, scan_axes.get_ylim()[1] + 1))
        scan_axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    grid[0, 0].set_ylabel("Seconds, warm (log scale)")
    grid[1, 0].set_ylabel("Scans")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


@click.command(context_settings={"show_default": True})
@click.argument("figure", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--only", multiple=True, help="Run the rows whose DATA@COUNT holds this text, such as chess or @2500.")
@click.option("--repeat", type=click.IntRange(2), default=5, help="Take the best of so many runs.")
def main(figure: Path, only: tuple[str, ...], repeat: int) -> None:
    """Print the paper's tables beside our counts, times and scans, and draw time against support to FIGURE.

    FIMI's mushroom.dat, chess.dat, T10I4D100K.dat and T40I10D100K.dat are looked for in the folder that
    ARMINE_PUBLIC_DATA names. All miners run warm in this process, on two threads, from the file to counted itemsets.
    "AR-mine, candidates" is the algorithm as the paper has it.
    """
    panels: dict[str, Curves] = {}
    for title, table in TABLES.items():
        click.echo(report.heading(title, COLUMNS))
        for data, rows in table.items():
            for min_count, (itemsets, seconds) in rows.items():
                if only and not any(part in f"{data}@{min_count}" for part in only):
                    continue
                try:
                    path = datasets.public_file(f"{data}.dat")
                except datasets.NotFound:
                    found, cells = "not run: no file", [""] * len(MINERS)
                else:
                    curves = panels.setdefault(data, {name: {} for name in MINERS})
                    found, cells = run_row(path, min_count, repeat, curves)
                row = (data, f"{min_count:,}", f"{itemsets:,}", found, f"{seconds:,.2f} s", *cells)
                click.echo(report.markdown_row(row))
    if not panels:
        raise click.ClickException("Nothing ran, so no figure is drawn; check ARMINE_PUBLIC_DATA and --only.")
    save_figure(figure, panels)


if __name__ == "__main__":
    main()
