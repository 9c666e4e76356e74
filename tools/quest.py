"""Generate market baskets as IBM's Quest does (Agrawal and Srikant, 1994), at any size in flat memory."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import click
import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

CORRELATION = 0.5
CORRUPTION_MEAN = 0.5
CORRUPTION_DEVIATION = 0.1**0.5  # The paper gives a variance of 0.1.
ROW_GROUP_ITEMS = 1 << 20
CHUNK_BASKETS = 1 << 16
# With a handful of patterns, a long basket can never be filled; this many picks that add nothing end it.
MAX_IDLE_PICKS = 100


class Patterns(NamedTuple):
    """The paper's "potentially large itemsets". Pattern p is `items[offsets[p]:offsets[p + 1]]`."""

    offsets: np.ndarray
    items: np.ndarray
    corruption: np.ndarray
    cumulative_weight: np.ndarray


def make_patterns(random: np.random.Generator, count: int, mean_length: float, items: int) -> Patterns:
    """Draw patterns, each taking an exponentially distributed share of its items from the one before."""
    lengths = np.minimum(1 + random.poisson(mean_length - 1, count), items)
    # Quest's program weights the items too, which gives the classic files their skewed item counts.
    item_weights = random.exponential(size=items)
    patterns = []
    previous = np.empty(0, np.int64)
    for length in lengths:
        shared = min(round(length * random.exponential(CORRELATION)), length, len(previous))
        kept = random.choice(previous, shared, replace=False)
        weights = item_weights.copy()
        weights[kept] = 0
        fresh = (
            random.choice(items, length - shared, replace=False, p=weights / weights.sum()) if shared < length else []
        )
        previous = np.array([*kept, *fresh], np.int64)
        patterns.append(previous)
    cumulative_weight = np.cumsum(random.exponential(size=count))
    return Patterns(
        offsets=np.concatenate([[0], np.cumsum(lengths)]),
        items=np.concatenate(patterns).astype(np.int32),
        corruption=np.clip(random.normal(CORRUPTION_MEAN, CORRUPTION_DEVIATION, count), 0, 1),
        cumulative_weight=cumulative_weight / cumulative_weight[-1],
    )


@numba.njit(nogil=True)
def fill_baskets(
    random: np.random.Generator, patterns: Patterns, sizes: np.ndarray, items: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return offsets and values of one basket for each wanted size: never empty, ascending, with no repeats.

    A corrupted pattern that does not fit goes in anyway half of the time, and otherwise opens the next basket.
    """
    longest = np.diff(patterns.offsets).max()
    offsets = np.zeros(len(sizes) + 1, np.int32)
    values = np.empty(sizes.sum() + len(sizes) * longest, np.int32)
    last_basket = np.full(items, -1)
    pending = np.empty(longest, np.int32)
    pending_length = end = 0
    for basket, size in enumerate(sizes):
        start = end
        idle_picks = 0
        while end - start < size and idle_picks < MAX_IDLE_PICKS:
            idle_picks += 1
            if pending_length == 0:
                pattern = np.searchsorted(patterns.cumulative_weight, random.random())
                pending_length = patterns.offsets[pattern + 1] - patterns.offsets[pattern]
                for position in range(pending_length):
                    pending[position] = patterns.items[patterns.offsets[pattern] + position]
                while pending_length > 0 and random.random() < patterns.corruption[pattern]:
                    dropped = int(random.random() * pending_length)
                    pending_length -= 1
                    pending[dropped] = pending[pending_length]
            if end > start and end - start + pending_length > size and random.random() < 0.5:
                break
            for position in range(pending_length):
                item = pending[position]
                if last_basket[item] != basket:
                    last_basket[item] = basket
                    slot = end
                    while slot > start and values[slot - 1] > item:
                        values[slot] = values[slot - 1]
                        slot -= 1
                    values[slot] = item
                    end += 1
                    idle_picks = 0
            pending_length = 0
        if end == start:
            values[end] = patterns.items[0]
            end += 1
        offsets[basket + 1] = end
    return offsets, values[:end]


def generate(
    baskets: int,
    *,
    length: float = 10,
    pattern_length: float = 4,
    items: int = 1000,
    patterns: int = 2000,
    seed: int = 0,
) -> Iterator[pa.ListArray]:
    """Yield chunks of baskets. `length` is the paper's T, `pattern_length` I, `items` N and `patterns` L."""
    random = np.random.default_rng(seed)
    pool = make_patterns(random, patterns, pattern_length, items)
    for start in range(0, baskets, CHUNK_BASKETS):
        sizes = 1 + random.poisson(length - 1, min(CHUNK_BASKETS, baskets - start))
        yield pa.ListArray.from_arrays(*fill_baskets(random, pool, sizes, items))


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Lend a temporary name, so that an interrupted run leaves nothing that looks like a finished file."""
    partial = path.with_name(path.name + ".partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def row_groups(chunks: Iterable[pa.ListArray], items: int) -> Iterator[pa.ListArray]:
    """Cut the baskets again into groups that end with the first basket to reach `items` items."""
    rest = None
    for chunk in chunks:
        rest = chunk if rest is None else pa.concat_arrays([rest, chunk])
        while (offsets := rest.offsets.to_numpy())[-1] >= int(offsets[0]) + items:
            cut = np.searchsorted(offsets, offsets[0] + items)
            yield rest[:cut]
            rest = rest[cut:]
    if rest:
        yield rest


def write_parquet(path: Path, chunks: Iterable[pa.ListArray], row_group_items: int) -> None:
    groups = (pa.table({"items": group}) for group in row_groups(chunks, row_group_items))
    group = next(groups, pa.schema({"items": pa.list_(pa.int32())}).empty_table())
    with pq.ParquetWriter(path, group.schema) as writer:
        while group is not None:
            writer.write_table(group, row_group_size=max(len(group), 1))
            group = next(groups, None)


def write_lines(path: Path, chunks: Iterable[pa.ListArray], separator: str = " ", form: str = "{}") -> None:
    """Write a line for each basket: `form`, with the items in place of its braces."""
    before, after = form.split("{}")
    with path.open("wb") as file:
        for chunk in chunks:
            lines = pc.binary_join(chunk.cast(pa.list_(pa.string())), separator)
            text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), f"{after}\n{before}")
            file.writelines([before.encode(), text[0].as_buffer(), f"{after}\n".encode()])


def write(path: str | Path, chunks: Iterable[pa.ListArray], row_group_items: int = ROW_GROUP_ITEMS) -> None:
    """Write baskets as Parquet with one list column, `items`, or under any other extension as FIMI text."""
    path = Path(path)
    with whole_file(path) as partial:
        if path.suffix == ".parquet":
            write_parquet(partial, chunks, row_group_items)
        else:
            write_lines(partial, chunks)


@click.command(context_settings={"show_default": True})
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--baskets", "-D", type=click.IntRange(1), default=100_000)
@click.option("--length", "-T", type=click.FloatRange(1), default=10, help="Mean basket length.")
@click.option("--pattern-length", "-I", type=click.FloatRange(1), default=4, help="Mean pattern length.")
@click.option("--items", "-N", type=click.IntRange(1), default=1000)
@click.option("--patterns", "-L", type=click.IntRange(1), default=2000)
@click.option("--seed", type=click.IntRange(0), default=0)
@click.option("--row-group-items", type=click.IntRange(1), default=ROW_GROUP_ITEMS)
def main(output: Path, baskets: int, row_group_items: int, **shape: int) -> None:
    """Write Quest baskets to OUTPUT: Parquet if it is named *.parquet, else one line of items for each basket."""
    write(output, generate(baskets, **shape), row_group_items)


if __name__ == "__main__":
    main()
