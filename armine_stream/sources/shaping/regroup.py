"""Long tables, in any row order, as a spool of baskets: rows go to hash partitions by key, and each is grouped."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...base.arrays import batch_of, concat, list_array, rebatch, runs, string, to_arrow, to_numpy
from ...base.lists import DROPPED, Lists, group
from ...base.vocabulary import Vocabulary, distinct_pairs, keys_of, partition_of
from ...errors import InputError
from ...runtime.activity import Activity
from ...runtime.budget import LONGEST_BASKET, Budget, Share
from ...runtime.counter import SpillingCounter, by_value, merged
from ...runtime.job import Job
from ...runtime.tables import MOST_PARTITIONS, Folder, Parts, by_partition, partitions_for, size_of
from ...runtime.workdir import Outcome
from ...runtime.workers import Split
from ..chunk import Chunk
from ..spool import write_spool
from ..values import encode, plain_type, restore
from .carrying import GROUP, LINES, MILLIONTHS, TARGET, WEIGHT, WHOLES, group_cells
from .decoding import Shaper

_LABEL_PARTITIONS = 8


class LongTable(NamedTuple):
    """The rows of all the inputs."""

    splits: Sequence[Split]  # `Placed` ones, whose pieces are a `Long` layout's entries
    key_types: dict[str, pa.DataType]
    rows: int  # in the inputs that know their number
    text_bytes: int  # in the others
    piped: bool  # whether the size of some is unknown
    item_type: pa.DataType
    carried: dict[str, pa.DataType]  # by role


def regroup(job: Job, table: LongTable, shaper: Shaper, keyed: bool, verify: Callable[[], None]) -> Outcome:
    """The table `spool`, and `labels` if they are asked for."""
    fields = {f"key{place}": _carried(kind) for place, kind in enumerate(table.key_types.values())}
    schema = pa.schema({**fields, "item": _carried(table.item_type), **table.carried})
    row_bytes = sum(kind.bit_width // 8 if pa.types.is_primitive(kind) else 14 for kind in schema.types)
    size = table.rows * row_bytes + 2 * table.text_bytes
    least = MOST_PARTITIONS // 8 if table.piped else min(job.workers.count, 1 + size // job.budget.block)
    partitions = partitions_for(size * 9 // 8, job.budget.partition, least)
    rows = job.read("reading", table.splits, _unchanged, _scatter, job.folder, schema, partitions, job.budget)
    verify()
    first = _first_row(job.scratch, rows["first"])
    home = None if first is None else int(_partition(first, partitions, 0)[0])
    tasks = [
        (job.folder, parts, shaper, table.key_types if keyed else None, job.budget, first if key == home else None)
        for key, parts in by_partition(rows["long"]).items()
    ]
    # No partition is a step of its own, because a rerun would scatter the rows anew, and perhaps otherwise.
    with job.reading("grouping", size_of(rows["long"])) as skipped:
        spools = [outcome for _, outcome in job.workers.run(_gather, tasks)]
    job.scratch.remove([*rows["long"], *rows["first"]])
    return Outcome.sum([*spools, Outcome({"labels": rows["labels"]}, rows.totals), Outcome(totals=skipped)])


def _first_row(folder: Folder, firsts: Parts) -> pa.RecordBatch | None:
    """The earliest of the rows that each task met first, if there are any."""
    if not firsts:
        return None
    rows = folder.load(firsts).sort_by([("split", "ascending"), ("piece", "ascending")])
    return rows.drop_columns(["split", "piece"]).slice(0, 1)


def commonest_labels(folder: Folder, parts: Parts, budget: Budget, items: pa.Array) -> pa.Array:
    """The name that each of these plain values has most often; of names that tie, the least."""
    wanted, best = _as_bytes(items), batch_of(item=pa.nulls(0, pa.binary()), name=pa.nulls(0, pa.binary()))
    best = best.append_column("count", pa.nulls(0, pa.int64()))
    for partition in by_partition(parts).values():
        for pairs, counts in merged(folder, partition, budget):
            halves = pc.split_pattern(pairs, "\0", max_splits=1).flatten()
            name, item = (halves.take(to_arrow(np.arange(half, len(halves), 2))) for half in (0, 1))
            found = batch_of(item=item, name=name, count=counts).filter(pc.is_in(item, wanted))
            best = concat([best, found]).sort_by([("count", "descending"), ("name", "ascending")])
            best = best.take(pc.index_in(pc.unique(best["item"]), best["item"]))
    return best["name"].take(pc.index_in(wanted, best["item"])).cast(pa.string())


def _carried(kind: pa.DataType) -> pa.DataType:
    return kind if pa.types.is_integer(kind) else plain_type(kind)


def _unchanged(piece: Any) -> Any:
    return piece


def _scatter(
    feed: Iterable[tuple[tuple[int, int], pa.RecordBatch]],
    folder: Folder,
    schema: pa.Schema,
    partitions: int,
    budget: Budget,
) -> Outcome:
    """One task's tables: its rows by partition, the counts of its labels, and its earliest row."""
    writer = folder.unchecked.writer("long")
    labels = SpillingCounter(folder, "labels", by_value(_LABEL_PARTITIONS), budget.of(Share.LABELS), budget.block)
    first: dict[tuple[int, int], pa.RecordBatch] = {}  # the earliest row so far, by its piece's place

    def entries() -> Iterator[pa.RecordBatch]:
        for place, batch in feed:
            if "label" in batch.schema.names:
                labels.add(*_count_labels(batch))
            batch = batch.select(schema.names).cast(schema)
            if batch.num_rows and all(place < other for other in first):
                first.clear()
                first[place] = batch.take(to_arrow(np.zeros(1, np.int64)))
            yield batch

    for batch in rebatch(entries(), budget.block):
        writer.scatter(batch, _partition(batch, partitions, 0))
    placed = [
        row.append_column("split", to_arrow(np.array([split]))).append_column("piece", to_arrow(np.array([piece])))
        for (split, piece), row in first.items()
    ]
    firsts = folder.unchecked.write("first", placed)
    return Outcome({"long": writer.close(), "labels": labels.close(), "first": firsts})


def _count_labels(batch: pa.RecordBatch) -> tuple[pa.Array, np.ndarray]:
    """Each distinct pair as its name, a NUL and its item, with the number of its rows."""
    (items, item_values), (names, name_values) = encode(batch["item"]), encode(batch["label"].cast(pa.string()))
    both = (items != DROPPED) & (names != DROPPED)
    codes, items, names = distinct_pairs(items[both], names[both])
    name_values = _as_bytes(pc.replace_substring(name_values, "\0", " "))
    halves = name_values.take(to_arrow(names)), _as_bytes(item_values).take(to_arrow(items))
    return pc.binary_join_element_wise(*halves, string("\0").cast(pa.binary())), np.bincount(codes)


def _as_bytes(values: pa.Array) -> pa.Array:
    return (values.cast(pa.string()) if pa.types.is_integer(values.type) else values).cast(pa.binary())


def _key_names(batch: pa.RecordBatch) -> list[str]:
    return batch.schema.names[: batch.schema.get_field_index("item")]


def _partition(batch: pa.RecordBatch, partitions: int, salt: int) -> np.ndarray:
    keys = batch.select(_key_names(batch)).columns
    first, *rest = (partition_of(keys_of(key), partitions, salt + (place << 16)) for place, key in enumerate(keys))
    return sum(rest, first) % np.uint32(partitions) if rest else first


def _gather(
    folder: Folder,
    parts: Parts,
    shaper: Shaper,
    key_types: dict[str, pa.DataType] | None,
    budget: Budget,
    first: pa.RecordBatch | None,
) -> Outcome:
    """The spool of one partition's baskets. If the table's `first` row is among them, its basket is noted."""

    def chunks() -> Iterator[Chunk]:
        # The rest of a basket that is already too long, even without its excluded and missing items, is not needed.
        most = min(shaper.max_basket or LONGEST_BASKET, LONGEST_BASKET) + len(shaper.excluded) + 2
        for piece in folder.fitting(parts, budget.partition, _partition):
            if size_of(piece) <= budget.partition:
                batch = folder.load(piece)
            else:
                blocks = rebatch(folder.read(piece), budget.block)
                batch = next(blocks)
                for block in blocks:
                    batch = _thinned(concat([batch, block]), most)
            if first is not None:
                _note_basket(batch, first, shaper)
            yield from map(shaper, _baskets(batch, key_types, budget.chunk))

    return write_spool(chunks(), folder)


def _note_basket(batch: pa.RecordBatch, row: pa.RecordBatch, shaper: Shaper) -> None:
    """Notes the basket with the key of one row, if the batch has it and it is not skipped."""
    for key in _key_names(row):
        batch = batch.filter(pc.equal(batch[key], row[key][0]))
    for role in (role for role in row.schema.names if role.startswith(GROUP)):
        batch = batch.filter(pc.is_in(batch[role], row[role]))
    with Activity().current():  # what it skips is counted with the other baskets
        chunks = [shaper(chunk) for chunk in _baskets(batch, None, 1)] if batch.num_rows else []
    if chunks and chunks[0].baskets.rows:
        shaper.note_first(chunks[0])


def _key_codes(batch: pa.RecordBatch) -> tuple[np.ndarray, int]:
    """The number of each row's basket, and the number of baskets."""
    first, *rest = (Vocabulary().encode(keys_of(key)) for key in batch.select(_key_names(batch)).columns)
    rest += [encode(cells)[0] for cells in group_cells(_carried_by(batch))]  # a key has a basket in each of its groups
    for codes in rest:
        first = distinct_pairs(first, codes)[0]
    return first, int(first.max()) + 1


def _baskets(batch: pa.RecordBatch, key_types: dict[str, pa.DataType] | None, chunk: int) -> Iterator[Chunk]:
    """The baskets of rows that hold each of their keys whole, about a chunk at a time."""
    baskets, count = _key_codes(batch)
    rows, batch = group(baskets, count), _agreed(batch, baskets, count)
    for run in runs(rows.lengths, chunk):
        some = rows.slice(run)
        codes, values = encode(batch["item"].take(to_arrow(some.codes)))
        keys, firsts = (
            None,
            batch.take(to_arrow(some.codes[some.offsets[:-1]])) if key_types or _carried_by(batch) else batch,
        )
        if key_types:
            columns = [restore(firsts.column(place), kind) for place, kind in enumerate(key_types.values())]
            keys = columns[0] if len(columns) == 1 else pa.StructArray.from_arrays(columns, list(key_types))
        lists, carried = Lists(some.offsets, codes).without_dropped(), _carried_by(firsts)
        if WHOLES in carried:
            lines = some.codes[codes != DROPPED]
            carried |= {
                role: list_array(lists.offsets, batch[role].take(to_arrow(lines))) for role in (WHOLES, MILLIONTHS)
            }
            carried[LINES] = lists.decoded(values)
        yield Chunk(lists, values, keys, carried=carried)


def _carried_by(batch: pa.RecordBatch) -> dict[str, pa.Array]:
    return {role: batch[role] for role in batch.schema.names[batch.schema.get_field_index("item") + 1 :]}


def _agreed(batch: pa.RecordBatch, baskets: np.ndarray, count: int) -> pa.RecordBatch:
    """The rows, each with the target of its whole basket. Raises if the weights of one basket's rows differ."""
    if WEIGHT in batch.schema.names:
        weights, some_row = to_numpy(batch[WEIGHT]), np.empty(count, np.int64)
        some_row[baskets] = weights
        if (differing := weights != some_row[baskets]).any():
            row = int(differing.argmax())
            key = ", ".join(str(batch[name][row].as_py()) for name in _key_names(batch))
            raise InputError(
                f"the rows of basket {key} have the weights {weights[row]} and {some_row[baskets[row]]}; the column of"
                " --weight must be the same in all of a basket's rows"
            )
    if TARGET in batch.schema.names:
        return _with(batch, TARGET, (np.bincount(baskets, to_numpy(batch[TARGET]), count) > 0)[baskets])
    return batch


def _with(batch: pa.RecordBatch, name: str, cells: np.ndarray) -> pa.RecordBatch:
    return batch.set_column(batch.schema.get_field_index(name), name, to_arrow(cells))


def _thinned(batch: pa.RecordBatch, most: int) -> pa.RecordBatch:
    """The distinct rows, each with the values of all its repeats, but no more than `most` for any key."""
    baskets, count = _key_codes(batch)
    batch = _agreed(batch, baskets, count)
    pairs, baskets, _ = distinct_pairs(baskets, encode(batch["item"])[0])
    example = np.empty(len(baskets), np.uint32)
    example[pairs] = np.arange(len(pairs), dtype=np.uint32)
    for role in (role for role in (WHOLES, MILLIONTHS) if role in batch.schema.names):
        sums = np.zeros(len(example), np.int64)
        np.add.at(sums, pairs, to_numpy(batch[role]))
        batch = _with(batch, role, sums[pairs])
    grouped = group(baskets, count)
    starts = grouped.offsets[:-1]
    kept = grouped.spans(starts, starts + np.minimum(grouped.lengths, np.uint32(most)))
    return batch.take(to_arrow(example[kept.codes]))
