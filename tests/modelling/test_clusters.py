"""Beyond one node: the experts' exchange, spare experts, context parallelism and contention."""

import json
import math
import random
import unittest

from program import ProgramTest

DEEPSEEK = "run --model deepseek-v3 --hw h100"
LONG = "run --model llama-3.1-8b --hw h100 --seq 65536"
NIC = 50e9


def op_of(result, name):
    return next(op for op in result["ops"] if op["name"] == name)


def each_us(result, name):
    op = op_of(result, name)
    return op["time_us"] / op["count"]


class NetworkTest(ProgramTest):
    def setUp(self):
        super().setUp()
        if not self.program.with_name("tilesim-network").exists():
            self.skipTest("the network worker is not built")


class Exchange(NetworkTest):
    def exchange(self, op, form, devices, tokens=4096, more=""):
        shape = f"devices={devices} tokens={tokens} hidden=7168 experts=256 top_k=8"
        return self.json(f"kernel {op} exchange={form} {shape} --hw h100 {more}")

    def test_a_prefill_across_two_nodes_meets_deepep_s_published_rates(self):
        result = self.json(f"{DEEPSEEK} --dp 16 --ep 16 --batch 16 --seq 8192")
        self.assert_close(each_us(result, "experts_dispatch"), 1340, 0.3)
        self.assert_close(each_us(result, "experts_return"), 2890, 0.3)

    def test_the_bulk_form_sends_as_many_copies_as_random_draws_do(self):
        draws = random.Random(1)
        for devices in (2, 4, 8):
            held = 256 // devices
            others = [{expert // held for expert in draws.sample(range(256), 8)} - {0} for _ in range(20000)]
            copies = sum(map(len, others)) / len(others)
            sent = self.exchange("combine", "bulk", devices)["traffic_bytes"]["link"]
            self.assert_close(sent, 4096 * 7168 * 2 * copies, 0.02)

    def test_no_form_outruns_the_network(self):
        for devices in (16, 64):
            nodes = devices // 8
            missed = math.comb(256 - 256 // nodes, 8) / math.comb(256, 8)
            copies = {"bulk": (nodes - 1) * (1 - missed), "low_latency": 8 * (1 - 1 / nodes)}
            for form, count in copies.items():
                least = 4096 * 7168 * 2 * count / NIC * 1e6
                time = self.exchange("combine", form, devices, more="--set cores=x2")["time_us"]
                self.assertTrue(least < time < 2.5 * least, (form, devices, time, least))

    def test_few_tokens_want_the_low_latency_form_and_many_the_bulk_one(self):
        for tokens, faster, slower in ((2, "low_latency", "bulk"), (4096, "bulk", "low_latency")):
            times = [self.exchange("dispatch", form, 16, tokens)["time_us"] for form in (faster, slower)]
            self.assertLess(*times)

    def test_a_decode_takes_the_low_latency_form_and_is_saved_with_it(self):
        line = f"{DEEPSEEK} --dp 144 --ep 144 --batch 9216 --phase decode"
        self.assertRegex(
            self.call(f"{line} --wide --save-workload w.json").stdout, "experts_dispatch.*low_latency"
        )
        self.assertEqual(self.json("run --workload w.json --hw h100")["time_us"], self.json(line)["time_us"])

    def test_impossible_exchanges_are_refused(self):
        shape = "tokens=8 hidden=64 experts=16 top_k=2"
        self.assert_refused(f"kernel dispatch devices=32 {shape} --hw h100", "devices", "16 experts")
        self.assert_refused(f"kernel dispatch devices=16 nodes=4 {shape} --hw h100", "node.devices=4")
        self.assert_refused(f"kernel dispatch exchange=bulk devices=4 {shape} --hw l40s", "all_to_all")


class SpareExperts(NetworkTest):
    def test_a_device_holds_its_share_rounded_up(self):
        def weights(flags):
            return self.json(f"{DEEPSEEK} --phase decode --batch 288 {flags}")["memory_bytes"]["weights"]

        one_in_each_layer = 58 * 3 * 7168 * 2048
        four = weights("--dp 72 --ep 72")
        self.assertEqual(four, weights("--dp 64 --ep 64"))
        self.assert_close(four - weights("--dp 144 --ep 144"), 2 * one_in_each_layer, 0.01)
        self.assert_close(weights("--dp 64 --ep 64 --spare-experts 1") - four, one_in_each_layer, 0.01)

    def test_spare_experts_fill_more_devices_than_there_are_experts(self):
        line = f"{DEEPSEEK} --phase decode --batch 640"
        self.assert_refused(f"{line} --dp 320 --ep 320", "--spare-experts 64")
        wide = self.json(f"{line} --dp 320 --ep 320 --spare-experts 64")
        self.assertEqual(
            wide["memory_bytes"]["weights"], self.json(f"{line} --dp 256 --ep 256")["memory_bytes"]["weights"]
        )

    def test_copies_of_popular_experts_relieve_the_busiest_device(self):
        def work(flags):
            return op_of(self.json(f"{DEEPSEEK} --dp 64 --ep 64 --batch 64 {flags}"), "experts")["flops"]

        skewed = [work(f"--routing skewed --spare-experts {spare}") for spare in (0, 64, 256)]
        self.assertLess(skewed[1], 0.75 * skewed[0])
        self.assertLessEqual(skewed[2], skewed[1])
        self.assertGreaterEqual(skewed[2], work("--routing balanced"))


class Context(NetworkTest):
    def test_each_device_has_its_share_of_the_work_and_of_the_cache(self):
        whole = self.json(LONG)
        for method in ("ring", "all_to_all"):
            part = self.json(f"{LONG} --cp 4 --cp-method {method}")
            self.assert_close(op_of(part, "attention")["flops"], op_of(whole, "attention")["flops"] / 4, 0.01)
            self.assertEqual(part["memory_bytes"]["kv_cache"], whole["memory_bytes"]["kv_cache"] / 4)
            self.assertEqual(part["memory_bytes"]["weights"], whole["memory_bytes"]["weights"])
            self.assertTrue(3 < whole["time_us"] / part["time_us"] < 4.1, method)

    def test_a_ring_sends_every_other_part_of_the_cache_and_hides_it_under_attention(self):
        whole = self.json(LONG)["memory_bytes"]["kv_cache"]
        for devices in (2, 8, 32):
            ring = self.json(f"{LONG} --cp {devices}")
            self.assert_close(ring["traffic_bytes"]["link"], whole * (devices - 1) / devices, 0.01)
        hidden = op_of(self.json(f"{LONG} --cp 4"), "context_ring")
        self.assertLess(hidden["time_us"], 0.1 * hidden["busy_us"])

    def test_a_decode_reads_its_share_of_the_keys(self):
        whole, part = (self.json(f"{LONG} --phase decode --batch 4 --cp {cp}") for cp in (1, 8))
        self.assert_close(op_of(part, "attention")["flops"], op_of(whole, "attention")["flops"] / 8, 0.01)
        self.assertEqual(op_of(part, "context_all_reduce")["count"], 32)

    def test_what_cannot_be_split_is_refused(self):
        self.assert_refused(f"{LONG} --cp 16 --cp-method all_to_all", "8 KV heads", "--cp-method ring")
        self.assert_refused("run --model qwen3.5-27b --hw h100 --cp 2", "in order")


class Contention(NetworkTest):
    ON_A_NIC_US = 2**29 / NIC * 1e6  # each device of a pair sends the whole buffer

    def run_ops(self, *ops, flags=""):
        shapes = {"a": [2**28], "b": [2**28], "x": [8192, 8192], "w": [8192, 8192], "y": [8192, 8192]}
        tensors = [{"name": name, "shape": shape} for name, shape in shapes.items()]
        self.write("w.json", json.dumps({"format_version": 1, "tensors": tensors, "ops": ops}))
        return self.json(f"run --workload w.json --hw h100 --stack nccl {flags}")

    def on_rails(self, *rails, oversubscription=1):
        network = f"network = {{ leaf_nodes = 1, oversubscription = {oversubscription} }}"
        self.write("tree.toml", f'format_version = 1\nbase = "dgx-h100"\n{network}\n')
        pair = {"op": "all_reduce", "devices": 2, "stride": 8}
        ops = (
            pair | {"name": name, "rail": rail, "stream": stream, "reads": [name], "writes": [name]}
            for stream, (name, rail) in enumerate(zip("ab", rails, strict=False))
        )
        return self.run_ops(*ops, flags="--system tree.toml --set profile.link.network_share=1")["time_us"]

    def test_collectives_on_separate_rails_do_not_meet(self):
        self.assert_close(self.on_rails(0, 1), self.on_rails(0), 0.01)

    def test_collectives_on_one_rail_share_its_nic(self):
        self.assert_close(self.on_rails(3, 3), 2 * self.ON_A_NIC_US, 0.01)

    def test_collectives_share_the_spine_of_an_oversubscribed_tree(self):
        # A node's way to the spine carries 8 / oversubscription NICs, and each collective wants one.
        free = self.on_rails(0)
        for oversubscription in (2, 4, 5, 6, 8, 16):
            both = self.on_rails(0, 1, oversubscription=oversubscription)
            self.assert_close(both, max(free, self.ON_A_NIC_US * 2 * oversubscription / 8), 0.01)

    def test_a_gemm_beside_an_all_reduce_slows_as_echo_measured(self):
        gemm = {"op": "gemm", "reads": ["x", "w"], "writes": ["y"]}
        all_reduce = {"op": "all_reduce", "devices": 8, "stream": 1, "reads": ["a"], "writes": ["a"]}
        flags = "--launch graph --set power.limit=10kW"
        alone, beside = (
            op_of(self.run_ops(*ops, flags=flags), "gemm") for ops in ([gemm], [gemm, all_reduce])
        )
        self.assertTrue(1.1 < beside["busy_us"] / alone["busy_us"] < 1.3, (beside, alone))

    def test_flows_that_never_meet_start_no_worker(self):
        line = "run --model llama-3-70b --hw h100 --tp 8 --phase decode"
        expected = self.json(line)["time_us"]
        self.environment["TILESIM_NETWORK"] = str(self.folder / "missing")
        self.assertEqual(self.json(line)["time_us"], expected)


class Engines(NetworkTest):
    def assert_gains(self, line, switch, most):
        with_it, without = (self.json(f"{line} {flags}") for flags in ("", f"--set stack.{switch}"))
        self.assertEqual(with_it["flops"], without["flops"])
        self.assertTrue(0 < without["time_us"] - with_it["time_us"] <= most(without) * 1.02)

    def test_a_shared_expert_on_its_own_stream_saves_at_most_its_time(self):
        self.assert_gains(
            "run --model deepseek-v3 --hw b200 --tp 8 --phase decode --batch 4",
            "launch.shared_stream_tokens=0",
            lambda result: sum(op["time_us"] for op in result["ops"] if op["name"].startswith("shared_")),
        )

    def test_an_all_reduce_that_takes_in_its_norm_saves_at_most_the_norm(self):
        self.assert_gains(
            "run --model llama-3-70b --hw h100 --tp 8 --phase decode --batch 4",
            "fuse.all_reduce_norm=off",
            lambda result: sum(op["time_us"] for op in result["ops"] if op["name"].endswith("_norm")),
        )


class Layouts(NetworkTest):
    def test_the_ranking_is_the_same_on_any_threads_and_names_what_it_left_out(self):
        line = "layouts --model llama-3-8b --hw h100 --devices 6 --phase decode"
        alone, together = (self.json(f"{line} --jobs {jobs}") for jobs in (1, 3))
        self.assertEqual(alone, together)
        self.assert_says(" ".join(alone["warnings"]), "tp 3, 6 could not be tried")

    def test_a_layout_that_the_system_cannot_hold_is_refused_with_some_that_it_can(self):
        self.write("one.toml", 'format_version = 1\nbase = "dgx-h100"\nnodes = 1\n')
        line = "run --model llama-3-70b --hw h100 --system one.toml"
        self.assert_refused(f"{line} --tp 8 --pp 2", "needs 16 devices", "tp 8 pp 1 dp 1")


if __name__ == "__main__":
    unittest.main()
