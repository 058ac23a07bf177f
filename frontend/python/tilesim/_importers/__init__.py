"""Turns exported programs and profiler traces into workload files.

It needs only Python's own library and nothing else of tilesim, so the build also packs it as
`tilesim-import`, which the `import` and `validate` commands run.
"""

from typing import Any

Entry = dict[str, Any]


class BadInput(Exception):
    """Its message names the cause."""


def label(text: str) -> str:
    """Another program's name, as one that a workload file takes."""
    longest = 200
    line = "".join(letter if letter.isprintable() and letter != "#" else "_" for letter in text[:longest])
    return line.lstrip("@ ") or "unnamed"
