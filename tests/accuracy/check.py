"""Fail if a measured suite is predicted more than half a point worse than baseline.csv records.

The suites are those of validate/suites.csv, where each is added once tilesim predicts it.
After a change that is meant to move the errors, run this with --rewrite and commit the new baseline.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BASELINE = Path(__file__).with_name("baseline.csv")
SLACK_PCT = 0.5
LIST = ROOT / "validate/suites.csv"


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def score_suites(folder):
    files = [folder / f"{row['suite']}.csv" for row in read_rows(LIST)]
    program = os.environ.get("TILESIM", ROOT / "build/tilesim")
    command = [program, "validate", *files, "--format", "json", "--worst", "0"]
    done = subprocess.run(command, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(f"tilesim validate gave no result, and status {done.returncode}: {done.stderr}")
    return {
        (suite["suite"], quantity): score | {"unpredicted_rows": suite["unpredicted_rows"]}
        for suite in json.loads(done.stdout)["suites"]
        for quantity, score in {"latency_us": suite, **suite["quantities"]}.items()
        if score["rows"]
    }


def fault(suite, before):
    if suite is None:
        return "is no longer scored"
    if suite["unpredicted_rows"]:
        return f"{suite['unpredicted_rows']} rows are not predicted"
    if before is None:
        return "has no baseline"
    return "is WORSE" if suite["mean_pct"] > before + SLACK_PCT else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurements", type=Path, nargs="?", default=ROOT.parent / "shared/measurements")
    parser.add_argument("--rewrite", action="store_true", help="record today's errors as the baseline")
    arguments = parser.parse_args()
    suites = score_suites(arguments.measurements)
    if arguments.rewrite:
        lines = [f"{name},{quantity},{score['mean_pct']:.2f}\n" for (name, quantity), score in suites.items()]
        BASELINE.write_text("suite,quantity,mean_pct\n" + "".join(lines), encoding="utf-8")

    baseline = {(row["suite"], row["quantity"]): float(row["mean_pct"]) for row in read_rows(BASELINE)}
    faults = {key: fault(suites.get(key), baseline.get(key)) for key in sorted({*suites, *baseline})}
    nothing = float("nan")
    print(f"{'mean error, %':56}{'baseline':>9}{'now':>7}")
    for key, remark in faults.items():
        now = suites.get(key, {}).get("mean_pct", nothing)
        print(f"{' '.join(key):56}{baseline.get(key, nothing):9.2f}{now:7.2f}  {remark}")
    return 1 if any(faults.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
