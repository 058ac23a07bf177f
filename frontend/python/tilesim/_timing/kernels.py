"""Builds the call that a row times."""

import torch
from torch.nn import functional

from .attention import build_attention
from .decoder import build_model
from .operands import Call, Operands
from .rows import Row

ROW_OPS = ["rmsnorm", "layernorm", "softmax", "gelu", "silu_mul", "add"]


def build_gemm(row: Row, new: Operands) -> Call:
    batch, m, n, k = row["batch"], row["m"], row["n"], row["k"]
    if batch > 1:
        inputs, weights = new(batch, m, k), new(batch, n, k, scale=k**-0.5).mT
        return lambda: torch.bmm(inputs, weights)
    x = new(m, k)
    if row["dtype"] == "fp8":
        # Unscaled weights use the format's range. cuBLASLt wants them column-major.
        weight, scale = new(n, k).T, torch.full((), k**-0.25, device=new.device)
        return lambda: torch._scaled_mm(x, weight, scale, scale, out_dtype=torch.bfloat16)
    layer = new.linear(k, n)
    return lambda: layer(x)


def build_row_op(row: Row, new: Operands) -> Call:
    op, cols = row["op"], row["cols"]
    x = new(row["rows"], cols)
    if op in ("add", "silu_mul"):
        y = new(row["rows"], cols)
        return (lambda: x + y) if op == "add" else (lambda: functional.silu(x) * y)
    if op in ("softmax", "gelu"):
        return (lambda: x.softmax(-1)) if op == "softmax" else (lambda: functional.gelu(x))
    weight = new(cols)
    if op == "rmsnorm":
        return lambda: functional.rms_norm(x, [cols], weight, 1e-6)
    bias = new(cols)
    return lambda: functional.layer_norm(x, [cols], weight, bias)


def build_copy(row: Row, new: Operands) -> Call:
    # A plain copy is the driver's memcpy, which need not be a kernel.
    x = new(row["bytes"] // 8)
    return lambda: -x


BUILDERS = {"gemm": build_gemm, "attention": build_attention, "copy": build_copy}
BUILDERS |= dict.fromkeys(ROW_OPS, build_row_op) | dict.fromkeys(["layer", "step"], build_model)
