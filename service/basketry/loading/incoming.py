"""What every reader works with, and what it hands to the writer."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa
from duckdb.sqltypes import DuckDBPyType

from basketry.db.database import Database
from basketry.errors import Error
from basketry.loading.options import Options
from basketry.runtime.progress import Progress
from basketry.sqltext import Sql, quote_text

BAD_VALUE = "\x1f"  # parts the complaint, the column and the value, in an error raised from SQL

Locate = Callable[[str, str], str | None]  # where a column has a value, in the source


class BadInput(Error):
    sqlstate = "22P04"


@dataclass(frozen=True)
class Reading:
    options: Options
    scout: Database  # a private one: failed trials must not abort the user's transaction
    folder: Path  # for scratch files
    progress: Progress
    check_interrupt: Callable[[], None]
    share: Callable[[pa.Table], str]  # a name by which the scout and the writer can read it
    target_types: dict[str, str]  # by lower-case name, when appending
    notices: list[str] = field(default_factory=list)
    _numbers: count[int] = field(default_factory=count)

    def scratch_path(self) -> Path:
        return self.folder / str(next(self._numbers))

    def describe(self, select: str) -> dict[str, DuckDBPyType]:
        return dict(self.scout.describe(Sql(select), {}))

    def row(self, query: str) -> tuple[Any, ...]:
        return self.scout.row(Sql(query), {})


@dataclass(frozen=True)
class Incoming:
    """A query for the rows. For the layouts of baskets, it starts with `basket_id` and `items`."""

    select: str
    layout: str
    locate: Locate = lambda column, value: None
    first_totals: dict[str, int] = field(default_factory=dict)  # their lines, by the file's name


def complain(complaint: str, column: str, value: str) -> str:
    """SQL that fails the load over a value."""
    return f"error({quote_text(complaint + BAD_VALUE + column + BAD_VALUE)} || {value}::VARCHAR)"


def located(error: Error, locate: Locate) -> Error:
    """The error of a `complain`, with the file and line of its value. Any other stays as it is."""
    if error.message.count(BAD_VALUE) < 2:
        return error
    complaint, column, value = error.message.split(BAD_VALUE, 2)
    place = locate(column, value)
    return BadInput(f"{f'{place}: ' if place else ''}{complaint}, but found '{value[:80]}'.")


def listed(names: Sequence[str], what: str = "columns") -> str:
    """For a message.

    >>> listed("abc"), listed("abcdefghijklmn")
    ('a, b, c', 'a, b, c, d, e, f, ... n (14 columns)')
    """
    if len(names) <= 12:
        return ", ".join(names)
    return f"{', '.join(names[:6])}, ... {names[-1]} ({len(names):,} {what})"


def distinct_names(names: Iterable[str]) -> list[str]:
    taken: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        name = " ".join(name.split()) or f"column{number}"
        choices = (f"{name}_{suffix}" if suffix else name for suffix in count())
        free = next(choice for choice in choices if choice.lower() not in taken)
        taken[free.lower()] = free
    return list(taken.values())


def require_same(columns: dict[str, list[str]]) -> None:
    """Each source must have the same columns, in any order."""
    first = next(iter(columns))
    for name, found in columns.items():
        if sorted(map(str.lower, found)) != sorted(map(str.lower, columns[first])):
            raise BadInput(
                f"{name} has the columns ({', '.join(found)}), "
                f"but {first} has ({', '.join(columns[first])}).",
                hint="Load each kind into a table of its own. In a zip, --sheet names one file.",
            )
