"""Time recommending: one live basket among 100,000 rules, and a batch beside `mine` and a bare write of its rows."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click
import pyarrow.parquet as pq

import armine_stream as arm
from tools import datasets, report
from tools.layouts import Sample
from tools.measure import measure
from tools.runner import ARMINE
from tools.suites import MEMORY
from tools.timings import LISTS, SAVED, USUAL

RULES = 100_000
BASKET_LENGTH = 10
CALLS = 20_000


def best_of(repeat: int, work: Callable[[], object]) -> float:
    """The least seconds that some work took."""
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def live_calls(source: Path, repeat: int) -> tuple[str, str]:
    """The commonest rules are taken, so that a basket matches as many as it can."""
    rules = arm.rules(source, minsup="0.05%", minconf=0, max_consequent=1, sort="count", top=RULES)
    recommender = arm.Recommender(rules)
    first = next(pq.ParquetFile(source).iter_batches(20 * CALLS))["items"].to_pylist()
    baskets = [basket for basket in first if len(basket) == BASKET_LENGTH][:CALLS]
    offers = sum(len(recommender.recommend(basket)) for basket in baskets) / len(baskets)
    seconds = best_of(repeat, lambda: sum(len(recommender.recommend(basket)) for basket in baskets))
    what = f"`Recommender.recommend`: {len(rules):,} rules, {BASKET_LENGTH} items, {offers:.1f} offers"
    return what, f"{seconds / len(baskets) * 1e6:.0f} microseconds a call"


def batch(source: Path, folder: Path, repeat: int) -> list[tuple[str, str]]:
    def process(*words: object) -> float:
        return min(measure([*ARMINE, *map(str, words), "--memory", MEMORY, "--quiet"]).seconds for _ in range(repeat))

    rules, offers = folder / "rules.parquet", folder / "offers.parquet"
    arm.rules(source, **SAVED["rules"].options).write(rules)
    recommending = process("recommend", rules, source, "-o", offers)
    mining = process("mine", source, "--minsup", USUAL["minsup"], "-o", folder / "itemsets.parquet")
    rows = pq.read_table(offers).combine_chunks()
    writing = best_of(repeat, lambda: pq.write_table(rows, folder / "bare.parquet"))
    return [
        (f"`recommend` to Parquet: {len(rows):,} rows", f"{recommending:.2f} s"),
        ("`mine` on the same baskets", f"{mining:.2f} s"),
        ("A bare pyarrow write of those rows", f"{writing:.2f} s"),
    ]


@click.command(context_settings={"show_default": True})
@datasets.data_option
@click.option("--repeat", type=click.IntRange(1), default=3, help="Take the best of so many runs.")
def main(data: Path, repeat: int) -> None:
    """Print the times as Markdown, for the million baskets of `tools.timings`."""
    source = Sample(data, datasets.MILLION).get(LISTS)
    click.echo(report.heading("Recommending", ("Case", "Takes")))
    with tempfile.TemporaryDirectory() as folder:
        for row in [live_calls(source, repeat), *batch(source, Path(folder), repeat)]:
            click.echo(report.markdown_row(row))


if __name__ == "__main__":
    main()
