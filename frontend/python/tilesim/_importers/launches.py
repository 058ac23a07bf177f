"""What a profiler saw, whichever it was. Times are in microseconds."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Any

from . import Entry


@dataclass(eq=False, slots=True)
class Call:
    """One of the program's operators. Its lists have an item for each argument, if shapes were recorded."""

    name: str
    dims: list[Any]
    types: list[str]
    scalars: list[str]
    collective: Entry | None = None


@dataclass(slots=True)
class Launch:
    name: str
    start: float
    time: float
    device: int
    stream: int
    is_kernel: bool  # and not a copy or a fill
    copied: int = 0  # bytes, within the device
    call: Call | None = None
    launched: float | None = None  # when the host asked for it


@dataclass(frozen=True)
class Step:
    """An engine's batch, as its annotation gives it. A count of 0 keys means that it does not say."""

    prompts: int
    prompt_tokens: int
    prompt_keys: int
    decodes: int
    decode_keys: int


def step_in(annotation: str) -> Step | None:
    if found := re.fullmatch(
        r"execute_\d+_context_(\d+)\(sq(\d+)sk(\d+).*_generation_(\d+)\(sq\d+sk(\d+).*", annotation
    ):
        return Step(*map(int, found.groups()))
    if found := re.fullmatch(r"execute_context_(\d+)\((\d+)[^)]*\)_generation_(\d+)\(.*", annotation):
        return Step(int(found[1]), int(found[2]), 0, int(found[3]), 0)
    return None


@dataclass
class Trace:
    launches: list[Launch]
    gpu: str  # as its driver names it; empty if the trace does not
    cores: int
    how_to_record_shapes: str
    ranks: int = 0
    steps: list[tuple[float, float, Step]] = field(default_factory=list)  # by their start on the host

    def step_of(self, launch: Launch) -> Step | None:
        if launch.launched is None:
            return None
        index = bisect_right(self.steps, launch.launched, key=lambda step: step[0]) - 1
        return self.steps[index][2] if index >= 0 and launch.launched <= self.steps[index][1] else None
