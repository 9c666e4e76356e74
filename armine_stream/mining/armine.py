"""AR-mine (Saxena, De and Jindal): all frequent itemsets from three scans. Each step has a file of its name."""

from typing import Any, NamedTuple

from ..runtime.job import Job
from ..sources.chunk import Source
from .containing import holding_only
from .count_candidates import FrequentItemsets, count_candidates
from .count_items import FrequentItems, count_items
from .count_pairs import FrequentPairs, count_pairs
from .generate_candidates import Candidates, generate_candidates
from .planning import MiningPlan
from .scanning import Run


class Mined(NamedTuple):
    """What each step gave."""

    l1: FrequentItems
    l2: FrequentPairs
    ck: Candidates
    lk: FrequentItemsets

    def stats(self) -> dict[str, Any]:
        """The steps' figures, for `Result.stats`."""
        return self.l1.understood | {
            "distinct_items": self.l1.distinct,
            "candidates": {1: self.l1.distinct} | self.l2.counted | self.ck.counted,
            "frequent": self.lk.by_length,
            "projected_classes": self.ck.projected_classes,
        }


def mine_itemsets(job: Job, source: Source, plan: MiningPlan) -> Mined:
    """The frequent itemsets that the plan asks for, in a store on disk."""
    run = Run(job, holding_only(plan.stored.contains, source), plan, mine_itemsets)
    l1 = count_items(run)  # scan 1
    l2 = count_pairs(run, l1)  # scan 2
    ck = generate_candidates(run, l1, l2)  # no scan
    lk = count_candidates(run, l1, l2, ck)  # scan 3
    return Mined(l1, l2, ck, lk)
