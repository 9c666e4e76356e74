"""The trie's matches, against sets."""

import itertools

import numpy as np
import pyarrow as pa

from armine_stream.answers.explaining.picking import _supersets
from armine_stream.answers.trie import Trie
from armine_stream.base.lists import Lists
from tests.support import random_baskets

EVERY = [list(each) for length in range(1, 12) for each in itertools.combinations([*range(10), 64], length)]


def lists_of(lists):
    return Lists.from_arrow(pa.array(lists, pa.list_(pa.uint32())))


def test_every_subset_is_met_once_after_its_parent_however_many_there_are():
    trie, baskets = Trie(), [[*basket, 64, 65] for basket in random_baskets(0, 300, 10, 0.8)] + [[]]
    itemset_of = dict(zip(trie.add(np.zeros(len(EVERY), np.uint32), lists_of(EVERY)).tolist(), EVERY, strict=True))
    met, calls = [[] for _ in baskets], 0
    for rows, nodes in trie.inside(np.zeros(len(baskets), np.uint32), lists_of(baskets)):
        calls += 1
        for row, node in zip(rows.tolist(), nodes.tolist(), strict=True):
            met[row].append(tuple(itemset_of[node]))
    assert calls > 1
    for basket, own in zip(baskets, met, strict=True):
        places = {itemset: place for place, itemset in enumerate([(), *own])}
        assert sorted(own) == sorted(tuple(each) for each in EVERY if set(each) <= set(basket))
        assert all(places[itemset[:-1]] < places[itemset] for itemset in own)


def test_the_supersets_of_many_combinations():
    assert (
        _supersets(lists_of(EVERY)).to_arrow().to_pylist()[0]
        == [row for row, each in enumerate(EVERY) if 0 in each][1:]
    )
