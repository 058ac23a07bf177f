"""Attention, as a row of its own and inside a decoder."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from .operands import Call, Operands
from .rows import Row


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
