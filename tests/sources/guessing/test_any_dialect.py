"""Random baskets in each layout and dialect, read with no options.

The outcome is those baskets, or a refusal one of whose ways gives them. ARMINE_GUESSES sets the number of seeds.
"""

import csv
import io
import json
import os
import random

import pytest

from armine_stream.errors import InputError
from tests.sources.reading import scan, ways_in

SEEDS = int(os.environ.get("ARMINE_GUESSES", "1"))
WORDS = "tea jam oats rice milk eggs figs ham salt soap cola beer nuts kale lime peas corn tuna wine mint".split()  # noqa: SIM905
VOCABULARIES = {
    "words": lambda count: [WORDS[n % 20] + "xyzuvw"[n // 20 % 6] * (n // 20) for n in range(count)],
    "names": lambda count: [
        f"{WORDS[n % 20]} {WORDS[n // 20 % 20]}" if n % 3 else f"{WORDS[n % 20]}s{n}" for n in range(count)
    ],
    "numbers": lambda count: [str(100 + 3 * n) for n in range(count)],
    "codes": lambda count: [f"SKU-{n:04}" for n in range(count)],
}


def random_baskets(rng):
    items = VOCABULARIES[rng.choice(list(VOCABULARIES))](rng.choice([6, 15, 60]))
    weights, longest = [1 / (rank + 2) for rank in range(len(items))], rng.choice([3, 5, 9])
    count, order = rng.choice([12, 40, 300]), rng.choice([sorted, list])
    baskets = [order(dict.fromkeys(rng.choices(items, weights, k=rng.randint(1, longest)))) for _ in range(count)]
    return baskets, sorted({item for basket in baskets for item in basket})


def keys_for(baskets, rng):
    """A column's name and its keys."""
    spell = rng.choice([lambda n: str(n + 1), lambda n: str(536365 + 7 * n), lambda n: f"T{n:05}"])
    return rng.choice(["order", "InvoiceNo", "id", "bon"]), [spell(number) for number in range(len(baskets))]


def padded(baskets, filler):
    width = max(map(len, baskets))
    return [basket + [filler] * (width - len(basket)) for basket in baskets]


def lines(baskets, items, rng):
    return padded(baskets, "") if rng.random() < 0.5 else baskets


def lines_below_a_header(baskets, items, rng):
    rows = padded(baskets, rng.choice(["", "NA"]))
    return [numbered(rng, len(rows[0])), *rows]


def numbered(rng, width):
    stem = rng.choice(["Item ", "V", "product_"])
    return [f"{stem}{place + 1}" for place in range(width)]


def lines_below_a_title(baskets, items, rng):
    return [*[["Sales of May"], ["exported by the till"]][: rng.randint(1, 2)], [], *baskets]


def lines_with_ids(baskets, items, rng):
    name, keys = keys_for(baskets, rng)
    rows = [[key, *basket] for key, basket in zip(keys, baskets, strict=True)]
    return [[name, *numbered(rng, max(map(len, baskets)))], *rows] if rng.random() < 0.5 else rows


def lines_with_sizes(baskets, items, rng):
    return [[len(basket), *basket] for basket in baskets]


def long_table(baskets, items, rng):
    name, keys = keys_for(baskets, rng)
    width = rng.randint(2, 4)
    rows = [
        [key, item, rng.randint(1, 4), rng.choice(["", "gift"])][:width]
        for key, basket in zip(keys, baskets, strict=True)
        for item in basket
    ]
    return [[name, rng.choice(["sku", "Product", "artikel"]), "quantity", "note"][:width]] * (rng.random() < 0.8) + rows


def one_hot(baskets, items, rng):
    absent, present = rng.choice([(0, 1), (False, True), ("", "x"), ("?", "t"), (-1, 1), ("0.0", "1.0"), ("", 1)])
    rows = [items, *([present if item in basket else absent for item in items] for basket in baskets)]
    name, keys = keys_for(baskets, rng)
    first = rng.choice([None, None, "", name]) if len(baskets) >= 20 else None
    return rows if first is None else [[key, *row] for key, row in zip([first, *keys], rows, strict=True)]


def lists_in_cells(baskets, items, rng):
    spell = rng.choice(
        [
            json.dumps,
            repr,
            lambda basket: repr(tuple(basket)),
            lambda basket: f"frozenset({{{repr(basket)[1:-1]}}})",
            lambda basket: "{" + ",".join(basket) + "}",
            lambda basket: repr(basket).replace("', '", "' '"),
            lambda basket: f"c({json.dumps(basket)[1:-1]})" if len(basket) > 1 else basket[0],
            ", ".join,
            "|".join,
        ]
    )
    name, keys = keys_for(baskets, rng)
    rows = [[name, rng.choice(["items", "waren"])], *zip(keys, map(spell, baskets), strict=True)]
    return rows if rng.random() < 0.7 else [row[1:] for row in rows]


LAYOUTS = [
    *(lines, lines_below_a_header, lines_below_a_title, lines_with_ids, lines_with_sizes),
    *(long_table, one_hot, lists_in_cells),
]


def written(rows, separator, rng):
    out = io.StringIO()
    quoting = csv.QUOTE_ALL if rng.random() < 0.2 else csv.QUOTE_MINIMAL
    if separator == " " and any(cell == "" for row in rows for cell in row):
        quoting = csv.QUOTE_ALL
    csv.writer(out, delimiter=separator, quoting=quoting, lineterminator=rng.choice(["\n", "\r\n"])).writerows(rows)
    return rng.choice(["", "\ufeff"]) + out.getvalue()


def outcomes(path):
    """The baskets that it gives with no options, or else with each way that is printed."""
    try:
        return [scan(path).unordered]
    except InputError as error:
        return [scan(path, **way).unordered for way in ways_in(error)] or [str(error)]


@pytest.mark.parametrize("separator", ",;\t| ")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_baskets_or_a_way_to_them(layout, separator, tmp_path):
    for seed in range(SEEDS):
        rng = random.Random(f"{layout.__name__} {separator} {seed}")
        baskets, items = random_baskets(rng)
        path = tmp_path / f"{seed}{rng.choice(['.csv', '.txt'])}"
        path.write_bytes(written(layout(baskets, items, rng), separator, rng).encode())
        assert sorted(map(sorted, baskets)) in outcomes(path), path
