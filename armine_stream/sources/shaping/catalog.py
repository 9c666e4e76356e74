"""A table of products: their names, and the categories that --level adds or --roll-up puts in their place."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from ...base.arrays import strings, to_arrow
from ...base.lists import DROPPED, Lists, group, side_by_side
from ...base.vocabulary import Vocabulary, keys_of
from ...errors import InputError
from ...runtime.activity import NOTED, record
from ..chunk import Chunk
from ..rows import listed
from ..values import as_text, encode, recode, shown

_KNOWN, _LACKED = NOTED + "items in the catalog", NOTED + "items not in the catalog"
_EXAMPLES = 3


class Catalog:
    """Products by their keys as text. A category is a value of a level, or one that products are rolled up to."""

    def __init__(
        self, origin: str, keys: pa.Array, labels: pa.Array | None, rolled: pa.Array | None, levels: list[pa.Array]
    ) -> None:
        """`keys` are distinct. The other columns hold each product's items, or null."""
        self._origin, self.labels, self.rolls_up = origin, labels, rolled is not None
        self._products, self._named = Vocabulary(len(keys)), Vocabulary()
        self._products.encode(keys_of(keys))
        columns = [pa.nulls(len(keys), pa.string()) if rolled is None else rolled, *levels]
        codes, self._categories = encode(pa.concat_arrays(columns))
        self._named.encode(keys_of(self._categories))
        # By product, and last for any other item: the category that it is rolled up to, and then those of its levels.
        self._table = np.pad(codes.reshape(len(columns), -1).T, ((0, 1), (0, 0)), constant_values=DROPPED)
        self._above = _implied(self._table, len(self._categories))

    @property
    def changes_items(self) -> bool:
        return self.rolls_up or self.has_levels

    @property
    def has_levels(self) -> bool:
        return self._table.shape[1] > 1

    @property
    def is_nested(self) -> bool:
        """Whether, of any two categories of one product, one is an ancestor of the other."""
        owners = np.repeat(np.arange(self._above.rows, dtype=np.uint64), self._above.lengths)
        related = np.concatenate([owners << 32 | self._above.codes, self._above.codes.astype(np.uint64) << 32 | owners])
        pairs = (
            self._table[:, places][(self._table[:, places] != DROPPED).all(1)]
            for places in itertools.combinations(range(self._table.shape[1]), 2)
        )
        return all(np.isin(each[:, 0].astype(np.uint64) << 32 | each[:, 1], related).all() for each in pairs)

    @property
    def nbytes(self) -> int:
        own = self._products.nbytes + 2 * self._named.nbytes + self._table.nbytes
        return own + (0 if self.labels is None else self.labels.nbytes)

    def labels_of(self, item_type: pa.DataType, values: pa.Array) -> pa.Array:
        """The names of some plain values, null where the catalog has none."""
        assert self.labels is not None
        products = self._products.find(keys_of(as_text(values, item_type)))
        return self.labels.take(to_arrow(products, products != DROPPED))

    def apply(self, chunk: Chunk, item_type: pa.DataType) -> Chunk:
        """The chunk with its items rolled up, and with their levels. It counts the items that are no products."""
        (offsets, codes), values = chunk.baskets, chunk.values
        products = self._products.find(keys_of(as_text(values, item_type)))
        lacked = int(np.count_nonzero((products == DROPPED).take(codes)))
        record(_KNOWN, len(codes) - lacked)
        record(_LACKED, lacked)
        if not self.changes_items:
            return chunk
        categories = self._table.take(products, axis=0, mode="clip")
        used, places = np.unique(categories, return_inverse=True)
        items = np.where(categories == DROPPED, DROPPED, places.reshape(categories.shape) + len(values)).astype(
            np.uint32
        )
        items[:, 0] = np.where(items[:, 0] == DROPPED, np.arange(len(values)), items[:, 0])
        names = pa.concat_arrays([values, self._categories.take(to_arrow(used[used != DROPPED]))])
        new_codes, values = recode(items.ravel(), names)
        lists = Lists(offsets * np.uint32(items.shape[1]), new_codes.reshape(items.shape).take(codes, axis=0).ravel())
        return chunk._replace(baskets=lists.without_dropped(), values=values)

    def items_of(self, texts: Sequence[str]) -> list[str]:
        """One basket's items, as `apply` would give them."""
        codes, values = encode(strings(texts))
        chunk = self.apply(Chunk(Lists.from_matrix(codes[None, :]).without_dropped(), values), pa.string())
        return chunk.values.take(to_arrow(chunk.baskets.codes)).to_pylist()

    def ancestors(self, values: pa.Array) -> Lists:
        """For each of some items, the places among them of its levels, or of the categories that it implies."""
        categories, products = self._named.find(keys_of(values)), self._products.find(keys_of(values))
        products[categories != DROPPED] = DROPPED
        of_products = Lists.from_matrix(self._table.take(products, axis=0, mode="clip")[:, 1:])
        above = side_by_side(of_products, self._above.take(np.minimum(categories, self._above.rows - 1)))
        place_of = np.full(self._above.rows, DROPPED)
        place_of[categories[categories != DROPPED]] = np.flatnonzero(categories != DROPPED)
        return Lists(above.offsets, place_of.take(above.codes, mode="clip")).without_dropped()

    def notes(self, totals: Mapping[str, int], distinct: Iterable[pa.Array]) -> list[str]:
        """A note on the items that it lacks, after a scan with these totals and `distinct` items as text.

        Raises if it has none of them.
        """
        if not totals.get(_LACKED):
            return []
        number, examples = 0, list[str]()
        for values in distinct:
            lacked = (self._products.find(keys_of(values)) == DROPPED) & (self._named.find(keys_of(values)) == DROPPED)
            number += int(np.count_nonzero(lacked))
            least = values.filter(to_arrow(lacked)).sort()[:_EXAMPLES]
            examples = sorted([*examples, *shown(least.view(pa.binary()))])[:_EXAMPLES]
        such = f", such as {listed(examples)}" if examples else ""
        if not totals.get(_KNOWN):
            keys = listed(shown(self._products.values(pa.string())[:_EXAMPLES]))
            raise InputError(f"{self._origin} has none of the input's items{such}; its key column holds {keys}")
        items = f"{number:,} item{'s' * (number > 1)}" if number else "some items"
        return [f"The catalog lacks {items}{such} (occurrences: {totals[_LACKED]:,}); those stay as they are."]


def _implied(table: np.ndarray, categories: int) -> Lists:
    """For each category, those that every product with it has too; and last, no category's."""
    owners, implied = [np.zeros(0, np.uint32)], [np.zeros(0, np.uint32)]
    for one, other in itertools.permutations(table.T, 2):
        least, most = np.full(categories, DROPPED), np.zeros(categories, np.uint32)
        np.minimum.at(least, one[one != DROPPED], other[one != DROPPED])
        np.maximum.at(most, one[one != DROPPED], other[one != DROPPED])
        owners.append(np.flatnonzero((least == most) & (most != DROPPED)).astype(np.uint32))
        implied.append(most[owners[-1]])
    grouped = group(np.concatenate(owners), categories + 1)
    return Lists(grouped.offsets, np.concatenate(implied)[grouped.codes])
