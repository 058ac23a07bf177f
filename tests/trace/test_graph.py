"""--graph, as Graphviz reads it."""

import json
import shutil
import subprocess
import unittest
from xml.etree import ElementTree

from program import TILESIM, ProgramTest

SMALL = "run --model llama-3-8b --hw h100 --set model.layers=6"
TILES = "tile_m=128 tile_n=128 tile_k=64 stages=4 split=1"
needs_network = unittest.skipUnless(TILESIM.with_name("tilesim-network").exists(), "built without SimGrid")


def title(item):
    return item["label"].split("\\n")[0]


def critical(item):
    return item.get("class") == "critical"


class Unchanged(ProgramTest):
    def test_a_graph_changes_no_result(self):
        for line in (f"{SMALL} --phase generate", "kernel gemm m=512 n=512 k=512 --hw h100 --detail steps"):
            self.assertEqual(self.json(f"{line} --graph g.dot"), self.json(line))


@unittest.skipUnless(shutil.which("dot"), "Graphviz's dot is not on PATH")
class Graphs(ProgramTest):
    def dot(self, form):
        done = subprocess.run(["dot", f"-T{form}", "g.dot"], cwd=self.folder, check=True, capture_output=True)
        self.assertEqual(done.stderr, b"")
        return done.stdout

    def draw(self, line):
        result = self.json(f"{line} --graph g.dot")
        self.graph = json.loads(self.dot("json0"))
        return result

    def cluster(self, start):
        """Its nodes by title, and its edges by the titles of their ends."""
        objects = self.graph["objects"]
        found = next(item for item in objects if "nodes" in item and item["label"].startswith(start))
        edges = {
            (title(objects[edge["tail"]]), title(objects[edge["head"]])): edge
            for edge in self.graph.get("edges", [])
            if edge["tail"] in found["nodes"] and edge["head"] in found["nodes"]
        }
        return {title(objects[node]): objects[node] for node in found["nodes"]}, edges

    def test_operators_have_their_bounds_tensors_and_repeats(self):
        result = self.draw(SMALL)
        nodes, edges = self.cluster("layer x 6")
        in_layer = [op for op in result["ops"] if op["count"] == 6]
        self.assertGreater(len(in_layer), 5)
        for op in in_layer:
            self.assertIn(f"bound: {op['bound']}", nodes[op["name"]]["label"])
        self.assertIn("8.39 MB", edges["attention", "o_proj"]["label"])  # 1024 tokens x 4096 x 2 bytes
        # One stream runs them in turn.
        self.assertTrue(all(critical(node) and "solid" in node["style"] for node in nodes.values()))

    def test_the_path_runs_through_the_host_when_the_device_waits_for_it(self):
        fast = "--set hbm.bandwidth=x20 --set l2.bandwidth=x20"
        self.draw(f"{SMALL} --phase decode --stack torch --set stack.launch.host=10us {fast}")
        nodes, _ = self.cluster("layer x 6")
        self.assertTrue(critical(nodes["o_proj"]))
        self.assertIn("dashed", nodes["o_proj"]["style"])

    def test_a_kernel_folds_to_a_few_nodes_at_every_detail(self):
        for detail in ("folded", "blocks", "steps"):
            self.draw(f"kernel gemm m=4096 n=4096 k=1024 {TILES} --hw a100 --detail {detail}")
            nodes, _ = self.cluster("gemm: gemm")
            self.assertTrue(3 <= len(nodes) <= 20, list(nodes))
            self.assertTrue(any(name.startswith("other cores") for name in nodes))
            self.assertFalse(any(critical(node) for name, node in nodes.items() if name.startswith("other")))

    def test_after_its_first_load_a_block_on_slow_matrix_units_waits_only_for_its_products(self):
        self.draw(f"kernel gemm m=512 n=512 k=1024 {TILES} --hw a100 --set matrix.rate=x0.1 --detail steps")
        nodes, edges = self.cluster("gemm: gemm")
        self.assertTrue(critical(edges["load 0", "mma 0"]))
        self.assertTrue(critical(edges["mma 2", "mma 3"]))
        self.assertFalse(critical(nodes["load 3"]))

    @needs_network
    def test_a_pipeline_waits_for_its_first_micro_batch_and_then_for_its_slowest_stage(self):
        self.draw(f"{SMALL} --pp 2 --batch 3 --micro-batches 3")  # the last stage has the head
        nodes, _ = self.cluster("prefill: pipeline")
        self.assertEqual(
            {name for name, node in nodes.items() if critical(node)},
            {"stage 0, batch 0", "send from stage 0, batch 0", *(f"stage 1, batch {i}" for i in range(3))},
        )

    def test_names_stay_text(self):
        name = b'a"b\\N\\{}<i>&amp;\n\xff\\'
        command = [self.program, *SMALL.split(), "--set", b"model.name=" + name, "--graph", "g.dot"]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        shown = "".join(ElementTree.fromstring(self.dot("svg")).itertext())
        self.assertIn(name.decode(errors="replace").replace("\n", " "), shown)


if __name__ == "__main__":
    unittest.main(verbosity=2)
