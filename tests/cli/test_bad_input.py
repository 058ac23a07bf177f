"""Bad input ends with status 2 and one line that names the file, the key and the cause."""

import json
import unittest

from program import ProgramTest

RUN = "run --model llama-3-8b --hw h100"
CONFIG = {"model_type": "llama", "hidden_size": 1024, "num_hidden_layers": 2, "num_attention_heads": 16}
CONFIG |= {"intermediate_size": 4096, "vocab_size": 1000}


class BadInput(ProgramTest):
    def test_unknown_names_suggest_the_nearest(self):
        self.assert_refused("run --model lama-3-8b --hw h100", "did you mean 'llama-3-8b'")
        self.assert_refused("run --model gpt2 --hw h100-smx", "did you mean 'h100-sxm'")
        self.assert_refused(f"{RUN} --stack vlm", "did you mean 'vllm'")
        self.assert_refused(f"{RUN} --set l2.capacty=x2", "did you mean 'l2.capacity'")
        self.assert_refused(f"{RUN} --set model.kv_head=8", "did you mean 'kv_heads'")
        self.assert_refused(f"{RUN} --map qkv_prj.tile_m=64", "did you mean 'qkv_proj'")
        self.assert_refused(f"{RUN} --phase decod", "did you mean 'decode'")
        self.assert_refused(f"{RUN} --bacth 2", "did you mean '--batch'")
        self.assert_refused("run --modle gpt2 --hw h100", "did you mean '--model'")
        self.assert_refused("valdiate x.csv", "did you mean 'validate'")
        self.assert_refused("hw shwo h100", "did you mean 'show'")
        self.assert_refused("kernel gem m=1 --hw a100", "did you mean 'gemm'")
        self.assert_refused("kernel gemm q=1 --hw a100", "'q'", "choose from")

    def test_units_and_numbers(self):
        self.assert_refused(f"{RUN} --set l2.capacity=3GB/s", "l2.capacity", "wrong unit")
        self.assert_refused(f"{RUN} --set l2.capacity=100", "l2.capacity", "no unit")
        self.assert_refused(f"{RUN} --set power.limit=1W", "power.limit", "idle")
        for value in ("0", "-1", "1.5", "nan", "x2", "4k", "1e30"):
            self.assert_refused(f"{RUN} --batch={value}", "batch")
        self.assert_refused(f"{RUN} --seq 4,096", "seq", "thousands separators")
        self.assert_refused(f"{RUN} --seq 4.000", "seq", "4 or 4000")

    def test_what_the_device_cannot_do(self):
        self.assert_refused("run --model gpt2 --hw a100 --dtype fp8", "a100-sxm-80gb", "no fp8")
        self.assert_refused(f"{RUN} --set smem.capacity=1KiB", "no tile fits", "smem.capacity")

    def test_missing_and_contradictory_arguments(self):
        self.assert_refused("run --hw h100", "--model")
        self.assert_refused("kernel gemm m=1 n=2 --hw a100", "needs 'k'")
        self.assert_refused("kernel gemm m=1 m=2 n=2 k=2 --hw a100", "m: is given twice")
        self.assert_refused("kernel attention q_len=9 kv_len=8 heads=1 head_dim=64 --hw a100", "kv_len")
        self.assert_refused(f"{RUN} --set model.kv_heads=5", "kv_heads", "divide")
        self.assert_refused(f"{RUN} --format xml", "table, json, csv")
        self.assert_refused("hw show h100 --set model.layers=2", "no model")
        self.assert_refused("run --model bert-base --hw a100 --phase decode", "encoder")

    def test_configs(self):
        def refused(config, *words):
            self.write("config.json", config if isinstance(config, str) else json.dumps(config))
            self.assert_refused("run --model config.json --hw h100", "config.json", *words)

        refused({key: value for key, value in CONFIG.items() if key != "hidden_size"}, "hidden_size")
        refused(CONFIG | {"num_key_value_heads": 5}, "num_key_value_heads")
        refused(CONFIG | {"model_type": "mamba"}, "mamba", "not modelled")
        refused(
            CONFIG | {"layer_types": ["linear_attention", "full_attention"]}, "layer_types", "not modelled"
        )
        refused("{", "not valid JSON")
        refused(json.dumps(CONFIG) + "}", "not valid JSON")
        refused(json.dumps(CONFIG)[:-1] + ', "hidden_size": 2048}', "'hidden_size' twice")
        refused(CONFIG | {"num_key_value_heads": float("nan")}, "num_key_value_heads", "'NaN'")
        refused(CONFIG | {"num_key_value_heads": {"all": 4}}, "num_key_value_heads", "not an object")
        refused(CONFIG | {"num_hidden_layers": 2.5}, "num_hidden_layers", "whole number")
        refused(json.dumps(CONFIG).replace("hidden_size", "Hidden_Size"), "did you mean 'hidden_size'")
        self.assert_refused("run --model absent.json --hw h100", "absent.json")

    def test_a_misspelt_key_that_may_be_someone_elses_brings_a_warning(self):
        self.write("config.json", json.dumps(CONFIG | {"num_key_value_head": 4}))
        said = self.call("run --model config.json --hw h100").stderr
        self.assert_says(said, "'num_key_value_head' is not read", "did you mean 'num_key_value_heads'")
        self.write("rows.csv", "op,m,n,k,dtpye\ngemm,8,8,8,fp8\n")
        self.assert_says(self.call("predict rows.csv --hw h100", status=2).stderr, "did you mean 'dtype'?")

    def test_studies(self):
        sweep = "sweep --model gpt2 --hw h100 --out rows.csv"
        self.assert_refused(f"{sweep} --vary seq=4,096", "'4,096' is ambiguous", "write 4096")
        self.assert_refused(f"{sweep} --vary seq=1:1e12", "FROM..TO")
        self.assert_refused(f"{sweep} --vary clock=x1e-300..x1e300:log3", "too far apart")
        self.assert_refused(f"{sweep} --vary seq=1 --require time_us<1e308s", "too large")
        self.write("study.toml", 'format_version = 1\nkv-dtype = "fp8"\nkv_dtype = "bf16"')
        self.assert_refused("sweep study.toml", "study.toml:3", "'kv_dtype' is given twice")

    def test_hardware_profile_and_stack_files(self):
        for flag, text, words in (
            ("--hw", 'base = "h100"\ncoers = 3', ("mine.toml:3", "did you mean 'cores'")),
            ("--hw", 'base = "h100"\nclock = "3 GB"', ("mine.toml:3", "clock", "wrong unit")),
            ("--hw", 'base = "h100"\nhbm.capacity = "80G"', ("mine.toml:3", "ambiguous", "GiB")),
            ("--hw", 'base = "h100"\nlink.kind = "cache"', ("mine.toml:3", "name of a memory level")),
            ("--hw", "cores = [", ("mine.toml:2", "not valid TOML")),
            ("--hw", 'base = "mine.toml"', ("mine.toml", "circle")),
            ("--hw h100 --profile", "memory.sustained = 7", ("mine.toml:2", "memory.sustained")),
            ("--hw h100 --stack", 'base = "vllm"\ngemm.stage = 2', ("mine.toml:3", "gemm.stages")),
        ):
            self.write("mine.toml", f"format_version = 1\n{text}")
            self.assert_refused(f"run --model gpt2 {flag} mine.toml", *words)
        self.write("mine.toml", 'format_version = 9\nbase = "h100"')
        self.assert_refused("hw show mine.toml", "format_version")

    def test_requests(self):
        for text, words in (
            ("seq,context\n1,2\n0,5\n", ("batch.csv:3", "at least 1")),
            ("seq,context\n1,4.000\n", ("batch.csv:2", "context", "ambiguous")),
            ("seq,context\n", ("batch.csv", "no requests")),
            ("seq;context\n1.024;0\n", ("batch.csv:2", "seq", "write 1024")),
            ("seq,contxt\n1,5\n", ("batch.csv", "did you mean 'context'")),
            ("tokens\n5\n", ("batch.csv", "'seq'")),
        ):
            self.write("batch.csv", text)
            self.assert_refused(f"{RUN} --requests batch.csv", *words)
        self.assert_refused(f"{RUN} --requests batch.csv --batch 2", "--batch")


if __name__ == "__main__":
    unittest.main()
