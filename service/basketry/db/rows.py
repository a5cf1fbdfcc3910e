"""What a statement gives back."""

from dataclasses import dataclass

import pyarrow as pa

from basketry.db.row_stream import RowStream


@dataclass(frozen=True)
class Rows:
    """Arrow data, with the SQL types of its columns and the time zone it was read in."""

    table: pa.Table
    types: tuple[str, ...]
    time_zone: str | None = None
    stream: RowStream | None = None  # if there is one, it has the rows and the table has none
    affected: int = 0  # rows that a statement without columns has changed


NO_ROWS = Rows(pa.Table.from_batches([], pa.schema([])), ())
