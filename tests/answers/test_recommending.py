"""`recommend` and `Recommender` against brute force and each other."""

import datetime
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import armine_stream as arm
from tests import oracle
from tests.support import PAPER, ROOT, SEEDED, basket_lists, budgets, random_baskets, rows, within
from tests.system import command

short_baskets = basket_lists.map(lambda baskets: [[item for item in basket if item < 5] for basket in baskets])


@SEEDED
@given(
    short_baskets,
    basket_lists,
    st.integers(1, 4),
    st.sampled_from([{}, {"sort": "lift"}, {"sort": "count"}, {"prune": True}, {"minlift": 1.1}, {"minlen": 3}]),
    budgets,
)
def test_offers_are_those_of_brute_force(old, new, top, options, budget):
    rules = arm.rules(old, mincount=1, minconf=0.4, layout="baskets", **options)
    with within(budget):
        result = arm.recommend(rules, new, top=top, layout="baskets")
    known = rows(rules)
    assert rows(result, "basket", "rank", "item", "antecedent", "consequent") == [
        (number, rank, *offer)
        for number, basket in enumerate(new, 1)
        for rank, offer in enumerate(oracle.recommendations(known, basket, top, "sort" in options), 1)
    ]
    live = arm.Recommender(rules)
    offers = [
        offer._replace(basket=number) for number, basket in enumerate(new, 1) for offer in live.recommend(basket, top)
    ]
    assert [offer._asdict() for offer in offers] == result.to_arrow().to_pylist()


def test_unordered_rules_give_the_same_offers():
    baskets = random_baskets(0, 60, 9, 0.5)
    ordered, unordered = (
        arm.recommend(arm.rules(baskets, mincount=3, unordered=flag), baskets) for flag in (False, True)
    )
    assert len(ordered) and ordered.to_arrow().equals(unordered.to_arrow())


def test_partners_are_ranked_by_their_measure_across_the_basket():
    partners = arm.partners(random_baskets(0, 300, 12, 0.3))
    offers = arm.Recommender(partners).recommend([7, 0, 3], top=9)
    best = {}
    for (item,), (other,), value in rows(partners, "antecedent", "consequent", "g_squared"):
        if item in (0, 3, 7) and other not in (0, 3, 7):
            best[other] = max(best.get(other, 0), value)
    assert [(offer.item, offer.g_squared) for offer in offers] == sorted(best.items(), key=lambda pair: -pair[1])
    assert [offer.rank for offer in offers] == list(range(1, len(best) + 1))


def test_a_recommender_has_the_commands_columns_and_survives_pickling_and_threads(tmp_path):
    arm.partners(ROOT / "data/orders.csv", basket="order", item="sku", label="product").write(tmp_path / "p.parquet")
    live = pickle.loads(pickle.dumps(arm.Recommender(tmp_path / "p.parquet")))
    basket = ["0336", "0084", "no such item"]
    offers = live.recommend(basket)
    table = arm.recommend(tmp_path / "p.parquet", with_items=basket).to_arrow()
    assert len(offers) == 5 and offers[0]._fields == tuple(table.column_names)
    assert [offer._asdict() for offer in pickle.loads(pickle.dumps(offers))] == table.to_pylist()
    with ThreadPoolExecutor(4) as pool:
        assert all(each == offers for each in pool.map(live.recommend, [basket] * 500))
    assert live.recommend([]) == live.recommend([None, 5, "x"]) == []
    with pytest.raises(arm.UsageError, match="--top"):
        live.recommend(basket, top=0)


@pytest.mark.parametrize(
    ("pair", "options", "spellings"),
    [
        ([7, 8], {}, [7, "7", " 7", np.int64(7)]),
        (["7", "x"], {}, [7, "7 "]),
        (["caf\u00e9", "x"], {}, ["cafe\u0301", b"caf\xc3\xa9"]),
        (["Tea", "x"], {"fold_case": True}, ["TEA", "tea"]),
        ([1.5, 2.0], {}, [1.5, "1.50"]),
        ([datetime.date(2026, 1, 1), datetime.date(2026, 1, 2)], {}, [datetime.date(2026, 1, 1), "2026-01-01"]),
    ],
)
def test_a_live_item_may_be_spelled_as_the_command_allows(pair, options, spellings):
    rules = arm.rules(pa.array([pair]), mincount=1, **options)
    for spelling in spellings:
        assert [offer.item for offer in arm.Recommender(rules).recommend(spelling)] == [pair[1]]
        assert rows(arm.recommend(rules, with_items=spelling), "item") == [(pair[1],)]


def test_input_that_fails_late_leaves_no_output(tmp_path):
    arm.rules(PAPER, mincount=3).write(tmp_path / "rules.parquet")
    (tmp_path / "in.dat").write_bytes(b"7 9\n2\n" * 1_000_000 + b"\xff\n")
    words = ["recommend", "rules.parquet", "in.dat"]
    assert command(*words, cwd=tmp_path, status=1).stdout == ""
    assert "not utf-8" in command(*words, "-o", "out.csv", cwd=tmp_path, status=1).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.dat", "rules.parquet"]


def test_recommend_orders_a_long_table_by_key():
    rules = arm.rules(PAPER, mincount=3)
    table = pa.table({"order": ["b", "a", "b", "c"], "sku": [7, 2, 9, 4]})
    result = arm.recommend(rules, table, basket="order", item="sku", top=1)
    expected = [oracle.recommendations(rows(rules), basket, 1)[0][0] for basket in ([2], [7, 9])]
    assert rows(result, "basket", "item") == list(zip("ab", expected, strict=True))
    assert rows(arm.recommend(rules, with_items=[7, 9], top=1), "item") == [(expected[1],)]
