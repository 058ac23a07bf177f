"""`cmake --install`, and programs that use the installed library."""

import unittest

from installed import BUILD, RUN, VERSION, InstallTest, block, needs_worker
from program import ROOT, rows_of

START = "cmake_minimum_required(VERSION 3.22)\nproject(page CXX)\nadd_executable(design_space main.cpp)\n"


class Prefix(InstallTest):
    def setUp(self):
        super().setUp()
        first = self.folder / "first"
        self.write("checkout/.keep", "")
        (self.folder / "checkout/build").symlink_to(BUILD)
        self.shell(block("cmake --install"), cwd=self.folder / "checkout", PREFIX=first)
        self.prefix = first.rename(self.folder / "moved prefix")

    def test_the_program(self):
        self.check_prefix(self.prefix)
        built = {path.name for path in BUILD.glob("tilesim*") if path.is_file() and not path.suffix}
        built.discard("tilesim-fit")  # it rewrites a checkout
        self.assertEqual({path.name for path in (self.prefix / "bin").iterdir()}, built)
        self.assertEqual(
            (self.prefix / "share/doc/tilesim/LICENSE").read_text(), (ROOT / "LICENSE").read_text()
        )
        line = '"$P/bin/tilesim" measure --with torch --out out.csv'
        started = self.shell(line, P=self.prefix, TILESIM_PYTHON="echo").stdout
        self.assertIn(f"{self.prefix}/bin/tilesim-torch", started)
        if "tilesim-probe" in built:
            self.assertIn("--shapes", self.shell('"$P/bin/tilesim-probe" --help', P=self.prefix).stdout)

    def test_only_the_public_surface_is_installed(self):
        self.assertEqual([path.name for path in self.prefix.glob("include/**/*.*")], ["tilesim.hpp"])
        header = (self.prefix / "include/tilesim/tilesim.hpp").read_text()
        self.assertNotRegex(header, r'#include ("|<.*[./])')
        symbols = self.shell(
            'nm -DC --defined-only "$P"/lib*/libtilesim.so', P=self.prefix
        ).stdout.splitlines()
        self.assertEqual([line for line in symbols if "tilesim::v1::" not in line], [])
        self.assertIn("Simulator::run", "".join(symbols))
        for path in self.prefix.rglob("*.cmake"):
            self.assertNotIn(str(ROOT), path.read_text())

    def test_the_example(self):
        done = self.shell(block("examples/cpp"), CHECKOUT=ROOT, PREFIX=self.prefix)
        self.assertIn(f"tilesim {VERSION}", done.stderr)
        rows = rows_of(done.stdout[done.stdout.index("tp,cores") :])
        self.assertEqual([row["tp"] for row in rows], ["1"] * 4 + ["2"] * 4)
        for row in rows:
            changes = " ".join(f"--set {key}={row[key]}" for key in ("cores", "hbm.bandwidth"))
            expected = self.json(f"{RUN} --tp {row['tp']} {changes}")
            self.assert_close(float(row["time_us"]), expected["time_us"])
            self.assert_close(float(row["hbm_bytes"]), expected["traffic_bytes"]["hbm"])
            self.assert_close(float(row["area_mm2"]), expected["area_mm2"])
            self.assertEqual(row["bound"], expected["bound"])

        refused = self.shell("design/design_space lama-3-8b", succeeds=False)
        self.assertEqual(refused.returncode, 2)
        self.assert_says(refused.stderr, "bad input", "llama-3-8b")

    @needs_worker
    def test_the_library_starts_the_worker_of_its_prefix(self):
        layout = f'{{"tp", 2}}, {{"system", "{self.platform()}"}}'
        self.write("main.cpp", block("main", "cpp").replace('{"cores", cores}', layout))
        self.write("CMakeLists.txt", START + block("find_package", "cmake"))
        self.shell(
            'cmake -B out -DCMAKE_PREFIX_PATH="$P" && cmake --build out && out/design_space', P=self.prefix
        )
        (self.prefix / "bin/tilesim-network").unlink()
        self.assertIn(
            "moved prefix/bin/tilesim-network", self.shell("out/design_space", succeeds=False).stderr
        )

    def test_the_pages_program(self):
        strict = "target_compile_options(design_space PRIVATE -std=c++17 -Wall -Wextra -Wpedantic -Werror)\n"
        self.write("page/CMakeLists.txt", START + block("find_package", "cmake") + strict)
        self.write("page/main.cpp", block("main", "cpp"))
        configure = 'cmake -S page -B out -DCMAKE_PREFIX_PATH="$P"'
        said = self.shell(f"{configure} && cmake --build out && out/design_space", P=self.prefix).stdout
        expected = self.json("run --model llama-3-8b --hw h100 --set cores=96")
        self.assertIn(f"96 cores: {expected['time_us']:.6g} us, bound by {expected['bound']}", said)

        self.write("page/CMakeLists.txt", START + "find_package(tilesim 99 REQUIRED)\n")
        self.assertIn(VERSION, self.shell(configure, succeeds=False, P=self.prefix).stderr)


if __name__ == "__main__":
    unittest.main()
