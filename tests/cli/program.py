"""Runs the built program in an empty folder."""

import csv
import io
import json
import os
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TILESIM = Path(os.environ.get("TILESIM", ROOT / "build/tilesim")).resolve()


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


class ProgramTest(unittest.TestCase):
    program = TILESIM

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.environment = {**os.environ, "HF_HOME": folder.name, "HF_HUB_CACHE": folder.name}

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def call(self, line, status=0):
        done = subprocess.run(
            [self.program, *shlex.split(line)],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if status is not None:
            self.assertEqual(done.returncode, status, f"tilesim {line}\n{done.stderr}")
        return done

    def json(self, line):
        return json.loads(self.call(f"{line} --format json").stdout)

    def assert_says(self, text, *words):
        for word in words:
            self.assertIn(word, text)

    def assert_refused(self, line, *words):
        """Bad input: status 2, no result, and one line that has all the words."""
        with self.subTest(line):
            done = self.call(line, status=2)
            self.assertEqual(done.stdout, "")
            self.assertEqual(done.stderr.count("tilesim: error: "), 1, done.stderr)
            self.assert_says(done.stderr, *words)

    def assert_digits(self, cell, expected):
        """A CSV file has seven digits of a number."""
        self.assert_close(float(cell), expected, 5.1e-7)

    def assert_close(self, value, expected, share=1e-9):
        self.assertAlmostEqual(value, expected, delta=abs(expected) * share)
