"""Logic on masks, and on the bits of integers."""

from ..core.graph import Array
from ..core.op import op
from ..core.promotion import common

__all__ = ["bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor"]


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
