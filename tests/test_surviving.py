"""Runs that are killed, interrupted, damaged or short of disk."""

import contextlib
import itertools
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pyarrow.parquet as pq
import pytest

import armine_stream as arm
from armine_stream.runtime import workdir
from armine_stream.runtime.budget import Budget
from armine_stream.runtime.job import Job
from armine_stream.runtime.tables import Folder
from tests import oracle
from tests.support import long_table, random_baskets, rows
from tests.system import COMMAND, PATIENCE, command, stray_files, table_files, wait_until, write_flat

BASKETS = random_baskets(0, 1500, 10, 0.5)
MINCOUNT = 20
EXPECTED = oracle.itemsets([list(map(str, basket)) for basket in BASKETS], MINCOUNT)
MANIFEST = Path("work/armine-tables/manifest.jsonl")

# The command itself, but killed as it is about to give a file of one table its final name.
DOOMED = """
import os, signal, sys
from armine_stream.cli import main

def kill(event, arguments, table=sys.argv.pop(1) + "."):
    if event == "os.rename" and os.path.basename(arguments[1]).startswith(table):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill)
main()
"""


@pytest.fixture(autouse=True)
def in_folder_with_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_flat("in.dat", BASKETS)


def mine(**options):
    return arm.mine("in.dat", **{"mincount": MINCOUNT, "workdir": "work", "strategy": "candidates"} | options)


def scans_to_finish(**options):
    result = mine(**options)
    assert rows(result) == EXPECTED
    assert not stray_files("work")
    return result.stats["scans"]


@contextlib.contextmanager
def long_run(*words, **settings):
    """A process that is busy writing 67 million itemsets somewhere below the current folder."""
    write_flat("long.dat", [range(26)])
    words = [*COMMAND, "mine", "long.dat", "--mincount", "1", "-o", "out.parquet", "--quiet", *words]
    with subprocess.Popen(words, stderr=subprocess.PIPE, **settings) as process:
        try:
            wait_until(lambda: len(list(Path().rglob("itemsets.*"))) > 2 or process.poll() is not None)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("strategy", "table", "scans"),
    [
        ("candidates", "manifest", 3),
        ("candidates", "C1", 3),
        ("candidates", "C2", 2),
        ("candidates", "L2", 1),
        ("candidates", "counts", 1),
        ("projection", "head", 1),
        ("projection", "out", 0),
    ],
)
def test_a_killed_run_resumes_after_its_last_finished_scan(strategy, table, scans):
    words = ["in.dat", "--mincount", str(MINCOUNT), "--workdir", "work", "--strategy", strategy, "-o", "out.csv"]
    killed = subprocess.run([sys.executable, "-c", DOOMED, table, "mine", *words], timeout=PATIENCE)
    assert killed.returncode == -signal.SIGKILL and not Path("out.csv").exists()
    assert scans_to_finish(strategy=strategy) == scans


@pytest.mark.parametrize(("by", "table"), [("store", "grouped"), ("store", "result"), ("store", "out"), (None, "L2")])
def test_a_killed_run_with_groups_weights_values_and_levels_resumes(by, table):
    orders = range(len(BASKETS))
    shop = long_table(BASKETS, store=[order % 3 for order in orders], times=[order % 4 for order in orders])
    pq.write_table(shop.append_column("paid", shop["item"]), "shop.parquet")
    Path("products.csv").write_text("item,aisle\n0,a\n1,a\n2,b\n")
    options = {"basket": "order", "item": "item", "weight": "times", "value": "paid", "catalog": "products.csv"}
    options |= {"level": "aisle", "mincount": 100, "strategy": "candidates"} | ({"by": by} if by else {})
    words = [f"--{name}={value}" for name, value in options.items()] + ["--workdir=work", "-o", "out.csv"]
    killed = subprocess.run([sys.executable, "-c", DOOMED, table, "mine", "shop.parquet", *words], timeout=PATIENCE)
    assert killed.returncode == -signal.SIGKILL
    resumed = arm.mine("shop.parquet", **options, workdir="work")
    assert resumed.to_arrow() == arm.mine("shop.parquet", **options).to_arrow()
    assert resumed.stats["source_bytes_read"] == 0 and not stray_files("work")
    Path("products.csv").write_text("item,aisle\n0,a\n1,b\n2,b\n")
    assert (
        arm.mine("shop.parquet", **options, workdir="work").to_arrow() == arm.mine("shop.parquet", **options).to_arrow()
    )


def test_a_run_resumes_after_any_step():
    assert scans_to_finish() == 3
    steps = len(MANIFEST.read_bytes().splitlines())
    for kept in range(steps + 1):
        lines = MANIFEST.read_bytes().splitlines(keepends=True)
        MANIFEST.write_bytes(b"".join(lines[:kept]) + b"".join(lines[kept:])[:40])
        assert scans_to_finish() == 3 - sum(line.startswith(b'{"step": "scan') for line in lines[:kept])


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def alter(path):
    data = bytearray(path.read_bytes())
    data[len(data) * 2 // 3] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("damage", [truncate, alter, Path.unlink])
@pytest.mark.parametrize("strategy", ["candidates", "projection"])
def test_damage_to_any_table_is_noticed_and_redone(strategy, damage):
    mine(strategy=strategy)
    redone = {
        "C1": 3,
        "items": 0,
        "L1": 2,
        "C2": 2,
        "L2": 0,
        "assignment": 1,
        "Ck": 1,
        "counts": 1,
        "head": 1,
        "itemsets": 0,
    }
    for table in {path.name.partition(".")[0] for path in table_files("work")}:
        damage(damaged := max(table_files("work", table), key=os.path.getmtime))
        assert scans_to_finish(strategy=strategy) == redone[table], table
        assert not damaged.exists()
    damage(MANIFEST)
    scans_to_finish(strategy=strategy)
    assert scans_to_finish(strategy=strategy) == 0


@pytest.mark.parametrize("content", [b"\xff\x00\n", b"[]\n", b'{"step": 1, "tables": [], "totals": 2}\n'])
def test_a_manifest_of_nonsense_starts_the_run_afresh(content):
    mine()
    MANIFEST.write_bytes(content)
    assert scans_to_finish() == 3


@pytest.mark.parametrize("lost", ["a file", "a line"])
def test_partitions_of_a_scan_that_is_cut_anew_are_not_mixed_with_the_old(lost):
    """A cluster may come back with another number of workers, and so of partitions."""
    mine()
    if lost == "a file":
        table_files("work", "C2")[0].unlink()
    else:
        lines = MANIFEST.read_bytes().splitlines(keepends=True)
        MANIFEST.write_bytes(b"".join(line for line in lines if b'"scan 2' not in line))
    with mock.patch("armine_stream.mining.count_pairs.partitions_for", return_value=7):
        assert scans_to_finish() == 2


@pytest.mark.parametrize("options", [{"mincount": 200}, {"maxlen": 3}, {"closed": True}, {"exclude": ["3"]}], ids=str)
def test_tables_made_with_other_options_are_not_used(options):
    mine(**options)
    assert scans_to_finish() == 3


@pytest.mark.parametrize("edges", [(10, 20), (20, 10), (1000, 10), (10, 1000)])
def test_tables_cut_for_another_machine_are_not_used(edges):
    for most in edges:
        with mock.patch.object(Budget, "most_edges", most):
            assert scans_to_finish(strategy="auto") >= 2


def test_tables_of_another_version_are_not_used():
    with mock.patch.object(workdir, "VERSION", "0.0.1"):
        mine()
    assert scans_to_finish() == 3


def swap_two_items():
    """Rewrites the input, keeping its size and its time."""
    path = Path("in.dat")
    before = path.stat()
    time.sleep(0.02)  # the file system's clock is coarse
    path.write_text(path.read_text().translate({ord("1"): "2", ord("2"): "1"}))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_tables_of_other_input_are_not_used():
    swap_two_items()
    assert rows(mine()) != EXPECTED
    swap_two_items()
    assert scans_to_finish() == 3


def test_tables_of_a_pipe_are_not_used():
    for item in "78":
        done = command(
            "mine", "-", "--mincount", 2, "--workdir", "work", "--format", "fimi", input=f"1 {item}\n{item}\n"
        )
        assert done.stdout == f"{item} (2)\n"


def test_files_that_are_not_ours_are_kept():
    mine()
    foreign = ["work/notes.txt", "work/C1.p0.0123456789abcdef.arrows", "work/armine-tables/mine.arrows"]
    for name in foreign:
        Path(name).write_text(name)
    mine(mincount=200)
    assert [Path(name).read_text() for name in foreign] == foreign


def test_two_runs_cannot_share_a_folder_but_a_killed_one_holds_no_lock():
    with long_run("--workdir", "work"), pytest.raises(arm.ResourceError, match="another run is using work"):
        mine()
    assert scans_to_finish() == 3


@pytest.mark.parametrize("change", [swap_two_items, lambda: os.truncate("in.dat", 100), lambda: os.unlink("in.dat")])
@pytest.mark.parametrize("scan", [1, 2, 3])
def test_an_input_that_changes_is_an_error(scan, change):
    read, numbers = Job.read, itertools.count(1)

    def changing(*arguments):
        if next(numbers) == scan:
            change()
        return read(*arguments)

    with mock.patch.object(Job, "read", changing), pytest.raises(arm.InputError, match=r"in\.dat (changed|;)"):
        mine()


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_in_mid_search_removes_the_private_temporary_files(number, status, tmp_path):
    if workdir._in_ram(str(tmp_path)):
        pytest.skip("pytest's folder is in RAM, so a run would keep its files elsewhere")
    with long_run(env=os.environ | {"TMPDIR": str(tmp_path)}, umask=0) as process:
        (folder,) = tmp_path.glob("armine-*")
        assert folder.stat().st_mode & 0o777 == 0o700
        process.send_signal(number)
        assert (process.wait(10), process.stderr.read()) == (status, b"")
    assert sorted(os.listdir()) == ["in.dat", "long.dat"]


def test_the_next_run_removes_what_a_killed_one_left(tmp_path):
    settings = {"env": os.environ | {"TMPDIR": str(tmp_path)}}
    Path("armine-run-notes").mkdir()
    Path("armine-run-notes/mine.txt").touch()
    with long_run(**settings):
        command("mine", "in.dat", "--mincount", MINCOUNT, **settings)
        assert len(list(Path().glob("armine-run-*"))) == 2
    command("mine", "in.dat", "--mincount", MINCOUNT, **settings)
    assert list(Path().glob("armine-run-*")) == [Path("armine-run-notes")]


def test_kept_tables_are_private():
    mine()
    assert not [path for path in (MANIFEST.parent, *MANIFEST.parent.iterdir()) if path.stat().st_mode & 0o077]


@pytest.mark.skipif(not os.path.ismount("/dev/shm"), reason="there is no folder in RAM")
def test_a_temporary_folder_in_ram_is_passed_over():
    with mock.patch("tempfile.tempdir", "/dev/shm"), workdir.temporary_workdir() as chosen:
        assert os.stat(chosen.folder.path).st_dev != os.stat("/dev/shm").st_dev


def test_a_full_disk_is_a_clear_error_and_the_run_resumes_once_there_is_room():
    words = ["mine", "in.dat", "--mincount", MINCOUNT, "--strategy", "projection", "-o", "out.csv"]
    command(*words)
    earlier = Path("out.csv").read_bytes()
    limit = (6000, 6000)  # enough for the tables of scans 1 and 2
    done = command(
        *words, "--workdir", "work", status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    assert "no space is left" in done.stderr and "--workdir" in done.stderr
    assert Path("out.csv").read_bytes() == earlier and not stray_files("work")
    assert scans_to_finish(strategy="projection") == 1


@pytest.mark.parametrize(("strategy", "said"), [("projection", "scan 3 would write"), ("candidates", "disk can hold")])
def test_a_spill_that_cannot_fit_is_refused_before_scan_3(strategy, said):
    write_flat("in.dat", [range(100)] * 50)
    with mock.patch.object(Folder, "free_bytes", return_value=1000), pytest.raises(arm.ResourceError, match=said):
        mine(strategy=strategy, maxlen=3)
    assert '"scan 2' in MANIFEST.read_text() and '"scan 3' not in MANIFEST.read_text()


def test_inspect_leaves_a_checkpoint_alone():
    mine()
    arm.inspect("in.dat", workdir="work")
    assert scans_to_finish() == 0
