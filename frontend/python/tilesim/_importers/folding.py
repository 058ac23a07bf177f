"""Finds the stretches of a sequence that repeat, as layers and steps do, in time linear in its length."""

from array import array
from collections.abc import Hashable, Iterable
from typing import NamedTuple

_PERIODS_TRIED = 32
_FEWEST_FOLDED = 16


class Stretch(NamedTuple):
    start: int
    period: int
    repeats: int


def stretches_of(items: Iterable[Hashable]) -> list[Stretch]:
    numbers: dict[Hashable, int] = {}
    codes = memoryview(array("i", (numbers.setdefault(item, len(numbers)) for item in items)))
    count = len(codes)
    following, seen = [count] * count, dict[int, int]()
    for index in reversed(range(count)):
        following[index], seen[codes[index]] = seen.get(codes[index], count), index

    stretches: list[Stretch] = []
    start = plain = 0
    while start < count:
        best, again = Stretch(start, 1, 1), following[start]
        for _ in range(_PERIODS_TRIED):
            period = again - start
            if again + period > count:
                break
            # A multiple of the best period that lies within its stretch finds no more.
            is_new = best.repeats == 1 or period % best.period or period >= best.period * best.repeats
            if is_new and codes[again - 1] == codes[again + period - 1]:
                first, repeats = codes[start:again], 1
                while codes[start + repeats * period : again + repeats * period] == first:
                    repeats += 1
                if (repeats - 1) * period > (best.repeats - 1) * best.period:
                    best = Stretch(start, period, repeats)
            again = following[again]
        if best.period * best.repeats < _FEWEST_FOLDED:
            start += 1
            continue
        stretches += [Stretch(plain, start - plain, 1), best]
        start = plain = start + best.period * best.repeats
    return [each for each in [*stretches, Stretch(plain, count - plain, 1)] if each.period]
