"""Runs the examples in the README and docs/, a page at a time, on the sample shop.

A `text` block right after an `sql` block is its printed output.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from basketry.cli.dot_commands import COMMANDS
from basketry.cli.help_text import MINE_HELP
from tests.command_line.test_commands import formatted
from tests.support.helpers import require

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)
CHECKOUT = ("Makefile", "pyproject.toml", "benchmarks", "docs", "sample_db", "tests")
PAGES = [
    page
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
    if BLOCK.search(page.read_text("utf-8"))
]


def make(lines):
    """In a copy of the checkout, with the packages at hand. Those that run the tests are in CI."""
    for name in CHECKOUT:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, name)
    Path(".venv").mkdir()
    for extra in ("core", "bench"):
        Path(f".venv/with-{extra}").touch()
    in_ci = (ROOT / ".ci" / "run").read_text().splitlines()
    for words in (shlex.split(line, comments=True) for line in lines):
        if words[1].startswith("bench"):
            require(find_spec("rusket"), "The extra [bench]")
        if " ".join(words) not in in_ci:
            subprocess.run([*words, f"BIN={Path(sys.executable).parent}"], check=True)


def test_the_architecture_names_real_files():
    paths = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    homes = (ROOT, ROOT / "service/basketry")
    assert len(paths) > 50
    assert [path for path in paths if not any((home / path).exists() for home in homes)] == []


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
        elif code.startswith("make "):
            make(code.splitlines())
        elif language == "sh":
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
