"""What is typed and matches nothing is named, with the nearest items."""

import pyarrow as pa
import pytest

import armine_stream as arm

BASKETS = [["whole milk", "bread"], ["whole milk", "bread", "jam"]]


@pytest.mark.parametrize(
    ("run", "said"),
    [
        (lambda: arm.mine(BASKETS, mincount=1, contains=["bread", "Milk"]), "--contains 'Milk' matches no item;"),
        (lambda: arm.mine(BASKETS, mincount=1, contains="milk", generators=True), "--contains 'milk'"),
        (lambda: arm.rules(BASKETS, mincount=1, contains="hole milc"), "--contains 'hole milc'"),
        (lambda: arm.rules(BASKETS, mincount=1, antecedent=["bread", "milk*"]), "--antecedent 'milk*'"),
        (lambda: arm.recommend(arm.rules(BASKETS, mincount=1), with_items=["jam", "milk"]), "--with 'milk'"),
    ],
)
def test_the_nearest_item_is_named(run, said):
    (note,) = (note for note in run().stats["notes"] if "matches no" in note)
    assert note.startswith(said) and note.endswith("nearest: 'whole milk'.")


def test_a_label_leads_to_its_item():
    table = pa.table({"id": [1, 1], "sku": [287, 84], "name": ["milk", "carrots"]})
    result = arm.mine(table, basket="id", item="sku", label="name", mincount=1, contains="milk")
    assert "'287' (milk)" in result.stats["notes"][0]


def test_an_item_that_is_only_rare_is_not_called_missing():
    assert not any("matches no" in note for note in arm.mine(BASKETS, mincount=2, contains="jam").stats["notes"])
