"""`compare` says what separate runs would."""

import unittest

from program import ProgramTest, rows_of

WORK = "--model llama-3-8b --layer --seq 2048"


class Compare(ProgramTest):
    def test_each_device_is_run_with_each_variant(self):
        runs = self.json(f"compare {WORK} --hw a100 --hw h100 --variant l2.capacity=x2,batch=2")["runs"]
        lines = [
            f"--hw {hw} {more}" for hw in ("a100", "h100") for more in ("", "--set l2.capacity=x2 --batch 2")
        ]
        self.assertEqual(len({run.pop("label") for run in runs}), 4)
        for run, line in zip(runs, lines, strict=True):
            self.assert_close(run.pop("speedup"), runs[0]["time_us"] / run["time_us"])
            self.assertEqual(run, self.json(f"run {WORK} {line}"))

    def test_operators_add_up_even_where_the_runs_have_different_ones(self):
        found = self.json(f"compare {WORK} --hw a100 --variant fusion=off")
        for index, run in enumerate(found["runs"]):
            own = [op for op in found["ops"] if op["time_us"][index] is not None]
            self.assertCountEqual([op["name"] for op in own], [op["name"] for op in run["ops"]])
            self.assert_close(sum(op["time_us"][index] for op in own), run["time_us"])
        self.assertTrue(any(None in op["time_us"] for op in found["ops"]))
        for op in found["ops"]:
            before, after = op["time_us"]
            if before and after:
                self.assert_close(op["speedup"][1], before / after)
            else:
                self.assertIsNone(op["speedup"][1])

    def test_the_table_and_csv_show_where_the_bottleneck_moved(self):
        line = f"compare {WORK} --hw a100 --variant hbm.bandwidth=x0.05"
        self.assertRegex(self.call(line).stdout, r"\ntotal .* matrix -> hbm")
        rows = [row for row in rows_of(self.call(f"{line} --format csv").stdout) if row["name"] == "qkv_proj"]
        self.assertEqual([row["bound"] for row in rows], ["matrix", "hbm"])
        self.assert_close(
            float(rows[1]["speedup"]), float(rows[0]["time_us"]) / float(rows[1]["time_us"]), 2e-6
        )

    def test_bad_input(self):
        self.assert_refused(f"compare {WORK} --hw a100", "nothing to compare")
        self.assert_refused(f"compare {WORK} --hw a100 --variant l2.capacty=x2", "--variant", "l2.capacity")
        self.assert_refused(f"compare {WORK} --hw a100 --variant fast", "--variant fast", "KEY=VALUE")


if __name__ == "__main__":
    unittest.main()
