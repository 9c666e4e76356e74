"""The library as a user meets it: results passed on, items named as Python values, and what a run says of itself."""

import datetime
import inspect
import shlex
import typing

import pyarrow as pa
import pytest

import armine_stream as arm
from armine_stream import api, options
from armine_stream.cli.commands import commands
from armine_stream.cli.flags import Flag
from tests.support import random_baskets, rows

BASKETS = [["a", "b"], ["a", "b", "c"], ["a"]]


@pytest.mark.parametrize("form", ["result", "table", "csv", "jsonl"])
def test_itemsets_in_any_form_are_not_taken_for_baskets(form, tmp_path):
    itemsets = arm.mine(BASKETS, mincount=1)
    given = {"result": itemsets, "table": itemsets.to_arrow()}.get(form, tmp_path / f"itemsets.{form}")
    if form in ("csv", "jsonl"):
        itemsets.write(given)
    with pytest.raises(arm.InputError, match="mined itemsets, not baskets"):
        arm.mine(given, mincount=1)
    assert arm.mine(given, mincount=1, column="items").stats["baskets"] == len(itemsets)


@pytest.mark.parametrize(
    ("held", "offered"),
    [(1.0, 10.0), (True, False), (b"a", b"b"), (datetime.datetime(2020, 1, 2, 3), datetime.datetime(2020, 1, 3))],
)
def test_typed_items_are_named_by_their_python_values(held, offered):
    baskets = pa.array([[held, offered], [held]])
    assert arm.mine(baskets, mincount=1, exclude=held).to_arrow()["items"].to_pylist() == [[offered]]
    rules = arm.rules(baskets, mincount=1, antecedent=held, consequent=offered)
    assert rules.to_arrow()["consequent"].to_pylist() == [[offered]]
    assert arm.recommend(rules, with_items=[held]).to_arrow()["item"].to_pylist() == [offered]


def test_bytes_that_are_no_text_cannot_be_named():
    with pytest.raises(arm.UsageError, match="--exclude"):
        arm.mine([[b"\xff"]], mincount=1, exclude=b"\xff")


def test_a_run_names_what_it_read_itself():
    rules = arm.rules(arm.mine(BASKETS, mincount=1))
    assert rules.stats["layout"] == "saved itemsets"
    assert arm.recommend(rules, with_items="a").stats["layout"] == "the items given"


@pytest.mark.parametrize(("where", "shown"), [("sku <> 'b'", "\"sku <> 'b'\""), ("sku <> '$b'", "'sku <> '")])
def test_options_are_shown_as_a_shell_takes_them(where, shown):
    table, reading = pa.table({"id": [1], "sku": ["a"]}), {"basket": "id", "item": "sku", "where": where}
    line = arm.inspect(table, **reading).to_dict()["command"]
    assert where in shlex.split(line) and f"--where {shown}" in line


def test_a_recount_on_other_items_says_so():
    itemsets = arm.mine(BASKETS, mincount=1)
    assert "fell to 0" in arm.recount(itemsets, [["x"]]).stats["notes"][0]
    assert not arm.recount(itemsets, [["c"]]).stats["notes"]


def test_a_pattern_meant_for_labels_is_explained():
    table = pa.table({"id": [1, 1], "sku": ["a", "b"], "name": ["tea", "milk"]})
    rules = arm.rules(table, basket="id", item="sku", label="name", mincount=1, consequent="tea")
    assert not len(rules) and "nearest: 'a' (tea)" in rules.stats["notes"][-1]


def test_a_result_as_a_pandas_frame():
    frame = arm.mine([["tea", "milk"], ["tea"]], mincount=2).to_pandas()
    assert (frame["items"].map(list).tolist(), frame["count"].tolist()) == ([["tea"]], [2])


@pytest.mark.parametrize("name", [name for name in commands.commands if name != "compile"])
def test_a_function_has_the_options_of_its_command(name):
    function = getattr(arm, name)
    keywords = {
        each.name: each for each in inspect.signature(function).parameters.values() if each.kind == each.KEYWORD_ONLY
    }
    flags = {
        each.name for each in commands.commands[name].params if isinstance(each, Flag) and each.section != "Output"
    }
    assert set(keywords) == flags | {"filesystem", "progress"}
    assert set(keywords) < set(typing.get_type_hints(function))
    assert all(f"\n        {keyword}: " in function.__doc__ for keyword in keywords)
    defaults = {
        keyword: each.default
        for keyword, each in keywords.items()
        if name not in ("recommend", "partners", "explain")
        or keyword not in ("top", "sort", "target", "maxlen", "alpha")
    }
    for group in (options.Reading, options.Threshold, options.Selection, options.RuleOptions, options.Resources):
        assert group.of(defaults) == group()


def test_the_types_name_the_choices():
    assert (typing.get_args(api.Layout), typing.get_args(api.Strategy)) == (options.LAYOUTS, options.STRATEGIES)


@pytest.mark.parametrize(("typed", "meant"), [("minsupp", "minsup"), ("min_support", "minsup"), ("max_len", "maxlen")])
def test_a_mistyped_keyword_suggests_the_right_one(typed, meant):
    with pytest.raises(TypeError, match=f"'{typed}'; did you mean '{meant}'"):
        arm.mine(BASKETS, **{typed: 1})


@pytest.mark.parametrize("function", [arm.mine, arm.rules])
def test_unordered_rows_are_the_same_rows(function):
    baskets = random_baskets(0, 200, 9, 0.6)
    ordered, unordered = (rows(function(baskets, mincount=5, unordered=asked)) for asked in (False, True))
    assert unordered != ordered and sorted(unordered) == sorted(ordered)
    assert rows(function(baskets, mincount=5, unordered=True, top=7)) == ordered[:7]


def test_what_needs_an_order_never_takes_unordered_rows():
    baskets = random_baskets(0, 200, 9, 0.6)
    expected = arm.recommend(arm.rules(baskets, mincount=5), with_items=[1]).to_arrow()
    from_unordered = arm.rules(arm.mine(baskets, mincount=5, unordered=True))
    assert arm.recommend(from_unordered, with_items=[1]).to_arrow() == expected
    assert rows(arm.rules(baskets, mincount=5, unordered=True, sort="lift")) == rows(from_unordered)
