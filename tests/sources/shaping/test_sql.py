"""--where and --derive on text, against DuckDB on the same rows typed exactly. ARMINE_CONDITIONS sets the rounds."""

import csv
import datetime as dt
import json
import os
import random
from decimal import Decimal
from unittest import mock

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import armine_stream as arm
from armine_stream.errors import ArmineError
from armine_stream.sources.shaping.sql import query
from tests.support import rows
from tests.system import command

ROUNDS = int(os.environ.get("ARMINE_CONDITIONS", "30"))
LONG = {"basket": "n", "item": "n2"}
TYPES = {
    **{"n": "BIGINT", "n2": "BIGINT", "q": "BIGINT", "big": "BIGINT", "huge": "HUGEINT", "price": "DECIMAL(20, 2)"},
    **{"day": "DATE", "at": "TIMESTAMP", "zoned": "TIMESTAMPTZ", "paid": "BOOLEAN", "note": "VARCHAR"},
}


def random_row(number, rng):
    moment = dt.datetime(2026, 1, 13) + dt.timedelta(minutes=30 * rng.randrange(200))
    cells = {
        "q": rng.randint(-3, 12),
        "big": 1234567890123456780 + rng.randrange(9),
        "huge": 10**24 + rng.randrange(9),
        "price": Decimal(rng.randint(-20, 60)) / rng.choice([1, 10, 100]),
        "day": moment.date() + dt.timedelta(rng.randint(-2, 2)),
        "at": moment,
        "zoned": moment.isoformat() + rng.choice(["Z", "-05:00", "+09:00", "+05:30"]),
        "paid": rng.choice(["true", "false"]),
        "note": rng.choice(["gift", "it's", "a,b", "Z"]),
    }
    return {"n": number, "n2": number} | {name: None if rng.random() < 0.15 else cell for name, cell in cells.items()}


def number(rng, depth=2):
    if not depth or rng.random() < 0.4:
        return rng.choice(["q", "q", "price", "price", "2", "3", "0.1", "0.3", "-1", "(big % 10)", "(huge % 7)"])
    a, b = number(rng, depth - 1), number(rng, depth - 1)
    return rng.choice(
        [
            *(f"({a} {sign} {b})" for sign in ("+", "-", "*")),
            *(f"({a} // 2)", f"({a} % 3)", f"abs({a})", f"round({a}, 1)", f"floor({a})", f"coalesce({a}, {b})"),
            *(f"greatest({a}, {b})", f"nullif({a}, 2)", f"CAST({a} AS INTEGER)", "length(note)", 'hour("at")'),
            *("hour(zoned)", "dayofweek(day)", "(day - DATE '2026-01-14')", """date_diff('day', day, "at")"""),
            f"CASE WHEN {condition(rng, 0)} THEN {a} ELSE {b} END",
        ]
    )


def condition(rng, depth=2):
    if depth and rng.random() < 0.5:
        a, b = condition(rng, depth - 1), condition(rng, depth - 1)
        return rng.choice([f"({a} AND {b})", f"({a} OR {b})", f"NOT ({a})"])
    sign, a, b = rng.choice(["=", "<>", "<", ">="]), number(rng, depth), number(rng, depth)
    time = rng.choice(["'2026-01-15'", "'2026-01-15 03:30'", "day", '"at"', "day + INTERVAL 6 HOUR"])
    return rng.choice(
        [
            *[f"{a} {sign} {b}"] * 6,
            *(f"{a} BETWEEN {b} AND 5", f"{a} IN (1, 0.3, 4)", f"{a} IS DISTINCT FROM {b}"),
            *(f"big {sign} 1234567890123456785", f"huge {sign} {10**24 + 4}", f"day {sign} '2026-01-15'"),
            *(f'"at" {sign} {time}', f"zoned {sign} {time}", f"zoned {sign} '2026-01-15T09:00:00+09:00'"),
            *(f"day + 1 {sign} CAST(zoned AS DATE)", f"date_trunc('day', zoned) {sign} day"),
            *(
                "price = '0.30'",
                "paid = 't'",
                "paid",
                "paid = false",
                f"note {sign} 'gift'",
                "note LIKE '%i%'",
                "lower(note) IN ('z', 'a,b')",
            ),
            f'"{rng.choice(list(TYPES))}" IS {rng.choice(["", "NOT "])}NULL',
        ]
    )


@pytest.fixture(scope="module")
def sales(tmp_path_factory):
    """The path of some rows as text, and a database that has them typed."""
    rng, path = random.Random(0), tmp_path_factory.mktemp("sql") / "sales.csv"
    with open(path, "w", newline="") as out:
        writer = csv.DictWriter(out, list(TYPES))
        writer.writeheader()
        writer.writerows(random_row(number, rng) for number in range(120))
    database = duckdb.connect()
    database.execute(f"SET TimeZone = 'UTC'; CREATE TABLE sales AS FROM read_csv('{path}', columns = {TYPES})")
    return path, database


def test_conditions_keep_the_rows_that_duckdb_keeps(read, sales):
    path, database = sales
    for seed in range(ROUNDS):
        where = condition(rng := random.Random(seed))
        wanted = [[str(row)] for (row,) in database.sql(f"SELECT n FROM sales WHERE {where}").fetchall()]
        assert read(path, where=where, budget={"chunk": rng.choice([700, 1 << 18])}, **LONG).unordered == sorted(
            wanted
        ), where


def test_derived_numbers_are_those_of_duckdb(read, sales):
    path, database = sales
    for seed in range(ROUNDS):
        value = f"1 * {number(random.Random(seed))}"
        wanted = {
            str(n): [each] * (each is not None) for n, each in database.sql(f"SELECT n, {value} FROM sales").fetchall()
        }
        seen = read(path, derive=f"x={value}", basket="n", item="x", keyed=True)
        assert dict(zip(seen.keys, seen.baskets, strict=True)) == wanted, value


def test_any_option_can_name_a_derived_column(read_text):
    text = "customer,day,sku,q\n1,2026-01-05,a,2\n1,2026-01-20,b,9\n1,2026-02-01,a,1\n"
    derive = {"month": "month(day)", "SKU": "upper(sku)", "size": "if(q > 5, 'many', 'few')"}
    seen = read_text(text, derive=derive, basket=["customer", "month"], item="sku", label="size", where="month < 3")
    assert (seen.unordered, seen.labels) == ([["A"], ["A", "B"]], {"A": "few", "B": "many"})
    assert read_text(text, derive="q=q > 1", layout="table", ignore=["customer", "day"]).baskets[2] == [
        "q=false",
        "sku=a",
    ]
    assert read_text(text, derive="parts=string_split(day, '-')", column="parts").baskets[0] == ["01", "05", "2026"]


def test_a_derived_column_is_never_silently_ignored(read_text):
    table = pa.table({"items": [["a"]], "q": [1]})
    assert "--derive twice" in arm.mine(table, derive="twice=2 * q", mincount=1).stats["notes"][0]
    with pytest.raises(ArmineError, match="lines of items"):
        read_text("a,b\na\n", layout="baskets", derive="x=1")
    with pytest.raises(ArmineError, match="NAME=EXPRESSION"):
        read_text("a,b\na\n", derive="x")


def test_decimals_below_whole_numbers(read_text):
    text = "n,n2,q\n" + "".join(f"{row},{row},2\n" for row in range(1500)) + "x,late,2.5\n"
    assert read_text(text, where="q > 2 and q > '2.4'", **LONG).baskets == [["late"]]
    with pytest.raises(ArmineError, match=r"line 1502 .*whole number"):
        read_text(text, where="q // 2 = 1", **LONG)


def test_columns_that_start_empty_are_not_ordered_as_text(read, tmp_path):
    (tmp_path / "a.csv").write_text("n,n2,a,b\n" + "0,e,,\n" * 1500 + "1,x,9,10\n2,z,10,9\n")
    (tmp_path / "b.csv").write_text("n,n2,a,b\n3,y,2.5,11\n")
    assert read(tmp_path, where="a < b", **LONG).unordered == [["x"], ["y"]]


def test_a_column_that_is_typed_as_text_is_compared_with_text_as_such(read):
    table = pa.table({"items": [["a"], ["b"], ["c"]], "zip": ["10115", "1050", "20095"]})
    assert read(table, where="zip between '10' and '11'").baskets == [["a"], ["b"]]
    assert read(table, where="zip > 2000").baskets == [["a"], ["c"]]


def test_a_derived_date_stays_a_date(read_text):
    seen = read_text("n,day\n1,2026-01-05\n2,\n", derive="x=coalesce(day, '2020-01-01')", basket="n", item="x")
    assert seen.unordered == [[dt.date(2020, 1, 1)], [dt.date(2026, 1, 5)]]


def test_numbers_in_json_are_exact(read_text):
    lines = [{"items": ["a"], "x": 0.1, "y": 0.2, "big": 2**62 + 1}, {"items": ["b"], "x": 1, "y": 2, "big": 2**62}]
    for where in ("x + y = 0.3", "big % 2 = 1"):
        assert read_text("\n".join(map(json.dumps, lines)), "in.jsonl", where=where).baskets == [["a"]]


def test_each_column_has_its_own_zone_and_the_machine_has_none(tmp_path):
    moments = pa.array([dt.datetime(2026, 1, 15, hour, tzinfo=dt.UTC) for hour in (2, 12, 20)])
    zones = {"utc": "UTC", "york": "America/New_York", "delhi": "+05:30"}
    table = pa.table({"items": [[2], [12], [20]]} | {k: moments.cast(pa.timestamp("us", z)) for k, z in zones.items()})
    pq.write_table(table, tmp_path / "in.parquet")
    for where, wanted in {
        "york >= '2026-01-15' and delhi < '2026-01-16'": [12],
        "minute(delhi) = 30": [2, 12, 20],
    }.items():
        assert rows(arm.mine(table, where=where, mincount=1), "items") == [([item],) for item in wanted]
    arguments = "mine", "in.parquet", "--where", "utc >= '2026-01-15'", "--mincount", "1", "--format", "fimi"
    assert len(command(*arguments, cwd=tmp_path, env=os.environ | {"TZ": "America/New_York"}).stdout.splitlines()) == 3


def test_spark_timestamps_in_the_year_9999(read, tmp_path):
    table = pa.table({"items": [["a"], ["b"]], "until": [dt.datetime(9999, 12, 31), dt.datetime(2020, 1, 1)]})
    pq.write_table(table, tmp_path / "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(tmp_path / "in.parquet", where="until > '2026-01-01'").baskets == [["a"]]


@pytest.mark.parametrize("recent", ["day >= current_date - 1", "day >= today() - 1", "day > ago(interval 2 day)"])
def test_a_work_folder_from_another_day_is_not_reused(tmp_path, recent):
    (tmp_path / "in.csv").write_text("n,n2,day\n1,a,2026-01-14\n2,b,2026-01-15\n")
    found = []
    for day in (15, 16):
        with mock.patch.object(query, "dt", wraps=dt) as clock:
            clock.datetime.now.return_value = dt.datetime(2026, 1, day, 12, tzinfo=dt.UTC)
            found.append(len(arm.mine(tmp_path / "in.csv", where=recent, mincount=1, workdir=tmp_path / "w", **LONG)))
    assert found == [2, 1]


@pytest.mark.parametrize("options", [{"where": "random() < 0.5"}, {"derive": "id=uuid()"}], ids=str)
def test_chance_is_refused_with_a_way_to_sample(read, options):
    with pytest.raises(arm.UsageError, match=r"hash\("):
        read([[1]], **options)
