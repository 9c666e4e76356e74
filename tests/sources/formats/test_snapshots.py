"""Delta and Iceberg tables and pyarrow datasets, made in local folders by their own packages."""

import json
import sys

import deltalake
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pytest
from pyiceberg.catalog.sql import SqlCatalog

import armine_stream as arm
from tests.support import random_baskets, rows

STORES = ["a b", "c%20d:/é", None]
OPTIONS = {"column": "items", "mincount": 3}


def sales(seed):
    numbers = range(90)
    columns = {"id": numbers, "store": [STORES[row % 3] for row in numbers], "month": [9 + row % 2 for row in numbers]}
    return pa.table({"items": random_baskets(seed, 90, 6, 0.5), **columns})


LIVE = pa.concat_tables([sales(1).filter(pc.field("id") >= 20), sales(2)])


def assert_gives(given, table=LIVE, passes=3):
    """The input has this table's rows, with its partition columns, and is read so many times."""
    for more in ({}, {"by": ["month", "store"], "where": "month > 9 or id < 50"}):
        assert arm.mine(given, **OPTIONS, **more).to_arrow() == arm.mine(table, **OPTIONS, **more).to_arrow()
    assert ("spool" in arm.mine(given, **OPTIONS).stats["spill_bytes_by_table"]) == (passes == 1)


@pytest.fixture
def delta(tmp_path):
    for seed, mode in enumerate(["append", "overwrite"]):
        deltalake.write_deltalake(tmp_path / "my sales", sales(seed), mode=mode, partition_by=["store", "month"])
    deltalake.DeltaTable(tmp_path / "my sales").delete("id < 20")
    deltalake.write_deltalake(tmp_path / "my sales", sales(2), mode="append")
    return tmp_path / "my sales"


@pytest.fixture
def iceberg(tmp_path):
    catalog = SqlCatalog("local", uri="sqlite:///:memory:", warehouse=tmp_path.as_uri())
    catalog.create_namespace("shop")
    table = catalog.create_table("shop.sales", LIVE.schema)
    with table.update_spec() as update:
        update.add_identity("store")
    table.append(sales(0))
    table.overwrite(sales(1))
    table.delete("id < 20")
    table.append(sales(2))
    yield table
    catalog.close()


def test_a_delta_table_gives_its_live_rows(delta):
    for given in (delta, [str(delta)], deltalake.DeltaTable(delta)):
        assert_gives(given)
    assert_gives(deltalake.DeltaTable(delta, version=0), sales(0))


def test_a_work_folder_goes_by_the_snapshot(delta, tmp_path):
    assert [arm.mine(delta, **OPTIONS, workdir=tmp_path / "work").stats["scans"] for _ in range(2)] == [3, 0]
    deltalake.write_deltalake(delta, sales(3), mode="overwrite")
    assert rows(arm.mine(delta, **OPTIONS, workdir=tmp_path / "work")) == rows(arm.mine(sales(3), **OPTIONS))


def test_deletion_vectors_are_refused_once_one_is_in_use(tmp_path):
    deltalake.write_deltalake(tmp_path, LIVE, configuration={"delta.enableDeletionVectors": "true"})
    assert_gives(tmp_path)
    log = tmp_path / "_delta_log"
    (added,) = (
        each["add"] for each in map(json.loads, (log / f"{0:020}.json").read_text().splitlines()) if "add" in each
    )
    inline = "^Bg9^0rr910000000000iXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L"
    vector = {"storageType": "i", "pathOrInlineDv": inline, "sizeInBytes": 44, "cardinality": 6}
    actions = [{"remove": {"path": added["path"], "dataChange": True}}, {"add": added | {"deletionVector": vector}}]
    (log / f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
    with pytest.raises(arm.InputError, match="uses deletion vectors"):
        arm.mine(tmp_path, **OPTIONS)


def test_column_mapping_is_refused(tmp_path):
    deltalake.write_deltalake(tmp_path, LIVE, configuration={"delta.columnMapping.mode": "name"})
    with pytest.raises(arm.InputError, match="uses column mapping"):
        arm.mine(tmp_path, **OPTIONS)


def test_an_iceberg_table_gives_its_live_rows(iceberg):
    for given in (iceberg, iceberg.metadata_location, iceberg.location(), iceberg.location().removeprefix("file://")):
        assert_gives(given)


def test_iceberg_columns_that_swapped_their_names_are_read_by_the_library(iceberg):
    for old, new in [("id", "other"), ("month", "id"), ("other", "month")]:
        with iceberg.update_schema() as update:
            update.rename_column(old, new)
    assert_gives(iceberg.location(), LIVE.rename_columns(["items", "month", "store", "id"]), passes=1)


def test_a_dataset_is_read_by_its_files_where_they_give_its_rows(tmp_path):
    ds.write_dataset(LIVE, tmp_path, format="parquet", partitioning=["month"])
    dataset = ds.dataset(tmp_path, partitioning=ds.partitioning(pa.schema({"month": pa.int64()})))
    assert_gives(dataset)
    assert_gives(dataset.filter(pc.field("id") > 30), LIVE.filter(pc.field("id") > 30), passes=1)
    assert_gives(ds.dataset(LIVE), passes=1)


def test_a_missing_extra_and_a_broken_table_are_named(delta, monkeypatch):
    (delta / f"_delta_log/{1:020}.json").write_text("{")
    with pytest.raises(arm.InputError, match=r"cannot read .*my sales"):
        arm.mine(delta, **OPTIONS)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(arm.UsageError, match=r"\[delta\]"):
        arm.mine(delta, **OPTIONS)


def test_a_column_that_was_added_is_empty_in_older_files(tmp_path):
    later = sales(2).append_column("till", pa.array([7] * 90))
    deltalake.write_deltalake(tmp_path, sales(1))
    deltalake.write_deltalake(tmp_path, later, mode="append", schema_mode="merge")
    whole = pa.concat_tables([sales(1), later], promote_options="default")
    for more in ({"by": "till"}, {"where": "till is null"}, {"where": "till = 7 and id > 5"}):
        assert arm.mine(tmp_path, **OPTIONS, **more).to_arrow() == arm.mine(whole, **OPTIONS, **more).to_arrow()


def test_a_catalog_may_be_a_table_and_an_input_a_scan(tmp_path, iceberg):
    for name in ("old", "new"):
        deltalake.write_deltalake(tmp_path / "names", pa.table({"sku": [0], "name": [name]}), mode="overwrite")
    labelled = arm.mine([[0]], mincount=1, catalog=tmp_path / "names", label="name")
    assert rows(labelled, "labels") == [(["new"],)]
    scanned = arm.mine(iceberg.scan(row_filter="id < 50"), **OPTIONS)
    assert rows(scanned) == rows(arm.mine(iceberg, **OPTIONS, where="id < 50"))
