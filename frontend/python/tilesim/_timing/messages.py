"""What goes wrong, and how it is said."""

import sys

STILL_WORKS = "tilesim's predict, validate and calibrate still work"


class BadInput(Exception):
    """Ends the run with status 2."""


class Failure(Exception):
    """Ends the run with status 1."""


class Skip(Exception):
    """Leaves one row out. Of the model that --model names, it is bad input."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def warn(text: str) -> None:
    say(f"tilesim: warning: {text}")
