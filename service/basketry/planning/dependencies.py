"""What a query reads, writes and calls, as plain data. `binding/analyzer.py` works it out."""

from dataclasses import dataclass, field
from enum import Flag, auto
from typing import Literal, NamedTuple

from basketry.sqltext import fold, quote_name

Kind = Literal["table", "function", "type", "sequence"]  # a view is named like a table


class Name(NamedTuple):
    """The full name of something in a database."""

    database: str
    schema: str
    name: str

    @property
    def sql(self) -> str:
        return ".".join(map(quote_name, self))


@dataclass(frozen=True)
class Place:
    """A schema in a search path."""

    database: str
    schema: str
    is_qualified: bool = field(default=True, compare=False)  # whether the path names its database


SearchPath = tuple[Place, ...]


class Trait(Flag):
    DRAWS = auto()  # a sample or a volatile function, in its own text or in a macro
    DRAWS_IN_VIEW = auto()
    SEQUENCES = auto()  # also the seed, whose state outlasts a statement too
    SESSION = auto()  # the clock, a variable or a setting
    FILES = auto()
    UNKNOWN_FILES = auto()  # it computes their names, or reads something else outside the database
    CATALOG = auto()  # lists of tables and the like, which any write may change
    UNKNOWN_TABLES = auto()  # it computes names, or could not be parsed
    UNNAMED_COLUMNS = auto()  # COLUMNS(...) or #1
    SUBQUERIES = auto()
    # These two are of its own rows, not those of a subquery.
    AGGREGATES = auto()
    UNNESTS = auto()


class Reference(NamedTuple):
    """One use of a name."""

    kind: Kind
    parts: tuple[str, ...]  # as written
    path: SearchPath  # along which DuckDB looks it up
    target: Name | None  # None for a file, or what does not exist
    offset: int | None  # near it in the query's text; None if it stands in a view or a macro
    is_text: bool = False  # it is an argument, as in query_table('sales')


@dataclass(frozen=True)
class WriteSet:
    names: frozenset[str] = frozenset()  # of the tables made, dropped or changed; folded
    changed: frozenset[Name] = frozenset()  # the tables whose rows or columns change
    files: bool = False
    is_unknown: bool = False

    def __or__(self, other: WriteSet) -> WriteSet:
        return WriteSet(
            self.names | other.names,
            self.changed | other.changed,
            self.files or other.files,
            self.is_unknown or other.is_unknown,
        )


@dataclass(frozen=True)
class Dependencies:
    """Through all the ordinary views and macros that it uses, but not through mining views."""

    tables: frozenset[Name]  # views too; with UNKNOWN_TABLES, all that it mentions
    functions: frozenset[Name]
    traits: Trait
    windows: int  # how many run over its own rows
    columns: frozenset[str]  # every part of the name of a column; folded
    parameters: frozenset[str]  # folded
    files: frozenset[str]  # paths and patterns
    writes: WriteSet
    references: tuple[Reference, ...] = field(compare=False)
    mines: frozenset[int] | None = field(compare=False)  # offsets of those in use; None for all

    def __or__(self, other: Dependencies) -> Dependencies:
        """Of two queries that run as one."""
        return Dependencies(
            self.tables | other.tables,
            self.functions | other.functions,
            self.traits | other.traits,
            self.windows + other.windows,
            self.columns | other.columns,
            self.parameters | other.parameters,
            self.files | other.files,
            self.writes | other.writes,
            self.references + other.references,
            None,
        )

    def has(self, traits: Trait) -> bool:
        """Whether it has any of them."""
        return bool(self.traits & traits)

    @property
    def table_names(self) -> set[str]:
        """Without their qualifiers, and folded. A new table could take over any of them."""
        return {fold(each.parts[-1]) for each in self.references if each.kind == "table"}

    def may_see(self, writes: WriteSet) -> bool:
        """Whether running it after these writes could give other rows than before them."""
        if writes.is_unknown or self.has(Trait.SEQUENCES):
            return True
        if not writes.names and not writes.files:
            return False
        return (
            self.has(Trait.CATALOG | Trait.UNKNOWN_TABLES)
            or (writes.files and self.has(Trait.FILES))
            or not writes.names.isdisjoint(self.table_names)
        )
