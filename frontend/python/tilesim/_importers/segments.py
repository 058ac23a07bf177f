"""A trace's operators as the tensors and segments of a workload file."""

from collections import Counter, defaultdict

from . import Entry, label
from .folding import stretches_of
from .operators import Traced
from .work import Operand, Work, work

_SIZES = ("batch", "m", "n", "k", "rows", "cols", "q_len", "kv_len")
_TOKEN = Operand(1, "bf16")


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


class Writer:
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
