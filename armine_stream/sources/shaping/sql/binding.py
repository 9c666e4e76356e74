"""Giving each mention of a text column the type that its surroundings need.

What is compared takes the type of its peers, and what is cast that of its target. An argument of a function stays
text if DuckDB accepts that, and otherwise takes the type of its first rows, or the first other one that fits.
"""

import contextlib
import datetime as dt
import itertools
import re
from collections.abc import Callable

import pyarrow as pa

from ....base.arrays import batch_of, strings
from ....errors import UsageError
from ...rows import Header
from ...values import is_text, matching
from ..numbers import is_numeric
from .cells import (
    BIGINT,
    DATE,
    DOUBLE,
    INSTANT,
    INTEGER,
    ISO_DATE,
    TEXT,
    TIME,
    TIMESTAMP,
    TRUTH,
    WITH_OFFSET,
    Notation,
    is_date,
)
from .engine import Node, Rejected, children, evaluate, name_of, rewrite, text_in, unparse, walk
from .uses import Use

_CHOOSERS = ("OPERATOR_COALESCE", "CASE_EXPR", "if", "ifnull", "nullif", "greatest", "least")  # give one of their parts
_ORDERED = re.compile("LESS|GREATER|BETWEEN|greatest|least")
_YEAR_LAST = r"\d\d?[-/.]\w{1,9}[-/.]\d{1,4}([ T].*)?"
_MOST_ATTEMPTS = 100


class Binder:
    """Renames the mentions of columns in a syntax tree to c0, c1 and so on, and gathers them as `uses`."""

    def __init__(
        self, header: Header, first_values: Callable[[str], pa.Array], notation: Notation, flag: str, dates: bool
    ) -> None:
        """`dates` says whether dates without times are first tried as DATE, or always taken as TIMESTAMP."""
        self._header, self._first_values, self._notation = header, first_values, notation
        self._flag, self._dates = flag, dates
        self.uses: list[Use] = []

    def bind(self, tree: Node, wanted: pa.DataType) -> None:
        """`wanted` is the type of a text column whose value is the whole expression's."""
        self._settle(self._visit(tree, frozenset()), wanted)
        if self._dates and self.type_of(tree) == TIMESTAMP:
            self._keep_dates(tree)

    def type_of(self, node: Node) -> pa.DataType | None:
        """The type of a part of the tree, with the uses as they now stand; None if DuckDB rejects it."""
        columns = {f"c{number}": pa.nulls(0, use.type) for number, use in enumerate(self.uses)}
        with contextlib.suppress(Rejected):
            return evaluate(unparse(node), batch_of(**columns, row=pa.nulls(0, TRUTH))).type
        return None

    def uses_in(self, node: Node) -> list[Use]:
        names = [each["column_names"][0] for each in walk(node) if each["class"] == "COLUMN_REF"]
        return [use for number, use in enumerate(self.uses) if f"c{number}" in names]

    def _visit(self, node: Node, parameters: frozenset[str]) -> list[Use]:
        """The uses of text whose values this node passes on, so that their type is still open."""
        name, parts = name_of(node), list(children(node))
        if node["class"] in ("SUBQUERY", "STAR", "WINDOW"):
            raise UsageError(f"{self._flag} looks at one row at a time; drop the subquery, window or star")
        if node["class"] == "COLUMN_REF":
            return [] if node["column_names"][0] in parameters else self._mention(node)
        if node["class"] == "LAMBDA":
            parameters |= {each["column_names"][0] for each in walk(node["lhs"]) if each["class"] == "COLUMN_REF"}
        opens = [self._visit(part, parameters) for part in parts]
        open_uses = list(itertools.chain.from_iterable(opens))
        if name in _CHOOSERS:
            return self._choose(node, parts, opens)
        if name.startswith("COMPARE_"):
            self._compare(name, parts, open_uses)
        elif name.startswith("CONJUNCTION_") or name == "OPERATOR_NOT":
            self._settle(open_uses, TRUTH)
        elif node["class"] == "CAST" and open_uses:
            self._cast(node, open_uses)
        elif open_uses:
            self._call(node, [uses for uses in opens if uses])
        if name == "//":
            for use in self.uses_in(node):
                use.widens = pa.types.is_decimal(use.type) and use.type.scale > 0
        return []

    def _mention(self, node: Node) -> list[Use]:
        """The new use of the column that a node names, if that is text, whose type is still open."""
        path = node["column_names"]
        nested = len(path) > 1 and ".".join(path) not in self._header.names and path[0] in self._header.names
        name = path[0] if nested else ".".join(path)
        column = self._header.find(name, f"{self._flag}, where text needs 'single quotes'")
        node["column_names"] = [f"c{len(self.uses)}", *(path[1:] if nested else [])]
        kind = self._header.type_of(column)
        if is_text(kind) or pa.types.is_null(kind):
            self.uses.append(Use(column, TEXT, self._notation))
            return self.uses[-1:]
        if self._header.written and is_numeric(kind):
            self.uses.append(Use(column, Notation().number_type(self._first_values(column)), Notation()))
        else:
            self.uses.append(Use(column, kind, None))
        return []

    def _choose(self, node: Node, parts: list[Node], opens: list[list[Use]]) -> list[Use]:
        """For a node that gives one of its parts. Its conditions aside, they share a type."""
        conditions = [check["when_expr"] for check in node.get("case_checks", [])] + parts[: name_of(node) == "if"]
        choices, open_uses = [], []
        for part, uses in zip(parts, opens, strict=True):
            if any(part is each for each in conditions):
                self._settle(uses, TRUTH)
            else:
                choices.append(part)
                open_uses += uses
        kind = self._shared_type(name_of(node), choices, open_uses) if open_uses else TEXT
        self._settle(open_uses, kind)
        return open_uses if kind == TEXT else []

    def _compare(self, name: str, sides: list[Node], open_uses: list[Use]) -> None:
        """Settles the sides of a comparison on one type."""
        kind = self._shared_type(name, sides, open_uses)
        texts = [text for text in map(text_in, sides) if text is not None]
        if kind == TEXT and open_uses and len(open_uses) + len(texts) == len(sides):
            kind = self._type_of_all(open_uses, texts)
        self._settle(open_uses, kind)
        for side in sides:
            if (text := text_in(side)) is not None:
                self._respell(side, text, kind)
            elif side["class"] == "COLUMN_REF" and kind == TEXT and "" in map(text_in, sides):
                for use in open_uses:
                    use.blank = True

    def _shared_type(self, name: str, sides: list[Node], open_uses: list[Use]) -> pa.DataType:
        """What the sides are to be compared as."""
        texts = [text for text in map(text_in, sides) if text is not None]
        typed = [side for side in sides if text_in(side) is None and unparse(side) != "NULL"]
        for kind in filter(None, map(self.type_of, typed)):
            if is_numeric(kind) or is_date(kind) or kind in (TIME, TRUTH):
                return kind
        if open_uses and any(re.fullmatch(ISO_DATE, text) for text in texts):
            return TIMESTAMP
        if texts and not all(self._is_untyped(use.column) for use in open_uses):
            return TEXT  # its container says that it is text, and so is the literal
        # Order is what text would get wrong, so there the data decides. With none to go by, a word is then an error.
        if _ORDERED.search(name) and all(re.match(r"[+-]?\d", text) for text in texts):
            seen = [use for use in open_uses if len(self._first_values(use.column))]
            return next((kind for kind in map(self._natural_type, seen) if kind != TEXT), TEXT if seen else BIGINT)
        return TEXT

    def _is_untyped(self, column: str) -> bool:
        """Whether a column is text only because its input has no types."""
        return self._header.text or column in self._header.constants

    def _type_of_all(self, uses: list[Use], texts: list[str]) -> pa.DataType:
        """What text is tested for equality as: a type that holds the literals and all first values, or else text.

        Beside literals, whole numbers stay text, since they may be codes among which a later one has a letter.
        """
        kind = self._natural_type(uses[0])
        spelled_variously = kind in (TRUTH, TIME) or (pa.types.is_decimal(kind) and kind.scale > 0)
        if texts and not (spelled_variously and self._is_untyped(uses[0].column)):
            return TEXT
        values = pa.concat_arrays([strings(texts), *(self._first_values(use.column) for use in uses)])
        kind = TIMESTAMP if is_date(kind) else kind
        codes = is_numeric(kind) and matching(values, r"0\d+").any()
        return TEXT if codes or self._notation.converted(values, kind, widen=True).null_count else kind

    def _respell(self, literal: Node, text: str, kind: pa.DataType) -> None:
        """DuckDB would round a number in quotes to its peer's type, and drop an offset beside a plain timestamp."""
        if is_numeric(kind) and re.fullmatch(r"[+-]?\d+\.\d+", text):
            rewrite(literal, text)
        elif is_date(kind) and re.fullmatch(_YEAR_LAST, text):
            raise UsageError(f"write dates in {self._flag} year first, as in '2026-01-31', not {text!r}")
        elif is_date(kind) and not getattr(kind, "tz", None) and re.fullmatch(WITH_OFFSET, text):
            with contextlib.suppress(ValueError):
                rewrite(literal, f"TIMESTAMPTZ '{dt.datetime.fromisoformat(text).isoformat()}'")

    def _cast(self, node: Node, open_uses: list[Use]) -> None:
        """Settles what is cast on the family of the target type."""
        target = self.type_of(node) or TEXT
        self._settle(open_uses, target)
        for use in open_uses:
            use.lenient = node["try_cast"]
            if pa.types.is_floating(target) and is_numeric(use.type):
                use.type = DOUBLE

    def _call(self, node: Node, arguments: list[list[Use]]) -> None:
        """Tries types for the arguments that are text columns, until DuckDB accepts the call."""
        if self.type_of(node) is not None:
            return
        choices = [list(dict.fromkeys(self._argument_types(uses[0]))) for uses in arguments]
        attempts = list(itertools.islice(itertools.product(*choices), _MOST_ATTEMPTS))
        for kinds in [*attempts, attempts[0]]:  # if none fits, the likeliest gives the clearest error
            for uses, kind in zip(arguments, kinds, strict=True):
                self._settle(uses, kind)
                for use in uses if kind in (DATE, INTEGER) else []:
                    use.type = kind
            if kinds and (result := self.type_of(node)) is not None:
                self._allow_times(node, arguments, result)
                return

    def _argument_types(self, use: Use) -> list[pa.DataType]:
        """The types to try for an argument, likeliest first."""
        natural, number = self._natural_type(use), self._notation.number_type(self._first_values(use.column))
        small = [INTEGER] if pa.types.is_integer(number) else []  # as what is added to a date must be
        others = [TEXT, number, *small, TIMESTAMP]
        return (
            others if natural == DATE and not self._dates else [natural, *(small if natural == number else []), *others]
        )

    def _allow_times(self, node: Node, arguments: list[list[Use]], result: pa.DataType) -> None:
        """Takes dates as timestamps where the call means the same, since later rows may have times of day."""
        for use in itertools.chain.from_iterable(arguments):
            use.widens = use.type != INTEGER
            if use.type == DATE:
                use.type = TIMESTAMP
                use.type = TIMESTAMP if self.type_of(node) == result else DATE

    def _keep_dates(self, tree: Node) -> None:
        """Takes columns of dates as such, if that makes a date of an expression that would be a timestamp."""
        dates = [use for use in self.uses if use.notation and use.type == TIMESTAMP and self._natural_type(use) == DATE]
        for kind in (DATE, TIMESTAMP):
            for use in dates:
                use.type = kind
            if self.type_of(tree) == DATE:
                return

    def _settle(self, uses: list[Use], kind: pa.DataType) -> None:
        """Gives each use the type of this family that holds its own column exactly."""
        for use in uses:
            if is_numeric(kind) or kind == TRUTH:  # SQL takes either for the other
                natural = self._natural_type(use)
                truth = natural == TRUTH or (kind == TRUTH and not is_numeric(natural))
                use.type = TRUTH if truth else self._notation.number_type(self._first_values(use.column))
            elif is_date(kind):
                use.type = INSTANT if self._natural_type(use) == INSTANT else TIMESTAMP
            else:
                use.type = TIME if kind == TIME else TEXT

    def _natural_type(self, use: Use) -> pa.DataType:
        return self._notation.natural_type(self._first_values(use.column))
