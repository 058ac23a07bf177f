"""The sizes of PyTorch's products, as those of a batched GEMM."""

from dataclasses import dataclass

from . import BadInput
from .exported import Node, Value
from .sizes import Size, product

PRODUCTS = {"linear", "mm", "addmm", "bmm", "baddbmm", "matmul", "einsum", "_scaled_mm"}
CONVOLUTIONS = {"convolution", *(f"conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3))}


@dataclass
class Product:
    left: Value
    right: Value
    bias: Value | None
    batch: Size
    m: Size
    n: Size
    k: Size


def _of_convolution(node: Node) -> Product:
    given, weight, result = node.args["input"], node.args["weight"], node.outputs[0]
    groups = Size.of(node.args.get("groups", 1))
    if "transpose" in node.op or node.args.get("transposed"):
        k, n = weight.shape[0] / groups, product(weight.shape[1:])
        return Product(given, weight, node.args.get("bias"), groups, given.elements / weight.shape[0], n, k)
    k, n = product(weight.shape[1:]), weight.shape[0] / groups
    return Product(given, weight, node.args.get("bias"), groups, result.elements / weight.shape[0], n, k)


def _of_einsum(node: Node) -> Product:
    given, arrow, result = node.args["equation"].replace(" ", "").partition("->")
    if len(node.inputs) != 2 or not arrow:
        raise BadInput(
            f"einsum '{node.args['equation']}' needs two operands and an output; write it as products"
        )

    def lengths(letters: str, value: Value) -> dict[str, Size]:
        before, dots, after = letters.partition("...")
        between = len(value.shape) - len(before + after) if dots else 0
        return dict(zip([*before, *map(str, range(between, 0, -1)), *after], value.shape, strict=True))

    left, right = map(lengths, given.split(","), node.inputs)
    kept = lengths(result, node.outputs[0])
    shared = [letter for letter in left if left[letter] == right.get(letter)]
    batch = product(left[letter] for letter in shared if letter in kept)
    k = product(left[letter] for letter in shared if letter not in kept)
    first, second = node.inputs
    return Product(first, second, None, batch, first.elements / (batch * k), second.elements / (batch * k), k)


def product_of(node: Node) -> Product:
    if node.op in CONVOLUTIONS:
        return _of_convolution(node)
    if node.op == "einsum":
        return _of_einsum(node)
    bias = node.inputs[0] if node.op in ("addmm", "baddbmm") else node.args.get("bias")
    left, right = node.inputs[1:3] if node.op in ("addmm", "baddbmm") else node.inputs[:2]
    result = node.outputs[0]
    n = result.shape[-1] if len(right.shape) > 1 else Size.of(1)
    batch = product(result.shape[:-2]) if len(right.shape) > 2 else Size.of(1)
    return Product(left, right, bias, batch, result.elements / (batch * n), n, left.shape[-1])
