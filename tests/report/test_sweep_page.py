"""The page of `sweep`, as headless Chromium shows it."""

import importlib.util
import sys
import unittest

import test_pages
from program import ProgramTest, rows_of


class SweepPage(ProgramTest):
    setUpClass = classmethod(test_pages.Pages.setUpClass.__func__)
    all = test_pages.Pages.all
    open = test_pages.Pages.open

    def test_the_heat_map_has_the_rows_times_and_marks_what_is_not_feasible(self):
        flags = (
            "--vary batch=1..1024:x4 --vary hbm.bandwidth=x1,x0.5,x2 --require 'time_us<10ms' --out rows.csv"
        )
        answer = self.open(f"sweep --model llama-3-8b --hw h100 --phase decode {flags}", figures=6)
        self.assert_says(" ".join(self.all("h2")), "Curves", "Heat map", "Pareto front", "not feasible")
        rows = rows_of((self.folder / "rows.csv").read_text())
        rows.sort(key=lambda row: (int(row["batch"]), float(row["hbm.bandwidth"][1:])))
        for row, text in zip(rows, self.all(".heat td")[: len(rows)], strict=True):
            self.assertEqual(text.startswith("("), row["feasible"] == "false")
            self.assert_close(float(text.strip("()")), float(row["time_us"]) / 1e3, 0.005)
        self.assertEqual(len(self.all("[aria-label^=Area] circle")), len(answer["front"]))

    def test_a_front_has_a_line_and_a_column_for_each_objective_that_varies(self):
        self.open(
            "sweep --model llama-3-8b --hw h100 --phase decode --vary batch=1..64:x4 --out a.csv", figures=6
        )
        self.assertEqual(self.all("[aria-label^=Area]"), [])
        (steps,) = self.all("[aria-label='Tokens a second'] [stroke-dasharray]", "e.getAttribute('d')")
        self.assertEqual(steps.count("L"), 6)
        self.assertLessEqual({"tokens a second", "energy a token, J"}, set(self.all("th")))

    def test_a_logarithmic_range_s_values_are_rounded(self):
        line = (
            "sweep add rows=8 cols=8 --hw h100 --vary hbm.latency=x1..x2:log3 --vary cores=8,16 --out a.csv"
        )
        self.open(line, figures=6)
        self.assertIn("x1.414", self.all(".heat th"))
        self.assertNotIn("1.4142", self.page.inner_text("body"))

    def test_a_large_study_with_a_long_front_stays_small(self):
        flags = "--vary hbm.bandwidth=x0.1..x1 --vary hbm.capacity=1GiB..2GiB --vary dtype=bf16,fp16"
        path = self.folder / "report.html"
        answer = self.json(
            f"sweep read bytes=1e9 --hw h100 {flags} --samples 12000 --out a.csv --report {path}"
        )
        self.assertGreater(answer["front_points"], 1000)
        self.assertLess(path.stat().st_size, 400_000)
        self.page.goto(path.as_uri())
        self.assertEqual(self.page.evaluate(test_pages.COLLISIONS), [])
        self.assertEqual(len(self.all(".heat td")), 16 * 16)

    def test_names_stay_text_and_a_study_may_have_no_front(self):
        name = "<img src=x>.toml"
        self.write(name, "format_version = 1\nbase = 'h100'\n")
        line = f"sweep gemm m=64 n=64 k=64 --vary 'hw={name},a100' --out rows.csv --overwrite"
        self.open(line, figures=3)
        self.assert_says(self.page.inner_text("body"), name)
        self.open(f"{line} --vary smem.capacity=1B,2B", figures=3)
        self.assertEqual(self.all(".lead"), ["No point is feasible."])


if __name__ == "__main__":
    if not test_pages.CHROMIUM or not importlib.util.find_spec("playwright"):
        print("Skipped: these need chromium and playwright, which ./dev test installs")
        sys.exit(test_pages.SKIPPED)
    unittest.main()
