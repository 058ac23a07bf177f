"""--trace, against the Trace Event Format and against the figures of the same run."""

import itertools
import json
import shutil
import subprocess
import unittest
from collections import defaultdict

from program import TILESIM, ProgramTest

SMALL = "run --model llama-3-8b --hw h100 --set model.layers=6"
GEMM = "kernel gemm m=512 n=512 k=2048 tile_m=128 tile_n=128 tile_k=64 stages=4 split=1 --hw a100"
PIPELINE = f"{SMALL} --tp 2 --pp 2 --batch 3 --micro-batches 3"
needs_network = unittest.skipUnless(TILESIM.with_name("tilesim-network").exists(), "built without SimGrid")


def ns(microseconds):
    return round(microseconds * 1000)


class Trace:
    def __init__(self, path):
        self.document = json.loads(path.read_bytes().decode())
        self.events = self.document["traceEvents"]
        names = {(e["name"], e["pid"], e["tid"]): e["args"].get("name") for e in self.of("M")}
        self.processes = {pid: name for (key, pid, _), name in names.items() if key == "process_name"}
        self.tracks = defaultdict(list)
        for event in self.of("X"):
            event.update(start=ns(event["ts"]), end=ns(event["ts"]) + ns(event["dur"]))
            thread = names["thread_name", event["pid"], event["tid"]]
            self.tracks[self.processes[event["pid"]], thread].append(event)

    def of(self, phase):
        return [event for event in self.events if event["ph"] == phase]

    def slices(self, process, thread, category=None):
        return [event for event in self.tracks[process, thread] if category in (None, event["cat"])]

    def area(self, counter, process=None):
        """In bytes. Every counter ends at 0, so those of several processes can follow each other."""
        samples = [
            (ns(event["ts"]), event["args"]["GB/s"])
            for event in self.of("C")
            if event["name"] == counter and process in (None, self.processes[event["pid"]])
        ]
        return sum(rate * (end - start) for (start, rate), (end, _) in itertools.pairwise(samples))


class Traces(ProgramTest):
    def trace(self, line):
        """Also checks the format, the span, and that drawing changed nothing."""
        result = self.json(f"{line} --trace t.json")
        self.assertEqual(result, self.json(line))
        trace = Trace(self.folder / "t.json")
        self.check_format(trace)
        self.assertEqual(min(event["start"] for event in trace.of("X")), 0)
        end = max(event["end"] for event in trace.of("X") if event["cat"] != "core")
        self.assertAlmostEqual(end, result["time_us"] * 1000, delta=3)
        return trace, result

    def check_format(self, trace):
        required = {
            "X": {"name", "cat", "ts", "dur", "tid"},
            "M": {"name", "args"},
            "C": {"name", "ts", "args"},
            "i": {"name", "ts", "s"},
            "s": {"name", "cat", "ts", "id", "tid"},
            "f": {"name", "cat", "ts", "id", "tid", "bp"},
        }
        self.assertEqual([e for e in trace.events if not required[e["ph"]] | {"pid"} <= e.keys()], [])
        for track, slices in trace.tracks.items():
            open_ends = []
            for event in sorted(slices, key=lambda event: (event["start"], -event["end"])):
                while open_ends and open_ends[-1] <= event["start"]:
                    open_ends.pop()
                self.assertTrue(
                    0 <= event["start"] <= event["end"] <= min(open_ends, default=event["end"]), track
                )
                # Only an operator has slices inside it.
                self.assertLessEqual(len(open_ends), track[1] == "compute" or event["dur"] == 0, track)
                open_ends.append(event["end"])
        starts = {(event["tid"], event["start"]) for event in trace.of("X")}
        self.assertLessEqual({(e["tid"], ns(e["ts"])) for e in trace.of("s") + trace.of("f")}, starts)
        self.assertEqual([e["id"] for e in trace.of("s")], [e["id"] for e in trace.of("f")])

    def check_traffic(self, trace, result):
        for level, moved in result["traffic_bytes"].items():
            self.assert_close(trace.area(level), moved, 1e-5)

    def test_a_model_has_every_layer_and_cores_for_the_first(self):
        trace, result = self.trace(SMALL)
        self.check_traffic(trace, result)
        layers = [event for event in trace.slices("device", "layers") if event["name"] == "layer"]
        self.assertEqual([event["args"]["repeat"] for event in layers], list(range(6)))
        for op in result["ops"]:
            drawn = [
                event
                for event in trace.slices("device", "compute")
                if event["name"] == op["name"] and event["cat"] != "kernel"
            ]
            self.assertEqual(len(drawn), op["count"], op["name"])
            self.assertAlmostEqual(sum(event["dur"] for event in drawn), op["time_us"], delta=0.01)
        attention = [e for e in trace.of("X") if e["cat"] == "core" and e["args"]["op"] == "attention"]
        self.assertLessEqual(max(event["end"] for event in attention), layers[0]["end"])
        self.assertIn("first repeat", trace.document["otherData"]["notes"])

    def test_the_host_launches_each_kernel_before_it_runs(self):
        for line in (f"{SMALL} --phase decode", SMALL):
            trace, _ = self.trace(f"{line} --launch eager")
            launches = trace.slices("device", "host")
            for launch, kernel in zip(launches, trace.slices("device", "compute", "kernel"), strict=True):
                self.assertLessEqual(launch["end"], kernel["start"])
        self.trace(f"{SMALL} --layer --phase decode --launch eager")

    def test_cores_fill_their_kernel_at_each_detail(self):
        for detail in ("folded", "blocks", "steps"):
            trace, result = self.trace(f"{GEMM} --detail {detail}")
            self.check_traffic(trace, result)
            (kernel,) = trace.slices("device", "compute", "kernel")
            tasks = [event for event in trace.of("X") if event["cat"] == "core"]
            self.assertAlmostEqual(max(event["end"] for event in tasks), kernel["end"], delta=1)
            if detail == "blocks":
                self.assertEqual(sum(event["name"] == "loop" for event in tasks), 16)

    def test_loads_run_ahead_of_products_as_far_as_the_buffers_allow(self):
        trace, _ = self.trace(f"{GEMM} --detail steps")

        def steps(name):
            own = [
                event
                for (_, thread), slices in trace.tracks.items()
                for event in slices
                if thread.startswith("core 0 ") and event["name"] == name
            ]
            self.assertEqual(sorted(event["args"]["index"] for event in own), list(range(2048 // 64)))
            return sorted(own, key=lambda event: event["args"]["index"])

        flights, loads, products = steps("load in flight"), steps("load"), steps("mma")
        for step, product in enumerate(products):
            self.assertEqual(flights[step]["end"], loads[step]["start"])
            self.assertLessEqual(loads[step]["end"], product["start"])
            issued = sum(flight["start"] < product["end"] for flight in flights)
            self.assertEqual(issued, min(step + 4, len(flights)))

    def test_a_generation_spans_its_sampled_steps(self):
        trace, result = self.trace(f"{SMALL} --phase generate --seq 64 --out-len 200")
        self.check_traffic(trace, result)
        prefill, *rest = trace.slices("run", "steps")
        self.assertAlmostEqual(prefill["dur"], result["ttft_us"], delta=0.002)
        self.assertEqual(sum(1 if e["name"] == "decode" else e["args"]["stands_for"] for e in rest), 199)

    @needs_network
    def test_collectives_overlap_compute_only_where_the_stack_does(self):
        for options, overlaps in (
            ("", False),
            ("--stack two-batch", True),
            ("--stack two-batch --layer", True),
        ):
            trace, result = self.trace(f"{SMALL} --tp 2 --batch 2 {options}")
            self.check_traffic(trace, result)
            pairs = itertools.product(
                trace.slices("device", "link"), trace.slices("device", "compute", "kernel")
            )
            shared = sum(max(0, min(a["end"], b["end"]) - max(a["start"], b["start"])) for a, b in pairs)
            self.assertEqual(shared > 0, overlaps, options)

    @needs_network
    def test_sends_lead_from_stage_to_stage(self):
        trace, _ = self.trace(PIPELINE)
        first, second = "stage 0: layers 0 to 2", "stage 1: layers 3 to 5"
        tracks = [(first, "micro-batches"), (first, "sends"), (second, "micro-batches")]
        rows = list(
            zip(*(trace.slices(*track) for track in tracks), trace.of("s"), trace.of("f"), strict=True)
        )
        self.assertEqual(len(rows), 3)
        for made, sent, used, tail, head in rows:
            self.assertTrue(made["end"] <= sent["start"] < sent["end"] <= used["start"])
            self.assertEqual((tail["tid"], tail["ts"]), (sent["tid"], sent["ts"]))
            self.assertEqual((head["tid"], head["ts"]), (used["tid"], used["ts"]))
        self.trace(f"{PIPELINE} --phase generate --out-len 4")

    @needs_network
    def test_a_long_pipeline_has_the_operators_of_one_micro_batch(self):
        line = f"{SMALL} --set model.layers=128 --pp 2 --phase decode --batch 256 --micro-batches 256"
        trace, result = self.trace(line)
        last = "stage 1: layers 64 to 127"
        self.assertEqual(len(trace.slices(last, "micro-batches")), 256)
        self.assertEqual(sum(event["name"] == "layer" for event in trace.slices(last, "layers")), 64)
        self.assert_close(trace.area("hbm", last), result["traffic_bytes"]["hbm"], 1e-4)

    def test_too_large_is_refused_before_the_simulation(self):
        kept = self.write("t.json", "as it was")
        # The simulation would refuse this one too, so the message shows which came first.
        huge = "kernel gemm m=32768 n=32768 k=131072 --hw h100 --detail steps --trace t.json --overwrite"
        self.assert_refused(huge, "--trace", "too many to open", "--detail blocks")
        self.assert_refused(
            f"{SMALL} --batch 512 --seq 4096 --detail blocks --trace t.json --overwrite", "--detail folded"
        )
        self.assertEqual(kept.read_text(), "as it was")

    def test_names_stay_text(self):
        name = b'a"b\\c{}<i>\n\xff'
        command = [self.program, *SMALL.split(), "--set", b"model.name=" + name, "--trace", "t.json"]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        title = Trace(self.folder / "t.json").document["otherData"]["title"]
        self.assertIn(name.decode(errors="replace"), title)

    @unittest.skipUnless(shutil.which("trace_processor_shell"), "trace_processor_shell is not on PATH")
    def test_perfetto_loads_it(self):
        trace, _ = self.trace(f"{GEMM} --detail steps")
        query = self.write(
            "q.sql",
            "select (select count(*) from slice where name = 'mma') as products,"
            " (select count(*) from stats where severity = 'error' and value > 0) as errors",
        )
        command = ["trace_processor_shell", "-q", query, self.folder / "t.json"]
        done = subprocess.run(command, check=True, capture_output=True, text=True)
        self.assertEqual(done.stdout.split()[-1], f"{sum(e['name'] == 'mma' for e in trace.of('X'))},0")


if __name__ == "__main__":
    unittest.main(verbosity=2)
