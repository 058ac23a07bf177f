"""A module's operators over their buffers, and the workload file that they become."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from . import Entry, label
from .sizes import Size, written_least


@dataclass(eq=False)
class Buffer:
    name: str
    elements: Size
    dtype: str
    weights: bool = False
    wraps: bool = False  # a convolution passes over it several times
    split: bool = False  # among the devices of a tensor-parallel group


@dataclass(frozen=True)
class Part:
    buffer: Buffer
    elements: Size
    first: Size = field(default_factory=lambda: Size.of(0))

    def joined(self, following: Part) -> Part | None:
        if following.buffer is not self.buffer or following.first != self.first + self.elements:
            return None
        return Part(self.buffer, self.elements + following.elements, self.first)


@dataclass(eq=False)
class Operator:
    name: str
    op: str
    reads: list[Part]
    writes: list[Part]
    keys: dict[str, Any]
    layer: str  # the numbered module that it lies in, such as "layers.3"
    units: int = 0  # heads or columns that devices could share: 0 if it needs them whole, and -1 for any
    head_rows: Size | None = None  # in attention that is spelled out: its queries times its KV heads

    @property
    def is_linear(self) -> bool:
        return self.op == "gemm" and self.reads[1].buffer.weights

    @property
    def attends(self) -> bool:
        """In one kernel, or as a product of two activations."""
        return self.op == "attention" or (self.op == "gemm" and self.head_rows is not None)


def written(operators: list[Operator], dtype: str) -> Entry:
    """A tensor in the file's own format does not name it, so that a run can change it."""
    tensors: dict[Buffer, Entry] = {}
    counts: Counter[tuple[str, str]] = Counter()

    def unique(kind: str, text: str) -> str:
        name = label(text)
        counts[kind, name] += 1
        return name if counts[kind, name] == 1 else f"{name}#{counts[kind, name]}"

    def use(part: Part) -> str | Entry:
        buffer = part.buffer
        if buffer not in tensors:
            flags = {
                "role": buffer.weights and "weights",
                "dtype": buffer.dtype != dtype and buffer.dtype,
                "wraps": buffer.wraps,
            }
            tensors[buffer] = {"name": unique("tensor", buffer.name), "shape": [buffer.elements.written()]}
            tensors[buffer].update(
                {key: flag for key, flag in flags.items() if flag}, **({"split": 0} if buffer.split else {})
            )
        name: str = tensors[buffer]["name"]
        if part.elements == buffer.elements:
            return name
        # A look-up reads no more than its table, however many rows a run asks for.
        room = part.elements if buffer.wraps else buffer.elements - part.first
        return {"tensor": name, "elements": written_least(part.elements, room), "first": part.first.written()}

    ops = [
        {
            "name": unique("op", each.name),
            "op": each.op,
            "reads": [*map(use, each.reads)],
            "writes": [*map(use, each.writes)],
            **{
                key: value.written() if isinstance(value, Size) else value for key, value in each.keys.items()
            },
        }
        for each in operators
    ]
    # Training gathers and recomputes a segment at a time. A residual add goes with the norm after it.
    changes = (at for at in range(1, len(ops)) if operators[at].layer != operators[at - 1].layer)
    cuts = sorted({0, len(ops), *(at - (operators[at - 1].op == "add") for at in changes)})
    return {"tensors": [*tensors.values()], "segments": [{"ops": ops[a:b]} for a, b in pairwise(cuts)]}
