"""Jobs that would pass `max_results` or fill the disk: they stop early, and what they advise works."""

import errno
import os
import re
import shutil
import signal
import subprocess
from unittest import mock

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import armine_stream as arm
from armine_stream.options import Resources
from armine_stream.results.target import space_for
from armine_stream.runtime import disk
from armine_stream.runtime.budget import MIB, Budget
from armine_stream.runtime.job import start
from tests.support import PAPER, SEEDED, basket_lists, random_baskets, within
from tests.system import COMMAND, command, table_files, wait_until, write_flat


def advice_in(error):
    ways = re.findall(r"--(mincount|maxlen|top|max-consequent) (\d+)", str(error))
    return [{name.replace("-", "_"): int(value)} for name, value in ways]


@SEEDED
@given(
    basket_lists,
    st.sampled_from([arm.mine, arm.rules]),
    st.integers(1, 300),
    st.sampled_from([{}, {"closed": True}, {"maxlen": 4}, {"minlen": 3}, {"contains": 1}]),
    st.sampled_from(["candidates", "projection"]),
)
def test_a_job_fails_only_past_its_limit_and_every_remedy_works(baskets, function, limit, more, strategy):
    options = {"mincount": 1, "layout": "baskets", "strategy": strategy, **more}
    whole = len(function(baskets, **options))
    try:
        assert len(function(baskets, max_results=limit, **options)) == whole <= limit
    except arm.TooManyResults as error:
        assert whole > limit
        assert all(len(function(baskets, max_results=limit, **options | way)) <= limit for way in advice_in(error))


def test_too_many_rules_are_foreseen_from_the_itemsets(tmp_path):
    baskets = random_baskets(0, 200, 19, 0.99)
    for source in (baskets, arm.mine(baskets, mincount=100)):
        with (
            pytest.raises(arm.TooManyResults, match="100,000,000 confident rules") as caught,
            mock.patch("armine_stream.answers.confident.take_one_more", side_effect=AssertionError),
        ):
            arm.rules(source, mincount=100)
        assert len(advice_in(caught.value)) >= 1


def test_a_sample_that_has_too_many_itemsets_spares_scan_3(tmp_path):
    write_flat(tmp_path / "in.dat", random_baskets(0, 30_000, 100, 0.1))
    with within(Budget(2, 1 << 24, 1 << 24, 1 << 12)), pytest.raises(arm.TooManyResults, match="--maxlen 2"):
        arm.mine(tmp_path / "in.dat", mincount=2, max_results=20_000, workdir=tmp_path)
    assert table_files(tmp_path, "L2") and not table_files(tmp_path, "assignment")


def test_a_giant_basket_costs_no_disk_unless_its_pairs_are_frequent():
    baskets = [range(6000), *([item, item + 1] for item in range(6000))]
    result = arm.mine(baskets, mincount=2)
    assert len(result) == 6000 + 5999 and result.stats["spill_bytes"] < 2 * MIB
    with pytest.raises(arm.TooManyResults, match="--top 1000"):
        arm.mine(baskets, mincount=1, max_results=100_000)


def test_a_run_stops_while_the_disk_has_room_and_names_what_filled_it(tmp_path):
    def usage(folder):
        used = sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())
        least.append(16 * MIB - used)
        return shutil._ntuple_diskusage(16 * MIB, used, 16 * MIB - used)

    least = []
    with mock.patch.object(disk.shutil, "disk_usage", usage), pytest.raises(arm.ResourceError) as caught:
        arm.mine(random_baskets(0, 300, 26, 0.7), mincount=8, strategy="projection", workdir=tmp_path, threads=1)
    assert "most of all the result; raise the threshold" in str(caught.value) and min(least) > MIB


def test_an_output_stops_while_the_disk_has_room(tmp_path):
    result = arm.mine([range(18)], mincount=1)
    with (
        mock.patch.object(disk.shutil, "disk_usage", return_value=shutil._ntuple_diskusage(MIB, 0, MIB)),
        pytest.raises(arm.ResourceError, match="no space is left to write"),
    ):
        result.write(tmp_path / "out.csv")
    assert not os.listdir(tmp_path)


def test_the_partial_file_of_a_killed_run_is_removed_but_not_that_of_a_live_one(tmp_path):
    write_flat(tmp_path / "in.dat", [range(25)] * 2)
    quick = ["mine", "in.dat", "--top", "1", "-o", "quick.csv"]
    with subprocess.Popen([*COMMAND, "mine", "in.dat", "--mincount", "2", "-o", "out.csv"], cwd=tmp_path) as process:
        wait_until(lambda: any(path.stat().st_size for path in tmp_path.glob(".armine-*.part")))
        process.send_signal(signal.SIGSTOP)  # so that it cannot finish meanwhile
        command(*quick, cwd=tmp_path)
        left = list(tmp_path.glob(".armine-*.part"))
        process.kill()
    assert len(left) == 1
    command(*quick, cwd=tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["in.dat", "quick.csv"]


def test_every_phase_shows_its_progress(capsys, tmp_path):
    arm.rules(PAPER, mincount=2, strategy="projection", progress=True).write(tmp_path / "rules.csv")
    shown = capsys.readouterr().err
    phases = ["opening", "scan 1", "scan 2", "candidates", "scan 3", "searching", "rules", "ordering", "writing"]
    assert [phase for phase in phases if phase not in shown] == []


def test_a_cap_that_is_too_small_to_compile_in_names_the_command(tmp_path):
    write_flat(tmp_path / "in.dat", PAPER)
    words = ["mine", "in.dat", "--mincount", 2, "--memory", "256M"]
    command(*words, cwd=tmp_path)
    done = command(*words, cwd=tmp_path, status=2, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "empty")})
    assert "326M, or 254M after `armine-stream compile`" in done.stderr


def test_an_output_is_not_blamed_for_a_table_that_fills_the_disk_meanwhile(tmp_path):
    with (
        mock.patch.object(disk.Room, "claim", side_effect=OSError(errno.ENOSPC, "full")),
        pytest.raises(arm.ResourceError, match="--workdir"),
        start(Resources()) as job,
        space_for("the output"),
    ):
        job.scratch.write("rules", [pa.record_batch({"count": [1]})])
