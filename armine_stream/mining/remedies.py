"""What to tell a user whose job has too many results: only options under which a bound proves that it has not."""

import bisect
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from ..base.arrays import to_numpy
from ..errors import TooManyResults
from ..options import MAX_RESULTS
from ..runtime.tables import Folder, Parts
from .floors import Floor
from .pair_counter import split_pairs
from .planning import MiningPlan, Shape
from .ranking import Items
from .scanning import Run

_LONGEST_OFFERED = 8  # as --maxlen
_ENDLESS = 1e30

Bound = Callable[[int, int], float]  # on a job's rows, given its minimum count and --maxlen


def round_counts(least: int, most: int) -> list[int]:
    """The numbers of at most two significant digits in a range, and its last.

    >>> round_counts(98, 125)
    [98, 99, 100, 110, 120, 125]
    """
    rounds = {digits * 10**power for digits in range(100) for power in range(18)} | {most}
    return sorted(count for count in rounds if least <= count <= most)


def too_many(
    fault: str, limit: int, bound: Bound, counts: range, shape: Shape, also: tuple[str, ...] = ()
) -> TooManyResults:
    """The error for a fault at the first of these minimum counts, with the options that would mend it.

    It offers the least round count, and the greatest length, at which the `bound` is within the limit.
    """
    higher = round_counts(counts.start + 1, counts.stop - 1)
    place = bisect.bisect(higher, False, key=lambda count: bound(count, shape.maxlen) <= limit)
    lengths = (
        length
        for length in range(min(shape.maxlen - 1, _LONGEST_OFFERED), max(1, shape.minlen - 1), -1)
        if bound(counts.start, length) <= limit
    )
    ways = [*(f"--mincount {count}" for count in higher[place : place + 1]), *also]
    ways += [f"--maxlen {length}" for length in [next(lengths, None)] if length]
    sure = f"{' or '.join(ways)} would be within the limit on this data; or" if ways else "narrow the job, or"
    return TooManyResults(f"{fault}; {sure} raise --max-results")


@contextmanager
def advising(run: Run, items: Items, floor: Floor, pairs: Parts | None) -> Iterator[None]:
    """A context that adds remedies to a goal's `overrun`. `pairs` is L2, if that is whole."""
    try:
        yield
    except TooManyResults as error:
        if not run.plan.stored.kept:
            raise
        raise _with_remedies(str(error), run.job.folder, run.plan, items, floor.least, pairs) from None


def _with_remedies(
    fault: str, folder: Folder, plan: MiningPlan, items: Items, least: int, pairs: Parts | None
) -> TooManyResults:
    """The error for too many itemsets at the minimum count `least`.

    A class has no more itemsets than its frequent pairs have subsets, and an itemset no more rules than subsets.
    """

    @functools.cache
    def partners(min_count: int) -> np.ndarray:
        """How many classes have each number of frequent pairs."""
        frequent = items.counts >= min_count
        if pairs is None:
            return np.ones(np.count_nonzero(frequent))
        sizes = np.zeros(len(items), np.int64)
        for batch in folder.read(pairs):
            np.add.at(sizes, split_pairs(batch["value"])[0][to_numpy(batch["count"]) >= min_count], 1)
        return np.bincount(sizes[frequent])

    def bound(min_count: int, maxlen: int) -> float:
        classes, longest = partners(min_count), maxlen + plan.searched.kind.judged_by_supersets
        others, ways, total = np.arange(len(classes)), classes.astype(float), 0.0
        for length in range(1, min(longest, len(classes)) + 1):
            total += ways.sum() * (2.0**length if plan.rule_limit else 1)
            if total > _ENDLESS:
                break
            ways *= np.maximum(others - length + 1, 0) / length
        return total

    counts = range(least, int(items.counts.max()) + 1)
    # The first itemsets are found without the others, unless very many of one length tie.
    first = not (plan.kinds or plan.rule_limit or plan.wanted.top) and plan.wanted.shape.minlen <= 2
    top = (f"--top {min(1000, plan.wanted.limit)}",) if first and bound(least, 2) <= MAX_RESULTS else ()
    return too_many(fault, plan.most_rows, bound, counts, plan.wanted.shape, top)
