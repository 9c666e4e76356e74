"""--where, --exclude, --max-basket, --label, and regrouping long tables."""

import datetime as dt

import numpy as np
import pyarrow as pa
import pytest

from armine_stream.errors import ArmineError

SALES = """order,sku,qty,least,Unit Price,day,uk,note,big,paid
1,a,10,9,"1,5",2020-01-05,05/01/2020,,9007199254740993,true
1,b,9,10,"0,5",2020-1-20,20/01/2020,gift,9007199254740992,false
2,007,-1,0,2,2020-02-01 10:00,01/02/2020,it's,1,true
"""
LONG = {"basket": "order", "item": "sku"}


@pytest.mark.parametrize(
    ("where", "options", "wanted"),
    [
        ("qty > 9", {}, [["a"]]),
        ("qty > '9'", {}, [["a"]]),
        ("QTY > least", {}, [["a"]]),
        ("qty * 2 between 1 and 19 or qty in (-1, 1e3)", {}, [["007"], ["b"]]),
        ("coalesce(qty, 0) < 0 and qty like '-%'", {}, [["007"]]),
        ("sku = '007'", {}, [["007"]]),
        ("try_cast(sku as int) = 7", {}, [["007"]]),
        ('"Unit Price" >= 1.5', {"decimal": ","}, [["007"], ["a"]]),
        ('try_cast("Unit Price" as double) = 0.5', {"decimal": ","}, [["b"]]),
        ("cast(big as bigint) % 2 = 1", {}, [["007"], ["a"]]),
        ("day < '2020-01-21'", {}, [["a", "b"]]),
        ("month(day) = 2 and day < current_date", {}, [["007"]]),
        ("day + interval 1 day = date '2020-01-06'", {}, [["a"]]),
        ("uk >= '2020-01-20'", {"date_format": "%d/%m/%Y"}, [["007"], ["b"]]),
        ("note is null", {}, [["a"]]),
        ("note = ''", {}, [["a"]]),
        ("note = 'it''s' -- a comment", {}, [["007"]]),
        ("big = 9007199254740993", {}, [["a"]]),
        ('not paid and "order" = 1', {}, [["b"]]),
        ("case when paid then qty else least end = 10", {}, [["a", "b"]]),
        ("false", {}, []),
    ],
)
def test_where(read_text, where, options, wanted):
    assert read_text(SALES, where=where, **LONG, **options).unordered == wanted


@pytest.mark.parametrize(
    ("where", "said"),
    [
        ('"Unit Price" > 1', "line 2 .*'1,5'.*--decimal"),
        ("uk > '2020-01-01'", "--date-format"),
        ("uk < day", "--date-format"),
        ("day > '01-07-15'", "year first"),
        ("day > 2020-01-01", "single quotes"),
        ("sku > 0", "'a'"),
        ('note = "gift"', "single quotes"),
        ("qty >", "not one SQL condition"),
        ("qty + 1", "true or false"),
        ("sku in (select 'a')", "subquery"),
        ("nonsense(qty)", "--where failed"),
    ],
)
def test_where_refusals(read_text, where, said):
    with pytest.raises(ArmineError, match=said):
        read_text(SALES, where=where, **LONG)


def test_where_on_typed_columns(read):
    days = [dt.date(2020, 1, day) for day in (1, 2, 3)]
    table = pa.table({"items": [[1], [2], [3]], "price": [1.0, np.nan, 2.0], "day": days})
    seen = read(table, where="price > 0 and day > '2020-01-01'", keyed=True, scans=1)
    assert (seen.baskets, seen.keys, seen.skipped) == ([[3]], [2], {"rows that fail --where": 2})


def test_items_are_excluded_before_baskets_are_measured(read):
    seen = read([[1, 2, 3], [1], [2, 3, 4], [4, 4, 4]], exclude=[1, "x"], max_basket=2)
    assert seen.unordered == [[], [2, 3], [4]]
    assert seen.skipped == {"items excluded as '1'": 2, "baskets over --max-basket": 1}


def test_labels_are_the_commonest_then_the_least(read):
    names = ["z", "z ", "y", "q", "p", None, None]
    table = pa.table({"order": range(7), "sku": [1, 1, 1, 20, 20, 20, 3], "name": names})
    assert read(table, label="name", budget={"chunk": 4}, **LONG).labels == {1: "z", 20: "p", 3: None}


def test_keys_keep_their_type_and_rows_without_one_are_skipped(read):
    table = pa.table({"day": [dt.date(2020, 1, 1)] * 3, "till": [1, None, 1], "sku": ["a", "b", None]})
    seen = read(table, basket=["day", "till"], item="sku", keyed=True, scans=1)
    assert (seen.baskets, seen.keys) == ([["a"]], [{"day": dt.date(2020, 1, 1), "till": 1}])
    assert seen.skipped == {"rows with no key": 1}


@pytest.mark.parametrize("max_basket", [None, 40])
def test_regrouping_in_little_memory_with_one_huge_key(read, max_basket):
    rng = np.random.default_rng(0)
    keys, items = rng.integers(0, 3000, 60000) * rng.integers(0, 2, 60000), rng.integers(0, 500, 60000)
    wanted = {}
    for key, item in zip(keys.tolist(), items.tolist(), strict=True):
        wanted.setdefault(key, set()).add(item)
    budget = {"table": 1 << 18, "chunk": 1000}
    seen = read(pa.table({"order": keys, "sku": items}), budget=budget, keyed=True, max_basket=max_basket, **LONG)
    assert seen.totals["spill:overflow"]
    wanted = [(key, sorted(basket)) for key, basket in wanted.items() if len(basket) <= (max_basket or 500)]
    assert sorted(zip(seen.keys, seen.baskets, strict=True)) == sorted(wanted)
