"""What a user gets without any option is what an engine would do."""

import itertools
import json
import unittest

from program import ProgramTest, rows_of

GIB = 2**30
LLAMA = {"model_type": "llama", "hidden_size": 4096, "intermediate_size": 14336, "vocab_size": 128256}
LLAMA |= {
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 2**17,
}


class Fits(ProgramTest):
    def test_the_runtime_keeps_a_reserve(self):
        line = "run --model llama-3-8b --hw h100 --phase decode --seq 8192"
        crowded = self.json(f"{line} --batch 64")
        self.assertFalse(crowded["fits"])
        self.assertTrue(self.json(f"{line} --batch 64 --memory-reserve 0")["fits"])
        self.assertTrue(self.json(f"{line} --batch {crowded['max_batch']}")["fits"])
        self.assertFalse(self.json(f"{line} --batch {crowded['max_batch'] + 1}")["fits"])
        # A sequence's cache is exactly 1 GiB.
        tight = self.json(f"{line} --memory-reserve 12GiB")
        self.assertEqual(tight["memory_bytes"]["reserve"], 12 * GIB)
        self.assertEqual(tight["max_batch"], crowded["max_batch"] - 10)

    def test_presets_have_the_memory_that_their_drivers_report(self):
        sizes = {"t4": 15360, "l4": 23034, "a10": 23028, "a40": 46068, "h100": 81559, "b200": 183359}
        for device, mebibytes in sizes.items():
            self.assertEqual(
                self.json(f"hw show {device}")["capacity_bytes"]["hbm"], mebibytes * 2**20, device
            )
        self.assertFalse(self.json("run --model qwen3-8b --hw t4 --phase decode --seq 512")["fits"])

    def test_an_engine_prefills_in_chunks_and_eager_code_does_not(self):
        line = "run --model gpt-oss-120b --hw h100 --phase generate --batch 32 --seq 8192 --out-len 1024"
        self.assertTrue(self.json(line)["fits"])
        self.assertFalse(self.json(f"{line} --stack torch")["fits"])

    def test_the_cache_has_the_checkpoints_format(self):
        self.write("model/config.json", json.dumps(LLAMA))
        scheme = {"quantization": {"quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}}
        self.write("model/hf_quant_config.json", json.dumps(scheme))
        line = "run --model model --hw h100 --phase decode --batch 64 --seq 12000"
        for flags in ("", "--kv-dtype fp8"):
            answer = self.json(f"{line} {flags}")
            self.assertEqual(answer["memory_bytes"]["kv_cache"], 64 * 12000 * 32 * 2 * 8 * 128)
            self.assertEqual((answer["fits"], answer["warnings"]), (True, []))
        self.assertFalse(self.json(f"{line} --kv-dtype bf16")["fits"])

    def test_a_tiny_model_with_quadratic_scores_has_a_longest_context(self):
        sizes = {"hidden": 64, "heads": 4, "kv_heads": 2, "head_dim": 16, "intermediate": 96}
        line = "run --layer --model llama-3-8b --hw a100 --stack torch --attention standard --batch 3 "
        line += " ".join(f"--set model.{key}={size}" for key, size in sizes.items())
        longest = self.json(f"{line} --seq 8")["max_context"]
        self.assertEqual(
            [self.json(f"{line} --seq {longest + more}")["fits"] for more in (0, 1)], [True, False]
        )


class Kernels(ProgramTest):
    def time(self, line):
        return self.json(line)["time_us"]

    def test_a_few_queries_cost_little_more_than_one(self):
        latent = "run --model deepseek-v3 --hw h200 --layer --batch 32 --context 4096"
        grouped = "run --model llama-3.1-8b --hw b200 --context 65536 --logits all"
        for line, most in ((latent, 1.9), (grouped, 1.15)):
            times = [self.time(f"{line} --seq {seq}") for seq in (1, 2, 3, 4, 5, 6, 8)]
            for fewer, more in itertools.pairwise(times):
                self.assertLess(more, most * fewer, (line, times))

    def test_a_tile_is_found_wherever_one_fits(self):
        self.assertGreater(
            self.time("kernel attention q_len=8192 kv_len=8192 heads=32 kv_heads=4 head_dim=512 --hw b200"), 0
        )
        for device in ("a100", "h100", "b200"):
            stock = self.time(f"run --model llama-3-8b --layer --hw {device}")
            for size in (240, 192, 128):
                fewer = self.time(
                    f"run --model llama-3-8b --layer --hw {device} --set registers.capacity={size}KiB"
                )
                self.assertTrue(0.95 * stock < fewer < 2 * stock, (device, size, fewer / stock))

    def test_a_larger_sram_is_slower_and_dearer(self):
        line = "run --model llama-3-8b --hw h100 --seq 4096"
        stock, large = self.json(line), self.json(f"{line} --set l2.capacity=x16")
        self.assertGreater(large["time_us"], 1.05 * stock["time_us"])
        self.assertGreater(large["energy_j"], stock["energy_j"])

    def test_a_generation_from_requests_decodes_after_its_prefill(self):
        self.write("requests.csv", "seq\n300\n300\n")
        line = "run --model gpt2 --hw h100 --phase generate --out-len 20"
        self.assert_close(
            self.time(f"{line} --requests requests.csv"), self.time(f"{line} --batch 2 --seq 300"), 1e-4
        )

    def test_a_current_vllm_has_no_host_cost_in_a_step(self):
        # Measured at 12.0 ms with vLLM 0.30, in tgarg01/silybench-data.
        line = "run --model qwen3-8b --hw h100 --stack vllm --phase decode --seq 640 --batch 128"
        self.assert_close(self.time(line), 12000, 0.2)


class Searches(ProgramTest):
    def test_unlike_work_is_compared_by_the_token(self):
        line = (
            "sweep --model llama-3-8b --hw h100 --phase decode --vary batch=1,8,64,256 --out a.csv --resume"
        )
        for flags, batches in (
            ("", [1, 8, 64, 256]),
            ("--objectives time_us,energy_j", [1]),
            ("--objectives tokens_per_s", [256]),
        ):
            self.assertEqual([int(row["batch"]) for row in self.json(f"{line} {flags}")["front"]], batches)
        self.assert_refused(f"{line} --objectives time", "time_us")

    def test_a_replay_says_what_differs_from_the_saved_run(self):
        changed = "--hw h100 --set hbm.bandwidth=x2"
        self.call(f"run --model gpt2 {changed} --save-workload w.json")
        self.assertEqual(self.json(f"run --workload w.json {changed}")["warnings"], [])
        [warning] = self.json("run --workload w.json --hw a100")["warnings"]
        self.assert_says(warning, "saved on h100-sxm", "is on a100-sxm-80gb", "lacks hbm.bandwidth")


class ManyDevices(ProgramTest):
    def setUp(self):
        super().setUp()
        if not self.program.with_name("tilesim-network").exists():
            self.skipTest("the network worker is not built")

    def test_a_pipeline_is_no_slower_than_with_one_micro_batch_and_its_bubble_is_no_network(self):
        for phase in ("decode", "prefill"):
            line = f"run --model llama-3-70b --hw h100 --pp 8 --batch 8 --phase {phase}"
            answer = self.json(line)
            for count in (1, 8):
                self.assertLessEqual(
                    answer["time_us"], self.json(f"{line} --micro-batches {count}")["time_us"]
                )
            network = sum(op["time_us"] for op in answer["ops"] if op["component"] == "network")
            self.assertLess(network, 0.02 * answer["time_us"])
            self.assertEqual(answer["ops"][-1]["component"], "bubble")

    def test_layouts_are_limited_as_they_are_ranked(self):
        line = "layouts --model llama-3.1-70b --hw h100 --devices 8 --dtype fp8 --kv-dtype fp8 --phase decode"
        best = self.json(f"{line} --seq 2048 --max-time 30ms --tp 4 --pp 2")["layouts"][0]
        self.assertTrue(26e3 < best["tpot_us"] <= 30e3)
        self.assert_close(best["steady_tokens_per_s"], best["batch"] / best["tpot_us"] * 1e6)

    def test_shards_that_cut_scale_blocks_are_not_feasible(self):
        line = (
            "--model qwen3-235b-a22b --hw h100 --dtype fp8 --weight-dtype fp8_block --phase decode --batch 8"
        )
        self.assert_says(self.json(f"run {line} --tp 8")["warnings"][0], "192", "128", "refuse")
        self.assertEqual(self.json(f"run {line} --tp 8 --ep 2")["warnings"], [])
        layouts = self.json(f"layouts {line} --devices 8 --tp 8")["layouts"]
        self.assertEqual({row["ep"] for row in layouts if not row["feasible"]}, {1})

    def test_a_systems_keys_can_be_set_and_are_columns(self):
        line = "kernel all_reduce devices=16 bytes=1000000000 --hw h100"
        slow = self.json(f"{line} --set 'network.bandwidth=100 Gb/s'")["time_us"]
        self.assertGreater(slow, 1.3 * self.json(line)["time_us"])
        self.write(
            "a.csv",
            "hardware,system,op,devices,bytes,network.bandwidth\n"
            "h100,dgx-h100,all_reduce,16,1000000000,12.5 GB/s\n",
        )
        self.assert_close(float(rows_of(self.call("predict a.csv").stdout)[0]["predicted_us"]), slow, 1e-8)


if __name__ == "__main__":
    unittest.main()
