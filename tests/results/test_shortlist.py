"""The rows that a page keeps, against sorting each key's rows."""

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from armine_stream.base.lists import Lists
from armine_stream.results.shortlist import shortlist
from tests.support import SEEDED


def in_batches(keys, scores, size):
    for start in range(0, len(keys), size):
        some = pa.array(keys[start : start + size], pa.list_(pa.uint32()))
        yield Lists.from_arrow(some), list(scores[:, start : start + size])


@SEEDED
@given(st.integers(0, 1 << 30), st.integers(1, 60), st.integers(2, 40))
def test_every_keys_best_are_kept_however_the_rows_arrive(seed, most, distinct):
    random = np.random.default_rng(seed)
    rows = most + int(random.integers(1, 300))
    keys = [sorted(set(random.integers(distinct, size=random.integers(1, 4)).tolist())) for _ in range(rows)]
    scores = random.choice([*range(9), np.inf, np.nan], (2, rows))
    kept, again = (shortlist(in_batches(keys, scores, size), most) for size in (7, rows))
    assert (kept.rows.tolist(), kept.depth) == (again.rows.tolist(), again.depth)
    assert len(set(kept.rows)) == most and kept.depth >= most // (2 * distinct)
    for key in range(distinct):
        own = [row for row in range(rows) if key in keys[row]]
        for score in np.nan_to_num(scores, nan=-1):
            assert set(sorted(own, key=lambda row, score=score: -score[row])[: kept.depth]) <= set(kept.rows)
