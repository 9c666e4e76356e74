"""How kernels are compiled: without the GIL, without allocation, and cached on disk where that is possible.

This module and `views.py` are the only ones that use Numba's private parts. `tests/base/test_private_parts.py`
says what each is relied on for.
"""

import contextlib
import os
import pickle
import sys
import zlib
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime a kernel cannot allocate, so every buffer is one that the budget has seen, and passing
# arrays between kernels costs no reference counting.
_OPTIONS = {"nogil": True, "_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
_ALSO_IN_KERNELS: set[Callable[..., Any]] = set()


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
    """The compiled form of a function that Python calls."""
    function.__qualname__ += f"_{_callee_stamp(function):08x}"
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in every process instead
        compiled._cache = _Cache(function)
    return compiled


def inner(function: Callable[..., Any]) -> Any:
    """The compiled form of a function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """As `inner`, for a few lines that belong inside their caller's loop."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def also_in_kernels(function: Function) -> Function:
    """A Python function that kernels can call too."""
    _ALSO_IN_KERNELS.add(function)
    return register_jitable(forceinline=True, **_OPTIONS)(function)


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        if not _CompileNotice.said:
            _CompileNotice.said = True
            print("\rCompiling for this processor; later runs reuse the result.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


def _source_of(value: Any) -> Any:
    """The Python function behind something that a kernel can call; None for any other value."""
    if isinstance(value, Dispatcher | _Intrinsic):
        return vars(value)["__wrapped__"]
    return value if isinstance(value, FunctionType) and value in _ALSO_IN_KERNELS else None


def announce_compiling() -> Any:
    """A context in which the first compilation of this process is announced on standard error."""
    return event.install_listener("numba:compile", _CompileNotice())


def _callee_stamp(function: Callable[..., Any]) -> int:
    """A digest of the other files whose compiled code `function` can reach.

    Numba notices changes to a kernel's own file only. The digest goes into the cache's file name, so that a kernel
    is compiled again when a callee changes.
    """
    files: set[str] = set()
    pending = [function]
    while pending:
        for value in pending.pop().__globals__.values():
            callee = _source_of(value)
            if callee and callee.__code__.co_filename not in files:
                files.add(callee.__code__.co_filename)
                pending.append(callee)
    files.discard(function.__code__.co_filename)
    return zlib.crc32(repr([os.stat(name).st_mtime_ns for name in sorted(files)]).encode())
