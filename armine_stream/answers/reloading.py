"""Saved itemsets as the store that `rules` starts from."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..base.arrays import to_numpy
from ..base.lists import Lists
from ..errors import InputError, UsageError
from ..mining.floors import Best, Floor, min_counts_of
from ..mining.planning import Goal, MiningPlan
from ..mining.ranking import Items
from ..mining.store import Destination
from ..options import Selection, Threshold, flag
from ..results.saved import Saved
from ..runtime.job import Job
from ..runtime.tables import Parts
from .itemsets import Itemsets
from .saved_items import SavedItems


def within_saved(saved: Saved, selection: Selection) -> tuple[Selection, list[str]]:
    """The selection of rules that saved itemsets can serve, with a note if that is narrower. Raises if none."""
    if saved.kind != "itemsets":
        raise InputError(f"this saved result holds {saved.kind}, not itemsets; give the output of `mine`, or baskets")
    filters = saved.about["filters"]
    for name in ("closed", "maximal", "generators", "top", "contains", "minlen"):
        if filters.get(name):
            raise InputError(
                f"these itemsets were mined with {flag(name)}, so they lack counts of subsets that rules need; mine"
                f" again without {flag(name)}, or run `rules` on the baskets"
            )
    maxlen, by_supersets = filters.get("maxlen"), selection.closed or selection.maximal
    if not maxlen or (selection.maxlen and selection.maxlen + by_supersets <= maxlen):
        return selection, []
    if selection.maxlen or by_supersets or selection.minlen > maxlen:
        raise UsageError(f"these itemsets stop at --maxlen {maxlen}, too short for these options; mine again")
    return replace(selection, maxlen=maxlen), [
        f"The itemsets were mined with --maxlen {maxlen}, so no rule has more items."
    ]


def min_counts_for(saved: Saved, threshold: Threshold, baskets: np.ndarray) -> np.ndarray:
    """The minimum count for saved itemsets of so many baskets, in each group. Raises if that is below the saved one."""
    least = min_counts_of(Threshold(**saved.about.get("threshold", {"mincount": saved.about["min_count"]})), baskets)
    min_counts = min_counts_of(threshold, baskets) if threshold else least
    if len(lower := np.flatnonzero(min_counts < least)):
        raise UsageError(
            f"these {saved.kind} were mined at a count of {least[lower[0]]:,}, and a threshold can only rise; for a"
            f" count of {min_counts[lower[0]]:,}, mine the baskets again"
        )
    return min_counts


def without_store(saved: Saved, known: SavedItems, min_count: int) -> Itemsets:
    """The saved items, with an empty store."""
    label, stats = None if known.labels is None else known.labels_of, {"layout": "saved itemsets"}
    return Itemsets((), known.items, known.item_type, label, saved.about["baskets"], min_count, stats)


def reloaded(job: Job, saved: Saved, known: SavedItems, plan: MiningPlan) -> Itemsets:
    """The store that mining under a plan for rules would give, from saved itemsets."""
    found = without_store(
        saved, known, int(min_counts_for(saved, plan.threshold, np.array([saved.about["baskets"]]))[0])
    )
    if known.items:
        rows = ((known.ranked(batch["items"]), to_numpy(batch["count"])) for batch in saved.coded(["items", "count"]))
        found.store = stored(job, known.items, rows, plan, found.min_count)
    return found


def stored(job: Job, items: Items, rows: Iterable[tuple[Lists, np.ndarray]], plan: MiningPlan, min_count: int) -> Parts:
    """The store of those itemsets of ranks, with their counts, that a plan for rules needs."""
    writer = Destination(job.scratch, items, Goal(plan.stored_by_trees.shape), Best(None, Floor(min_count))).writer()
    for itemsets, counts in rows:
        writer.add(itemsets, counts)
    return writer.close()["itemsets"]
