"""The flags of each group of options, and their help. Their values are checked by the classes in `options.py`."""

from typing import Any

import click

from .. import options


class Flag(click.Option):
    section = "Options"


class Command(click.Command):
    """A command whose help lists its flags by section."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (entry := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", "Output"), []).append(entry)
        for title, entries in sections.items():
            with formatter.section(title):
                formatter.write_dl(entries)


def _flag(usage: str, help: str, name: str | None = None, **settings: Any) -> Flag:
    """From its usage: `--closed` is a switch, `--top K` takes a value, and `--exclude ITEM...` may be repeated."""
    names = [word for word in usage.split() if word.startswith("-")]
    value = usage.split()[-1] if len(usage.split()) > len(names) else None
    if value is None:
        settings["is_flag"] = True
    elif value.endswith("..."):
        settings["multiple"], help = True, f"{help} Repeatable."
    elif value == "COLUMN":
        settings |= {"multiple": True, "callback": _only_one}
    elif value in ("N", "K"):
        settings["type"] = int
    return Flag([*names, name] if name else names, metavar=value and value.removesuffix("..."), help=help, **settings)


def _only_one(context: click.Context, flag: click.Parameter, values: tuple[str, ...]) -> str | None:
    if len(set(values)) > 1:
        raise click.UsageError(f"{flag.opts[0]} takes one column; drop the others")
    return values[0] if values else None


def _section(title: str, *flags: Flag) -> list[Flag]:
    for each in flags:
        each.section = title
    return list(flags)


THRESHOLD = _section(
    "Threshold",
    _flag("--minsup SHARE", "Least share of the baskets, such as 0.01 or 1%."),
    _flag("--mincount N", "Least number of baskets."),
)
SELECTION = _section(
    "Choosing results",
    _flag("--minlen N", "Fewest items; in a rule, on both sides together."),
    _flag("--maxlen N", "Most items."),
    _flag("--closed", "Only itemsets with no superset of the same count."),
    _flag("--maximal", "Only itemsets with no frequent superset."),
    _flag("--generators", "Only itemsets with no subset of the same count."),
    _flag("--contains ITEM...", "Only itemsets that hold this item."),
    _flag("--top K", "Only the first K rows."),
    _flag("--max-results N", f"Fail rather than return more rows. Default: {options.MAX_RESULTS:,}."),
)
MEASURE = _section("Rules", _flag("--measure NAME...", f"Add a column: {', '.join(options.EXTRA_MEASURES)}."))
RULES = MEASURE + _section(
    "Rules",
    _flag("--sort NAME", "Order by this measure, best first. Default: lift."),
    _flag("--minconf SHARE", "Least confidence. Default: 0.5."),
    _flag("--minlift NUMBER", "Least lift."),
    _flag("--antecedent PATTERN...", "Every item on the left matches a pattern, in which * is any text."),
    _flag("--consequent PATTERN...", "The same for the right."),
    _flag("--max-consequent N", "Most items on the right."),
    _flag("--prune", "Drop a rule if one with a smaller antecedent is as confident."),
)
RECOMMENDING = _section(
    "Recommending",
    _flag("--with ITEM...", "An item of one basket, given in place of INPUT.", "with_items"),
    _flag("--top K", "Most items for each basket. Default: 5."),
)
READING = _section(
    "Reading",
    _flag("--layout NAME", f"What one row is: {', '.join(options.LAYOUTS)}."),
    _flag("--column COLUMN", "The column that holds each basket."),
    _flag("--item-sep TEXT", "What separates the items in a cell of that column."),
    _flag("--basket COLUMN...", "In a table with a row for each item, the basket's key."),
    _flag("--item COLUMN", "In such a table, the item."),
    _flag("--label COLUMN", "In such a table, the item's name."),
    _flag("--ignore COLUMN...", "Leave this column out."),
    _flag("--header", "The first line is column names."),
    _flag("--no-header", "The first line is data; the columns are 1, 2, ..."),
    _flag("--sep CHARACTER", "What separates cells: a character, tab or space."),
    _flag("--skip N", "Pass over this many lines at the top of text."),
    _flag("--null TEXT", "A cell of delimited text that holds this, such as NA, is empty."),
    _flag("--encoding NAME", "The encoding of text. Default: utf-8."),
    _flag("--derive NAME=SQL...", "Add or replace a column, before anything else."),
    _flag("--where SQL...", "Keep only the rows that meet this condition. Write dates as '2026-01-31'."),
    _flag("--decimal MARK", "The decimal mark of numbers in text."),
    _flag("--date-format FORMAT", "The form of dates in text, such as %d/%m/%Y."),
    _flag("--fold-case", "Make items lower case, with single spaces."),
    _flag("--exclude ITEM...", "Drop this item, but keep its baskets."),
    _flag("--max-basket N", "Skip baskets of more distinct items."),
)
RESOURCES = _section(
    "Resources",
    _flag("--memory SIZE", "Cap on peak memory, such as 512M. Default: 2G, or half the machine's if less."),
    _flag("--threads N", "Default: every core that the cap allows."),
    _flag("--workdir DIR", "Keep the tables here, so that the same command resumes."),
    _flag("--strategy NAME", f"How scan 3 counts: {', '.join(options.STRATEGIES)}."),
    _flag("--scheduler ADDRESS", "Run the scans on this Dask cluster."),
)


def output(*formats: str) -> list[Flag]:
    return _section(
        "Output",
        _flag("-o --output FILE", "Write to this file or URL, and not to standard output."),
        _flag("--format NAME", f"One of {', '.join(formats)}.", type=click.Choice(formats)),
        _flag("--stats FILE", "Write figures about the run as JSON."),
        _flag("-q --quiet", "Show no progress and no summary."),
    )
