"""Which spellings are one item, from reading to saved results."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import armine_stream as arm
from tests.support import rows

COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"
SPELLINGS = [["Tea", "jam"], ["tea", "Green  Tea"], ["TEA", "tea", "green tea", "\ufb01gs"]]


def test_canonical_equivalents_are_one_item(read_text):
    assert rows(arm.mine([[COMPOSED], [DECOMPOSED]], mincount=1, contains=DECOMPOSED)) == [([COMPOSED], 2)]
    seen = read_text(f"order,sku\n{COMPOSED},{DECOMPOSED}\n{DECOMPOSED},\u212b\n", basket="order", item="sku")
    assert seen.baskets == [[COMPOSED, "\u00c5"]]


def test_a_result_that_was_saved_with_both_spellings_opens_whole(tmp_path):
    arm.mine([["one", "two"], ["one", "two"], ["one"]], mincount=1).write(tmp_path / "new.parquet")
    table, spelled = pq.read_table(tmp_path / "new.parquet"), {"one": COMPOSED, "two": DECOMPOSED}
    items = pa.array([[spelled[item] for item in each] for each in table["items"].to_pylist()])
    pq.write_table(table.set_column(0, "items", items), tmp_path / "old.parquet")
    assert {row[0][0] for row in rows(arm.rules(tmp_path / "old.parquet"))} == {COMPOSED, DECOMPOSED}
    assert rows(arm.recount(tmp_path / "old.parquet", [[DECOMPOSED], ["tea"]]), "count") == [(1,)] * 3


def test_twins_of_frequent_items_are_named():
    (note,) = arm.mine([["tea"], ["tea"], ["Tea", "a b", "a  b"]], mincount=2).stats["notes"]
    assert "('tea' and 'Tea')" in note and "--fold-case" in note
    assert any("--fold-case" in warning for warning in arm.inspect(SPELLINGS).warnings)
    assert not arm.mine([["tea"], ["jam"]], mincount=1).stats["notes"]


def test_greek_words_fold_to_their_final_sigma():
    words = ["\u039a\u0391\u03a6\u0395\u03a3", "\u03ba\u03b1\u03c6\u03b5\u03c2"]
    assert rows(arm.mine([[word] for word in words], mincount=1, fold_case=True)) == [([words[1]], 2)]


def test_folding_reaches_typed_items_and_saved_results():
    result = arm.mine(SPELLINGS, mincount=1, maxlen=1, fold_case=True, exclude="JAM")
    assert rows(result) == [(["tea"], 3), (["green tea"], 2), (["figs"], 1)] and not result.stats["notes"]
    assert rows(arm.recount(result, [["Tea"], ["FIGS"]]), "count") == [(1,), (0,), (1,)]
    rules = arm.rules(arm.mine(SPELLINGS, mincount=2, fold_case=True), consequent="Green*")
    assert rows(arm.recommend(rules, with_items="TEA"), "item") == [("green tea",)]
    table = pa.table({"id": [1, 2], "sku": ["A", "a"], "name": ["x", "x"]})
    assert rows(arm.mine(table, basket="id", item="sku", label="name", mincount=1, fold_case=True)) == [(["a"], 2)]


@pytest.mark.parametrize(
    ("item", "mined", "other"),
    [
        (dt.datetime(2026, 1, 5, 10), pa.timestamp("s"), pa.timestamp("s")),
        (dt.datetime(2026, 1, 5, 10), pa.timestamp("s"), pa.timestamp("ns")),
        (dt.datetime(2026, 1, 5, tzinfo=dt.UTC), pa.timestamp("ms", "UTC"), pa.timestamp("s", "Asia/Tokyo")),
        (Decimal("10.5"), pa.decimal128(5, 1), pa.decimal128(9, 3)),
    ],
)
def test_saved_items_meet_equal_values_in_any_unit(tmp_path, item, mined, other):
    arm.mine(pa.array([[item]], pa.list_(mined)), mincount=1).write(tmp_path / "saved.parquet")
    assert rows(arm.recount(tmp_path / "saved.parquet", pa.array([[item]], pa.list_(other))), "count") == [(1,)]
