"""A `torch.export` archive as a workload."""

import zipfile
from collections import Counter

from . import BadInput, Entry
from .exported import read_archive, read_program
from .graph import written
from .lowering import Lowering
from .patterns import find_patterns
from .sizes import NotPolynomial
from .splitting import mark_splits
from .unsplit import unsplit_note


def _workload_of(module: Entry, dynamic: bool, devices: int) -> Entry:
    program = read_program(module, dynamic)
    find_patterns(program)
    lowered = Lowering(program, devices)
    operators = lowered.operators
    if not operators:
        raise BadInput("the program computes nothing on floating-point tensors")
    formats = Counter(each.reads[0].buffer.dtype for each in operators if each.op == "gemm")
    dtype = max(
        formats, key=lambda name: (name != "fp8", formats[name]), default=operators[0].writes[0].buffer.dtype
    )
    units = mark_splits(
        operators, {lowered.parts[value].buffer for value in program.outputs if value in lowered.parts}
    )
    notes = []
    if lowered.guessed:
        notes.append(
            f"each of these is taken to be one pass over its tensors: {', '.join(sorted(lowered.guessed))}"
        )
    head = {"module": True, "dtype": dtype, "sizes": program.sizes, "split_units": units, "notes": notes}
    head["split_note"] = unsplit_note(operators, program) if units else ""
    return {**{key: value for key, value in head.items() if value}, **written(operators, dtype)}


def module_workload(archive: zipfile.ZipFile, devices: int = 0) -> Entry:
    """`devices` take part in each collective that does not say."""
    module = read_archive(archive)
    try:
        return _workload_of(module, True, devices)
    except NotPolynomial:
        return _workload_of(module, False, devices)
