"""What a traced call computed, from its name and the shapes of its arguments."""

import math
import re
from itertools import zip_longest
from typing import NamedTuple

from .launches import Call, Step
from .vocabulary import GATHERS, POINTWISE, REDUCTIONS, ROW_OPS, TRANSCENDENTAL
from .work import Operand, Work, work


class Tensor(NamedTuple):
    shape: list[int]
    dtype: str

    @property
    def whole(self) -> Operand:
        return Operand(math.prod(self.shape), self.dtype)


_FORMATS = {"bfloat16": "bf16", "half": "fp16", "float": "fp32", "double": "fp64"}
# Integers and masks stand as the formats of their size.
_FORMATS |= {"int": "fp32", "long int": "fp64", "long": "fp64"}
_FORMATS |= dict.fromkeys(("bool", "unsigned char", "signed char"), "int8")
_COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "all_to_all")


def _format_of(name: str) -> str:
    return "fp8" if "Float8" in name else _FORMATS.get(name.removeprefix("c10::").lower(), "")


def _tensors_of(call: Call, kernel: str) -> list[Tensor]:
    tensors = []
    for dims, name in zip(call.dims, call.types, strict=False):
        if name == "TensorList":
            # Its format is not recorded, but a concatenation's kernel has its size.
            size = re.search(r"OpaqueType<(\d)", kernel)
            dtype = {"1": "int8", "4": "fp32", "8": "fp64"}.get(size[1] if size else "", "bf16")
            tensors += [Tensor(each, dtype) for each in dims]
        elif _format_of(name) and dims:
            tensors.append(Tensor(dims, _format_of(name)))
    return [tensor for tensor in tensors if tensor.whole.elements > 0]


def _rows(op: str, like: Tensor, reads: list[Operand], writes: list[Operand], **keys: object) -> Work:
    narrow = {"dtype": "fp32"} if reads[0].dtype in ("int8", "fp8", "fp64") else {}
    return work(op, reads, writes, rows=math.prod(like.shape[:-1]), cols=like.shape[-1], **narrow, **keys)


def _product(name: str, tensors: list[Tensor]) -> Work:
    biased = name in ("addmm", "baddbmm", "_addmm_activation")
    left, right = tensors[1:3] if biased else tensors[:2]
    batch, (m, k), n = math.prod(left.shape[:-2]), left.shape[-2:], right.shape[-1]
    second = right.whole._replace(role="weights" if len(right.shape) == 2 else "activations")
    result = Operand(batch * m * n, "bf16" if left.dtype == "fp8" else left.dtype)
    reads = [left.whole, second, *([tensors[0].whole] if biased else [])]
    return work("gemm", reads, [result], batch=batch, m=m, n=n, k=k)


def _attention(
    op: str, query: Tensor, key: Tensor, sizes: tuple[int, int, int], heads_at: int, causal: bool
) -> Work:
    (batch, q_len, kv_len), heads, kv_heads = sizes, query.shape[heads_at], key.shape[heads_at]
    width = query.shape[-1]
    queries = Operand(batch * q_len * heads * width, query.dtype)
    both = Operand(2 * batch * kv_len * kv_heads * width, query.dtype)
    result = queries._replace(dtype="bf16") if query.dtype == "fp8" else queries
    reads, writes = [queries, both], [result]
    if op == "attention_backward":
        reads, writes = [*reads, result, result], reads
    lengths = {"batch": batch, "q_len": q_len, "kv_len": kv_len}
    return work(op, reads, writes, **lengths, heads=heads, kv_heads=kv_heads, head_dim=width, causal=causal)


# The place of `is_causal` among each one's arguments, and that of the heads among a query's dimensions.
_ATTENTION = {
    "_flash_attention_forward": (8, 2),
    "_flash_attention_backward": (11, 2),
    "_efficient_attention_forward": (9, 2),
    "_scaled_dot_product_cudnn_attention": (6, 1),
    "_cudnn_attention_forward": (10, 1),
    "_flash_attn_forward": (5, 2),
}


def _torch_attention(name: str, call: Call, tensors: list[Tensor]) -> Work | None:
    flag, heads_at = _ATTENTION[name]
    query, key, value = tensors[1:4] if "backward" in name else tensors[:3]
    if len(query.shape) != 4 or value.shape[-1] != query.shape[-1] or len(call.scalars) <= flag:
        return None
    sizes = query.shape[0], query.shape[3 - heads_at], key.shape[3 - heads_at]
    op = "attention_backward" if "backward" in name else "attention"
    return _attention(op, query, key, sizes, heads_at, call.scalars[flag] in ("True", "1", "2"))


def _engine_attention(tensors: list[Tensor], kernel: str, step: Step | None) -> Work | None:
    """Its arguments show neither the lengths nor a window."""
    if (
        not step
        or bool(step.prompts) == bool(step.decodes)
        or "sliding" in kernel.lower()
        or len(tensors[1].shape) != 3
    ):
        return None
    batch = step.prompts or step.decodes
    tokens, keys = (
        (step.prompt_tokens, step.prompt_keys or step.prompt_tokens)
        if step.prompts
        else (batch, step.decode_keys)
    )
    sizes = batch, round(tokens / batch), round(keys / batch)
    return _attention("attention", tensors[0], tensors[1], sizes, 1, True) if keys else None


def _engine_rows(name: str, tensors: list[Tensor]) -> Work | None:
    first = tensors[0]
    if re.fullmatch(r"(fused_)?(add_)?(gemma_)?rms_?norm(2d_fwd)?", name):
        if "add" in name:
            return _rows("rmsnorm", first, [first.whole] * 2, [first.whole] * 2, fused=("add",))
        return _rows("rmsnorm", first, [first.whole], [first.whole])
    if re.fullmatch(r"(silu|gelu|gelu_tanh)_and_mul", name):
        result, given = sorted(tensors[:2], key=lambda tensor: tensor.whole.elements)
        return _rows("silu_mul", result, [given.whole], [result.whole])
    if name in ("rotary_embedding", "store_cache", "reshape_and_cache_flash", "reshape_and_cache"):
        one, other = tensors[1:3] if name == "rotary_embedding" else tensors[:2]
        both = Tensor([one.shape[0], (one.whole.elements + other.whole.elements) // one.shape[0]], one.dtype)
        return _rows("rope" if name == "rotary_embedding" else "kv_write", both, [both.whole], [both.whole])
    return None


def _aten_rows(name: str, tensors: list[Tensor], call: Call, kernel: str) -> Work | None:
    first, largest = tensors[0], max(tensors, key=lambda tensor: tensor.whole.elements)
    if name in ROW_OPS and "group" not in name:
        return _rows(ROW_OPS[name], first, [first.whole], [first.whole])
    if name in REDUCTIONS:
        # The dimension is taken to be the last.
        return _rows("reduce", first, [first.whole], [Operand(math.prod(first.shape[:-1]), first.dtype)])
    if name == "cat":
        joined = Tensor([sum(tensor.whole.elements for tensor in tensors)], first.dtype)
        return _rows(
            "copy" if re.search("aligned|vectorized", kernel) else "add",
            joined,
            [joined.whole],
            [joined.whole],
        )
    if name in GATHERS and name != "index" and len(tensors) > 1:
        index = tensors[1].whole.elements
        rows = Tensor([index] if name == "gather" else [index, math.prod(first.shape[1:])], first.dtype)
        return _rows("copy", rows, [rows.whole._replace(role="weights")], [rows.whole])
    if name == "copy" and len(tensors) > 1:
        result, tensors = first, tensors[1:2]
    elif name in POINTWISE or name in TRANSCENDENTAL:
        sides = zip_longest(*(reversed(tensor.shape) for tensor in tensors), fillvalue=1)
        result = Tensor([*map(max, sides)][::-1], largest.dtype)
    else:
        return None
    reads = sorted((tensor.whole for tensor in tensors), reverse=True)
    # ATen's kernels take wide loads only where every operand is dense and of one format.
    op = "add" if "vectorized" not in kernel else "gelu" if name in TRANSCENDENTAL else "relu"
    return _rows(op if reads[0].elements == result.whole.elements else "copy", result, reads, [result.whole])


def _collective(call: Call, tensors: list[Tensor], ranks: int) -> Work | None:
    said = call.collective or {}
    words = str(said.get("Collective name", call.name)).lower().replace("_", "")
    op = next((op for op in _COLLECTIVES if op.replace("_", "") in words), None)
    devices = int(said.get("Group size", ranks if op == "all_reduce" else 0))
    dtype = _format_of(said.get("dtype", "")) or (tensors[0].dtype if tensors else "")
    sizes = [
        int(said.get(f"{way} msg nelems", tensors[0].whole.elements if tensors else 0))
        for way in ("In", "Out")
    ]
    if not (op and dtype and devices > 1 and all(sizes)):
        return None
    return work(op, [Operand(sizes[0], dtype)], [Operand(sizes[1], dtype)], devices=devices)


def work_of(call: Call, kernel: str, step: Step | None, ranks: int) -> Work | None:
    """None if it is not understood. `kernel` is the longest that it launched."""
    library, _, name = call.name.removesuffix("_").rpartition("::")
    tensors = _tensors_of(call, kernel)
    if call.collective or "all_reduce" in name:
        return _collective(call, tensors, ranks)
    if not tensors:
        return None
    if library == "aten" and name in ("mm", "addmm", "bmm", "baddbmm", "_scaled_mm", "_addmm_activation"):
        return _product(name, tensors)
    if name in _ATTENTION:
        return _torch_attention(name, call, tensors)
    if name in ("mha_batch_prefill", "unified_attention", "unified_attention_with_output"):
        return _engine_attention(tensors, kernel, step)
    return _aten_rows(name, tensors, call, kernel) if library == "aten" else _engine_rows(name, tensors)
