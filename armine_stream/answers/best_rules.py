"""`rules --top` by a measure that needs a high count: only the commonest itemsets are searched, more as needed."""

from dataclasses import replace

import numpy as np

from ..base.arrays import to_numpy
from ..base.lists import where
from ..mining.families import counts_of
from ..mining.family_order import FamilyOrder
from ..mining.planning import ITEMSETS_PER_RULE
from ..runtime.sorting import Order, Range, sorted_batches
from ..runtime.tables import rows_of
from .association import RuleFinder
from .fisher import log_p_values
from .measures import measure
from .rendering import RULE_COUNTS

_GROWTH = 16


def best_rules(finder: RuleFinder) -> Range:
    """What the finder finds, once its store is known to hold the itemsets of the first rules."""
    job, found, stored = finder.job, finder.found, finder.plan.commonest
    store, size = found.store, ITEMSETS_PER_RULE * (finder.plan.wanted.top or 0)
    while stored and found.again and rows_of(store) >= size:  # so there may be more
        for last in sorted_batches(job, Range.of(store), FamilyOrder(), size):
            least = int(counts_of(last)[-1])
        complete = (where(batch, counts_of(batch) > least) for batch in job.scratch.read(store))
        rules = replace(finder, found=replace(found, store=job.scratch.write("commonest", complete))).find()
        if _beat_any_of_count(finder, rules, least):
            return rules
        size *= _GROWTH
        if size > stored and rows_of(store) >= stored:
            store, stored = found.again(replace(found.goal, top=size)).store, size
    return replace(finder, found=replace(found, store=store)).find()


def _beat_any_of_count(finder: RuleFinder, rules: Range, count: int) -> bool:
    """Whether there are `top` rules that come before any rule of at most this count, which theirs are all above."""
    top, name, baskets = finder.plan.wanted.top or 0, str(finder.options.sort), finder.found.baskets
    if rules.rows < top or name in ("count", "support"):
        return rules.rows >= top
    for last in sorted_batches(finder.job, rules, Order(), top):
        worst = finder.records.unpack(last[-1:])
    # At its best a rule's sides only occur together, and in no more than half of the baskets.
    both, left, right = (np.append(to_numpy(worst[side]), min(count, baskets // 2)) for side in RULE_COUNTS)
    counts = both, left, right, baskets
    value, bound = -log_p_values(*counts) if name == "p_value" else to_numpy(measure(name, *counts))
    return bool(value > bound + 1e-9 * abs(bound))
