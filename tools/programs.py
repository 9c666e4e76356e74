"""Rival miners that are programs of their own: FIMI text in, and lines such as `3 7 (120)` out."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import click
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

PLACES = ("{input}", "{mincount}", "{output}")


def named_programs(templates: tuple[str, ...]) -> dict[str, list[str]]:
    """The words of each command, by the name of its program."""
    for template in templates:
        if missing := [place for place in PLACES if place not in template]:
            raise click.BadParameter(f"{template!r} lacks {' and '.join(missing)}", param_hint="--program")
    programs = {Path(words[0]).name: words for words in map(shlex.split, templates)}
    if len(programs) < len(templates):
        raise click.BadParameter("two programs have the same name", param_hint="--program")
    return programs


def command_of(words: list[str], source: Path, min_count: int, output: Path) -> list[str]:
    return [word.format(input=source, mincount=min_count, output=output) for word in words]


def written_itemsets(path: Path) -> Iterator[pa.RecordBatch]:
    """The items and counts in a program's output, without the empty itemset."""
    if not path.stat().st_size:
        return
    options = csv.ReadOptions(column_names=["items", "count"]), csv.ParseOptions(delimiter="(")
    for batch in csv.open_csv(path, *options, csv.ConvertOptions(column_types={"items": pa.string()})):
        items = pc.ascii_trim_whitespace(batch["items"])
        counts = pc.ascii_rtrim(batch["count"], ") ").cast(pa.int64())
        yield pa.record_batch({"items": pc.split_pattern(items, " "), "count": counts}).filter(pc.not_equal(items, ""))
