"""Both ways of counting pairs against a matrix product, on enough long baskets to make their kernels pause."""

import numpy as np
import pytest

import armine_stream as arm
from armine_stream.runtime.budget import Budget
from tests.support import within


@pytest.mark.parametrize(
    ("items", "table", "spilled"), [(700, 1 << 25, "C2"), (1100, 1 << 25, "C2"), (900, 1 << 19, "baskets")]
)
def test_long_baskets_of_every_length(items, table, spilled):
    random = np.random.default_rng(items)
    marks = random.random((4000, items)) < np.where(np.arange(4000) % 13, 0.004, random.uniform(0.9, 1, 4000))[:, None]
    baskets = [random.permutation(np.flatnonzero(row)).tolist() for row in marks]
    with within(Budget(1, table, 1 << 25, 1 << 20)):
        result = arm.mine(baskets, mincount=1, minlen=2, maxlen=2, unordered=True)
    found, counts = result.to_arrow(), np.zeros((items, items))
    first, second = found["items"].combine_chunks().values.to_numpy().reshape(-1, 2).T
    counts[first, second] = found["count"]
    assert (counts == np.triu(marks.T.astype(np.float32) @ marks, 1)).all() and counts.max() > 256
    assert spilled in result.stats["spill_bytes_by_table"]
