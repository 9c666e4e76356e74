"""What we rely on in the private parts of Numba and pyarrow.

If one of these fails after an upgrade, mend the module that it names before raising the bound in pyproject.toml.
"""

import numba
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from armine_stream.base import jit
from armine_stream.base.lists import Lists
from armine_stream.base.views import list_at, nth, stretch
from armine_stream.sources.formats.parquet import open_reader


def test_jit_forbids_a_kernel_to_allocate():
    def allocating():
        return np.empty(3).size

    assert numba.njit(allocating)() == 3
    with pytest.raises((numba.NumbaError, RuntimeError)):
        jit.kernel(allocating)()


def test_views_share_the_memory_of_their_array():
    @jit.kernel
    def mark(lists):
        stretch(lists.codes, 1, 2)[1] = len(stretch(lists.codes, 1, 2))
        nth(lists.codes, 2, 2)[0] = 7
        list_at(lists, 1)[2] = len(list_at(lists, 1))

    mark(lists := Lists.from_matrix(np.zeros((2, 3))))
    assert lists.codes.tolist() == [0, 0, 2, 0, 7, 3]


def test_parquet_changes_its_batch_size_within_a_row_group(tmp_path):
    pq.write_table(pa.table({"items": [[1]] * 100}), tmp_path / "in.parquet")
    with pa.OSFile(str(tmp_path / "in.parquet")) as handle:
        reader = open_reader(handle, None, 1)
        assert reader.column_paths == [["items", "list", "element"]]
        batches = reader.iter_batches(10, [0], [0], use_threads=False)
        first = next(batches)
        reader.set_batch_size(3)
        assert (first.num_rows, next(batches).num_rows) == (10, 3)
