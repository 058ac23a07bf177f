"""What the command writes to standard error."""

import sys
import warnings
from collections.abc import Iterable


class SimulationWarning(UserWarning):
    """A result stands, but with a caveat, such as a model that does not fit."""


def warn(messages: Iterable[str]) -> None:
    """Points each warning at the nearest line outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    for message in messages:
        warnings.warn(message, SimulationWarning, stacklevel=level)
