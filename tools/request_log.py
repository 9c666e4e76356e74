"""Make a log of requests with planted causes of errors, for `explain` to find."""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

TARGET = "status >= 500"
_CHOICES = {
    "region": ("us-east", "us-west", "eu-west", "eu-north", "asia-east", "asia-south"),
    "service": ("search", "cart", "login", "upload", "feed", "billing", "profile", "mail"),
    "app": ("4.3", "4.1", "4.2", "4.0", "3.9"),
    "system": ("android", "ios", "web"),
    "plan": ("free", "team", "business"),
    "cache": ("hit", "miss"),
    "host": tuple(f"web-{number}" for number in range(1, 21)),
}
_ROWS_AT_ONCE = 500_000


def requests(rows: int, seed: int = 0, first: int = 1) -> pa.Table:
    """Twelve columns and the status. One request in 200 fails, and far more do with either of two causes."""
    random, codes = np.random.default_rng([seed, first]), {}
    for name, values in _CHOICES.items():
        chances = 1 / (np.arange(len(values)) + 3)
        codes[name] = random.choice(len(values), rows, p=chances / chances.sum())
    payload = random.lognormal(5, 1, rows).round(1)
    risk = np.full(rows, 0.005)
    risk[(codes["app"] == 2) & (codes["region"] == 2)] = 0.3
    risk[(codes["service"] == 3) & (payload > 300)] = 0.4
    return pa.table(
        {
            "request": np.arange(first, first + rows),
            "day": np.datetime64("2026-03-01") + random.integers(0, 28, rows),
            **{name: pa.array(values).take(codes[name]) for name, values in _CHOICES.items()},
            "payload_kb": payload,
            "load": random.random(rows).round(3),
            "retries": random.poisson(0.3, rows),
            "status": np.where(random.random(rows) < risk, 503, 200),
        }
    )


def generate(rows: int, seed: int = 0) -> Iterator[pa.Table]:
    return (requests(min(_ROWS_AT_ONCE, rows - done), seed, done + 1) for done in range(0, rows, _ROWS_AT_ONCE))


def write(path: Path, tables: Iterator[pa.Table]) -> None:
    """Writes the requests as CSV, or else as Parquet."""
    schema, unquoted = requests(1).schema, pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
    csv = path.suffix == ".csv"
    with pyarrow.csv.CSVWriter(path, schema, write_options=unquoted) if csv else pq.ParquetWriter(path, schema) as out:
        for table in tables:
            out.write_table(table)


@click.command(context_settings={"show_default": True})
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--rows", type=click.IntRange(1), default=5000)
@click.option("--seed", type=int, default=0)
def main(path: Path, rows: int, seed: int) -> None:
    """Write a log to PATH. The defaults give data/requests.csv."""
    write(path, generate(rows, seed))


if __name__ == "__main__":
    main()
