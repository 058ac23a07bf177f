"""Recurrent, sparse, multimodal and draft models, against closed forms."""

import json
import unittest
from pathlib import Path

from program import ProgramTest

# Each count is that of the model that transformers 5.27 builds from the config.
SMALL = json.loads(Path(__file__).with_name("small_configs.json").read_text())
LLAMA = {"model_type": "llama", "num_hidden_layers": 4, "hidden_size": 256, "num_attention_heads": 4}
LLAMA |= {"intermediate_size": 512, "vocab_size": 1024}
PRESETS = "qwen3.5-27b nemotron-3-super granite-4.0-h-small kimi-linear-48b-a3b glm-5 gemma-4-e4b gemma-4-31b"
PRESETS += " llama-4-scout llama-3.1-8b-eagle3 deepseek-v3.2:mtp"


def ops_of(answer, name):
    return [op for op in answer["ops"] if op["name"] == name]


def kernels_of(op):
    return [kernel["name"] for kernel in op["kernels"]]


class ModelTest(ProgramTest):
    def run_of(self, model, flags=""):
        return self.json(f"run --model {model} --hw h100 {flags}")

    def config(self, **keys):
        self.write("config.json", json.dumps(keys))
        return "config.json"

    def need_network(self):
        if not self.program.with_name("tilesim-network").exists():
            self.skipTest("the network worker is not built")


class Families(ModelTest):
    def test_small_configs_have_the_parameters_that_transformers_gives(self):
        for case in SMALL:
            with self.subTest(case["config"]["model_type"]):
                # A router's bias is a buffer there, and Gemma's scale for each expert is left out here.
                shown = self.json(f"model show {self.config(**case['config'])}")
                self.assertAlmostEqual(shown["parameters"], case["parameters"], delta=100)

    def test_each_is_written_out_saved_and_replayed(self):
        self.write("mixed.csv", "seq,context\n300,0\n33,4000\n1,5000\n1,70\n")
        for index, case in enumerate(SMALL):
            with self.subTest(case["config"]["model_type"]):
                config = self.config(**case["config"])
                self.write("model.toml", self.call(f"model show {config} --format toml").stdout)
                first = self.run_of(config, f"--requests mixed.csv --save-workload {index}.json")
                self.assertEqual(
                    self.run_of("model.toml", "--requests mixed.csv")["time_us"], first["time_us"]
                )
                again = self.json(f"run --workload {index}.json --hw h100")
                self.assert_close(again["time_us"], first["time_us"])

    def test_sharded_mixed_batches_are_replayed(self):
        self.need_network()
        self.write("mixed.csv", "seq,context\n300,0\n33,4000\n1,5000\n")
        for index, model in enumerate(PRESETS.split()):
            with self.subTest(model):
                first = self.run_of(model, f"--tp 4 --requests mixed.csv --save-workload {index}.json")
                again = self.json(f"run --workload {index}.json --hw h100")
                self.assert_close(again["time_us"], first["time_us"])

    def test_they_run_on_every_kind_of_chip_within_its_peaks(self):
        for chip in ("t4", "l40s", "b200", "mi300x", "tpu-v5e"):
            bandwidth = self.json(f"hw show {chip}")["hbm_bytes_per_s"]
            for model in PRESETS.split():
                for step in ("--seq 5000", "--phase decode --batch 4 --seq 1000000"):
                    with self.subTest(f"{model} {chip} {step}"):
                        answer = self.json(f"run --model {model} --hw {chip} {step}")
                        self.assertGreater(
                            answer["time_us"], 1e6 * answer["traffic_bytes"]["hbm"] / bandwidth
                        )

    def test_a_key_that_would_change_the_answer_is_refused(self):
        for key, value, words in (
            ("compress_ratios", [4, 128], "compressed sparse attention"),
            ("hc_mult", 4, "residual streams"),
            ("global_head_dim", 512, "their own shape"),
            ("v_head_dim", 32, "narrower or wider"),
            ("index_topk", 64, "sparse attention"),
            ("architectures", ["MedusaModel"], "drafter"),
        ):
            self.assert_refused(f"model show {self.config(**LLAMA, **{key: value})}", key, words)


class Recurrent(ModelTest):
    def test_the_state_is_held_and_moved_whatever_the_context(self):
        heads, width, layers, channels = 48, 128, 48, 2 * 16 * 128 + 48 * 128
        state = heads * width * width * 4
        shown = self.json("model show qwen3.5-27b")
        self.assertEqual(shown["state_bytes_per_sequence"], layers * (state + 3 * channels * 2))
        short, long = (
            self.run_of("qwen3.5-27b", f"--phase decode --batch 64 --seq {seq}") for seq in (100, 10**5)
        )
        self.assertEqual(
            long["memory_bytes"]["kv_cache"],
            64 * (10**5 * shown["kv_bytes_per_token"] + shown["state_bytes_per_sequence"]),
        )
        for answer in (short, long):
            (rule,) = ops_of(answer, "delta_rule")
            self.assert_close(rule["traffic_bytes"]["hbm"], 2 * 64 * layers * state, 0.1)
        halved = self.json("model show qwen3.5-27b --set model.state_dtype=bf16")
        self.assertEqual(
            shown["state_bytes_per_sequence"] - halved["state_bytes_per_sequence"], layers * state / 2
        )

    def test_the_walk_over_chunks_is_serial(self):
        def time(batch, seq):
            return self.json(f"kernel delta_rule batch={batch} seq={seq} heads=4 key_heads=4 --hw h100")[
                "time_us"
            ]

        self.assert_close(time(1, 65536), 2 * time(1, 32768), 0.03)
        self.assert_close(time(8, 32768), time(1, 32768), 0.1)

    def test_one_long_prompt_among_short_ones_is_not_averaged_away(self):
        self.write("mixed.csv", "seq\n32768\n" + "64\n" * 7)
        alone, mixed = (
            ops_of(self.run_of("qwen3.5-27b", flags), "delta_rule")[0]
            for flags in ("--seq 32768", "--requests mixed.csv")
        )
        self.assert_close(mixed["time_us"], alone["time_us"], 0.1)

    def test_a_model_takes_the_kernels_that_its_engine_has(self):
        fused, chain = (
            ops_of(self.run_of("qwen3.5-27b", f"--stack {stack}"), "delta_rule")[0]
            for stack in ("vllm", "sglang")
        )
        self.assertEqual(kernels_of(fused), ["delta_fused"])
        self.assertEqual(len(chain["kernels"]), 8)
        self.assertEqual(fused["flops"], 48 * 6 * 1024 * 48 * 128 * 128)
        self.assertEqual(chain["flops"], fused["flops"])

    def test_a_chain_for_mamba_says_that_nothing_measured_it(self):
        self.assertIn(
            "the kernels of mamba_scan",
            self.run_of("granite-4.0-h-small", "--seq 8192")["basis"]["unmeasured"],
        )

    def test_heads_are_divided_and_a_single_group_is_copied(self):
        self.need_network()
        layer = "--layer --phase decode --batch 3"
        held = self.run_of("granite-4.0-h-small", f"{layer} --tp 4")["memory_bytes"]["kv_cache"]
        self.assertEqual(held, 3 * (32 * 64 * 128 * 4 + 3 * (32 * 64 + 2 * 128) * 2))
        self.assert_refused(
            "run --model qwen3.5-27b --hw h100 --tp 12", "linear-attention key heads", "1, 2, 4, 8"
        )


class Attention(ModelTest):
    def test_sparse_attention_scores_every_key_and_attends_to_the_best(self):
        keys = 100_000
        (core,) = ops_of(self.run_of("deepseek-v3.2", f"--layer --phase decode --seq {keys}"), "attention")
        self.assertEqual(core["flops"], 2 * keys * 64 * 128 + 2 * 2048 * 128 * (576 + 512))
        (core,) = ops_of(self.run_of("deepseek-v3.2", f"--layer --seq 512 --context {keys}"), "attention")
        self.assertEqual(kernels_of(core), ["index", "top_k", "sparse_mla"])
        held = self.run_of("deepseek-v3.2", f"--phase decode --seq {keys}")["memory_bytes"]["kv_cache"]
        self.assertEqual(held, 61 * keys * (576 * 2 + 128))

    def test_a_layer_may_keep_an_earlier_choice(self):
        answer = self.run_of("glm-5", "--phase decode --seq 50000 --set model.indexer.pattern=1,0,0")
        (core,) = ops_of(answer, "attention")
        self.assertEqual(core["flops"], 26 * 2 * 50000 * 32 * 128 + 78 * 2 * 2048 * 64 * (576 + 512))
        self.assertEqual(ops_of(answer, "index_write")[0]["count"], 26)
        self.assertIn("attention over gathered keys", answer["basis"]["unmeasured"])

    def test_a_union_adds_its_window_and_sinks(self):
        line = "kernel attention q_len=1 kv_len=8192 heads=1 head_dim=64 --hw h100 --pattern"
        self.assertEqual(self.json(f"{line} top_k:256:heads=0+sinks:4+window:100")["flops"], 4 * 64 * 360)
        flops = self.json(f"{line} sinks:64+window:128+block_sparse:density=0.25")["flops"]
        self.assertEqual(flops, 4 * 64 * (192 + 8000 / 4))
        self.assert_refused(f"{line} top_k:256+strided:4", "can be joined")

    def test_a_chunked_layer_sees_its_own_chunk(self):
        def pairs(flags):
            (core,) = ops_of(self.run_of("llama-4-scout", f"--layer {flags}"), "window_attention")
            return core["flops"] / (4 * 40 * 128)

        self.assertEqual(pairs("--phase decode --seq 8200"), 8)
        self.assertEqual(
            pairs("--seq 20000 --context 100"), sum(place % 8192 + 1 for place in range(100, 20100))
        )

    def test_layers_that_share_a_cache_read_it_and_hold_none(self):
        answer = self.run_of("gemma-4-e4b", "--phase decode --seq 10000")
        self.assertEqual(answer["memory_bytes"]["kv_cache"], 2 * 2 * 2 * (20 * 512 * 256 + 4 * 10000 * 512))
        self.assertEqual(sum(op["flops"] for op in ops_of(answer, "attention")), 7 * 4 * 8 * 512 * 10000)
        self.assert_refused("run --model gemma-4-e4b --hw h100 --pp 2", "share caches")


class Heads(ModelTest):
    def test_a_class_says_what_stands_on_the_last_layer(self):
        def parameters(name, **keys):
            return self.json(f"model show {self.config(**LLAMA, architectures=[name], **keys)}")["parameters"]

        headless = parameters("LlamaModel")
        self.assert_refused("run --model config.json --hw h100 --phase decode", "no head")
        self.assertEqual(parameters("LlamaForCausalLM"), headless + 1024 * 256)
        self.assertEqual(
            parameters("LlamaForSequenceClassification", id2label={"0": "reward"}), headless + 256
        )

    def test_a_prediction_layer_is_one_more_layer_and_a_projection(self):
        layer = self.run_of("deepseek-v3", "--layer --phase decode")["flops"]
        self.assertEqual(
            self.run_of("deepseek-v3:mtp", "--phase decode")["flops"], layer + 2 * 7168 * (2 * 7168 + 129280)
        )
        self.assert_refused("model show llama-3-8b:mtp", "no multi-token-prediction layer")


class Images(ModelTest):
    def test_the_tower_runs_once_for_each_image_and_its_tokens_join_the_prompt(self):
        seen = self.run_of("gemma-3-4b", "--batch 3 --seq 100 --images 2")
        text = self.run_of("gemma-3-4b", "--batch 3 --seq 612")
        patches, width = 4096, 1152
        layer = 2 * patches * width * (4 * width + 2 * 4304 + 2 * patches)
        image = 27 * layer + 2 * patches * 588 * width + 2 * 256 * width * 2560
        self.assert_close(seen["flops"] - text["flops"], 6 * image)
        tower = self.json("model show gemma-3-4b")["vision_parameters"]
        self.assertEqual(seen["memory_bytes"]["weights"] - text["memory_bytes"]["weights"], 2 * tower)
        self.assertEqual(seen["warnings"], [])
        self.assertIn("--images", text["warnings"][0])

    def test_a_generation_runs_it_before_the_first_token_alone(self):
        answer = self.run_of("qwen3.5-27b", "--phase generate --seq 10 --images 1 --image-size 640")
        self.assertEqual(sum(op["count"] for op in ops_of(answer, "vision_attention")), 27)
        text = self.run_of("qwen3.5-27b", "--phase generate --seq 410")
        self.assert_close(answer["tpot_us"], text["tpot_us"], 1e-6)

    def test_images_that_a_model_cannot_take_are_refused(self):
        self.assert_refused("run --model llama-3-8b --hw h100 --images 1", "no vision tower")
        self.assert_refused("run --model gemma-3-4b --hw h100 --images 1 --image-size 2000", "896")


if __name__ == "__main__":
    unittest.main()
