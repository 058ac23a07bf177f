"""Registers, SMEM and L2 each change a time, and --explain says why."""

import itertools
import re
import unittest

from program import ProgramTest

ATTENTION = "kernel attention q_len=4096 kv_len=4096 heads=32 head_dim=128"


class Capacities(ProgramTest):
    def explained(self, line, change):
        """The time, and the last kernel's row in the table of how each was cut up, by heading."""
        line = f"{line} --set {change}"
        text = self.call(f"{line} --explain").stdout.split("How each was cut up")[1]
        row = {}
        # A wide table goes on below itself, and its headings may take two lines.
        for table in itertools.takewhile(lambda part: "---" in part, text.split("\n\n")[1:]):
            headings, rule, rows = re.split(r"^([- ]+)$", table, maxsplit=1, flags=re.M)
            for column in (slice(*dashes.span()) for dashes in re.finditer("-+", rule)):
                heading = " ".join(part[column].strip() for part in headings.splitlines())
                row[heading.strip()] = rows.splitlines()[-1][column].strip()
        return self.json(line)["time_us"], row

    def test_fewer_registers_hold_fewer_blocks(self):
        for line, change, blocks in (
            (f"{ATTENTION} --hw a100", "x0.5", ("2", "1")),
            ("kernel gelu rows=8192 cols=4096 --hw h100", "x0.25", ("16", "4")),
        ):
            with self.subTest(line):
                time, whole = self.explained(line, "registers.capacity=x1")
                slower, cut = self.explained(line, f"registers.capacity={change}")
                self.assertGreater(slower, 1.05 * time)
                self.assertEqual((whole["a core"], cut["a core"]), blocks)
                self.assertEqual(cut["limited by"], "registers")
                self.assertEqual(cut["mapping"], whole["mapping"])

    def test_smem_sets_the_tile_of_attention(self):
        times, rows = zip(
            *(self.explained(f"{ATTENTION} --hw h100", f"smem.capacity=x{x}") for x in (0.25, 1, 2)),
            strict=True,
        )
        self.assertGreater(times[0], 1.5 * times[1])
        self.assertGreater(1.01 * times[1], times[2])
        keys = [int(re.match(r"\d+x(\d+)", row["mapping"])[1]) for row in rows]
        self.assertTrue(keys[0] < keys[1] <= keys[2], keys)
        self.assertEqual(rows[0]["limited by"], "smem")

    def test_smem_sets_how_much_of_the_depth_a_gemm_buffers(self):
        def buffered(change):
            time, row = self.explained("kernel gemm m=4096 n=4096 k=4096 --hw h100", change)
            depth, stages = re.match(r"\d+x\d+x(\d+), (\d+) stage", row["mapping"]).groups()
            return time, int(depth) * int(stages)

        less, whole, more = (buffered(f"smem.capacity=x{x}") for x in (0.25, 1, 2))
        self.assertGreater(less[0], 1.1 * whole[0])
        self.assertTrue(less[1] < whole[1] < more[1], (less, whole, more))

    def test_a_larger_l2_hits_more_often(self):
        line = "kernel gemm m=8192 n=8192 k=8192 --hw l4 --set sram.scaling=off"
        slower, small = self.explained(line, "l2.capacity=x0.25")
        time, large = self.explained(line, "l2.capacity=x2")
        self.assertGreater(slower, 1.05 * time)
        self.assertGreater(int(large["l2 hits"].rstrip("%")), int(small["l2 hits"].rstrip("%")) + 4)


if __name__ == "__main__":
    unittest.main()
