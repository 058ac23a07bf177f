"""Training steps against published closed forms."""

import json
import random
import statistics
import unittest

from program import ProgramTest, rows_of

TRAIN = "run --phase train --hw h100"
LLAMA = f"{TRAIN} --model llama-3-8b"
# With a vocabulary of almost nothing, every stage has the same work.
GPT3 = f"{TRAIN} --model gpt3-175b --seq 2048 --set model.vocab=8 --set model.tied_head=false"


class Work(ProgramTest):
    def test_a_token_of_llama_3_8b_is_51_47_gflop(self):
        for flags in ("", "--recompute full", "--tp 4 --sequence-parallel on", "--pp 4", "--cp 2"):
            with self.subTest(flags):
                self.assert_close(
                    self.json(f"{LLAMA} --seq 8192 {flags}")["model_flops"] / 8192, 51.47e9, 2e-4
                )

    def test_mfu_is_the_models_work_over_the_peak_of_all_the_devices(self):
        step = self.json(f"{LLAMA} --seq 4096 --batch 16 --dp 2 --pp 2 --train-tokens 1e12")
        peak = self.json("hw show h100")["peak_flops"]["bf16"]
        self.assert_close(step["mfu"], step["model_flops"] / (4 * peak * step["time_us"] / 1e6))
        self.assert_close(sum(step["spent_us"].values()), step["time_us"], 1e-6)
        self.assert_close(step["train_days"], 1e12 / step["tokens_per_s"] / 86400, 1e-6)
        self.assert_close(step["train_energy_j"], 1e12 * step["energy_per_token_j"], 1e-6)

    def test_every_kind_of_layer_takes_twice_its_forward_work_to_go_back(self):
        for model in ("gpt3-175b", "mixtral-8x7b", "deepseek-v3", "gpt-oss-120b", "qwen3-next-80b-a3b"):
            with self.subTest(model):
                sizes = f"--model {model} --hw h100 --seq 1024 --dtype bf16 --weight-dtype bf16"
                forward = self.json(f"run {sizes} --logits all")["flops"]
                self.assert_close(self.json(f"run {sizes} --phase train")["flops"], 3 * forward, 0.005)

    def test_attentions_backward_makes_five_products_of_which_four_are_useful(self):
        keys = "q_len=4096 kv_len=4096 heads=32 head_dim=128 causal=0 --hw a100"
        forward, backward = (self.json(f"kernel {op} {keys}") for op in ("attention", "attention_backward"))
        self.assertEqual(backward["flops"], 2 * forward["flops"])
        self.assert_close(backward["issued_flops"], 2.5 * forward["flops"], 0.01)

    def test_full_recomputation_runs_the_layers_forward_once_more(self):
        none, full = (self.json(f"{GPT3} --tp 8 --recompute {kind}") for kind in ("none", "full"))
        self.assert_close(
            full["time_us"] - full["spent_us"]["optimizer"],
            4 / 3 * (none["time_us"] - none["spent_us"]["optimizer"]),
            0.05,
        )

    def test_adam_moves_30_bytes_a_parameter(self):
        step = self.json(f"{LLAMA} --reduce-dtype fp32 --batch 2 --micro-batches 2")
        update = next(op for op in step["ops"] if op["name"] == "adamw")
        self.assert_close(
            update["traffic_bytes"]["hbm"], 30 * self.json("model show llama-3-8b")["parameters"], 0.02
        )


class Stragglers(ProgramTest):
    # A slow matrix unit, with power to spare, makes the whole step's time follow the clock.
    CLOCKED = f"{LLAMA} --seq 2048 --set matrix.rate=x0.01 --set power.limit=5000W"

    def test_a_step_takes_as_long_as_the_expected_slowest_of_its_devices(self):
        draws = random.Random(3)
        for devices in (2, 8, 128):
            with self.subTest(devices):
                even, uneven = (
                    self.json(
                        f"{self.CLOCKED} --dp {devices} --batch {devices} "
                        f"--set stack.training.clock_spread={spread}"
                    )
                    for spread in (0, 0.1)
                )
                slowest = statistics.mean(
                    max(draws.gauss(1, 0.1) for _ in range(devices)) for _ in range(4000)
                )
                self.assert_close(uneven["time_us"] / even["time_us"], slowest, 0.01)
                self.assert_close(uneven["spent_us"]["stragglers"], uneven["time_us"] - even["time_us"], 1e-4)

    def test_a_lone_device_or_a_locked_clock_has_none(self):
        for flags in ("", "--dp 8 --batch 8 --clock-mhz 1400"):
            self.assertEqual(self.json(f"{self.CLOCKED} {flags}")["spent_us"]["stragglers"], 0)

    def test_a_slow_clock_costs_nothing_while_the_host_sets_the_pace(self):
        step = self.json(f"{LLAMA} --seq 16 --dp 8 --batch 8 --set stack.launch.host=1ms")
        self.assertLess(step["spent_us"]["stragglers"], 0.002 * step["time_us"])


class Memory(ProgramTest):
    def test_the_zero_table(self):
        parameters, devices = self.json("model show llama-3-8b")["parameters"], 64
        # Stages 2 and 3 also hold what is being gathered or scattered, which is at most the head.
        passing = 2 * 128256 * 4096
        table = [
            (16, 0, 2),
            (4 + 12 / devices, 0, 2),
            (2 + 14 / devices, passing, 2),
            (16 / devices, 2 * passing, 3),
        ]
        for zero, (each, more, sent) in enumerate(table):
            with self.subTest(zero=zero):
                step = self.json(f"{LLAMA} --batch {devices} --dp {devices} --zero {zero}")
                state = sum(step["memory_bytes"][part] for part in ("weights", "gradients", "optimizer"))
                self.assert_close(state, each * parameters + more, 0.001)
                if zero > 0:  # An all-reduce may be a tree, which sends less.
                    self.assert_close(
                        step["traffic_bytes"]["link"], 2 * sent * parameters * (devices - 1) / devices, 0.02
                    )

    def test_what_a_layer_of_gpt_3_keeps(self):
        table = {
            "": 2_868_903_936,
            "--tp 8": 578_813_952,
            "--tp 8 --sequence-parallel on": 358_612_992,
            "--tp 8 --recompute selective": 327_155_712,
            "--tp 8 --recompute selective --sequence-parallel on": 106_954_752,
            "--recompute full": 50_331_648,
        }
        for flags, kept in table.items():
            with self.subTest(flags):
                line = f"{GPT3} --attention standard --stack megatron-deepspeed {flags} --set model.layers="
                fewer, more = (
                    self.json(f"{line}{layers}")["memory_bytes"]["activations"] for layers in (8, 9)
                )
                self.assert_close(more - fewer, kept, 0.001)

    def test_a_llama_layer_keeps_139_264_bytes_a_token(self):
        fewer, more = (
            self.json(f"{LLAMA} --seq 8192 --set model.layers={n}")["memory_bytes"] for n in (8, 9)
        )
        self.assert_close((more["activations"] - fewer["activations"]) / 8192, 139_264, 0.002)

    def test_context_parallelism_keeps_only_its_own_tokens(self):
        def kept(flags):
            fewer, more = (
                self.json(f"{LLAMA} {flags} --set model.layers={n}")["memory_bytes"] for n in (8, 9)
            )
            return more["activations"] - fewer["activations"]

        self.assert_close(kept("--seq 32768 --cp 8"), kept("--seq 4096"), 0.07)

    def test_the_first_stage_holds_all_the_layers_worth(self):
        def held(flags):
            return self.json(f"{GPT3} --tp 8 {flags}")["memory_bytes"]["activations"]

        whole = held("")
        self.assert_close(held("--pp 8 --batch 64"), whole, 0.01)
        self.assert_close(held("--pp 8 --batch 64 --interleave 3"), whole * (1 + 7 / 24), 0.02)


class Pipelines(ProgramTest):
    def bubble(self, stages, micro_batches, chunks):
        line = f"{GPT3} --pp {stages} --batch {micro_batches} --interleave {chunks} --optimizer sgd"
        step = self.json(line)
        passes = step["time_us"] - step["spent_us"]["bubble"] - step["spent_us"]["optimizer"]
        return step["spent_us"]["bubble"] / passes

    def test_the_published_bubbles(self):
        self.assert_close(self.bubble(8, 64, 1), 0.1094, 0.05)
        self.assert_close(self.bubble(8, 64, 3), 0.0365, 0.15)

    def test_the_bubble_is_one_less_than_the_stages_over_the_passes(self):
        draw = random.Random(2)
        for _ in range(12):
            stages, chunks = draw.choice([2, 4, 8]), draw.choice([1, 2, 3])
            micro_batches = stages * draw.randint(1, 40)
            with self.subTest(stages=stages, chunks=chunks, micro_batches=micro_batches):
                expected = (stages - 1) / (micro_batches * chunks)
                # The sends between stages add a little.
                self.assertTrue(
                    0.97 * expected < self.bubble(stages, micro_batches, chunks) < 1.05 * expected + 0.01
                )

    def test_overlap_hides_most_of_the_replicas_traffic_but_not_all(self):
        line = (
            f"{LLAMA} --seq 8192 --batch 16 --dp 16 --set stack.training.clock_spread=0 "
            "--set stack.training.overlaps_replicas="
        )
        hidden, exposed = (self.json(line + flag)["time_us"] for flag in ("true", "false"))
        alone = self.json(f"{LLAMA} --seq 8192")["time_us"]
        self.assertTrue(alone < hidden < (alone + exposed) / 2)


class Uses(ProgramTest):
    def test_the_best_layout_runs_as_it_is_listed(self):
        sizes = "--model llama-3-8b --hw h100 --phase train --seq 4096 --batch 64"
        best = self.json(f"layouts {sizes} --devices 8")["layouts"][0]
        keys = ("tp", "pp", "dp", "micro_batches", "zero", "recompute", "interleave", "sequence_parallel")
        step = self.json(f"run {sizes} " + " ".join(f"--{key.replace('_', '-')} {best[key]}" for key in keys))
        self.assertTrue(step["fits"])
        self.assert_close(step["mfu"], best["mfu"])
        self.assertGreaterEqual(
            step["mfu"], self.json(f"run {sizes} --dp 8 --zero 3 --micro-batches 8")["mfu"]
        )

    def test_studies_take_it(self):
        sizes = "--model llama-3.2-1b --hw h100 --phase train --seq 4096"
        self.call(f"sweep {sizes} --vary recompute=none,full --out rows.csv")
        none, full = (float(row["mfu"]) for row in rows_of((self.folder / "rows.csv").read_text()))
        self.assertGreater(none, full)
        self.assertIn("cores", self.call(f"sensitivity {sizes}").stdout)

    def test_its_report_and_trace_have_the_schedule(self):
        self.call(f"{LLAMA} --pp 2 --batch 4 --report page.html --trace trace.json")
        self.assert_says(
            (self.folder / "page.html").read_text(), "Schedule", "Memory over the step", "utilisation went"
        )
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        self.assertEqual(
            sum(event.get("cat") == "pass" and event["name"] == "backward" for event in events), 8
        )

    def test_what_cannot_be_trained_is_refused_with_what_would_work(self):
        self.assert_refused(f"{LLAMA} --batch 10 --dp 4", "batch", "8 or 12")
        self.assert_refused(f"{LLAMA} --batch 12 --micro-batches 5", "micro_batches", "1, 2, 3, 4, 6, 12")
        self.assert_refused(f"{LLAMA} --weight-dtype int4", "int4", "bf16")
        self.assert_refused(f"{TRAIN} --model deepseek-v3.2 --seq 8192", "no gradient", "would work")
        self.assertIn("--phase train", self.call("run --model llama-3-8b --hw h100 --zero 3").stderr)


if __name__ == "__main__":
    unittest.main()
