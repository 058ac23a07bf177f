"""Stacks by release, the kernels that libraries fall back on, and the ideal stack."""

import unittest

from program import ProgramTest


class Stacks(ProgramTest):
    def time(self, line):
        return self.json(line)["time_us"]

    def test_tensorrt_llm_means_its_current_kernels(self):
        # NVIDIA's performance overview.
        line = (
            "run --model llama-3.1-8b --hw h100 --stack trtllm --dtype fp8 --kv-dtype fp8 --phase generate "
            "--batch 256 --seq 1000 --out-len 1000"
        )
        self.assert_close(self.json(line)["tokens_per_s"], 15220, 0.3)
        self.assertLess(self.json(f"{line} --stack-version 0.10")["tokens_per_s"], 7000)

    def test_the_experts_speed_is_not_that_of_a_dense_product(self):
        line = "kernel gemm m=8192 n=8192 k=8192 --hw h100 --dtype fp8 --weight-dtype fp8_block --stack"
        self.assert_close(self.time(f"{line} trtllm"), self.time(f"{line} sglang"), 0.15)

    def test_one_more_sequence_is_no_cliff_in_the_default_stack(self):
        line = (
            "run --model llama-3.1-70b --hw h200 --tp 2 --dtype fp8 --kv-dtype fp8 --phase decode --seq 2048"
        )
        self.assertLess(self.time(f"{line} --batch 257"), 1.15 * self.time(f"{line} --batch 256"))
        self.assertIn(
            "gate_up_proj/gemm is past a cliff",
            self.call(f"{line} --batch 257 --stack sglang --explain").stdout,
        )
        self.assertNotIn("cliff", self.call(f"{line} --batch 256 --stack sglang --explain").stdout)

    def test_rows_that_are_not_aligned_get_an_older_kernel(self):
        # m87-labs/kestrel.
        line = "kernel gemm m=9477 n=1152 --hw h100 --clock-mhz 1200"
        self.assert_close(self.time(f"{line} k=588"), 131, 0.35)
        self.assertLess(self.time(f"{line} k=592"), 45)
        self.assertLess(self.time(f"{line} k=588 --stack ideal"), 45)

    def test_flash_attention_2_on_hopper_has_the_older_instructions_rate(self):
        # Its authors report 335 TFLOP/s for this shape.
        shape = "kernel attention q_len=16384 kv_len=16384 heads=16 head_dim=128 --hw h100"
        for stack in "torch-ops", "probe":
            result = self.json(f"{shape} --stack {stack}")
            self.assert_close(result["flops"] / result["time_us"] / 1e6, 335, 0.25)

    def test_the_ideal_stack_is_no_slower_than_the_default(self):
        for device in "v100", "a100", "l40s", "h100", "b200", "mi300x", "tpu-v5e":
            for work in (
                "llama-3-8b --seq 2048",
                "llama-3-8b --phase decode --batch 32 --seq 4096",
                "qwen3-30b-a3b --phase decode --batch 16",
                "deepseek-v2-lite --phase decode --batch 64 --seq 2048",
            ):
                with self.subTest(device=device, work=work):
                    line = f"run --model {work} --hw {device}"
                    self.assertLess(self.time(f"{line} --stack ideal"), 1.02 * self.time(line))

    def test_the_h20_and_the_h800(self):
        self.assert_close(self.json("hw show h20")["peak_flops"]["bf16"], 148e12, 0.02)
        gemm = "kernel gemm m=4096 n=4096 k=4096 --hw"
        self.assertEqual(self.time(f"{gemm} h800"), self.time(f"{gemm} h100"))
        reduction = "kernel all_reduce devices=8 bytes=1073741824 --hw"
        self.assertGreater(self.time(f"{reduction} h800"), 2 * self.time(f"{reduction} h100"))


if __name__ == "__main__":
    unittest.main()
