"""Every strategy, budget and option must give exactly the rows of brute force."""

import random
from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import armine_stream as arm
from armine_stream.options import STRATEGIES
from armine_stream.runtime.budget import Budget
from tests import oracle
from tests.support import SEEDED, basket_lists, budgets, random_baskets, rows, selections, within

KINDS = [{}, {"closed": True}, {"maximal": True}, {"generators": True}]


@SEEDED
@given(basket_lists, st.integers(1, 6), st.sampled_from(STRATEGIES), budgets)
def test_all_frequent_itemsets(baskets, mincount, strategy, budget):
    with within(budget):
        result = arm.mine(baskets, layout="baskets", mincount=mincount, strategy=strategy)
    assert rows(result) == oracle.itemsets(baskets, mincount)
    assert result.stats["baskets"] == len(baskets)
    assert result.stats["scans"] <= 3


@SEEDED
@given(basket_lists, st.integers(1, 6), st.sampled_from(STRATEGIES), budgets, selections)
def test_selections(baskets, mincount, strategy, budget, selection):
    with within(budget):
        result = arm.mine(baskets, layout="baskets", mincount=mincount, strategy=strategy, **selection)
    assert rows(result) == oracle.itemsets(baskets, mincount, **selection)


@SEEDED
@given(basket_lists, st.integers(1, 60), st.integers(1, 4), st.lists(st.integers(0, 9), max_size=2), budgets)
def test_top_without_a_threshold(baskets, top, minlen, contains, budget):
    with within(budget):
        result = arm.mine(baskets, layout="baskets", top=top, minlen=minlen, contains=contains)
    assert rows(result) == oracle.itemsets(baskets, top=top, minlen=minlen, contains=contains)
    assert result.stats["scans"] <= 3


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("table", [1 << 14, 1 << 24], ids=["streamed", "in memory"])
def test_dense_classes_with_many_rows(kind, table):
    baskets = [[*basket, 20] if 3 in basket else basket for basket in random_baskets(1, 6000, 10, 0.6)]
    with within(Budget(2, table, 1 << 24, 1 << 12)):
        result = arm.mine(baskets, mincount=60, strategy="projection", **kind)
    assert rows(result) == oracle.itemsets(baskets, 60, **kind)
    assert ("frames" in result.stats["spill_bytes_by_table"]) == (table == 1 << 14)


@pytest.mark.parametrize(
    ("strategy", "kind"), [("candidates", {"maxlen": 3}), *(("projection", kind) for kind in KINDS)], ids=str
)
def test_classes_of_every_width(strategy, kind):
    rng = random.Random(2)
    baskets = [[rng.randrange(380) for _ in range(5)] for _ in range(14_000)]
    result = arm.mine(baskets, mincount=2, strategy=strategy, **kind)
    assert rows(result) == oracle.itemsets(baskets, 2, **kind)


@pytest.mark.parametrize("table", [1 << 15, 1 << 17])
def test_pairs_of_more_items_than_the_triangle_holds(table):
    rng = random.Random(4)
    weights = [1 / (rank + 1) for rank in range(900)]
    baskets = [rng.choices(range(900), weights, k=rng.choice([1, 2, 5, 20, 40])) for _ in range(1500)] + [
        [0, 1]
    ] * 70_000
    with within(Budget(2, table, 1 << 24, 1 << 15)):
        result = arm.mine(baskets, mincount=2, maxlen=2)
    counts = Counter(each for basket in baskets for size in (1, 2) for each in combinations(sorted(set(basket)), size))
    assert {tuple(items): count for items, count in rows(result)} == {each: n for each, n in counts.items() if n > 1}
    assert "baskets" in result.stats["spill_bytes_by_table"] and "C2" not in result.stats["spill_bytes_by_table"]


def test_sparse_classes_with_many_rows():
    rng = random.Random(3)
    baskets = [[rng.randrange(150) for _ in range(4)] for _ in range(9000)]
    baskets = [[*basket, 200] for basket in baskets] + [[item] for item in range(150)] * 9000  # makes 200 the rarest
    assert rows(arm.mine(baskets, mincount=13, strategy="projection")) == oracle.itemsets(baskets, 13)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_strategies_agree_where_frames_are_repacked(kind):
    rng = random.Random(5)
    patterns = [[item for item in range(19) if rng.random() < 0.85] for _ in range(300)]
    baskets = [[item for item in rng.choice(patterns) if rng.random() < 0.9] for _ in range(60_000)]
    baskets = [[*basket, 30] if {1, 2} <= set(basket) else basket for basket in baskets]
    listed, projected = (arm.mine(baskets, minsup=0.08, strategy=each, **kind) for each in STRATEGIES[1:])
    assert len(listed) > 10_000
    assert projected.to_arrow().equals(listed.to_arrow())


@settings(SEEDED, max_examples=SEEDED.max_examples // 3)
@given(
    basket_lists, st.integers(1, 3), st.lists(st.sampled_from([1, 1, 2, 31, 63, 64, 65, 128]), min_size=9, max_size=9)
)
def test_itemsets_longer_than_a_word_or_several(baskets, mincount, copies):
    """Each item stands for several that always go together, so the closed sets are brute force's, written out."""

    def written_out(items):
        return [1000 * (item + 1) + copy for item in items for copy in range(copies[item])]

    long_baskets = list(map(written_out, baskets))
    for kind in ("closed", "maximal"):
        wanted = [(written_out(items), count) for items, count in oracle.itemsets(baskets, mincount, **{kind: True})]
        assert sorted(rows(arm.mine(long_baskets, mincount=mincount, **{kind: True}))) == sorted(wanted)
    both = oracle.itemsets(baskets, mincount, closed=True, generators=True)
    wanted = [(written_out(items), count) for items, count in both if len(written_out(items)) == len(items)]
    assert sorted(rows(arm.mine(long_baskets, mincount=mincount, closed=True, generators=True))) == sorted(wanted)


def test_one_long_basket_is_never_expanded():
    basket = list(range(40))
    assert rows(arm.mine([basket], mincount=1, closed=True)) == [(basket, 1)]
    assert rows(arm.mine([basket], mincount=1, maximal=True)) == [(basket, 1)]
    assert len(arm.mine([basket], mincount=1, generators=True)) == 0
    assert len(arm.mine([basket], mincount=1, minlen=39)) == 41
    assert rows(arm.mine([basket], top=2, minlen=3)) == [([0, 1, 2], 1), ([0, 1, 3], 1)]
    with pytest.raises(arm.TooManyResults, match="--max-results"):
        arm.mine([basket], mincount=1)
    with pytest.raises(arm.ResourceError, match="--strategy auto"):
        arm.mine([basket], mincount=1, strategy="candidates")


def test_top_with_an_item_that_ties_with_many():
    result = arm.mine([list(range(100))], top=150, contains=50)
    assert rows(result, "length") == [(1,)] + [(2,)] * 99 + [(3,)] * 50


def test_max_results_is_exact():
    assert len(arm.mine([[1, 2, 3, 4]], mincount=1, max_results=15)) == 15
    with pytest.raises(arm.TooManyResults):
        arm.mine([[1, 2, 3, 4]], mincount=1, max_results=14)
