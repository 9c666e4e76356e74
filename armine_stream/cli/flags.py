"""The described options as click's flags, and help that lists them by section."""

from typing import Any

import click

from ..described import COMMON_OF, OPTIONS_OF, Option


class Flag(click.Option):
    section = "Options"


class Commands(click.Group):
    """A group whose help lists its commands as they were defined, the commonest first."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


class Command(click.Command):
    """A command whose help lists its common flags, and then the others by section."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        flags = {str(each.name): each for each in self.get_params(ctx) if isinstance(each, click.Option)}
        sections = {"Common options": [flags.pop(name) for name in COMMON_OF.get(str(self.name), ())]}
        for flag in flags.values():
            sections.setdefault(getattr(flag, "section", "Output"), []).append(flag)
        for title, own in sections.items():
            if entries := [entry for flag in own if (entry := flag.get_help_record(ctx))]:
                with formatter.section(title):
                    formatter.write_dl(entries)


def flags_of(command: str, formats: tuple[str, ...]) -> list[Flag]:
    """The flags of a command that can write these formats."""
    return [
        *map(_flag, OPTIONS_OF[command]),
        _flag(Option("-o --output FILE", "Write to this file or URL, and not to standard output.")),
        _flag(Option("--format NAME", f"One of {', '.join(formats)}."), type=click.Choice(formats)),
        *[_flag(Option("--join TEXT", "In CSV or a workbook, put this between a list's items."))] * ("csv" in formats),
        _flag(Option("--stats FILE", "Write figures about the run as JSON.")),
        _flag(Option("-q --quiet", "Show no progress and no summary.")),
    ]


def _flag(option: Option, **settings: Any) -> Flag:
    """The flag for an option, of the type that its usage shows."""
    value, help = option.value, option.help
    if value is None:
        settings["is_flag"] = True
    elif value.endswith("..."):
        settings["multiple"], help = True, f"{help} Repeatable."
    elif value == "COLUMN":
        settings |= {"multiple": True, "callback": _only_one}
    elif value in ("N", "K"):
        settings["type"] = int
    flag = Flag([*option.flags, option.name], metavar=value and value.removesuffix("..."), help=help, **settings)
    flag.section = option.section or "Output"
    return flag


def _only_one(context: click.Context, flag: click.Parameter, values: tuple[str, ...]) -> str | None:
    if len(set(values)) > 1:
        raise click.UsageError(f"{flag.opts[0]} takes one column; drop the others")
    return values[0] if values else None
