"""The users of a database. They are kept beside it, in a file that only its owner can read."""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from basketry.errors import Error, InvalidValue
from basketry.server.auth.scram import Verifier

ROLES = ("guest", "reader", "writer")

_FORMAT = 2  # format 1 had no guests, and no record of who was removed
_LONGEST_NAME = 63  # bytes; PostgreSQL's clients assume it


@dataclass(frozen=True)
class User:
    name: str
    role: str
    verifier: Verifier

    @property
    def may_write(self) -> bool:
        return self.role == "writer"

    @property
    def is_guest(self) -> bool:
        return self.role == "guest"


@dataclass
class _Stored:
    users: dict[str, User] = field(default_factory=dict)
    removed: dict[str, float] = field(default_factory=dict)  # when, in seconds since 1970


class Users:
    """Read anew each time, so that a running server follows `basketry user`."""

    def __init__(self, database: Path | None) -> None:
        """Without a database file, the users last as long as this object."""
        self.path = database and Path(f"{database.resolve()}.users")
        self._unsaved = _Stored()

    def all(self) -> dict[str, User]:
        return self._read().users

    def removals(self) -> dict[str, float]:
        """Earlier grants to that name are void, so that a new user does not inherit them.

        Removing a user cannot delete them, since a server may have the database locked.
        """
        return self._read().removed

    def _read(self) -> _Stored:
        if not self.path:
            return self._unsaved
        try:
            stored = json.loads(self.path.read_text("utf-8"))
            if stored["format"] not in range(1, _FORMAT + 1):
                raise ValueError(f"it has format {stored['format']}, from a newer Basketry")
            users = {
                name: User(name, ROLES[ROLES.index(each["role"])], Verifier.parse(each["verifier"]))
                for name, each in stored["users"].items()
            }
            return _Stored(
                users, {name: float(at) for name, at in stored.get("removed", {}).items()}
            )
        except FileNotFoundError:
            return _Stored()
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise Error(
                f"Cannot read the users in {self.path}: {error}.", sqlstate="58030"
            ) from None

    def add(self, name: str, role: str, password: str) -> None:
        """It replaces a user of that name."""
        if not name.isprintable() or not 0 < len(name.encode()) <= _LONGEST_NAME:
            raise InvalidValue(f"A user's name must be 1 to {_LONGEST_NAME} bytes of plain text.")
        if not password:
            raise InvalidValue("The password is empty.")
        with self._changing() as stored:
            stored.users[name] = User(name, role, Verifier.of(password))

    def remove(self, name: str) -> None:
        with self._changing() as stored:
            if stored.users.pop(name, None) is None:
                raise InvalidValue(f"There is no user {name}.", sqlstate="42704")
            stored.removed[name] = time.time()

    @contextmanager
    def _changing(self) -> Iterator[_Stored]:
        if not self.path:
            yield self._unsaved
            return
        try:
            with FileLock(f"{self.path}.lock", mode=0o600):
                yield (stored := self._read())
                _save(stored, self.path)
        except OSError as error:
            raise Error(f"Cannot write {self.path}: {error.strerror}.", sqlstate="58030") from None


def _save(stored: _Stored, path: Path) -> None:
    entries = {
        name: {"role": user.role, "verifier": str(user.verifier)}
        for name, user in stored.users.items()
    }
    # A temporary file is readable by its owner alone, and keeps that mode when it is moved.
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=path.name, delete=False) as file:
        json.dump({"format": _FORMAT, "users": entries, "removed": stored.removed}, file, indent=2)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)
