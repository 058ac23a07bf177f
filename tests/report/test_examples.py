"""The examples that draw a figure, and the conclusions that they print."""

import importlib.util
import sys
import unittest
from pathlib import Path

from program import ROOT, ProgramTest

SKIPPED = 77


class Examples(ProgramTest):
    program = Path(sys.executable)

    def run_example(self, name):
        table, conclusion = self.call(f"'{ROOT}/examples/{name}.py'").stdout.split("\n\n")
        self.assertTrue((self.folder / f"{name}.png").read_bytes().startswith(b"\x89PNG"))
        return [row.split() for row in table.splitlines()[1:]], conclusion

    def test_flash_attention_gains_by_keeping_the_scores_on_chip(self):
        rows, conclusion = self.run_example("flash_attention")
        speedups, savings = ([float(row[column][:-1]) for row in rows] for column in (3, 4))
        self.assertGreater(min(speedups), 1)
        self.assertGreater(speedups[-1], speedups[0])
        self.assertGreater(savings[-1], 10 * savings[0])
        self.assertIn("is bound by hbm; flash is bound by matrix", conclusion)

    def test_a_linear_layer_leaves_memory_behind_near_the_ridge(self):
        rows, _ = self.run_example("ridge")
        self.assertEqual([row[0] for row in rows], ["a10", "a100", "h100", "b200", "tpu-v5e"])
        for device, ridge, bound, _, crossing, best in rows:
            self.assertEqual(bound, "hbm", device)
            # In 16 bits a wide layer's intensity is about its batch. The sustained rate sets the lower ridge.
            sustained_ridge = float(ridge) * float(best[:-1]) / 100
            self.assertTrue(sustained_ridge / 2 < int(crossing) < float(ridge) * 2.5, device)


if __name__ == "__main__":
    if not importlib.util.find_spec("matplotlib"):
        print("Skipped: these need matplotlib, which ./dev test installs")
        sys.exit(SKIPPED)
    unittest.main()
