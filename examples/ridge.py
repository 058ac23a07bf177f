"""A linear layer crosses the ridge as its batch grows, on five devices.

Run `./dev build`, then `python3 examples/ridge.py`. It needs matplotlib.
"""

import argparse
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

TILESIM = os.environ.get("TILESIM", str(Path(__file__).resolve().parents[1] / "build/tilesim"))
WIDTH = 8192
BATCHES = [2**power for power in range(14)]
DEVICES = {
    "a10": ("#f2b134", "v"),
    "a100": ("#3f8fd2", "s"),
    "h100": ("#0b3c85", "o"),
    "b200": ("#d55e00", "D"),
    "tpu-v5e": ("#555555", "^"),
}


@dataclass
class Linear:
    batch: int
    intensity: float
    flops_per_s: float
    bound: str
    peak: float
    ridge: float


def simulate(device: str, batch: int) -> Linear:
    line = f"kernel gemm m={batch} n={WIDTH} k={WIDTH} --hw {device} --explain --format json"
    answer = json.loads(subprocess.check_output([TILESIM, *line.split()]))
    roof = answer["explanation"]["device"]
    rate = answer["flops"] / answer["time_us"] * 1e6
    return Linear(
        batch, answer["compulsory_intensity"], rate, answer["bound"], roof["peak_flops"], roof["ridge"]
    )


def draw(runs: dict[str, list[Linear]], path: Path) -> None:
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    for device, (colour, marker) in DEVICES.items():
        own = runs[device]
        peak, ridge = own[0].peak / 1e12, own[0].ridge
        xs = [run.intensity for run in own]
        axes.loglog([xs[0], ridge, xs[-1]], [peak * xs[0] / ridge, peak, peak], color=colour, lw=1)
        axes.loglog(xs, [run.flops_per_s / 1e12 for run in own], marker, color=colour, ms=5, label=device)
    axes.set(xlabel="Arithmetic intensity, FLOP/B, with each operand once", ylabel="Achieved rate, TFLOP/s")
    axes.set_title(f"A bf16 layer of {WIDTH} x {WIDTH}, as the batch doubles from 1 to {BATCHES[-1]}")
    axes.legend(frameon=False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("ridge.png"))
    options = parser.parse_args()
    runs = {device: [simulate(device, batch) for batch in BATCHES] for device in DEVICES}
    draw(runs, options.out)

    print("device   ridge, FLOP/B  bound at 1  batch past the ridge  first not bound by hbm  best, of peak")
    crossings = []
    for device, own in runs.items():
        past = next(run.batch for run in own if run.intensity > run.ridge)
        crossings.append(next(run.batch for run in own if run.bound != "hbm"))
        first = own[0]
        best = max(run.flops_per_s / run.peak for run in own)
        print(
            f"{device:7}  {first.ridge:13.0f}  {first.bound:>10}  {past:20}  {crossings[-1]:22}  {best:13.0%}"
        )
    print(
        f"\nHBM bounds the layer until the batch reaches {min(crossings)} to {max(crossings)}, "
        "by device.\nOne that sustains little of its peak, as under a tight power limit, crosses before its "
        f"datasheet's ridge. See {options.out}."
    )


if __name__ == "__main__":
    main()
