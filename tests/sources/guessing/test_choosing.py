"""What is taken unasked, what is printed first, and what a scan notices later."""

import itertools
import re
import shlex

import pyarrow as pa
import pytest

import armine_stream as arm
from armine_stream.errors import InputError
from armine_stream.sources.guessing import doubts
from tests.sources.reading import ways_in
from tests.support import ROOT

BASKETS = [["tea", "jam"], ["tea", "oats"], ["tea", "jam", "oats"], ["jam"], ["oats", "tea"], ["jam", "tea"]] * 5
WANTED = sorted(map(sorted, BASKETS))


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def sales(spell):
    return [spell(number, item) for number, basket in enumerate(BASKETS) for item in basket]


@pytest.mark.parametrize(
    ("text", "first_way"),
    [
        ("cart,item\n" + lines(sales(lambda n, item: [f"{{6F96-{n:04X}}}", item])), "--basket cart --item item"),
        ("order,title,status\n" + lines(sales(lambda n, item: [n, item, "[sent]"])), "--basket order --item title"),
        (lines(sales(lambda n, item: [n, item]), ";"), "--basket 1 --item 2 --no-header"),
        ("n,Item 1,Item 2,Item 3\n" + lines([len(b), *b] for b in BASKETS), "--layout baskets --ignore n --header"),
        (lines([f"T{n}", *basket] for n, basket in enumerate(BASKETS)), "--layout baskets --ignore 1"),
        ("V1,V2,V3\n" + lines([*b, "NA", "NA"][:3] for b in BASKETS), "--layout baskets --header --null NA"),
        (
            "id,0,1,2\n" + lines([n, *b, "", ""][:4] for n, b in enumerate(BASKETS)),
            "--layout baskets --ignore id --header",
        ),
        (lines([*basket, "#N/A", "#N/A"][:3] for basket in BASKETS), "--layout baskets --null '#N/A'"),
        (lines([*basket, -1] for basket in BASKETS), "--layout baskets --null -1"),
        (lines([f'"{",".join(basket)}"'] for basket in BASKETS), "--column 1 --item-sep , --no-header"),
        ("May\nby the till\n\n" + lines(BASKETS), "--layout baskets --skip 3"),
        (lines(BASKETS, " "), "--layout baskets --sep space"),
        ("id;items\n" + lines(enumerate(map("|".join, BASKETS)), ";"), "--column items --item-sep '|'"),
    ],
    ids=lambda value: value[:20],
)
def test_the_likeliest_way_comes_first_and_shows_its_first_basket(read_text, text, first_way):
    with pytest.raises(InputError) as refusal:
        read_text(text)
    assert re.fullmatch(rf"  {re.escape(first_way)} {{3,}}.*\{{tea, jam\}}", str(refusal.value).split("\n")[1])
    found = [read_text(text, **way).unordered for way in ways_in(refusal.value)]
    assert found[0] == WANTED and all(one != other for one, other in itertools.combinations(found, 2))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (lines([*basket, f"{1.1 * len(basket):.2f}"] for basket in BASKETS), {}),
        (lines([f'"{",".join(basket)}"'] for basket in BASKETS), {"item_sep": ","}),
        ("n,Item 1,Item 2,Item 3\n" + lines([len(b), *b] for b in BASKETS), {"layout": "baskets", "header": True}),
    ],
    ids=["a price at the end", "no column to split", "a size below a header"],
)
def test_what_would_be_misread_is_refused(read_text, text, options):
    with pytest.raises(InputError, match="one of these"):
        read_text(text, **options)


def test_the_least_items_of_sorted_baskets_are_no_ids(read_text):
    text = "1 2 3\n1\n4 5 6 7\n1 8\n9 10\n11 12 13\n1 3 7\n17 18\n11 13 19\n1 3 25\n"
    assert len(read_text(text, "in.txt").baskets) == 10


def test_files_that_spell_their_ids_in_two_ways(read, tmp_path):
    (tmp_path / "a.csv").write_text("order,sku\n1,10\n1,11\n2,10\n")
    (tmp_path / "b.csv").write_text("order,sku\n3,11.0\n4,\n")
    with pytest.raises(InputError, match="--derive") as refusal:
        read(tmp_path, basket="order", item="sku")
    derive = shlex.split(str(refusal.value).partition("--derive")[2])
    assert read(tmp_path, basket="order", item="sku", derive=derive).unordered == [[], [10], [10, 11], [11]]


def test_a_list_beside_a_repeated_key_is_not_taken_unasked(read):
    table = pa.table({"order_id": [1, 1, 2], "title": ["a", "b", "a"], "authors": [["x"], ["y", "z"], ["x"]]})
    with pytest.raises(InputError, match="a key repeats") as refusal:
        read(table)
    assert ways_in(refusal.value)[:2] == [{"basket": ["order_id"], "item": "title"}, {"column": "authors"}]
    assert read(pa.table({"order_id": [1, 2], "customer_id": [7, 7], "items": [["x"], ["y"]]})).baskets == [
        ["x"],
        ["y"],
    ]


@pytest.mark.parametrize(("first", "late", "way"), [("tea", "tea;jam", ";"), ("7", "7 8", "space"), ("7", "7|8", "|")])
def test_a_separator_below_the_sample_is_noticed(read_text, first, late, way):
    text = f"{first}\n" * 1199 + f"{late}\n"
    with pytest.raises(InputError, match="line 1200 ") as refusal:
        read_text(text, layout="baskets")
    assert ways_in(refusal.value)[0] == {"layout": "baskets", "sep": way}
    assert [len(read_text(text, **each).baskets[-1]) for each in ways_in(refusal.value)] == [2, 1]


def test_a_late_change_of_separator_is_noticed_but_not_a_late_name(read_text):
    with pytest.raises(InputError, match=r"line 1201 .*semicolon"):
        read_text(lines(BASKETS * 40) + lines(BASKETS, ";"))
    assert read_text(lines(BASKETS * 40) + "tea,salt; coarse\n").baskets[-1] == ["salt; coarse", "tea"]


def test_the_plan_and_the_first_basket_are_reported(tmp_path):
    (tmp_path / "in.csv").write_text("May\n\norder;sku\n9;tea\n8;oats\n9;jam\n")
    stats = arm.mine(tmp_path / "in.csv", basket="order", item="sku", mincount=1).stats
    dialect = {"separator": ";", "skip": 2, "header": True, "null": ""}
    assert stats["plan"] == {"container": "text", **dialect, "layout": "long", "columns": ["order", "sku"]}
    assert stats["first_basket"] == ["tea", "jam"]
    assert arm.inspect([[1, 2, 3], [5, 4, 5]], max_basket=2).first_basket == ["5", "4"]


def test_the_docs_state_every_sign_with_its_points():
    page = (ROOT / "docs/guessing.md").read_text().lower()
    for sign in doubts.BEFORE_READING + doubts.AFTER_READING:
        assert f"| {sign.points} | {sign.words.lower()}" in page
