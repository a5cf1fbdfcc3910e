"""Loads or compiles the kernels while nobody is waiting for them."""

from contextlib import suppress

import basketry

_QUERY = """
    MINE RULES OF item PER key FROM (VALUES (1, 'a'), (1, 'b')) AS lines(key, item)
    HAVING support > 0"""


def warm_up() -> None:
    # The program may end meanwhile.
    with suppress(basketry.Error, RuntimeError), basketry.connect() as spare:
        spare.sql(_QUERY)
