"""The items of a saved result, ranked like those of a mining run, so that its lists can be turned back into codes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import batch_of, offsets_of, strings, to_arrow, to_numpy
from ..base.lists import DROPPED, Lists
from ..base.vocabulary import Vocabulary, keys_of
from ..errors import InputError, ResourceError
from ..mining.ranking import Items, bytes_for, rank
from ..results.columns import LABEL_COLUMNS, decoded
from ..results.saved import Saved
from ..runtime.job import Job
from ..sources.chunk import Chunk, Source
from ..sources.rows import loosely
from ..sources.shaping.binning import Edges
from ..sources.shaping.numbers import numbers_in
from ..sources.values import (
    as_text,
    encode,
    folded,
    is_text,
    item_type_of,
    parse_items,
    plain_type,
    recode,
    restore,
    shown,
    typed_in,
)
from .hints import no_match


class SavedItems:
    """The saved items, each with a number; and `items`, their ranks in the form in which they are matched.

    Beside baskets whose items have an `other_type`, that form is text, unless the two types are alike, and it is
    normalised and folded as their items are. So two saved spellings may have one rank.
    """

    def __init__(self, job: Job, saved: Saved, other_type: pa.DataType | None = None, fold_case: bool = False) -> None:
        self.sides = saved.sides
        self.item_type, self._other_type, self._fold_case = saved_item_type(saved), other_type, fold_case
        self._as_text = other_type not in (None, self.item_type) and not _signed(self.item_type, other_type)
        self._seen, self._labels = Vocabulary(), list[pa.Array]()
        counts = self._read(job, saved)
        self.values = self._seen.values(plain_type(self.item_type))  # plain, by number
        self.labels = pa.concat_arrays(self._labels) if self._labels else None  # by number
        self.items: Items | None = None
        self.ranks = np.zeros(0, np.uint32)  # by number
        if self._seen.size:
            job.budget = job.budget.holding(items=self._needed(job))
            codes, matched = self._matched()
            most = np.zeros(len(matched), np.int64)
            np.maximum.at(most, codes, counts)
            ranked = rank(job.scratch, batch_of(value=matched, count=most))
            self.items = Items(job.scratch, ranked, pa.string() if self._as_text else self.item_type)
            self.ranks = self.items.ranks(matched)[codes]

    @property
    def codes(self) -> np.ndarray:
        """By number, each item's place in the order of their values."""
        return np.argsort(to_numpy(pc.sort_indices(restore(self.values, self.item_type)))).astype(np.uint32)

    def numbered(self, lists: pa.Array) -> Lists:
        """Saved lists, with the number of each item."""
        codes, values = _encode(lists)
        return Lists(offsets_of(lists) - offsets_of(lists)[0], self._seen.find(keys_of(values))[codes])

    def ranked(self, lists: pa.Array) -> Lists:
        """Saved lists, with the rank of each item."""
        offsets, numbers = self.numbered(lists)
        return Lists(offsets, self.ranks[numbers])

    def labels_of(self, values: pa.Array) -> pa.Array:
        """The labels of some plain values, as they were saved."""
        assert self.labels is not None
        return self.labels.take(to_arrow(self._seen.find(keys_of(values))))

    def unmatched(self, flag: str, texts: Sequence[str]) -> list[str]:
        """A note for each of these items, spelled as `as_text` has them, that the saved result lacks."""
        names = shown(self.items.values.take(to_arrow(self.ranks))) if self.items else []
        labels = None if self.labels is None else shown(self.labels)
        return [no_match(flag, text, "item of the rules", names, labels) for text in texts if text not in set(names)]

    def matching(self, source: Source) -> Source:
        """The source, with its items in the form that these have."""
        if not self._as_text:
            return source
        return replace(source, convert=_AsText(source.convert, source.item_type, self.item_type))

    def _read(self, job: Job, saved: Saved) -> np.ndarray:
        """The highest count of each item, once it has numbered them all and taken their labels."""
        counts, wanted = np.zeros(0, np.int64), ["count", *self.sides, *map(LABEL_COLUMNS.get, self.sides)]
        for batch in saved.coded([name for name in saved.schema.names if name in wanted]):
            for side in self.sides:
                codes, values = _encode(batch[side])
                known, used = self._seen.size, np.flatnonzero(np.bincount(codes))
                numbers = np.zeros(len(values), np.uint32)
                numbers[used] = self._seen.encode(keys_of(values.take(to_arrow(used))))
                codes, counts = numbers[codes], np.pad(counts, (0, self._seen.size - known))
                own = np.repeat(to_numpy(batch["count"]), np.diff(offsets_of(batch[side]))) if saved.has("count") else 1
                np.maximum.at(counts, codes, own)
                if saved.has(*(LABEL_COLUMNS[each] for each in self.sides)):
                    new = np.flatnonzero(codes >= known)
                    firsts = new[np.unique(codes[new], return_index=True)[1]]
                    self._labels.append(decoded(batch[LABEL_COLUMNS[side]].flatten().take(to_arrow(firsts))))
            if self._needed(job) > job.budget.most_item_bytes:
                raise ResourceError(
                    "the saved result has more distinct items than the cap has room for; raise --memory"
                )
        return counts

    def _needed(self, job: Job) -> int:
        """The memory for the items so far, which are also held by number."""
        held = self._seen.nbytes + sum(each.nbytes for each in self._labels)
        return held + bytes_for(self._seen.size, self._seen.nbytes - 20 * self._seen.size, job.budget.threads)

    def _matched(self) -> tuple[np.ndarray, pa.Array]:
        """By number, each item's place among the distinct values of the form that is matched; and those values."""
        codes, values = np.arange(len(self.values), dtype=np.uint32), self.values
        if self._other_type is not None and self.item_type == pa.string():
            codes, values = recode(codes, folded(values) if self._fold_case else values)
        if (codes == DROPPED).any():
            raise _edited()
        return codes, _comparable(values, self.item_type, self._other_type) if self._as_text else values


def _encode(lists: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """The codes of the lists' items, and their plain values. Two spellings that were saved apart stay apart."""
    items = lists.flatten()
    if not is_text(items.type):
        codes, values = encode(items)
    else:
        coded = pa.types.is_dictionary(items.type)
        raw = (items.dictionary if coded else items).cast(pa.string()).view(pa.binary())
        codes, values = encode(pa.DictionaryArray.from_arrays(items.indices, raw, safe=False) if coded else raw)
        values = values.view(pa.string())
    if (codes == DROPPED).any() or not np.diff(offsets_of(lists)).all():
        raise _edited()
    return codes, values


def _edited() -> InputError:
    return InputError("the saved result has empty lists or items, so it was edited; use it as it was saved")


def saved_item_type(saved: Saved) -> pa.DataType:
    lists = saved.schema.field(saved.sides[0])
    return item_type_of(lists.type.value_type, "the saved result")


def respelled(texts: Sequence[str], item_type: pa.DataType, fold_case: bool) -> tuple[str, ...]:
    """Typed-in items or patterns as `as_text` spells items, so that `10.0` finds the float 10."""
    texts = typed_in(texts, item_type, fold_case)
    values = zip(texts, parse_items(texts, item_type), strict=True)
    return tuple(text if value is None else as_text(value, item_type)[0].as_py() for text, value in values)


def as_binned(texts: Sequence[str], about: Mapping[str, Any]) -> list[str]:
    """Typed-in items, with each such as `age=30` replaced by the items of a saved result's bins or cuts.

    >>> as_binned(["age=30", "heat=7", "tea"], {"bins": {"age": ["18", "65"]}, "cuts": {"heat": ["5"]}})
    ['age=[18,65)', 'heat=7', 'heat>5', 'tea']
    """
    bins, cuts = ([Edges(*each) for each in about.get(kind, {}).items()] for kind in ("bins", "cuts"))
    items = []
    for text in texts:
        column, _, cell = text.rpartition("=")
        number = numbers_in(strings([cell]), ".")[0] if bins or cuts else np.nan
        own_bins, own_cuts = (
            [each for each in some if loosely(each.column) == loosely(column)] for some in (bins, cuts)
        )
        if np.isnan(number):
            own_bins, own_cuts = [], []
        items += [edges.bin_names[edges.numbers.searchsorted(number, "right")] for edges in own_bins] or [text]
        items += [
            edges.cut_names[2 * at + above] for edges in own_cuts for at, above in enumerate(number > edges.numbers)
        ]
    return items


def _comparable(values: pa.Array, item_type: pa.DataType, other_type: pa.DataType) -> pa.Array:
    """Plain values as text that is the same for equal values of the other type, whatever its unit, zone or scale."""
    if pa.types.is_timestamp(item_type) and pa.types.is_timestamp(other_type):
        values = restore(values, item_type).view(pa.timestamp(item_type.unit)).cast(pa.string())
    elif not (pa.types.is_decimal(item_type) and pa.types.is_decimal(other_type)):
        return as_text(values, item_type)
    return pc.replace_substring_regex(values, r"\.0*$|(\.\d*[1-9])0+$", r"\1")


def _signed(*kinds: pa.DataType) -> bool:
    return all(pa.types.is_integer(kind) and kind != pa.uint64() for kind in kinds)


@dataclass(frozen=True)
class _AsText:
    convert: Callable[[Any], Chunk]
    item_type: pa.DataType
    other_type: pa.DataType

    def __call__(self, piece: Any) -> Chunk:
        chunk = self.convert(piece)
        return chunk._replace(values=_comparable(chunk.values, self.item_type, self.other_type))
