"""Attention patterns, against a count of every pair and tile."""

import importlib.util
import json
import random
import subprocess
import sys
import unittest

from program import ROOT, ProgramTest

WIDTH = 64
MILLION = 2**20
LLAMA = "run --model llama-3-8b --hw h100"
DEEPSEEK = "run --model deepseek-v3 --hw h200 --layer"


def attention(q_len, kv_len, rest="", hw="a100"):
    return f"kernel attention q_len={q_len} kv_len={kv_len} heads=1 head_dim={WIDTH} {rest} --hw {hw}"


def lists(block, key_blocks, **more):
    text = json.dumps({"format_version": 1, "block": block, "key_blocks": key_blocks, **more})
    return f"--pattern '{text}'"


def count(sees, q_len, kv_len, tile_m, tile_n, causal=True):
    """The pairs that a mask leaves, and the tiles that hold any."""
    cached = kv_len - q_len
    pairs = [(q, k) for q in range(cached, kv_len) for k in range(q + 1 if causal else kv_len) if sees(q, k)]
    return len(pairs), len({((q - cached) // tile_m, k // tile_n) for q, k in pairs})


def strided(stride, block):
    return lambda q, k: (back := q // block - k // block) < stride or back % stride == 0


def kernels(answer):
    """Microseconds in the attention branch, by the kernel's name."""
    times = {}
    for op in answer["ops"]:
        for kernel in op["kernels"] if op["component"] == "attention" else []:
            times[kernel["name"]] = times.get(kernel["name"], 0) + kernel["time_us"]
    return times


class Masks(ProgramTest):
    def counted(self, pattern, q_len, kv_len, tile_m, tile_n):
        answer = self.json(attention(q_len, kv_len, f"tile_m={tile_m} tile_n={tile_n} split=1 {pattern}"))
        return answer["flops"] / (4 * WIDTH), answer["issued_flops"] / (4 * WIDTH * tile_m * tile_n)

    def assert_counts(self, pattern, sees, *shape, causal=True):
        with self.subTest(pattern=pattern[:60], shape=shape):
            pairs, tiles = count(sees, *shape, causal)
            found = self.counted(pattern, *shape)
            self.assert_close(found[0], pairs)
            self.assert_close(found[1], tiles)

    def assert_same(self, line, other):
        with self.subTest(line[:150]):
            one, two = self.json(line), self.json(other)
            for key in ("time_us", "flops", "traffic_bytes", "memory_bytes"):
                self.assertEqual(one[key], two[key], key)

    def test_pairs_and_tiles_are_those_of_a_count(self):
        draw = random.Random(9)
        for _ in range(15):
            kv_len = draw.randint(300, 900)
            q_len = draw.choice([1, draw.randint(5, kv_len), kv_len])
            shape = q_len, kv_len, draw.choice([16, 64]), draw.choice([16, 32, 64])
            sinks, window = draw.randint(1, 70), draw.randint(1, 200)
            pattern = f"--pattern sinks:{sinks}+window:{window}"
            self.assert_counts(pattern, lambda q, k, s=sinks, w=window: k < s or q - k < w, *shape)
            block = draw.choice([1, 1, 7, 32])
            stride = draw.randint(2, 200 // block)
            self.assert_counts(f"--pattern strided:{stride}:block={block}", strided(stride, block), *shape)
            block, causal = draw.choice([8, 24, 100]), draw.random() < 0.5
            blocks = range(-(-kv_len // block))
            rows = [[j for j in blocks if j == i or draw.random() < 0.1] for i in blocks]
            pattern = lists(block, rows, causal=causal)
            self.assert_counts(
                pattern, lambda q, k, b=block, r=rows: k // b in r[q // b], *shape, causal=causal
            )

    def test_sampling_conserves_the_tiles_of_a_long_sequence(self):
        blocks, stride = MILLION // 64, 37
        tiles = sum(min(row + 1, stride) + row // stride for row in range(blocks))
        found = self.counted(f"--pattern strided:{stride}:block=64", MILLION, MILLION, 64, 64)
        self.assert_close(found[0], (tiles - blocks) * 64 * 64 + blocks * 64 * 65 / 2)
        self.assert_close(found[1], tiles, 0.002)

    def test_block_sparse_is_the_mean_of_random_masks(self):
        draw = random.Random(3)
        for block in (16, 64, 128):
            blocks = range(8192 // block)
            rows = [[j for j in blocks if j == i or draw.random() < 0.1] for i in blocks]
            self.write("mask.json", json.dumps({"format_version": 1, "block": block, "key_blocks": rows}))
            drawn = self.counted("causal=0 --pattern mask.json", 8192, 8192, 64, 64)
            mean = self.counted(
                f"causal=0 --pattern block_sparse:block={block}:density=0.1", 8192, 8192, 64, 64
            )
            self.assert_close(mean[0], 8192 * (block + 0.1 * (8192 - block)))
            self.assert_close(mean[1], drawn[1], 0.1)

    def test_a_fine_mask_saves_flops_but_no_bytes(self):
        dense, fine, coarse = (
            self.json(attention(1, 65536, f"batch=64 --pattern {pattern}"))
            for pattern in ("causal", "strided:16", "strided:16:block=256")
        )
        self.assertLess(fine["flops"], dense["flops"] / 15)
        self.assert_close(fine["traffic_bytes"]["hbm"], dense["traffic_bytes"]["hbm"], 0.02)
        self.assert_close(coarse["traffic_bytes"]["hbm"], dense["traffic_bytes"]["hbm"] * 31 / 256, 0.05)

    def test_built_in_masks_as_patterns(self):
        triangle = [list(range(row + 1)) for row in range(8)]
        for hw, detail in (("h100", "folded"), ("mi300x", "blocks"), ("tpu-v5e", "steps")):
            for q_len in (1, 300, 1000):
                for pattern, built_in in (
                    ("causal=0 --pattern causal", "causal=1"),
                    ("--pattern dense", "causal=0"),
                    (lists(128, triangle), "causal=1"),
                    (lists(128, [list(range(8))] * 8, causal=False), "causal=0"),
                    ("--pattern window:200", "window=200"),
                ):
                    lines = (
                        attention(q_len, 1000, f"{rest} --detail {detail}", hw)
                        for rest in (pattern, built_in)
                    )
                    self.assert_same(*lines)
        for model in (LLAMA, DEEPSEEK):
            for step in ("--seq 4096", "--phase decode --seq 4096"):
                self.assert_same(f"{model} {step} --pattern causal", f"{model} {step}")
                self.assert_same(f"{model} {step} --pattern window:512", f"{model} {step} --window 512")

    def test_standard_attention_computes_the_whole_matrix(self):
        line = attention(2048, 2048, "attention=standard")
        self.assertEqual(
            self.json(f"{line} --pattern strided:4:block=64")["time_us"], self.json(line)["time_us"]
        )

    def test_sinks_and_a_window_bound_the_cache(self):
        def cache(line):
            return self.json(f"{line} --phase decode")["memory_bytes"]["kv_cache"]

        for model in (LLAMA, DEEPSEEK, "run --model gpt-oss-20b --hw h100"):
            self.assertEqual(
                cache(f"{model} --seq 99999 --pattern sinks:4+window:1020"), cache(f"{model} --seq 1024")
            )

    def test_a_mixed_batch_does_the_work_of_its_sequences(self):
        requests = ("700,0", "300,5000", "1,40", "1,9000")
        for pattern in ("sinks:4+window:256", "strided:8:block=32", "block_sparse:density=0.2", "top_k:512"):
            for model in (f"{LLAMA} --layer", DEEPSEEK):
                flops = []
                for rows in (*requests, "\n".join(requests)):
                    self.write("batch.csv", f"seq,context\n{rows}\n")
                    flops.append(self.json(f"{model} --requests batch.csv --pattern {pattern}")["flops"])
                self.assert_close(flops[-1], sum(flops[:-1]))

    def test_a_printed_pattern_reads_back(self):
        self.write(
            "mask.json", '{"format_version": 1, "block": 512, "key_blocks": [[0], [1]], "causal": true}'
        )
        for pattern in (
            "mask.json",
            "window:9+sinks:2",
            "strided:8",
            "block_sparse:density=0.3",
            "top_k:64:block=8",
        ):
            first = self.json(attention(1024, 1024, f"--pattern {pattern}"))
            self.assertNotIn(".json", first["inputs"]["pattern"])
            self.assertEqual(
                self.json(attention(1024, 1024, f"--pattern '{first['inputs']['pattern']}'")), first
            )

    def test_bad_patterns(self):
        for pattern, *words in (
            ("--pattern stridded:4", "pattern", "strided"),
            ("--pattern window", "needs a size"),
            ("--pattern window:0", "at least 1"),
            ("--pattern sinks:4", "need a window"),
            ("--pattern strided:4+window:8", "only sinks and window"),
            ("--pattern block_sparse:density=2", "density", "at most 1"),
            ("--pattern top_k:100:block=64", "whole blocks"),
            ("--pattern top_k:64:head=2", "heads"),
            ("--pattern strided:4 causal=0", "causal mask"),
            ("--pattern strided:4 window=8", "window 8"),
            ("--pattern absent.json", "absent.json"),
            ("--pattern '{\"block\": '", "not valid JSON", "line 1"),
            (lists(128, [[0], [0, 2]]), "key_blocks[1]", "out of range"),
            (lists(128, [[0], [1, 0]]), "key_blocks[1]", "sorted"),
            (lists(128, [[0], []]), "key_blocks[1]", "no keys"),
            (lists(128, [[1], [1]]), "key_blocks[0]", "no keys"),
            (lists(64, [[0], [1]]), "do not cover 256"),
            (lists(128, [[0], [1]], format_version=2), "format_version 2"),
        ):
            self.assert_refused(attention(256, 256, pattern), *words)
        mask = lists(128, [[0], [1]])
        self.call(f"{LLAMA} --seq 256 {mask}")
        self.assert_refused(f"{LLAMA} --phase generate --seq 200 --out-len 58 {mask}", "do not cover 257")
        self.assert_refused(f"{LLAMA} --window 64 --pattern strided:4", "every layer")
        self.assert_refused(
            "measure --model llama-3-8b --out out.csv --pattern strided:4", "pattern", "probe"
        )


class TopK(ProgramTest):
    def test_flops_are_the_selectors_and_the_kept_keys(self):
        for q_len in (1, 101, 901, 1000):
            seen = range(1000 - q_len + 1, 1001)
            expected = sum(4 * WIDTH * min(n, 199) + (2 * 4 * 32 * n if n > 199 else 0) for n in seen)
            self.assert_close(
                self.json(attention(q_len, 1000, "--pattern top_k:199:heads=4:width=32"))["flops"], expected
            )

    def test_below_k_keys_it_is_dense(self):
        for q_len in (1, 2048):
            line = attention(q_len, 2048)
            self.assertEqual(self.json(f"{line} --pattern top_k:2048")["time_us"], self.json(line)["time_us"])

    def test_decode_reads_the_index_and_the_kept_keys(self):
        line = (
            f"kernel attention batch=32 q_len=1 kv_len={MILLION} heads=32 kv_heads=8 head_dim=128 --hw h100"
        )
        answer = self.json(f"{line} --pattern top_k:2048:block=64")
        index, token = 32 * MILLION / 64 * 128 * 2, 32 * 8 * 256 * 2
        self.assert_close(answer["read_bytes"]["hbm"], index + 2048 * token, 0.05)
        self.assertEqual(answer["memory_bytes"]["kv_cache"], index + MILLION * token)

    def test_only_the_selector_grows_with_the_context(self):
        for model in (f"{LLAMA} --layer", DEEPSEEK):
            short, long = (
                kernels(self.json(f"{model} --phase decode --batch 8 --seq {length} --pattern top_k:2048"))
                for length in (MILLION // 4, MILLION)
            )
            self.assert_close(long["index"], 4 * short["index"], 0.1)
            self.assertGreater(long["top_k"], short["top_k"])
            self.assert_close(long["gather_flash"], short["gather_flash"], 0.1)

    def test_the_selector_fills_the_device_under_any_stack(self):
        for stack in ("serving", "trtllm", "torch"):
            line = f"{LLAMA} --layer --phase decode --batch 4 --seq {MILLION} --kv-dtype fp8 --stack {stack}"
            dense, top_k = (self.json(f"{line} --pattern {name}") for name in ("causal", "top_k:2048"))
            # The index has a sixteenth of the bytes of the keys and values.
            self.assertLess(kernels(top_k)["index"], kernels(dense)["flash"] / 5, stack)

    def test_scores_take_bounded_memory(self):
        answer = self.json(attention(MILLION, MILLION, "--pattern top_k:64:heads=1"))
        self.assertLess(answer["memory_bytes"]["activations"], 2**31)
        self.assertGreater(answer["write_bytes"]["l2"], 4 * MILLION**2 / 2)

    @unittest.skipUnless(importlib.util.find_spec("matplotlib"), "needs matplotlib")
    def test_the_study(self):
        command = [sys.executable, "-B", ROOT / "examples/sparse_attention.py"]
        table, conclusion = subprocess.check_output(command, cwd=self.folder, text=True).split("\n\n")
        self.assertTrue((self.folder / "sparse_attention.png").read_bytes().startswith(b"\x89PNG"))
        longest = [row.split()[-3:] for row in table.splitlines() if f" {MILLION} " in row]
        self.assertEqual(len(longest), 2)
        for dense, top_k, blocks in longest:
            self.assertTrue(float(dense) > float(top_k) > float(blocks))
            self.assertIn(f"{float(dense) / float(top_k):.1f} times as fast", conclusion)


if __name__ == "__main__":
    unittest.main()
