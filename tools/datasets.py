"""Name the benchmark's data sets, and make each one when it is first asked for.

Resampled sets start from FIMI's retail.dat (T. Brijs et al., KDD 1999) and chess.dat (UCI, prepared by
R. Bayardo), which are looked for in the folder that ARMINE_PUBLIC_DATA names.
"""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tools import quest

MILLION = 1_000_000
TEXT_PREFIX = "item-"
Chunks = Iterator[pa.ListArray]


def public_baskets(name: str) -> pa.ListArray:
    folder = os.environ.get("ARMINE_PUBLIC_DATA")
    if not folder or not Path(folder, name).is_file():
        raise click.ClickException(f"{name} is needed: set ARMINE_PUBLIC_DATA to a folder that holds FIMI's copy.")
    lines = Path(folder, name).read_text().splitlines()
    return pa.array([sorted(set(map(int, line.split()))) for line in lines if line.strip()], pa.list_(pa.int32()))


def resampled(name: str, drop: float, baskets: int) -> Chunks:
    """Draw baskets with replacement and drop each item with chance `drop`, so that few are exact repeats."""
    source = public_baskets(name)
    random = np.random.default_rng(0)
    for start in range(0, baskets, quest.CHUNK_BASKETS):
        drawn = source.take(random.integers(len(source), size=min(quest.CHUNK_BASKETS, baskets - start)))
        kept = random.random(len(drawn.values)) >= drop
        offsets = np.concatenate([[0], np.cumsum(kept)])[drawn.offsets.to_numpy()]
        yield pa.ListArray.from_arrays(offsets.astype(np.int32), drawn.values.filter(kept))


def with_text_items(baskets: int) -> Chunks:
    for chunk in quest.generate(baskets):
        names = pc.binary_join_element_wise(TEXT_PREFIX, chunk.values.cast(pa.string()), "")
        yield pa.ListArray.from_arrays(chunk.offsets, names)


def sorted_to_mislead(baskets: int) -> Chunks:
    """Order by least item, falling: the file opens with its shortest baskets, and most items appear only late."""
    whole = pa.concat_arrays(list(quest.generate(baskets)))
    order = np.argsort(-pc.list_element(whole, 0).to_numpy(), kind="stable")
    for start in range(0, baskets, quest.CHUNK_BASKETS):
        yield whole.take(order[start : start + quest.CHUNK_BASKETS])


def with_giants(baskets: int) -> Chunks:
    """End every tenth chunk with a basket of 5,000 items: 900 of the usual thousand, and rare ones."""
    random = np.random.default_rng(0)
    for number, chunk in enumerate(quest.generate(baskets)):
        if number % 10:
            yield chunk
        else:
            usual, rare = random.choice(1000, 900, replace=False), 1000 + random.choice(20_000, 4100, replace=False)
            yield chunk[:-1]
            yield pa.array([np.sort(np.concatenate([usual, rare]))], chunk.type)


def write_long(path: Path, chunks: Chunks) -> None:
    """Write one row for each item of each basket, in random order. The shuffle holds the table in memory."""
    whole = pa.concat_arrays(list(chunks))
    table = pa.table({"basket": whole.value_parent_indices(), "item": whole.values})
    order = np.random.default_rng(0).permutation(len(table))
    with quest.whole_file(path) as unfinished, pq.ParquetWriter(unfinished, table.schema) as writer:
        for start in range(0, len(table), quest.ROW_GROUP_ITEMS):
            writer.write_table(table.take(order[start : start + quest.ROW_GROUP_ITEMS]))


class Dataset(NamedTuple):
    baskets: int
    generate: Callable[[int], Chunks] = quest.generate
    write: Callable[[Path, Chunks], None] = quest.write
    options: tuple[str, ...] = ()  # What armine-stream must be told to read the file.


DATASETS = {
    "t10-100k.parquet": Dataset(100_000),
    "t10-1m.parquet": Dataset(MILLION),
    "t10-10m.parquet": Dataset(10 * MILLION),
    "t40-1m.parquet": Dataset(MILLION, partial(quest.generate, length=40, pattern_length=10)),
    "retail-5m.parquet": Dataset(5 * MILLION, partial(resampled, "retail.dat", 0.1)),
    "chess-2m.parquet": Dataset(2 * MILLION, partial(resampled, "chess.dat", 0.03)),
    "t10-10m-text.parquet": Dataset(10 * MILLION, with_text_items),
    "t10-10m.dat": Dataset(10 * MILLION),
    "t10-10m-long.parquet": Dataset(10 * MILLION, write=write_long, options=("--basket", "basket", "--item", "item")),
    "t10-10m-seed7.parquet": Dataset(10 * MILLION, partial(quest.generate, seed=7)),
    "t10-10m-sorted.parquet": Dataset(10 * MILLION, sorted_to_mislead),
    "t10-10m-giants.parquet": Dataset(10 * MILLION, with_giants),
    "t10-100m.parquet": Dataset(100 * MILLION),
}


def ensure(name: str, folder: Path) -> Path:
    """Return the named data set's file, making it first if the folder lacks it."""
    path = folder / name
    if not path.exists():
        click.echo(f"Making {path}", err=True)
        folder.mkdir(parents=True, exist_ok=True)
        dataset = DATASETS[name]
        dataset.write(path, dataset.generate(dataset.baskets))
    return path


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice(list(DATASETS)))
def main(folder: Path, names: tuple[str, ...]) -> None:
    """Make the named data sets, or all of them, in FOLDER. Files that are there already are kept."""
    for name in names or DATASETS:
        ensure(name, folder)


if __name__ == "__main__":
    main()
