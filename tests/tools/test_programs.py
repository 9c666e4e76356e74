"""The benchmark's rivals that are programs of their own."""

from pathlib import Path

import click
import pytest

import armine_stream as arm
from tests.support import random_baskets
from tools.answers import digest
from tools.programs import command_of, named_programs


def test_a_command_is_filled_in():
    programs = named_programs(('bin/miner -s-{mincount} "-v (%a)" {input} {output}',))
    command = command_of(programs["miner"], Path("my data.dat"), 30, Path("out.txt"))
    assert command == ["bin/miner", "-s-30", "-v (%a)", "my data.dat", "out.txt"]
    with pytest.raises(click.BadParameter, match=r"lacks \{output\}"):
        named_programs(("miner {input} {mincount}",))


def test_text_has_the_digest_of_the_same_rows_as_parquet(tmp_path):
    result = arm.mine(random_baskets(0, 50, 6, 0.5), mincount=3)
    result.write(tmp_path / "out.parquet")
    result.write(tmp_path / "out.txt", "fimi")
    assert digest(tmp_path / "out.txt", 50) == digest(tmp_path / "out.parquet", 50)
    assert digest(tmp_path / "out.txt", 50).rows == len(result)
