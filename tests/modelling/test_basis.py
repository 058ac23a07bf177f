"""What a result claims: what no measurement backs is named, and widens the error."""

import unittest

from program import ProgramTest

DECODE = "run --model llama-3-8b --phase decode --batch 32 --seq 8192"
# An H100 with all of a B200's figures.
B200_FIGURES = """
    cores=148 clock=1856MHz matrix.rate=8192FLOP/clk core.port=128B/clk core.in_flight=26% l2.capacity=126MiB
    l2.bandwidth=12288B/clk hbm.capacity=183359MiB hbm.bandwidth=7700GB/s hbm.latency=438ns power.limit=1000W
    l2.latency=370clk l2.energy=18pJ/B smem.energy=4pJ/B matrix.tensor_memory=256KiB matrix.paired=on
    matrix.m=128
"""
AS_B200 = "--hw h100 " + " ".join(f"--set {each}" for each in B200_FIGURES.split())


class Basis(ProgramTest):
    def basis(self, line):
        return self.json(line)["basis"]

    def test_a_measured_case_has_nothing_unmeasured(self):
        for line in f"{DECODE} --hw h100", "kernel gemm m=512 n=4096 k=4096 --hw b200":
            basis = self.basis(line)
            self.assertEqual((basis["footing"], basis["unmeasured"]), ("fitted", []))
            self.assertNotIn("Untried", self.call(line).stdout)

    def test_a_measured_cluster_is_untried_only_once_it_is_changed_or_outgrown(self):
        for flags, untried in (
            ("--hw h100 --tp 16", False),
            ("--hw gb200 --tp 16", False),
            ("--hw h100 --tp 16 --set network.bandwidth=x2", True),
            ("--hw h100 --tp 16 --dp 8 --batch 8", True),
            ("--hw b200 --tp 16", True),
        ):
            with self.subTest(flags):
                basis = self.json(f"run --model llama-3-70b {flags}")["basis"]
                self.assertEqual("collectives" in "; ".join(basis["unmeasured"]), untried)

    def test_what_is_unmeasured_is_named_and_widens_the_error(self):
        large = "run --model llama-3.1-405b --hw h100 --tp 8 --batch 8"
        exchange = "kernel all_to_all bytes=67108864 --hw h100"
        for plain, line, words in (
            (large, f"{large} --pp 4", "pipeline"),
            (f"{exchange} devices=8", f"{exchange} devices=4096", "4096 devices in several nodes"),
            (f"{DECODE} --hw h100", f"{DECODE} --hw h100 --kv-dtype int4", "KV cache in int4"),
            (f"{DECODE} --hw h100", f"{DECODE} --hw h100 --pattern sinks:4+window:4096", "pattern"),
            (f"{DECODE} --hw h100", f"{DECODE} --hw mi300x", "decode attention"),
            (f"{DECODE} --hw h100", f"{DECODE} --hw h200", "on this device"),
        ):
            with self.subTest(line):
                basis = self.basis(line)
                self.assertIn(words, "; ".join(basis["unmeasured"]))
                self.assertNotEqual(basis["footing"], "fitted")
                self.assertGreater(basis["expected_error_pct"], self.basis(plain)["expected_error_pct"] + 2)
                self.assertIn(words, self.call(line).stdout)

    def test_the_error_grows_with_the_distance_from_the_measured_chip(self):
        def error(change):
            return self.basis(f"run --model llama-3-8b --hw h100 --set {change}")["expected_error_pct"]

        own = self.basis("run --model llama-3-8b --hw h100")["expected_error_pct"]
        self.assertEqual(error("hbm.capacity=81GiB"), own)
        self.assertEqual(self.basis(f"{DECODE} --hw h100 --set hbm.capacity=81GiB")["unmeasured"], [])
        errors = [error(f"cores=x{factor}") for factor in (1.05, 2, 32)]
        self.assertTrue(errors[0] < own + 1 < errors[1] < errors[2], errors)
        self.assertGreater(errors[2], 3 * own)

    def test_a_file_is_as_far_as_the_same_settings(self):
        self.write("wide.toml", 'format_version = 1\nbase = "h100"\nhbm.bandwidth = "x4"\n')
        lines = f"{DECODE} --hw wide.toml", f"{DECODE} --hw h100 --set hbm.bandwidth=x4"
        in_file, by_flag = (self.basis(line)["expected_error_pct"] for line in lines)
        self.assertAlmostEqual(in_file, by_flag, delta=3.1)

    def test_another_generation_s_figures_keep_this_one_s_kernels(self):
        line = "run --model llama-3-70b --dtype fp8 --kv-dtype fp8 --phase decode --batch 64 --seq 4096"
        self.assertIn("written for sm90", "; ".join(self.basis(f"{line} {AS_B200}")["unmeasured"]))
        times = [self.json(f"{line} {device} --stack ideal")["time_us"] for device in (AS_B200, "--hw b200")]
        self.assert_close(*times, 0.1)


if __name__ == "__main__":
    unittest.main()
