"""`run`, `kernel` and `compare` say what the command says."""

import ast
import copy
import html.parser
import inspect
import io
import pickle
import re
import unittest
from pathlib import Path

import numpy
import pandas
import tilesim
from package import CONFIG, LAYER, LAYER_FLAGS, PackageTest, figures
from program import ROOT
from tilesim import _native


class Tags(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.found = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


class Results(PackageTest):
    def assert_same_csv(self, frame, text):
        theirs = pandas.read_csv(io.StringIO(text))
        pandas.testing.assert_frame_equal(frame, theirs, check_dtype=False)

    def test_a_run_is_the_commands(self):
        result = tilesim.run(
            model="llama-3-8b", hw="h100", phase="decode", batch=32, seq=4096, set={"l2.capacity": "x2"}
        )
        line = "run --model llama-3-8b --hw h100 --phase decode --batch 32 --seq 4096 --set l2.capacity=x2"
        expected = self.json(line)
        self.assertEqual(result.to_dict(), expected)
        for key in expected.keys() - {"ops"}:
            self.assertEqual(getattr(result, key), expected[key])
            self.assertIn(key, dir(result))
        self.assertLessEqual({key for key in tilesim.Result.__annotations__ if key[0] != "_"}, set(expected))
        self.assertEqual(f"{result}\n", self.call(line).stdout)
        self.assert_same_csv(result.ops, self.call(f"{line} --format csv").stdout)
        self.assertEqual(result.to_dict(explain=True), self.json(f"{line} --explain"))
        self.assertEqual(f"{result}\n\n{result.explain()}\n", self.call(f"{line} --explain").stdout)

    def test_figures_that_are_read_first_are_those_of_the_json(self):
        ffn = ROOT / "examples/workloads/ffn.json"
        for make in (
            lambda: tilesim.run(**LAYER),
            lambda: tilesim.run(model="gpt2", hw="a100", phase="generate", seq=8, out_len=1),
            lambda: tilesim.run(model="gpt2", hw="a100", phase="generate", seq=8, out_len=3),
            lambda: tilesim.run(workload=ffn, hw="a100"),
            lambda: tilesim.kernel("gemm", m=64, n=64, k=64, hw="t4"),
        ):
            result, expected = make(), make().to_dict()
            for key in "ttft_us", "tokens_per_s", "devices":
                self.assertEqual(hasattr(result, key), key in expected)
            for key in expected.keys() - {"ops"}:
                self.assertEqual(repr(getattr(result, key)), repr(expected[key]))

    def test_results_pickle_copy_and_compare(self):
        result = tilesim.run(**LAYER)
        for other in pickle.loads(pickle.dumps(tilesim.run(**LAYER))), copy.deepcopy(result):
            self.assertEqual((other, other.time_us, str(other)), (result, result.time_us, str(result)))
        self.assertEqual(len({result, tilesim.run(**LAYER), tilesim.run(**LAYER, batch=2)}), 2)

    def test_a_file_is_read_anew_for_each_run(self):
        for changes in {"hw": "chip"}, {"set": {"profile": "fit"}}, {"profile": "fit"}:
            times = set()
            for base in "h100-sxm", "a100-sxm-80gb":
                for name in "chip", "fit":
                    self.write(name, f'format_version = 1\nbase = "{base}"\n')
                times.add(tilesim.run(**{**LAYER, **changes}).time_us)
            self.assertEqual(len(times), 2, changes)

    def test_a_kernel_is_the_commands_at_every_detail(self):
        for detail in ("folded", "blocks", "steps"):
            result = tilesim.kernel("gemm", m=256, n=512, k=512, tile_m=64, hw="a100", detail=detail)
            line = f"kernel gemm m=256 n=512 k=512 tile_m=64 --hw a100 --detail {detail}"
            self.assertEqual(result.to_dict(), self.json(line))
            self.assertEqual(result.flops, 2 * 256 * 512 * 512)
            with self.refused("gemm", "k"):
                tilesim.kernel("gemm", m=256, n=512, hw="a100", detail=detail)

    def test_inputs_repeat_the_run(self):
        self.write("mixed.csv", "seq,context\n100,0\n1,900\n")
        first = tilesim.run(**LAYER, map={"qkv_proj.tile_m": 64}, set=["cores=x0.5", "cores=x0.5"])
        self.assertEqual(first.inputs["map"]["qkv_proj"]["tile_m"], 64)
        inputs = first.inputs
        del inputs["tilesim_version"], inputs["out_len"]
        self.assertEqual(figures(tilesim.run(**inputs)), figures(first))
        base = {"model": "gpt2", "hw": "h100"}
        listed = tilesim.run(**base, requests=[{"seq": 100}, {"seq": 1, "context": 900}])
        self.assertEqual(listed.to_dict(), tilesim.run(**base, requests=Path("mixed.csv")).to_dict())

    def test_numpy_values_and_bools(self):
        result = tilesim.run(
            **{**LAYER, "layer": numpy.True_, "seq": numpy.int32(256)},
            batch=numpy.float64(2),
            fusion=False,
            dtype=numpy.str_("fp8"),
            window=None,
            set={"cores": numpy.int64(100), "core": {"multicast": numpy.False_}},
        )
        flags = "--batch 2 --fusion off --dtype fp8 --set cores=100 --set core.multicast=false"
        self.assertEqual(result.to_dict(), self.json(f"run {LAYER_FLAGS} {flags}"))

    def test_files_are_the_commands_though_the_inputs_have_gone(self):
        self.write("chips/base.toml", 'format_version = 1\nbase = "h100"\nl2.capacity = "x2"\n')
        chip = self.write("chips/<a&b>.toml", 'format_version = 1\nbase = "base.toml"\ncores = 100\n')
        stack = self.write("my.toml", self.call("stack show torch --hw h100").stdout)
        result = tilesim.run(**{**LAYER, "hw": chip}, stack="my.toml")
        self.call(
            f"run --model llama-3.2-1b --layer --seq 256 --hw '{chip}' --stack my.toml"
            " --report a.html --trace a.json --graph a.dot"
        )
        with self.refused("this command reads it"):
            result.save_report(chip)
        chip.unlink()
        stack.write_text("changed")
        result = pickle.loads(pickle.dumps(result))
        for save, suffix in (
            (result.save_report, "html"),
            (result.save_trace, "json"),
            (result.save_graph, "dot"),
        ):
            save(Path(f"b.{suffix}"))
            self.assertEqual(Path(f"b.{suffix}").read_text(), Path(f"a.{suffix}").read_text())
            with self.refused("cannot be written"):
                save("absent/b")

    def test_a_notebook_gets_the_report_in_a_frame_of_its_own(self):
        result = tilesim.run(**LAYER)
        result.save_report("a.html")
        [(tag, attributes)] = Tags(result._repr_html_()).found
        self.assertEqual(tag, "iframe")
        self.assertIn("sandbox", attributes)
        self.assertEqual(attributes["srcdoc"], Path("a.html").read_text())

    def test_a_comparison_is_the_commands(self):
        options = {**LAYER, "hw": ["a100", "h100"]}
        found = tilesim.compare(**options, variant=[{"l2.capacity": "x2", "batch": 2}, "fusion=off,cores=90"])
        line = (
            "compare --model llama-3.2-1b --layer --seq 256 --hw a100 --hw h100"
            " --variant l2.capacity=x2,batch=2 --variant fusion=off,cores=90"
        )
        expected = self.json(f"{line} --report a.html")
        self.assertEqual(found.to_dict(), expected)
        self.assertEqual(f"{found}\n", self.call(line).stdout)
        self.assertEqual(list(found.runs.speedup), [run["speedup"] for run in expected["runs"]])
        self.assert_same_csv(found.ops, self.call(f"{line} --format csv").stdout)
        found.save_report("b.html")
        self.assertEqual(Path("b.html").read_text(), Path("a.html").read_text())

    def test_a_comparison_names_objects_by_their_changes(self):
        smaller = tilesim.Hardware("h100").replace(cores=66)
        found = tilesim.compare(**{**LAYER, "hw": [smaller, "h100"]}, variant={"model": CONFIG})
        self.assertEqual(list(found.runs.label)[::2], ["h100 cores=66", "h100"])
        self.assertEqual(found.runs.time_us[0], tilesim.run(**LAYER, set={"cores": 66}).time_us)
        self.assertNotIn("tilesim-", f"{found} {found.to_dict()} {found._repr_html_()}")

    def test_bad_input_has_the_commands_message(self):
        self.assertTrue(issubclass(tilesim.InputError, ValueError))
        for change, flags in [
            ({"batch": 0}, "--batch 0"),
            ({"batch": 1.5}, "--batch 1.5"),
            ({"batch": float("nan")}, "--batch nan"),
            ({"set": {"l2.capacty": "x2"}}, "--set l2.capacty=x2"),
            ({"stack": Path("absent.toml")}, "--stack absent.toml"),
        ]:
            said = self.call(f"run {LAYER_FLAGS} {flags}", status=2).stderr
            with self.subTest(flags), self.refused(said.removeprefix("tilesim: error: ").strip()):
                tilesim.run(**LAYER, **change)

    def test_what_only_python_can_get_wrong(self):
        for change, *words in [
            ({"bacth": 2}, "unknown option 'bacth'", "'batch'"),
            ({"cores": 100}, "unknown option 'cores'"),
            ({"m": 100}, "'m'"),
            ({"op": "gemm"}, "op", "run()"),
            ({"batch": object()}, "batch", "expected a number"),
            ({"batch": [1, 2]}, "batch"),
            ({"batch": True}, "batch"),
            ({"stack": "a\0b"}, "stack", "not text"),
            ({"set": 3}, "set", "KEY=VALUE"),
            ({"hw": tilesim.Model("gpt2")}, "hw", "expected"),
            ({"requests": [{"len": 3}]}, "requests", "seq"),
        ]:
            with self.subTest(change), self.refused(*words):
                tilesim.run(**{**LAYER, **change})
        result = tilesim.run(**LAYER)
        self.assertFalse(hasattr(result, "time_ms"))
        result.traffic_bytes["hbm"] = result.to_dict()["traffic_bytes"]["l2"] = 0
        self.assertEqual(result.to_dict(), self.json(f"run {LAYER_FLAGS}"))

    def test_warnings_point_at_the_caller(self):
        with self.assertWarnsRegex(tilesim.SimulationWarning, "does not fit") as caught:
            result = tilesim.run(model="llama-3-70b", hw="a10", seq=16)
        self.assertEqual(caught.filename, __file__)
        self.assertFalse(result.fits)

    def test_a_run_prints_nothing_and_imports_no_large_library(self):
        script = f"import sys, tilesim; str(tilesim.run(**{LAYER})); print(*sys.modules)"
        done = self.python("-c", script)
        self.assertEqual((done.stdout.count("\n"), done.stderr), (1, ""))
        self.assertFalse({"pandas", "numpy", "huggingface_hub", "dask"} & set(done.stdout.split()))

    def test_the_stub_has_the_native_modules_signatures(self):
        def plain(signature):
            return re.sub(r"collections\.abc\.|tilesim\._native\.|\s", "", signature)

        stub = {}
        for node in ast.parse(Path(_native.__file__).with_name("_native.pyi").read_text()).body:
            if isinstance(node, ast.FunctionDef):
                stub[node.name] = plain(f"{node.name}({ast.unparse(node.args)})->{ast.unparse(node.returns)}")
            elif isinstance(node, ast.AnnAssign):
                stub[node.target.id] = node.annotation.id
            elif isinstance(node, ast.ClassDef):
                stub[node.name] = node.bases[0].id if node.bases else "object"

        def described(value):
            if inspect.isclass(value):
                return value.__base__.__name__
            return plain(value.__doc__) if callable(value) else type(value).__name__

        self.assertEqual(
            stub, {key: described(value) for key, value in vars(_native).items() if key[0] != "_"}
        )
        self.assertTrue(Path(tilesim.__file__).with_name("py.typed").exists())
        self.assertEqual(f"tilesim {tilesim.__version__}\n", self.call("--version").stdout)


if __name__ == "__main__":
    unittest.main()
