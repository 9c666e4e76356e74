"""What scan 3 does for each class: count its tree of candidates, or file its rows."""

from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import pack, to_numpy
from ..base.lists import Lists
from ..runtime.budget import Share
from ..runtime.job import Job
from ..runtime.tables import Folder, Parts, partitions_for
from ..runtime.workdir import Outcome
from .planning import Kind
from .ranking import Items
from .rows import widths_of

HEAD_ITEMS = 64  # as many as one word holds
NO_CLASSES = np.zeros(0, np.uint32)


class Strategies(NamedTuple):
    """The classes that are served in each way."""

    listed: np.ndarray = NO_CLASSES
    projected: np.ndarray = NO_CLASSES
    head: np.ndarray = NO_CLASSES  # projected too, but with one shared row for each basket


class Assignment:
    """Some classes with their columns and strategies. A worker gets them from their table, not from the client."""

    def __init__(self, folder: Folder, written: Outcome) -> None:
        self._arguments = folder, written
        table = folder.load(written["assignment"])
        arrays = {name: to_numpy(table[name].values) for name in table.schema.names}
        self.columns = Lists(arrays["offsets"], arrays["columns"])
        self.listed, self.projected, self.head = arrays["listed"], arrays["projected"], arrays["head"]
        self.used = arrays["used"]  # which items scan 3 needs at all
        self._homes = arrays["homes"]
        self.widths = widths_of(self.columns)
        self.partitions, self.least = written.totals["partitions"], written.totals["least"]
        self.trees: Parts = written["Ck"]

    def __reduce__(self) -> tuple[Any, ...]:
        return Assignment, self._arguments

    @property
    def with_own_rows(self) -> np.ndarray:
        """The classes for which a basket gives a row of their own."""
        return np.concatenate([self.listed, self.projected])

    @property
    def searched_partitions(self) -> list[int]:
        """The partitions that have a class to search."""
        return np.unique(self.partition_of(np.concatenate([self.projected, self.head]))).tolist()

    def partition_of(self, classes: np.ndarray) -> np.ndarray:
        return self._homes.take(classes)


def write_assignment(job: Job, items: Items, columns: Lists, classes: Strategies, kind: Kind) -> Outcome:
    """The table and the totals from which `Assignment` loads, for a search for this kind of itemset."""
    searched = np.concatenate([classes.projected, classes.head])
    words = widths_of(columns)[searched] * items.rows[searched]
    partitions = partitions_for(8 * int(words.sum()), job.budget.of(Share.FILED_ROWS) * 3 // 4, 4 * job.workers.count)
    homes = np.zeros(len(items), np.uint16)
    homes[searched[np.argsort(-words)]] = _to_and_fro(len(searched), partitions)
    used = np.zeros(len(items), bool)
    for some in classes:
        used[some] = used[columns.take(some).codes] = True
    table = pack(offsets=columns.offsets, columns=columns.codes, used=used, homes=homes, **classes._asdict())
    totals = {
        "partitions": partitions,
        # A row of one column supports no itemset of three. Only condensed results need the counts of shorter ones.
        "least": 2 if kind == Kind.ALL else 1,
        "projected": len(classes.projected) + len(classes.head),
    }
    return Outcome({"assignment": job.folder.write("assignment", [table])}, totals)


def _to_and_fro(classes: int, partitions: int) -> np.ndarray:
    """A partition for each of some classes, largest first, dealt so that the partitions come out about even."""
    turns = np.arange(classes) % (2 * partitions)
    return np.minimum(turns, 2 * partitions - 1 - turns)
