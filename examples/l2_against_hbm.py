"""L2 capacity against HBM bandwidth, for prefill and decode. The study is l2_against_hbm.toml.

Run `./dev build`, then `python3 examples/l2_against_hbm.py`. It needs matplotlib.
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure
from study_rows import Row, feasible_rows

PHASES = ("prefill", "decode")
RESOURCES = {"l2.capacity": ("#3f8fd2", "s"), "hbm.bandwidth": ("#d55e00", "o")}


def added_area(row: Row, baseline: Row) -> float:
    return float(row["area_mm2"]) - float(baseline["area_mm2"])


def speedup(row: Row, baseline: Row, phase: str) -> float:
    return float(baseline[f"{phase}.time_us"]) / float(row[f"{phase}.time_us"])


def draw(lines: dict[str, dict[str, Row]], baseline: Row, path: Path) -> None:
    figure = Figure(figsize=(9, 4), layout="constrained")
    for axes, phase in zip(figure.subplots(1, 2, sharey=True, squeeze=False)[0], PHASES, strict=True):
        for key, (colour, marker) in RESOURCES.items():
            points = {
                value: (added_area(row, baseline), speedup(row, baseline, phase))
                for value, row in lines[key].items()
            }
            axes.plot(*zip(*points.values(), strict=True), marker=marker, color=colour, label=key)
            last = list(points)[-1]
            axes.annotate(last, points[last], (0, 8), textcoords="offset points", ha="center", color=colour)
        axes.set(title=phase, xlabel="Added area, mm2", ylabel="Speed-up over an H100")
        axes.margins(y=0.1)
        axes.legend(frameon=False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("l2_against_hbm.png"))
    options = parser.parse_args()
    rows = feasible_rows("l2_against_hbm.toml")
    lines = {
        key: {row[key]: row for row in rows if row[other] == "x1"}
        for key, other in zip(RESOURCES, reversed(RESOURCES), strict=True)
    }
    baseline = lines["l2.capacity"]["x1"]
    draw(lines, baseline, options.out)

    doubled = {key: line["x2"] for key, line in lines.items()}
    print("doubled        added mm2  prefill  decode")
    for key, row in doubled.items():
        prefill, decode = (speedup(row, baseline, phase) for phase in PHASES)
        print(f"{key:13}  {added_area(row, baseline):9.0f}  {prefill:6.3f}x  {decode:5.3f}x")
    print()
    for phase in PHASES:
        gains = {key: speedup(row, baseline, phase) - 1 for key, row in doubled.items()}
        best, other = sorted(gains, key=lambda key: -gains[key] / added_area(doubled[key], baseline))
        verdict = f"spend on {best}" if gains[best] > 0.02 else "neither is worth its area"
        print(
            f"For {phase}, bound by {baseline[f'{phase}.bound']}, {verdict}: "
            f"twice the {best} gains {gains[best]:.1%}, and twice the {other} {gains[other]:.1%}."
        )
    print(f"See {options.out}.")


if __name__ == "__main__":
    main()
