"""How to divide 800 mm2 and 1.2 kW at 3 nm, from two starting points. The study is new_chip.toml.

Run `./dev build`, then `python3 examples/new_chip.py`. It needs matplotlib.
"""

import tempfile
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from study_rows import HERE, Row, feasible_rows

STARTS = {"h100": "#0b3c85", "b200": "#d55e00"}
# Each varied key, with the unit that it is shown in.
KEYS = {"hbm.bandwidth": "TB/s", "matrix.rate": "kFLOP/clk", "l2.capacity": "MiB", "l2.bandwidth": "kB/clk"}
SCALES = {"TB/s": 1, "GB/s": 1e-3, "MiB": 1, "FLOP/clk": 1e-3, "B/clk": 1e-3}


def rows_from(start: str) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, "study.toml")
        study.write_text((HERE / "new_chip.toml").read_text().replace('hw = "h100"', f'hw = "{start}"'))
        return feasible_rows(study)


def value_of(row: Row, key: str) -> float:
    unit = row[key].lstrip("0123456789. ")
    return float(row[key].removesuffix(unit)) * SCALES[unit]


def milliseconds(row: Row) -> float:
    return float(row["time_us"]) / 1e3


def dollars(row: Row) -> float:
    return float(row["cost_usd"])


def draw_front(axes: Axes, rows: list[Row], start: str) -> None:
    """Memory sets the cost, so the front has the fastest chip at each bandwidth that pays."""
    fastest = {row["hbm.bandwidth"]: row for row in sorted(rows, key=milliseconds, reverse=True)}
    front: list[Row] = []
    for row in sorted(fastest.values(), key=dollars):
        if not front or milliseconds(row) < milliseconds(front[-1]):
            front.append(row)
    axes.plot(
        list(map(dollars, front)),
        list(map(milliseconds, front)),
        "o-",
        color=STARTS[start],
        label=f"From the {start.upper()}",
    )
    for row, cheaper in zip(front, [None, *front], strict=False):
        # A label goes under its point where it would cover the one before.
        crowded = cheaper is not None and milliseconds(row) > 0.99 * milliseconds(cheaper)
        axes.annotate(
            f"{value_of(row, 'hbm.bandwidth'):g} TB/s, {row['cores']} cores",
            (dollars(row), milliseconds(row)),
            (6, -10) if crowded else (6, 5),
            textcoords="offset points",
            fontsize=8,
            color=STARTS[start],
        )


def draw_curve(axes: Axes, rows: list[Row], key: str, start: str) -> None:
    best = min(map(milliseconds, rows))
    values = sorted({value_of(row, key) for row in rows})
    losses = [
        100 * (min(milliseconds(row) for row in rows if value_of(row, key) == value) / best - 1)
        for value in values
    ]
    axes.plot(values, losses, "o-", color=STARTS[start])
    axes.set(xscale="log", xlabel=f"{key}, {KEYS[key]}", ylim=(-1, 25))
    axes.set_xticks(values, [f"{value:.3g}" for value in values], fontsize=8)
    axes.minorticks_off()


def main() -> None:
    studies = {start: rows_from(start) for start in STARTS}
    best = {start: min(rows, key=milliseconds) for start, rows in studies.items()}
    figure = Figure(figsize=(12, 5.2), layout="constrained")
    halves = figure.add_gridspec(1, 2)
    left, right = (figure.add_subfigure(halves[index]) for index in range(2))
    front, curves = left.subplots(), right.subplots(2, 2, sharey=True)
    print("start  " + "  ".join(KEYS) + "  cores  mm2  request ms  loss with the other's choice, %")
    for start, other in zip(STARTS, reversed(STARTS), strict=True):
        rows, own = studies[start], best[start]
        draw_front(front, rows, start)
        for axes, key in zip(curves.flat, KEYS, strict=True):
            draw_curve(axes, rows, key, start)
        # The two kinds of core differ in size, so each keeps the matrix rate that suits it.
        borrowed = min(
            milliseconds(row)
            for row in rows
            if all(row[key] == best[other][key] for key in KEYS if key != "matrix.rate")
        )
        values = "  ".join(f"{value_of(own, key):{len(key)}.1f}" for key in KEYS)
        size = f"{own['cores']:>5}  {float(own['area_mm2']):3.0f}"
        loss = 100 * (borrowed / milliseconds(own) - 1)
        print(f"{start:5}  {values}  {size}  {milliseconds(own):10.1f}  {loss:.1f}")
    for axes in curves.flat:
        axes.axhspan(-1, 5, color="0.92", zorder=0)
    front.set(
        xlabel="Cost of a chip, dollars",
        ylabel="A request to each model, ms",
        title="The front of time against cost",
    )
    front.margins(0.05, 0.08)
    least, most = front.get_xlim()
    front.set_xlim(least, most + 0.25 * (most - least))
    front.legend(frameon=False)
    right.suptitle("The best chip at each value; the band is within 5%")
    right.supylabel("Slower than the best, %", fontsize=10)
    figure.savefig("new_chip.png")
    print("\nThe last column is what a design loses with the other start's memory and L2.")
    print("No measurement backs these chips. See new_chip.png.")


if __name__ == "__main__":
    main()
