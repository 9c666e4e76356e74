"""--where leaves unread what it rules out, and gives the same rows."""

import datetime as dt

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import armine_stream as arm
from tests.sources.reading import scan
from tests.support import rows

DAYS = [dt.date(2026, 1, 1) + dt.timedelta(row // 2) for row in range(730)]
TIMES = [dt.datetime.combine(day, dt.time(23 * (row % 2))) for row, day in enumerate(DAYS)]
YEAR = pa.table(
    {
        "items": [[row, 1000 + row % 3] for row in range(730)],
        "day": DAYS,
        "naive": pa.array(TIMES, pa.timestamp("ns")),
        "zoned": pa.array(TIMES, pa.timestamp("s", "America/New_York")),
        "n": pa.array([None if 100 <= row < 140 or row % 7 == 0 else row // 10 - 30 for row in range(730)], pa.int8()),
        "text": [str(row) for row in range(730)],
        "month": [day.month for day in DAYS],
    }
)
SPARING = [
    "day >= '2026-10-03'",
    "'2026-03-01' > day and n % 2 = 0",
    "day between '2026-02-01' and date '2026-02-01' + 30",
    "naive < '2026-01-10 23:00' and naive > '2026-01-03'",
    "zoned >= '2026-12-11 18:00'",
    "n = -29",
    "n <= -10.5 and month > 1",
    "n > 500",
]
UNSPARING = [
    "n < -25 or n > 40",
    "n <> 3",
    "n = concat('1', '2')",
    "not n between -28 and 40",
    "text > 99",
    "n is null",
    "-n > 28",
    "month(day) = 2",
    "n < month",
]


@pytest.mark.parametrize("settings", [{}, {"coerce_timestamps": "ms"}, {"write_statistics": ["month"]}], ids=str)
def test_row_groups(settings, tmp_path):
    pq.write_table(YEAR, path := tmp_path / "in.parquet", row_group_size=20, **settings)
    for where in SPARING + UNSPARING:
        seen, expected = (scan(each, column="items", where=where) for each in (path, YEAR))
        assert (seen.baskets, seen.skipped) == (expected.baskets, expected.skipped), where
        if where in SPARING and "write_statistics" not in settings:
            whole = scan(path, column="items", where=f"({where}) or items is null")
            assert seen.totals["source_bytes_read"] < whole.totals["source_bytes_read"] / 3, where


def test_a_derived_column_is_not_taken_for_the_stored_one(tmp_path):
    ds.write_dataset(YEAR, tmp_path, format="parquet", partitioning=["month"], partitioning_flavor="hive")
    options = {"column": "items", "derive": ["n=-n", "month=13-month"], "where": "n > 26 and month = 12"}
    assert scan(tmp_path, **options).unordered == scan(YEAR, **options).unordered != []


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_a_window_of_a_years_folder_reads_about_a_quarter(format, tmp_path):
    lines = pa.table({"order": range(730), "item": [row % 5 for row in range(730)], "day": DAYS})[::12]
    ds.write_dataset(lines, tmp_path, format=format, partitioning=["day"], partitioning_flavor="hive")
    options = {"basket": "order", "item": "item", "mincount": 1}
    window, year = (
        arm.mine(tmp_path, **options, where=f"day >= '{day}' and item < 9") for day in ("2026-10-03", "2026-01-01")
    )
    assert window.stats["baskets"] == sum(day >= dt.date(2026, 10, 3) for day in DAYS[::12])
    assert 0.2 < window.stats["source_bytes_read"] / year.stats["source_bytes_read"] < 0.3
    assert sum(window.stats["skipped"].values()) == year.stats["baskets"] - window.stats["baskets"]


def test_every_command_copes_when_nothing_is_read(tmp_path):
    pq.write_table(YEAR, path := tmp_path / "in.parquet", row_group_size=20)
    rules = arm.rules(path, column="items", mincount=1)
    for reading in ({"column": "items"}, {"basket": "text", "item": "month"}, {"column": "items", "weight": "month"}):
        none = {"where": "n > 500", **reading}
        for result in (
            arm.mine(path, mincount=1, **none),
            arm.rules(path, mincount=1, by="day", **none),
            arm.partners(path, **none),
        ):
            assert (len(result), result.stats["baskets"]) == (0, 0)
        assert set(rows(arm.recount(rules, path, **none), "count")) == {(0,)}
        assert arm.inspect(path, **none).stats["baskets"] == 0
    assert len(arm.recommend(rules, path, basket="text", item="month", where="n > 500")) == 0


def test_rows_keep_their_numbers_in_recommendations(tmp_path):
    pq.write_table(YEAR, path := tmp_path / "in.parquet", row_group_size=20)
    rules = arm.rules([[1000, 5]], mincount=1)
    assert rows(arm.recommend(rules, path, column="items", where="day >= '2026-12-31'"), "basket") == [(730,)]
