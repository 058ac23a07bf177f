"""Sweeps and searches give the command's rows."""

import io
import json
import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

import numpy
import pandas
import tilesim
from package import CONFIG, LAYER, LAYER_FLAGS, PackageTest, write_study
from program import ROOT


class Studies(PackageTest):
    def assert_rows(self, table, text):
        ours = pandas.read_csv(io.StringIO(table.to_csv(index=False)))
        pandas.testing.assert_frame_equal(
            ours, pandas.read_csv(io.StringIO(text)), check_dtype=False, rtol=1e-6
        )

    def swept(self, line):
        self.call(f"sweep {line} --out rows.csv --overwrite")
        return Path("rows.csv").read_text()

    def test_a_search_is_the_commands(self):
        table = tilesim.optimize(**LAYER, vary={"cores": "32..160:+4"}, require="area_mm2<=700", budget=12)
        rows = self.json(
            f"optimize {LAYER_FLAGS} --vary cores=32..160:+4 --require area_mm2<=700 --budget 12"
        )["rows"]
        self.assertEqual(list(table.time_us), [row["time_us"] for row in rows])
        with self.assertRaisesRegex(tilesim.InputError, "budget"):
            tilesim.optimize(**LAYER, vary={"cores": "32..160"}, budget=0)

    def test_sensitivity_takes_a_mix_at_equal_area(self):
        mix = {"short": {"seq": 128}, "long": {"seq": 1024, "weight": 2}}
        table = tilesim.sensitivity(model="gpt2", hw="h100", workloads=mix, hold_area="cores")
        self.assertNotIn("cores", set(table.resource))
        (row,) = table[(table.resource == "hbm.bandwidth") & (table.factor == 2)].itertuples()
        changes = {"hbm.bandwidth": "x2", "cores": row.held}
        short, long = (
            tilesim.run(model="gpt2", hw="h100", seq=seq, set=changes).time_us for seq in (128, 1024)
        )
        self.assert_close(row.time_us, short + 2 * long)

    def test_a_sweep_is_the_commands(self):
        vary = {"batch": numpy.array([1, 8]), "l2.capacity": "x0.5..x2:x2", "fusion": ["on", "off"]}
        table = tilesim.sweep(**LAYER, vary=vary, require=["time_us<=1ms", "fits"], report="b.html")
        line = (
            f"{LAYER_FLAGS} --vary batch=1,8 --vary l2.capacity=x0.5..x2:x2 --vary fusion=on,off"
            " --require 'time_us<=1ms' --require fits"
        )
        self.assert_rows(table, self.swept(f"{line} --report a.html"))
        self.assertEqual(Path("b.html").read_text(), Path("a.html").read_text())
        self.assertEqual(
            [str(table[key].dtype) for key in ("batch", "time_us", "fits")], ["int64", "float64", "bool"]
        )
        last = tilesim.run(**LAYER, batch=8, fusion=False, set={"l2.capacity": "x2"})
        self.assertEqual(table.time_us.iloc[-1], last.time_us)
        front = self.json(f"sweep {line} --out rows.csv --resume")["front"]
        self.assertEqual(list(tilesim.pareto(table).point), [row["point"] for row in front])
        tilesim.sweep(**LAYER, vary=vary, report="b.html")
        self.write("b.html", "mine")
        with self.refused("b.html", "overwrite=True"):
            tilesim.sweep(**LAYER, vary=vary, report="b.html")

    def test_samples_of_an_operator_on_any_number_of_threads(self):
        study = {"op": "gemm", "n": 512, "k": 512, "samples": 9, "seed": 4}
        vary = {"hw": ["a100", "h100"], "m": "1..4096:log"}
        expected = self.swept(
            "gemm n=512 k=512 --samples 9 --seed 4 --vary hw=a100,h100 --vary m=1..4096:log"
        )
        for jobs in (1, None):
            self.assert_rows(tilesim.sweep(**study, vary=vary, jobs=jobs), expected)

    def test_a_study_file_and_the_same_as_arguments(self):
        path = write_study(self)
        table = tilesim.sweep(path)
        self.assert_rows(table, self.swept(str(path)))
        same = tilesim.sweep(
            model=CONFIG,
            stack="in/stack.toml",
            workloads={"mixed": {"requests": "in/mixed.csv"}, "decode": {"phase": "decode", "weight": 9}},
            vary={"hw": [Path("in/chip.toml"), "a100"], "decode.batch": range(1, 4)},
        )
        pandas.testing.assert_frame_equal(*(each.drop(columns=["hw", "study"]) for each in (table, same)))

    def test_objects_are_varied_under_their_labels(self):
        chips = [tilesim.Hardware("h100").replace(cores=cores) for cores in (40, 80)]
        vary = {"hw": chips, "model": [CONFIG, "gpt2"]}
        table = tilesim.sweep(vary=vary, seq=64, report="a.html")
        self.assertEqual(list(table.hw), ["h100 cores=40"] * 2 + ["h100 cores=80"] * 2)
        self.assertEqual(list(table.model), ["llama", "gpt2"] * 2)
        self.assertEqual(table.time_us[2], tilesim.run(model=CONFIG, hw=chips[1], seq=64).time_us)
        pandas.testing.assert_frame_equal(table, tilesim.sweep(vary=vary, seq=64))
        self.assertNotEqual(table.study[0], tilesim.sweep(vary=vary, seq=65).study[0])
        self.assertIn("h100 cores=80", Path("a.html").read_text())
        self.assertNotIn("tilesim-", Path("a.html").read_text())

    def test_a_point_that_cannot_run_has_a_row(self):
        with self.assertWarnsRegex(tilesim.SimulationWarning, "1 of 2 points could not run"):
            table = tilesim.sweep(**{**LAYER, "hw": None}, dtype="fp8", vary={"hw": ["a100", "h100"]})
        self.assertIn("no fp8", table.note[0])
        self.assertEqual(list(table[table.fits].hw), ["h100"])
        self.assertEqual(list(tilesim.pareto(table).hw), ["h100"])

    def test_a_sweep_resumes_from_the_commands_file(self):
        whole = self.swept(f"{LAYER_FLAGS} --vary batch=1..5")
        options = {**LAYER, "vary": {"batch": "1..5"}, "out": "rows.csv"}
        # The mark shows that the first row is kept, and not simulated again.
        marked = whole.replace(",true,", ",false,", 1)
        self.write("rows.csv", marked[: len(marked) * 3 // 4])
        with self.refused("rows.csv", "resume=True"):
            tilesim.sweep(**options)
        with self.refused("rows.csv"):
            tilesim.sweep(**options, phase="decode", resume=True)
        self.assert_rows(tilesim.sweep(**options, resume=True), marked)
        self.assertEqual(Path("rows.csv").read_text(), marked)
        self.assert_rows(tilesim.sweep(**options, overwrite=True), whole)
        self.assertNotEqual(marked, whole)

    def test_progress_shows_only_on_a_terminal(self):
        script = f"import tilesim; tilesim.sweep(**{LAYER}, vary=dict(batch='1..3'))"
        self.assertEqual(self.python("-c", script).stderr, "")
        terminal, inner = os.openpty()
        self.addCleanup(os.close, terminal)
        self.addCleanup(os.close, inner)
        subprocess.run([sys.executable, "-B", "-c", script], stderr=inner, check=True)
        os.set_blocking(terminal, False)
        self.assertRegex(os.read(terminal, 4096).decode(), r"3 points \[#+\] 100%")

    def test_bad_studies(self):
        for change, *words in [
            ({"vary": {"bacth": [1]}}, "bacth", "'batch'"),
            ({"bacth": 2}, "bacth", "'batch'"),
            ({"vary": {"batch": []}}, "batch", "no values"),
            ({"vary": {"batch": {1, 2}}}, "batch", "order"),
            ({"vary": None}, "varies nothing"),
            ({"workloads": ["decode"]}, "workloads"),
            ({"shard": "1/2"}, "shard"),
            ({"resume": True}, "needs out"),
            ({"out": "rows.csv", "client": object()}, "out", "client"),
            ({"out": "rows.csv", "model": CONFIG}, "out", "save()"),
            ({"jobs": 0}, "jobs"),
            ({"report": "absent/a.html"}, "cannot be written"),
            ({"study": "study.toml"}, "is the whole study"),
        ]:
            with self.subTest(change), self.refused(*words):
                tilesim.sweep(**{**LAYER, "vary": {"batch": [1]}, **change})
        with self.refused("bad.toml:2", "samples"):
            tilesim.sweep(self.write("bad.toml", "format_version = 1\nsamples = 0\n"))
        with self.refused("energy_j"):
            tilesim.pareto(pandas.DataFrame({"time_us": [1.0]}))

    def test_the_manuals_examples_run(self):
        examples = re.findall(
            r"```python\n(.*?)```", (ROOT / "docs/reference/python.md").read_text(), re.DOTALL
        )
        self.assertIn("h100 l2.capacity=100MiB cores=100", self.python("-c", "".join(examples)).stdout)

    def test_sensitivity_is_the_commands(self):
        self.assert_rows(
            tilesim.sensitivity(**LAYER), self.call(f"sensitivity {LAYER_FLAGS} --format csv").stdout
        )
        self.assert_rows(
            tilesim.sensitivity("rmsnorm", rows=64, cols=512, hw="t4"),
            self.call("sensitivity rmsnorm rows=64 cols=512 --hw t4 --format csv").stdout,
        )
        with self.refused("either"):
            tilesim.sensitivity(hw="t4")

    def test_layouts_are_the_commands(self):
        self.needs_network_worker()
        self.write("tiny/config.json", json.dumps(CONFIG))
        options = {"model": CONFIG, "hw": "h100", "devices": 2, "phase": "decode", "batch": 4}
        line = (
            "layouts --model tiny --hw h100 --devices 2 --phase decode --batch 4 --max-time 1ms --format csv"
        )
        self.assert_rows(tilesim.layouts(**options, max_time="1ms"), self.call(line).stdout)
        with self.assertWarnsRegex(tilesim.SimulationWarning, "no layout of 2 devices"):
            tilesim.layouts(**options, max_time="1us")
        with self.refused("max_time"):
            tilesim.layouts(**options, max_time=30)


if __name__ == "__main__":
    unittest.main()
