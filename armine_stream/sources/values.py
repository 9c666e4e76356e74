"""Items of any type in their plain form: int64 for integers, binary for binary, and trimmed NFC text for the rest."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import bytes_of, offsets_of, string, strings, to_arrow, to_numpy, true_at
from ..base.lists import DROPPED
from ..base.vocabulary import Spans, Vocabulary, keys_of
from ..errors import InputError

PLACEHOLDERS = (
    "none",
    "null",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "nil",
    "unknown",
    "missing",
    "(blank)",
    "?",
    "-",
    "\\n",
    "<na>",
)
_TEXT = (pa.string(), pa.large_string(), pa.string_view())
_SIGMA, _FINAL_SIGMA = "\u03c3", "\u03c2"
_BINARY = (pa.binary(), pa.large_binary(), pa.binary_view())


def stored_type(kind: pa.DataType) -> pa.DataType:
    """The type behind a dictionary or an extension."""
    if pa.types.is_dictionary(kind):
        return stored_type(kind.value_type)
    return stored_type(kind.storage_type) if isinstance(kind, pa.BaseExtensionType) else kind


def is_text(kind: pa.DataType) -> bool:
    return stored_type(kind) in _TEXT


def is_list(kind: pa.DataType) -> bool:
    kinds = pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType
    return isinstance(kind, kinds) and not pa.types.is_map(kind)


def list_lengths(column: pa.Array) -> np.ndarray:
    """The lengths of any kind of list, with 0 for a null."""
    return to_numpy(pc.list_value_length(column)) * true_at(column.is_valid())


def item_type_of(kind: pa.DataType, holder: str) -> pa.DataType:
    """The type that values of this one have in a result."""
    kind = stored_type(kind)
    if pa.types.is_nested(kind) or pa.types.is_interval(kind):
        raise InputError(
            f"{holder} holds values of type {str(kind)[:60]}, which cannot be items; flatten it to numbers or text, or"
            " a list of them, or choose another column"
        )
    if kind in _BINARY or pa.types.is_fixed_size_binary(kind):
        return pa.binary()
    if kind in _TEXT or pa.types.is_time(kind) or pa.types.is_duration(kind):
        return pa.string()
    return pa.float32() if pa.types.is_float16(kind) else kind


def common_type(kinds: Iterable[tuple[str, pa.DataType]], what: str) -> pa.DataType:
    """One type for the values of all these named files."""
    files = {kind: name for name, kind in kinds if not pa.types.is_null(kind)}
    if len(files) < 2:
        return next(iter(files), pa.string())
    if all(map(pa.types.is_integer, files)) and pa.uint64() not in files:
        return pa.int64()
    found = " but ".join(f"{kind} in {name}" for kind, name in files.items())
    raise InputError(f"the {what} are of type {found}; convert the files to one type")


def plain_type(item_type: pa.DataType) -> pa.DataType:
    return pa.int64() if pa.types.is_integer(item_type) else pa.binary() if item_type == pa.binary() else pa.string()


def cleaned(typed: pa.Array) -> pa.Array:
    """As `plain`, except that integers keep their width."""
    if isinstance(typed, pa.ExtensionArray):
        return cleaned(typed.storage)
    if pa.types.is_dictionary(typed.type):
        if len(typed.dictionary) > len(typed):
            return cleaned(typed.dictionary_decode())
        return cleaned(typed.dictionary).take(typed.indices)
    if pa.types.is_integer(typed.type):
        return typed
    if pa.types.is_floating(typed.type):
        numbers = to_numpy(typed).astype(f"f{max(4, typed.type.byte_width)}") + 0  # adding 0 turns -0 into 0
        return to_arrow(numbers, true_at(typed.is_valid()) & ~np.isnan(numbers)).cast(pa.string())
    text = typed.cast(plain_type(item_type_of(typed.type, "a column")))
    if text.type == pa.string():
        text.validate(full=True)  # Parquet's reader does not check that text is UTF-8
        text = _normalized(pc.utf8_trim_whitespace(text), "NFC")
    filled = np.diff(offsets_of(text)) > 0
    return text if filled.all() else text.take(to_arrow(np.arange(len(text), dtype=np.uint32), filled))


def plain(typed: pa.Array) -> pa.Array:
    """The plain form of each value, or null where it is no item."""
    values = cleaned(typed)
    return values.cast(pa.int64(), safe=False) if pa.types.is_integer(values.type) else values


def folded(values: pa.Array) -> pa.Array:
    """Plain text in lower case and compatibility form, with single spaces.

    >>> folded(strings(["Green  TEA", "ﬁgs"])).to_pylist()
    ['green tea', 'figs']
    """
    lower = pc.utf8_lower(_normalized(values, "NFKC"))
    if _SIGMA.encode() in bytes_of(lower).tobytes():  # Greek has another letter for it at the end of a word
        lower = pc.replace_substring_regex(lower, rf"(\pL){_SIGMA}($|\PL)", f"\\1{_FINAL_SIGMA}\\2")
    return cleaned(pc.binary_join(pc.utf8_split_whitespace(lower), string(" ")))


def _normalized(texts: pa.Array, form: Literal["NFC", "NFKC"]) -> pa.Array:
    """The texts in one of Unicode's normal forms. They mostly are already, which their joined bytes show."""
    offsets = offsets_of(texts)
    data = bytes_of(texts)[offsets[0] : offsets[-1]]
    if data.max(initial=0) < (0xCC if form == "NFC" else 0x80) or unicodedata.is_normalized(
        form, data.tobytes().decode()
    ):
        return texts
    coded = texts.dictionary_encode()
    return strings([unicodedata.normalize(form, text) for text in coded.dictionary.to_pylist()]).take(coded.indices)


def matching(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which texts match a pattern from end to end, in any case."""
    return true_at(pc.match_substring_regex(texts, f"^(?:{pattern})$", ignore_case=True))


def restore(plain: pa.Array, item_type: pa.DataType) -> pa.Array:
    return plain.cast(item_type, safe=item_type != pa.uint64())


def shown(items: pa.Array) -> list[str]:
    """Items as text for people. A null is ''."""
    if items.type == pa.binary():
        return [(each or b"").decode(errors="backslashreplace") for each in items.to_pylist()]
    return [each or "" for each in items.cast(pa.string()).to_pylist()]


def as_text(values: pa.Array, item_type: pa.DataType) -> pa.Array:
    """Plain values as a user would type them. Bytes stay as they are, since they are only compared."""
    if pa.types.is_integer(item_type):
        return plain(restore(values, item_type).cast(pa.string()))
    return values.view(pa.string())


def matching_items(names: pa.Array, patterns: Sequence[str]) -> np.ndarray:
    """Which items match any of one or more patterns, in which * is any text."""
    escapes = str.maketrans({"\\": "\\\\", "%": "\\%", "_": "\\_", "*": "%"})
    return np.any([to_numpy(pc.match_like(names, each.strip().translate(escapes))) for each in patterns], axis=0)


def typed_in(texts: Sequence[str], item_type: pa.DataType, fold_case: bool) -> tuple[str, ...]:
    """Items or patterns that the user typed, spelled as the input's text is after reading."""
    if item_type != pa.string():
        return tuple(texts)
    spelled = folded(strings(texts)) if fold_case else cleaned(strings(texts))
    return tuple(text or "" for text in spelled.to_pylist())


def parse_items(texts: Sequence[str], item_type: pa.DataType) -> list[pa.Array | None]:
    """Each typed-in item as a plain array of one value, or None if no item of this type is spelled so."""

    def parse(text: str) -> pa.Array | None:
        if pa.types.is_integer(item_type) and not re.fullmatch(r"-?\d+", text):  # Arrow would take hexadecimal
            return None
        try:
            value = plain(strings([text]).cast(item_type))
        except pa.ArrowInvalid, pa.ArrowNotImplementedError:
            return None
        return None if value.null_count else value

    return [parse(text.strip()) for text in texts]


def encode(array: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """A code for each value, `DROPPED` where it is no item, and the distinct plain values that the codes stand for."""
    if pa.types.is_dictionary(array.type) and len(array.dictionary) > len(array):
        array = array.dictionary_decode()
    if array.null_count:
        codes = np.full(len(array), DROPPED)
        codes[true_at(array.is_valid())], values = encode(array.drop_null())
        return codes, values
    if pa.types.is_dictionary(array.type):
        return recode(_as_codes(to_numpy(array.indices)), array.dictionary)
    if pa.types.is_integer(array.type):
        return _encode_integers(to_numpy(array))
    if array.type in (pa.string(), pa.binary()):
        return encode_spans(Spans.of_text(array), array.type)
    if pa.types.is_temporal(array.type) or array.type in (pa.bool_(), pa.float32(), pa.float64()):
        return encode(array.dictionary_encode())  # so that each is spelled only once
    return encode(plain(array))


def encode_spans(spans: Spans, kind: pa.DataType) -> tuple[np.ndarray, pa.Array]:
    vocabulary = Vocabulary()
    codes = vocabulary.encode(spans)
    raw = vocabulary.values(kind)
    return (codes, raw) if plain(raw).equals(raw) else recode(codes, raw)


def recode(codes: np.ndarray, dictionary: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """As `encode`, for positions in a dictionary whose entries may be untrimmed, repeated or no items."""
    values = plain(dictionary)
    vocabulary, new_codes = Vocabulary(len(values)), np.full(len(values) + 1, DROPPED)
    new_codes[:-1][true_at(values.is_valid())] = vocabulary.encode(keys_of(values.drop_null()))
    if vocabulary.size == len(values):
        return codes, values
    return new_codes.take(codes, mode="clip"), vocabulary.values(values.type)


def _encode_integers(numbers: np.ndarray) -> tuple[np.ndarray, pa.Array]:
    """As `encode`. Numbers in a narrow range are their own codes, less a base, which spares the hashing."""
    if numbers.dtype != np.int32:
        numbers = numbers.astype(np.int64, copy=False)
    if len(numbers):
        base, most, narrow = 0, int(numbers.view(f"u{numbers.itemsize}").max()), len(numbers) // 2
        if most >= narrow:  # as a negative number is, when read without its sign
            base, most = int(numbers.min()), int(numbers.max())
        if most - base < narrow:
            values = np.arange(most - base + 1, dtype=np.int64) + base
            return _as_codes(numbers - base if base else numbers), to_arrow(values)
    vocabulary = Vocabulary()
    return vocabulary.encode(numbers.astype(np.int64, copy=False).view(np.uint64)), vocabulary.values(pa.int64())


def _as_codes(positions: np.ndarray) -> np.ndarray:
    return positions.view(np.uint32) if positions.itemsize == 4 else positions.astype(np.uint32)
