"""Compiling every kernel ahead of its use, from the list of their signatures that the tests keep up to date."""

import functools
import json
import pkgutil
import re
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
lazy import compileall

import numba
from numba.core import types

from ..errors import ArmineError
from . import kernel_cache
from .kernel_cache import PACKAGE

SIGNATURES = Path(__file__).with_name("signatures.jsonl")  # each line is a kernel's path, then its arguments' types


def compile_all(showing: Callable[[Callable[[], int], int], AbstractContextManager[None]]) -> Path:
    """The folder of the cache, once that is full. `showing(done, total)` is a context that may show the progress."""
    names, lines = list[str](), SIGNATURES.read_text().splitlines()
    with showing(lambda: len(names), len(lines)):
        for path, *arguments in map(json.loads, lines):
            kernel, signature = pkgutil.resolve_name(path), tuple(map(_type_of, arguments))
            kernel.compile(signature)
            names.append(kernel._cache.file_name(signature))
    compileall.compile_dir(PACKAGE, quiet=2)  # where Python is told to keep no bytecode, each start would redo it
    if not (folder := kernel_cache.write(_marker(), "\n".join(names).encode())):
        raise ArmineError("no folder for compiled kernels can be written; name one in NUMBA_CACHE_DIR")
    return folder


def cache_is_full() -> bool:
    """Whether `compile_all` has run for this code on this kind of machine, and its files are still there."""
    names = kernel_cache.read(_marker()).decode(errors="replace").split()
    present = {file.name for folder in kernel_cache.folders() for file in folder.glob("*.kernel")}
    return bool(names) and present.issuperset(names)


@functools.cache
def _marker() -> str:
    """The name of the file that lists a full cache."""
    sources = [file.read_bytes() for file in [*sorted(PACKAGE.rglob("*.py")), SIGNATURES]]
    return f"{kernel_cache.digest(kernel_cache.machine(), zlib.crc32(b''.join(sources)))}.full"


def _type_of(described: Any) -> Any:
    """The type that `kernel_cache.describe` gave this for."""
    if isinstance(described, list):
        return types.BaseTuple.from_types([_type_of(each) for each in described])
    if isinstance(described, dict):
        ((path, fields),) = described.items()
        kind = pkgutil.resolve_name(path)
        if fields is None:
            return numba.typeof(next(iter(kind)))
        return types.BaseTuple.from_types([_type_of(each) for each in fields.values()], kind)
    if array := re.fullmatch(r"(\w+)\[(\d)(\w)\]( readonly)?", described):
        return types.Array(_type_of(array[1]), int(array[2]), array[3], readonly=bool(array[4]))
    return types.boolean if described == "bool" else getattr(types, described)
