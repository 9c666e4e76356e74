"""`inspect` against counts made by hand."""

import json
import random
import shlex
from collections import Counter

import pyarrow as pa
import pytest

import armine_stream as arm
from armine_stream.runtime.budget import Budget
from tests.support import ROOT, random_baskets, within


def test_the_figures_are_exact():
    draw = random.Random(0)
    baskets = [[int(draw.paretovariate(0.5)) % 5000 for _ in range(draw.randint(1, 9))] for _ in range(3000)]
    counts = Counter(item for basket in baskets for item in set(basket))
    lengths = sorted(len(set(basket)) for basket in baskets)
    found = arm.inspect(pa.table({"items": baskets}))
    assert (found.baskets, found.distinct_items, found.stats["scans"]) == (3000, len(counts), 1)
    assert found.items_seen_once == list(counts.values()).count(1)
    spread = found.basket_lengths
    assert [spread[name] for name in ("min", "median", "p99", "max")] == [lengths[at] for at in (0, 1499, 2969, -1)]
    assert spread["mean"] == sum(lengths) / 3000
    commonest = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:10]
    assert [(int(item["item"]), item["count"]) for item in found.commonest_items] == commonest
    for step in found.thresholds:
        assert step["frequent_items"] == sum(count >= step["min_count"] for count in counts.values())
    assert found.warnings == []
    assert json.loads(json.dumps(found.to_dict()))["baskets"] == 3000


def test_what_spoils_a_run_is_pointed_out():
    baskets = [["bag fee", f"item {n % 7}", "NONE" if n % 3 else "\x1b[2J"] for n in range(200)]
    baskets.append(["bag fee", *map(str, range(500))])
    found = arm.inspect(pa.table({"items": baskets}))
    for remedy in ("--max-basket 30", "--exclude 'bag fee'", "--exclude NONE"):
        assert sum(warning.endswith(remedy) for warning in found.warnings) == 1
    assert all(remedy in found.command for remedy in ("--max-basket 30", "--exclude 'bag fee'", "--exclude NONE"))
    assert "\x1b" not in str(found)
    assert str(found).endswith(found.command)


@pytest.mark.parametrize("chunk", [1 << 14, 1 << 18], ids=["sampled", "whole"])
def test_the_estimates_are_near_the_truth_or_below_it(chunk):
    baskets = pa.table({"items": random_baskets(0, 20_000, 30, 0.22)})
    with within(Budget(2, 1 << 24, 1 << 24, chunk)):
        found = arm.inspect(baskets)
    for step in found.thresholds[:-1]:
        truth = len(arm.mine(baskets, minsup=step["minsup"]))
        assert step["estimated_itemsets"] <= 2.5 * truth and (step["more"] or truth <= 2.5 * step["estimated_itemsets"])
    assert "estimated itemsets" in str(found) and "about 30" in str(found)


def test_an_estimate_that_the_cap_has_no_room_for_is_a_lower_bound():
    with within(Budget(2, 1 << 24, 1 << 20)):
        last = arm.inspect(pa.table({"items": [[item, -item] for item in range(20_000)]})).thresholds[-1]
    assert last["min_count"] == 1 and last["more"] and last["estimated_itemsets"] == 40_000


def test_dense_data_gets_a_high_threshold():
    draw = random.Random(0)
    baskets = [[item for item in range(40) if draw.random() < 0.8] for _ in range(500)]
    assert arm.inspect(pa.table({"items": baskets})).minsup in ("75%", "50%")


def test_the_command_repeats_the_reading_flags(tmp_path):
    path = tmp_path / "my orders.csv"
    path.write_text("order no,code,name\n1,a,Apple\n1,b,Bread\n2,a,Apple\n,b,Bread\n")
    found = arm.inspect(path, basket="order no", item="code", label="name")
    words = shlex.split(found.command)
    assert words[:3] == ["armine-stream", "mine", str(path)]
    assert words[words.index("--basket") + 1] == "order no"
    assert found.commonest_items[0] == {"item": "a", "count": 2, "support": 1.0, "label": "Apple"}
    assert sum(found.skipped.values()) == 1


def test_baskets_with_no_items():
    found = arm.inspect(pa.table({"items": pa.array([[], []], pa.list_(pa.string()))}))
    assert (found.baskets, found.distinct_items, found.commonest_items) == (2, 0, [])
    assert "No basket has two items" in str(found)


def test_the_numeric_and_id_columns_of_a_table_are_named_with_their_options():
    profile = arm.inspect(ROOT / "data/requests.csv", layout="table")
    assert "--bin payload_kb:4 --bin load:4 --ignore request" in profile.command
    heeded = arm.inspect(
        ROOT / "data/requests.csv", layout="table", bin=["payload_kb:40", "load=0.5"], ignore="request"
    )
    assert not heeded.warnings
