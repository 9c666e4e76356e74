"""The items of a saved result, ranked like those of a mining run, so that its lists can be turned back into codes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import batch_of, offsets_of, to_arrow, to_numpy
from ..base.lists import DROPPED, Lists
from ..base.vocabulary import Vocabulary, keys_of
from ..errors import InputError, ResourceError
from ..mining.ranking import Items, bytes_for, rank
from ..results.columns import LABEL_COLUMNS
from ..results.saved import Saved
from ..runtime.job import Job
from ..sources.chunk import Chunk, Source
from ..sources.values import (
    as_text,
    encode,
    folded,
    item_type_of,
    parse_items,
    plain_type,
    recode,
    restore,
    shown,
    typed_in,
)
from .hints import no_match


class Catalog:
    """The saved items as they are, or in the form in which they match those of a `source`.

    That form is text, unless the two types are alike, and it is normalised and folded as the source's items are.
    """

    def __init__(self, job: Job, saved: Saved, source: Source | None = None) -> None:
        self.sides = ["antecedent", "consequent"] if saved.kind == "rules" else ["items"]
        self.item_type, self._source = saved_item_type(saved), source
        other_type = source.item_type if source else self.item_type
        self._as_text = other_type != self.item_type and not _signed(self.item_type, other_type)
        compared = pa.string() if self._as_text else self.item_type
        self._seen, self._labels, counts = Vocabulary(), [], np.zeros(0, np.int64)
        for batch in saved.batches([name for name in saved.schema.names if name in ("count", *self._list_columns())]):
            for side in self.sides:
                codes, values = self._encode(batch[side])
                known, used = self._seen.size, np.flatnonzero(np.bincount(codes))
                numbers = np.zeros(len(values), np.uint32)
                numbers[used] = self._seen.encode(keys_of(values.take(to_arrow(used))))
                codes, counts = numbers[codes], np.pad(counts, (0, self._seen.size - known))
                np.maximum.at(counts, codes, np.repeat(to_numpy(batch["count"]), np.diff(offsets_of(batch[side]))))
                if LABEL_COLUMNS[side] in batch.schema.names:
                    new = np.flatnonzero(codes >= known)
                    firsts = new[np.unique(codes[new], return_index=True)[1]]
                    self._labels.append(batch[LABEL_COLUMNS[side]].flatten().take(to_arrow(firsts)))
            if self._needed(job) > job.budget.most_item_bytes:
                raise ResourceError(
                    "the saved result has more distinct items than the cap has room for; raise --memory"
                )
        self.items: Items | None = None
        if self._seen.size:
            job.budget = job.budget.holding(items=self._needed(job))
            table = batch_of(value=self._seen.values(plain_type(compared)), count=counts)
            self.items = Items(job.scratch, rank(job.scratch, table), compared)

    def ranked(self, lists: pa.Array) -> Lists:
        assert self.items
        codes, values = self._encode(lists)
        return Lists(offsets_of(lists) - offsets_of(lists)[0], self.items.ranks(values)[codes])

    def labels(self, values: pa.Array) -> pa.Array:
        return pa.concat_arrays(self._labels).take(to_arrow(self._seen.find(keys_of(values))))

    @property
    def labelled(self) -> bool:
        return bool(self._labels)

    def unmatched(self, flag: str, texts: Sequence[str]) -> list[str]:
        """A note for each of these items, spelled as `as_text` has them, that the saved result lacks."""
        values = self._seen.values(plain_type(pa.string() if self._as_text else self.item_type))
        names, labels = shown(values), shown(self.labels(values)) if self.labelled else None
        return [no_match(flag, text, "item of the rules", names, labels) for text in texts if text not in set(names)]

    def matching(self, source: Source) -> Source:
        """The source, with its items in the form that these have."""
        return (
            replace(source, convert=_AsText(source.convert, source.item_type, self.item_type))
            if self._as_text
            else source
        )

    def _needed(self, job: Job) -> int:
        """The memory for the items so far, which are also held in the order of first sight."""
        return self._seen.nbytes + bytes_for(self._seen.size, self._seen.nbytes // 3, job.budget.threads)

    def _list_columns(self) -> Iterator[str]:
        for side in self.sides:
            yield from (side, LABEL_COLUMNS[side])

    def _encode(self, lists: pa.Array) -> tuple[np.ndarray, pa.Array]:
        """The codes of the lists' items, and their values in the form that is matched."""
        items, source = lists.flatten(), self._source
        if source is None and self.item_type == pa.string():  # two spellings that were saved apart stay apart
            codes, values = encode(items.cast(pa.string()).view(pa.binary()))
            values = values.view(pa.string())
        else:
            codes, values = encode(items)
        if (codes == DROPPED).any() or not np.diff(offsets_of(lists)).all():
            raise InputError("the saved result has empty lists or items, so it was edited; use it as it was saved")
        if source and source.fold_case and self.item_type == pa.string():
            codes, values = recode(codes, folded(values))
        return codes, _comparable(values, self.item_type, source.item_type) if source and self._as_text else values


def saved_item_type(saved: Saved) -> pa.DataType:
    lists = saved.schema.field("antecedent" if saved.kind == "rules" else "items")
    return item_type_of(lists.type.value_type, "the saved result")


def respelled(texts: Sequence[str], item_type: pa.DataType, fold_case: bool) -> tuple[str, ...]:
    """Typed-in items or patterns as `as_text` spells items, so that `10.0` finds the float 10."""
    texts = typed_in(texts, item_type, fold_case)
    values = zip(texts, parse_items(texts, item_type), strict=True)
    return tuple(text if value is None else as_text(value, item_type)[0].as_py() for text, value in values)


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
