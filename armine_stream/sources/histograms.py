"""How the numbers that spooled baskets carry are distributed, in bounded memory and whatever their order."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..base.arrays import batch_of, runs, to_arrow, to_numpy
from ..base.records import floats_of, sortable_floats
from ..runtime.budget import Share
from ..runtime.counter import Sums
from ..runtime.job import Job
from ..runtime.tables import Folder
from ..runtime.workdir import Outcome
from ..runtime.workers import Split
from .chunk import Chunk
from .shaping.binning import Edges
from .shaping.carrying import NUMBERS
from .shaping.numbers import numbers_in, roundest
from .spool import unpack

_MOST_CELLS = 1 << 13
_COUNTING_BYTES = 64 * _MOST_CELLS
_ROUNDED_SHARE = 2500  # rounding moves an edge by at most one in so many rows, up or down


class Histogram(NamedTuple):
    """Cells of numbers that agree in all but their last `shift` bits. The shift is the least that leaves few cells."""

    keys: np.ndarray  # ascending; see `sortable_floats`
    counts: np.ndarray
    shift: int
    single: bool  # whether the numbers were floats of 32 bits

    @property
    def lows(self) -> np.ndarray:
        """The least number that each cell could hold, which with no shift is its one number."""
        lows = floats_of(self.keys << np.uint64(self.shift))
        # The decimal that a person sees for such a float is not its exact value.
        return lows.astype(np.float32).astype(str).astype(np.float64) if self.single and not self.shift else lows


class _Counting:
    """A histogram in the making."""

    def __init__(self) -> None:
        self._sums, self._shift, self._single = Sums(256), 0, True

    def add(self, keys: np.ndarray, counts: np.ndarray, shift: int, single: bool) -> None:
        self._single &= single
        self._coarsen(shift)
        self._sums.add(to_arrow(keys >> np.uint64(self._shift - shift)), counts)
        if self._sums.size > _MOST_CELLS:
            keys = self.close().keys
            steps = np.sort(keys[1:] ^ keys[:-1])  # a cell stays apart from its neighbour while their bits differ
            self._coarsen(self._shift + int(steps[-_MOST_CELLS]).bit_length())

    def close(self) -> Histogram:
        keys, counts = self._sums.totals() if self._sums.size else (to_arrow(np.zeros(0, np.uint64)), np.zeros(0, int))
        order = np.argsort(to_numpy(keys))
        return Histogram(to_numpy(keys)[order], counts[order], self._shift, self._single)

    def _coarsen(self, shift: int) -> None:
        if shift > self._shift:
            old, self._sums, self._shift = self.close(), Sums(256), shift
            self._sums.add(to_arrow(old.keys >> np.uint64(shift - old.shift)), old.counts)


def histograms(
    job: Job,
    spool: Sequence[Split],
    columns: Sequence[str],
    decimal: str,
    within: Mapping[str, Histogram] | None = None,
) -> dict[str, Histogram]:
    """The histogram of each column's finite numbers, or only of those `within` the cells of another."""
    found: dict[str, Histogram] = {}
    for some in runs(np.full(len(columns), _COUNTING_BYTES), job.budget.of(Share.HISTOGRAMS)):
        counted = job.read("ordering numbers", spool, unpack, _count, job.scratch, columns[some], decimal, within or {})
        whole = [_Counting() for _ in columns[some]]
        for part in counted["histograms"]:
            keys, counts, shifts, single = map(to_numpy, job.scratch.load([part]).columns)
            whole[part.partition].add(keys, counts, int(shifts[0]), bool(single[0]))
        job.scratch.remove(counted["histograms"])
        found |= {name: counting.close() for name, counting in zip(columns[some], whole, strict=True)}
    return found


def equal_bins(job: Job, spool: Sequence[Split], wanted: Mapping[str, int], decimal: str) -> list[Edges]:
    """For each column, the edges of so many bins of equal counts. Where one number fills several, they are fewer."""
    found = histograms(job, spool, list(wanted), decimal)
    positions = {}
    for name, bins in wanted.items():
        total = int(found[name].counts.sum())
        leeway = total // _ROUNDED_SHARE
        exact = np.array([edge * total // bins for edge in range(1, bins if total else 0)], np.int64)
        positions[name] = np.add.outer(exact, [-leeway, 0, leeway]).clip(0, total - 1)
    values = _values_at(job, spool, found, positions, decimal)
    return [Edges(name, list(dict.fromkeys(_edge(*each) for each in values[name]))) for name in wanted]


def _edge(below: float, exact: float, above: float) -> str:
    """A round number above `below` and up to `above`. If the `exact` one reaches that far down, it must stay."""
    return roundest(exact, exact) if below == exact else _negated(roundest(-above, -below))


def _negated(number: str) -> str:
    return number if number == "0" else number[1:] if number.startswith("-") else f"-{number}"


def _values_at(
    job: Job, spool: Sequence[Split], found: dict[str, Histogram], positions: dict[str, np.ndarray], decimal: str
) -> dict[str, np.ndarray]:
    """The numbers at these positions in each column's order. Each pass looks closer at the cells that hold them."""
    values = {}
    while found:
        closer = {}
        for name, histogram in found.items():
            ends = histogram.counts.cumsum()
            cells = ends.searchsorted(positions[name], "right")
            if not histogram.shift:
                values[name] = histogram.lows[cells]
                continue
            kept = np.unique(cells)
            closer[name] = histogram._replace(keys=histogram.keys[kept])
            positions[name] += histogram.counts[kept].cumsum()[kept.searchsorted(cells)] - ends[cells]
        found = histograms(job, spool, list(closer), decimal, closer) if closer else {}
    return values


def _count(
    chunks: Iterable[Chunk], folder: Folder, columns: Sequence[str], decimal: str, within: Mapping[str, Histogram]
) -> Outcome:
    """One task's table `histograms`, with a partition for each column."""
    counting = {name: _Counting() for name in columns}
    for chunk in chunks:
        for name in columns:
            numbers = numbers_in(chunk.carried[NUMBERS + name], decimal)
            keys = sortable_floats(numbers[np.isfinite(numbers)])
            if name in within:
                keys = keys[np.isin(keys >> np.uint64(within[name].shift), within[name].keys)]
            counting[name].add(keys, np.full(len(keys), chunk.weight), 0, numbers.dtype == np.float32)
    writer = folder.writer("histograms")
    for place, (keys, counts, shift, single) in enumerate(each.close() for each in counting.values()):
        same = {"shift": np.full(len(keys), shift), "single": np.full(len(keys), single)}
        writer.append(batch_of(key=keys, count=counts, **same), place)
    return Outcome({"histograms": writer.close()})
