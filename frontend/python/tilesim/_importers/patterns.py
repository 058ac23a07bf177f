"""Finds the formulas that models spell out, and makes each the one node that engines have a kernel for."""

from .exported import Node, Program, Value
from .vocabulary import CASTS, RELAYOUTS, REPEATS, VIEWS

_CASTS = CASTS | {"clone", "contiguous", "detach"}
_REPEATS = {"reshape", "view", "_unsafe_view", "expand", "unsqueeze", "slice", "clone", "contiguous"}
_SAME_NUMBERS = VIEWS | RELAYOUTS | CASTS | REPEATS
_GATES = {"silu", "gelu", "relu"}


def _uncast(value: object) -> Value | None:
    while isinstance(value, Value) and value.maker and value.maker.op in _CASTS:
        value = value.maker.inputs[0]
    return value if isinstance(value, Value) else None


def _made_by(value: object, *ops: str) -> Node | None:
    plain = _uncast(value)
    return plain.maker if plain and plain.maker and plain.maker.op in ops else None


def _either_way(node: Node | None) -> list[tuple[Value, Value]]:
    both = node.inputs if node else []
    return [(both[0], both[1]), (both[1], both[0])] if len(both) == 2 else []


def _find_norm(node: Node) -> None:
    """x * rsqrt(mean(x^2) + epsilon), and then its weight."""
    for first, second in _either_way(node):
        step = _made_by(second, "rsqrt")
        for op in ("add", "mean", "pow"):
            step = step and _made_by(step.inputs[0], op)
        if step and _uncast(step.inputs[0]) is _uncast(first):
            node.op, node.args = "rms_norm", {"input": _uncast(first), "spelled_out": True}
            return
        norm, weight = _made_by(first, "rms_norm"), _uncast(second)
        if norm and "weight" not in norm.args and weight and weight.source == "parameter":
            node.op, node.args = "rms_norm", {**norm.args, "weight": weight}
            return


def _find_gate(node: Node) -> None:
    for first, second in _either_way(node):
        if (gate := _made_by(first, *_GATES)) and first.shape == second.shape:
            node.op, node.args = "silu_mul", {"gate": gate.inputs[0], "up": second}
            return


def _find_rotation(node: Node) -> None:
    """x * cos + rotate_half(x) * sin"""
    for first, second in _either_way(node):
        for turned, _ in _either_way(_made_by(second, "mul")):
            halves = _made_by(turned, "cat")
            negated = halves and _made_by(halves.inputs[0], "neg")
            half = negated and _made_by(negated.inputs[0], "slice")
            straight = _made_by(first, "mul")
            if half and straight and half.inputs[0] in straight.inputs:
                node.op, node.args = "rope", {"input": half.inputs[0]}
                return


def _unrepeated(value: Value) -> Value:
    """Keys and values before each head was repeated for its group of queries."""
    step, repeated = value, False
    while step.maker and step.maker.op in _REPEATS:
        repeated = repeated or step.maker.op == "expand"
        step = step.maker.inputs[0]
        if repeated and len(step.shape) == len(value.shape) and step.shape[-2:] == value.shape[-2:]:
            return step
    return value


def distinct_elements(value: Value, program: Program) -> float:
    """In the example, without those that are only repeats of others."""
    fewest = program.example(value.elements)
    while value.maker and value.maker.op in _SAME_NUMBERS:
        value = value.maker.inputs[0]
        fewest = min(fewest, program.example(value.elements))
    return fewest


def _orders_positions(mask: Value) -> bool:
    """Whether it comes of comparing two tensors of positions, or of a triangle."""
    seen, ahead = set(), [mask]
    while ahead:
        node = ahead.pop().maker
        if not node or node in seen or node.op == "embedding":
            continue
        if node.op.rstrip("_") in ("tril", "triu") or (
            node.op in ("le", "lt", "ge", "gt") and len(node.inputs) == 2
        ):
            return True
        seen.add(node)
        ahead += node.inputs
    return False


def _simplify_attention(node: Node) -> None:
    mask = node.args.get("attn_mask")
    node.args = {
        "query": node.args["query"],
        "key": _unrepeated(node.args["key"]),
        "value": _unrepeated(node.args["value"]),
        "causal": bool(node.args.get("is_causal") or (mask and _orders_positions(mask))),
    }
    node.op = "attention"


def _drop_unused(program: Program) -> None:
    used, kept = set(program.outputs), []
    for node in reversed(program.nodes):
        if node.op.endswith("_") or used.intersection(node.outputs):
            used.update(node.inputs)
            kept.append(node)
    program.nodes = kept[::-1]


def find_patterns(program: Program) -> None:
    for node in program.nodes:
        if node.op == "mul":
            _find_norm(node)
        if node.op == "mul":
            _find_gate(node)
        if node.op == "add":
            _find_rotation(node)
        if "scaled_dot_product" in node.op:
            _simplify_attention(node)
    _drop_unused(program)
