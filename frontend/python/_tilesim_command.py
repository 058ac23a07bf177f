"""The installed `tilesim` command.

It lies outside the package, and imports nothing that Python has not already loaded, since importing the
package takes many times as long as a simulation. Only a line that may name a model to fetch needs that.
"""

import _signal  # type: ignore[import-not-found]
import os
import sys


def may_name_a_hub_id(arguments: list[str]) -> bool:
    """An id has a slash, or else it is in a study's file."""
    line = " ".join(arguments)
    return ("model" in line and "/" in line) or (arguments[:1] == ["sweep"] and ".toml" in line)


def main() -> int:
    program = f"{__file__.rpartition('/')[0]}/tilesim/bin/tilesim"
    os.environ.setdefault("TILESIM_PYTHON", sys.executable)
    if not may_name_a_hub_id(sys.argv[1:]) and os.access(program, os.X_OK):
        # Python ignores these, and the program would go on doing so.
        for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
            _signal.signal(number, _signal.SIG_DFL)
        os.execv(program, ["tilesim", *sys.argv[1:]])
    from tilesim import _command

    return _command.main()
