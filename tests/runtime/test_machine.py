"""The limits of the process's own control group, as Slurm and systemd set them."""

import subprocess
import sys

import pytest

from armine_stream.runtime import machine

VERSION_2 = {"slurm/job/memory.max": 1 << 29, "slurm/job/step/memory.max": "max", "slurm/cpu.max": "100000 100000"}
VERSION_1 = {
    "memory/job/memory.limit_in_bytes": 1 << 29,
    "cpu/job/cpu.cfs_quota_us": 50,
    "cpu/job/cpu.cfs_period_us": 99,
}


@pytest.mark.parametrize(
    ("own", "files"), [("0::/slurm/job/step", VERSION_2), ("4:memory:/job\n3:cpu,cpuacct:/job", VERSION_1)]
)
def test_a_limit_on_any_group_above_binds(tmp_path, monkeypatch, own, files):
    for name, content in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    assert (machine.usable_memory(), machine.usable_cores()) == (1 << 29, 1)


def test_library_pages_are_shed_and_come_back_when_they_are_used():
    script = (
        "from armine_stream import mine\n"
        "from armine_stream.runtime import machine\n"
        "machine._USUAL_FILE_BYTES, before = 0, machine._status_bytes('RssFile')\n"
        "machine.shed_library_pages()\n"
        "assert machine._status_bytes('RssFile') < before - (20 << 20)\n"
        "assert len(mine([[1, 2]], mincount=1)) == 3"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
