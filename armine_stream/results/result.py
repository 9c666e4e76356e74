"""A finished result: kept compact on disk, and rendered whenever it is read or written."""

import contextlib
import os
import shutil
import sys
import textwrap
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, BinaryIO, Literal, Self

import pyarrow as pa

from ..base.arrays import empty_batch
from ..errors import UsageError
from ..runtime.budget import MIB
from ..runtime.job import Job
from ..runtime.progress import bar
from ..runtime.workers import Threads
from .blocks import Blocks
from .columns import LABEL_COLUMNS, conform, cut
from .display import html_table, printable, text_table
from .preview import SPARE_COLUMNS, sentences, shown_columns, size_in_words
from .saved import Saved, storable, write_saved
from .target import Target, check_holds, choose_format
from .text import Csv, Fimi, JsonLines, TextFormat, joined_lists
lazy from .facts import facts
lazy from .report import write_page
lazy from .workbook import MARKUP_GROWTH, ROWS_MEASURED, Workbook

# One thread takes the pieces in order, and cannot keep up with more than these.
_MOST_THREADS = 8
_JOIN = ", "
_LIST_TYPES = {"frozenset": frozenset, "tuple": tuple}
_TEXT_FORMATS: dict[str, Callable[[], TextFormat]] = {"csv": Csv, "jsonl": JsonLines, "fimi": Fimi}


class Result:
    """Itemsets, rules, recounts or recommendations, in their documented order unless they are `unordered`.

    The rows stay on disk until they are asked for, and can be read any number of times. pandas, Polars and DuckDB
    take a result as it is. `stats` describes the run, `about` the data and the options, and `schema` the columns.
    """

    def __init__(
        self,
        job: Job,
        kind: str,
        blocks: Blocks,
        render: Callable[[pa.RecordBatch], pa.RecordBatch],
        schema: pa.Schema,
        about: dict[str, Any],
        protected: list[str],
    ) -> None:
        """`render` turns an unpacked batch, or a slice of one, into the columns of `schema`, on any thread.

        It may leave items dictionary-encoded.
        """
        self.kind, self.schema, self.about = kind, schema, about
        self.stats: dict[str, Any] = {}
        self._blocks, self._render, self._protected = blocks, render, protected
        self._piece = max(job.budget.block, MIB)  # each exists a few times over, as items, as cells and as lines
        self._progress = job.progress
        self._threads = min(job.budget.threads, _MOST_THREADS)

    def __len__(self) -> int:
        if self._blocks.rows is None:
            self._blocks.keep()
        return self._blocks.rows or 0

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The rows, a few megabytes at a time."""
        return self._pieces(lambda piece: conform(piece, self.schema))

    def to_arrow(self) -> pa.Table:
        """All the rows, in memory."""
        return pa.Table.from_batches(self.batches(), self.schema)

    def to_pandas(self, lists: Literal["frozenset", "tuple", "text"] | None = None) -> Any:
        """All the rows, as a pandas frame. A list is a NumPy array, or what `lists` names; text is joined by ", "."""
        if lists not in (None, "text", *_LIST_TYPES):
            raise UsageError(f"lists must be 'frozenset', 'tuple' or 'text', not {lists!r}")
        if lists == "text":
            batches = [empty_batch(self.schema), *self.batches()]
            return pa.Table.from_batches([joined_lists(each, _JOIN) for each in batches]).to_pandas()
        table = self.to_arrow()
        frame = table.to_pandas()
        for name in (field.name for field in self.schema if lists and pa.types.is_list(field.type)):
            form = tuple if name in LABEL_COLUMNS.values() else _LIST_TYPES[str(lists)]  # names go by position
            frame[name] = [form(each) for each in table[name].to_pylist()]
        return frame

    def head(self, rows: int = 10) -> pa.Table:
        """The first rows, without reading the rest."""
        first, batches = [], (batch for block in self._blocks.read() for batch in self._blocks.unpack(block))
        while rows > 0 and (batch := next(batches, None)) is not None:
            first.append(conform(self._render(batch[:rows]), self.schema))
            rows -= batch.num_rows
        return pa.Table.from_batches(first, self.schema)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self.schema, self.batches()).__arrow_c_stream__(requested_schema)

    def write(
        self,
        path: str | os.PathLike[str] | BinaryIO,
        format: str | None = None,
        filesystem: Any = None,
        *,
        join: str | None = None,
    ) -> None:
        """Write every row to a path, a URL or an open binary file.

        `format` is parquet, csv, jsonl, xlsx, html or fimi; by default the extension's, and csv for an open file. In
        csv and xlsx, `join` goes between a list's items. A file that is given by name appears whole or not at all, and
        never replaces an input.
        """
        if isinstance(path, str | os.PathLike):
            format = choose_format(self.kind, os.fspath(path), format, join)
            with Target(os.fspath(path), self._protected, filesystem).open(format) as out:
                self._write(out, format, join)
        else:
            self._write(path, choose_format(self.kind, None, format, join), join)

    def __getstate__(self) -> dict[str, Any]:
        """What a pickle holds: all the rows, which its copy keeps in memory."""
        rows = Blocks(partial(iter, list(self.batches())), len(self), None)
        return vars(self) | {"_blocks": rows, "_render": partial(conform, schema=self.schema)}

    def __repr__(self) -> str:
        return f"{size_in_words(self.kind, len(self))}\n{self.table()}"

    def table(self, rows: int = 10) -> str:
        """The first rows as text that fits the terminal, and how many more there are. An explanation is in words."""
        first, width = self.head(rows), shutil.get_terminal_size((120, 24)).columns
        if self.kind == "rules" and "cuts" in self.about:
            said = (f"{at}. {printable(each)}" for at, each in enumerate(sentences(first, self.about["baskets"]), 1))
            lines = [textwrap.fill(each, width, subsequent_indent="   ", break_on_hyphens=False) for each in said]
        else:
            lines = text_table(shown_columns(first), width, SPARE_COLUMNS)
        return "\n".join([*lines, f"... and {len(self) - rows:,} more"] if len(self) > rows else lines)

    def _repr_html_(self) -> str:
        first, size = self.head(), size_in_words(self.kind, len(self))
        return html_table(shown_columns(first), size if len(first) == len(self) else f"First {len(first)} of {size}")

    def _kept(self) -> Self:
        """This result, with its rows moved out of the job's folder if they are there."""
        self._blocks.keep()
        return self

    def _saved(self) -> Saved:
        def read(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
            return self._pieces(lambda piece: piece.select(columns))

        return Saved(self.kind, self.about, self.schema, len(self), read)

    def _write(self, out: BinaryIO, format: str, join: str | None) -> None:
        check_holds(format, self.about)
        if format == "html":
            rows = len(self)
            with contextlib.ExitStack() as readings:

                def read() -> Iterator[pa.RecordBatch]:
                    return readings.enter_context(contextlib.closing(self._shown(out, lambda piece: piece)))

                write_page(out, read, self.schema, rows, self.kind, self.about)
        elif format == "xlsx":
            rows, said = len(self), facts(self.kind, self.about, self.schema.names)
            book = Workbook(self.head(ROWS_MEASURED), rows, said, _JOIN if join is None else join)
            with contextlib.closing(self._shown(out, book.spelled, MARKUP_GROWTH)) as texts:
                book.write(out, texts)
        elif format == "parquet":
            with contextlib.closing(self._shown(out, storable)) as pieces:
                write_saved(out, pieces, self.schema, self.kind, self.about, 2 * self._piece)
        else:
            lines = _TEXT_FORMATS[format]()
            spell = lines if join is None else lambda piece: lines(joined_lists(piece, join))
            with contextlib.closing(self._shown(out, spell)) as texts:
                # Not before there is a first row to follow it, so that a failure there leaves a pipe empty.
                first = next(texts, b"")
                out.write(lines.header(self.schema))
                out.write(first)
                for text in texts:
                    out.write(text)

    def _shown[T](self, out: BinaryIO, finish: Callable[[pa.RecordBatch], T], growth: int = 1) -> Generator[T]:
        """As `_pieces`, with a bar if progress is wanted and would not mix with the output."""
        rows, showing = 0, self._progress and not out.isatty()
        with (
            bar("writing", lambda: rows, self._blocks.rows, "rows") if showing else contextlib.nullcontext(),
            contextlib.closing(self._pieces(lambda piece: (piece.num_rows, finish(piece)), growth)) as pieces,
        ):
            for more, finished in pieces:
                rows += more
                yield finished

    def _pieces[T](self, finish: Callable[[pa.RecordBatch], T], growth: int = 1) -> Generator[T]:
        """The blocks unpacked, rendered, cut to size and finished, from threads and in order.

        The pieces are smaller by `growth` where finishing makes them so many times as large as text would.
        """
        threads, size = Threads(self._threads), self._piece // growth
        try:
            batches = chain.from_iterable(threads.map(self._blocks.unpack, self._blocks.read()))
            pieces = chain.from_iterable(threads.map(lambda batch: cut(self._render(batch), size), batches))
            yield from threads.map(finish, pieces)
        finally:
            threads.close(wait=isinstance(sys.exception(), Exception | None))
