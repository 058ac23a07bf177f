"""Print the tables of docs/performance.md: the simulator's own time and memory.

Run `./dev test` first, on an idle machine. It needs GNU time, installs GenZ in build/genz the first
time, and takes about ten minutes.
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable

from builds import first_build, release_program
from timing import ROOT, Table, duration, measure, run, tilesim
from whole_runs import cost_row, imports, servers, training

CHIPS = "--vary cores=64..200 --vary l2.capacity=x0.25..x4:log --vary hbm.bandwidth=x0.5..x2"
STEPS = "--vary phase=prefill,decode --vary batch=1..64:log --vary seq=128..4096:log"
GENZ_POINTS = 50


def sweep(flags: str, points: int, jobs: int = 1) -> str:
    return f"sweep {flags} --samples {points} --jobs {jobs} --out rows.csv --overwrite"


def genz_python() -> str:
    environment = ROOT / "build/genz"
    python = str(environment / "bin/python")
    if not (environment / "installed").exists():
        run([sys.executable, "-m", "venv", str(environment)])
        subprocess.run([python, "-m", "pip", "install", "-qr", ROOT / "bench/requirements.txt"], check=True)
        (environment / "installed").touch()
    return python


def design_points() -> Table:
    points = 4000
    yield [
        "Llama-3.1-8B on changes of",
        "CPU time a point",
        "The first release",
        "GenZ",
        "Times faster than GenZ",
    ]
    for hardware in ("h100", "a100", "b200"):
        line = sweep(f"--model llama-3.1-8b --hw {hardware} {STEPS} {CHIPS}", points)
        released = measure([release_program(), *line.split()], 5).cpu_s / points
        ours = tilesim(line, 5).cpu_s / points
        theirs = float(run([genz_python(), str(ROOT / "bench/genz_points.py"), "rows.csv", str(GENZ_POINTS)]))
        yield [f"`{hardware}`", duration(ours), duration(released), duration(theirs), f"{theirs / ours:.0f}"]


def recent_models() -> Table:
    points = 1000
    yield ["Model on changes of a `b200`", "CPU time a point"]
    for model in ("qwen3-30b-a3b", "deepseek-v3", "qwen3.5-27b", "qwen3-next-80b-a3b", "deepseek-v3.2"):
        line = sweep(f"--model {model} --hw b200 {STEPS} {CHIPS}", points)
        yield [f"`{model}`", duration(tilesim(line, 3).cpu_s / points)]


def warm_steps() -> Table:
    yield ["Decode step of unequal sequences", "1", "32", "256"]
    for model, hardware in itertools.product(("llama-3.1-8b", "qwen3-30b-a3b"), ("h100", "a100")):
        lines = (
            [str(ROOT / "build/bench/bench_step_cost"), model, hardware, size] for size in ("1", "32", "256")
        )
        yield [
            f"`{model}` on `{hardware}`",
            *(duration(min(float(run(line)) for _ in range(3))) for line in lines),
        ]


def processes() -> Table:
    dense = "--model llama-3.1-70b --hw h100"
    experts = "--model deepseek-v3 --hw h100 --phase decode --seq 4096"
    layer = "--model llama-2-7b --hw a100 --layer --seq 512 --detail"
    cases = {
        "Llama-3.1-70B prefill, 1,024 tokens": dense,
        "Llama-3.1-70B decode, batch 64, 8,192 tokens": f"{dense} --phase decode --batch 64 --seq 8192",
        "Llama-3.1-70B prefill, a million tokens": f"{dense} --seq 1000000",
        "DeepSeek-V3 decode, batch 128": f"{experts} --batch 128",
        "Llama-3.1-70B generating 2,048 tokens": f"{dense} --phase generate --out-len 2048",
        "Llama-2-7B layer, 512 tokens, at `blocks`": f"{layer} blocks",
        "The same at `steps`": f"{layer} steps",
        "Llama-3.1-70B decode at tp 8": f"{dense} --tp 8 --phase decode --batch 32",
        "DeepSeek-V3 decode on 256 devices": f"{experts} --dp 256 --ep 256 --batch 8192",
        "The same on 1,024 devices": f"{experts} --dp 1024 --ep 256 --batch 32768",
    }
    yield ["Run", "Wall time", "CPU time", "Peak memory"]
    yield cost_row("`true`, which does nothing", measure(["true"], 51, memory=True))
    lines = {"`--version`": "--version"} | {
        name: f"run --format json {flags}" for name, flags in cases.items()
    }
    for name, line in lines.items():
        yield cost_row(name, tilesim(line, 15 if "steps" in line else 51, memory=True))


def steps() -> Table:
    attention = "attention q_len=8192 kv_len=8192 heads=32 kv_heads=8 head_dim=128 --hw a100 batch="
    gemm = "gemm n=8200 k=8192 --hw h100 m="
    cases = [("Causal attention", f"{attention}{batch}") for batch in (1, 4, 13)]
    cases += [("GEMM with edge tiles", f"{gemm}{rows}") for rows in (24_000, 240_000)]
    yield ["Kernel", "Tasks", "Wall time", "Tasks a second", "Bytes a task"]
    for name, kernel in cases:
        cost = tilesim(f"kernel {kernel} --detail steps --format json", 3, memory=True)
        tasks = sum(each["tasks"] for op in json.loads(cost.output)["ops"] for each in op["kernels"])
        millions, rate = f"{tasks / 1e6:.1f} million", f"{tasks / cost.wall_s / 1e6:.1f} million"
        yield [name, millions, duration(cost.wall_s), rate, f"{cost.peak_bytes / tasks:.0f}"]


def sizes() -> Table:
    points = 400
    ladders = {
        "Batch, from 1": [f"--batch {10**power}" for power in range(4)],
        "Length, from 100": [f"--batch 8 --seq {10**power}" for power in range(2, 6)],
        "Layers, from 8": [f"--batch 8 --set model.layers={8 * 10**power}" for power in range(4)],
    }
    yield ["CPU time a point", "x1", "x10", "x100", "x1,000", "Largest rise"]
    cases = [
        *itertools.product(ladders, ("prefill", "decode"), ["h100"]),
        ("Batch, from 1", "decode", "b200"),
    ]
    for name, phase, hardware in cases:
        flags = f"--model llama-3.1-8b --hw {hardware} --phase {phase} {CHIPS}"
        lines = [sweep(f"{flags} {size}", points) for size in ladders[name]]
        costs = [tilesim(line, 3).cpu_s / points for line in lines]
        rise = max(after / before for before, after in itertools.pairwise(costs))
        yield [f"{name}; {phase} on `{hardware}`", *map(duration, costs), f"{rise:.1f}x"]


def sweeps() -> Table:
    flags = f"--model llama-3.1-8b --hw h100 {STEPS} {CHIPS}"
    layouts = "layouts --model deepseek-v3 --hw gb200 --devices 72 --phase decode"
    yield ["Sweep", "Wall time", "Peak memory"]
    cases = {
        "10,000 points on one core": sweep(flags, 10_000),
        "10,000 points on two cores": sweep(flags, 10_000, 2),
        "100,000 points on two cores": sweep(flags, 100_000, 2),
        "1,000 points at tp 8 on one core": sweep(f"{flags} --tp 8", 1000),
        "`layouts` of DeepSeek-V3 on 72 devices": layouts,
    }
    for name, line in cases.items():
        cost = tilesim(line, 1, memory=True)
        yield [name, duration(cost.wall_s), f"{cost.peak_bytes / 1e6:.0f} MB"]


TABLES: list[Callable[[], Table]] = [
    first_build,
    design_points,
    recent_models,
    warm_steps,
    processes,
    steps,
    sizes,
    sweeps,
    servers,
    training,
    imports,
]


def markdown(table: Table) -> str:
    header, *rows = table
    lines = ["| " + " | ".join(cells) + " |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---|" + "---:|" * (len(header) - 1), *lines[1:]]) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=[table.__name__ for table in TABLES])
    parser.add_argument("--write", action="store_true", help="also put the tables into the page")
    options = parser.parse_args()
    page = ROOT / "docs/performance.md"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for table in TABLES:
            if options.only not in (None, table.__name__):
                continue
            text = markdown(table())
            print(text, flush=True)
            if options.write:
                marker = f"<!-- {table.__name__} -->\n"
                page.write_text(re.sub(marker + r"(\|.*\n)*", marker + text, page.read_text()))


if __name__ == "__main__":
    main()
