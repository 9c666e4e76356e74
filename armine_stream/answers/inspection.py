"""What one scan says about the data: its baskets, its items, what may spoil a run, and a threshold to try."""

import contextlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import batch_of, concat, strings, to_arrow, to_numpy, true_at
from ..errors import ResourceError
from ..mining.armine import mine_itemsets
from ..mining.count_items import baskets_by_length, distinct_values, scan_items
from ..mining.planning import Goal
from ..mining.sampling import Sample
from ..mining.twins import twins_note
from ..options import Reading, Threshold, command_words
from ..results.display import counted, shell_line
from ..results.profile import Profile
from ..results.text import as_text
from ..runtime.counter import merged
from ..runtime.job import Job
from ..runtime.tables import Parts, by_partition
from ..sources.chunk import Source
from ..sources.rows import loosely
from ..sources.values import PLACEHOLDERS, restore
from . import table_columns

_LADDER = ("90%", "75%", "50%", "25%", "10%", "5%", "2%", "1%", "0.5%", "0.2%", "0.1%", "0.05%", "0.01%", "0.001%")
_PERCENTILES = {"min": 0, "p25": 25, "median": 50, "p75": 75, "p90": 90, "p99": 99, "max": 100}
_SHOWN = 10
_KEPT = 100  # of the commonest items, among which twins are looked for
_READABLE_ITEMSETS = 10_000
_ENOUGH_ITEMS = 20
_SAMPLE_CHUNKS = 2
_TELLING_COUNT = 5  # below this in a sample, chance makes most of the itemsets
_MOST_ESTIMATED = 10_000_000


_Tally = Callable[[pa.Array, np.ndarray], np.ndarray]


class _Warning(NamedTuple):
    text: str
    options: Mapping[str, Any] = {}  # that heed it


class _Items(NamedTuple):
    """What is kept of some of the distinct items. The batches have the columns value and count."""

    reaching: np.ndarray  # for each of some counts, the number of items that occur at least so often
    commonest: pa.RecordBatch
    placeholders: pa.RecordBatch
    by_column: np.ndarray  # of a table; see `table_columns.py`

    @classmethod
    def of(cls, values: pa.Array, counts: np.ndarray, levels: list[int], tally: _Tally) -> _Items:
        batch = batch_of(value=values, count=counts)
        suspect = np.zeros(len(counts), bool)
        if pa.types.is_string(values.type):
            spellings = [spelling for word in PLACEHOLDERS for spelling in (word, word.upper(), word.title(), "NaN")]
            suspect = true_at(pc.is_in(values, value_set=strings(spellings)))
        reaching = np.array([np.count_nonzero(counts >= level) for level in levels])
        return cls(reaching, _commonest(batch), batch.filter(to_arrow(suspect)), tally(values, counts))

    @classmethod
    def sum(cls, several: list[_Items]) -> _Items:
        reaching, commonest, placeholders, by_column = zip(*several, strict=True)
        return cls(
            np.sum(reaching, axis=0),
            _commonest(concat(commonest)),
            _commonest(concat(placeholders)),
            np.sum(by_column, axis=0),
        )


def profile(job: Job, source: Source, paths: list[str], reading: Reading) -> Profile:
    """The profile of a source, from one scan. The suggested command repeats the paths and the reading flags."""
    outcome = scan_items(job, source, _SAMPLE_CHUNKS * job.budget.chunk)
    baskets = outcome.totals.get("baskets", 0)
    min_counts = [Threshold(minsup).min_count(baskets) for minsup in _LADDER]
    columns = source.plan["columns"] if source.plan["layout"] == "table" else []
    prefixes = source.shaper.spelled(strings([name.strip() for name in columns])) if source.shaper else strings([])
    tally = partial(table_columns.tally, prefixes, decimal=reading.decimal)
    items = _summarise(job, outcome["C1"], [1, 2, baskets, *min_counts], tally)
    distinct, repeated, everywhere, *frequent = items.reaching.tolist()
    commonest = _described(items.commonest, source, baskets)
    ladder = [
        {"minsup": minsup, "min_count": min_count, "frequent_items": number}
        for place, (minsup, min_count, number) in enumerate(zip(_LADDER, min_counts, frequent, strict=True))
        if min_count not in min_counts[:place]
    ]
    lengths = list(baskets_by_length(outcome.totals).items())
    spread = _spread(lengths)
    with job.phase("estimating"):
        _with_estimates(ladder, Sample(job, outcome, source, mine_itemsets), baskets)
    minsup = _suggestion(ladder, distinct)
    twins = twins_note(source, items.commonest["value"], job.scratch, outcome["C1"])
    warnings = [
        *_basket_warnings(lengths, spread),
        *_item_warnings(commonest[:everywhere], _described(items.placeholders, source, baskets), baskets),
        *_column_warnings(table_columns.Columns.of(columns, items.by_column), reading),
        *(_Warning(note, {"fold_case": True}) for note in twins),
    ]
    understood = {"layout": source.layout, "baskets": baskets, "distinct_items": distinct}
    understood |= source.understood(outcome.totals)
    return Profile(
        **understood,
        items_seen_once=distinct - repeated,
        basket_lengths=spread,
        commonest_items=commonest[:_SHOWN],
        thresholds=ladder,
        warnings=[
            *(warning.text for warning in warnings),
            *source.notes_after(outcome.totals, distinct_values(job, outcome)),
        ],
        minsup=minsup,
        command=shell_line(
            ["armine-stream", "mine", *paths, *command_words(_heeding(warnings, reading)), "--minsup", minsup]
        ),
        stats=job.stats() | understood,
    )


def _summarise(job: Job, counts: Parts, levels: list[int], tally: _Tally) -> _Items:
    def summarise(parts: Parts) -> list[_Items]:
        return [_Items.of(*piece, levels, tally) for piece in merged(job.scratch, parts, job.budget)]

    pieces = [piece for each in job.threads.map(summarise, by_partition(counts).values()) for piece in each]
    return _Items.sum(pieces or [_Items.of(strings([]), np.zeros(0, np.int64), levels, tally)])


def _commonest(items: pa.RecordBatch) -> pa.RecordBatch:
    if not items.num_rows:
        return items
    return items.take(pc.select_k_unstable(items, _KEPT, [("count", "descending"), ("value", "ascending")]))


def _described(items: pa.RecordBatch, source: Source, baskets: int) -> list[dict[str, Any]]:
    """Each item's name, count, support and any label."""
    if not items.num_rows:
        return []
    names = as_text(restore(items["value"], source.item_type)).to_pylist()
    described = [
        {"item": name, "count": count, "support": count / baskets}
        for name, count in zip(names, to_numpy(items["count"]).tolist(), strict=True)
    ]
    if source.labels:
        for item, label in zip(described, as_text(source.labels(items["value"])).to_pylist(), strict=True):
            item["label"] = label
    return described


def _spread(lengths: list[tuple[int, int]]) -> dict[str, float]:
    """The percentiles and the mean of the lengths, from (length, number of baskets) pairs in order."""
    if not lengths:
        return {}
    reached = np.cumsum([number for _, number in lengths])
    baskets = int(reached[-1])
    spread = {name: lengths[reached.searchsorted(-(-baskets * rank // 100))][0] for name, rank in _PERCENTILES.items()}
    return {**spread, "mean": sum(length * number for length, number in lengths) / baskets}


def _basket_warnings(lengths: list[tuple[int, int]], spread: dict[str, float]) -> list[_Warning]:
    """The warnings about baskets that are missing, lone, giant or empty."""
    if not lengths:
        return [_Warning("There are no baskets. Check the input, and any --where or --max-basket.")]
    if spread["max"] < 2:
        return [_Warning("No basket has two items, so there are no rules to find. Check --layout, --sep or --basket.")]
    warnings = []
    usual = int(max(30, 5 * spread["p90"]))
    if giants := sum(number for length, number in lengths if length > usual):
        text = (
            f"{counted(giants, 'basket')} of more than {usual:,} items (up to {spread['max']:,}): a few giant baskets"
            f" can make most of the itemsets. To skip them, add --max-basket {usual}"
        )
        warnings.append(_Warning(text, {"max_basket": usual}))
    if lengths[0][0] == 0:
        warnings.append(
            _Warning(f"{counted(lengths[0][1], 'empty basket')}: they count in the total, and so lower every support.")
        )
    return warnings


def _item_warnings(
    everywhere: list[dict[str, Any]], placeholders: list[dict[str, Any]], baskets: int
) -> list[_Warning]:
    """The warnings about items that are in every basket, or that look like placeholders."""
    warnings = []
    for items, fault in (
        (everywhere if baskets > 1 else [], "In every basket, so doubling the itemsets and saying nothing"),
        (placeholders, "Perhaps a placeholder for no item"),
    ):
        if names := [item["item"] for item in items[:_SHOWN]]:
            flags = shell_line(word for name in names for word in ("--exclude", name))
            more = " and more" if len(items) > _SHOWN else ""
            warnings.append(
                _Warning(f"{fault}: {', '.join(names)}{more}. To mine without, add {flags}", {"exclude": tuple(names)})
            )
    return warnings


def _column_warnings(columns: table_columns.Columns, reading: Reading) -> list[_Warning]:
    """The warnings about a table's columns that hold numbers or ids."""
    warnings, binned = [], {loosely(each.column) for each in reading.bins}
    numeric, ids = ([name for name in some if loosely(name) not in binned] for some in columns)
    for names, fault, options in (
        (numeric, "Numbers, of which each is an item of its own", {"bin": tuple(f"{name}:4" for name in numeric)}),
        (ids, "Ids or the like, which seldom repeat", {"ignore": tuple(ids)}),
    ):
        if names:
            flags = shell_line(command_words(options))
            warnings.append(_Warning(f"{fault}: {', '.join(names)}. Add {flags}", options))
    return warnings


def _heeding(warnings: list[_Warning], reading: Reading) -> dict[str, Any]:
    """The reading options that were given, with those that the warnings advise."""
    options = reading.given()
    for name, value in (option for warning in warnings for option in warning.options.items()):
        options[name] = tuple(dict.fromkeys(options.get(name, ()) + value)) if isinstance(value, tuple) else value
    return options


def _with_estimates(ladder: list[dict[str, Any]], sample: Sample, baskets: int) -> None:
    """Gives each step the number of the sample's itemsets at its share, or a number that they are `more` than."""
    known, more = 0, False
    for step in ladder:
        min_count = Threshold(step["minsup"]).min_count(sample.baskets)
        more = more or (sample.baskets < baskets and min_count < _TELLING_COUNT)
        if not more and step["frequent_items"] > 1:
            more = True
            with contextlib.suppress(ResourceError):  # the cap may have no room for so many frequent items
                number = sample.itemsets(Goal(limit=_MOST_ESTIMATED), min_count)
                known, more = (_MOST_ESTIMATED, True) if number is None else (number, False)
        known = max(known, step["frequent_items"])
        step |= {"estimated_itemsets": int(float(f"{known:.2g}")), "more": more}


def _suggestion(ladder: list[dict[str, Any]], distinct: int) -> str:
    """The threshold to try first.

    It steps down to 1%, and on while few items are frequent, but stops before the result grows too large to read.
    """
    chosen = ladder[0]
    for step in ladder[1:]:
        if Threshold(step["minsup"]).minsup * 100 < 1 and chosen["frequent_items"] >= min(_ENOUGH_ITEMS, distinct):
            break
        if step["min_count"] < 2 or step["more"] or step["estimated_itemsets"] > _READABLE_ITEMSETS:
            break
        chosen = step
    return chosen["minsup"]
