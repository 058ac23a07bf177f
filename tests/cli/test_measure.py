"""`measure`, with a script in the probe's place that copies its shapes to its output."""

import json
import shutil
import signal
import subprocess
import sys
import unittest

from program import TILESIM, ProgramTest, rows_of

FAKE_PROBE = f"""#!{sys.executable}
import json, os, shutil, signal, sys
flags = dict(word.partition("=")[::2] for word in sys.argv[1:])
print(json.dumps(flags), flush=True)
if flags["--out"] == "wait":
    signal.pause()
if "--shapes" in flags:
    shutil.copyfile(flags["--shapes"], flags["--out"])
sys.exit(int(os.environ.get("PROBE_STATUS", 0)))
"""


class Measure(ProgramTest):
    def setUp(self):
        super().setUp()
        self.probe = self.write("bin/tilesim-probe", FAKE_PROBE)
        self.probe.chmod(0o755)
        self.program = shutil.copy(TILESIM, self.probe.parent)
        (self.folder / "tmp").mkdir()
        self.environment |= {"PATH": str(self.folder / "path"), "TMPDIR": str(self.folder / "tmp")}

    def shapes(self, flags):
        """The rows that the probe was given, and what was said of the rest."""
        done = self.call(f"measure --out out.csv {flags}")
        self.assertEqual(list((self.folder / "tmp").iterdir()), [])
        return rows_of((self.folder / "out.csv").read_text()), done.stderr

    def test_flags_are_passed_on(self):
        self.write("in.csv", "op\n")
        passed = json.loads(
            self.call("measure in.csv --out 'a b' --resume --device 1 --hw a100 --cache warm").stdout
        )
        expected = {
            "--shapes": "in.csv",
            "--out": "a b",
            "--resume": "",
            "--device": "1",
            "--hardware": "a100",
        }
        self.assertEqual(passed, expected | {"--cache": "warm"})
        passed = json.loads(self.call("measure --describe --overwrite --out gpu.toml").stdout)
        self.assertEqual(passed, {"--describe": "", "--overwrite": "", "--out": "gpu.toml"})

    def test_the_probe_is_sought_beside_the_program_and_then_on_the_path(self):
        elsewhere = self.write("path/tilesim-probe", "#!/bin/sh\necho elsewhere\n")
        elsewhere.chmod(0o755)
        self.assertIn("--out", self.call("measure --out out.csv").stdout)
        self.probe.unlink()
        self.assertEqual(self.call("measure --out out.csv").stdout, "elsewhere\n")
        elsewhere.unlink()
        self.assert_says(self.call("measure --out out.csv", status=1).stderr, "tilesim-probe", "nvcc")

    def test_the_probe_s_status_and_signals_are_the_command_s(self):
        for status in (1, 2):
            self.environment["PROBE_STATUS"] = str(status)
            self.call("measure --out out.csv", status=status)
        command = [self.program, "measure", "--out", "wait", "--model", "llama-3-8b"]
        with subprocess.Popen(
            command, env=self.environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as child:
            child.stdout.readline()
            child.terminate()
            self.assertEqual(child.stdout.read(), b"")  # ends only once no process holds the pipe
            self.assertEqual(child.wait(), -signal.SIGTERM)

    def test_a_model_gives_its_layer_s_operators_and_the_whole_layer(self):
        rows, said = self.shapes("--model llama-3-8b --batch 2 --seq 300 --map o_proj.tile_m=64")
        both = ("qkv_proj", "attention", "o_proj", "gate_up_proj", "down_proj", "layer")
        own = ("attn_norm+ffn_norm", "rope", "attn_residual+ffn_residual", "activation")
        self.assertCountEqual(
            [(row["operator"], row["stack"]) for row in rows],
            [(name, "cuda-libraries") for name in both] + [(name, "probe") for name in both + own],
        )
        self.assertEqual(
            {(row["m"], row["n"], row["k"]) for row in rows if row["operator"] == "qkv_proj"},
            {("600", "6144", "4096")},
        )
        self.assertEqual(
            [(row["operator"], row["stack"]) for row in rows if row["tile_m"]], [("o_proj", "probe")]
        )
        self.assertEqual((rows[-1]["hidden"], rows[-1]["kv_heads"], rows[-1]["seq"]), ("4096", "8", "300"))
        self.assertIn("left out kv_write", said)
        self.assertEqual(self.call("predict out.csv --hw h100").stderr, "")

    def test_the_options_of_run_shape_the_rows(self):
        rows, _ = self.shapes(
            "--model llama-2-7b --phase generate --seq 100 --out-len 50 --hw t4 --stack probe "
            "--set model.kv_heads=4"
        )
        self.assertEqual({(row["stack"], row["dtype"]) for row in rows}, {("probe", "fp16")})
        attention = [
            (row["q_len"], row["kv_len"], row["kv_heads"]) for row in rows if row["op"] == "attention"
        ]
        self.assertEqual(attention, [("100", "100", "4"), ("1", "149", "4")])

    def test_what_the_probe_lacks_is_left_out_by_name(self):
        for flags, words in (
            ("--model gpt2", "whole layer"),
            ("--model qwen2.5-7b", "whole layer"),
            ("--model qwen3-8b", "whole layer"),
            ("--model deepseek-v2-lite", "latent attention"),
            ("--model mixtral-8x7b", "expert"),
            ("--model llama-3-8b --weight-dtype int4", "int4 weights"),
            ("--model llama-3-8b --kv-dtype fp8", "KV cache"),
        ):
            with self.subTest(flags):
                rows, said = self.shapes(flags)
                self.assertIn(words, said)
                self.assertNotIn("layer", [row["op"] for row in rows])
                self.call("predict out.csv --hw h100")

    def test_bad_input_never_reaches_the_probe(self):
        for flags, words in (
            ("--seq 5", "needs --model"),
            ("--model gpt2 --shapes in.csv", "--shapes"),
            ("--model gpt2 --describe", "--describe"),
            ("--model gpt2 --stack vllm", "cuda-libraries, probe"),
            ("--model gpt2 --tp 2", "one device"),
            ("--model gpt2 --detail steps", "--detail"),
            ("--model gpt2 --set cores=3", "real GPU"),
            ("--model gpt2 --dtype fp32", "nothing"),
            ("--model gpt2 --map o_prj.tile_m=64", "o_proj"),
            ("--model gpt2 --map o_proj.cluster=2", "pins only"),
            ("--hw h1000", "h1000"),
        ):
            self.assert_refused(f"measure --out out.csv {flags}", words)


@unittest.skipUnless(TILESIM.with_name("tilesim-probe").exists(), "tilesim-probe is not built")
class RealProbe(ProgramTest):
    def test_it_accepts_the_shapes_then_finds_no_gpu_and_writes_nothing(self):
        self.environment["CUDA_VISIBLE_DEVICES"] = "-1"
        for flags in ("", "--describe", "--model llama-3-8b --cache warm --map o_proj.tile_m=64"):
            self.assertIn("no GPU", self.call(f"measure --out out.csv {flags}", status=1).stderr)
        self.assertEqual(list(self.folder.iterdir()), [])


if __name__ == "__main__":
    unittest.main(verbosity=2)
