"""`run` and `kernel`: the keys, defaults and formats that scripts rely on."""

import shlex
import subprocess
import unittest

from program import ProgramTest, rows_of

RUN = "run --model llama-3-8b --hw h100"
GEMM = "kernel gemm m=512 n=4096 k=4096 --hw a100"
FIGURES = {
    "time_us",
    "flops",
    "vector_flops",
    "traffic_bytes",
    "read_bytes",
    "write_bytes",
    "bound",
    "energy_j",
}


class Keys(ProgramTest):
    def test_a_result_has_every_key_and_its_operators_add_up(self):
        for line in (RUN, GEMM):
            result = self.json(line)
            wanted = {
                "format_version",
                "inputs",
                "clock_mhz",
                "ops",
                "memory_bytes",
                "fits",
                "max_batch",
                "basis",
            }
            self.assertLessEqual(FIGURES | wanted, set(result))
            self.assertEqual(set(result["memory_bytes"]), {"weights", "kv_cache", "activations", "reserve"})
            self.assertEqual(list(result["traffic_bytes"]), ["registers", "smem", "l2", "hbm", "link"])
            for level, total in result["traffic_bytes"].items():
                self.assertAlmostEqual(
                    result["read_bytes"][level] + result["write_bytes"][level], total, delta=1
                )
            for op in result["ops"]:
                self.assertLessEqual(
                    FIGURES | {"name", "kind", "component", "mapping", "count", "busy_us"}, set(op)
                )
            for key in ("time_us", "flops", "energy_j"):
                self.assert_close(sum(op[key] for op in result["ops"]), result[key])

    def test_defaults(self):
        defaults = {
            "phase": "prefill",
            "batch": 1,
            "seq": 1024,
            "context": 0,
            "out_len": 128,
            "dtype": "bf16",
        }
        defaults |= {"routing": "uniform", "attention": "flash", "fusion": "on", "logits": "last"}
        defaults |= {"detail": "folded", "launch": "graph", "tp": 1, "kv_dtype": "bf16"}
        self.assertLessEqual(defaults.items(), self.json(RUN)["inputs"].items())
        self.assertEqual(self.json("run --model gpt2 --hw t4")["inputs"]["dtype"], "fp16")
        self.assertEqual(self.json(f"{RUN} --dtype fp32")["inputs"]["kv_dtype"], "fp32")

    def test_the_inputs_repeat_the_run(self):
        first = self.json(
            f"{RUN} --layer --batch 3 --kv-dtype fp8 --set l2.capacity=x2 --map o_proj.tile_m=64"
        )
        inputs = dict(first["inputs"])
        self.assertIn(inputs.pop("tilesim_version"), self.call("--version").stdout)
        self.assertEqual(inputs.pop("requests"), [])
        words = ["--layer"] if inputs.pop("layer") else []
        words += [f"--set={setting}" for setting in inputs.pop("set")]
        words += [
            f"--map={op}.{key}={pin}" for op, pins in inputs.pop("map").items() for key, pin in pins.items()
        ]
        words += [f"--{key.replace('_', '-')}={value}" for key, value in inputs.items() if value is not None]
        self.assertEqual(self.json(f"run {shlex.join(words)}"), first)

    def test_generation(self):
        one = self.json(f"{RUN} --phase generate --out-len 1")
        self.assertIsNone(one["tpot_us"])
        self.assertEqual(one["ttft_us"], one["time_us"])
        self.assertEqual(one["memory_bytes"]["kv_cache"], 134_217_728)
        many = self.json(f"{RUN} --phase generate")
        self.assert_close(many["ttft_us"] + 127 * many["tpot_us"], many["time_us"])
        self.assert_close(many["tokens_per_s"], 128e6 / many["time_us"])
        self.assert_close(many["energy_per_token_j"], many["energy_j"] / 128)
        self.assertEqual(many["memory_bytes"]["kv_cache"], 150_863_872)

    def test_a_result_says_what_it_rests_on(self):
        footings = {"h100": "fitted", "h200-sxm": "inherited", "h100 --set cores=100": "changed"}
        errors = []
        for hardware, footing in footings.items():
            basis = self.json(f"kernel gemm m=512 n=4096 k=4096 --hw {hardware}")["basis"]
            self.assertEqual(basis["footing"], footing)
            errors.append(basis["expected_error_pct"])
        self.assertLess(errors[0], min(errors[1:]))


class Options(ProgramTest):
    def test_names_ignore_case(self):
        self.assertEqual(self.json("run --model LLAMA-3-8B --hw H100-SXM")["ops"], self.json(RUN)["ops"])

    def test_set_scales_or_replaces_a_figure(self):
        line = f"{RUN} --phase decode"
        scaled = self.json(f"{line} --set hbm.bandwidth=x2")["time_us"]
        self.assertEqual(scaled, self.json(f"{line} --set hbm.bandwidth=6700GB/s")["time_us"])
        self.assertLess(scaled, 0.8 * self.json(line)["time_us"])

    def test_an_h100_with_an_h200s_bandwidth_is_an_h200(self):
        decode = "attention batch=64 q_len=1 kv_len=8192 heads=32 kv_heads=8 head_dim=128"
        for shape, low, high in ((decode, 1.3, 4800 / 3350), ("gemm m=8192 n=8192 k=8192", 0.99, 1.05)):
            before = self.json(f"kernel {shape} --hw h100")["time_us"]
            after = self.json(f"kernel {shape} --hw h100 --set hbm.bandwidth=4800GB/s")["time_us"]
            self.assertEqual(after, self.json(f"kernel {shape} --hw h200-sxm")["time_us"])
            self.assertTrue(low < before / after < high, f"{shape}: {before / after}")

    def test_set_changes_the_model(self):
        cache = self.json(RUN)["memory_bytes"]["kv_cache"]
        self.assertEqual(self.json(f"{RUN} --set model.kv_heads=32")["memory_bytes"]["kv_cache"], 4 * cache)

    def test_a_pin_is_a_key_or_a_flag(self):
        pinned = self.json(f"{GEMM} tile_m=32")
        self.assertEqual(pinned["ops"][0]["mapping"]["tile_m"], 32)
        self.assertEqual(pinned, self.json(f"{GEMM} --map gemm.tile_m=32"))

    def test_requests_as_a_spreadsheet_saves_them(self):
        self.write("plain.csv", "seq,context\n512,1536\n1,4000\n64,0\n")
        self.write(
            "saved.csv", "My batch\r\n\r\nContext;Seq\r\n1536;512,0\r\n4000;1\r\n;64\r\n".encode("utf-16")
        )
        plain = self.json(f"{RUN} --requests plain.csv")
        self.assertEqual(plain["memory_bytes"]["kv_cache"], (2048 + 4001 + 64) * 131_072)
        self.assertEqual(plain, self.json(f"{RUN} --requests saved.csv"))

    def test_warnings_go_to_standard_error_and_the_run_is_still_timed(self):
        for flags, words in (
            ("--model llama-3.1-70b --hw h100 --seq 4096", "does not fit"),
            ("--model llama-2-7b --hw h100 --seq 5000", "trained length"),
            ("--model gpt-oss-20b --hw a100", "unpack"),
        ):
            done = self.call(f"run {flags} --format csv")
            self.assert_says(done.stderr, "tilesim: warning: ", words)
            self.assertGreater(float(rows_of(done.stdout)[0]["time_us"]), 0)
        self.assertFalse(self.json("run --model llama-3.1-70b --hw h100 --seq 4096")["fits"])
        self.assertEqual(self.call(RUN).stderr, "")


class Formats(ProgramTest):
    def test_the_table_has_each_operator_and_the_totals(self):
        line = "run --model llama-2-7b --hw a100 --layer --seq 512"
        table = self.call(line).stdout
        self.assert_says(table, "share", "FLOPs", "peak", "padding", "hbm", "bound", "51.5 GFLOP")
        self.assertLess(table.index("\nTime "), table.index("\noperator "))
        self.assert_says(self.call(f"{line} --wide").stdout, "registers", "smem", "l2", "FLOP/B", "mapping")
        self.assert_says(
            table, "\ntotal ", "\nMemory ", *(f"\n{op['name']} " for op in self.json(line)["ops"])
        )
        self.assert_says(self.call(GEMM).stdout, "gemm m=512 n=4096 k=4096 in bf16 on a100-sxm-80gb")

    def test_a_table_fits_100_columns(self):
        for flags in (
            "--dp 32 --ep 32 --batch 64 --phase generate",
            "--phase train --tp 4 --pp 2 --dp 2 --batch 4",
        ):
            table = self.call(f"run --model deepseek-v3 --hw h100 {flags}").stdout
            self.assertLessEqual(max(map(len, table.splitlines())), 100)

    def test_csv_is_the_operators_of_the_json(self):
        rows = rows_of(self.call(f"{RUN} --format csv").stdout)
        for row, op in zip(rows, self.json(RUN)["ops"], strict=True):
            self.assertEqual(
                (row["name"], int(row["traffic_bytes.hbm"])), (op["name"], op["traffic_bytes"]["hbm"])
            )
            self.assert_digits(row["time_us"], op["time_us"])

    def test_a_result_that_cannot_be_written_is_a_failure(self):
        with open("/dev/full", "w") as full:  # noqa: PTH123
            done = subprocess.run(
                [self.program, *GEMM.split()], stdout=full, stderr=subprocess.PIPE, text=True
            )
        self.assertEqual(done.returncode, 1)
        self.assertIn("cannot write", done.stderr)


if __name__ == "__main__":
    unittest.main()
