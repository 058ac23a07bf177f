"""Predicted against measured time: a column for each GPU and a row for each kind of kernel."""

from pathlib import Path

import matplotlib.pyplot as plt

Points = list[tuple[float, float]]


def draw_scatter(panels: dict[tuple[str, str], Points], path: Path) -> None:
    gpus = list(dict.fromkeys(gpu for gpu, _ in panels))
    kinds = list(dict.fromkeys(kind for _, kind in panels))
    figure, grid = plt.subplots(
        len(kinds), len(gpus), figsize=(11, 8), sharex=True, sharey=True, layout="constrained"
    )
    ends = (1.5, 1.5e5)
    for (gpu, kind), points in panels.items():
        axes = grid[kinds.index(kind)][gpus.index(gpu)]
        axes.fill_between(
            ends, [end / 1.25 for end in ends], [end * 1.25 for end in ends], color="0.85", lw=0
        )
        axes.scatter(*zip(*points, strict=True), s=3, alpha=0.5, color="#0072B2", linewidths=0)
        axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
        axes.text(0.05, 0.95, f"{gpu}\n{kind}", transform=axes.transAxes, va="top")
    figure.supxlabel("Measured time, µs. The grey band is a factor of 1.25 either way.")
    figure.supylabel("Simulated time (fitted), µs")
    figure.savefig(path, dpi=90)
