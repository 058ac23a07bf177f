"""What --report does to results and to files."""

import random
import resource
import signal
import subprocess
import unittest

from program import ProgramTest

HEADER = "hardware,op,rows,cols,latency_us\n"
COMMANDS = (
    "run --model mixtral-8x7b --hw h100 --phase generate --out-len 4",
    "kernel gemm m=300 n=4096 k=4096 --hw a100",
    "compare --model gpt2 --hw a100 --hw tpu-v5e",
    "validate rows.csv",
)


def allow_only_small_files():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))


class Files(ProgramTest):
    def setUp(self):
        super().setUp()
        self.write("rows.csv", HEADER + "a100,rmsnorm,512,4096,12\n")

    def test_a_report_changes_no_result(self):
        for index, line in enumerate(COMMANDS):
            for form in ("json", "table"):
                plain = self.call(f"{line} --format {form}")
                drawn = self.call(f"{line} --format {form} --report {index}.html")
                self.assertEqual((drawn.stdout, drawn.stderr), (plain.stdout, plain.stderr))
            self.assertTrue((self.folder / f"{index}.html").read_text().endswith("</html>\n"))

    def test_a_bad_path_is_refused_before_the_work(self):
        for line in COMMANDS:
            # No tile fits this core, so the message shows which came first.
            self.assert_refused(
                f"{line} --set smem.capacity=1KiB --report no/page.html", "no/page.html", "cannot be written"
            )
        self.assert_refused("validate rows.csv --report rows.csv", "rows.csv", "another name")

    def test_a_failed_write_leaves_the_old_file(self):
        old = self.write("page.html", "old")
        for line in COMMANDS:
            done = subprocess.run(
                [self.program, *line.split(), "--report", old, "--overwrite"],
                cwd=self.folder,
                preexec_fn=allow_only_small_files,
                capture_output=True,
                text=True,
            )
            self.assertEqual(done.returncode, 2, done.stderr)
            self.assertIn("cannot be written", done.stderr)
            self.assertEqual(old.read_text(), "old")
            self.assertEqual(sorted(path.name for path in self.folder.iterdir()), ["page.html", "rows.csv"])

    def test_rows_that_cannot_be_simulated_are_owned_up_to(self):
        self.write("rows.csv", HEADER + "no-such-chip,rmsnorm,512,4096,12\n")
        self.call("validate rows.csv --report page.html", status=2)
        self.assert_says((self.folder / "page.html").read_text(), "No row could be simulated", "left out")

    def test_many_files_of_scattered_rows_stay_under_two_megabytes(self):
        draw = random.Random(7)
        for index in range(300):
            rows = (
                f"a100,rmsnorm,{2 ** draw.randrange(14)},1024,{draw.uniform(2, 40)}\n" for _ in range(110)
            )
            self.write(f"many/{index}.csv", HEADER + "".join(rows))
        self.call("validate many --report page.html")
        self.assertIn("over 33000 rows", (self.folder / "page.html").read_text())
        self.assertLess((self.folder / "page.html").stat().st_size, 2_000_000)


if __name__ == "__main__":
    unittest.main()
