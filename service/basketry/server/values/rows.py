"""Whole batches of rows, as DataRow and CopyData messages."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from basketry.errors import NotSupported
from basketry.server.values.binary import as_binary
from basketry.server.values.columns import all_bytes, byte_lengths, from_bytes, joined
from basketry.server.values.text import as_text
from basketry.server.values.types import PgType


@dataclass(frozen=True)
class ResultColumn:
    name: str
    type: PgType
    modifier: int = -1
    is_binary: bool = False


def encoded(batch: pa.RecordBatch, columns: Sequence[ResultColumn]) -> list[pa.Array]:
    with _encoding():
        return [
            (as_binary if column.is_binary else as_text)(values, column.type)
            for values, column in zip(batch.columns, columns, strict=True)
        ]


def field_messages(kind: bytes, fields: list[pa.Array]) -> memoryview:
    """A message for each row: the number of fields, and each after its length."""
    lengths = [byte_lengths(values) for values in fields]
    heads = np.empty(len(fields[0]), "S1, >i4, >i2")
    heads["f0"], heads["f2"] = kind, len(fields)
    heads["f1"] = 6 + 4 * len(fields) + sum(np.maximum(each, 0) for each in lengths)
    parts = [from_bytes(heads)]
    for values, sizes in zip(fields, lengths, strict=True):
        parts += [from_bytes(sizes.astype(">i4")), values]
    with _encoding():
        return all_bytes(joined(*parts))


def line_messages(lines: pa.Array) -> memoryview:
    heads = np.empty(len(lines), "S1, >i4")
    heads["f0"], heads["f1"] = b"d", 5 + byte_lengths(lines)
    return all_bytes(joined(from_bytes(heads), lines, b"\n"))


@contextmanager
def _encoding() -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        hint = "Cast the column, or any parameter that it comes from."
        raise NotSupported(f"A result column cannot be sent: {error}", hint=hint) from None
