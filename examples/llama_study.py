"""Where Llama-2-7B's time and memory go, and what five common optimisations buy.

Run `./dev build`, then `python3 examples/llama_study.py`.
"""

import argparse
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

TILESIM = os.environ.get("TILESIM", str(Path(__file__).resolve().parents[1] / "build/tilesim"))

SCENARIOS = {
    "short prefill": "--seq 512",
    "long prefill": "--seq 4096",
    "single decode": "--phase decode --seq 2048",
    "batched decode": "--phase decode --seq 2048 --batch 32",
}
BASELINE = "baseline"
# The baseline is unfused, so that each of these is one change to it.
OPTIMISATIONS = {
    BASELINE: "--fusion off",
    "GQA, 8 KV heads": "--fusion off --set model.kv_heads=8",
    "8-bit KV cache": "--fusion off --kv-dtype fp8",
    "window of 1024": "--fusion off --window 1024",
    "4-bit weights": "--fusion off --weight-dtype int4",
    "fusion": "--fusion on",
}
PARTS = ("projections", "attention core", "FFN", "rest")


@dataclass(frozen=True)
class Run:
    time_us: float
    bound: str
    shares: dict[str, float]  # of the time, by part
    memory_bytes: dict[str, float]
    warnings: list[str]

    @property
    def memory_gb(self) -> float:
        return sum(self.memory_bytes.values()) / 1e9


Study = dict[str, dict[str, Run]]  # by optimisation, then by scenario


def part_of(component: str, kind: str) -> str:
    if component == "attention":
        return {"gemm": "projections", "attention": "attention core"}.get(kind, "rest")
    return "FFN" if component == "ffn" else "rest"


def simulate(hardware: str, flags: str) -> Run:
    command = [TILESIM, "run", "--model", "llama-2-7b", "--hw", hardware, "--format", "json", *flags.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    result = json.loads(done.stdout)
    shares = dict.fromkeys(PARTS, 0.0)
    for op in result["ops"]:
        shares[part_of(op["component"], op["kind"])] += op["time_us"] / result["time_us"]
    return Run(result["time_us"], result["bound"], shares, result["memory_bytes"], result["warnings"])


def study(hardware: str) -> Study:
    return {
        name: {scenario: simulate(hardware, f"{work} {change}") for scenario, work in SCENARIOS.items()}
        for name, change in OPTIMISATIONS.items()
    }


def speedup(runs: Study, optimisation: str, scenario: str) -> float:
    return runs[BASELINE][scenario].time_us / runs[optimisation][scenario].time_us


def table(title: str, rows: dict[str, list[str]]) -> str:
    lines = [
        [title, *SCENARIOS],
        ["---", *["---:"] * len(SCENARIOS)],
        *([name, *row] for name, row in rows.items()),
    ]
    return "".join(f"| {line[0]:18} | {' | '.join(f'{cell:>15}' for cell in line[1:])} |\n" for line in lines)


def report(runs: Study) -> str:
    plain = list(runs[BASELINE].values())
    time = {
        "total": [f"{run.time_us / 1e3:.1f} ms" for run in plain],
        "bound by": [run.bound for run in plain],
    }
    time |= {part: [f"{run.shares[part]:.0%}" for run in plain] for part in PARTS}
    memory = {
        role: [f"{run.memory_bytes[role] / 1e9:.2f} GB" for run in plain] for role in plain[0].memory_bytes
    }
    gains = {
        name: [
            f"{speedup(runs, name, scenario):.2f}x, {run.memory_gb:4.1f} GB" for scenario, run in row.items()
        ]
        for name, row in runs.items()
    }
    notes = {f"Note: {note}\n" for row in runs.values() for run in row.values() for note in run.warnings}
    tables = [table("Time", time), table("Memory", memory), table("Speed-up, memory", gains)]
    return "\n".join([*tables, *sorted(notes)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hw", default="a100", help="a preset or a hardware file (default: a100)")
    print(report(study(parser.parse_args().hw)), end="")
