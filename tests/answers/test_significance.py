"""`rules --alpha`, and Fisher's test far into the tail."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import armine_stream as arm
from armine_stream.answers.fisher import is_below, log_p_values
from tests import oracle
from tests.support import SEEDED, budgets, rows, selections, within

repeated_baskets = st.lists(
    st.tuples(st.lists(st.integers(0, 5), max_size=5), st.sampled_from([1, 3, 9, 20])), min_size=3, max_size=9
).map(lambda rows: [basket for basket, repeats in rows for _ in range(repeats)])
filters = st.fixed_dictionaries(
    {"minconf": st.sampled_from(["0", "0.6"])},
    optional={
        "consequent": st.lists(st.integers(0, 5), max_size=2),
        "antecedent": st.lists(st.integers(0, 5), min_size=3),
        "prune": st.booleans(),
        "sort": st.just("support"),
    },
)


@SEEDED
@given(repeated_baskets, st.integers(1, 4), st.one_of(st.just({}), selections), filters, budgets, st.booleans())
def test_significant_rules_are_those_of_brute_force(baskets, mincount, selection, filters, budget, saved):
    with within(budget):
        source = arm.mine(baskets, mincount=1, layout="baskets") if saved else baskets
        reading = {} if saved else {"layout": "baskets"}
        result = arm.rules(source, mincount=mincount, alpha="0.31", **selection, **filters, **reading)
    assert rows(result) == oracle.significant_rules(baskets, "0.31", mincount, **selection, **filters)


@pytest.mark.parametrize(
    ("both", "left", "right", "baskets"),
    [(40, 50, 60, 1000), (3, 50, 60, 1000), (9000, 10**4, 10**4, 10**6), (10**4 + 700, 10**6, 10**7, 10**9)],
)
def test_probabilities_agree_with_scipy_where_they_underflow_too(both, left, right, baskets):
    terms = stats.hypergeom.logpmf(np.arange(both, min(left, right, both + 10**4) + 1), baskets, right, left)
    counts, wanted = [np.array([each]) for each in (both, left, right, baskets)], special.logsumexp(terms)
    assert log_p_values(*counts)[0] == pytest.approx(wanted, rel=1e-6)
    assert is_below(*counts, np.array([wanted + 1e-3]))[0] and not is_below(*counts, np.array([wanted - 1e-3]))[0]


def test_rules_whose_probabilities_underflow_are_still_sorted_by_them():
    baskets = [[1, 2]] * 3000 + [[3, 4]] * 1000 + [[5]] * 5000
    result = arm.rules(baskets, mincount=1, sort="p_value", top=3)
    assert rows(result, "antecedent", "p_value") == [([1], 0), ([2], 0), ([3], 0)]


@pytest.mark.parametrize("alpha", [0, 1, 5])
def test_alpha_is_a_chance(alpha):
    with pytest.raises(arm.UsageError, match="--alpha"):
        arm.rules([[1]], mincount=1, alpha=alpha)
