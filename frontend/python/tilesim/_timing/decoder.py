"""A layer or a whole step of a model."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from .attention import attender, visible_keys
from .operands import Call, Operands
from .rows import Row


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
