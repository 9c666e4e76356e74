"""`--prune`: dropping each rule that a simpler one, with the same consequent, matches in confidence."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from ..base.arrays import rebatch, to_numpy
from ..base.jit import kernel
from ..base.lists import take
from ..base.ratios import is_at_least
from ..base.vocabulary import Spans, Vocabulary, partition_of
from ..mining.planning import LONGEST_WITH_SUBSETS
from ..runtime.budget import Share
from ..runtime.job import Job
from ..runtime.tables import Parts
from .divisions import kept_side, taken_side, whole_side
from .trie import Trie

_PILES = 16


def unredundant(job: Job, confident: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The rules that no simpler one matches. They are dealt to piles by consequent, and met shortest antecedent first.

    Whatever a dropped rule would drop, the rule that dropped it drops too, so only a pile's survivors are remembered.
    When they fill memory, the rules that they leave standing are dealt again.
    """
    piles, deals = _dealt(job, confident, 0), itertools.count(1)
    while piles:
        pile, survivors, waiting = piles.pop(), _Survivors(), job.scratch.writer("pruning")
        for standing in _standing(job, pile, survivors):
            if survivors.nbytes > job.budget.of(Share.SURVIVORS) // 2:
                waiting.append(standing)
            else:
                survivors.add(standing)
                yield standing
        job.scratch.remove(pile)
        piles += _dealt(job, job.scratch.read(left := waiting.close()), next(deals))
        job.scratch.remove(left)


def _dealt(job: Job, rules: Iterable[pa.RecordBatch], salt: int) -> list[Parts]:
    """Piles of the rules, each with a part for each length of antecedent. Few rules make one pile."""
    writer, piles = job.scratch.writer("pruning"), 0
    for batch in rebatch(rules, job.budget.block):
        piles = piles or (_PILES if batch.nbytes >= job.budget.block else 1)
        pile = partition_of(Spans.of_lists(taken_side(batch)), piles, salt)
        length = whole_side(batch).lengths - np.bitwise_count(to_numpy(batch["taken"]))
        writer.scatter(batch, pile * LONGEST_WITH_SUBSETS + length)
    by_pile = itertools.groupby(writer.close(), lambda part: part.partition // LONGEST_WITH_SUBSETS)
    return [list(parts) for _, parts in by_pile]


def _standing(job: Job, pile: Parts, survivors: _Survivors) -> Iterator[pa.RecordBatch]:
    """The rules of a pile that the survivors so far leave standing. No thread is at work while one is given."""
    for part in pile:
        batches = rebatch(job.scratch.read([part]), 4 * job.budget.chunk)
        # Rules of one length cannot drop each other, so threads take several batches between two additions.
        while at_once := list(itertools.islice(batches, 2 * job.threads.count)):
            yield from list(job.threads.map(survivors.standing, at_once))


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
