"""Importing the library quickly, in the command's own process."""

import gc
import importlib
import os
import sys
from types import ModuleType


class _WithoutOptionalImports:
    """Hides packages that Arrow, DuckDB and Numba import wherever they are installed, and do as well without."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in ("pandas", "scipy", "yaml", "cffi"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def load_library(clustered: bool) -> ModuleType:
    """The module of the pipelines, imported without what its dependencies would load or start for nothing."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator holds on to tens of megabytes that NumPy cannot reuse, and is no faster here.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if not clustered:  # Dask may really need them
        sys.meta_path.insert(0, _WithoutOptionalImports())
    else:  # it would log a traceback for each failure that we report in one line
        os.environ.setdefault("DASK_LOGGING__DISTRIBUTED", "critical")
    gc.disable()
    try:
        return importlib.import_module("armine_stream.pipelines")
    finally:
        gc.freeze()
        gc.enable()
