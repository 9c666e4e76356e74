from collections import Counter
from itertools import combinations
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from tools import quest


@pytest.fixture(autouse=True)
def uncompiled(monkeypatch):
    """So few baskets are made sooner than the generator is compiled."""
    monkeypatch.setattr(quest, "fill_baskets", quest.fill_baskets.py_func)
    monkeypatch.setattr(quest, "CHUNK_BASKETS", 12_000)


def baskets(count: int, **shape: int) -> list[list[int]]:
    return [basket for chunk in quest.generate(count, **shape) for basket in chunk.to_pylist()]


def test_the_seed_decides_the_baskets() -> None:
    assert baskets(500, seed=1, patterns=50) == baskets(500, seed=1, patterns=50) != baskets(500, seed=2, patterns=50)


@pytest.mark.parametrize(("length", "pattern_length"), [(10, 4), (40, 10)])
def test_baskets_have_the_shape_asked_for(length: int, pattern_length: int) -> None:
    made = baskets(5000, length=length, pattern_length=pattern_length)
    assert len(made) == 5000
    assert sum(map(len, made)) / len(made) == pytest.approx(length, rel=0.05)
    assert all(basket == sorted(set(basket)) and basket[0] >= 0 and basket[-1] < 1000 for basket in made)


def test_patterns_recur() -> None:
    triples = Counter(triple for basket in baskets(5000, patterns=50) for triple in combinations(basket, 3))
    assert max(triples.values()) > 100


def test_a_basket_that_cannot_be_filled_ends() -> None:
    assert all(0 < len(basket) <= 3 for basket in baskets(100, length=20, items=3, patterns=2))


def test_text_equals_parquet(tmp_path: Path) -> None:
    count = quest.CHUNK_BASKETS + 100
    for name in ("baskets.parquet", "baskets.dat"):
        arguments = [str(tmp_path / name), "--baskets", str(count), "--row-group-items", "50000"]
        assert CliRunner().invoke(quest.main, arguments).exit_code == 0
    file = pq.ParquetFile(tmp_path / "baskets.parquet")
    lines = (tmp_path / "baskets.dat").read_text().splitlines()
    assert file.schema_arrow.field("items").type == pa.list_(pa.int32())
    assert file.read()["items"].to_pylist() == [list(map(int, line.split())) for line in lines] == baskets(count)
    assert all(50000 <= file.metadata.row_group(i).column(0).num_values < 50100 for i in range(file.num_row_groups - 1))
    assert len(list(tmp_path.iterdir())) == 2
