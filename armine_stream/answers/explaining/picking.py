"""Steps 2 and 3 of `explain`: from the significant combinations to the few that each account for something new."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from ...base.arrays import strings, to_numpy, true_at
from ...base.lists import Lists, group
from ...runtime.job import Job
from ..fisher import is_below
from ..measures import measure
from ..significance import Test
from ..trie import Trie
from .combinations import Combinations
from .overlaps import Overlaps, Tables
from .sides import Sides


class Pick(NamedTuple):
    codes: list[int]
    targets: int  # of all those that hold it
    baskets: int
    new_targets: int  # that no earlier pick holds


def picked(job: Job, sides: Sides, found: Combinations, top: int) -> list[Pick]:
    """Up to `top` combinations, each the best on the baskets that those before it leave."""
    overlaps = Overlaps(job, sides, found.items, found.codes)
    combinations = found.codes.take(np.flatnonzero(_stand_alone(overlaps, sides, found)))
    if not combinations.rows:
        return []
    shapes, picks = _shapes(sides, found, combinations), list[Pick]()
    whole = remaining = overlaps.tables(combinations)
    open_rows, everyone = np.arange(combinations.rows), np.array([sides.baskets - sides.targets, sides.targets])
    while len(open_rows):
        best = _best(combinations, remaining.own, open_rows, everyone)
        if not _are_significant(remaining, found.test)[best]:
            break
        codes, (others, targets) = combinations.slice(slice(best, best + 1)).codes.tolist(), whole.own[:, best].tolist()
        picks.append(Pick(codes, targets, others + targets, int(remaining.own[1, best])))
        if len(picks) == top:
            break
        everyone, open_rows = everyone - remaining.own[:, best], open_rows[shapes[open_rows] != shapes[best]]
        remaining = remaining.less(overlaps.tables(combinations, newly_held_by=[pick.codes for pick in picks]))
    return picks


def _stand_alone(overlaps: Overlaps, sides: Sides, found: Combinations) -> np.ndarray:
    """Which combinations are still significant once the baskets of their supersets are set aside.

    Supersets that cut at the two ends of a range leave no basket between them. Those then do not count.
    """
    supersets = _supersets(found.codes)
    apart = overlaps.tables(found.codes, supersets)
    standing, emptied = _are_significant(apart, found.test), ~apart.own.any(0)
    if sides.cuts and emptied.any():
        is_cut = true_at(pc.is_in(found.items.in_order, strings(list(sides.meanings))))
        cuts = found.codes.count_where(is_cut[found.codes.codes])
        adding_none = supersets.keep(cuts[supersets.codes] == np.repeat(cuts, supersets.lengths))
        standing |= emptied & _are_significant(overlaps.tables(found.codes, adding_none), found.test)
    return standing


def _supersets(combinations: Lists) -> Lists:
    """For each combination, the rows of the others that hold all its items."""
    trie, roots = Trie(), np.zeros(combinations.rows, np.uint32)
    nodes = trie.add(roots, combinations)
    row_of = np.full(trie.nodes, -1)
    row_of[nodes] = np.arange(combinations.rows)
    pairs = [np.stack([rows, row_of[inside]]) for rows, inside in trie.inside(roots, combinations)]
    supersets, subsets = np.hstack(pairs)
    proper = (subsets >= 0) & (subsets != supersets)
    grouped = group(subsets[proper], combinations.rows)
    return Lists(grouped.offsets, supersets[proper].astype(np.uint32)[grouped.codes])


def _are_significant(tables: Tables, test: Test) -> np.ndarray:
    """For each combination, whether every one of its items earns its place by these counts."""
    lengths = tables.combinations.lengths
    own, rest = np.repeat(tables.own, lengths, axis=1), tables.rests
    earning = is_below(
        own[1], own.sum(0), rest[1], rest.sum(0), np.repeat(test.log_levels(tables.combinations, lengths), lengths)
    )
    return tables.combinations.count_where(~earning) == 0


def _shapes(sides: Sides, found: Combinations, combinations: Lists) -> np.ndarray:
    """A number for each combination, the same for those that differ only in where they cut."""
    kinds, first = sides.without_places(found.items.in_order.to_pylist()), dict[object, int]()
    alike = np.array([first.setdefault(kind, code) for code, kind in enumerate(kinds)], np.uint32)
    return Trie().add(
        np.zeros(combinations.rows, np.uint32), Lists(combinations.offsets, alike[combinations.codes]).sorted()
    )


def _best(combinations: Lists, counts: np.ndarray, rows: np.ndarray, everyone: np.ndarray) -> int:
    """Of these rows, the one with the highest `g_squared`; of ties the shortest, and then by items."""
    others, targets = counts[:, rows]
    right = np.full(len(rows), everyone[1])
    values = np.nan_to_num(to_numpy(measure("g_squared", targets, others + targets, right, everyone.sum())))
    tied = rows[values == values.max()]
    tied = tied[combinations.lengths[tied] == combinations.lengths[tied].min()]
    return int(tied[np.lexsort(combinations.take(tied).codes.reshape(len(tied), -1).T[::-1])[0]])
