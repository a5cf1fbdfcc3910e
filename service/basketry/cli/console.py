"""Runs scripts of SQL and dot commands, and sends each result where it should go."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from basketry.cli.export import export
from basketry.cli.formats import write_result
from basketry.cli.progress_bar import progress_bar
from basketry.cli.terminal import say
from basketry.connection import Connection
from basketry.language.script import is_complete
from basketry.result import Result
lazy from basketry.cli.screen import show_table  # scripts need no rich

_COMMAND_LINE = re.compile(r"^[ \t]*[.\\][a-zA-Z?].*", re.MULTILINE)


@dataclass
class Console:
    connection: Connection
    run_command: Callable[[Console, str], None]
    mode: str = "table"
    shows_time: bool = False
    output: Path | None = None  # takes the next result
    holds_last: bool = False  # each result is shown only once there is a later one
    held: Result | None = None
    held_mode: str = "table"
    last: Result | None = None
    reading: tuple[Path, ...] = ()  # the scripts that are being read

    def run(self, text: str) -> None:
        for part, is_command in _parts(text):
            if is_command:
                self.run_command(self, part)
            else:
                self._run_sql(part)

    def deliver(self, result: Result, seconds: float | None = None) -> None:
        if result.columns and self.output:
            path, self.output = self.output, None
            self.save(result, path)
        elif result.columns and self.holds_last:
            self.release()
            self.held, self.held_mode = result, self.mode
        else:
            self._show(result, self.mode, seconds)

    def release(self) -> None:
        """Show the held result, as it will not be the last."""
        if self.held is not None:
            result, self.held = self.held, None
            self._show(result, self.held_mode, None)

    def _show(self, result: Result, mode: str, seconds: float | None) -> None:
        timing = f"{seconds:.3f} s" if self.shows_time and seconds is not None else ""
        if mode == "table" and sys.stdout.isatty() and result.columns and not result.is_plan:
            show_table(result, timing)
            return
        if result.columns:
            sys.stdout.flush()
            write_result(result, mode, sys.stdout.buffer)
        if timing:
            say(f"Done in {timing}")

    def save(self, result: Result, path: Path) -> None:
        export(result, path)
        if sys.stderr.isatty():
            say(f"Wrote {len(result):,} rows to {path}.")

    def _run_sql(self, script: str) -> None:
        results = self.connection.stream(script)
        while True:
            start = time.perf_counter()
            with progress_bar(self.connection):
                result = next(results, None)
            if result is None:
                return
            seconds = time.perf_counter() - start
            for notice in result.notices:
                say(f"Notice: {notice}")
            self.last = result if result.columns else self.last
            self.deliver(result, seconds)


def _parts(text: str) -> Iterator[tuple[str, bool]]:
    """A command is a line that starts with a dot or backslash, between statements."""
    done = 0

    def script(end: int) -> str:
        """With empty lines for those before it, so that errors keep their line numbers."""
        return "\n" * text.count("\n", 0, done) + text[done:end]

    for line in _COMMAND_LINE.finditer(text):
        if is_complete(text[done : line.start()]):
            yield script(line.start()), False
            yield line[0].strip(), True
            done = line.end()
    yield script(len(text)), False
