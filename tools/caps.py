"""Cross every command with the hard shapes of input, and measure each process's real peak memory against its cap."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from armine_stream.options import Resources
from tools import report
from tools.hard_shapes import SHAPES
from tools.measure import Measurement, measure
from tools.runner import ARMINE

FULL_SCALE = 10
LEAST_WITH_SQL = "304M"
# In order, since some read what an earlier one saved. A new command joins this list.
COMMANDS = {
    "inspect": "inspect {input}",
    "mine": "mine {input} {threshold} -o {folder}/itemsets.csv",
    "mine --top": "mine {input} {threshold} --top 50 --minlen 2 -o {folder}/top.jsonl",
    "rules": "rules {input} {threshold} -o {folder}/rules.parquet",
    "page": "rules {folder}/rules.parquet -o {folder}/rules.html",
    "workbook": "rules {folder}/rules.parquet --top 200000 -o {folder}/rules.xlsx",
    "partners": "partners {input} -o {folder}/partners.parquet",
    "explain": "explain {input} --target {target}",
    "recount": "recount {folder}/rules.parquet {input} -o {folder}/recount.parquet",
    "recommend": "recommend {folder}/rules.parquet {input} -o {folder}/offers.parquet",
}


def cap_for(command: str, memory: str) -> str:
    """The cap that a command is given. One that always needs SQL gets at least what that takes."""
    return max(memory, LEAST_WITH_SQL, key=lambda cap: Resources(memory=cap).memory) if command == "explain" else memory


def crossed(
    name: str, scale: int, memory: str, folder: Path, commands: Iterable[str] = COMMANDS
) -> Iterator[tuple[str, Measurement]]:
    """Each command's measurement on one shape. A refusal by the shape's message is the last, but for `explain`."""
    shape = SHAPES[name]
    places = {"input": shape.write(folder, scale), "folder": folder, "target": shape.target}
    for command in commands:
        template = COMMANDS[command]
        if command == "explain" and not shape.target:
            continue
        words = [word.format(**places) for word in template.replace("{threshold}", shape.threshold).split()]
        run = measure(
            [
                *ARMINE,
                *words,
                *shape.reading.split() * ("{input}" in template),
                "--memory",
                cap_for(command, memory),
                "--threads",
                "2",
                "--quiet",
            ],
            600,
        )
        if shape.refusal and shape.refusal in run.errors:
            yield command, Measurement("refused", run.seconds, run.peak_bytes)
            if command != "explain":
                return
        else:
            yield command, run


def fault_of(run: Measurement, memory: str) -> str | None:
    if run.peak_bytes > Resources(memory=memory).memory:
        return f"a peak of {report.mebibytes(run.peak_bytes)} is over the cap of {memory}"
    return None if run.status in ("ok", "refused") else f"{run.status}: {run.errors}"


@click.command(context_settings={"show_default": True})
@click.argument("names", nargs=-1, type=click.Choice(list(SHAPES)))
@click.option("--memory", default="384M", help="The cap.")
@click.option("--scale", type=click.IntRange(1, FULL_SCALE), default=FULL_SCALE, help="The size of the inputs.")
def main(names: tuple[str, ...], memory: str, scale: int) -> None:
    """Print the peaks in MiB as Markdown, for the named shapes or all. Fails if a run fails or passes the cap."""
    faults = []
    click.echo(report.heading(f"Peak memory under {memory}", ("Shape", *COMMANDS)))
    for name in names or SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            runs = dict(crossed(name, scale, memory, Path(folder)))
        cells = {
            key: f"{run.peak_bytes >> 20}{'' if run.status == 'ok' else f', {run.status}'}" for key, run in runs.items()
        }
        click.echo(report.markdown_row((name, *(cells.get(command, "") for command in COMMANDS))))
        faults += [
            f"{name}, {command}: {fault}"
            for command, run in runs.items()
            if (fault := fault_of(run, cap_for(command, memory)))
        ]
    if faults:
        raise click.ClickException("\n".join(faults))


if __name__ == "__main__":
    main()
