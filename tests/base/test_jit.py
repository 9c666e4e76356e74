"""The cache of compiled kernels."""

import os
import shutil
import subprocess
import sys

import pytest

from armine_stream.base import compiling, kernel_cache

CALLEE = "from armine_stream.base.jit import {0}\nSTEP = {2}\n@{0}\ndef answer():\n    return {1}\n"
CALLER = """
from armine_stream.base.jit import kernel
from callee import STEP, answer
@kernel
def call():
    return answer() + STEP
print(call(), sum(call.stats.cache_hits.values()))
"""


def run(folder):
    """The kernel's value, and whether it came from the cache."""
    settings = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.check_output([sys.executable, folder / "caller.py"], env=settings, text=True).split()


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiled")
    (folder / "caller.py").write_text(CALLER)
    (folder / "callee.py").write_text(CALLEE.format("inline", 1, 10))
    assert run(folder) == ["11", "0"]
    return folder


@pytest.fixture
def program(compiled, tmp_path):
    return shutil.copytree(compiled, tmp_path / "program")


@pytest.mark.parametrize("decorator", ["inline", "also_in_kernels"])
def test_a_kernel_is_compiled_again_when_a_callee_or_a_constant_changes(program, decorator):
    for answer, step in ((2, 10), (3, 10), (3, 20)):
        (program / "callee.py").write_text(CALLEE.format(decorator, answer, step))
        assert run(program) == [str(answer + step), "0"]


def test_the_cache_survives_being_copied_without_its_times(program, tmp_path):
    moved = shutil.copytree(program, tmp_path / "image", copy_function=shutil.copyfile)
    for file in moved.rglob("*"):
        os.utime(file, (0, 0))
    assert run(moved) == ["11", "1"]


@pytest.mark.parametrize("kept", [0, 100])
def test_a_file_that_was_cut_short_is_compiled_again(program, kept):
    (cached,) = program.rglob("*.kernel")
    cached.write_bytes(cached.read_bytes()[:kept])
    assert (run(program), run(program)) == (["11", "0"], ["11", "1"])


def test_the_cache_is_full_only_while_it_has_every_kernel(tmp_path, monkeypatch):
    (full,) = [folder for folder in kernel_cache.folders() if (folder / compiling._marker()).exists()][:1]
    copy = shutil.copytree(full, tmp_path / "copy")
    monkeypatch.setattr(kernel_cache, "folders", lambda: [copy])
    assert compiling.cache_is_full()
    (copy / (copy / compiling._marker()).read_text().split()[0]).unlink()
    assert not compiling.cache_is_full()
