"""The items of a saved result, ranked like those of a mining run, so that its lists can be turned back into codes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, offsets_of, to_arrow, to_numpy
from ..base.lists import DROPPED, Lists
from ..base.vocabulary import Vocabulary, keys_of
from ..errors import InputError, ResourceError
from ..mining.items import Items, affordable, rank
from ..results.columns import LABEL_COLUMNS
from ..results.saved import Saved
from ..runtime.job import Job
from ..sources.chunk import Chunk, Source
from ..sources.values import encode, item_type_of, parse_items, plain, plain_type, restore


class Catalog:
    """With `other_type`, the items are to be matched with data of that type: as text, unless the types are alike."""

    def __init__(self, job: Job, saved: Saved, other_type: pa.DataType | None = None) -> None:
        self.sides = ["antecedent", "consequent"] if saved.kind == "rules" else ["items"]
        self.item_type = saved_item_type(saved)
        self._as_text = (
            other_type is not None and other_type != self.item_type and not _signed(self.item_type, other_type)
        )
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
            if not affordable(job.budget, self._seen.size, self._seen.nbytes // 3):
                raise ResourceError(
                    "the saved result has more distinct items than the cap has room for; raise --memory"
                )
        self.items: Items | None = None
        if self._seen.size:
            table = batch_of(value=self._seen.values(plain_type(compared)), count=counts)
            self.items = Items(job.scratch, rank(job.scratch, table)["L1"], compared)

    def ranked(self, lists: pa.Array) -> Lists:
        assert self.items
        codes, values = self._encode(lists)
        return Lists(offsets_of(lists) - offsets_of(lists)[0], self.items.ranks(values)[codes])

    def labels(self, values: pa.Array) -> pa.Array:
        return pa.concat_arrays(self._labels).take(to_arrow(self._seen.find(keys_of(values))))

    @property
    def labelled(self) -> bool:
        return bool(self._labels)

    def matching(self, source: Source) -> Source:
        """The source, with its items in the form that these have."""
        return replace(source, convert=_AsText(source.convert, source.item_type)) if self._as_text else source

    def _list_columns(self) -> Iterator[str]:
        for side in self.sides:
            yield from (side, LABEL_COLUMNS[side])

    def _encode(self, lists: pa.Array) -> tuple[np.ndarray, pa.Array]:
        codes, values = encode(lists.flatten())
        if (codes == DROPPED).any() or not np.diff(offsets_of(lists)).all():
            raise InputError("the saved result has empty lists or items, so it was edited; use it as it was saved")
        return codes, as_text(values, self.item_type) if self._as_text else values


def saved_item_type(saved: Saved) -> pa.DataType:
    lists = saved.schema.field("antecedent" if saved.kind == "rules" else "items")
    return item_type_of(lists.type.value_type, "the saved result")


def respelled(texts: Sequence[str], item_type: pa.DataType) -> tuple[str, ...]:
    """Typed-in items as `as_text` spells them, so that `10.0` finds the float 10. Other texts stay as they are."""
    values = zip(texts, parse_items(texts, item_type), strict=True)
    return tuple(text if value is None else as_text(value, item_type)[0].as_py() for text, value in values)


def as_text(values: pa.Array, item_type: pa.DataType) -> pa.Array:
    """Plain values as a user would type them. Bytes stay as they are, since they are only compared."""
    if pa.types.is_integer(item_type):
        return plain(restore(values, item_type).cast(pa.string()))
    return values.view(pa.string())


def _signed(*kinds: pa.DataType) -> bool:
    return all(pa.types.is_integer(kind) and kind != pa.uint64() for kind in kinds)


@dataclass(frozen=True)
class _AsText:
    convert: Callable[[Any], Chunk]
    item_type: pa.DataType

    def __call__(self, piece: Any) -> Chunk:
        chunk = self.convert(piece)
        return chunk._replace(values=as_text(chunk.values, self.item_type))
