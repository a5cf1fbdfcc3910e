"""Cuts Parquet files into the pieces that workers read."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from basketry.cluster.parquet import ParquetRelation
from basketry.db.database import Database, Values
from basketry.errors import Error
from basketry.sqltext import Sql, compose, literal_path, quote_name


@dataclass(frozen=True)
class File:
    path: str
    version: tuple[int, int]  # its size, and when it was last written

    @classmethod
    def at(cls, path: str) -> File:
        status = os.stat(path)
        return cls(path, (status.st_size, status.st_mtime_ns))

    def require_unchanged(self, worker: str | None = None) -> None:
        try:
            is_same = File.at(self.path) == self
        except OSError as error:
            if worker:
                raise Error(
                    f"The worker {worker} cannot see {self.path}: {error.strerror}.",
                    hint="Workers need each Parquet file at the same path as the coordinator.",
                    sqlstate="58P01",
                ) from None
            is_same = False
        if not is_same:
            raise Error(
                f"{self.path} has changed while it was being mined"
                + (f", or the worker {worker} has another file there." if worker else "."),
                hint="Run the statement again once the files are at rest.",
                sqlstate="55000",
            )


@dataclass(frozen=True)
class Piece:
    """Some whole files, or some rows of one."""

    files: tuple[File, ...]
    rows: range | None = None


@dataclass(frozen=True)
class Files:
    groups: list[tuple[File, list[tuple[int, int]]]]  # the rows and values of each row group
    columns: dict[str, str]  # with their types, as all files together have them
    options: str
    schemas: dict[str, int]  # a digest for each path

    @property
    def values(self) -> int:
        """How many the longest column has: order lines, or the items of lists."""
        return sum(values for _, groups in self.groups for _, values in groups)

    def pieces(self, values: int) -> Iterator[Piece]:
        """Pieces of about this many values, as far as row groups allow.

        A piece has one schema, since DuckDB would cast its later files to the types of its first.
        """
        small: list[File] = []
        held = 0
        for file, groups in self.groups:
            size = sum(count for _, count in groups)
            differs = small and self.schemas[file.path] != self.schemas[small[0].path]
            if small and (differs or held + min(size, values) > values):
                yield Piece(tuple(small))
                small, held = [], 0
            if size <= values:
                small, held = [*small, file], held + size
            else:
                yield from (Piece((file,), rows) for rows in _cut(groups, -(-size // values)))
        if small:
            yield Piece(tuple(small))

    def select(self, piece: Piece | None) -> str:
        """The piece's rows, with the columns of all files; without a piece, no rows."""
        names = list(map(quote_name, self.columns))
        casts = (
            f"{name}::{kind} AS {name}"
            for name, kind in zip(names, self.columns.values(), strict=True)
        )
        rows = f"SELECT {', '.join(f'NULL AS {name}' for name in names)} LIMIT 0"
        if piece:
            paths = ", ".join(literal_path(file.path) for file in piece.files)
            # The types of folder names such as month=01 are judged from all files, not from these.
            read = f"FROM read_parquet([{paths}], hive_types_autocast = false{self.options})"
            if piece.rows:
                read += f" WHERE file_row_number BETWEEN {piece.rows[0]} AND {piece.rows[-1]}"
            is_united = "union_by_name" in self.options.lower()
            rows = f"{read} UNION ALL BY NAME ({rows})" if is_united else read
        return f"SELECT {', '.join(casts)} FROM ({rows})"


def list_files(relation: ParquetRelation, database: Database, values: Values) -> Files | None:
    """None unless they are all on a file system, and can be cut by row number."""
    listing = compose("SELECT file_name FROM parquet_file_metadata({})", relation.paths)
    names = [name for (name,) in database.rows(listing, values)]
    shows_names = "filename" in relation.options.lower()
    if not all(os.path.isfile(name) and (os.path.isabs(name) or not shows_names) for name in names):
        return None
    files = {name: File.at(os.path.abspath(name)) for name in names}
    paths = ", ".join({literal_path(file.path) for file in files.values()})
    sizes = Sql(
        "SELECT file_name, any_value(row_group_num_rows), max(num_values) "
        f"FROM parquet_metadata([{paths}]) "
        "GROUP BY file_name, row_group_id ORDER BY row_group_id"
    )
    groups: dict[str, list[tuple[int, int]]] = {file.path: [] for file in files.values()}
    for name, rows, most in database.rows(sizes, {}):
        groups[name].append((rows, most))
    reader = compose("FROM read_parquet({}{})", relation.paths, relation.options)
    columns = {
        name: str(kind).replace('"NULL"', "INTEGER")
        for name, kind in database.describe(reader, values)
    }
    described = Sql(
        "SELECT file_name, bit_xor(hash(name, duckdb_type)), bool_or(name ILIKE 'file_row_number') "
        f"FROM parquet_schema([{paths}]) GROUP BY file_name"
    )
    schemas = database.rows(described, {})
    if any(hides_row_numbers for *_, hides_row_numbers in schemas):
        return None
    listed = [(files[name], groups[files[name].path]) for name in names]
    return Files(listed, columns, relation.options, {path: digest for path, digest, _ in schemas})


def _cut(groups: list[tuple[int, int]], parts: int) -> Iterator[range]:
    total = sum(values for _, values in groups)
    first = last = seen = made = 0
    for rows, values in groups:
        last, seen = last + rows, seen + values
        if seen * parts >= (made + 1) * total and last > first:
            yield range(first, last)
            first, made = last, seen * parts // total
