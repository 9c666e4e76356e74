"""The HTML page of rules, used as a reader would use it, against the result that it was made from."""

import math
import re
from datetime import date

import pyarrow as pa
import pytest
from playwright.sync_api import expect

import armine_stream as arm
from armine_stream.results import report
from tests.results.reader import bound, column, downloaded, downloaded_rows, pick, settled, sides_of
from tests.support import ROOT, public

GROCERIES = ROOT / "data/groceries.csv"
IS_IN_SIGHT = """(node) => {
    const { top, bottom } = node.getBoundingClientRect(), bar = document.getElementById("bar");
    const covered = bar.contains(node) || bar.getBoundingClientRect().top > 0 ? 0 : bar.offsetHeight;
    return node !== document.body && top >= covered - 1 && top < innerHeight && bottom > 0;
}"""


@pytest.fixture(scope="module")
def rules():
    return arm.rules(GROCERIES, mincount=10, minconf=0.2)


@pytest.fixture(scope="module")
def table(rules):
    return rules.to_arrow().to_pylist()


def items_of(rule):
    return rule["antecedent"] + rule["consequent"]


def test_the_download_has_every_rule_with_its_exact_figures(show, rules, table):
    page = show(rules)
    expect(page.locator("h1")).to_contain_text(f": {len(table):,} rules")
    expect(page.locator("#partial")).to_be_hidden()
    figures = rules.schema.names[2:]
    got = [row | {name: float(row[name]) for name in figures} for row in downloaded_rows(page)]
    commonest_first = sorted(table, key=lambda rule: -rule["count"])
    assert [{name: row[name] for name in rules.schema.names} for row in got] == commonest_first
    expect(column(page, "Count")).to_have_text([str(rule["count"]) for rule in commonest_first[:25]])
    again = arm.recount(str(downloaded(page)), GROCERIES).to_arrow()
    assert again["count"].to_pylist() == again["old_count"].to_pylist() == [each["count"] for each in commonest_first]


def test_each_filter_keeps_the_rules_that_it_names(show, rules, table):
    page = show(rules)
    for use, keeps in [
        (lambda: pick(page, "MILK"), lambda rule: "milk" in items_of(rule)),
        (lambda: pick(page, "milk", "if"), lambda rule: "milk" in rule["antecedent"]),
        (lambda: pick(page, "milk", "then"), lambda rule: "milk" in rule["consequent"]),
        (lambda: pick(page, "sauce tom", "not"), lambda rule: "tomato sauce" not in items_of(rule)),
        (lambda: bound(page, "count", "30"), lambda rule: rule["count"] >= 30),
        (lambda: bound(page, "lift", "2,5"), lambda rule: rule["lift"] >= 2.5),
        (lambda: bound(page, "maxlen", "2"), lambda rule: len(items_of(rule)) == 2),
        *(
            (lambda typed=typed: bound(page, "confidence", typed), lambda rule: rule["confidence"] >= 0.6)
            for typed in ("0.6", "60", "60 %")
        ),
    ]:
        use()
        wanted = list(filter(keeps, table))
        assert 0 < len(wanted) < len(table) and sides_of(downloaded_rows(page)) == sides_of(wanted)
        expect(page.locator("#matches")).to_have_text(f"{len(wanted):,} of {len(table):,} rules")
        settled(page, lambda: page.click("#clear"))
    bound(page, "count", "many")
    expect(page.locator("#misread")).to_contain_text("“many” is not used")
    bound(page, "count", "1,000,000")
    expect(page.locator("#nothing")).to_have_text("No rule matches these filters.")


def test_names_match_whole(show):
    baskets = [["butter", "whole milk"], ["butter milk", "tea"], ["ham", "tea"], *[["hamburger meat", "tea"]] * 2]
    page = show(arm.rules(baskets, mincount=1, minconf=1))
    pick(page, "butter milk")
    expect(column(page, "If")).to_have_text(["butter milk"])
    settled(page, lambda: page.click(".chip"))
    page.fill("#item", "ham")
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_text(["ham 1 rule", "hamburger meat 1 rule"])
    pick(page, "ham")
    expect(column(page, "If")).to_have_text(["ham"])


def test_a_click_filters_its_side_and_the_address_keeps_the_view(show, rules, table):
    page = show(rules)
    item = column(page, "Then").first.inner_text()
    settled(page, column(page, "Then").first.locator("a").click)
    bound(page, "lift", "1.1")
    settled(page, lambda: page.click("#sort-confidence"))
    wanted = [rule for rule in table if item in rule["consequent"] and rule["lift"] >= 1.1]
    wanted = [" + ".join(rule["antecedent"]) for rule in sorted(wanted, key=lambda rule: -rule["confidence"])]
    settled(page, page.get_by_role("button", name="Next").last.click)
    expect(column(page, "If")).to_have_text(wanted[25:50])
    page.reload()
    expect(column(page, "If")).to_have_text(wanted[25:50])
    expect(page.locator("#bound-lift")).to_have_value("1.1")
    page.go_back()
    expect(column(page, "If")).to_have_text(wanted[:25])
    for _ in range(3):
        page.go_back()
    expect(page.locator("#matches")).to_have_text(f"{len(table):,} rules")
    expect(page.locator("#bound-lift")).to_have_value("")


def test_the_overview_finds_the_families_and_folds_their_rules(show):
    drinks, meal = ["gin", "limes", "tonic"], ["parmesan", "pasta"]
    baskets = [[*own, *["milk"] * (number % 2)] for number in range(20) for own in (drinks, meal, [str(number)])]
    page = show(arm.rules(baskets, mincount=5))
    networks = page.locator(".network")
    assert [sorted(each.locator("a").all_inner_texts()) for each in networks.all()] == [drinks, meal]
    assert [each.locator("line").count() for each in networks.all()] == [3, 1]
    settled(page, page.get_by_text("Show the 12 rules among these").click)
    expect(page.locator("tbody tr")).to_have_count(12)
    settled(page, lambda: page.check("#fold"))
    expect(page.locator("tbody tr")).to_have_count(4)


def test_a_row_reads_as_a_sentence_and_the_header_has_no_flags(show):
    baskets = [["bread", "butter"]] * 3 + [["bread"]] * 2 + [["tea"]] * 5
    page = show(arm.rules(baskets, mincount=2, minconf=0.6, consequent=["butter", "tea"], measure="p_value"))
    expect(page.locator("#facts")).to_contain_text("confidence of at least 60%; only butter or tea on the 'then' side")
    assert "--" not in page.inner_text("header")
    expect(page.locator("th", has=page.locator("#sort-lift"))).to_contain_text("1 is no link")
    page.get_by_role("button", name="In words").click()
    expect(page.locator(".details p")).to_have_text(
        "Of the 5 baskets with bread, 3 (60.0%) also hold butter. That is 2.00 times the rate among all baskets."
    )


def test_extreme_figures_are_short_and_sort_in_their_place(show):
    baskets = [["a", "b"]] * 900 + [["c", "d"]] * 9 + [["c"]] * 3 + [["z"]] * 900
    page = show(arm.rules(baskets, mincount=2, measure="p_value"), "sort=-conviction")
    expect(column(page, "Conviction")).to_have_text(["3.98", "∞", "∞", "∞"])
    expect(column(page, "P-value")).to_have_text(["3.9e-22", "3.9e-22", "< 1e-99", "< 1e-99"])
    settled(page, lambda: page.click("#sort-consequent"))
    expect(column(page, "Then")).to_have_text(["a", "b", "c", "d"])


def test_past_its_limit_a_page_has_each_items_best_and_counts_the_rest(show, rules, table, monkeypatch):
    monkeypatch.setattr(report, "PAGE_ROWS", len(table) // 2)
    page = show(rules)
    held = sides_of(downloaded_rows(page))
    expect(page.locator("h1")).to_contain_text(f"{len(held):,} of {len(table):,} rules")
    depth = int(re.search(r"(\d+) best by count, confidence and lift", page.inner_text("#partial"))[1])
    for side in ("antecedent", "consequent"):
        for item in {item for rule in table for item in rule[side]}:
            own = [rule for rule in table if item in rule[side]]
            for figure in ("count", "confidence", "lift"):
                assert sides_of(sorted(own, key=lambda rule, figure=figure: -rule[figure])[:depth]) <= held
    pick(page, "milk", "then")
    own = sides_of(rule for rule in table if "milk" in rule["consequent"])
    expect(page.locator("#left-out")).to_contain_text(f"{len(own & held)} on this page, and {len(own - held)} left out")


def test_real_data_shows_its_true_commonest_rules(show):
    rules = arm.rules(public("retail.dat"), mincount=10, minconf=0.1)
    counts = sorted(rules.to_arrow()["count"].to_pylist(), reverse=True)
    assert len(counts) > report.PAGE_ROWS
    expect(column(show(rules), "Count").first).to_have_text(f"{counts[0]:,}")


@pytest.mark.parametrize("width", [360, 1300])
def test_each_change_comes_into_view_and_keeps_the_focus(show, rules, width):
    page = show(rules, width=width, height=640)

    def in_sight(selector):
        return page.locator(selector).first.evaluate(IS_IN_SIGHT)

    for control, changed in [
        (page.get_by_role("button", name="Next").last, "tbody tr"),
        (column(page, "Then").last.locator("a").first, "#views h2"),
        (page.locator("#sort-lift"), "tbody tr"),
        (page.locator(".chip"), "#views h2"),
    ]:
        control.focus()
        settled(page, lambda: page.keyboard.press("Enter"))
        assert in_sight(changed) and in_sight(":focus")
    pick(page, "pasta")
    assert in_sight("#views h2") and in_sight(":focus")
    page.get_by_role("button", name="Next").last.focus()
    for _ in range(40):
        page.keyboard.press("Shift+Tab")
        assert in_sight(":focus")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_copying_and_printing_keep_names_apart_and_columns_whole(show):
    lines = {"order": [1] * 3, "sku": ["007", "042", "099"], "name": ["mug", "tea pot", None]}
    rules = arm.rules(pa.table(lines), basket="order", item="sku", label="name", mincount=1, measure=["phi", "kappa"])
    page = show(rules, "if=007&if=042", width=720)
    page.locator("tbody").select_text()
    assert page.evaluate("getSelection().toString()").strip().startswith("mug (007) + tea pot (042)\t099\t1\t100%")
    page.emulate_media(media="print")
    assert page.locator("td.figure").last.evaluate("(cell) => cell.getBoundingClientRect().right") <= 720


def test_a_dot_of_the_scatter_leads_to_its_rule(show):
    page = show(arm.rules([["gin", "tonic"], ["tonic"], ["tonic"], ["tea"]], mincount=1))
    page.click("summary")
    canvas = page.locator("canvas")
    settled(page, lambda: canvas.click(position={"x": canvas.bounding_box()["width"] / 2 + 11, "y": 10}))
    expect(page.locator(".chip")).to_have_text(["If: gin", "Then: tonic"])


@pytest.mark.parametrize("as_label", [False, True])
def test_names_are_only_text(show, as_label):
    markup = ["</script><script>alert(1)</script>", "<!--<script>", "<img src=x onerror=alert(1)>", "&lt; \"'`\\ ${x}"]
    plain = [*markup, "/* insert data */", "__proto__", "a&b=c#d%20+", "日本, é;"]
    guarded = ["=1+1", "@SUM(A1)", "-2+3", "007", "3-4", "1E5", "TRUE", "MARCH1"]
    names = [*plain, *guarded, "\x1b[31mred\u202e"]
    codes = [f"code {number}" for number in range(len(names))] if as_label else names
    lines = {
        "order": [*range(len(names))] * 2,
        "sku": codes + ["milk"] * len(names),
        "name": names + [None] * len(names),
    }
    reading = {"basket": "order", "item": "sku", "label": "name" if as_label else None, "exclude": markup[0] + "!"}
    page = show(arm.rules(pa.table(lines), **reading, mincount=1))
    shown = {*names[:-1], r"\x1b[31mred\u202e"}
    assert set(column(page, "If").locator("bdi").all_text_contents()) == shown
    expect(page.locator("#facts")).to_contain_text(markup[0])
    expect(page.locator("main img, main script")).to_have_count(0)
    rows = downloaded_rows(page)
    assert {row["If (names)"] for row in rows} == shown - set(guarded) | {f"'{name}" for name in guarded}
    assert {row["antecedent"][0] for row in rows} == set(codes)
    settled(page, column(page, "If").get_by_text("a&b").click)
    expect(column(page, "If").locator("bdi")).to_have_text(["a&b=c#d%20+"])


@pytest.mark.parametrize(
    ("values", "item_type", "shown"),
    [
        ([2**63 - 2, 2**63 - 1], pa.int64(), ["9223372036854775806", "9223372036854775807"]),
        ([0.1, math.inf], pa.float32(), ["0.1", "inf"]),
        ([date(2026, 3, 1)], pa.date32(), ["2026-03-01"]),
        ([b"tea", b"\xff"], pa.binary(), ["tea", r"\xff"]),
    ],
)
def test_typed_items_keep_their_spelling(show, values, item_type, shown):
    baskets = pa.table({"items": pa.array([[value] for value in values], pa.list_(item_type))})
    expect(column(show(arm.mine(baskets, mincount=1)), "Items")).to_have_text(shown)


def test_an_empty_result_says_so(show):
    expect(show(arm.rules([["a"], ["b"]], mincount=1)).locator("#nothing")).to_contain_text("No rules were found")
