"""Dense, hybrid and sparse models of like size, from 4,096 to a million tokens. It needs matplotlib."""

import json
import subprocess
from typing import Any

from matplotlib.figure import Figure
from study_rows import TILESIM

LENGTHS = [4**power for power in range(6, 11)]
# One skeleton, Qwen3.5-27B's, so that the three differ only in how they attend.
MODELS = {
    "dense": "--set model.mixers=attention",
    "hybrid": "",
    "sparse": "--set model.mixers=attention --set model.indexer.top_k=2048",
}
CHUNK = 2048
STEPS = {
    "decode": "--phase decode --batch 8 --seq {length}",
    "prefill": f"--seq {CHUNK} --context {{cached}}",
}
PANELS = (
    "Decode step of 8 sequences, ms",
    f"Prefill of the last {CHUNK} tokens, ms",
    "Cache and state of a sequence, GB",
)


def tilesim(command: str, kind: str, phase: str, length: int) -> dict[str, Any]:
    step = STEPS[phase].format(length=length, cached=length - CHUNK)
    line = f"{command} --model qwen3.5-27b --hw b200 {MODELS[kind]} {step} --format json"
    answer: dict[str, Any] = json.loads(
        subprocess.check_output([TILESIM, *line.split()], stderr=subprocess.DEVNULL)
    )
    return answer


def figures_of(kind: str, length: int) -> tuple[float, float, float]:
    decode, prefill = (tilesim("run", kind, phase, length) for phase in STEPS)
    return decode["time_us"] / 1e3, prefill["time_us"] / 1e3, prefill["memory_bytes"]["kv_cache"] / 1e9


def wanted_by(kind: str, phase: str) -> str:
    """Doubling the cores or the clock doubles several resources at once, so those are passed over."""
    resources = tilesim("sensitivity", kind, phase, LENGTHS[-1])["resources"]
    best = next(each for each in resources if each["resource"] not in ("cores", "clock"))
    return f"{phase} wants {best['resource']} ({best['changes'][-1]['speedup']:.2f}x from twice as much)"


def main() -> None:
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    panels = figure.subplots(1, 3)
    print(f"{'model':7}{'tokens':>9}{'decode ms':>11}{'prefill ms':>12}{'cache GB':>10}")
    for kind, marker in zip(MODELS, "so^", strict=True):
        rows = [figures_of(kind, length) for length in LENGTHS]
        for length, (decode, prefill, cache) in zip(LENGTHS, rows, strict=True):
            print(f"{kind:7}{length:9}{decode:11.1f}{prefill:12.1f}{cache:10.2f}")
        for axes, series in zip(panels, zip(*rows, strict=True), strict=True):
            axes.loglog(LENGTHS, series, marker=marker, label=kind)
    for axes, title in zip(panels, PANELS, strict=True):
        axes.set(title=title, xlabel="Context, tokens")
        axes.set_xticks(LENGTHS, ["4k", "16k", "64k", "256k", "1M"])
        axes.tick_params(axis="x", which="minor", bottom=False)
        axes.yaxis.set_major_formatter("{x:g}")
    panels[0].legend(frameon=False)
    figure.suptitle("Three ways to attend in a 27B model, on a B200 with all the memory that they need")
    figure.savefig("long_context.png")
    print(f"\nAt {LENGTHS[-1]} tokens:")
    for kind in MODELS:
        print(f"{kind}: {', and '.join(wanted_by(kind, phase) for phase in STEPS)}.")
    print("See long_context.png.")


if __name__ == "__main__":
    main()
