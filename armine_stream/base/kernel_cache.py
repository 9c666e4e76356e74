"""Compiled kernels on disk. A file is named by all that its code depends on, and by no path or time.

Numba's own cache would miss a change to a callee or a constant in another file, and cannot be read-only.
"""

import contextlib
import functools
import hashlib
import json
import os
import pickle
import sys
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import serialize, types
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.misc.appdirs import user_cache_dir

PACKAGE = Path(__file__).parent.parent


class KernelCache(NullCache):
    """One kernel's machine code for each signature, as Numba's dispatcher asks for it."""

    def __init__(self, function: FunctionType) -> None:
        self._function = function

    def file_name(self, signature: tuple) -> str:
        described = json.dumps([describe(each) for each in signature])
        return f"{self._function.__name__}.{digest(machine(), _digest_of(self._function), described)}.kernel"

    def load_overload(self, signature: tuple, context: Any) -> Any:
        """The cached kernel, or None. The compiler is not set up for this, which would take a fifth of a small run."""
        with contextlib.suppress(EOFError, pickle.UnpicklingError):  # a crash may have cut the file short
            return CompileResult._rebuild(context, *pickle.loads(read(self.file_name(signature))))
        return None

    def save_overload(self, signature: tuple, compiled: Any) -> None:
        write(self.file_name(signature), serialize.dumps(compiled._reduce()))


def folders() -> list[Path]:
    """Where kernels are looked for. They are saved in the first that can be written."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "armine-stream")]
    return [PACKAGE / "__pycache__" / "kernels", Path(user_cache_dir("armine-stream", False))]


def read(name: str) -> bytes:
    """The content of a file of the cache; none if it is not there."""
    for folder in folders():
        with contextlib.suppress(OSError):
            return (folder / name).read_bytes()
    return b""


def write(name: str, content: bytes) -> Path | None:
    """The folder that now holds this file, whole; None if no folder takes it."""
    for folder in folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            partial = folder / f"{os.urandom(8).hex()}.part"
            partial.write_bytes(content)
            partial.replace(folder / name)
            return folder
    return None


def describe(kind: Any) -> Any:
    """One of Numba's types as JSON's."""
    if isinstance(kind, types.Array):
        return f"{kind.dtype}[{kind.ndim}{kind.layout}]{'' if kind.mutable else ' readonly'}"
    if isinstance(kind, types.BaseNamedTuple):
        return {_path_of(kind.instance_class): dict(zip(kind.fields, map(describe, kind.types), strict=True))}
    if isinstance(kind, types.BaseTuple):
        return [describe(each) for each in kind.types]
    return {_path_of(kind.instance_class): None} if isinstance(kind, types.EnumMember) else str(kind)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@functools.cache
def machine() -> str:
    """A digest of what every kernel depends on: the processor, the compiler and its options."""
    processor = cpu_target.target_context.codegen().magic_tuple()
    options = bool(numba.config.BOUNDSCHECK), (PACKAGE / "base/jit.py").read_bytes()
    return digest(processor, sys.version, numba.__version__, np.__version__, options)


def _path_of(kind: type | FunctionType) -> str:
    return f"{kind.__module__}.{kind.__name__}"


@functools.cache
def _digest_of(function: FunctionType) -> str:
    """A digest of a function's code, and of the functions and constants that it names."""
    codes = list(_nested(function.__code__))
    own = [(code.co_code, code.co_names, [c for c in code.co_consts if not isinstance(c, CodeType)]) for code in codes]
    names = [name for code in codes for name in code.co_names if name in function.__globals__]
    return digest(_path_of(function), own, [_meaning(function.__globals__[name]) for name in names])


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        yield from _nested(constant) if isinstance(constant, CodeType) else ()


def _meaning(value: Any) -> object:
    """What compiled code takes from a global, in a form that is the same in every process."""
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, type):
        return [*value.__members__.items()] if issubclass(value, Enum) else getattr(value, "_fields", value.__name__)
    if callable(value):
        return _digest_of(getattr(value, "__wrapped__", value)), getattr(value, "targetoptions", None)
    return (value.dtype, value.shape, value.tobytes()) if isinstance(value, np.ndarray) else value
