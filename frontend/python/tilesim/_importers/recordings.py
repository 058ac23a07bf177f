"""A trace as a workload."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from . import BadInput, Entry, label
from .gpus import preset_of
from .launches import Launch, Trace
from .operators import Traced, operators_of
from .replays import supply_shapes
from .segments import Writer


@dataclass
class Choices:
    hw: str = ""  # that it was recorded on
    device: int | None = None
    every_device: bool = False  # one after another
    program: str = ""
    model_flags: list[str] = field(default_factory=list)


def _stack_of(operators: list[Traced]) -> str:
    names = " ".join({name for each in operators for name in (each.name, each.longest.name)})
    if re.search(r"sgl(ang|_kernel|_hip)", names):
        return "sglang"
    return "vllm" if re.search(r"vllm|\b_C::", names) else "torch-ops"


def _devices_of(trace: Trace, choices: Choices, notes: list[str]) -> list[list[Launch]]:
    devices: defaultdict[int, list[Launch]] = defaultdict(list)
    for launch in trace.launches:
        devices[launch.device].append(launch)
    numbers = ", ".join(map(str, sorted(devices)))
    if choices.device is not None:
        if choices.device not in devices:
            raise BadInput(f"has no kernels on device {choices.device}, only on {numbers}")
        return [devices[choices.device]]
    if len(devices) > 1 and not choices.every_device:
        notes.append(f"this is device {min(devices)} of the trace's {numbers}; --device imports another")
        return [devices[min(devices)]]
    return [devices[number] for number in sorted(devices)]


def trace_workload(trace: Trace, choices: Choices) -> Entry:
    if not any(launch.is_kernel for launch in trace.launches):
        raise BadInput("has no GPU kernels; record it with ProfilerActivity.CUDA, or with nsys --trace=cuda")
    notes: list[str] = []
    devices = [operators_of(launches, trace) for launches in _devices_of(trace, choices, notes)]
    operators = [each for device in devices for each in device]
    hw, stack = choices.hw or preset_of(trace.gpu, trace.cores), _stack_of(operators)
    if not hw:
        said = (
            f"no preset is of its GPU, '{label(trace.gpu)}' with {trace.cores} cores"
            if trace.gpu
            else "the trace does not name its GPU"
        )
        notes.append(
            f"{said}, so kernels that are not understood keep their times on any chip; name it with --hw"
        )
    if choices.model_flags:
        if not hw:
            raise BadInput(notes[-1])
        for device in devices:
            notes += supply_shapes(
                device, choices.program, [*choices.model_flags, f"--hw={hw}", f"--stack={stack}"]
            )
    calls = [each.launches[0].call for each in operators]
    if not any(call and call.dims for call in calls):
        # Its copies alone are not worth a device's name.
        for each in operators:
            each.work = each.work if each.launches[0].is_kernel else None
        notes.append(f"the trace has no shapes; to record them, {trace.how_to_record_shapes}")
    elif not choices.model_flags and sum(call is None for call in calls) > len(calls) / 2:
        notes.append("most kernels have no operator, as in a graph's replay; --model supplies their shapes")
    writer = Writer(hw, min(launch.start for launch in trace.launches))
    segments = [segment for device in devices for segment in writer.segments(device)]
    head = {"stack": stack, "launch": "kernel", "recorded_on": hw, "notes": [*dict.fromkeys(notes)]}
    return {**head, "tensors": writer.tensors.entries, "segments": segments}
