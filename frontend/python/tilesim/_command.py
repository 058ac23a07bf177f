"""`python -m tilesim`: fetches the configs that a line names, then becomes the program."""

import os
import re
import signal
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from . import _hub, _native
from ._native import InputError

PROGRAMS = Path(_native.__file__).absolute().parent / "bin"


def models_in(arguments: list[str]) -> Iterator[str]:
    words = [part for word in arguments for part in (word.split("=", 1) if word[:2] == "--" else [word])]
    if {"-h", "--help"} & set(words):
        return
    for before, word in pairwise(words):
        if before == "--model" or words[:2] == ["model", "show"]:
            yield word
        elif before in ("--vary", "--variant"):
            # A list runs on to the next KEY=.
            for names in re.findall(r"(?:^|,)\s*model\s*=([^=]*)(?:,|$)", word):
                yield from (name.strip() for name in names.split(","))
        elif words[0] == "sweep" and word.endswith(".toml") and Path(word).is_file():
            yield from _hub.models_in_study(word)


def main() -> int:
    os.environ.setdefault("TILESIM_PYTHON", sys.executable)
    try:
        for model in models_in(sys.argv[1:]):
            _hub.fetch(model)
        # Python ignores these, and the program would go on doing so.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execv(PROGRAMS / "tilesim", ["tilesim", *sys.argv[1:]])
    except (InputError, OSError) as error:
        print(f"tilesim: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
