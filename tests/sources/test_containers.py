"""The same baskets through every layout and container."""

import csv
import gzip
import io
import json
import random
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st

ITEMS = [
    "a",
    "B",
    "007",
    "7",
    "NA",
    "null",
    "?",
    "é",
    "x y",
    "p,q",
    'r"s',
    "t;u",
    "l\nm",
    "b\\c",
    "it's",
    "long enough",
]


def tables(baskets, rng):
    """Each layout as a table, with its options and what it makes of an item."""
    entries = [(key, item) for key, basket in enumerate(baskets) for item in basket or [None]]
    rng.shuffle(entries)
    keys, items = [key for key, _ in entries], pa.array([item for _, item in entries], pa.string())
    ids = list(range(len(baskets)))
    yield pa.table({"k": keys, "i": items}), {"basket": "k", "item": "i"}
    compound = {"k": [key // 3 for key in keys], "j": [f"d{key % 3}" for key in keys], "i": items}
    yield pa.table(compound), {"basket": ["k", "j"], "item": "i"}
    yield pa.table({"id": ids, "i": ["|".join(basket) for basket in baskets]}), {"column": "i", "item_sep": "|"}
    yield pa.table({"id": ids, "i": list(map(json.dumps, baskets))}), {}
    yield pa.table({"id": ids, "i": list(map(repr, baskets))}), {"column": "i"}
    yield pa.table({item: [item in basket for basket in baskets] for item in ITEMS}), {}
    yield pa.table({item: [basket.count(item) for basket in baskets] for item in ITEMS}), {"layout": "onehot"}
    yield pa.table({"id": ids, "i": pa.array(baskets, pa.list_(pa.string()))}), {}


def delimited(rows, separator, rng):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator=rng.choice(["\n", "\r\n"])).writerows(rows)
    return rng.choice(["", "\ufeff"]).encode() + out.getvalue().encode()


def containers(table, folder, rng):
    yield table
    yield table.to_reader(3)
    pq.write_table(table, folder / "t.parquet", row_group_size=rng.choice([1, 4, 1000]))
    yield folder / "t.parquet"
    with rng.choice([pa.ipc.new_file, pa.ipc.new_stream])(folder / "t.arrow", table.schema) as writer:
        writer.write_table(table, 5)
    yield folder / "t.arrow"
    (folder / "t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))
    yield folder / "t.jsonl"
    if not any(map(pa.types.is_list, table.schema.types)):
        rows, separator = [list(row.values()) for row in table.to_pylist()], rng.choice(",;\t")
        cut = rng.randint(1, len(rows))
        (folder / "a.csv").write_bytes(delimited([table.column_names, *rows[:cut]], separator, rng))
        rest = delimited([table.column_names, *rows[cut:]], separator, rng) if rows[cut:] else b""
        (folder / "b.csv.gz").write_bytes(gzip.compress(rest))
        yield [folder / "a.csv", folder / "b.csv.gz"]


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(st.lists(st.lists(st.sampled_from(ITEMS), max_size=6), min_size=1, max_size=15), st.integers(0, 99))
def test_every_layout_and_container_gives_the_same_baskets(read, baskets, seed):
    rng = random.Random(seed)
    wanted = sorted(sorted(set(basket)) for basket in baskets)
    budget = {"chunk": rng.choice([8, 50, 1 << 18])}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for table, options in tables(baskets, rng):
            for given_input in containers(table, folder, rng):
                assert read(given_input, budget=budget, **options).unordered == wanted, (given_input, options)
        assert read(iter(baskets), budget=budget).unordered == wanted
        with pa.output_stream(folder / "l.jsonl.zst", compression="zstd") as out:
            out.write("\n".join(map(json.dumps, baskets)).encode())
        assert read(folder / "l.jsonl.zst", budget=budget).unordered == wanted
        if any(baskets):
            (folder / "l.csv").write_bytes(delimited(baskets, ",", rng))
            found = read(folder / "l.csv", budget=budget, layout="baskets", sep=",")
            assert found.unordered == list(filter(None, wanted))
