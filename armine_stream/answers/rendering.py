"""From codes and counts to the columns that users see."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, to_numpy
from ..base.lists import Lists
from ..mining.families import counts_of, itemsets_of
from ..results.columns import LABEL_COLUMNS
from .measures import measure

RULE_COUNTS = ("count", "antecedent_count", "consequent_count")


@dataclass(frozen=True)
class Renderer:
    values: pa.Array  # by code
    labels: pa.Array | None
    baskets: int
    measures: Sequence[str] = ()

    def itemsets_schema(self) -> pa.Schema:
        numbers = [("length", pa.int32()), ("count", pa.int64()), ("support", pa.float64())]
        return pa.schema([("items", pa.list_(self.values.type)), *numbers, *self._label_fields("items")])

    def itemsets(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        items, counts = itemsets_of(batch), counts_of(batch)
        columns = {"length": items.lengths.view(np.int32), "count": counts, "support": counts / self.baskets}
        return batch_of(items=items.encoded(self.values), **columns, **self._labelled(items=items))

    def rules_schema(self) -> pa.Schema:
        sides = ("antecedent", "consequent")
        fields = [(side, pa.list_(self.values.type)) for side in sides] + [(name, pa.int64()) for name in RULE_COUNTS]
        return pa.schema([*fields, *((name, pa.float64()) for name in self.measures), *self._label_fields(*sides)])

    def rules(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The rows of a result, from rules as codes and counts."""
        sides = {side: Lists.from_arrow(batch[side]) for side in ("antecedent", "consequent")}
        both, left, right = (to_numpy(batch[name]).astype(np.float64) for name in RULE_COUNTS)
        return batch_of(
            **{side: codes.encoded(self.values) for side, codes in sides.items()},
            **{name: batch[name] for name in RULE_COUNTS},
            **{name: measure(name, both, left, right, self.baskets) for name in self.measures},
            **self._labelled(**sides),
        )

    def _label_fields(self, *sides: str) -> list[tuple[str, pa.DataType]]:
        return [] if self.labels is None else [(LABEL_COLUMNS[side], pa.list_(pa.string())) for side in sides]

    def _labelled(self, **sides: Lists) -> dict[str, pa.Array]:
        return {} if self.labels is None else {LABEL_COLUMNS[s]: c.encoded(self.labels) for s, c in sides.items()}


def compared(batch: pa.RecordBatch, old_baskets: int, baskets: int, measures: Sequence[str]) -> pa.RecordBatch:
    """Saved rows with their new counts, as lists first, then each new figure beside the old one."""
    names = batch.schema.names
    counts = [name for name in RULE_COUNTS if name in names]
    columns = {name: batch[name] for name in ("items", "length", "antecedent", "consequent") if name in names}
    for name in counts:
        columns |= {name: batch[f"new_{name}"], f"old_{name}": batch[name]}
    for name in measures:
        for prefix, total in (("", baskets), ("old_", old_baskets)):
            both, left, right = (to_numpy(columns[prefix + (n if n in counts else "count")]) for n in RULE_COUNTS)
            columns[prefix + name] = measure(name, both, left, right, total)
    return batch_of(**columns, **{name: batch[name] for name in names if name.endswith("labels")})
