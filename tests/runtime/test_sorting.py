"""The external sort, on keys of every type."""

import datetime as dt
import random
from decimal import Decimal

import pyarrow as pa
import pytest

from armine_stream.base.records import sort_keys
from armine_stream.options import Resources
from armine_stream.runtime.budget import Budget
from armine_stream.runtime.job import start
from armine_stream.runtime.sorting import Order, Range, sorted_batches
from tests.support import within

KEYS = {
    "int8": (pa.int8(), lambda rng: rng.randint(-128, 127)),
    "uint64": (pa.uint64(), lambda rng: rng.getrandbits(64)),
    "float": (pa.float32(), lambda rng: rng.uniform(-5, 5)),
    "truth": (pa.bool_(), lambda rng: rng.random() < 0.5),
    "text": (pa.string(), lambda rng: "".join(rng.choices("a\0bé", k=rng.randrange(6)))),
    "date": (pa.date32(), lambda rng: dt.date(1960, 1, 1) + dt.timedelta(rng.randrange(9000))),
    "decimal": (pa.decimal128(30, 2), lambda rng: Decimal(rng.randint(-(10**22), 10**22)) / 100),
    "pair": (
        pa.struct({"a": pa.string(), "b": pa.int64()}),
        lambda rng: {"a": "x" * rng.randrange(3), "b": rng.randint(-9, 9)},
    ),
}


@pytest.mark.parametrize("name", KEYS)
def test_rows_come_in_the_order_of_their_keys(name):
    (kind, draw), rng = KEYS[name], random.Random(0)
    batch = pa.record_batch({"key": pa.array([draw(rng) for _ in range(3001)], kind), "row": range(3001)})[1:]
    with within(Budget(2, 1 << 15, 1 << 24, 500)), start(Resources()) as job:
        parts = job.scratch.write("rows", [batch[:1000], batch[1000:]])
        found = pa.Table.from_batches(
            sorted_batches(job, Range.of(parts), Order(lambda batch: sort_keys(batch["key"])))
        )
        assert job.activity.totals["spill:sorting"]
    assert found["key"].to_pylist() == batch["key"].sort().to_pylist()
    assert found.sort_by("row").to_pylist() == batch.to_pylist()
