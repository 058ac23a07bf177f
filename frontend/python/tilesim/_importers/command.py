"""What the program runs: it prints a workload file, or else why there is none, and exits with 2."""

import argparse
import gc
import json
import sys
from pathlib import Path

from . import BadInput
from .files import import_file
from .layout import laid_out
from .recordings import Choices


def main() -> None:
    parser = argparse.ArgumentParser(prog="tilesim-import", allow_abbrev=False)
    parser.add_argument("--file", type=Path, required=True)
    parser.add_argument("--hw", default="")
    parser.add_argument("--device", type=int)
    parser.add_argument("--every-device", action="store_true")
    parser.add_argument("--devices", type=int, default=0)
    parser.add_argument("--tilesim", default="tilesim")
    flags, of_model = parser.parse_known_args()
    # A trace's millions of objects have no cycles to collect.
    gc.disable()
    try:
        choices = Choices(flags.hw, flags.device, flags.every_device, flags.tilesim, of_model)
        print(laid_out(import_file(flags.file, choices, flags.devices), json.dumps))
    except BadInput as error:
        sys.stdout.buffer.write(str(error).encode(errors="replace"))
        sys.exit(2)
