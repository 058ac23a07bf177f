"""The joint fit, on times that tilesim itself simulated, and the values that it has shipped."""

import json
import re
import subprocess
import unittest

from program import ROOT, ProgramTest, rows_of

FOLDERS = ("hw_models/devices/fitted", "workloads/stack/fitted")
RECENT = ("convolution", "chunked", "recurrent", "state_update", "indexer", "selection", "gathered")
RECENT += ("link.cluster", "link.dispatch", "link.combine")
CHIPS = ("a100-sxm-80gb", "l40s", "h100-sxm")


def fitted_values(root):
    found = {}
    for path in (path for folder in FOLDERS for path in (root / folder).glob("*.toml")):
        if path.stem.endswith("@whole"):  # These come of the later fits, of servers and of training.
            continue
        table = ""
        for line in path.read_text().splitlines():
            if line.startswith("["):
                table = line.strip("[]")
            elif (
                table
                and not table.startswith("evidence")
                and (entry := re.match(r'(\w+) = "?([\d.e+-]+)', line))
            ):
                found[path.stem, f"{table}.{entry[1]}"] = float(entry[2])
    return found


class JointFit(ProgramTest):
    def test_what_all_chips_share_carries_over_to_one_that_is_left_out(self):
        shapes = [
            f"gemm,{m},{n},{n}" for m in (1, 64, 512, 4096) for n in (512, 1024, 2048, 3072, 4096, 8192)
        ]
        for chip in CHIPS:
            self.write(
                "shapes.csv",
                "hardware,stack,launch,op,m,n,k\n"
                + "".join(f"{chip},serving,kernel,{shape}\n" for shape in shapes),
            )
            rows = rows_of(self.call("predict shapes.csv --set profile.gemm.kernel_latency=15000clk").stdout)
            lines = (
                f"{chip},serving,kernel,{shape},{row['predicted_us']}\n"
                for shape, row in zip(shapes, rows, strict=True)
            )
            self.write(
                f"data/{chip}/gemm.csv", "hardware,stack,launch,op,m,n,k,latency_us\n" + "".join(lines)
            )
        self.write("suites.csv", "suite,use\n" + "".join(f"{chip}/gemm,trial\n" for chip in CHIPS))
        line = [
            self.program.with_name("tilesim-fit"),
            "data",
            "--suites",
            "suites.csv",
            "--out",
            "out",
            "--values",
            "12",
        ]
        subprocess.run(line, cwd=self.folder, check=True, capture_output=True)

        report = json.loads((self.folder / "out/validate/fit.json").read_text())
        values = fitted_values(self.folder / "out")
        self.assertEqual(len(values), report["values"])
        self.assertLessEqual(len(values), 12)
        self.assertGreater(values["gpu", "gemm.kernel_latency"], 8000)
        # With the hand-set 800 cycles, the small products would take under half their time.
        for suite in report["suites"]:
            self.assertLess(suite["cross_validated"], 10)
        for trial in report["left_out"]:
            self.assertLess(trial["left_out"], 20)

    def test_few_values_are_shipped_and_a_chip_has_about_a_dozen(self):
        values = fitted_values(ROOT)
        self.assertEqual(len(values), json.loads((ROOT / "validate/fit.json").read_text())["values"])
        self.assertLessEqual(sum(not key.startswith(RECENT) for _, key in values), 450)
        for chip in (device["name"] for device in self.json("hw list")["devices"]):
            self.assertLessEqual(sum(home == chip for home, _ in values), 14, chip)
        self.assertEqual([key for _, key in values if key.endswith(".speed")], [])


if __name__ == "__main__":
    unittest.main()
