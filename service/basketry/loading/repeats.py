"""Tells which files a table holds already, so that a load can be run again."""

import hashlib
from collections.abc import Callable, Iterator
from concurrent.futures import Executor

from basketry.loading.files import CHUNK_BYTES, SourceFile
from basketry.loading.incoming import BadInput
from basketry.views.load_record import LoadedFile


class Fingerprints:
    """They are worked out beside the reading, which seldom has to wait for them."""

    def __init__(
        self, sources: list[SourceFile], executor: Executor, check: Callable[[], None]
    ) -> None:
        self._check = check
        self._files = {
            source.path: executor.submit(self._of_start, source, source.path.stat().st_size)
            for source in sources
            if source.base_name
        }

    def of(self, sources: list[SourceFile]) -> list[LoadedFile]:
        return [self._files[source.path].result() for source in sources if source.base_name]

    def unseen(
        self, sources: list[SourceFile], loaded: list[LoadedFile], table: str
    ) -> Iterator[SourceFile]:
        by_name: dict[str, list[LoadedFile]] = {}
        for file in loaded:
            by_name.setdefault(file.name, []).append(file)
        for source in sources:
            earlier = by_name.setdefault(source.base_name, [])
            if source.base_name and (file := self._files[source.path].result()) in earlier:
                continue
            if any(
                each.size < file.size and self._of_start(source, each.size) == each
                for each in earlier
            ):
                raise BadInput(
                    f"{source.name} has grown since it was loaded into {table}, so its first rows "
                    "would count twice.",
                    hint="Load all files anew with --replace, or only the new rows as a file of "
                    "their own. --force appends it whole.",
                    sqlstate="23505",
                )
            earlier += self.of([source])
            yield source

    def _of_start(self, source: SourceFile, size: int) -> LoadedFile:
        digest, left = hashlib.sha256(), size
        with source.path.open("rb") as stream:
            while chunk := stream.read(min(left, 8 * CHUNK_BYTES)):
                self._check()
                digest.update(chunk)
                left -= len(chunk)
        return LoadedFile(source.base_name, size, digest.hexdigest())
