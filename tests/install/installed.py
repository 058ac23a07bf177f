"""Runs the commands of docs/how-to/install.md, and checks what they install against the built program."""

import json
import os
import re
import shlex
import subprocess
import unittest
from pathlib import Path

from program import ROOT, TILESIM, ProgramTest

PAGE = (ROOT / "docs/how-to/install.md").read_text()
VERSION = re.search(r"project\(tilesim VERSION ([\d.]+)", (ROOT / "CMakeLists.txt").read_text())[1]
BUILD = TILESIM.parent
HAS_WORKER = (BUILD / "tilesim-network").exists()
needs_worker = unittest.skipUnless(HAS_WORKER, "built without SimGrid")
RUN = "run --model llama-3-8b --hw h100 --phase decode --batch 32"
COMPLETIONS = re.findall(r"^\| (bash|zsh|fish) \| `(.*?)`", PAGE, re.MULTILINE)


def block(words, language="sh"):
    """The page's one block that has these words."""
    (found,) = [text for text in re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL) if words in text]
    return found


class InstallTest(ProgramTest):
    def setUp(self):
        super().setUp()
        # Nothing may lead back to the checkout.
        for name in ("PYTHONPATH", "TILESIM", "TILESIM_NETWORK"):
            self.environment.pop(name, None)
        self.environment["HF_HUB_OFFLINE"] = "1"

    def shell(self, script, cwd=None, succeeds=True, **variables):
        done = subprocess.run(
            ["bash", "-ec", script],
            cwd=cwd or self.folder,
            env={**self.environment, **{name: str(value) for name, value in variables.items()}},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode == 0, succeeds, f"{script}\n{done.stdout}\n{done.stderr}")
        return done

    def platform(self):
        """Only the network worker can read it."""
        pair = '<cluster id="c" prefix="gpu" suffix="" radical="0-1" speed="1f" bw="25GBps" lat="1us"/>'
        return self.write("pair.xml", f'<platform version="4.1">{pair}</platform>')

    def check_prefix(self, prefix: Path):
        program = shlex.quote(os.fspath(prefix / "bin/tilesim"))
        self.assertIn(VERSION, self.shell(f"{program} --version").stdout)
        for line in [RUN] + [f"{RUN} --tp 2 --system '{self.platform()}'"] * HAS_WORKER:
            self.assertEqual(
                json.loads(self.shell(f"{program} {line} --format json").stdout), self.json(line)
            )
        self.assertEqual(len(COMPLETIONS), 3)
        for shell, path in COMPLETIONS:
            self.assertEqual((prefix / "share" / path).read_text(), self.call(f"completion {shell}").stdout)
