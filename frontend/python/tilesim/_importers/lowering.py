"""An exported program's nodes as tilesim's operators."""

import math
import re
from collections import defaultdict
from fractions import Fraction
from typing import Any

from . import BadInput
from .exported import Node, Program, Value
from .graph import Buffer, Operator, Part
from .patterns import distinct_elements
from .products import CONVOLUTIONS, PRODUCTS, Product, product_of
from .sizes import Size, product
from .vocabulary import (
    CASTS,
    COLLECTIVES,
    GATHERS,
    MOVES,
    OPAQUE,
    POINTWISE,
    REDUCTIONS,
    RELAYOUTS,
    REPEATS,
    ROW_OPS,
    TRANSCENDENTAL,
    VIEWS,
)

# These work on a share of the columns or heads as they do on all of them.
_ANY_SHARE = POINTWISE | RELAYOUTS | REPEATS | {"cat", "stack"}


class Lowering:
    def __init__(self, program: Program, devices: int) -> None:
        self.program, self.devices = program, devices
        self.operators: list[Operator] = []
        self.guessed: set[str] = set()
        self.parts: dict[Value, Part] = {}
        self.attended: set[Buffer] = set()
        self.siblings: defaultdict[object, list[Node]] = defaultdict(list)
        for node in program.nodes:
            if node.op == "linear" and node.args["weight"].source == "parameter":
                self.siblings[self.family_of(node)].append(node)
        for node in program.nodes:
            if node.outputs[0] not in self.parts:
                self.lower(node)

    @staticmethod
    def family_of(node: Node) -> object:
        return node.args["input"], node.module.rpartition(".")[0], bool(node.args.get("bias"))

    def has_data(self, value: Value) -> bool:
        """Positions, masks and what is made of them alone are taken to be ready."""
        return value in self.parts or bool(value.source and value.dtype)

    def part(self, value: Value) -> Part:
        if value not in self.parts:
            buffer = Buffer(value.name, value.elements, value.dtype or "int8", value.source == "parameter")
            self.parts[value] = Part(buffer, value.elements)
        return self.parts[value]

    def exactly(self, part: Part, elements: Size) -> Part:
        part.buffer.wraps |= not (part.first + elements).is_within(part.buffer.elements)
        return Part(part.buffer, elements, part.first)

    def repeats(self, value: Value, read: Size) -> int:
        """How many heads of queries share each head of these keys or values."""
        return max(1, round(self.program.example(read) / distinct_elements(value, self.program)))

    def add(self, node: Node, op: str, reads: list[Part], write: Part, units: int = 0, **keys: Any) -> None:
        words = [word for word in node.module.split(".") if word and not word.isdecimal()]
        is_layer = node.op in ("linear", "embedding", "addmm", *CONVOLUTIONS) or "norm" in node.op
        name = ".".join(words[-2:] if is_layer and words else [*words[-1:], node.op])
        layer = re.match(r".*?[a-z]\.\d+\b", node.module)
        self.operators.append(Operator(name, op, reads, [write], keys, layer[0] if layer else "", units))

    def lower(self, node: Node) -> None:
        op, result = node.op.removesuffix("_"), node.outputs[0]
        data = [value for value in node.inputs if self.has_data(value) and value.elements.terms]
        if not data or not result.elements.terms or op.endswith("_like") or op.startswith("new_"):
            return
        if node.library not in ("aten", "_c10d_functional") or op.startswith(tuple(OPAQUE)):
            raise BadInput(
                f"{node.library}.{node.op}, in '{node.module}', hides its work from the graph; "
                "replace it with PyTorch's own products"
            )
        if self.is_view(node, data):
            self.alias(node, data[0])
        elif op in PRODUCTS or op in CONVOLUTIONS:
            self.multiply(node, product_of(node))
        elif op == "attention":
            self.attend(node)
        elif op == "rope":
            self.rotate(node)
        elif op in COLLECTIVES:
            devices = node.args.get("group_size") or self.devices
            if not devices:
                raise BadInput(f"its {op} does not say how many devices take part; give --devices")
            if devices == 1:
                self.alias(node, data[0])
            else:
                self.add(node, COLLECTIVES[op], [self.part(data[0])], self.part(result), devices=devices)
        elif result.dtype or op in REDUCTIONS:
            self.stream(node, op, data)

    def is_view(self, node: Node, data: list[Value]) -> bool:
        given, result = node.inputs[0], node.outputs[0]
        if node.op in VIEWS | RELAYOUTS | CASTS and given is not data[0]:
            data[0] = given
        if node.op in CASTS:
            return given.dtype == result.dtype or self.part(given).buffer.weights
        if node.op in RELAYOUTS:
            # Attention writes its heads in whichever order they are wanted.
            return given.dense or not result.dense or self.part(given).buffer in self.attended
        if "dropout" in node.op:
            return not (node.args.get("train") and node.args.get("p"))
        if node.op == "einsum":
            return len(node.inputs) == 1 and given.elements == result.elements
        return node.op in VIEWS or (node.op == "cat" and data[0].elements == result.elements)

    def alias(self, node: Node, given: Value) -> None:
        """The pieces of a tensor are taken to lie one after another."""
        whole, example = self.part(given), self.program.example
        first = whole.first
        start = node.args.get("start", node.args.get("index"))
        if node.op in ("slice", "narrow", "select") and isinstance(start, int) and start:
            length = given.shape[node.args.get("dim", 0)]
            if whole.elements == given.elements and length.is_constant:
                first += whole.elements * Fraction(start % length.constant(), length.constant())
        for result in node.outputs:
            smaller = example(result.elements) < example(whole.elements)
            self.parts[result] = Part(whole.buffer, result.elements, first) if smaller else whole
            if whole.elements == given.elements:
                first += result.elements

    def multiply(self, node: Node, sizes: Product) -> None:
        if node.op in CONVOLUTIONS and sizes.n == Size.of(1) and sizes.batch != Size.of(1):
            # One channel to a group leaves the matrix units nothing to do.
            self.stream(node, "gelu", [sizes.left, sizes.right])
            return
        family = self.siblings.get(self.family_of(node), [node]) if node.op == "linear" else [node]
        family = family if node in family else [node]
        widths = [product_of(each).n for each in family]
        batch, m, n, k = sizes.batch, sizes.m, sum(widths, Size.of(0)), sizes.k
        reads = [self.exactly(self.part(sizes.left), batch * m * k)]
        for value, elements in ((sizes.right, batch * k * n), (sizes.bias, n)):
            if value and len(family) > 1:
                reads.append(
                    Part(Buffer(value.name, elements, reads[0].buffer.dtype, weights=True), elements)
                )
            elif value:
                reads.append(
                    self.exactly(self.part(value), elements) if value is sizes.right else self.part(value)
                )
        # Under autocast, weights are kept in the format that they are multiplied in.
        if reads[1].buffer.weights:
            reads[1].buffer.dtype = reads[0].buffer.dtype
        result = node.outputs[0]
        total = sum((each.outputs[0].elements for each in family), Size.of(0))
        buffer, first = Buffer(result.name, total, result.dtype or "fp32"), Size.of(0)
        for each in family:
            self.parts[each.outputs[0]] = Part(buffer, each.outputs[0].elements, first)
            first += each.outputs[0].elements
        write = self.exactly(Part(buffer, total), batch * m * n)
        self.add(node, "gemm", reads, write, batch=batch, m=m, n=n, k=k)
        added = self.operators[-1]
        if added.is_linear and node.op not in CONVOLUTIONS and batch == Size.of(1):
            added.units = math.gcd(*(int(self.program.example(width)) for width in widths))
        elif node.op in PRODUCTS and not any(part.buffer.weights for part in reads[:2]):
            added.head_rows = batch * m / self.repeats(sizes.right, batch * k * n)
        if len(family) > 1:
            added.keys["sections"] = [width.constant() for width in widths]
            added.name = "+".join(each.module.rpartition(".")[2] for each in family)

    def attend(self, node: Node) -> None:
        query, key, value = (node.args[name] for name in ("query", "key", "value"))
        keys, values = (self.exactly(self.part(each), each.elements) for each in (key, value))
        both = keys.joined(values)
        if not both:
            elements = key.elements + value.elements
            both = Part(Buffer("keys_values", elements, key.dtype), elements)
            rows, cols = key.elements / key.shape[-1], key.shape[-1] + value.shape[-1]
            self.add(node, "kv_write", [keys, values], both, -1, rows=rows, cols=cols)
            self.operators[-1].name = "kv_write"
        heads, kv_heads = (
            product(each.shape[-3:-2]) if len(each.shape) > 3 else Size.of(1) for each in (query, key)
        )
        q_len, kv_len, write = query.shape[-2], key.shape[-2], self.part(node.outputs[0])
        self.attended.add(write.buffer)
        reads = [self.exactly(self.part(query), query.elements), both]
        units, left = divmod(kv_heads.constant(), self.repeats(key, key.elements))
        self.add(
            node,
            "attention",
            reads,
            write,
            kv_heads.constant() if left else units,
            causal=node.args["causal"],
        )
        self.operators[-1].keys.update(batch=product(query.shape[:-2]) / heads, q_len=q_len, kv_len=kv_len)
        self.operators[-1].keys.update(
            heads=heads, kv_heads=kv_heads, head_dim=query.shape[-1], v_dim=value.shape[-1]
        )

    def rotate(self, node: Node) -> None:
        """In place, and in one kernel for queries and keys that lie side by side."""
        given = node.args["input"]
        part = self.parts[node.outputs[0]] = self.part(given)
        tokens = given.shape[0] * given.shape[-2]
        last = self.operators[-1] if self.operators else None
        if last and last.op == "rope" and (both := last.reads[0].joined(part)):
            part = both
            self.operators.pop()
        self.add(node, "rope", [part], part, -1, rows=tokens, cols=part.elements / tokens, spelled_out=True)

    def stream(self, node: Node, op: str, data: list[Value]) -> None:
        """One pass over its operands."""
        result, example = node.outputs[0], self.program.example
        write, units = self.part(result), 0
        reads = [*dict.fromkeys(self.part(value) for value in data)]
        shape, keys = result.shape, dict[str, Any]()
        if op in GATHERS:
            kind, reads = "copy", [Part(reads[0].buffer, result.elements, reads[0].first)]
            keys = {"component": "embedding"} if op == "embedding" else {}
        elif op == "silu_mul":
            kind, units = op, -1
            if len(reads) == 1 or (both := reads[0].joined(reads[1]) or reads[1].joined(reads[0])) is None:
                reads = [self.exactly(part, result.elements) for part in (reads[0], reads[-1])]
            else:
                reads = [both]
        elif op in ROW_OPS:
            kind, keys = ROW_OPS[op], {"spelled_out": True} if node.args.get("spelled_out") else {}
            units = -1 if "norm" in kind and len(shape) == 4 and op != "group_norm" else 0
            if "group_norm" in op:
                groups = node.args.get("num_groups") or node.args["group"]
                shape = [shape[0] * groups, product(shape[1:]) / groups]
            reads[0] = self.exactly(reads[0], result.elements)
        elif op in REDUCTIONS:
            kind, shape = "reduce", data[0].shape
            reads[0] = self.exactly(reads[0], data[0].elements)
        else:
            reads.sort(key=lambda part: -example(part.elements))
            is_map = reads[0].elements == result.elements and (op in POINTWISE or op in TRANSCENDENTAL)
            if is_map:
                reads[0] = self.exactly(reads[0], result.elements)
            sums = op in ("add", "sub") and len(reads) == 2
            kind = "copy" if not is_map else "add" if sums else "gelu" if op in TRANSCENDENTAL else "relu"
            alike = all(part.elements == result.elements and not part.buffer.weights for part in reads)
            units = -1 if alike or op in _ANY_SHARE else 0
            if op not in POINTWISE | TRANSCENDENTAL | RELAYOUTS | CASTS | MOVES:
                self.guessed.add(node.op)
        narrow = ("fp8", "int8")
        if kind != "copy" and reads[0].buffer.dtype in narrow and write.buffer.dtype not in narrow:
            keys["dtype"] = write.buffer.dtype
        self.add(node, kind, reads, write, units, rows=product(shape[:-1]), cols=product(shape[-1:]), **keys)
        if kind == "softmax" and node.args.get("dim") in (-1, len(shape) - 1):
            self.operators[-1].head_rows = product(shape[:-1])
