"""`--prune`: dropping each rule that a simpler one, with the same consequent, matches in confidence."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from ..base.arrays import rebatch, to_numpy
from ..base.jit import kernel
from ..base.lists import take
from ..base.ratios import is_at_least
from ..base.vocabulary import Spans, Vocabulary
from ..runtime.budget import Share
from ..runtime.job import Job
from ..runtime.tables import by_partition
from .divisions import kept_side, taken_side
from .trie import Trie


def unredundant(job: Job, confident: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The rules that no simpler one matches. They are partitioned by their antecedents' length, to meet those first.

    Whatever a dropped rule would drop, the rule that dropped it drops too, so only survivors are remembered. When they
    fill memory, the rules that they leave standing wait on disk for another round.
    """
    writer = job.scratch.writer("pruning")
    for batch in rebatch(confident, job.budget.block):
        writer.scatter(batch, kept_side(batch).lengths)
    rules = writer.close()
    while rules:
        survivors, waiting = _Survivors(), job.scratch.writer("pruning")
        for length, parts in by_partition(rules).items():
            batches = rebatch(job.scratch.read(parts), 4 * job.budget.chunk)
            # Rules of one length cannot drop each other, so threads take several batches between two additions.
            while at_once := list(itertools.islice(batches, 2 * job.threads.count)):
                for standing in list(job.threads.map(survivors.standing, at_once)):
                    if survivors.nbytes > job.budget.of(Share.SURVIVORS) // 2:
                        waiting.append(standing, length)
                    else:
                        survivors.add(standing)
                        yield standing
        job.scratch.remove(rules)
        rules = waiting.close()


class _Survivors:
    """The rules that have been kept so far, in a trie of antecedents for each consequent."""

    def __init__(self) -> None:
        self._consequents, self._antecedents = Vocabulary(), Trie()
        self._counts = np.zeros((2, 0), np.int64)  # by node: of the rule and of its antecedent; 0 where there is none

    @property
    def nbytes(self) -> int:
        return self._counts.nbytes and self._counts.nbytes + self._antecedents.nbytes + self._consequents.nbytes

    def add(self, rules: pa.RecordBatch) -> None:
        nodes = self._antecedents.add(self._consequents.encode(Spans.of_lists(taken_side(rules))), kept_side(rules))
        if self._antecedents.nodes > self._counts.shape[1]:
            self._counts = np.pad(self._counts, ((0, 0), (0, self._antecedents.nodes)))
        self._counts[:, nodes] = to_numpy(rules["count"]), to_numpy(rules["left"])

    def standing(self, rules: pa.RecordBatch) -> pa.RecordBatch:
        """The rules that are more confident than every survivor inside them."""
        roots = self._consequents.find(Spans.of_lists(taken_side(rules)))
        known = np.flatnonzero(roots < self._consequents.size)
        both, left = to_numpy(rules["count"])[known], to_numpy(rules["left"])[known]
        matched = np.zeros(len(known), bool)
        for rows, nodes in self._antecedents.inside(roots[known], kept_side(rules).take(known)):
            _mark_matched(rows, nodes, both, left, self._counts, matched)
        wanted = np.ones(rules.num_rows, bool)
        wanted[known[matched]] = False
        return take(rules, np.flatnonzero(wanted))


@kernel
def _mark_matched(
    rows: np.ndarray, nodes: np.ndarray, both: np.ndarray, left: np.ndarray, simpler: np.ndarray, matched: np.ndarray
) -> None:
    """Marks each rule that is paired with the node of a simpler one, if that is at least as confident."""
    for pair in range(len(rows)):
        row, simpler_both, simpler_left = rows[pair], simpler[0, nodes[pair]], simpler[1, nodes[pair]]
        matched[row] |= (simpler_both > 0) & is_at_least(simpler_both, simpler_left, both[row], left[row])
