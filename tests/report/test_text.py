"""What the commands print for people."""

import unittest

from program import ProgramTest, rows_of

MODEL = "--model llama-3.2-1b --hw h100"


class Text(ProgramTest):
    def text(self, line):
        """Checks that it fits."""
        text = self.call(line).stdout
        self.assertEqual([each for each in text.splitlines() if len(each) > 100], [], line)
        self.assertNotRegex(text, r"\d\n *(us|ms|MB|GB)\b")
        return text

    def test_every_table_fits_a_hundred_columns(self):
        for line in (
            *(f"{kind} list" for kind in ("hw", "model", "profile", "stack", "system")),
            "hw show h100",
            "model show deepseek-v3",
            f"run {MODEL} --explain",
            f"run {MODEL} --phase train",
            f"sensitivity {MODEL} --layer",
        ):
            with self.subTest(line):
                self.text(line)

    def test_each_of_many_runs_stands_beside_the_baseline(self):
        text = self.text(f"compare {MODEL} --hw mi300x --variant hbm.bandwidth=x0.1 --variant dtype=fp8")
        headings = [line.split() for line in text.splitlines() if line.startswith("operator")]
        self.assertEqual({words[1] for words in headings}, {"A"})
        self.assertEqual("".join(letter for words in headings for letter in words[3::3]), "BCDEF")

    def test_a_wide_sweep_loses_no_column_and_rounds_only_its_text(self):
        keys = ("hbm.bandwidth", "l2.bandwidth", "registers.bandwidth", "smem.bandwidth", "smem.capacity")
        varied = " ".join(f"--vary {key}=x1.23456789" for key in keys)
        text = self.text(f"sweep {MODEL} {varied} --vary seq=128,256 --out a.csv")
        self.assertGreaterEqual(text.count("x1.235 "), 2 * len(keys))
        self.assertIn("token_j", text.partition("has 2:")[2])
        self.assertEqual(rows_of((self.folder / "a.csv").read_text())[0][keys[0]], "x1.23456789")

    def test_a_layout_s_times_have_units_and_its_note_is_short(self):
        text = self.text("layouts --model llama-3-70b --hw h100 --devices 1 --phase decode --batch 1")
        self.assertRegex(text, r"\d ms .* does not fit\n")

    def test_validate_gives_its_scores_before_the_worst_rows(self):
        self.write("rows.csv", "hardware,op,m,n,k,latency_us\na100,gemm,64,64,64,9\n")
        self.assertRegex(self.text("validate rows.csv"), r"(?s)\Asuite .*\nline ")


if __name__ == "__main__":
    unittest.main()
