"""Top-k against dense attention in a DeepSeek-V3 layer, up to a million tokens. It needs matplotlib."""

import json
import subprocess

from matplotlib.figure import Figure
from study_rows import TILESIM

LENGTHS = [2**power for power in range(12, 21)]
PHASES = {
    "Decode, batch 8": "--phase decode --batch 8 --seq {}",
    "Prefill, 2048 more": "--seq 2048 --context {}",
}
PATTERNS = {"dense": "causal", "top-k": "top_k:2048", "top-k of blocks": "top_k:2048:block=64"}


def attention_ms(step: str, pattern: str) -> tuple[float, float]:
    """All of the layer's attention, projections included, and the part that scores and selects keys."""
    line = f"run --model deepseek-v3 --hw h200 --layer {step} --pattern {pattern} --format json"
    ops = json.loads(subprocess.check_output([TILESIM, *line.split()], stderr=subprocess.DEVNULL))["ops"]
    kernels = [kernel for op in ops if op["component"] == "attention" for kernel in op["kernels"]]
    selector = [kernel for kernel in kernels if kernel["name"] in ("index", "top_k")]
    return sum(k["time_us"] for k in kernels) / 1e3, sum(k["time_us"] for k in selector) / 1e3


figure = Figure(figsize=(9, 3.8), layout="constrained")
conclusions = []
print(f"{'phase':18} {'tokens':>8}", *(f"{name + ', ms':>20}" for name in PATTERNS))
for axes, (phase, step) in zip(figure.subplots(1, 2), PHASES.items(), strict=True):
    runs = {name: [attention_ms(step.format(n), text) for n in LENGTHS] for name, text in PATTERNS.items()}
    dense, top_k, blocks = times = [[total for total, _ in series] for series in runs.values()]
    for name, series, marker in zip(PATTERNS, times, "so^", strict=True):
        axes.loglog(LENGTHS, series, marker=marker, label=name)
    axes.set(title=phase, xlabel="Context, tokens", ylabel="Attention in one layer, ms")
    axes.legend(frameon=False)
    for length, *row in zip(LENGTHS, *times, strict=True):
        print(f"{phase:18} {length:8}", *(f"{time:20.3f}" for time in row))
    wins = [n for n, plain, sparse in zip(LENGTHS, dense, top_k, strict=True) if sparse < plain]
    conclusions.append(
        f"{phase}: top-k {f'wins from {wins[0]} tokens' if wins else 'never wins'}. At {LENGTHS[-1]} it is "
        f"{dense[-1] / top_k[-1]:.1f} times as fast,\nwith {runs['top-k'][-1][1] / top_k[-1]:.0%} of its "
        f"time in the selector; selecting blocks of 64 is {dense[-1] / blocks[-1]:.0f} times as fast."
    )
figure.suptitle("DeepSeek-V3 on an H200: all keys, or the best 2048")
figure.savefig("sparse_attention.png")
print("", *conclusions, "See sparse_attention.png.", sep="\n")
