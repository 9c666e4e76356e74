"""`partners` against brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import armine_stream as arm
from armine_stream.answers import partners
from armine_stream.base.lists import Lists
from armine_stream.mining.companions import Beaten, Sieve
from armine_stream.runtime.budget import Budget
from tests import oracle
from tests.support import SEEDED, basket_lists, budgets, random_baskets, rows, within
from tests.system import write_flat

SORTS = ["g_squared", "count", "confidence", "lift", "cosine", "jaccard", "imbalance", "conviction", "phi"]
COLUMNS = ("antecedent", "rank", "consequent", "count")


@SEEDED
@given(basket_lists, st.integers(1, 3), st.integers(1, 4), st.sampled_from(SORTS), budgets)
def test_partners_are_those_of_brute_force(baskets, mincount, top, sort, budget):
    with within(budget):
        result = arm.partners(baskets, mincount=mincount, top=top, sort=sort, layout="baskets")
    assert rows(result, *COLUMNS) == oracle.partners(baskets, mincount, top, sort)
    assert result.stats["scans"] <= 2


@pytest.mark.parametrize("sort", SORTS[::3])
def test_common_items_count_in_rows_and_rare_ones_in_lists(sort):
    draw = np.random.default_rng(0)
    baskets = [(90 * draw.random(5) ** 3).astype(int).tolist() for _ in range(400)]
    with within(Budget(2, 1 << 12, 1 << 24, 1000)):
        result = arm.partners(baskets, sort=sort, layout="baskets")
    assert rows(result, *COLUMNS) == oracle.partners(baskets, 2, 5, sort)


def test_more_items_than_two_bytes_can_number():
    baskets = [[item, item + 1] for item in range(0, 70_000, 2)] * 2 + [[0, 1]] * 150_000
    result = arm.partners(baskets)
    assert rows(result, *COLUMNS[:3]) == [([item], 1, [item ^ 1]) for item in range(70_000)]
    assert len(arm.mine(baskets, mincount=2)) == 105_000


def test_ratios_that_round_to_one_float_are_told_apart():
    """The partner with the lower count has the higher lift, by one part in 10 ** 18."""
    big = 10**9
    codes, counts = np.arange(4, dtype=np.uint32), np.array([0, 3 * big, 2 * big - 1, 2 * big + 1])
    sieve = Sieve(2, Beaten.NEVER, counts, np.ones(4, int), np.full(4, 9 * big), Lists.blank(np.zeros(4, np.uint32)))
    best = partners._best(np.array([[1, 1], [3, 2], [big + 1, big]]), codes, sieve, "lift")
    assert best["consequent"].to_pylist() == [2, 3]
    counts[2:] = big + 1, big + 2
    best = partners._best(np.array([[1, 1], [2, 3], [big, big + 1]]), codes, sieve, "lift")
    assert best["consequent"].to_pylist() == [3, 2]


def test_the_result_is_rules_with_a_rank(tmp_path):
    baskets = random_baskets(0, 200, 8, 0.4)
    result = arm.partners(baskets, measure="phi", minsup="15%", mincount=3)
    assert result.schema.names[:4] == ["antecedent", "consequent", "rank", "count"]
    assert result.schema.names[-2:] == ["phi", "g_squared"] and result.stats["min_count"] == 30
    for both, left, right, value in rows(result, "count", "antecedent_count", "consequent_count", "g_squared"):
        assert value == pytest.approx(oracle.g_squared(both, left, right, 200))
    assert rows(arm.recount(result, baskets), "count") == rows(result, "count") != []
    with pytest.raises(arm.UsageError, match="scan 3"):
        arm.partners(baskets, strategy="projection")


def test_a_run_resumes_from_its_work_folder(tmp_path):
    path = tmp_path / "in.dat"
    baskets = write_flat(path, random_baskets(0, 200, 8, 0.4))
    assert arm.partners(path, workdir=tmp_path).stats["scans"] == 2
    again = arm.partners(path, workdir=tmp_path, top=2, sort="lift")
    assert again.stats["scans"] == 0 and rows(again, *COLUMNS) == oracle.partners(baskets, 2, 2, "lift")
