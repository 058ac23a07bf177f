"""Rewrite the tables of docs/accuracy.md and its plot.

validate/calibration/rebuild.py leaves cross-validated errors in the build folder. A suite that it has not
fitted again keeps those of the page.
"""

import argparse
import csv
import json
import re
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from operator import itemgetter
from pathlib import Path

from scatter import draw_scatter

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs" / "accuracy.md"
PROFILES = ROOT / "hw_models" / "devices" / "profiles"
LIST = ROOT / "validate" / "calibration" / "suites.csv"
KERNELS = ("gemm-bf16", "attention-decode", "attention-prefill")
# Each GPU, the hand-set profile of its architecture, and the measured GPU that is most like it.
GPUS = {
    "a100-sxm-80gb": ("sm80", "l40s"),
    "l40s": ("sm89", "a100-sxm-80gb"),
    "h100-sxm": ("sm90", "b200"),
    "b200": ("sm100", "h100-sxm"),
}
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


def marked(goal: str, fitted: float, held_out: float) -> str:
    return f"**{goal}, missed**" if fitted > float(goal) or held_out > float(goal) + 1 else goal


class Figures:
    def __init__(self, build: Path, measurements: Path, scratch: Path) -> None:
        self.build, self.measurements, self.scratch = build, measurements, scratch
        self.rounds = {row["suite"]: row["fitted_in"] for row in read_rows(LIST)}
        self.goals = {
            (f"{row['hardware']}/{row['suite']}", row.get("quantity") or "latency_us"): row["target_pct"]
            for path in measurements.glob("targets*.csv")
            for row in read_rows(path)
        }
        self.fitted = [suite for suite, rounds in self.rounds.items() if rounds]

    def tilesim(self, *arguments: object) -> str:
        command = [str(self.build / "tilesim"), *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def path(self, suite: str) -> Path:
        return self.measurements / f"{suite}.csv"

    def error(self, suite: str, *options: object) -> float:
        report = json.loads(self.tilesim("validate", self.path(suite), "--format", "json", *options))
        return float(report["suites"][0]["mean_pct"])

    def derived_file(self, base: str, body: str) -> Path:
        path = self.scratch / "derived.toml"
        path.write_text(f'format_version = 1\nbase = "{base}"\n{body}\n', encoding="utf-8")
        return path

    def suites(self) -> str:
        # By suite: its rows, and its cross-validated and roofline errors.
        pattern = r"^\| (\S+/\S+) \| (\d+) \| [\d.]+ \| ([\d.]+) \| ([\d.]+) \|"
        kept = re.findall(pattern, PAGE.read_text(encoding="utf-8"), re.MULTILINE)
        fits = {name: (int(rows), float(held), float(roofline)) for name, rows, held, roofline in kept}
        fresh: dict[str, tuple[int, float, float]] = {}
        for path in sorted((self.build / "calibration").glob("*.json")):
            for suite in json.loads(path.read_text(encoding="utf-8"))["suites"]:
                held_out, roofline = (suite[key]["mean_pct"] for key in ("cross_validated", "roofline"))
                # A later round starts from parameters that have seen these rows, so the first fit counts.
                fresh.setdefault(suite["suite"], (suite["fitted"]["rows"], held_out, roofline))
        fits |= fresh
        rows: list[Sequence[object]] = []
        for name in self.fitted:
            goal = self.goals[name, "latency_us"]
            fitted = self.error(name)
            if name not in fits:
                count = len(self.path(name).read_text(encoding="utf-8").splitlines()) - 1
                rows.append((name, count, fitted, "set by hand", "-", goal))
                continue
            count, held_out, roofline = fits[name]
            rows.append((name, count, fitted, held_out, roofline, marked(goal, fitted, held_out)))
        return table(("Suite", "Rows", "Fitted", "Cross-validated", "Fitted roofline", "Goal"), rows)

    def quantities(self) -> str:
        reports = [
            json.loads(path.read_text(encoding="utf-8"))
            for path in (self.build / "calibration").glob("*.json")
        ]
        rows = []
        for suite in sorted(
            (suite for report in reports for suite in report["suites"]), key=itemgetter("suite")
        ):
            name = suite["suite"]
            for quantity, scores in suite.get("quantities", {}).items():
                (scored,) = json.loads(self.tilesim("validate", self.path(name), "--format", "json"))[
                    "suites"
                ]
                fitted, held_out = (
                    scored["quantities"][quantity]["mean_pct"],
                    scores["cross_validated"]["mean_pct"],
                )
                goal = self.goals[name, quantity]
                rows.append((name, f"`{quantity}`", fitted, held_out, marked(goal, fitted, held_out)))
        return table(("Suite", "Quantity", "Fitted", "Cross-validated", "Goal"), rows) if rows else ""

    def unfitted(self) -> str:
        files = [self.path(suite) for suite, rounds in self.rounds.items() if not rounds]
        rows = []
        for suite in json.loads(self.tilesim("validate", *files, "--format", "json"))["suites"]:
            for quantity, score in {"latency_us": suite, **suite["quantities"]}.items():
                figures = (score[key] for key in ("rows", "mean_pct", "bias_pct"))
                rows.append((suite["suite"], f"`{quantity}`", *figures, self.goals[suite["suite"], quantity]))
        return table(("Suite", "Quantity", "Rows", "Error", "Bias", "Goal"), rows)

    def same_architecture(self) -> str:
        def suites_of(device: str) -> list[str]:
            return [name for name in self.fitted if name.startswith(f"{device}/")]

        # The PCIe card's shipped profile starts from the SXM module's, so the way back needs its own fit.
        card = map(self.path, suites_of("a100-pcie-40gb"))
        self.tilesim(
            "calibrate", *card, "--profile", "sm80", "--folds", 0, "--sample", 300, "--out", self.scratch
        )
        from_card = self.scratch / "a100-pcie-40gb.toml"
        trials = [(name, "a100-sxm-80gb", "a100-sxm-80gb") for name in suites_of("a100-pcie-40gb")]
        for name in ("memory-sweep", "vector-ops-llmcompass"):
            trials.append((f"a100-sxm-80gb/{name}", "a100-pcie-40gb", str(from_card)))
        trials += [
            ("h100-pcie/memory-sweep", "h100-sxm", "h100-sxm"),
            ("a10/steps-eager", "a100-sxm-80gb", "sm86"),
        ]
        rows = [(name, source, self.error(name, "--profile", profile)) for name, source, profile in trials]
        return table(("Suite", "Parameters from", "Error"), rows)

    def left_out(self) -> str:
        rows = []
        for gpu, (architecture, relative) in GPUS.items():
            # Energies depend on the process, so they stay those of the GPU's own architecture.
            hand_set = (PROFILES / f"{architecture}.toml").read_text(encoding="utf-8")
            power = next(line for line in hand_set.splitlines() if line.startswith("power"))
            for source, profile in (
                ("set by hand", architecture),
                (relative, self.derived_file(relative, power)),
            ):
                rows.append(
                    (gpu, source, *(self.error(f"{gpu}/{kind}", "--profile", profile) for kind in KERNELS))
                )
        return table(("GPU", "Parameters from", "GEMM", "Decode", "Prefill"), rows)

    def mechanisms(self) -> str:
        rows = []
        for mechanism, suite, place, change in SWITCHES:
            base = "sglang" if place == "stack" else suite.split("/")[0]
            value = change if place == "set" else self.derived_file(base, change)
            options = ("--set", "sram.scaling=off", f"--{place}", value)
            rows.append((mechanism, suite, self.error(suite), self.error(suite, *options)))
        return table(("Mechanism", "Suite", "On", "Off"), rows)

    def plot(self) -> None:
        panels = {}
        for gpu in GPUS:
            for kind in KERNELS:
                rows = csv.DictReader(self.tilesim("predict", self.path(f"{gpu}/{kind}")).splitlines())
                panels[gpu, kind] = [(float(row["latency_us"]), float(row["predicted_us"])) for row in rows]
        draw_scatter(panels, ROOT / "docs" / "figures" / "accuracy.png")


def parameters(paths: Iterable[Path], general: dict[str, str]) -> str:
    """The keys of some fitted files, with their meanings. `general` gives one name to all that match."""
    meanings = {}
    for path in sorted(paths):
        section = ""
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.startswith("["):
                section = line.strip("[]")
            elif section and (found := re.match(r"(\w+) = .* # (.*)", line)):
                key = f"{section}.{found[1]}"
                for pattern, name in general.items():
                    key = re.sub(pattern, name, key)
                if not key.startswith("link."):
                    meanings[f"`{key}`"] = found[2]
    return table(("Key", "Meaning"), sorted(meanings.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurements", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        figures = Figures(arguments.build, arguments.measurements, Path(scratch))
        kinds = {r"^rows\.\w+\.": "rows.KIND.", r"^(\w*gemm|experts|\w*prefill|\w*decode)\.": "LIBRARY."}
        tables = {
            "suites": figures.suites(),
            "quantities": figures.quantities(),
            "unfitted": figures.unfitted(),
            "same-architecture": figures.same_architecture(),
            "left-out": figures.left_out(),
            "mechanisms": figures.mechanisms(),
            "profile": parameters(
                PROFILES.glob("[!s]*.toml"), {r"^(?!memory|cache|launch|link|power)\w+\.": "FAMILY."}
            ),
            "stack": parameters((ROOT / "workloads" / "stack" / "fitted").glob("*.toml"), kinds),
        }
        figures.plot()
    text = PAGE.read_text(encoding="utf-8")
    # A table whose fits are not in the build folder stays as it is.
    for name, body in filter(itemgetter(1), tables.items()):
        before, rest = text.split(f"<!-- {name} -->\n")
        text = f"{before}<!-- {name} -->\n{body}{rest[rest.index('<!-- end -->') :]}"
    PAGE.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
