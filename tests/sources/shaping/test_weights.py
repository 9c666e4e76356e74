"""--weight gives the result of the repeated rows."""

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import armine_stream as arm
from armine_stream.runtime.budget import MIB, Budget
from tests import oracle
from tests.support import SEEDED, budgets, long_table, random_baskets, rows, selections, strategies, within
from tools.request_log import TARGET, requests

weighted = st.lists(
    st.tuples(st.lists(st.integers(0, 8), min_size=1, max_size=9), st.sampled_from([0, 1, 1, 2, 3, 7, 20])),
    min_size=1,
    max_size=16,
).filter(lambda pairs: any(times for _, times in pairs))


def repeated(pairs):
    return [basket for basket, times in pairs for _ in range(times)]


def on(pairs, long=False):
    baskets, times = zip(*pairs, strict=True)
    if long:
        return {"inputs": long_table(baskets, times=times), "basket": "order", "item": "item", "weight": "times"}
    return {"inputs": pa.table({"items": baskets, "times": times}), "layout": "baskets", "weight": "times"}


@settings(SEEDED, max_examples=SEEDED.max_examples // 2)
@given(weighted, st.booleans(), st.integers(1, 9), selections, strategies, budgets)
def test_itemsets(pairs, long, mincount, selection, strategy, budget):
    with within(budget):
        result = arm.mine(**on(pairs, long), mincount=mincount, **selection, strategy=strategy)
    assert rows(result) == oracle.itemsets(repeated(pairs), mincount, **selection)
    assert result.stats["baskets"] == len(repeated(pairs))


def test_every_command_sees_the_repeated_rows():
    pairs = [(basket, row % 6) for row, basket in enumerate(random_baskets(0, 300, 8, 0.4))]
    rules = arm.rules(repeated(pairs), minsup=0.05, minconf=0.3, measure="p_value")
    assert arm.rules(**on(pairs), minsup=0.05, minconf=0.3, measure="p_value").to_arrow() == rules.to_arrow()
    assert arm.partners(**on(pairs)).to_arrow() == arm.partners(repeated(pairs)).to_arrow()
    assert arm.mine(**on(pairs), top=20).to_arrow() == arm.mine(repeated(pairs), top=20).to_arrow()
    assert arm.recount(rules, **on(pairs[:99])).to_arrow() == arm.recount(rules, repeated(pairs[:99])).to_arrow()
    assert arm.inspect(**on(pairs)).stats["baskets"] == len(repeated(pairs))


def test_weights_count_in_bins_cuts_and_tests():
    table = requests(3000)
    times = [row % 4 + 3 * (load > 50) for row, load in enumerate(table["load"].to_pylist())]
    whole = table.take([row for row, each in enumerate(times) for _ in range(each)])
    options = {"target": TARGET, "bin": "load:4"}
    result = arm.explain(table.append_column("times", pa.array(times)), weight="times", **options)
    assert len(result) and result.to_arrow() == arm.explain(whole, **options).to_arrow()


@pytest.mark.parametrize("strategy", ["candidates", "projection"])
@pytest.mark.parametrize("budget", [Budget(2, 1 << 26, 1 << 24), Budget(2, 1 << 15, 1 << 24, 1 << 10)])
def test_sums_pass_32_bits(strategy, budget):
    baskets, times = random_baskets(0, 800, 11, 0.5), (1 << 32) + 5
    with within(budget):
        result = arm.mine(**on([(each, times) for each in baskets]), mincount=10 * times, strategy=strategy)
    assert rows(result) == [(items, count * times) for items, count in oracle.itemsets(baskets, 10)]


def test_sums_pass_32_bits_among_more_pairs_than_the_cap_holds():
    baskets, times = [[row % 1499, row * 7 % 1500, row * row % 1497] for row in range(20_000)], 3 << 31
    pairs = [(each, times) for each in baskets]
    with within(Budget(2, 1 << 24, MIB)):
        result, partners = arm.mine(**on(pairs), mincount=times), arm.partners(**on(pairs), sort="count")
    assert rows(result) == [(items, count * times) for items, count in oracle.itemsets(baskets, 1)]
    plain = rows(arm.partners(baskets, sort="count", mincount=1), "antecedent", "consequent", "count")
    assert rows(partners, "antecedent", "consequent", "count") == [(*pair, count * times) for *pair, count in plain]


@pytest.mark.parametrize("cell", ["-1", "2.5", "", "many", "1e30"])
def test_a_bad_weight_is_named_with_its_line(cell, tmp_path):
    (tmp_path / "in.csv").write_text(f"size,times\nS,2.0\nL,{cell}\n")
    with pytest.raises(arm.InputError, match=r"line 3.*'times'|'times'.*line 3"):
        arm.mine(tmp_path / "in.csv", layout="table", weight="times", mincount=1)


def test_a_key_with_two_weights_is_named():
    table = pa.table({"order": ["A6", "A7", "A7"], "item": [1, 1, 2], "times": [1, 2, 3]})
    with pytest.raises(arm.InputError, match="A7"):
        arm.mine(table, basket="order", item="item", weight="times", mincount=1)
