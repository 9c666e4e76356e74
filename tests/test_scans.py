"""Three sequential scans, as a file system sees them."""

import io
import itertools
import json

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

import armine_stream as arm
from armine_stream.runtime.budget import Budget
from tests.support import within
from tests.system import command, write_flat

BASKETS = 60_000
PEEK = 1 << 17
ROOMY, CRAMPED = Budget(2, 1 << 24, 1 << 24, 1 << 14), Budget(2, 1 << 18, 1 << 24, 1 << 14)


class Watching(pa.fs.FSSpecHandler):
    """Keeps, for each time that a file is opened, the byte ranges read from it."""

    def __init__(self):
        super().__init__(fsspec.filesystem("file"))
        self.openings = []

    def open_input_file(self, path):
        self.openings.append(spans := [])

        class Watched(io.FileIO):
            def read(self, size=-1):
                data = super().read(size)
                spans.append((self.tell() - len(data), self.tell()))
                return data

        return pa.PythonFile(Watched(path), "r")

    open_input_stream = open_input_file

    def times_read(self, size, is_data):
        """For each byte; having checked that every opening went front to back."""
        times = np.zeros(size, int)
        for opening in self.openings:
            spans = [span for span in opening if is_data(span, opening)]
            assert all(before[1] <= after[0] for before, after in itertools.pairwise(spans))
            for start, end in spans:
                times[start:end] += 1
        return times


def baskets_with_pattern(length):
    """Items that hardly ever recur, and in every tenth basket the same `length` more."""
    noise = np.random.default_rng(0).integers(100, 10**9, (BASKETS, 4)).tolist()
    return [basket if row % 10 else [*basket, *range(length)] for row, basket in enumerate(noise)]


@pytest.fixture(scope="module", params=[3, 15], ids="length {}".format)
def inputs(request, tmp_path_factory):
    folder, baskets = tmp_path_factory.mktemp("scans"), baskets_with_pattern(request.param)
    pq.write_table(pa.table({"items": baskets}), folder / "many groups.parquet", row_group_size=250)
    pq.write_table(pa.table({"items": baskets}), folder / "one group.parquet")
    write_flat(folder / "flat.dat", baskets)
    return folder, request.param


def data_reads(path, budget=ROOMY, **options):
    """The result, and how often each byte of baskets was read. A footer and a peek at first lines are left out."""
    watching, size = Watching(), path.stat().st_size
    with within(budget):
        result = arm.mine(str(path), minsup=0.05, filesystem=pa.fs.PyFileSystem(watching), **options)
    if path.suffix == ".dat":
        return result, watching.times_read(size, lambda span, opening: opening[-1][1] > PEEK)
    footer = size - 8 - pq.read_metadata(path).serialized_size
    return result, watching.times_read(size, lambda span, opening: span[1] <= footer)[len(b"PAR1") : footer]


@pytest.mark.parametrize("strategy", ["candidates", "projection"])
@pytest.mark.parametrize("name", ["many groups.parquet", "one group.parquet", "flat.dat"])
def test_every_byte_is_read_three_times_in_order(inputs, name, strategy):
    folder, length = inputs
    result, times = data_reads(folder / name, strategy=strategy)
    assert len(result) == 2**length - 1
    assert set(times) == {3}
    assert (result.stats["scans"], result.stats["source_bytes_read"]) == (3, times.sum())


@pytest.mark.parametrize("strategy", ["candidates", "projection"])
def test_little_memory_costs_no_further_scan(inputs, strategy):
    result, times = data_reads(inputs[0] / "one group.parquet", CRAMPED, strategy=strategy)
    assert "overflow" in result.stats["spill_bytes_by_table"]
    assert set(times) == {3}


@pytest.mark.parametrize("maxlen", [1, 2])
def test_a_scan_with_nothing_to_count_is_left_out(inputs, maxlen):
    result, times = data_reads(inputs[0] / "flat.dat", maxlen=maxlen)
    assert set(times) == {maxlen} == {result.stats["scans"]}


def test_the_headline_command_takes_the_papers_path_and_spills_no_baskets(tmp_path):
    items = np.random.default_rng(0).integers(1000, size=(200_000, 10))
    items[::20, :4] = range(4)  # so that scan 3 has work to do
    pq.write_table(pa.table({"items": pa.FixedSizeListArray.from_arrays(items.ravel(), 10)}), tmp_path / "big.parquet")
    command("mine", "big.parquet", "--minsup", "0.01", "--stats", "stats.json", cwd=tmp_path)
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert (stats["scans"], stats["projected_classes"]) == (3, 0)
    assert stats["candidates"]["3"] >= stats["frequent"]["3"] > 0
    assert not {"rows", "head", "frames", "spool"} & set(stats["spill_bytes_by_table"])
    assert stats["source_bytes_read"] == pytest.approx(3 * (tmp_path / "big.parquet").stat().st_size, rel=0.01)
