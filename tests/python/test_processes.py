"""Threads, child processes and Ctrl-C.

A simulation that reads its requests from a pipe lasts for as long as the test wants, so nothing is timed.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
import unittest
from pathlib import Path

import tilesim
from package import LAYER, LAYER_FLAGS, PackageTest


def sharded(seq):
    return tilesim.run(**{**LAYER, "seq": seq}, tp=2)


def swept():
    return tilesim.sweep(**LAYER, vary={"batch": "1..8"}).to_csv() + tilesim.sensitivity(**LAYER).to_csv()


class Processes(PackageTest):
    def start(self, script):
        # A test runner in the background starts its children with Ctrl-C ignored.
        prelude = "import signal, tilesim; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        child = subprocess.Popen(
            [sys.executable, "-B", "-c", prelude + script], stdout=subprocess.PIPE, text=True
        )
        self.within(child)
        self.addCleanup(child.kill)
        return child

    def test_other_threads_run_during_a_simulation(self):
        os.mkfifo("pipe")
        script = """
import threading, tilesim
options = dict(model="gpt2", hw="h100", requests="pipe")
thread = threading.Thread(target=lambda: print(tilesim.run(**options).inputs["requests"]))
thread.start()
with open("pipe", "w") as pipe:
    pipe.write("seq\\n5\\n")
"""
        self.assertEqual(self.python("-c", script).stdout, "[{'seq': 5, 'context': 0}]\n")

    def test_ctrl_c_ends_a_run_at_steps(self):
        os.mkfifo("pipe")
        child = self.start("""
try:
    tilesim.run(model="llama-3.1-8b", hw="h100", requests="pipe", detail="steps")
except KeyboardInterrupt:
    print(tilesim.kernel("gemm", m=64, n=64, k=64, hw="h100").flops)
""")
        # Once the child has opened its requests, it is inside a run of many millions of tasks.
        Path("pipe").write_text("seq\n65536\n")
        child.send_signal(signal.SIGINT)
        self.assertEqual(child.communicate(timeout=60)[0], f"{2 * 64**3}\n")

    def test_children_simulate_several_devices(self):
        self.needs_network_worker()
        sharded(8)
        for method, seq in ("fork", 24), ("spawn", 40):
            with self.subTest(method), multiprocessing.get_context(method).Pool(1) as pool:
                theirs = pool.apply_async(sharded, [seq]).get(60)
                self.assertEqual(theirs.to_dict(), sharded(seq).to_dict())
                self.assertGreater(theirs.traffic_bytes["link"], 0)
                with self.refused("seq"):
                    pool.apply_async(sharded, [0]).get(60)

    def test_a_child_that_is_forked_after_a_sweep_can_sweep(self):
        ours = swept()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            self.assertEqual(pool.apply_async(swept).get(60), ours)
        self.assertEqual(swept(), ours)

    def test_ctrl_c_ends_a_sweep(self):
        # These points would take hours. The timer counts CPU time, so it rings in the middle of them.
        child = self.start("""
signal.signal(signal.SIGVTALRM, signal.default_int_handler)
try:
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.5)
    tilesim.sweep(model="gpt2", hw="h100", vary={"batch": "1..3000", "seq": "1..1000"})
except KeyboardInterrupt:
    print(len(tilesim.sweep(model="gpt2", hw="h100", vary={"batch": [1, 2]})))
""")
        self.assertEqual(child.communicate(timeout=60)[0], "2\n")

    def test_the_package_runs_the_command(self):
        line = f"run {LAYER_FLAGS}"
        self.assertEqual(self.python("-m", "tilesim", *line.split()).stdout, self.call(line).stdout)
        self.assertEqual(
            self.python("-m", "tilesim", "rnu", status=2).stderr, self.call("rnu", status=2).stderr
        )


if __name__ == "__main__":
    unittest.main()
