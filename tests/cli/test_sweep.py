"""`sweep`: its rows, its file, and what it refuses."""

import itertools
import shlex
import signal
import subprocess
import time
import unittest

from program import ProgramTest, rows_of

LLAMA = "--model llama-3-8b --hw h100"
GEMM = "sweep gemm n=512 k=512 --hw h100"
STUDY = """format_version = 1
hw = "chips/mine.toml"
model = "mine.toml"
out = "rows.csv"
[vary]
batch = "1..3"
"""


class Sweep(ProgramTest):
    def text(self, name):
        return (self.folder / name).read_text()

    def rows(self, line):
        self.call(f"{line} --out rows.csv --overwrite")
        return rows_of(self.text("rows.csv"))

    def write_study(self):
        self.write("a/chips/base.toml", "format_version = 1\nbase = 'h100'\ncores = 100\n")
        self.write("a/chips/mine.toml", "format_version = 1\nbase = 'base.toml'\n")
        self.write("a/mine.toml", "format_version = 1\nbase = 'gpt2'\n")
        self.write("a/study.toml", STUDY)

    def test_every_combination_has_the_figures_of_run(self):
        work = f"{LLAMA} --phase generate --out-len 3 --set l2.capacity=40MiB"
        rows = self.rows(f"sweep {work} --vary kv-dtype=fp8,bf16 --vary l2.capacity=x2,10MiB")
        self.assertEqual(
            [(row["kv_dtype"], row["l2.capacity"]) for row in rows],
            list(itertools.product(("fp8", "bf16"), ("x2", "10MiB"))),
        )
        for row in rows:
            answer = self.json(
                f"run {work} --kv-dtype {row['kv_dtype']} --set l2.capacity={row['l2.capacity']}"
            )
            self.assertEqual((row["bound"], row["fits"], row["note"]), (answer["bound"], "true", ""))
            for column in row.keys() - {
                "kv_dtype",
                "l2.capacity",
                "bound",
                "fits",
                "feasible",
                "note",
                "point",
                "study",
                "expected_error_pct",
                "mean_power_w",
                "cost_usd",
                "buildable",
            }:
                table, _, key = column.partition(".")
                self.assert_digits(row[column], answer[table][key] if key else answer[table])
            self.assertAlmostEqual(float(row["expected_error_pct"]), answer["basis"]["expected_error_pct"], 1)
            self.assert_close(float(row["mean_power_w"]), 1e6 * answer["energy_j"] / answer["time_us"], 1e-6)

    def test_only_feasible_points_are_on_the_front(self):
        line = f"sweep {LLAMA} --vary hbm.capacity=1GiB,80GiB --vary tp=1,3 --vary cores=20,66,132,264"
        answer = self.json(f"{line} --require 'area_mm2<=814' --require 'time_us<100ms' --out rows.csv")
        rows = rows_of(self.text("rows.csv"))
        self.assertEqual((answer["points"], answer["failed_points"], answer["feasible_points"]), (16, 8, 2))
        self.assertEqual(
            [(row["hbm.capacity"], row["cores"]) for row in answer["front"]], [("80GiB", 132), ("80GiB", 66)]
        )
        self.assert_says(rows[2]["note"], "does not fit")
        self.assertEqual(rows[2]["fits"], "false")
        self.assertGreater(float(rows[2]["time_us"]), 0)
        self.assert_says(rows[4]["note"], "tp: 3 does not divide")
        self.assertEqual(rows[4]["time_us"], "")
        self.assertEqual(
            [row["note"] for row in rows[8:12]], ["breaks time_us<100ms", "", "", "breaks area_mm2<=814"]
        )

    def test_shards_and_threads_give_the_same_bytes(self):
        line = f"{GEMM} --vary m=1..4096:log --vary clock=x0.5..x1 --samples 50"
        self.call(f"{line} --out whole.csv --jobs 1")
        parts = []
        for shard in (1, 2, 3):
            self.call(f"{line} --shard {shard}/3 --out {shard}.csv")
            parts += self.text(f"{shard}.csv").splitlines(keepends=True)[1 if parts else 0 :]
        self.assertEqual("".join(parts), self.text("whole.csv"))
        self.assert_refused(f"{line} --shard 2/3 --out 1.csv --resume", "another shard")

    def test_a_stopped_study_resumes_to_the_same_file(self):
        line = f"{GEMM} --vary m=1..3000"
        self.call(f"{line} --out whole.csv")
        whole = self.text("whole.csv")
        path = self.folder / "broken.csv"
        for stop, size in ((signal.SIGKILL, 2000), (signal.SIGINT, 1000), (signal.SIGTERM, 1000)):
            size += path.stat().st_size if path.exists() else 0
            with subprocess.Popen(
                [self.program, *shlex.split(line), "--out", path, "--resume", "--jobs", "1"],
                stderr=subprocess.PIPE,
                text=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            ) as process:
                while process.poll() is None and not (path.exists() and path.stat().st_size > size):
                    time.sleep(0.001)
                process.send_signal(stop)
                said = process.communicate()[1]
            self.assertEqual(process.returncode, -stop, said)
            self.assertEqual("--resume goes on" in said, stop != signal.SIGKILL)
            self.assertLess(path.stat().st_size, len(whole))
        self.call(f"{line} --out {path} --resume")
        self.assertEqual(path.read_text(), whole)

    def test_paths_start_from_the_study_file(self):
        self.write_study()
        self.write("mine.toml", "format_version = 1\nbase = 'llama-3-8b'\n")
        self.call("sweep a/study.toml")
        answer = self.json("run --model gpt2 --hw h100 --set cores=100 --batch 3")
        self.assert_digits(rows_of(self.text("a/rows.csv"))[2]["time_us"], answer["time_us"])
        (self.folder / "a").rename(self.folder / "b")
        self.call("sweep b/study.toml --resume")
        (self.folder / "b/mine.toml").unlink()
        self.assert_refused("sweep b/study.toml --overwrite", "b/mine.toml")

    def test_a_different_study_is_not_resumed(self):
        self.write_study()
        self.call("sweep a/study.toml")
        before = self.text("a/rows.csv")[:-5]
        self.write("a/rows.csv", before)
        for name, old, new in (
            ("a/study.toml", "1..3", "1..4"),
            ("a/study.toml", "batch", "seq"),
            ("a/study.toml", "[vary]", "seq = 512\n[vary]"),
            ("a/chips/base.toml", "= 100", "= 100\nhbm.capacity = '70 GiB'"),
            ("a/mine.toml", "'gpt2'", "'gpt2'\nlayers = 11"),
        ):
            self.write(name, self.text(name).replace(old, new))
            self.assert_refused("sweep a/study.toml --resume", "cannot resume", "different study")
            self.assertEqual(self.text("a/rows.csv"), before)
            self.write_study()
        time_us = rows_of(before)[1]["time_us"]
        self.write("a/rows.csv", before.replace(time_us, "1.5"))
        self.assert_refused("sweep a/study.toml --resume", "comes out differently")

    def test_nothing_is_overwritten_unasked(self):
        self.write_study()
        self.write("mine.csv", "precious")
        line = f"{GEMM} --vary m=1,2"
        self.assert_refused(f"{line} --out mine.csv", "exists", "--resume", "--overwrite")
        self.assert_refused(f"{line} --out mine.csv --resume", "cannot resume")
        self.assert_refused(f"{line} --out new.csv --report mine.csv", "exists")
        self.assert_refused(f"{GEMM} --vary m=0,2 --out mine.csv --overwrite", "at least 1")
        self.assertEqual(self.text("mine.csv"), "precious")
        for name in ("a/study.toml", "a/mine.toml"):
            self.assert_refused(f"sweep a/study.toml --out {name} --overwrite", "this command reads it")

    def test_no_cell_is_a_formula(self):
        self.write("=1+1.toml", "format_version = 1\nbase = 'h100'\n")
        rows = self.rows("sweep gemm m=8 n=8 k=8 --vary hw==1+1.toml --vary name=@x,-x,+x")
        self.assertEqual(
            [(row["hw"], row["name"]) for row in rows], [("'=1+1.toml", f"'{sign}x") for sign in "@-+"]
        )

    def test_a_study_is_checked_before_it_starts(self):
        for flags, *words in (
            ("", "varies nothing"),
            ("--vary btach=1,2", "did you mean 'batch'"),
            ("--vary model.hedas=8", "model.heads"),
            ("--vary m=1,2", "has no such key"),
            ("--vary l2.capacity=1MiB,2GB/s", "l2.capacity", "wrong unit"),
            ("--vary dtype=bf16,bf17", "bf17"),
            ("--vary batch=1,x2", "not a number"),
            ("--vary batch=", "no values"),
            ("--vary batch=1 --vary batch=2", "twice"),
            ("--vary hw=h100,absent.toml", "absent.toml"),
            ("--vary model=gpt2,gpt9", "gpt9"),
            ("--vary stack=torch,trch", "trch"),
            ("--vary batch=1..100000 --vary seq=1..100000", "1e+10 points"),
            ("--vary batch=1,2 --set hbm.bandwith=x2", "hbm.bandwidth"),
            ("--vary batch=1,2 --tp 3", "does not divide"),
            ("--vary batch=1,2 --map qkv.tile_m=64", "qkv_proj"),
            ("--vary batch=1,2 --require 'time<5'", "time_us"),
            ("--vary batch=1,2 --hold-area clock", "takes no area"),
            ("--vary cores=1,2 --hold-area cores", "is varied"),
            ("--vary batch=1,2 --area-mm2 800", "hold_area"),
            ("--vary batch=1,2 --shard 0/2", "1/N to N/N"),
            ("--vary batch=1,2 --samples 0", "samples"),
        ):
            self.assert_refused(f"sweep {LLAMA} {flags} --out rows.csv", *words)
        self.assert_refused(f"sweep {LLAMA} --vary batch=1,2", "--out")
        self.assert_refused("sweep --hw h100 --vary batch=1,2 --out rows.csv", "a model")
        self.assert_refused("sweep --model gpt2 --vary batch=1,2 --out rows.csv", "needs hw")
        head = "format_version = 1\nmodel = 'gpt2'\nhw = 'h100'\nvary.batch = [1, 2]\n"
        for text, *words in (
            ("sampels = 5", "did you mean 'samples'"),
            ("workloads.a.weight = 0", "study.toml:5", "above 0"),
            ("workloads.a.cores = 5", "share one chip"),
            ("workloads.a.batch = 5", "vary a.batch"),
            ("workloads.'=a'.seq = 5", "name"),
        ):
            self.write("study.toml", head + text)
            self.assert_refused("sweep study.toml --out rows.csv", *words)
        self.assert_refused("sweep study.toml --batch 2 --out rows.csv", "whole study")
        self.assertEqual([path.name for path in self.folder.iterdir()], ["study.toml"])


if __name__ == "__main__":
    unittest.main()
