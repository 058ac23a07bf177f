"""Added memory levels, --place and --prefetch, in every output, and the studies that use them."""

import importlib.util
import sys
import unittest
from pathlib import Path

import test_trace
from program import ROOT, ProgramTest, rows_of

HOST = f"--hw '{ROOT}/examples/hardware/h100-host.toml'"
L3 = f"--hw '{ROOT}/examples/hardware/h100-l3.toml'"
DECODE = "run --model llama-3-8b --phase decode --batch 16 --seq 8192"
GIB = 2**30


class Fit(ProgramTest):
    def test_a_tier_takes_its_share_out_of_main_memory(self):
        result = self.json(f"{DECODE} {HOST} --place kv_cache=host:0.75")
        held, whole = result["held_bytes"], result["memory_bytes"]
        self.assertEqual(held["host"]["kv_cache"], whole["kv_cache"] * 0.75)
        self.assertEqual(held["hbm"]["kv_cache"], whole["kv_cache"] * 0.25)
        self.assertEqual(held["hbm"]["weights"], whole["weights"])
        self.assertEqual(held["hbm"]["prefetch"], GIB / 4)
        self.assertEqual(self.json(f"{DECODE} {HOST}")["held_bytes"]["hbm"]["prefetch"], 0)

    def test_the_fullest_level_sets_the_largest_batch(self):
        # A sequence of 8192 tokens has 1 GiB of KV cache.
        line = f"run --model llama-3-8b --phase decode --seq 8192 {HOST} --place kv_cache=host"
        result = self.json(f"{line} --batch 512")
        self.assertEqual((result["fits"], result["max_batch"]), (True, 512))
        result = self.json(f"{line} --batch 513")
        self.assertEqual((result["fits"], result["max_batch"]), (False, 512))
        self.assert_says(result["warnings"][0], "does not fit", "in host")

    def test_what_is_pinned_keeps_its_copy_and_must_fit_its_cache(self):
        result = self.json(f"{DECODE} {L3} --place weights=l3:0.5")
        weights = result["memory_bytes"]["weights"]
        self.assertEqual(result["held_bytes"]["l3"]["weights"], weights / 2)
        self.assertEqual(result["held_bytes"]["hbm"]["weights"], weights)
        self.assertFalse(result["fits"])
        self.assert_says(result["warnings"][0], "does not fit", "in l3")


class Outputs(ProgramTest):
    def test_a_level_is_in_every_output(self):
        for flags, level in (
            (f"{HOST} --place kv_cache=host", "host"),
            (f"{L3} --place weights=l3:0.05", "l3"),
        ):
            line = f"{DECODE} {flags}"
            self.assert_says(self.call(f"{line} --explain --report {level}.html").stdout, f"In {level}")
            self.assert_says((self.folder / f"{level}.html").read_text(), f"In {level}: ")
            rows = rows_of(self.call(f"{line} --format csv").stdout)
            self.assertGreater(max(float(row[f"traffic_bytes.{level}"]) for row in rows), GIB)

    def test_a_placement_prints_as_it_parses(self):
        first = self.json(f"{DECODE} {HOST} --place kv_cache=host:0.1 --place weights=host:0.02 --prefetch 0")
        inputs = first["inputs"]
        self.assertEqual(inputs["place"], "weights=host:0.02,kv_cache=host:0.1")
        again = f"{DECODE} {HOST} --place {inputs['place']} --prefetch '{inputs['prefetch']}'"
        self.assertEqual(self.json(again), first)

    def test_levels_and_placements_are_sweep_keys(self):
        self.write(
            "study.toml",
            f"""format_version = 1
            model = "llama-3-8b"
            hw = '{ROOT}/examples/hardware/h100-host.toml'
            phase = "decode"
            seq = 65536
            vary.place = ["kv_cache=host:0.5", "kv_cache=host"]
            vary.host.bandwidth = ["32 GB/s", "64 GB/s"]
            """,
        )
        self.call("sweep study.toml --out rows.csv")
        rows = rows_of((self.folder / "rows.csv").read_text())
        slowest, one, other, fastest = sorted((float(row["time_us"]) for row in rows), reverse=True)
        self.assert_close(one, other, 0.03)
        self.assert_close(slowest, 4 * fastest, 0.1)

    def test_the_trace_has_the_copy_stream_and_all_its_bytes(self):
        for more in ("", "--launch eager", "--prefetch 8MiB"):
            line = f"{DECODE} {HOST} --set model.layers=6 --place kv_cache=host:0.02 {more}"
            result = self.json(f"{line} --trace t.json")
            trace = test_trace.Trace(self.folder / "t.json")
            test_trace.Traces.check_format(self, trace)
            test_trace.Traces.check_traffic(self, trace, result)
            # A copy may begin with a sliver, in the room that the one before it left.
            copies = [s for s in trace.slices("device", "copy") if s["dur"] > 50]
            consumers = [s for s in trace.slices("device", "compute", "kernel") if s["name"] == "flash"]
            self.assertEqual((len(copies), len(consumers)), (6, 6))
            self.assertLessEqual(copies[0]["end"], consumers[0]["start"])
            if "8MiB" in more:  # each copy fills the buffer, so it waits for the last one's kernel
                for copy, earlier in zip(copies[1:], consumers, strict=False):
                    self.assertGreaterEqual(copy["start"], earlier["end"])


class BadInput(ProgramTest):
    def test_a_placement_is_refused_by_name(self):
        for place, *words in (
            ("kv=host", "unknown role 'kv'"),
            ("kv_cache=flash", "kv_cache", "unknown level 'flash'"),
            ("weights=smem", "'smem' belongs to one core"),
            ("weights=host:0.6,weights=l2:0.6", "weights", "add up to 1.2"),
            ("weights=host:-1", "from 0 to 1"),
            ("weights=host:half", "half"),
            ("host", "ROLE=LEVEL[:SHARE]"),
        ):
            self.assert_refused(f"{DECODE} {HOST} --place {place}", "place", *words)

    def test_a_hierarchy_is_refused_with_its_line(self):
        keys = ['host.kind = "backing"', 'host.capacity = "1 TB"', 'host.bandwidth = "1 GB/s"']
        for last, *words in (
            ('host.parent = "l2"', "bad.toml:7", "host.parent: 'l2' closes a cycle"),
            ('host.parent = "flash"', "bad.toml:7", "'flash' is not a memory level"),
            ('host.scope = "core"', "bad.toml", "host", "scope 'device'"),
        ):
            lines = ["format_version = 1", 'base = "h100"', 'hbm.parent = "host"', *keys, last]
            self.write("bad.toml", "\n".join(lines))
            self.assert_refused(f"{DECODE} --hw bad.toml", *words)


@unittest.skipUnless(importlib.util.find_spec("matplotlib"), "matplotlib is not installed")
class Studies(ProgramTest):
    program = Path(sys.executable)

    def study(self, name):
        table, _ = self.call(f"'{ROOT}/examples/{name}.py'").stdout.split("\n\n")
        self.assertTrue((self.folder / f"{name}.png").read_bytes().startswith(b"\x89PNG"))
        return [[float(cell.rstrip("x%")) for cell in row.split()] for row in table.splitlines()[1:]]

    def test_sram_smaller_than_the_weights_helps_only_when_pinned(self):
        rows = {size: (cached, pinned) for size, cached, pinned in self.study("stacked_sram")}
        self.assertLess(rows[4][0], 1.05)
        self.assertGreater(rows[4][1], rows[4][0] + 0.1)
        self.assertGreater(rows[24][0], 1.2)

    def test_a_faster_link_and_prefetch_both_hide_more(self):
        rows = self.study("kv_offload")
        self.assertGreater(rows[-1][1], 5 * rows[0][1])
        for _, prefetched, direct in rows:
            self.assertGreater(prefetched, direct)


if __name__ == "__main__":
    unittest.main()
