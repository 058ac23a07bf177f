"""An operator of a trace, in the terms of a workload file."""

from typing import NamedTuple


class Operand(NamedTuple):
    elements: int
    dtype: str
    role: str = "activations"
    size: float = 0  # in bytes, where scales add to it


class Work(NamedTuple):
    op: str
    keys: tuple[tuple[str, object], ...]
    reads: tuple[Operand, ...]
    writes: tuple[Operand, ...]


def work(op: str, reads: list[Operand], writes: list[Operand], **keys: object) -> Work:
    return Work(op, tuple(keys.items()), tuple(reads), tuple(writes))
