"""Uninitialised arrays from Arrow's pool.

The pool reuses pages. Fresh ones, which numpy would ask for, cost more to fault in than to fill.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from basketry.runtime.memory_watch import WATCH


class OverBudget(Exception):
    """Something needs more memory than it was given."""

    def __init__(self, what: str, needed: int) -> None:
        super().__init__(what, needed)
        self.what, self.needed = what, needed


def allocate[Scalar: np.generic](length: int, dtype: type[Scalar]) -> NDArray[Scalar]:
    """The array is aligned to 64 bytes."""
    WATCH.require_room(size := int(length) * np.dtype(dtype).itemsize)
    return np.frombuffer(pa.allocate_buffer(size), dtype)
