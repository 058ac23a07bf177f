"""Operators on several streams of a workload file, against closed forms."""

import json
import unittest

from program import ProgramTest

HW = "--hw h100 --set power.limit=10kW"
SIDE = 2**14


def gemm(m):
    shapes = {"x": [m, SIDE], "w": [SIDE, SIDE], "y": [m, SIDE]}
    return shapes, {"op": "gemm", "reads": ["x", "w"], "writes": ["y"]}


def copy(source="from", **keys):
    return {source: [SIDE, SIDE], "to": [SIDE, SIDE]}, {
        "op": "copy",
        "reads": [source],
        "writes": ["to"],
        **keys,
    }


def all_reduce(**keys):
    return {"sum": [SIDE, SIDE]}, {
        "op": "all_reduce",
        "devices": 8,
        "reads": ["sum"],
        "writes": ["sum"],
        **keys,
    }


class Streams(ProgramTest):
    def run_ops(self, *parts, flags="", **keys):
        shapes = {name: shape for tensors, _ in parts for name, shape in tensors.items()}
        tensors = [{"name": name, "shape": shape} for name, shape in shapes.items()]
        workload = {"format_version": 1, "tensors": tensors, "ops": [op for _, op in parts], **keys}
        self.write("w.json", json.dumps(workload))
        return self.json(f"run --workload w.json {HW} {flags}")

    def assert_share(self, both, first, second, demand):
        """Both go `demand` times slower until the shorter ends."""
        shorter = min(first["time_us"], second["time_us"])
        lost = shorter * (demand - 1)
        self.assertGreater(demand, 1.2)
        self.assert_close(both["time_us"], max(first["time_us"], second["time_us"]) + lost, 0.02)
        for op, alone in zip(both["ops"], (first, second), strict=True):
            self.assert_close(op["busy_us"], alone["busy_us"] + lost, 0.02)
        self.assert_close(sum(op["time_us"] for op in both["ops"]), both["time_us"])
        self.assert_close(sum(both["waits_us"].values()), both["time_us"], 1e-6)

    def test_a_copy_beside_a_gemm_shares_main_memory(self):
        # With L2 out of the way, both stream at main memory's sustained rate.
        flags = "--set l2.bandwidth=x4 --set profile.memory.sustained=0.9"
        rate = 0.9 * self.json("hw show h100")["hbm_bytes_per_s"] / 1e6
        first, second = self.run_ops(gemm(16), flags=flags), self.run_ops(copy(), flags=flags)
        demand = sum(alone["traffic_bytes"]["hbm"] / rate / alone["time_us"] for alone in (first, second))
        both = self.run_ops(gemm(16), copy(stream=1), flags=flags)
        self.assert_share(both, first, second, demand)
        self.assertEqual(both["bound"], "hbm")

    def test_a_collective_beside_a_gemm_takes_its_cores(self):
        if not self.program.with_name("tilesim-network").exists():
            self.skipTest("the network worker is not built")
        flags = "--set stack.collectives.cores=66"
        first, second = self.run_ops(gemm(8448)), self.run_ops(all_reduce())
        demand = 1 + 66 / 132
        self.assert_share(self.run_ops(gemm(8448), all_reduce(stream=1), flags=flags), first, second, demand)

    def test_a_last_collective_counts_once_and_one_that_nothing_reads_still_counts(self):
        if not self.program.with_name("tilesim-network").exists():
            self.skipTest("the network worker is not built")
        product, alone = (self.run_ops(part)["time_us"] for part in (gemm(256), all_reduce()))
        self.assertGreater(alone, 5 * product)
        for repeats in (1, 40):
            shapes, first = gemm(SIDE)
            summed = ({}, {"op": "all_reduce", "devices": 8, "reads": ["y"], "writes": ["y"]})
            in_turn = self.run_ops((shapes, first), summed, repeats=repeats)["time_us"]
            self.assert_close(in_turn, repeats * (self.run_ops(gemm(SIDE))["time_us"] + alone), 0.02)
            for order in ((gemm(256), all_reduce()), (all_reduce(), gemm(256))):
                beside = self.run_ops(*order, repeats=repeats)["time_us"] / repeats
                self.assertGreater(beside, 0.99 * alone)
                self.assertLess(beside, alone + product)

    def test_a_file_is_judged_by_the_format_that_does_most_of_its_work(self):
        shapes = {"a": [64, 64], "b": [64, 64], "c": [64, 64]}
        small = shapes, {"op": "gemm", "dtype": "fp32", "reads": ["a", "b"], "writes": ["c"]}
        self.run_ops(small, gemm(SIDE))
        total = self.call(f"run --workload w.json {HW}").stdout.splitlines()[-1]
        self.assertRegex(total, r"^total.* TFLOP +[6-9]\d% ")

    def test_a_stream_waits_for_what_another_writes(self):
        in_order = self.run_ops(gemm(SIDE), copy("y"))
        self.assert_close(self.run_ops(gemm(SIDE), copy("y", stream=3))["time_us"], in_order["time_us"], 1e-3)

    def test_streams_join_after_each_repeat_and_are_saved_and_drawn(self):
        once = self.run_ops(gemm(16), copy(stream=7))["time_us"]
        many = self.run_ops(
            gemm(16), copy(stream=7), repeats=50, flags="--save-workload s.json --trace t.json"
        )
        self.assert_close(many["time_us"], 50 * once, 1e-6)
        self.assertEqual(self.json(f"run --workload s.json {HW}")["time_us"], many["time_us"])
        self.assertIn("stream 7", (self.folder / "t.json").read_text())
        self.assert_close(
            self.run_ops(copy(stream=2), repeats=50)["time_us"], self.run_ops(copy(), repeats=50)["time_us"]
        )


if __name__ == "__main__":
    unittest.main()
