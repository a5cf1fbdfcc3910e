"""One DuckDB connection, behind the few calls that Basketry makes."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from importlib.resources import files
from typing import Any

import duckdb
import pyarrow as pa
from duckdb.sqltypes import DuckDBPyType

from basketry.db.arrays import ArrowStream, safe_for_arrow
from basketry.db.arrow_settings import plain_arrow
from basketry.db.database_file import open_file
from basketry.db.failures import on_ctrl_c, reported
from basketry.db.private_view import private_cursor
from basketry.db.row_stream import Batches, RowStream
from basketry.db.rows import NO_ROWS, Rows
from basketry.db.schema_changes import SchemaChanges, shared_by
from basketry.db.tidying import Tidying
from basketry.db.turns import LOADING
from basketry.db.write_clock import Writes
from basketry.errors import Error, InvalidValue
from basketry.runtime.forks import require_own_process
from basketry.sqltext import Sql, compose, fold

Values = Mapping[str, object]
Recast = Callable[[str, str], str]  # from a column and its type, what to hand to Arrow
# A path, another connection to the same database, or the user's own connection.
type Place = str | Database | duckdb.DuckDBPyConnection

BATCH_ROWS = 122_880  # one of DuckDB's row groups
TUNING = ("operator_memory_limit", "checkpoint_threshold", "wal_autocheckpoint")  # change no answer

_RETURNING_COUNT = re.compile(r"\bRETURNING\b[^']*\b(Count|Success)\b", re.IGNORECASE)
_TRANSACTION_CONTROL = re.compile(r"(?i)BEGIN|START|COMMIT|END|ROLLBACK|ABORT|EXPLAIN|EXECUTE")
_BEGINS, _ENDS = re.compile(r"(?i)BEGIN|START"), re.compile(r"(?i)COMMIT|END|ROLLBACK|ABORT")
_STREAM_ROWS = 16_384
_PATH = "SELECT path FROM duckdb_databases() WHERE database_name = current_database()"
_MACROS = ("recommend", "mining_views")  # each has its file in sql/
_DEFINED = f"SELECT function_name FROM duckdb_functions() WHERE function_name IN {_MACROS}"
_OUTCOME_COLUMNS = (["Count"], ["Success"])


class Database:
    def __init__(self, place: Place, read_only: bool, check_interrupt: Callable[[], None]) -> None:
        self._check_interrupt = check_interrupt
        self._transaction_is_open: bool | None = False  # None: ask DuckDB
        self._stream: RowStream | None = None
        self.has_streamed = False  # since `begin`
        self.is_borrowed = isinstance(place, duckdb.DuckDBPyConnection)
        self.sees_all_writes: bool  # no other program's connection can change the database
        with reported():
            if isinstance(place, duckdb.DuckDBPyConnection):
                self._connection, self.sees_all_writes = place, False
                shared = shared_by(place.execute(_PATH).fetchall()[0][0] or ":memory:")
            elif isinstance(place, str):
                require_own_process(shared_by(place).process)
                self._connection, self.sees_all_writes = open_file(place, read_only)
                shared = shared_by(self._connection.execute(_PATH).fetchall()[0][0] or place)
            else:
                self._connection = place._connection.cursor()
                self.sees_all_writes, shared = place.sees_all_writes, place.changes.shared
            self.changes: SchemaChanges = SchemaChanges(shared)
            self.writes = Writes(shared.clock)
            self._set_up()
        self._tidying = Tidying(self._connection)

    def _set_up(self) -> None:
        defined = self._connection.execute(_DEFINED).fetchall() if self.is_borrowed else []
        script = "".join(
            files("basketry.sql").joinpath(f"{name}.sql").read_text("utf-8")
            for name in _MACROS
            if (name,) not in defined
        )
        if not self.is_borrowed:
            # JSON errors carry positions. Replacement scans would find Basketry's own variables.
            script += (
                "SET errors_as_json = true; "
                "SET enable_progress_bar = true; SET enable_progress_bar_print = false;"
                "SET SESSION python_enable_replacements = false"
            )
        if script:
            self._connection.execute(script)

    def expect_changes(self) -> None:
        """The owner of a borrowed connection may have done anything with it since the last call."""
        if self.is_borrowed:
            self._transaction_is_open = None
            self.changes.doubt("names", "views", "functions", "grants")

    def close(self) -> None:
        if self._stream:
            self._stream.close()
        if self.is_borrowed:
            # What is left of this object must fail as a closed connection does.
            self._connection = private_cursor()
            self._tidying = Tidying(self._connection)
        self._connection.close()

    def interrupt(self) -> None:
        self._tidying.interrupt()

    def fraction_done(self) -> float | None:
        """Of the running query."""
        with suppress(duckdb.Error):
            percent = self._connection.query_progress()
            return percent / 100 if percent >= 0 else None
        return None

    def clean_up(self, statement: str) -> None:
        """Runs also after an interrupt. If a failed transaction refuses it, it runs later."""
        self._tidying.owed.append(statement)
        self._settle()
        self.changes.note_statement(statement)

    def _settle(self) -> None:
        if self._stream:
            stream, self._stream = self._stream, None
            stream.set_aside()
        self._tidying.settle()

    def run(self, sql: Sql, values: Values, recast: Recast | None = None) -> Rows:
        """Run one statement. With `recast`, its rows come as a stream."""
        if _BEGINS.match(sql.text) and not self._in_transaction():
            self.changes.note_begin()
        with self._calling(sql):
            relation = self._relation(sql, values)
            if relation is None:
                return NO_ROWS
            if relation.columns in _OUTCOME_COLUMNS and not self._has_rows(sql):
                counts = relation.fetchall() if relation.columns == ["Count"] else []
                return replace(NO_ROWS, affected=counts[0][0] if counts else 0)
            names, types = relation.columns, tuple(map(str, relation.types))
            has_zone = any("WITH TIME ZONE" in name for name in types)
            zone = self.setting("TimeZone") if has_zone else None
            plain = [f"#{number}" for number in range(1, len(types) + 1)]
            if (safe := list(map(recast or safe_for_arrow, plain, types, strict=True))) != plain:
                relation = relation.project(", ".join(safe))
            if not recast:
                return Rows(relation.to_arrow_table(BATCH_ROWS).rename_columns(names), types, zone)
            reader = relation.to_arrow_reader(_STREAM_ROWS)
        batches, self.has_streamed = self._read(reader, sql), True
        self._stream = RowStream(next(batches, None), batches)
        empty = pa.Table.from_batches([], reader.schema).rename_columns(names)
        return Rows(empty, types, zone, self._stream)

    def table(self, query: Sql, values: Values) -> pa.Table:
        with self._calling(query):
            return self._relation(query, values).to_arrow_table(BATCH_ROWS)

    def row(self, query: Sql, values: Values) -> tuple[Any, ...]:
        return self.rows(query, values)[0]

    def rows(self, query: Sql, values: Values) -> list[tuple[Any, ...]]:
        with self._calling(query):
            return self._connection.execute(query.text, self._used(query, values)).fetchall()

    def rows_unless_unbound(self, query: Sql) -> list[tuple[Any, ...]]:
        """Unlike in `rows`, an unknown name or a wrong type leaves the transaction alive."""
        with self._calling(query):
            return self._connection.sql(query.text).fetchall()

    def batches(self, query: Sql, values: Values, rows: int) -> Batches:
        """At least one batch, if an empty one. No other query can run until this is closed."""
        with self._calling(query):
            reader = self._relation(query, values).to_arrow_reader(rows)
        with closing(self._read(reader, query)) as batches:
            first = next(batches, None)
            if first is None:
                nulls = [pa.nulls(0, column.type) for column in reader.schema]
                first = pa.record_batch(nulls, schema=reader.schema)
            yield first
            del first
            yield from batches

    def _read(self, reader: pa.RecordBatchReader, query: Sql) -> Batches:
        with reader:
            while True:
                self._check_interrupt()
                with reported(query), on_ctrl_c(self.interrupt):
                    batch = next(reader, None)
                if batch is None:
                    return
                yield batch

    def describe(self, query: Sql, values: Values) -> list[tuple[str, DuckDBPyType]]:
        """Bind a query without running it, which `sql` would do if it calls nextval."""
        empty = compose("FROM ({}) LIMIT 0", query)
        with self._calling(empty):
            self._connection.execute(empty.text, self._used(empty, values)).fetchall()
            return [column[:2] for column in self._connection.description]

    def binds(self, query: Sql, values: Values) -> bool:
        """Whether all its names are known. Unlike an error, a no leaves the transaction alive."""
        empty = compose("FROM ({}) LIMIT 0", query)
        with self._calling(empty):
            try:
                self._connection.sql(empty.text, params=self._used(empty, values))
            except duckdb.BinderException:
                return False
        return True

    def is_aborted(self) -> bool:
        """Whether the user's transaction has failed."""
        try:
            self.row(Sql("SELECT 1"), {})
        except Error:
            return True
        return False

    def setting(self, name: str) -> Any:
        return self.row(Sql(f"SELECT current_setting('{name}')"), {})[0]

    def tune(self, change: str) -> None:
        """A SET or RESET of one in `TUNING`. Unlike any other, it leaves what is kept valid."""
        with self._tidying.shield, reported():
            self._connection.execute(change)

    def register(self, name: str, data: object) -> None:
        if not isinstance(name, str) or data is None:
            raise InvalidValue("register() takes a name and a pandas, Polars or Arrow table.")
        self._settle()
        with reported():
            self._connection.register(name, data)

    def unregister(self, name: str) -> None:
        self._settle()
        with self._tidying.shield, reported():
            self._connection.unregister(name)

    def define(
        self,
        name: str,
        function: Callable[..., Any],
        parameters: list[Any],
        result: Any,
        varies: bool = False,
    ) -> None:
        """Let every connection's SQL call a Python function, with these SQL types."""
        types: list[Any] = list(map(duckdb.sqltype, parameters))
        self._connection.create_function(
            name, function, types, duckdb.sqltype(result), side_effects=varies
        )

    def define_on_columns(self, name: str, test: Callable[[pa.ChunkedArray], Any]) -> None:
        """Likewise, for a test that sees a whole batch of DOUBLEs at once."""
        kind: Any = "arrow"
        number, truth = duckdb.sqltype("DOUBLE"), duckdb.sqltype("BOOLEAN")
        self._connection.create_function(name, test, [number], truth, type=kind)

    @contextmanager
    def registered(self, name: str, table: pa.Table) -> Iterator[None]:
        self.register(name, ArrowStream(table))
        try:
            yield
        finally:
            with suppress(Error):  # a failed transaction refuses, but its rollback drops the view
                self.unregister(name)

    def reading(self, select: str) -> AbstractContextManager[str]:
        """As the destination of a load, it can read this machine's files itself."""
        return nullcontext(select)

    @contextmanager
    def stored(self, name: str, query: Sql, values: Values) -> Iterator[None]:
        self.run(compose("CREATE TEMP TABLE {} AS {}", name, query), values)
        try:
            yield
        finally:
            self.clean_up(f"DROP TABLE IF EXISTS {name}")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Several queries see the same tables: in the user's transaction, or else in a new one."""
        if self._in_transaction():
            yield
            return
        try:
            self.begin()
            yield
            self._check_interrupt()
        except BaseException:
            self.end(commits=False)
            raise
        self.end(commits=True)

    @contextmanager
    def turn_to_load(self) -> Iterator[None]:
        with (
            self.changes.shared.turns.taken([LOADING], self, self._check_interrupt),
            self.snapshot(),
        ):
            yield

    def turns(self, keys: Iterable[str]) -> AbstractContextManager[None]:
        """In a transaction it does not wait: its snapshot would be too old by then anyway."""
        while_waiting = None if self._in_transaction() else self._check_interrupt
        return self.changes.shared.turns.taken(keys, self, while_waiting)

    def with_plain_arrow(self) -> AbstractContextManager[None]:
        self._settle()
        return plain_arrow(self._connection, self._tidying)

    def begin(self, read_only: bool = False) -> None:
        self.changes.note_begin()
        self.writes.note_begin()
        self._settle()
        with reported():
            self._connection.execute("BEGIN TRANSACTION READ ONLY" if read_only else "BEGIN")
        self._transaction_is_open, self.has_streamed = True, False

    def end(self, commits: bool) -> None:
        """End what `begin` began. A failed COMMIT ends it too."""
        with self.writes.ending(commits):
            try:
                self._settle()
                if commits:
                    with self._tidying.shield, reported():
                        self._connection.commit()
                else:
                    with self._tidying.shield, suppress(duckdb.Error):
                        self._connection.rollback()
            finally:
                self._transaction_is_open = False
                self.changes.note_end()

    def _in_transaction(self) -> bool:
        if self._transaction_is_open is None:
            # Trying BEGIN would tell too, but its error aborts the user's transaction.
            query = Sql("SELECT txid_current()")
            self._transaction_is_open = self.row(query, {}) == self.row(query, {})
        return self._transaction_is_open

    @contextmanager
    def _calling(self, sql: Sql) -> Iterator[None]:
        self._check_interrupt()
        self._settle()
        # Whoever sees the clock tick must find the schema's changes counted already.
        with self.writes.running(sql.text, self._in_transaction):
            try:
                with reported(sql), on_ctrl_c(self.interrupt):
                    yield
            finally:
                self.changes.note_statement(sql.text)
                if _TRANSACTION_CONTROL.match(sql.text):
                    self._transaction_is_open = None
                if _ENDS.match(sql.text):
                    self.changes.note_end()

    def _relation(self, sql: Sql, values: Values) -> duckdb.DuckDBPyRelation:
        used = self._used(sql, values)
        try:
            return self._connection.sql(sql.text, params=used)
        except (duckdb.BinderException, duckdb.CatalogException) as error:
            if "exception_type" not in str(error) and self._is_query(sql):
                # `sql` drops the position of a query's binding error; `execute` keeps it.
                explained = compose("EXPLAIN {}", sql)
                with reported(explained):
                    self._connection.execute(explained.text, used)
            raise

    def _used(self, sql: Sql, values: Values) -> dict[str, object]:
        """DuckDB refuses values that a statement does not use."""
        if not values:
            return {}
        statements = self._connection.extract_statements(sql.text)
        names = (name for statement in statements for name in statement.named_parameters)
        return {name: values[fold(name)] for name in names}

    def _has_rows(self, sql: Sql) -> bool:
        return self._is_query(sql) or _RETURNING_COUNT.search(sql.text) is not None

    def _is_query(self, sql: Sql) -> bool:
        return self._connection.extract_statements(sql.text)[0].type == duckdb.StatementType.SELECT
