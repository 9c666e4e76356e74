"""Inputs whose shape, more than their size, could break the memory cap. Each is made at a `scale` from 1 to 10."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq

LONG_TABLE = "--basket order --item sku --label name"


class Shape(NamedTuple):
    write: Callable[[Path, int], Path]  # into a folder; it returns the input
    reading: str = ""
    threshold: str = "--minsup 1%"
    refusal: str | None = None  # what the message says, where a small cap may refuse it
    target: str | None = None  # for `explain`, which needs a column


def baskets(rows: int, length: int = 8, items: int = 200) -> pa.ListArray:
    """Baskets of common and rare items, in which each even item brings the next, so that there are rules."""
    firsts = 2 * (items // 2 * np.random.default_rng(0).random((rows, length // 2)) ** 2).astype(np.int32)
    return lists(np.full(rows, length), np.hstack([firsts, firsts + 1]).ravel())


def lists(lengths: np.ndarray, values: object) -> pa.ListArray:
    return pa.ListArray.from_arrays(np.append(0, np.cumsum(lengths)).astype(np.int32), values)


def named(codes: pa.Array, size: int) -> pa.Array:
    """The codes as names of so many bytes, dictionary-encoded."""
    names = [f"item {code} ".ljust(size, "x") for code in range(int(codes.to_numpy().max()) + 1)]
    return pa.DictionaryArray.from_arrays(codes, pa.array(names))


def parquet(folder: Path, columns: dict, **options: object) -> Path:
    pq.write_table(pa.table(columns), folder / "in.parquet", **{"store_schema": False, **options})
    return folder / "in.parquet"


def text_of(some: pa.ListArray) -> bytes:
    return "".join(" ".join(map(str, basket)) + "\n" for basket in some.to_pylist()).encode()


def long_names(folder: Path, scale: int) -> Path:
    some = baskets(20_000 * scale)
    return parquet(folder, {"items": pa.ListArray.from_arrays(some.offsets, named(some.values, 2000))})


def long_names_in_small_groups(folder: Path, scale: int) -> Path:
    some = baskets(20_000 * scale)
    items = pa.ListArray.from_arrays(some.offsets, named(some.values, 2000))
    return parquet(folder, {"items": items}, row_group_size=1000)


def large_result(folder: Path, scale: int) -> Path:
    """Few baskets with very many rules."""
    random = np.random.default_rng(0)
    some = [sorted(random.choice(5000, 9, replace=False).tolist()) for _ in range(20 * scale)]
    (folder / "in.dat").write_bytes(text_of(pa.array(2 * some)))
    return folder / "in.dat"


def long_names_late(folder: Path, scale: int) -> Path:
    """Plain pages, with short names before the long ones."""
    short, long = baskets(100_000 * scale), baskets(5_000 + 500 * scale)
    parts = [
        pa.ListArray.from_arrays(each.offsets, named(each.values, size).cast(pa.string()))
        for each, size in ((short, 0), (long, 2000))
    ]
    return parquet(folder, {"items": pa.concat_arrays(parts)}, use_dictionary=False)


def long_labels(folder: Path, scale: int) -> Path:
    skus = baskets(25_000 * scale).values
    return parquet(folder, {"order": np.arange(len(skus)) // 8, "sku": skus, "name": named(skus, 2000)})


def long_keys(folder: Path, scale: int) -> Path:
    skus = baskets(2_000 * scale).values
    orders = named(pa.array(np.arange(len(skus), dtype=np.int32) // 8), 4000).cast(pa.string())
    return parquet(folder, {"order": orders, "sku": skus, "name": named(skus, 10)}, write_batch_size=256)


def huge_key(folder: Path, scale: int) -> Path:
    """One order has most of the rows."""
    skus = baskets(500_000 * scale).values
    orders = np.maximum(0, np.arange(len(skus)) // 8 - 490_000 * scale)
    return parquet(folder, {"order": orders, "sku": skus, "name": named(skus, 10)})


def long_lines(folder: Path, scale: int) -> Path:
    lines = (" ".join(map(str, [0, 1, *range(line * 200_000 + 2, (line + 1) * 200_000)])) for line in range(13 + scale))
    (folder / "in.dat").write_text("\n".join(lines) + "\n")
    return folder / "in.dat"


def longest_lines(folder: Path, scale: int) -> Path:
    """At full scale, baskets of as many items as one may have, after short ones."""
    longest = (" ".join(map(str, items)) + "\n" for items in np.arange(300_000 * scale).reshape(3, -1) + 1000)
    (folder / "in.dat").write_bytes(text_of(baskets(20_000)) + "".join(longest).encode())
    return folder / "in.dat"


def longest_lists(folder: Path, scale: int) -> Path:
    codes = pa.array(np.arange(300_000 * scale, dtype=np.int32) + 1000)
    names = pa.concat_arrays([lists(np.full(3, 100_000 * scale), codes), baskets(20_000)]).cast(pa.list_(pa.string()))
    return parquet(folder, {"items": names})


def giant_basket(folder: Path, scale: int) -> Path:
    """It holds every item, and all of those are frequent."""
    items = 5000 + 4000 * scale
    some = np.random.default_rng(0).integers(items, size=(20_000 * scale, 5)) // 2 * 2
    short = lists(np.full(len(some), 10), np.hstack([some, some + 1]).ravel())
    (folder / "in.dat").write_bytes(text_of(short) + text_of(pa.array([[*range(items)]])))
    return folder / "in.dat"


def huge_baskets_late(folder: Path, scale: int) -> Path:
    short, number = baskets(200_000), 150 + 20 * scale
    huge = lists(np.full(number, 100_000), np.tile(np.arange(1000, 101_000, dtype=np.int32), number))
    return parquet(folder, {"items": pa.concat_arrays([short, huge])}, row_group_size=1 << 30)


def wide_table(folder: Path, scale: int) -> Path:
    columns, some = 2000 * scale, baskets(2000)
    marks = np.zeros((columns, len(some)), bool)
    marks[some.values.to_numpy(), np.arange(len(some.values)) // 8] = True
    return parquet(folder, {f"product {place}": each for place, each in enumerate(marks)})


def many_files(folder: Path, scale: int) -> Path:
    (folder / "in").mkdir()
    text = text_of(baskets(1000))
    for number in range(10 * scale * scale):
        (folder / "in" / f"{number}.dat").write_bytes(text)
    return folder / "in"


def long_windows(folder: Path, scale: int) -> Path:
    """Two files whose frames ask for the window that `zstd --long` gives them: 32M, or at full scale 128M."""
    (folder / "in").mkdir()
    power, text = 25 + scale // 5, text_of(baskets(10_000))
    packed = pa.BufferOutputStream()
    with pa.CompressedOutputStream(packed, "zstd") as stream:
        for _ in range((5 << power - 2) // len(text)):
            stream.write(text)
    frame = bytearray(packed.getvalue())
    frame[5] = power - 10 << 3
    for name in "ab":
        (folder / "in" / f"{name}.dat.zst").write_bytes(frame)
    return folder / "in"


def large_page(folder: Path, scale: int) -> Path:
    sizes = {"data_page_size": 1 << 30, "row_group_size": 1 << 30, "max_rows_per_page": 1 << 30}
    return parquet(folder, {"items": baskets(2_000_000 + 100_000 * scale)}, use_dictionary=False, **sizes)


def large_batch(folder: Path, scale: int) -> Path:
    """Compressed, as pandas writes Feather."""
    table = pa.table({"items": baskets(2_000_000 + 100_000 * scale)})
    pa.feather.write_feather(table, folder / "in.feather", compression="zstd", chunksize=1 << 30)
    return folder / "in.feather"


def many_numbers(folder: Path, scale: int) -> Path:
    """A table with an id as text, and floats that never repeat, two of which decide an outcome."""
    numbers = np.random.default_rng(0).normal(size=(4 + 3 * scale, 20_000 * scale))
    columns = {"id": [f"row {row}" for row in range(numbers.shape[1])], "bad": (numbers[0] > 1) & (numbers[1] < 0)}
    return parquet(folder, columns | {f"x{place}": each for place, each in enumerate(numbers)})


def nested_names(folder: Path, scale: int) -> Path:
    """Orders with their lines nested, and with long names."""
    plain = baskets(20_000 * scale)
    lines = pa.StructArray.from_arrays([named(plain.values, 500).dictionary_decode(), plain.values], ["name", "sku"])
    return parquet(folder, {"lines": pa.ListArray.from_arrays(plain.offsets, lines)})


def many_groups(folder: Path, scale: int) -> Path:
    """Half of the baskets are in one group, and the others in small ones with long names."""
    rows = np.arange(200_000 * scale)
    stores = named(pa.array(np.where(rows % 2, rows // 20, 0)), 40)
    return parquet(folder, {"items": baskets(len(rows)), "store": stores})


SHAPES = {
    "long names": Shape(long_names),
    "long names in small groups": Shape(long_names_in_small_groups),
    "large result": Shape(large_result, threshold="--mincount 2"),
    "long names late": Shape(long_names_late),
    "long labels": Shape(long_labels, LONG_TABLE, target="hash(sku)%50=0"),
    "long keys": Shape(long_keys, LONG_TABLE, target="hash(sku)%50=0"),
    "huge key": Shape(huge_key, LONG_TABLE, target="hash(sku)%50=0"),
    "long lines": Shape(long_lines, threshold="--mincount 2"),
    "longest lines": Shape(longest_lines, refusal="that the cap has room for"),
    "longest lists": Shape(longest_lists, refusal="has pages that take"),
    "giant basket": Shape(giant_basket, threshold="--mincount 10"),
    "huge baskets late": Shape(huge_baskets_late, refusal="huge baskets late in a row group"),
    "wide table": Shape(wide_table, refusal="the footer of"),
    "many numbers": Shape(
        many_numbers, "--layout table --bin x0:4 --bin x1:4", refusal="has pages that take", target="bad"
    ),
    "nested names": Shape(nested_names, "--column lines.name"),
    "many groups": Shape(many_groups, "--column items", "--by store --minsup 1% --mincount 3"),
    "many files": Shape(many_files),
    "long windows": Shape(long_windows, refusal="compressed with a window"),
    "large page": Shape(large_page, refusal="has pages that take"),
    "large batch": Shape(large_batch, refusal="has a record batch of"),
}
