"""`predict`, `validate` and `calibrate`. Every latency in here is simulated, not measured."""

import json
import os
import subprocess
import sys
import unittest

from program import ROOT, ProgramTest, rows_of

SHAPES = 'owner,hardware,op,m,n,k\n"me, too",a100,gemm,512,4096,4096\nyou,h100,gemm,1,8192,1024\n'


class MeasurementTest(ProgramTest):
    def write_times(self, name, shapes, factors):
        """A measurement file whose latencies are the predictions times `factors`, in turn."""
        self.write("shapes.csv", shapes)
        predicted = rows_of(self.call("predict shapes.csv").stdout)
        header, *lines = shapes.splitlines()
        times = [float(row["predicted_us"]) * factors[i % len(factors)] for i, row in enumerate(predicted)]
        self.write(
            name, f"{header},latency_us\n" + "".join(f"{a},{b}\n" for a, b in zip(lines, times, strict=True))
        )


class Predict(MeasurementTest):
    def test_rows_come_back_in_order_with_their_own_columns(self):
        self.write("shapes.csv", SHAPES)
        done = self.call("predict shapes.csv")
        rows = rows_of(done.stdout)
        self.assertEqual(",".join(rows[0]), "owner,hardware,op,m,n,k,predicted_us,note,expected_error_pct")
        self.assertEqual([row["owner"] for row in rows], ["me, too", "you"])
        self.assertEqual(done.stderr.count("owner"), 1)
        self.assert_close(
            float(rows[1]["predicted_us"]), self.json("kernel gemm m=1 n=8192 k=1024 --hw h100")["time_us"]
        )
        self.write("again.csv", done.stdout)
        self.assertEqual(self.call("predict again.csv").stdout, done.stdout)

    def test_flags_override_columns_and_the_latency_is_not_read(self):
        self.write("shapes.csv", "hardware,op,m,n,k,latency_us\nnone,gemm,1,8192,1024,rubbish\n")
        flags = "--hw b200 --stack vllm --set hbm.bandwidth=x0.5"
        (row,) = rows_of(self.call(f"predict shapes.csv {flags}").stdout)
        self.assert_close(
            float(row["predicted_us"]), self.json(f"kernel gemm m=1 n=8192 k=1024 {flags}")["time_us"]
        )
        self.assert_refused("predict shapes.csv --hw h1000", "h1000")

    def test_a_row_that_is_left_out_has_its_reason_and_gives_status_2(self):
        self.write("shapes.csv", "hardware,op,m,n,k\na100,gemm,8,8,\na100,gemm,8,8,8\n")
        done = self.call("predict shapes.csv", status=2)
        bad, good = rows_of(done.stdout)
        self.assertEqual(bad["predicted_us"], "")
        self.assertIn("'k'", bad["note"])
        self.assertGreater(float(good["predicted_us"]), 0)
        self.assertIn("shapes.csv:2", done.stderr)

    def test_the_answers_do_not_depend_on_the_number_of_threads(self):
        self.write(
            "shapes.csv",
            "hardware,op,m,n,k\n" + "".join(f"h100,gemm,{m},4096,4096\n" for m in range(1, 999, 7)),
        )
        one_core = {min(os.sched_getaffinity(0))}
        alone = subprocess.check_output(
            [self.program, "predict", "shapes.csv"],
            cwd=self.folder,
            text=True,
            preexec_fn=lambda: os.sched_setaffinity(0, one_core),
        )
        self.assertEqual(alone, self.call("predict shapes.csv").stdout)


class Validate(MeasurementTest):
    def test_errors_are_shares_of_the_measured_time(self):
        self.write_times("gpu/mine.csv", SHAPES, [1.25, 0.5])
        (suite,) = self.json("validate gpu --worst 1")["suites"]
        self.assertEqual((suite["suite"], suite["rows"], suite["unpredicted_rows"]), ("gpu/mine", 2, 0))
        for key, expected in {"mean_pct": 60, "median_pct": 60, "p90_pct": 100, "bias_pct": 40}.items():
            self.assert_close(suite[key], expected, 1e-6)
        self.assertEqual([row["line"] for row in suite["worst"]], [3])
        self.assert_says(self.call("validate gpu").stdout, "-20.0%", "+100.0%", "m=512", "60.0")
        self.assertEqual(rows_of(self.call("validate gpu --format csv").stdout)[0]["rows"], "2")

    def test_traffic_is_compared_with_nsight_compute(self):
        self.write_times("mine.csv", SHAPES, [1])
        self.write(
            "ncu.csv",
            '"ID","thread Domain:Push/Pop_Range","Kernel Name","Metric Name","Metric Unit","Metric Value"\n'
            '"0","7 ""<default domain>:row 2:none""","gemm","dram__bytes.sum","Mbyte","16"\n',
        )
        (row,) = self.json("validate mine.csv --ncu ncu.csv")["traffic"]
        self.assertEqual((row["line"], row["level"], row["measured_bytes"]), (3, "hbm", 16e6))
        self.assert_close(row["simulated_bytes"], 8192 * 1024 * 2, 0.02)
        self.assertIn("16.0 MB", self.call("validate mine.csv --ncu ncu.csv").stdout)

    def test_bad_files(self):
        self.assert_refused("validate absent.csv", "absent.csv")
        for text, words in (
            ("hardware,op,m,n,k\na100,gemm,8,8,8\n", ("mine.csv", "latency_us")),
            ("hardware,op,latency_us\n", ("mine.csv", "no rows")),
            ("a,b\n1,2\n", ("mine.csv", "'op'")),
        ):
            self.write("mine.csv", text)
            self.assert_refused("validate mine.csv", *words)

    def test_the_accuracy_check_fails_a_suite_that_got_worse(self):
        script = self.write("tests/accuracy/check.py", (ROOT / "tests/accuracy/check.py").read_text())
        self.write("validate/suites.csv", "suite,use\ngpu/mine,check\n")

        def check(factor, *flags):
            self.write_times("data/gpu/mine.csv", SHAPES, [factor])
            command = [sys.executable, script, self.folder / "data", *flags]
            return subprocess.run(
                command, env={**os.environ, "TILESIM": self.program}, capture_output=True
            ).returncode

        self.assertEqual([check(1, "--rewrite"), check(1.004), check(1.006)], [0, 0, 1])


class Calibrate(MeasurementTest):
    def test_its_files_are_read_back_and_never_replaced_unasked(self):
        shapes = [
            f"a100,vllm,add,{rows},{cols}\n"
            for rows in (1, 64, 512, 2048, 8192, 32768)
            for cols in (1024, 2048, 4096, 8192)
        ]
        self.write_times("mine.csv", "hardware,stack,op,rows,cols\n" + "".join(shapes), [1.15])
        done = self.call("calibrate mine.csv --out fit --folds 2 --format json")
        self.assertIn("100%", done.stderr)
        result = json.loads(done.stdout)
        profile, stack = result["files"]
        self.assertIn("cross-validated", (self.folder / profile).read_text())
        (suite,) = self.json(f"validate mine.csv --profile {profile} --stack {stack}")["suites"]
        self.assertLess(suite["mean_pct"], 3)
        self.assertAlmostEqual(suite["mean_pct"], result["suites"][0]["fitted"]["mean_pct"], delta=0.1)
        self.assert_refused("calibrate mine.csv --out fit", "--overwrite")
        self.assert_says(
            self.call("calibrate mine.csv --out fit --overwrite --folds 0").stdout, "roofline", "--profile"
        )

    def test_one_server_under_several_loads_is_enough(self):
        rows = [
            f"h100,sglang,serve,llama-3-8b,{seq},16,{clients},{2 * clients},tpot\n"
            for seq in (64, 256, 1024)
            for clients in (1, 2, 8, 16)
        ]
        header = "hardware,stack,op,model,seq,out_len,concurrency,request_count,metric\n"
        self.write_times("mine.csv", header + "".join(rows), [1.05])
        (suite,) = self.json("calibrate mine.csv --out fit --fit memory. --folds 2")["suites"]
        self.assertLess(suite["cross_validated"]["mean_pct"], 2)

    def test_too_few_rows_are_refused_and_nothing_is_written(self):
        self.write_times("mine.csv", "hardware,op,m,n,k\na100,gemm,8,8,8\n", [1])
        self.assert_refused("calibrate mine.csv --out fit", "too few", "add")
        self.assertFalse((self.folder / "fit").exists())


if __name__ == "__main__":
    unittest.main()
