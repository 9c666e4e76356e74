"""Results that are stored as families of itemsets, against the plain list."""

import itertools
import random

import numpy as np
import pytest

import armine_stream as arm
from armine_stream.base.lists import Lists
from armine_stream.base.order import order_of, ranges_of
from armine_stream.mining.families import families_of
from armine_stream.mining.family_order import FamilyOrder
from armine_stream.runtime.budget import Budget
from tests.support import rows, within


def overlapping_baskets(seed, catalogue):
    """A few long baskets that share most items, and enough short ones to make the codes as wide as is wanted."""
    rng = random.Random(seed)
    shared = rng.sample(range(catalogue), 14)
    return [[item for item in shared if rng.random() < 0.85] for _ in range(7)] + [
        [item, item ^ 1] for item in range(catalogue)
    ]


def every_itemset(baskets, minlen=1, maxlen=99, contains=()):
    counts = {}
    for basket in baskets:
        for length in range(minlen, min(maxlen, len(basket)) + 1):
            for items in itertools.combinations(sorted(basket), length):
                counts[items] = counts.get(items, 0) + 1
    wanted = [(list(items), count) for items, count in counts.items() if set(contains) <= set(items)]
    return sorted(wanted, key=lambda row: (-row[1], len(row[0]), row[0]))


@pytest.mark.parametrize(
    ("catalogue", "table"), [*itertools.product([20, 62, 64, 66, 300], [1 << 19, 1 << 26]), (70_000, 1 << 21)]
)
def test_members_come_in_order_however_the_families_are_cut(catalogue, table):
    baskets = overlapping_baskets(catalogue, catalogue)
    with within(Budget(2, table, 1 << 25)):
        result = arm.mine(baskets, mincount=1, strategy="projection")
    assert rows(result) == every_itemset(baskets)
    assert sum(result.stats["frequent"].values()) == len(result)


@pytest.mark.parametrize("wanted", [{}, {"minlen": 7}, {"maxlen": 9}, {"contains": [0]}])
def test_filters_apply_to_each_member(wanted):
    baskets = overlapping_baskets(1, 14)
    result = arm.mine(baskets, mincount=1, strategy="projection", unordered=True, **wanted)
    assert sorted(rows(result)) == sorted(every_itemset(baskets, **wanted))


def test_members_have_the_same_types_however_they_are_listed():
    stored = (
        families_of(Lists(np.array([0, len(codes)], np.uint32), codes), np.ones(1, np.uint8), np.full(1, 15, np.uint32))
        for codes in (np.arange(5, dtype=np.uint8), np.arange(100, dtype=np.uint8))
    )
    as_masks, as_records = (FamilyOrder().listed(each, ordered=True) for each in stored)
    assert as_masks.num_rows == as_records.num_rows == 16 and as_masks.schema == as_records.schema


def test_a_dense_result_takes_little_disk():
    result = arm.mine([range(20)] * 2, mincount=2, strategy="projection")
    assert len(result) == 2**20 - 1 and result.stats["spill_bytes"] < len(result)
    assert result.head(21)["items"].to_pylist()[-2:] == [[19], [0, 1]]


def test_records_of_any_length_are_ordered_as_bytes():
    rng = random.Random(0)
    texts = [bytes(rng.choices([0, 0, 0, 1, 255], k=rng.randrange(24))) for _ in range(5000)]

    def records(some):
        lists = Lists.blank(np.array([len(text) for text in some]), np.uint8)
        lists.codes[:] = list(b"".join(some))
        return lists

    assert [texts[row] for row in order_of(records(texts))] == sorted(texts)
    bounds = sorted(texts)[::401]
    assert ranges_of(records(texts), records(bounds)).tolist() == [sum(b < text for b in bounds) for text in texts]
