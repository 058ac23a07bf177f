"""The JSON of PyTorch's profiler."""

import json
import sys
from typing import IO, Any

from . import BadInput, Entry
from .launches import Call, Launch, Step, Trace, step_in

_ON_DEVICE = {"kernel", "gpu_memcpy", "gpu_memset"}


class _Events:
    """Takes what it needs of each event as it is parsed, so that the others are never all in memory."""

    def __init__(self) -> None:
        self.launches: list[tuple[Launch, object, object]] = []
        self.calls: dict[object, Call] = {}
        self.launch_calls: dict[object, tuple[float, object]] = {}
        self.steps: list[tuple[float, float, Step]] = []

    def take(self, event: Entry) -> Any:
        if "ph" not in event:
            return event
        category, args = str(event.get("cat", "")).lower(), event.get("args", {})
        if event["ph"] != "X":
            return None
        name, start = sys.intern(str(event["name"])), float(event["ts"])
        if category in _ON_DEVICE:
            where = int(args.get("device", 0)), int(args.get("stream", 0))
            copied = int(args.get("bytes", 0)) if "DtoD" in name else 0
            launch = Launch(name, start, float(event["dur"]), *where, category == "kernel", copied)
            self.launches.append((launch, args.get("External id"), args.get("correlation")))
        elif category == "cpu_op":
            lists = (args.get(key, []) for key in ("Input Dims", "Input type", "Concrete Inputs"))
            call = self.calls[args.get("External id")] = Call(name, *lists)
            call.collective = args if "Collective name" in args else None
        elif category in ("cuda_runtime", "cuda_driver"):
            self.launch_calls[args.get("correlation")] = start, args.get("External id")
        elif category == "user_annotation" and (step := step_in(name)):
            self.steps.append((start, start + float(event["dur"]), step))
        return None


def read_kineto(file: IO[bytes]) -> Trace:
    events = _Events()
    whole = json.loads(
        file.read().decode("utf-8-sig", errors="replace"), object_hook=events.take, strict=False
    )
    if not isinstance(whole, dict) or "traceEvents" not in whole:
        raise BadInput("is JSON, but not a trace of PyTorch's profiler: it has no traceEvents")
    events.calls.pop(None, None)
    for launch, external, correlation in events.launches:
        launch.launched, of_launch = events.launch_calls.get(correlation, (None, None))
        launch.call = events.calls.get(external or of_launch)
    launches = [launch for launch, _, _ in events.launches]
    used = {launch.device for launch in launches}
    gpus = whole.get("deviceProperties") or [{}]
    gpu = next((gpu for gpu in gpus if gpu.get("id") in used), gpus[0])
    return Trace(
        launches,
        str(gpu.get("name", "")),
        int(gpu.get("numSms", 0)),
        "pass record_shapes=True to torch.profiler.profile",
        int(whole.get("distributedInfo", {}).get("world_size", 0)),
        sorted(events.steps, key=lambda step: step[0]),
    )
