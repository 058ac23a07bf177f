"""`import` and `validate` of profilers' traces."""

import gzip
import json
import random
import sqlite3
import unittest
from contextlib import closing

from program import ROOT, ProgramTest

TRACES = ROOT.parent / "shared/traces"
BF16 = "c10::BFloat16"


class Recorder:
    """Writes events as PyTorch's profiler does."""

    def __init__(self):
        self.events, self.now = [], 1e6

    def launch(self, kernel, time, op=None, dims=(), idle=0, stream=7):
        number = len(self.events) + 1
        self.now += idle
        launched = self.now - 1 if idle else 0
        if op:
            shapes = {"Input Dims": dims, "Input type": [BF16] * len(dims)} if dims else {}
            self.add("cpu_op", op, launched, 1, {"External id": number, **shapes})
        self.add("cuda_runtime", "cudaLaunchKernel", launched, 1, {"correlation": number})
        args = {
            "correlation": number,
            "device": 0,
            "stream": stream,
            **({"External id": number} if op else {}),
        }
        self.add("kernel", kernel, self.now, time, args)
        self.now += time
        return self

    def add(self, category, name, start, time, args):
        self.events.append({"ph": "X", "cat": category, "name": name, "ts": start, "dur": time, "args": args})

    def product(self, m, n, k, time, **more):
        return self.launch("sm90_xmma_gemm", time, "aten::mm", [[m, k], [k, n]], **more)

    def text(self, gpu="NVIDIA H100 80GB HBM3", cores=132):
        return json.dumps(
            {"deviceProperties": [{"id": 0, "name": gpu, "numSms": cores}], "traceEvents": self.events}
        )


class Traces(ProgramTest):
    def test_a_product_is_simulated_beside_its_measured_time(self):
        self.write("t.json", Recorder().product(4096, 8192, 2048, 300).product(16, 64, 64, 5, idle=40).text())
        found = self.json("validate t.json")
        trace = found["trace"]
        self.assertEqual((found["hw"], trace["kernels"], trace["matched_us"]), ("h100-sxm", 2, 305))
        self.assert_close(trace["host_wait_us"], 40)
        alone = self.json("kernel gemm m=4096 n=8192 k=2048 --hw h100 --stack torch-ops --launch kernel")
        self.assert_close(found["ops"][0]["predicted_us"], alone["time_us"], 0.15)
        self.assertEqual(found["furthest"][0]["name"], "aten::mm 4096x8192x2048 bf16")

    def test_an_unknown_kernel_keeps_its_time_and_scales_by_the_stated_rule(self):
        self.write(
            "t.json.gz",
            gzip.compress(Recorder().launch("mystery", 100).launch("my_gemm", 50).text().encode()),
        )
        self.assertIn("100.0%", self.call("import t.json.gz --out w.json").stdout)
        self.assertEqual(self.json("validate t.json.gz")["trace"]["matched_kernels"], 0)
        same = self.json("run --workload w.json --hw h100")
        self.assert_close(same["time_us"], 150, 1e-3)
        self.assertIn("100.0% of the time", same["warnings"][-1])
        # The one with products gains only as much as the matrix units do.
        self.assert_close(
            self.json("run --workload w.json --hw h100 --set hbm.bandwidth=x2")["time_us"], 100, 1e-3
        )

    def test_folding_loses_no_kernel(self):
        for seed in range(8):
            draw, trace, flops = random.Random(seed), Recorder(), 0
            for _ in range(6):
                layer = [
                    (draw.choice([64, 128, 192]), draw.choice([256, 512])) for _ in range(draw.randint(1, 9))
                ]
                for m, n in layer * draw.randint(1, 12):
                    trace.product(m, n, 128, 3, stream=7 + (m == 64))
                    flops += 2 * m * n * 128
            self.write("t.json", trace.text())
            self.call("import t.json --out w.json --overwrite")
            self.assertEqual(self.json("run --workload w.json --hw h100")["flops"], flops)

    def test_a_stream_waits_for_what_ended_before_it_began(self):
        trace = (
            Recorder()
            .product(4096, 4096, 4096, 200)
            .launch("ncclKernel", 500, stream=9)
            .product(4096, 4096, 4096, 200)
        )
        self.write("t.json", trace.text())
        self.call("import t.json --out w.json")
        self.assertGreater(self.json("run --workload w.json --hw h100")["time_us"], 500 + 2 * 150)

    def test_a_model_gives_shapes_to_a_graphs_kernels(self):
        trace = Recorder().launch("vllm::sample", 1)
        for _ in range(32 * 4 + 1):
            trace.launch("nvjet_tst_64x8", 30)
        self.write("t.json", trace.text())
        self.assert_refused("validate t.json --model llama-3-8b", "--batch and --seq")
        self.assertEqual(
            self.json("validate t.json --model llama-3-8b --batch 8 --seq 512")["trace"]["matched_kernels"],
            129,
        )
        other = self.json("validate t.json --model llama-3.2-1b --batch 8 --seq 512")
        self.assertEqual(other["trace"]["matched_kernels"], 0)
        self.assertIn("129 gemm kernels", other["warnings"][0])

    def test_nsight_links_a_kernel_within_its_own_process(self):
        with closing(sqlite3.connect(self.folder / "t.sqlite")) as database:
            one, other = 1 << 24, 2 << 24
            database.executescript(f"""
                CREATE TABLE StringIds (id, value); INSERT INTO StringIds VALUES (1, 'sm90_xmma_gemm_bf16');
                CREATE TABLE TARGET_INFO_GPU (name, smCount);
                INSERT INTO TARGET_INFO_GPU VALUES ('NVIDIA H200', 132);
                CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (globalTid, correlationId, start);
                INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES ({one + 5}, 1, 100), ({other + 5}, 1, 100);
                CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL
                    (start, end, deviceId, streamId, globalPid, correlationId, demangledName);
                INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL
                    VALUES (1000, 9000, 0, 7, {one}, 1, 1), (1000, 4000, 1, 7, {other}, 1, 1);
                CREATE TABLE NVTX_EVENTS (globalTid, start, end, text, textId);
                INSERT INTO NVTX_EVENTS
                    VALUES ({one + 5}, 50, 200, 'aten::mm, seq = 1, sizes = [[64, 32], [32, 16]], x', NULL);
            """)
        found = self.json("validate t.sqlite")
        self.assertEqual(
            (found["hw"], found["trace"]["measured_us"], found["trace"]["matched_us"]), ("h200-sxm", 11, 8)
        )
        self.assertIn("--device", self.call("import t.sqlite --out w.json").stderr)
        self.assertEqual(self.json("run --workload w.json --hw h200")["flops"], 2 * 64 * 32 * 16)


class BadInput(ProgramTest):
    def test_a_trace_without_shapes_says_how_to_record_them(self):
        self.write("t.json", Recorder().launch("gemm", 5, "aten::mm").text())
        self.assertIn("record_shapes=True", self.call("import t.json --out w.json").stderr)

    def test_another_gpu_is_never_assumed(self):
        self.write("t.json", Recorder().product(64, 64, 64, 5).text(cores=60))
        self.assert_refused("validate t.json", "60 cores", "--hw")
        self.assertEqual(self.json("validate t.json --hw a100")["hw"], "a100-sxm-80gb")

    def test_cut_off_and_foreign_files_are_refused_by_name(self):
        whole = Recorder().product(64, 64, 64, 5).text().encode()
        files = {
            "cut.json": (whole[:-30], "cut off"),
            "cut.json.gz": (gzip.compress(whole)[:-30], "cut off"),
            "config.json": (b'{"hidden_size": 8}', "traceEvents"),
            "host.json": (b'{"traceEvents": []}', "no GPU kernels"),
            "run.nsys-rep": (b"NVIDIA Tegra Profiler Report", "nsys export"),
            "cut.sqlite": (b"SQLite format 3\0" + bytes(50), "damaged"),
        }
        for name, (content, words) in files.items():
            self.write(name, content)
            self.assert_refused(f"import {name} --out w.json", name, words)
        self.assert_refused("import missing.json --out w.json", "missing.json")
        self.assertFalse((self.folder / "w.json").exists())

    def test_the_trace_is_never_replaced(self):
        self.write("t.json", Recorder().product(64, 64, 64, 5).text())
        self.assert_refused("import t.json --out ./t.json --overwrite", "input")

    def test_names_stay_text(self):
        self.write("t.json", Recorder().launch("k", 5, "@<script>alert(1)</script>#\x1b[2J", [[4]]).text())
        self.assertNotIn("\x1b", self.call("validate t.json --report page.html").stdout)
        self.assertNotIn("<script", (self.folder / "page.html").read_text())

    def test_a_damaged_value_is_refused_or_read_but_never_crashes(self):
        draw = random.Random(1)
        for _ in range(40):
            trace = Recorder().product(64, 64, 64, 5).launch("k", 2, "aten::add", [[4, 8], [8]])
            event = draw.choice(trace.events)
            owner = draw.choice([event, event["args"]])
            owner[draw.choice([*owner])] = draw.choice(
                [None, -1, 1e300, "x", [], [[-3]], [[0, 2], [2]], {}, float("nan")]
            )
            self.write("t.json", trace.text())
            with self.subTest(event):
                self.assertIn(self.call("validate t.json", status=None).returncode, (0, 2))


class Modules(ProgramTest):
    def look_up(self, elements):
        tensors = [
            {"name": "table", "shape": [64000], "role": "weights"},
            {"name": "rows", "shape": ["=64*batch*seq"]},
        ]
        reads = [{"tensor": "table", "elements": elements}]
        op = {"op": "copy", "reads": reads, "writes": ["rows"], "rows": "=batch*seq", "cols": 64}
        module = {"format_version": 1, "module": True, "sizes": {"batch": 1, "seq": 10}}
        self.write("m.json", json.dumps(module | {"tensors": tensors, "ops": [op]}))
        return "run --workload m.json --hw h100"

    def test_a_formula_takes_the_smaller_of_two_sizes(self):
        for seq, smaller in ((100, 51200), (4096, 64000)):
            capped, plain = (
                self.json(f"{self.look_up(elements)} --batch 8 --seq {seq}")["ops"]
                for elements in ("=min(64*batch*seq,64000)", smaller)
            )
            self.assertEqual(capped, plain)

    def test_a_minimum_of_other_than_two_sizes_is_refused(self):
        for formula in ("=min()", "=min(seq)", "=min(seq,)", "=min(1,2,3)"):
            self.assert_refused(self.look_up(formula), formula, "two sizes")


@unittest.skipUnless(TRACES.is_dir(), "the real traces are not here")
class RealTraces(ProgramTest):
    def test_counts_and_times_are_those_of_their_sources(self):
        lines = [line.strip("| ").split(" | ") for line in (TRACES / "SOURCES.md").read_text().splitlines()]
        facts = {cells[0].strip("`"): cells[4:6] for cells in lines if len(cells) >= 6 and cells[0][0] == "`"}
        self.assertEqual(len(facts), 6)
        for name, (kernels, time) in facts.items():
            path = next(TRACES.glob(f"{name}.*"))
            trace = self.json(f"validate {path}")["trace"]
            self.assertEqual(f"{trace['kernels']:,}", kernels)
            self.assertAlmostEqual(trace["measured_us"], float(time.replace(",", "")), delta=0.051)
            self.call(f"import {path} --out {name}.json")
            self.assertGreater(self.json(f"run --workload {name}.json --hw b200")["time_us"], 0)

    def test_most_of_the_linked_time_is_simulated_and_close(self):
        for name, share in (("h100-qwen1.5-0.5b-prefill", 0.135), ("mi300x-qwen3-8b-prefill", 0.2)):
            trace = self.json(f"validate {TRACES}/{name}.json.gz")["trace"]
            self.assertGreater(trace["linked_matched_us"], 0.9 * trace["linked_us"])
            self.assert_close(trace["predicted_us"], trace["matched_us"], share)


if __name__ == "__main__":
    unittest.main()
