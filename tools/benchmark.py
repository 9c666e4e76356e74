"""Time armine-stream and its peers side by side, from file to result, and check that their answers agree."""

import json
import subprocess
import sys
from collections.abc import Collection
from dataclasses import replace
from itertools import chain
from pathlib import Path

import click

from tools import report
from tools.datasets import CACHE, FOLDER, data_option
from tools.peers import PACKAGES, PEERS, WITHOUT_DEPENDENCIES
from tools.programs import named_programs
from tools.runner import Outcome, Runner
from tools.suites import PROGRAMS, SUITES, US, Case


def prepare_peers(python: Path) -> dict[str, str]:
    """Install whichever peers their environment lacks, making it if need be, and return their versions."""

    def versions() -> dict[str, str]:
        listing = subprocess.check_output([*pip, "list", "--format=json"])
        found = {package["name"].lower().replace("_", "-"): package["version"] for package in json.loads(listing)}
        return {name: found[name] for name in PACKAGES + WITHOUT_DEPENDENCIES if name in found}

    pip = [python, "-m", "pip", "--disable-pip-version-check"]
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parent.parent], check=True)
    for packages, flags in ((PACKAGES, []), (WITHOUT_DEPENDENCIES, ["--no-deps"])):
        if missing := sorted(set(packages) - set(versions())):
            subprocess.run([*pip, "install", *flags, *missing], stdout=sys.stderr, check=True)
    return versions()


def select(
    suite: str, only: tuple[str, ...], peers: tuple[str, ...], max_peers: int | None, peers_only: bool
) -> list[Case]:
    cases = []
    for case in SUITES[suite]:
        own = [job for job in case.rivals if job.miner == US and not peers_only]
        others = [job for job in case.rivals if job.miner != US and (not peers or job.miner in peers)]
        rivals = (*own, *others[:max_peers])
        if (not only or any(part in case.name for part in only)) and (rivals or not peers_only):
            cases.append(replace(case, rivals=rivals))
    return cases


def with_programs(case: Case, programs: Collection[str]) -> Case:
    """The case with a rival for each program, where it asks for them."""
    rivals = (job.by(*programs) if job.miner == PROGRAMS else (job,) for job in case.rivals)
    return replace(case, rivals=tuple(chain.from_iterable(rivals)))


def faults(outcome: Outcome) -> list[str]:
    """Say what makes a case's figures worthless. A missed goal, or a rival that ran out, is only a finding."""
    found = [
        f"{run.job.miner}: {report.describe(run)}\n{run.measurement.errors}"
        for run in outcome.runs
        if run.measurement.status == "failed" or (run is outcome.ours and not run.seconds)
    ]
    if outcome.disagrees:
        found.append("answers differ: " + ", ".join(f"{r.job.miner} {r.answer}" for r in outcome.runs if r.answer))
    return [f"{outcome.case.name}: {fault}" for fault in found]


@click.command(context_settings={"show_default": True})
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@data_option
@click.option("--peers-env", type=FOLDER, default=CACHE / "peers", help="The peers' virtual environment.")
@click.option("--output", type=FOLDER, default=CACHE, help="Where benchmark.json and benchmark.png go.")
@click.option("--only", multiple=True, help="Run the cases whose names hold this text, such as chess or 10m@1%.")
@click.option("--peer", "peers", multiple=True, type=click.Choice(list(PEERS)), help="Leave out the other peers.")
@click.option("--program", "templates", multiple=True, help="A rival's command, with {input}, {mincount} and {output}.")
@click.option("--max-peers", type=click.IntRange(0), help="Run only so many of each case's usually fastest peers.")
@click.option("--peers-only", is_flag=True, help="Leave out armine-stream.")
@click.option("--repeat", type=click.IntRange(1), default=2, help="Runs of ours and of a --program; the best counts.")
@click.option("--timeout", type=click.FloatRange(0, min_open=True), default=120, help="Seconds for any one run.")
def main(
    suites: tuple[str, ...],
    data: Path,
    peers_env: Path,
    output: Path,
    only: tuple[str, ...],
    peers: tuple[str, ...],
    templates: tuple[str, ...],
    max_peers: int | None,
    peers_only: bool,
    repeat: int,
    timeout: float,
) -> None:
    """Run the named suites, or all of them, and print a Markdown table for each.

    Fails if a run fails or two answers differ. Spark needs Java, and pyfim a C compiler. The sets resampled
    from retail.dat and chess.dat need those files, in the folder that ARMINE_PUBLIC_DATA names.
    """
    plan = {suite: cases for suite in suites or SUITES if (cases := select(suite, only, peers, max_peers, peers_only))}
    if not plan:
        names = dict.fromkeys(case.name for suite in suites or SUITES for case in SUITES[suite])
        raise click.UsageError(f"Nothing is left to run. The cases are: {', '.join(names)}")
    runner = Runner(data, peers_env / "bin" / "python", repeat, timeout, named_programs(templates))
    needs_peers = any(
        case.floor or any(job.miner in PEERS for job in case.rivals) for cases in plan.values() for case in cases
    )
    versions = prepare_peers(runner.peers_python) if needs_peers else {}
    output.mkdir(parents=True, exist_ok=True)

    outcomes: dict[str, list[Outcome]] = {}
    problems = []
    for suite, cases in plan.items():
        click.echo(report.heading(suite))
        for case in cases:
            outcome = runner.run_case(with_programs(case, runner.programs), peers_only)
            outcomes.setdefault(suite, []).append(outcome)
            problems += faults(outcome)
            click.echo(report.table_row(outcome))
            report.save_json(output / "benchmark.json", outcomes, versions)
    report.save_plot(output / "benchmark.png", outcomes.get("goals") or next(iter(outcomes.values())))
    if problems:
        raise click.ClickException("\n\n".join(problems))


if __name__ == "__main__":
    main()
