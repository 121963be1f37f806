"""exp, log and tanh on vectors, from arithmetic alone, right to a few units in the last place.

A float is 2**n times a number near 1, and on that short range a few terms of a series suffice.
"""

import math
from typing import Any

import numpy as np

Vector = Any  # `vectors.Vector`, which imports this file.

# log(2) in two parts. The first has few digits, so multiplying it by an exponent is exact.
_LOG_2 = {4: (0.693359375, -2.12194440e-4), 8: (0.6931471803691238, 1.9082149292705877e-10)}
_EXP_TERMS = {4: 7, 8: 13}
_LOG_TERMS = {4: 4, 8: 10}


def _polynomial(x: Vector, coefficients: list[float]) -> Vector:
    total = x.like(coefficients[-1])
    for c in coefficients[-2::-1]:
        total = total.times_plus(x, c)
    return total


def _as_integers(x: Vector) -> Vector:
    return x.bits_as(f"i{x.dtype.itemsize}")


def _bits_of(number: float, like: Vector) -> int:
    return int(like.dtype.type(number).view(f"i{like.dtype.itemsize}"))


def _at_most(x: Vector, limit: float) -> Vector:
    return (x > limit).choose(limit, x)  # NaN stays.


def _split(x: Vector) -> tuple[Vector, Vector]:
    """(n, rest) with `exp(x) == 2**n * (1 + rest)`."""
    size = x.dtype.itemsize
    # Adding a number this large rounds away the fraction, and leaves n in the lowest bits.
    large = 1.5 * 2.0 ** np.finfo(x.dtype).nmant
    shifted = x.times_plus(1 / math.log(2), large)
    n, (high, low) = shifted - large, _LOG_2[size]
    r = n.times_plus(-low, n.times_plus(-high, x))
    series = _polynomial(r, [1 / math.factorial(k) for k in range(2, _EXP_TERMS[size] + 1)])
    return _as_integers(shifted) - _bits_of(large, x), (r * r).times_plus(series, r)


def _two_to_the(n: Vector, dtype: Any) -> Vector:
    info = np.finfo(dtype)
    return ((n + (info.maxexp - 1)) << info.nmant).bits_as(dtype)


def _scaled(x: Vector, n: Vector) -> Vector:
    """`x * 2**n` in two steps, since 2**n alone may not fit where the product does."""
    half = n >> 1
    return x * _two_to_the(half, x.dtype) * _two_to_the(n - half, x.dtype)


def _overflows_at(x: Vector) -> float:
    return math.log(np.finfo(x.dtype).max) + 1


def exp(x: Vector) -> Vector:
    vanishes = x < math.log(np.finfo(x.dtype).smallest_subnormal) - 1
    n, rest = _split(vanishes.choose(0, _at_most(x, _overflows_at(x))))
    return vanishes.choose(0, _scaled(rest + 1, n))


def _less_one(n: Vector, rest: Vector) -> Vector:
    scale = _two_to_the(n, rest.dtype)
    return scale.times_plus(rest, scale - 1)


def expm1(x: Vector) -> Vector:
    n, rest = _split((x < -40).choose(-40, _at_most(x, _overflows_at(x))))
    return (x > 40).choose(_scaled(rest + 1, n), _less_one(n, rest))


def tanh(x: Vector) -> Vector:
    grown = _less_one(*_split(_at_most(abs(x) * 2, 40)))
    return (grown / (grown + 2)).call("copysign", x)


def log(x: Vector) -> Vector:
    info, size = np.finfo(x.dtype), x.dtype.itemsize
    subnormal = x < info.smallest_normal
    bits = _as_integers(subnormal.choose(x * 2.0**info.nmant, x))
    exponent = (bits - _bits_of(math.sqrt(0.5), x)) >> info.nmant
    f = (bits - (exponent << info.nmant)).bits_as(x.dtype) - 1
    n = exponent.cast(np.int32).cast(x.dtype) - subnormal.choose(x.like(info.nmant), 0)
    # log(1 + f) = 2s + 2s**3 / 3 + ..., with s = f / (2 + f), and 2s = f - s * f.
    s = f / (f + 2)
    square, (high, low) = s * s, _LOG_2[size]
    rest = square * _polynomial(square, [2 / (2 * k + 3) for k in range(_LOG_TERMS[size])])
    result = n.times_plus(high, f + n.times_plus(low, s * (rest - f)))
    special = x.equals(0).choose(-math.inf, (x < 0).choose(math.nan, x))
    return ((x > 0) & (x < math.inf)).choose(result, special)


def log1p(x: Vector) -> Vector:
    total = x + 1
    rough = log(total)
    lost = (x - (total - 1)) / total  # What rounding took from x, times the slope there.
    return (abs(rough) < math.inf).choose(rough + lost, rough)
