"""What a row runs is what its cells say: the right numbers, from the kernels that the simulator counts."""

import itertools
import unittest

from program import ROOT, TILESIM
from timing import TorchTest, tool

# isort: split
import torch
from torch.utils._python_dispatch import TorchDispatchMode

CPU = tool.devices.Cpu()


class Recorded(tool.operands.Operands):
    def __init__(self, dtype):
        super().__init__(dtype, CPU.device)
        self.made = []

    def __call__(self, *shape, **options):
        tensor = super().__call__(*shape, **options)
        self.made.append(tensor.double())
        return tensor


class Kernels(TorchDispatchMode):
    """Counts the operators that touch data, and the FLOPs of the linear layers among them."""

    launches = flops = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **(kwargs or {}))
        name = operator.overloadpacket.__name__
        self.launches += not (operator.is_view or name == "_unsafe_view")
        if name in ("mm", "addmm", "bmm", "_scaled_mm"):
            self.flops += 2 * result.numel() * args[name == "addmm"].shape[-1]
        return result


def built(words):
    torch.manual_seed(1)
    row = dict(word.split("=") for word in words.split())
    cells, features = tool.planning.plan_shape(row, None)
    cells = features | tool.planning.plan_device(row, cells, CPU)
    new = Recorded(cells["dtype"])
    return tool.kernels.BUILDERS[cells["op"]](cells, new), new.made


def attention(q, k, v, causal=True):
    """One query at a time. Operands are (heads, tokens, head_dim)."""
    out = torch.empty_like(q)
    for head, token in itertools.product(range(q.shape[0]), range(q.shape[1])):
        shared = head * k.shape[0] // q.shape[0]
        seen = k.shape[1] - (q.shape[1] - 1 - token) * causal
        weights = (k[shared, :seen] @ q[head, token] / q.shape[2] ** 0.5).exp()
        out[head, token] = weights @ v[shared, :seen] / weights.sum()
    return out


def launches(ops):
    return sum(kernel["count"] for op in ops for kernel in op["kernels"])


def normed(x, weight):
    return weight * x / x.norm(dim=-1, keepdim=True) * x.shape[-1] ** 0.5


class Numbers(TorchTest):
    def assert_near(self, value, expected, share=0.02):
        self.assertEqual(value.shape, expected.shape)
        self.assertLess((value.double() - expected).norm() / expected.norm(), share)

    def test_attention_masks_from_the_last_key_and_shares_its_kv_heads(self):
        for kind, q_len, causal in itertools.product(("flash", "standard"), (1, 4, 9), (0, 1)):
            with self.subTest(kind=kind, q_len=q_len, causal=causal):
                call, (q, k, v) = built(
                    f"op=attention attention={kind} q_len={q_len} kv_len=9 heads=6 kv_heads=2 "
                    f"head_dim=8 causal={causal}"
                )
                self.assert_near(call()[0], attention(q[0], k[0], v[0], causal))

    def test_a_decode_reads_only_its_window(self):
        _, (_, k, _) = built("op=attention q_len=1 kv_len=90 window=7 heads=2 head_dim=8")
        self.assertEqual(k.shape[2], 7)

    def test_an_fp8_product(self):
        call, (x, weight) = built("op=gemm m=3 n=32 k=16 dtype=fp8")
        self.assert_near(call(), x @ weight.T / 4)

    def test_a_layer_after_a_cached_context(self):
        self.config(model_type="qwen3")
        for kind in ("flash", "standard"):
            call, made = built(f"op=layer model=tiny.json seq=3 context=5 dtype=fp16 attention={kind}")
            attn_norm, ffn_norm, wq, wk, wv, qk_norm, old_k, old_v, wo, gate, up, down, (x,) = made
            q, k, v = ((normed(x, attn_norm) @ w.T).view(3, -1, 16) for w in (wq, wk, wv))
            turns = (1j * torch.outer(torch.arange(5, 8), 1e4 ** (-torch.arange(8) / 8))).exp()[:, None]
            q, k = (
                torch.complex(t[..., :8], t[..., 8:]) * turns
                for t in (normed(q, qk_norm[:4]), normed(k, qk_norm[4:]))
            )
            q, k = (torch.cat((t.real, t.imag), -1) for t in (q, k))
            k, v = (torch.cat((old[0, :, :5], t.transpose(0, 1)), 1) for old, t in ((old_k, k), (old_v, v)))
            x = x + attention(q.transpose(0, 1), k, v).transpose(0, 1).flatten(1) @ wo.T
            h = normed(x, ffn_norm)
            self.assert_near(
                call()[0], x + (h @ gate.T * (h @ gate.T).sigmoid() * (h @ up.T)) @ down.T, 0.005
            )


class LikeTheSimulator(TorchTest):
    def counted(self, words):
        call, _ = built(words)
        with Kernels() as kernels:
            call()
        return kernels

    def test_a_step_has_the_simulator_s_products_and_kernels(self):
        for family, phase, logits in (
            ("llama", "prefill", "last"),
            ("qwen2", "decode", "all"),
            ("qwen3", "prefill", "none"),
        ):
            with self.subTest(family):
                self.config(model_type=family)
                words = f"model=tiny.json phase={phase} batch=3 seq=5 logits={logits}"
                ran = self.counted(f"op=step {words}")
                flags = " ".join(f"--{word}" for word in words.split())
                ops = self.json(f"run {flags} --hw a100 --stack torch-ops")["ops"]
                self.assertEqual(ran.flops, sum(op["flops"] for op in ops if op["name"] != "attention"))
                # Each layer's KV write is two copies, and Qwen3's joins its queries and keys for their norm.
                extra = 2 * (2 if family == "qwen3" else 1)
                self.assertEqual(ran.launches, launches(ops) + extra)

    def test_an_operator_has_the_simulator_s_kernels(self):
        attention = "attention attention=standard q_len=4 kv_len=4 heads=4 kv_heads=2 head_dim=16"
        row_ops = [
            f"{op} rows=4 cols=16" for op in tool.kernels.ROW_OPS if op != "rmsnorm"
        ]  # fused only on a GPU
        for words in (
            "gemm m=4 n=16 k=16",
            "gemm m=4 n=16 k=16 dtype=fp8",
            "copy bytes=64",
            attention,
            *row_ops,
        ):
            with self.subTest(words):
                ops = self.json(f"kernel {words} --hw h100 --stack torch-ops")["ops"]
                self.assertEqual(self.counted(f"op={words}").launches, launches(ops))


class Models(TorchTest):
    def both_readings(self, path):
        """The file's own reading of a config and tilesim's, with None for a refusal."""
        readings = []
        for program in (None, str(TILESIM)):
            try:
                readings.append(tool.models.find_model(str(path), program))
            except (tool.messages.Skip, tool.messages.BadInput):
                readings.append(None)
        return readings

    def test_a_config_is_read_as_tilesim_reads_it(self):
        changes = [{}, {"attention_bias": True}, {"mlp_bias": True}, {"tie_word_embeddings": True}]
        changes += [{"sliding_window": 64}, {"sliding_window": None}, {"num_key_value_heads": None}]
        changes += [{"sliding_window": 64, "layer_types": ["full_attention"] * 2}]
        for family, change in itertools.product(tool.models.FAMILIES, changes):
            with self.subTest(family=family, change=change):
                own, simulated = self.both_readings(self.config(model_type=family, **change))
                self.assertIsNotNone(own)
                self.assertEqual(own, simulated)

    @unittest.skipUnless((ROOT.parent / "shared/models").exists(), "there are no published configs")
    def test_so_is_each_published_config_that_it_accepts(self):
        accepted = 0
        for path in (ROOT.parent / "shared/models").rglob("*.json"):
            own, simulated = self.both_readings(path)
            accepted += own is not None
            self.assertIn(own, (None, simulated), path.name)
        self.assertGreater(accepted, 5)

    def test_the_quick_suite_s_model_is_the_preset(self):
        plain = dict.fromkeys(tool.models.FEATURES, 0) | {"qk_norm": "none"}
        self.assertEqual(
            tool.models.model_from_tilesim(TILESIM, "llama-3-8b"), tool.models.LLAMA_3_8B | plain
        )

    def test_other_layers_are_refused_by_name(self):
        for change, words in (
            ({"model_type": "gemma2"}, "gemma2"),
            ({"model_type": "olmo2"}, "olmo2"),
            ({"hidden_act": "gelu"}, "hidden_act"),
            ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
            ({"quantization_config": {"quant_method": "fp8"}}, "quantization_config"),
            ({"sliding_window": 4, "layer_types": ["sliding_attention", "full_attention"]}, "layer_types"),
        ):
            self.assertEqual(self.both_readings(self.config(**change)), [None, None])
            self.assert_says(self.alone("--model tiny.json --out out.csv", status=2), "tiny.json", words)
        for preset, words in (
            ("gpt2", "layernorm"),
            ("mixtral-8x7b", "experts.count"),
            ("deepseek-v2-lite", "latent"),
        ):
            said = self.alone(f"--model {preset} --tilesim {TILESIM} --out out.csv", status=2)
            self.assert_says(said, preset, words)


if __name__ == "__main__":
    unittest.main(verbosity=2)
