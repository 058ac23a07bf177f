"""The examples that draw a figure, and the conclusions that they print."""

import importlib.util
import itertools
import sys
import unittest
from pathlib import Path

from program import ROOT, ProgramTest

SKIPPED = 77


class Examples(ProgramTest):
    program = Path(sys.executable)

    def run_example(self, name):
        table, conclusion = self.call(f"-B '{ROOT}/examples/{name}.py'").stdout.split("\n\n")
        self.assertTrue((self.folder / f"{name}.png").read_bytes().startswith(b"\x89PNG"))
        return [row.split() for row in table.splitlines()[1:]], conclusion

    def run_study(self, name):
        rows, conclusion = self.run_example(name)
        return {row[0]: row[1:] for row in rows}, conclusion

    def test_flash_attention_gains_by_keeping_the_scores_on_chip(self):
        rows, conclusion = self.run_example("flash_attention")
        speedups, savings = ([float(row[column][:-1]) for row in rows] for column in (3, 4))
        self.assertGreaterEqual(min(speedups), 1)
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

    def test_bandwidth_speeds_a_user_up_and_capacity_takes_more_of_them(self):
        rows, conclusion = self.run_study("serving_curve")
        user, device, clients = (
            {chip: float(row[column]) for chip, row in rows.items()} for column in range(3)
        )
        self.assertTrue(1.3 * user["H100"] < user["bandwidth"] < 2 * user["H100"])
        self.assert_close(user["capacity"], user["H100"], 0.01)
        self.assertTrue(clients["capacity"] >= 2 * clients["H100"] and device["capacity"] > device["H100"])
        self.assertIn("gains most from bandwidth", conclusion)

    def test_a_server_wants_more_bandwidth_than_a_trainer(self):
        rows, _ = self.run_study("train_or_serve")
        self.assertGreater(float(rows["serve"][0][1:]), float(rows["train"][0][1:]))
        self.assertGreater(float(rows["train"][3]), float(rows["serve"][3]))

    def test_a_new_chip_is_the_same_from_either_start(self):
        rows, _ = self.run_study("new_chip")
        for start in ("h100", "b200"):
            memory, _, l2, _, _, area, _, regret = map(float, rows[start])
            self.assertTrue(memory >= 8 and l2 <= 64 and area <= 800, rows[start])
            self.assertLess(regret, 5)

    def test_hybrid_and_sparse_models_win_at_length_for_different_reasons(self):
        rows, conclusion = self.run_example("long_context")
        longest = {row[0]: list(map(float, row[2:5])) for row in rows if row[1] == "1048576"}
        for kind in ("hybrid", "sparse"):
            self.assertLess(longest[kind][0], longest["dense"][0] / 3)
        # An indexer still scores every pair of a prompt.
        self.assertTrue(longest["hybrid"][1] < longest["sparse"][1] < longest["dense"][1], longest)
        self.assertLess(longest["hybrid"][2], longest["dense"][2] / 3)
        self.assertGreater(longest["sparse"][2], longest["dense"][2])
        self.assertIn("dense: decode wants hbm.bandwidth", conclusion)

    def test_a_larger_nvlink_domain_never_hurts_and_helps_decode_most(self):
        rows, _ = self.run_example("nvlink_domain")
        decode, prefill = ([float(row[column]) for row in rows] for column in (1, 3))
        for rates in (decode, prefill):
            self.assertTrue(
                all(later >= 0.99 * earlier for earlier, later in itertools.pairwise(rates)), rates
            )
        self.assertGreater(decode[-1] / decode[0], max(1.15, prefill[-1] / prefill[0]))


if __name__ == "__main__":
    if not importlib.util.find_spec("matplotlib"):
        print("Skipped: these need matplotlib, which ./dev test installs")
        sys.exit(SKIPPED)
    unittest.main()
