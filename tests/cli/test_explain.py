"""--explain: the parts add up to the whole, in the JSON and in the terminal."""

import re
import unittest

from program import ProgramTest

LINES = (
    "run --model llama-3-8b --hw h100 --seq 2048",
    "run --model llama-3-8b --hw a100 --phase decode --launch eager",
    "run --model mixtral-8x7b --hw mi300x --phase generate --out-len 8",
    "kernel gemm m=16 n=1000 k=8192 --hw tpu-v5e",
)


class Explain(ProgramTest):
    def test_waits_add_up_over_kernels_and_operators(self):
        for line in LINES:
            with self.subTest(line):
                answer = self.json(f"{line} --explain")
                self.assert_close(sum(answer["waits_us"].values()), answer["time_us"])
                for cause, time in answer["waits_us"].items():
                    self.assert_close(sum(op["waits_us"][cause] for op in answer["ops"]), time)
                for op in answer["ops"]:
                    self.assert_close(sum(kernel["added_us"] for kernel in op["kernels"]), op["time_us"])
                    for kernel in op["kernels"]:
                        self.assert_close(sum(kernel["waits_us"].values()), kernel["added_us"])
                        self.assertGreaterEqual(min(kernel["waits_us"].values()), 0)

    def test_the_printed_rows_and_columns_add_up(self):
        for line in LINES:
            with self.subTest(line):
                table = self.call(f"{line} --explain").stdout.split("What each kernel waited for")[1]
                heading, *lines = table.split("\n\n")[1].splitlines()
                columns = len(heading.split()) - 2
                cells = [row.split()[-columns:] for row in lines if not row.startswith("--")]
                *rows, total = [[0 if cell == "-" else float(cell) for cell in row] for row in cells]
                rounding = 0.5001 * 10 ** -len(cells[-1][0].partition(".")[2])
                self.assertAlmostEqual(total[0], self.json(line)["time_us"], delta=rounding)
                for time, *parts in rows:
                    self.assertAlmostEqual(sum(parts), time, delta=columns * rounding)
                for whole, *parts in zip(total, *rows, strict=True):
                    self.assertAlmostEqual(sum(parts), whole, delta=len(cells) * rounding)

    def test_the_timeline_is_as_long_as_the_step_and_within_the_ceilings(self):
        answer = self.json(f"{LINES[0]} --explain")
        launches = [(s["repeats"], one) for s in answer["explanation"]["timeline"] for one in s["launches"]]
        self.assert_close(sum(times * one["time_us"] for times, one in launches), answer["time_us"], 1e-6)
        self.assertLessEqual(max(max(one["utilisation"].values()) for _, one in launches), 1)

    def test_it_adds_keys_and_changes_none(self):
        for line in LINES:
            answer = self.json(f"{line} --explain")
            share = re.search(r"for (\d+)% of that", answer.pop("explanation")["verdict"])[1]
            self.assertEqual(int(share), round(100 * answer["waits_us"][answer["bound"]] / answer["time_us"]))
            for kernel in (kernel for op in answer["ops"] for kernel in op["kernels"]):
                if options := kernel.pop("alternatives"):
                    self.assertEqual(
                        [one["mapping"] for one in options if one["chosen"]], [kernel["mapping"]]
                    )
            self.assertEqual(answer, self.json(line))

    def test_csv_has_no_room_for_it(self):
        self.assert_refused(f"{LINES[0]} --explain --format csv", "--explain")


if __name__ == "__main__":
    unittest.main()
