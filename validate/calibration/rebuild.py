"""Rebuild every shipped profile and fitted stack from a folder of measurements.

The folder holds HARDWARE/SUITE.csv files and a targets.csv that lists them. Each device's errors are left in
BUILD/calibration/HARDWARE.json, where docs/figures/accuracy.py finds them.
"""

import argparse
import csv
import json
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
AREAS = ("dense", "modern")
# A device of the second round starts from one of the first, which must be compiled in by then.
ROUNDS = (
    ("h100-sxm", "a100-sxm-80gb", "b200", "l40s", "v100-pcie", "t4"),
    ("a100-pcie-40gb", "h100-pcie", "a10"),
)


def suites_of(measurements: Path, device: str) -> list[Path]:
    with (measurements / "targets.csv").open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["hardware"] == device and row["area"] in AREAS]
    return [measurements / device / f"{row['suite']}.csv" for row in rows]


def compile_program(build: Path) -> None:
    subprocess.run(
        ["cmake", "--build", str(build), "--target", "tilesim"], check=True, stdout=subprocess.DEVNULL
    )


def calibrate(build: Path, measurements: Path, device: str) -> None:
    folder = build / "calibration"
    options = [
        "--out",
        str(folder),
        "--overwrite",
        "--fresh",
        "--folds",
        "2",
        "--sample",
        "500",
        "--format",
        "json",
    ]
    command = [str(build / "tilesim"), "calibrate", *map(str, suites_of(measurements, device)), *options]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    (folder / f"{device}.json").write_text(output, encoding="utf-8")
    report = json.loads(output)
    profile, *stacks = report["files"]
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
    arguments = parser.parse_args()
    for devices in ROUNDS:
        compile_program(arguments.build)
        for device in devices:
            if arguments.only is None or device in arguments.only:
                calibrate(arguments.build, arguments.measurements, device)
    compile_program(arguments.build)


if __name__ == "__main__":
    main()
