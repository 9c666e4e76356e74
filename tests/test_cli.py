"""The command as a user meets it: in a process of its own, with pipes, terminals and signals."""

import contextlib
import dataclasses
import gzip
import json
import os
import pty
import re
import resource
import shlex
import signal
import subprocess
import time
from pathlib import Path

import click
import pytest

from armine_stream import options
from armine_stream.cli.commands import commands
from armine_stream.described import COMMON_OF
from tests.system import COMMAND, command, forked

GROCERIES = str(Path(__file__).parent.parent / "data" / "groceries.csv")
MINE = ["mine", GROCERIES, "--minsup", "1%"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["", *commands.commands])
def test_help_has_an_example_and_imports_nothing_heavy(name):
    done = command(*name.split(), "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "Example" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported and not imported & {"numpy", "pyarrow", "numba", "duckdb"}


@pytest.mark.parametrize("name", COMMON_OF)
def test_help_shows_the_common_options_first_and_each_option_once(name):
    own = commands.commands[name]
    text = own.get_help(click.Context(own))
    assert re.findall(r"^(\w[\w ]*):$", text, re.MULTILINE)[0] == "Common options"
    flags = [each.opts[-1] for each in own.params if isinstance(each, click.Option)]
    assert sorted(re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE)) == sorted([*flags, "--help"])


def test_every_option_of_the_library_has_a_flag():
    groups = (options.Reading, options.Threshold, options.Selection, options.RuleOptions, options.Resources)
    wanted = {field.name for group in groups for field in dataclasses.fields(group)} - {"filesystem", "progress"}
    assert wanted - {"target", "cuts", "saved_item"} <= {
        parameter.name for parameter in commands.commands["rules"].params
    }


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["mine", GROCERIES, "--minsup", "5"], 2, "--mincount"),
        (["mine", GROCERIES, "--minsupp", "5"], 2, "--minsup"),
        (["mine", "missing.csv", "--minsup", "1%", "-o", "out.csv"], 1, "missing.csv"),
        ([*MINE, "--basket", "a", "--item", "b", "--item", "c"], 2, "--item takes one column"),
        ([*MINE, "--memory", "512"], 2, "add a unit"),
        ([*MINE, "-o", "out.docx"], 2, "--format"),
        ([*MINE, "-o", "nowhere/out.csv"], 1, "no folder"),
        ([*MINE, "-o", "out.csv", "--stats", "out.csv"], 2, "same file"),
        (["rules", *MINE[1:], "--format", "fimi"], 2, "only for itemsets"),
    ],
)
def test_a_failure_is_one_message_and_no_file(words, status, said):
    done = forked(*words, status=status)
    assert said in done.stderr and not done.stdout and not os.listdir()


@pytest.mark.parametrize("flag", ["-o", "--stats"])
def test_an_input_is_never_replaced(flag):
    Path("in").mkdir()
    (source := Path("in/a.jsonl")).write_text("[1,2]\n")
    for name in ("in", "-"):
        with source.open() as stdin:
            assert "an input" in command("mine", name, "--mincount", "1", flag, source, status=2, stdin=stdin).stderr
    assert source.read_text() == "[1,2]\n"


def test_data_goes_to_standard_output_and_the_summary_to_standard_error():
    done = forked(*MINE, "--stats", "stats.json")
    stats = json.loads(Path("stats.json").read_text())
    assert done.stdout.startswith("items,length,count,support\n")
    assert f"{stats['baskets']:,} baskets" in done.stderr and stats["peak_rss_bytes"]
    quiet = command(*MINE, "--quiet", "-o", "/dev/stdout")
    assert (quiet.stdout, quiet.stderr) == (done.stdout, "")


def test_the_commands_follow_one_another():
    suggested = json.loads(forked("inspect", GROCERIES, "--format", "json").stdout)["command"]
    forked(*shlex.split(suggested)[1:], "-o", "itemsets.parquet")
    forked("rules", "itemsets.parquet", "--minconf", "0.2", "-o", "rules.parquet")
    rule = json.loads(forked("recount", "rules.parquet", GROCERIES, "--format", "jsonl").stdout.splitlines()[0])
    basket = [word for item in rule["antecedent"] for word in ("--with", item)]
    assert len(forked("recommend", "rules.parquet", *basket, "--top", "1").stdout.splitlines()) == 2


def test_a_terminal_gets_a_table():
    ours, theirs = pty.openpty()
    with subprocess.Popen([*COMMAND, *MINE], stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):
            while data := os.read(ours, 1 << 16):
                shown += data
    os.close(ours)
    assert process.returncode == 0 and b"count  support" in shown and b" more" in shown and b"scan 1" in shown


def test_a_closed_pipe_ends_quietly():
    with subprocess.Popen([*COMMAND, *MINE, "-q"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_full_disk_keeps_the_earlier_file():
    Path("in.jsonl").write_text(json.dumps([f"{item:0100}" for item in range(12)]) + "\n")
    words = ["mine", "in.jsonl", "--mincount", "1", "-o", "out.csv"]
    forked(*words)
    earlier = Path("out.csv").read_bytes()
    done = command(*words, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)))
    assert "no space" in done.stderr
    assert Path("out.csv").read_bytes() == earlier and sorted(os.listdir()) == ["in.jsonl", "out.csv"]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_the_run_and_cleans_up(number, status, tmp_path):
    words = [*COMMAND, "mine", "-", "--mincount", "1", "-o", "out.csv", "-q"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=subprocess.PIPE, env=environment) as process:
        process.stdin.write(b"1 2 3\n4 5\n" * 300_000)  # more than a pipe holds, so the run has begun
        process.stdin.flush()
        process.send_signal(number)
        sent = time.monotonic()
        assert (process.wait(30), process.stderr.read()) == (status, b"")
    assert time.monotonic() - sent < 3
    assert not os.listdir()


def test_a_recount_claims_no_threshold():
    assert "minimum count" in forked(*MINE, "-o", "itemsets.parquet").stderr
    assert "minimum count" not in forked("recount", "itemsets.parquet", GROCERIES).stderr


def test_every_condition_applies():
    Path("in.csv").write_text("order,sku,n\n1,a,1\n2,b,2\n3,c,3\n")
    words = ["--basket", "order", "--item", "sku", "--where", "n = 1 or n = 2 -- few", "--where", "n > 1"]
    assert forked("mine", "in.csv", *words, "--mincount", "1", "--format", "fimi").stdout == "b (1)\n"


def test_an_excluded_item_that_never_occurs_is_pointed_out():
    said = forked(*MINE, "--exclude", "milk", "--exclude", "Bread").stderr
    assert "items excluded as 'milk'" in said and said.count("matched no item") == said.count("'Bread' matched") == 1


def test_text_is_compressed_if_its_name_says_so():
    forked(*MINE, "-o", "out.csv.gz")
    assert gzip.decompress(Path("out.csv.gz").read_bytes()).decode() == forked(*MINE).stdout


def test_a_plain_run_loads_no_library_that_it_does_not_need():
    done = command(*MINE, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numba" in imported and not imported & {"duckdb", "distributed", "tqdm", "xlsxwriter", "pyarrow.dataset"}
