"""SMEM and register size for flash attention. The study is attention_sram.toml.

Run `./dev build`, then `python3 examples/attention_sram.py`. It needs matplotlib.
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure
from study_rows import feasible_rows

H100 = (228, 256)
STYLES = (("#f2b134", "v"), ("#3f8fd2", "s"), ("#0b3c85", "o"), ("#d55e00", "+"))

# By KiB of SMEM and of registers.
Times = dict[tuple[int, int], float]


def draw(times: Times, smems: list[int], files: list[int], path: Path) -> None:
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    for registers, (colour, marker) in zip(files, STYLES, strict=True):
        slowdowns = [times[smem, registers] / times[H100] for smem in smems]
        axes.semilogx(smems, slowdowns, marker=marker, color=colour, label=f"{registers} KiB of registers")
    axes.set_xticks(smems, [str(smem) for smem in smems])
    axes.minorticks_off()
    axes.set(xlabel="SMEM of a core, KiB", ylabel="Time over an H100's", ylim=0)
    axes.set_title("Causal attention over 4 x 4,096 tokens, tiled anew at each point")
    axes.legend(frameon=False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("attention_sram.png"))
    options = parser.parse_args()
    times: Times = {}
    areas = {}
    for row in feasible_rows("attention_sram.toml"):
        sizes = (int(row["smem.capacity"][:-3]), int(row["registers.capacity"][:-3]))
        times[sizes] = float(row["time_us"])
        areas[sizes] = float(row["area_mm2"])
    smems, files = (sorted({sizes[side] for sizes in times}) for side in (0, 1))
    draw(times, smems, files, options.out)

    print("SMEM KiB" + "".join(f"{registers:9} KiB" for registers in files) + "  of registers: time, us")
    for smem in smems:
        print(f"{smem:8}" + "".join(f"{times[smem, registers]:13.0f}" for registers in files))
    enough = min((sizes for sizes in times if times[sizes] <= 1.02 * times[H100]), key=areas.__getitem__)
    smem, registers = H100
    print(
        f"\n{enough[0]} KiB of SMEM and {enough[1]} KiB of registers are within 2% of an H100's {smem} and "
        f"{registers}, and save {areas[H100] - areas[enough]:.0f} mm2.\n"
        f"Half the registers take {times[smem, registers // 2] / times[H100]:.2f} times as long, and "
        f"{smems[0]} KiB of SMEM {times[smems[0], registers] / times[H100]:.1f} times. "
        f"Twice as much of both gains {times[H100] / times[2 * smem, 2 * registers] - 1:.1%}. "
        f"See {options.out}."
    )


if __name__ == "__main__":
    main()
