"""`recount` and `recommend` take tables that were edited, or made elsewhere."""

from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from mlxtend.frequent_patterns import apriori, association_rules

import armine_stream as arm
from tests import oracle
from tests.support import long_table, random_baskets, rows

OLD, NEW = ([[f"i{item}" for item in each] for each in random_baskets(seed, 200, 6, 0.4) if each] for seed in (0, 1))


@pytest.fixture(scope="module")
def rules():
    names = pa.table({"sku": ["i0", "i1"], "name": ["tea", "jam"]})
    return arm.rules(OLD, mincount=10, minconf=0.3, catalog=names, label="name")


@pytest.mark.parametrize("form", ["csv", "jsonl", "arrow", "pandas", "tuple", "frozenset", "polars", "sql"])
def test_every_form_of_a_result_is_as_good_as_the_saved_one(form, rules, tmp_path):
    def table():
        if form in ("csv", "jsonl"):
            rules.write(path := tmp_path / f"rules.{form}")
            return path
        if form in ("tuple", "frozenset"):
            return rules.to_pandas(lists=form).assign(note="mine")
        return {"arrow": pa.table, "pandas": arm.Result.to_pandas, "polars": pl.DataFrame, "sql": duckdb.from_arrow}[
            form
        ](rules)

    assert arm.recount(table(), NEW).to_arrow() == arm.recount(rules, NEW).to_arrow()
    assert arm.recommend(table(), NEW).to_arrow().to_pylist() == arm.recommend(rules, NEW).to_arrow().to_pylist()


def test_a_file_that_lost_rows_and_figures_keeps_its_description(tmp_path):
    arm.rules(OLD, mincount=10, minconf=0.3, fold_case=True).write(path := tmp_path / "rules.parquet")
    kept = pq.read_table(path).filter(pc.field("lift") > 1).drop_columns(["count", "leverage"])
    pq.write_table(kept, path)
    shouted = [[item.upper() for item in basket] for basket in NEW]
    result = arm.recount(path, shouted)
    assert rows(result, "count") == [
        (oracle.count(NEW, left + right),) for left, right in rows(result, "antecedent", "consequent")
    ]
    assert result.to_arrow()["old_lift"] == kept["lift"] and "old_count" not in result.schema.names
    assert len(arm.recommend(path, shouted)) > 0


def test_mlxtends_frames():
    marks = pd.DataFrame([{f"i{item}": f"i{item}" in basket for item in range(6)} for basket in OLD])
    itemsets = apriori(marks, 0.05, use_colnames=True)
    theirs, ours = association_rules(itemsets, min_threshold=0.301), arm.rules(OLD, minsup=0.05, minconf=0.301)
    counted = arm.recount(itemsets, OLD).to_arrow()
    assert counted["support"].to_pylist() == counted["old_support"].to_pylist() == itemsets["support"].tolist()
    counted = arm.recount(theirs, OLD).to_arrow()
    assert counted["lift"].to_pylist() == pytest.approx(counted["old_lift"].to_pylist())
    assert counted["p_change"].null_count == len(theirs) == len(ours)
    offers, expected = (arm.recommend(each, NEW).to_arrow() for each in (theirs, ours))
    assert offers["confidence"].to_pylist() == pytest.approx(expected["confidence"].to_pylist())
    assert arm.Recommender(theirs).recommend(["i0"])[0].item == arm.Recommender(ours).recommend(["i0"])[0].item


def test_a_list_of_bundles(tmp_path):
    bundles = [["i1", "i0"], ["i2", "unknown"]]
    (tmp_path / "mine.csv").write_text("name;Items\nlunch;['i1', 'i0']\nodd;['i2', 'unknown']\n")
    for given in (bundles, tmp_path / "mine.csv"):
        result = arm.recount(given, NEW)
        assert result.schema.names == ["items", "count", "support", "p_change"]
        assert rows(result, "items", "count", "p_change") == [(each, oracle.count(NEW, each), None) for each in bundles]
    stores = long_table(NEW, store=[row % 2 for row in range(len(NEW))])
    assert arm.recount(bundles, stores, basket="order", item="item", by="store").to_arrow()["p_change"].null_count == 0


def test_groups_stay_groups():
    stores = pa.table({"items": OLD, "store": [row % 2 for row in range(len(OLD))]})
    saved = arm.rules(stores, by="store", mincount=10, minconf=0.3)
    assert arm.recount(saved.to_pandas(), stores).to_arrow() == arm.recount(saved, stores).to_arrow()


def test_a_missing_figure_is_asked_for_by_name():
    bare = pa.table({"antecedent": [["i0"]], "consequent": [["i1"]]})
    with pytest.raises(arm.InputError, match=r"confidence.*'count' and 'antecedent_count'"):
        arm.recommend(bare, NEW)
    with pytest.raises(arm.InputError, match="'count' and 'antecedent_count'"):
        arm.recount(bare, NEW, alpha=0.05)
    assert rows(arm.recount(bare, NEW), "count") == [(oracle.count(NEW, ["i0", "i1"]),)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("items,count\n['a'],3\n[],2\n", "line 3.*empty"),
        ("items,count\n['a'],3\n['b'],\n", "line 3.*'count'"),
        ("items,labels\n['a'],['A']\n['b'],[]\n", "line 3.*'labels'"),
        ("order,sku\n1,a\n", "no column 'items'"),
    ],
)
def test_a_faulty_table_is_named(text, said, tmp_path):
    (tmp_path / "mine.csv").write_text(text)
    with pytest.raises(arm.InputError, match=said):
        arm.recount(tmp_path / "mine.csv", NEW)


@pytest.mark.parametrize("form", ["csv", "jsonl"])
@pytest.mark.parametrize("groups", [[1.0, 2.5], [Decimal("1.00"), Decimal("0.50")], ["-x", "'90s"], ["1.1", "1.10"]])
def test_groups_are_found_again_after_a_text_format(groups, form, tmp_path):
    sales = pa.table({"items": OLD[:100], "store": groups * 50})
    rules = arm.rules(sales, column="items", by="store", mincount=10, minconf=0.1)
    rules.write(path := tmp_path / f"rules.{form}")
    assert rows(arm.recount(path, sales, column="items")) == rows(rules)
    assert len(arm.recommend(path, sales, column="items")) == len(arm.recommend(rules, sales, column="items")) > 0
    assert "has no baskets of" in arm.recount(path, sales.take([0, 2]), column="items").stats["notes"][-1]


def test_only_csv_has_guards_to_remove():
    sales = pa.table({"items": OLD[:100], "store": ["'90", "'=x"] * 50})
    rules = arm.rules(sales, column="items", by="store", mincount=10, minconf=0.1)
    assert rows(arm.recount(rules.to_arrow(), sales, column="items")) == rows(rules)


def test_an_edited_confidence_ranks_the_offers():
    counts = {"count": [9, 1], "antecedent_count": [10, 10], "consequent_count": [9, 9]}
    edited = pa.table({"antecedent": [["a"], ["a"]], "consequent": [["b"], ["c"]], **counts, "confidence": [0.1, 0.99]})
    assert rows(arm.recommend(edited, with_items=["a"]), "item") == [("c",), ("b",)]


@pytest.mark.parametrize("name", ["rules.xlsx", "rules.csv"])
def test_joined_lists_are_refused_with_a_way_out(rules, name, tmp_path):
    rules.write(tmp_path / name, join=" + ")
    with pytest.raises(arm.InputError, match="CSV without --join"):
        arm.recount(tmp_path / name, NEW)
