"""Rebuild every shipped profile and fitted stack from a folder of measurements.

The folder holds the HARDWARE/SUITE.csv files that suites.csv lists. Each fit's errors are left in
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
class Round:
    keys: str = ""  # by default, all
    folds: int = 2


# Each round starts from the earlier ones, which must be compiled in by then.
ROUNDS = {
    "kernels": Round(),
    "relatives": Round(),
    "links": Round("link.", folds=5),
    "eager": Round("stack:"),
    "engines": Round(ENGINE),
    "libraries": Round("stack:block_gemm.,stack:collectives."),
}
# The A100's collectives are of two NCCL releases. Fewer rows of the newer give the older more weight.
SAMPLES = {("links", "a100-sxm-80gb"): 56}


def suites_by_device(round_name: str) -> dict[str, list[str]]:
    devices: dict[str, list[str]] = {}
    with Path(__file__).with_name("suites.csv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if round_name in row["fitted_in"].split():
                devices.setdefault(row["suite"].split("/")[0], []).append(row["suite"])
    return devices


def compile_program(build: Path) -> None:
    subprocess.run(
        ["cmake", "--build", str(build), "--target", "tilesim"], check=True, stdout=subprocess.DEVNULL
    )


def calibrate(build: Path, files: list[Path], fit: Round, sample: int, errors: Path) -> None:
    options = f"--overwrite --fresh --folds {fit.folds} --sample {sample} --format json".split()
    options += ["--out", str(errors.parent), *(["--fit", fit.keys] if fit.keys else [])]
    command = [str(build / "tilesim"), "calibrate", *map(str, files), *options]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    errors.write_text(output, encoding="utf-8")
    report = json.loads(output)
    profile, *stacks = report["files"]
    if not fit.keys.startswith("stack:"):
        shutil.copy(profile, ROOT / "hw_models" / "devices" / "profiles")
    for stack in stacks:
        shutil.copy(stack, ROOT / "workloads" / "stack" / "fitted")
    for suite in report["suites"]:
        for quantity, scores in {"": suite, **suite.get("quantities", {})}.items():
            fitted, held_out = scores["fitted"]["mean_pct"], scores["cross_validated"]["mean_pct"]
            name = f"{suite['suite']} {quantity}"
            print(f"{name:46} {fitted:5.1f}% fitted {held_out:5.1f}% cross-validated", flush=True)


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
        name = names[number]
        for device, suites in suites_by_device(name).items():
            if arguments.only is None or device in arguments.only:
                files = [arguments.measurements / f"{suite}.csv" for suite in suites]
                errors = arguments.build / "calibration" / f"{number}-{device}.json"
                calibrate(arguments.build, files, ROUNDS[name], SAMPLES.get((name, device), 500), errors)
    compile_program(arguments.build)


if __name__ == "__main__":
    main()
