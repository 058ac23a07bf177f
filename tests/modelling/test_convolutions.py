"""LFM2, whose layers mostly have a short convolution in place of attention."""

import json
import unittest

from program import ROOT, ProgramTest

MODEL = "--model lfm2-8b-a1b --hw h100"
HIDDEN, CONV_LAYERS, TAPS = 2048, 18, 3
PUBLISHED = ROOT.parent / "shared/models/recent/LFM2-8B-A1B"
DENSE = {"model_type": "lfm2", "num_hidden_layers": 16, "hidden_size": 2048, "num_attention_heads": 32}
DENSE |= {
    "vocab_size": 65536,
    "block_ff_dim": 12288,
    "full_attn_idxs": [2, 5, 8, 10, 12, 14],
    "conv_L_cache": 3,
}


def op_of(answer, name):
    return next(op for op in answer["ops"] if op["name"] == name)


class Lfm2(ProgramTest):
    def test_its_sizes_are_the_closed_forms(self):
        shown = self.json("model show lfm2-8b-a1b")
        self.assertEqual(
            shown["parameters_by_part"]["convolutions"], CONV_LAYERS * (4 * HIDDEN + TAPS) * HIDDEN
        )
        self.assertEqual(shown["kv_bytes_per_token"], 6 * 2 * 8 * 64 * 2)
        self.assertEqual(shown["state_bytes_per_sequence"], CONV_LAYERS * (TAPS - 1) * HIDDEN * 2)
        held = self.json(f"run {MODEL} --phase decode --batch 5 --seq 700")["memory_bytes"]["kv_cache"]
        self.assertEqual(held, 5 * (700 * shown["kv_bytes_per_token"] + shown["state_bytes_per_sequence"]))
        self.assertEqual(self.json("model show llama-3-8b")["state_bytes_per_sequence"], 0)

    @unittest.skipUnless(PUBLISHED.exists(), "needs the published config")
    def test_the_published_config_gives_the_preset(self):
        published, preset = (self.json(f"model show {model}") for model in (PUBLISHED, "lfm2-8b-a1b"))
        for shape in (published["shape"], preset["shape"]):
            shape |= {"name": "", "mixers": (2 * shape["mixers"])[:24]}
        self.assertEqual(published["shape"], preset["shape"])
        self.assert_close(published["parameters"], 8_339_929_856, 1e-6)

    def test_a_dense_config_has_its_published_parameters(self):
        self.write("config.json", json.dumps(DENSE))
        self.assertEqual(self.json("model show config.json")["parameters"], 1_170_340_608)
        self.write("config.json", json.dumps(DENSE | {"conv_bias": True}))
        self.assertEqual(self.json("model show config.json")["parameters"], 1_170_340_608 + 10 * 5 * HIDDEN)

    def test_another_family_may_not_borrow_its_layers(self):
        self.write("config.json", json.dumps(DENSE | {"model_type": "llama", "layer_types": ["conv"] * 16}))
        self.assert_refused("model show config.json", "conv layers are not modelled")
        self.assert_refused(f"run {MODEL} --set model.mixers=conv,atention", "did you mean 'attention'")

    def test_a_convolution_costs_the_same_at_any_context(self):
        short, long = (
            self.json(f"run {MODEL} --phase decode --batch 64 --seq {seq}") for seq in (128, 65536)
        )
        conv = op_of(long, "conv")
        self.assertEqual((conv["kind"], conv["count"]), ("conv1d", CONV_LAYERS))
        self.assert_close(conv["time_us"], op_of(short, "conv")["time_us"], 0.05)
        self.assertGreater(op_of(long, "attention")["time_us"], 20 * op_of(short, "attention")["time_us"])

    def test_a_mixed_batch_is_saved_and_replayed(self):
        self.write("requests.csv", "seq,context\n100,0\n33,70\n1,500\n")
        first = self.json(f"run {MODEL} --requests requests.csv --save-workload w.json")
        self.assertEqual(
            {op["name"] for op in first["ops"] if op["kind"] == "conv1d"}, {"conv", "conv_update"}
        )
        self.assertEqual(self.json("run --workload w.json --hw h100")["time_us"], first["time_us"])

    def test_its_channels_are_sharded(self):
        if not self.program.with_name("tilesim-network").exists():
            self.skipTest("the network worker is not built")
        whole, shard = (self.json(f"run {MODEL} --tp {tp}") for tp in (1, 4))
        self.assertEqual(4 * shard["memory_bytes"]["kv_cache"], whole["memory_bytes"]["kv_cache"])
        self.assertEqual(
            4 * op_of(shard, "conv")["compulsory_bytes"], op_of(whole, "conv")["compulsory_bytes"]
        )
        self.assertEqual(4 * op_of(shard, "conv_out_proj")["flops"], op_of(whole, "conv_out_proj")["flops"])
        self.assertEqual(op_of(shard, "attention_all_reduce")["count"], 24)


if __name__ == "__main__":
    unittest.main()
