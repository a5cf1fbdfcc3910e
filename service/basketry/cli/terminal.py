"""Messages for the person at the terminal."""

import re
import sys

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(message: str) -> None:
    """Print to standard error. Messages quote users' data, which must not steer the terminal."""
    print(_CONTROL.sub("\ufffd", message), file=sys.stderr)
