"""How much of the KV cache can live on the host? Run `./dev build`, then this file. It needs matplotlib."""

import json
import subprocess

from matplotlib.figure import Figure
from study_rows import HERE, TILESIM

DECODE = "run --model llama-3-8b --phase decode --batch 16 --seq 8192 --format json"
LINKS = {32: "#f2b134", 64: "#d55e00", 128: "#3f8fd2", 450: "#0b3c85"}  # GB/s
SHARES = [2 ** (step / 2) / 256 for step in range(17)]
TOLERATED = 1.05


def step_time(link: int, share: float, prefetch: str = "256MiB") -> float:
    flags = ["--hw", str(HERE / "hardware/h100-host.toml"), "--set", f"host.bandwidth={link}GB/s"]
    flags += ["--place", f"kv_cache=host:{share}", "--prefetch", prefetch]
    return float(json.loads(subprocess.check_output([TILESIM, *DECODE.split(), *flags]))["time_us"])


baseline = step_time(64, 0)
figure = Figure(figsize=(6.5, 4.2), layout="constrained")
axes = figure.subplots()
free = {}
print("GB/s  prefetched  direct")
for link, colour in LINKS.items():
    for prefetch, style, label in (("256MiB", "-", f"{link} GB/s"), ("0", ":", None)):
        slowdowns = {share: step_time(link, share, prefetch) / baseline for share in SHARES}
        axes.loglog([100 * s for s in SHARES], list(slowdowns.values()), style, color=colour, label=label)
        free[link, prefetch] = max((s for s in SHARES if slowdowns[s] <= TOLERATED), default=0)
    print(f"{link:4}  {free[link, '256MiB']:10.1%}  {free[link, '0']:6.1%}")
axes.set(xlabel="KV cache on the host, %", ylabel="Step time, over that with none")
axes.set_title("Llama 3 8B decode, 16 x 8192 tokens; dotted without prefetch")
for axis in (axes.xaxis, axes.yaxis):
    axis.set_major_formatter("{x:g}")
axes.set_yticks([1, 2, 5, 10, 20, 50])
axes.legend(frameon=False)
figure.savefig("kv_offload.png")

print(f"\nFor {TOLERATED - 1:.0%} more time, 64 GB/s takes {free[64, '256MiB']:.1%} of the KV cache", end="")
print(f" and 450 GB/s takes {free[450, '256MiB']:.1%}. See kv_offload.png.")
