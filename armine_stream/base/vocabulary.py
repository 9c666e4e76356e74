"""The one hash table: it numbers distinct values in order of first sight, and hashes values to partitions."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .arrays import bytes_of, offsets_of, text_array, to_arrow, to_numpy
from .bits import ONE, load_word, lowest_bit, mix, prefetch, signed
from .jit import inline, inner, kernel
from .lists import DROPPED, Lists

_CACHED_SLOTS = 1 << 16
_FETCHED_AHEAD = 64  # keys


class Spans(NamedTuple):
    """Byte strings as stretches of one buffer."""

    data: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of_text(cls, array: pa.Array) -> Spans:
        offsets = offsets_of(array)
        return cls(bytes_of(array), offsets[:-1], offsets[1:])

    @classmethod
    def of_lists(cls, lists: Lists) -> Spans:
        offsets = lists.offsets * np.uint32(lists.codes.itemsize)
        return cls(lists.codes.view(np.uint8), offsets[:-1], offsets[1:])


Keys = np.ndarray | Spans


def keys_of(values: pa.Array) -> Keys:
    """Integers, strings or binary values, without nulls, in the form that the kernels take."""
    if pa.types.is_integer(values.type):
        return to_numpy(values).astype(np.int64, copy=False).view(np.uint64)
    return Spans.of_text(values)


class Table(NamedTuple):
    """Open addressing, at most half full. A slot holds a code or `DROPPED`; the other arrays are indexed by code."""

    slots: np.ndarray
    tags: np.ndarray  # a number itself; of a string, see `_tag`
    offsets: np.ndarray
    data: np.ndarray


class Vocabulary:
    """Distinct 64-bit numbers or byte strings, never both, numbered from 0. It grows as needed."""

    def __init__(self, capacity: int = 4096, data_bytes: int = 1 << 15) -> None:
        self.size = 0
        self.table = _empty_table(capacity, data_bytes)

    @property
    def nbytes(self) -> int:
        return self.table.slots.nbytes + 12 * self.size + (int(self.table.offsets[self.size]) if self.size else 0)

    def encode(self, keys: Keys) -> np.ndarray:
        """The code of each key, giving the next free codes to new ones."""
        return self._look_up(keys, True)

    def find(self, keys: Keys) -> np.ndarray:
        """The code of each key, or `DROPPED`. Threads may share a vocabulary for this."""
        return self._look_up(keys, False)

    def values(self, kind: pa.DataType) -> pa.Array:
        """The distinct values in code order, as a 64-bit integer, string or binary array."""
        if pa.types.is_integer(kind):
            return to_arrow(self.table.tags[: self.size]).view(kind)
        return text_array(self.table.offsets[: self.size + 1], self.table.data, kind)

    def _look_up(self, keys: Keys, insert: bool) -> np.ndarray:
        """The code of each key. A new one is inserted, or gets `DROPPED`."""
        codes = np.empty(len(keys.starts if isinstance(keys, Spans) else keys), np.uint32)
        look_up = _look_up_text if isinstance(keys, Spans) else _look_up_numbers
        done = 0
        while True:
            done, self.size = look_up(self.table, self.size, keys, done, insert, codes)
            if done == len(codes):
                return codes
            self._grow(int(keys.ends[done] - keys.starts[done]) if isinstance(keys, Spans) else 0)

    def _grow(self, wanted_bytes: int) -> None:
        """Makes room for one more key of so many bytes."""
        old, used = self.table, int(self.table.offsets[self.size])
        data = old.data
        if used + wanted_bytes > len(data):
            data = np.empty(2 * (used + wanted_bytes), np.uint8)
            data[:used] = old.data[:used]
        if self.size == len(old.tags):
            self.table = _empty_table(2 * self.size, 0)
            self.table.tags[: self.size] = old.tags
            if used:
                self.table.offsets[: self.size + 1] = old.offsets
            _rehash(self.table, self.size)
        self.table = self.table._replace(data=data)


def _empty_table(capacity: int, data_bytes: int) -> Table:
    capacity = 1 << max(capacity - 1, 1).bit_length()
    # A small table stays in cache even when it is sparse, and every collision avoided is a branch predicted.
    slots = np.full(max(2 * capacity, min(8 * capacity, _CACHED_SLOTS)), DROPPED)
    return Table(
        slots, np.empty(capacity, np.uint64), np.zeros(capacity + 1, np.uint32), np.empty(data_bytes, np.uint8)
    )


def distinct_pairs(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A code for each pair of codes, and the two halves of each distinct pair."""
    vocabulary = Vocabulary()
    codes = vocabulary.encode(left.astype(np.uint64) << 32 | right)
    pairs = to_numpy(vocabulary.values(pa.uint64()))
    return codes, (pairs >> 32).astype(np.uint32), pairs.astype(np.uint32)


def partition_of(keys: Keys, partitions: int, salt: int = 0) -> np.ndarray:
    """A partition for each key, the same in every process, and independent for each salt."""
    if isinstance(keys, Spans):
        tags = np.empty(len(keys.starts), np.uint64)
        _tag_all(keys, tags)
        keys = tags
    result = np.empty(len(keys), np.uint32)
    _spread(keys.astype(np.uint64, copy=False), partitions, salt, result)
    return result


@inline
def home_slot(slots: np.ndarray, tag: int) -> np.uint64:
    return mix(tag) >> np.uint64(64 - lowest_bit(len(slots)))


@inline
def next_slot(slots: np.ndarray, slot: np.uint64) -> np.uint64:
    return (slot + ONE) & np.uint64(len(slots) - 1)


@inline
def slot_of_number(table: Table, number: np.uint64) -> np.uint64:
    """The slot that holds the number's code, or the free one where it belongs."""
    slot = home_slot(table.slots, number)
    while table.slots[slot] != DROPPED and table.tags[table.slots[slot]] != number:
        slot = next_slot(table.slots, slot)
    return slot


@inline
def _tag(data: np.ndarray, start: int, length: int) -> np.uint64:
    """Up to seven bytes and their number, which identifies a short string; for a longer one, a marked hash."""
    if length < 8:
        return (load_word(data, start) & ((ONE << np.uint64(8 * length)) - ONE)) | (np.uint64(length) << np.uint64(56))
    tag = np.uint64(length)
    for position in range(start, start + length - 8, 8):
        tag = mix(tag ^ load_word(data, position))
    return (mix(tag ^ load_word(data, start + length - 8)) >> np.uint64(4)) | (np.uint64(8) << np.uint64(60))


@inline
def _holds(table: Table, code: int, data: np.ndarray, start: int, length: int) -> bool:
    """Whether a string of eight bytes or more is the one stored under `code`."""
    stored = np.int64(table.offsets[code])
    if np.int64(table.offsets[code + 1]) - stored != length:
        return False
    difference = load_word(data, start + length - 8) ^ load_word(table.data, stored + length - 8)
    for place in range(0, length - 8, 8):
        difference |= load_word(data, start + place) ^ load_word(table.data, stored + place)
    return not difference


@inner
def _fetch_ahead(table: Table, keys: Spans, first: int, stop: int, scratch: np.ndarray) -> None:
    """Asks memory for what these keys' look-ups will read: for all at once, where each would wait three times."""
    for position in range(np.uint64(first), np.uint64(stop)):
        start = signed(keys.starts[position])
        scratch[position] = home_slot(table.slots, _tag(keys.data, start, signed(keys.ends[position]) - start))
        prefetch(table.slots, scratch[position])
    for position in range(np.uint64(first), np.uint64(stop)):
        scratch[position] = table.slots[scratch[position]] & len(table.tags) - 1  # any code will do for `DROPPED`
        prefetch(table.tags, scratch[position])
        prefetch(table.offsets, scratch[position])
    for position in range(np.uint64(first), np.uint64(stop)):
        prefetch(table.data, table.offsets[scratch[position]])


@kernel
def _look_up_numbers(
    table: Table, size: int, keys: np.ndarray, first: int, insert: bool, codes: np.ndarray
) -> tuple[int, int]:
    """How far it got before the table filled, and the table's new size."""
    for position in range(first, len(keys)):
        number = keys[np.uint64(position)]
        slot = slot_of_number(table, number)
        if insert and table.slots[slot] == DROPPED:
            if size == len(table.tags):
                return position, size
            table.slots[slot] = size
            table.tags[size] = number
            size += 1
        codes[np.uint64(position)] = table.slots[slot]
    return len(keys), size


@kernel
def _look_up_text(table: Table, size: int, keys: Spans, first: int, insert: bool, codes: np.ndarray) -> tuple[int, int]:
    """As `_look_up_numbers`."""
    for position in range(first, len(codes)):
        if len(table.slots) > _CACHED_SLOTS and not position % _FETCHED_AHEAD:
            _fetch_ahead(table, keys, position, min(position + _FETCHED_AHEAD, len(codes)), codes)
        start = np.int64(keys.starts[np.uint64(position)])
        length = np.int64(keys.ends[np.uint64(position)]) - start
        tag = _tag(keys.data, start, length)
        slot = home_slot(table.slots, tag)
        code = table.slots[slot]
        while code != DROPPED:
            if table.tags[code] == tag and (length < 8 or _holds(table, code, keys.data, start, length)):
                break
            slot = next_slot(table.slots, slot)
            code = table.slots[slot]
        if insert and code == DROPPED:
            used = np.int64(table.offsets[size])
            if size == len(table.tags) or used + length > len(table.data):
                return position, size
            for place in range(length):
                table.data[np.uint64(used + place)] = keys.data[np.uint64(start + place)]
            table.offsets[size + 1] = used + length
            table.tags[size] = tag
            table.slots[slot] = size
            size += 1
        codes[np.uint64(position)] = table.slots[slot]
    return len(codes), size


@kernel
def _rehash(table: Table, size: int) -> None:
    for code in range(size):
        slot = home_slot(table.slots, table.tags[code])
        while table.slots[slot] != DROPPED:
            slot = next_slot(table.slots, slot)
        table.slots[slot] = code


@kernel
def _tag_all(keys: Spans, tags: np.ndarray) -> None:
    for position in range(len(tags)):
        start = np.int64(keys.starts[position])
        tags[position] = _tag(keys.data, start, np.int64(keys.ends[position]) - start)


@kernel
def _spread(tags: np.ndarray, partitions: int, salt: int, result: np.ndarray) -> None:
    """Mixed twice, so that the keys of one partition do not crowd into one corner of a table."""
    for position in range(len(tags)):
        high = mix(mix(tags[position]) + mix(salt + 1)) >> np.uint64(32)
        result[position] = (high * np.uint64(partitions)) >> np.uint64(32)
