"""One call's resources, from start to clean-up: budget, folder, workers and progress."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from ..base.jit import announce_compiling
from ..errors import ResourceError
from ..options import Resources
from .activity import NOTED, SKIPPED, Activity
from .budget import Budget, Piece, Process
from .disk import SpillFull, spilling, why_full
from .machine import peak_resident_bytes, reuse_blocks_up_to, shed_library_pages
from .progress import bar
from .tables import Folder
from .workdir import Outcome, Workdir, kept_workdir, temporary_workdir
from .workers import Feed, Split, Threads, Workers
lazy from .cluster import connect


@dataclass
class Job:
    budget: Budget
    workdir: Workdir
    threads: Threads  # in this process
    workers: Workers  # for scans and partitions: the same threads, or a cluster
    activity: Activity
    progress: bool = False
    scans: int = 0
    started: float = field(default_factory=time.perf_counter)

    @property
    def folder(self) -> Folder:
        """The folder for the tables of steps that a later run may skip."""
        return self.workdir.folder

    @property
    def scratch(self) -> Folder:
        """The folder for tables that end with this run."""
        return self.folder.unchecked

    def read(
        self,
        title: str,
        splits: Sequence[Split],
        convert: Callable[[Any], Any],
        task: Callable[..., Outcome],
        *rest: Any,
    ) -> Outcome:
        """The summed outcomes of tasks called as `task(feed, *rest)`, which between them read every split once.

        What they skip joins the totals.
        """
        local = any(getattr(split, "local", False) for split in splits)
        workers = self.threads if local else self.workers
        with self.reading(title, sum(split.size for split in splits)) as skipped:
            if any(getattr(split, "pinned", False) for split in splits):  # only the caller's thread may read it
                outcomes = [task(Feed(splits, convert), *rest)]
            else:
                tasks = [(feed, *rest) for feed in workers.feeds(splits, convert)]
                outcomes = [outcome for _, outcome in workers.run(task, tasks)]
        return Outcome.sum([*outcomes, Outcome(totals=skipped)])

    def run(
        self, title: str, task: Callable[..., Outcome], arguments: Sequence[tuple[Any, ...]]
    ) -> Iterator[tuple[int, Outcome]]:
        """Each task's position and outcome, as they finish on the workers."""
        with self.phase(title, "tasks", total=len(arguments), unit="parts") if arguments else nullcontext():
            for finished in self.workers.run(task, arguments):
                self.activity.add("tasks", 1)
                yield finished

    def each(
        self, step: str, title: str, task: Callable[..., Outcome], arguments: dict[Any, tuple[Any, ...]]
    ) -> Outcome:
        """The summed outcomes of a task for each key. Each is a step of its own, which a later run may skip."""
        outcomes = {key: self.workdir.recall(f"{step} {key}") for key in arguments}
        missing = [key for key, outcome in outcomes.items() if outcome is None]
        for position, outcome in self.run(title, task, [arguments[key] for key in missing]):
            self.workdir.remember(f"{step} {missing[position]}", outcome)
            outcomes[missing[position]] = outcome
        release_memory()
        return Outcome.sum([outcome for outcome in outcomes.values() if outcome])

    def phase(
        self, title: str, *totals: str, total: int | None = None, unit: str = "B"
    ) -> AbstractContextManager[None]:
        """A context that shows, if progress is wanted, how these of the activity's totals grow: or else the spill."""
        if not self.progress:
            return nullcontext()

        def reached() -> int:
            return sum(self.activity.totals[name] for name in totals or ["spill_bytes_read"])

        before = reached()
        return bar(title, lambda: reached() - before, total, unit)

    @contextmanager
    def reading(self, title: str, size: int) -> Iterator[dict[str, int]]:
        """A context that shows a bar. The dictionary that it gives ends with what was skipped and noted in it."""
        before, skipped = Counter(self.activity.totals), dict[str, int]()
        if self.budget.sheds_code:
            shed_library_pages()
        with self.phase(title, "source_bytes_read", "spill_bytes_read", total=size):
            yield skipped
        meanwhile = self.activity.totals - before
        skipped.update({name: rows for name, rows in meanwhile.items() if name.startswith((SKIPPED, NOTED))})
        release_memory()

    def make_room(self, piece: Piece) -> None:
        """Lowers the budget, and if need be the threads, for input that can only be read in large pieces."""
        budget = self.budget.with_room_for(piece)
        self.budget = replace(budget, table=min(budget.table, self.budget.table))  # a cluster's workers may need that
        self.threads.narrow(self.budget.threads)

    def stats(self) -> dict[str, Any]:
        """The figures about the job so far, for `Result.stats`."""
        totals = self.activity.totals
        spilled = {
            name.removeprefix("spill:"): size for name, size in totals.items() if name.startswith("spill:") and size
        }
        return {
            "scans": self.scans,
            "source_bytes_read": totals["source_bytes_read"],
            "spill_bytes": sum(spilled.values()),
            "spill_bytes_read": totals["spill_bytes_read"],
            "spill_bytes_by_table": spilled,
            "peak_rss_bytes": peak_resident_bytes(),
            "threads": self.workers.count,
            "seconds": round(time.perf_counter() - self.started, 3),
        }


def release_memory() -> None:
    """Hand freed memory back to the system, so that the next phase starts with its whole budget."""
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()


@contextmanager
def start(resources: Resources, sql: bool = False) -> Iterator[Job]:
    """A job with these resources, which are cleaned up when the context ends."""
    budget = Budget.plan(resources.memory, resources.threads, sql, Process.here())
    if budget.sheds_code:
        shed_library_pages()
    reuse_blocks_up_to(budget.reused_block)
    with ExitStack() as stack:
        activity = stack.enter_context(Activity().current())
        workdir = stack.enter_context(kept_workdir(resources.workdir) if resources.workdir else temporary_workdir())
        threads = Threads(budget.threads)
        job = Job(budget, workdir, threads, threads, activity, resources.progress)
        if resources.scheduler is not None:
            job.workers = cluster = stack.enter_context(connect(resources.scheduler, workdir.folder))
            job.budget = budget.for_workers(cluster.threads_per_worker, cluster.process)
        if resources.progress:
            stack.enter_context(announce_compiling())
        try:
            with spilling():
                yield job
        except SpillFull as error:
            raise ResourceError(why_full(workdir.folder.path, job.stats()["spill_bytes_by_table"])) from error
        finally:
            activity.stopped = True
            # After an interrupt, do not wait: a thread may be seconds deep in compiling, or blocked on a pipe.
            threads.close(wait=isinstance(sys.exception(), Exception | None))
