"""The tables of servers, training steps and imported traces, and the made-up inputs that they need."""

import json
import random
from pathlib import Path

from timing import ROOT, Cost, Table, duration, tilesim

AZURE = ROOT.parent / "shared/requests/AzureLLMInferenceTrace_conv.csv"


def cost_row(name: str, cost: Cost) -> list[str]:
    return [name, duration(cost.wall_s), duration(cost.cpu_s), f"{cost.peak_bytes / 1e6:.0f} MB"]


def servers() -> Table:
    server = "serve --model llama-3.1-8b --hw h100"
    load = f"{server} --seq 1024 --out-len 128 --length-ratio 0.5 --rate 20 --request-count"
    limits = "--devices 16 --seq 2048 --out-len 256 --max-ttft 1s --max-tpot 30ms"
    cases = {
        **(
            {"An hour of Azure's conversations: 19,366 requests": f"{server} --arrivals {AZURE}"}
            if AZURE.exists()
            else {}
        ),
        "100,000 requests": f"{load} 100000",
        "1,000,000 requests": f"{load} 1000000",
        "`plan` for Llama-3.1-70B on 16 devices": f"plan --model llama-3.1-70b --hw h100 {limits}",
    }
    yield ["Server, from a cold start", "Wall time", "CPU time", "Peak memory"]
    for name, line in cases.items():
        yield cost_row(name, tilesim(line, 1, memory=True))


def training() -> Table:
    model = "--model llama-3.1-405b --hw h100 --phase train --seq 8192"
    step = f"run {model} --tp 8 --pp 16 --dp 128 --zero 1 --sequence-parallel on --batch"
    yield ["Llama-3.1-405B on 16,384 devices", "Wall time", "CPU time", "Peak memory"]
    for micro_batches in (16, 4096):
        yield cost_row(
            f"A step of {micro_batches:,} micro-batches",
            tilesim(f"{step} {128 * micro_batches}", 5, memory=True),
        )
    yield cost_row("`layouts`", tilesim(f"layouts {model} --batch 2048 --devices 16384", 1, memory=True))


def write_trace(path: Path, events: int) -> None:
    """Steps of 32 layers of 24 products, with three events for each kernel."""
    draw = random.Random(0)
    layer = [(512, 128 * draw.randint(4, 64), 128 * draw.randint(4, 64)) for _ in range(24)]
    step = [*layer * 32, (8, 4096, 128256)]
    lines = []
    for number in range(1, events // 3 + 1):
        m, k, n = step[number % len(step)]
        shapes: dict[str, object] = {"Input Dims": [[m, k], [k, n]], "Input type": ["c10::BFloat16"] * 2}
        for category, name, args in (
            ("cpu_op", "aten::mm", shapes),
            ("cuda_runtime", "cudaLaunchKernel", {}),
            ("kernel", "sm90_xmma_gemm", {"stream": 7}),
        ):
            ids = {"External id": number, "correlation": number}
            event = {"ph": "X", "cat": category, "name": name, "ts": 40 * number, "dur": draw.uniform(20, 30)}
            lines.append(json.dumps({**event, "pid": 1, "tid": 1, "args": {**ids, **args}}))
    path.write_text('{"traceEvents": [' + ",\n".join(lines) + "]}")


def imports() -> Table:
    yield ["Trace", "Wall time", "CPU time", "Peak memory"]
    for events in (100_000, 1_000_000):
        write_trace(Path("trace.json"), events)
        line = "import trace.json --hw h100 --out imported.json --overwrite"
        yield cost_row(f"`import` of {events:,} events", tilesim(line, 1, memory=True))
        yield cost_row("`run` of that", tilesim("run --workload imported.json --hw b200", 1, memory=True))
