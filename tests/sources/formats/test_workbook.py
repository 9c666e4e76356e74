"""Workbooks as people save them, written by another library than the one that reads them."""

import datetime as dt
import sys
import zipfile

import openpyxl
import pytest

import armine_stream as arm
from tests.sources.reading import scan, ways_in
from tests.support import rows

HEADER = ["Invoice", "Code", "Date", "Quantity"]
LINES = [
    [536365, 85123, dt.datetime(2026, 1, 5, 8, 26), 6],
    [536365, "85123A", dt.datetime(2026, 1, 5, 8, 26), 2],
    [536366, 85123.0, dt.date(2026, 2, 1), 1.5],
    ["C536367", 'tea, "green"\nloose', dt.datetime(2026, 3, 1), -1],
]
LONG = {"basket": ["Invoice"], "item": "Code"}
BASKETS = [["85123"], ["85123", "85123A"], ['tea, "green"\nloose']]


@pytest.fixture
def save(tmp_path):
    def saved(change=lambda book: None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, lines in sheets.items():
            sheet = book.create_sheet(title)
            for line in lines:
                sheet.append(line)
        change(book)
        book.save(tmp_path / "in.xlsx")
        return tmp_path / "in.xlsx"

    return saved


def test_cells_are_items_as_a_person_sees_them(save):
    path = save(Sales=[HEADER, *LINES])
    assert scan(path, **LONG).unordered == BASKETS
    assert scan(path, **LONG, where="Date >= '2026-02-01' and Quantity > 1.2").baskets == [["85123"]]
    assert scan(
        save(Lists=[[0.1 + 0.2, True, 4006381333931, "é"]]), layout="baskets", header=False, encoding="cp1252"
    ).baskets == [["0.3", "4006381333931", "TRUE", "é"]]


def test_a_title_padding_totals_and_blank_or_hidden_sheets_change_nothing(save):
    def dress(book):
        book["Sales"]["XFD1048576"].number_format = "0.00"
        book["Notes"].sheet_state = "hidden"

    lines = [["Sales, 2026"], [], HEADER, *LINES[:2], [], *LINES[2:], ["Total", None, None, 8.5]]
    path = save(dress, Blank=[], Notes=[["a note"]], Sales=[[], *([None, *line] for line in lines)])
    assert scan(path, **LONG).unordered == BASKETS


def test_a_key_that_is_merged_over_its_lines_stands_in_each(save):
    lines = [[], *([None, *line] for line in [HEADER, *LINES])]
    assert scan(save(lambda book: book["Sales"].merge_cells("B3:B4"), Sales=lines), **LONG).unordered == BASKETS


def test_layouts_are_guessed_as_for_text(save):
    assert scan(save(Marks=[["tea", "jam"], [1, 0], [True, True], [0, 1]])).baskets == [
        ["tea"],
        ["jam", "tea"],
        ["jam"],
    ]
    assert scan(save(Lists=[["tea", "jam"], ["tea"], ["jam", "bread", "tea"]])).baskets[1] == ["tea"]
    with pytest.raises(arm.InputError) as refusal:
        scan(save(Sales=[["order", "item"], *([order // 3, f"item {order % 5}"] for order in range(30))]))
    assert ways_in(refusal.value)[0] == {"basket": ["order"], "item": "item"}


def test_several_sheets_need_a_name(save):
    path = save(**{"Year 1": [HEADER, *LINES], "Year 2": [HEADER, LINES[2]]})
    with pytest.raises(arm.InputError, match=r"first row {Invoice, Code") as refusal:
        scan(path, **LONG)
    assert [len(scan(path, **LONG, **way).baskets) for way in ways_in(refusal.value)] == [3, 1]
    with pytest.raises(arm.InputError, match="its sheets are 'Year 1', 'Year 2'"):
        scan(path, **LONG, sheet="Year 3")


def test_a_catalog_may_be_a_workbook(save):
    result = arm.mine(
        [[85123]], catalog=save(Products=[["code", "name"], [85123, "lantern"]]), label="name", mincount=1
    )
    assert rows(result, "labels") == [(["lantern"],)]


def test_a_sheet_that_the_cap_cannot_hold_is_refused_beforehand(save):
    with pytest.raises(arm.ResourceError, match="--memory"):
        scan(save(lambda book: book["Sales"].cell(1_000_000, 16_000, "stray"), Sales=[HEADER, *LINES]), **LONG)


def test_what_is_no_whole_workbook(save, tmp_path):
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        archive.writestr("in.csv", "a,b\n")
    with pytest.raises(arm.InputError, match="a zip archive"):
        scan(tmp_path / "in.zip")
    path = save(Sales=[HEADER, *LINES])
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(arm.InputError, match="damaged"):
        scan(path, **LONG)


def test_options_that_cannot_apply(save, tmp_path, monkeypatch):
    (tmp_path / "in.dat").write_text("1 2\n")
    with pytest.raises(arm.UsageError, match="--sheet applies to workbook"):
        scan(tmp_path / "in.dat", sheet="Sales")
    with pytest.raises(arm.UsageError, match="drop --sep"):
        scan(save(Sales=LINES), sep=";")
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(arm.UsageError, match=r"\[excel\]"):
        scan(save(Sales=LINES))


def test_values_take_the_decimal_mark_and_those_with_no_number_are_counted(save):
    path = save(Sales=[["order", "sku", "paid"], [1, "a", 1.125], [2, "a", "2,5"], [3, "a", "=C2*2"], [4, "a", "#N/A"]])
    result = arm.mine(path, basket="order", item="sku", value="paid", decimal=",", mincount=1)
    assert rows(result, "value") == [(3.625,)]
    assert result.stats["skipped"] == {"cells of --value with no number, which count as 0": 2}
