"""How much stacked SRAM does decode need? Run `./dev build`, then this file. It needs matplotlib."""

import json
import subprocess

from matplotlib.figure import Figure
from study_rows import HERE, TILESIM

DECODE = "run --model llama-3-8b --weight-dtype fp8 --phase decode --batch 8 --seq 2048 --format json"
SIZES = [1, 2, 4, 6, 8, 12, 16, 24]  # GiB


def decode(*flags: str) -> tuple[float, float]:
    """Returns the step's time and the size of the weights."""
    result = json.loads(subprocess.check_output([TILESIM, *DECODE.split(), *flags]))
    if not result["fits"]:
        raise SystemExit(result["warnings"])
    return result["time_us"], result["memory_bytes"]["weights"]


baseline, weights = decode("--hw", "h100")
cached, pinned = [], []
for size in SIZES:
    stacked = ["--hw", str(HERE / "hardware/h100-l3.toml"), "--set", f"l3.capacity={size}GiB"]
    # More capacity is more dies in the stack, whose wires are no longer.
    stacked += ["--set", "sram.scaling=off"]
    share = min(1, 0.95 * size * 2**30 / weights)
    # Warm: the step before has left in the caches whatever fits.
    cached.append(baseline / decode(*stacked, "--cache", "warm")[0])
    pinned.append(baseline / decode(*stacked, "--cache", "warm", "--place", f"weights=l3:{share}")[0])

figure = Figure(figsize=(6, 4), layout="constrained")
axes = figure.subplots()
axes.plot(SIZES, cached, "s-", color="#3f8fd2", label="as a plain cache")
axes.plot(SIZES, pinned, "o-", color="#d55e00", label="with weights pinned in it")
axes.set(title="Llama 3 8B decode, FP8 weights", xlabel="Stacked SRAM, GiB", ylabel="Speed-up over an H100")
axes.legend(frameon=False)
figure.savefig("stacked_sram.png")

print("GiB  cache  pinned")
for size, plain, held in zip(SIZES, cached, pinned, strict=True):
    print(f"{size:3}  {plain:.2f}x  {held:.2f}x")
_, size, plain, held = max((p - c, s, c, p) for s, c, p in zip(SIZES, cached, pinned, strict=True))
least = next(s for s, speedup in zip(SIZES, cached, strict=True) if speedup > 1.1)
print(f"\nThe weights are {weights / 2**30:.1f} GiB, and a plain cache gains under 10% below {least} GiB.")
print(f"Pinning matters most at {size} GiB: {held:.2f}x against {plain:.2f}x. See stacked_sram.png.")
