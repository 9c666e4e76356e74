"""Results for people and for other programs: workbooks, joined lists, frames and pickles."""

import csv
import io
import pickle
import sqlite3
from contextlib import closing
from unittest import mock

import openpyxl
import pyarrow as pa
import pytest
import python_calamine

import armine_stream as arm
from armine_stream.options import DEFAULT_MEASURES, EXTRA_MEASURES
from armine_stream.results.meanings import meaning_of
from tests.support import PAPER, ROOT, rows
from tests.system import forked

AWKWARD = ["=1+1", "<r><t>x</t></r>", "007", "http://example.invalid", "{=A1}", "a & <b>", "é日本"]
SALES = pa.table({"order": [1, 1, 2, 2, 3], "sku": [7, 8, 7, 8, 9], "name": ["tea", None, "tea", None, "jam"]})
LONG = {"basket": "order", "item": "sku", "label": "name"}


def read_back(result, **options):
    result.write(out := io.BytesIO(), "xlsx", **options)
    return openpyxl.load_workbook(out)


def test_a_workbook_has_names_first_formats_and_a_frozen_header():
    book = read_back(arm.rules(SALES, **LONG, mincount=2))
    sheet = book["Results"]
    header, first, _ = sheet.values
    assert (header[:3], header[-2:]) == (
        ("antecedent_labels", "consequent_labels", "count"),
        ("antecedent", "consequent"),
    )
    assert first == ("tea", "8", 2, 2, 2, pytest.approx(2 / 3), 1, 1.5, pytest.approx(2 / 9), "inf", "7", "8")
    assert (sheet["F2"].number_format, sheet.freeze_panes, sheet.auto_filter.ref) == ("0.00%", "A2", "A1:L3")
    about = dict(book["About"].values)
    assert about["Baskets"] == "3" and about["lift"] == meaning_of("lift")


def test_every_measure_has_a_meaning():
    assert all(map(meaning_of, [*DEFAULT_MEASURES, *EXTRA_MEASURES, "old_lift"]))


def test_text_stays_text_in_a_workbook():
    sheet = read_back(arm.mine([[text] for text in AWKWARD], layout="baskets", mincount=1))["Results"]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in sheet["A"][1:]] == [
        (text, "s", None) for text in sorted(AWKWARD)
    ]


def test_another_reader_gets_every_row_and_every_character_back():
    texts = ["a\x1bb\x00", "_x0041_", "_x0041_x0042_", "two\r\nlines", "a\uffff", *map("item {}".format, range(30_000))]
    result = arm.mine(pa.table({"items": [[text] for text in texts]}), mincount=1)
    result.write(out := io.BytesIO(), "xlsx")
    _, *cells = (
        python_calamine.load_workbook(io.BytesIO(out.getvalue()))
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert cells == [[text, 1, 1, 1 / len(texts)] for text in sorted(texts)]


def test_every_kind_of_result_fits_a_workbook():
    sales = SALES.append_column("till", pa.array([2**60 + 1] * 5))
    rules = arm.rules(sales, **LONG, mincount=1)
    assert (
        read_back(arm.mine(sales, **LONG, by="till", mincount=2, minlen=2), join="+")["Results"]["C2"].value == "tea+8"
    )
    assert read_back(arm.recount(rules, sales, **LONG, by="till"))["Results"]["A2"].value == str(2**60 + 1)
    offers = read_back(arm.recommend(rules, sales[:1], basket=["order", "till"], item="sku"))["Results"]
    assert offers["A2"].value == f"1, {2**60 + 1}"
    assert read_back(arm.mine(PAPER, mincount=100))["Results"].max_row == 1


def test_more_than_a_sheet_or_a_cell_holds(tmp_path):
    with mock.patch("armine_stream.results.workbook.SHEET_ROWS", 5), pytest.raises(arm.TooManyResults, match="--top"):
        arm.mine(PAPER, mincount=3).write(tmp_path / "out.xlsx")
    with pytest.raises(arm.ArmineError, match="a row needs more"):
        arm.mine([["x" * 40_000]], mincount=1).write(tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_join_gives_one_cell_that_is_no_formula():
    arm.mine([["=a", 'b"c']], mincount=1, minlen=2).write(out := io.BytesIO(), join=", ")
    assert list(csv.reader(io.StringIO(out.getvalue().decode())))[1] == ["'=a, b\"c", "2", "1", "1.0"]


def test_the_command_joins_and_writes_workbooks(tmp_path):
    words = ["mine", ROOT / "data/groceries.csv", "--top", 1, "--minlen", 2, "--join", " + "]
    assert forked(*words).stdout.splitlines()[1].startswith("bread + milk,2,")
    forked(*words, "-o", tmp_path / "out.xlsx")
    assert openpyxl.load_workbook(tmp_path / "out.xlsx")["Results"]["A2"].value == "bread + milk"
    assert "--join" in forked(*words, "-o", tmp_path / "out.parquet", status=2).stderr


def test_lists_in_a_frame():
    result = arm.mine(SALES, **LONG, mincount=2, minlen=2)
    assert result.to_pandas(lists="frozenset")["items"].tolist() == [frozenset({7, 8})]
    assert result.to_pandas(lists="tuple")["labels"].tolist() == [("tea", None)]
    with closing(sqlite3.connect(":memory:")) as database:
        result.to_pandas(lists="text").to_sql("found", database)
        assert database.execute("select items, count from found").fetchall() == [("7, 8", 2)]
    assert arm.mine(PAPER, mincount=100).to_pandas(lists="text").shape == (0, 4)
    with pytest.raises(arm.UsageError, match="frozenset"):
        result.to_pandas(lists="set")


def test_a_pickled_result_is_whole():
    result = arm.mine(SALES, **LONG, mincount=1)
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(result))))
    assert (copy.to_arrow(), copy.stats, repr(copy)) == (result.to_arrow(), result.stats, repr(result))
    assert arm.rules(copy).to_arrow() == arm.rules(result).to_arrow()
    offers = arm.recommend(arm.rules(result), with_items=[7])
    assert rows(pickle.loads(pickle.dumps(offers)), "item") == [(8,)]
