"""The limits of the process's own control group, as Slurm and systemd set them."""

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
