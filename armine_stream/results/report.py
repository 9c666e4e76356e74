"""A result as one HTML page that needs no other file and no network. `page/result.js` reads what this writes."""

import base64
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import floats_in, offsets_of, string, to_arrow, to_numpy
from ..base.lists import Lists, side_by_side, where
from ..base.vocabulary import Vocabulary, keys_of
from .columns import LABEL_COLUMNS, decoded
from .display import printable
from .facts import facts
from .meanings import SHARES, meaning_of, title_of
from .preview import SPARE_COLUMNS, sentences
from .shortlist import shortlist
from .text import as_text

PAGE_ROWS = 200_000

_ASSETS = Path(__file__).with_name("page")
_SLOT = re.compile(r"/\* insert (\S+) \*/")
_IMPORT = re.compile(r'^import [^;]* from "\./\S+";\n', re.MULTILINE)  # the scripts become one module
_SMALLEST_IS_BEST = ("rank", "p_value", "p_change")
_ALPHA = 0.05

Read = Callable[[], Iterable[pa.RecordBatch]]


def write_page(out: BinaryIO, read: Read, schema: pa.Schema, rows: int, kind: str, about: dict[str, Any]) -> None:
    """Writes the page of a result of so many rows. It reads them twice if it cannot hold them all."""
    start, *rest = _SLOT.split((_ASSETS / "page.html").read_text(encoding="utf-8"))
    out.write(start.encode())
    for slot, markup in zip(rest[::2], rest[1::2], strict=True):
        if slot == "data":
            _Data(out, schema, kind, about).write(read, rows)
        else:
            out.write(_IMPORT.sub("", (_ASSETS / slot).read_text(encoding="utf-8")).encode())
        out.write(markup.encode())


class _Parts:
    """Named streams of bytes, each compressed and written as it comes, in elements that the page puts together."""

    def __init__(self, out: BinaryIO) -> None:
        self._out, self._streams = out, defaultdict[str, Any](partial(zlib.compressobj, 1, memLevel=6))

    def add(self, name: str, data: bytes | np.ndarray) -> None:
        self._write(name, self._streams[name].compress(data))

    def close(self) -> None:
        for name, stream in self._streams.items():
            self._write(name, stream.flush())

    def _write(self, name: str, packed: bytes) -> None:
        if packed:
            self._out.write(f'<script type="text/plain" data-part="{name}">'.encode())
            self._out.write(base64.b64encode(packed) + b"</script>\n")


class _Names:
    """Numbers the items or the groups in one column, and writes each one's names when it is first met."""

    def __init__(self, column: str, place: int, parts: _Parts) -> None:
        self.column, self.place, self._parts, self._seen = column, place, parts, Vocabulary()
        self.totals = np.zeros(0, np.int64)  # the rows that `count` was given, for each number

    def numbered(self, batch: pa.RecordBatch) -> Lists:
        """The numbers of each row's items, or of its one group."""
        cells, known = batch[self.column], self._seen.size
        if pa.types.is_list(cells.type):
            offsets, values = offsets_of(cells) - offsets_of(cells)[0], cells.flatten()
        else:
            offsets, values = np.arange(len(cells) + 1, dtype=np.uint32), cells
        codes, texts = _distinct_texts(values)
        numbers = self._seen.encode(keys_of(texts))[codes]
        if self._seen.size > known:
            new = np.flatnonzero(numbers >= known)
            firsts = new[np.unique(numbers[new], return_index=True)[1]]
            self._write(texts.take(to_arrow(codes[firsts])).to_pylist(), self._labels(batch, firsts))
        return Lists(offsets, numbers)

    def count(self, numbered: Lists) -> None:
        self.totals = np.pad(self.totals, (0, self._seen.size - len(self.totals)))
        np.add.at(self.totals, numbered.codes, 1)

    def _labels(self, batch: pa.RecordBatch, places: np.ndarray) -> list[str | None]:
        if (name := LABEL_COLUMNS.get(self.column)) not in batch.schema.names:
            return [None] * len(places)
        return batch[name].flatten().take(to_arrow(places)).to_pylist()

    def _write(self, texts: list[str], labels: list[str | None]) -> None:
        """Writes a line of JSON: each one's exact text, then its text and its label as they may be shown."""
        entries = [(text, printable(text), printable(label or "")) for text, label in zip(texts, labels, strict=True)]
        self._parts.add(f"names {self.place}", f"{json.dumps(entries, separators=(',', ':'))}\n".encode())


def _distinct_texts(values: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """A code for each value, and the text of each code. A dictionary's unused entries are not spelled."""
    is_coded = pa.types.is_dictionary(values.type)
    coded = (values.indices if is_coded else as_text(values)).dictionary_encode(null_encoding="encode")
    texts = as_text(values.dictionary.take(coded.dictionary)) if is_coded else coded.dictionary
    return to_numpy(coded.indices), pc.coalesce(texts, string(""))


class _Data:
    """Writes the rows of a page by column, and then what the page must know about them."""

    def __init__(self, out: BinaryIO, schema: pa.Schema, kind: str, about: dict[str, Any]) -> None:
        self._out, self._parts, self._kind, self._about = out, _Parts(out), kind, about
        self._groups = about.get("by", [])
        named = [*self._groups, *(name for name in LABEL_COLUMNS if name in schema.names and name not in self._groups)]
        self._named = [_Names(name, place, self._parts) for place, name in enumerate(named)]
        self._figures = [name for name in schema.names if name not in named and meaning_of(name)]
        self._sentences: list[str] = []

    @property
    def _best_by(self) -> list[str]:
        """The figures by which each item's best rows are kept."""
        wanted = ["count", "confidence", "lift", "p_change", self._about["filters"].get("sort")]
        return ["rank"] if "rank" in self._figures else [name for name in self._figures if name in wanted]

    def write(self, read: Read, total: int) -> None:
        kept = shortlist(self._scored(read()), PAGE_ROWS) if total > PAGE_ROWS else None
        first = 0
        for batch in read():
            numbers, first = first + np.arange(batch.num_rows), first + batch.num_rows
            if kept:
                batch = where(batch, kept.rows.take(kept.rows.searchsorted(numbers), mode="clip") == numbers)
            if batch.num_rows:
                self._write_rows(batch, is_whole=not kept)
        for names in self._named:
            self._parts.add(f"totals {names.place}", names.totals.astype("<f8"))
        self._parts.close()
        described = self._described(total) | {"held": min(total, PAGE_ROWS), "depth": kept and kept.depth}
        # With no "<" left in the JSON, nothing in it can close its element.
        text = json.dumps(described).replace("<", "\\u003c")
        self._out.write(f'<script type="application/json" id="described">{text}</script>'.encode())

    def _scored(self, batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[Lists, list[np.ndarray]]]:
        """The keys and scores of all the rows, which it also counts. A key is a name in its column."""
        for batch in batches:
            keys = []
            for names in self._named:
                names.count(numbered := names.numbered(batch))
                keys.append(Lists(numbered.offsets, numbered.codes * len(self._named) + names.place))
            signs = {name: -1 if name in _SMALLEST_IS_BEST else 1 for name in self._best_by}
            yield side_by_side(*keys), [sign * floats_in(decoded(batch[name])) for name, sign in signs.items()]

    def _write_rows(self, batch: pa.RecordBatch, is_whole: bool) -> None:
        for names in self._named:
            numbered = names.numbered(batch)
            if is_whole:
                names.count(numbered)
            self._parts.add(f"lengths {names.place}", numbered.lengths.astype("<u4"))
            self._parts.add(f"numbers {names.place}", numbered.codes.astype("<u4"))
        for name in self._figures:
            self._parts.add(f"figures {name}", floats_in(decoded(batch[name]), "<f8"))
        if "coverage" in self._figures:
            self._sentences += map(printable, sentences(batch, self._about["baskets"], len(self._sentences)))

    def _described(self, total: int) -> dict[str, Any]:
        about, figures = self._about, self._figures
        return {
            "kind": self._kind,
            "total": total,
            "baskets": about["baskets"],
            "facts": [(label, printable(text)) for label, text in facts(self._kind, about, figures)],
            "groups": [{"key": name, "title": printable(name)} for name in self._groups],
            "sides": [names.column for names in self._named[len(self._groups) :]],
            "figures": [_described_figure(name) for name in figures],
            "sort": about["filters"].get("sort"),
            "bestBy": self._best_by,
            "sentences": self._sentences,
            "againstOthers": about.get("against_others", False),
            # As `recount --alpha`, whose rows have all passed already.
            "beyondChance": 1 if about["filters"].get("alpha") else _ALPHA / max(total, 1),
        }


def _described_figure(name: str) -> dict[str, Any]:
    return {
        "key": name,
        "title": title_of(name),
        "meaning": meaning_of(name),
        "isShare": name.removeprefix("old_") in SHARES,
        "isSpare": name in SPARE_COLUMNS,
        "smallestIsBest": name in _SMALLEST_IS_BEST,
    }
