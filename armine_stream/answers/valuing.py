"""--value: for each row's itemset, the sum of its own items' values over the baskets that hold it whole."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ..base.arrays import in_chunks, offsets_of, rebatch, to_arrow, to_numpy
from ..base.jit import kernel
from ..base.lists import Lists, side_by_side
from ..base.views import list_at
from ..errors import InputError
from ..mining.families import families_of
from ..mining.ranking import Items
from ..runtime.activity import Activity
from ..runtime.budget import Share
from ..runtime.job import Job
from ..runtime.summing import summed_over
from ..sources.chunk import Chunk, Source
from ..sources.groups import Groups
from ..sources.shaping.carrying import LINES, MILLIONTHS, WHOLES, group_cells
from ..sources.shaping.decoding import Shaper
from ..sources.values import encode
from .listing import Listing, groups_of
from .lookup import Lookup
from .trie import Trie

_BYTES_PER_ITEM = 128  # of a row, which may be a node of its own
_MILLION = 10**6
_MOST_MAGNITUDE = 1 << 32  # of all the values together, in units of 2 ** 30, so that no sum can overflow


def with_values(job: Job, source: Source, listing: Listing) -> Iterator[pa.RecordBatch]:
    """A listing's rows in their order, each with its `value`, from passes over a long table's spool."""
    items, room = listing.found.items, job.budget.of(Share.VALUED) // _BYTES_PER_ITEM
    table = job.scratch.write("result", listing.rows(job))
    for segment in (each for some in rebatch(job.scratch.read(table), 4 * room) for each in in_chunks(some, 2 * room)):
        assert items and source.shaper
        trie = Trie()
        nodes = trie.add(groups_of(segment), _itemsets(segment))
        summer = _Summer(trie, items, listing.groups, replace(source.shaper, max_basket=None))
        sums = summed_over(job, "summing values", source.splits, source.convert, summer)
        if sums[-1] >= _MOST_MAGNITUDE:
            raise InputError("the values add up to more than 18 digits; divide the column of --value with --derive")
        yield segment.append_column("value", to_arrow(_as_floats(sums[:-1].reshape(-1, 2)[nodes])))
    job.scratch.remove(table)


def with_saved_values(
    job: Job, itemsets: Iterable[pa.RecordBatch], rules: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Coded rules in no order, each with the `value` of its own among some coded itemsets."""

    def key(coded: pa.RecordBatch) -> Lists:
        return side_by_side(Lists.from_matrix(groups_of(coded)[:, None]), _itemsets(coded))

    # A value's bits stand where a store has a count.
    store = job.scratch.write(
        "itemsets", (families_of(key(each), to_numpy(each["value"]).view(np.int64)) for each in itemsets)
    )
    return Lookup(job, store).answer(
        rules, key, lambda coded, bits: coded.append_column("value", to_arrow(bits.view(np.float64)))
    )


def _itemsets(coded: pa.RecordBatch) -> Lists:
    """Each row's itemset, as ascending codes."""
    return side_by_side(
        *(Lists.from_arrow(column) for column in coded.columns if pa.types.is_list(column.type))
    ).sorted()


def _as_floats(sums: np.ndarray) -> np.ndarray:
    """The nearest float to each pair of wholes and millionths."""
    small = np.abs(sums[:, 0]) < 2**52 // _MILLION
    values = (np.where(small, sums[:, 0], 0) * _MILLION + sums[:, 1]) / _MILLION
    values[~small] = [(wholes * _MILLION + millionths) / _MILLION for wholes, millionths in sums[~small].tolist()]
    return values


@dataclass(frozen=True)
class _Summer:
    trie: Trie  # with a root for each group
    items: Items
    groups: Groups | None
    shaper: Shaper

    def __call__(self, chunk: Chunk) -> np.ndarray:
        """The chunk's wholes and millionths for each node; and last, a bound on how large they are."""
        lines, amounts = self._lines(chunk)
        baskets = lines.recoded(np.arange(len(self.items), dtype=np.uint32)).sorted()
        roots = (
            np.zeros(lines.rows, np.uint32) if self.groups is None else self.groups.numbers(group_cells(chunk.carried))
        )
        sums, own = np.zeros((2, self.trie.nodes, 2), np.int64), np.empty((len(self.items), 2), np.int64)
        for rows, nodes in self.trie.inside(roots, baskets):
            _add_values(lines, amounts, rows, nodes, self.trie.edges, own, sums[0], sums[1])
        magnitude = min(np.abs(amounts).sum(dtype=float) * chunk.weight / 2**30, _MOST_MAGNITUDE)
        return np.append(sums[1].ravel() * chunk.weight, int(magnitude))

    def _lines(self, chunk: Chunk) -> tuple[Lists, np.ndarray]:
        """For each basket, the code of each item that each of its rows gives; and for those, wholes and millionths."""
        codes, values = encode(chunk.carried[LINES].flatten())
        with Activity().current():  # what is skipped here has been counted
            offsets, ranks = self.items.ranked(self.shaper(Chunk(Lists.from_matrix(codes[:, None]), values)))
        amounts = np.column_stack([to_numpy(chunk.carried[role].flatten()) for role in (WHOLES, MILLIONTHS)])
        rows = offsets_of(chunk.carried[LINES])
        return Lists(offsets[rows - rows[0]], self.items.codes[ranks]), amounts.repeat(np.diff(offsets), axis=0)


@kernel
def _add_values(
    lines: Lists,
    amounts: np.ndarray,
    rows: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    own: np.ndarray,
    latest: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Adds to the sums of the nodes that each basket holds. A node comes after its parent, whose sum is in `latest`."""
    for match in range(len(rows)):
        row, node = rows[match], nodes[match]
        if match == 0 or row != rows[match - 1]:
            for item in list_at(lines, row):
                own[item, 0] = own[item, 1] = 0
            for line in range(lines.offsets[row], lines.offsets[row + 1]):
                own[lines.codes[line], 0] += amounts[line, 0]
                own[lines.codes[line], 1] += amounts[line, 1]
        parent, item = edges[node] >> np.uint64(32), np.uint32(edges[node])
        for part in range(2):
            latest[node, part] = own[item, part] + (latest[parent, part] if parent < len(edges) else 0)
            sums[node, part] += latest[node, part]
