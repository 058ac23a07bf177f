"""Hugging Face ids, against a mock hub on loopback. Its client reads the environment once, so each case is a
process."""

import json
import shlex
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import tilesim
from package import CONFIG, PackageTest

FAILURES = {
    "acme/gated": (403, "GatedRepo"),
    "acme/unknown": (401, "RepoNotFound"),
    "acme/weights-only": (404, "EntryNotFound"),
    "acme/busy": (503, "Busy"),
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        model = self.path[1:].partition("/resolve/")[0]
        if model == "acme/cut-off":
            return b""
        status, code = FAILURES.get(model, (200, ""))
        body = json.dumps(CONFIG).encode()
        if self.path.endswith("/hf_quant_config.json") and status == 200:
            body = json.dumps({"quantization": {"quant_algo": "FP8"}}).encode()
            status, code = (200, "") if model == "acme/quantised" else (404, "EntryNotFound")
        self.send_response(status)
        headers = {
            "ETag": f'"{len(body):x}"',
            "X-Repo-Commit": "c" * 40,
            "Content-Length": len(body),
            "X-Error-Code": code,
        }
        for key, value in headers.items():
            self.send_header(key, value)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


class Fetching(PackageTest):
    def setUp(self):
        super().setUp()
        self.hub = self.within(ThreadingHTTPServer(("127.0.0.1", 0), Hub))
        self.hub.asked = []
        threading.Thread(target=self.hub.serve_forever, args=[0.01]).start()
        self.addCleanup(self.hub.shutdown)
        self.environment = {
            key: value for key, value in self.environment.items() if "proxy" not in key.lower()
        }
        del self.environment["HF_HUB_OFFLINE"]
        self.environment["HF_ENDPOINT"] = f"http://127.0.0.1:{self.hub.server_port}"

    def command(self, line, status=0):
        return self.python("-m", "tilesim", *shlex.split(line), status=status)

    def errors(self, *models):
        script = f"""
import tilesim
from pathlib import Path
for model in {", ".join(models)},:
    try:
        tilesim.run(model=model, hw="h100")
    except Exception as error:
        print(type(error).__name__, error)
"""
        return self.python("-c", script).stdout.splitlines()

    def assert_fetched(self, *models):
        files = ("config.json", "hf_quant_config.json")
        self.assertEqual(
            set(self.hub.asked), {f"/{model}/resolve/main/{file}" for model in models for file in files}
        )

    def test_quantisation_in_a_file_of_its_own_is_fetched(self):
        answer = json.loads(self.command("run --model acme/quantised --hw h100 --format json").stdout)
        self.assertEqual(answer["inputs"]["weight_dtype"], "fp8")

    def test_only_the_config_is_fetched_and_only_once(self):
        script = "import tilesim; print(tilesim.run(model='acme/tiny', hw='h100').time_us)"
        first = self.python("-c", script).stdout
        self.assertEqual(float(first), tilesim.run(model=CONFIG, hw="h100").time_us)
        self.assert_fetched("acme/tiny")
        self.hub.asked.clear()
        self.assertEqual(self.python("-c", script).stdout, first)
        self.assertEqual(self.json("run --model acme/tiny --hw h100")["time_us"], float(first))
        self.assert_fetched()

    def test_the_command_fetches_every_id_that_it_is_given(self):
        self.assertIn("acme/a: ", self.command("model show acme/a").stdout)
        self.command("compare --model=acme/b --hw h100 --variant batch=2,model=acme/c,seq=8")
        self.assert_fetched("acme/a", "acme/b", "acme/c")

    def test_the_ids_of_a_study(self):
        study = 'format_version = 1\nhw = "h100"\nvary.model = ["acme/{}", "models/tiny"]\n'
        self.write("in/models/tiny/config.json", json.dumps(CONFIG))
        self.write("in/a.toml", study.format("a"))
        self.write("in/b.toml", study.format("b"))
        self.command("sweep in/a.toml --out a.csv")
        self.command("sweep --hw h100 --vary model=acme/c,gpt2,acme/d --out c.csv")
        script = "import tilesim as t; t.sweep('in/b.toml'); t.sweep(hw='h100', vary={'model': ['acme/e']})"
        self.python("-c", script)
        self.assert_fetched(*(f"acme/{name}" for name in "abcde"))

    def test_failures_name_their_cause(self):
        ids = [*FAILURES, "acme/cut-off"]
        gated, unknown, bare, busy, cut = self.errors(*map(repr, ids))
        self.assert_says(gated, "InputError acme/gated", "is gated", "HF_TOKEN")
        self.assert_says(unknown, "InputError acme/unknown", "no such model on Hugging Face")
        self.assert_says(bare, "InputError acme/weights-only", "has no config.json")
        self.assert_says(busy, "ConnectionError acme/busy", "could not be fetched", "503")
        self.assert_says(cut, "ConnectionError acme/cut-off", "could not be fetched")
        said = self.command("run --model acme/gated --hw h100", status=2)
        self.assertEqual(
            (said.stdout, said.stderr), ("", gated.replace("InputError", "tilesim: error:") + "\n")
        )

    def test_offline(self):
        self.environment["HF_HUB_OFFLINE"] = "1"
        self.assert_says(self.command("model show acme/tiny", status=2).stderr, "acme/tiny", "HF_HUB_OFFLINE")
        self.assert_fetched()

    def test_a_mistyped_preset_or_path_stays_off_the_network(self):
        self.write("models/llama/config.json", json.dumps(CONFIG))
        texts = [
            "llama-3-8",
            "models/lama",
            "./a/b",
            "../absent",
            "/absent/b",
            "a/b/c",
            "a/config.json",
            "~/b",
        ]
        said = self.errors(*map(repr, texts), "Path('acme/tiny')")
        self.assertEqual([line.split()[0] for line in said], ["InputError"] * (len(texts) + 1))
        self.assertIn("did you mean", said[0])
        self.command("run --model models/lama --hw h100", status=2)
        self.command("run --model acme/tiny --help")
        self.assert_fetched()


if __name__ == "__main__":
    unittest.main()
