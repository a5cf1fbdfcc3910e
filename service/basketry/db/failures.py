"""Turns DuckDB's exceptions into errors that point into the user's own text."""

import json
import re
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import duckdb

from basketry.errors import Error, Interrupted, Invalidated, InvalidValue, RowError
from basketry.sqltext import Sql

# By DuckDB's name for the kind of error, or for its subtype.
_SQLSTATES = {
    "Parser": "42601",
    "Syntax": "42601",
    "Binder": "42000",
    "COLUMN_NOT_FOUND": "42703",
    "NO_MATCHING_FUNCTION": "42883",
    "Catalog": "42704",
    "Table": "42P01",
    "Conversion": "22018",
    "Out of Range": "22003",
    "Invalid Input": "22023",
    "Constraint": "23000",
    "TransactionContext": "25000",
    "Permission": "42501",
    "Not implemented": "0A000",
    "Out of Memory": "53200",
    "IO": "58030",
}
# Clients act on these, so they are told apart by DuckDB's words.
_FINER_SQLSTATES = {
    "40001": r"TransactionContext: .*[Cc]onflict",
    "25006": r"(TransactionContext|Invalid Input): .*read-only mode",
    "23505": r"(Constraint|TransactionContext): .*[Dd]uplicate key",
    "23502": r"Constraint: NOT NULL",
    "23503": r"Constraint: Violates foreign key",
    "23514": r"Constraint: CHECK",
    "22012": r"Invalid Input: (decimal_division: d|D)ivision by zero",
    "21000": r"Invalid Input: More than one row returned",
    "42P01": r"Catalog: Table with name .* does not exist",
    "42703": r"Binder: Referenced column .* not found",
    "42P07": r"Catalog: (Table|View) with name .* already exists",
    "42883": r"Catalog: \w+ Function with name .* does not exist",
}
_BEFORE_ANY_ROW = ("0A", "25000", "25006", "40001", "42", "53")  # or of no row in particular
_RAISED = re.compile(r"(?s)Could not convert string 'SQLSTATE (\w{5}): (.*)' to BOOL")  # by a rule
_LOCKED = re.compile(r'Could not set lock on file "(.*?)": Conflicting lock .*?(\(PID \d+\))')
_MESSAGE = re.compile(r"(?:([\w ]+) Error: )?(.*?)(?:\n\nLINE \d+: .*)?", re.DOTALL)


@contextmanager
def reported(sql: Sql = Sql()) -> Iterator[None]:
    """Raise whatever DuckDB raises for `sql` as a `basketry.Error`."""
    try:
        sql.text.encode()
    except UnicodeEncodeError as error:
        message = "The SQL holds bytes that are not UTF-8 text."
        raise InvalidValue(message, at=sql.locate(error.start), sqlstate="22021") from None
    try:
        yield
    except (duckdb.Error, OSError, RuntimeError) as error:
        if getattr(error, "errno", None):  # the system's; a failed stream's OSError has no number
            raise
        if str(error) == "Query interrupted":  # how DuckDB passes Ctrl-C on
            raise KeyboardInterrupt from None
        raise _translate(str(error), sql) from None


def _translate(text: str, sql: Sql) -> Error:
    match = _MESSAGE.fullmatch(text)
    assert match is not None  # every part is optional
    kind, message = match.groups()
    if kind == "INTERRUPT":
        return Interrupted()
    if kind == "FATAL":
        return _invalidated(message)
    try:
        details = dict(json.loads(message))
    except ValueError, TypeError:
        details = {}  # some errors stay plain text even under errors_as_json
    message = str(details.get("exception_message", message))
    location = None
    if "position" in details:
        before = sql.text.encode()[: int(details["position"])]
        location = sql.locate(len(before.decode(errors="ignore")))
    names = (details.get("error_subtype"), details.get("type"), kind)
    sqlstate = next((_SQLSTATES[name] for name in names if name in _SQLSTATES), "XX000")
    finer = (
        code for code, words in _FINER_SQLSTATES.items() if re.match(words, f"{kind}: {message}")
    )
    sqlstate = next(finer, sqlstate)
    if raised := _RAISED.match(message):
        return RowError(raised[2], sqlstate=raised[1])
    if locked := _LOCKED.match(message):
        return Error(
            f"{locked[1]} is locked by another process {locked[2]}; if that is basketry serve, "
            "give its postgresql:// URL in place of the file.",
            sqlstate="55006",
        )
    message = message.replace("syntax error", "Syntax error", message.startswith("syntax error"))
    is_of_rows = not sqlstate.startswith(_BEFORE_ANY_ROW)
    return (RowError if is_of_rows else Error)(message, at=location, sqlstate=sqlstate)


def _invalidated(message: str) -> Invalidated:
    cause = re.split(r"\n|\\n", re.split(r'Original error: \\?"', message)[-1])[0]
    return Invalidated(
        f"DuckDB has shut the database down after a fatal error: {cause}",
        hint="Close every connection to it, and connect again. A file keeps all that was "
        "committed; TEMP tables and a database in memory are lost.",
    )


@contextmanager
def on_ctrl_c(interrupt: Callable[[], None]) -> Iterator[None]:
    """At Ctrl-C DuckDB waits for its threads, which may run for hours unless interrupted too."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def handle(*_: object) -> None:
        interrupt()
        raise KeyboardInterrupt

    try:
        signal.signal(signal.SIGINT, handle)
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
