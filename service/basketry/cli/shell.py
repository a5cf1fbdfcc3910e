"""The interactive shell. The prompt comes first; the database opens behind it."""

import os
import re
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

import platformdirs
from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.filters import has_focus
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.patch_stdout import patch_stdout
lazy from prompt_toolkit.lexers import PygmentsLexer

import basketry
from basketry.cli.terminal import say
from basketry.cli.warm_up import warm_up
from basketry.errors import Error
lazy from basketry.cli.completion import MineLexer, SqlCompleter
lazy from basketry.cli.console import Console
lazy from basketry.cli.dot_commands import Quit
lazy from basketry.language.script import is_complete

_PROMPT, _CONTINUATION = "basketry> ", "      ... "
_BARE_COMMANDS = {"quit": ".quit", "exit": ".quit", "help": ".help"}
_SECRET = re.compile(r"://[^/\s]*:[^/\s]*@|password|\bsecret\b", re.IGNORECASE)


class _DiscreetHistory(FileHistory):
    def store_string(self, string: str) -> None:
        if not _SECRET.search(string):
            with suppress(OSError):
                super().store_string(string)


class Shell:
    def __init__(self, open_console: Callable[[], Console]) -> None:
        self._open_console = open_console
        self._console: Future[Console] = Future()
        self._opener = threading.Thread(target=self._open, daemon=True)
        keys = KeyBindings()
        keys.add("enter", filter=has_focus("DEFAULT_BUFFER"))(self._on_enter)
        self._prompt: PromptSession[str] = PromptSession(
            _PROMPT,
            multiline=True,
            prompt_continuation=_CONTINUATION,
            history=_history(),
            auto_suggest=AutoSuggestFromHistory(),
            complete_while_typing=False,
            key_bindings=keys,
            reserve_space_for_menu=6,
        )
        self._prompt.app.after_render += self._start_opening

    def run(self) -> None:
        print(
            f"Basketry {basketry.__version__}. Type .help for commands, or .help mine for examples."
        )
        while True:
            try:
                with patch_stdout():
                    text = self._prompt.prompt()
            except KeyboardInterrupt:
                continue
            except EOFError:
                text = ".quit"
            if not self._run(self._console.result(), text):
                return

    def _run(self, console: Console, text: str) -> bool:
        """False once the user quits."""
        try:
            console.run(_BARE_COMMANDS.get(text.strip("; \n"), text))
        except Error as error:
            say(f"Error: {error}")
        except KeyboardInterrupt:
            say("Interrupted.")
        except Quit:
            console.connection.close()
            return False
        return True

    def _on_enter(self, event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
            return
        *earlier, last = buffer.text.rstrip().split("\n")
        is_command = re.match(r"\s*([.\\][a-z?]|(quit|exit|help)$)", last)
        if (is_command and is_complete("\n".join(earlier))) or is_complete(buffer.text):
            buffer.validate_and_handle()
        else:
            buffer.insert_text("\n")

    def _start_opening(self, _: object) -> None:
        if self._opener.ident is None:
            self._opener.start()

    def _open(self) -> None:
        try:
            console = self._open_console()
        except Exception as error:
            self._console.set_exception(error)
            if loop := self._prompt.app.loop:
                loop.call_soon_threadsafe(
                    lambda: self._prompt.app.is_done or self._prompt.app.exit(result="")
                )
            return
        console.shows_time = True
        self._prompt.completer = SqlCompleter(console.connection)
        self._prompt.lexer = PygmentsLexer(MineLexer)
        self._console.set_result(console)
        warm_up()


def _history() -> History:
    path = Path(
        os.environ.get("BASKETRY_HISTORY")
        or platformdirs.user_state_path("basketry", appauthor=False) / "history"
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
    except OSError as error:
        print(f"The history will not be kept: {error}", file=sys.stderr)
        return InMemoryHistory()
    return _DiscreetHistory(path)
