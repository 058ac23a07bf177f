"""`optimize`, and `sensitivity` on a study."""

import unittest

from program import ProgramTest, rows_of

MIX = """format_version = 1
model = "llama-3.2-1b"
hw = "h100"
{}
[workloads.prefill]
seq = 2048
[workloads.decode]
weight = 8
phase = "decode"
batch = 32
"""
GRID = """require = ["area_mm2<=800", "cost_usd<=2600", "mean_power_w<=600W", "buildable"]
[vary]
cores = ["64..192:+8"]
matrix.rate = ["x0.5", "x1", "x2"]
hbm.bandwidth = ["x0.6..x1.6:lin6"]
l2.capacity = ["x0.25", "x0.5", "x1"]
power.limit = ["400W..800W:lin5"]
"""


class Optimize(ProgramTest):
    def test_it_comes_near_the_grid_s_best_with_a_twentieth_of_the_points(self):
        self.write("study.toml", MIX.format(GRID))
        self.call("sweep study.toml --out all.csv")
        grid = rows_of((self.folder / "all.csv").read_text())
        best = min(float(row["time_us"]) for row in grid if row["feasible"] == "true")
        for seed in range(4):
            self.write("study.toml", MIX.format(f"seed = {seed}\n{GRID}"))
            rows = self.json(f"optimize study.toml --budget {len(grid) // 20}")["rows"]
            self.assertEqual(len(rows), len(grid) // 20)
            self.assertTrue(rows[0]["feasible"])
            self.assertLess(rows[0]["time_us"], 1.03 * best)
            self.assert_digits(grid[rows[0]["point"]]["time_us"], rows[0]["time_us"])

    def test_a_small_grid_is_tried_whole_and_a_broken_limit_is_named(self):
        line = "optimize --model gpt2 --hw h100 --vary cores=x1,x2,x3 --require buildable --out tried.csv"
        rows = self.json(line)["rows"]
        self.assertEqual([row["buildable"] for row in rows], [True, False, False])
        self.assertIn("reticle", rows[1]["note"])
        self.assertEqual(len(rows_of((self.folder / "tried.csv").read_text())), 3)
        self.assertIn("--overwrite", self.call(line, status=2).stderr)

    def test_it_says_when_nothing_is_feasible(self):
        line = "optimize --model gpt2 --hw h100 --vary cores=64..128:+16 --require cost_usd<=10"
        self.assertIn("None is feasible", self.call(line).stdout)


class Sensitivity(ProgramTest):
    def test_a_mix_is_its_workloads_by_their_weights(self):
        self.write("study.toml", MIX.format(""))
        found = self.json("sensitivity study.toml")
        (memory,) = [each for each in found["resources"] if each["resource"] == "hbm.bandwidth"]
        run = "run --model llama-3.2-1b --hw h100 --set hbm.bandwidth=x2 "
        prefill, decode = (
            self.json(run + each)["time_us"] for each in ("--seq 2048", "--phase decode --batch 32")
        )
        self.assert_close(memory["changes"][1]["time_us"], prefill + 8 * decode, 1e-9)

    def test_the_held_figure_pays_for_each_change(self):
        self.write("study.toml", MIX.format('hold_area = "cores"'))
        found = {
            each["resource"]: each["changes"][1] for each in self.json("sensitivity study.toml")["resources"]
        }
        self.assertNotIn("cores", found)
        self.assertIsNone(found["hbm.latency"]["held"])
        cores = int(found["l2.capacity"]["held"])
        areas = [
            self.json(f"hw show h100 --set l2.capacity=x2 --set cores={each}")["area_mm2"]
            for each in (cores, cores + 1)
        ]
        self.assertTrue(areas[0] <= 814 < areas[1])


if __name__ == "__main__":
    unittest.main()
