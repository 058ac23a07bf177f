"""Loads the package behind `measure --with torch`, or ends the test as skipped."""

import contextlib
import importlib.util
import io
import json
import shlex
import sys

from program import ROOT, ProgramTest, rows_of

if importlib.util.find_spec("torch") is None:
    print(f"skipped: {sys.executable} has no PyTorch")
    sys.exit(77)

sys.path.append(str(ROOT / "frontend/python/tilesim"))
importlib.import_module("torch").set_num_threads(1)
tool = importlib.import_module("_timing")
importlib.import_module("_timing.command")
importlib.import_module("_timing.jobs")  # and with it every other module

TINY = {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "hidden_size": 48,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "intermediate_size": 80,
    "vocab_size": 112,
}


class TorchTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.enterContext(contextlib.chdir(self.folder))
        self.environment["TILESIM_PYTHON"] = sys.executable

    def config(self, name="tiny.json", **changes):
        return self.write(name, json.dumps(TINY | changes))

    def alone(self, line, status=0):
        """Runs the package's own command line in this process, and returns what it said."""
        with contextlib.redirect_stderr(io.StringIO()) as said:
            self.assertEqual(tool.command.main(shlex.split(line)), status, f"{line}\n{said.getvalue()}")
        return said.getvalue()

    def rows(self, name="out.csv"):
        return rows_of((self.folder / name).read_text())
