"""Show the benchmark's outcomes as Markdown, JSON and a plot."""

import json
import platform
from dataclasses import asdict
from pathlib import Path

import psutil

from tools.measure import Measurement
from tools.runner import Outcome, Run, fastest
from tools.suites import US, Job

COLUMNS = ("Case", "Rows", US, "Fastest rival", "Achieved", "Goal", "Other rivals", "Floor", "Answers")


def markdown_row(cells: tuple[str, ...]) -> str:
    return f"| {' | '.join(cells)} |"


def heading(title: str, columns: tuple[str, ...] = COLUMNS) -> str:
    return f"\n## {title}\n\n{markdown_row(columns)}\n{markdown_row(('---',) * len(columns))}"


def mebibytes(size: int) -> str:
    return f"{size / 2**20:,.0f} MiB"


def rival_name(job: Job, ours: Job) -> str:
    """Name a peer, or one of our own jobs by how it differs from the case's."""
    if job.miner != US:
        return job.miner
    differences = [f"{name}={value}" for name, value in asdict(job).items() if value != getattr(ours, name)]
    return ", ".join(differences)


def describe(run: Run) -> str:
    return describe_measurement(run.measurement, " in the client" if run.job.cluster else "")


def describe_measurement(measurement: Measurement, where: str = "") -> str:
    status, seconds, memory = measurement.status, measurement.seconds, mebibytes(measurement.peak_bytes) + where
    return {
        "ok": f"{seconds:.2f} s, {memory}",
        "timeout": f"slower than {seconds:.1f} s",
        "out of memory": f"out of memory at {memory}",
        "refused": "refused",
        "failed": "failed",
    }[status]


def describe_ratio(outcome: Outcome) -> tuple[str, str]:
    """Give the achieved ratio and the goal: as times faster, or where we may be slower, as times the time."""
    ratio, goal = outcome.ratio, outcome.case.goal

    def words(value: float | None) -> str:
        if value is None:
            return ""
        return f"{1 / value:.2f}x the time" if value < 1 or (goal and goal < 1) else f"{value:.1f}x as fast"

    verdict = "" if not (ratio and goal) else ": met" if ratio >= goal else ": **missed**"
    return words(ratio), words(goal) + verdict


def table_row(outcome: Outcome) -> str:
    best, answers = fastest(outcome.rivals), outcome.answers

    def named(run: Run) -> str:
        return f"{rival_name(run.job, outcome.case.ours)}: {describe(run)}"

    return markdown_row(
        (
            outcome.case.name,
            f"{answers[0].rows:,}" if answers else "",
            describe(outcome.ours) if outcome.ours else "",
            named(best) if best else "",
            *describe_ratio(outcome),
            "; ".join(named(run) for run in outcome.rivals if run is not best),
            f"{outcome.floor.seconds:.2f} s" if outcome.floor and outcome.floor.seconds else "",
            "**DIFFER**" if outcome.disagrees else f"{len(answers)} agree" if len(answers) > 1 else "not compared",
        )
    )


def machine() -> dict[str, object]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return {
        "processor": next(models, platform.machine()),
        "cores": len(psutil.Process().cpu_affinity()),
        "memory_bytes": psutil.virtual_memory().total,
        "python": platform.python_version(),
    }


def save_json(path: Path, outcomes: dict[str, list[Outcome]], versions: dict[str, str]) -> None:
    suites = {
        suite: [{"name": outcome.case.name, "ratio": outcome.ratio, **asdict(outcome)} for outcome in cases]
        for suite, cases in outcomes.items()
    }
    path.write_text(json.dumps({"machine": machine(), "peers": versions, "suites": suites}, indent=1) + "\n")


def save_plot(path: Path, outcomes: list[Outcome]) -> None:
    """Draw our time and memory beside the fastest peer's, for the cases in which both finished."""
    from matplotlib.figure import Figure

    pairs = {}
    for outcome in outcomes:
        best = fastest([run for run in outcome.rivals if run.job.miner not in (US, "floor")])
        if best and outcome.ours and outcome.ours.seconds and not outcome.ours.job.cluster:
            pairs[f"{outcome.case.name}\n{best.job.miner}"] = (outcome.ours.measurement, best.measurement)
    if not pairs:
        return
    figure = Figure(figsize=(10, 1.2 + 0.5 * len(pairs)), layout="constrained")
    time_axes, memory_axes = figure.subplots(1, 2, sharey=True)
    for side, (label, color) in enumerate(((US, "#0072b2"), ("fastest peer", "#b0b0b0"))):
        positions = [row + 0.4 * side - 0.2 for row in range(len(pairs))]
        seconds = [pair[side].seconds for pair in pairs.values()]
        peaks = [pair[side].peak_bytes / 2**20 for pair in pairs.values()]
        time_axes.bar_label(time_axes.barh(positions, seconds, 0.4, color=color, label=label), fmt="%.1f", padding=2)
        memory_axes.bar_label(memory_axes.barh(positions, peaks, 0.4, color=color), fmt="%.0f", padding=2)
    for axes, label in ((time_axes, "Seconds, whole process"), (memory_axes, "Peak resident memory, MiB")):
        axes.set_xlabel(label)
        axes.margins(x=0.12, y=0.02)
        axes.spines[["top", "right"]].set_visible(False)
    time_axes.set_yticks(range(len(pairs)), list(pairs))
    time_axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)
