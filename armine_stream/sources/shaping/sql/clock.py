"""Expressions that give the same answer in every scan: the clock is read once, and chance is refused."""

import datetime as dt

from ....errors import UsageError
from .engine import Node, children, name_of, rewrite, unparse, volatile_functions, walk

_TODAY, _NOW = "DATE '{today}'", "TIMESTAMPTZ '{now}+00'"
_READINGS = {
    **dict.fromkeys(("current_date", "today"), _TODAY),
    **dict.fromkeys(("current_timestamp", "now", "get_current_timestamp", "transaction_timestamp"), _NOW),
    **dict.fromkeys(("localtimestamp", "current_localtimestamp"), f"{_NOW}::TIMESTAMP"),
    **dict.fromkeys(("localtime", "current_localtime"), f"{_NOW}::TIMESTAMP::TIME"),
    **dict.fromkeys(("current_time", "get_current_time"), f"{_NOW}::TIMETZ"),
}
_OF_ONE_ARGUMENT = {"ago": _NOW + " - ({argument})::INTERVAL", "age": f"age({_TODAY}::TIMESTAMP, {{argument}})"}


def stop_clock(tree: Node, now: dt.datetime, flag: str) -> None:
    """Replaces each reading of the clock by its value at `now`, in UTC. Raises at a function that gives chance."""
    for node in walk(tree):
        name = ".".join(node["column_names"]).lower() if node["class"] == "COLUMN_REF" else name_of(node)
        arguments = list(children(node))
        moment = {"today": now.date(), "now": now.replace(tzinfo=None)}
        if name in _READINGS and not arguments and (node["class"] == "FUNCTION" or name.startswith(("current", "loc"))):
            rewrite(node, _READINGS[name].format(**moment))
        elif name in _OF_ONE_ARGUMENT and len(arguments) == 1:
            rewrite(node, _OF_ONE_ARGUMENT[name].format(**moment, argument=unparse(arguments[0])))
        elif node["class"] == "FUNCTION" and name.isidentifier() and name in volatile_functions():
            raise UsageError(
                f"{name}() in {flag} would give each scan other rows; to sample, use a key's hash, as in"
                ' hash("order") % 10 = 0'
            )
