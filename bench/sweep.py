"""Print Markdown tables of a sweep's speed on one core and on two, and of its peak memory by size.

Run `./dev build`, then `python3 bench/sweep.py` on an idle machine. It needs GNU time, and a few minutes.
Every point is a different chip running a whole step of Llama-3-8B, so none can reuse another's work.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

TILESIM = os.environ.get("TILESIM", str(Path(__file__).resolve().parents[1] / "build/tilesim"))
STUDY = (
    "--model llama-3-8b --hw h100 --vary phase=prefill,decode --vary batch=1..64:log "
    "--vary seq=128..4096:log --vary cores=64..200 "
    "--vary l2.capacity=x0.25..x4:log --vary hbm.bandwidth=x0.5..x2"
)


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    megabytes: float


def sweep(points: int, jobs: int) -> Cost:
    # A child of this process would inherit Python's own peak as its floor, so a small program starts it.
    gnu_time = shutil.which("time") or sys.exit("install GNU time (Debian's package 'time')")
    with tempfile.TemporaryDirectory() as folder:
        line = f"sweep {STUDY} --samples {points} --jobs {jobs} --out rows.csv"
        command = [
            gnu_time,
            "--format=%e %U %S %M",
            "--output=cost",
            str(Path(TILESIM).resolve()),
            *line.split(),
        ]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode != 0 or "could not run" in done.stderr:
            sys.exit(f"tilesim {line}\n{done.stderr}")
        wall, user, system, kibibytes = map(float, Path(folder, "cost").read_text().split())
    return Cost(wall, user + system, kibibytes * 1024 / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=10_000, help="memory is also for a tenth and ten times")
    points = parser.parse_args().points
    one, two = sweep(points, 1), sweep(points, 2)
    print(
        f"| {points:,} points | Wall time | CPU time | Speed-up | Goal for 10,000 |\n|---|---:|---:|---:|---|"
    )
    for name, cost, goal in (("One core", one, ""), ("Two cores", two, "30 s, 1.8x")):
        speedup = one.wall_s / cost.wall_s
        print(f"| {name} | {cost.wall_s:.1f} s | {cost.cpu_s:.1f} s | {speedup:.2f}x | {goal} |")
    print("\n| Points | Wall time on two cores | Peak memory |\n|---:|---:|---:|")
    for size in (max(1, points // 10), points, points * 10):
        cost = two if size == points else sweep(size, 2)
        print(f"| {size:,} | {cost.wall_s:.1f} s | {cost.megabytes:.1f} MB |", flush=True)


if __name__ == "__main__":
    main()
