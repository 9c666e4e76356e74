"""Adding up arrays of counts over the pieces of some splits, on whichever workers a job has."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ..base.arrays import batch_of, to_numpy
from .job import Job
from .tables import Folder
from .workdir import Outcome
from .workers import Split


def summed_over(
    job: Job, title: str, splits: Sequence[Split], convert: Callable[[Any], Any], count: Callable[[Any], np.ndarray]
) -> np.ndarray:
    """The sum of what a function counts in each piece of some splits, of which there is at least one."""
    parts = job.read(title, splits, convert, _sum, job.scratch, count)["counts"]
    total = np.sum([to_numpy(job.scratch.load([part])["count"]) for part in parts], axis=0)
    job.scratch.remove(parts)
    return total


def _sum(pieces: Iterable[Any], folder: Folder, count: Callable[[Any], np.ndarray]) -> Outcome:
    total = sum(map(count, pieces))
    return Outcome({"counts": folder.write("counts", [batch_of(count=total)] if np.ndim(total) else [])})
