"""Runs the examples in the README and docs/, a page at a time, on the sample shop.

A `text` block right after an `sql` block is its printed output.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from basketry.cli.dot_commands import COMMANDS
from basketry.cli.help_text import MINE_HELP
from tests.test_cli import formatted

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)
SETS_UP = ("make ", "pip ", "git ")  # .ci/run does these
PAGES = [
    page
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {}
    for language, code, output in BLOCK.findall(page.read_text("utf-8")):
        assert language in ("sql", "python", "sh", "text")
        if language == "sql":
            result = shop.sql(code)
            assert not output or formatted(result, "table") == output
        elif language == "python":
            exec(code, names)
        elif language == "sh" and not code.startswith(SETS_UP):
            printed = subprocess.check_output(["bash", "-euc", code], text=True)
            assert not output or printed == output


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_shell_s_help(shop):
    assert len(shop.sql(MINE_HELP.partition("--sample:")[2])) > 0
    page = (ROOT / "docs" / "command-line.md").read_text("utf-8")
    assert [name for name in COMMANDS if f"`{name}" not in page] == []
