"""Files of a released format keep opening, and keep their meaning. Never edit those in v1/.

Their times are simulated, and may drift; the tests read only what the files themselves fix.
"""

import json
import re
import shlex
import shutil
import unittest
from pathlib import Path

from program import ProgramTest, rows_of
from surface import paths_of

# The weights of model.toml's products: two layers of attention and a gated FFN, and the head.
LAYER_WEIGHTS = 256 * (256 + 2 * 128) + 256 * 256 + 3 * 256 * 512
HEAD_WEIGHTS = 256 * 1000


class Version1(ProgramTest):
    def setUp(self):
        super().setUp()
        shutil.copytree(Path(__file__).with_name("v1"), self.folder, dirs_exist_ok=True)

    def read(self, name):
        return (self.folder / name).read_text()

    def assert_restated(self, name, line):
        """Each line of the file comes back from the command that wrote it."""

        def entries(text):
            return {re.sub(r"\s+#.*", "", each) for each in text.splitlines() if " = " in each}

        self.assertEqual(entries(self.read(name)) - entries(self.call(line).stdout), set())

    def test_whole_files_are_read_as_they_were_written(self):
        self.assert_restated("hardware.toml", "hw show hardware.toml --format toml")
        self.assert_restated("model.toml", "model show model.toml --format toml")
        self.assert_restated("stack.toml", "stack show stack.toml --hw h100")
        self.assert_restated("system.toml", "system show system.toml")

    def test_they_run_together(self):
        files = "--hw hardware.toml --stack stack.toml --system system.toml --requests requests.csv"
        result = self.json(f"run --model model.toml {files}")
        self.assertEqual(
            result["inputs"]["requests"], [{"seq": 48, "context": 0}, {"seq": 1, "context": 200}]
        )
        products = sum(op["flops"] for op in result["ops"] if op["kind"] == "gemm")
        self.assertEqual(products, 2 * (49 * 2 * LAYER_WEIGHTS + 2 * HEAD_WEIGHTS))

    def test_a_device_that_starts_from_a_preset(self):
        capacities = self.json("hw show changes.toml")["capacity_bytes"]
        self.assertEqual(capacities["l2"], 2 * self.json("hw show h100")["capacity_bytes"]["l2"])
        self.assertEqual(capacities["l3"], 2**30)

    def test_a_profile(self):
        # It sustains 60% of the bandwidth.
        result = self.json("kernel read bytes=4000000000 --hw hardware.toml --profile profile.toml")
        peak = self.json("hw show hardware.toml")["hbm_bytes_per_s"]
        self.assert_close(result["time_us"], 1e6 * 4e9 / (0.6 * peak), 0.05)

    def test_a_calibration(self):
        line = "validate measurements.csv --profile fitted-profile.toml --stack fitted-stack.toml"
        (suite,) = self.json(line)["suites"]
        self.assertEqual(suite["rows"], len(rows_of(self.read("measurements.csv"))))
        self.assert_close(
            suite["worst"][0]["latency_us"], float(rows_of(self.read("measurements.csv"))[0]["latency_us"])
        )

    def test_each_value_that_calibrate_wrote_still_acts(self):
        def numbers(text):
            table, found = "", {}
            for line in text.splitlines():
                if line.startswith("["):
                    table = line.strip("[]")
                elif entry := re.match(r'(\w+) = "?(-?\d[\d.e+-]*)', line):
                    found[f"{table}.{entry[1]}"] = float(entry[2])
            return found

        profile, stack = numbers(self.read("fitted-profile.toml")), numbers(self.read("fitted-stack.toml"))
        if "power.memory_energy" in profile:
            profile["power.sram_energy"] = profile["power.dram_energy"] = profile.pop("power.memory_energy")
        for stored, line in (
            (profile, "profile show fitted-profile.toml"),
            (stack, "stack show fitted-stack.toml --hw a100"),
        ):
            read = numbers(self.call(line).stdout)
            self.assertEqual({key: read.get(key) for key in stored}, stored)

        # No preset has a speed now, but the first release fitted them.
        self.write("slow.toml", 'format_version = 1\nbase = "sglang"\ngemm.speed = 0.5\n')
        line = "kernel gemm m=8192 n=8192 k=8192 --hw a100 --clock-mhz 900 --stack"
        self.assert_close(
            self.json(f"{line} slow.toml")["time_us"], 2 * self.json(f"{line} sglang")["time_us"], 0.1
        )

    def test_a_pattern(self):
        # Two blocks of 64 queries each see one block of keys.
        line = "kernel attention q_len=128 kv_len=128 heads=1 head_dim=64 --pattern pattern.json --hw h100"
        self.assertEqual(self.json(line)["flops"], 4 * 2 * 64 * 64 * 64)

    def test_a_run_repeats_from_its_inputs(self):
        stored = json.loads(self.read("run.json"))
        inputs = {key: value for key, value in stored["inputs"].items() if key != "tilesim_version"}
        flags = [f"--set={each}" for each in inputs["set"]]
        flags += [
            f"--{key.replace('_', '-')}={value}"
            for key, value in inputs.items()
            if isinstance(value, str | int)
        ]
        again = self.json(f"run {shlex.join(flags)}")
        self.assertEqual({key: again["inputs"][key] for key in inputs}, inputs)
        self.assertEqual(again["flops"], stored["flops"])
        self.assertEqual({key for key in paths_of(stored) - paths_of(again) if "mapping" not in key}, set())

    def test_workloads(self):
        flops = json.loads(self.read("run.json"))["flops"]
        for name in "workload.json", "kernels.json":
            self.assert_close(self.json(f"run --workload {name} --hw h100")["flops"], flops)

    def test_a_study_resumes_its_results(self):
        # The last column names the study together with the presets' figures, which a refit changes.
        study = self.json("sweep study.toml --out fresh.csv")["study"]
        stored = re.sub(r",s[0-9a-f]+$", f",{study}", self.read("results.csv"), flags=re.MULTILINE)
        *kept, last = stored.splitlines(keepends=True)
        self.write("results.csv", "".join(kept))
        self.call("sweep study.toml --resume")
        self.assertTrue(self.read("results.csv").startswith("".join(kept)))
        self.assertEqual(self.read("results.csv").splitlines()[-1].split(",")[:2], last.split(",")[:2])


if __name__ == "__main__":
    unittest.main()
