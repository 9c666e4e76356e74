"""Operations on 64-bit words that Numba does not offer. LLVM picks the instructions that the host has."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .jit import inline

# Numba makes a float of a signed and an unsigned 64-bit integer, so unsigned arithmetic needs unsigned constants.
ZERO = np.uint64(0)
ONE = np.uint64(1)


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
def _load_unaligned(context: Any, data: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.gep(context.make_array(data)(context, builder, args[0]).data, [args[1]])
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, types.int64), generate


@inline
def signed(word: Any) -> Any:
    return np.int64(word)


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
def load_word(data: np.ndarray, position: int) -> np.uint64:
    """The eight bytes of `data` from `position` as one little-endian word, with zeros past the end."""
    if position + 8 <= len(data):
        return _load_unaligned(data, position)
    word = ZERO
    for place in range(len(data) - position):
        word |= np.uint64(data[position + place]) << np.uint64(8 * place)
    return word


@inline
def mix(word: int) -> np.uint64:
    """A hash that is the same in every process. Its high bits are the good ones."""
    value = np.uint64(word)
    return (value ^ (value >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
