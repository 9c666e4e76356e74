"""Whatever outgrows the cap goes to disk, gives the same rows, and leaves nothing behind."""

import json
import os
import random
import re
import tempfile
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import armine_stream as arm
from armine_stream.base.records import numbers_at, of_numbers
from armine_stream.mining import bitmaps
from armine_stream.options import Resources
from armine_stream.runtime.budget import LONGEST_BASKET, LONGEST_LINE, MIB, Budget
from armine_stream.runtime.counter import SpillingCounter, by_value, merged
from armine_stream.runtime.job import start
from armine_stream.runtime.sorting import sorted_records, write_records
from armine_stream.runtime.tables import Folder, by_partition
from tests import oracle
from tests.support import PAPER, random_baskets, rows, within
from tests.system import command

ROOMY, CRAMPED = Budget(2, 1 << 26, 1 << 24, 1 << 10), Budget(2, 1 << 15, 1 << 24, 1 << 10)
HUGE = [(1 << 32) - 1, 1 << 32, (1 << 40) + 5]


@pytest.fixture(autouse=True)
def nothing_is_left(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("temporary")
    monkeypatch.setattr("armine_stream.runtime.workdir._in_ram", lambda path: False)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    yield
    assert not os.listdir(folder)


def sparse(baskets, items, length):
    rng = random.Random(0)
    return [[rng.randrange(items) for _ in range(length)] for _ in range(baskets)]


def spilled(baskets, budget, mincount, **options):
    """The bytes written to each table by a run, whose rows must be the oracle's."""
    with within(budget):
        result = arm.mine(baskets, mincount=mincount, **options)
    assert rows(result) == oracle.itemsets(baskets, mincount)
    assert result.stats["spill_bytes"] == sum(result.stats["spill_bytes_by_table"].values())
    return result.stats["spill_bytes_by_table"]


def with_rare_names():
    return [[f"once {row}", f"also {row}", f"a{row % 7}", f"b{row % 5}"] for row in range(5000)]


@pytest.mark.parametrize(
    ("baskets", "mincount", "strategy", "grown", "added"),
    [
        pytest.param(with_rare_names, 2, "auto", "C1", "overflow", id="distinct items"),
        pytest.param(partial(sparse, 8000, 400, 5), 4, "auto", None, "baskets", id="pairs"),
        pytest.param(partial(random_baskets, 0, 4000, 12, 0.5), 2, "candidates", "counts", None, id="candidates"),
        pytest.param(partial(sparse, 6000, 70, 5), 4, "projection", "rows", "overflow", id="projections"),
        pytest.param(partial(random_baskets, 0, 4000, 12, 0.5), 40, "projection", None, "frames", id="a dense class"),
        pytest.param(lambda: [list(range(12))], 1, "auto", None, "sorting", id="the result"),
    ],
)
def test_each_kind_of_spill(baskets, mincount, strategy, grown, added):
    """`grown` is written in any case, but piecemeal and so at more length; `added` only for lack of memory."""
    roomy, cramped = (spilled(baskets(), budget, mincount, strategy=strategy) for budget in (ROOMY, CRAMPED))
    assert not grown or cramped[grown] > roomy[grown]
    assert not added or added in cramped.keys() - roomy.keys()


def test_baskets_that_come_only_once_are_spooled():
    baskets = sparse(5000, 30, 4)
    with within(CRAMPED):
        result = arm.mine(iter(baskets), mincount=5)
    assert rows(result) == oracle.itemsets(baskets, 5)
    assert result.stats["spill_bytes_read"] >= 3 * result.stats["spill_bytes_by_table"]["spool"] > 0


def test_a_failure_leaves_no_spill():
    with within(CRAMPED), pytest.raises(arm.TooManyResults):
        arm.mine(random_baskets(0, 600, 12, 0.5), mincount=2, max_results=1000)


def test_the_counter_counts_past_32_bits(tmp_path):
    folder, values = Folder(str(tmp_path)), pa.array(range(3000))
    counter = SpillingCounter(folder, "C1", by_value(3), CRAMPED.table, CRAMPED.block)
    for count in HUGE:
        counter.add(values, np.full(len(values), count))
    pieces = [piece for parts in by_partition(counter.close()).values() for piece in merged(folder, parts, CRAMPED)]
    totals = [pair for some, counts in pieces for pair in zip(some.to_pylist(), counts.tolist(), strict=True)]
    assert sorted(totals) == [(value, sum(HUGE)) for value in range(3000)]


def test_merged_rows_weigh_past_32_bits():
    merger, scratch = bitmaps.Merger.of(3, 3), np.empty(bitmaps.SCRATCH_WORDS, np.uint64)
    filed = np.array([0b11, 0b01, 0b11], np.uint64)
    size = bitmaps.merge_rows(merger, bitmaps.cleared_slots(merger, 3, 8), 0, filed, np.array(HUGE), 1, 2)
    frame = np.empty(1024, np.uint64)
    words = bitmaps.lay_frame(merger.rows, merger.weights[:size], 2, frame, scratch)
    first, second, _, shifts = frame[: 4 * words].reshape(4, words)
    weights = [np.sum(np.bitwise_count(column).astype(np.uint64) << shifts) for column in (first, second)]
    assert (size, weights) == (2, [sum(HUGE), HUGE[0] + HUGE[2]])


def test_records_sort_by_counts_past_32_bits():
    counts = np.concatenate([HUGE, np.random.default_rng(0).integers(1, 1 << 34, 5000)])
    with within(CRAMPED), start(Resources()) as job:
        blocks = sorted_records(job, write_records(job, "records", [of_numbers(counts)]))
        ordered = [count for block in blocks for count in numbers_at(block, block.offsets[:-1]).tolist()]
        assert "sorting" in job.stats()["spill_bytes_by_table"]
    assert ordered == sorted(counts.tolist())


def test_a_real_process_stays_under_its_cap(tmp_path):
    """Three million distinct text items and two million itemsets, neither of which the cap has room for."""
    with (tmp_path / "in.txt").open("w") as file:
        file.writelines(f"first-{row} second-{row} third-{row}\n" for row in range(1_000_000))
        file.write(2 * (" ".join(map(str, range(21))) + "\n"))
    reading = ["in.txt", "--layout", "baskets", "--sep", "space", "--mincount", 2]
    command("mine", *reading, "--memory", "384M", "--threads", 2, "-o", "out.pq", "--stats", "stats", cwd=tmp_path)
    stats = json.loads((tmp_path / "stats").read_text())
    assert (stats["threads"], stats["scans"], stats["distinct_items"]) == (2, 3, 3_000_021)
    assert pq.read_metadata(tmp_path / "out.pq").num_rows == 2**21 - 1
    assert "sorting" in stats["spill_bytes_by_table"] and "result" not in stats["spill_bytes_by_table"]
    assert stats["peak_rss_bytes"] < 384 * MIB


def test_long_baskets_late_in_a_row_group_stay_under_the_cap(tmp_path):
    lengths = np.repeat([2, 20_000, 2], [1_000_000, 2500, 10])
    items = np.concatenate([np.zeros(2_000_000, np.int16), np.tile(np.arange(20_000, dtype=np.int16), 2500), [0] * 20])
    baskets = pa.ListArray.from_arrays(np.append(0, lengths.cumsum()), items.astype(np.int32))
    pq.write_table(pa.table({"items": baskets}), tmp_path / "in.parquet", row_group_size=len(baskets))
    words = ["--minsup", "50%", "--memory", "384M", "--stats", tmp_path / "stats.json"]
    assert command("mine", tmp_path / "in.parquet", *words).stdout.splitlines()[1:] == ['"[0]",1,1002510,1.0']
    assert json.loads((tmp_path / "stats.json").read_text())["peak_rss_bytes"] <= 384 << 20


def test_too_small_a_cap_names_the_least_that_works():
    with pytest.raises(arm.UsageError, match="the least that works") as refusal:
        arm.mine(PAPER, mincount=3, memory="64M")
    least = int(re.search(r"--memory (\d+)M", str(refusal.value))[1])
    assert least <= 384
    assert rows(arm.mine(PAPER, mincount=3, memory=f"{least}M")) == oracle.itemsets(PAPER, 3)
    with pytest.raises(arm.UsageError, match=f"--memory {least}M"):
        arm.mine(PAPER, mincount=3, memory=f"{least - 1}M")


def test_the_longest_basket():
    def basket_of(items):
        return pa.table({"items": pa.ListArray.from_arrays([0, items], np.arange(items))})

    assert arm.mine(basket_of(LONGEST_BASKET), mincount=2).stats["distinct_items"] == LONGEST_BASKET
    with pytest.raises(arm.InputError, match="--max-basket"):
        arm.mine(basket_of(LONGEST_BASKET + 1), mincount=2)


def test_the_longest_line(tmp_path):
    (tmp_path / "in.dat").write_text("1 2\n" * 30_000 + "3 " * LONGEST_LINE + "\n")
    with pytest.raises(arm.InputError, match=r"line 30001 .* longer than 8M"):
        arm.mine(tmp_path / "in.dat", mincount=2)


@pytest.mark.parametrize(
    ("baskets", "said"),
    [([[item] for item in range(20_000)], "20,000 items are frequent"), ([list(range(500))], "different pairs")],
    ids=["items", "pairs"],
)
def test_more_frequent_items_or_pairs_than_the_cap_holds(baskets, said):
    with within(Budget(2, 1 << 24, MIB)), pytest.raises(arm.ResourceError, match=said):
        arm.mine(baskets, mincount=1, strategy="candidates")


@pytest.mark.parametrize("kind", [{}, {"closed": True}, {"maximal": True}, {"generators": True}], ids=str)
def test_more_frequent_pairs_than_the_cap_holds(kind):
    baskets = sparse(18_000, 1500, 4)
    with within(Budget(2, 1 << 24, MIB)):
        result = arm.mine(pa.table({"items": baskets}), mincount=1, **kind)
    assert rows(result) == oracle.itemsets(baskets, 1, **kind)
    assert result.stats["scans"] == 3
    assert "spool" in result.stats["spill_bytes_by_table"]


def test_a_footer_that_the_cap_cannot_hold(tmp_path):
    table = pa.table({"items": [[1]] * 100} | {f"column {number}": [1] * 100 for number in range(250)})
    pq.write_table(table, tmp_path / "in.parquet", row_group_size=1)
    with within(CRAMPED), pytest.raises(arm.ResourceError, match="fewer, larger row groups"):
        arm.mine(tmp_path / "in.parquet", column="items", mincount=1)
