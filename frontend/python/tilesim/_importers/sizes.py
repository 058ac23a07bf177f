"""Sizes as polynomials in a program's batch and length, so that both can change after it is imported."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction

Powers = tuple[int, int]  # of batch and of seq


class NotPolynomial(Exception):
    """The program then keeps the sizes of its example."""


@dataclass(frozen=True)
class Size:
    terms: tuple[tuple[Powers, Fraction], ...]

    @staticmethod
    def of(value: Size | int | Fraction) -> Size:
        return value if isinstance(value, Size) else _summed([((0, 0), Fraction(value))])

    def __add__(self, other: Size | int) -> Size:
        return _summed([*self.terms, *Size.of(other).terms])

    def __sub__(self, other: Size) -> Size:
        return self + other * -1

    def __mul__(self, other: Size | int | Fraction) -> Size:
        theirs = Size.of(other).terms
        return _summed(((a + c, b + d), x * y) for (a, b), x in self.terms for (c, d), y in theirs)

    def __truediv__(self, other: Size | int) -> Size:
        """Exact, by long division."""
        divisor, left, quotient = Size.of(other), self, Size.of(0)
        while left.terms:
            (a, b), x = left.terms[-1]
            (c, d), y = divisor.terms[-1]
            if a < c or b < d:
                raise NotPolynomial
            step = _summed([((a - c, b - d), x / y)])
            left, quotient = left - divisor * step, quotient + step
        return quotient

    def at(self, batch: int, seq: int) -> Fraction:
        return sum((factor * batch**a * seq**b for (a, b), factor in self.terms), Fraction())

    def is_within(self, other: Size) -> bool:
        """Whether it is sure to be no larger, at every batch and length."""
        # In powers of batch - 1 and seq - 1, neither of which is ever negative.
        margin = _summed(
            ((c, d), x * math.comb(a, c) * math.comb(b, d))
            for (a, b), x in (other - self).terms
            for c in range(a + 1)
            for d in range(b + 1)
        )
        return all(factor > 0 for _, factor in margin.terms)

    @property
    def is_constant(self) -> bool:
        return all(powers == (0, 0) for powers, _ in self.terms)

    def constant(self) -> int:
        if not self.is_constant:
            raise NotPolynomial
        return int(self.at(0, 0))

    def written(self) -> int | str:
        """As a workload file has it."""
        if self.is_constant:
            return self.constant()
        products = (
            [repr(float(x)).removesuffix(".0"), *["batch"] * a, *["seq"] * b] for (a, b), x in self.terms
        )
        return "=" + "+".join(map("*".join, products))


def _summed(terms: Iterable[tuple[Powers, Fraction]]) -> Size:
    sums: dict[Powers, Fraction] = {}
    for powers, factor in terms:
        sums[powers] = sums.get(powers, Fraction()) + factor
    return Size(tuple(sorted(term for term in sums.items() if term[1])))


BATCH = Size((((1, 0), Fraction(1)),))
SEQ = Size((((0, 1), Fraction(1)),))


def product(sizes: Iterable[Size]) -> Size:
    return math.prod(sizes, start=Size.of(1))


def written_least(one: Size, other: Size) -> int | str:
    """The smaller of two, which may depend on the run."""
    if one.is_within(other):
        return one.written()
    if other.is_within(one):
        return other.written()
    return f"=min({str(one.written()).lstrip('=')},{str(other.written()).lstrip('=')})"


def parse_size(text: str, symbols: Mapping[str, Size]) -> Size:
    """SymPy's text of an expression. It is parsed and never evaluated."""
    highest_power = 8

    def size_of(node: ast.expr) -> Size:
        match node:
            case ast.Call(ast.Name("Integer"), [number]):
                return Size.of(int(ast.literal_eval(number)))
            case ast.Call(ast.Name("Symbol"), [ast.Constant(str(name))]) if name in symbols:
                return symbols[name]
            case ast.Call(ast.Name("Add"), terms):
                return sum(map(size_of, terms), Size.of(0))
            case ast.Call(ast.Name("Mul"), factors):
                return product(map(size_of, factors))
            case ast.Call(ast.Name("Pow"), [base, power]) if 0 < size_of(power).constant() <= highest_power:
                return product([size_of(base)] * size_of(power).constant())
            case ast.Call(ast.Name("FloorDiv"), [above, below]):
                quotient = size_of(above) / size_of(below)
                if all(factor.denominator == 1 for _, factor in quotient.terms):
                    return quotient
        raise NotPolynomial

    return size_of(ast.parse(text, mode="eval").body)
