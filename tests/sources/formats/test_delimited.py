"""Text as people have it: read rightly, or refused with the cause."""

import gzip
import io
import os
import pickle
import sys
import threading

import pytest

from armine_stream.errors import InputError
from armine_stream.options import Reading, Resources
from armine_stream.runtime.job import start
from armine_stream.runtime.workers import Threads
from armine_stream.sources.opening import open_source

LONG = {"basket": "order", "item": "sku"}
TWO = [["a", "b"], ["a", "c"]]
CLEAN = "order,sku\n1,a\n2,a\n1,b\n2,c\n"


@pytest.mark.parametrize("chunk", [2, 1 << 18])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN + "\x1a",
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", "\xa0 , "),
        CLEAN.replace("\n", ",,\n,\xa0,\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Sales by order and sku, May\n\n" + CLEAN,
        " Order ,SKU\n" + CLEAN[10:],
        'order,sku,note\n"1" , "a","x\n""y"",z"\n2,a,5" nail\n1,b\n2,c,\n',
        "order,sku\n1,a\n2,a\n\ufefforder,sku\n1,b\n2,c\n",
        '"order" "sku"\n"r1" 1 "a"\n"r2" 2 "a"\n"r3" 1 "b"\n"r4" 2 "c"\n',
        "order\tsku\n1\t1\ta\n2\t2\ta\n3\t1\tb\n4\t2\tc\n",
        "order,sku,,\n1,a,,one id is one basket\n2,a,,\n1,b,,\n2,c,,\n",
        "# exported on Monday\n" + CLEAN,
        ",order,sku\n0,1,a\n1,2,a\n2,1,b\n3,2,c\n",
    ],
)
def test_ordinary_long_tables(read_text, text, chunk):
    assert read_text(text, budget={"chunk": chunk}, **LONG).unordered == TWO


@pytest.mark.parametrize(
    ("name", "text", "options", "wanted"),
    [
        ("in.txt", "1 2 3\n\n 3\t007 \n", {}, [["1", "2", "3"], ["007", "3"]]),
        ("in.dat", "1 2\n3\xa04", {}, [["1", "2"], ["3", "4"]]),
        ("in.txt", "red  green\ngreen\n", {"sep": "space"}, [["green", "red"], ["green"]]),
        ("in.csv", "a,b,,\n,,,\nb,,,\nNA,?,\x01,a\n", {}, [["a", "b"], ["b"], ["\x01", "?", "NA", "a"]]),
        ("in.csv", "a,b\nb,a,[x]\na\nb\n", {}, [["a", "b"], ["[x]", "a", "b"], ["a"], ["b"]]),
        ("in.csv", "x,y\na,b\na\n", {"header": True}, [["a", "b"], ["a"]]),
        ("in.csv", "1,a,b\n2\n", {"layout": "baskets", "ignore": "1"}, [["a", "b"], []]),
        ("in.csv", ",0,1\n0,a,b\n1,a,\n", {"layout": "baskets", "header": True}, [["a", "b"], ["a"]]),
        ("in.csv", ",a,b\n0,True,False\n1,FALSE,false\n", {}, [["a"], []]),
        ("in.csv", "Title\na;b\n1;1\n0;\n", {}, [["a", "b"], []]),
        ("in.csv", "id,a,b\n1,2.5,0.0\n2,-1,NaN\n", {"layout": "onehot", "ignore": "id"}, [["a"], []]),
        ("in.csv", "a,b\n'1',\"'0'\"\n✓,-\nX,?\n", {"layout": "onehot"}, [["a"]] * 3),
        ("in.csv", "7,8.0\n8,\n", {"layout": "baskets"}, [["7", "8"], ["8"]]),
        ("in.csv", "7,7.0\n7.0,\n", {"layout": "baskets"}, [["7", "7.0"], ["7.0"]]),
        ("in.csv", "notes\na,b\nb\n", {"skip": 1}, [["a", "b"], ["b"]]),
        ("in.csv", "a,NA,NA\nb,a,c\n", {"layout": "baskets", "null": "NA"}, [["a"], ["a", "b", "c"]]),
        ("in.csv", "a,NA,NA\nb,a,c\n", {"layout": "baskets", "null": ""}, [["NA", "a"], ["a", "b", "c"]]),
        ("in.csv", "id,items\n1,['a' 'b']\n2,set()\n3,\"('c',)\"\n", {}, [["a", "b"], [], ["c"]]),
        ("in.csv", 'id,items\n1,[ 1 20]\n2,"[np.int64(3), np.int64(4)]"\n', {}, [["1", "20"], ["3", "4"]]),
        ("in.csv", 'id,items\n1,"c(""a"", NA)"\n2,b c\n3,character(0)\n', {}, [["a"], ["b c"], []]),
        ("in.csv", "items\n[1,2]\n[3]\n", {}, [["1", "2"], ["3"]]),
        ("in.csv", "x,y\n1,?\n,1\n", {"layout": "table"}, [["x=1", "y=?"], ["y=1"]]),
        ("in.csv", "p,q\n", {"layout": "table", "no_header": True}, [["1=p", "2=q"]]),
        ("in.csv", "1,a\n1,b\n", {"basket": 1, "item": 2, "no_header": True}, [["a", "b"]]),
        ("in.csv", "id,items\n1,\"['a', 'b']\"\n2,[]\n3,\n", {}, [["a", "b"], []]),
        ("in.csv", "items\na,b\nc\n", {"column": "items", "item_sep": ","}, [["a", "b"], ["c"]]),
        ("in.csv", '"a,b"\n"c"\n', {"column": "1", "no_header": True, "item_sep": ","}, [["a", "b"], ["c"]]),
        ("in.txt", "{whole milk,tea}\n{}\n", {}, [["tea", "whole milk"], []]),
        ("in.jsonl", '["a",null," b"]\nnull\nnull\n[]\n["null"]', {}, [["a", "b"], [], ["null"]]),
        ("in.jsonl", "[10, 9]\n[-1]\n", {}, [[9, 10], [-1]]),
        ("in.jsonl", '{"id":1,"i":["2020-01-01"]}\n\n{"id":2}\n', {}, [["2020-01-01"]]),
        ("in.csv", "é,b\né\n".encode("utf-16"), {"encoding": "utf-16"}, [["b", "é"], ["é"]]),
    ],
)
def test_layouts(read_text, name, text, options, wanted):
    assert read_text(text, name, **options).baskets == wanted


GAPPY = "".join(f"{row // 3},s{row % 7},{'gift' * (row % 2)}\n" for row in range(60))


@pytest.mark.parametrize(
    ("name", "text", "options", "said"),
    [
        ("in.csv", "", {}, "empty"),
        ("in.csv", "\n \n", {}, "empty"),
        ("in.csv", CLEAN, {}, "--basket order --item sku"),
        ("in.csv", "order,sku,note\n" + GAPPY, {}, "--basket"),
        ("in.csv", GAPPY, {}, "--basket"),
        ("in.txt", "".join(f"{row // 3} {row + 100}\n" for row in range(60)) + "20\n", {}, "--basket"),
        ("in.csv", "1,a,b\n2,a\n3,b,c,d\n4,a\n", {}, "--ignore"),
        ("in.csv", "item1,item2,item3\na,b\na\nb,c,d\n", {}, "--header"),
        ("in.csv", "item1,item2,item3\n" + "a,b\na\nb,c,d\n" * 20 + "item1,item2,item3\n", {}, "--header"),
        ("in.csv", "order,sku,tags\n1,a,[]\n", {}, "--column tags"),
        ("in.csv", "a,b\nc\n", {"item_sep": ","}, "needs --column"),
        ("in.csv", "1,0\n0,1\n1,1\n", {}, "--no-header"),
        ("in.csv", "a,b;c\nd;a,b,e\nb;a;c\n", {}, "--sep"),
        ("in.txt", "whole milk\ntea\n", {"layout": "baskets"}, "--sep space"),
        ("in.csv", "id,a,b\n1,0,1\n2,1,1\n", {}, "--ignore id"),
        ("in.csv", "id,a,b\n1,0,1\n2,1,1\n", {"layout": "onehot"}, "--ignore id"),
        ("in.csv", "a,b\n0,1\n1,maybe\n", {"layout": "onehot"}, "line 3 .*'maybe'.*'b'"),
        ("in.csv", "a,a\n0,1\n", {"layout": "onehot"}, "several columns named 'a'"),
        ("in.csv", CLEAN, {"basket": "order", "item": "skus"}, "'order', 'sku'"),
        ("in.csv", CLEAN + '3,"x\ny"\n3,nuts, salted\n', LONG, "line 8 "),
        ("in.csv", CLEAN + '3,"b\n4,c\n', LONG, "line 6 .*quote"),
        ("in.csv", CLEAN + '3,"b\n4,"c"\n', LONG, "line 6 .*quote"),
        ("in.csv", (CLEAN + "3,é\n").encode("latin-1"), LONG, "line 6 .*--encoding"),
        ("in.dat", b"1 2\r\n" * 40000 + b"\xe9\n", {}, "line 40001 .*--encoding"),
        ("in.csv", CLEAN.encode("utf-16"), LONG, "--encoding"),
        ("in.csv", CLEAN.encode("utf-16-le"), LONG, "--encoding utf-16"),
        ("in.csv", 'id,items\n1,"a,b"\n', {"column": "items"}, "--item-sep"),
        ("in.csv", "id,items\n1,['a' b]\n", {}, "line 2 "),
        ("in.csv", "id,items\n1,[1 2 ... 9]\n", {}, "cut short"),
        ("in.csv", 'id,items\n1,"c(1, 5)"\n2,1:3\n', {}, "line 3 .*'1:3'"),
        ("in.json", '[["a"],["b"]]', {}, "flat list"),
        ("in.jsonl", '{"i":[1]}\n{"i":[2}\n', {}, "line 2 "),
        ("in.txt", "1 2 -1 3 -1 -2\n", {}, "sequence"),
        ("in.txt", "1 2:9:4 5\n", {"sep": "space"}, "utility"),
        ("in.jsonl", '[\n  [\n    "a",\n    "b"\n  ]\n]\n', {}, "one JSON document"),
        ("in.arff", "% c\n@RELATION x\n@data\n", {}, "ARFF"),
        ("in.xlsx", b"PK\x03\x04", {}, "xlsx"),
        ("in.dat.gz", gzip.compress(b"1 2\n" * 1000, mtime=0)[:-12], {}, "in.dat.gz"),
        ("in.dat", b"1 " * (5 << 20), {}, "line 1 .*longer"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_refusals(read_text, name, text, options, said):
    with pytest.raises(InputError, match=said):
        read_text(text, name, **options)


def test_spmf_names_become_labels_however_many(read_text):
    names = "".join(f"@ITEM={code}=name={code}\n" for code in range(9000))
    seen = read_text(f"@CONVERTED_FROM_TEXT\n{names}1 2\n8999 9000 1\n", "in.txt")
    assert seen.baskets == [["1", "2"], ["1", "8999", "9000"]]
    assert seen.labels == {"1": "name=1", "2": "name=2", "8999": "name=8999", "9000": None}


def test_rows_are_numbered_with_the_skipped_ones(read_text):
    seen = read_text("1 2\n\n1 2 3 3\n4 4 4\n", "in.dat", keyed=True, scans=1, max_basket=2, budget={"chunk": 2})
    assert (seen.keys, seen.skipped) == ([0, 3], {"blank lines": 1, "baskets over --max-basket": 1})


def test_standard_input_is_read_once(read, monkeypatch):
    data = gzip.compress(b"1 2\n\n3\n" * 30000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    seen = read("-")
    assert seen.unordered == [["1", "2"]] * 30000 + [["3"]] * 30000
    assert (seen.skipped, seen.totals["source_bytes_read"]) == ({"blank lines": 30000}, len(data))


def test_a_named_pipe(read, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=[CLEAN], daemon=True).start()
    assert read(tmp_path / "pipe", **LONG).unordered == TWO


def test_a_cluster_gets_byte_ranges_that_cover_each_line_once(tmp_path):
    (tmp_path / "in.dat").write_text("".join(f"{row} {row % 7}\r\n" for row in range(900000)))
    with start(Resources(threads=1)) as job:
        job.workers = Threads(4)
        source = open_source(job, tmp_path / "in.dat", Reading())
        splits, convert = pickle.loads(pickle.dumps((source.splits, source.convert)))
        lengths = [convert(piece()).baskets.lengths for split in splits for piece in split.pieces()]
    assert len(splits) > 1 and sum(map(len, lengths)) == 900000 and all((each == 2).all() for each in lengths)


@pytest.mark.parametrize(
    ("absent", "present"), [("0", "1"), ("False", "True"), ("", "y"), ("0.0", "0.01"), ("0", "10")]
)
def test_one_hot_cells_beside_the_usual_one(read_text, absent, present):
    lines = ["a,b,id,c", f"{absent},{absent},7,{present}", f"{present},no,8,00", f"{absent},{present},9"]
    seen = read_text("\n".join(lines), layout="onehot", ignore="id")
    assert seen.baskets == [["c"], ["a"], ["b"]]
    with pytest.raises(InputError, match=r"line 5 .* 'maybe' in column 'c'"):
        read_text("\n".join([*lines, f"{absent},{absent},1,maybe"]), layout="onehot", ignore="id")


def test_a_headless_long_table_with_gaps_is_not_taken_for_baskets(read_text):
    rows = (f"{['Spain', 'Italy'][row // 4 % 2]},{1000 + row // 4},s{row % 7},{row % 3 or ''}" for row in range(200))
    with pytest.raises(InputError, match="cannot tell how"):
        read_text("\n".join(rows))


def test_a_column_of_totals_is_not_taken_for_an_item(read_text):
    with pytest.raises(InputError, match="--ignore All"):
        read_text(",a,b,All\n7,1,1,2\n8,1,0,1\nAll,2,1,3\n", layout="onehot")
    assert read_text(",a,b,All\n7,1,1,2\n8,1,0,1\nAll,2,1,3\n", layout="onehot", ignore="All").baskets == [
        ["a", "b"],
        ["a"],
    ]
    assert read_text("a,Total\n1,1\n0,0\n").baskets == [["Total", "a"], []]


def test_bare_items_may_hold_parentheses(read_text):
    assert read_text('id,items\n1,"{a,b (c)}"\n').baskets == [["a", "b (c)"]]


def test_quoted_lines_are_offered_as_a_column_with_no_header(read_text):
    with pytest.raises(InputError, match="--column 1 --item-sep , --no-header"):
        read_text('"a,b"\n"a,c"\n"b,c"\n')


def test_baskets_may_start_with_attributes(read_text):
    rows = (",".join([f"shop {'ab'[row % 2]}", ["am", "pm"][row % 3 > 0], *"vwxyz"[: row % 6]]) for row in range(200))
    assert len(read_text("\n".join(["shop a,am,x", *rows]) + "\nx,shop a").baskets) == 202
