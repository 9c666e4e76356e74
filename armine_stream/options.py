"""The options of every command, checked once. This module imports nothing heavy, so bad usage fails at once."""

import codecs
import itertools
import math
import numbers
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Any, NamedTuple, Self

from .errors import UsageError

LAYOUTS = ("baskets", "long", "onehot", "table")
STRATEGIES = ("auto", "candidates", "projection")
FORMATS = ("parquet", "csv", "jsonl", "fimi", "html", "xlsx")
BINARY_FORMATS = {"parquet": "Parquet", "xlsx": "a workbook"}
DEFAULT_MEASURES = ("support", "confidence", "lift", "leverage", "conviction")
EXTRA_MEASURES = (
    *("zhang", "jaccard", "cosine", "kulczynski", "imbalance", "certainty", "added_value", "all_confidence"),
    *("odds_ratio", "phi", "kappa", "chi_squared", "g_squared", "p_value"),
)
MAX_RESULTS = 100_000_000
RECOMMENDATIONS = 5  # for each basket
PARTNERS = 5  # for each item
EXPLANATIONS = 10
MOST_BINS = 1000
WHITE_SPACE = " "
_DECIMAL = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?"
_DERIVATION = re.compile(r'\s*(?:"(?P<quoted>[^"]+)"|(?P<bare>[^="\s][^=]*?))\s*=(?P<expression>.*\S.*)', re.DOTALL)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def command_words(given: Mapping[str, Any]) -> list[str]:
    """Options as they are typed.

    >>> command_words({"basket": ("day", "till"), "no_header": True, "sep": " "})
    ['--basket', 'day', '--basket', 'till', '--no-header', '--sep', 'space']
    """
    words = []
    for name, value in given.items():
        spellings = {WHITE_SPACE: "space", "\t": "tab"} if name.endswith("sep") else {}
        for each in value if isinstance(value, tuple) else [value]:
            words += [flag(name)] if each is True else [flag(name), spellings.get(each, str(each))]
    return words


@dataclass
class _Options:
    @classmethod
    def of(cls, given: Mapping[str, Any], **defaults: Any) -> Self:
        """This group's options among those given, checked. None means the default, the command's or the group's."""
        return cls(**defaults | {f.name: given[f.name] for f in fields(cls) if given.get(f.name) is not None})

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) != f.default}

    def _counts(self, *names: str, least: int = 1) -> None:
        """Checks that these options are whole numbers."""
        for name in names:
            value = getattr(self, name)
            if value is not None:
                if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
                    raise UsageError(f"{flag(name)} must be a whole number from {least} up, not {value!r}")
                setattr(self, name, min(int(value), 1 << 62))

    def _repeatable(self, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
            setattr(self, name, tuple(dict.fromkeys(_text(each, name) for each in (value if several else [value]))))

    def _choice(self, name: str, choices: tuple[str, ...]) -> None:
        value = getattr(self, name)
        for each in value if isinstance(value, tuple) else [value]:
            if each is not None and each not in choices:
                raise UsageError(f"{flag(name)} must be one of {', '.join(choices)}, not {each!r}")


class Bin(NamedTuple):
    """One --bin: a column with its edges as they were typed, or with a number of equal bins."""

    column: str
    edges: tuple[str, ...] = ()
    equal: int = 0

    @classmethod
    def parse(cls, text: str) -> Bin:
        """The bin that a text means.

        >>> Bin.parse("age=18, 65").edges, Bin.parse("age:4").equal
        (('18', '65'), 4)
        """
        if equal := re.fullmatch(r"(.*\S)\s*:\s*(\d{1,9})\s*", text):
            if not 2 <= int(equal[2]) <= MOST_BINS:
                raise UsageError(f"--bin {text} must ask for 2 to {MOST_BINS:,} bins")
            return cls(equal[1].strip(), equal=int(equal[2]))
        column, _, typed = text.rpartition("=")
        edges = tuple(edge.strip() for edge in typed.split(","))
        if not column.strip() or not all(re.fullmatch(_DECIMAL, edge) for edge in edges):
            raise UsageError(
                f"--bin takes edges, as in age=18,65, or a number of equal bins, as in age:4, not {text!r}"
            )
        if any(float(low) >= float(high) for low, high in itertools.pairwise(edges)):
            raise UsageError(f"the edges of --bin {text} must rise; write them with a point, and no mark for thousands")
        return cls(column.strip(), edges)


@dataclass(frozen=True, eq=False)
class Held:
    """A table in memory as the value of an option. It is compared and shown without its rows."""

    table: Any

    def __repr__(self) -> str:
        return f"the {type(self.table).__name__}"


@dataclass
class Reading(_Options):
    """How input becomes baskets."""

    layout: str | None = None
    column: str | None = None
    item_sep: str | None = None
    header: bool = False
    basket: tuple[str, ...] = ()
    item: str | None = None
    label: str | None = None
    ignore: tuple[str, ...] = ()
    no_header: bool = False
    sep: str | None = None
    skip: int | None = None
    null: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    derive: tuple[str, ...] = ()
    where: str | None = None
    decimal: str = "."
    date_format: str | None = None
    fold_case: bool = False
    exclude: tuple[str, ...] = ()
    max_basket: int | None = None
    bin: tuple[str, ...] = ()
    weight: str | None = None
    by: tuple[str, ...] = ()
    catalog: Any = None  # a path, or a `Held` table
    level: tuple[str, ...] = ()
    roll_up: str | None = None
    value: str | None = None
    target: str | None = None
    # No options, but what a saved result brings: the column of its items, which keyed its catalog; and of an
    # explanation, each column with the numbers at which it was cut.
    saved_item: str | None = None
    cuts: tuple[tuple[str, tuple[str, ...]], ...] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.derive, Mapping):
            self.derive = tuple(f"{name}={expression}" for name, expression in self.derive.items())
        self._repeatable("basket", "ignore", "exclude", "derive", "bin", "by", "level")
        if len({each.column for each in self.bins}) < len(self.bin):
            raise UsageError("--bin names a column twice; give all its edges at once, as in age=18,65")
        self._counts("max_basket")
        self._counts("skip", least=0)
        for text in self.derive:
            if not _DERIVATION.fullmatch(text):
                raise UsageError(f"--derive takes NAME=EXPRESSION, as in 'month=month(date)', not {text!r}")
        if isinstance(self.where, list | tuple):
            several = " and ".join(f"({each}\n)" if "--" in each else f"({each})" for each in self.where)
            self.where = self.where[0] if len(self.where) == 1 else several or None
        self._choice("layout", LAYOUTS)
        self._choice("decimal", (".", ","))
        self.sep, self.item_sep = _separator(self.sep, "--sep"), _separator(self.item_sep, "--item-sep")
        if self.sep and (len(self.sep.encode()) > 1 or self.sep in '"\r\n'):
            raise UsageError(f"--sep must be one ASCII character, `tab` or `space`, not {self.sep!r}")
        if isinstance(self.catalog, str | os.PathLike):
            self.catalog = os.fspath(self.catalog)
        elif self.catalog is not None and not isinstance(self.catalog, Held):
            self.catalog = Held(self.catalog)
        for name in ("column", "item", "label", "null", "weight", "roll_up", "value"):
            setattr(self, name, None if getattr(self, name) is None else str(getattr(self, name)))
        try:
            "".encode(self.encoding)
        except LookupError:
            raise UsageError(f"unknown --encoding {self.encoding!r}; try utf-8, cp1252, latin-1 or utf-16") from None
        self.encoding = codecs.lookup(self.encoding).name
        if self.target is not None:
            self.target = str(self.target).strip()
        if self.header and self.no_header:
            raise UsageError("--header and --no-header contradict each other; drop one")
        if self.label and self.roll_up:
            raise UsageError("--label names products, which --roll-up replaces; drop one")
        if self.value and self.column:
            raise UsageError("--value needs a table with a row for each item, and --column reads lists; drop one")
        of_long = ("basket", "item", "value", *["label"] * (self.catalog is None))
        for layout, names in (("long", of_long), ("baskets", ("column", "item_sep"))):
            for name in names:
                if getattr(self, name):
                    if self.layout not in (None, layout) and (name, self.layout) != ("column", "onehot"):
                        raise UsageError(f"{flag(name)} belongs to --layout {layout}, not {self.layout}; drop one")
                    self.layout = self.layout or layout
        if self.layout == "long" and not (self.basket and self.item):
            raise UsageError(
                f"{'--value' if self.value else 'a long table'} needs both --basket COLUMN and --item COLUMN"
            )

    @property
    def derived(self) -> list[tuple[str, str]]:
        """Each column of `derive` as its name and its expression."""
        matches = filter(None, map(_DERIVATION.fullmatch, self.derive))
        return [(match["quoted"] or match["bare"], match["expression"]) for match in matches]

    @property
    def needs_sql(self) -> bool:
        return self.where is not None or self.target is not None or bool(self.derive)

    @property
    def bins(self) -> list[Bin]:
        return [Bin.parse(text) for text in self.bin]

    @property
    def named_aside(self) -> list[tuple[str, str]]:
        """The columns that give no items, since they weigh, group or value the baskets; each with its flag."""
        named = [(self.weight, "--weight"), (self.value, "--value"), *((name, "--by") for name in self.by)]
        return [(name, flag) for name, flag in named if name is not None]

    @property
    def carries(self) -> bool:
        """Whether any column travels with the baskets."""
        return bool(self.bin or self.cuts or self.target or self.named_aside)

    @property
    def wants_a_table(self) -> bool:
        """Whether a table of attributes needs no --layout, since the options make sense of one."""
        return not self.layout and (self.target is not None or self.cuts is not None or bool(self.bin))

    @property
    def finds_cuts(self) -> bool:
        """Whether numeric columns are to be carried as they are, for `explain` to cut."""
        return self.target is not None and self.cuts is None


@dataclass
class Threshold(_Options):
    minsup: Any = None
    mincount: int | None = None

    def __post_init__(self) -> None:
        self._counts("mincount")
        if self.minsup is not None:
            typed, self.minsup = self.minsup, _exact(self.minsup, "--minsup")
            if not 0 < self.minsup <= 1:
                raise UsageError(
                    f"--minsup is a share of the baskets, above 0 and at most 1 (0.01 or 1%), not {typed};"
                    " for a number of baskets use --mincount"
                )

    def __bool__(self) -> bool:
        return self.minsup is not None or self.mincount is not None

    def min_count(self, baskets: int) -> int:
        return max(self.mincount or 1, math.ceil((self.minsup or 0) * baskets))


@dataclass
class Selection(_Options):
    """Which itemsets are wanted; of rules, which itemsets their two sides may make up."""

    minlen: int = 1
    maxlen: int | None = None
    closed: bool = False
    maximal: bool = False
    generators: bool = False
    contains: tuple[str, ...] = ()
    top: int | None = None
    unordered: bool = False
    max_results: int = MAX_RESULTS

    def __post_init__(self) -> None:
        self._counts("minlen", "maxlen", "top", "max_results")
        self._repeatable("contains")
        self.unordered = bool(self.unordered and not self.top)  # the first rows are found by sorting
        if self.maxlen is not None and self.maxlen < self.minlen:
            raise UsageError(f"--minlen {self.minlen} is above --maxlen {self.maxlen}; no itemset can meet both")

    @property
    def condensed(self) -> bool:
        return self.closed or self.maximal or self.generators


@dataclass
class RuleOptions(_Options):
    minconf: Any = Fraction(1, 2)
    minlift: Any = None
    antecedent: tuple[str, ...] = ()
    consequent: tuple[str, ...] = ()
    max_consequent: int | None = None
    prune: bool = False
    alpha: Any = None
    measure: tuple[str, ...] = ()
    sort: str | None = None

    def __post_init__(self) -> None:
        self._repeatable("antecedent", "consequent", "measure")
        self._counts("max_consequent")
        self._choice("measure", DEFAULT_MEASURES + EXTRA_MEASURES)
        self._choice("sort", ("count", "value", *DEFAULT_MEASURES, *EXTRA_MEASURES))
        typed, self.minconf = self.minconf, _exact(self.minconf, "--minconf")
        if not 0 <= self.minconf <= 1:
            raise UsageError(f"--minconf must be from 0 to 1 (0.8 or 80%), not {typed}")
        if self.minlift is not None:
            typed, self.minlift = self.minlift, _exact(self.minlift, "--minlift")
            if self.minlift < 0:
                raise UsageError(f"--minlift must be 0 or more, not {typed}")
        if self.alpha is not None:
            typed, self.alpha = self.alpha, _exact(self.alpha, "--alpha")
            if not 0 < self.alpha < 1:
                raise UsageError(f"--alpha is a chance of error, above 0 and below 1 (0.05 or 5%), not {typed}")

    @property
    def most_on_the_right(self) -> int:
        """The items that a consequent may have. No rule has more than a word has bits."""
        return 1 if self.alpha else min(self.max_consequent or 64, 64)

    @property
    def one_on_the_right(self) -> bool:
        """Whether no consequent can have more than one item."""
        return self.most_on_the_right == 1 or (len(self.consequent) == 1 and "*" not in self.consequent[0])

    @property
    def columns(self) -> tuple[str, ...]:
        """The measures that the result shows."""
        extra = [name for name in (*self.measure, self.sort) if name in EXTRA_MEASURES]
        return tuple(dict.fromkeys([*DEFAULT_MEASURES, *map(str, extra)]))


@dataclass
class Resources(_Options):
    memory: Any = None
    threads: int | None = None
    workdir: Any = None
    strategy: str = "auto"
    scheduler: Any = None
    filesystem: Any = None
    progress: bool = False

    def __post_init__(self) -> None:
        self._counts("threads")
        self._choice("strategy", STRATEGIES)
        if self.memory is not None:
            size = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([KMGT])I?)?B?", str(self.memory).strip().upper())
            if not size:
                raise UsageError(f"--memory must be a size such as 512M or 2G, not {self.memory!r}")
            if not size[2] and Fraction(size[1]) < 1 << 20:
                raise UsageError(f"--memory {self.memory} is in bytes; add a unit, as in 512M or 2G")
            self.memory = max(1, int(Fraction(size[1]) * 1024 ** " KMGT".index(size[2] or " ")))
        if self.workdir is not None:
            self.workdir = os.fspath(self.workdir)
            if "://" in self.workdir:
                raise UsageError("--workdir must be a folder on a local or mounted disk, not a URL")
        if self.scheduler is not None and not self.workdir:
            raise UsageError("--scheduler needs a --workdir that this machine and every worker can reach")


def _text(value: Any, name: str) -> str:
    try:
        return value.decode() if isinstance(value, bytes) else str(value)
    except UnicodeDecodeError:
        raise UsageError(f"{flag(name)} can name only bytes that are UTF-8 text, not {value!r}") from None


def _exact(value: Any, name: str) -> Fraction:
    """The number that was typed; of a float, its shortest decimal form."""
    text = str(value).strip()
    if not re.fullmatch(rf"({_DECIMAL}|[+-]?\d+/0*[1-9]\d*)\s*%?", text):
        raise UsageError(f"{name} must be a number such as 0.01 or 1%, not {text!r}")
    return Fraction(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


def _separator(text: str | None, name: str) -> str | None:
    if text == "":
        raise UsageError(f"{name} is empty; give a character, `tab` or `space`")
    names = {"space": WHITE_SPACE, "tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";"}
    return text and names.get(text, text)
