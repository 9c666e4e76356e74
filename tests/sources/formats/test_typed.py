"""Parquet, Arrow and Python objects."""

import contextlib
import datetime as dt
import io
import itertools
import sqlite3
import struct
import sys
from decimal import Decimal

import duckdb
import fsspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
import scipy.sparse

import armine_stream as arm
from armine_stream.errors import ArmineError, InputError
from armine_stream.sources.values import parse_items, restore
from tests.sources.reading import ways_in

BASKETS = [["a", "b"], [], ["b"]]


@pytest.mark.parametrize(
    ("kind", "items"),
    [
        (pa.int8(), [-128, 127]),
        (pa.int32(), [-5, -3]),
        (pa.int32(), [2**31 - 2, 2**31 - 1]),
        (pa.int64(), [-(2**63), 2**63 - 1]),
        (pa.uint64(), [2**64 - 2, 2**64 - 1]),
        (pa.float64(), [0.1, 1e300]),
        (pa.bool_(), [False, True]),
        (pa.binary(), [b" a", b"\xff"]),
        (pa.large_string(), ["007", "7"]),
        (pa.date32(), [dt.date(1999, 1, 2), dt.date(2020, 3, 4)]),
        (pa.timestamp("us", "Europe/Paris"), [dt.datetime(2020, month, 1, tzinfo=dt.UTC) for month in (1, 7)]),
        (pa.decimal128(5, 2), [Decimal("1.50"), Decimal("2.00")]),
    ],
)
def test_items_keep_their_type(read, tmp_path, kind, items):
    lists = pa.array([[*items, None], None, items[:1]] * 20, pa.list_(kind))
    pq.write_table(pa.table({"items": lists}), tmp_path / "in.parquet")
    seen = read(tmp_path / "in.parquet")
    assert (seen.baskets, seen.skipped) == ([items, items[:1]] * 20, {"null lists": 20})


def test_typed_in_items():
    assert [each and each.to_pylist() for each in parse_items([" 7", "x", "0x7", "300"], pa.int8())] == [
        [7],
        *[None] * 3,
    ]
    assert restore(parse_items([str(2**64 - 1)], pa.uint64())[0], pa.uint64()).to_pylist() == [2**64 - 1]
    assert parse_items(["1.0"], pa.float64())[0].to_pylist() == ["1"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: [("a", " b", "b\xa0", ""), set(), None, iter(["b", None])],
        lambda: pa.array(BASKETS, pa.large_list(pa.string())),
        lambda: pa.array(BASKETS, pa.list_view(pa.string())),
        lambda: pa.array([["z"], *BASKETS], pa.list_(pa.dictionary(pa.int8(), pa.string())))[1:],
        lambda: pd.Series([*BASKETS, np.nan]),
        lambda: pd.DataFrame({"items": BASKETS}, index=[5, 3, 9]),
        lambda: pd.DataFrame({"a": [1, 0, 0], "b": [1.0, np.nan, 1.0]}, index=pd.Index([7, 8, 9], name="order")),
        lambda: pd.DataFrame({"a": [True, False, False], "b": [True, False, True]}).astype("Sparse[bool]"),
        lambda: pl.DataFrame({"items": BASKETS}),
        lambda: pl.DataFrame({"items": BASKETS}, schema={"items": pl.List(pl.Categorical)}),
        lambda: pl.Series(BASKETS),
        lambda: pd.read_csv(io.StringIO("a,b\n1,1\n0,\n0,1\n"), chunksize=1),
        lambda: [pa.record_batch({"items": BASKETS[:1]}), pl.DataFrame({"items": BASKETS[1:]})],
        lambda: pl.LazyFrame({"items": BASKETS}),
        lambda: [tuple(BASKETS[0]), *BASKETS[1:]],
        lambda: duckdb.sql("select unnest([['a', 'b'], [], ['b']]) as items"),
    ],
)
@pytest.mark.parametrize("chunk", [2, 1 << 18])
def test_python_objects(read, make, chunk):
    assert read(make(), budget={"chunk": chunk}, scans=1).baskets == BASKETS


@pytest.mark.parametrize("form", ["csr_array", "csc_matrix", "coo_array", "lil_matrix", "dok_array", "dia_array"])
def test_a_sparse_matrix_is_one_hot(read, form):
    matrix = getattr(scipy.sparse, form)([[1, 2, 0], [0, 0, 0], [-1, 1, 1]])
    seen = read(matrix, budget={"chunk": 2})
    assert (seen.baskets, list(seen.skipped.values())) == ([["1", "2"], [], ["2", "3"]], [1])
    assert read(matrix, layout="onehot", ignore=2).baskets == [["1"], [], ["3"]]
    with pytest.raises(InputError, match="drop --layout"):
        read(matrix, layout="baskets")


@pytest.mark.parametrize("table", [1 << 12, 1 << 24])
@pytest.mark.parametrize("form", ["array", "bool", "float", "sparse", "parquet"])
def test_wide_one_hot_tables(read, tmp_path, form, table):
    cells = np.random.default_rng(0).random((90, 700)) < np.linspace(0.02, 0, 90)[:, None]
    frame = pd.DataFrame(cells, columns=range(1, 701), index=pd.Index(range(100, 190), name="order"))
    frame.assign(note="x").rename(columns=str).to_parquet(tmp_path / "parquet", row_group_size=40)
    forms = {"bool": frame, "float": frame.astype(float).where(cells), "sparse": frame.astype("Sparse[bool]")}
    given = forms[form].assign(note="x") if form in forms else cells if form == "array" else tmp_path / form
    seen = read(
        given, ignore=[] if form == "array" else "note", budget={"chunk": 500, "table": table}, keyed=True, scans=1
    )
    assert seen.baskets == [sorted(str(place + 1) for place in np.flatnonzero(row)) for row in cells]
    assert seen.keys == list(range(90))


def test_a_wide_frame_under_other_options(read):
    frame = pd.DataFrame(np.arange(120).reshape(3, 40) % 7, index=pd.Index([5, 6, 6], name="order")).add_prefix("c")
    assert read(frame, basket="order", item="c1", where="c0 < 5").unordered == [[1], [4]]
    assert "c39=4" in read(frame, layout="table", where="c0 = 0").baskets[0]


def test_a_sparse_matrix_is_never_made_dense(read):
    matrix = scipy.sparse.coo_array(([True, True], ([0, 99_999], [0, 10**9 - 1])), shape=(10**5, 10**9))
    assert list(filter(None, read(matrix).baskets)) == [["1"], [str(10**9)]]


@pytest.mark.parametrize("form", ["lists", "generator", "parquet", "jsonl"])
def test_lists_of_marks_are_ambiguous(read, tmp_path, form):
    marks = [[1, 1, 0], [1, 0, 1]]
    pq.write_table(pa.table({"items": marks}), tmp_path / "parquet")
    (tmp_path / "jsonl").write_text("\n".join(map(str, marks)))

    def given():
        return {"lists": marks, "generator": iter(marks)}.get(form, tmp_path / form)

    with pytest.raises(InputError) as refusal:
        read(given())
    found = [read(given(), **way).unordered for way in ways_in(refusal.value)]
    assert found == [[["1", "2"], ["1", "3"]], [[0, 1], [0, 1]]]


def test_frames_of_sets_or_of_padded_integers_are_baskets(read):
    assert read(pd.DataFrame({"id": [1, 2], "bought": [{"a", "b"}, frozenset("b")]})).unordered == [["a", "b"], ["b"]]
    assert read(pd.DataFrame([[1, 2, 3], [1, 2, None]])).unordered == [[1, 2], [1, 2, 3]]
    assert read(pd.DataFrame([["a", "b"], ["a", None]])).unordered == [["a"], ["a", "b"]]
    assert read(np.array([[5, 6], [6, np.nan]])).unordered == [[5, 6], [6]]


@pytest.mark.parametrize("options", [{"basket": "bill", "item": "sku"}, {"layout": "table"}], ids=str)
def test_chunks_from_sqlite_are_fetched_on_the_callers_thread(options):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        pd.DataFrame({"bill": range(1000), "sku": "a"}).to_sql("sales", database, index=False)
        chunks = pd.read_sql("select * from sales", database, chunksize=50)
        assert arm.mine(chunks, mincount=1000, **options).stats["baskets"] == 1000


def test_arrow_streams_end_to_end(read_text):
    def stream(table):
        with pa.ipc.new_stream(out := io.BytesIO(), table.schema) as writer:
            writer.write_table(table)
        return out.getvalue()

    first = stream(pa.table({"items": [["abc", "defgh"], ["ijklmno"]]}))
    assert len(read_text(first + stream(pa.table({"items": [["b"]]})), "in.arrows").baskets) == 3
    with pytest.raises(InputError, match="different columns"):
        read_text(first + stream(pa.table({"items": [[1]]})), "in.arrows")
    with pytest.raises(InputError, match="undamaged"):
        read_text(first.replace(struct.pack("<4i", 0, 3, 8, 15), struct.pack("<4i", 0, 3, 2**30, 15)), "in.arrows")


def test_an_ipc_file_from_polars_through_a_pipe(read, monkeypatch):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(pl.DataFrame({"i": BASKETS}).write_ipc(None).getvalue()))
    )
    assert read("-").baskets == BASKETS


def test_long_json_keys_stay_apart_or_are_refused(read_text):
    def lines(first):
        return "".join(f'{{"order": {first + row}, "sku": "a"}}\n' for row in range(3))

    assert len(read_text(lines(2**64 - 9), "in.jsonl", basket="order", item="sku").baskets) == 3
    with pytest.raises(InputError, match=r"line 1 .*'order'.*64 bits"):
        read_text(lines(2**64), "in.jsonl", basket="order", item="sku")


def test_a_generator_may_reuse_its_list(read):
    def baskets():
        basket = [0]
        for basket[0] in range(50):
            yield basket

    assert read(baskets()).unordered == [[number] for number in range(50)]


def test_typed_tables(read):
    frame = pd.DataFrame({"n": [1, 2], "x": [0.5, np.nan], "c": pd.Categorical(["u", None]), "b": [True, False]})
    assert read(frame, layout="table").unordered == [["b=false", "n=2"], ["b=true", "c=u", "n=1", "x=0.5"]]
    frame = pd.DataFrame({0: [85, "85A", None], 1: pd.cut([1, 5, 5], [0, 2, 9])})
    assert read(frame, layout="table").unordered == [["0=85", "1=(0, 2]"], ["0=85A", "1=(2, 9]"], ["1=(2, 9]"]]
    assert frame[0][0] == 85 and list(frame) == [0, 1]
    assert read(np.array([[1, 0], [1, 1]])).baskets == [["1"], ["1", "2"]]
    assert read(np.array([[5, 6], [7, 5]]), layout="baskets").baskets == [[5, 6], [5, 7]]


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ([[1], ["a"]], "one type"),
        ([[1, "a"]], "all text"),
        ([[2**70]], "64-bit"),
        ([[[1]]], "cannot be items"),
        (iter(["a b"]), "not a str"),
        ([{"a": 0}], "not a dict"),
        ([pd.DataFrame({"a": [1]}), pd.DataFrame({"a": ["01"]})], "part 2 .*column 'a' was int64"),
        ([pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})], "part 2 .*it has 'b'"),
        ([["a"], pd.DataFrame({"a": [1]})], "not a DataFrame"),
        ({"a": [1]}, "cannot read baskets"),
        (pa.table({"a": [[1]], "b": [[2]]}), "--column a"),
        (pa.table({"order": [1, 1], "sku": [5, 6]}), "--basket order --item sku"),
    ],
)
def test_refused_objects(read, data, said):
    with pytest.raises(ArmineError, match=said):
        read(data)


@pytest.mark.parametrize(
    ("coded", "options"),
    [
        (False, {"row_group_size": 20000}),
        (True, {"row_group_size": 7000}),
        (False, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
        (False, {"dictionary_pagesize_limit": 64}),
    ],
)
def test_parquet_encodings(read, tmp_path, options, coded):
    baskets = [[f"a{row // 1000}", f"b{row % 5}"] for row in range(45000)]
    kind = pa.dictionary(pa.int32(), pa.string()) if coded else pa.string()
    pq.write_table(pa.table({"items": pa.array(baskets, pa.list_(kind))}), tmp_path / "in.parquet", **options)
    assert read(tmp_path / "in.parquet").baskets == baskets


@pytest.mark.parametrize("rows", [20, 10**6])
def test_parquet_data_is_read_once_and_in_order(read, tmp_path, rows):
    baskets = np.random.default_rng(0).integers(0, 10**6, (20000, 4)).tolist()
    pq.write_table(pa.table({"items": baskets}), tmp_path / "in.parquet", row_group_size=rows)
    reads = []

    class Logged(io.FileIO):
        def read(self, size=-1):
            reads.append((self.tell(), self.tell() + size))
            return super().read(size)

    class Handler(pa.fs.FSSpecHandler):
        def open_input_file(self, path):
            return pa.PythonFile(Logged(path), "r")

    seen = read(tmp_path / "in.parquet", filesystem=pa.fs.PyFileSystem(Handler(fsspec.filesystem("file"))))
    data = [span for span in reads if span[1] < (tmp_path / "in.parquet").stat().st_size - 8]
    assert all(before[1] <= after[0] for before, after in itertools.pairwise(data))
    assert sum(end - start for start, end in data) == seen.totals["source_bytes_read"]


def test_broken_parquet(read, read_text, tmp_path):
    table = pa.table({"items": [[number, 1] for number in range(5000)]})
    pq.write_table(table, tmp_path / "whole")
    whole = (tmp_path / "whole").read_bytes()
    cases = {whole[:-100]: "truncated", whole[:4] + bytes(200) + whole[204:]: "undamaged", b"1 2\n": "not a Parquet"}
    for content, said in cases.items():
        with pytest.raises(InputError, match=said):
            read_text(content, "in.parquet")
    pq.write_table(table.replace_schema_metadata({"armine-stream": "{}"}), tmp_path / "saved")
    with pytest.raises(InputError, match=r"saved result.*`rules`"):
        read(tmp_path / "saved")


def test_a_giant_basket_is_refused_unless_skipped(read):
    table = pa.table({"items": pa.ListArray.from_arrays([0, 1, 1_000_002], np.arange(1_000_002))})
    with pytest.raises(InputError, match="--max-basket"):
        read(table)
    assert read(table, max_basket=5).baskets == [[0]]
