"""Says how much of a module tensor parallelism leaves whole."""

from collections import defaultdict

from . import label
from .exported import Program
from .graph import Buffer, Operator
from .sizes import Size, product

_LARGE_SHARE = 0.05
_MOST_NAMED = 3


def _flops(each: Operator) -> Size:
    keys = each.keys
    if each.op == "gemm":
        return product(keys[name] for name in ("batch", "m", "n", "k")) * 2
    if each.op == "attention":
        scores = product(keys[name] for name in ("batch", "heads", "q_len", "kv_len"))
        return scores * Size.of(keys["head_dim"] + keys["v_dim"]) * (1 if keys["causal"] else 2)
    return Size.of(0)


def unsplit_note(operators: list[Operator], program: Program) -> str:
    """Empty unless attention stays whole, or a large share of the weights or of the example's FLOPs."""
    readers: dict[Buffer, Operator] = {
        part.buffer: each for each in operators for part in each.reads if part.buffer.weights
    }
    weights = [(each, buffer.elements, buffer.split) for buffer, each in readers.items()]
    flops = [(each, _flops(each), any(part.buffer.split for part in each.reads)) for each in operators]
    shares = []
    by_name: defaultdict[str, float] = defaultdict(float)
    for amounts in (weights, flops):
        total = sum(program.example(amount) for _, amount, _ in amounts) or 1
        whole = [(each.name, program.example(amount) / total) for each, amount, split in amounts if not split]
        shares.append(sum(share for _, share in whole))
        for name, share in whole:
            by_name[name] += share
    # Attention's share grows with the length, which a run can change.
    attends = any(each.attends and not split for each, _, split in flops)
    if max(shares) < _LARGE_SHARE and not attends:
        return ""
    largest = sorted(by_name, key=lambda name: -by_name[name])[:_MOST_NAMED]
    named = ", ".join(label(name) for name in largest if by_name[name] >= by_name[largest[0]] / 10)
    return (
        f"tp cannot split {shares[0]:.0%} of this module's weights and {shares[1]:.0%} of its FLOPs, "
        f"so every device repeats them; most are in {named}"
    )
