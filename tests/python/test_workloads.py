"""tilesim.Workload."""

import pickle
import unittest

import tilesim
from package import LAYER, PackageTest
from program import ROOT

FFN = ROOT / "examples/workloads/ffn.json"
HOST = ROOT / "examples/hardware/h100-host.toml"


def built():
    work = tilesim.Workload("ffn")
    x = work.tensor("x", (512, 4096), carried=True)
    up = work.tensor("up.weight", (4096, 16384), role="weights")
    down = work.tensor("down.weight", (16384, 4096), role="weights")
    wide = work.tensor("wide", (512, 16384))
    work.segment(repeats=32)
    work.op("gemm", "up", reads=[x, up], writes=[wide])
    operands = [{"read": wide}, {"write": wide, "part": "loop"}]
    work.kernel("squared_relu", family="rows", blocks=512, steps=8, loop={"vector": 4096}, operands=operands)
    work.op("gemm", "down", reads=[wide, down], writes=[x])
    return work


class Workloads(PackageTest):
    def test_the_builder_and_the_file_agree(self):
        time = self.json(f"run --workload {FFN} --hw h100")["time_us"]
        built().save(self.folder / "saved.json")
        loaded = tilesim.Workload.load(self.folder / "saved.json")
        for work in (built(), FFN, loaded, pickle.loads(pickle.dumps(built()))):
            self.assertEqual(tilesim.run(workload=work, hw="h100").time_us, time)
        self.assertEqual(
            tilesim.compare(workload=built(), hw=["h100", "a100"]).to_dict()["runs"][0]["time_us"], time
        )
        table = tilesim.sweep(workload=built(), vary={"hw": ["h100", "a100"]})
        self.assertAlmostEqual(table["time_us"][0] / time, 1, 4)

    def test_a_result_gives_its_workload_to_edit(self):
        result = tilesim.run(**LAYER)
        for kernels in (False, True):
            work = result.workload(kernels=kernels)
            self.assertEqual(tilesim.run(workload=work, hw="h100").time_us, result.time_us)
        for tensor in work.tensors:
            if tensor.get("role") == "weights":
                tensor["place"] = "host"
        with self.assertWarnsRegex(tilesim.SimulationWarning, "saved on h100-sxm; this run is on h100-host"):
            self.assertGreater(tilesim.run(workload=work, hw=HOST).time_us, 2 * result.time_us)

    def test_a_result_outlives_its_file_and_the_stack_that_it_names(self):
        stack = self.write("own/mine.toml", 'format_version = 1\nbase = "torch"\n')
        file = self.write("own/w.json", FFN.read_text().replace("{", '{"stack": "mine.toml",', 1))
        result = tilesim.run(workload=file, hw="h100")
        stack.unlink()
        file.unlink()
        self.assertEqual(result.to_dict(explain=True)["time_us"], result.time_us)

    def test_a_workload_keeps_a_stack_that_is_a_file(self):
        self.write("mine.toml", 'format_version = 1\nbase = "torch"\n')
        result = tilesim.run(**LAYER, stack="mine.toml")
        self.assertEqual(tilesim.run(workload=result.workload(), hw="h100").time_us, result.time_us)
        (self.folder / "own").mkdir()
        result.workload().save("own/w.json")
        self.assertEqual(self.json("run --workload own/w.json --hw h100")["time_us"], result.time_us)

    def test_place_as_a_dict(self):
        options = {**LAYER, "hw": HOST}
        self.assertEqual(
            tilesim.run(**options, place={"weights": {"host": 0.25}, "kv_cache": "host"}).time_us,
            tilesim.run(**options, place="weights=host:0.25,kv_cache=host").time_us,
        )

    def test_a_fault_names_the_workload_and_saves_nothing(self):
        work = built()
        work.ops[0]["reads"][0] = "y"
        with self.assertRaisesRegex(tilesim.InputError, r"^ffn: segments\[0\].ops\[0\].reads\[0\]: unknown"):
            work.save(self.folder / "bad.json")
        self.assertFalse((self.folder / "bad.json").exists())


if __name__ == "__main__":
    unittest.main()
