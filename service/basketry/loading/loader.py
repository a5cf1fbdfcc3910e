"""One load, from its sources to its summary."""

import os
import re
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from basketry.db.destination import Destination
from basketry.engine.session import Session
from basketry.errors import Error, InvalidValue
from basketry.loading.files import expand
from basketry.loading.incoming import BadInput, Reading, located
from basketry.loading.options import Options
from basketry.loading.readers import from_typed, read_files
from basketry.loading.summary import LoadSummary, summarise
from basketry.loading.writer import existing_columns, write
from basketry.views.uses import require_plain_table
lazy from basketry.loading.databases import read_database  # SQLAlchemy is slow to import

Sources = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_URL = re.compile(r"[\w+]{2,}://")


def load(
    sources: Sources, options: Options, session: Session, database: Destination
) -> LoadSummary:
    names = _names(sources)
    is_database = any(map(_URL.match, names))
    if is_database and len(names) > 1:
        raise InvalidValue("A database URL must be the only source.")
    names = names if is_database else expand(names)
    table = table_name(names, options)
    progress = session.threads.progress
    existing = existing_columns(table, options, database)
    if existing:  # a server checks this for itself
        found = session.namespace.resolve("table", (table,), session.namespace.search_path())
        require_plain_table(found, session.catalog)
    with ExitStack() as cleanup:
        try:
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="basketry-")))
            scout = cleanup.enter_context(session.private_database())
            reading = Reading(options, scout, folder, progress, session.threads.check, existing)
            if is_database:
                source_table = options.source_table or options.table
                incoming = from_typed(read_database(names[0], source_table, reading), reading)
            else:
                incoming = read_files(names, reading)
        except OSError as error:
            where = error.filename or f"The scratch folder {tempfile.gettempdir()}"
            raise BadInput(f"{where}: {error.strerror or error}.", sqlstate="58030") from None
        progress.begin(f"Writing {table}", session.database.fraction_done)
        try:
            with database.reading(incoming.select) as select, database.snapshot():
                existing = existing_columns(table, options, database)  # others may have loaded
                rows = write(replace(incoming, select=select), table, existing, database)
                progress.begin("Counting baskets and items", database.fraction_done)
                return summarise(table, incoming.layout, rows, reading.notices, database)
        except Error as error:
            raise located(error, incoming.locate) from None


def table_name(names: list[str], options: Options) -> str:
    if options.table:
        return options.table
    if _URL.match(names[0]):
        return (options.source_table or "imported").rpartition(".")[2]
    stem = Path(names[0]).name.partition(".")[0]
    if len(names) > 1:
        stem = stem.rstrip("0123456789-_")
    return re.sub(r"\W+", "_", stem).strip("_").lower() or "imported"


def _names(sources: Sources) -> list[str]:
    listed = [sources] if isinstance(sources, str | os.PathLike) else sources
    is_list = isinstance(listed, Sequence) and len(listed) > 0
    if not is_list or not all(isinstance(source, str | os.PathLike) for source in listed):
        hint = "For a data frame, use register()."
        raise InvalidValue(
            "load() takes a path, a pattern, a database URL, or a list of paths.", hint=hint
        )
    return [os.fspath(source) for source in listed]
