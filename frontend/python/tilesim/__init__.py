"""How long a transformer takes on a GPU, why, and what would change on a different chip.

Arguments, attributes and columns have the names of the `tilesim` command's flags and JSON keys.
"""

import os as _os

from . import _native
from ._command import PROGRAMS as _PROGRAMS
from ._imports import from_torch
from ._native import InputError
from ._objects import Hardware, Model
from ._results import Comparison, Result, Served
from ._searches import layouts, optimize, plan, sensitivity
from ._simulations import compare, kernel, run, serve
from ._sweeps import pareto, sweep
from ._warnings import SimulationWarning
from ._workload import Workload

__version__ = _native.version
__all__ = [
    "Comparison",
    "Hardware",
    "InputError",
    "Model",
    "Result",
    "Served",
    "SimulationWarning",
    "Workload",
    "compare",
    "from_torch",
    "kernel",
    "layouts",
    "optimize",
    "pareto",
    "plan",
    "run",
    "sensitivity",
    "serve",
    "sweep",
]

_native.set_worker_folder(str(_PROGRAMS))
_os.register_at_fork(before=_native.end_idle_threads)
