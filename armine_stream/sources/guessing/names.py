"""What a column's name suggests."""

import itertools
import re
from collections.abc import Sequence

_ID = re.compile(r"(?i:(^|[\W_])(t?id|no|nr|num|number|key|index))\.?$|[a-z](ID|Id|No)$")
_BASKET = re.compile(
    r"(?i)^(order|invoice|transaction|trans|txn|basket|receipt|cart|ticket|bill|session|visit)[\W_]*"
    r"(id|no|nr|num|number|key)?\.?$|^tid$"
)
_BUYER = re.compile(r"(?i)^(customer|member|user|client)")
_ITEM = re.compile(r"(?i)item|product|sku|stock|article|description|isbn")
_MEASURE = re.compile(r"(?i)quantity|qty|price|amount|total|date|time")
_DATE = re.compile(r"(?i)date|day$")
_NUMBERED = re.compile(r"(\D*)(\d{1,9})")


def is_basket(name: str) -> bool:
    """Whether it names a basket's key, as order_id does."""
    return bool(_BASKET.search(name))


def is_item(name: str) -> bool:
    return bool(_ITEM.search(name)) and not is_measure(name)


def is_id(name: str) -> bool:
    """Whether it names a key of any kind but an item's."""
    return is_basket(name) or (bool(_ID.search(name.strip()) or _BUYER.search(name)) and not is_item(name))


def is_measure(name: str) -> bool:
    """Whether it names a figure or a time, which is seldom an item."""
    return bool(_MEASURE.search(name))


def is_date(name: str) -> bool:
    return bool(_DATE.search(name))


def are_numbered(names: Sequence[str]) -> bool:
    """Whether two or more are one word with numbers that count up from 0 or 1, like V1, V2; an id may stand before."""
    parts = [*itertools.dropwhile(lambda part: part is None, map(_NUMBERED.fullmatch, names))]
    found = [(part[1], int(part[2])) for part in parts if part]
    if len(found) < max(2, len(parts), len(names) - 2):
        return False
    word, first = found[0]
    return first <= 1 and found == [(word, first + place) for place in range(len(found))]
