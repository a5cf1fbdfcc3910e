"""The shell, through a real pseudo-terminal and a terminal emulator."""

import os
import time

import pexpect
import pyte
import pytest

from tests.python_api.test_connection import ENDLESS_SEARCH
from tests.support.helpers import command

MINE = "MINE ITEMSETS OF product PER order_id FROM sales"


class Terminal:
    def __init__(self, folder, *arguments):
        self.screen = pyte.Screen(80, 70)
        self._stream = pyte.Stream(self.screen)
        environment = os.environ | {
            "BASKETRY_HISTORY": str(folder / "history"),
            "TERM": "xterm",
            "PROMPT_TOOLKIT_NO_CPR": "1",
        }
        environment = {
            name: value for name, value in environment.items() if name not in ("COLUMNS", "LINES")
        }
        program, *words = command(*arguments)
        self.process = pexpect.spawn(
            program, words, env=environment, cwd=folder, dimensions=(70, 80), encoding="utf-8"
        )

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def wait_for(self, words, prompt=True):
        deadline = time.monotonic() + 60
        while not (words in self.text and (not prompt or self.text.endswith("basketry>"))):
            assert time.monotonic() < deadline, self.text
            try:
                self._stream.feed(self.process.read_nonblocking(1 << 16, 0.1))
            except pexpect.TIMEOUT:
                continue
        return self.text

    def enter(self, text, words):
        self.screen.reset()
        self.process.send(text.replace("\n", "\r") + "\r")
        return self.wait_for(words)


@pytest.fixture
def shell(tmp_path):
    terminal = Terminal(tmp_path, "--sample")
    terminal.wait_for(".help")
    yield terminal
    terminal.process.close(force=True)


def test_a_statement_over_several_lines(shell):
    text = shell.enter(
        f"{MINE}\nHAVING size = 2 AND ';' <> ''\nORDER BY support DESC LIMIT 2;", "2 rows; "
    )
    assert "bananas, milk     2       1841   0.0921" in text
    text = shell.enter("SELECT 1,\n nope;", "Error")
    assert "LINE 2:  nope;\n         ^" in text


def test_a_large_result_shows_its_ends(shell):
    text = shell.enter("SELECT range, repeat('word ', 30) AS a, 1e-9 AS b FROM range(1) ;", "1 row")
    assert "1.00e-09" in text
    text = shell.enter("FROM range(1000000);", "1,000,000 rows; the first and last 20 are shown")
    assert "    19\n     ⋮\n999980" in text


def test_ctrl_c_cancels_and_keeps_the_shell(shell):
    shell.process.send(" ".join(ENDLESS_SEARCH.split()) + ";\r")
    shell.wait_for("Mining ", prompt=False)
    shell.process.sendintr()
    shell.wait_for("Interrupted.")
    shell.process.send("SELECT 'unfinished")
    shell.process.sendintr()
    shell.enter("SELECT 6 * 7;", "42")


def test_data_stays_text(shell):
    text = shell.enter(
        "SELECT ['[bold]a[/bold]', chr(27) || '[2J', ':smile:', 'b,c'] AS \"[red]x\";", "1 row"
    )
    assert '[bold]a[/bold], \ufffd[2J, :smile:, "b,c"' in text
    assert "\n[red]x" in text


def test_completion(shell):
    shell.enter(".timer off", "")
    shell.enter("SELECT 1;", "1 row")
    for keys, completed in [
        ("MINE ITEMS\t", "MINE ITEMSETS"),
        (" OF produ\t", "OF product"),
        (" PER order_i\t", "order_id"),
        (" FROM sa\t", "FROM sales"),
        (" HAVING suppo\t", "HAVING support"),
    ]:
        shell.process.send(keys)
        shell.wait_for(completed, prompt=False)
    shell.enter(" > 25%;", "milk")


def test_pasted_statements_and_commands(shell, tmp_path):
    (tmp_path / "b.csv").write_text("a,b\nb\nb,c,a\n")
    pasted = (
        f"CREATE VIEW v AS {MINE} HAVING support > 9%;\nCREATE MATERIALIZED VIEW m AS FROM v;\n\\dt"
    )
    text = shell.enter(f"\x1b[200~{pasted}\x1b[201~", "3 rows")
    assert "live view" in text
    assert "materialized view" in shell.enter(".views", "2 rows")
    assert "DECIMAL(6,2)" in shell.enter("\\d sales", "8 rows")
    assert "Loaded 3 rows into b" in shell.enter(".load b.csv", "Try")
    assert "unrecognized" in shell.enter(".load b.csv --nope", "Error")
    text = shell.enter(".profile sales product order_id", "floor")
    assert "20,000 baskets of 62 different items" in text
    shell.enter(text.splitlines()[-3].strip() + text.splitlines()[-2].strip(), " rows")
    assert "CONSEQUENTS" in shell.enter(".help mine", "Examples")
    shell.enter(".plot p.html", "Wrote")
    assert (tmp_path / "p.html").stat().st_size > 10**6


def test_history_lasts_and_keeps_no_password(shell, tmp_path):
    shell.enter("SELECT 'remember me';", "1 row")
    shell.enter("SELECT 'postgresql://me:hush@host';", "1 row")
    shell.process.sendeof()
    shell.process.expect(pexpect.EOF)
    assert "hush" not in (tmp_path / "history").read_text()
    again = Terminal(tmp_path)
    again.wait_for(".help")
    again.process.send("\x12remem")
    again.wait_for("SELECT 'remember me';", prompt=False)
    again.process.close(force=True)


def test_a_database_that_cannot_be_opened(tmp_path):
    terminal = Terminal(tmp_path, "missing/shop.duckdb")
    terminal.wait_for("Error:", prompt=False)
    terminal.process.expect(pexpect.EOF)
    terminal.process.close()
    assert terminal.process.exitstatus == 1


def test_a_cancelled_load_of_standard_input_keeps_the_shell(shell):
    shell.process.send(".load -\r")
    shell.wait_for("Reading standard input", prompt=False)
    shell.process.sendintr()
    shell.wait_for("Interrupted")
    assert "42" in shell.enter("SELECT 6 * 7 AS n;", "1 row")
