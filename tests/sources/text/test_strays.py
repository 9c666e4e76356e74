"""Lines of a table that are no records are skipped and counted, and records that only look so are kept."""

import pandas as pd
import pytest

import armine_stream as arm
from armine_stream.runtime.budget import Budget
from tests.support import within

LONG = {"basket": "order", "item": "sku"}
TWO = [["a", "b"], ["a", "c"]]
ORDERS = "order,sku,price\n1,a,2.50\n2,a,2.50\n1,b,10.00\n2,c,0.99\n"
CELLS = {"column": "items", "item_sep": ";"}


@pytest.mark.parametrize("chunk", [2, 1 << 18])
@pytest.mark.parametrize(
    ("text", "options", "skipped"),
    [
        (ORDERS + "Total,,15.99\n", LONG, {"rows of totals": 1}),
        (ORDERS.replace("1,b", "Subtotal,2,5.00\n1,b") + " GRAND TOTAL: ,4,15.99", LONG, {"rows of totals": 2}),
        ("items,amount\na;b,60\na;c,70\nTotal,130\n", CELLS, {"rows of totals": 1}),
        (ORDERS.replace("1,a", "-,,$\n1,a"), LONG, {"rows of units or dashes": 1}),
        (ORDERS.replace("1,a", "#,-,(EUR)\n1,a"), LONG, {"rows of units or dashes": 1}),
        (ORDERS.replace("1,a", "-----,---,-----\n1,a"), LONG, {"rows of units or dashes": 1}),
        (ORDERS + "(4 rows affected)\n", LONG, {"rows of totals": 1}),
        (
            ORDERS + "\n(4 row(s) affected)\n\nCompletion time: 2026-01-01\n",
            LONG,
            {"rows of totals": 2, "blank lines": 2},
        ),
        ("a,b\na,c\n(2 rows)\n", {"layout": "baskets"}, {"rows of totals": 1}),
        (ORDERS.replace("1,b", "2 Total,,2.50\n1,b") + "Gesamtergebnis,,15.99", LONG, {"rows of totals": 2}),
        (ORDERS.replace(",", " | ").replace("1 | a", "---+---+---\n1 | a"), LONG, {"rows of units or dashes": 1}),
        ("|order|sku|\n|---:|:---|\n|1|a|\n|1|b|\n|2|a|\n|2|c|\n", LONG, {"rows of units or dashes": 1}),
        (ORDERS + "Total,,EUR 15.99\n", LONG, {"rows of totals": 1}),
        ("who,a,b,c\nAnn,1,1,0\nBo,1,0,1\nTotal,2,1,1\n", {"layout": "onehot", "ignore": "who"}, {"rows of totals": 1}),
        (f"\n```csv\n{ORDERS}```\n", LONG, {"code fences": 1}),
        ("```\na,b\na,c\n```\n", {"layout": "baskets"}, {"code fences": 2}),
        ('```json\n["a", "b"]\n["a", "c"]\n```\n', {}, {"code fences": 2}),
        ('["a", "b"]\n null \n["a", "c"]\n', {}, {"null lists": 1}),
    ],
)
def test_lines_that_are_no_records(read_text, text, options, skipped, chunk):
    seen = read_text(text, budget={"chunk": chunk}, **options)
    assert (seen.unordered, seen.skipped) == (TWO, skipped)


@pytest.mark.parametrize(
    "text",
    [
        "brand,price\nShell,12\nEsso,15\nTotal,14\n",
        "brand,price\nTotal,12\nEsso,15\nShell,11\nTotal,25\n",
        "brand,price\nShell,8.50\nEsso,9.20\nTotal,99.10\nBP,7.00\n",
        "name,age,score\nLee,30,5\nKim,22,3\nSum,,4\n",
        "word,page\n1,1\n2,1\ntotal,900\nsum,901\nzero,901\n",
        "a,b\n-,-\n1,2\n3,4\n5,6\n",
        "size,pairs\nM,\n38,2\n40,4\n42,6\n",
        "size,price\n?,NA\n1,2\n3,4\n5,6\n",
        "unit,price\nkg,-\nkg,2\ng,4\nl,6\n",
    ],
)
def test_records_that_only_look_stray(read_text, text):
    seen = read_text(text, layout="table")
    assert (len(seen.baskets), seen.skipped) == (text.count("\n") - 1, {})


@pytest.mark.parametrize("chunk", [2, 1 << 18])
@pytest.mark.parametrize(
    "text",
    [
        "station,order,sku\nQ8,1,a\nQ8,1,b\nTotal,2,a\nTotal,2,c\n",
        "brand,order,sku\n,1,a\n,1,b\nTotal,2,a\n,2,c\n",
        "brand,order,sku\n7,1,a\n8,1,b\nSum,2,a\nTotal,2,c\n",
        "order,sku\n1,a\n1,b\nTotal,a\nTotal,c\n",
        "brand,order,sku\nQ8,1,a\nQ8,1,b\nQ8,2,a\nAll,2,c\n",
    ],
)
def test_a_sale_is_never_dropped_for_a_word_in_its_row(read_text, text, chunk):
    seen = read_text(text, budget={"chunk": chunk}, **LONG)
    assert (seen.unordered, seen.skipped) == (TWO, {})


@pytest.mark.parametrize(("last", "baskets"), [("1,234.50", 4000), ("1,234.60", 4001)])
def test_totals_are_summed_over_all_the_blocks(tmp_path, last, baskets):
    rows = "".join(f"a;b,{price}\n" for price in ["0.25"] * 3999 + ["234.75"])
    (tmp_path / "in.csv").write_text(f'items,price\n{rows}Total,"{last}"\n')
    with within(Budget(2, 1 << 24, 1 << 24, 100)):
        assert arm.mine(tmp_path / "in.csv", mincount=1, **CELLS).stats["baskets"] == baskets


def test_a_product_called_all_is_kept_though_its_key_adds_up(read_text):
    assert read_text("sku,order\nTide,1\nGain,1\nAll,2\n", **LONG).unordered == [["All"], ["Gain", "Tide"]]


@pytest.mark.parametrize("last", [",Total,3,2,2.33", ",,3,2,", "Total,,3,2,2.33"])
def test_the_sums_below_a_one_hot_table(read_text, last):
    text = f"id,name,a,b,price\n1,Ann,1,0,2.00\n2,Bo,1,1,3.00\n3,Cy,1,1,2.00\n{last}\n"
    seen = read_text(text, layout="onehot", ignore=["id", "name", "price"])
    assert (len(seen.baskets), seen.skipped) == (3, {"rows of totals": 1})


def test_the_margins_of_a_crosstab(read):
    table = pd.crosstab(pd.Series([1, 1, 2, 2], name="order"), pd.Series(list("abac")), margins=True)
    seen = read(table, layout="onehot", ignore="All")
    assert (seen.unordered, seen.skipped) == (TWO, {"rows of totals": 1})


def test_a_word_that_once_was_data_stays_data(read_text):
    seen = read_text("brand,litres\nTotal,9\nQ8,1\nQ8,1\nTotal,11\n", layout="table")
    assert (len(seen.baskets), seen.skipped) == (4, {})


def test_a_line_like_the_header_is_kept_if_its_cells_are_items(read_text):
    assert len(read_text("a,b\na,\na,b\n,b\n", layout="baskets", header=True).baskets) == 3
    assert len(read_text("x,y\na,\nx,y\n,b\n", layout="baskets", header=True).baskets) == 2


@pytest.mark.parametrize(
    ("name", "text", "options", "wanted"),
    [
        ("in.txt", "# made by hand\na b\n#tag a\n# the end\n", {"sep": "space"}, [["#tag", "a"], ["a", "b"]]),
        ("in.dat", "%first\n1 2\n#2 3\n2\n", {}, [["1", "2"], ["2"]]),
    ],
)
def test_comments(read_text, name, text, options, wanted):
    seen = read_text(text, name, layout="baskets", **options)
    assert (seen.unordered, seen.skipped) == (wanted, {"comments": 2})


def test_all_is_a_value_until_the_last_line(read_text):
    seen = read_text("size,order,sku\n38,1,a\nALL,1,b\n40,2,a\nAll,2,c\n", **LONG)
    assert (seen.unordered, seen.skipped) == (TWO, {})
