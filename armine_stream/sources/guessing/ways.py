"""The message that refuses an ambiguous input, and prints the ways to read it."""

import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...errors import InputError
from ...options import command_words

_ITEMS_SHOWN = 6
_LONGEST_ITEM = 40


class Way(NamedTuple):
    options: dict[str, Any]  # to add to the user's own
    meaning: str
    basket: Sequence[str] | None  # the first that it gives
    noun: str = "basket"  # what that is


def refusal(problem: str, ways: Sequence[Way]) -> InputError:
    """The error with a line for each way: an indent, its flags, at least three spaces, and what it gives.

    >>> print(refusal("cannot tell", [Way({"sep": ";"}, "", ["tea", "jam"])]))
    cannot tell; run the same command with one of these:
      --sep ';'   first basket {tea, jam}
    """
    flags = [shlex.join(command_words(way.options)) for way in ways]
    width = max(map(len, flags), default=0)
    lines = [f"\n  {each:{width}}   {_gives(way)}" for each, way in zip(flags, ways, strict=True)]
    return InputError(problem + ("; run the same command with one of these:" if ways else "") + "".join(lines))


def _gives(way: Way) -> str:
    """What a way's line says after its flags."""
    if way.basket is None:
        return "no basket"
    items = list(dict.fromkeys(way.basket))
    shown = [" ".join(item.split())[:_LONGEST_ITEM] for item in items[:_ITEMS_SHOWN]]
    shown = [repr(item) if "," in item else item for item in shown] + ["..."] * (len(items) > _ITEMS_SHOWN)
    return f"{way.meaning}{': ' if way.meaning else ''}first {way.noun} {{{', '.join(shown)}}}"
