"""Times one row, by the probe's rules."""

import math
import statistics
from time import perf_counter

from torch import Tensor

from .devices import Cpu
from .kernels import BUILDERS
from .messages import Skip
from .nvml import mean_watts, readings_of
from .operands import Call, Operands
from .rows import Row

# A cold row's sets of operands together are this many times L2, so each is pushed out before its next turn.
ROTATION, MOST_CALLS = 4, 1024
# A round of calls is long against the gap between two graphs, and a sample against the pause after it.
ROUND_S, SAMPLE_S = 5e-3, 20e-3
SETTLING_SHARE, FEWEST_SAMPLES = 0.2, 3


def operand_sets(row: Row, device: Cpu) -> tuple[list[Call], bool]:
    """A call for each set, and whether a cold row's are still too small to push each other out of L2."""
    new = Operands(row["dtype"], device.device)
    calls = [BUILDERS[row["op"]](row, new)]
    output = calls[0]()
    if not output.isfinite().all():  # NaN draws less power than data
        raise Skip(f"its result overflows {row['dtype']}")
    needed = ROTATION * device.l2_bytes / (new.bytes + output.nbytes) if row["cache"] == "cold" else 0
    if needed > 1:
        calls += [BUILDERS[row["op"]](row, new) for _ in range(min(math.ceil(needed), MOST_CALLS - 1))]
    return calls, needed > len(calls)


def measure(row: Row, device: Cpu, seconds: float) -> Row:
    calls, flushed = operand_sets(row, device)
    rounds = min(
        math.ceil(ROUND_S / device.time(calls[0], 1, calls[0]) / len(calls)), MOST_CALLS // len(calls)
    )
    turns = list(range(len(calls))) * rounds
    outputs: list[Tensor | None] = [None] * len(calls)

    def one_round() -> None:
        for turn in turns:
            outputs[turn] = None  # frees the block for this call, so that each set keeps one output
            outputs[turn] = calls[turn]()

    work = device.capture(one_round) if row["launch"] == "graph" else one_round
    # Reading twice its size leaves L2 clean, where writing would leave dirty lines.
    lead_in = Operands("fp32", device.device)(device.l2_bytes // 2).sum if flushed else work
    start = perf_counter()
    round_s = device.time(work, 1, work)
    repeats = 1 if flushed else math.ceil(min(SAMPLE_S, seconds / 10) / round_s)
    while perf_counter() - start < SETTLING_SHARE * seconds:
        device.time(work, repeats, lead_in)
    samples: list[float] = []
    with readings_of(device.nvml) as readings:
        deadline = perf_counter() + seconds
        while len(samples) < FEWEST_SAMPLES or perf_counter() < deadline:
            samples.append(device.time(work, repeats, lead_in) / len(turns))
    cut = len(samples) // 10
    latency = statistics.fmean(sorted(samples)[cut : len(samples) - cut])
    cells: Row = {"latency_us": f"{1e6 * latency:.4f}", "samples": len(samples)}
    cells["spread_pct"] = f"{100 * statistics.stdev(samples) / statistics.fmean(samples):.2f}"
    cells["sustained_s"] = f"{perf_counter() - start:.3g}"
    if not flushed and (watts := mean_watts(readings)):  # the flush's energy cannot be told apart
        cells["energy_j"] = f"{watts * latency:.6g}"
    if clocks := [reading.clock_mhz for reading in readings if reading.clock_mhz]:
        cells["mean_clock_mhz"] = round(statistics.fmean(clocks))
    return cells
