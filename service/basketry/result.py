"""The rows of a finished statement."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from html import escape
from typing import TYPE_CHECKING, Any

import duckdb
import numpy as np
import pyarrow as pa

from basketry.db.private_view import private_view
from basketry.db.rows import NO_ROWS, Rows
from basketry.errors import Error
from basketry.runtime.memory_watch import WATCH, within_memory
from basketry.showing.cells import Preview, preview
from basketry.showing.frames import plain_column
from basketry.showing.html_table import html_table
from basketry.showing.plot import Plot
from basketry.showing.plot_data import plot_data
from basketry.sqltext import quote_name, quote_text

if TYPE_CHECKING:
    import pandas
    import polars

# DuckDB would give pandas the codes, not the texts, of an ENUM inside a list.
_ENUM = re.compile(r"ENUM\((?:'[^']*'|, )*\)")
_PIECE_BYTES = 200_000_000  # of Python's objects, at most
_TOO_LARGE = "Use arrow(), which copies nothing, or ask for fewer rows."


class Result:
    """Held in memory, so it can be read many times, also after the connection is closed."""

    def __init__(self, rows: Rows | None, notices: Sequence[str] = ()) -> None:
        self.rows = rows or NO_ROWS
        self.notices = list(notices)

    @property
    def columns(self) -> list[str]:
        """Empty for a statement without rows to show, such as SET or CREATE."""
        return list(self.rows.table.column_names)

    @property
    def types(self) -> list[str]:
        """The SQL type of each column."""
        return list(self.rows.types)

    def __len__(self) -> int:
        return len(self.rows.table)

    def __repr__(self) -> str:
        return f"<basketry.Result: {len(self):,} rows of ({', '.join(self.columns)})>"

    def _repr_html_(self) -> str | None:
        if self.is_plan:
            return "".join(f"<pre>{escape(plan)}</pre>" for _, plan in self.fetchall())
        return html_table(self.columns, self.preview(40, 10)) if self.columns else None

    @property
    def is_plan(self) -> bool:
        return self.columns == ["explain_key", "explain_value"]

    def preview(self, all_up_to: int, ends: int) -> Preview:
        table = self.rows.table
        if len(table) > all_up_to:
            table = pa.concat_tables([table.slice(0, ends), table.slice(len(table) - ends)])
        with Result(replace(self.rows, table=table)).relation() as relation:
            return preview(relation, len(self))

    def plot(self) -> Plot:
        """Pictures of itemsets or rules. Jupyter shows them; `save(path)` writes a web page."""
        try:
            from basketry.showing.figures import draw
        except ImportError:
            hint = 'In a clone of Basketry, run: pip install ".[plot]"'
            raise Error(
                "Plots need the extra [plot], which brings Plotly and NetworkX.", hint=hint
            ) from None
        if not self.columns:
            raise Error("This statement gave no rows to plot.")
        with self.relation() as relation:
            return Plot(draw(plot_data(relation, self.columns, len(self))))

    def arrow(self) -> pa.Table:
        return self.rows.table

    def fetchall(self) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = []
        with within_memory(_TOO_LARGE):
            for piece in self._pieces() if self.columns else ():
                with piece.relation() as relation:
                    rows += relation.fetchall()
        return rows

    def df(self) -> pandas.DataFrame:
        with _needs("pandas"):
            import pandas
        if not self.columns:
            return pandas.DataFrame()
        table, places = self.rows.table, range(len(self.columns))
        nested = [at for at in places if pa.types.is_nested(table.field(at).type)]
        flat = [at for at in places if at not in nested]  # their dtypes depend on all their rows
        with within_memory(_TOO_LARGE):
            WATCH.require_room(2 * table.select(flat).get_total_buffer_size())
            columns = self._for_pandas(flat)
            pieces = [piece._for_pandas(nested) for piece in self._pieces()] if nested else []
            for at in nested:
                parts = [piece[at] for piece in pieces]
                columns[at] = np.concatenate(parts) if len(parts) > 1 else parts[0]
        frame = pandas.DataFrame({at: columns[at] for at in places}, copy=False)
        return frame.set_axis(self.columns, axis="columns")

    def _for_pandas(self, places: list[int]) -> dict[int, Any]:
        columns = {at: plain_column(self.rows.table[at], self.rows.types[at]) for at in places}
        if others := [at for at, column in columns.items() if column is None]:
            with self.relation() as relation:
                converted = relation.project(", ".join(f"c{at}" for at in others)).df()
            columns |= {at: converted[f"c{at}"] for at in others}
        return columns

    def _pieces(self) -> Iterator[Result]:
        """At least one. Python's objects dwarf Arrow's data, and making them cannot be stopped."""
        table = self.rows.table
        cost = 8 * table.get_total_buffer_size() + 64 * len(table) * table.num_columns
        step = len(table) // (cost // _PIECE_BYTES + 1) + 1
        for first in range(0, len(table) or 1, step):
            WATCH.require_room(min(cost, _PIECE_BYTES))
            yield Result(replace(self.rows, table=table.slice(first, step)))

    def pl(self) -> polars.DataFrame:
        with _needs("polars"):
            import polars
        if not self.columns:
            return polars.DataFrame()
        with within_memory(_TOO_LARGE), self.relation() as relation:
            WATCH.require_room(2 * self.rows.table.get_total_buffer_size())
            names = (f"c{index} AS {quote_name(name)}" for index, name in enumerate(self.columns))
            try:
                frame: polars.DataFrame = relation.project(", ".join(names)).pl()
            except (polars.exceptions.PolarsError, polars.exceptions.PanicException) as error:
                hint = "Cast the column in SQL, or use df() or arrow()."
                raise Error(f"Polars cannot hold this result: {error}", hint=hint) from None
            return frame

    @contextmanager
    def relation(self) -> Iterator[duckdb.DuckDBPyRelation]:
        """The rows in a private DuckDB, with their SQL types and the column names c0, c1, ..."""
        rows = self.rows
        names = [f"c{index}" for index in range(len(rows.types))]
        kinds = (
            kind if _ENUM.fullmatch(kind) else _ENUM.sub("VARCHAR", kind) for kind in rows.types
        )
        casts = (f"{name}::{kind} AS {name}" for name, kind in zip(names, kinds, strict=True))
        with private_view(rows.table.rename_columns(names)) as cursor:
            if rows.time_zone:
                cursor.execute(f"SET SESSION TimeZone = {quote_text(rows.time_zone)}")
            yield cursor.sql(f"SELECT {', '.join(casts)} FROM given")


@contextmanager
def _needs(package: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise Error(f"This needs {package}.", hint=f"Run: pip install {package}") from None
