"""Name the benchmark's data sets, and make each one when it is first asked for.

Resampled sets start from FIMI's retail.dat (T. Brijs et al., KDD 1999) and chess.dat (UCI, prepared by
R. Bayardo), which are looked for in the folder that ARMINE_PUBLIC_DATA names.
"""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tools import quest, request_log

MILLION = 1_000_000
TEXT_PREFIX = "item-"
CACHE = Path.home() / ".cache" / "armine-stream-benchmark"
FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)
Chunks = Iterator[pa.ListArray]

data_option = click.option("--data", type=FOLDER, default=CACHE / "data", help="Where data sets are made and kept.")


class NotFound(click.ClickException):
    """A public data set that the user has not supplied."""


def public_file(name: str) -> Path:
    folder = os.environ.get("ARMINE_PUBLIC_DATA")
    if not folder or not Path(folder, name).is_file():
        raise NotFound(f"{name} is needed: set ARMINE_PUBLIC_DATA to a folder that holds FIMI's copy.")
    return Path(folder, name).resolve()


def public_baskets(name: str) -> pa.ListArray:
    lines = public_file(name).read_text().splitlines()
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


def item_names(items: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(TEXT_PREFIX, items.cast(pa.string()), "")


def as_text(chunk: pa.ListArray) -> pa.ListArray:
    return pa.ListArray.from_arrays(chunk.offsets, item_names(chunk.values))


def with_text_items(baskets: int) -> Chunks:
    return map(as_text, quest.generate(baskets))


def extended(chunk: pa.ListArray, extra: np.ndarray) -> pa.ListArray:
    """Add a row of `extra` to each Quest basket, renumbered to follow Quest's thousand items."""
    offsets, width = chunk.offsets.to_numpy(), extra.shape[1]
    values = np.insert(chunk.values.to_numpy(), np.repeat(offsets[1:], width), 1000 + extra.ravel())
    return pa.ListArray.from_arrays(offsets + width * np.arange(len(offsets), dtype=np.int32), values)


def with_unique_items(baskets: int) -> Chunks:
    """Give each basket ten text items that no other has."""
    for number, chunk in enumerate(quest.generate(baskets)):
        serials = 10 * number * quest.CHUNK_BASKETS + np.arange(10 * len(chunk))
        yield as_text(extended(chunk, serials.reshape(-1, 10)))


def with_scattered_pairs(baskets: int) -> Chunks:
    """Give each basket 20 of 30,000 equally common items, whose pairs seldom recur."""
    random = np.random.default_rng(0)
    for chunk in quest.generate(baskets):
        yield extended(chunk, random.integers(30_000, size=(len(chunk), 20)))


def coin_tosses(baskets: int) -> Chunks:
    """Put each of 40 items in half of the baskets, so that every class is dense and hardly two rows are equal."""
    random = np.random.default_rng(0)
    for start in range(0, baskets, quest.CHUNK_BASKETS):
        held = random.integers(2, size=(min(quest.CHUNK_BASKETS, baskets - start), 40), dtype=bool)
        offsets = np.concatenate([[0], np.cumsum(held.sum(axis=1))])
        yield pa.ListArray.from_arrays(offsets.astype(np.int32), held.nonzero()[1].astype(np.int32))


def shop(baskets: int, items: int = 50_000, aisles: int = 250) -> Chunks:
    """Fill baskets of mean length 10 as a retailer's are: half from two aisles, half from anywhere.

    An item is drawn with a chance in proportion to 1 / (rank + 5), by its rank in its aisle or in the whole shop.
    """
    random = np.random.default_rng(0)

    def draw(choices: int, size: int) -> np.ndarray:
        reached = np.cumsum(1 / (np.arange(choices) + 5))
        return np.searchsorted(reached, random.random(size) * reached[-1])

    shelves = random.permutation(items).reshape(aisles, -1)
    for start in range(0, baskets, quest.CHUNK_BASKETS):
        count = min(quest.CHUNK_BASKETS, baskets - start)
        owners = np.repeat(np.arange(count), random.geometric(1 / 10, count))
        aisle = random.integers(aisles, size=(count, 2))[owners, random.integers(2, size=len(owners))]
        nearby = shelves[aisle, draw(shelves.shape[1], len(owners))]
        drawn = np.where(random.random(len(owners)) < 0.5, nearby, draw(items, len(owners)))
        owners, drawn = np.divmod(np.unique(owners * items + drawn), items)
        offsets = np.searchsorted(owners, np.arange(count + 1))
        yield pa.ListArray.from_arrays(offsets.astype(np.int32), drawn.astype(np.int32))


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


def long_table(baskets: pa.ListArray) -> pa.Table:
    return pa.table({"basket": baskets.value_parent_indices(), "item": baskets.values})


def write_long(path: Path, chunks: Chunks) -> None:
    """Write one row for each item of each basket, in random order. The shuffle holds the table in memory."""
    table = long_table(pa.concat_arrays(list(chunks)))
    order = np.random.default_rng(0).permutation(len(table))
    with quest.whole_file(path) as unfinished, pq.ParquetWriter(unfinished, table.schema) as writer:
        for start in range(0, len(table), quest.ROW_GROUP_ITEMS):
            writer.write_table(table.take(order[start : start + quest.ROW_GROUP_ITEMS]))


def with_stores(baskets: pa.ListArray, random: np.random.Generator) -> pa.Table:
    """The baskets, each with a weight, and with a group at random for each of several ways of grouping."""
    draws = random.integers(100_000, size=len(baskets), dtype=np.int32)
    groups = {"region": draws % 10, "store": draws % 1000, "customer": draws}
    groups["giant"] = np.where(draws < 10_000, draws % 999 + 1, 0)  # one group has nine baskets in ten
    return pa.table({"items": baskets, **groups, "times": random.geometric(0.3, len(baskets))})


def write_stores(path: Path, chunks: Chunks) -> None:
    random = np.random.default_rng(0)
    tables = (with_stores(group, random) for group in quest.row_groups(chunks, quest.ROW_GROUP_ITEMS))
    first = next(tables)
    with quest.whole_file(path) as unfinished, pq.ParquetWriter(unfinished, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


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
    "shop-3m.parquet": Dataset(3 * MILLION, shop),
    "shop-3m.dat": Dataset(3 * MILLION, shop),
    "shop-3m-million.parquet": Dataset(3 * MILLION, partial(shop, items=2 * MILLION, aisles=10_000)),
    "wide-5m.parquet": Dataset(5 * MILLION, partial(quest.generate, length=30, pattern_length=30, items=100_000)),
    "t10-10m-text.parquet": Dataset(10 * MILLION, with_text_items),
    "t10-10m.dat": Dataset(10 * MILLION),
    "t10-10m-long.parquet": Dataset(10 * MILLION, write=write_long, options=("--basket", "basket", "--item", "item")),
    "t10-10m-stores.parquet": Dataset(10 * MILLION, write=write_stores, options=("--column", "items")),
    "t10-10m-seed7.parquet": Dataset(10 * MILLION, partial(quest.generate, seed=7)),
    "t10-10m-sorted.parquet": Dataset(10 * MILLION, sorted_to_mislead),
    "t10-10m-giants.parquet": Dataset(10 * MILLION, with_giants),
    "t10-100m.parquet": Dataset(100 * MILLION),
    "chess-20m.parquet": Dataset(20 * MILLION, partial(resampled, "chess.dat", 0.03)),
    "items-20m.parquet": Dataset(2 * MILLION, with_unique_items),
    "pairs-100m.parquet": Dataset(620_000, with_scattered_pairs),
    "dense-20m.parquet": Dataset(20 * MILLION, coin_tosses),
    "requests-200k.parquet": Dataset(200_000, request_log.generate, request_log.write),
    "requests-10m.parquet": Dataset(10 * MILLION, request_log.generate, request_log.write),
}


def baskets_in(name: str) -> int:
    return DATASETS[name].baskets if name in DATASETS else len(public_file(name).read_bytes().splitlines())


def ensure(name: str, folder: Path) -> Path:
    """The named data set's file, which is made first if the folder lacks it. Any other name is a public file's."""
    if name not in DATASETS:
        return public_file(name)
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
