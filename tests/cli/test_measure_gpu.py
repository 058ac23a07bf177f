"""The script for a bare GPU machine: with stand-ins for its tools, and for real as far as the driver."""

import os
import shutil
import subprocess
import sys
import unittest

from program import ROOT, TILESIM, ProgramTest, rows_of

SCRIPT = "validate/cuda/measure-gpu.sh"
PLAIN_TOOLS = "bash sh cat date dirname grep ls mkdir mktemp nproc readlink realpath rm sed tee wc"

# One program plays every tool. It notes its call, and fails as the variable FAULTS says. No figure is real.
STAND_IN = f"""#!{sys.executable}
import os, pathlib, sys
tool, words = os.path.basename(sys.argv[0]), sys.argv[1:]
with open(os.environ["CALLS"], "a") as calls:
    print(tool, *words, file=calls)
def value(flag):
    return words[words.index(flag) + 1]
def write(flag, text):
    pathlib.Path(value(flag)).write_text(text)
def fails(name):
    return name in os.environ["FAULTS"].split()

if tool == "timeout":
    command = [word for word in words if not word.startswith("--kill-after")][1:]
    sys.exit(124) if fails("hang") and "--self-test" in command else os.execvp(command[0], command)
elif tool == "nvidia-smi":
    print("12.0")
elif tool == "cmake" and "--build" in words:
    os.makedirs(value("--build"))
    os.symlink(os.path.realpath(sys.argv[0]), value("--build") + "/tilesim-probe")
elif tool == "ncu" and fails("permission"):
    write("--log-file", "==ERROR== ERR_NVGPUCTRPERM - The user does not have permission\\n")
    sys.exit(1)
elif tool == "ncu":
    header = '==PROF== Connected\\n"ID","Range","Kernel Name","Metric Name","Metric Unit","Metric Value"\\n'
    write("--log-file", header + '"0","<default domain>:row 1","gemm","dram__bytes.sum","byte","12,345"\\n')
elif "--describe" in words:
    preset = "" if fails("preset") else "# This product has a preset: h100-sxm\\n"
    write("--out", preset + 'format_version = 1\\nbase = "h100"\\n')
elif "--out" in words:
    header = "hardware,op,m,n,k,latency_us,energy_j\\n"
    if fails(value("--out")):
        write("--out", header)
        sys.exit("it went wrong")
    hardware = value("--hardware") if "--hardware" in words else "h100"
    write("--out", header + hardware + ",gemm,64,64,64,3,0.001\\n")
"""


class ScriptTest(ProgramTest):
    def measure(self, *words, status=0, root=ROOT):
        done = subprocess.run(
            [root / SCRIPT, *words], cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def left(self):
        return sorted(path.name for path in (self.folder / "my gpu").iterdir())


class WithStandIns(ScriptTest):
    def setUp(self):
        super().setUp()
        stand_in = self.write("bin/stand-in", STAND_IN)
        stand_in.chmod(0o755)
        self.tools = stand_in.parent
        for tool in ("cmake", "nvcc", "nvidia-smi", "ncu", "python3", "timeout"):
            (self.tools / tool).symlink_to(stand_in)
        for tool in PLAIN_TOOLS.split():
            (self.tools / tool).symlink_to(shutil.which(tool))
        (self.folder / "tmp").mkdir()
        self.environment = {
            "PATH": str(self.tools),
            "CUDA_HOME": str(self.folder),
            "TMPDIR": str(self.folder / "tmp"),
            "CALLS": str(self.folder / "calls"),
            "FAULTS": "",
        }

    def calls(self, tool):
        return [
            line for line in (self.folder / "calls").read_text().splitlines() if line.startswith(tool + " ")
        ]

    def test_its_folder_becomes_one_page(self):
        self.measure("my gpu")
        files = ["gpu.toml", "log.txt", "probe.csv", "torch.csv", "traffic.csv", "traffic.ncu.csv"]
        self.assertEqual(self.left(), files)
        self.assertEqual(list((self.folder / "tmp").iterdir()), [])
        self.assertEqual(rows_of((self.folder / "my gpu/torch.csv").read_text())[0]["hardware"], "h100-sxm")
        found = self.json("validate 'my gpu' --report gpu.html")
        self.assertEqual([row["measured_bytes"] for row in found["traffic"]], [12345])
        self.assert_says((self.folder / "gpu.html").read_text(), "probe", "torch", "traffic")

    def test_a_gpu_with_no_preset_is_scored_on_its_own_file(self):
        self.environment["FAULTS"] = "preset"
        self.measure("my gpu")
        self.assertEqual(rows_of((self.folder / "my gpu/probe.csv").read_text())[0]["hardware"], "gpu.toml")
        self.call("validate 'my gpu'")

    def test_every_part_runs_on_the_chosen_gpu_within_the_limit(self):
        self.environment["CUDA_VISIBLE_DEVICES"] = "5,7"
        self.measure("my gpu", "1")
        self.assertIn("--id=7", self.calls("nvidia-smi")[0])
        self.assertIn("-DTILESIM_PROBE_ARCHITECTURES=120 ", self.calls("cmake")[0])
        parts = [call for call in self.calls("timeout") if "--kill-after" in call]
        self.assertEqual([call.count("--device 1") for call in parts], [0] + [1] * 6)
        self.assertLess(max(int(call.split()[2]) for call in parts), 8 * 60)
        self.assert_says(self.calls("ncu")[0], "--cache-control none", "--steady", "--shapes traffic.csv")

    def test_a_part_that_fails_or_hangs_stops_no_other(self):
        self.environment["FAULTS"] = "hang permission probe.csv"
        said = self.measure("my gpu", status=1)
        self.assert_says(
            said, "self-test: stopped", "may not read the GPU's counters", "probe: failed", "torch: done"
        )
        self.assertEqual(self.left(), ["gpu.toml", "log.txt", "torch.csv", "traffic.csv"])
        self.assert_says((self.folder / "my gpu/log.txt").read_text(), "ERR_NVGPUCTRPERM", "it went wrong")
        self.call("validate 'my gpu'")

    def test_pytorch_alone_is_enough_for_its_part(self):
        for tool in ("nvcc", "ncu"):
            (self.tools / tool).unlink()
        self.assert_says(self.measure("my gpu", status=1), "needs cmake and nvcc", "ncu is not on PATH")
        self.assertEqual(self.left(), ["log.txt", "torch.csv"])

    def test_bad_input_is_refused_before_any_work(self):
        self.write("my gpu/probe.csv", "precious")
        self.assertIn("not empty", self.measure("my gpu", status=2))
        self.assertIn("DEVICE is x", self.measure("other", "x", status=2))
        self.assertIn("usage", self.measure(status=2))
        self.assertEqual((self.folder / "my gpu/probe.csv").read_text(), "precious")
        self.assertFalse((self.folder / "calls").exists())


@unittest.skipUnless(TILESIM.with_name("tilesim-probe").exists(), "there is no nvcc to build the probe")
class Rehearsal(ScriptTest):
    def test_it_builds_from_its_own_files_and_reaches_the_driver(self):
        bare = self.folder / "bare"
        for folder in ("validate/cuda", "frontend/python"):
            shutil.copytree(ROOT / folder, bare / folder)
        self.write("bin/nvidia-smi", "#!/bin/sh\necho 8.9\n").chmod(0o755)
        self.environment |= {
            "PATH": f"{self.folder}/bin:{os.environ['PATH']}",
            "CUDA_VISIBLE_DEVICES": "-1",
            "TIME_LIMIT": "9999",
            "PYTHON": sys.executable,
        }
        said = self.measure("my gpu", status=1, root=bare)
        self.assertIn("build: done", said)
        self.assertEqual(said.count("tilesim-probe: no GPU"), 4, said)
        self.assertRegex(said.partition("== torch")[2], "no GPU|PyTorch")
        self.assertEqual(self.left(), ["log.txt"])


if __name__ == "__main__":
    unittest.main(verbosity=2)
