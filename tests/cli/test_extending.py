"""The worked examples of docs/how-to/extending.md: an operator, a device and two model families."""

import json
import unittest

from program import ProgramTest, rows_of

BATCH, SEQ, CHANNELS, TAPS = 4, 2048, 8192, 4
CONV = f"kernel conv1d batch={BATCH} seq={SEQ} channels={CHANNELS}"
LAYER = {
    "format_version": 1,
    "tensors": [
        {"name": "x", "shape": [2, 100, 512]},
        {"name": "w", "shape": [3, 512], "role": "weights"},
        {"name": "s", "shape": [2, 2, 512], "role": "kv_cache"},
        {"name": "y", "shape": [2, 100, 512]},
    ],
    "ops": [
        {"op": "conv1d", "batch": 2, "seq": 100, "channels": 512, "taps": 3}
        | {"reads": ["x", "w", "s"], "writes": ["y", "s"]}
    ],
}


class Conv1d(ProgramTest):
    def test_work_and_traffic_are_the_closed_forms(self):
        result = self.json(f"{CONV} --hw h100")
        tokens, weights, state = (2 * CHANNELS * rows for rows in (BATCH * SEQ, TAPS, BATCH * (TAPS - 1)))
        self.assertEqual(result["flops"], 0)
        self.assert_close(result["vector_flops"], BATCH * SEQ * CHANNELS * (TAPS + 2))
        self.assertEqual(
            result["memory_bytes"],
            {"weights": weights, "kv_cache": state, "activations": 2 * tokens, "reserve": 2**31},
        )
        self.assert_close(result["read_bytes"]["hbm"], tokens + weights + state)
        # A block takes 8 tokens of 256 channels, and asks again for its weights and the tokens before them.
        runs = SEQ // 8
        self.assertEqual(result["ops"][0]["kernels"][0]["blocks"], BATCH * runs * CHANNELS // 256)
        self.assert_close(result["read_bytes"]["l2"], tokens + (BATCH * weights + state) * runs)
        self.assert_close(result["write_bytes"]["l2"], tokens + state)

    def test_a_long_one_streams_at_most_of_the_bandwidth_on_every_device(self):
        for device in self.json("hw list")["devices"]:
            with self.subTest(device["name"]):
                result = self.json(f"{CONV} --hw {device['name']} --stack ideal")
                bandwidth = self.json(f"hw show {device['name']}")["hbm_bytes_per_s"]
                least = result["traffic_bytes"]["hbm"] / bandwidth * 1e6
                self.assertGreaterEqual(result["traffic_bytes"]["hbm"], 0.99 * result["compulsory_bytes"])
                self.assertGreater(result["time_us"], least)
                self.assertLess(result["time_us"], 3 * max(least, result["waits_us"].get("l2", 0)))

    def test_many_taps_on_a_slow_vector_unit_are_bound_by_it(self):
        slow = "taps=32 --hw h100 --stack ideal --set vector.rate=16FLOP/clk"
        result = self.json(f"{CONV} {slow}")
        least = 2 * BATCH * SEQ * CHANNELS * 34 / (132 * 16 * result["clock_mhz"])
        self.assertEqual(result["bound"], "vector")
        self.assertGreater(result["time_us"], least)
        self.assertLess(result["time_us"], 2 * least)

    def test_the_levels_of_detail_agree(self):
        for device in ("h100", "mi300x", "tpu-v5e"):
            folded, blocks, steps = (
                self.json(f"{CONV} --hw {device} --detail {detail}")["time_us"]
                for detail in ("folded", "blocks", "steps")
            )
            self.assert_close(folded, blocks, 0.03)
            self.assert_close(blocks, steps, 0.1)

    def test_it_is_saved_replayed_predicted_and_swept(self):
        time = self.json(f"{CONV} --hw h100 --save-workload w.json --save-kernels k.json")["time_us"]
        for name in ("w.json", "k.json"):
            self.assertEqual(self.json(f"run --workload {name} --hw h100")["time_us"], time)
        self.write("rows.csv", f"hardware,op,batch,seq,channels\nh100,conv1d,{BATCH},{SEQ},{CHANNELS}\n")
        self.assert_close(float(rows_of(self.call("predict rows.csv").stdout)[0]["predicted_us"]), time, 1e-4)
        self.call(
            f"sweep conv1d batch={BATCH} seq={SEQ} channels={CHANNELS} --hw h100 --vary taps=4,8 --out s.csv"
        )
        four, eight = (float(row["time_us"]) for row in rows_of((self.folder / "s.csv").read_text()))
        self.assert_close(four, time, 1e-4)
        self.assert_close(eight, self.json(f"{CONV} taps=8 --hw h100")["time_us"], 1e-4)
        self.assertNotEqual(eight, four)

    def test_it_is_explained_and_drawn(self):
        outputs = "--explain --report r.html --trace t.json --graph g.dot"
        self.assertIn("conv1d", self.call(f"kernel conv1d seq=100 channels=512 --hw h100 {outputs}").stdout)
        for name in ("r.html", "t.json", "g.dot"):
            self.assertIn("conv1d", (self.folder / name).read_text())

    def test_bad_keys_are_refused(self):
        self.assert_refused("kernel conv1d seq=8 --hw h100", "needs 'channels'")
        self.assert_refused(f"{CONV} taps=1 --hw h100", "taps")
        self.assert_refused(f"{CONV} rows=1 --hw h100", "rows")
        self.assert_refused(f"{CONV} --hw h100 --map conv1d.tile_m=64", "no mapping")
        self.assert_refused(f"{CONV} dtype=bf16 --hw v100-pcie", "bf16")

    def test_a_file_must_agree_with_its_tensors(self):
        self.write("w.json", json.dumps(LAYER))
        self.assertEqual(self.json("run --workload w.json --hw h100")["ops"][0]["kind"], "conv1d")
        for change, words in (
            ({"taps": 4}, ("ops[0]", "its weights is 2048", "'w'")),
            ({"reads": ["x", "w"]}, ("must read input, weights, state",)),
            ({"writes": ["y"]}, ("must write output, state",)),
            ({"tap": 3}, ("'tap'", "'taps'")),
        ):
            self.write("w.json", json.dumps(LAYER | {"ops": [LAYER["ops"][0] | change]}))
            self.assert_refused("run --workload w.json --hw h100", *words)


class Presets(ProgramTest):
    def parameters(self, **config):
        self.write("config.json", json.dumps(config))
        return self.json("model show config.json")["parameters"]

    def test_the_mi325x_has_its_datasheets_figures(self):
        device = self.json("hw show mi325x")
        self.assert_close(device["peak_flops"]["bf16"], 1307.4e12, 1e-3)
        self.assert_close(device["peak_flops"]["fp8"], 2614.9e12, 1e-3)
        self.assert_close(device["hbm_bytes_per_s"], 6e12)
        result = self.json("kernel gemm m=512 n=512 k=512 --hw mi325x")
        self.assertEqual(result["basis"]["footing"], "inherited")

    # Each count is that of the tensors in the published checkpoint; DistilBERT's is without its head.
    def test_distilbert(self):
        sizes = {"n_layers": 6, "dim": 768, "n_heads": 12, "hidden_dim": 3072, "vocab_size": 30522}
        self.assertEqual(self.parameters(model_type="distilbert", activation="gelu", **sizes), 66_362_880)

    def test_seed_oss(self):
        sizes = {"num_hidden_layers": 64, "hidden_size": 5120, "num_attention_heads": 80}
        sizes |= {"intermediate_size": 27648, "vocab_size": 155136}
        self.assertEqual(self.parameters(model_type="seed_oss", **sizes), 36_151_104_512)
        self.assertEqual(self.json("model show seed-oss-36b")["parameters"], 36_151_104_512)
        biased = self.parameters(model_type="seed_oss", attention_out_bias=True, **sizes)
        self.assertEqual(biased, 36_151_104_512 + 64 * 5120)


if __name__ == "__main__":
    unittest.main()
