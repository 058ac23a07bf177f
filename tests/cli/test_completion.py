"""Shell completion: what the program offers, and what a Tab does in real shells."""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess
import unittest

from program import ROOT, ProgramTest


class Offers(ProgramTest):
    def offered(self, line):
        lines = self.call(f"__complete {shlex.quote('tilesim ' + line)}").stdout.splitlines()
        return [each.split("\t")[0] for each in lines[1:]]

    def commands(self, parent=""):
        for name in self.offered(parent):
            if "COMMAND" in self.call(f"{parent}{name} --help").stdout.splitlines()[1]:
                yield from self.commands(f"{parent}{name} ")
            else:
                yield parent + name

    def test_commands_and_flags_are_those_of_the_help(self):
        listed = re.findall(r"^  ([a-z]+)  ", self.call("--help").stdout, re.MULTILINE)
        self.assertEqual(self.offered(""), listed)
        commands = list(self.commands())
        self.assertIn("hw show", commands)
        for command in commands:
            flags = re.findall(
                r"^  (?:-h,)?(--[a-z0-9-]+)", self.call(f"{command} --help").stdout, re.MULTILINE
            )
            self.assertCountEqual(self.offered(f"{command} --"), flags, command)

    def test_every_closed_set_is_offered(self):
        run = "run --model gpt2 --hw h100"
        closed = 0
        for flag in re.findall(
            r"^  (--[a-z-]+) (?:NAME|FORMAT)", self.call("run --help").stdout, re.MULTILINE
        ):
            choices = re.search(r"choose from (.*)", self.call(f"{run} {flag} ?", status=2).stderr)
            if choices and not flag.endswith("dtype"):
                closed += 1
                self.assertEqual(self.offered(f"{run} {flag} "), choices[1].split(", "))
            self.assertTrue(self.offered(f"{run} {flag} "), flag)
        self.assertGreater(closed, 7)
        for dtype in self.offered("run --dtype "):
            self.call(f"kernel gemm m=64 n=256 k=256 --hw b200 --dtype {dtype}")

    def test_presets_are_those_of_the_lists(self):
        for kind, key in ("hw", "devices"), ("model", "models"), ("stack", "stacks"), ("system", "systems"):
            names = [row["name"] for row in self.json(f"{kind} list")[key]]
            self.assertEqual(self.offered(f"run --{kind} "), names)
            self.assertEqual(self.offered(f"{kind} show "), names)

    def test_keys_follow_the_device_and_op_on_the_line(self):
        self.write("chip.toml", (ROOT / "examples/hardware/h100-host.toml").read_text())
        self.assertEqual(self.offered("run --hw chip.toml --set host.ba"), ["host.bandwidth="])
        self.assertEqual(self.offered("run --hw a100 --set host.ba"), [])
        figures = self.json("hw show h100")["figures"]
        offered = self.offered("hw show h100 --set ")
        self.assertIn("l2.capacity=", offered)
        self.assertLessEqual({key.removesuffix("=") for key in offered}, set(figures))
        self.assertEqual(self.offered("run --hw absent.toml --set l2.cap"), ["l2.capacity="])
        self.assertEqual(self.offered("run --set model.kv_h"), ["model.kv_heads="])
        self.assertEqual(self.offered("kernel gemm --set model."), [])
        self.assertEqual(self.offered("kernel attention --hw h100 q"), ["q_len="])
        self.assertEqual(self.offered("kernel attention q_len=1 q"), [])
        self.assertEqual(self.offered("kernel gemm q"), [])
        self.assertEqual(self.offered("sweep gemm --vary tile_m"), ["tile_m="])
        self.assertEqual(self.offered("compare --variant batch=2,phase=d"), ["batch=2,phase=decode"])

    def test_a_flag_is_offered_again_only_if_it_repeats(self):
        self.assertEqual(self.offered("run --seq 1 --set cores=1 --se"), ["--sequence-parallel", "--set"])

    def test_any_line_is_answered_quietly(self):
        for line in (
            "",
            "tilesim",
            "tilesim nope ",
            "tilesim run --nope=",
            "tilesim run '--hw",
            "tilesim run \\",
        ):
            self.assertEqual(self.call(f"__complete {shlex.quote(line)}").stderr, "")

    def test_only_known_shells(self):
        self.assert_refused("completion powershell", "bash, zsh, fish")


class Shells(ProgramTest):
    # What is typed before a Tab, and the words after it. The cursor is at @.
    CASES = (
        ("sens", "sensitivity @"),
        ("hw sh", "hw show @"),
        ("hw show l40", "hw show l40s @"),
        ("run --pha", "run --phase @"),
        ("run --phase d", "run --phase decode @"),
        ("run --phase=d", "run --phase=decode @"),
        ("run --model deepseek-r", "run --model deepseek-r1 @"),
        ("run --set l2.cap", "run --set l2.capacity=@"),
        ("run --set=hbm.ba", "run --set=hbm.bandwidth=@"),
        ("run --place kv", "run --place kv_cache=@"),
        ("kernel rms", "kernel rmsnorm @"),
        ("kernel rmsnorm ro", "kernel rmsnorm rows=@"),
        ("kernel rmsnorm cache=w", "kernel rmsnorm cache=warm @"),
        ("sweep --vary hw=a100,l40", "sweep --vary hw=a100,l40s @"),
        ("run --hw zet", "run --hw zeta_chip.toml @"),
        ("run --hw=zet", "run --hw=zeta_chip.toml @"),
        ("run --requests yon", "run --requests yonder/@"),
        ("predict yonder/r", "predict yonder/rows.csv @"),
        ("run --batch zet", "run --batch zet@"),
    )

    def press_tabs(self, shell, flags, setup):
        if not shutil.which(shell):
            self.skipTest(f"{shell} is not installed")
        self.write("zeta chip.toml", "")
        self.write("yonder/rows.csv", "")
        show = self.write(
            "bin/show", '#!/bin/sh\nshift\nfor word; do echo "$word"; done | tr " \\n" "_ " >shown\n'
        )
        show.chmod(0o755)
        (self.folder / "bin/tilesim").symlink_to(self.program)
        environment = {
            "HOME": str(self.folder),
            "PATH": f"{show.parent}:{os.environ['PATH']}",
            "TERM": "xterm",
        }
        terminal, inner = pty.openpty()
        self.addCleanup(os.close, terminal)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), inner)
        # setsid makes the terminal the shell's own, which fish insists on.
        line = ["setsid", "--ctty", "--wait", shell, *flags]
        child = subprocess.Popen(line, cwd=self.folder, env=environment, **streams)
        os.close(inner)
        self.addCleanup(child.wait)
        self.addCleanup(child.kill)

        def enter(keys):
            os.write(terminal, f"{keys}; printf '%s\\n' do''ne\r".encode())
            seen = b""
            while not re.search(rb"done\r\n.*ready>", seen, re.DOTALL):
                self.assertTrue(select.select([terminal], [], [], 60)[0], seen)
                seen += os.read(terminal, 4096)

        enter(setup)
        for typed, expected in self.CASES:
            with self.subTest(typed):
                # Ctrl-A and Ctrl-E go to the ends of the line.
                enter(f"tilesim {typed}\t@\x01show \x05")
                self.assertEqual((self.folder / "shown").read_text().strip(), expected)

    def test_bash(self):
        self.press_tabs("bash", ["--norc", "-i"], "PS1='ready> '; source <(tilesim completion bash)")

    def test_zsh(self):
        setup = "PS1='ready> '; bindkey -e; autoload compinit; compinit -uD; source <(tilesim completion zsh)"
        self.press_tabs("zsh", ["-f", "-i"], setup)

    def test_zsh_from_a_folder_of_functions(self):
        self.write("functions/_tilesim", self.call("completion zsh").stdout)
        setup = "PS1='ready> '; bindkey -e; fpath+=(~/functions); autoload compinit; compinit -uD"
        self.press_tabs("zsh", ["-f", "-i"], setup)

    def test_fish(self):
        setup = "function fish_prompt; echo 'ready> '; end; tilesim completion fish | source"
        self.press_tabs("fish", ["--no-config", "-i"], setup)


if __name__ == "__main__":
    unittest.main()
