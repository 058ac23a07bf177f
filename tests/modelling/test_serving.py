"""A server against closed forms, queueing theory and what must be conserved."""

import json
import random
import statistics
import unittest

from program import ProgramTest, rows_of

MODEL = "--model llama-3-8b --hw h100"
SERVE = f"serve {MODEL}"
NO_HOST = (
    "--set stack.engine.request_host=0us --set stack.engine.token_host=0us "
    "--set stack.engine.launch_host=0us --set stack.engine.plans_ahead=false"
)


class ServingTest(ProgramTest):
    def served(self, flags):
        """The answer, and a row of numbers for each request."""
        answer = self.json(f"{SERVE} {flags} --out requests.csv --overwrite")
        rows = rows_of((self.folder / "requests.csv").read_text())
        return answer, [{key: float(cell or "nan") for key, cell in row.items()} for row in rows]


class ClosedForms(ServingTest):
    def test_one_request_is_a_generation_and_the_hosts_costs(self):
        for lengths in ("--seq 1024 --out-len 64", "--seq 3000 --out-len 500 --tp 2"):
            alone = self.json(f"run {MODEL} --phase generate {lengths}")
            one = f"{SERVE} {lengths} --concurrency 1 --request-count 1 {NO_HOST}"
            bare = self.json(one)
            self.assert_close(bare["ttft_us"], alone["ttft_us"], 0.02)
            self.assert_close(bare["tpot_us"], alone["tpot_us"], 0.01)
            hosted = self.json(
                f"{one} --set stack.engine.request_host=10ms --set stack.engine.token_host=2us"
            )
            self.assert_close(hosted["ttft_us"] - bare["ttft_us"], 10_000 + 2 * int(lengths.split()[1]), 1e-6)

    def test_littles_law(self):
        for clients in (3, 40):
            load = f"--seq 300 --out-len 100 --length-ratio 0.3 --request-count {100 * clients}"
            answer = self.json(f"{SERVE} {load} --concurrency {clients}")
            self.assert_close(answer["requests_per_s"] * answer["latency_us"] / 1e6, clients, 0.01)

    def test_one_at_a_time_is_an_md1_queue(self):
        load = f"{SERVE} --seq 200 --out-len 8 --max-batch 1 {NO_HOST}"
        service = self.json(f"{load} --concurrency 1 --request-count 1")["latency_us"]
        for seed, busy in enumerate((0.3, 0.5, 0.7)):
            answer = self.json(f"{load} --rate {busy / service * 1e6} --request-count 200000 --seed {seed}")
            self.assert_close(answer["latency_us"] - service, service * busy / (2 * (1 - busy)), 0.05)

    def test_speculation_yields_its_accepted_length_at_each_step(self):
        load = "--seq 64 --out-len 2001 --concurrency 1 --request-count 20 --drafter llama-3.2-1b"
        answer = self.json(f"{SERVE} {load} --draft-tokens 3 --accept-length 2.5")
        self.assert_close(answer["output_tokens"] / answer["steps"], 2.5, 0.02)

    def test_replicas_serve_as_many_times_the_clients(self):
        load = "--seq 512 --out-len 128 --length-ratio 0.5"
        one = self.json(f"{SERVE} {load} --concurrency 32 --request-count 1000")
        four = self.json(f"{SERVE} {load} --concurrency 128 --request-count 4000 --replicas 4")
        self.assert_close(four["tokens_per_s"], 4 * one["tokens_per_s"], 0.03)

    def test_a_shared_prefix_is_computed_once(self):
        load = "--seq 2048 --out-len 4 --shared-prefix 1024 --concurrency 1 --request-count 10"
        self.assertEqual(self.json(f"{SERVE} {load}")["cached_tokens"], 9 * 1024)
        self.assertEqual(self.json(f"{SERVE} {load} --prefix-cache off")["cached_tokens"], 0)

    def test_separate_pools_keep_prompts_out_of_the_decodes_way(self):
        load = "--seq 6000 --out-len 100 --rate 3 --request-count 200"
        together = self.json(f"{SERVE} {load} --replicas 2")["percentiles"]["itl_us"]["p99"]
        apart = self.json(f"{SERVE} {load} --prefill-replicas 1 --prefill-hw b200")["percentiles"]["itl_us"][
            "p99"
        ]
        self.assertLess(apart, together / 5)


class Properties(ServingTest):
    def loads(self, count):
        draw = random.Random(5)
        for seed in range(count):
            seq, out_len = draw.randint(20, 3000), draw.randint(2, 400)
            yield " ".join(
                [
                    f"--seq {seq} --out-len {out_len} --length-ratio 0.2 --request-count 120 --seed {seed}",
                    draw.choice(["--concurrency 50", "--rate 20", "--rate 4 --burstiness 0.2"]),
                    f"--stack {draw.choice(['serving', 'vllm', 'sglang', 'trtllm'])}",
                    draw.choice(["", "--replicas 3", "--prefill-replicas 2", "--pp 2", "--dp 2"]),
                    draw.choice(["", f"--kv-tokens {3 * (seq + out_len) + 600}"]),
                    draw.choice(["", f"--shared-prefix {seq // 8} --prefix-count 3"]),
                ]
            )

    def test_tokens_and_pages_are_conserved(self):
        preemptions = 0
        for flags in self.loads(40):
            with self.subTest(flags):
                answer, rows = self.served(flags)
                self.assertEqual((answer["completed"], len(rows)), (120, 120))
                self.assertEqual(answer["output_tokens"], sum(row["out_len"] for row in rows))
                computed = answer["prefilled_tokens"] + answer["cached_tokens"]
                check = self.assertGreaterEqual if answer["preemptions"] else self.assertEqual
                check(computed, sum(row["seq"] for row in rows))
                self.assertTrue(0 < answer["peak_cache_share"] <= 1)
                self.assertTrue(
                    all(0 <= row["queued_us"] < row["ttft_us"] <= row["latency_us"] for row in rows)
                )
                self.assert_close(answer["ttft_us"], statistics.fmean(row["ttft_us"] for row in rows), 1e-4)
                preemptions += answer["preemptions"]
        self.assertGreater(preemptions, 0)

    def test_the_same_seed_gives_the_same_result(self):
        load = f"{SERVE} --seq 500 --out-len 50 --length-ratio 0.5 --rate 30 --format csv --seed"
        first, again, other = (self.call(f"{load} {seed}").stdout for seed in (1, 1, 2))
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)

    def test_cached_steps_are_close_to_simulating_each(self):
        # The cache times a mixed step's prompts and decodes apart, which shows where the steps are short.
        shares = {
            MODEL: 0.01,
            "--model qwen3.5-27b --hw h200": 0.01,
            "--model qwen3-30b-a3b --hw b200": 0.025,
        }
        for model, share in shares.items():
            for load in (
                "--seq 700 --out-len 60 --concurrency 24",
                "--seq 4000 --out-len 40 --concurrency 5",
            ):
                line = f"serve {model} {load} --length-ratio 0.4 --request-count 100"
                with self.subTest(line):
                    self.assert_close(
                        self.json(line)["time_us"], self.json(f"{line} --step-cache off")["time_us"], share
                    )


class Traces(ServingTest):
    FORMS = (
        "TIMESTAMP,ContextTokens,GeneratedTokens\n2023-11-16 23:59:59.5,300,20\n2023-11-17 00:00:01.0,40,7\n",
        "Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type\n"
        "5,A,300,20,320,API\n6.5,A,40,7,47,API\n",
        "arrived_at,num_prefill_tokens,num_decode_tokens\n0,300,20\n1.5,40,7\n",
        '{"timestamp": 0, "input_length": 300, "output_length": 20, "hash_ids": [1]}\n'
        '{"timestamp": 1500, "input_length": 40, "output_length": 7, "hash_ids": [2]}\n',
    )

    def test_each_published_form_is_read_as_it_is(self):
        for text in self.FORMS:
            self.write("trace.csv", text)
            rows = self.served("--arrivals trace.csv")[1]
            self.assertEqual(
                [(row["sent_s"], row["seq"], row["out_len"]) for row in rows], [(0, 300, 20), (1.5, 40, 7)]
            )

    def test_a_bad_row_is_named(self):
        self.write("trace.csv", self.FORMS[2] + "2,many,3\n")
        self.assert_refused(f"{SERVE} --arrivals trace.csv", "trace.csv:4", "many")
        self.write("other.csv", "a,b\n1,2\n")
        self.assert_refused(f"{SERVE} --arrivals other.csv", "no trace of requests")

    def test_a_request_that_can_never_fit_is_named(self):
        self.write("trace.csv", self.FORMS[2] + "2,9000,3\n")
        self.assert_refused(f"{SERVE} --arrivals trace.csv --kv-tokens 4096", "trace.csv:4", "4096")

    def test_a_load_that_the_server_cannot_keep_up_with_is_named(self):
        self.assertIn("keep up", self.call(f"{SERVE} --seq 2000 --out-len 200 --rate 500").stderr)
        self.assertNotIn("keep up", self.call(f"{SERVE} --seq 2000 --out-len 200 --rate 2").stderr)


class Uses(ServingTest):
    LOAD = "--seq 512 --out-len 64 --concurrency 16"

    def test_the_best_plan_meets_its_limits_when_it_is_served(self):
        limits = "--max-ttft 300ms --max-tpot 12ms"
        plans = self.json(f"plan {MODEL} --devices 2 --seq 1024 --out-len 128 {limits}")["plans"]
        rates = [plan["tokens_per_s"] for plan in plans if plan["feasible"]]
        self.assertEqual(rates, sorted(rates, reverse=True))
        keys = ("tp", "pp", "replicas", "prefill_replicas", "concurrency")
        flags = " ".join(f"--{key.replace('_', '-')} {plans[0][key] or 0}" for key in keys)
        served = self.json(f"{SERVE} --seq 1024 --out-len 128 --stagger on {flags}")
        self.assertLess(served["tpot_us"], 12_000 * 1.05)
        self.assert_close(served["tokens_per_s"], rates[0], 0.1)

    def test_a_load_is_the_workload_of_every_study(self):
        served = self.json(f"{SERVE} {self.LOAD}")
        self.call(f"sweep {MODEL} {self.LOAD} --vary hbm.bandwidth=x1,x2 --out rows.csv")
        same, faster = (float(row["tokens_per_s"]) for row in rows_of((self.folder / "rows.csv").read_text()))
        self.assert_close(same, served["tokens_per_s"], 1e-5)
        self.assertTrue(1.2 * same < faster < 2 * same)
        runs = self.json(f"compare {MODEL} {self.LOAD} --variant hbm.bandwidth=x2")["runs"]
        self.assert_close(runs[1]["tokens_per_s"], faster, 1e-5)
        self.assertIn(
            "hbm.bandwidth", self.call(f"sensitivity {MODEL} {self.LOAD} --format csv").stdout.splitlines()[1]
        )

    def test_a_row_of_measurements_is_the_same_run(self):
        self.write("rows.csv", "op,model,seq,out_len,concurrency,metric\nserve,llama-3-8b,512,64,16,tpot\n")
        predicted = rows_of(self.call("predict rows.csv --hw h100").stdout)[0]["predicted_us"]
        self.assert_close(float(predicted), self.json(f"{SERVE} {self.LOAD}")["tpot_us"], 0.01)

    def test_its_report_and_trace(self):
        self.call(f"{SERVE} {self.LOAD} --request-count 20 --report page.html --trace trace.json")
        self.assert_says((self.folder / "page.html").read_text(), "against interactivity", "Queued requests")
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        self.assertEqual(sum(event.get("name") == "decode" for event in events), 20)


if __name__ == "__main__":
    unittest.main()
