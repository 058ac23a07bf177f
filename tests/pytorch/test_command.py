"""Whole runs on the CPU, with tiny shapes."""

import shutil
import subprocess
import sys
import unittest
from pathlib import Path
from unittest import mock

from program import TILESIM, rows_of
from timing import TorchTest, tool

CPU = "--device cpu --seconds 0.001 --out out.csv"
SHAPES = """op,operator,batch,m,n,k,q_len,kv_len,heads,kv_heads,head_dim,attention,rows,cols,bytes,dtype
gemm,"first, of two",,8,32,16
gemm,,3,8,32,16,,,,,,,,,,fp16
gemm,,,8,32,16,,,,,,,,,,fp8
attention,,2,,,,5,9,4,2,8
attention,,2,,,,1,9,4,2,8,standard
rmsnorm,,,,,,,,,,,,3,32
layernorm,,,,,,,,,,,,3,32
softmax,,,,,,,,,,,,3,32
gelu,,,,,,,,,,,,3,32
silu_mul,,,,,,,,,,,,3,32
add,,,,,,,,,,,,3,32
copy,,,,,,,,,,,,,,4096
"""
GEMMS = "op,m,n,k\ngemm,1,8,8\ngemm,2,8,8\ngemm,1,8,8\n"


class ThroughTilesim(TorchTest):
    def test_a_model_s_steps_reach_validate_but_not_as_a_gpu_s(self):
        self.config(model_type="qwen3")
        done = self.call(
            "measure --with torch --device cpu --model tiny.json --seq 9 --set model.layers=x2 --out out.csv"
        )
        self.assert_says(done.stderr, "[1/2] step", "2 rows are in out.csv")
        self.assertEqual(
            [(row["hardware"], row["phase"], row["layers"], row["launch"]) for row in self.rows()],
            [("cpu", "prefill", "4", "eager"), ("cpu", "decode", "4", "eager")],
        )
        for command in ("validate out.csv", "calibrate out.csv --out fit"):
            self.assertIn("cpu", self.call(command, status=2).stderr)
        (suite,) = self.json("validate out.csv --hw h100")["suites"]
        self.assertEqual(suite["rows"], 2)

    def test_every_operator_s_row_can_be_simulated(self):
        self.write("in.csv", SHAPES)
        self.alone(f"{CPU} --shapes in.csv")
        rows = rows_of(self.call("predict out.csv --hw h100").stdout)
        self.assertEqual([row["op"] for row in rows], [row["op"] for row in rows_of(SHAPES)])
        for row in rows:
            self.assertEqual((row["note"], row["stack"], row["energy_j"]), ("", "torch-ops", ""))
            self.assertGreater(float(row["predicted_us"]), 0)
            self.assertGreaterEqual(int(row["samples"]), 3)
        self.assertEqual([row["weight_dtype"] for row in rows[:3]], ["bf16", "fp16", "fp8"])
        self.assertEqual(rows[0]["operator"], "first, of two")

    def test_it_runs_alone_and_says_that_there_is_no_gpu(self):
        copy = Path(shutil.copy(Path(TILESIM).with_name("tilesim-torch"), self.folder))
        done = subprocess.run(
            [sys.executable, copy, "--out", "out.csv"],
            env=self.environment | {"CUDA_VISIBLE_DEVICES": "-1", "PYTHONPATH": ""},
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, 1)
        self.assert_says(done.stderr, "no GPU", "validate", "--device cpu")
        self.assertEqual(list(self.folder.iterdir()), [copy])

    def test_its_help_needs_no_pytorch(self):
        # -I and -S leave out the installed packages.
        bare = [sys.executable, "-I", "-S", Path(TILESIM).with_name("tilesim-torch")]
        helped = subprocess.run([*bare, "--help"], capture_output=True, text=True)
        self.assertEqual((helped.returncode, helped.stderr), (0, ""))
        self.assert_says(helped.stdout, "tilesim-torch", "--shapes")
        timed = subprocess.run([*bare, "--out", "out.csv"], capture_output=True, text=True)
        self.assertEqual(timed.returncode, 1)
        self.assert_says(timed.stderr, "no PyTorch")


class Files(TorchTest):
    def setUp(self):
        super().setUp()
        self.write("in.csv", GEMMS)
        self.out = self.folder / "out.csv"

    def test_a_run_resumes_from_any_byte(self):
        with mock.patch.object(tool.jobs, "measure", return_value={"latency_us": "1.5"}) as measure:
            self.alone(f"{CPU} --shapes in.csv")
            whole = self.out.read_bytes()
            for length in range(len(whole) + 1):
                self.out.write_bytes(whole[:length])
                measure.reset_mock()
                self.alone(f"{CPU} --shapes in.csv --resume")
                self.assertEqual(self.out.read_bytes(), whole)
                self.assertEqual(measure.call_count, min(3, whole[length:].count(b"\n")))

    def test_an_interrupted_run_keeps_its_rows(self):
        with mock.patch.object(tool.jobs, "measure", side_effect=[{"latency_us": "1"}, KeyboardInterrupt]):
            self.assertIn("--resume", self.alone(f"{CPU} --shapes in.csv", status=130))
        self.assertEqual(len(self.rows()), 1)

    def test_no_file_is_lost(self):
        self.write("none.csv", "op\nmoe\n")
        for text, flags, status, words in (
            ("mine\n", "--shapes in.csv", 2, "--overwrite"),
            ("mine\n", "--shapes in.csv --resume", 2, "did not write it"),
            ("mine\n", "--shapes none.csv --overwrite", 1, "no row could run"),
            (GEMMS, "--shapes out.csv --overwrite", 2, "holds the shapes"),
        ):
            self.out.write_text(text)
            self.assertIn(words, self.alone(f"{CPU} {flags}", status))
            self.assertEqual(self.out.read_text(), text)
        self.alone(f"{CPU} --shapes in.csv --overwrite")
        self.assertEqual([row["m"] for row in self.rows()], ["1", "2", "1"])

    def test_its_output_is_a_file_of_shapes_for_the_same_rows(self):
        self.config()
        self.write("in.csv", SHAPES)
        self.alone(f"{CPU} --shapes in.csv")
        self.alone(f"{CPU} --model tiny.json --seq 7 --resume")
        self.assertNotIn("warning", self.alone(f"{CPU} --shapes out.csv --out again.csv"))
        self.assertEqual(
            *([tool.results.identity(row) for row in self.rows(name)] for name in ("out.csv", "again.csv"))
        )
        self.assertEqual(len(self.rows()), 14)

    def test_shapes_may_be_saved_as_a_spreadsheet_would(self):
        for number, data in enumerate(
            (
                "\ufeffM;N;K;Op\r\n2,0;8;4;GEMM\r\n;;;\r\n".encode(),
                "My shapes\n\nop\tm\tn\tk\n gemm \t2\t8\t4\n".encode("utf-16"),
                b'"m","op",n,k\r2.0,gemm,8,4\r',
            )
        ):
            self.write("in.csv", data)
            self.alone(f"{CPU} --shapes in.csv --out {number}.csv")
            self.assertEqual(
                [(row["m"], row["n"], row["k"]) for row in self.rows(f"{number}.csv")], [("2", "8", "4")]
            )


class Refusals(TorchTest):
    def test_bad_input_is_named_before_anything_runs(self):
        for text, words in (
            ("m,n\n1,2\n", "no column 'op'"),
            ("op,m,n,k\n", "no rows"),
            ("op,m,M\n", "'m' is given twice"),
            (GEMMS + "gemm,1,8\n", "in.csv:5: needs 'k'"),
            (GEMMS + "gemm,4.000,8,8\n", "in.csv:5: m:"),
            (GEMMS + "gemm,4,096,8,8\n", "more cells"),
            ("op,rows,cols,cache\nadd,1,1,hot\n", "cold, warm"),
            ("op,q_len,kv_len,heads,head_dim\nattention,9,8,2,8\n", "kv_len"),
            ("op,q_len,kv_len,heads,kv_heads,head_dim\nattention,1,8,3,2,8\n", "multiple"),
            (b"op\n\xe9\n", "cannot read"),
        ):
            self.write("in.csv", text)
            self.assertIn(words, self.alone(f"{CPU} --shapes in.csv", status=2))
        for flags, words in (
            ("--hardware h100", "cannot be labelled"),
            ("--seq 5", "needs --model"),
            ("--model missing.json", "missing.json"),
            ("--model qwen3-8b", "tilesim measure"),
            ("--out no/out.csv", "cannot write"),
        ):
            self.assertIn(words, self.alone(f"{CPU} {flags}", status=2))
        self.assertFalse((self.folder / "out.csv").exists())

    def test_a_prefill_past_the_window_is_left_out_and_the_decode_is_timed(self):
        self.config(model_type="mistral", sliding_window=4)
        self.assertIn("no window", self.alone(f"{CPU} --model tiny.json --seq 9"))
        self.assertEqual([(row["phase"], row["window"]) for row in self.rows()], [("decode", "4")])

    def test_a_row_that_would_be_some_other_work_is_left_out_with_its_reason(self):
        self.config()
        self.config("experts.json", model_type="mixtral")
        cases = {
            "op=gemm m=8 n=8 k=8 weight_dtype=int4": "weight_dtype=int4",
            "op=gemm m=8 n=8 k=8 dtype=int8": "int8",
            "op=gemm m=8 n=8 k=8 dtype=fp8": "16 divides",
            "op=gemm m=8 n=8 k=8 launch=graph": "no CUDA graphs",
            "op=gemm m=1000000000 n=8 k=1000000000": "allocate",
            "op=attention q_len=9 kv_len=9 heads=1 head_dim=8 window=4": "window",
            "op=attention q_len=1 kv_len=9 heads=1 head_dim=8 kv_dtype=fp8": "kv_dtype=fp8",
            "op=attention q_len=1 kv_len=9 heads=1 head_dim=8 pattern=p.json": "pattern",
            "op=rope rows=1 cols=8": "rotary",
            "op=step model=tiny.json tp=2": "tp=2",
            "op=step model=tiny.json dtype=fp8": "fp8",
            "op=step model=experts.json": "mixtral",
            "op=layer model=qwen3-8b hidden=8 heads=1 kv_heads=1 head_dim=8 intermediate=8": "qwen3-8b",
            "op=add rows=1 cols=1 tile_m=64": "",
        }
        rows = [dict(word.split("=") for word in case.split()) for case in cases]
        columns = sorted({column for row in rows for column in row})
        lines = [columns, *([row.get(column, "") for column in columns] for row in rows)]
        self.write("in.csv", "\n".join(map(",".join, lines)))
        said = self.alone(f"{CPU} --shapes in.csv").splitlines()
        for row, words in zip(rows[:-1], cases.values(), strict=False):
            start = f"tilesim: warning: left out {tool.rows.describe(row)}: "
            self.assertTrue(
                any(words in line[len(start) :] for line in said if line.startswith(start)), (row, said)
            )
        self.assertEqual([(row["op"], row.get("tile_m")) for row in self.rows()], [("add", None)])


if __name__ == "__main__":
    unittest.main(verbosity=2)
