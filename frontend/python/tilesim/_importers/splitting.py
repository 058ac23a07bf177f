"""Marks what tensor parallelism divides, in Megatron-LM's manner: all that lies between two linear layers."""

import math
from collections import defaultdict

from .graph import Buffer, Operator, Part
from .sizes import NotPolynomial, Size


def _operands(operators: list[Operator]) -> dict[Operator, list[Buffer]]:
    """The activations that are split if the operator is. Every device has a mask or a bias whole."""
    projected: set[Buffer] = set()
    scores: set[Buffer] = set()
    operands = {}
    for each in operators:
        write = each.writes[0]
        reads = [part for part in each.reads if not part.buffer.weights]
        on_scores = not each.is_linear and any(part.buffer in scores for part in reads)
        if on_scores or (each.attends and each.op == "gemm"):
            scores.add(write.buffer)
        if each.is_linear or any(part.buffer in projected for part in reads):
            projected.add(write.buffer)
            # An operand that no linear layer made is a mask or a bias, unless the operator cannot have one.
            if each.op == "gemm":
                needed = each.reads[:2]
            elif each.op in ("add", "relu"):
                needed = [] if on_scores else [part for part in reads if part.elements == write.elements]
            else:
                needed = reads
            reads = [part for part in reads if part.buffer in projected or part in needed]
        operands[each] = [part.buffer for part in reads + each.writes]
    return operands


def _branches(operands: dict[Operator, list[Buffer]]) -> list[set[Buffer]]:
    """The sets of buffers that operators other than linear layers connect, in the program's order."""
    branch_of: dict[Buffer, set[Buffer]] = {}
    for each, own in operands.items():
        buffers = [each.writes[0].buffer] if each.is_linear else own
        joined, *others = sorted(
            (branch_of.setdefault(buffer, {buffer}) for buffer in buffers), key=len, reverse=True
        ) or [set()]
        for other in others:
            if other is not joined:
                joined |= other
                branch_of.update(dict.fromkeys(other, joined))
    return [*{id(branch): branch for branch in branch_of.values()}.values()]


def _units_of(each: Operator, tokens: Size) -> int:
    """Spelled out, attention may merge its heads into the batch, so they are counted by its rows."""
    if each.head_rows is None:
        return each.units
    try:
        heads = each.head_rows / tokens
        count = heads.constant()
    except NotPolynomial:
        return 0
    if heads != Size.of(count):
        return 0
    # A product is split by its batch, which has a group of queries as one if it stacks their rows.
    return math.gcd(count, int(each.keys["batch"].at(1, 1))) if each.attends else count


def _shared_units(members: set[Operator], closing: set[Operator]) -> int:
    """The most devices that could share a branch evenly."""
    tokens = {each.keys["m"] for each in closing}
    units = [_units_of(each, count) for each in members - closing for count in tokens]
    if not all(units) or not all(each.units for each in closing):
        return 1
    return math.gcd(*(count for count in units if count > 0))


def _split(parts: list[Part]) -> None:
    for part in parts:
        part.buffer.split = True


def _split_vocabulary(operators: list[Operator], outputs: set[Buffer]) -> None:
    """A language model's head, and the embeddings that have a row for each of its words."""
    head = operators[-1]
    is_head = (
        head.is_linear and head.units and head.writes[0].buffer in outputs and not head.reads[0].buffer.split
    )
    embeddings = [each for each in operators if each.keys.get("component") == "embedding"]
    if not is_head or not embeddings:
        return
    _split(head.reads[1:] + head.writes)
    head.keys.update(component="head", output="columns")
    for each in embeddings:
        table = each.reads[0].buffer
        if table.weights and table.elements == each.keys["cols"] * head.keys["n"]:
            table.split = True
            each.keys["output"] = "partial_sum"  # each device has the rows of some of the tokens


def mark_splits(operators: list[Operator], outputs: set[Buffer]) -> int:
    """Returns the number that a group's size must divide, or 0 if nothing can be split."""
    touching: defaultdict[Buffer, list[Operator]] = defaultdict(list)
    operands = _operands(operators)
    for each, buffers in operands.items():
        for buffer in buffers:
            touching[buffer].append(each)
    units = 0
    for branch in _branches(operands):
        members = {each for buffer in branch for each in touching[buffer]}
        opening = {each for each in members if each.is_linear and each.writes[0].buffer in branch}
        closing = {each for each in members if each.is_linear and each.reads[0].buffer in branch}
        attends = any(each.attends for each in members)
        made = {part.buffer for each in members for part in each.writes}
        is_closed = opening and closing and not opening & closing and branch <= made and not branch & outputs
        if not is_closed or any(each.reads[0].buffer.split for each in opening):
            continue
        if (own := _shared_units(members, closing)) <= 1:
            continue
        units = math.gcd(units, own)
        for buffer in branch:
            buffer.split = True
        for each in members:
            each.keys["component"] = "attention" if attends else "ffn"
        for each in opening:
            _split(each.reads[1:])
        for each in closing:
            _split(each.reads[1:2])
            each.keys["output"] = "partial_sum"
    if units:
        _split_vocabulary(operators, outputs)
    return units
