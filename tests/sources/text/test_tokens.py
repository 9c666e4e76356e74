"""Seeded fuzzing of the tokenizers against the standard library. ARMINE_FUZZ_ROUNDS makes it longer."""

import contextlib
import csv
import io
import itertools
import json
import os
import random

import pytest

from armine_stream.base.arrays import strings
from armine_stream.base.vocabulary import Spans
from armine_stream.sources.text.grid import gathered
from armine_stream.sources.text.tokens import Malformed, list_elements, tokenize, whole_records

ROUNDS = int(os.environ.get("ARMINE_FUZZ_ROUNDS", "2000"))


def rows_of(cells):
    texts = gathered(cells.spans).to_pylist()
    return [texts[start:end] for start, end in itertools.pairwise(cells.offsets.tolist())]


def noise(rng, alphabet, longest):
    return "".join(rng.choices(alphabet, k=rng.randrange(longest)))


def test_words_are_those_of_str_split():
    rng = random.Random(1)
    for _ in range(ROUNDS):
        text = noise(rng, "ab1é\0\x08\x0e\x1b!  \t\n\v\f\x1c\x1f", 300).replace("1", rng.choice(["1", '1"']))
        assert rows_of(tokenize(text.encode() + b"\n", " ")) == [line.split() for line in text.split("\n")]


def test_quoted_words_come_back():
    rng = random.Random(5)
    for _ in range(ROUNDS):
        rows = [[noise(rng, 'aé ,"', 6) for _ in range(rng.randrange(4))] for _ in range(3)]
        escape = rng.choice(['""', '\\"'])
        text = "".join(" ".join(f'"{cell.replace(chr(34), escape)}"' for cell in row) + "\n" for row in rows)
        assert rows_of(tokenize(text.encode(), " ")) == rows
    assert rows_of(tokenize(b'12" pan "a"b "open\n', " ")) == [['12"', "pan", '"a"b', '"open']]


def test_written_cells_come_back():
    rng = random.Random(2)
    for _ in range(ROUNDS):
        separator = rng.choice(",;\t|")
        rows = [
            [noise(rng, 'aé ,;\t|"\n', rng.choice([3, 6, 90])) for _ in range(rng.randint(1, 4))]
            for _ in range(rng.randint(1, 5))
        ]
        out = io.StringIO()
        quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
        csv.writer(out, delimiter=separator, lineterminator="\n", quoting=quoting).writerows(rows)
        block = out.getvalue().encode()
        end = whole_records(block[: rng.randrange(len(block) + 1)], separator)
        found = rows_of(tokenize(block[:end], separator)) + rows_of(tokenize(block[end:], separator))
        assert [[cell.strip() for cell in row] for row in found] == [[cell.strip() for cell in row] for row in rows]


def test_any_text_is_read_or_refused_as_by_strict_csv():
    rng = random.Random(3)
    for _ in range(ROUNDS):
        text = "".join(noise(rng, 'aab,,"\n', 12) + "c" * rng.choice([0, 0, 55, 63]) for _ in range(3)) + "\n"
        try:
            wanted = [[cell.rstrip() for cell in row] or [""] for row in csv.reader(io.StringIO(text), strict=True)]
        except csv.Error:
            with pytest.raises(Malformed):
                tokenize(text.encode(), ",")
        else:
            assert rows_of(tokenize(text.encode(), ",")) == wanted
            assert whole_records(text.encode(), ",") == len(text)


def test_list_elements_are_those_of_json():
    rng = random.Random(4)
    for _ in range(ROUNDS):
        lists = [[noise(rng, "aé ,[]'\"\\", rng.choice([5, 90])) for _ in range(rng.randrange(4))] for _ in range(3)]
        texts = [json.dumps(each, indent=rng.choice([None, 1]), ensure_ascii=rng.random() < 0.5) for each in lists]
        found = rows_of(list_elements(Spans.of_text(strings(texts))))
        assert [list(map(json.loads, row)) for row in found] == lists
        with contextlib.suppress(Malformed):
            list_elements(Spans.of_text(strings([noise(rng, "a ,[]'\"\\", 9).strip()])))
