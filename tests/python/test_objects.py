"""Devices and models as values."""

import json
import pickle
import random
import shutil
import unittest
from pathlib import Path

import numpy
import pandas
import tilesim
from package import CONFIG, LAYER, PackageTest, figures
from tilesim import Hardware, Model


class Objects(PackageTest):
    def test_figures_are_the_commands(self):
        for kind, word, name in (Hardware, "hw", "H100"), (Model, "model", "mixtral-8x7b"):
            value, expected = kind(name), self.json(f"{word} show {name}")
            self.assertEqual(value.to_dict(), expected)
            self.assertLessEqual(set(kind.__annotations__), set(expected))
            self.assertEqual(f"{value}\n", self.call(f"{word} show {name}").stdout)
            self.assertIn(value.name, kind.presets())
        self.assertEqual((Hardware("h100")["cores"], Model("gpt2")["layers"]), (132, 12))
        self.assertIn("l2.capacity", Hardware("h100"))

    def test_a_changed_copy_runs_as_set_does(self):
        draw = random.Random(1)
        keys = [
            "cores",
            "clock",
            "l2.capacity",
            "l2.bandwidth",
            "hbm.bandwidth",
            "smem.capacity",
            "matrix.rate",
        ]
        for name in Hardware.presets():
            changes = {key: f"x{draw.choice([2, 3])}" for key in draw.sample(keys, 3)}
            device = Hardware(name)
            changes = {key: value for key, value in changes.items() if key in device}
            changed = device
            for key, value in changes.items():
                changed = changed.replace({key: value})
            with self.subTest(name=name, changes=changes):
                ours = tilesim.run(**{**LAYER, "hw": changed})
                theirs = tilesim.run(**{**LAYER, "hw": name}, set=changes)
                # A copy's figures pass through decimal text, which may move their last bit.
                pandas.testing.assert_frame_equal(ours.ops, theirs.ops, rtol=1e-9, atol=1e-9)
                self.assertEqual(ours.basis["expected_error_pct"], theirs.basis["expected_error_pct"])
                self.assertEqual(device, Hardware(name))
                self.assertNotEqual(device, changed)

    def test_any_number_of_changes(self):
        device = Hardware("h100")
        for _ in range(20):
            device = device.replace(cores=device.cores + 1)
        self.assertEqual(device, Hardware("h100").replace(cores=152))

    def test_a_renamed_copy_keeps_its_interconnect_and_its_basis(self):
        self.needs_network_worker()
        device = Hardware("h100").replace({"link.bandwidth": "x0.5"}, name="slow")
        ours = tilesim.run(**{**LAYER, "hw": device}, tp=2)
        self.assertEqual(ours.time_us, tilesim.run(**LAYER, tp=2, set={"link.bandwidth": "x0.5"}).time_us)
        self.assertEqual((ours.inputs["hw"], ours.basis["footing"]), ("slow", "changed"))

    def test_a_changed_model_runs_as_set_does(self):
        model = Model("llama-3.2-1b").replace({"model.layers": "x2"}, kv_heads=numpy.int64(4))
        self.assertEqual((model["layers"], model["kv_heads"]), (32, 4))
        self.assertEqual(
            figures(tilesim.run(model=model, hw="h100")),
            figures(
                tilesim.run(model="llama-3.2-1b", hw="h100", set=["model.layers=32", "model.kv_heads=4"])
            ),
        )

    def test_saved_files_read_back(self):
        for value, word in (
            (Hardware("a100").replace(cores=64), "hw"),
            (Model("gpt2").replace(layers=2), "model"),
        ):
            value.save(Path("saved.toml"), overwrite=True)
            value.save("saved.toml")
            with self.refused("mine.txt", "overwrite=True"):
                value.save(self.write("mine.txt", "notes"))
            self.assertEqual(type(value)("saved.toml"), value)
            self.assertEqual(self.json(f"{word} show saved.toml"), value.to_dict())

    def test_an_object_outlives_its_files(self):
        self.write("in/slow.toml", 'format_version = 1\nbase = "a100-sxm-80gb"\n')
        self.write("in/base.toml", 'format_version = 1\nbase = "h100"\nprofile = "in/slow.toml"\n')
        self.write(
            "in/chip.toml", 'format_version = 1\r\nbase = "base.toml"\r\ncores = 80\r\n'.encode("utf-16")
        )
        self.write("in/tiny/config.json", json.dumps(CONFIG))
        expected = self.json("run --model in/tiny --hw in/chip.toml")
        fewer = self.json("run --model in/tiny --hw in/chip.toml --set cores=40")
        device, model = Hardware("in/chip.toml"), Model(Path("in/tiny"))
        shutil.rmtree("in")
        copies = pickle.loads(pickle.dumps((device, model)))
        self.assertEqual({device, model}, set(copies))
        self.assertEqual(tilesim.run(hw=copies[0], model=copies[1]).to_dict(), expected)
        changed = device.replace(cores=40)
        self.assertEqual(tilesim.run(hw=changed, model=model).time_us, fewer["time_us"])
        self.assertEqual(changed["profile"], "in/slow.toml")

    def test_a_preset_wins_over_a_file_of_its_name(self):
        self.write("h100", 'format_version = 1\nbase = "t4"\n')
        self.write("tpu", 'format_version = 1\nbase = "t4"\n')
        preset, file = Hardware("h100"), Hardware("tpu")
        Path("tpu").unlink()
        self.assertEqual((preset.replace({}).cores, file.replace({}).cores), (132, 40))

    def test_a_config_as_a_dict(self):
        self.write("tiny/config.json", json.dumps(CONFIG))
        config = {**CONFIG, "hidden_size": numpy.int64(512)}
        self.assertEqual(
            figures(tilesim.run(model=config, hw="h100")), figures(tilesim.run(model="tiny", hw="h100"))
        )
        with self.refused("llama: hidden_size"):
            Model({**CONFIG, "hidden_size": "wide"})
        with self.assertWarnsRegex(tilesim.SimulationWarning, "^the audio tower is not modelled"):
            Model({**CONFIG, "audio_config": {"hidden_size": 64}})

    def test_bad_input(self):
        with self.refused("h10", "did you mean"):
            Hardware("h10")
        with self.refused("l2.capacty"):
            Hardware("h100").replace({"l2.capacty": "x2"})
        with self.refused("kv_heads"):
            Model("llama-3-8b").replace(kv_heads=7)
        with self.assertRaises(AttributeError):
            Hardware("h100").cores = 1


if __name__ == "__main__":
    unittest.main()
