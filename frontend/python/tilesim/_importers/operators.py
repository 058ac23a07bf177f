"""A device's launches, gathered into the operators that made them."""

import re
from dataclasses import dataclass
from functools import lru_cache

from .calls import work_of
from .launches import Launch, Step, Trace
from .work import Operand, Work, work

# A kernel's kind, by the words of its name. The first that matches wins.
_KINDS = {
    "collective": r"nccl|rccl|all_?reduce|all_?gather|reduce_?scatter|cross_device",
    "moe": r"moe|expert|^bmm_",
    "attention": r"attention|attn|fmha|flash_|mla",
    "gemm": r"gemm|gemv|cijk_|nvjet|cutlass|xmma|matmul|splitk|marlin|conv",
    "rmsnorm": r"rms_?norm",
    "layernorm": r"layer_?norm",
    "rope": r"rotary|rope",
    "silu_mul": r"act_and_mul|silu_and_mul",
}


@lru_cache(maxsize=4096)
def kind_of(name: str) -> str:
    return next((kind for kind, words in _KINDS.items() if re.search(words, name.lower())), "")


@lru_cache(maxsize=4096)
def short_name(kernel: str) -> str:
    """Without its namespaces, templates and arguments."""
    if kernel.startswith("_Z"):
        pieces = [kernel[found.end() :][: int(found[0])] for found in re.finditer(r"\d+", kernel[:80])]
        return next((piece for piece in pieces if "kernel" in piece.lower()), kernel)[:48]
    words = re.findall(r"([A-Za-z_]\w*)\s*[<(]", kernel.replace("(anonymous namespace)", ""))
    names = (word for word in words if word not in ("enable_if", "_typeConvert", "void"))
    return str(next(names, kernel))[:48]


@dataclass(slots=True)
class Traced:
    launches: list[Launch]
    wait: float  # for which the device had been idle, because the host had not launched it yet
    after: int | None  # another stream, whose work ended since its own stream last began any
    step: Step | None
    name: str = ""
    work: Work | None = None

    @property
    def longest(self) -> Launch:
        return (
            self.launches[0]
            if len(self.launches) == 1
            else max(self.launches, key=lambda launch: launch.time)
        )

    @property
    def kind(self) -> str:
        call = self.launches[0].call
        return (kind_of(call.name) if call else "") or kind_of(self.longest.name)


def _finishes(launch: Launch, last: Traced) -> bool:
    """Whether it is the kernel that sums the splits of the one before, where no call says so."""
    if launch.call or last.launches[0].call:
        return False
    kind = kind_of(launch.name)
    return (
        kind in ("gemm", "attention")
        and kind == last.kind
        and bool(re.search(r"reduce|combine|merge|PostGSU", short_name(launch.name), re.I))
    )


def _gathered(launches: list[Launch], trace: Trace) -> list[Traced]:
    operators: list[Traced] = []
    last_on: dict[int, Traced] = {}
    of_call: dict[object, Traced] = {}
    idle_from = launches[0].start
    for launch in launches:
        last = last_on.get(launch.stream)
        key = (launch.call, launch.stream) if launch.call and launch.is_kernel else None
        own = of_call.get(key) if key else last if last and _finishes(launch, last) else None
        is_late = launch.launched is not None and launch.launched > idle_from
        wait = max(0.0, launch.start - idle_from) if is_late else 0.0
        idle_from = max(idle_from, launch.start + launch.time)
        if own:
            own.launches.append(launch)
            own.wait += wait
            continue
        ends = (
            (other.launches[-1].start + other.launches[-1].time, stream)
            for stream, other in last_on.items()
            if other is not last
        )
        ended = [end for end in ends if (last.launches[0].start if last else -1) < end[0] <= launch.start]
        operators.append(Traced([launch], wait, max(ended)[1] if ended else None, trace.step_of(launch)))
        last_on[launch.stream] = of_call[key] = operators[-1]
    return operators


def operators_of(launches: list[Launch], trace: Trace) -> list[Traced]:
    operators = _gathered(sorted(launches, key=lambda launch: launch.start), trace)
    known: dict[object, Work | None] = {}
    for each in operators:
        launch = each.longest
        call = launch.call if launch.is_kernel else None
        each.name = (
            call.name if call else short_name(launch.name) if launch.is_kernel else launch.name.split(" (")[0]
        )
        if launch.copied > 1:
            moved = Operand(launch.copied // 2, "bf16")
            each.work = work("kv_write", [moved], [moved], rows=1, cols=moved.elements)
        elif call:
            key = (
                call.name,
                launch.name,
                each.step,
                str((call.dims, call.types, call.scalars, call.collective)),
            )
            if key not in known:
                known[key] = work_of(call, launch.name, each.step, trace.ranks)
            each.work = known[key]
    return operators
