"""The measuring tools keep up with the package."""

import importlib

import pytest

from tests.support import ROOT
from tools import paper


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("tools/[a-z]*.py")))
def test_a_tool_can_be_imported(name):
    assert importlib.import_module(f"tools.{name}").__doc__


def test_both_miners_of_the_papers_tables_agree():
    path = ROOT / "data/paper.dat"
    assert paper.run_armine("auto", path, 3)[0] == paper.run_apriori(path, 3)[0] != {}
