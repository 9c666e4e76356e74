"""Notes for an item or a pattern that the user typed and that matches nothing, with the nearest that would."""

import difflib
import itertools
from collections.abc import Sequence

import pyarrow as pa

from ..runtime.activity import Activity
from ..sources.chunk import Source
from ..sources.values import plain_type, restore, shown

_SHOWN = 3
_MOST_COMPARED = 20_000
_CHUNKS_SEARCHED = 8


def no_match(flag: str, text: str, among: str, names: Sequence[str], labels: Sequence[str] | None) -> str:
    """The note that a text matches no item `among` some, with those whose names or labels are nearest.

    >>> no_match("--with", "Milk", "item", ["0287", "0084"], ["whole milk", "carrots"])
    "--with 'Milk' matches no item; nearest: '0287' (whole milk)."
    """
    places: dict[str, int] = {}
    for spellings in (names, labels or ()):
        for place, spelling in enumerate(spellings):
            places.setdefault(spelling.casefold(), place)
    wanted = text.replace("*", "").casefold()
    near = sorted((spelling for spelling in places if wanted in spelling), key=len)
    near = near or difflib.get_close_matches(wanted, list(places)[:_MOST_COMPARED], _SHOWN, 0.5)
    nearest = [
        f"{names[place]!r} ({labels[place]})" if labels and labels[place] else repr(names[place])
        for place in list(dict.fromkeys(map(places.__getitem__, near)))[:_SHOWN]
    ]
    examples = f"; some are {', '.join(map(repr, names[:_SHOWN]))}" if names else ""
    return f"{flag} {text!r} matches no {among}{'; nearest: ' + ', '.join(nearest) if nearest else examples}."


def first_items(source: Source) -> tuple[list[str], list[str] | None]:
    """The names and labels of the items in a source's first chunks, which are read again for this."""
    pieces = itertools.islice((piece for split in source.splits for piece in split.pieces()), _CHUNKS_SEARCHED)
    with Activity().current():  # this is no scan, and what it skips was counted in one
        chunks = [source.convert(piece()) for piece in pieces]
    used = [chunk.baskets.decoded(chunk.values).flatten().unique() for chunk in chunks]
    values = pa.concat_arrays([pa.nulls(0, plain_type(source.item_type)), *used]).unique()
    return shown(restore(values, source.item_type)), shown(source.labels(values)) if source.labels else None
