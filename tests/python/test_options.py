"""Keywords that editors and type checkers know, servers, and DataFrames in place of files."""

import inspect
import pickle
import unittest
from pathlib import Path

import pandas
import tilesim
from package import PackageTest, figures
from program import ROOT, TILESIM

SERVER = {"model": "llama-3.2-1b", "hw": "h100"}


class Keywords(PackageTest):
    def test_the_generated_files_are_current(self):
        self.python(ROOT / "tools/generate.py", TILESIM, "--check")

    def test_a_signature_lists_the_flags(self):
        self.assertLessEqual({"batch", "kv_dtype", "zero"}, set(inspect.signature(tilesim.run).parameters))
        self.assertIn("max_ttft", inspect.signature(tilesim.plan).parameters)

    def test_mypy_catches_a_slip_and_nothing_else(self):
        lines = [
            "import tilesim",
            "step = tilesim.run(model='m', hw='h', batch=3, dtype='fp8', layer=True)",
            "total: float = step.time_us + tilesim.serve(model='m', hw='h', rate=2).mean_power_w",
            "tilesim.run(model='m', hw='h', bacth=3)",
            "step.time_ms",
        ]
        self.write("mine.py", "\n".join(lines))
        self.environment["MYPYPATH"] = str(Path(tilesim.__file__).parents[1])
        found = self.python("-m", "mypy", "--follow-imports=silent", "mine.py", status=1).stdout
        self.assertEqual(
            [line.split(":")[1] for line in found.splitlines() if ": error:" in line], ["4", "5"]
        )


class Servers(PackageTest):
    def test_serve_says_what_the_command_says(self):
        served = tilesim.serve(**SERVER, seq=200, out_len=20, rate=50, request_count=30)
        flags = "--model llama-3.2-1b --hw h100 --seq 200 --out-len 20 --rate 50 --request-count 30"
        self.assertEqual(served.to_dict(), self.json(f"serve {flags}"))
        self.assertEqual(len(pickle.loads(pickle.dumps(served)).requests), 30)
        served.save_report("page.html")
        self.assertIn("against interactivity", (self.folder / "page.html").read_text())

    def test_plan_ranks_deployments(self):
        plans = tilesim.plan(**SERVER, devices=2, seq=256, out_len=32, max_ttft="200ms", max_tpot="5ms")
        self.assertTrue(plans["feasible"].iloc[0] and plans["tpot_us"].iloc[0] <= 5000)

    def test_a_dataframe_goes_in_wherever_a_csv_file_does(self):
        arrivals = pandas.DataFrame({"sent_s": [0, 0.5], "seq": [100, 900], "out_len": [5, 9]})
        requests = pandas.DataFrame({"seq": [30, 1], "context": [0, 500]})
        for function, key, table in (
            (tilesim.serve, "arrivals", arrivals),
            (tilesim.run, "requests", requests),
        ):
            table.to_csv("table.csv", index=False)
            self.assertEqual(
                figures(function(**SERVER, **{key: table})), figures(function(**SERVER, **{key: "table.csv"}))
            )
        swept = tilesim.sweep(**SERVER, requests=requests, vary={"cores": [66, 132]})
        self.assert_close(swept["time_us"].iloc[1], tilesim.run(**SERVER, requests=requests).time_us, 1e-5)


if __name__ == "__main__":
    unittest.main()
