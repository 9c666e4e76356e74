"""A result read and written in every way, from blocks made by hand."""

import csv
import datetime
import decimal
import errno
import io
import json
import math
import multiprocessing
import os
import stat
import subprocess
import sys
import threading

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

import armine_stream as arm
from armine_stream.errors import ArmineError, InputError, ResourceError, UsageError
from armine_stream.options import Resources
from armine_stream.results.blocks import Blocks
from armine_stream.results.display import Column, text_table
from armine_stream.results.result import Result
from armine_stream.results.saved import open_saved
from armine_stream.runtime.job import start

ABOUT = {"baskets": 10, "min_count": 2, "filters": {"closed": True}, "input": "shop.csv", "layout": "lines"}
AWKWARD = ['a"b', "c\\d", "e,f", "line\nbreak", "\x1b[31m", "\x00", "é日本", "\u2028", "=1+1", "</td>", "007"]


def collect(blocks, render, schema, kind="itemsets", protected=()):
    with start(Resources(threads=2)) as job:
        return Result(
            job, kind, Blocks.of_batches(job, blocks), render, schema, ABOUT, [str(path) for path in protected]
        )._kept()


def itemsets(values, lists, encoded=True, block=2, protected=(), fail=None):
    values = values if isinstance(values, pa.Array) else pa.array(values)
    schema = pa.schema({"items": pa.list_(values.type), "count": pa.int64(), "support": pa.float64()})
    counts = pa.array(range(len(lists), 0, -1), pa.int64())
    compact = pa.table({"codes": pa.array(lists, pa.list_(pa.uint32())), "count": counts})

    def render(batch):
        if fail and batch["count"][-1].as_py() == 1:
            raise fail
        codes = batch["codes"]
        items = pa.DictionaryArray.from_arrays(codes.values, values) if encoded else values.take(codes.values)
        support = pa.array(batch["count"].to_numpy() / 2)
        return pa.record_batch([pa.ListArray.from_arrays(codes.offsets, items), batch["count"], support], schema.names)

    return collect(compact.to_batches(block), render, schema, protected=protected)


def table_result(table, kind="recommendations"):
    return collect(table.to_batches(), lambda batch: batch, table.schema, kind)


def text(result, format):
    out = io.BytesIO()
    result.write(out, format)
    return out.getvalue().decode()


def csv_rows(result):
    return list(csv.DictReader(io.StringIO(text(result, "csv"), newline="")))


@pytest.mark.parametrize("encoded", [True, False])
@pytest.mark.parametrize(
    ("values", "in_json"),
    [
        (AWKWARD, AWKWARD),
        ([-(2**63), 2**63 - 1], [-(2**63), 2**63 - 1]),
        (pa.array([2**64 - 1], pa.uint64()), [2**64 - 1]),
        ([1.0, 0.1, 1e22], [1.0, 0.1, 1e22]),
        (pa.array([0.1], pa.float32()), [0.1]),
        ([False, True], [False, True]),
        ([datetime.date(2020, 1, 2)], ["2020-01-02"]),
        (pa.array([0], pa.timestamp("ms", "UTC")), ["1970-01-01 00:00:00.000Z"]),
        ([decimal.Decimal("1.50")], [1.5]),
        ([b"ok", b"\xff"], ["ok", "\\xff"]),
        (pa.array(["a", "b"], pa.large_string()), ["a", "b"]),
        (["named", None], ["named", None]),
    ],
)
def test_every_format_gives_the_items_back(values, in_json, encoded, tmp_path):
    lists = [[code] for code in range(len(values))] + [list(range(len(values)))]
    result = itemsets(values, lists, encoded)
    wanted = [[in_json[code] for code in codes] for codes in lists]
    rows = [json.loads(line) for line in text(result, "jsonl").splitlines()]
    assert repr([row["items"] for row in rows]) == repr(wanted)
    assert all(isinstance(row["support"], float) for row in rows)
    assert [json.loads(row["items"]) for row in csv_rows(result)] == wanted
    result.write(tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").equals(result.to_arrow())
    assert result.to_arrow().schema == result.schema
    assert repr(result) and result._repr_html_()


def test_floats_round_trip():
    values = [*np.random.default_rng(1).random(50), 3.0, -2.0, 1e-300, 123456789012.0, math.inf, math.nan, None]
    result = table_result(pa.table({"n": range(len(values)), "x": values}))
    assert [json.loads(line)["x"] for line in text(result, "jsonl").splitlines()] == [*values[:-3], None, None, None]
    cells = [row["x"] for row in csv_rows(result)]
    assert [float(cell) for cell in cells[:-3]] == values[:-3]
    assert cells[-7:-5] + cells[-3:] == ["3.0", "-2.0", "inf", "nan", ""]


def test_text_cells_are_not_formulas_and_keys_may_be_compound():
    items = ["=cmd()", "+x", "-2+3", "@a", "\t=1", "-5", 'a,"b"', None]
    keys = [{"shop": 'x"', "day": None}] * 7 + [{"shop": "y", "day": 3}]
    result = table_result(pa.table({"basket": keys, "item": items, "why": [["a"]] * 7 + [None]}))
    rows = csv_rows(result)
    assert [row["item"] for row in rows] == ["'=cmd()", "'+x", "'-2+3", "'@a", "'\t=1", "-5", 'a,"b"', ""]
    assert [json.loads(row["basket"]) for row in rows] == keys
    assert [json.loads(line) for line in text(result, "jsonl").splitlines()] == result.to_arrow().to_pylist()
    assert "y, 3" in repr(result)


def test_fimi_refuses_only_white_space_that_it_would_write():
    assert text(itemsets(["a", "b", "c d"], [[0], [0, 1]]), "fimi") == "a (2)\na b (1)\n"
    with pytest.raises(ArmineError, match="'c d'"):
        text(itemsets(["a", "b", "c d"], [[0], [0, 2]]), "fimi")


def test_an_empty_result_has_its_columns(tmp_path):
    result = itemsets(["a"], [])
    assert (len(result), text(result, "csv"), text(result, "jsonl")) == (0, "items,count,support\n", "")
    result.write(tmp_path / "out.parquet")
    assert open_saved(tmp_path / "out.parquet").schema == result.schema == result.to_arrow().schema
    assert repr(result).startswith("0 itemsets")


def test_a_large_result_keeps_its_order_for_independent_readers(tmp_path):
    names = [f"{code:040}" for code in range(100)]
    lists = np.random.default_rng(0).integers(0, 100, (150_000, 6))
    result = itemsets(names, list(lists), block=40_000)
    one, other = pa.RecordBatchReader.from_stream(result), result.batches()
    assert all(left.equals(right) and left.nbytes < 10 << 20 for left, right in zip(one, other, strict=True))
    whole = result.to_arrow()
    assert whole["items"].combine_chunks().flatten().equals(pa.array(names).take(lists.ravel()))
    assert pl.read_ndjson(text(result, "jsonl").encode()).equals(pl.DataFrame(whole))
    result.write(tmp_path / "out.parquet")
    for source in (result, tmp_path / "out.parquet"):
        saved = open_saved(source)
        assert (saved.kind, saved.about, saved.rows) == ("itemsets", ABOUT, 150_000)
        batches = list(saved.coded(["count", "items"]))
        assert pa.Table.from_batches(saved.batches()).equals(whole)
        assert max(len(batch["items"].flatten()) for batch in batches) <= 1 << 18


def test_other_libraries_see_plain_types(tmp_path):
    result = itemsets(["a", "b"], [[0], [1], [0, 1]])
    result.write(path := tmp_path / "out.parquet")
    wanted = [["a"], ["b"], ["a", "b"]]
    assert [row[0] for row in duckdb.sql("select items from result").fetchall()] == wanted
    assert pl.DataFrame(result)["items"].to_list() == wanted
    assert pl.read_parquet(path).schema["items"] == pl.List(pl.String)
    assert [list(items) for items in pd.read_parquet(path)["items"]] == wanted


def test_saved_files_are_recognised_and_checked(tmp_path):
    path = tmp_path / "out.parquet"
    itemsets(["a", "b"], [[0], [1], [0, 1]]).write(path)
    table = pq.read_table(path)
    newer = json.loads(table.schema.metadata[b"armine-stream"]) | {"format_version": 99}
    for changed, complaint in (
        (table[:2], "changed"),
        (table.drop_columns("count"), "changed"),
        (table.replace_schema_metadata({"armine-stream": json.dumps(newer)}), "upgrade"),
    ):
        pq.write_table(changed, path)
        with pytest.raises(InputError, match=complaint):
            open_saved(path)
    pq.write_table(table.replace_schema_metadata(), path)
    (tmp_path / "text.csv").write_text("a,b\n" * 9)
    for other in (path, tmp_path, tmp_path / "text.csv", tmp_path / "missing", "-", table, [["a"]]):
        assert open_saved(other) is None


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
@pytest.mark.parametrize(
    ("fault", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "full"), ResourceError)]
)
def test_a_failure_keeps_the_earlier_file(tmp_path, name, fault, raised, remote):
    place = (tmp_path / name, None, None)
    if remote:
        place = (name, None, pyarrow.fs.SubTreeFileSystem(str(tmp_path), pyarrow.fs.LocalFileSystem()))
    itemsets(["a"], [[0]]).write(*place)
    earlier = (tmp_path / name).read_bytes()
    with pytest.raises(raised):
        itemsets(["a"], [[0]] * 40, fail=fault).write(*place)
    assert (os.listdir(tmp_path), (tmp_path / name).read_bytes()) == ([name], earlier)


def test_an_input_is_never_replaced(tmp_path):
    (source := tmp_path / "in.csv").write_text("a\n")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    result = itemsets(["a"], [[0]], protected=[source])
    for name in ("in.csv", "soft.csv", "hard.csv"):
        with pytest.raises(UsageError, match="input"):
            result.write(tmp_path / name)
    assert source.read_text() == "a\n"


def test_permissions_links_and_pipes(tmp_path):
    result = itemsets(["a"], [[0]])
    (tmp_path / "usual").touch()
    result.write(out := tmp_path / "out.csv")
    assert out.stat().st_mode == (tmp_path / "usual").stat().st_mode
    out.chmod(0o600)
    (link := tmp_path / "link.jsonl").symlink_to(out)
    result.write(link)
    assert link.is_symlink() and out.read_text().startswith("{") and stat.S_IMODE(out.stat().st_mode) == 0o600
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=result.write, args=(pipe, "parquet"))
    writer.start()
    assert pq.read_table(pa.BufferReader(pipe.read_bytes())).equals(result.to_arrow())
    writer.join()


def test_the_format_must_be_known_and_fit(tmp_path):
    with pytest.raises(UsageError, match="--format"):
        itemsets(["a"], [[0]]).write(tmp_path / "out.docx")
    with pytest.raises(UsageError, match="only for itemsets"):
        table_result(pa.table({"item": ["a"]})).write(tmp_path / "out.fimi")
    with pytest.raises(UsageError, match="only for itemsets, rules and"):
        table_result(pa.table({"item": ["a"]}), "recommendations").write(tmp_path / "out.html")
    assert not os.listdir(tmp_path)


def test_items_stay_text_in_terminals_and_notebooks():
    result = itemsets(AWKWARD, [[code] for code in range(len(AWKWARD))])
    assert all(line.isprintable() for line in repr(result).split("\n"))
    assert repr(result).endswith("... and 1 more")
    assert "&lt;/td&gt;" in result._repr_html_()


def test_labels_stand_beside_their_items():
    result = table_result(pa.table({"items": [[7, 8]], "labels": [["Tea", None]]}), "itemsets")
    assert repr(result) == "1 itemset\nitems\nTea (7), 8"


def test_a_table_fits_its_width():
    columns = [Column("items", ["日本" * 30, "a"]), Column("spare", ["1", "2"], True), Column("n", ["10", "2"], True)]
    assert text_table(columns, 24, ["spare"]) == [
        "items                  n",
        "日本日本日本日本日…   10",
        "a                      2",
        "Not shown: spare",
    ]


def test_writing_never_imports_pandas(tmp_path):
    script = """
import sys, numpy as np, pyarrow as pa
from armine_stream.base.arrays import batch_of, list_array, strings, to_arrow
from armine_stream.options import Resources
from armine_stream.results.blocks import Blocks
from armine_stream.results.result import Result
from armine_stream.results.saved import open_saved
from armine_stream.runtime.job import start
items = pa.DictionaryArray.from_arrays(to_arrow(np.zeros(1, np.uint32)), strings(["a\\x01"]))
batch = batch_of(items=list_array(np.arange(2, dtype=np.uint32), items), count=np.ones(1, int), x=np.ones(1))
schema = batch.schema.set(0, pa.field("items", pa.list_(pa.string())))
about = dict(baskets=1, min_count=1, filters={}, input="", layout="")
with start(Resources()) as job:
    result = Result(job, "itemsets", Blocks.of_batches(job, [batch]), lambda block: block, schema, about, [])._kept()
for name in "csv", "jsonl", "fimi", "html", "parquet":
    result.write("out." + name)
repr(result), result.to_arrow(), list(open_saved("out.parquet").batches())
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("items", [8, 17], ids=["in memory", "on disk"])
def test_forked_workers_read_a_result_at_once(items):
    result = arm.mine([list(range(items))], mincount=1)
    wanted = result.to_arrow()

    def read_often():
        os._exit(not all(pa.Table.from_batches(result.batches()).equals(wanted) for _ in range(20)))

    workers = [multiprocessing.get_context("fork").Process(target=read_often) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(60)
    assert [worker.exitcode for worker in workers] == [0, 0, 0]
