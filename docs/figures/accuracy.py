"""Rewrite the tables of docs/explanation/accuracy.md and its plot, from the report that tilesim-fit left."""

import argparse
import csv
import json
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import mean
from typing import Any

from scatter import draw_scatter

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs/explanation/accuracy.md"
VALUES_PAGE = ROOT / "docs/reference/fitted-values.md"
KERNELS = ("gemm-bf16", "attention-decode", "attention-prefill")
GPUS = ("a100-sxm-80gb", "l40s", "h100-sxm", "b200")
# A mechanism, the suite that shows it, and what switches it off: hardware, profile or stack keys.
SWITCHES = (
    ("Power limit", "h100-sxm/gemm-bf16", "set", "power.limit=x100"),
    ("Power limit", "l40s/gemm-bf16", "set", "power.limit=x100"),
    ("Slow governor", "l40s/gemm-bf16", "profile", "power.burst = 0.01"),
    ("L2 contents", "l40s/gemm-bf16", "set", "l2.capacity=1KiB"),
    ("L2 contents", "h100-sxm/attention-decode", "set", "l2.capacity=1KiB"),
    ("Hits block misses", "h100-sxm/gemm-bf16", "profile", "cache.blocking = 0.005"),
    ("Bytes in flight", "h100-sxm/gemm-bf16", "set", "core.in_flight=x10"),
    ("First wave in lockstep", "b200/gemm-bf16", "profile", "gemm.lockstep_loss = 0.002"),
    ("Queueing at DRAM", "a100-sxm-80gb/gemm-bf16", "profile", "gemm.queueing = 0.005"),
    ("Asynchronous copy", "a100-sxm-80gb/gemm-bf16", "set", "core.async_copy=off"),
    ("Persistent, specialised blocks", "h100-sxm/gemm-bf16", "set", "core.copy_engine=off"),
    ("Multicast", "h100-sxm/gemm-bf16", "set", "core.multicast=off"),
    ("Paired cores", "b200/gemm-bf16", "set", "matrix.paired=off"),
    ("Tensor memory", "b200/attention-prefill", "set", "matrix.tensor_memory=0B"),
    ("Swapped operands", "h100-sxm/gemm-bf16", "stack", "gemm.swap = false"),
    ("Split-K", "a100-sxm-80gb/gemm-bf16", "stack", "gemm.splits = [1]"),
    ("Stream-K", "h100-sxm/gemm-bf16", "stack", "gemm.stream_k = false"),
    ("GQA packing", "h100-sxm/attention-decode", "stack", 'decode.packing = "never"'),
    ("Split keys", "h100-sxm/attention-decode", "stack", 'decode.split = "none"'),
    ("FP8 transposition", "h100-sxm/attention-decode", "stack", "decode.transposes_fp8 = false"),
    ("Softmax under products", "h100-sxm/attention-prefill", "stack", "prefill.specialised = false"),
    ("Longest tile first", "h100-sxm/attention-prefill", "stack", "prefill.longest_first = false"),
    ("KV write", "h100-sxm/attention-prefill", "stack", "benchmark.kv_write = false"),
)


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        return (
            "| "
            + " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
            + " |\n"
        )

    return line(headings) + "|" + "---|" * len(headings) + "\n" + "".join(map(line, rows))


class Figures:
    def __init__(self, build: Path, measurements: Path, scratch: Path) -> None:
        self.build, self.measurements, self.scratch = build, measurements, scratch
        self.report = json.loads((ROOT / "validate" / "fit.json").read_text(encoding="utf-8"))
        self.goals = {
            (
                f"{row['hardware']}/{row['suite']}",
                row.get("metric") or row.get("quantity") or "latency_us",
            ): row["target_pct"]
            for path in measurements.glob("targets*.csv")
            for row in read_rows(path)
        }

    def tilesim(self, *arguments: object) -> str:
        command = [str(self.build / "tilesim"), *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def path(self, suite: str) -> Path:
        return self.measurements / f"{suite}.csv"

    def error(self, suite: str, *options: object) -> float:
        report = json.loads(self.tilesim("validate", self.path(suite), "--format", "json", *options))
        return float(report["suites"][0]["mean_pct"])

    def goal(self, suite: str, quantity: str, error: float) -> str:
        goal = self.goals[suite, quantity]
        return f"**{goal}, missed**" if error > float(goal) else goal

    def suites(self) -> str:
        keys = ("suite", "rows", "fitted", "cross_validated", "expected", "roofline")
        rows = [
            (*(fit[key] for key in keys), self.goal(fit["suite"], "latency_us", fit["fitted"]))
            for fit in sorted(self.report["suites"], key=lambda fit: fit["suite"])
            if fit["quantity"] == "latency_us"
        ]
        return table(
            ("Suite", "Rows", "Fitted", "Cross-validated", "Expected", "Fitted roofline", "Goal"), rows
        )

    def quantities(self) -> str:
        keys = ("suite", "quantity", "fitted", "cross_validated")
        rows = [
            (*(fit[key] for key in keys), self.goal(fit["suite"], fit["quantity"], fit["fitted"]))
            for fit in self.report["suites"]
            if fit["quantity"] != "latency_us"
        ]
        return table(("Suite", "Quantity", "Fitted", "Cross-validated", "Goal"), rows)

    def unfitted(self) -> str:
        listed = read_rows(ROOT / "validate" / "suites.csv")
        files = [
            self.path(row["suite"])
            for row in listed
            if row["use"] == "check" and "/serve-" not in row["suite"]
        ]
        keys = ("suite", "rows", "mean_pct", "bias_pct")
        rows = [
            (*(score[key] for key in keys), self.goal(score["suite"], "latency_us", score["mean_pct"]))
            for score in json.loads(self.tilesim("validate", *files, "--format", "json"))["suites"]
        ]
        return table(("Suite", "Rows", "Error", "Bias", "Goal"), rows)

    def stage(self, name: str) -> list[dict[str, Any]]:
        return list(
            json.loads((ROOT / "validate" / f"fit-{name}.json").read_text(encoding="utf-8"))["suites"]
        )

    def servers(self) -> str:
        """Suites of one name are scored together, over all their devices."""
        fits = {(fit["suite"], fit["metric"]): fit for fit in self.stage("serving")}
        errors: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
        for path in self.measurements.glob("*/serve-*.csv"):
            for row in csv.DictReader(self.tilesim("predict", path).splitlines()):
                errors[f"*/{path.stem}", row["metric"]].append(
                    100 * (float(row["predicted_us"]) / float(row["latency_us"]) - 1)
                )
        rows = []
        for (suite, metric), own in sorted(errors.items()):
            error, fit = mean(map(abs, own)), fits.get((suite, metric))
            held_out = (fit["cross_validated"], fit["device_left_out"]) if fit else ("not fitted", "")
            goal = self.goal(suite, metric, error) if (suite, metric) in self.goals else ""
            rows.append((suite[2:], metric, len(own), error, mean(own), *held_out, goal))
        return table(
            ("Suite", "Metric", "Rows", "Error", "Bias", "Cross-validated", "Device left out", "Goal"), rows
        )

    def training(self) -> str:
        keys = ("suite", "rows", "fitted", "cross_validated", "device_left_out")
        rows = [
            (*(fit[key] for key in keys), self.goal(fit["suite"], "latency_us", fit["fitted"]))
            for fit in self.stage("training")
        ]
        suite = "h100-sxm/train-memory"
        (report,) = json.loads(self.tilesim("validate", self.path(suite), "--format", "json"))["suites"]
        memory = report["quantities"]["memory_bytes"]
        rows.append(
            (
                suite,
                memory["rows"],
                memory["mean_pct"],
                "",
                "",
                self.goal(suite, "memory_bytes", memory["mean_pct"]),
            )
        )
        return table(("Suite", "Rows", "Fitted", "Cross-validated", "Device left out", "Goal"), rows)

    def default_stack(self) -> str:
        rows = []
        steps = self.scratch / "steps.csv"
        for suite in ("h100-sxm/serving-decode", "b200/serving-decode"):
            measured = read_rows(self.path(suite))
            with steps.open("w", newline="", encoding="utf-8") as file:
                columns = [column for column in measured[0] if not column.startswith("stack")]
                writer = csv.DictWriter(file, columns, extrasaction="ignore")
                writer.writeheader()
                writer.writerows(measured)
            (score,) = json.loads(self.tilesim("validate", steps, "--format", "json"))["suites"]
            rows.append((suite, score["mean_pct"], score["bias_pct"]))
        return table(("Suite, under the default stack", "Error", "Bias"), rows)

    def left_out(self) -> str:
        keys = ("left_out", "expected", "calibrated")
        trials = self.report["left_out"]
        rows = [(trial["suite"], *(trial[key] for key in keys)) for trial in trials]
        rows.append(("Mean", *(mean(trial[key] for trial in trials) for key in keys)))
        return table(("Suite", "Left out", "Expected", "After 30 of its rows"), rows)

    def headline(self) -> str:
        fitted = {
            fit["suite"]: fit["cross_validated"]
            for fit in self.report["suites"]
            if fit["quantity"] == "latency_us"
        }
        unseen = {trial["suite"]: trial["left_out"] for trial in self.report["left_out"]}
        names = ("16-bit GEMM", "Decode attention", "Prefill attention")
        rows = [
            (
                gpu.partition("-")[0].upper(),
                *(errors[f"{gpu}/{kind}"] for kind in KERNELS for errors in (fitted, unseen)),
            )
            for gpu in GPUS
        ]
        return table(("", *(heading for name in names for heading in (f"{name}, fitted", "unseen"))), rows)

    def mechanisms(self) -> str:
        rows = []
        derived = self.scratch / "derived.toml"
        for mechanism, suite, place, change in SWITCHES:
            base = "sglang" if place == "stack" else suite.split("/")[0]
            derived.write_text(f'format_version = 1\nbase = "{base}"\n{change}\n', encoding="utf-8")
            options = ("--set", "sram.scaling=off", f"--{place}", change if place == "set" else derived)
            rows.append((mechanism, suite, self.error(suite), self.error(suite, *options)))
        return table(("Mechanism", "Suite", "On", "Off"), rows)

    def plot(self) -> None:
        panels = {}
        for gpu in GPUS:
            for kind in KERNELS:
                rows = csv.DictReader(self.tilesim("predict", self.path(f"{gpu}/{kind}")).splitlines())
                panels[gpu, kind] = [(float(row["latency_us"]), float(row["predicted_us"])) for row in rows]
        draw_scatter(panels, ROOT / "docs" / "figures" / "accuracy.png")


def fitted_values(folder: Path, general: dict[str, str]) -> str:
    """The keys of a folder's files, with their meanings. `general` gives one name to all that match."""
    meanings = {}
    counts: Counter[str] = Counter()
    for path in sorted(folder.glob("*.toml")):
        section = ""
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.startswith("["):
                section = line.strip("[]")
            elif found := re.match(r"(\w+) = .* # (.*)", line):
                key = f"{section}.{found[1]}"
                for pattern, name in general.items():
                    key = re.sub(pattern, name, key)
                meanings[key] = found[2]
                counts[key] += 1
    return table(
        ("Key", "Values", "Meaning"), [(f"`{key}`", counts[key], meanings[key]) for key in sorted(counts)]
    )


def rewrite(page: Path, tables: dict[str, str]) -> None:
    text = page.read_text(encoding="utf-8")
    for name, body in tables.items():
        before, rest = text.split(f"<!-- {name} -->\n")
        text = f"{before}<!-- {name} -->\n{body}{rest[rest.index('<!-- end -->') :]}"
    page.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurements", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        figures = Figures(arguments.build, arguments.measurements, Path(scratch))
        tables = {
            "suites": figures.suites(),
            "quantities": figures.quantities(),
            "unfitted": figures.unfitted(),
            "default-stack": figures.default_stack(),
            "servers": figures.servers(),
            "training": figures.training(),
            "left-out": figures.left_out(),
            "mechanisms": figures.mechanisms(),
        }
        figures.plot()
        rewrite(ROOT / "README.md", {"headline": figures.headline()})
    rewrite(PAGE, tables)
    families = {
        r"^(?!memory|cache|launch|link|power)\w+\.": "FAMILY.",
        r"^link\.(dispatch|combine)\.": "link.LEG.",
        r"^link\.pcie\.": "link.",
    }
    libraries = {
        r"^rows\.\w+\.": "rows.KIND.",
        r"^(\w*gemm|experts)\.": "GEMM.",
        r"^(\w*prefill|\w*decode)\.": "ATTENTION.",
    }
    rewrite(
        VALUES_PAGE,
        {
            "profile": fitted_values(ROOT / "hw_models" / "devices" / "fitted", families),
            "stack": fitted_values(ROOT / "workloads" / "stack" / "fitted", libraries),
        },
    )


if __name__ == "__main__":
    main()
