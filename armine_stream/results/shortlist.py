"""The rows that a page keeps of a result too large for it: the best of each item, by several figures at once.

A row has `keys`, such as its items on their sides, and a score by each figure. Its *place* is the best that it takes
among the rows of any one of its keys, by any one score. The rows of the best places are kept.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, concat, to_numpy
from ..base.jit import kernel
from ..base.lists import Lists, take, where
from ..base.views import list_at

_UNDEFINED = -np.finfo(float).max  # the worst score, which still passes where a key has no bar yet


class Shortlist(NamedTuple):
    rows: np.ndarray  # their numbers, ascending
    depth: int  # it has this many of every key's best rows by every score, or all that the key has


def shortlist(scored: Iterable[tuple[Lists, Sequence[np.ndarray]]], most: int) -> Shortlist:
    """The `most` best placed among more rows than that, which come as their keys and their scores, highest best.

    Of equal scores the earlier row is better, and of equal places the one with the higher first score.
    """
    pool, size = list[pa.RecordBatch](), 0
    depth, bars = most, dict[str, np.ndarray]()
    for block in _blocks(scored, most // 4 + 1):
        pool.append(where(block, _passes(block, bars)) if bars else block)
        size += pool[-1].num_rows
        if size > most + most // 4:
            rows, pool = concat(pool), []
            rows, depth, bars = _thinned(rows, most, depth)
            pool, size = [rows], most
    rows, depth, _ = _thinned(concat(pool), most, depth)
    return Shortlist(to_numpy(rows["row"]), depth)


def _blocks(scored: Iterable[tuple[Lists, Sequence[np.ndarray]]], size: int) -> Iterator[pa.RecordBatch]:
    """The rows with their numbers, `size` at a time, so that the choice does not depend on how they arrive."""
    held, first, left = list[pa.RecordBatch](), 0, 0
    for keys, scores in scored:
        named = {str(place): np.fmax(score, _UNDEFINED) for place, score in enumerate(scores)}
        held.append(batch_of(keys=keys.to_arrow(), row=first + np.arange(keys.rows), **named))
        first, left = first + keys.rows, left + keys.rows
        while left >= size:
            rows = concat(held)
            held, left = [rows[size:]], left - size
            yield rows[:size]
    if left:
        yield concat(held)


def _passes(rows: pa.RecordBatch, bars: dict[str, np.ndarray]) -> np.ndarray:
    """Whether each row beats the bar of one of its keys, by some score. The last bar serves for new keys."""
    keys = Lists.from_arrow(rows["keys"])
    beats = [
        np.repeat(to_numpy(rows[name]), keys.lengths) > bar.take(keys.codes, mode="clip") for name, bar in bars.items()
    ]
    return keys.count_where(np.any(beats, axis=0)) > 0


def _thinned(rows: pa.RecordBatch, most: int, depth: int) -> tuple[pa.RecordBatch, int, dict[str, np.ndarray]]:
    """The `most` best placed rows, the depth to which they are complete, and the scores that new rows must beat."""
    keys, bars = Lists.from_arrow(rows["keys"]), {}
    places, size = np.full(rows.num_rows, depth + 2), int(keys.codes.max(initial=0)) + 2
    for name in rows.schema.names[2:]:
        scores, bars[name] = to_numpy(rows[name]), np.full(size, -np.inf)
        order = np.argsort(-scores, kind="stable")
        _place(keys, scores, order, depth + 1, np.zeros(size, np.int64), places, bars[name])
    order = np.lexsort((-to_numpy(rows["0"]), places))
    depth = min(depth, int(places[order[most:]].min(initial=depth + 1)) - 1)
    return take(rows, np.sort(order[:most])), depth, bars


@kernel
def _place(
    keys: Lists,
    scores: np.ndarray,
    order: np.ndarray,
    last: int,
    seen: np.ndarray,
    places: np.ndarray,
    bars: np.ndarray,
) -> None:
    """Lowers each row's place to the one that it takes in this order, and notes each key's score at place `last`."""
    for row in order:
        for key in list_at(keys, row):
            seen[key] += 1
            places[row] = min(places[row], seen[key])
            if seen[key] == last:
                bars[key] = scores[row]
