"""--catalog gives labels, levels and roll-ups."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import armine_stream as arm
from tests import oracle
from tests.support import SEEDED, budgets, long_table, random_baskets, rows, selections, strategies, within

FEWER = settings(SEEDED, max_examples=SEEDED.max_examples // 3)
PRODUCTS = "sku,name,aisle,floor\n0,tea,drinks,1\n1,gin,drinks,1\n2,ham,meat,1\n3,mop,,2\n"
LEVELS = {
    "0": ["aisle=drinks", "floor=1"],
    "1": ["aisle=drinks", "floor=1"],
    "2": ["aisle=meat", "floor=1"],
    "3": ["floor=2"],
}
BASKETS = [[str(item) for item in basket] for basket in random_baskets(0, 200, 5, 0.4) if basket]

catalogs = st.lists(
    st.tuples(st.sampled_from(["a", "b", "c", None]), st.sampled_from(["x", "y", None])), min_size=1, max_size=6
)
short_baskets = st.lists(st.lists(st.integers(0, 6), max_size=5), max_size=20).map(lambda baskets: [*baskets, [0, 1]])


@pytest.fixture
def products(tmp_path):
    (tmp_path / "products.csv").write_text(PRODUCTS)
    return tmp_path / "products.csv"


def levelled(baskets, catalog):
    """The options of a run with both levels of a catalog, and the baskets and barred pairs that those stand for."""
    aisles, brands = (pa.array(cells, pa.string()) for cells in zip(*catalog, strict=True))
    table = pa.table({"sku": range(len(catalog)), "aisle": aisles, "brand": brands})
    levels = {
        str(sku): [f"{name}={cell}" for name, cell in zip(("aisle", "brand"), cells, strict=True) if cell]
        for sku, cells in enumerate(catalog)
    }
    options = {"inputs": baskets, "layout": "baskets", "catalog": table, "level": ["aisle", "brand"]}
    return options, *oracle.with_levels([list(map(str, basket)) for basket in baskets], levels)


@FEWER
@given(short_baskets, catalogs, st.integers(1, 4), selections, strategies, budgets)
def test_itemsets_with_levels(baskets, catalog, mincount, selection, strategy, budget):
    options, baskets, barred = levelled(baskets, catalog)
    selection["contains"] = [("0", "aisle=a", "brand=x")[item % 3] for item in selection.get("contains", [])]
    with within(budget):
        result = arm.mine(**options, mincount=mincount, **selection, strategy=strategy)
    assert rows(result) == oracle.itemsets(baskets, mincount, **selection, barred=barred)


@FEWER
@given(short_baskets, catalogs, st.booleans(), st.booleans(), strategies)
def test_rules_with_levels(baskets, catalog, closed, prune, strategy):
    options, baskets, barred = levelled(baskets, catalog)
    wanted = {"closed": closed, "prune": prune, "max_consequent": 1 if prune else None}
    result = arm.rules(**options, mincount=2, **wanted, strategy=strategy)
    assert rows(result) == oracle.rules(baskets, 2, **wanted, barred=barred)


def test_levels_in_groups_and_among_partners(products):
    options = {"basket": "order", "item": "item", "catalog": products, "level": ["aisle", "floor"]}
    table = long_table(BASKETS, store=[row % 2 for row in range(len(BASKETS))])
    baskets, barred = oracle.with_levels(BASKETS, LEVELS)
    expected = [
        (store, *row) for store in (0, 1) for row in oracle.itemsets(baskets[store::2], 3, maximal=True, barred=barred)
    ]
    assert rows(arm.mine(table, **options, by="store", mincount=3, maximal=True), "store", "items", "count") == expected
    every = oracle.partners(baskets, 2, 100, "lift")
    allowed = [(one, other) for one, _, other, _ in every if not {(*one, *other), (*other, *one)} & barred]
    assert rows(arm.partners(table, **options, sort="lift", top=100), "antecedent", "consequent") == allowed != []


def test_a_roll_up_leaves_the_items_that_have_no_category(products):
    rolled = [[{"0": "drinks", "1": "drinks", "2": "meat"}.get(item, item) for item in each] for each in BASKETS]
    result = arm.mine(BASKETS, catalog=products, roll_up="aisle", mincount=2)
    assert rows(result) == oracle.itemsets(rolled, 2)
    assert "lacks 1 item, such as '4'" in result.stats["notes"][0]


@pytest.mark.parametrize("form", ["csv", "parquet", "jsonl", "frame"])
def test_labels_come_from_a_catalog_in_any_form(form, products):
    frame = pd.read_csv(products)
    writers = {
        "csv": frame.to_csv,
        "parquet": frame.to_parquet,
        "jsonl": lambda to: frame.to_json(to, orient="records", lines=True),
    }
    catalog = frame if form == "frame" else products.with_name(f"saved.{form}")
    if form in writers:
        writers[form](catalog)
    result = arm.mine([[0, 2, 9]], catalog=catalog, label="name", mincount=1, minlen=3)
    assert rows(result, "items", "labels") == [([0, 2, 9], ["tea", "ham", None])]


def test_the_key_is_the_column_that_is_named_as_the_items_are():
    catalog = pa.table({"name": ["tea", "gin"], "item": [1, 2]})
    result = arm.mine(
        long_table([[1, 2]]), basket="order", item="item", catalog=catalog, label="name", mincount=1, minlen=2
    )
    assert rows(result, "labels") == [(["tea", "gin"],)]


def test_a_saved_result_asks_for_its_catalog_again(products, tmp_path):
    arm.rules(BASKETS, catalog=products, level="aisle", mincount=5, minconf=0.1).write(
        saved := tmp_path / "rules.parquet"
    )
    for run in (arm.recount, arm.recommend):
        with pytest.raises(arm.UsageError, match=r"--level aisle.*--catalog"):
            run(saved, BASKETS)
    result = arm.recount(saved, BASKETS, catalog=products).to_arrow()
    assert result["count"] == result["old_count"] == pq.read_table(saved)["count"]
    offers = arm.recommend(saved, with_items=["0"], catalog=products)
    assert "aisle=drinks" not in offers.to_arrow()["item"].to_pylist() != []
    assert [(each.item,) for each in arm.Recommender(saved, catalog=products).recommend(["0"])] == rows(offers, "item")


def test_a_catalog_that_matches_no_item(products):
    with pytest.raises(arm.InputError, match=r"products.csv has none of the input's items, such as 'gin'.*holds '0'"):
        arm.mine([["gin", "tea"]], catalog=products, level="aisle", mincount=1)


def test_a_key_may_repeat_only_with_the_same_values(products):
    products.write_text(PRODUCTS + "1,GIN,drinks,1\n")
    assert len(arm.mine([["1"]], catalog=products, level="aisle", mincount=1)) == 2
    with pytest.raises(arm.InputError, match=r"'1' twice.*'gin'.*column 'name'"):
        arm.mine([["1"]], catalog=products, label="name", mincount=1)


@pytest.mark.parametrize(
    ("options", "said"),
    [({}, "does nothing"), ({"level": "isle"}, "'aisle'"), ({"catalog": None, "roll_up": "aisle"}, "add --catalog")],
)
def test_options_that_cannot_apply(options, said, products):
    with pytest.raises((arm.UsageError, arm.InputError), match=said):
        arm.mine(BASKETS, **{"catalog": products} | options, mincount=1)


def test_a_live_basket_meets_the_catalog_by_the_column_that_was_mined():
    catalog = pa.table({"name": ["Gin", "Tonic"], "sku": ["g", "t"], "aisle": ["spirits", "mixers"]})
    sales = pa.table({"order": [1, 1], "sku": ["g", "t"]})
    rules = arm.rules(sales, basket="order", item="sku", catalog=catalog, roll_up="aisle", mincount=1)
    assert arm.recommend(rules, with_items=["g"], catalog=catalog).to_arrow()["item"].to_pylist() == ["mixers"]
    assert [offer.item for offer in arm.Recommender(rules, catalog=catalog).recommend(["g"])] == ["mixers"]
