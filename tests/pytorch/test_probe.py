"""The two instruments time the same shapes, and call a GPU by the same name."""

import subprocess
import sys
import unittest

from timing import TorchTest, tool

PROBE_SUITE = sys.argv.pop(1)


def probe(*words):
    return subprocess.run([PROBE_SUITE, *words], capture_output=True, text=True, check=True).stdout


def shapes(rows):
    planned = (tool.planning.plan_shape(row, None)[0] | {"dtype": row.get("dtype")} for row in rows)
    return {frozenset(cells.items()) for cells in planned}


class LikeTheProbe(TorchTest):
    def test_the_quick_suites_are_equal_where_pytorch_has_the_kernel(self):
        theirs = []
        for line in probe().splitlines():
            row = dict(word.split("=") for word in line.split())
            own_gemm = row["op"] == "gemm" and row["stack"] == "probe"
            if not (own_gemm or row["op"] == "rope" or "devices" in row):
                theirs.append(row | {"op": row["op"].replace("read", "copy")})
        self.assertEqual(
            shapes(row for row in tool.suite.quick_suite() if row["op"] != "step"), shapes(theirs)
        )

    def test_each_product_has_the_probe_s_preset(self):
        for (name, cores), preset in tool.devices.PRESETS.items():
            self.assertEqual(probe(f"NVIDIA {name}", str(cores)), preset)


if __name__ == "__main__":
    unittest.main(verbosity=2)
