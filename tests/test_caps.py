"""Every hard shape of input, in real processes under a small cap. `tools/caps.py` runs every command on larger ones."""

import pytest

from armine_stream.cli.commands import commands
from tools.caps import COMMANDS, cap_for, crossed, fault_of
from tools.hard_shapes import SHAPES

# `rules` meets every shape, since all commands read alike. These shapes weigh on what some others do with the baskets.
ALSO = {
    "long names": ["page", "workbook", "recommend"],
    "large result": ["page", "recount", "recommend"],
    "long keys": ["explain"],
    "giant basket": ["mine --top", "partners"],
    "many numbers": ["inspect", "explain"],
    "many groups": ["mine", "partners", "recount"],
}


def test_every_command_that_reads_baskets_is_crossed():
    assert {template.split()[0] for template in COMMANDS.values()} == set(commands.commands) - {"compile"}
    assert {"rules"}.union(*ALSO.values()) == set(COMMANDS)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_cap_holds_or_the_input_is_refused_in_time(shape, tmp_path):
    runs = crossed(shape, 1, "256M", tmp_path, ["rules", *ALSO.get(shape, [])])
    faults = {command: fault_of(run, cap_for(command, "256M")) for command, run in runs}
    assert faults and not any(faults.values()), faults


@pytest.mark.parametrize("shape", ["long windows", "large page", "large batch"])
def test_a_large_piece_is_read_under_a_cap_that_has_room_for_it(shape, tmp_path):
    _, run = next(crossed(shape, 1, "700M", tmp_path))
    assert run.status == "ok" and not fault_of(run, "700M")
