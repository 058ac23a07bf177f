"""Runs a study file of this folder, for the examples that draw one."""

import csv
import os
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
TILESIM = os.environ.get("TILESIM", str(HERE.parent / "build/tilesim"))

Row = dict[str, str]


def feasible_rows(study: str | Path) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "rows.csv")
        subprocess.run([TILESIM, "sweep", HERE / study, "--out", out], check=True, stdout=subprocess.DEVNULL)
        with out.open() as file:
            return [row for row in csv.DictReader(file) if row["feasible"] == "true"]
