"""Print a Markdown table of the simulator's own wall time and peak memory.

Run `./dev build`, then `python3 bench/speed.py` on an idle machine. It needs GNU time. Each figure is for a
whole process on one core, start-up and JSON output included; times are the median of the repeats.
"""

import argparse
import itertools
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

TILESIM = os.environ.get("TILESIM", str(Path(__file__).resolve().parents[1] / "build/tilesim"))


@dataclass(frozen=True)
class Case:
    name: str
    arguments: list[str]
    goal: str
    rows: int = 1


def kernel_rows() -> list[str]:
    """GEMMs, attention and row kernels of current models, on four generations of GPU."""
    rows = []
    for hardware, tokens in itertools.product(("a100", "l40s", "h100", "b200"), (3**i for i in range(10))):
        for n, k in itertools.product((1024, 4096, 6144, 28672), (1024, 4096, 14336)):
            rows.append(f"{hardware},gemm,{tokens},{n},{k}")
        for batch, q_len, kv_heads in itertools.product((1, 16), (1, tokens), (1, 8, 32)):
            rows.append(f"{hardware},attention,,,,{batch},{q_len},{tokens},32,{kv_heads},128")
        rows += [f"{hardware},{op},,,,,,,,,,{tokens},4096" for op in ("rmsnorm", "softmax", "silu_mul")]
    return rows


def cases(folder: Path) -> Iterator[Case]:
    def run(name: str, flags: str, goal: str) -> Case:
        return Case(name, ["run", "--format", "json", *flags.split()], goal)

    yield Case("Start-up alone", ["--version"], "")
    for phase, batch, seq in (
        ("prefill", 1, 1024),
        ("prefill", 32, 8192),
        ("prefill", 256, 131072),
        ("decode", 1, 1024),
        ("decode", 64, 8192),
        ("decode", 4096, 131072),
    ):
        flags = f"--model llama-3.1-70b --hw h100 --phase {phase} --batch {batch} --seq {seq}"
        yield run(f"Llama-3.1-70B {phase}, batch {batch:,}, {seq:,} tokens", flags, "20 ms, 100 MB")
    for phase, batch in (("prefill", 1), ("decode", 128)):
        flags = f"--model deepseek-v3 --hw h100 --phase {phase} --batch {batch} --seq 4096"
        yield run(f"DeepSeek-V3 {phase}, batch {batch}, 4,096 tokens", flags, "20 ms")
    flags = "--model llama-3.1-8b --hw h100 --phase generate --out-len 2048"
    yield run("Llama-3.1-8B generating 2,048 tokens", flags, "100 ms")
    for detail, goal in (("folded", ""), ("blocks", ""), ("steps", "2 s")):
        flags = f"--model llama-2-7b --hw a100 --layer --seq 512 --detail {detail}"
        yield run(f"Llama-2-7B layer, 512 tokens, at `{detail}`", flags, goal)
    flags = "--model llama-3-70b --hw h100 --tp 8 --phase decode --batch 32"
    yield run("Llama-3-70B decode at tp 8", flags, "100 ms")
    flags = "--model deepseek-v3 --hw h100 --dp 256 --ep 256 --phase decode --batch 8192 --seq 4096"
    yield run("DeepSeek-V3 decode on 256 devices", flags, "2 s")
    points = [
        f"h100,step,llama-3-70b,8,{phase},{batch},{seq}"
        for phase, batch, seq in itertools.product(("prefill", "decode"), range(1, 51), (512, 1000, 4096))
    ]
    sharded = folder / "sharded.csv"
    sharded.write_text("\n".join(["hardware,op,model,tp,phase,batch,seq", *points]))
    yield Case(f"Llama-3-70B at tp 8, mean of {len(points)}", ["predict", str(sharded)], "10 ms", len(points))
    rows = kernel_rows()
    shapes = folder / "shapes.csv"
    shapes.write_text(
        "\n".join(["hardware,op,m,n,k,batch,q_len,kv_len,heads,kv_heads,head_dim,rows,cols", *rows])
    )
    yield Case(f"A kernel row, mean of {len(rows):,}", ["predict", str(shapes)], "1 ms", len(rows))


def clocks() -> tuple[float, float]:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), used.ru_utime + used.ru_stime


def execute(command: list[str]) -> list[float]:
    """Return the wall time and the CPU time, which differ if the machine is busy."""
    start = clocks()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)}\n{done.stderr}")
    return [after - before for before, after in zip(start, clocks(), strict=True)]


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.{2 if seconds < 1e-3 else 1}f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9)
    repeats = parser.parse_args().repeats
    # A child of this process would inherit Python's own peak as its floor, so a small program starts it.
    gnu_time = shutil.which("time") or sys.exit("install GNU time (Debian's package 'time')")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("| Case | Wall time | CPU time | Peak memory | Goal |\n|---|---:|---:|---:|---|")
    with tempfile.TemporaryDirectory() as folder:
        peak = Path(folder, "peak")
        for case in cases(Path(folder)):
            execute([gnu_time, "--format=%M", f"--output={peak}", TILESIM, *case.arguments])
            runs = [execute([TILESIM, *case.arguments]) for _ in range(repeats)]
            wall, cpu = (
                milliseconds(statistics.median(times) / case.rows) for times in zip(*runs, strict=True)
            )
            megabytes = int(peak.read_text()) * 1024 / 1e6
            print(f"| {case.name} | {wall} | {cpu} | {megabytes:.0f} MB | {case.goal} |", flush=True)


if __name__ == "__main__":
    main()
