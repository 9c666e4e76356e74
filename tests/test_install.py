"""The wheel, away from the checkout."""

import configparser
import json
import os
import subprocess
import sys
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder

from armine_stream.runtime.budget import MIB
from tests import oracle
from tests.support import PAPER, ROOT
from tests.system import PATIENCE


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the wheel unpacked in it, which is all that installing a pure one comes to."""
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path_factory.mktemp("dist")), versions=["standard"])
    site = tmp_path_factory.mktemp("site")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    return site


def package_files(root):
    files = (path for path in (root / "armine_stream").rglob("*") if path.is_file())
    return {path.relative_to(root).as_posix() for path in files if "__pycache__" not in path.parts}


def test_the_wheel_holds_the_whole_package_and_nothing_else(site):
    assert package_files(site) == package_files(ROOT) >= {"armine_stream/results/page/page.html"}
    assert [name for name in os.listdir(site) if not name.endswith(".dist-info")] == ["armine_stream"]


def test_a_first_run_with_no_writable_cache_folder_compiles_inside_the_cap(site, tmp_path):
    # Permissions do not bind root, but nobody can make a folder where a file is.
    for module in site.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    (blocked := tmp_path / "home").touch()
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"PYTHONPATH": str(site), "HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    entry_points = configparser.ConfigParser()
    entry_points.read(site.glob("*.dist-info/entry_points.txt"))
    module, function = entry_points["console_scripts"]["armine-stream"].split(":")
    script = f"import {module} as cli; assert cli.__file__.startswith({str(site)!r}); cli.{function}()"
    words = [
        "mine",
        ROOT / "data/paper.dat",
        "--minsup",
        "30%",
        "--memory",
        "384M",
        "-o",
        "out.html",
        "--stats",
        "stats",
    ]
    done = subprocess.run(
        [sys.executable, "-c", script, *words],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0 and "Compiling" in done.stderr, done.stderr
    stats = json.loads((tmp_path / "stats").read_text())
    assert stats["rows"] == len(oracle.itemsets(PAPER, 3)) and stats["peak_rss_bytes"] < 384 * MIB
    assert "</html>" in (tmp_path / "out.html").read_text(encoding="utf-8")
    assert not list(site.rglob("*.kernel"))
