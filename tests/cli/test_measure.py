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

needs_network = unittest.skipUnless(
    TILESIM.with_name("tilesim-network").exists(), "needs the network's worker"
)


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
        del passed["--shapes"]
        expected = {"--shapes-name": "in.csv", "--out": "a b", "--resume": "", "--device": "1"}
        self.assertEqual(passed, expected | {"--hardware": "a100", "--cache": "warm"})

    def test_the_probe_gets_any_file_of_shapes_as_plain_csv(self):
        text = (
            "My shapes\r\n\r\nOP;Batch Size;M;N;K;dtype;Owner\r\n"
            ' gemm ;2;16,0;4096; 512 ;bfloat16;"Zoë; 0,1"\r\n\r\ngemm;;1;2;3;;\r\n'
        )
        self.write("in.csv", text.encode("utf-16"))
        self.call("measure in.csv --out out.csv")
        self.assertEqual(
            (self.folder / "out.csv").read_text().split("\n"),
            [
                "op,batch,m,n,k,dtype,owner",
                "",
                "",
                'gemm,2,16,4096,512,bf16,"Zoë; 0,1"',
                "",
                "gemm,,1,2,3,,",
                "",
            ],
        )

    def test_shapes_that_would_be_misread_or_lost_are_refused(self):
        for text, words in (
            ("op,m,n,k\ngemm,1,2,x\n", "in.csv:2: k"),
            ("op\tm\tn\tk\ngemm\t1,620\t2\t3\n", "ambiguous"),
            ("op,q_len,kv_len,heads,kv_head,head_dim\nattention,1,1,8,2,64\n", "did you mean 'kv_heads'"),
        ):
            self.write("in.csv", text)
            self.assert_refused("measure in.csv --out out.csv", words)
        shapes = self.write("in.csv", "op,m,n,k\ngemm,1,2,3\n")
        self.assert_refused("measure in.csv --out ./in.csv --overwrite", "reads it")
        self.assertEqual(shapes.read_text(), "op,m,n,k\ngemm,1,2,3\n")

    @needs_network
    def test_collectives_are_simulated_as_nccl_alone_whichever_stack_names_them(self):
        self.program = TILESIM
        for shape in ("all_reduce bytes=16384", "all_reduce bytes=1048576", "all_gather bytes=33554432"):
            line = f"kernel {shape} devices=8 --hw h100 --launch eager --cache warm --stack"
            self.assert_close(
                self.json(f"{line} cuda-libraries")["time_us"], self.json(f"{line} nccl")["time_us"]
            )

    def test_the_libraries_are_simulated_as_the_probe_calls_them(self):
        def kernels(line):
            return [
                one
                for op in self.json(f"kernel {line} --stack cuda-libraries")["ops"]
                for one in op["kernels"]
            ]

        decode = "attention batch=64 q_len=1 kv_len=4096 heads=32 kv_heads=8 head_dim=128 --hw h100"
        mapping = kernels(decode)[0]["mapping"]
        self.assertEqual((mapping["tile_m"], mapping["tile_n"]), (16, 128))
        # The input of an FP8 GEMM is cast beforehand, and every byte of a cold row reaches memory.
        gemm = self.json("kernel gemm m=512 n=1024 k=2048 --dtype fp8 --hw h100 --stack cuda-libraries")
        self.assert_close(gemm["traffic_bytes"]["hbm"], (512 + 1024) * 2048 + 512 * 1024 * 2)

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
            ("--model deepseek-v2-lite", "no mla kernel"),
            ("--model mixtral-8x7b", "expert"),
            ("--model llama-3-8b --weight-dtype int4", "no gemm of bf16 by int4"),
            ("--model llama-3-8b --kv-dtype fp8", "no attention of bf16 by fp8"),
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


IMAGINARY_PROBE = TILESIM.parent / "validate/cuda/tests/imaginary-probe"

# No such GPUs exist. `hbm` is nominal and in GB/s, `l2` in MiB, and `gemm` in FLOPs a clock and core.
# The rates are of reading, in GB/s: from L2, from memory, and at the sizes in MiB between the two.
GPUS = (
    (
        "sm=70 cores=72 clock=1500 l2=6 hbm=900 watts=250 gemm=840 gemm_clock=1350",
        2700,
        820,
        {4: 2500, 8: 900},
    ),
    ("sm=75 cores=36 clock=1600 l2=4 hbm=320 watts=60 gemm=800 gemm_clock=850", 1250, 280, {4: 500}),
    ("sm=80 cores=100 clock=1400 l2=40 hbm=1900 watts=300 gemm=1850 gemm_clock=1200", 5100, 1650, {32: 3500}),
    ("sm=86 cores=80 clock=1900 l2=6 hbm=930 watts=350 gemm=490 gemm_clock=1750", 2600, 890, {4: 2600}),
    ("sm=89 cores=60 clock=2040 l2=48 hbm=300 watts=70 gemm=880 gemm_clock=1100", 1800, 270, {32: 1800}),
    ("sm=90 cores=128 clock=1980 l2=50 hbm=3300 watts=700 gemm=3700 gemm_clock=1400", 5600, 3050, {32: 4700}),
    ("sm=90 cores=80 clock=1980 l2=60 hbm=4000 watts=500 gemm=930 gemm_clock=1980", 4800, 3650, {32: 4800}),
    (
        "sm=100 cores=144 clock=1950 l2=126 hbm=7700 watts=1000 gemm=7400 gemm_clock=1250",
        18e3,
        7100,
        {64: 17e3, 128: 7900},
    ),
    (
        "sm=120 cores=170 clock=2850 l2=96 hbm=1790 gemm=490 gemm_clock=2600",
        8000,
        1680,
        {64: 8000, 128: 1900},
    ),
)


def read_rates(l2, memory, between):
    """By size in MiB."""
    return {2**i: l2 if 2**i < min(between) else memory for i in range(11)} | between


@unittest.skipUnless(IMAGINARY_PROBE.exists(), "the probe's tests are not built")
class Describe(ProgramTest):
    def setUp(self):
        super().setUp()
        self.program = shutil.copy(TILESIM, self.folder)
        self.environment["TILESIM_NETWORK"] = str(TILESIM.with_name("tilesim-network"))
        shutil.copy(IMAGINARY_PROBE, self.folder / "tilesim-probe")

    def imagine(self, words, *rates):
        self.environment["GPU"] = words + "".join(f" read{n}={r}" for n, r in read_rates(*rates).items())
        return {key: float(value) for key, value in (word.split("=") for word in words.split())}

    def read_rate(self, mib, flags="--hw gpu.toml"):
        line = f"kernel read bytes={mib << 20} sustained_s=1.2 launch=kernel --stack probe {flags}"
        return (mib << 20) / self.json(line)["time_us"] / 1000

    def gemm(self, flags=""):
        shape = "gemm m=8192 n=8192 k=8192 --dtype fp16 --cache warm"
        return self.json(f"kernel {shape} --hw gpu.toml --stack cuda-libraries {flags}")["time_us"]

    def test_the_file_reproduces_its_microbenchmarks(self):
        for words, *rates in GPUS:
            with self.subTest(words):
                gpu = self.imagine(words, *rates)
                self.assertEqual(self.call("measure --describe --overwrite --out gpu.toml").stderr, "")
                for mib, rate in read_rates(*rates).items():
                    self.assert_close(self.read_rate(mib), rate, 0.05)
                self.assert_close(
                    self.gemm(), 2 * 8192**3 / gpu["gemm"] / gpu["cores"] / gpu["gemm_clock"], 0.05
                )

    def test_the_probe_s_own_file_has_the_rates_without_the_power(self):
        for words, l2, memory, between in GPUS:
            with self.subTest(words):
                gpu = self.imagine(words, l2, memory, between)
                probe = [self.folder / "tilesim-probe", "--describe", "--out", self.folder / "gpu.toml"]
                subprocess.run(probe, env=self.environment, check=True)
                free = "--set power.limit=100kW"
                self.assert_close(self.read_rate(1, f"--hw gpu.toml {free}"), l2, 0.05)
                self.assert_close(self.read_rate(1024, f"--hw gpu.toml {free}"), memory, 0.05)
                self.assert_close(
                    self.gemm(free), 2 * 8192**3 / gpu["gemm"] / gpu["cores"] / gpu["clock"], 0.1
                )

    @needs_network
    def test_the_file_is_an_ordinary_one(self):
        words, l2, memory, between = GPUS[5]
        self.imagine(words + " nvlinks=18", l2, memory, between)
        self.call("measure --describe --out gpu.toml")
        self.assert_refused("measure --describe --out gpu.toml", "--overwrite")
        self.write("shown.toml", self.call("hw show gpu.toml --format toml").stdout)
        self.assert_says((self.folder / "shown.toml").read_text(), '"450 GB/s"')
        self.call("kernel all_reduce devices=2 bytes=1048576 --hw gpu.toml")

        self.write("slower.toml", 'format_version = 1\nbase = "gpu.toml"\nhbm.bandwidth = "x0.5"\n')
        self.write("fit.toml", 'format_version = 1\nbase = "h100-sxm"\nrows.memory_share = 0.7\n')
        for flags, share in (
            ("--hw shown.toml", 1),
            ("--hw slower.toml", 0.5),
            ("--hw gpu.toml --set hbm.bandwidth=x0.5", 0.5),
            ("--hw gpu.toml --profile fit.toml", 0.7),
        ):
            self.assert_close(self.read_rate(1024, flags), share * memory, 0.02)
        self.write("slip.toml", 'format_version = 1\nbase = "h100"\nmeasured.memory.sustaned = 0.9\n')
        self.assert_refused("hw show slip.toml", "slip.toml:3", "memory.sustained")

    def test_reads_that_the_power_limit_slowed_are_reproduced_too(self):
        slowed = "".join(f" clock{mib}=1500" for mib in (1, 2, 4, 8, 16, 32))
        self.imagine(GPUS[4][0] + slowed, 1350, 270, {32: 1350})
        self.call("measure --describe --out gpu.toml")
        self.assert_close(self.read_rate(16), 1350, 0.05)
        self.assert_close(self.read_rate(1024), 270, 0.05)

    def test_a_read_that_kept_its_clock_keeps_it_in_the_simulator(self):
        self.imagine(*GPUS[4])
        self.call("measure --describe --out gpu.toml")
        read = self.json("kernel read bytes=1073741824 --hw gpu.toml --stack probe")
        self.assert_close(read["clock_mhz"], 2040, 0.05)

    def test_the_probe_s_own_file_is_finished_on_another_machine(self):
        self.imagine(*GPUS[5])
        self.call("measure --describe --out direct.toml")
        probe = self.folder / "tilesim-probe"
        subprocess.run(
            [probe, "--describe", "--out", self.folder / "raw.toml"], env=self.environment, check=True
        )
        probe.unlink()
        self.call("measure --describe raw.toml --out gpu.toml")
        self.assertEqual((self.folder / "gpu.toml").read_text(), (self.folder / "direct.toml").read_text())
        self.assert_refused("measure --describe gpu.toml --out again.toml", "finished already")
        self.assert_refused("measure --describe raw.toml --out raw.toml --overwrite", "reads it")
        self.write("shapes.csv", "op\n")
        self.assert_refused("measure --describe shapes.csv --out again.toml", "not a hardware file")

    def test_what_no_chip_could_do_is_named(self):
        self.imagine(GPUS[5][0], 5600, 3050, {32: 4700, 256: 5600})
        self.assert_says(self.call("measure --describe --out gpu.toml").stderr, "reading 256 MiB took")


@unittest.skipUnless(TILESIM.with_name("tilesim-probe").exists(), "tilesim-probe is not built")
class RealProbe(ProgramTest):
    def test_it_accepts_the_shapes_then_finds_no_gpu_and_writes_nothing(self):
        self.environment["CUDA_VISIBLE_DEVICES"] = "-1"
        for flags in ("", "--describe", "--model llama-3-8b --cache warm --map o_proj.tile_m=64"):
            self.assertIn("no GPU", self.call(f"measure --out out.csv {flags}", status=1).stderr)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_its_complaint_names_the_user_s_file_and_line(self):
        self.write("in.csv", "Title\nop;m;n;k\n\ngemm;1;2;\n")
        self.assertIn("in.csv:4: gemm needs `k`", self.call("measure in.csv --out out.csv", status=2).stderr)


if __name__ == "__main__":
    unittest.main(verbosity=2)
