"""Run a command, and tell what it cost."""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

Table = Iterator[list[str]]
ROOT = Path(__file__).resolve().parents[1]
TILESIM = str(Path(os.environ.get("TILESIM", ROOT / "build/tilesim")).resolve())


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_bytes: int
    output: str


def run(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0 or "could not run" in done.stderr:
        sys.exit(f"{' '.join(command)}\n{done.stderr}")
    return done.stdout


def clocks() -> tuple[float, float]:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), used.ru_utime + used.ru_stime


def peak_bytes(command: list[str]) -> int:
    # A child of this process would inherit Python's own peak as its floor, so a small program starts it.
    gnu_time = shutil.which("time") or sys.exit("install GNU time (Debian's package 'time')")
    with tempfile.NamedTemporaryFile("r") as report:
        run([gnu_time, "--format=%M", f"--output={report.name}", *command])
        return int(report.read()) * 1024


def measure(command: list[str], repeats: int, memory: bool = False) -> Cost:
    """The median times of a whole process. The first run, which warms the file cache, gives its memory."""
    peak = peak_bytes(command) if memory else 0
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = clocks()
        output = run(command)
        walls.append(clocks()[0] - wall)
        cpus.append(clocks()[1] - cpu)
    return Cost(statistics.median(walls), statistics.median(cpus), peak, output)


def tilesim(line: str, repeats: int, memory: bool = False) -> Cost:
    return measure([TILESIM, *line.split()], repeats, memory)


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.1f} s"
    return f"{seconds * 1e3:.{2 if seconds < 1e-3 else 1 if seconds < 0.1 else 0}f} ms"
