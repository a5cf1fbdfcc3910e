"""Tells which files a table holds already, so that a load can be run again."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from itertools import islice

from basketry.loading.files import CHUNK_BYTES, SourceFile
from basketry.loading.incoming import BadInput
from basketry.views.load_record import LoadedFile


class Fingerprints:
    """They are worked out beside the reading, which seldom has to wait for them."""

    def __init__(
        self, sources: list[SourceFile], executor: Executor, check: Callable[[], None]
    ) -> None:
        self._check = check
        self._digests = {
            source.path: executor.submit(self._digest, source, source.path.stat().st_size)
            for source in sources
            if source.base_name
        }

    def of(self, source: SourceFile, first_total: int | None = None) -> LoadedFile:
        """A report grows above its totals, so what precedes them is noted too."""
        size, digest = source.path.stat().st_size, self._digests[source.path].result()
        if first_total is None:
            return LoadedFile(source.base_name, digest, size, digest)
        with source.path.open("rb") as stream:
            size = sum(map(len, islice(stream, first_total - 1)))
        return LoadedFile(source.base_name, digest, size, self._digest(source, size))

    def unseen(
        self, sources: list[SourceFile], loaded: list[LoadedFile], table: str
    ) -> Iterator[SourceFile]:
        by_name = defaultdict(list)
        for file in loaded:
            by_name[file.name].append(file)
        for source in sources:
            if source.base_name:
                earlier, file = by_name[source.base_name], self.of(source)
                if any(each.sha256 == file.sha256 for each in earlier):
                    continue
                if any(self._starts_as(source, each) for each in earlier):
                    raise BadInput(
                        f"{source.name} has grown since it was loaded into {table}, so its first "
                        "rows would count twice.",
                        hint="Load all files anew with --replace, or only the new rows as a file "
                        "of their own. --force appends it whole.",
                        sqlstate="23505",
                    )
                earlier.append(file)
            yield source

    def _starts_as(self, source: SourceFile, file: LoadedFile) -> bool:
        is_longer = file.start_bytes < source.path.stat().st_size
        return is_longer and self._digest(source, file.start_bytes) == file.start_sha256

    def _digest(self, source: SourceFile, size: int) -> str:
        digest = hashlib.sha256()
        with source.path.open("rb") as stream:
            while chunk := stream.read(min(size, 8 * CHUNK_BYTES)):
                self._check()
                digest.update(chunk)
                size -= len(chunk)
        return digest.hexdigest()
