"""One load, from its sources to its summary."""

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from basketry.db.database import Database
from basketry.engine.driver import Driver
from basketry.errors import Error, InvalidValue
from basketry.loading.files import SourceFile, expand, open_sources
from basketry.loading.incoming import BadInput, Incoming, Reading, listed, located
from basketry.loading.options import Options
from basketry.loading.partitions import with_partitions
from basketry.loading.repeats import Fingerprints
from basketry.loading.summary import LoadSummary, summarise
from basketry.loading.writer import Target, find_target, write
from basketry.views.load_record import Load, LoadedFile
from basketry.views.uses import require_plain_table
lazy from basketry.loading.databases import read_database  # SQLAlchemy is slow to import
lazy from basketry.loading.objects import read_object
lazy from basketry.loading.sheets import as_csv
lazy from basketry.loading.text_files import read_text
lazy from basketry.loading.typed_files import read_typed
lazy from basketry.loading.typed_rows import laid_out

_URL = re.compile(r"[\w+]{2,}://")


def load(sources: object, options: Options, driver: Driver) -> LoadSummary:
    session, names = driver.session, _names(sources)
    is_database = any(map(_URL.match, names))
    if is_database and len(names) > 1:
        raise InvalidValue("A database URL must be the only source.")
    if names and options.item_names is not None:
        raise InvalidValue("item_names is for a matrix. A file's header names its columns.")
    paths = names if is_database else expand(names)
    if is_database and not options.query:
        options = replace(options, source_table=options.source_table or options.table)
    options = replace(options, table=table_name(paths, options))
    target = find_target(options, driver.destination)
    if target.types:  # a server checks this for itself
        found = session.namespace.resolve("table", target.parts, session.namespace.search_path())
        require_plain_table(found, session.catalog)
    with ExitStack() as cleanup:
        try:
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="basketry-")))
            scout = cleanup.enter_context(session.private_database())
            share = partial(_shared, (scout, session.database), session.numbers.__next__, cleanup)
            threads = session.threads
            reading = Reading(
                options, scout, folder, threads.progress, threads.check, share, target.types
            )
            job = _Job(driver, reading)
            if is_database:
                return job.write(laid_out("the query", read_database(names[0], reading), reading))
            if not names:
                return job.write(read_object(sources, reading))
            opened = [source for path in paths for source in open_sources(path, reading)]
            opened = with_partitions(
                opened, len(opened) > 1 or paths != [os.path.expanduser(names[0])], reading
            )
            opened = [as_csv(each, reading) if each.format == "xlsx" else each for each in opened]
            executor = ThreadPoolExecutor(1)
            cleanup.callback(executor.shutdown, cancel_futures=True)
            return job.load_files(opened, Fingerprints(opened, executor, threads.check), target)
        except OSError as error:
            where = error.filename or f"The scratch folder {tempfile.gettempdir()}"
            raise BadInput(f"{where}: {error.strerror or error}.", sqlstate="58030") from None


class _Overtaken(Exception):
    """Another load has appended some of these files meanwhile."""


@dataclass(frozen=True)
class _Job:
    driver: Driver
    reading: Reading

    def load_files(
        self, sources: list[SourceFile], prints: Fingerprints, target: Target
    ) -> LoadSummary:
        options, database = self.reading.options, self.driver.destination

        def pending(loaded: list[LoadedFile]) -> list[SourceFile]:
            if not options.append or options.force:
                return sources
            return list(prints.unseen(sources, loaded, target.name))

        def recorded(target: Target) -> Load:
            if (now := target.loaded_files(database)) != loaded and pending(now) != new:
                raise _Overtaken
            totals = incoming.first_totals
            return target.load_of(
                [prints.of(each, totals.get(each.name)) for each in new if each.base_name]
            )

        while True:
            loaded = target.loaded_files(database)
            new = pending(loaded)
            reading = replace(
                self.reading, notices=list(self.reading.notices), target_types=target.types
            )
            taken = set(map(id, new))  # a file that is named twice is taken once
            if skipped := [source.name for source in sources if id(source) not in taken]:
                reading.notices.append(
                    f"Skipped {listed(skipped, 'files')}: already loaded into {target.name}. "
                    "--force appends it again."
                )
            if not new:
                layout = "baskets" if list(target.types)[:2] == ["basket_id", "items"] else "table"
                return summarise(target, layout, 0, options, reading.notices, database)
            known = {file.name for file in loaded}
            if not options.force and (
                changed := [each.name for each in new if each.base_name in known]
            ):
                reading.notices.append(
                    f"{listed(changed, 'files')} was loaded before with other contents, whose rows "
                    "stay. If the new ones take their place, load all files anew with --replace."
                )
            incoming = _read_files(new, reading)
            try:
                return _Job(self.driver, reading).write(incoming, recorded)
            except _Overtaken:
                target = find_target(options, database)

    def write(
        self, incoming: Incoming, recorded: Callable[[Target], Load] = Target.load_of
    ) -> LoadSummary:
        reading, database = self.reading, self.driver.destination
        reading.progress.begin(
            f"Writing {reading.options.table}", self.driver.session.database.fraction_done
        )
        try:
            with database.reading(incoming.select) as select, database.turn_to_load():
                target = find_target(reading.options, database)  # others may have loaded
                load = recorded(target)
                rows = write(replace(incoming, select=select), target, reading.notices, database)
                # Also without files: that ends an old record, and two appends then conflict.
                self.driver.record_load(load)
                reading.progress.begin("Counting baskets and items", database.fraction_done)
                return summarise(
                    target, incoming.layout, rows, reading.options, reading.notices, database
                )
        except Error as error:
            raise located(error, incoming.locate) from None


def _read_files(sources: list[SourceFile], reading: Reading) -> Incoming:
    kinds = {"csv" if source.format == "xlsx" else source.format for source in sources}
    if len(kinds) > 1:
        raise BadInput(
            f"The files are of different formats: {', '.join(sorted(kinds))}.",
            hint="Load each kind on its own, with --append.",
        )
    return (read_text if kinds == {"csv"} else read_typed)(sources, reading)


def _shared(
    databases: Sequence[Database], number: Callable[[], int], cleanup: ExitStack, table: pa.Table
) -> str:
    name = f"MINE loading {number()}"
    for database in databases:
        cleanup.enter_context(database.registered(name, table))
    return f'temp."{name}"'


def table_name(names: list[str], options: Options) -> str:
    if options.table:
        return options.table
    if not names or _URL.match(names[0]):
        return (options.source_table or "imported").rpartition(".")[2]
    stem = Path(names[0]).name.partition(".")[0]
    if len(names) > 1:
        stem = stem.rstrip("0123456789-_")
    return re.sub(r"\W+", "_", stem).strip("_").lower() or "imported"


def _names(sources: object) -> list[str]:
    """Empty for data in memory."""
    given = [sources] if isinstance(sources, str | os.PathLike) else sources
    if not isinstance(given, list | tuple):
        return []
    if not given:
        raise InvalidValue("load() was given an empty list.")
    are_paths = all(isinstance(source, str | os.PathLike) for source in given)
    return [os.fspath(source) for source in given] if are_paths else []
