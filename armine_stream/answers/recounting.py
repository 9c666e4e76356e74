"""`recount`: saved itemsets or rules as the candidates of one scan over other data."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..base.arrays import to_arrow
from ..base.lists import Lists, side_by_side
from ..results.blocks import Blocks
from ..results.saved import Saved
from ..runtime.job import Job
from ..runtime.workdir import Outcome
from ..sources.chunk import Source
from .catalog import Catalog
from .counting import count_itemsets
from .rendering import RULE_COUNTS

_COUNTS = {"itemsets": ["count"], "rules": list(RULE_COUNTS)}


def recounted(job: Job, saved: Saved, source: Source) -> tuple[Outcome, Blocks]:
    """The scan's totals, and the saved rows in their order with the new counts added as `new_count` and so on."""
    with job.phase("reading the saved result"):
        catalog, names = Catalog(job, saved, source.item_type, source.fold_case), _COUNTS[saved.kind]
    outcome, counts = count_itemsets(
        job, catalog.matching(source), catalog.items, _itemsets(saved, catalog), "saved itemsets"
    )

    def rows() -> Iterator[pa.RecordBatch]:
        for batch in saved.batches():
            for name in names:
                batch = batch.append_column(f"new_{name}", to_arrow(counts.take(batch.num_rows)))
            yield batch

    blocks = Blocks.of_batches(job, rows())
    with job.phase("gathering the counts"):
        blocks.keep()
    return outcome, blocks


def _itemsets(saved: Saved, catalog: Catalog) -> Iterator[Lists]:
    """Batch by batch, the itemsets of each column of counts, as ranks."""
    every_rank = np.arange(len(catalog.items or ()), dtype=np.uint32)
    for batch in saved.batches():
        sides = [catalog.ranked(batch[side]) for side in catalog.sides]
        for itemsets in sides if len(sides) == 1 else [side_by_side(*sides), *sides]:
            yield itemsets.recoded(every_rank)  # two saved spellings may now be one item
