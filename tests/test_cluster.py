"""The same scans on a real cluster of worker processes, on loopback."""

import json
import os
import signal
import socket
import sys
import threading
from pathlib import Path
from unittest import mock

import fsspec
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

import armine_stream as arm
from armine_stream.options import Resources
from armine_stream.runtime import cluster
from armine_stream.runtime.activity import checkpoint
from armine_stream.runtime.budget import Budget
from armine_stream.runtime.job import start
from armine_stream.runtime.tables import Folder
from armine_stream.version import VERSION
from tests import oracle
from tests.support import long_table, random_baskets, rows, within
from tests.system import command, loopback_cluster, stray_files, table_files, wait_until, write_flat
from tools.request_log import TARGET, requests

# Each has a rare item too, so that there are more classes than the head of a projection holds.
BASKETS = [[*basket, 100 + row % 90] for row, basket in enumerate(random_baskets(0, 4000, 9, 0.4))]
MINCOUNT = 8
EXPECTED = oracle.itemsets(BASKETS, MINCOUNT)


@pytest.fixture(scope="module")
def client():
    with loopback_cluster() as client:
        yield client


@pytest.fixture
def on(client, tmp_path, monkeypatch):
    """The options for a run on the cluster, from a folder that holds the baskets, in chunks that make many splits."""
    monkeypatch.chdir(tmp_path)
    pq.write_table(pa.table({"items": BASKETS}), "in.parquet", row_group_size=250)
    with within(Budget(2, 1 << 24, 1 << 24, 1 << 10)):
        yield {"scheduler": client, "workdir": "work"}


def data_bytes(path):
    return os.path.getsize(path) - pq.read_metadata(path).serialized_size - len(b"PAR1....PAR1")


def write_long_table():
    pq.write_table(long_table(BASKETS), "long.parquet", row_group_size=1000)
    return {"inputs": "long.parquet", "basket": "order", "item": "item"}


@pytest.mark.parametrize("strategy", ["candidates", "projection"])
def test_both_strategies_read_three_times_and_only_on_the_workers(on, strategy):
    with mock.patch("armine_stream.sources.formats.parquet.ParquetSplit.pieces", side_effect=AssertionError):
        result = arm.mine("in.parquet", mincount=MINCOUNT, strategy=strategy, **on)
    assert rows(result) == EXPECTED
    assert (result.stats["scans"], result.stats["source_bytes_read"]) == (3, 3 * data_bytes("in.parquet"))
    assert arm.mine("in.parquet", mincount=MINCOUNT, strategy=strategy, **on).stats["scans"] == 0


def test_an_explanation_with_bins_and_cuts_is_the_same_on_the_workers(on):
    pq.write_table(requests(6000), "requests.parquet", row_group_size=1000)
    options = {"target": TARGET, "bin": "load:4"}
    result = arm.explain("requests.parquet", **options, **on)
    assert len(result) == 2 and result.to_arrow() == arm.explain("requests.parquet", **options).to_arrow()


@pytest.mark.parametrize("sort", ["g_squared", "confidence"])
def test_partners_take_two_reads_on_the_workers(on, sort):
    result = arm.partners("in.parquet", sort=sort, top=3, **on)
    assert rows(result, "antecedent", "rank", "consequent", "count") == oracle.partners(BASKETS, 2, 3, sort)
    assert result.stats["source_bytes_read"] == 2 * data_bytes("in.parquet")


def test_rules_that_take_two_searches_are_those_of_one_machine(on):
    options = {"mincount": MINCOUNT, "max_consequent": 1, "prune": True, "closed": True, "strategy": "projection"}
    assert rows(arm.rules("in.parquet", **options, **on)) == rows(arm.rules("in.parquet", **options)) != []


def test_the_scheduler_never_loads_a_table(on):
    """It lives in this process, where the client loads the frequent items once."""
    with mock.patch.object(Folder, "load", autospec=True, side_effect=Folder.load) as load:
        arm.mine("in.parquet", mincount=MINCOUNT, **on)
    assert sum(call.args[1][0].name.startswith("L1.") for call in load.call_args_list) == 1


@pytest.mark.parametrize("selection", [{"closed": True}, {"top": 50, "minlen": 3}, {"contains": [3]}], ids=str)
def test_selections(on, selection):
    result = arm.mine("in.parquet", mincount=MINCOUNT, strategy="projection", **selection, **on)
    assert rows(result) == oracle.itemsets(BASKETS, MINCOUNT, **selection)


def test_a_long_table(on):
    result = arm.mine(**write_long_table(), mincount=MINCOUNT, where="item != 100", **on)
    assert rows(result) == [row for row in EXPECTED if 100 not in row[0]]
    assert result.stats["source_bytes_read"] == data_bytes("long.parquet")


@pytest.mark.parametrize("strategy", ["candidates", "projection"])
def test_groups_weights_values_and_levels_are_those_of_one_machine(on, strategy):
    orders = range(len(BASKETS))
    table = long_table(BASKETS, store=[order % 3 for order in orders], times=[order % 4 for order in orders])
    pq.write_table(table.append_column("paid", table["item"]), "shop.parquet", row_group_size=1000)
    Path("products.csv").write_text("item,aisle\n0,a\n1,a\n2,b\n")
    reading = {"basket": "order", "item": "item", "weight": "times", "catalog": "products.csv", "level": "aisle"}
    for by in ([], ["store"]):
        options = reading | {"by": by, "value": "paid", "mincount": 40, "closed": True, "strategy": strategy}
        result = arm.mine("shop.parquet", **options, **on)
        assert len(result) and result.to_arrow() == arm.mine("shop.parquet", **options).to_arrow()
        again = arm.recount(result, "shop.parquet", **reading, by="store", **on)
        assert again.to_arrow() == arm.recount(result, "shop.parquet", **reading, by="store").to_arrow()


def test_groups_of_a_wide_table_take_two_reads_on_the_workers(on):
    table = pa.table({"items": BASKETS, "store": [row % 3 for row in range(len(BASKETS))]})
    pq.write_table(table, "stores.parquet", row_group_size=250)
    result = arm.rules("stores.parquet", by="store", minsup=0.05, minconf=0.4, **on)
    assert len(result) and result.to_arrow() == arm.rules(table, by="store", minsup=0.05, minconf=0.4).to_arrow()
    assert result.stats["source_bytes_read"] == 2 * data_bytes("stores.parquet")


def test_input_that_only_the_client_has(on):
    for given in (iter(BASKETS), pa.table({"items": BASKETS})):
        assert rows(arm.mine(given, mincount=MINCOUNT, **on)) == EXPECTED


def test_rules_recount_and_inspect(on):
    rules = arm.rules("in.parquet", mincount=200, minconf=0.4, **on)
    assert rows(rules) == oracle.rules(BASKETS, 200, "0.4") != []
    write_flat("other.dat", BASKETS[:1500])
    assert arm.recount(rules, "other.dat", **on).to_arrow().equals(arm.recount(rules, "other.dat").to_arrow())
    assert arm.inspect("in.parquet", **on).stats["baskets"] == len(BASKETS)


def test_the_command_takes_an_address(on, client):
    texts = write_flat("in.dat", BASKETS)
    address = ["--scheduler", client.scheduler.address, "--workdir", "work"]
    done = command("mine", "in.dat", "--mincount", MINCOUNT, "--format", "jsonl", *address)
    found = [(row["items"], row["count"]) for row in map(json.loads, done.stdout.splitlines())]
    assert found == oracle.itemsets(texts, MINCOUNT)


@pytest.mark.parametrize("strategy", ["candidates", "projection"])
def test_a_task_that_runs_twice_counts_once(on, strategy):
    run = cluster.Cluster.run

    def twice(self, function, arguments):
        list(run(self, function, arguments))
        return run(self, function, arguments)

    with mock.patch.object(cluster.Cluster, "run", twice):
        result = arm.mine(**write_long_table(), mincount=MINCOUNT, strategy=strategy, **on)
    assert rows(result) == EXPECTED
    assert not stray_files("work")


def test_an_error_on_a_worker_reaches_the_user(on):
    Path("in.dat").write_bytes(b"1 2 3\n" * 30_000 + b"\xff\n")
    with pytest.raises(arm.InputError, match="--encoding"):
        arm.mine("in.dat", mincount=1, **on)


def test_tasks_stop_when_their_job_has_failed(on, tmp_path):
    def task(endless):
        if not endless:
            wait_until((tmp_path / "begun").exists)
            raise arm.InputError("broken")
        try:
            (tmp_path / "begun").touch()
            wait_until(checkpoint)
        except Exception as error:
            (tmp_path / type(error).__name__).touch()

    with pytest.raises(arm.InputError), start(Resources(**on)) as job:
        list(job.workers.run(task, [(True,), (False,)]))
    wait_until((tmp_path / "Stopped").exists)


def test_a_file_system_that_cannot_be_sent(on):
    handler = pa.fs.FSSpecHandler(fsspec.filesystem("file"))
    handler.lock = threading.Lock()
    with pytest.raises(arm.UsageError, match="cannot be sent"):
        arm.mine(os.path.abspath("in.parquet"), mincount=MINCOUNT, filesystem=pa.fs.PyFileSystem(handler), **on)


@pytest.mark.skipif(not os.path.isdir("/proc/self/cwd"), reason="it needs a path that differs between processes")
def test_a_folder_that_the_workers_cannot_see(on):
    with pytest.raises(arm.ResourceError, match="cannot see or write to"):
        arm.mine("in.parquet", mincount=MINCOUNT, **on | {"workdir": "/proc/self/cwd/work"})
    assert os.listdir("work/armine-tables") in ([], ["lock"])


def test_a_worker_with_another_version(on, client):
    def pretend(version):
        import armine_stream.version

        armine_stream.version.VERSION = version

    one = next(iter(client.nthreads()))
    client.run(pretend, "0.0.1", workers=[one])
    try:
        with pytest.raises(arm.ResourceError, match=f"worker {one} has version 0.0.1 .* install version {VERSION}"):
            arm.mine("in.parquet", mincount=MINCOUNT, **on)
    finally:
        client.run(pretend, VERSION)


def test_an_unreachable_scheduler(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_PATIENCE_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(arm.ResourceError, match="cannot reach a Dask scheduler"):
            arm.mine(BASKETS, mincount=1, workdir=tmp_path, scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


def test_without_dask_the_error_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(arm.UsageError, match="pip install"):
        arm.mine(BASKETS, mincount=1, workdir=tmp_path, scheduler="tcp://127.0.0.1:1")


def test_a_worker_killed_in_mid_scan_costs_no_correctness(on, client, tmp_path):
    def doom():
        """Of all the workers, the first to finish writing its pairs dies before it can report them."""

        def kill(event, arguments):
            if event == "os.rename" and os.path.basename(arguments[1]).startswith("C2.p1"):
                try:
                    os.mkdir(tmp_path / "killed")
                except OSError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(kill)

    before = set(client.run(os.getpid).values())
    client.run(doom)
    assert rows(arm.mine("in.parquet", mincount=MINCOUNT, **on)) == EXPECTED
    client.wait_for_workers(2)
    assert len(before - set(client.run(os.getpid).values())) == 1
    assert table_files("work", "C2") and not stray_files("work")
