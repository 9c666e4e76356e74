"""--value sums an itemset's own rows, over the baskets that hold it whole."""

import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.csv
import pytest

import armine_stream as arm
from armine_stream.runtime.budget import Budget
from tests import oracle
from tests.support import rows, within

_random = random.Random(0)
LINES = [
    (_random.randrange(300), _random.choice("abcdefg"), Decimal(_random.randrange(-500, 10**9)) / 100)
    for _ in range(1200)
]
ORDERS = {order: [(item, paid) for own, item, paid in LINES if own == order] for order, _, _ in LINES}
TABLE = pa.table(dict(zip(("order", "item", "paid"), zip(*LINES, strict=True), strict=True)))
READING = {"basket": "order", "item": "item", "value": "paid"}


def value(items, times=lambda order: 1, gives=lambda item: {item}):
    whole = [order for order, own in ORDERS.items() if set(items) <= {each for item, _ in own for each in gives(item)}]
    return float(
        sum(paid * times(order) for order in whole for item, paid in ORDERS[order] if gives(item) & set(items))
    )


@pytest.mark.parametrize(
    ("form", "budget"),
    [
        *((form, Budget(1, 1 << 26, 1 << 24)) for form in ("decimals", "floats", "text")),
        ("text", Budget(3, 1 << 13, 1 << 24, 100)),
    ],
)
def test_sums_are_exact_to_the_cent(form, budget, tmp_path):
    pyarrow.csv.write_csv(TABLE, tmp_path / "in.csv")
    floats = TABLE.set_column(2, "paid", pa.array([float(paid) for _, _, paid in LINES]))
    with within(budget):
        result = arm.mine(
            {"decimals": TABLE, "floats": floats, "text": tmp_path / "in.csv"}[form], **READING, mincount=3
        )
    expected = oracle.itemsets([[item for item, _ in own] for own in ORDERS.values()], 3)
    assert rows(result, "items", "count", "value") == [(items, count, value(items)) for items, count in expected]
    assert result.stats["scans"] <= 3


def test_the_top_by_value_are_ranked_among_all_that_are_frequent():
    every = rows(arm.mine(TABLE, **READING, mincount=3), "items", "value")
    best = arm.mine(TABLE, **READING, mincount=3, sort="value", top=10)
    assert rows(best, "items", "value") == sorted(every, key=lambda row: -row[1])[:10] != every[:10]


def test_a_rules_value_is_its_itemsets_from_baskets_and_from_saved_itemsets():
    result = arm.rules(TABLE, **READING, mincount=10, minconf=0.4, sort="value", top=30)
    found = rows(result, "antecedent", "consequent", "value")
    assert [each for *_, each in found] == sorted((value(left + right) for left, right, _ in found), reverse=True) != []
    saved = arm.mine(TABLE, **READING, mincount=10)
    assert arm.rules(saved, minconf=0.4, sort="value", top=30).to_arrow() == result.to_arrow()
    partners = rows(arm.partners(TABLE, **READING), "antecedent", "consequent", "value")
    assert partners == [(left, right, value(left + right)) for left, right, _ in partners] != []


def test_weights_multiply_and_groups_part_the_values():
    derive = ['times="order" % 5', 'store="order" % 2']
    result = arm.mine(TABLE, **READING, derive=derive, weight="times", by="store", mincount=20, sort="value", top=9)
    assert len(result) == 18
    for store, items, found in rows(result, "store", "items", "value"):
        assert found == value(items, lambda order, store=store: order % 5 * (order % 2 == store))


def test_a_category_has_the_value_of_its_products():
    aisles = {"a": "x", "b": "x", "c": "y"}
    catalog = pa.table({"item": list(aisles), "aisle": list(aisles.values())})
    for options, gives in [
        ({"roll_up": "aisle"}, lambda item: {aisles.get(item, item)}),
        ({"level": "aisle"}, lambda item: {item, f"aisle={aisles.get(item)}"}),
    ]:
        found = rows(arm.mine(TABLE, **READING, catalog=catalog, **options, mincount=9), "items", "value")
        assert found == [(items, value(items, gives=gives)) for items, _ in found] != []


def test_a_cell_that_is_no_number_is_named(tmp_path):
    (tmp_path / "in.csv").write_text("order,item,paid\n1,a,2.50\n1,b,\n2,a,free\n")
    with pytest.raises(arm.InputError, match=r"line 4.*'paid'|'paid'.*line 4"):
        arm.mine(tmp_path / "in.csv", **READING, mincount=1)


@pytest.mark.parametrize(
    ("inputs", "options", "said"),
    [
        (TABLE, READING | {"sort": "value", "top": 5}, "a threshold is needed"),
        ([[1]], {"sort": "value", "mincount": 1}, "needs --value"),
        (TABLE, {"layout": "table", "value": "paid", "mincount": 1}, "long"),
    ],
)
def test_options_that_cannot_apply(inputs, options, said):
    with pytest.raises(arm.UsageError, match=said):
        arm.mine(inputs, **options)
