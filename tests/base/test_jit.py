"""The cache of compiled kernels."""

import os
import subprocess
import sys

import pytest

PROGRAM = "import numpy as np; from armine_stream.base.lists import group; print(group(np.array([1, 0]), 2).codes)"


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_an_empty_cache_file_is_compiled_again(tmp_path, ending):
    def run():
        settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.run([sys.executable, "-c", PROGRAM], env=settings, capture_output=True, check=True).stdout

    first = run()
    (cached,) = tmp_path.rglob(f"*.{ending}")
    cached.write_bytes(b"")
    assert run() == first == b"[1 0]\n" and cached.stat().st_size
