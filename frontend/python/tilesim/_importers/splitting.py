"""Marks what tensor parallelism divides, in Megatron-LM's manner: all that lies between two linear layers."""

import math
from collections import defaultdict

from .graph import Buffer, Operator, Part


def _activations(parts: list[Part]) -> list[Buffer]:
    return [part.buffer for part in parts if not part.buffer.weights]


def _branches(operators: list[Operator]) -> list[set[Buffer]]:
    """The sets of buffers that operators other than linear layers connect, in the program's order."""
    branch_of: dict[Buffer, set[Buffer]] = {}
    for each in operators:
        buffers = _activations(each.writes if each.is_linear else each.reads + each.writes)
        joined, *others = sorted(
            (branch_of.setdefault(buffer, {buffer}) for buffer in buffers), key=len, reverse=True
        ) or [set()]
        for other in others:
            if other is not joined:
                joined |= other
                branch_of.update(dict.fromkeys(other, joined))
    return [*{id(branch): branch for branch in branch_of.values()}.values()]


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
    for each in operators:
        for part in each.reads + each.writes:
            touching[part.buffer].append(each)
    units = 0
    for branch in _branches(operators):
        members = {each for buffer in branch for each in touching[buffer]}
        opening = {each for each in members if each.is_linear and each.writes[0].buffer in branch}
        closing = {each for each in members if each.is_linear and each.reads[0].buffer in branch}
        attends = any(each.op == "attention" for each in members)
        made = {part.buffer for each in members for part in each.writes}
        is_closed = opening and closing and not opening & closing and branch <= made and not branch & outputs
        if (
            not is_closed
            or not all(each.units for each in members)
            or any(each.reads[0].buffer.split for each in opening)
        ):
            continue
        for buffer in branch:
            buffer.split = True
        for each in members:
            each.keys["component"] = "attention" if attends else "ffn"
            units = math.gcd(units, max(each.units, 0) if each not in closing else 0)
        for each in opening:
            _split(each.reads[1:])
        for each in closing:
            _split(each.reads[1:2])
            each.keys["output"] = "partial_sum"
    if units:
        _split_vocabulary(operators, outputs)
    return units
