"""What a reader does with a page."""

import csv
import json


def column(page, title):
    return page.locator(f'td[data-title="{title}"]')


def settled(page, action):
    """Does something that changes the address, and waits until the page has followed."""
    page.evaluate("void (window.followed = new Promise((done) => addEventListener('hashchange', () => done())))")
    action()
    page.evaluate("followed")


def pick(page, typed, place="item"):
    page.select_option("#place", place)
    page.fill("#item", typed)
    settled(page, lambda: page.press("#item", "Enter"))


def bound(page, key, typed):
    page.fill(f"#bound-{key}", typed)
    settled(page, lambda: page.press(f"#bound-{key}", "Enter"))


def downloaded(page):
    """The path of the file that the button gives."""
    with page.expect_download() as download:
        page.click("#download")
    return download.value.path()


def downloaded_rows(page):
    with open(downloaded(page), encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    return [
        row | {side: json.loads(row[side]) for side in ("items", "antecedent", "consequent") if side in row}
        for row in rows
    ]


def sides_of(rules):
    """The set of some rules, whether they are a result's rows or a download's."""
    return {(tuple(map(str, rule["antecedent"])), tuple(map(str, rule["consequent"]))) for rule in rules}
