"""Reading a source as a scan does, and following the ways that a refusal prints."""

import re
import shlex
from collections import Counter
from dataclasses import dataclass, replace

import pyarrow as pa

from armine_stream.options import Reading, Resources
from armine_stream.runtime.activity import SKIPPED
from armine_stream.runtime.job import start
from armine_stream.sources.opening import open_source
from armine_stream.sources.values import plain_type, restore


@dataclass
class Seen:
    """What one scan of a source gave. Each basket is sorted."""

    baskets: list
    keys: list
    layout: str
    item_type: pa.DataType
    skipped: dict
    labels: dict
    totals: Counter

    @property
    def unordered(self):
        return sorted(self.baskets)


def scan(inputs, *, budget=None, filesystem=None, keyed=False, scans=3, **options):
    with start(Resources(threads=2)) as job:
        job.budget = replace(job.budget, **(budget or {}))
        source = open_source(job, inputs, Reading(**options), filesystem, keyed=keyed, scans=scans)
        baskets, keys, labels, base = [], [], {}, 0
        with job.reading("", 0) as skipped:
            chunks = [source.convert(piece()) for split in source.splits for piece in split.pieces()]
        for chunk in chunks:
            assert chunk.values.type == plain_type(source.item_type)
            assert chunk.values.null_count == 0 and len(set(chunk.values.to_pylist())) == len(chunk.values)
            values = restore(chunk.values, source.item_type)
            baskets += [sorted(set(basket)) for basket in chunk.baskets.decoded(values).to_pylist()]
            if source.labels:
                labels |= zip(values.to_pylist(), source.labels(chunk.values).to_pylist(), strict=True)
            if keyed:
                keys += [base + key if source.numbered else key for key in chunk.keys.to_pylist()]
                base += chunk.rows
        source.verify()
        skipped = {name.removeprefix(SKIPPED): rows for name, rows in source.understood(skipped)["skipped"].items()}
        return Seen(baskets, keys, source.layout, source.item_type, skipped, labels, job.activity.totals)


def ways_in(error):
    """The options of each way that an error prints."""
    ways = []
    for flags in re.findall(r"(?m)^ +(--\S.*?) {3,}", str(error)):
        words, options = shlex.split(flags), {}
        while words:
            name = words.pop(0).removeprefix("--").replace("-", "_")
            value = True if name.endswith("header") else words.pop(0)
            repeatable = name in ("basket", "ignore")
            options[name] = [*options.get(name, []), value] if repeatable else int(value) if name == "skip" else value
        ways.append(options)
    return ways
