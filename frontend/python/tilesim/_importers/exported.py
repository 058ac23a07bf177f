"""The graph in a `torch.export` archive. Only its JSON is read: no weights, and none of its pickles."""

from __future__ import annotations

import json
import re
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from . import BadInput, Entry
from .sizes import BATCH, SEQ, Size, parse_size, product

# By their numbers in the archive's schema. The others hold positions, indices and masks.
_FLOATS = {6: "fp16", 7: "fp32", 8: "fp64", 13: "bf16", 29: "fp8", 30: "fp8", 31: "fp8", 32: "fp8"}
_WRAPPERS = ("higher_order.wrap_with_set_grad_enabled", "higher_order.wrap_with_autocast")


@dataclass(eq=False)
class Value:
    name: str
    shape: list[Size]
    dtype: str | None  # none if it is not of floating point
    dense: bool  # laid out in the order of its dimensions, with no gaps
    source: str = ""  # "parameter" or "input", where no node makes it
    maker: Node | None = None

    @property
    def elements(self) -> Size:
        return product(self.shape)


@dataclass(eq=False)
class Node:
    op: str  # such as "linear"
    library: str  # such as "aten"
    args: dict[str, Any]
    outputs: list[Value]
    module: str  # such as "layers.0.mlp.up_proj"

    @property
    def inputs(self) -> list[Value]:
        return _values_among(self.args.values())


def _values_among(args: Iterable[Any]) -> list[Value]:
    nested = (arg if isinstance(arg, list) else [arg] for arg in args)
    return [item for items in nested for item in items if isinstance(item, Value)]


@dataclass
class Program:
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    # Of the example: those of batch and seq that can change.
    sizes: dict[str, int] = field(default_factory=dict)

    def example(self, size: Size) -> float:
        return float(size.at(self.sizes.get("batch", 1), self.sizes.get("seq", 1)))


def read_archive(archive: zipfile.ZipFile) -> Entry:
    largest = 1 << 30
    for member in archive.infolist():
        if re.search(r"(^|/)(models/[^/]+|serialized_exported_program)\.json$", member.filename):
            if member.file_size > largest:
                raise BadInput("its graph has over 1 GiB")
            return dict(json.loads(archive.read(member))["graph_module"])
    raise BadInput("is a zip archive, but not one of torch.export.save; a checkpoint has no graph")


def _hint(size: Entry) -> int:
    if "as_int" in size:
        return int(size["as_int"])
    if not size["as_expr"]["hint"]:
        raise BadInput("a tensor's size depends on its data, so it has none to simulate")
    return _hint(size["as_expr"]["hint"])


class _Reader:
    def __init__(self, module: Entry, dynamic: bool) -> None:
        self.program = Program()
        self.dynamic = dynamic
        self.symbols: dict[str, Size] = {}
        graph = module["graph"]
        given, parameters = [], {}
        for spec in module["signature"]["input_specs"]:
            if "as_tensor" in spec.get("user_input", {}).get("arg", {}):
                given.append(spec["user_input"]["arg"]["as_tensor"]["name"])
            elif "parameter" in spec:
                parameters[spec["parameter"]["arg"]["name"]] = spec["parameter"]["parameter_name"]
        for name in given if dynamic else []:
            self.name_dimensions(graph["tensor_values"][name]["sizes"])
        values = self.values_of(graph)
        for name in given:
            values[name].source = "input"
        for name, path in parameters.items():
            values[name].source, values[name].name = "parameter", path
        self.program.outputs = self.read_graph(graph, values)

    def name_dimensions(self, sizes: list[Entry]) -> None:
        """An input's first dimension is the batch, and the first other that can change is the length."""
        for index, size in enumerate(sizes):
            symbol = re.fullmatch(r"Symbol\('(\w+)'[^()]*\)", size.get("as_expr", {}).get("expr_str", ""))
            if symbol and symbol[1] not in self.symbols:
                key, variable = ("seq", SEQ) if index > 0 else ("batch", BATCH)
                is_it = self.program.sizes.setdefault(key, _hint(size)) == _hint(size)
                self.symbols[symbol[1]] = variable if is_it else Size.of(_hint(size))

    def values_of(self, graph: Entry) -> dict[str, Value]:
        return {name: self.value_of(name, meta) for name, meta in graph["tensor_values"].items()}

    def value_of(self, name: str, meta: Entry) -> Value:
        def size_of(size: Entry) -> Size:
            hint = Size.of(_hint(size))
            return (
                parse_size(size["as_expr"]["expr_str"], self.symbols)
                if self.dynamic and "as_expr" in size
                else hint
            )

        dense, reach = True, 1
        for size, stride in reversed(
            [*zip(map(_hint, meta["sizes"]), map(_hint, meta["strides"]), strict=True)]
        ):
            dense, reach = dense and (size == 1 or stride == reach), reach * size
        return Value(name, [*map(size_of, meta["sizes"])], _FLOATS.get(meta["dtype"]), dense)

    def argument(self, arg: Entry, values: dict[str, Value]) -> Any:
        ((kind, content),) = arg.items()
        if kind == "as_tensor":
            return values[content["name"]]
        if kind == "as_tensors":
            return [values[item["name"]] for item in content]
        if kind in ("as_optional_tensors", "as_sym_ints"):
            return [self.argument(item, values) for item in content]
        if kind == "as_sym_int":
            return self.argument(content, values)
        return None if kind in ("as_none", "as_name") else content

    def tensors_in(self, args: list[Entry], values: dict[str, Value]) -> list[Value]:
        return _values_among(self.argument(arg, values) for arg in args)

    def read_graph(self, graph: Entry, values: dict[str, Value]) -> list[Value]:
        for entry in graph["nodes"]:
            target = entry["target"].removeprefix("torch.ops.")
            outputs = self.tensors_in(entry["outputs"], values)
            args = {
                each["name"] or str(at): self.argument(each["arg"], values)
                for at, each in enumerate(entry["inputs"])
            }
            library, op = [*target.split("."), ""][:2]
            stack = entry.get("metadata", {}).get("nn_module_stack", "").split(";")[-1].split(",")
            node = Node(op, library, args, outputs, stack[1] if len(stack) > 1 else "")
            if target in _WRAPPERS:
                self.inline(node, values)
            elif outputs:
                self.program.nodes.append(node)
                for output in outputs:
                    output.maker = node
        return self.tensors_in(graph["outputs"], values)

    def inline(self, node: Node, values: dict[str, Value]) -> None:
        graph = next(arg["graph"] for arg in node.args.values() if isinstance(arg, dict) and "graph" in arg)
        inner = self.values_of(graph)
        for own, outer in zip(self.tensors_in(graph["inputs"], inner), node.inputs, strict=True):
            inner[own.name] = outer
        for outer, own in zip(node.outputs, self.read_graph(graph, inner), strict=True):
            values[outer.name] = own


def read_program(module: Entry, dynamic: bool) -> Program:
    return _Reader(module, dynamic).program
