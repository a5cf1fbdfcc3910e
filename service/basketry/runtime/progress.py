"""What a connection is doing just now. Another thread may read it at any time."""

from collections.abc import Callable

FractionDone = Callable[[], float | None]  # the part done, from 0 to 1, if that is known


def _unknown() -> None:
    return None


class Progress:
    def __init__(self) -> None:
        self._state: tuple[str, FractionDone] = "", _unknown

    def begin(self, phase: str, measure: FractionDone = _unknown) -> None:
        self._state = phase, measure

    def track(self, measure: FractionDone) -> None:
        """A better measure of the same phase."""
        self._state = self._state[0], measure

    def read(self) -> tuple[str, float | None]:
        phase, measure = self._state
        return phase, measure()
