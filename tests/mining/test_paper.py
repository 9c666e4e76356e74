"""The worked example and the result tables of Saxena, De and Jindal, whose lists are copied here."""

from itertools import combinations

import pyarrow as pa
import pytest

import armine_stream as arm
from tests import oracle
from tests.support import PAPER, public, rows
from tests.system import table_files

L1 = [1, 2, 3, 5, 6, 7, 8, 9, 10]
L2 = [(1, 2), (1, 3), (1, 5), (1, 6), (2, 6), (3, 5), (3, 6), (3, 9), (3, 10), (5, 6), (6, 8), (7, 9), (7, 10), (9, 10)]
C3 = L3 = [(1, 2, 6), (1, 3, 5), (1, 3, 6), (1, 5, 6), (3, 5, 6), (3, 9, 10), (7, 9, 10)]
C4 = L4 = [(1, 3, 5, 6)]

TABLES_2_AND_3 = {
    "mushroom.dat": {1000: 123_277, 1500: 56_693, 2000: 6_623, 2500: 2_365},
    "chess.dat": {2000: 166_580, 2250: 45_862, 2500: 11_493},
    "T10I4D100K.dat": {250: 7_703, 500: 1_073, 750: 561, 1000: 385, 1500: 237, 2000: 155},
}


class Example:
    """A run at 30%, and its tables as pyarrow alone reads them."""

    def __init__(self, workdir):
        self.workdir = workdir
        self.result = arm.mine(PAPER, minsup="30%", workdir=workdir)
        self.by_rank = [row["value"] for row in self.table("L1")]

    def table(self, name, partition=None):
        files = [path for path in table_files(self.workdir, name) if partition in (None, path.name.split(".")[1])]
        return [row for path in files for row in pa.ipc.open_stream(path.read_bytes()).read_all().to_pylist()]

    def itemset(self, ranks):
        return tuple(sorted(self.by_rank[rank] for rank in ranks))

    def pairs(self, name):
        counts = {}
        for row in self.table(name):
            pair = self.itemset(divmod(row["value"], 1 << 32))
            counts[pair] = counts.get(pair, 0) + row["count"]
        return counts

    def candidates(self):
        """Each task's counts for a partition lie row for row beside its tree."""
        counts, path = {}, []
        for partition in {file.name.split(".")[1] for file in table_files(self.workdir, "Ck")}:
            nodes, counted = self.table("Ck", partition), self.table("counts", partition)
            for place, node in enumerate(nodes):
                path[node["length"] - 1 :] = [node["item"]]
                if node["candidate"]:
                    counts[self.itemset(path)] = sum(row["count"] for row in counted[place :: len(nodes)])
        return counts


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return Example(tmp_path_factory.mktemp("paper"))


def counted(itemsets):
    return {itemset: oracle.count(PAPER, itemset) for itemset in itemsets}


def test_scan_1_gives_l1(example):
    assert {(row["value"],): row["count"] for row in example.table("L1")} == counted((item,) for item in L1)


def test_c2_holds_only_the_pairs_that_occur(example):
    possible = counted(combinations(L1, 2))
    assert example.pairs("C2") == {pair: count for pair, count in possible.items() if count}
    assert (len(example.pairs("C2")), len(possible)) == (27, 36)


def test_scan_2_gives_l2(example):
    assert example.pairs("L2") == counted(L2)


def test_c3_and_c4_come_from_l2_and_scan_3_counts_them(example):
    assert example.candidates() == counted(C3 + C4)
    assert {itemset for itemset, count in example.candidates().items() if count >= 3} == set(L3 + L4)


def test_the_result_is_l1_to_l4_after_three_scans(example):
    found = {tuple(items): count for items, count in rows(example.result)}
    assert found == counted([(item,) for item in L1] + L2 + L3 + L4) == oracle.frequent(PAPER, 3)
    stats = example.result.stats
    assert (stats["scans"], stats["projected_classes"]) == (3, 0)
    assert stats["candidates"] == {"1": 10, "2": 27, "3": 7, "4": 1}
    assert stats["frequent"] == {"1": 9, "2": 14, "3": 7, "4": 1}


@pytest.mark.parametrize(
    ("name", "mincount"), [(name, mincount) for name, sizes in TABLES_2_AND_3.items() for mincount in sizes]
)
def test_the_published_numbers_of_itemsets(name, mincount):
    assert len(arm.mine(public(name), mincount=mincount, strategy="candidates")) == TABLES_2_AND_3[name][mincount]
