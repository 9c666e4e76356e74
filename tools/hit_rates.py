"""Hold one item out of each test basket, and count how often it is among the offers for the rest."""

import csv
import gzip
import os
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import click

import armine_stream as arm
from tools import datasets, quest, report

OFFERS = 10
MOST_TESTED = 5000
Baskets = list[list[str]]
Offering = Callable[[list[str]], list[str]]


def generated() -> Iterator[tuple[str, Baskets]]:
    for name, chunks in (("Quest T10", quest.generate(100_000)), ("shop", datasets.shop(300_000))):
        yield name, [list(map(str, basket)) for chunk in chunks for basket in chunk.to_pylist()]


def public(folder: Path) -> Iterator[tuple[str, Baskets]]:
    """Whichever of the public sets the folder holds."""
    for name, separator in (("groceries.csv", ","), ("retail.dat", None), ("BMS-WebView-1.dat", None)):
        if (folder / name).exists():
            lines = (folder / name).read_text().splitlines()
            yield name, [[item.strip() for item in line.split(separator)] for line in lines]
    orders = defaultdict(list)
    for path in sorted(folder.glob("online-retail/*.csv.gz")):
        with gzip.open(path, "rt", encoding="utf-8") as file:
            for row in csv.DictReader(file):
                orders[row["InvoiceNo"]] += [row["StockCode"].strip()] * (int(row["Quantity"]) > 0)
    if orders:
        yield "online-retail", list(orders.values())


def offering(rules: arm.Result) -> Offering:
    recommender = arm.Recommender(rules)
    return lambda basket: [offer.item for offer in recommender.recommend(basket, OFFERS)]


def best_sellers(baskets: Baskets) -> Offering:
    commonest = [item for item, _ in Counter(item for basket in baskets for item in basket).most_common()]
    return lambda basket: [item for item in commonest[: OFFERS + len(basket)] if item not in basket][:OFFERS]


def pair_rules(baskets: Baskets, **options: str) -> Offering:
    return offering(arm.rules(baskets, mincount=5, minconf=0, maxlen=2, **options))


WAYS: dict[str, Callable[[Baskets], Offering]] = {
    "Best sellers": best_sellers,
    "`partners`": lambda baskets: offering(arm.partners(baskets)),
    f"`partners --top {OFFERS}`": lambda baskets: offering(arm.partners(baskets, top=OFFERS)),
    "`rules`": pair_rules,
    "`rules --sort lift`": lambda baskets: pair_rules(baskets, sort="lift"),
}


def hit_rates(baskets: Baskets) -> list[float]:
    """For each way, the share of the held-out items that it offers. It learns from the other baskets only."""
    draw, baskets = random.Random(0), [sorted(set(basket)) for basket in baskets if basket]
    draw.shuffle(baskets)
    held = min(MOST_TESTED, len(baskets) // 5)
    tests = [draw.sample(basket, len(basket)) for basket in baskets[:held] if len(basket) > 1]
    offers = (way(baskets[held:]) for way in WAYS.values())
    return [sum(hidden in offer(rest) for hidden, *rest in tests) / len(tests) for offer in offers]


@click.command()
def main() -> None:
    """Print the hit rates as Markdown, on generated data and on the public data that ARMINE_PUBLIC_DATA holds."""
    click.echo(report.heading(f"Hit rates among {OFFERS} offers", ("Data", *WAYS)))
    folder = os.environ.get("ARMINE_PUBLIC_DATA")
    for name, baskets in (*generated(), *(public(Path(folder)) if folder else ())):
        click.echo(report.markdown_row((name, *(f"{rate:.3f}" for rate in hit_rates(baskets)))))


if __name__ == "__main__":
    main()
