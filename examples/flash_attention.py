"""Standard against flash attention, as the sequence grows.

Run `./dev build`, then `python3 examples/flash_attention.py`. It needs matplotlib.
"""

import argparse
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

TILESIM = os.environ.get("TILESIM", str(Path(__file__).resolve().parents[1] / "build/tilesim"))
LENGTHS = [2**power for power in range(7, 15)]
STYLES = {"standard": ("#d55e00", "s"), "flash": ("#0b3c85", "o")}


@dataclass
class Attention:
    time_ms: float
    hbm_gb: float
    bound: str


def simulate(hardware: str, kind: str, length: int) -> Attention:
    """Causal attention with Llama-2-7B's heads."""
    shape = f"q_len={length} kv_len={length} heads=32 kv_heads=32 head_dim=128 attention={kind}"
    command = [TILESIM, "kernel", "attention", *shape.split(), "--hw", hardware, "--format", "json"]
    answer = json.loads(subprocess.check_output(command))
    return Attention(answer["time_us"] / 1e3, answer["traffic_bytes"]["hbm"] / 1e9, answer["bound"])


def draw(runs: dict[str, list[Attention]], hardware: str, path: Path) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    time, traffic = figure.subplots(1, 2)
    for kind, (colour, marker) in STYLES.items():
        time.loglog(LENGTHS, [run.time_ms for run in runs[kind]], color=colour, marker=marker, label=kind)
        traffic.loglog(LENGTHS, [run.hbm_gb for run in runs[kind]], color=colour, marker=marker)
    time.set(xlabel="Sequence, tokens", ylabel="Time, ms")
    traffic.set(xlabel="Sequence, tokens", ylabel="HBM traffic, GB")
    time.legend(frameon=False)
    figure.suptitle(f"Causal attention with 32 heads of 128 on {hardware}", parse_math=False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hw", default="a100")
    parser.add_argument("--out", type=Path, default=Path("flash_attention.png"))
    options = parser.parse_args()
    runs = {kind: [simulate(options.hw, kind, length) for length in LENGTHS] for kind in STYLES}
    draw(runs, options.hw, options.out)

    print("tokens  standard, ms  flash, ms  speed-up  traffic saved")
    for length, standard, flash in zip(LENGTHS, runs["standard"], runs["flash"], strict=True):
        speedup, saving = standard.time_ms / flash.time_ms, standard.hbm_gb / flash.hbm_gb
        print(f"{length:6}  {standard.time_ms:12.3f}  {flash.time_ms:9.3f}  {speedup:7.1f}x  {saving:12.1f}x")
    print(
        f"\nAt {length} tokens flash attention is {speedup:.1f} times as fast. Standard attention moves "
        f"{saving:.0f} times the bytes\nand is bound by {standard.bound}; flash is bound by {flash.bound}. "
        f"See {options.out}."
    )


if __name__ == "__main__":
    main()
