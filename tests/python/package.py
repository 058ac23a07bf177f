"""Calls the package and the built program in the same empty folder."""

import json
import os
import subprocess
import sys
import warnings
from contextlib import contextmanager
from unittest import mock

import tilesim
from program import ProgramTest

LAYER = {"model": "llama-3.2-1b", "hw": "h100", "layer": True, "seq": 256}
LAYER_FLAGS = "--model llama-3.2-1b --hw h100 --layer --seq 256"
CONFIG = {
    "model_type": "llama",
    "hidden_size": 512,
    "intermediate_size": 1024,
    "num_hidden_layers": 3,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "vocab_size": 1000,
}


def figures(result):
    return {key: value for key, value in result.to_dict().items() if key != "inputs"}


class PackageTest(ProgramTest):
    maxDiff = 2000

    def setUp(self):
        super().setUp()
        self.addCleanup(os.chdir, os.getcwd())  # noqa: PTH109
        os.chdir(self.folder)
        # No test reaches the real hub, or carries the user's token to a mock one.
        self.environment = {
            **{
                key: value
                for key, value in self.environment.items()
                if not key.startswith(("HF_", "HUGGING"))
            },
            "HF_HOME": str(self.folder / "hf"),
            "HF_HUB_OFFLINE": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }
        self.within(mock.patch.dict(os.environ, self.environment, clear=True))
        self.within(warnings.catch_warnings())
        warnings.simplefilter("error", tilesim.SimulationWarning)

    def within(self, context):
        self.addCleanup(context.__exit__, None, None, None)
        return context.__enter__()

    @contextmanager
    def refused(self, *words):
        with self.assertRaises(tilesim.InputError) as caught:
            yield
        self.assert_says(str(caught.exception), *words)

    def python(self, *arguments, status=0):
        done = subprocess.run(
            [sys.executable, "-B", *arguments],
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def needs_network_worker(self):
        if not self.program.with_name("tilesim-network").exists():
            self.skipTest("built without SimGrid")


def write_study(test):
    """A study in the folder `in`, with a file of nearly every kind."""
    test.write("in/tiny/config.json", json.dumps(CONFIG))
    test.write("in/mixed.csv", "seq;context\r\n30;0\r\n1;500\r\n")
    test.write("in/fitted.toml", 'format_version = 1\nbase = "a100-sxm-80gb"\n')
    test.write("in/parts/base.toml", 'format_version = 1\nbase = "h100"\nprofile = "in/fitted.toml"\n')
    test.write("in/chip.toml", 'format_version = 1\nbase = "parts/base.toml"\ncores = 60\n')
    test.write("in/stack.toml", 'format_version = 1\nbase = "torch"\n')
    study = """format_version = 1
model = "tiny"
stack = "stack.toml"
workloads.mixed.requests = "mixed.csv"
workloads.decode = { phase = "decode", weight = 9 }
[vary]
hw = ["chip.toml", "a100"]
decode.batch = "1..3"
"""
    return test.write("in/study.toml", study).relative_to(test.folder)
