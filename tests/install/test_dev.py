"""./dev on pretended machines: its PATH holds the shell's usual tools, and mocks that log their calls."""

import re
import shutil
import subprocess
import unittest

from program import ROOT, ProgramTest

USUAL = "bash cat chmod dirname echo env grep ln mkdir nproc readlink rm sed touch xargs"
TOOLS = {"c++": "g++", "cmake": "cmake", "ninja": "ninja-build", "pkg-config": "pkg-config"}
# It lacks the libraries in $HOME/lacks, and can do without SimGrid.
CMAKE = """
if [[ $1 == --build ]]; then
  printf '#!/bin/sh\\necho "ran $*"\\n' >"$2/tilesim" && chmod +x "$2/tilesim" && echo compiling
  exit
fi
cat "$HOME/lacks" >"$4/missing-packages"
echo "CMAKE_HOME_DIRECTORY:INTERNAL=$2" >"$4/CMakeCache.txt"
echo "CMAKE_CXX_COMPILER:FILEPATH=$(command -v "${CXX:-c++}")" >>"$4/CMakeCache.txt"
if grep -q 'fmt\\|tbb' "$HOME/lacks"; then echo "CMake Error"; exit 1; fi
touch "$4/build.ninja"
"""
APT = """
[[ $1 == install ]] || exit 0
if [[ $* == *" lib"* ]]; then echo >"$HOME/lacks"; fi
if [[ $* == *" cmake"* ]]; then ln -s "$HOME/cmake" "$HOME/bin"; fi
"""


class Dev(ProgramTest):
    def setUp(self):
        super().setUp()
        for name in ("dev", "cmake/Dependencies.cmake"):
            self.write(f"checkout/{name}", (ROOT / name).read_text())
        self.write("lacks", "\n")
        for name in TOOLS:
            self.mock(name, CMAKE if name == "cmake" else "")
        self.mock("apt-get", APT)
        self.mock("sudo", 'exec "$@"')
        self.mock("id", "echo 1000")
        for name in USUAL.split():
            (self.folder / "bin" / name).symlink_to(shutil.which(name))

    def mock(self, name, script):
        log = f'echo "{name} $*" >>"$HOME/calls"'
        self.write(f"bin/{name}", f"#!/usr/bin/env bash\n{log}\n{script}\n").chmod(0o755)

    def remove(self, *names):
        for name in names:
            (self.folder / "bin" / name).rename(self.folder / name)

    def dev(self, *arguments, status=0, **variables):
        calls = self.write("calls", "")
        done = subprocess.run(
            [shutil.which("bash"), "checkout/dev", *(arguments or ("run", "hw", "list"))],
            cwd=self.folder,
            env={"PATH": str(self.folder / "bin"), "HOME": str(self.folder), **variables},
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertNotIn("command not found", done.stderr)
        if not arguments:
            self.assertEqual(done.stdout, "" if status else "ran hw list\n")
        self.calls = calls.read_text()
        return done.stderr

    def installed(self):
        return re.findall(r"^apt-get install .*--no-install-recommends (.*)", self.calls, re.MULTILINE)

    def test_with_all_present_it_needs_no_root(self):
        self.dev()
        self.assertNotRegex(self.calls, "sudo|apt-get")
        self.dev("build")
        self.assertNotRegex(self.calls, "sudo|apt-get")

    def test_other_tools_will_do(self):
        self.remove("c++", "ninja", "pkg-config")
        for name in ("clang++", "make", "pkgconf"):
            self.mock(name, "")
        self.dev()
        self.assertNotRegex(self.calls, "sudo|apt-get|-G Ninja")

    def test_it_installs_only_what_is_missing_through_sudo(self):
        self.remove("cmake")
        self.write("lacks", "libfmt-dev libsimgrid-dev\n")
        self.assertNotIn("CMake Error", self.dev())
        self.assertEqual(self.installed(), ["cmake", "libfmt-dev libsimgrid-dev"])
        self.assertEqual(self.calls.count("sudo "), self.calls.count("\napt-get "))

    def test_root_needs_no_sudo(self):
        self.mock("id", "echo 0")
        self.write("lacks", "libtbb-dev\n")
        self.dev()
        self.assertEqual(self.installed(), ["libtbb-dev"])
        self.assertNotIn("sudo", self.calls)

    def test_without_sudo_it_says_what_to_run(self):
        self.write("lacks", "libfmt-dev libtbb-dev\n")
        self.mock("sudo", "exit 1")
        self.assertIn("As root, run: apt-get install libfmt-dev libtbb-dev\n", self.dev(status=1))
        self.remove("sudo")
        self.assertIn("As root, run: apt-get install libfmt-dev libtbb-dev\n", self.dev(status=1))
        self.assertNotRegex(self.calls, "apt-get|--build")

    def test_it_goes_on_without_simgrid_and_does_not_ask_at_every_run(self):
        self.write("lacks", "libsimgrid-dev\n")
        self.mock("sudo", "exit 1")
        self.assert_says(self.dev(), "apt-get install libsimgrid-dev", "going on without")
        self.dev()
        self.assertNotIn("sudo", self.calls)

    def test_without_apt_it_lists_what_to_install(self):
        self.remove("apt-get")
        self.write("lacks", "libfmt-dev\n")
        self.assertIn("Debian packages: libfmt-dev\n", self.dev(status=1))
        self.remove(*TOOLS)
        page = (ROOT / "docs/how-to/install.md").read_text()
        libraries = re.search(r"\| The program \|.*`(.*)`", page)[1]
        self.assert_says(self.dev(status=1), " ".join(TOOLS.values()), libraries, "libsimgrid-dev")
        self.assert_says(self.dev("lint", status=1), "clang-format", "python3-venv", "shellcheck")
        self.assertNotIn("sudo", self.calls)

    def test_cxx_chooses_the_compiler(self):
        self.mock("clang++", "")
        self.dev()
        self.dev(CXX="clang++")
        self.assertIn("cmake -S", self.calls)
        for variables in ({"CXX": "clang++"}, {}):
            self.dev(**variables)
            self.assertNotIn("cmake -S", self.calls)
        self.assertIn("CXX names clang++-99", self.dev(status=1, CXX="clang++-99"))

    def test_a_wrong_command_shows_the_usage(self):
        for arguments in (["rnu"], ["sanitize", "memory"]):
            self.assertIn("usage: ./dev", self.dev(*arguments, status=2))


if __name__ == "__main__":
    unittest.main()
