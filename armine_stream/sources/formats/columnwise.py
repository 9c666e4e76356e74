"""One-hot rows from a few columns at a time, for Parquet files with so many that a batch of whole rows is tiny.

Each band of columns gives a short list for every row. The bands wait in a file, and are then joined row by row.
"""

import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from ...base.arrays import batch_of, offsets_from, runs
from ...base.lists import Lists, side_by_side
from ...runtime.workdir import temporary_root
from ..shaping.layouts import Baskets

BAND_COLUMNS = 256


class _Band(NamedTuple):
    """Where one band's lists are in the file: the codes of all its rows, and then their offsets."""

    codes: int
    offsets: int

    def read(self, file: IO[bytes], rows: slice) -> Lists:
        """The lists of some rows."""
        offsets = _words_at(file, self.offsets + 4 * rows.start, rows.stop - rows.start + 1)
        return Lists(offsets - offsets[0], _words_at(file, self.codes + 4 * int(offsets[0]), offsets[-1] - offsets[0]))


def joined_bands(bands: Iterable[Iterable[Baskets]], rows: int, room: int, chunk: int) -> Iterator[pa.RecordBatch]:
    """The rows' items as a column of lists, about a chunk at a time.

    Each band gives its part of all the rows, in order. Beyond `room` bytes, the bands wait on disk.
    """
    with tempfile.SpooledTemporaryFile(room, dir=temporary_root()) as file:
        lengths, written, names = np.zeros(rows, np.int64), [], list[pa.Array]()
        for band in bands:
            start, own, known = file.tell(), [], sum(map(len, names))
            for part in band:
                file.write((part.lists.codes + np.uint32(known)).data)
                own.append(part.lists.lengths)
            offsets = offsets_from(np.concatenate(own))
            written.append(_Band(start, file.tell()))
            file.write(offsets.data)
            lengths += np.diff(offsets)
            names.append(part.values)  # Every part of a band has the same names.
        items = pa.concat_arrays(names)
        for some in runs(lengths + len(written), chunk):
            lists = side_by_side(*(band.read(file, some) for band in written))
            yield batch_of(items=lists.encoded(items))


def _words_at(file: IO[bytes], position: int, count: int) -> np.ndarray:
    file.seek(position)
    return np.frombuffer(bytearray(file.read(4 * int(count))), np.uint32)
