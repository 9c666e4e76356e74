"""What the steps share: one sequential read of the source, and work that a resumed run may skip."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..errors import InputError
from ..runtime.job import Job
from ..runtime.workdir import Outcome
from ..sources.chunk import Source
from .floors import Floor
from .planning import MiningPlan
from .sampling import Miner, Sample


def scan(job: Job, source: Source, number: int, what: str, task: Callable[..., Outcome], *arguments: Any) -> Outcome:
    """The summed outcomes of `task(chunks, *arguments)` over one read of the source, which must not change."""
    job.scans += 1
    try:
        return job.read(f"scan {number}: {what}", source.splits, source.convert, task, *arguments)
    finally:
        source.verify()  # also after a failure, which the change may have caused


def scan_again(
    job: Job, source: Source, number: int, what: str, baskets: int, task: Callable[..., Outcome], *arguments: Any
) -> Outcome:
    """As `scan`, for a later one, which must meet as many baskets as scan 1 did."""
    outcome = scan(job, source, number, what, task, *arguments)
    if outcome.totals["baskets"] != baskets:
        raise InputError("the input changed between scans; run again on a copy that nothing writes to")
    return outcome


@dataclass(frozen=True)
class Run:
    """One source being mined under one plan."""

    job: Job
    source: Source
    plan: MiningPlan
    miner: Miner  # for samples
    floors: tuple[Floor, ...] = ()  # that the earlier steps reached

    def above(self, *floors: Floor) -> Run:
        """The same run, for steps that build on these floors."""
        return replace(self, floors=floors)

    def sample(self, scanned: Outcome) -> Sample:
        """The sample that a scan kept."""
        return Sample(self.job, scanned, self.source, self.miner)

    def name(self, step: str) -> str:
        """The step's name in the work folder.

        It includes what can differ when the same command is run again: the floors, which `--top` takes from a sample,
        and the room for pairs, which follows the machine's default cap.
        """
        return f"{step} at {[tuple(floor) for floor in self.floors]}, {self.job.budget.most_edges}"

    def step(self, step: str, work: Callable[[], Outcome]) -> Outcome:
        """The outcome of some work, from the work folder if an earlier run finished it."""
        return self.job.workdir.step(self.name(step), work)

    def scan_again(
        self, number: int, what: str, baskets: int, task: Callable[..., Outcome], *arguments: Any
    ) -> Outcome:
        """The outcome of scan 2 or 3, as a step."""

        return self.step(
            f"scan {number}", partial(scan_again, self.job, self.source, number, what, baskets, task, *arguments)
        )
