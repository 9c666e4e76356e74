"""Rules, recounts and recommendations against brute force."""

import datetime
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import armine_stream as arm
from armine_stream.answers.divisions import divisions_of
from armine_stream.answers.ordering import RuleRecords
from armine_stream.base.arrays import to_arrow
from armine_stream.base.jit import kernel
from armine_stream.base.lists import Lists
from armine_stream.base.order import order_of
from armine_stream.base.ratios import is_at_least, reaches
from armine_stream.mining import planning
from armine_stream.runtime.budget import Budget
from armine_stream.runtime.sorting import records_batch
from tests import oracle
from tests.support import PAPER, SEEDED, basket_lists, budgets, random_baskets, rows, selections, within

short_baskets = basket_lists.map(lambda baskets: [[item for item in basket if item < 6] for basket in baskets]).filter(
    lambda baskets: len(set(map(len, baskets))) > 1 or max(baskets[0], default=2) > 1  # or they might be one-hot rows
)
rule_options = st.fixed_dictionaries(
    {"minconf": st.sampled_from(["0", "0.5", "0.6", "0.75", "1"])},
    optional={
        "minlift": st.sampled_from(["1", "1.25", "2"]),
        "antecedent": st.lists(st.integers(0, 5), max_size=5),
        "consequent": st.lists(st.integers(0, 5), max_size=5),
        "max_consequent": st.integers(1, 2),
        "prune": st.booleans(),
        "sort": st.sampled_from(["confidence", "support", "lift"]),
    },
)


@SEEDED
@given(short_baskets, st.integers(1, 3), rule_options, st.one_of(st.just({}), selections), budgets, st.booleans())
def test_rules(baskets, mincount, options, selection, budget, from_saved):
    with within(budget):
        source = arm.mine(baskets, mincount=1) if from_saved else baskets
        result = arm.rules(source, mincount=mincount, **options, **selection)
    assert rows(result) == oracle.rules(baskets, mincount, **options, **selection)
    assert not from_saved or result.stats["scans"] == 0


@SEEDED
@given(
    short_baskets,
    st.integers(1, 3),
    rule_options,
    st.lists(st.integers(0, 5), min_size=1, max_size=2),
    st.sampled_from(["closed", "several", "maximal", "pruned", "consequent", "antecedent", "contains", "prune", "one"]),
    st.one_of(st.just({}), selections),
    budgets,
)
def test_rules_whose_options_are_pushed_into_the_search(baskets, mincount, options, items, pushed, selection, budget):
    options |= (
        selection
        | {
            "closed": {"closed": True, "max_consequent": 1, "prune": False},
            "several": {"closed": True, "max_consequent": 3, "prune": False, "generators": False},
            "maximal": {"maximal": True, "max_consequent": 2, "prune": False},
            "pruned": {"prune": True, "max_consequent": 3, "consequent": []},
            "consequent": {"consequent": items},
            "prune": {"prune": True, "max_consequent": 1, "consequent": []},
            "one": {"consequent": items[:1]},
            "antecedent": {"antecedent": items, "consequent": []},
            "contains": {"contains": items, "consequent": []},
        }[pushed]
    )
    with within(budget):
        result = arm.rules(baskets, mincount=mincount, strategy="projection", **options)
    assert rows(result) == oracle.rules(baskets, mincount, **options)


@pytest.mark.parametrize("table", [1 << 14, 1 << 24], ids=["streamed", "in memory"])
@pytest.mark.parametrize("prune", [False, True])
@pytest.mark.parametrize("side", ["antecedent", "consequent"])
def test_a_side_is_pushed_into_dense_classes(table, prune, side):
    baskets = [[*basket, 20] if {3, 4} <= set(basket) else basket for basket in random_baskets(1, 6000, 10, 0.6)]
    options = {side: [20, 3], "minconf": 0.6, "prune": prune}
    with within(Budget(2, table, 1 << 24, 1 << 12)):
        found = arm.rules(baskets, mincount=60, strategy="projection", **options)
    assert rows(found) == rows(arm.rules(arm.mine(baskets, mincount=60), **options))


@pytest.mark.parametrize("typed", [int, float, "{}%_*".format, lambda days: datetime.date.fromordinal(days + 730_000)])
def test_an_item_leaves_out_the_itemsets_that_it_never_meets(typed):
    one, other = typed(50), typed(51)
    baskets = pa.array([[typed(item) for item in range(40)]] * 2 + [[one, other]] * 2)
    assert rows(arm.rules(baskets, mincount=2, antecedent=one), "consequent") == [([other],)]
    assert rows(arm.rules(baskets, mincount=2, contains=one), "consequent") == [([other],), ([one],)]


def test_few_rules_of_a_long_basket_never_list_its_subsets():
    baskets = [list(range(40))] * 2 + [[50]]
    assert len(arm.rules(baskets, mincount=2, closed=True, max_consequent=1)) == 40
    assert len(arm.rules(baskets, mincount=2, closed=True, max_consequent=2)) == 40 + 40 * 39 // 2
    assert len(arm.rules(baskets, mincount=2, consequent=7, prune=True)) == 39
    assert len(arm.rules(baskets, mincount=2, max_consequent=1, prune=True)) == 40 * 39
    assert len(arm.rules(baskets, mincount=2, maximal=True, consequent=7)) == 1
    assert len(arm.rules(baskets, mincount=2, maximal=True, consequent=7, prune=True)) == 0
    assert len(arm.rules(baskets, mincount=2, generators=True)) == 0
    assert rows(arm.mine([*baskets, [50]], mincount=2, maximal=True, generators=True)) == [([50], 2)]
    assert len(arm.rules(baskets + [[60, 61]] * 3, mincount=2, sort="count", top=2)) == 2


@pytest.mark.parametrize("table", [1 << 14, 1 << 24], ids=["streamed", "in memory"])
@pytest.mark.parametrize("kind", [{}, {"closed": True}, {"maximal": True}, {"generators": True}, {"maxlen": 4}])
@pytest.mark.parametrize("prune", [False, True])
def test_one_consequent_is_pushed_into_dense_classes(table, kind, prune):
    baskets = [[*basket, 20] if {3, 4} <= set(basket) else basket for basket in random_baskets(1, 6000, 9, 0.6)]
    options = {"max_consequent": 1, "minconf": 0.6, "prune": prune, **kind}
    with within(Budget(2, table, 1 << 24, 1 << 12)):
        found = arm.rules(baskets, mincount=200, strategy="projection", **options)
    assert len(found) and rows(found) == rows(arm.rules(arm.mine(baskets, mincount=200), **options))


@pytest.mark.parametrize("table", [1 << 12, 1 << 15, 1 << 24], ids=["nothing fits", "generators fit", "all fits"])
@pytest.mark.parametrize("kind", ["closed", "maximal", "prune", "unordered"])
def test_several_consequents_take_their_counts_from_generators(table, kind):
    drawn = random_baskets(4, 50, 5, 0.6)
    baskets = [[*basket, *(10 + item for item in basket if item < 3), *[20] * (4 in basket)] for basket in drawn]
    options = {"max_consequent": 2, "minconf": "0.7", kind: True}
    with within(Budget(2, table, 1 << 24, 1 << 12)):
        found = rows(arm.rules(baskets, mincount=4, strategy="projection", **options))
    options.pop("unordered", None)
    assert found and sorted(found) == sorted(oracle.rules(baskets, 4, **options))


@pytest.mark.parametrize("options", [{"max_consequent": 1}, {"max_consequent": 2}, {"consequent": 3}])
def test_a_rule_of_more_items_than_a_word_has_bits_is_refused(options):
    short, long = [[100, 101, 3]] * 3, [list(range(65))] * 2
    with pytest.raises(arm.ResourceError, match=r"65 items.*--maxlen 64"):
        arm.rules(short + long, mincount=2, closed=True, **options)
    assert rows(arm.rules(short + long, mincount=2, closed=True, maxlen=64, **options), "count")[0] == (3,)


def test_a_long_closed_itemset_is_no_generator():
    assert len(arm.rules([list(range(65))] * 2 + [[70]], mincount=2, closed=True, generators=True, consequent=3)) == 0


@pytest.mark.parametrize("sort", ["count", "leverage", "p_value", "g_squared"])
@pytest.mark.parametrize("more", [{}, {"minconf": 0.97}, {"consequent": 20, "prune": True}, {"generators": True}])
@pytest.mark.parametrize("strategy", ["candidates", "projection"])
def test_the_best_rules_are_found_among_ever_more_itemsets(monkeypatch, sort, more, strategy):
    monkeypatch.setattr(planning, "_FIRST_ITEMSETS", 0)
    baskets = [[*basket, 20] if {3, 4} <= set(basket) else basket for basket in random_baskets(2, 300, 11, 0.6)]
    options = {"sort": sort, "top": 2, **more}
    found = arm.rules(baskets, mincount=2, strategy=strategy, **options)
    assert len(found) == 2 and rows(found) == rows(arm.rules(arm.mine(baskets, mincount=2), **options))


@SEEDED
@given(short_baskets, basket_lists, budgets, st.booleans())
def test_recount(old, new, budget, as_text):
    itemsets, rules = arm.mine(old, mincount=2), arm.rules(old, mincount=2)
    data = [list(map(str, basket)) for basket in new] if as_text else new
    with within(budget):
        again, rules_again = (arm.recount(saved, data, layout="baskets") for saved in (itemsets, rules))
    assert rows(again, "items", "old_count", "count") == [(i, n, oracle.count(new, i)) for i, n in rows(itemsets)]
    assert rows(rules_again) == [
        (left, right, *(oracle.count(new, side) for side in (left + right, left, right)))
        for left, right, *_ in rows(rules)
    ]
    assert rows(rules_again, "old_lift") == rows(rules, "lift")
    assert again.stats["scans"] == 1


def test_only_the_star_is_special_in_a_pattern():
    baskets = [["a_b", "axb", "5%", "50", "c\\d", "z"]]
    result = arm.rules(baskets, mincount=1, maxlen=2, antecedent="z", consequent=["a_*", "5%", "c\\*"])
    assert rows(result, "consequent") == [(["5%"],), (["a_b"],), (["c\\d"],)]


@pytest.mark.parametrize("lacking", [{"maximal": True}, {"closed": True}, {"top": 5}, {"minlen": 2}, {"contains": 3}])
def test_saved_itemsets_without_their_subsets_are_refused(lacking):
    with pytest.raises(arm.InputError, match=f"without --{next(iter(lacking))}"):
        arm.rules(arm.mine(PAPER, mincount=3, **lacking))


def test_a_saved_threshold_and_length_bind_the_rules():
    short = arm.mine(PAPER, mincount=3, maxlen=2)
    assert rows(arm.rules(short)) == oracle.rules(PAPER, 3, maxlen=2)
    with pytest.raises(arm.UsageError, match="only rise"):
        arm.rules(short, mincount=2)
    with pytest.raises(arm.UsageError, match="--maxlen 2"):
        arm.rules(short, maxlen=3)


def test_ratios_stay_exact_at_billions_of_baskets():
    big = 9_000_000_000
    both, left = np.array([big - 2, big - 1, 2, 3]), np.array([big - 1, big, 4, 6])
    masks, order = np.ones(4, np.uint64), RuleRecords(big, 2, None)
    splits = divisions_of(Lists.from_matrix(np.tile([0, 1], (4, 1))), both, masks, masks).append_column(
        "left", to_arrow(left)
    )
    records = order.pack(splits, np.full(4, big), big)
    ordered = order.unpack(records_batch(records.take(order_of(records)))).to_pydict()
    assert ordered["count"] == both[[1, 0, 3, 2]].tolist() and ordered["antecedent_count"] == [big, big - 1, 6, 4]
    assert (ordered["antecedent"], ordered["consequent"]) == ([[1]] * 4, [[0]] * 4)
    assert reaches([both], [left], Fraction(big - 1, big)).tolist() == [0, 1, 0, 0]
    compare = kernel(lambda *counts: is_at_least(*counts))
    assert [compare(both[one], left[one], both[other], left[other]) for one, other in enumerate([1, 0, 3, 0])] == [
        0,
        1,
        1,
        0,
    ]
    root = 3037000500  # these two cross products lie on either side of 2 ** 63
    assert compare(root, root, root - 1, root) and not compare(root - 1, root, root, root)


@pytest.mark.parametrize("most", [1, 3])
def test_many_rules_are_ordered_without_being_written_again(most):
    baskets = random_baskets(3, 300, 15, 0.75)
    with within(Budget(2, 16 << 20, 1 << 25)):
        result = arm.rules(baskets, mincount=25, minconf=0.75 if most == 1 else 0.6, max_consequent=most)
    table = result.to_arrow()
    assert len(table) > 50_000 and "sorting" not in result.stats["spill_bytes_by_table"]
    assert table == arm.rules(baskets, mincount=25, minconf=0.75 if most == 1 else 0.6, max_consequent=most).to_arrow()
    assert table["lift"].to_pylist() == sorted(table["lift"].to_pylist(), reverse=True)
