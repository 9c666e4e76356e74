"""How kernels are compiled: without the GIL, without allocation, and cached on disk where that is possible.

Only this module, `kernel_cache.py`, `compiling.py`, `bits.py` and `views.py` use Numba's private parts.
`tests/base/test_private_parts.py` says what each is relied on for.
"""

import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event
from numba.extending import register_jitable

from .kernel_cache import KernelCache

# Without Numba's runtime a kernel cannot allocate, so every buffer is one that the budget has seen, and passing
# arrays between kernels costs no reference counting.
_OPTIONS = {"nogil": True, "_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}


def kernel(function: Any) -> Any:
    """The compiled form of a function that Python calls."""
    compiled = numba.njit(**_OPTIONS)(function)
    compiled._cache = KernelCache(function)
    return compiled


def inner(function: Callable[..., Any]) -> Any:
    """The compiled form of a function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """As `inner`, for a few lines that belong inside their caller's loop."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def also_in_kernels[Function: Callable[..., Any]](function: Function) -> Function:
    """A Python function that kernels can call too."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        if not _CompileNotice.said:
            _CompileNotice.said = True
            print("\rCompiling for this processor; later runs reuse the result.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


def announce_compiling() -> Any:
    """A context in which the first compilation of this process is announced on standard error."""
    return event.install_listener("numba:compile", _CompileNotice())
