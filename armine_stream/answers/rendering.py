"""From codes and counts to the columns that users see."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..base.arrays import batch_of, to_numpy
from ..base.lists import Lists
from ..results.columns import LABEL_COLUMNS
from ..sources.groups import Groups
from .measures import measure

RULE_COUNTS = ("count", "antecedent_count", "consequent_count")
SIDES = ("antecedent", "consequent")


@dataclass(frozen=True)
class Renderer:
    """Makes a result's rows of coded ones, which have lists of codes, their counts, any `extras`, and any `group`."""

    kind: str  # itemsets or rules
    values: pa.Array  # by code
    labels: pa.Array | None
    baskets: int
    measures: Sequence[str] = ()
    extras: Collection[str] = ()  # of rank and value
    groups: Groups | None = None

    @property
    def schema(self) -> pa.Schema:
        fields = [*self.groups.fields, ("baskets", pa.int64())] if self.groups is not None else []
        fields += [(side, pa.list_(self.values.type)) for side in self._sides]
        fields += [("rank", pa.int64())] if "rank" in self.extras else []
        if self.kind == "itemsets":
            fields += [("length", pa.int32()), ("count", pa.int64()), ("support", pa.float64())]
        else:
            fields += [*((name, pa.int64()) for name in RULE_COUNTS), *((name, pa.float64()) for name in self.measures)]
        fields += [("value", pa.float64())] if "value" in self.extras else []
        fields += [] if self.labels is None else [(LABEL_COLUMNS[side], pa.list_(pa.string())) for side in self._sides]
        return pa.schema(fields)

    def __call__(self, coded: pa.RecordBatch) -> pa.RecordBatch:
        columns = dict(zip(coded.schema.names, coded.columns, strict=True))
        baskets: np.ndarray | int = self.baskets
        if self.groups is not None:
            columns["baskets"] = baskets = self.groups.baskets[to_numpy(coded["group"])]
            for field, column in zip(self.groups.fields, self.groups.columns, strict=True):
                columns[field.name] = column.take(coded["group"])
        for side in self._sides:
            codes = Lists.from_arrow(coded[side])
            columns[side] = codes.encoded(self.values)
            columns |= {} if self.labels is None else {LABEL_COLUMNS[side]: codes.encoded(self.labels)}
        if self.kind == "itemsets":
            columns |= {"length": codes.lengths.view(np.int32), "support": to_numpy(coded["count"]) / baskets}
        else:
            both, left, right = (to_numpy(coded[name]).astype(np.float64) for name in RULE_COUNTS)
            columns |= {name: measure(name, both, left, right, baskets) for name in self.measures}
        return batch_of(**{name: columns[name] for name in self.schema.names})

    @property
    def _sides(self) -> tuple[str, ...]:
        return ("items",) if self.kind == "itemsets" else SIDES
