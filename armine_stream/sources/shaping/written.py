"""Lists that are written as text, as JSON, Python, NumPy, R and PostgreSQL write them."""

import ast
import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...base.arrays import bytes_of, offsets_of, strings, to_arrow
from ...base.lists import Lists
from ...base.vocabulary import Spans, Vocabulary
from ...errors import InputError
from ..rows import Rows
from ..text.tokens import Malformed, list_elements
from ..values import matching, recode

R_VECTOR = r"(?s:c\(.*\))|(character|integer|numeric)\(0\)"
LIST_CELL = rf"(?s:\[.*\]|\{{.*\}}|(frozenset|set|list|array)?\(.*\))|{R_VECTOR}"
NUMBER = r"[+-]?(\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?"
_WRITE_LISTS = "write each basket as one JSON array, in a cell or on a line of its own, or save the table as Parquet"
_CALLS = {
    r"^(?:frozenset|set|list|c)\(\)$|^(?:character|integer|numeric)\(0\)$": "[]",
    r"(?s)^(?:frozenset|set|list|array)\(([\[{].*[\]}])(?:,\s*dtype=[^\]]*)?\)$": r"\1",
    r"(?s)^(?:c|list)\((.*)\)$": r"[\1]",
}
_NUMPY_SCALAR = r"""np\.(?:str_|u?int\d+|float\d+)\(('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^()]*)\)"""


def parse_lists(texts: pa.Array, rows: Rows, item_type: pa.DataType, from_r: bool) -> tuple[Lists, pa.Array]:
    """The lists in these trimmed cells, as codes and their values. R writes a list of one item as that item."""
    try:
        cells = list_elements(Spans.of_text(_in_brackets(texts, from_r)))
    except Malformed as error:
        text = texts[error.position].as_py()
        remedy = _WRITE_LISTS if text[0] in "[{" or from_r else "if a separator joins the items, give it as --item-sep"
        raise InputError(f"{rows.locate(error.position)}: {text[:60]!r} {error.fault}; {remedy}") from None
    vocabulary = Vocabulary()
    codes = vocabulary.encode(cells.spans)
    try:
        codes, values = recode(codes, _literals(vocabulary.values(pa.string()), from_r).cast(item_type))
    except (ValueError, SyntaxError) as error:
        raise InputError(
            f"{rows.origin} has a list that is not JSON, or that mixes whole numbers with other items; write every"
            f" item as a JSON string ({error})"
        ) from None
    return Lists(cells.offsets, codes), values


def _in_brackets(texts: pa.Array, from_r: bool) -> pa.Array:
    """The cells with each call that makes a list or an item, such as frozenset({1}), reduced to its content."""
    data = bytes_of(texts)
    if b"np." in data.tobytes():
        texts = pc.replace_substring_regex(texts, _NUMPY_SCALAR, r"\1")
    if from_r:  # 1:3 may be a range or an item, so it is left to be refused
        lone = ~matching(texts, rf"{R_VECTOR}|-?\d+:-?\d+")
        items = [json.dumps([None if text == "NA" else text]) for text in texts.filter(to_arrow(lone)).to_pylist()]
        texts = pc.replace_with_mask(texts, to_arrow(lone), strings(items))
    if not np.isin(bytes_of(texts)[offsets_of(texts)[:-1]], list(b"[{(")).all():
        for call, content in _CALLS.items():
            texts = pc.replace_substring_regex(texts, call, content)
    return texts


def _literals(tokens: pa.Array, from_r: bool) -> pa.Array:
    """What the distinct elements of written lists stand for."""
    tokens = pc.utf8_trim_whitespace(tokens)
    if matching(tokens, rf"\.\.\.|{NUMBER}(\s+({NUMBER}|\.\.\.))+").any():
        raise ValueError("it was cut short with ..., or its numbers lack commas")
    missing = "null|NULL|None|NaN|nan" + ("|NA" if from_r else "")
    texts = pc.replace_substring_regex(tokens, rf"""(?s)^(?:"(.*)"|'(.*)'|{missing})$""", r"\1\2")
    escaped = matching(tokens, r"""["'].*\\.*""")
    if not escaped.any():
        return texts
    spelled = tokens.filter(to_arrow(escaped)).to_pylist()
    meant = [json.loads(token) if token[0] == '"' else ast.literal_eval(token) for token in spelled]
    return pc.replace_with_mask(texts, to_arrow(escaped), strings(meant))
