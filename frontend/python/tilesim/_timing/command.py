"""What `tilesim-torch` runs. It reads its flags before it loads PyTorch, so `--help` needs none."""

import argparse
import sys

from .flags import parse
from .messages import STILL_WORKS, BadInput, Failure, Skip, say


def run_with_torch(flags: argparse.Namespace) -> None:
    try:
        import torch  # noqa: F401
    except ImportError as error:
        raise Failure(
            f"no PyTorch in {sys.executable} ({error}). {STILL_WORKS}, as does its probe"
        ) from error
    from .jobs import run

    run(flags)


def main(words: list[str] | None = None) -> int:
    try:
        run_with_torch(parse(words))
    except (BadInput, Skip, Failure, OSError) as error:
        say(f"tilesim: error: {error}")
        return 2 if isinstance(error, BadInput | Skip) else 1
    except KeyboardInterrupt:
        say("tilesim: interrupted; --resume goes on from here")
        return 130
    return 0
