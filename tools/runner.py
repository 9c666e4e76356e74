"""Turn the benchmark's jobs into measured processes."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from unittest import mock

from tools import datasets
from tools.answers import Digest, digest
from tools.measure import Measurement, measure
from tools.peers import MIN_CONFIDENCE
from tools.programs import command_of
from tools.request_log import TARGET
from tools.suites import US, Case, Job

ARMINE = (sys.executable, "-m", "armine_stream")


@dataclass(frozen=True)
class Run:
    job: Job
    measurement: Measurement
    answer: Digest | None = None
    stats: dict | None = None

    @property
    def seconds(self) -> float | None:
        """The time, if the run finished."""
        return self.measurement.seconds if self.measurement.status == "ok" else None


def fastest(runs: list[Run]) -> Run | None:
    return min((run for run in runs if run.seconds), key=lambda run: run.measurement.seconds, default=None)


@dataclass(frozen=True)
class Outcome:
    case: Case
    ours: Run | None
    rivals: list[Run]
    floor: Run | None

    @property
    def runs(self) -> list[Run]:
        return [run for run in (self.ours, *self.rivals, self.floor) if run]

    @property
    def ratio(self) -> float | None:
        """How many times as fast as the fastest rival we are."""
        best = fastest(self.rivals)
        return best.measurement.seconds / self.ours.seconds if best and self.ours and self.ours.seconds else None

    @property
    def answers(self) -> list[Digest]:
        """Those that must agree, with ours first."""
        return [run.answer for run in self.runs if run.answer and (self.case.alike or run is self.ours)]

    @property
    def disagrees(self) -> bool:
        return len(set(self.answers)) > 1


@contextmanager
def resources(job: Job, folder: Path) -> Iterator[list[str | Path]]:
    """Give the options that say where our job runs. A cluster is up before the clock starts, as a user's is."""
    if not job.cluster:
        yield ["--threads", str(job.threads)]
        return
    from distributed import LocalCluster

    # Dask puts its workers' allocator settings in this process's environment, where they would slow later runs.
    with mock.patch.dict(os.environ):
        cluster = LocalCluster(
            n_workers=job.threads,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=folder / "dask",
        )
    with cluster:
        yield ["--scheduler", cluster.scheduler_address, "--workdir", folder / "tables"]


def our_command(job: Job, source: Path, output: Path) -> list[str | Path]:
    if job.target == "rules":
        request = ["rules", source, "--minconf", str(MIN_CONFIDENCE)]
    elif job.target == "partners":
        request = ["partners", source, "--mincount", str(job.min_count), "--sort", "cosine"]
    elif job.target == "explain":
        request = ["explain", source, "--target", TARGET, "--minsup", job.support]
    else:
        request = ["mine", source, "--minsup" if job.support.endswith("%") else "--mincount", job.support, *job.options]
        request += [] if job.target == "all" else [f"--{job.target}"]
        request += datasets.DATASETS[job.data].options if job.data in datasets.DATASETS else []
        request += [] if job.strategy == "auto" else ["--strategy", job.strategy]
    return [*ARMINE, *request, "--memory", job.memory, "--format", job.format, "-o", output, "--quiet"]


@dataclass
class Runner:
    """Runs cases. A job that several cases share is timed once."""

    data: Path
    peers_python: Path
    repeat: int
    timeout: float
    programs: dict[str, list[str]]
    finished: dict[Job, Run] = field(default_factory=dict)

    def run_case(self, case: Case, peers_only: bool) -> Outcome:
        ours = None if peers_only else self.run(case.ours, self.timeout)
        rivals: list[Run] = []
        for job in case.rivals:
            best = fastest(rivals)
            limit = best.measurement.seconds * case.patience if best and case.patience else self.timeout
            rivals.append(self.run(job, min(limit, self.timeout)))
        # The floor is the same at every threshold.
        floor = self.run(Job(case.ours.data, "100%", "floor"), self.timeout) if case.floor else None
        return Outcome(case, ours, rivals, floor)

    def run(self, job: Job, timeout: float) -> Run:
        """The best of `repeat` runs, since the machine is noisy; but only one of a library, which takes long."""
        if job not in self.finished:
            runs = [self.run_once(job, timeout)]
            while job.miner in (US, "floor", *self.programs) and runs[-1].seconds and len(runs) < self.repeat:
                runs.append(self.run_once(job, timeout))
            # A fault in any repeat must show, however well the others went.
            if runs[-1].measurement.status in ("failed", "out of memory") or not (best := fastest(runs)):
                return runs[-1]
            self.finished[job] = best
        return self.finished[job]

    def run_once(self, job: Job, timeout: float) -> Run:
        source = datasets.ensure(job.data, self.data)
        # Every run has a new folder, so that none resumes from another's tables.
        with tempfile.TemporaryDirectory(dir=self.data) as name:
            folder = Path(name)
            output, stats, stop_file = folder / f"out.{job.format}", folder / "stats.json", folder / "stop.json"
            if job.target == "rules":
                saved = folder / "itemsets.parquet"
                mining = measure(our_command(replace(job, target="all"), source, saved), self.timeout)
                if mining.status != "ok":
                    return Run(job, replace(mining, status="failed", errors=f"No saved itemsets: {mining.errors}"))
                source = saved
            read_into_page_cache(source)
            if job.miner == US:
                with resources(job, folder) as options:
                    measurement = measure([*our_command(job, source, output), *options, "--stats", stats], timeout)
            elif job.miner in self.programs:
                output = output.with_suffix(".txt")
                measurement = measure(command_of(self.programs[job.miner], source, job.min_count, output), timeout)
            else:
                command = [self.peers_python, "-m", "tools.peers", job.miner, source, f"--target={job.target}"]
                command += [f"--baskets={job.baskets}", f"--mincount={job.min_count}"]
                command += [f"--output={output}", f"--stop-file={stop_file}"]
                measurement = measure(command, timeout, stop_file=stop_file)
            if "more candidates than the disk can hold" in measurement.errors:
                measurement = replace(measurement, status="refused")
            if measurement.status != "ok" or not output.exists() or job.target == "explain":  # no peer has its answer
                return Run(job, measurement)
            return Run(job, measurement, digest(output, job.baskets), read_stats(stats))


def read_stats(path: Path) -> dict:
    """What `--stats` wrote, which after a failure or a peer's run is nothing."""
    return json.loads(path.read_text()) if path.exists() else {}


def read_into_page_cache(path: Path) -> None:
    """Spare whoever runs first from paying for the disk."""
    with path.open("rb", buffering=0) as file:
        buffer = bytearray(1 << 20)
        while file.readinto(buffer):
            pass
