#!/usr/bin/env python3
"""Times PyTorch's operators and whole models on a GPU, and writes tilesim's measurement format.

`tilesim measure --with torch` runs this file. It also runs alone, with nothing but PyTorch.
The `torch-ops` stack describes the kernels that it launches, so a change to either needs one to the other.
"""

import argparse
import codecs
import csv
import ctypes
import io
import json
import math
import re
import statistics
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise, product
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

STILL_WORKS = "tilesim's predict, validate and calibrate still work"
try:
    import torch
    from torch import Tensor
    from torch.nn import functional
except ImportError as error:
    sys.exit(f"tilesim: error: no PyTorch in {sys.executable} ({error}). {STILL_WORKS}, as does its probe")

Row = dict[str, Any]
Call = Callable[[], Tensor]
Work = Callable[[], object]


class BadInput(Exception):
    """Ends the run with status 2."""


class Failure(Exception):
    """Ends the run with status 1."""


class Skip(Exception):
    """Leaves one row out. Of the model that --model names, it is bad input."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def warn(text: str) -> None:
    say(f"tilesim: warning: {text}")


# Shapes

SHAPE = [
    "model",
    "phase",
    "batch",
    "seq",
    "context",
    "m",
    "n",
    "k",
    "q_len",
    "kv_len",
    "rows",
    "cols",
    "bytes",
]
GEOMETRY = ["layers", "hidden", "heads", "kv_heads", "head_dim", "intermediate", "vocab"]
OPTIONS = ["causal", "window", "attention", "logits", "dtype", "weight_dtype", "kv_dtype"]
PLANNED = ["hardware", "stack", "launch", "cache", "op", "operator", *SHAPE, *GEOMETRY, *OPTIONS]
MEASURED = ["latency_us", "spread_pct", "samples", "energy_j", "sustained_s", "mean_clock_mhz", "clock_mhz"]
COLUMNS = [*PLANNED, *MEASURED, "stack_version", "device", "driver", "libraries"]

ROW_OPS = ["rmsnorm", "layernorm", "softmax", "gelu", "silu_mul", "add"]
NO_KERNEL = {
    "rope": "PyTorch has no rotary kernel; a layer includes the formula",
    "read": "no PyTorch kernel reads one buffer again and again; copy sweeps the working set",
    "generate": "one prefill or decode step is timed, not a generation",
}
# Columns that would make a row some other workload, with the values that do not.
NEUTRAL = {key: ["", "1", "1.0"] for key in ["tp", "pp", "dp", "ep", "cp"]}
NEUTRAL |= {"fusion": ["", "on", "1", "true"]}
NEUTRAL |= {key: ["", "0"] for key in ["images", "image_size"]}
NEUTRAL |= {key: [""] for key in ["pattern", "layer_index", "place", "prefetch"]}
DTYPES = {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32", "fp8": "float8_e4m3fn"}


def quick_suite() -> list[Row]:
    """The probe's shapes around a Llama-3-8B layer, where PyTorch has a kernel, and that model's steps."""

    def combine(*lists: list[str]) -> list[Row]:
        return [dict(pair.split("=") for pair in " ".join(parts).split()) for parts in product(*lists)]

    def each(column: str, *numbers: int) -> list[str]:
        return [f"{column}={number}" for number in numbers]

    weights = ["n=6144 k=4096", "n=4096 k=4096", "n=28672 k=4096", "n=4096 k=14336"]
    heads = "op=attention heads=32 kv_heads=8 head_dim=128"
    prefills = [f"batch={b} q_len={n} kv_len={n}" for b, n in [(1, 256), (1, 2048), (4, 1024), (1, 8192)]]
    decodes = [f"batch={b} q_len=1 kv_len={n}" for b, n in [(1, 1024), (1, 32768), (16, 2048), (64, 4096)]]
    row_ops = ["op=rmsnorm cols=4096", "op=add cols=4096", "op=silu_mul cols=14336", "op=softmax cols=2048"]
    working_sets = [4096, *(mebibytes << 20 for mebibytes in (1, 2, 16, 32, 64, 128, 1024))]
    phases = [
        "model=llama-3-8b phase=prefill batch=1 seq=2048",
        "model=llama-3-8b phase=decode batch=16 seq=2048",
    ]
    return [
        *combine(["op=gemm"], weights, each("m", 1, 16, 64, 256, 1024, 4096)),
        *combine([heads], prefills + decodes),
        *combine(["op=layer"], phases),
        *combine(["op=step"], phases, ["launch=eager", "launch=graph"]),
        *combine(["op=copy cache=warm"], each("bytes", *working_sets)),
        *combine(["op=gemm dtype=fp8"], weights, each("m", 16, 2048)),
        *combine(row_ops, each("rows", 1, 128, 8192)),
        *combine(["op=gemm dtype=fp16"], ["n=768 k=768", "n=3072 k=1024"], each("m", 8, 1000)),
        *combine(
            ["op=attention heads=16 kv_heads=16 head_dim=64 batch=8 kv_len=1024"], each("q_len", 1, 1024)
        ),
        *combine([f"{heads} attention=standard"], prefills[:2]),
    ]


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        return data.decode(
            "utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
        )
    except (OSError, UnicodeError) as error:
        raise BadInput(f"cannot read {path}: {error}") from error


def read_shapes(path: Path) -> dict[str, Row]:
    """Each row under its place in the file."""
    text = re.sub("\r\n?", "\n", read_text(path))
    header = re.search(r'(?im)^(?:.*([,;\t]))? *"?op"? *(?:([,;\t])|$)', text)
    if header is None:
        raise BadInput(f"{path}: has no column 'op'")
    titles = text.count("\n", 0, header.start())
    lines = csv.reader(io.StringIO(text[header.start() :]), delimiter=header[1] or header[2] or ",")
    columns = [name.strip().lower() for name in next(lines)]
    if twice := [name for name, count in Counter(columns).items() if name and count > 1]:
        raise BadInput(f"{path}: the column '{twice[0]}' is given twice")
    rows = {}
    for line in lines:
        place, cells = f"{path}:{titles + lines.line_num}", [cell.strip() for cell in line]
        if any(cells[len(columns) :]):
            raise BadInput(f"{place}: has more cells than the header")
        if any(cells):
            rows[place] = {name: cell for name, cell in zip(columns, cells, strict=False) if cell}
    if not rows:
        raise BadInput(f"{path}: has no rows")
    if other := [name for name in columns if name and name not in COLUMNS and name not in NEUTRAL]:
        warn(f"these columns do not apply, and are not copied: {', '.join(other)}")
    return rows


def count(row: Row, column: str, default: int | None = None, least: int = 1) -> int:
    if (cell := row.get(column, default)) is None:
        raise BadInput(f"needs '{column}'")
    # Data frames write 4096.0. Three decimals are refused, since 1.000 may mean a thousand.
    whole = re.fullmatch(r"([0-9]{1,18})(?:[.,]00?)?", str(cell))
    if whole is None or int(whole[1]) < least:
        raise BadInput(f"{column}: expected a whole number of at least {least}, not '{cell}'")
    return int(whole[1])


def choice(row: Row, column: str, *choices: str) -> str:
    """The first choice is the default."""
    if (word := str(row.get(column, choices[0])).lower()) not in choices:
        raise BadInput(f"{column}: expected one of {', '.join(choices)}, not '{row[column]}'")
    return word


# Models, in the keys of tilesim's model files

FEATURES = ["tied_head", "qk_norm", "bias.qkv", "bias.output", "bias.ffn", "window"]
LLAMA_3_8B = dict(zip(GEOMETRY, [32, 4096, 32, 8, 128, 14336, 128256], strict=True))
CONFIG_KEYS = ["num_hidden_layers", "hidden_size", "num_attention_heads", "num_key_value_heads", "head_dim"]
CONFIG_KEYS += ["intermediate_size", "vocab_size"]
# What transformers assumes of each family where a config is silent.
FAMILIES: dict[str, Row] = {
    "llama": {},
    "phi3": {},
    "mistral": {"num_key_value_heads": 8, "sliding_window": 4096},
    "qwen2": {"num_key_value_heads": 32, "use_sliding_window": False},
    "qwen3": {"num_key_value_heads": 32, "use_sliding_window": False, "head_dim": 128},
}


def model_from_config(path: Path) -> Row:
    try:
        given = json.loads(read_text(path))
        family = given["model_type"]
    except (ValueError, KeyError, TypeError) as error:
        raise BadInput(f"{path}: is not a Hugging Face config with a model_type ({error})") from error
    if str(family) not in FAMILIES:
        raise Skip(f"its model_type is {family}, and only {', '.join(FAMILIES)} can be built")
    config = {key: value for key, value in (FAMILIES[family] | given).items() if value is not None}
    obstacles = [key for key in config if re.search("quantization|compression|experts|lora_rank", key)]
    obstacles += ["hf_quant_config.json"] * path.with_name("hf_quant_config.json").exists()
    obstacles += ["hidden_act"] * (config.get("hidden_act", "silu") not in ("silu", "swish"))
    obstacles += ["layer_types"] * bool(set(config.get("layer_types", [])) - {"full_attention"})
    obstacles += ["use_sliding_window"] * bool(config.get("use_sliding_window"))
    rope = config | config.get("rope_parameters", {})
    obstacles += ["partial_rotary_factor"] * (rope.get("partial_rotary_factor", 1) != 1)
    # Drafters, classifiers and bare models share these families.
    obstacles += [name for name in config.get("architectures", []) if not name.endswith("ForCausalLM")]
    obstacles += ["draft_vocab_size"] * ("draft_vocab_size" in config)
    if obstacles:
        raise Skip(f"its layers cannot be built, because of its {', '.join(obstacles)}")
    heads = count(config, "num_attention_heads")
    config = {"num_key_value_heads": heads, "head_dim": count(config, "hidden_size") // heads} | config
    biased = family in ("llama", "qwen3") and config.get("attention_bias", False)
    windowed = config.get("use_sliding_window", True) and "layer_types" not in config
    return {ours: count(config, theirs) for ours, theirs in zip(GEOMETRY, CONFIG_KEYS, strict=True)} | {
        "tied_head": config.get("tie_word_embeddings", False),
        "qk_norm": "head" if family == "qwen3" else "none",
        "bias.qkv": biased or family == "qwen2",
        "bias.output": biased,
        "bias.ffn": family == "llama" and config.get("mlp_bias", False),
        "window": count(config, "sliding_window", 0, 0) if windowed else 0,
    }


def model_from_tilesim(program: str, name: str) -> Row:
    def show(source: str) -> dict[str, str]:
        command = [program, "model", "show", "--format=toml", "--", source]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            raise BadInput(done.stderr.strip().removeprefix("tilesim: error: "))
        keys, table = {}, ""
        for heading, key, value in re.findall(r"(?m)^\[(.+)\]|^([\w.]+) = ([^#\n]*)", done.stdout):
            table = f"{heading}." if heading else table
            keys[table + key] = value.strip()
        return keys

    model, llama = show(name), show("llama-3-8b")
    free = {"name", "trained_length", *GEOMETRY, *FEATURES}
    obstacles = [f"{key} = {model[key]}" for key in model if key not in free and model[key] != llama.get(key)]
    obstacles += ['qk_norm = "full"'] * (model["qk_norm"] == '"full"')
    if obstacles:
        raise Skip(f"its layers cannot be built, because of its {', '.join(obstacles)}")
    return {key: json.loads(model[key]) for key in GEOMETRY + FEATURES}


def find_model(name: str, program: str | None) -> Row:
    path = Path(name) / "config.json" if Path(name).is_dir() else Path(name)
    try:
        if name.lower() == "llama-3-8b":
            return dict(LLAMA_3_8B)
        if program:
            return model_from_tilesim(program, name)
        if path.exists() or path.suffix == ".json":
            return model_from_config(path)
        raise Skip("no such file; other presets and Hugging Face ids need `tilesim measure --with torch`")
    except Skip as reason:
        raise Skip(f"{name}: {reason}") from None
    except (BadInput, TypeError) as error:
        raise BadInput(error if name in str(error) else f"{name}: {error}") from None


# Planning: each row becomes the cells that say what will run

# The driver's name for each preset, less the brand, and its SMs. MPS can hand out fewer under the same name.
PRESETS = {
    ("V100-PCIE-16GB", 80): "v100-pcie",
    ("V100-PCIE-32GB", 80): "v100-pcie",
    ("T4", 40): "t4",
    ("A100-SXM4-80GB", 108): "a100-sxm-80gb",
    ("A100-SXM4-40GB", 108): "a100-sxm-40gb",
    ("A100-PCIE-40GB", 108): "a100-pcie-40gb",
    ("A10", 72): "a10",
    ("A40", 84): "a40",
    ("L4", 58): "l4",
    ("L40S", 142): "l40s",
    ("GeForce RTX 4090", 128): "rtx-4090",
    ("H100 PCIe", 114): "h100-pcie",
    ("H100 80GB HBM3", 132): "h100-sxm",
    ("H200", 132): "h200-sxm",
    ("B200", 148): "b200",
    ("B300", 148): "b300",
    ("B300 SXM6 AC", 148): "b300",
    ("GB200", 152): "gb200",
    ("GB300", 152): "gb300",
    ("RTX PRO 6000 Blackwell Server Edition", 188): "rtx-pro-6000",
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


def plan_device(row: Row, cells: Row, device: "Cpu") -> Row:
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


# The work


class Operands:
    """Makes normally distributed tensors, and counts their bytes."""

    def __init__(self, dtype: str, device: "torch.device") -> None:
        self.dtype, self.device, self.bytes = getattr(torch, DTYPES[dtype]), device, 0

    def __call__(self, *shape: int, scale: float = 1) -> Tensor:
        drawn = torch.bfloat16 if self.dtype.itemsize == 1 else self.dtype
        tensor = torch.empty(shape, dtype=drawn, device=self.device).normal_(0, scale).to(self.dtype)
        self.bytes += tensor.nbytes
        return tensor

    def linear(self, inputs: int, outputs: int, biased: bool = False) -> Callable[[Tensor], Tensor]:
        weight, bias = self(outputs, inputs, scale=inputs**-0.5), self(outputs) if biased else None
        return lambda x: functional.linear(x, weight, bias)

    def norm(self, *shape: int) -> Callable[[Tensor], Tensor]:
        """RMSNorm term by term, as Hugging Face's models run it."""
        weight = self(*shape)

        def apply(x: Tensor) -> Tensor:
            wide = x.float()
            return weight * (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)).to(x.dtype)

        return apply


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


def attender(row: Row, q_len: int, keys: int, new: Operands) -> Callable[[Tensor, Tensor, Tensor], Tensor]:
    """Attention on (batch, heads, tokens, head_dim), whose queries are the last of the keys' tokens."""
    group, masked = row["heads"] // row["kv_heads"], bool(row.get("causal", 1)) and q_len > 1
    if row["attention"] == "flash":
        options: Row = {"is_causal": masked, "enable_gqa": group > 1}
        if masked and keys > q_len:  # is_causal would line the queries up with the first keys
            from torch.nn.attention.bias import causal_lower_right

            options |= {"is_causal": False, "attn_mask": causal_lower_right(q_len, keys)}
        return lambda q, k, v: functional.scaled_dot_product_attention(q, k, v, **options)
    mask = torch.full((q_len, keys), -math.inf, dtype=new.dtype, device=new.device).triu_(keys - q_len + 1)

    def standard(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        scores = q.reshape(*k.shape[:2], group * q_len, -1) @ k.mT * row["head_dim"] ** -0.5
        if row.get("causal", 1):
            scores = (scores.unflatten(2, (group, q_len)) + mask).flatten(2, 3)
        weights = scores.softmax(-1) if row["op"] == "attention" else scores.float().softmax(-1).to(q.dtype)
        return (weights @ v).view(q.shape)

    return standard


def visible_keys(row: Row, kv_len: int) -> int:
    return min(kv_len, int(row["window"]) or kv_len)


def build_attention(row: Row, new: Operands) -> Call:
    keys = visible_keys(row, row["kv_len"])
    q = new(row["batch"], row["heads"], row["q_len"], row["head_dim"])
    k, v = (new(row["batch"], row["kv_heads"], keys, row["head_dim"]) for _ in "kv")
    attend = attender(row, row["q_len"], keys, new)
    return lambda: attend(q, k, v)


def build_model(row: Row, new: Operands) -> Call:
    """A Llama-like decoder in the manner of Hugging Face's, with a KV cache that is written in place."""
    batch, hidden, inner, width = row["batch"], row["hidden"], row["intermediate"], row["head_dim"]
    heads, kv_heads = row["heads"], row["kv_heads"]
    tokens, end = 1 if row["phase"] == "decode" else row["seq"], row["seq"] + row["context"]
    keys = visible_keys(row, end)
    attend = attender(row, tokens, keys, new)
    rates = 1e4 ** -(torch.arange(0, width, 2, device=new.device) / width).repeat(2)
    angles = torch.arange(end - tokens, end, device=new.device)[:, None, None] * rates
    cos, sin = angles.cos().to(new.dtype), angles.sin().to(new.dtype)

    def rotate(x: Tensor) -> Tensor:
        low, high = x.chunk(2, -1)
        return x * cos + torch.cat((-high, low), -1) * sin

    def build_layer() -> Callable[[Tensor], Tensor]:
        attn_norm, ffn_norm = new.norm(hidden), new.norm(hidden)
        qkv = [new.linear(hidden, n * width, bool(row.get("bias.qkv"))) for n in (heads, kv_heads, kv_heads)]
        qk_norm = new.norm(heads + kv_heads, width) if row.get("qk_norm") == "head" else None
        cached_k, cached_v = (new(batch, kv_heads, keys, width) for _ in "kv")
        new_k, new_v = (cache[:, :, -tokens:].transpose(1, 2) for cache in (cached_k, cached_v))
        out = new.linear(heads * width, hidden, bool(row.get("bias.output")))
        gate, up = (new.linear(hidden, inner, bool(row.get("bias.ffn"))) for _ in "gu")
        down = new.linear(inner, hidden, bool(row.get("bias.ffn")))

        def layer(x: Tensor) -> Tensor:
            normed = attn_norm(x)
            q, k, v = (project(normed).view(batch, tokens, -1, width) for project in qkv)
            if qk_norm:
                q, k = qk_norm(torch.cat((q, k), 2)).split([heads, kv_heads], 2)
            new_k.copy_(rotate(k))
            new_v.copy_(v)
            x = x + out(attend(rotate(q).transpose(1, 2), cached_k, cached_v).transpose(1, 2).flatten(2))
            normed = ffn_norm(x)
            return x + down(functional.silu(gate(normed)) * up(normed))

        return layer

    if row["op"] == "layer":
        layer, states = build_layer(), new(batch, tokens, hidden)
        return lambda: layer(states)
    layers, final_norm = [build_layer() for _ in range(row["layers"])], new.norm(hidden)
    head = new(row["vocab"], hidden, scale=hidden**-0.5)
    table = head if row.get("tied_head") else torch.randn_like(head)  # uncounted: few of its rows are read
    ids = torch.randint(row["vocab"], (batch, tokens), device=new.device)

    def step() -> Tensor:
        x = functional.embedding(ids, table)
        for layer in layers:
            x = layer(x)
        x = final_norm(x)
        return (
            x
            if row["logits"] == "none"
            else functional.linear(x if row["logits"] == "all" else x[:, -1], head)
        )

    return step


BUILDERS = {"gemm": build_gemm, "attention": build_attention, "copy": build_copy}
BUILDERS |= dict.fromkeys(ROW_OPS, build_row_op) | dict.fromkeys(["layer", "step"], build_model)


# Devices


class Reading(NamedTuple):
    seconds: float
    joules: float | None  # since the driver was loaded
    clock_mhz: int | None


class Nvml:
    """The board's energy counter and clock, from the driver's library. Raises OSError if it cannot be had."""

    SM_CLOCK = 1

    def __init__(self, uuid: str) -> None:
        self.library, self.handle = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
        self.library.nvmlErrorString.restype = ctypes.c_char_p
        version = ctypes.create_string_buffer(80)
        # NVML numbers all the machine's GPUs, and CUDA only the visible ones; they agree on the UUID.
        if status := (
            self.library.nvmlInit_v2()
            or self.library.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}".encode(), ctypes.byref(self.handle))
            or self.library.nvmlSystemGetDriverVersion(version, len(version))
        ):
            raise OSError(self.library.nvmlErrorString(status).decode())
        self.driver = version.value.decode()
        self.peak_mhz = self.ask("MaxClockInfo", ctypes.c_uint(), self.SM_CLOCK) or 0

    def ask(self, name: str, answer: ctypes.c_uint | ctypes.c_ulonglong, *arguments: int) -> int | None:
        status = getattr(self.library, f"nvmlDeviceGet{name}")(self.handle, *arguments, ctypes.byref(answer))
        return None if status else answer.value

    def read(self) -> Reading:
        clock = self.ask("ClockInfo", ctypes.c_uint(), self.SM_CLOCK)
        # The time comes first: Python may wait for another thread after a call, but not before one.
        now, millijoules = perf_counter(), self.ask("TotalEnergyConsumption", ctypes.c_ulonglong())
        return Reading(now, None if millijoules is None else millijoules / 1e3, clock)


class Cpu:
    """Rehearses a run. Its rows name no device that tilesim knows, so that they cannot pass for a GPU's."""

    def __init__(self) -> None:
        self.device, self.name, self.hardware, self.launches = torch.device("cpu"), "cpu", "cpu", ["eager"]
        self.capability, self.l2_bytes = 90, 0
        self.nvml: Nvml | None = None
        self.labels: Row = {"device": self.name}

    def time(self, work: Work, repeats: int, lead_in: Work) -> float:
        start = perf_counter()
        for _ in range(repeats):
            work()
        return (perf_counter() - start) / repeats

    def capture(self, work: Work) -> Work:
        return work

    def release(self) -> None:
        pass


class Gpu(Cpu):
    def __init__(self, index: int, hardware: str | None) -> None:
        super().__init__()
        if not torch.cuda.is_available():
            cause = "finds none" if torch.version.cuda else "was built without CUDA"
            raise Failure(f"no GPU: PyTorch {torch.__version__} {cause}. {STILL_WORKS}, as does --device cpu")
        if index >= torch.cuda.device_count():
            raise BadInput(f"--device: {index} is not among the {torch.cuda.device_count()} visible GPUs")
        card = torch.cuda.get_device_properties(index)
        self.device, self.name, self.launches = torch.device("cuda", index), card.name, ["eager", "graph"]
        self.capability, self.l2_bytes = 10 * card.major + card.minor, card.L2_cache_size
        product_name, cores = re.sub("^(NVIDIA|Tesla) ", "", card.name), card.multi_processor_count
        self.hardware, self.labels = hardware or PRESETS.get((product_name, cores), ""), {"device": card.name}
        if not self.hardware:
            raise BadInput(
                f"no preset is the {card.name} with {cores} SMs; name a hardware file with --hardware "
                "(--hw in tilesim). `tilesim hw show PRESET --format toml` prints one to start from"
            )
        # The default stream cannot be captured, and cuBLAS keeps a workspace for each stream.
        torch.cuda.set_device(index)
        self.stream = torch.cuda.Stream()
        torch.cuda.set_stream(self.stream)
        try:
            self.nvml = nvml = Nvml(str(card.uuid))
        except OSError as error:
            warn(f"no NVML ({error}); rows have their time, but no energy or clock")
            return
        if nvml.read().joules is None:
            warn(f"NVML has no energy counter for the {card.name}; rows have their time and clock")
        self.labels["driver"] = nvml.driver
        # A GeForce never reaches NVML's peak, so CUDA's is better where PyTorch tells it.
        if (
            0
            < (clock := self.unloaded_mhz(nvml))
            < 0.97 * (getattr(card, "clock_rate", 0) / 1e3 or nvml.peak_mhz)
        ):
            self.labels["clock_mhz"] = clock

    def unloaded_mhz(self, nvml: Nvml) -> int:
        """Tiny kernels raise the clock and draw no power, so only a lock keeps it from its peak."""
        word, clocks = Operands("fp32", self.device)(1), [0]
        start = perf_counter()
        while perf_counter() - start < 0.5:
            self.time(word.neg_, 500, word.neg_)
            clocks.append(nvml.read().clock_mhz or 0)
        return max(clocks)

    def time(self, work: Work, repeats: int, lead_in: Work) -> float:
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        lead_in()  # keeps the GPU busy while the rest is queued, so that no delay in launching is timed
        start.record()
        for _ in range(repeats):
            work()
        stop.record()
        stop.synchronize()
        return float(start.elapsed_time(stop)) / 1e3 / repeats

    def capture(self, work: Work) -> Work:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self.stream):
            work()
        return lambda: graph.replay()

    def release(self) -> None:
        torch.cuda.synchronize()
        torch.cuda.empty_cache()


# Timing, by the probe's rules

# A cold row's sets of operands together are this many times L2, so each is pushed out before its next turn.
ROTATION, MOST_CALLS = 4, 1024
# A round of calls is long against the gap between two graphs, and a sample against the pause after it.
ROUND_S, SAMPLE_S = 5e-3, 20e-3
SETTLING_SHARE, FEWEST_SAMPLES, POLL_S = 0.2, 3, 5e-3


@contextmanager
def readings_of(nvml: Nvml | None) -> Iterator[list[Reading]]:
    """Polls on another thread, since a query takes long enough to leave the GPU idle."""
    readings: list[Reading] = []
    done = threading.Event()

    def poll() -> None:
        while nvml and not done.wait(POLL_S):
            readings.append(nvml.read())

    with ThreadPoolExecutor(1) as pool:
        polling = pool.submit(poll)
        try:
            yield readings
        finally:
            done.set()
        polling.result()


def mean_watts(readings: list[Reading]) -> float | None:
    """The counter moves only every tenth of a second or so, and is exact only just as it moves."""
    counted = [(reading.seconds, reading.joules) for reading in readings if reading.joules is not None]
    moves = [after for before, after in pairwise(counted) if after[1] > before[1]]
    return (moves[-1][1] - moves[0][1]) / (moves[-1][0] - moves[0][0]) if len(moves) > 1 else None


def operand_sets(row: Row, device: Cpu) -> tuple[list[Call], bool]:
    """A call for each set, and whether a cold row's are still too small to push each other out of L2."""
    new = Operands(row["dtype"], device.device)
    calls = [BUILDERS[row["op"]](row, new)]
    output = calls[0]()
    if not output.isfinite().all():  # NaN draws less power than data
        raise Skip(f"its result overflows {row['dtype']}")
    needed = ROTATION * device.l2_bytes / (new.bytes + output.nbytes) if row["cache"] == "cold" else 0
    if needed > 1:
        calls += [BUILDERS[row["op"]](row, new) for _ in range(min(math.ceil(needed), MOST_CALLS - 1))]
    return calls, needed > len(calls)


def measure(row: Row, device: Cpu, seconds: float) -> Row:
    calls, flushed = operand_sets(row, device)
    rounds = min(
        math.ceil(ROUND_S / device.time(calls[0], 1, calls[0]) / len(calls)), MOST_CALLS // len(calls)
    )
    turns = list(range(len(calls))) * rounds
    outputs: list[Tensor | None] = [None] * len(calls)

    def one_round() -> None:
        for turn in turns:
            outputs[turn] = None  # frees the block for this call, so that each set keeps one output
            outputs[turn] = calls[turn]()

    work = device.capture(one_round) if row["launch"] == "graph" else one_round
    # Reading twice its size leaves L2 clean, where writing would leave dirty lines.
    lead_in = Operands("fp32", device.device)(device.l2_bytes // 2).sum if flushed else work
    start = perf_counter()
    round_s = device.time(work, 1, work)
    repeats = 1 if flushed else math.ceil(min(SAMPLE_S, seconds / 10) / round_s)
    while perf_counter() - start < SETTLING_SHARE * seconds:
        device.time(work, repeats, lead_in)
    samples: list[float] = []
    with readings_of(device.nvml) as readings:
        deadline = perf_counter() + seconds
        while len(samples) < FEWEST_SAMPLES or perf_counter() < deadline:
            samples.append(device.time(work, repeats, lead_in) / len(turns))
    cut = len(samples) // 10
    latency = statistics.fmean(sorted(samples)[cut : len(samples) - cut])
    cells: Row = {"latency_us": f"{1e6 * latency:.4f}", "samples": len(samples)}
    cells["spread_pct"] = f"{100 * statistics.stdev(samples) / statistics.fmean(samples):.2f}"
    cells["sustained_s"] = f"{perf_counter() - start:.3g}"
    if not flushed and (watts := mean_watts(readings)):  # the flush's energy cannot be told apart
        cells["energy_j"] = f"{watts * latency:.6g}"
    if clocks := [reading.clock_mhz for reading in readings if reading.clock_mhz]:
        cells["mean_clock_mhz"] = round(statistics.fmean(clocks))
    return cells


# The file


def csv_line(cells: list[Any]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(" ".join(str(cell).splitlines()) for cell in cells)
    return text.getvalue().encode()


def identity(row: Row) -> bytes:
    return csv_line([row.get(column, "") for column in PLANNED])


class Results:
    """Leaves the file as it is until there is a row to write."""

    def __init__(self, path: Path, device: str, resume: bool, overwrite: bool) -> None:
        self.path, self.mode, self.kept = path, "wb" if overwrite else "xb", 0
        self.finished: Counter[bytes] = Counter()
        if not (resume and path.exists()):
            return
        data, header = path.read_bytes(), csv_line(COLUMNS)
        if not (data.startswith(header) or header.startswith(data)):
            raise BadInput(f"cannot resume {path}: `measure --with torch` did not write it")
        self.mode, self.kept = "r+b", data.rfind(b"\n") + 1  # a killed run may have left half a row
        for row in csv.DictReader(data[: self.kept].decode(errors="replace").split("\n")):
            if row["device"] != device:
                raise BadInput(f"cannot resume {path} on the {device}: it has rows from the {row['device']}")
            self.finished[identity(row)] += 1

    def claim(self, row: Row) -> bool:
        """Whether the file has the row. One that is asked for twice is needed twice."""
        self.finished[identity(row)] -= 1
        return self.finished[identity(row)] >= 0

    def append(self, row: Row) -> None:
        with self.path.open(self.mode) as file:
            if self.mode == "r+b":
                file.truncate(file.seek(self.kept))
            header = b"" if self.kept else csv_line(COLUMNS)
            self.kept += file.write(header + csv_line([row.get(column, "") for column in COLUMNS]))
        self.mode = "r+b"


# The command

MODEL_FLAGS = ["phase", "batch", "seq", "context", "window", "attention", "logits", *OPTIONS[-3:], *GEOMETRY]


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--out", type=Path, required=True, help="the CSV file to write")
    what, existing = parser.add_mutually_exclusive_group(), parser.add_mutually_exclusive_group()
    what.add_argument("--shapes", type=Path, help="a CSV file of shapes, in place of the quick suite")
    what.add_argument("--model", help="a Hugging Face config.json or its folder: time its whole steps")
    existing.add_argument("--resume", action="store_true", help="keep the file's rows, and time the rest")
    existing.add_argument("--overwrite", action="store_true", help="replace the file")
    parser.add_argument("--hardware", help="for the hardware column (default: this GPU's preset)")
    parser.add_argument("--device", default="0", help="the CUDA device's number, or cpu for a rehearsal")
    parser.add_argument("--launch", choices=["graph", "eager"], help="for every row")
    parser.add_argument("--cache", choices=["cold", "warm"], help="for every row")
    parser.add_argument("--seconds", type=float, default=1, help="of sampling, for each row (default: 1)")
    parser.add_argument("--tilesim", help="the tilesim program, to look up presets and Hugging Face ids")
    model = parser.add_argument_group("with --model, as the measurement format's columns")
    model.add_argument("--layer", action="store_true", help="one layer, in place of the whole step")
    for column in MODEL_FLAGS:
        model.add_argument(f"--{column.replace('_', '-')}")
    flags = parser.parse_args(words)
    for column in ["layer", *MODEL_FLAGS]:
        if getattr(flags, column) and not flags.model:
            raise BadInput(f"--{column.replace('_', '-')} needs --model")
    if not re.fullmatch("cpu|[0-9]+", flags.device):
        raise BadInput(f"--device: expected a number or cpu, not '{flags.device}'")
    if flags.device == "cpu" and flags.hardware:
        raise BadInput("rows from --device cpu cannot be labelled as some other hardware's")
    if not 0 < flags.seconds <= 3600:
        raise BadInput("--seconds: must be above 0, and at most 3600")
    if flags.out.is_dir() or not flags.out.parent.is_dir():
        raise BadInput(f"cannot write {flags.out}: it is a folder, or lies in none")
    if flags.out.exists() and flags.shapes and flags.shapes.exists() and flags.out.samefile(flags.shapes):
        raise BadInput(f"{flags.out} holds the shapes, so --out needs another name")
    if flags.out.exists() and not (flags.resume or flags.overwrite):
        raise BadInput(f"{flags.out} exists; add --resume to keep its rows, or --overwrite to replace it")
    return flags


def asked_rows(flags: argparse.Namespace) -> dict[str, Row]:
    """Each under the place to name if it is wrong."""
    given = {key: value for key in [*MODEL_FLAGS, "launch", "cache"] if (value := getattr(flags, key))}
    if flags.shapes:
        return {place: row | given for place, row in read_shapes(flags.shapes).items()}
    if flags.model:
        find_model(flags.model, flags.tilesim)  # one that cannot be built ends the run
        phases = ["prefill"] if flags.context else ["prefill", "decode"]
        model = {"op": "layer" if flags.layer else "step", "model": flags.model}
        launches = ["eager"] if flags.device == "cpu" else ["eager", "graph"]
        rows = [model | {"phase": phase, "launch": launch} for phase, launch in product(phases, launches)]
    else:
        rows = quick_suite()
    return {describe(row | given): row | given for row in rows}


def describe(row: Row) -> str:
    shown = [key for key in [*SHAPE, "heads", "attention", "dtype", "launch", "cache"] if key in row]
    return " ".join([row.get("op", ""), *(f"{key}={row[key]}" for key in shown)])


def run(flags: argparse.Namespace) -> None:
    if torch.__version__ < "2.5":
        raise Failure(f"PyTorch {torch.__version__} is too old; this needs 2.5 or later")
    from torch.nn.attention import SDPBackend, sdpa_kernel

    def leave_out(row: Row, reason: object) -> None:
        warn(f"left out {describe(row)}: {str(reason).strip().splitlines()[0]}")

    shapes, jobs = [], []
    for place, row in asked_rows(flags).items():
        try:
            shapes.append((row, *plan_shape(row, flags.tilesim)))
        except BadInput as error:
            raise BadInput(f"{place}: {error}" if flags.shapes else error) from None
        except Skip as reason:
            leave_out(row, reason)
    device = Cpu() if flags.device == "cpu" else Gpu(int(flags.device), flags.hardware)
    results, done = Results(flags.out, device.name, flags.resume, flags.overwrite), 0
    for row, cells, features in shapes:
        try:
            if results.claim(cells := plan_device(row, cells, device)):
                done += 1
            else:
                jobs.append((row, features | cells))
        except Skip as reason:
            leave_out(row, reason)

    labels = {
        "stack_version": torch.__version__.partition("+")[0],
        "libraries": f"PyTorch {torch.__version__}",
    }
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("highest")
    start = perf_counter()
    for number, (row, cells) in enumerate(jobs, 1):
        try:
            # Left to itself, PyTorch picks among four attention kernels by release, GPU and shape.
            with torch.inference_mode(), sdpa_kernel(SDPBackend.FLASH_ATTENTION):
                measured = measure(cells, device, flags.seconds)
            results.append(cells | measured | device.labels | labels)
            done += 1
            left = (perf_counter() - start) / number * (len(jobs) - number)
            latency = float(measured["latency_us"])
            say(f"[{number}/{len(jobs)}] {describe(row)}: {latency:.2f} us; {left:.0f} s left")
        except torch.cuda.OutOfMemoryError:
            leave_out(row, f"it does not fit in the memory of the {device.name}")
        except (Skip, RuntimeError) as reason:
            leave_out(row, reason)
        try:
            device.release()
        except RuntimeError as error:  # a fault in a kernel spoils every later call
            raise Failure(f"the GPU has failed, and --resume goes on from here: {error}") from error
    if done == 0:
        raise Failure("no row could run, so nothing was written")
    say(f"{done} rows are in {flags.out}")


def main(words: list[str]) -> int:
    try:
        run(parse(words))
    except (BadInput, Skip, Failure, OSError) as error:
        say(f"tilesim: error: {error}")
        return 2 if isinstance(error, BadInput | Skip) else 1
    except KeyboardInterrupt:
        say("tilesim: interrupted; --resume goes on from here")
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
