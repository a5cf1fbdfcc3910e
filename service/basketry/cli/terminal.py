"""Messages for the person at the terminal."""

import re
import sys

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def printable(text: str) -> str:
    """Messages quote users' data, which must not steer the terminal."""
    return _CONTROL.sub("\ufffd", text.replace("\t", "  "))
