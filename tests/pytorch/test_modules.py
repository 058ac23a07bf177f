"""Modules through `torch.export`, against PyTorch's own FLOP counter and our own models."""

import contextlib
import importlib.util
import io
import itertools
import pickle
import runpy
import sys
import unittest
import warnings
import zipfile

from program import ROOT, ProgramTest, rows_of

if not all(map(importlib.util.find_spec, ["torch", "transformers", "diffusers", "tilesim"])):
    print(f"skipped: {sys.executable} lacks PyTorch, transformers, diffusers or tilesim")
    sys.exit(77)

import diffusers
import tilesim
import torch
import transformers
from manual import blocks, read
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

warnings.simplefilter("ignore", tilesim.SimulationWarning)
BF16 = {"dtype": torch.bfloat16, "device": "meta"}


def on_meta(kind, *args, **named):
    with torch.device("meta"):
        return kind(*args, **named).to(torch.bfloat16).eval()


def tokens(*shape):
    return torch.zeros(shape, dtype=torch.long, device="meta")


def counted(module, *inputs, **named):
    with FlopCounterMode(display=False) as counter:
        module(*inputs, **named)
    return counter.get_total_flops()


def run(workload, **options):
    return tilesim.run(workload=workload, hw="h100", **options)


class Llama(ProgramTest):
    OURS = {"model": "llama-3-8b", "hw": "h100", "logits": "all", "set": {"model.layers": 4}}  # noqa: RUF012

    @classmethod
    def setUpClass(cls):
        config = transformers.LlamaConfig(
            num_hidden_layers=4, num_key_value_heads=8, intermediate_size=14336, vocab_size=128256
        )
        cls.workload = tilesim.from_torch(on_meta(transformers.LlamaForCausalLM, config), tokens(1, 2048))

    def test_it_has_the_flops_and_the_time_of_our_own_model(self):
        cases = [{"batch": 1, "seq": 2048}, {"batch": 8, "seq": 300}, {"batch": 2, "seq": 4096, "tp": 4}]
        for options in [*cases, {"batch": 4, "seq": 1024, "dtype": "fp8"}]:
            with self.subTest(**options):
                imported, ours = run(self.workload, **options), tilesim.run(**self.OURS, **options)
                self.assert_close(imported.flops, ours.flops, 0.01)
                self.assert_close(imported.time_us, ours.time_us, 0.05)

    def test_it_runs_on_one_token_and_on_more_than_its_vocabulary_has(self):
        for batch, seq in ((1, 1), (256, 1), (64, 4096), (1, 1 << 18)):
            with self.subTest(batch=batch, seq=seq):
                imported = run(self.workload, batch=batch, seq=seq)
                self.assert_close(
                    imported.time_us, tilesim.run(**self.OURS, batch=batch, seq=seq).time_us, 0.05
                )

    def test_a_group_shares_its_embedding(self):
        options = {"batch": 1, "seq": 2048, "tp": 8}
        imported, ours = run(self.workload, **options), tilesim.run(**self.OURS, **options)
        self.assert_close(imported.memory_bytes["weights"], ours.memory_bytes["weights"], 0.01)
        self.assert_close(imported.time_us, ours.time_us, 0.02)

    def test_it_trains_like_our_own_model(self):
        options = {"phase": "train", "batch": 8, "seq": 2048, "dp": 4, "zero": 1}
        imported, ours = run(self.workload, **options), tilesim.run(**self.OURS, **options)
        self.assert_close(imported.model_flops, ours.model_flops, 0.01)
        self.assert_close(imported.time_us, ours.time_us, 0.05)
        self.assert_close(imported.memory_bytes["optimizer"], ours.memory_bytes["optimizer"], 0.01)

    def test_a_group_trains_without_gathering_its_logits(self):
        options = {"phase": "train", "batch": 32, "seq": 2048, "tp": 4}
        imported, ours = run(self.workload, **options), tilesim.run(**self.OURS, **options)
        self.assertNotIn("all_gather", [op["kind"] for op in imported.to_dict()["ops"]])
        self.assert_close(imported.time_us, ours.time_us, 0.05)

    def test_its_length_can_be_swept(self):
        self.workload.save(self.folder / "llama.json")
        self.call("sweep --workload llama.json --hw h100 --vary seq=512,1024 --out rows.csv")
        swept = [float(row["flops"]) for row in rows_of((self.folder / "rows.csv").read_text())]
        self.assertEqual(swept, [run(self.workload, seq=seq).flops for seq in (512, 1024)])

    def test_a_group_that_does_not_divide_its_heads_is_refused(self):
        with self.assertRaisesRegex(tilesim.InputError, "divisor of 8"):
            run(self.workload, tp=3)


class TensorParallel(ProgramTest):
    LAYERS, HIDDEN, HEADS, WIDTH, WORDS, TP = 2, 512, 8, 2048, 4096, 4

    def imported(self, family, attention, **more):
        sizes = {"num_hidden_layers": self.LAYERS, "hidden_size": self.HIDDEN, "vocab_size": self.WORDS}
        sizes |= {"num_attention_heads": self.HEADS, "intermediate_size": self.WIDTH, "pad_token_id": 0}
        sizes |= {"bos_token_id": 1, "eos_token_id": 2}
        config = transformers.AutoConfig.for_model(family, **sizes, **more, use_cache=False)
        model = on_meta(transformers.AutoModelForCausalLM.from_config, config, attn_implementation=attention)
        return tilesim.from_torch(model, tokens(2, 256), attention_mask=tokens(2, 256))

    def warnings_of(self, workload, **options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            run(workload, **options)
        return [str(each.message) for each in caught if "cannot split" in str(each.message)]

    def assert_megatron(self, workload, divided, whole, units):
        """One sum follows the embedding, and two each layer."""
        alone, shared = run(workload), run(workload, tp=self.TP)
        self.assertEqual(workload.data["split_units"], units)
        self.assertEqual(shared.memory_bytes["weights"], 2 * (divided / self.TP + whole))
        sums = sum(op["count"] for op in shared.to_dict()["ops"] if op["kind"] == "all_reduce")
        self.assertEqual(sums, 1 + 2 * self.LAYERS)
        self.assertEqual(shared.flops * self.TP, alone.flops)
        self.assertEqual(self.warnings_of(workload, tp=self.TP), [])
        self.assertGreater(run(workload, tp=self.TP, batch=4, seq=512, phase="train").time_us, 0)

    def test_layers_with_biases_and_one_matrix_for_queries_keys_and_values(self):
        h, f = self.HIDDEN, self.WIDTH
        layers = self.LAYERS * (4 * h * h + 3 * h + 2 * h * f + f)
        norms_and_biases = self.LAYERS * 6 * h + 2 * h
        # GPT-2's head is its embedding, and it has a table of positions.
        cases = [("gpt_neox", 2, 0), ("gpt2", 1, 512)]
        for (family, tables, positions), attention in itertools.product(cases, ("sdpa", "eager")):
            with self.subTest(family=family, attention=attention):
                divided, whole = layers + tables * self.WORDS * h, norms_and_biases + positions * h
                workload = self.imported(family, attention, max_position_embeddings=512)
                self.assert_megatron(workload, divided, whole, self.HEADS)

    def test_grouped_queries_and_a_gate(self):
        h, kv_heads = self.HIDDEN, 4
        layer = 2 * h * h + 2 * h * h * kv_heads // self.HEADS + 3 * h * self.WIDTH
        divided, norms = self.LAYERS * layer + 2 * self.WORDS * h, (2 * self.LAYERS + 1) * h
        for family, attention in (("llama", "eager"), ("phi3", "sdpa"), ("phi3", "eager")):
            with self.subTest(family=family, attention=attention):
                workload = self.imported(family, attention, num_key_value_heads=kv_heads)
                self.assert_megatron(workload, divided, norms, kv_heads)

    def test_heads_that_are_merged_into_the_batch(self):
        workload = self.imported("bloom", "eager")
        self.assertEqual(workload.data["split_units"], self.HEADS)
        self.assertEqual(run(workload, tp=self.TP).flops * self.TP, run(workload).flops)

    def test_a_bias_that_all_layers_add_to_their_scores(self):
        config = transformers.T5Config(num_layers=2, attn_implementation="eager")
        workload = tilesim.from_torch(on_meta(transformers.T5EncoderModel, config), tokens(2, 256))
        self.assertEqual(run(workload, tp=self.TP).flops * self.TP, run(workload).flops)

    def test_a_softmax_across_the_columns_is_not_split(self):
        model = nn.Sequential(nn.Linear(64, 256), nn.Softmax(-1), nn.Linear(256, 64)).to(**BF16)
        with self.assertRaisesRegex(tilesim.InputError, "no pair of layers"):
            run(tilesim.from_torch(model, torch.zeros(2, 32, 64, **BF16)), tp=2)

    def test_only_a_group_is_warned_of_attention_that_stays_whole(self):
        # OLMo 2 normalises its queries across their heads.
        for family, attention, kv_heads in (
            ("olmo2", "sdpa", 8),
            ("llama", "sdpa", 1),
            ("llama", "eager", 1),
        ):
            with self.subTest(family=family, attention=attention):
                workload = self.imported(family, attention, num_key_value_heads=kv_heads)
                self.assertEqual(self.warnings_of(workload), [])
                self.assertEqual(self.warnings_of(workload, phase="train", dp=2), [])
                for phase in ("prefill", "train"):
                    (warning,) = self.warnings_of(workload, tp=2, phase=phase)
                    self.assertIn("q_proj", warning)

    def test_a_warning_gives_the_shares_that_stay_whole(self):
        pair = [nn.Linear(64, 96, bias=False), nn.GELU(), nn.Linear(96, 64, bias=False)]
        model = nn.Sequential(*pair, nn.Linear(64, 64, bias=False)).to(**BF16)
        (warning,) = self.warnings_of(tilesim.from_torch(model, torch.zeros(2, 32, 64, **BF16)), tp=2)
        self.assertIn("25% of this module's weights and 25% of its FLOPs", warning)


class Manual(ProgramTest):
    def test_its_example_runs_and_saves_a_file_that_the_command_resizes(self):
        page = blocks(read(ROOT / "docs/how-to/pytorch-modules.md"))
        self.assertEqual([block.language for block in page], ["python", "sh"])
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(io.StringIO()):
            runpy.run_path(str(self.write("example.py", page[0].text)))
        for line in page[1].text.splitlines():
            self.call(line.removeprefix("tilesim "))


class Resized(ProgramTest):
    def test_a_slice_of_a_parameter_stays_within_it(self):
        class Sliced(nn.Module):
            def __init__(self):
                super().__init__()
                self.positions = nn.Parameter(torch.zeros(1, 512, 64))
                self.queries = nn.Parameter(torch.zeros(1, 8, 64))

            def forward(self, x):
                first = self.queries.expand(x.shape[0], -1, -1)[:, :1].tanh()
                return x + self.positions[:, : x.shape[1]] + first

        workload = tilesim.from_torch(on_meta(Sliced), torch.zeros(2, 128, 64, **BF16))
        for batch, seq in ((1, 1), (64, 128), (2, 4096)):
            with self.subTest(batch=batch, seq=seq):
                self.assertGreater(run(workload, batch=batch, seq=seq).time_us, 0)

    def test_a_product_may_read_a_broadcast_operand_many_times(self):
        class Pooled(nn.Module):
            def __init__(self):
                super().__init__()
                self.queries = nn.Parameter(torch.zeros(1, 8, 64))

            def forward(self, x):
                return self.queries.expand(x.shape[0], -1, -1)[:, :2] @ x.mT

        workload = tilesim.from_torch(on_meta(Pooled), torch.zeros(2, 128, 64, **BF16))
        self.assertEqual(run(workload, batch=64).flops, 2 * 64 * 2 * 128 * 64)

    def test_an_input_that_the_batch_shares_leaves_the_sizes_free(self):
        model = on_meta(transformers.LlamaModel, transformers.LlamaConfig(num_hidden_layers=1))
        workload = tilesim.from_torch(model, tokens(4, 128), position_ids=tokens(1, 128))
        self.assertEqual(workload.data["sizes"], {"batch": 4, "seq": 128})

    def test_a_table_that_the_head_shares_is_summed_over_the_group(self):
        model = on_meta(transformers.GPT2LMHeadModel, transformers.GPT2Config(n_layer=1))
        workload = tilesim.from_torch(model, tokens(1, 512))
        outputs = [op.get("output") for op in workload.ops if op.get("component") == "embedding"]
        self.assertEqual(outputs, ["partial_sum", None])
        self.assertGreater(run(workload, batch=64, seq=1024, tp=4, phase="train").time_us, 0)


class Counted(ProgramTest):
    def assert_counted(self, module, *inputs, **named):
        """PyTorch's counter includes the scores that a causal mask hides."""
        workload = tilesim.from_torch(module, *inputs, **named)
        for op in workload.ops:
            op.update({"causal": False} if op["op"] == "attention" else {})
        self.assert_close(run(workload).flops, counted(module, *inputs, **named), 0.02)
        return workload

    def test_vit(self):
        model = on_meta(transformers.ViTModel, transformers.ViTConfig(num_hidden_layers=2))
        workload = self.assert_counted(model, torch.zeros(4, 3, 224, 224, **BF16))
        self.assertEqual(run(workload, batch=8).flops, 2 * run(workload).flops)

    def test_whisper(self):
        model = on_meta(
            transformers.WhisperModel, transformers.WhisperConfig(encoder_layers=2, decoder_layers=2)
        )
        self.assert_counted(model, torch.zeros(2, 80, 3000, **BF16), decoder_input_ids=tokens(2, 64))

    def test_t5(self):
        model = on_meta(transformers.T5ForConditionalGeneration, transformers.T5Config(num_layers=2))
        self.assert_counted(model, tokens(2, 256), decoder_input_ids=tokens(2, 64))

    def test_diffusion_transformer(self):
        model = on_meta(diffusers.DiTTransformer2DModel, num_layers=2)
        self.assert_counted(
            model, torch.zeros(2, 4, 32, 32, **BF16), timestep=tokens(2), class_labels=tokens(2)
        )

    def test_convolutions(self):
        layers = [
            nn.Conv2d(8, 64, 3, stride=2),
            nn.GroupNorm(4, 64),
            nn.SiLU(),
            nn.Conv2d(64, 32, 3, groups=2),
        ]
        model = nn.Sequential(*layers, nn.ConvTranspose2d(32, 16, 4, stride=2)).to(**BF16)
        self.assert_counted(model, torch.zeros(3, 8, 65, 65, **BF16))

    def test_products_of_activations(self):
        class Products(nn.Module):
            def forward(self, x):
                scores = torch.einsum("bqd,bkd->bqk", x, x).softmax(-1)
                return torch.baddbmm(x, scores, x) + scores @ x

        self.assert_counted(Products(), torch.zeros(2, 96, 64, **BF16))

    def test_each_gradient_has_the_flops_that_autograd_counts(self):
        model = nn.Sequential(nn.Linear(256, 512), nn.GELU(), nn.LayerNorm(512), nn.Linear(512, 128)).to(
            **BF16
        )
        given = torch.zeros(4, 64, 256, **BF16)
        expected = counted(lambda: model(given).sum().backward())
        self.assertEqual(run(tilesim.from_torch(model, given), phase="train").flops, expected)


class Archives(ProgramTest):
    def saved(self, module, *inputs):
        path = self.folder / "model.pt2"
        torch.export.save(torch.export.export(module, inputs), path)
        return path

    def test_the_command_imports_an_archive(self):
        self.saved(nn.Linear(64, 32, bias=False), torch.zeros(8, 64))
        self.call("import model.pt2 --out model.json")
        self.assertEqual(self.json("run --workload model.json --hw h100")["flops"], 2 * 8 * 64 * 32)
        self.assert_refused("run --workload model.json --hw h100 --batch 4", "batch", "dynamic")

    def test_no_pickle_is_loaded(self):
        class Planted:
            def __reduce__(inner):
                return open, (str(self.folder / "ran"), "w")

        with (
            zipfile.ZipFile(self.saved(nn.Linear(8, 8), torch.zeros(2, 8))) as clean,
            zipfile.ZipFile(self.folder / "planted.pt2", "w") as planted,
        ):
            for name in clean.namelist():
                planted.writestr(
                    name, clean.read(name) if name.endswith(".json") else pickle.dumps(Planted())
                )
        self.call("import planted.pt2 --out model.json")
        self.assertFalse((self.folder / "ran").exists())

    def test_a_checkpoint_is_refused(self):
        torch.save({"weight": torch.zeros(2)}, self.folder / "weights.pt")
        self.assert_refused("import weights.pt --out model.json", "weights.pt", "checkpoint")

    def test_an_operator_that_hides_its_products_is_refused(self):
        with self.assertRaisesRegex(tilesim.InputError, "lstm"):
            tilesim.from_torch(nn.LSTM(8, 8), torch.zeros(4, 2, 8))

    def test_a_collective_needs_its_devices(self):
        class Summed(nn.Module):
            def forward(self, x):
                functional = torch.ops._c10d_functional
                return functional.wait_tensor(functional.all_reduce(x * 2, "sum", "0"))

        self.saved(Summed(), torch.zeros(1024, 512, **BF16))
        self.assert_refused("import model.pt2 --out model.json", "--devices")
        self.call("import model.pt2 --out model.json --devices 4")
        ran = self.json("run --workload model.json --hw h100")
        self.assertEqual((ran["devices"], ran["ops"][-1]["kind"]), (4, "all_reduce"))


if __name__ == "__main__":
    unittest.main()
