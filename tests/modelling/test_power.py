"""Power from its parts, bytes in flight and bounds, as a user meets them."""

import json
import unittest

from program import ProgramTest

NPU = """format_version = 1
{start}
cores = {cores}
clock = "1 GHz"
matrix = {{ rate = "4096 FLOP/clk", n = 32, k = 64 }}
vector.rate = "256 FLOP/clk"
sfu.rate = "32 FLOP/clk"
smem.capacity = "2 MiB"
hbm = {{ capacity = "8 GiB", bandwidth = "50 GB/s" }}
power.limit = "{limit} W"
"""


def watts(result):
    return 1e6 * result["energy_j"] / result["time_us"]


class Energies(ProgramTest):
    def figure(self, line, key):
        figures = self.json(f"hw show {line}")["figures"]
        return float(figures[key].split()[0]) * 1e-12

    def idle(self, line):
        return self.json(f"hw show {line}")["idle_parts_w"]

    def test_a_run_uses_the_energies_that_are_shown(self):
        for device in (
            "b200",
            "h100",
            "h100 --set hbm.energy=30pJ/B",
            "h100 --set l2.capacity=x4 --set hbm.energy=x2",
        ):
            result = self.json(f"kernel read bytes=10000000000 --hw {device} --set power.limit=10kW")
            for level in "l2", "hbm":
                each = result["level_energy_j"][level] / result["traffic_bytes"][level]
                self.assert_close(each, self.figure(device, f"{level}.energy"), 1e-6)
        self.assertEqual(self.figure("b200 --set hbm.energy=30pJ/B", "hbm.energy"), 30e-12)

    def test_energy_is_the_sum_of_what_is_shown(self):
        device = "h100 --set power.limit=10kW --set matrix.energy=1pJ/FLOP"
        result = self.json(f"kernel gemm m=4096 n=4096 k=4096 --hw {device}")
        products = result["flops"] + (result["issued_flops"] - result["flops"]) / 4
        arithmetic = 1e-12 * products + self.figure(device, "vector.energy") * result["vector_flops"]
        idle = sum(self.idle(device).values()) * result["time_us"] / 1e6
        self.assert_close(
            result["energy_j"], arithmetic + sum(result["level_energy_j"].values()) + idle, 1e-6
        )

    def test_a_shown_device_reads_back_with_the_same_energy(self):
        self.write("whole.toml", self.call("hw show b200 --format toml").stdout)
        energies = [
            self.json(f"run --model gpt2 --hw {device}")["energy_j"] for device in ("b200", "whole.toml")
        ]
        self.assert_close(*energies, 1e-9)

    def test_a_profile_moves_only_the_energies_that_were_not_given(self):
        def each(options):
            result = self.json(f"kernel read bytes=4000000000 --hw h100 --set power.limit=10kW {options}")
            return [
                result["level_energy_j"][level] / result["traffic_bytes"][level] for level in ("l2", "hbm")
            ]

        # These keys are as the first release wrote them.
        self.write("old.toml", 'format_version = 1\nbase = "h100-sxm"\npower.memory_energy = 1.5\n')
        for found, expected in zip(each("--profile old.toml"), (1.5 * 25e-12, 1.5 * 70e-12), strict=True):
            self.assert_close(found, expected, 1e-6)
        self.assert_close(each("--profile old.toml --set hbm.energy=30pJ/B")[1], 30e-12, 1e-6)

    def test_a_measured_idle_power_takes_the_place_of_the_parts(self):
        self.write("old.toml", 'format_version = 1\nbase = "h100-sxm"\npower.idle_per_core = "2 W"\n')
        result = self.json("kernel add rows=1 cols=8 --hw h100 --profile old.toml")
        self.assert_close(watts(result), 2 * 132, 0.001)

    def test_idle_power_follows_what_the_chip_has(self):
        usual = self.idle("h100")
        for change, part, factor in ("matrix.rate=x8", "matrix", 8), ("l2.capacity=x16", "l2", 16):
            changed = self.idle(f"h100 --set {change}")
            self.assert_close(changed.pop(part), factor * usual[part])
            self.assertEqual(changed, {name: power for name, power in usual.items() if name != part})
            result = self.json(f"kernel add rows=1 cols=8 --hw h100 --set {change}")
            self.assert_close(watts(result), sum(usual.values()) + (factor - 1) * usual[part], 0.001)

    def test_small_and_large_npus_idle_sensibly(self):
        for start in 'architecture = "tpu"', 'base = "tpu-v5e"':
            self.write("small.toml", NPU.format(start=start, cores=1, limit=8))
            self.write("large.toml", NPU.format(start=start, cores=140, limit=300))
            self.assertLess(sum(self.idle("small.toml").values()), 2)
            self.assertTrue(30 < sum(self.idle("large.toml").values()) < 150)
            self.assertLessEqual(watts(self.json("run --model gpt2 --hw small.toml")), 8.01)

    def test_a_longer_run_gives_the_governor_more_time(self):
        line = "kernel gemm m=4096 n=4096 k=4096 --hw b200 --sustained-s"
        clocks = [self.json(f"{line} {seconds}")["clock_mhz"] for seconds in (0.001, 0.05, 30)]
        self.assertTrue(clocks[0] > clocks[1] > clocks[2], clocks)
        self.assert_close(watts(self.json(f"{line} 30")), 1000, 0.01)


class PublicFigures(ProgramTest):
    """No fit has seen these."""

    def test_decode_draws_what_servers_do(self):
        # The ML.ENERGY leaderboard.
        for batch, measured in (8, 490), (64, 670):
            result = self.json(f"run --model qwen3-8b --hw h100 --phase decode --seq 5000 --batch {batch}")
            self.assert_close(watts(result), measured, 0.1)
        # tgarg01/silybench-data.
        result = self.json("run --model qwen3-8b --hw h100 --phase generate --seq 128 --out-len 1024")
        self.assert_close(result["energy_per_token_j"], 2.95, 0.15)
        self.assert_close(watts(result), 429, 0.15)

    def test_fp32_on_a_workstation_card(self):
        # zzc0721/torch-performance-test-data.
        result = self.json("kernel gemm m=8192 n=8192 k=8192 --dtype fp32 --hw rtx-pro-6000 --stack torch")
        self.assert_close(result["time_us"], 13900, 0.25)

    def test_narrow_weights_do_not_speed_up_a_large_product(self):
        line = "run --model llama-3.1-8b --hw a10 --seq 2048"
        self.assert_close(
            self.json(f"{line} --weight-dtype int4")["time_us"], self.json(line)["time_us"], 0.12
        )

    def test_streaming_reads(self):
        def rate(size, options):
            return size / self.json(f"kernel read bytes={size} --stack native {options}")["time_us"] * 1e6

        self.assert_close(rate(2**30, "--hw l40s"), 796e9, 0.05)
        self.assertTrue(7e12 < rate(2**24, "--hw h100 --cache warm") < 10e12)

    def test_counters_of_three_16_bit_kernels(self):
        # ademeure's profile of llm.c, in MB: read from memory, written to it, and read from L2.
        for kernel, counted in (
            ("gemm m=24576 n=2304 k=768 tile_m=128 tile_n=128", (45, 104, 1360)),
            ("gemm m=24576 n=768 k=768 tile_m=128 tile_n=128", (42, 27, 454)),
            ("attention batch=24 q_len=1024 kv_len=1024 heads=12 head_dim=64", (122, 37, 378)),
        ):
            for detail in "folded", "steps":
                result = self.json(f"kernel {kernel} --hw a100-sxm-40gb --launch kernel --detail {detail}")
                self.assert_close(result["traffic_bytes"]["hbm"] / 1e6, counted[0] + counted[1], 0.15)
                self.assert_close(result["read_bytes"]["l2"] / 1e6, counted[2], 0.05)


class Bounds(ProgramTest):
    DECODE = (
        "kernel attention batch=128 q_len=1 kv_len=4096 heads=64 kv_heads=8 head_dim=128 --dtype fp8 "
        "--kv-dtype fp8 --hw b200 --set power.limit=10kW --set hbm.bandwidth=x8 --set l2.bandwidth=x8 "
        "--set core.port=x8"
    )

    def test_bytes_in_flight_are_a_bound_of_their_own(self):
        result = self.json(self.DECODE)
        self.assertEqual(result["bound"], "in_flight")
        for change in "core.in_flight=x2", "core.in_flight=1MiB", "hbm.latency=x0.5", "smem.capacity=x2":
            faster = self.json(f"{self.DECODE} --set {change}")
            self.assertLess(faster["time_us"], 0.95 * result["time_us"], change)

    def test_they_limit_a_stream_by_littles_law(self):
        # 148 cores with 4 kB each, over main memory's 438 ns.
        self.write("plain.toml", 'format_version = 1\nbase = "b200"\nrows.in_flight = "60 kB"\n')
        for detail in "folded", "steps":
            line = f"kernel gelu rows=4096 cols=8192 --hw b200 --profile plain.toml --detail {detail}"
            result = self.json(f"{line} --set core.in_flight=4kB")
            self.assert_close(result["time_us"], 2 * 4096 * 8192 / (148 * 4000) * 0.438, 0.08)

    def test_they_follow_smem_unless_given(self):
        def in_flight(options):
            return self.json(f"hw show h100 {options}")["in_flight_bytes"]

        self.assert_close(in_flight("--set smem.capacity=x2"), 2 * in_flight(""))
        self.assertEqual(in_flight("--set core.in_flight=50%"), 114 * 1024)
        self.assertEqual(in_flight("--set core.in_flight=64KiB --set smem.capacity=x2"), 65536)
        for wrong in "0%", "-5%", "65536", "x0":
            self.assertIn("core.in_flight", self.call(f"hw show h100 --set core.in_flight={wrong}", 2).stderr)

    def test_sensitivity_lists_latencies(self):
        found = json.loads(
            self.call(self.DECODE.replace("kernel", "sensitivity", 1) + " --format json").stdout
        )
        gains = {each["resource"]: each["changes"][-1]["speedup"] for each in found["resources"]}
        self.assertGreater(min(gains["hbm.latency"], gains["core.in_flight"]), 1.05)

    def test_a_large_norm_is_bound_by_hbm(self):
        for device in "a100", "h100", "b200":
            line = f"kernel rmsnorm rows=65536 cols=8192 --hw {device} --set power.limit=x2"
            result = self.json(line)
            self.assertEqual(result["bound"], "hbm")
            self.assertGreater(
                result["time_us"] / self.json(f"{line} --set hbm.bandwidth=x2")["time_us"], 1.2
            )

    def test_latent_prefill_is_bound_by_its_products(self):
        widths = "kv_lora_rank=512 qk_nope_dim=128 qk_rope_dim=64 v_dim=128"
        shape = f"q_len=8192 kv_len=8192 heads=128 absorbed=0 {widths}"
        self.assertEqual(self.json(f"kernel mla {shape} --hw h100")["bound"], "matrix")

    def test_a_chip_at_its_lowest_voltage_is_bound_by_power(self):
        line = "run --model llama-3-8b --hw h100 --seq 4096 --set power.limit=150W"
        result = self.json(line)
        self.assertEqual(result["bound"], "power")
        self.assertGreater(self.json(f"{line} --set matrix.rate=x2")["time_us"], 0.95 * result["time_us"])


if __name__ == "__main__":
    unittest.main()
