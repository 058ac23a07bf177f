"""Turns each row into the cells that say what will run, or says why it cannot."""

import torch

from .devices import Cpu
from .kernels import ROW_OPS
from .messages import BadInput, Skip
from .models import FEATURES, find_model
from .operands import DTYPES
from .rows import NEUTRAL, Row, choice, count

NO_KERNEL = {
    "rope": "PyTorch has no rotary kernel; a layer includes the formula",
    "read": "no PyTorch kernel reads one buffer again and again; copy sweeps the working set",
    "generate": "one prefill or decode step is timed, not a generation",
}


def plan_attention(row: Row, q_len: int, kv_len: int) -> Row:
    heads, causal = (
        count(row, "heads"),
        choice(row, "causal", "1", "1.0", "true", "on", "0", "0.0", "false", "off"),
    )
    cells: Row = {"batch": count(row, "batch", 1), "heads": heads, "kv_heads": count(row, "kv_heads", heads)}
    cells |= {"head_dim": count(row, "head_dim"), "window": count(row, "window", 0, 0)}
    cells |= {"causal": int(causal in ("1", "1.0", "true", "on"))}
    cells |= {"attention": choice(row, "attention", "flash", "standard")}
    if heads % cells["kv_heads"]:
        raise BadInput(f"heads: {heads} is not a multiple of kv_heads, {cells['kv_heads']}")
    if cells["causal"] and q_len > kv_len:
        raise BadInput("kv_len: includes the new tokens, so it cannot be less than q_len")
    if 0 < cells["window"] < kv_len and (q_len > 1 or not cells["causal"]):
        raise Skip(f"PyTorch's attention has no window, and {kv_len} tokens pass that of {cells['window']}")
    if cells["attention"] == "flash" and (cells["head_dim"] % 8 or cells["head_dim"] > 256):
        raise Skip("flash attention needs a head_dim that 8 divides, up to 256; attention=standard takes any")
    return cells


def plan_model(op: str, row: Row, program: str | None) -> tuple[Row, Row]:
    if "model" not in row and op == "step":
        raise BadInput("needs 'model'")
    model = find_model(row["model"], program) if "model" in row else {}
    phase = choice(row, "phase", "prefill", "decode", "generate")
    if phase == "generate":
        raise Skip(NO_KERNEL[phase])
    if model.get("heads") == model.get("kv_heads"):  # a multi-head model stays one
        model.pop("kv_heads", None)
    row = model | row | {"causal": 1}
    seq, context = count(row, "seq", 1024), count(row, "context", 0, 0)
    if phase == "decode" and context:
        raise BadInput("context: applies to a prefill; a decode step's context is its seq")
    cells = {"model": row.get("model", ""), "phase": phase, "seq": seq, "context": context}
    cells |= plan_attention(row, 1 if phase == "decode" else seq, seq + context)
    del cells["causal"]  # a model's attention always is
    if cells["head_dim"] % 2:
        raise Skip("rotary positions need an even head_dim")
    cells |= {
        key: count(row, key) for key in ["hidden", "intermediate", *["layers", "vocab"] * (op == "step")]
    }
    if op == "step":
        cells["logits"] = choice(row, "logits", "last", "all", "none")
    return cells, {key: model[key] for key in FEATURES if key in model}


def plan_shape(row: Row, program: str | None) -> tuple[Row, Row]:
    """The row's cells on any device, and the features of its model."""
    if not (op := row.get("op", "").lower()):
        raise BadInput("needs 'op'")
    for column, neutral in NEUTRAL.items():
        if row.get(column, "").lower() not in neutral:
            raise Skip(f"{column}={row[column]} cannot be run here")
    cells: Row
    features: Row = {}
    if op == "gemm":
        cells = {"batch": count(row, "batch", 1)} | {key: count(row, key) for key in "mnk"}
    elif op == "attention":
        cells = {key: count(row, key) for key in ("q_len", "kv_len")}
        cells |= plan_attention(row, cells["q_len"], cells["kv_len"])
    elif op in ("layer", "step"):
        cells, features = plan_model(op, row, program)
    elif op in ROW_OPS:
        cells = {key: count(row, key) for key in ("rows", "cols")}
    elif op == "copy":
        cells = {"bytes": count(row, "bytes"), "dtype": "fp32"}
        if cells["bytes"] % 8:
            raise Skip("bytes is not a multiple of 8")
    else:
        raise Skip(NO_KERNEL.get(op, f"there is no PyTorch kernel for '{op}' here"))
    cells |= {"op": op, "operator": row.get("operator", ""), "cache": choice(row, "cache", "cold", "warm")}
    if "launch" in row:  # Without a launch of its own, a kernel is nearest to one in a graph.
        cells["launch"] = choice(row, "launch", "graph", "eager", "kernel").replace("kernel", "graph")
    return cells, features


def plan_device(row: Row, cells: Row, device: Cpu) -> Row:
    op, launch = cells["op"], cells.get("launch", device.launches[-1])
    dtype = str((row | cells).get("dtype", "bf16" if device.capability >= 80 else "fp16")).lower()
    others = ["weight_dtype"] * (op in ("gemm", "layer", "step")) + ["kv_dtype"] * ("attention" in cells)
    if dtype not in DTYPES or (dtype == "fp8" and (op != "gemm" or cells["batch"] > 1)):
        raise Skip(f"there is no {dtype} kernel for it here")
    for column in others:
        if row.get(column, dtype).lower() != dtype:
            raise Skip(f"there is no kernel for {dtype} with {column}={row[column]} here")
    if device.capability < (needed := {"bf16": 80, "fp8": 89}.get(dtype, 0)):
        raise Skip(f"{dtype} needs sm_{needed} or later")
    if dtype == "fp8" and (cells["n"] % 16 or cells["k"] % 16):
        raise Skip("fp8 needs an n and a k that 16 divides")
    if cells.get("attention") == "flash" and (device.capability < 80 or dtype == "fp32"):
        raise Skip("flash attention needs sm_80 or later, and 16 bits; attention=standard does not")
    if op == "rmsnorm" and torch.__version__ < "2.9":
        raise Skip("before PyTorch 2.9, RMSNorm is several kernels")
    if launch not in device.launches:
        raise Skip("a CPU has no CUDA graphs")
    labels = {"hardware": device.hardware, "stack": "torch-ops", "launch": launch}
    return cells | labels | dict.fromkeys(["dtype", *others], dtype)
