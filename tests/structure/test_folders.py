"""What the build's targets leave open: cycles within a target, and looking into another folder's operator."""

import graphlib
import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LAYERS = ("support", "sim", "hw_models", "workloads", "validate", "study", "frontend")
SOURCES = {
    path.relative_to(ROOT): path.read_text(encoding="utf-8")
    for layer in LAYERS
    for path in (ROOT / layer).rglob("*.[ch]pp")
    if "cuda" not in path.relative_to(ROOT).parts
}


class Folders(unittest.TestCase):
    def test_no_folders_include_each_other(self):
        uses = {}
        for path, text in SOURCES.items():
            included = {Path(header) for header in re.findall(r'#include "(.*)"', text)}
            uses.setdefault(path.parent, set()).update(
                {header.parent for header in included & SOURCES.keys()} - {path.parent}
            )
        self.assertIn(Path("workloads/graph"), uses[Path("workloads/ops/interface")])
        graphlib.TopologicalSorter(uses).prepare()

    def test_only_an_operators_folder_opens_its_attributes(self):
        homes = {
            name: path.parent
            for path, text in SOURCES.items()
            for name in re.findall(r"OpType& type_of\(const (\w+)&", text)
        }
        opened = [
            (name, path)
            for path, text in SOURCES.items()
            for name in re.findall(r"attributes\.as<(\w+)>", text)
        ]
        self.assertGreater(len(opened), 10)
        self.assertEqual([(name, path) for name, path in opened if path.parent != homes[name]], [])


if __name__ == "__main__":
    unittest.main()
