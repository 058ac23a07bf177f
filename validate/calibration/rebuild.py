"""Rebuild every shipped profile and fitted stack from a folder of measurements.

The folder holds HARDWARE/SUITE.csv files and a targets.csv that lists them. Each fit's errors are left in
BUILD/calibration/, where docs/figures/accuracy.py finds them.
"""

import argparse
import csv
import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ENGINE = "stack:launch.step_host,stack:launch.sequence_host,stack:collectives."


@dataclass(frozen=True)
class Fit:
    device: str
    suites: tuple[str, ...] = ()  # by default, all that run on one device
    keys: str = ""  # by default, all
    folds: int = 2
    sample: int = 500


def links(device: str, *more: str, sample: int = 500) -> Fit:
    return Fit(device, ("collectives", *more), "link.", folds=5, sample=sample)


# Each round starts from the earlier ones, which must be compiled in by then.
ROUNDS = {
    "kernels": [
        Fit(name) for name in ("h100-sxm", "a100-sxm-80gb", "b200", "l40s", "v100-pcie", "t4", "mi210")
    ],
    "relatives": [Fit(name) for name in ("a100-pcie-40gb", "h100-pcie", "a10", "mi300x")],
    # The A100's suites are of two NCCL releases. Fewer rows of the newer give the older more weight.
    "links": [
        *map(links, ("h100-sxm", "b200", "l40s")),
        links("a100-sxm-80gb", "all-reduce-llmcompass", "gpt3-layer-llmcompass", sample=56),
    ],
    "eager": [
        Fit(
            "a100-sxm-80gb",
            ("attention-standard-flash", "gemm-llmcompass", "vector-ops-llmcompass", "gpt3-layer-llmcompass"),
            "stack:",
        )
    ],
    "engines": [
        Fit("b200", ("serving-decode",), ENGINE),
        Fit("h100-sxm", ("serving-decode", "steps-trtllm", "generate-trtllm"), ENGINE),
        Fit("a100-sxm-40gb", ("steps-trtllm", "generate-trtllm"), ENGINE),
        Fit("a100-sxm-80gb", ("steps-sglang",), ENGINE),
    ],
}


def suites_of(measurements: Path, fit: Fit) -> list[Path]:
    with (measurements / "targets.csv").open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["hardware"] == fit.device]
    names = fit.suites or [row["suite"] for row in rows if row["area"] != "many-devices"]
    return [measurements / fit.device / f"{name}.csv" for name in names]


def compile_program(build: Path) -> None:
    subprocess.run(
        ["cmake", "--build", str(build), "--target", "tilesim"], check=True, stdout=subprocess.DEVNULL
    )


def calibrate(build: Path, measurements: Path, fit: Fit, errors: Path) -> None:
    options = f"--overwrite --fresh --folds {fit.folds} --sample {fit.sample} --format json".split()
    options += ["--out", str(errors.parent), *(["--fit", fit.keys] if fit.keys else [])]
    command = [str(build / "tilesim"), "calibrate", *map(str, suites_of(measurements, fit)), *options]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    errors.write_text(output, encoding="utf-8")
    report = json.loads(output)
    profile, *stacks = report["files"]
    if not fit.keys.startswith("stack:"):
        shutil.copy(profile, ROOT / "hw_models" / "profiles")
    for stack in stacks:
        shutil.copy(stack, ROOT / "workloads" / "stack" / "fitted")
    for suite in report["suites"]:
        fitted, held_out = suite["fitted"]["mean_pct"], suite["cross_validated"]["mean_pct"]
        print(f"{suite['suite']:42} {fitted:5.1f}% fitted {held_out:5.1f}% cross-validated", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurements", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="a configured build folder")
    parser.add_argument("--only", nargs="+", metavar="DEVICE", help="leave the other devices as they are")
    parser.add_argument("--start", choices=ROUNDS, default="kernels", help="leave out the rounds before this")
    arguments = parser.parse_args()
    names = list(ROUNDS)
    for number in range(names.index(arguments.start), len(names)):
        compile_program(arguments.build)
        for fit in ROUNDS[names[number]]:
            if arguments.only is None or fit.device in arguments.only:
                errors = arguments.build / "calibration" / f"{number}-{fit.device}.json"
                calibrate(arguments.build, arguments.measurements, fit, errors)
    compile_program(arguments.build)


if __name__ == "__main__":
    main()
