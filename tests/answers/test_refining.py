"""`rules` of saved rules gives what `rules` of the baskets would."""

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import armine_stream as arm
from tests.support import ROOT, SEEDED, long_table, random_baskets, rows

BASKETS = random_baskets(0, 120, 6, 0.5)
SHOP = long_table(BASKETS, row=[row % 2 for row in range(len(BASKETS))])
SHOP = SHOP.append_column("paid", SHOP["item"]).append_column("name", SHOP["item"].cast(pa.string()))
options = st.fixed_dictionaries(
    {"minconf": st.sampled_from([0.2, 0.5, "2/3"])},
    optional={
        "minlift": st.sampled_from([1, 1.1]),
        "antecedent": st.lists(st.integers(0, 6), max_size=4),
        "consequent": st.lists(st.integers(0, 6), max_size=3),
        "contains": st.lists(st.integers(0, 6), max_size=2),
        "max_consequent": st.integers(1, 2),
        "minlen": st.integers(1, 3),
        "maxlen": st.integers(3, 4),
        "top": st.integers(1, 30),
        "sort": st.sampled_from(["count", "confidence", "p_value", "lift", "value"]),
        "measure": st.just(["phi"]),
    },
)


@pytest.mark.parametrize("by", [[], ["row"]], ids=["whole", "groups"])
def test_the_rules_are_those_of_the_baskets(by, tmp_path):
    reading = {"basket": "order", "item": "item", "label": "name", "value": "paid", "by": by}
    arm.rules(SHOP, **reading, minsup=0.04, minconf=0.2).write(saved := tmp_path / "rules.parquet")

    @settings(SEEDED, max_examples=SEEDED.max_examples // 4)
    @given(st.sampled_from([0.04, 0.1]), options)
    def check(minsup, options):
        assert (
            arm.rules(saved, minsup=minsup, **options).to_arrow()
            == arm.rules(SHOP, **reading, minsup=minsup, **options).to_arrow()
        )

    check()


def test_with_no_options_every_row_is_kept():
    for saved in (
        arm.rules(BASKETS, mincount=5, minconf=0.1, sort="phi"),
        arm.partners(BASKETS),
        arm.rules(BASKETS, mincount=500),
    ):
        again = arm.rules(saved)
        assert (again.to_arrow(), again.stats["scans"]) == (saved.to_arrow(), 0)
        assert arm.recommend(again, BASKETS).to_arrow() == arm.recommend(saved, BASKETS).to_arrow()


def test_the_top_of_unordered_rules_are_the_best():
    saved = arm.rules(BASKETS, mincount=5, unordered=True)
    assert rows(arm.rules(saved, top=9)) == rows(arm.rules(BASKETS, mincount=5, top=9))


def test_an_item_that_no_rule_has_is_pointed_out():
    (note,) = arm.rules(arm.rules([["tea", "milk"]], mincount=1), consequent="mlik").stats["notes"]
    assert "'mlik'" in note and "'milk'" in note


@pytest.mark.parametrize(
    "refused",
    [{"prune": True}, {"closed": True}, {"minconf": 0.1}, {"mincount": 2}, {"sort": "value"}, {"exclude": 1}],
    ids=str,
)
def test_what_saved_rules_cannot_give(refused):
    with pytest.raises(arm.UsageError):
        arm.rules(arm.rules(BASKETS, mincount=5), **refused)


@pytest.mark.parametrize("option", [{"minconf": 0.35}, {"mincount": 49}, {"minlift": 13}, {"sort": "lift"}])
def test_no_row_is_taken_from_the_middle_of_an_explanation(option):
    why = arm.explain(ROOT / "data/requests.csv", target="status >= 500")
    assert arm.rules(why, top=1).to_arrow() == why.head(1)
    with pytest.raises(arm.InputError, match="builds on those above"):
        arm.rules(why, **option)
