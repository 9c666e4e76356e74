"""--by gives the rows of a separate run on each group."""

import datetime as dt
import math
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import armine_stream as arm
from armine_stream.runtime.budget import Budget
from tests import oracle
from tests.support import (
    SEEDED,
    basket_lists,
    budgets,
    long_table,
    random_baskets,
    rows,
    selections,
    strategies,
    within,
)
from tests.system import forked

FEWER = settings(SEEDED, max_examples=SEEDED.max_examples // 3)
STORES = ["a", "b", "c", None]
RULE = ("antecedent", "consequent", "count", "antecedent_count", "consequent_count")
shops = st.dictionaries(st.sampled_from(STORES), basket_lists, min_size=1).map(
    lambda shop: {store: shop[store] for store in STORES if store in shop}
)
thresholds = st.sampled_from([{"mincount": 2}, {"minsup": 0.25}, {"minsup": 0.25, "mincount": 3}])
SHOP = {store: random_baskets(seed, 300 * seed, 8, 0.15 * seed) for seed, store in enumerate("abc", 1)}


def table_of(shop):
    """The stores' baskets, taken in turn."""
    turns = sorted(((row, store) for store in shop for row in range(len(shop[store]))), key=lambda turn: turn[0])
    baskets = pa.array([shop[store][row] for row, store in turns], pa.list_(pa.int64()))
    return pa.table({"store": pa.array([store for _, store in turns], pa.string()), "items": baskets})


def on(shop):
    return {"inputs": table_of(shop), "by": "store", "layout": "baskets", "column": "items"}


def separately(shop, find, mincount=1, minsup=0, **options):
    """What `find` gives for each store, after the store and its baskets."""
    least = {store: max(mincount, math.ceil(minsup * len(baskets))) for store, baskets in shop.items()}
    return [(store, len(own), *row) for store, own in shop.items() for row in find(own, least[store], **options)]


@FEWER
@given(shops, thresholds, selections, strategies, budgets)
def test_itemsets(shop, threshold, selection, strategy, budget):
    with within(budget):
        result = arm.mine(**on(shop), **threshold, **selection, strategy=strategy)
    assert rows(result, "store", "baskets", "items", "count") == separately(
        shop, oracle.itemsets, **threshold, **selection
    )
    assert result.stats["scans"] <= 2 and result.stats["groups"] == len(shop)


@FEWER
@given(shops, thresholds, selections, strategies, budgets, st.booleans(), st.sampled_from([[], [1], [2, 3]]))
def test_rules(shop, threshold, selection, strategy, budget, prune, consequent):
    options = {
        "prune": prune,
        "max_consequent": 1 if prune else None,
        "consequent": consequent,
        "maxlen": 4,
    } | selection
    expected = separately(shop, oracle.rules, **threshold, **options)
    with within(budget):
        assert (
            rows(arm.rules(**on(shop), **threshold, **options, strategy=strategy), "store", "baskets", *RULE)
            == expected
        )
        saved = arm.mine(**on(shop), mincount=1)
        assert rows(arm.rules(saved, **threshold, **options), "store", "baskets", *RULE) == expected


@FEWER
@given(shops, st.integers(1, 3), st.sampled_from(["g_squared", "lift"]), budgets)
def test_partners(shop, top, sort, budget):
    with within(budget):
        result = arm.partners(**on(shop), top=top, sort=sort)
    expected = separately(shop, oracle.partners, 2, top=top, sort=sort)
    assert rows(result, "store", "baskets", "antecedent", "rank", "consequent", "count") == expected


def test_the_commonest_need_no_threshold():
    result = arm.mine(**on(SHOP), top=7, minlen=2)
    assert rows(result, "store", "baskets", "items", "count") == separately(SHOP, oracle.itemsets, top=7, minlen=2)


def test_measures_and_significance_are_each_groups_own():
    shop = {store: [[*each, 9] if 1 in each and store != "b" else each for each in own] for store, own in SHOP.items()}
    options = {"mincount": 10, "minconf": 0.2, "alpha": 0.05, "measure": ["p_value", "g_squared"]}
    expected = [
        {"store": store, "baskets": len(own), **row}
        for store, own in shop.items()
        for row in arm.rules(own, **options).to_arrow().to_pylist()
    ]
    assert arm.rules(**on(shop), **options).to_arrow().to_pylist() == expected != []


@pytest.mark.parametrize("strategy", ["candidates", "projection"])
def test_many_batches_that_spill(strategy):
    shop = {f"{store:03}": random_baskets(store, 2000 if store == 17 else 30, 9, 0.4) for store in range(40)}
    with within(Budget(2, 1 << 15, 1 << 20, 1 << 10)):
        result = arm.mine(**on(shop), minsup=0.125, closed=True, strategy=strategy)
    assert rows(result, "store", "baskets", "items", "count") == separately(
        shop, oracle.itemsets, minsup=0.125, closed=True
    )
    assert result.stats["scans"] == 2


def test_values_keep_their_types_and_their_order():
    days = [dt.date(2026, 1, 2), dt.date(2025, 5, 1), None, dt.date(2026, 1, 2)]
    table = pa.table({"items": [[1]] * 4, "day": days, "till": pa.array([10, 9, 9, -2], pa.int16())})
    result = arm.mine(table, by=["day", "till"], mincount=1)
    assert result.to_arrow().schema.types[:3] == [pa.date32(), pa.int16(), pa.int64()]
    assert rows(result, "day", "till") == [(days[1], 9), (days[0], -2), (days[0], 10), (None, 9)]


def test_a_key_makes_a_basket_in_each_of_its_groups(tmp_path):
    (tmp_path / "in.csv").write_text("order,item,store\n1,x,b\n1,y,a\n1,z,b\n2,x,\n2,x,b\n")
    result = arm.mine(tmp_path / "in.csv", basket="order", item="item", by="store", mincount=1, maximal=True)
    expected = [("a", 1, ["y"]), ("b", 2, ["x", "z"]), (None, 1, ["x"])]
    assert rows(result, "store", "baskets", "items") == expected


def test_a_group_column_gives_no_items():
    result = arm.mine(pa.table({"store": ["a", "b"], "size": ["S", "L"]}), layout="table", by="store", mincount=1)
    assert rows(result, "store", "items") == [("a", ["size=S"]), ("b", ["size=L"])]


def test_tiny_groups_are_pointed_out_and_named_when_there_are_too_many_rows():
    shop = SHOP | {"kiosk": [list(range(12))]}
    (note,) = arm.mine(**on(shop), minsup=0.1).stats["notes"]
    assert "store=kiosk" in note and "--mincount" in note
    with pytest.raises(arm.TooManyResults, match=r"store=kiosk.*--mincount"):
        arm.mine(**on(shop), minsup=0.1, max_results=1000)
    assert arm.mine(**on(shop), minsup=0.1, mincount=5, max_results=1000).stats["notes"] == []


@pytest.mark.parametrize(("run", "name"), [(arm.mine, "count"), (arm.mine, "baskets"), (arm.rules, "lift")])
def test_a_group_column_that_is_named_like_a_results(run, name):
    with pytest.raises(arm.UsageError, match=f"{name!r}.*--derive"):
        run(pa.table({"items": [[1, 2]], name: ["a"]}), by=name, mincount=1)


def test_a_format_that_has_no_place_for_groups_is_refused(tmp_path):
    pq.write_table(table_of(SHOP), tmp_path / "in.parquet")
    done = forked("mine", tmp_path / "in.parquet", "--by", "store", "--mincount", 5, "--format", "fimi", status=2)
    assert "--by" in done.stderr and not done.stdout


def test_a_recount_compares_each_group_with_all_the_others_in_one_scan():
    saved = arm.rules(SHOP["c"], mincount=150, minconf=0.4)
    with within(Budget(2, 1 << 15, 1 << 20, 1 << 10)):
        result = arm.recount(saved, **on(SHOP))
    expected, chances = [], []
    for store, own in SHOP.items():
        others = [basket for each in SHOP if each != store for basket in SHOP[each]]
        for left, right, *_ in rows(saved):
            counts = [oracle.count(baskets, items) for baskets in (own, others) for items in (left + right, left)]
            expected.append((store, len(own), left, right, *counts[:2]))
            chances.append(float(oracle.p_change(*counts)))
    assert rows(result, "store", "baskets", *RULE[:4]) == expected != []
    assert result.to_arrow()["p_change"].to_pylist() == pytest.approx(chances, rel=1e-9)
    assert result.stats["scans"] == 1
    kept = [row for row, chance in zip(expected, chances, strict=True) if chance <= 0.05 / len(expected)]
    assert rows(arm.recount(saved, **on(SHOP), alpha=0.05), "store", "baskets", *RULE[:4]) == kept
    assert 0 < len(kept) < len(expected)


def test_a_recount_without_groups_compares_the_new_counts_with_the_old():
    old, new = SHOP["b"], SHOP["a"]
    result = arm.recount(arm.mine(old, mincount=50), new)
    chances = [
        float(oracle.p_change(now, len(new), then, len(old))) for now, then in rows(result, "count", "old_count")
    ]
    assert result.to_arrow()["p_change"].to_pylist() == pytest.approx(chances, rel=1e-9)


def test_saved_groups_are_recounted_on_their_own_baskets(tmp_path):
    arm.mine(**on(SHOP), minsup=0.1).write(tmp_path / "saved.parquet")
    later = {"a": SHOP["c"], "c": SHOP["b"], "new": SHOP["a"]}
    result = arm.recount(tmp_path / "saved.parquet", table_of(later))
    expected = [
        (store, len(later.get(store, [])), items, oracle.count(later.get(store, []), items), count)
        for store, _, items, count in separately(SHOP, oracle.itemsets, minsup=0.1)
    ]
    assert rows(result, "store", "baskets", "items", "count", "old_count") == expected


def test_a_basket_gets_the_offers_of_its_own_group():
    baskets = random_baskets(9, 40, 8, 0.4)
    stores = [["a", "b", "c", "new"][row % 4] for row in range(len(baskets))]
    rules = arm.rules(**on(SHOP), mincount=5, minconf=0.2)
    result = arm.recommend(rules, long_table(baskets, store=stores), basket="order", item="item", top=2)
    own = {store: oracle.rules(SHOP[store], 5, "0.2") for store in SHOP}
    expected = [
        (store, order, *offer)
        for order, (store, basket) in enumerate(zip(stores, baskets, strict=True))
        for offer in oracle.recommendations(own.get(store, []), basket, 2)
    ]
    assert sorted(rows(result, "store", "basket", "item", "antecedent", "consequent")) == sorted(expected)
    assert set(Counter(row[0] for row in expected)) == set(SHOP)
    with pytest.raises(arm.UsageError, match="by store"):
        arm.recommend(rules, with_items=[1])
