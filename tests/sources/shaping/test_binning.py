"""--bin: edges as typed, equal counts, and both applied again from a saved result."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import armine_stream as arm
from armine_stream.runtime.budget import Budget
from tests.support import rows, within


def counts(data, **options):
    return {items[0]: count for items, count in rows(arm.mine(data, mincount=1, maxlen=1, **options))}


@pytest.mark.parametrize("kind", [pa.string(), pa.float32(), pa.float64(), pa.decimal128(5, 2)])
def test_a_number_on_an_edge_is_in_the_bin_above(kind):
    table = pa.table({"x": pa.array(["-1", "0.7", "0.69", None, "3", "3.5"]).cast(kind)})
    assert counts(table, bin="x=0.70,3") == {"x=[-inf,0.70)": 2, "x=[0.70,3)": 1, "x=[3,inf)": 2}


def test_text_follows_its_decimal_mark_and_a_placeholder_is_no_number(tmp_path):
    (path := tmp_path / "in.csv").write_text("Price;Kind\n1,5;a\nNA;a\n2,5;b\n")
    assert counts(path, bin="price=2", decimal=",", fold_case=True, exclude="Price=[2,inf)") == {
        "kind=a": 2,
        "kind=b": 1,
        "price=[-inf,2)": 1,
    }
    with pytest.raises(arm.InputError, match=r"line 2.*--bin needs a number in column 'Price', but found '1,5'"):
        counts(path, bin="price=2")


def test_equal_bins_of_few_rows_have_exact_edges():
    table = pa.table({"x": [5, 1, 4, 2, 3, 8, 7, 6, None], "y": [0] * 8 + [1]})
    result = arm.mine(table, bin=["x:4", "y:3"], mincount=1, maxlen=1)
    assert result.about["bins"] == {"x": ["3", "5", "7"], "y": ["0"]}
    assert result.stats["first_basket"] == ["x=[5,7)", "y=[0,inf)"] and result.stats["scans"] <= 3


@pytest.mark.parametrize("shape", ["spread", "offset", "spike"])
def test_equal_bins_of_many_rows_move_few_and_do_not_depend_on_the_threads(shape):
    random = np.random.default_rng(0)
    numbers = random.normal(size=60_000) * {"offset": 1e-3}.get(shape, 1) + {"offset": 1e6}.get(shape, 0)
    numbers[: 20_000 * (shape == "spike")] = 0.123456789
    table, found = pa.table({"x": numbers}), []
    for budget in (Budget(1, 1 << 24, 1 << 24), Budget(3, 1 << 24, 1 << 24, 5000)):
        with within(budget):
            result = arm.mine(table, bin="x:5", mincount=1)
        found.append(result.about["bins"]["x"])
    exact, edges = np.unique(np.sort(numbers)[np.arange(1, 5) * 12_000]), np.array(found[0], float)
    assert (
        found[0] == found[1]
        and np.abs(np.sort(numbers).searchsorted(exact) - np.sort(numbers).searchsorted(edges)).max() < 60
    )
    assert sorted(count for _, count in rows(result)) == sorted(Counter(edges.searchsorted(numbers, "right")).values())


def test_a_saved_result_brings_its_bins_to_new_data(tmp_path):
    old, new = (
        pa.table({"age": [10, 20, 30, 40], "buys": list("aabb")}),
        pa.table({"age": [31, 90], "buys": ["b", None]}),
    )
    arm.rules(arm.mine(old, bin="age:2", mincount=2), antecedent="age=*").write(saved := tmp_path / "rules.parquet")
    assert b'"format_version": 2' in pq.read_metadata(saved).metadata[b"armine-stream"]
    for given in ({}, {"layout": "table", "bin": "age:2"}):
        assert rows(arm.recount(saved, new, **given), "antecedent", "antecedent_count") == [
            (["age=[-inf,30)"], 0),
            (["age=[30,inf)"], 2),
        ]
    assert rows(arm.recommend(saved, new), "basket", "item") == [(2, "buys=b")]
    assert rows(arm.recommend(saved, with_items="age=12"), "item") == [("buys=a",)]
    assert [offer.item for offer in arm.Recommender(saved).recommend(["age=30"])] == ["buys=b"]
    with pytest.raises(arm.UsageError, match="other bins for age"):
        arm.recount(saved, new, bin="age=50")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"bin": "x"}, "takes edges"),
        ({"bin": "x=2,1"}, "must rise"),
        ({"bin": "x:1"}, "2 to 1,000"),
        ({"bin": ["x=1", "x=2"]}, "twice"),
        ({"bin": "z=1"}, "no column 'z' for --bin"),
        ({"bin": "x=1", "ignore": "x"}, "gives no items"),
        ({"bin": "x=1", "layout": "onehot"}, "applies to --layout table"),
    ],
)
def test_a_bin_that_cannot_apply_is_refused(options, words):
    with pytest.raises(arm.ArmineError, match=words):
        arm.mine(pa.table({"x": [1, 0], "y": [0, 1]}), mincount=1, **options)
