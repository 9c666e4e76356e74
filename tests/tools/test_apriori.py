import random
from itertools import combinations

import numpy as np
import pytest

from tests import oracle
from tools.apriori import apriori, next_candidates


@pytest.mark.parametrize("min_count", [1, 4, 15, 45, 75, 201])
def test_agrees_with_the_oracle(min_count: int) -> None:
    draw = random.Random(0)
    baskets = [draw.choices(range(12), k=draw.randrange(10)) for _ in range(200)]
    assert apriori(baskets, min_count).to_dict() == oracle.frequent(baskets, min_count)


def test_scans_once_for_each_level() -> None:
    assert apriori([[1, 2, 3, 4, 5]] * 2, 2).scans == 5


def test_candidates_are_the_itemsets_whose_subsets_are_all_frequent() -> None:
    falling = range(9, -1, -1)
    frequent = sorted(random.Random(0).sample(list(combinations(falling, 3)), 90))
    expected = sorted(list(each) for each in combinations(falling, 4) if set(combinations(each, 3)) <= set(frequent))
    assert next_candidates(np.array(frequent, np.uint32)).tolist() == expected
