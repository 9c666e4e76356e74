"""How kernels are compiled: without the GIL, without allocation, and cached on disk where that is possible."""

import contextlib
import os
import pickle
import zlib
from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic

# Without Numba's runtime a kernel cannot allocate, so every buffer is one that the budget has seen, and passing
# arrays between kernels costs no reference counting.
_OPTIONS = {"nogil": True, "_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}


class _Cache(FunctionCache):
    """Loads machine code without first setting the compiler up, which would take a fifth of a small run."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The cached kernel, or None. A file that a crash or a full disk cut short is forgotten."""
        with self._guard_against_spurious_io_errors():
            try:
                return self._load_overload(signature, context)
            except (EOFError, pickle.UnpicklingError):
                self.flush()
        return None


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls."""
    function.__qualname__ += f"_{_callee_stamp(function):08x}"
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in every process instead
        compiled._cache = _Cache(function)
    return compiled


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """As `inner`, for a few lines that belong inside their caller's loop."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def _callee_stamp(function: Callable[..., Any]) -> int:
    """A digest of the other files whose compiled code `function` can reach.

    Numba notices changes to a kernel's own file only. The digest goes into the cache's file name, so that a kernel
    is compiled again when a callee changes.
    """
    files: set[str] = set()
    pending = [function]
    while pending:
        for value in pending.pop().__globals__.values():
            callee = vars(value)["__wrapped__"] if isinstance(value, Dispatcher | _Intrinsic) else None
            if callee and callee.__code__.co_filename not in files:
                files.add(callee.__code__.co_filename)
                pending.append(callee)
    files.discard(function.__code__.co_filename)
    return zlib.crc32(repr([os.stat(name).st_mtime_ns for name in sorted(files)]).encode())
