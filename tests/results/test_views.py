"""The page's views of itemsets, partners, explanations, recounts and groups, against their results."""

import pyarrow as pa
import pytest
from playwright.sync_api import expect

import armine_stream as arm
from armine_stream.results import report
from tests.results.reader import bound, column, downloaded_rows, pick, settled
from tests.support import ROOT

GROCERIES = ROOT / "data/groceries.csv"


def tea_with(times, of):
    return [["tea", "milk"]] * times + [["tea"]] * (of - times) + [["gin", "tonic"]] * 30 + [["gin"]] * 10


@pytest.fixture(scope="module")
def stores():
    baskets = {"north": tea_with(90, 100), "south": tea_with(50, 100), None: tea_with(50, 100)}
    rows = [{"store": store, "items": basket} for store, own in baskets.items() for basket in own]
    return pa.Table.from_pylist(rows)


def bars(page):
    """The captions and rates of the first comparison."""
    return [" ".join(text.split()) for text in page.locator(".comparison li").first.locator(".rate").all_inner_texts()]


def test_itemsets(show):
    itemsets = arm.mine(GROCERIES, mincount=20)
    table = itemsets.to_arrow().to_pylist()
    page = show(itemsets)
    expect(page.locator(".network").first).to_be_visible()
    pick(page, "pasta")
    bound(page, "minlen", "2")
    bound(page, "support", "1.1%")
    wanted = [row for row in table if "pasta" in row["items"] and row["length"] > 1 and row["count"] >= 22]
    assert [row["items"] for row in downloaded_rows(page)] == [row["items"] for row in wanted]
    expect(page.locator(".comparison li").first).to_contain_text(
        f"{' + '.join(wanted[0]['items'])}{wanted[0]['count']} "
    )


def test_partners_stand_in_their_ranks_and_the_first_are_kept(show, monkeypatch):
    partners = arm.partners(GROCERIES)
    table = partners.to_arrow().to_pylist()
    page = show(partners, "item=pasta")
    wanted = [f"pasta → {row['consequent'][0]}" for row in table if row["antecedent"] == ["pasta"]]
    expect(page.locator(".comparison").first.locator("li > p:first-child")).to_have_text(wanted)
    monkeypatch.setattr(report, "PAGE_ROWS", len(table) * 3 // 4)
    held = downloaded_rows(show(partners))
    assert sum(row["rank"] == "1" for row in held) == sum(row["rank"] == 1 for row in table)


def test_an_explanation_shows_what_its_rows_cover(show):
    why = arm.explain(ROOT / "data/requests.csv", target="status >= 500")
    first, second = why.to_arrow().to_pylist()
    page = show(why)
    title = f"2 combinations cover {second['coverage']:.1%} of the {first['consequent_count']} cases"
    expect(page.locator("#views h2")).to_have_text(title)
    widths = [each.bounding_box()["width"] for each in page.locator(".coverage span").all()]
    assert widths[0] / sum(widths) == pytest.approx(first["coverage"], abs=0.01)
    elsewhere = (first["consequent_count"] - first["count"]) / (5000 - first["antecedent_count"])
    assert bars(page) == [f"Here {first['confidence']:.1%}", f"Elsewhere {elsewhere:.2%}"]
    assert page.locator(".comparison .hint").last.inner_text() in " ".join(why.table().split())


def test_a_recount_leads_with_what_really_changed(show):
    rules, later = arm.rules(tea_with(90, 100), mincount=5), tea_with(50, 100)
    page = show(arm.recount(rules, later))
    real = len(arm.recount(rules, later, alpha=0.05))
    expect(page.locator("#views")).to_contain_text(f"{real} of the 4 rules here differs by more than chance")
    assert real == 1 and bars(page) == ["Before 90.0%", "Now 50.0%"]
    expect(column(page, "Confidence").first).to_have_text("50.0% was 90.0%")


def test_a_recount_with_no_old_counts_or_no_matches_claims_no_change(show):
    page = show(arm.recount([["tea", "milk"], ["caviar"]], tea_with(70, 100)))
    expect(page.locator("#views")).to_contain_text("no earlier counts")
    assert bars(page) == ["Now 50.0%"]
    page = show(arm.recount(arm.rules([["a", "b"]], mincount=1), [["c"]]))
    page.get_by_role("button", name="In words").first.click()
    expect(page.locator(".details p")).to_contain_text("No basket holds a.")


def test_groups_are_set_side_by_side_and_can_be_picked(show, stores):
    rules = arm.rules(stores, column="items", by="store", minsup=0.1)
    page = show(rules)
    expect(page.locator("#facts")).to_contain_text("in at least 10% of its group's baskets")
    assert bars(page) == ["north 90.0%", "south 50.0%", "(empty) 50.0%"]
    page.fill("#group-0", "sou")
    settled(page, lambda: page.press("#group-0", "Enter"))
    wanted = [row for row in rules.to_arrow().to_pylist() if row["store"] == "south"]
    assert [(row["store"], row["baskets"]) for row in downloaded_rows(page)] == [("south", "140")] * len(wanted)
    expect(page.locator(".network").first).to_be_visible()
    assert bars(page)[:2] == ["south 50.0%", "north 90.0%"]


def test_a_recount_by_group_says_which_differences_are_real(show, stores):
    rules, reading = arm.rules(tea_with(60, 100), mincount=5), {"column": "items", "by": "store"}
    page = show(arm.recount(rules, stores, **reading), "confidence=80")
    real = arm.recount(rules, stores, **reading, alpha=0.05).to_arrow().to_pylist()
    expect(page.locator("#views")).to_contain_text(f"{sum(row['confidence'] >= 0.8 for row in real)} of the 7 rows")
    assert bars(page) == ["north 90.0%", "south 50.0%", "(empty) 50.0%"]
    expect(column(page, "Confidence").first).to_have_text("90.0%")  # the old one was of all the stores


def test_bars_say_how_much_of_the_data_they_leave_out(show, stores):
    page = show(arm.rules(stores, column="items", by="store", minsup=0.1, minconf=0.8))
    alone = page.locator("section", has=page.get_by_role("heading", name="In one group only"))
    expect(alone.locator("li")).to_have_count(1)
    expect(alone).to_contain_text("store north: 90 of 100 baskets. Groups with 66.7% of the baskets have no such row")


def test_a_best_seller_joins_no_family_of_itemsets(show):
    baskets = [[*own, *["postage"] * bool(number % 4)] for number in range(40) for own in (["gin", "tonic"], ["tea"])]
    expect(show(arm.mine(baskets, mincount=5)).locator(".network a")).to_have_count(2)
