"""How `measure` starts PyTorch, with a script in Python's place that prints its arguments."""

import shutil
import sys
import unittest

from program import TILESIM, ProgramTest


class WithTorch(ProgramTest):
    def setUp(self):
        super().setUp()
        self.write("bin/python3", '#!/bin/sh\nprintf "%s\\n" "$@"\n').chmod(0o755)
        self.program = shutil.copy(TILESIM, self.folder / "bin")
        self.environment |= {"PATH": str(self.folder / "bin")}
        self.environment.pop("TILESIM_PYTHON", None)

    def test_it_is_the_default_only_where_there_is_no_probe(self):
        done = self.call("measure --out out.csv")
        self.assertEqual(done.stdout.splitlines()[0], str(self.folder.resolve() / "bin/tilesim-torch"))
        self.assertIn("--with torch", done.stderr)
        for flags in ("--with probe", "--describe"):
            self.assertIn("nvcc", self.call(f"measure --out out.csv {flags}", status=1).stderr)
        self.write("bin/tilesim-probe", "#!/bin/sh\necho probe\n").chmod(0o755)
        self.assertEqual(self.call("measure --out out.csv").stdout, "probe\n")
        self.assertIn("tilesim-torch", self.call("measure --out out.csv --with torch").stdout)

    def test_flags_are_passed_on(self):
        done = self.call(
            "measure --with torch --out 'a b' --resume --device 1 --hw a100 --model qwen3-8b --layer "
            "--launch EAGER --kv-dtype bf16 --set model.kv_heads=x2"
        )
        self.assertCountEqual(
            done.stdout.splitlines()[2:],
            [
                "--out=a b",
                "--resume",
                "--device=1",
                "--hardware=a100",
                "--model=qwen3-8b",
                "--layer",
                "--launch=eager",
                "--kv-dtype=bf16",
                "--kv-heads=16",
            ],
        )

    def test_what_pytorch_would_not_do_is_refused(self):
        for flags, words in (
            ("--describe", "--describe"),
            ("--model gpt2 --tp 2", "--tp"),
            ("--model gpt2 --stack probe", "--stack"),
            ("--model gpt2 --map o_proj.tile_m=64", "--map"),
            ("--model gpt2 --set model.gated=on", "model.layers"),
            ("--model gpt2 --set cores=3", "model.layers"),
            ("--model gpt2 --shapes in.csv", "--shapes"),
            ("--hw h1000", "h1000"),
        ):
            self.assert_refused(f"measure --with torch --out out.csv {flags}", words)
        self.assert_refused("measure --with jax --out out.csv", "probe, torch")

    def test_a_missing_python_or_pytorch_is_named(self):
        self.program = TILESIM
        self.environment["TILESIM_PYTHON"] = "no-such-python"
        said = self.call("measure --with torch --out out.csv", status=1).stderr
        self.assert_says(said, "no-such-python", "TILESIM_PYTHON")
        # -S leaves out the installed packages.
        bare = self.write("bare", f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
        bare.chmod(0o755)
        self.environment["TILESIM_PYTHON"] = str(bare)
        said = self.call("measure --with torch --out out.csv", status=1).stderr
        self.assert_says(said, "no PyTorch", "validate")


if __name__ == "__main__":
    unittest.main(verbosity=2)
