"""The examples in the README and the docs work, their links lead somewhere, and no option is left out."""

import os
import re
import shlex
import shutil
import subprocess

import click
import pytest

from armine_stream.cli.commands import commands
from tests.support import ROOT
from tests.system import COMMAND, PATIENCE, forked

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_BLOCK = re.compile(r"(<!-- not run -->\s*)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_OURS = re.compile(r"^\$ ((?:.*\| *)?armine-stream\b.*)", re.MULTILINE)


def examples(text):
    """(language, code) in the page's order: each Python block, and each console line that runs or feeds our command."""
    for skipped, language, code in _BLOCK.findall(text):
        if language == "python" and not skipped:
            yield language, code
        elif language == "console" and not skipped:
            yield from ((language, line) for line in _OURS.findall(re.sub(r"\\\n>?", "", code)))


def test_examples_are_told_from_the_rest_of_a_page():
    page = (
        "```console\n$ pip install .\n$ armine-stream a \\\n b\nits output\n$ cat x | armine-stream c\n```\n"
        "<!-- not run -->\n\n```console\n$ armine-stream d\n```\n```\n$ armine-stream e\n```\n```python\nf()\n```\n"
    )
    wanted = [("console", "armine-stream a  b"), ("console", "cat x | armine-stream c"), ("python", "f()\n")]
    assert list(examples(page)) == wanted


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples(page.read_text()))], ids=lambda page: page.name
)
def test_the_examples_of_a_page_run_in_their_order(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    (script := tmp_path / "bin/armine-stream").parent.mkdir()
    script.write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    script.chmod(0o700)
    monkeypatch.setenv("PATH", str(script.parent), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code in examples(page.read_text()):
        assert not re.search(r"://|scheduler|Cluster|\w+FileSystem", code.replace("LocalFileSystem", "")), (
            f"this may reach another machine, so put <!-- not run --> before its block:\n{code}"
        )
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif not re.search(r"[|<>*$#]", re.sub(r"'[^']*'|\"[^\"$]*\"", "", code)):  # it needs no shell
            forked(*shlex.split(code)[1:])
        else:
            shell = ["bash", "-o", "pipefail", "-c", code]
            done = subprocess.run(shell, stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE)
            assert done.returncode == 0, f"$ {code}\n{done.stderr.decode()}"


def test_the_reference_has_every_command_and_one_row_for_each_option():
    text = (ROOT / "docs/options.md").read_text()
    assert sorted(re.findall(r"^\| `armine-stream (\w+)", text, re.MULTILINE)) == sorted(commands.commands)
    flags = {
        each.opts[-1]
        for command in commands.commands.values()
        for each in command.params
        if isinstance(each, click.Option)
    }
    assert sorted(re.findall(r"^\| `(--[\w-]+)", text, re.MULTILINE)) == sorted(flags)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\(([^:#)]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / name if name else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert target.exists(), name
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
