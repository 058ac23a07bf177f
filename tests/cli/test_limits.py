"""Real use lies within the limits of docs/reference/limits.md, and what lies past them is refused by name."""

import json
import os
import subprocess
import unittest

from program import ProgramTest

RUN = "run --model gpt2 --hw h100"
SWEEP = "sweep --model gpt2 --hw h100 --out rows.csv"
TOML = "format_version = 1\n"
MIB = 2**20


class Limits(ProgramTest):
    def test_a_million_tokens_and_a_trillion_parameters(self):
        tokens, layers = 2**20, 320
        model = f"llama-3.1-405b --set model.layers={layers}"
        self.assertGreater(self.json(f"model show {model}")["parameters"], 1e12)
        answer = self.json(f"run --model {model} --hw b200 --seq {tokens} --batch 64 --logits none")
        linears = 2 * 16384 * (2 * 16384 + 2 * 1024 + 3 * 53248) * tokens
        attention = 4 * 16384 * tokens * (tokens + 1) // 2
        self.assert_close(answer["flops"], 64 * layers * (linears + attention))
        self.assertEqual(answer["memory_bytes"]["kv_cache"], 64 * tokens * layers * 2 * 1024 * 2)
        self.assertGreater(
            self.json(f"run --model kimi-k2 --hw b200 --seq {tokens} --phase generate")["tpot_us"], 0
        )

    def test_dimensions(self):
        for flag, most in (
            ("--batch ", 2**32),
            ("--seq ", 2**32),
            ("--out-len ", 2**32),
            ("--dp ", 65536),
            ("--pp ", 256),
            ("--micro-batches ", 1024),
            ("--set cores=", 65536),
            ("--set model.layers=", 65536),
            ("--set model.heads=", 65536),
            ("--set model.experts.count=", 65536),
            ("--set model.vocab=", 2**24),
        ):
            self.assert_refused(f"{RUN} {flag}{most + 1}", f"at most {most}")
        self.assert_refused(f"{RUN} --batch {2**32} --seq {2**32}", "tokens in all")
        self.assert_refused(f"{RUN} --dp 65536 --tp 2", "131072 devices")

    def test_sizes_of_files(self):
        for name, line, most in (
            ("a.toml", "hw show {}", 1),
            ("a.toml", "sweep {}", 1),
            ("a.json", "model show {}", 8),
            ("a.json", "run --hw h100 --workload {}", 256),
            ("a.json", RUN + " --pattern {}", 64),
            ("a.csv", RUN + " --requests {}", 64),
            ("a.csv", "predict {}", 64),
        ):
            os.truncate(self.write(name, ""), most * MIB + 1)
            self.assert_refused(line.format(name), name, f"larger than {most} MiB")
            self.assert_refused(line.format("/dev/zero"), "/dev/zero", "is a device")

    def test_pipes_are_read_if_something_writes_to_them(self):
        os.mkfifo(self.folder / "pipe.csv")
        self.assert_refused("predict pipe.csv", "pipe.csv", "nothing writes")
        words = [self.program, "predict", "/dev/stdin", "--hw", "h100"]
        done = subprocess.run(words, input="op,m,n,k\ngemm,8,8,8\n", capture_output=True, text=True)
        self.assertRegex(done.stdout, r"gemm,8,8,8,\d")

    def test_nesting(self):
        self.write("deep.json", '{"a":' * 100_000)
        for line in ("model show deep.json", f"{RUN} --pattern deep.json"):
            self.assert_refused(line, "deep.json", "more than 32 deep")
        for text, words in (
            ("a." * 100_000 + "b = 1", "more than 32 deep"),
            ("a = " + "[" * 100_000, "depth"),
        ):
            self.write("deep.toml", TOML + text)
            self.assert_refused("hw show deep.toml", "deep.toml", words)
        for link in range(17):
            self.write(f"{link}.toml", TOML + (f'base = "{link - 1}.toml"' if link else 'base = "gpt2"'))
        self.call("model show 15.toml")
        self.assert_refused("model show 16.toml", "over 16 files")

    def test_rows_and_lists(self):
        tiles = list(range(1, 200))
        tensors = [{"name": "x", "shape": [8, 8], "carried": True}]
        ops = [{"op": "gelu", "reads": ["x"], "writes": ["x"]}] * 524289
        levels = "".join(f'l{level}.kind = "cache"\n' for level in range(3, 9))
        for name, text, line, words in (
            ("a.csv", "seq\n" + "1\n" * 65537, RUN + " --requests", "limit is 65536"),
            ("a.csv", "op\n" + "add\n" * 100_001, "predict", "limit is 100000"),
            ("a.csv", "op\n" + "generate\n" * 10_001, "predict", "limit is 10000;"),
            ("a.csv", "op" + ",a" * 8192, "predict", "over 8192 columns"),
            ("a.csv", "op" + "," * 8000 + "a\n" + "add\n" * 2000, "predict", "limit at 8001 columns"),
            ("a.toml", TOML + "".join(f"k{key} = 1\n" for key in range(8192)), "hw show", "8192 keys"),
            ("a.toml", f'{TOML}base = "h100"\n{levels}', "hw show", "more than 3 caches"),
            (
                "a.toml",
                f'{TOML}base = "vllm"\ngemm = {{ tile_m = {tiles}, tile_n = {tiles} }}',
                RUN + " --stack",
                "combinations",
            ),
            (
                "a.json",
                json.dumps({"format_version": 1, "tensors": tensors, "ops": ops}),
                "run --hw h100 --workload",
                "524288",
            ),
        ):
            self.write(name, text)
            self.assert_refused(f"{line} {name}", name, words)

    def test_sweep_points(self):
        self.assert_refused(f"{SWEEP} --vary batch=1..1e12", "limit is 10000000")
        self.assert_refused(f"{SWEEP} --vary batch=1..10000 --vary seq=1..10000", "1e+08 points")
        self.assert_refused(f"{SWEEP} --vary batch=1..2:lin9e6,1..2:lin9e6", "limit is 10000000")
        self.assertFalse((self.folder / "rows.csv").exists())


if __name__ == "__main__":
    unittest.main()
