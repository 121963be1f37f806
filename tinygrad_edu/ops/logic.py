"""Logic on masks, tests of numbers, and the bits and factors of integers."""

import numpy as np

from ..core.graph import Array
from ..core.op import op
from ..core.promotion import common

__all__ = [
    "bitwise_and",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "gcd",
    "isneginf",
    "isposinf",
    "isreal",
    "lcm",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "signbit",
]


@op(promote=common)
def bitwise_and(input: Array, other: Array) -> Array:
    """`input & other`"""
    return input & other


@op(promote=common)
def bitwise_or(input: Array, other: Array) -> Array:
    """`input | other`"""
    return input | other


@op(promote=common)
def bitwise_xor(input: Array, other: Array) -> Array:
    """`input ^ other`"""
    return input ^ other


@op()
def bitwise_not(x: Array) -> Array:
    """`~x`"""
    return ~x


@op(promote=common)
def bitwise_left_shift(input: Array, other: Array) -> Array:
    """`input << other`"""
    return input << other


@op(promote=common)
def bitwise_right_shift(input: Array, other: Array) -> Array:
    """`input >> other`"""
    return input >> other


@op()
def logical_and(input: Array, other: Array) -> Array:
    """Where both are nonzero."""
    return np.logical_and(input, other)


@op()
def logical_or(input: Array, other: Array) -> Array:
    """Where at least one is nonzero."""
    return np.logical_or(input, other)


@op()
def logical_xor(input: Array, other: Array) -> Array:
    """Where exactly one is nonzero."""
    return np.logical_xor(input, other)


@op()
def logical_not(x: Array) -> Array:
    """Where an element is zero."""
    return np.logical_not(x)


@op()
def isposinf(x: Array) -> Array:
    """Where an element is +inf."""
    return x == np.inf


@op()
def isneginf(x: Array) -> Array:
    """Where an element is -inf."""
    return x == -np.inf


@op()
def isreal(x: Array) -> Array:
    """True everywhere, as there are no complex tensors."""
    return np.ones(x.shape, bool)


@op()
def signbit(x: Array) -> Array:
    """Where the sign is minus, as it is for -0.0."""
    return np.signbit(x)


@op(promote=common)
def gcd(input: Array, other: Array) -> Array:
    """The greatest common divisor of integers."""
    return np.gcd(input, other)


@op(promote=common)
def lcm(input: Array, other: Array) -> Array:
    """The least common multiple of integers."""
    return np.lcm(input, other)
