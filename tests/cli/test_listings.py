"""`model`, `hw`, `stack` and the help."""

import re
import unittest

from program import ProgramTest, rows_of


class Listings(ProgramTest):
    def test_model_show(self):
        shown = self.json("model show llama-2-7b")
        self.assertEqual(shown["parameters"], 6_738_415_616)
        self.assertEqual(shown["kv_bytes_per_token"], 524_288)
        self.assertEqual(sum(shown["parameters_by_part"].values()), shown["parameters"])
        mixture = self.json("model show mixtral-8x7b")
        self.assertLess(mixture["active_parameters"], mixture["parameters"] / 3)

    def test_hw_show(self):
        shown = self.json("hw show a100 --set hbm.bandwidth=2TB/s")
        self.assertEqual(shown["hbm_bytes_per_s"], 2e12)
        self.assert_close(shown["peak_flops"]["bf16"], 312e12, 0.001)
        self.assert_close(shown["ridge"]["bf16"], 156, 0.001)
        self.assertNotIn("fp8", shown["ridge"])

    def test_lists_name_the_same_presets_in_every_format(self):
        for command, key in (("model", "models"), ("hw", "devices")):
            names = [entry["name"] for entry in self.json(f"{command} list")[key]]
            self.assertGreater(len(names), 10)
            self.assertEqual(
                [row["name"] for row in rows_of(self.call(f"{command} list --format csv").stdout)], names
            )
            self.assertEqual(
                [line.split()[0] for line in self.call(f"{command} list").stdout.splitlines()[2:]], names
            )


class RoundTrips(ProgramTest):
    def test_hardware(self):
        self.write("mine.toml", self.call("hw show b200 --set l2.capacity=x2 --format toml").stdout)
        line = "run --model llama-3-8b --hw"
        saved, changed = (
            self.json(f"{line} {hw}")["ops"] for hw in ("mine.toml", "b200 --set l2.capacity=x2")
        )
        for read, made in zip(saved, changed, strict=True):
            self.assertEqual(read["traffic_bytes"], made["traffic_bytes"])
            for key in ("time_us", "energy_j"):
                self.assert_close(read[key], made[key], 1e-6)

    def test_every_profile(self):
        profiles = [profile["name"] for profile in self.json("profile list")["profiles"]]
        self.assertIn("h100-sxm", profiles)
        for profile in profiles:
            with self.subTest(profile):
                self.write("mine.toml", self.call(f"profile show {profile}").stdout)
                line = "run --model gpt2 --hw h100 --set power.limit=10kW --layer --profile"
                for key in ("time_us", "energy_j"):
                    self.assert_close(
                        self.json(f"{line} mine.toml")[key], self.json(f"{line} {profile}")[key], 1e-6
                    )

    def test_model(self):
        self.write("mine.toml", self.call("model show deepseek-v3 --set model.layers=7 --format toml").stdout)
        line = "run --hw h100 --model"
        self.assertEqual(
            self.json(f"{line} mine.toml")["ops"],
            self.json(f"{line} deepseek-v3 --set model.layers=7")["ops"],
        )

    def test_every_stack(self):
        stacks = {stack["name"]: stack["description"] for stack in self.json("stack list")["stacks"]}
        self.assertEqual(len({*stacks.values()} - {""}), len(stacks), "each needs a description of its own")
        self.assertIn("serving", stacks)
        for stack in stacks:
            with self.subTest(stack):
                self.write("mine.toml", self.call(f"stack show {stack} --hw h100").stdout)
                line = "run --model llama-3-8b --hw h100 --layer --stack"
                self.assertEqual(self.json(f"{line} mine.toml")["ops"], self.json(f"{line} {stack}")["ops"])


class Help(ProgramTest):
    COMMANDS = ("run", "kernel", "model", "model list", "model show", "hw", "hw list", "hw show", "stack")
    COMMANDS += ("stack list", "stack show", "predict", "validate", "calibrate", "measure")
    COMMANDS += ("compare", "sweep", "sensitivity", "system", "system list", "system show", "serve", "import")

    def test_every_command_has_examples_and_those_that_need_no_file_run(self):
        for command in ("", *self.COMMANDS):
            examples = re.findall(r"^  tilesim (.*)$", self.call(f"{command} --help").stdout, re.MULTILINE)
            self.assertTrue(examples, command)
            for example in examples:
                if not re.search(r"\.csv|\.toml|\.json|\.pt2|COMMAND", example):
                    self.assertNotEqual(self.call(example).stdout, "")

    def test_no_command_gives_the_help_as_an_error(self):
        self.assert_says(self.call("", status=2).stderr, "run", "Examples")
        self.assert_says(self.call("hw", status=2).stderr, "list", "show")


if __name__ == "__main__":
    unittest.main()
