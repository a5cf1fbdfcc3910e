"""What a statement gives back, and portals, which hand its rows out a few at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from basketry.errors import Error, NotSupported
from basketry.language.script import Statement
from basketry.language.tokens import Tokens
from basketry.server.values.rows import ResultColumn
from basketry.server.values.types import TEXT, PgType

_BATCH_BYTES = 16_000_000
_WHOLE_NUMBERS = ("int2", "int4", "int8")


@dataclass(frozen=True)
class Transfer:
    """The data of a COPY. It has `receive` if it comes from the client, and else `messages`."""

    column_count: int
    is_binary: bool
    receive: Callable[[Iterator[bytes]], int] | None = None  # returns the number of rows
    messages: Iterator[tuple[memoryview | bytes, int]] | None = None  # each with its rows


@dataclass
class Outcome:
    tag: str  # a {} in it stands for the number of rows sent
    columns: list[ResultColumn] = field(default_factory=list)
    batches: Iterator[pa.RecordBatch] = field(default_factory=lambda: iter(()))
    notices: list[str] = field(default_factory=list)
    transfer: Transfer | None = None
    close: Callable[[], None] = lambda: None
    _rest: pa.RecordBatch | None = None

    @classmethod
    def of_texts(cls, tag: str, texts: dict[str, list[str]]) -> Outcome:
        batch = pa.record_batch({name: pa.array(each, pa.string()) for name, each in texts.items()})
        return cls(tag, [ResultColumn(name, TEXT) for name in texts], iter([batch]))

    def take(self, most: int | None) -> Iterator[pa.RecordBatch]:
        """The next rows, in batches that are not empty."""
        while most != 0:
            batch, self._rest = self._rest or next(self.batches, None), None
            if batch is None:
                return
            # Encoding makes several copies, so long rows go a few at a time.
            is_large = batch.get_total_buffer_size() > _BATCH_BYTES
            parts = 1 + batch.nbytes // _BATCH_BYTES if is_large else 1
            rows = min(most or len(batch), len(batch) // parts + 1, len(batch))
            if rows < len(batch):
                batch, self._rest = batch.slice(0, rows), batch.slice(rows)
            most = most and most - rows
            if len(batch):
                yield batch


@dataclass
class Prepared:
    tokens: Tokens
    text: str  # as the client sent it
    types: list[PgType | None]  # of its parameters; None where not known
    uses: Mapping[int, int]  # how often each stands in it, by its number
    is_inferred: bool = False
    columns: list[ResultColumn] | None = None  # once the client has been told


@dataclass(frozen=True)
class Bind:
    portal: str
    statement: str
    binary_values: list[bool]
    values: list[bytes | None]
    binary_results: list[bool]


@dataclass
class Portal:
    statement: Statement | None  # None for an empty one
    binary: Sequence[bool] = ()  # for no column, all columns, or each
    promised: list[ResultColumn] | None = None  # as the client was told before it ran
    source: Prepared | None = None
    outcome: Outcome | None = None
    outlives_transaction: bool = False
    is_held: bool = False  # it has outlived one

    @property
    def size(self) -> int:
        return len(self.statement.tokens.source.text) if self.statement else 0

    def formatted(self, columns: list[ResultColumn]) -> list[ResultColumn]:
        if columns and len(self.binary) > 1 and len(self.binary) != len(columns):
            raise Error(f"Bind gave formats for {len(self.binary)} columns.", sqlstate="08P01")
        if not self.binary or not columns:
            return columns
        wanted = self.binary if len(self.binary) > 1 else [self.binary[0]] * len(columns)
        return [
            replace(each, is_binary=is_binary)
            for each, is_binary in zip(columns, wanted, strict=True)
        ]

    def encoding(self, columns: list[ResultColumn]) -> list[ResultColumn]:
        """How to write the rows, so that they are what the client expects."""
        if self.promised is None:
            return self.formatted(columns)
        if len(columns) != len(self.promised):
            raise _changed()
        return list(map(_as_promised, columns, self.formatted(self.promised), strict=True))

    def close(self) -> None:
        if self.outcome:
            self.outcome.close()


def _as_promised(actual: ResultColumn, promised: ResultColumn) -> ResultColumn:
    if promised.type is TEXT:
        return replace(actual, is_binary=False)
    widens = actual.type.name in _WHOLE_NUMBERS and promised.type.category == "N"
    if actual.type is not promised.type and not widens:
        raise _changed()
    return promised


def _changed() -> Error:
    # Drivers know these words, and prepare the statement again.
    return NotSupported(
        "cached plan must not change result type",
        hint="If a parameter decides a column's type, cast the parameter.",
    )
