"""The best use of an H100's area for Llama-3-70B. The study is h100_area.toml.

Run `./dev build`, then `python3 examples/h100_area.py`. It needs matplotlib.
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure
from study_rows import Row, feasible_rows

KEYS = ("hbm.bandwidth", "matrix.rate", "l2.capacity", "l2.bandwidth", "smem.capacity")
GOALS = {"prefill": "prefill.time_us", "decode": "decode.time_us", "request": "time_us"}


def milliseconds(row: Row) -> tuple[float, float]:
    return float(row["prefill.time_us"]) / 1e3, float(row["decode.time_us"]) / 1e3


def draw(rows: list[Row], named: dict[str, Row], path: Path) -> None:
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    bandwidths = dict.fromkeys(row["hbm.bandwidth"] for row in rows)
    for bandwidth, colour in zip(bandwidths, ("#f2b134", "#d55e00", "#3f8fd2", "#0b3c85"), strict=True):
        points = [milliseconds(row) for row in rows if row["hbm.bandwidth"] == bandwidth]
        axes.plot(*zip(*points, strict=True), ".", color=colour, label=f"hbm.bandwidth {bandwidth}")
    for (name, row), marker in zip(named.items(), "sv^o", strict=True):
        label = name if name == "H100" else f"best for a {name}"
        axes.plot(*milliseconds(row), marker, color="black", fillstyle="none", ms=11, label=label)
    axes.set(xlabel="Prefill, ms", ylabel="Decode step, ms")
    axes.set_title(
        f"Chips of {float(named['H100']['area_mm2']):.0f} mm2, running Llama-3-70B on four devices"
    )
    figure.legend(frameon=False, ncols=4, loc="outside lower center")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("h100_area.png"))
    options = parser.parse_args()
    rows = feasible_rows("h100_area.toml")
    h100 = next(row for row in rows if all(row[key] == "x1" for key in KEYS))
    named = {"H100": h100}
    for goal, column in GOALS.items():
        times = [float(row[column]) for row in rows]
        named[goal] = rows[times.index(min(times))]
    draw(rows, named, options.out)

    print("best for  " + "  ".join(KEYS) + "  cores  mm2  prefill ms  decode ms  request ms")
    for name, row in named.items():
        values = "  ".join(f"{row[key]:>{len(key)}}" for key in (*KEYS, "cores"))
        prefill, decode, request = (float(row[column]) / 1e3 for column in GOALS.values())
        area = float(row["area_mm2"])
        print(f"{name:8}  {values}  {area:3.0f}  {prefill:10.1f}  {decode:9.1f}  {request:10.1f}")
    best = named["request"]
    speedup = float(h100["time_us"]) / float(best["time_us"])
    changes = ", ".join(f"{key} {best[key]}" for key in KEYS if best[key] != "x1")
    print(
        f"\nOf {len(rows)} chips, the best for a whole request has {changes or 'no change'}, and "
        f"{best['cores']} cores for the H100's {h100['cores']}.\n"
        f"It is {speedup:.2f} times as fast, at the same power limit. "
        f"Areas are rough, and HBM costs only its interface here. See {options.out}."
    )


if __name__ == "__main__":
    main()
