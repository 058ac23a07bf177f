"""A wheel, and pip's install from git, each in a new virtual environment.

They are the real, optimised builds. Where ./dev has compiled the checkout through ccache, most of their
objects come from there; elsewhere each takes some minutes.
"""

import json
import re
import shlex
import shutil
import sys
import unittest
from pathlib import Path

from installed import BUILD, HAS_WORKER, PAGE, RUN, VERSION, InstallTest, block
from program import ROOT

SCRIPT = """
import json, sys, tilesim
options = dict(model="llama-3-8b", hw="h100", phase="decode", batch=32)
print(json.dumps({
    "file": tilesim.__file__,
    "version": tilesim.__version__,
    "run": tilesim.run(**options, **json.loads(sys.argv[1])).to_dict(),
    "sweep": list(tilesim.sweep(**options, vary={"cores": [66, 132]})["time_us"]),
    "maps": open("/proc/self/maps").read(),
}))
"""
CACHE = (BUILD / "CMakeCache.txt").read_text()
BUNDLED = ["csv", "fmt", "icudata", "icuuc", "re2", "tbb", "tomlplusplus"]


def generated(folder, names):
    at_root = [
        name for name in names if folder == str(ROOT) and re.match(r"build|dist$|\.venv$|\.git$", name)
    ]
    return [*at_root, "__pycache__", ".cache"]


class Pip(InstallTest):
    def setUp(self):
        super().setUp()
        # A copy has the uncommitted changes, and needs no repository.
        self.checkout = shutil.copytree(ROOT, self.folder / "checkout", ignore=generated, symlinks=True)
        self.empty = self.folder / "empty"
        self.empty.mkdir()
        self.venv = self.folder / "venv"
        self.shell('"$PYTHON" -m venv venv', PYTHON=sys.executable)
        self.environment |= {
            "PATH": f"{self.venv}/bin:{self.environment['PATH']}",
            "PIP_NO_COMPILE": "0",  # pip's way to say --no-compile
            "TMPDIR": str(self.folder),
        }
        if shutil.which("ccache"):
            # The cache knows a compilation by its flags and its paths from the build folder.
            flags = re.findall(r"^(?:TILESIM_WERROR|CMAKE_CXX_FLAGS(?:_RELEASE)?):.*", CACHE, re.MULTILINE)
            self.environment |= {
                "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
                "CCACHE_BASEDIR": str(self.folder),
                "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime",
                "SKBUILD_BUILD_DIR": "build",
                "CMAKE_ARGS": shlex.join(f"-D{flag}" for flag in flags),
            }

    def check_installed(self):
        shutil.rmtree(self.checkout)
        self.check_prefix(self.venv)
        layout = {"tp": 2, "system": str(self.platform())} if HAS_WORKER else {}
        done = self.shell(
            'python -c "$SCRIPT" "$LAYOUT"', cwd=self.empty, SCRIPT=SCRIPT, LAYOUT=json.dumps(layout)
        )
        found = json.loads(done.stdout)
        flags = " ".join(f"--{key} '{value}'" for key, value in layout.items())
        self.assertTrue(found["file"].startswith(str(self.venv)))
        self.assertEqual(found["version"], VERSION)
        self.assertEqual(found["run"], self.json(f"{RUN} {flags}"))
        self.assert_close(found["sweep"][0], self.json(f"{RUN} --set cores=66")["time_us"], 1e-6)
        self.assertIn(VERSION, self.shell("python -m tilesim --version", cwd=self.empty).stdout)

        # Neither the module nor the program takes these from the system.
        (package,) = self.venv.glob("lib/*/site-packages/tilesim")
        for loaded in (found["maps"], self.shell('ldd "$P/bin/tilesim"', P=package).stdout):
            paths = re.findall(rf"(/\S*)/lib({'|'.join(BUNDLED)})\.so", loaded)
            self.assertEqual({name for _, name in paths}, set(BUNDLED))
            self.assertEqual([folder for folder, _ in paths if not folder.startswith(str(package))], [])
        return package

    def borrow_nanobind(self):
        """pip's own lies at a new path each time, so the module would be compiled for both tests."""
        found = Path(re.search(r"^nanobind_DIR:PATH=(.*)", CACHE, re.MULTILINE)[1])
        if found.is_relative_to(ROOT / ".venv") and "CMAKE_ARGS" in self.environment:
            for folder in found.parents[1].glob("nanobind*"):
                shutil.copytree(folder, self.checkout / folder.relative_to(ROOT))
            same = self.checkout / found.relative_to(ROOT)
            self.environment["CMAKE_ARGS"] += " " + shlex.quote(f"-Dnanobind_DIR={same}")

    def test_a_wheel(self):
        self.borrow_nanobind()
        self.shell(block("pip wheel"), cwd=self.empty, CHECKOUT=self.checkout)
        package = self.check_installed()
        if shutil.which("dpkg"):
            self.assertLessEqual(
                {"LGPL-2.1", "libcsv", "nanobind"}, {p.name for p in package.glob("licenses/*")}
            )

        # The command finds its file for PyTorch, and runs it in its own Python whatever PATH says.
        line = 'PATH=/nowhere "$V/bin/tilesim" measure --out out.csv'
        self.assertIn(f"no PyTorch in {self.venv}", self.shell(line, succeeds=False, V=self.venv).stderr)

        # The command imports the package only to fetch a model.
        for line in ("model show acme/a", "run --hw h100 --model=acme/a", "sweep s.toml --out s.csv"):
            self.write("s.toml", 'format_version = 1\nhw = "h100"\nvary.model = ["acme/a"]\n')
            self.assertIn("HF_HUB_OFFLINE is set", self.shell(f"tilesim {line}", succeeds=False).stderr)
        imports = self.shell(f"tilesim {RUN}", PYTHONPROFILEIMPORTTIME=1).stderr
        self.assertIn("_tilesim_command", imports)
        self.assertNotIn("tilesim._native", imports)
        self.assertEqual(self.shell("tilesim rnu", succeeds=False).returncode, 2)

    @unittest.skipUnless(shutil.which("git"), "needs git")
    def test_from_git(self):
        commit = (
            "git -c user.name=test -c user.email=test@example.org -c commit.gpgsign=false commit -qm Copy"
        )
        self.shell(f"git init -q && git add -A && {commit}", cwd=self.checkout)
        self.shell(block("git+"), cwd=self.empty, URL=self.checkout.as_uri())
        self.check_installed()

    def test_a_machine_without_the_libraries_is_told_what_to_install(self):
        nowhere = [f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("INCLUDE", "LIBRARY", "PACKAGE")]
        said = self.shell(
            'pip install "$CHECKOUT" 2>&1',
            succeeds=False,
            CHECKOUT=self.checkout,
            CMAKE_ARGS=" ".join([f"-DCMAKE_FIND_ROOT_PATH={self.empty}", *nowhere]),
            PKG_CONFIG_LIBDIR=self.empty,
            PKG_CONFIG_PATH=self.empty,
        ).stdout
        listed = re.search(r"\| The program \|.*`(.*)`", PAGE)[1]
        self.assertIn(f"apt-get install {listed} libsimgrid-dev\n", said)


if __name__ == "__main__":
    unittest.main()
