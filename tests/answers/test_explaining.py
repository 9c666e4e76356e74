"""`explain` against its definition, and on tables with planted causes."""

import os
import re

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import armine_stream as arm
from armine_stream.runtime.budget import Budget
from tests import oracle
from tests.support import ROOT, SEEDED, budgets, public, rows, within

SEEDS = int(os.environ.get("ARMINE_PLANTED", 1))
# Each cause is its items, and the chance of the outcome where they hold.
PLANTED = {
    "two pairs": {("line=2", "shift=night"): 0.4, ("heat>300", "tool=b"): 0.5},
    "an item in common": {("line=2", "shift=night"): 0.5, ("line=2", "tool=b"): 0.5},
    "a column cut twice": {("heat>300", "tool=b"): 0.4, ("heat<=150", "line=2"): 0.5},
    "two cuts one way": {("heat>200", "tool=b"): 0.4, ("heat>330", "line=2"): 0.6},
    "two numbers": {("age>60", "heat>280"): 0.5, ("line=2", "shift=night", "tool=b"): 0.6},
    "a tail alone": {("wait>55",): 0.6, ("line=2", "shift=night"): 0.3, ("age<=25", "tool=b"): 0.4},
    "a band": {("heat<=260", "heat>210", "tool=b"): 0.6, ("shift=night",): 0.08},
}


def factory(seed, size, causes, noise=0.01):
    random = np.random.default_rng(seed)
    columns = {
        "id": [f"P{number:06}" for number in range(size)],
        "serial": random.permutation(size),
        "made": np.datetime64("2026-01-01") + random.integers(0, 90, size),
        "line": random.integers(1, 7, size),
        "shift": random.choice(["day", "late", "night"], size),
        "tool": random.choice(list("abcde"), size),
        "age": random.integers(18, 80, size),
        "heat": random.uniform(100, 400, size),
        "wait": random.lognormal(2, 1, size).round(2),
        "hum": random.normal(size=size).astype(np.float32),
    }
    risk = np.full(size, noise)
    for cause, chance in causes.items():
        holds = np.ones(size, bool)
        for name, sign, value in map(parts_of, cause):
            cells = columns[name]
            holds &= cells.astype(str) == value if sign == "=" else (cells > float(value)) == (sign == ">")
        risk[holds] = np.maximum(risk[holds], chance)
    return pa.table(columns | {"failed": random.random(size) < risk})


def parts_of(item):
    return re.fullmatch(r"(\w+)(<=|>|=)(.*)", item).groups()


def is_near(found, planted):
    one, other = sorted(map(parts_of, found)), sorted(map(parts_of, planted))
    return len(one) == len(other) and all(
        own[:2] == true[:2]
        and (own == true or (own[1] != "=" and float(own[2]) == pytest.approx(float(true[2]), rel=0.02)))
        for own, true in zip(one, other, strict=False)
    )


@settings(SEEDED, max_examples=SEEDED.max_examples // 3)
@given(
    st.lists(
        st.tuples(
            st.sets(st.sampled_from("abcde")), st.sampled_from([0, 0, 2, 15, 30]), st.sampled_from([0, 1, 9, 40])
        ),
        min_size=6,
        max_size=12,
    ),
    st.integers(1, 5),
    st.integers(1, 4),
    budgets,
)
def test_the_rows_are_those_of_the_definition(kinds, mincount, maxlen, budget):
    baskets = [[*items, "y"] for items, met, _ in kinds for _ in range(met)]
    baskets += [[*items] for items, _, others in kinds for _ in range(others)] + [["a"]]
    table = pa.table({"items": [sorted(set(each) - {"y"}) for each in baskets], "y": ["y" in each for each in baskets]})
    with within(Budget(budget.threads, max(budget.table, 1 << 14), budget.shared, max(budget.chunk, 200))):
        result = arm.explain(table, target="y", mincount=mincount, maxlen=maxlen, alpha="0.31", top=4)
    found = rows(result, "antecedent", "count", "antecedent_count", "coverage")
    assert [(*row[:3], round(row[3] * result.stats["targets"])) for row in found] == oracle.explanation(
        baskets, "y", mincount, maxlen, "0.31", 4
    )


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("name", PLANTED)
def test_planted_causes_are_found_and_nothing_else(name, seed):
    result = arm.explain(factory(seed, 60_000, PLANTED[name]), target="failed")
    found = [items for (items,) in rows(result, "antecedent")]
    assert len(found) == len(PLANTED[name]), found
    assert all(any(is_near(each, cause) for each in found) for cause in PLANTED[name]), found
    assert result.stats["scans"] == 1


def test_a_shuffled_outcome_has_no_explanation():
    results = [
        arm.explain(factory(seed, 2000, {}, (0.002, 0.01, 0.1, 0.5)[seed % 4]), target="failed")
        for seed in range(8 * SEEDS)
    ]
    assert sum(map(bool, results)) <= len(results) // 20
    assert all("Nothing stands out" in each.stats["notes"][-1] for each in results if not each)


def test_the_rows_depend_on_neither_format_nor_order_nor_threads(tmp_path):
    table = factory(0, 9000, PLANTED["two pairs"])
    wanted = arm.explain(table, target="failed").to_arrow()
    (folder := tmp_path / "parts").mkdir()
    for number in range(3):
        pyarrow.csv.write_csv(table[3000 * number :][:3000].sort_by("heat"), folder / f"{number}.csv")
    with within(Budget(3, 1 << 22, 1 << 24, 5000)):
        assert arm.explain(folder, target="failed", workdir=tmp_path).to_arrow() == wanted and len(wanted) == 2
        assert arm.explain(folder, target="failed", workdir=tmp_path, top=1).stats["scans"] == 0


def test_an_explanation_is_recounted_with_its_cuts(tmp_path):
    arm.explain(factory(0, 9000, PLANTED["two pairs"]), target="failed").write(saved := tmp_path / "why.parquet")
    later = factory(1, 5000, PLANTED["two pairs"])
    frame = later.to_pandas()
    for items, both, left, right in rows(
        arm.recount(saved, later), "antecedent", "count", "antecedent_count", "consequent_count"
    ):
        terms = [
            f"{name}.astype('str') == {value!r}" if sign == "=" else name + sign + value
            for name, sign, value in map(parts_of, items)
        ]
        inside = frame.query(" and ".join(terms))
        assert (both, left, right) == (inside.failed.sum(), len(inside), frame.failed.sum())


def test_words_in_a_numeric_column_are_items_and_codes_keep_their_spelling():
    random = np.random.default_rng(0)
    dose = np.where(random.random(3000) < 0.1, "refused", random.uniform(0, 9, 3000).round(3).astype(str))
    table = pa.table({"dose": dose, "app": (app := random.choice(["1.1", "1.10", "2.0"], 3000))})
    result = arm.explain(table.append_column("ill", pa.array((dose == "refused") | (app == "1.10"))), target="ill")
    assert rows(result, "antecedent") == [(["app=1.10"],), (["dose=refused"],)]


def stays():
    random = np.random.default_rng(0)
    codes = [random.choice(30, 4, replace=False).tolist() for _ in range(3000)]
    return codes, [{3, 7} <= set(each) or 11 in each or random.random() < 0.02 for each in codes]


@pytest.mark.parametrize("form", ["lists", "in the lists", "long", "among the items"])
def test_lists_and_long_tables(form):
    codes, again = stays()
    flagged = [[*each, *[99] * flag] for each, flag in zip(codes, again, strict=True)]
    lines = [(stay, code, code == each[0] and again[stay]) for stay, each in enumerate(codes) for code in each]
    long = {"basket": "stay", "item": "code"}
    data, options = {
        "lists": (pa.table({"codes": codes, "again": again}), {"target": "again"}),
        "in the lists": (pa.table({"codes": flagged}), {"target": "list_contains(codes, 99)"}),
        "long": (pa.table(list(zip(*lines, strict=True)), ["stay", "code", "again"]), long | {"target": "again"}),
        "among the items": (
            pa.Table.from_pylist([{"stay": stay, "code": code} for stay, each in enumerate(flagged) for code in each]),
            long | {"target": "code = 99"},
        ),
    }[form]
    with within(Budget(2, 1 << 16, 1 << 24, 2000)):
        result = arm.explain(data, **options)
    assert rows(result, "antecedent", "confidence", "consequent_count") == [
        (["11"], 1, sum(again)),
        (["3", "7"], 1, sum(again)),
    ]
    options.pop("target")
    assert rows(arm.recount(result, data, **options), "count") == rows(result, "count")


def test_poisonous_mushrooms_take_few_rows():
    assert rows(arm.explain(public("mushrooms.csv"), target="type = 'p'", top=5), "coverage")[-1][0] > 0.98


def test_a_row_reads_as_a_sentence():
    text = " ".join(arm.explain(ROOT / "data/requests.csv", target="status >= 500").table().split())
    assert (
        "2. With app=4.2 and region=eu-west, status >= 500 holds in 30.6% of 157 baskets, against 1.47% elsewhere."
        " That covers 40.3% of the cases, and 81.5% with the rows above."
    ) in text


@pytest.mark.parametrize(("target", "words"), [("x > 5", "no basket meets"), ("x < 5", "every basket meets")])
def test_an_outcome_that_never_or_always_holds_is_said_to(target, words):
    result = arm.explain(pa.table({"x": [1, 2], "y": ["a", "b"]}), target=target)
    assert not result and words in result.stats["notes"][-1] and "coverage" in result.schema.names


@pytest.mark.parametrize(
    ("target", "words"), [("x + 1", "true or false"), ("z = 1", "no column 'z'"), ("x >", "not one SQL")]
)
def test_a_target_that_is_no_condition_is_refused(target, words):
    with pytest.raises(arm.ArmineError, match=words):
        arm.explain(pa.table({"x": [1, 2], "y": ["a", "b"]}), target=target)
