"""--workload, --save-workload and --save-kernels."""

import copy
import json
import unittest

from program import ROOT, ProgramTest, rows_of

FFN = json.loads((ROOT / "examples/workloads/ffn.json").read_text())
HOST = ROOT / "examples/hardware/h100-host.toml"
SMALL = "run --model llama-3.2-1b --seq 200"
GEMM = "kernel gemm m=512 n=4096 k=4096"
RUNS = [
    f"{SMALL} --layer --stack torch --launch eager --cache warm --clock-mhz 1200",
    f"{SMALL} --layer --attention standard --map qkv_proj.tile_m=64",
    f"{SMALL} --phase generate --out-len 6 --batch 3 --dtype fp8 --kv-dtype fp8",
    f"{SMALL} --batch 7 --tp 2 --pp 4 --micro-batches 3",
    f"{SMALL} --layer --pattern sinks:4+window:64 --weight-dtype int4",
    f"{SMALL} --layer --pattern top_k:64 --phase decode",
    "run --model gpt-oss-20b --requests mixed.csv",
    "run --model deepseek-v2-lite --phase decode --batch 16 --tp 2 --dp 2 --ep 4 --stack two-batch",
    f"{GEMM} tile_m=64 split=2",
    "kernel gemm m=1 n=4096 k=4096 --stack torch",
    "kernel moe tokens=8 hidden=1024 intermediate=512 experts=64 top_k=2",
    "kernel attention batch=4 q_len=1 kv_len=4096 heads=8 head_dim=64 window=512",
    "kernel read bytes=1000000",
    "kernel all_gather devices=4 bytes=1000000",
]


class Files(ProgramTest):
    def run_file(self, workload, flags="--hw h100"):
        self.write("w.json", json.dumps(workload))
        return self.json(f"run --workload w.json {flags}")

    def refusal(self, workload, flags="--hw h100"):
        self.write("w.json", workload if isinstance(workload, str) else json.dumps(workload))
        return self.call(f"run --workload w.json {flags}", 2).stderr


class Replay(Files):
    def test_a_saved_run_and_its_kernels_take_exactly_its_time(self):
        self.write("mixed.csv", "seq,context\n1,500\n1,90\n300,0\n")
        for line in RUNS:
            with self.subTest(line):
                first = self.json(
                    f"{line} --hw h100 --save-workload w.json --save-kernels k.json --overwrite"
                )
                for name in ("w.json", "k.json"):
                    again = self.json(
                        f"run --workload {name} --hw h100 --save-workload again.json --overwrite"
                    )
                    for key in ("time_us", "energy_j", "flops", "traffic_bytes"):
                        self.assertEqual(again[key], first[key], f"{name}: {key}")
                    for role in ("weights", "kv_cache"):
                        self.assertAlmostEqual(again["memory_bytes"][role], first["memory_bytes"][role], 0)
                    self.assertEqual(
                        (self.folder / "again.json").read_text(), (self.folder / name).read_text()
                    )

    def test_placement_is_saved_and_flags_replace_what_the_file_records(self):
        line = f"{SMALL} --phase decode --hw {HOST}"
        placed = self.json(f"{line} --place kv_cache=host --stack torch --save-workload w.json")
        replay = f"run --workload w.json --hw {HOST}"
        self.assertEqual(self.json(replay)["time_us"], placed["time_us"])
        other = "--place weights=host:0.5 --launch graph"
        self.assertEqual(
            self.json(f"{replay} {other}")["time_us"], self.json(f"{line} --stack torch {other}")["time_us"]
        )
        self.assertEqual(self.json(f"{replay} --stack vllm")["inputs"]["stack"], "vllm")

    def test_our_gemm_as_a_declaration_takes_its_time_at_every_detail(self):
        for hw in ("h100", "a100"):
            self.call(f"{GEMM} --hw {hw} --save-kernels k.json --overwrite")
            for detail in ("folded", "blocks", "steps"):
                declared = self.json(f"run --workload k.json --hw {hw} --detail {detail}")
                self.assertEqual(
                    declared["time_us"], self.json(f"{GEMM} --hw {hw} --detail {detail}")["time_us"]
                )
            self.assertIn("declared gemm inherits those of the gemm family", declared["basis"]["account"])
            self.assertEqual(declared["basis"]["footing"], "inherited")


class ByHand(Files):
    def test_shapes_give_the_work_and_the_memory(self):
        result = self.run_file(FFN)
        self.assertEqual(result["flops"], 32 * 2 * 2 * 512 * 4096 * 16384)
        self.assertEqual(result["memory_bytes"]["weights"], 32 * 2 * 2 * 4096 * 16384)
        self.assertEqual(result["inputs"]["workload"], "w.json")
        self.assertEqual(result["ops"][1]["vector_flops"], 32 * 512 * 8 * 4096)
        self.assertIn("rows family", " ".join(self.call("run --workload w.json --hw h100").stdout.split()))

    def test_an_operator_with_its_defaults_is_the_kernel_command(self):
        experts = {"tokens": 8, "hidden": 1024, "intermediate": 512, "experts": 64, "top_k": 2}
        attention = {"q_len": 1, "kv_len": 4096, "heads": 8, "head_dim": 64, "window": 512}
        for op, keys, role, sizes in [
            ("gemm", {"m": 64, "n": 512, "k": 256}, "weights", [64 * 256, 256 * 512, 64 * 512]),
            ("moe", experts, "weights", [8 * 1024, 64 * 1024 * 1024, 64 * 1024 * 512, 8 * 1024]),
            ("attention", attention, "kv_cache", [512, 4096 * 1024, 512]),
        ]:
            tensors = [{"name": f"t{index}", "elements": size} for index, size in enumerate(sizes)]
            for tensor in tensors[1:-1]:
                tensor["role"] = role
            *reads, output = (tensor["name"] for tensor in tensors)
            ops = [{"op": op, **keys, "reads": reads, "writes": [output]}]
            workload = {"format_version": 1, "benchmark": True, "tensors": tensors, "ops": ops}
            words = " ".join(f"{key}={value}" for key, value in keys.items())
            ours = self.json(f"kernel {op} {words} --hw h100 --stack probe")
            self.assertEqual(self.run_file(workload, "--hw h100 --stack probe")["time_us"], ours["time_us"])

    def test_our_gemm_declared_by_hand_takes_its_time(self):
        m, n, k, tile_m, tile_n, tile_k, stages = 512, 4096, 4096, 64, 256, 64, 5
        pins = f"tile_m={tile_m} tile_n={tile_n} tile_k={tile_k} stages={stages} cluster=1 split=1 stream_k=0"
        stage, area = 2 * (tile_m + tile_n) * tile_k, tile_m * tile_n
        kernel = {
            "op": "kernel",
            "family": "gemm",
            "blocks": m * n // area,
            "steps": k // tile_k,
            "threads": 384,
            "smem": stages * stage,
            "buffers": stages,
            "stride": 2 * k,
            **dict.fromkeys(("persistent", "overlaps_epilogue", "overlaps_vector"), True),
            "loop": {"products": 2 * area * tile_k, "smem_reads": stage, "registers": 32 * area},
            "epilogue": {"vector": 2 * area, "smem_reads": 2 * area, "smem_writes": 2 * area},
            "operands": [
                {"read": "a", "tile": 2 * tile_m * tile_k},
                {"read": "b", "tile": 2 * tile_n * tile_k},
                {"write": "c"},
            ],
        }
        tensors = [
            {"name": "a", "shape": [m, k]},
            {"name": "b", "shape": [k, n], "role": "weights"},
            {"name": "c", "shape": [m, n]},
        ]
        workload = {"format_version": 1, "benchmark": True, "tensors": tensors, "ops": [kernel]}
        for detail in ("folded", "blocks", "steps"):
            flags = f"--hw h100 --detail {detail}"
            ours = self.json(f"{GEMM} {pins} {flags}")
            self.assert_close(self.run_file(workload, flags)["time_us"], ours["time_us"], 2e-3)

    def test_a_tensor_lives_where_it_is_placed(self):
        workload = copy.deepcopy(FFN)
        workload["tensors"][1]["place"] = {"host": 0.25}
        result = self.run_file(workload, f"--hw {HOST}")
        self.assertAlmostEqual(result["read_bytes"]["host"] / (32 * 2 * 4096 * 16384), 0.25, 2)

    def test_every_command_takes_a_file(self):
        time = self.run_file(FFN, "--hw h100 --report r.html --trace t.json --graph g.dot --explain")[
            "time_us"
        ]
        self.assertEqual(
            self.json("compare --workload w.json --hw h100 --hw a100")["runs"][0]["time_us"], time
        )
        self.call("sensitivity --workload w.json --hw h100")
        sweep = "sweep --workload w.json --hw h100 --vary hbm.bandwidth=x1,x2 --out s.csv"
        self.call(sweep)
        self.assertAlmostEqual(float(rows_of((self.folder / "s.csv").read_text())[0]["time_us"]) / time, 1, 4)
        self.call(f"{sweep} --resume")
        self.write("w.json", json.dumps({**FFN, "repeats": 2}))
        self.call(f"{sweep} --resume", 2)


class BadInput(Files):
    def test_a_fault_is_named_with_its_place(self):
        late = {"op": "copy", "reads": ["up.weight"], "writes": ["wide"]}
        for path, value, words in [
            (("tensors", 0, "carried"), False, ["ops[0]", "'x'", "ops[2]", "cycle"]),
            (("ops",), [FFN["ops"][2], late], ["ops[0]", "before its producer"]),
            (("ops", 0, "reads", 1), "up.wieght", ["ops[0].reads[1]", "did you mean 'up.weight'"]),
            (("ops", 0, "tile"), 1, ["ops[0]", "unknown key 'tile'"]),
            (("ops", 0, "op"), "gem", ["ops[0].op", "'gemm'"]),
            (("ops", 0, "n"), 8192, ["ops[0] (up)", "'up.weight'"]),
            (("ops", 2, "name"), "up", ["ops[2]", "already an operator 'up'"]),
            (("tensors", 3, "name"), "x", ["tensors[3]", "already a tensor 'x'"]),
            (("tensors", 1, "place"), "flash", ["tensors[1].place", "unknown level 'flash'"]),
            (("tensors", 1, "shape", 0), -4, ["tensors[1].shape[0]", "not -4"]),
            (("ops", 1, "smem"), "1 MiB", ["ops[1]", "'squared_relu' does not fit a core"]),
            (("ops", 1, "steps"), "inf", ["ops[1].steps"]),
            (("dtype",), "nvfp4", ["ops[0]", "no nvfp4 arithmetic"]),
            (("format_version",), 2, ["format_version"]),
        ]:  # fmt: skip
            with self.subTest(path):
                entry = workload = copy.deepcopy(FFN)
                for key in path[:-1]:
                    entry = entry[key]
                entry[path[-1]] = value
                message = self.refusal(workload)
                for word in ["w.json", *words]:
                    self.assertIn(word, message)

    def test_text_that_is_no_workload(self):
        self.assertIn("line 2", self.refusal('{"format_version": 1,\n oops'))
        self.assertIn("'ops' twice", self.refusal('{"ops": [], "ops": []}'))
        self.assertIn("nested", self.refusal("[" * 100000))

    def test_flags_that_cannot_apply_are_refused(self):
        for flag in ("--batch 2", "--tp 2", "--layer", "--model gpt2", "--set model.layers=2", "--dtype fp8"):
            self.assertIn("workload file", self.refusal(FFN, f"--hw h100 {flag}"))
        self.assertIn("no mapping to pin", self.refusal(FFN, "--hw h100 --map squared_relu.tile_m=64"))
        self.refusal(FFN, "--hw h100 --save-workload w.json")
        self.assertEqual(json.loads((self.folder / "w.json").read_text()), FFN)


if __name__ == "__main__":
    unittest.main()
