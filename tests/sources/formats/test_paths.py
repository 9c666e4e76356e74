"""Paths through nested columns."""

import json

import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import armine_stream as arm
from tests.sources.reading import scan, ways_in
from tests.support import rows

ORDERS = [
    {
        "id": 1,
        "store": {"city": "Rome", "tags": ["x", "y"]},
        "lines": [{"n": 2, "product": {"sku": "a"}}, {"n": 1, "product": {"sku": "b"}}],
    },
    {
        "id": 2,
        "store": {"city": "Oslo", "tags": ["y"]},
        "lines": [{"n": 1, "product": {"sku": "a"}}, {"n": 1, "product": None}, None],
    },
    {"id": 3, "store": None, "lines": []},
    {"id": 4, "store": {"city": "Rome", "tags": []}, "lines": None},
]


@pytest.fixture(params=["parquet", "arrow", "jsonl", "table", "polars"])
def orders(request, tmp_path):
    table, path = pa.Table.from_pylist(ORDERS), tmp_path / f"in.{request.param}"
    if request.param == "parquet":
        pq.write_table(table, path, row_group_size=1)
    elif request.param == "arrow":
        pyarrow.feather.write_feather(table, path)
    else:
        path.write_text("".join(json.dumps(order) + "\n" for order in ORDERS))
    return {"table": table, "polars": pl.from_arrow(table)}.get(request.param, path)


def test_a_path_leads_through_structs_and_one_list(orders):
    seen = scan(orders, column="lines.product.sku")
    assert (seen.baskets, seen.skipped) == ([["a", "b"], ["a"], []], {"null lists": 1})
    assert scan(orders, column="lines.n").baskets == [[1, 2], [1], []]
    assert scan(orders, column="Store.Tags").baskets == [["x", "y"], ["y"], []]


def test_other_options_take_paths_and_whole_columns(orders):
    result = arm.mine(orders, column="lines.product.sku", by="store.city", where="len(lines) > 0", mincount=1, maxlen=1)
    assert rows(result, "store.city", "items") == [("Oslo", ["a"]), ("Rome", ["a"]), ("Rome", ["b"])]


def test_without_a_column_the_paths_are_printed(orders):
    with pytest.raises(arm.InputError) as refusal:
        scan(orders)
    assert {"column": "lines.product.sku"} in ways_in(refusal.value)
    assert all(scan(orders, **way).baskets for way in ways_in(refusal.value))


def test_even_the_only_path_is_not_taken_unasked():
    with pytest.raises(arm.InputError) as refusal:
        scan(pa.table({"lines": [[{"sku": "a"}, {"sku": "b"}], [{"sku": "a"}]]}))
    assert ways_in(refusal.value) == [{"column": "lines.sku"}]


def test_a_columns_own_name_wins():
    assert scan(pa.table({"lines": [[{"sku": "a"}]], "lines.sku": [["b"]]}), column="lines.sku").baskets == [["b"]]


def test_a_mistyped_path_gets_the_nearest(orders):
    with pytest.raises(arm.InputError, match=r"did you mean 'lines\.product\.sku'"):
        scan(orders, column="lines.product.skew")


def test_only_the_leaf_is_read(tmp_path):
    lines = [[{"map": [(1, 2)], "note": f"{row} " * 50, "sku": row % 7}] for row in range(5000)]
    kind = pa.list_(pa.struct({"map": pa.map_(pa.int8(), pa.int8()), "note": pa.string(), "sku": pa.int64()}))
    pq.write_table(pa.table({"lines": pa.array(lines, kind)}), tmp_path / "in.parquet")
    seen = scan(tmp_path / "in.parquet", column="lines.sku")
    assert seen.baskets == [[row % 7] for row in range(5000)]
    assert (
        seen.totals["source_bytes_read"]
        == pq.read_metadata(tmp_path / "in.parquet").row_group(0).column(3).total_compressed_size
    )


def test_other_fields_of_json_may_change_their_type(tmp_path):
    first, last = '{"lines":[{"sku":"2026-01-01","n":1}]}\n', '{"lines":[{"sku":"b","n":0.5,"new":true}]}\n'
    (tmp_path / "in.jsonl").write_text(first * 50_000 + last)
    assert scan(tmp_path / "in.jsonl", column="lines.sku").baskets == [["2026-01-01"]] * 50_000 + [["b"]]
