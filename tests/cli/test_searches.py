"""`sensitivity` and `layouts`, against `run`."""

import unittest

from program import ProgramTest, rows_of

DECODE = "--model llama-3-8b --hw h100 --phase decode"
LARGE = "--model llama-3-70b --hw h100 --phase decode"
DEGREES = ("tp", "pp", "dp", "ep", "micro_batches", "batch")


class Sensitivity(ProgramTest):
    def test_each_change_is_that_of_run_and_bandwidth_leads_a_decode(self):
        answer = self.json(f"sensitivity {DECODE}")
        baseline, resources = answer["baseline"], answer["resources"]
        names = [resource["resource"] for resource in resources]
        self.assertEqual(names[0], "hbm.bandwidth")
        self.assertLess({"cores", "clock", "sfu.rate", "registers.capacity", "power.limit"}, set(names))
        self.assertNotIn("link.bandwidth", names)
        gains = [resource["changes"][1]["speedup"] for resource in resources]
        self.assertEqual(gains, sorted(gains, reverse=True))
        for resource in resources:
            for change, more in zip(resource["changes"], (1.1, 2), strict=True):
                factor = 1 / more if resource["resource"].endswith(".latency") else more
                self.assertEqual(change["factor"], factor)
                run = self.json(f"run {DECODE} --set {resource['resource']}=x{factor}")
                self.assert_close(change["speedup"], baseline["time_us"] / run["time_us"])
                self.assert_close(baseline["area_mm2"] + change["added_area_mm2"], run["area_mm2"])
        rows = rows_of(self.call(f"sensitivity {DECODE} --format csv").stdout)
        for row, gain in zip(rows[1::2], gains, strict=True):
            self.assert_digits(row["speedup"], gain)
        self.assert_says(self.call(f"sensitivity {DECODE}").stdout, f"{gains[0] - 1:+.1%}")

    def test_a_link_is_scaled_from_the_rate_that_the_system_gives_it(self):
        answer = self.json("sensitivity all_reduce devices=4 bytes=1e9 --hw h100 --system pcie")
        link = answer["resources"][0]
        self.assertEqual(link["resource"], "link.bandwidth")
        for change in link["changes"]:
            self.assert_close(change["speedup"], change["factor"], 0.05)

    def test_it_needs_one_workload(self):
        self.assert_refused("sensitivity --hw h100", "--model")
        self.assert_refused(f"sensitivity gemm {DECODE}", "either")


class Layouts(ProgramTest):
    def run_layout(self, layout, **changes):
        values = {key: layout[key] for key in DEGREES} | changes
        return self.json(
            f"run {LARGE} " + " ".join(f"--{key.replace('_', '-')} {values[key]}" for key in values)
        )

    def test_the_best_beats_every_layout_and_feed_that_meets_the_limit(self):
        layouts = self.json(f"layouts {LARGE} --devices 4 --batch 8 --max-time 35ms")["layouts"]
        self.assertEqual(len({(row["tp"], row["pp"], row["dp"]) for row in layouts}), 6)
        allowed = []
        for layout in layouts:
            self.assertEqual(layout["time_us"], self.run_layout(layout)["time_us"])
            self.assertEqual(layout["feasible"], layout["fits"] and layout["time_us"] <= 35e3)
            for parts in (1, 2, 4) if layout["pp"] > 1 else (1,):
                run = self.run_layout(layout, micro_batches=parts)
                if run["fits"] and run["time_us"] <= 35e3:
                    allowed.append(run["steady_tokens_per_s"])
        self.assertEqual(layouts[0]["steady_tokens_per_s"], max(allowed))
        self.assert_says(layouts[-1]["note"], "does not fit")

    def test_the_batch_grows_to_the_limit(self):
        line = f"layouts {LARGE} --devices 8 --tp 8 --max-time 20ms"
        (best,) = self.json(line)["layouts"]
        self.assertLessEqual(best["time_us"], 20e3)
        self.assertGreater(self.run_layout(best, batch=best["batch"] * 5 // 4)["time_us"], 20e3)
        self.assert_says(self.call(line).stdout, f"--tp 8 --batch {best['batch']}")

    def test_it_says_when_nothing_will_do(self):
        self.assert_says(self.call(f"layouts {LARGE} --devices 1").stderr, "no layout")
        self.assert_refused(f"layouts {LARGE} --devices 0", "from 1")
        self.assert_refused(f"layouts {LARGE} --devices 8 --tp 3", "tp: no layout")
        self.assert_refused(f"layouts {LARGE} --devices 8 --max-time 50", "no unit")


if __name__ == "__main__":
    unittest.main()
