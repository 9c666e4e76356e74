"""The HTML report, used in headless Chromium as a reader would use it."""

import io
import math
import shutil
import subprocess
import sys
from datetime import date

import pyarrow as pa
import pytest

from armine_stream.errors import UsageError
from armine_stream.results.report import PAGE_ROWS, write_page
from armine_stream.results.target import choose_format

pytest.importorskip("plotly", reason="the report extra is not installed")

OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DOTS = "#scatter .scatterlayer .point"
GRAPH_LABELS = "#graph .annotation-text"
RULE_DOTS = "#graph .scatterlayer .trace:last-child .point"


def rule(antecedent, consequent, count=10, antecedent_count=20, consequent_count=25, baskets=1000, **more):
    confidence, base_rate = count / antecedent_count, consequent_count / baskets
    return {
        "antecedent": antecedent,
        "consequent": consequent,
        "count": count,
        "antecedent_count": antecedent_count,
        "consequent_count": consequent_count,
        "support": count / baskets,
        "confidence": confidence,
        "lift": confidence / base_rate,
        "leverage": (count - antecedent_count * base_rate) / baskets,
        "conviction": (1 - base_rate) / (1 - confidence) if confidence < 1 else math.inf,
        **more,
    }


def itemsets(lists, **more):
    counts = list(range(len(lists), 0, -1))
    lengths = [len(items) for items in lists]
    return pa.table({"items": lists, "length": lengths, "count": counts, "support": [c / 100 for c in counts], **more})


RULES = pa.Table.from_pylist(
    [
        rule(["gin"], ["tonic"], 11, 20, 25, zhang=0.9),
        rule(["parmesan", "pasta"], ["tomato sauce"], 40, 40, 100, zhang=None),
        rule(["bread"], ["butter"], 150, 250, 200, zhang=0.7),
        rule(["butter"], ["milk"], 10, 200, 40, zhang=-0.2),
    ]
)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def expect(browser):
    from playwright.sync_api import expect

    return expect


@pytest.fixture
def show(browser, tmp_path):
    """Open a table's page. The test fails if the page logs an error, opens a dialog or requests anything."""
    path = tmp_path / "report.html"
    page = browser.new_page(viewport={"width": 1300, "height": 1000}, offline=True)
    problems = []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url != path.as_uri() and problems.append(request.url))

    def show(table, total=None, about=(("Input", "shop.csv"),)):
        with path.open("wb") as out:
            write_page(out, table, total or len(table), about)
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert problems == []


def column(page, title):
    return page.locator(f'td[data-title="{title}"]')


def sort_by(page, title):
    page.locator("thead").get_by_role("button", name=title, exact=True).click()


def point_at(page, dot):
    dot.scroll_into_view_if_needed()
    box = dot.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    return x, y


def test_table_and_charts_follow_each_filter(show, expect):
    page = show(RULES)
    expect(page.locator("h1")).to_have_text("4 association rules")
    expect(page.locator("#about")).to_contain_text("shop.csv")
    expect(page.locator("#partial")).to_be_hidden()
    for field, typed, consequents in [
        ("search", "BUTT", ["butter", "milk"]),
        ("search", "butter -milk", ["butter"]),
        ("antecedent", "butter", ["milk"]),
        ("consequent", "butter", ["butter"]),
        ("support", "1.1", ["tonic", "tomato sauce", "butter"]),
        ("confidence", "60", ["tomato sauce", "butter"]),
        ("lift", "5", ["tonic", "tomato sauce"]),
        ("maxlen", "2", ["tonic", "butter", "milk"]),
    ]:
        page.fill(f"[name={field}]", typed)
        expect(column(page, "Then")).to_have_text(consequents)
        expect(page.locator(DOTS)).to_have_count(len(consequents))
        expect(page.locator(RULE_DOTS)).to_have_count(len(consequents))
        page.click("#clear")
        expect(page.locator(DOTS)).to_have_count(4)

    page.fill("[name=search]", "caviar")
    expect(page.locator("#nothing")).to_be_visible()
    expect(page.locator("#scatter")).to_be_hidden()
    page.click("#clear")
    expect(page.locator(DOTS).first).to_be_visible()


def test_sorting_handles_infinite_and_undefined_measures(show, expect):
    page = show(RULES)
    sort_by(page, "Conviction")
    expect(column(page, "Conviction")).to_have_text(["∞", "2.17", "2.00", "1.01"])
    expect(page.locator("#graph-title")).to_contain_text("highest conviction")
    expect(page.locator("#reading")).to_contain_text("parmesan + pasta, 100% also hold tomato sauce")
    sort_by(page, "Zhang")
    expect(column(page, "Zhang")).to_have_text(["0.900", "0.700", "-0.200", "\N{EN DASH}"])
    sort_by(page, "Zhang")
    expect(column(page, "Zhang")).to_have_text(["-0.200", "0.700", "0.900", "\N{EN DASH}"])
    sort_by(page, "Then")
    expect(column(page, "Then")).to_have_text(["butter", "milk", "tomato sauce", "tonic"])


def test_the_charts_filter_too(show, expect):
    page = show(RULES)
    point_at(page, page.locator(RULE_DOTS).first)
    expect(page.locator("#graph .highlighted")).to_have_count(2)

    page.locator("#graph .annotation", has_text="milk").click()
    expect(column(page, "Then")).to_have_text(["milk"])
    page.click("#pins button")
    expect(page.locator(DOTS)).to_have_count(4)

    x, y = point_at(page, page.locator(DOTS).last)
    page.mouse.move(x + 30, y + 30)
    page.mouse.down()
    page.mouse.move(x - 10, y - 30, steps=5)
    page.mouse.up()
    expect(column(page, "Then")).to_have_text(["tonic"])
    expect(page.locator(DOTS)).to_have_count(1)


def test_a_large_result_says_that_it_is_cut_and_fits_a_phone(show, expect):
    rules = [rule([f"left {n}"], [f"right {n % 50}"], 10 + n, 4000, 5000, 10**5) for n in range(PAGE_ROWS)]
    page = show(pa.Table.from_pylist(rules), total=10**6)
    expect(page.locator("#partial")).to_contain_text(f"best {PAGE_ROWS:,} of 1,000,000 rules")
    expect(page.locator(DOTS)).to_have_count(PAGE_ROWS)
    page.click("#next")
    expect(column(page, "If").first).to_have_text("left 20")
    sort_by(page, "Count")
    expect(page.locator("#graph")).to_contain_text(f"left {PAGE_ROWS - 1}")
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 360")


@pytest.mark.parametrize("as_label", [False, True])
def test_item_names_are_only_text(show, expect, as_label):
    names = [
        "</script><script>alert(1)</script>",
        "<!--<script>",
        "<img src=x onerror=alert(1)>",
        '<a href="x">link</a>',
        "<b>a</b><br>b",
        "&lt; &#60; \"'`\\",
        "%{x} $x^2$ ${x}",
        "/* insert data */",
        "__proto__",
        "\x1b[31mred\x00\u202e",
    ]
    shown = [*names[:-1], r"\x1b[31mred\x00\u202e"]
    rules = [
        rule(["code" + str(n)], ["milk"], antecedent_labels=[name]) if as_label else rule([name], ["milk"])
        for n, name in enumerate(names)
    ]
    page = show(pa.Table.from_pylist(rules), about=[(names[0], names[2])])
    expect(page.locator("#about")).to_have_text(names[0] + names[2])
    expect(column(page, "If")).to_contain_text(shown)
    # Long names are wrapped, which drops the space at each break.
    in_graph = {label.replace(" ", "") for label in page.locator(GRAPH_LABELS).all_text_contents()}
    assert {name.replace(" ", "") for name in shown} <= in_graph
    for position in 3, 4, 6:
        point_at(page, page.locator(RULE_DOTS).nth(position))
        expect(page.locator("#graph .hovertext")).to_contain_text(shown[position])
        page.mouse.move(0, 0)
    expect(page.locator("main a, main img, main script")).to_have_count(0)


def test_itemsets_show_labels_where_there_are_any(show, expect):
    labels = [["mug"], ["mug", None], ["mug", "mug"]]
    page = show(itemsets([["007"], ["007", "042"], ["007", "099"]], labels=labels))
    expect(column(page, "Items")).to_have_text(["mug 007", "mug 007042", "mug 007mug 099"])
    assert {"mug (007)", "mug (099)", "042"} <= set(page.locator(GRAPH_LABELS).all_text_contents())
    page.fill("[name=minlen]", "2")
    expect(page.locator(DOTS)).to_have_count(2)
    page.fill("[name=search]", "mug 099")
    expect(page.locator(DOTS)).to_have_count(1)


def test_typed_items_keep_their_spelling(show, expect):
    for values, item_type, shown in [
        ([2**63 - 1, 2**63 - 2], pa.int64(), ["9223372036854775807", "9223372036854775806"]),
        ([0.1, math.inf], pa.float32(), ["0.1", "inf"]),
        ([date(2026, 3, 1)], pa.date32(), ["2026-03-01"]),
        ([b"tea", b"\xff"], pa.binary(), ["tea", r"\xff"]),
    ]:
        table = itemsets([[value] for value in values])
        page = show(table.set_column(0, "items", table["items"].cast(pa.list_(item_type))))
        expect(column(page, "Items")).to_have_text(shown)


def test_rules_with_no_defined_measure_are_still_listed(show, expect):
    unseen = rule(["gin"], ["tonic"], count=0) | {"confidence": math.nan, "lift": math.nan}
    page = show(pa.Table.from_pylist([unseen]))
    expect(column(page, "Confidence")).to_have_text(["\N{EN DASH}"])
    expect(page.locator(RULE_DOTS)).to_have_count(1)


def test_an_empty_result_says_so(show, expect):
    expect(show(RULES.slice(0, 0)).locator("#nothing")).to_contain_text("No rules were found")


def test_without_plotly_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly", None)
    with pytest.raises(UsageError, match=r'pip install "\.\[report\]"'):
        choose_format("rules", "rules.html", None)


def test_writing_a_page_imports_neither_pandas_nor_plotly():
    table = itemsets([[1]])
    table = table.set_column(0, "items", table["items"].cast(pa.list_(pa.timestamp("ns"))))
    stream = io.BytesIO()
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)
    script = (
        "import io, sys, pyarrow as pa\n"
        "from armine_stream.results.report import write_page\n"
        "write_page(io.BytesIO(), pa.ipc.open_stream(sys.stdin.buffer.read()).read_all(), 1, [])\n"
        "assert not {'pandas', 'plotly'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], input=stream.getvalue(), check=True)
