"""Every kernel is compiled before the tests, which must then need no signature that `compile` does not know."""

import gc
import json
import os
import subprocess
import sys

import filelock
import pytest
from numba.core.dispatcher import Dispatcher

from armine_stream.base import kernel_cache
from armine_stream.base.compiling import SIGNATURES


def pytest_sessionstart(session):
    if not hasattr(session.config, "workerinput") and not os.environ.get("NUMBA_BOUNDSCHECK"):
        subprocess.run([sys.executable, "-m", "armine_stream", "compile", "--quiet"], check=False)


@pytest.fixture(scope="session", autouse=True)
def every_signature_is_listed(tmp_path_factory):
    yield
    kernels = [each for each in gc.get_objects() if type(each).__mro__.count(Dispatcher)]
    used = {
        json.dumps([f"{each.__module__}.{each.__name__}", *map(kernel_cache.describe, signature)])
        for each in kernels
        if isinstance(each._cache, kernel_cache.KernelCache) and each.__module__.startswith("armine_stream")
        for signature in each.signatures
    }
    used = {line for line in used if "Literal" not in line}  # those are called by other kernels
    with filelock.FileLock(tmp_path_factory.getbasetemp().parent / "signatures.lock"):
        listed = set(SIGNATURES.read_text().splitlines())
        if os.environ.get("ARMINE_LIST_SIGNATURES"):
            SIGNATURES.write_text("".join(line + "\n" for line in sorted(listed | used)))
        else:
            assert used <= listed, "run the tests again with ARMINE_LIST_SIGNATURES=1, to add these"
