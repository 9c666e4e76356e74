"""Operations on words and vectors that Numba does not offer. LLVM picks the instructions that the host has."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import inline, inner

# Numba makes a float of a signed and an unsigned 64-bit integer, so unsigned arithmetic needs unsigned constants.
ZERO = np.uint64(0)
ONE = np.uint64(1)
COPIED_BYTES = 32  # by one instruction


@intrinsic
def _count_ones(context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def _count_trailing_zeros(context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.Constant(ir.IntType(1), 0))

    return types.int64(types.uint64), generate


@intrinsic
def _count_leading_zeros(context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctlz(args[0], ir.Constant(ir.IntType(1), 0))

    return types.int64(types.uint64), generate


@intrinsic
def whole_word(context: Any, data: Any, position: Any) -> Any:
    """The eight bytes from `data[position]` as a word, the lowest first, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, data, args, ir.IntType(64)), align=1)

    return types.uint64(data, types.int64), generate


@intrinsic
def store_word(context: Any, data: Any, position: Any, word: Any) -> Any:
    """Writes a word as the eight bytes from `data[position]`, the lowest first, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, data, args[:2], ir.IntType(64)), align=1)

    return types.void(data, types.int64, types.uint64), generate


@intrinsic
def prefetch(context: Any, data: Any, position: Any) -> Any:
    """Starts to bring `data[position]` into the cache. Any position is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, flag = _address(context, builder, data, args, ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        to_read, to_keep, as_data = flag(0), flag(3), flag(1)
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(call, [address, to_read, to_keep, as_data])

    return types.void(data, types.int64), generate


@intrinsic
def reversed_bytes(context: Any, word: Any) -> Any:
    return types.uint64(types.uint64), lambda context, builder, signature, args: builder.bswap(args[0])


@intrinsic
def lanes_within(context: Any, data: Any, position: Any, low: Any, number: Any) -> Any:
    """A bit for each unsigned value in the 64 bytes from `data[position]`: whether it is one of `number` from `low`.

    No bound is checked.
    """
    count = 512 // data.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, lanes = ir.VectorType(args[2].type, count), ir.VectorType(ir.IntType(32), count)

        def spread(value: Any) -> Any:
            first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, lanes(None))

        above = builder.sub(builder.load(_address(context, builder, data, args[:2], vector), align=1), spread(args[2]))
        bits = builder.bitcast(builder.icmp_unsigned("<", above, spread(args[3])), ir.IntType(count))
        return builder.zext(bits, ir.IntType(64)) if count < 64 else bits

    return types.uint64(data, types.int64, data.dtype, data.dtype), generate


@intrinsic
def _copy_vector(context: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    """Copies `COPIED_BYTES` from `source[start]` to `target[place]`, in contiguous arrays of one type, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), COPIED_BYTES)
        loaded = builder.load(_address(context, builder, source, args[:2], vector), align=1)
        builder.store(loaded, _address(context, builder, target, args[2:], vector), align=1)

    if source.layout == target.layout == "C" and source.dtype == target.dtype:
        return types.void(source, types.int64, target, types.int64), generate


@intrinsic
def union_of(context: Any, masks: Any, places: Any, target: Any, place: Any) -> Any:
    """Writes at `target[place]` the OR of the four words from each of some places in `masks`, unchecked.

    The places come in whole fours. Left to itself, LLVM would use gather instructions, which are several times slower.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, listed = ir.VectorType(ir.IntType(64), 4), context.make_array(places)(context, builder, args[1])
        union, index = cgutils.alloca_once_value(builder, vector(None)), listed.nitems.type
        with cgutils.for_range_slice(builder, index(0), listed.nitems, index(4)) as (first, _):
            for step in range(4):
                at = builder.load(builder.gep(listed.data, [builder.add(first, index(step))]))
                mask = builder.load(
                    _address(context, builder, masks, (args[0], builder.zext(at, index)), vector), align=1
                )
                builder.store(builder.or_(builder.load(union), mask), union)
        builder.store(builder.load(union), _address(context, builder, target, args[2:], vector), align=1)

    return types.void(masks, places, target, types.int64), generate


@intrinsic
def _swap_blocks(context: Any, square: Any) -> Any:
    """Swaps the off-diagonal blocks of ever smaller squares in 64 words, as vectors."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def picked(one: Any, other: Any, places: list[int]) -> Any:
            return builder.shuffle_vector(one, other, ir.VectorType(ir.IntType(32), len(places))(places))

        address = _address(context, builder, square, (args[0], ir.IntType(64)(0)), ir.VectorType(ir.IntType(64), 64))
        words = builder.load(address, align=1)
        for side in (32, 16, 8, 4, 2, 1):
            above, below = ([place for place in range(64) if place & side == half] for half in (0, side))
            upper, lower = picked(words, words, above), picked(words, words, below)
            shift, left = (upper.type([each] * 32) for each in (side, sum(1 << place for place in above)))
            moved = builder.and_(builder.xor(builder.lshr(upper, shift), lower), left)
            upper, lower = builder.xor(upper, builder.shl(moved, shift)), builder.xor(lower, moved)
            words = picked(upper, lower, [(above + below).index(place) for place in range(64)])
        builder.store(words, address, align=1)

    return types.void(square), generate


@inner
def transpose(square: np.ndarray) -> None:
    """Mirrors 64 by 64 bits."""
    _swap_blocks(square)


def _address(context: Any, builder: Any, kind: Any, element: Any, pointee: Any) -> Any:
    array, position = element
    address = builder.gep(context.make_array(kind)(context, builder, array).data, [position])
    return builder.bitcast(address, pointee.as_pointer())


@inline
def signed(word: Any) -> Any:
    return np.int64(word)


@inline
def copy_over(source: np.ndarray, start: int, end: int, target: np.ndarray, place: int) -> int:
    """The place after its copy of a stretch. It copies up to `COPIED_BYTES` more, so a short one takes no branch."""
    step = COPIED_BYTES // source.itemsize
    _copy_vector(source, start, target, place)
    done = step
    while done < end - start:
        _copy_vector(source, start + done, target, place + done)
        done += step
    return place + end - start


@inline
def popcount(word: int) -> int:
    return _count_ones(word)


@inline
def lowest_bit(word: int) -> int:
    """The position of the lowest set bit, or 64 if there is none."""
    return _count_trailing_zeros(word)


@inline
def highest_bit(word: int) -> int:
    return 63 - _count_leading_zeros(word)


@inline
def bit(position: int) -> np.uint64:
    """A word with only bit `position % 64` set."""
    return ONE << np.uint64(position & 63)


@inline
def list_bits(word: np.uint64, base: int, positions: np.ndarray, filled: np.uint64) -> np.uint64:
    """How far `positions` is filled, once it also has the place of each of the word's bits, counted from `base`."""
    while word:
        positions[filled] = base + lowest_bit(word)
        filled += ONE
        word &= word - ONE
    return filled


def with_spare_lanes(codes: np.ndarray, dtype: Any) -> np.ndarray:
    """A copy of some codes in this type, with the room after them that `count_below` reads."""
    return np.concatenate([codes, np.zeros(64, np.uint8)], dtype=dtype, casting="unsafe")


@inline
def count_below(codes: np.ndarray, start: int, end: int, code: int) -> int:
    """How many of `codes[start:end]` are below a code: its place among them once sorted, found with no branch.

    The codes must not have just been written, since a wide load stalls on narrow stores.
    """
    below, lanes = 0, 64 // codes.itemsize
    while end - start > lanes:
        below, start = below + popcount(lanes_within(codes, start, 0, code)), start + lanes
    return below + popcount(lanes_within(codes, start, 0, code) << np.uint64(64 - (end - start)))


@inline
def load_word(data: np.ndarray, position: int) -> np.uint64:
    """The eight bytes of `data` from `position` as one little-endian word, with zeros past the end."""
    if position + 8 <= len(data):
        return whole_word(data, position)
    word = ZERO
    for place in range(len(data) - position):
        word |= np.uint64(data[position + place]) << np.uint64(8 * place)
    return word


@inline
def bytes_between(data: np.ndarray, position: int, low: int, high: int) -> np.uint64:
    """A bit for each of the 64 bytes from `position`: whether it exists, and is from `low` to `high`."""
    if position + 64 <= len(data):
        return lanes_within(data, position, np.uint8(low), np.uint8(high - low + 1))
    return _last_bytes_between(data, position, low, high)


@inner
def _last_bytes_between(data: np.ndarray, position: int, low: int, high: int) -> np.uint64:
    word = ZERO
    for place in range(len(data) - position):
        word |= np.uint64(low <= data[position + place] <= high) << np.uint64(place)
    return word


@inline
def mix(word: int) -> np.uint64:
    """A hash that is the same in every process. Its high bits are the good ones."""
    value = np.uint64(word)
    return (value ^ (value >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
