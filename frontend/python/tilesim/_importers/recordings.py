"""A trace as a workload."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from . import BadInput, Entry, label
from .calls import Operand, Work, work
from .folding import stretches_of
from .gpus import preset_of
from .launches import Launch, Trace
from .operators import Traced, operators_of
from .replays import supply_shapes

_SIZES = ("batch", "m", "n", "k", "rows", "cols", "q_len", "kv_len")
_TOKEN = Operand(1, "bf16")


@dataclass
class Choices:
    hw: str = ""  # that it was recorded on
    device: int | None = None
    every_device: bool = False  # one after another
    program: str = ""
    model_flags: list[str] = field(default_factory=list)


class _Tensors:
    """A trace has no addresses. An operand is taken to be the latest result of its size and format."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.pools: defaultdict[tuple[int, Operand], list[str]] = defaultdict(list)  # the latest last
        self.latest: dict[int, str] = {}

    def new(self, operand: Operand) -> str:
        sizes = {key: size for key, size in (("elements", operand.elements), ("bytes", operand.size)) if size}
        name = f"t{len(self.entries)}"
        self.entries.append(
            {"name": name, **sizes, "dtype": operand.dtype, "role": operand.role, "carried": True}
        )
        return name

    def read(self, stream: int, operand: Operand, taken: list[str]) -> str:
        if operand.role != "activations":
            return self.new(operand)
        pool = self.pools[stream, operand]
        if not (free := [name for name in pool if name not in taken]):
            pool.insert(0, self.new(operand))
        return free[-1] if free else pool[0]

    def write(self, stream: int, operand: Operand, taken: list[str]) -> str:
        kept = 3
        pool = self.pools[stream, operand]
        free = [name for name in pool[: 1 - kept] if name not in taken]
        name = self.latest[stream] = free[0] if free else self.new(operand)
        pool[:] = [*(other for other in pool if other != name), name]
        return name


def _unknown(runs: list[Traced], hw: str) -> Work:
    time = sum(launch.time for each in runs for launch in each.launches) / len(runs)
    kind = runs[0].kind
    scaling = (
        "products" if kind in ("gemm", "attention", "moe") else "link" if kind == "collective" else "memory"
    )
    keys = {
        "time_us": max(round(time, 4), 0.001),
        "scales_with": scaling if runs[0].launches[0].is_kernel else "none",
    }
    return work("recorded", [], [_TOKEN], **keys, **({"hw": hw} if hw else {}))


class _Writer:
    def __init__(self, hw: str, origin: float) -> None:
        self.hw, self.origin = hw, origin
        self.tensors = _Tensors()
        self.streams: dict[tuple[int, int], int] = {}
        self.names: Counter[str] = Counter()

    def stream_of(self, device: int, stream: int) -> int:
        return self.streams.setdefault((device, stream), len(self.streams))

    def operator(self, runs: list[Traced]) -> Entry:
        first = runs[0]
        launch, done = first.launches[0], first.work or _unknown(runs, self.hw)
        stream, uses = self.stream_of(launch.device, launch.stream), list[str]()
        for operand in done.reads:
            uses.append(self.tensors.read(stream, operand, uses))
        reads: list[str | Entry] = [*uses]
        # It waits for another stream by reading a byte of that one's. A gate would take that for an operand.
        other = (
            None
            if first.after is None
            else self.tensors.latest.get(self.stream_of(launch.device, first.after))
        )
        if other and done.op != "silu_mul":
            reads.append({"tensor": other, "bytes": 1})
        for operand in done.writes:
            uses.append(self.tensors.write(stream, operand, uses))
        keys = dict(done.keys)
        # Results have a row for each name, so operators of other sizes get other names.
        sizes = "x".join(
            str(value) for key, value in keys.items() if key in _SIZES and (key, value) != ("batch", 1)
        )
        name = label(f"{first.name} {sizes} {done.reads[0].dtype}" if sizes and launch.call else first.name)
        self.names[name] += 1
        recorded = {
            "kernel": label(first.longest.name),
            "kernels": len(first.launches) if launch.is_kernel else 0,
            "linked": launch.call is not None,
            "time_us": [round(sum(one.time for one in each.launches), 4) for each in runs],
            "start_us": [round(each.launches[0].start - self.origin, 3) for each in runs],
            "wait_us": [round(each.wait, 3) for each in runs],
        }
        place = {"stream": stream, "reads": reads, "writes": uses[len(done.reads) :]}
        return {"name": f"{name}#{self.names[name]}", "op": done.op, **keys, **place, "recorded": recorded}

    def segments(self, operators: list[Traced]) -> list[Entry]:
        def likeness(each: Traced) -> object:
            first = each.launches[0]
            return (
                each.name,
                each.work or each.longest.name,
                first.stream,
                each.after,
                len(each.launches),
                first.call is None,
            )

        segments = []
        for start, period, repeats in stretches_of(map(likeness, operators)):
            runs = (operators[start + place : start + period * repeats : period] for place in range(period))
            segments.append({"repeats": repeats, "ops": [*map(self.operator, runs)]})
        return segments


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
    writer = _Writer(hw, min(launch.start for launch in trace.launches))
    segments = [segment for device in devices for segment in writer.segments(device)]
    head = {"stack": stack, "launch": "kernel", "recorded_on": hw, "notes": [*dict.fromkeys(notes)]}
    return {**head, "tensors": writer.tensors.entries, "segments": segments}
