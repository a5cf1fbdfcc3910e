"""Shows what a connection is doing, on a terminal, once it has taken half a second."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

from basketry.cli.terminal import printable
lazy from basketry.connection import Connection

_PATIENCE_SECONDS, _REFRESH_SECONDS = 0.5, 0.1


@contextmanager
def progress_bar(connection: Connection) -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(connection, done), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _watch(connection: Connection, done: threading.Event) -> None:
    if done.wait(_PATIENCE_SECONDS):
        return
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    options = {"transient": True, "auto_refresh": False, "redirect_stdout": False}
    with Progress(*columns, console=Console(stderr=True), **options) as bar:  # type: ignore[arg-type]
        number = bar.add_task("")
        task = bar.tasks[0]
        task.start_time = bar.get_time() - _PATIENCE_SECONDS
        while not done.is_set():
            phase, fraction = connection.progress()
            task.total = None if fraction is None else 1.001  # at its total, a task's clock stops
            bar.update(number, description=printable(phase), completed=fraction or 0, refresh=True)
            done.wait(_REFRESH_SECONDS)
