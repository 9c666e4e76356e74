"""What several test modules need."""

import os
import random
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from armine_stream.runtime.budget import Budget

ROOT = Path(__file__).parent.parent
PAPER = [list(map(int, line.split())) for line in (ROOT / "data/paper.dat").read_text().splitlines()]
SEEDED = settings(
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    max_examples=int(os.environ.get("ARMINE_EXAMPLES", 28)),
)

basket_lists = st.lists(
    st.tuples(st.lists(st.integers(0, 8), max_size=9), st.sampled_from([1, 1, 1, 2, 5])), min_size=1, max_size=16
).map(lambda rows: [basket for basket, repeats in rows for _ in range(repeats)])
budgets = st.builds(
    Budget,
    threads=st.integers(1, 3),
    table=st.sampled_from([1 << 12, 1 << 14, 1 << 24]),
    shared=st.just(1 << 24),
    chunk=st.sampled_from([16, 200, 1 << 18]),
)
strategies = st.sampled_from(["candidates", "projection"])
selections = st.fixed_dictionaries(
    {},
    optional={
        "minlen": st.integers(1, 3),
        "maxlen": st.integers(3, 5),
        "closed": st.booleans(),
        "maximal": st.booleans(),
        "generators": st.booleans(),
        "contains": st.lists(st.integers(0, 9), max_size=2),
        "top": st.integers(1, 30),
    },
)


def within(budget):
    """A context in which jobs get this budget, however small."""
    return mock.patch.object(Budget, "plan", return_value=budget)


def random_baskets(seed, baskets, items, chance):
    rng = random.Random(seed)
    return [[item for item in range(items) if rng.random() < chance] for _ in range(baskets)]


def rows(result, *columns):
    table = result.to_arrow()
    names = columns or (
        ("items", "count")
        if "items" in table.column_names
        else ("antecedent", "consequent", "count", "antecedent_count", "consequent_count")
    )
    return list(zip(*(table[name].to_pylist() for name in names), strict=True))


def long_table(baskets, **columns):
    """A shuffled row for each item of each basket, with `order`, `item` and its basket's cell of each of `columns`."""
    lines = [(order, item) for order, basket in enumerate(baskets) for item in basket]
    random.Random(0).shuffle(lines)
    own = {name: [cells[order] for order, _ in lines] for name, cells in columns.items()}
    return pa.table({"order": [order for order, _ in lines], "item": [item for _, item in lines], **own})


def public(name):
    folder = os.environ.get("ARMINE_PUBLIC_DATA")
    if not folder or not Path(folder, name).exists():
        pytest.skip(f"set ARMINE_PUBLIC_DATA to a folder that holds {name}")
    return str(Path(folder, name))
