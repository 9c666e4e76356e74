"""The measures against exact fractions, mlxtend and SciPy."""

import decimal
import itertools
import math
import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from mlxtend.frequent_patterns import apriori, association_rules
from scipy import stats

from armine_stream.answers.measures import measure
from armine_stream.options import DEFAULT_MEASURES, EXTRA_MEASURES


def ratio(top, bottom):
    return float(Fraction(top) / bottom) if bottom else math.inf if top else None


def root(value, sign=1):
    return value and math.copysign(math.sqrt(value), sign)


def exact(both, left, right, baskets):
    """The textbook forms, in shares of the baskets."""
    ab, a, b = (Fraction(count, baskets) for count in (both, left, right))
    chance, margins = a * b + (1 - a) * (1 - b), a * b * (1 - a) * (1 - b)
    return {
        "support": float(ab),
        "confidence": ratio(ab, a),
        "lift": ratio(ab, a * b),
        "leverage": float(ab - a * b),
        "conviction": ratio(1 - b, 1 - ab / a) if a else None,
        "zhang": ratio(ab - a * b, max(ab * (1 - a), a * (b - ab))),
        "jaccard": ratio(ab, a + b - ab),
        "cosine": root(ratio(ab * ab, a * b)),
        "kulczynski": float((ab / a + ab / b) / 2) if a and b else None,
        "imbalance": ratio(abs(a - b), a + b - ab),
        "certainty": ratio(ab / a - b, 1 - b) if a else None,
        "added_value": float(ab / a - b) if a else None,
        "all_confidence": ratio(ab, max(a, b)),
        "odds_ratio": ratio(ab * (1 - a - b + ab), (a - ab) * (b - ab)),
        "phi": root(ratio((ab - a * b) ** 2, margins), ab - a * b),
        "kappa": ratio(1 - a - b + 2 * ab - chance, 1 - chance),
        "chi_squared": ratio(baskets * (ab - a * b) ** 2, margins),
    }


def g_squared(both, left, right, baskets):
    """The textbook form, to 60 digits."""
    cells = [(both, left, right), (left - both, left, baskets - right), (right - both, baskets - left, right)]
    cells.append((baskets - left - right + both, baskets - left, baskets - right))
    with decimal.localcontext(prec=60):
        size = 2 * sum(
            seen * (decimal.Decimal(seen * baskets) / (row * column)).ln() for seen, row, column in cells if seen
        )
    return math.copysign(size, both * baskets - left * right)


def tables(baskets):
    """Every table of a few baskets; of many, random ones, half of them next to independence."""
    if baskets < 20:
        triples = itertools.product(range(baskets + 1), repeat=3)
    else:
        draw = random.Random(baskets).randrange
        sides = [(draw(baskets), draw(baskets)) for _ in range(150)]
        triples = [(both, a, b) for a, b in sides for both in (a * b // baskets + draw(3), draw(min(a, b) + 1))]
    return [(both, a, b) for both, a, b in triples if a + b - baskets <= both <= min(a, b)]


def computed(name, rows, baskets):
    return measure(name, *np.array(rows, np.int64).reshape(-1, 3).T, baskets).to_pylist()


@pytest.mark.parametrize("baskets", [1, 7, 9835, 10**8 + 7, 5 * 10**9, 10**13])
def test_each_measure_is_its_exact_value_rounded_once(baskets):
    rows = tables(baskets)
    wanted = [exact(*row, baskets) for row in rows]
    assert {*wanted[0], "p_value", "g_squared"} == {*DEFAULT_MEASURES, *EXTRA_MEASURES}
    for name in wanted[0]:
        assert computed(name, rows, baskets) == [each[name] for each in wanted], name


def test_no_rows_and_no_baskets():
    for name in DEFAULT_MEASURES + EXTRA_MEASURES:
        assert computed(name, [], 5) == []
        assert computed(name, [(0, 0, 0)], 0) == [1.0 if name == "p_value" else None]


def test_against_mlxtend():
    frame = pd.DataFrame(np.random.default_rng(0).random((200, 5)) < 0.5)
    rules = association_rules(apriori(frame, 0.02), len(frame), min_threshold=0)
    rows = (rules[["support", "antecedent support", "consequent support"]] * 200).round().to_numpy()
    for name in (*DEFAULT_MEASURES, "zhang", "jaccard", "certainty", "kulczynski"):
        theirs = rules["zhangs_metric" if name == "zhang" else name].tolist()
        assert computed(name, rows, 200) == pytest.approx(theirs, abs=1e-12), name


@pytest.mark.parametrize("baskets", [7, 60, 2000])
def test_against_scipy(baskets):
    rows = tables(baskets)
    for (both, a, b), p_value, chi_squared in zip(
        rows, computed("p_value", rows, baskets), computed("chi_squared", rows, baskets), strict=True
    ):
        table = [[both, a - both], [b - both, baskets - a - b + both]]
        assert p_value == pytest.approx(stats.fisher_exact(table, "greater").pvalue, rel=1e-10, abs=1e-300)
        if chi_squared is not None:
            assert chi_squared == pytest.approx(stats.chi2_contingency(table, correction=False).statistic)


def test_p_value_at_billions_of_baskets():
    baskets, left, right = 6 * 10**9, 300, 2 * 10**9
    ways = [math.comb(right, both) * math.comb(baskets - right, left - both) for both in range(left + 1)]
    cases = [1, 80, 100, 101, 130, 300]
    wanted = [sum(ways[both:]) / sum(ways) for both in cases]
    assert computed("p_value", [(both, left, right) for both in cases], baskets) == pytest.approx(wanted, 1e-11, 0)
    # With both sides in half the baskets the distribution is symmetric, and normal to many digits.
    half, spread = baskets // 2, math.sqrt(baskets) / 4
    steps = [-20_000, 0, 1, 20_000, 60_000]
    wanted = [stats.norm.sf((step - 0.5) / spread) for step in steps]
    assert computed("p_value", [(half // 2 + step, half, half) for step in steps], baskets) == pytest.approx(
        wanted, 1e-7
    )


@pytest.mark.parametrize("baskets", [1, 7, 10**4, 10**10])
def test_g_squared_keeps_its_digits_and_ties_with_the_reverse_rule(baskets):
    both, left, right = np.array(tables(baskets)).T
    found = measure("g_squared", both, left, right, baskets).to_pylist()
    assert found == pytest.approx([g_squared(*table, baskets) for table in tables(baskets)], rel=1e-9, abs=1e-14)
    assert found == measure("g_squared", both, right, left, baskets).to_pylist()
