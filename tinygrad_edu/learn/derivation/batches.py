"""Any batch size: where the texts for two sizes differ, a number depends on n."""

import re
from fractions import Fraction

from .writing import Line

_NUMBER = re.compile(r"(?<![\w.])(\d+(?:\.\d+)?(?:e[-+]?\d+)?)")


class Tied(Exception):
    """The texts differ in some other way."""


def for_any_size(first: list[Line], second: list[Line], p: int, q: int) -> list[Line]:
    """The lines in terms of n, given those for n = p and for n = q."""
    if len(first) != len(second):
        raise Tied
    return [
        Line(merged(a.code, b.code, p, q), merged(a.shape, b.shape, p, q), a.backward)
        for a, b in zip(first, second, strict=True)
    ]


def merged(first: str, second: str, p: int, q: int) -> str:
    ours, theirs = _NUMBER.split(first), _NUMBER.split(second)
    if ours[::2] != theirs[::2]:
        raise Tied
    return "".join(
        a if a == b else f"({_law(a, b, p, q)})" for a, b in zip(ours, theirs, strict=True)
    )


def _law(first: str, second: str, p: int, q: int) -> str:
    """The expression in n that gives both numbers."""
    a, b = Fraction(first), Fraction(second)
    if a.denominator == 1 == b.denominator and (slope := (b - a) / (q - p)).denominator == 1:
        rest = a - slope * p
        return _times_n(slope) + (f" {'+' if rest > 0 else '-'} {abs(rest)}" if rest else "")
    tolerance = 1e-14 if max(len(first), len(second)) > 15 else 3e-7  # float64, or float32.
    for power in -1, 1, -2:
        for digits in range(10):
            c = (a / Fraction(p) ** power).limit_denominator(10**digits)
            if all(abs(c * Fraction(n) ** power - x) <= tolerance * x for n, x in [(p, a), (q, b)]):
                if power == 1:
                    return _times_n(c.numerator) + f" / {c.denominator}" * (c.denominator > 1)
                return f"{c.numerator} / ({_times_n(c.denominator)}{' ** 2' * (power == -2)})"
    raise Tied


def _times_n(factor: Fraction | int) -> str:
    return "n" if factor == 1 else f"{factor} * n"
