"""Is `tilesim-torch` in a checkout where nothing is built, as validate/cuda/measure-gpu.sh needs it."""

import sys
from importlib import import_module

if __name__ == "__main__":
    # Python puts a script's folder on its path, so the package loads without the rest of tilesim.
    sys.exit(import_module("_timing.command").main())
