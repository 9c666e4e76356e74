"""`--prune`: dropping each rule that a simpler one, with the same consequent, matches in confidence."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..base.arrays import rebatch, to_arrow, to_numpy
from ..base.vocabulary import Spans, Vocabulary
from ..runtime.job import Job
from ..runtime.tables import Parts, by_partition
from .lookup import kept_side, taken_side
from .trie import Trie


def unredundant(job: Job, rules: Parts) -> Iterator[pa.RecordBatch]:
    """Takes confident rules partitioned by the length of their antecedent, and so meets simpler rules first.

    Whatever a dropped rule would drop, the rule that dropped it drops too, so only survivors are remembered. When they
    fill memory, the rules that they leave standing wait on disk for another round.
    """
    while rules:
        survivors, waiting = _Survivors(), job.scratch.writer("pruning")
        for length, parts in by_partition(rules).items():
            for batch in rebatch(job.scratch.read(parts), 4 * job.budget.chunk):
                standing = batch.filter(to_arrow(~survivors.match(batch)))
                if survivors.nbytes > job.budget.pooled // 8:
                    waiting.append(standing, length)
                else:
                    survivors.add(standing)
                    yield standing
        job.scratch.remove(rules)
        rules = waiting.close()


class _Survivors:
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

    def match(self, rules: pa.RecordBatch) -> np.ndarray:
        matched = np.zeros(rules.num_rows, bool)
        roots = self._consequents.find(Spans.of_lists(taken_side(rules)))
        known = np.flatnonzero(roots < self._consequents.size)
        both, left = to_numpy(rules["count"])[known], to_numpy(rules["left"])[known]
        for rows, nodes in self._antecedents.inside(roots[known], kept_side(rules).take(known)):
            simple_both, simple_left = self._counts[:, nodes]
            matched[known[rows[(simple_both > 0) & _at_least(simple_both, simple_left, both[rows], left[rows])]]] = True
        return matched


def _at_least(top: np.ndarray, bottom: np.ndarray, other_top: np.ndarray, other_bottom: np.ndarray) -> np.ndarray:
    """Compares fractions exactly: where the cross products are close, their difference survives wrapping round."""
    rough = top * other_bottom.astype(float) - other_top * bottom.astype(float)
    return np.where(np.abs(rough) < 2.0**62, top * other_bottom - other_top * bottom >= 0, rough > 0)
