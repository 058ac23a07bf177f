"""The three example studies, and the conclusions that they print."""

import importlib.util
import sys
import unittest
from pathlib import Path

from program import ROOT, ProgramTest

SKIPPED = 77


class Studies(ProgramTest):
    program = Path(sys.executable)

    def run_study(self, name):
        table, conclusion = self.call(f"-B '{ROOT}/examples/{name}.py'").stdout.split("\n\n")
        self.assertTrue((self.folder / f"{name}.png").read_bytes().startswith(b"\x89PNG"))
        return {row.split()[0]: row.split()[1:] for row in table.splitlines()[1:]}, conclusion

    def test_decode_wants_bandwidth_and_not_cache(self):
        rows, conclusion = self.run_study("l2_against_hbm")
        self.assertTrue(1.5 < float(rows["hbm.bandwidth"][2][:-1]) < 2)
        self.assertLess(float(rows["l2.capacity"][2][:-1]), 1.05)
        self.assertIn("For decode, bound by hbm, spend on hbm.bandwidth", conclusion)

    def test_attention_needs_both_smem_and_registers(self):
        rows, conclusion = self.run_study("attention_sram")
        h100 = float(rows["228"][2])
        self.assertGreater(float(rows["32"][2]), 1.1 * h100)
        self.assertGreater(float(rows["228"][0]), 1.1 * h100)
        smem = conclusion.split()[0]
        self.assertLessEqual(min(map(float, rows[smem])), 1.021 * h100)

    def test_every_chip_keeps_to_the_area_and_each_is_best_at_its_goal(self):
        rows, conclusion = self.run_study("h100_area")
        for row in rows.values():
            self.assertTrue(800 < int(row[-4]) <= 814, row)
        for goal, column in (("prefill", -3), ("decode", -2), ("request", -1)):
            self.assertEqual(float(rows[goal][column]), min(float(row[column]) for row in rows.values()))
        self.assertGreater(float(rows["decode"][0][1:]), 1)
        self.assertIn(f"{rows['request'][-5]} cores for the H100's 132", conclusion)


if __name__ == "__main__":
    if not importlib.util.find_spec("matplotlib"):
        print("Skipped: these need matplotlib, which ./dev test installs")
        sys.exit(SKIPPED)
    unittest.main()
