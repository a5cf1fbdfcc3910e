"""The rows of a query that may still be running."""

from collections.abc import Generator, Iterator
from typing import IO

import pyarrow as pa

from basketry.errors import Error, LimitExceeded
from basketry.runtime.scratch import discard, scratch_errors, scratch_file

_BYTES_KEPT_IN_MEMORY, _MOST_BYTES = 4_000_000, 20 * 10**9

Batches = Generator[pa.RecordBatch]


class RowStream(Iterator[pa.RecordBatch]):
    """DuckDB runs one query at a time, so the rest is set aside before the next one starts."""

    def __init__(self, first: pa.RecordBatch | None, rest: Batches) -> None:
        self._first, self._rest = first, rest
        self._file: IO[bytes] | None = None

    def __next__(self) -> pa.RecordBatch:
        first, self._first = self._first, None
        return next(self._rest) if first is None else first

    def set_aside(self) -> None:
        """A failure is kept for the reader, who meets it after the rows that came before."""
        writer, count, size, failure = None, 0, 0, None
        try:
            with scratch_errors():
                for batch in self._rest:
                    if not writer:
                        self._file = scratch_file(_BYTES_KEPT_IN_MEMORY)
                        writer = pa.ipc.new_stream(self._file, batch.schema)
                    writer.write_batch(batch)
                    count, size = count + 1, size + batch.get_total_buffer_size()
                    if size > _MOST_BYTES:
                        raise LimitExceeded(f"Over {_MOST_BYTES // 10**9} GB of rows are unread.")
        except Error as error:
            failure = error
        self._rest.close()
        self._rest = _read_back(self._file, count, failure)

    def close(self) -> None:
        self._first = None
        self._rest.close()
        discard(self._file)


def _read_back(file: IO[bytes] | None, count: int, failure: Error | None) -> Batches:
    if file and count:
        with scratch_errors(), file:
            file.seek(0)
            reader = pa.ipc.open_stream(file)
            yield from (reader.read_next_batch() for _ in range(count))
    if failure:
        raise failure
