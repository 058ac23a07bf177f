"""Runs on several devices, as a user asks for them."""

import unittest

from program import ProgramTest


class ManyDevices(ProgramTest):
    def test_json_describes_the_layout_and_the_pipeline(self):
        result = self.json("run --model llama-3-70b --hw h100 --tp 4 --pp 3 --dp 2 --batch 12")
        self.assertEqual(result["devices"], 24)
        self.assertEqual(result["inputs"]["micro_batches"], 3)
        self.assertEqual([stage["layers"] for stage in result["stages"]], [27, 27, 26])
        self.assertGreater(result["steady_tokens_per_s"], 1.5 * result["tokens_per_s"])
        self.assertGreater(result["traffic_bytes"]["link"], 0)
        self.assertGreater(result["energy_per_token_j"] * 12 * 1024, 20 * result["energy_j"])
        kinds = {op["name"]: op["kind"] for op in result["ops"]}
        self.assertEqual(kinds["attention_all_reduce"], "all_reduce")
        self.assertEqual(kinds["stage_send"], "send")

    def test_table_names_the_devices(self):
        text = self.call("run --model llama-3-70b --hw h100 --tp 8 --pp 2 --batch 4").stdout
        self.assert_says(text, "16 x h100-sxm (tp 8, pp 2)", "ffn_all_reduce", "pipeline_bubble", "kept full")

    def test_a_slower_link_slows_only_the_collectives(self):
        line = "run --model llama-3-70b --hw h100 --tp 8 --seq 8192 --set power.limit=5000W"
        before, after = (
            {op["name"]: op["time_us"] for op in self.json(line + more)["ops"]}
            for more in ("", " --set link.bandwidth=x0.5")
        )
        self.assertGreater(after["ffn_all_reduce"], 1.7 * before["ffn_all_reduce"])
        self.assertAlmostEqual(after["down_proj"], before["down_proj"], delta=0.01)

    def test_refusals_give_the_values_that_would_work(self):
        qwen = "run --model qwen3-30b-a3b --hw h100"
        self.assert_refused(f"{qwen} --tp 3", "32 heads", "1, 2, 4, 8, 16, 32")
        self.assert_refused(f"{qwen} --dp 129 --ep 129", "128 experts", "1, 3, 43")
        self.assert_refused(f"{qwen} --tp 4 --ep 8", "4 devices", "1, 2, 4")
        self.assert_refused(f"{qwen} --pp 49", "1 to 48")
        self.assert_refused(f"{qwen} --pp 2 --batch 3 --micro-batches 4", "1 to 3")
        self.assert_refused(f"{qwen} --pp 2 --layer", "one layer")
        self.assert_refused("run --model qwen2.5-14b --hw h100 --tp 5", "8 KV heads", "1, 2, 4, 8, 40")
        self.assert_refused("run --model llama-3-8b --hw h100 --tp 2 --ep 2", "no experts")

    def test_a_shown_system_reads_back_and_can_be_limited(self):
        self.assert_says(self.call("system list").stdout, "nvl72", "torus")
        self.write("same.toml", self.call("system show dgx-h100").stdout)
        line = "run --model llama-3-70b --hw h100 --tp 16"
        self.assertEqual(self.json(f"{line} --system same.toml")["time_us"], self.json(line)["time_us"])
        self.write("one.toml", 'format_version = 1\nbase = "dgx-h100"\nnodes = 1\n')
        self.assert_refused(f"{line} --system one.toml", "16", "8")

    def test_idle_replicas_are_pointed_out(self):
        self.assert_says(self.call("run --model llama-3-8b --hw h100 --dp 4").stderr, "without a sequence")


if __name__ == "__main__":
    unittest.main()
