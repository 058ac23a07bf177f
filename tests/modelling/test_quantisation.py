"""A checkpoint's patterns, matched against the names of its modules."""

import json
import unittest

from program import ProgramTest

LAYERS, HIDDEN, INNER, VOCAB = 4, 256, 512, 1024
LLAMA = {"model_type": "llama", "num_hidden_layers": LAYERS, "hidden_size": HIDDEN, "num_attention_heads": 4}
LLAMA |= {"intermediate_size": INNER, "vocab_size": VOCAB}
SQUARE, WIDE, TABLE = HIDDEN * HIDDEN, HIDDEN * INNER, HIDDEN * VOCAB
LINEAR = LAYERS * (4 * SQUARE + 3 * WIDE)
NORMS = (2 * LAYERS + 1) * HIDDEN
PLAIN = 2 * (LINEAR + 2 * TABLE + NORMS)


class Quantisation(ProgramTest):
    def answer(self, scheme, config=LLAMA):
        self.write("config.json", json.dumps(config | {"quantization_config": scheme}))
        answer = self.json("run --model config.json --hw b200")
        self.write("model.toml", self.call("model show config.json --format toml").stdout)
        self.assertEqual(self.json("run --model model.toml --hw b200")["ops"], answer["ops"])
        return answer

    def saved(self, scheme):
        return PLAIN - self.answer(scheme)["memory_bytes"]["weights"]

    def test_an_exclusion_covers_just_what_it_names(self):
        for pattern, left in (
            ("gate", 0),
            ("re:.*mlp.gate[.].*", 0),
            ("visual.blocks.0.mlp", 0),
            ("model.layers.1", LINEAR / LAYERS),
            ("model.layers.0.mlp.down_proj", WIDE),
            ("model.layers.*.self_attn", LAYERS * 4 * SQUARE),
            ("*k_proj", LAYERS * SQUARE),
            (r"re:model\.layers\.[0-2]{1,2}\.mlp\.(up|down)_proj$", 6 * WIDE),
        ):
            with self.subTest(pattern):
                self.assertEqual(
                    self.saved({"quant_method": "fp8", "ignored_layers": [pattern]}), LINEAR - left
                )

    def test_projections_of_two_formats_are_not_merged(self):
        names = {op["name"] for op in self.answer({"quant_method": "fp8", "ignore": ["k_proj"]})["ops"]}
        self.assertTrue({"q_proj", "k_proj", "v_proj", "gate_up_proj"} <= names)

    def test_groups_give_formats_to_their_targets(self):
        groups = {
            "a": {"targets": ["re:.*self_attn.*"], "weights": {"type": "float", "num_bits": 8}},
            "b": {
                "targets": ["re:.*down_proj"],
                "weights": {"type": "float", "num_bits": 4, "group_size": 16},
            },
        }
        saved = self.saved({"quant_method": "compressed-tensors", "config_groups": groups})
        self.assertEqual(saved, LAYERS * (4 * SQUARE + WIDE * (2 - 4.5 / 8)))

    def test_model_optimizer_lists_its_layers(self):
        layers = {"model.layers.2.mlp.up_proj": {"quant_algo": "NVFP4"}, "lm_head": {"quant_algo": "FP8"}}
        saved = self.saved({"quant_algo": "MIXED_PRECISION", "quantized_layers": layers})
        self.assertEqual(saved, WIDE * (2 - 4.5 / 8) + TABLE)

    def test_gptq_leaves_some_and_widens_others(self):
        dynamic = {"+:.*": {"bits": 8}, "-:.*attn.*": {}}
        saved = self.saved({"quant_method": "gptq", "bits": 4, "group_size": 128, "dynamic": dynamic})
        self.assertEqual(saved, LAYERS * 3 * WIDE * (1 - 3 / 128))

    def test_mlx_converts_the_tables_too(self):
        saved = self.saved({"bits": 4, "group_size": 64, "lm_head": False, "model.embed_tokens": {"bits": 8}})
        self.assertEqual(saved, LINEAR * (2 - 4.5 / 8) + TABLE * (2 - 8.5 / 8))

    def test_bitsandbytes(self):
        scheme = {"quant_method": "bitsandbytes", "load_in_4bit": True}
        self.assertEqual(self.saved(scheme), LINEAR * (2 - 4.5 / 8))
        self.assertEqual(self.saved(scheme | {"bnb_4bit_use_double_quant": True}), LINEAR * (2 - 4.125 / 8))

    def test_experts_of_two_formats_bring_a_note(self):
        mixtral = LLAMA | {
            "model_type": "mixtral",
            "num_local_experts": 4,
            "num_experts_per_tok": 2,
            "num_key_value_heads": 4,
        }
        answer = self.answer({"quant_method": "fp8", "ignore": ["block_sparse_moe.experts.3.w2"]}, mixtral)
        self.assertIn("experts_down matrices of a layer differ", answer["warnings"][0])

    def test_a_rule_is_a_key_of_the_model(self):
        line = "run --model deepseek-v3 --hw b200"
        whole, changed = (
            self.json(line + more)["memory_bytes"]["weights"]
            for more in ("", " --set model.quantization.matrices=down@1-2=none")
        )
        self.assert_close(changed - whole, 2 * 7168 * 18432, 1e-3)
        self.assert_refused(f"{line} --set model.quantization.matrices=dwon=none", "did you mean 'down'")

    def test_a_pattern_that_cannot_be_read_is_refused(self):
        self.write(
            "config.json",
            json.dumps(LLAMA | {"quantization_config": {"quant_method": "fp8", "ignore": ["re:(mlp"]}}),
        )
        self.assert_refused("model show config.json", "ignore", "re:(mlp")


if __name__ == "__main__":
    unittest.main()
