"""A forked child has a copy of its parent's connections, but none of the threads behind them."""

import os

from basketry.errors import Error


def require_own_process(opener: int) -> None:
    """The child would hang, or write to the file behind its parent's back."""
    if opener != os.getpid():
        raise Error(
            "This database was opened before the process forked, so only the parent can use it.",
            hint="Connect in the child, to a file that the parent has closed or to a server. "
            'Or start processes with multiprocessing\'s method "spawn".',
            sqlstate="55006",
        )
