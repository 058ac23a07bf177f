"""The mechanisms of chips that are no GPU, against closed forms and at every level of detail."""

import math
import unittest
from pathlib import Path

from program import ProgramTest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/hardware"
DETAILS = ("folded", "blocks", "steps")
SIZE = 2**28
READ = f"kernel copy bytes={SIZE} --stack native --launch kernel --set power.limit=1000kW"
# Nothing but the part under test holds these up.
ROOMY = "--set l2.bandwidth=x16 --set hbm.bandwidth=x16"


class NewChip(ProgramTest):
    def chip(self, body, base="h100"):
        self.write("chip.toml", f'format_version = 1\nbase = "{base}"\n{body}\n')
        return "chip.toml"

    def refusal(self, line):
        return self.call(line, status=2).stderr


class Mesh(NewChip):
    def test_the_bisection_bounds_a_stream(self):
        # A quarter of the bytes cross the middle each way, over a link in each row.
        for cores, columns in (64, 8), (64, 16):
            chip = self.chip(f'cores = {cores}\nmesh = {{ link = "8 B/clk", columns = {columns} }}')
            expected = 1e6 * SIZE / 4 / (cores // columns * 8 * 1830e6)
            for detail in DETAILS:
                result = self.json(f"{READ} {ROOMY} --hw {chip} --detail {detail}")
                self.assert_close(result["time_us"], expected, 0.06)
                self.assertEqual(result["bound"], "mesh")

    def test_a_load_waits_for_its_hops(self):
        line = "kernel add rows=1 cols=64 --stack native --launch kernel --hw h100 --set cores=64"
        line += " --set mesh.link=1000000B/clk --set mesh.hop={}clk --detail {}"
        hops = 2 * (8 - 1 / 8) / 3
        for detail in DETAILS:
            slow, fast = (self.json(line.format(hop, detail))["time_us"] for hop in (200, 0))
            self.assert_close(slow - fast, 2 * hops * 200 / 1830, 0.01)

    def test_each_hop_takes_energy(self):
        line = f"{READ} --hw h100 --set cores=64 --set mesh.link=1000000B/clk --set mesh.energy={{}}pJ/B"
        dear, free = (self.json(line.format(each))["energy_j"] for each in (2, 0))
        self.assert_close(dear - free, SIZE * 2e-12 * 2 * (8 - 1 / 8) / 3, 0.01)

    def test_multicast_spares_the_links(self):
        line = "kernel gemm m=4096 n=4096 k=2048 tile_m=128 tile_n=128 cluster={} --hw h100"
        line += " --set cores=64 --set mesh.link=8B/clk"
        alone, paired = (self.json(line.format(cluster))["time_us"] for cluster in (1, 2))
        self.assert_close(paired / alone, 3 / 4, 0.05)

    def test_a_mesh_that_cannot_work(self):
        self.assertIn("mesh.link", self.refusal("hw show h100 --set mesh.columns=12"))
        self.assertIn("one core", self.refusal("hw show tpu-v5e --set mesh.link=64B/clk"))
        self.assertIn("l2.groups = 1", self.refusal("hw show mi300x --set mesh.link=64B/clk"))
        self.assertIn("write 0", self.refusal("hw show h100 --set mesh.link=64B/clk --set mesh.columns=200"))


class Dies(NewChip):
    def test_the_links_carry_what_lies_on_other_dies(self):
        for count, affinity in (2, 0), (4, 0), (4, 0.5):
            chip = self.chip(f'dies = {{ count = {count}, bandwidth = "200 GB/s", affinity = {affinity} }}')
            expected = 1e6 * SIZE * (1 - affinity) * (1 - 1 / count) / (count * 200e9)
            for detail in DETAILS:
                result = self.json(f"{READ} {ROOMY} --hw {chip} --detail {detail}")
                self.assert_close(result["time_us"], expected, 0.06)
                self.assertEqual(result["bound"], "dies")

    def test_a_load_from_another_die_waits_longer(self):
        line = "kernel add rows=1 cols=64 --stack native --launch kernel --hw h100 --set dies.count=4"
        for detail in DETAILS:
            near = self.json(f"{line} --detail {detail}")["time_us"]
            far = self.json(f"{line} --detail {detail} --set dies.latency=2us")["time_us"]
            self.assert_close(far - near, 2 * 3 / 4, 0.01)

    def test_dies_that_cost_nothing_to_cross_change_no_time(self):
        line = "run --model llama-3.2-1b --hw h100"
        self.assertEqual(self.json(f"{line} --set dies.count=2")["time_us"], self.json(line)["time_us"])

    def test_links_need_two_dies(self):
        self.assertIn("dies.count", self.refusal("hw show h100 --set dies.bandwidth=1TB/s"))
        self.assertIn("dies.affinity", self.refusal("hw show b200 --set dies.affinity=0.5"))


class NoDram(NewChip):
    BODY = 'hbm.kind = "none"\nl2 = { kind = "scratchpad", capacity = "1 GiB", bandwidth = "512 B/clk" }'

    def test_tensors_stream_from_the_sram(self):
        chip = self.chip(self.BODY)
        exact = (
            "--set profile.cache.sustained=1 --set profile.rows.cache_share=1 --set profile.rows.store_cost=1"
        )
        for detail in DETAILS:
            result = self.json(f"{READ} --hw {chip} {exact} --detail {detail}")
            self.assert_close(result["time_us"], 1e6 * SIZE / (512 * 1830e6), 0.04)
            self.assertEqual(result["bound"], "l2")

    def test_it_pays_for_no_interface_and_no_stacks(self):
        shown = self.json(f"hw show {self.chip(self.BODY)}")
        self.assertFalse([part for part in shown["area_parts_mm2"] if part.startswith("hbm")])
        self.assertEqual(shown["cost_parts_usd"]["memory"], 0)

    def test_it_says_how_many_devices_a_model_needs(self):
        line = f"run --model llama-3.2-1b --phase decode --hw {EXAMPLES / 'sram-only.toml'}"
        self.assertIn("at least 4 devices", self.call(line).stderr)
        self.assertFalse(self.json(f"{line} --tp 2")["fits"])
        self.assertTrue(self.json(f"{line} --tp 4")["fits"])

    def test_its_whole_file_reads_back(self):
        chip = self.chip(self.BODY)
        self.write("whole.toml", self.call(f"hw show {chip} --format toml").stdout)
        times = [self.json(f"run --model gpt2 --hw {each}")["time_us"] for each in (chip, "whole.toml")]
        self.assert_close(*times, 1e-9)

    def test_something_must_hold_the_tensors(self):
        self.assertIn('l2.kind = "scratchpad"', self.refusal("hw show h100 --set hbm.kind=none"))
        self.assertIn('hbm.kind = "none"', self.refusal("hw show h100 --set l2.kind=scratchpad"))


class InMemory(NewChip):
    DECODE = "kernel attention batch=64 q_len=1 kv_len=8192 heads=32 kv_heads=8 head_dim=128 --launch kernel"
    CACHE = 64 * 8192 * 8 * 256 * 2
    FLOPS = 4 * 64 * 8192 * 32 * 128

    def near(self, rate):
        return self.chip(f'hbm.compute = {{ rate = "{rate} TFLOP/s", bandwidth = "12 TB/s", units = 256 }}')

    def test_it_is_bound_by_its_banks_or_by_its_units(self):
        exact = "--set profile.memory.sustained=0.9"
        for rate, seconds in (200, self.CACHE / (0.9 * 12e12)), (20, self.FLOPS / 20e12):
            for detail in DETAILS:
                result = self.json(f"{self.DECODE} --hw {self.near(rate)} {exact} --detail {detail}")
                self.assert_close(result["time_us"], 1e6 * seconds, 0.05)
                self.assertEqual(result["bound"], "in_memory")
                self.assertLess(result["traffic_bytes"]["hbm"], self.CACHE / 1000)

    def test_what_would_be_slower_there_stays_on_the_cores(self):
        for line in "run --model llama-3-8b --seq 2048", "kernel gemm m=1 n=4096 k=4096":
            times = [self.json(f"{line} --hw {chip}")["time_us"] for chip in (self.near(60), "h100")]
            self.assertEqual(*times)

    def test_units_that_would_do_nothing(self):
        self.assertIn("hbm.compute.rate", self.refusal("hw show h100 --set hbm.compute.bandwidth=9TB/s"))
        self.assertIn("hbm.compute.bandwidth", self.refusal("hw show h100 --set hbm.compute.rate=9TFLOP/s"))
        cache = self.chip('l2.compute = { rate = "9 TFLOP/s", bandwidth = "9 TB/s" }')
        self.assertIn("put it on hbm", self.refusal(f"hw show {cache}"))
        line = f"{self.DECODE} --hw {self.near(60)} --set hbm.compute.operators="
        self.assertIn("never run there", self.refusal(line + "rmsnorm"))
        self.assertIn("attention", self.refusal(line + "atention"))


class Silicon(NewChip):
    def test_a_process_scales_logic_sram_and_energy_each_by_its_law(self):
        old = self.json("hw show a100")
        for new in (
            self.json("hw show a100 --set area.process=3"),
            self.json(f"hw show {self.chip('area.process = 3', 'a100')}"),
        ):
            for part, factor in ("matrix", 0.35), ("l2.capacity", 0.68), ("hbm.bandwidth", 0.5):
                self.assert_close(new["area_parts_mm2"][part] / old["area_parts_mm2"][part], factor)
            for key, factor in ("matrix.energy", 0.47), ("l2.energy", math.sqrt(0.47)), ("hbm.energy", 1):
                after, before = (float(each["figures"][key].split()[0]) for each in (new, old))
                self.assert_close(after / before, factor)

    def test_a_whole_file_can_change_its_process(self):
        whole = self.call("hw show a100 --format toml").stdout
        self.write("whole.toml", whole.replace("\nprocess = 7 ", "\nprocess = 3 "))
        areas = [
            self.json(f"hw show {each}")["area_mm2"] for each in ("whole.toml", "a100 --set area.process=3")
        ]
        self.assert_close(*areas, 1e-7)

    def test_each_format_costs_area(self):
        def area(speed):
            return self.json(f"hw show h100 --set matrix.speed.mxfp4={speed}")["area_mm2"]

        self.assertGreater(area(4), area(0) + 5)
        self.assert_close(area(8) - area(0), 2 * (area(4) - area(0)))

    def test_fp6_and_mxfp4_products_run_at_their_rates(self):
        line = "kernel gemm m=8192 n=8192 k=8192 --hw mi355x --set power.limit=1000kW --dtype "
        fp8, fp6, fp4 = (self.json(line + each)["time_us"] for each in ("fp8", "fp6", "mxfp4"))
        self.assertTrue(1e6 * 2 * 8192**3 / 10066e12 < fp4 <= fp6 < fp8)
        self.assertIn("no fp6 arithmetic", self.refusal("kernel gemm m=64 n=64 k=64 --hw h100 --dtype fp6"))

    def test_each_limit_is_named(self):
        for change, limit in (
            ("cores=x2", "reticle"),
            ("hbm.bandwidth=x2", "memory: it needs 9 hbm3 stacks"),
            ("link.bandwidth=x5", "shoreline"),
            ("power.limit=2kW", "power density"),
            ("clock=10GHz", "clock"),
            ("power.limit=50W", "power:"),
        ):
            warnings = self.json(f"hw show h100 --set {change}")["warnings"]
            self.assertTrue([each for each in warnings if each.startswith(limit)], warnings)

    def test_real_chips_and_the_examples_can_be_built(self):
        examples = [
            EXAMPLES / f"{name}.toml" for name in ("sram-only", "mesh", "chiplets", "near-memory", "edge-npu")
        ]
        for chip in [each["name"] for each in self.json("hw list")["devices"]] + examples:
            self.assertEqual(self.json(f"hw show {chip}")["warnings"], [], chip)
        for chip in examples:
            self.assertLess(len(chip.read_text().splitlines()), 40)
            self.assertTrue(
                self.json(f"run --model llama-3.2-1b --phase decode --hw {chip}")["basis"]["unmeasured"]
            )

    def test_a_die_costs_its_share_of_the_good_ones_on_a_wafer(self):
        gross = math.pi * 150**2 / 814 - math.pi * 300 / math.sqrt(2 * 814)
        line = "hw show h100 --set cost.wafer=10000 --set cost.defects="
        self.assert_close(self.json(line + "0")["cost_parts_usd"]["dies"], 10000 / gross)
        self.assert_close(self.json(line + "0.3")["cost_parts_usd"]["dies"], 10000 / gross * 1.814**3)
        halves = self.json(line + "0.3 --set dies.count=2")["cost_parts_usd"]["dies"]
        self.assertLess(halves, 0.5 * 10000 / gross * 1.814**3)

    def test_a_higher_clock_costs_voltage(self):
        line = "kernel gemm m=4096 n=4096 k=4096 --hw h100 --set power.limit=1000kW --set clock="
        usual, fast = (self.json(line + clock) for clock in ("x1", "x2"))
        self.assertGreater(fast["energy_j"], 2 * usual["energy_j"])


if __name__ == "__main__":
    unittest.main()
