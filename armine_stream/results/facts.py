"""What was mined and how, in words for a reader who has never seen the options."""

from collections.abc import Collection, Mapping
from fractions import Fraction
from typing import Any

from .display import counted

# A repeated option's values are joined by the word after the bar. `layout` in the description covers the other options.
PREPARED = {
    "sheet": "the sheet {}",
    "derive": "with the added column {}",
    "where": "only rows where {}",
    "ignore": "without the column {}",
    "exclude": "without {}",
    "max_basket": "only baskets of at most {} items",
    "fold_case": "upper and lower case taken as one",
    "bin": "numbers in ranges, as {}",
    "weight": "each basket weighted by {}",
    "catalog": "products as listed in {}",
    "level": "each product's {} added",
    "roll_up": "each product replaced by its {}",
    "value": "values summed from {}",
    "by": "each {} apart",
}
KEPT = {
    "minconf": "confidence of at least {}",
    "minlift": "lift of at least {}",
    "minlen": "at least {} items",
    "maxlen": "at most {} items",
    "closed": "no larger set is in the same baskets",
    "maximal": "no larger set is frequent",
    "generators": "no smaller set is in the same baskets",
    "contains": "with {}",
    "antecedent": "only {} on the 'if' side|or",
    "consequent": "only {} on the 'then' side|or",
    "max_consequent": "no more than {} on the 'then' side",
    "prune": "more confident than every simpler rule",
    "alpha": "passes a significance test, with a {} chance of any false finding",
}
_SHARES = ("minconf", "alpha")


def facts(kind: str, about: Mapping[str, Any], columns: Collection[str]) -> list[tuple[str, str]]:
    """The description of a result with these columns, as (label, text) pairs."""
    inputs, filters = about["input"], about["filters"]
    kept = _threshold(about) if kind in ("itemsets", "rules") else []
    pairs = [
        ("Data", ", ".join(inputs) if isinstance(inputs, list) else str(inputs)),
        ("Read as", str(about["layout"])),
        ("Baskets", f"{about['baskets']:,}"),
        ("Baskets before", f"{about['old_baskets']:,}" if about.get("old_baskets") else ""),
        ("Outcome", filters.get("target", "")),
        ("Prepared", "; ".join(_phrases(PREPARED, filters))),
        ("Kept", "; ".join([*kept, *_phrases(KEPT, filters), *_first(about, columns)])),
    ]
    return [(label, text) for label, text in pairs if text]


def _phrases(templates: Mapping[str, str], filters: Mapping[str, Any]) -> list[str]:
    """The templates of the options that were given, with their values."""
    phrases = []
    for name in (name for name in templates if filters.get(name)):
        template, _, conjunction = templates[name].partition("|")
        given = filters[name] if isinstance(filters[name], list | tuple) else [filters[name]]
        values = [_percentage(each) if name in _SHARES else str(each) for each in given]
        phrases.append(template.format(f" {conjunction or 'and'} ".join(values)))
    return phrases


def _threshold(about: Mapping[str, Any]) -> list[str]:
    """How common a row had to be, if that was asked."""
    if "threshold" in about:
        share, count = (about["threshold"].get(name) for name in ("minsup", "mincount"))
    else:
        share, count = None, about["min_count"]
    noun = "case" if "cuts" in about else "basket"
    return [
        *([f"in at least {_percentage(share)} of its group's baskets"] if share else []),
        *([f"in at least {counted(count, noun)}"] if count else []),
    ]


def _first(about: Mapping[str, Any], columns: Collection[str]) -> list[str]:
    """What --top left, if it was given."""
    if not (top := about["filters"].get("top")):
        return []
    if "cuts" in about:
        return [f"at most {counted(top, 'row')}"]
    sort = about["filters"].get("sort") or ("lift" if "lift" in columns else "count")
    each = " for each item" * ("rank" in columns) + " in each group" * ("by" in about)
    return [f"the best {top:,} by {sort.replace('_', ' ')}{each}"]


def _percentage(share: float | str) -> str:
    return f"{float(Fraction(share) * 100):g}%"
