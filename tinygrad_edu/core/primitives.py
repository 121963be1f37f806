"""The ops that the engine itself is built from: copying, casting, summing and writing."""

from typing import Any

import numpy as np

from .. import kernels
from .graph import Array, Patch
from .op import op
from .promotion import common
from .tensor import Tensor, raw, wrap


@op(label="CloneBackward0")
def copy(x: Array, order: str) -> Array:
    return kernels.copied(x, order)


@copy.derivative("x")
def _(grad: Array) -> Array:
    return grad


@op(label="ToCopyBackward0")
def cast(x: Array, dtype: np.dtype[Any]) -> Array:
    return x.astype(dtype, kernels.layout(x))


@cast.derivative("x")
def _(grad: Array) -> Array:
    return grad  # The engine casts every gradient to its input's dtype.


@op(label="ExpandBackward0")
def broadcast(x: Array, size: tuple[int, ...]) -> Array:
    return kernels.broadcast_to(x, size)


@broadcast.derivative("x")
def _(grad: Array) -> Array:
    return grad  # The engine sums every gradient back to its input's shape.


@broadcast.write_back
def _(parent: Tensor, changed: Tensor, size: tuple[int, ...]) -> Tensor:
    return changed.reshape(parent.shape)  # Only a broadcast that repeats nothing is writable.


@op(promote=common, label="SumBackward1")
def sum_to(x: Array, size: tuple[int, ...]) -> Array:
    """Add up the elements that broadcasting from `size` would have made copies of each other."""
    return kernels.sum_to(x, size)


@sum_to.derivative("x")
def _(grad: Array, shape: tuple[int, ...]) -> Array:
    return broadcast(grad, shape)


@op(label="IndexBackward0")
def take(x: Array, *key: Any) -> Array:
    """A copy of `x[key]`."""
    return kernels.take(x, key)


@take.derivative("x")
def _(grad: Array, *key: Any) -> Patch:
    return Patch(grad, key)


# `put` and `add_at` are the only ops that change an input, so that writing one row costs one row.
# The caller must own `target`, and use the result in its place.


@op(label="CopySlices")
def put(value: Array, target: Array, *key: Any) -> Array:
    """`target[key] = value`"""
    target[key] = value
    return target


@put.derivative("value")
def _(grad: Array, *key: Any) -> Array:
    part = take(grad, *key)
    # Where an index repeats, only the last value stays, so only that one has any effect.
    if not kernels.may_repeat(tuple(map(raw, key))):
        return part
    return put(0, part, overwritten(tuple(grad.shape), *key))


@op()
def overwritten(size: tuple[int, ...], *key: Any) -> Array:
    """Which elements of `value` do not survive `target[key] = value`."""
    return kernels.overwritten(size, key)


@put.derivative("target")
def _(grad: Array, *key: Any) -> Array:
    return put(0, owned(grad), *key)  # What was overwritten has no effect.


@op(label="IndexPutBackward0")
def add_at(value: Array, target: Array, *key: Any) -> Array:
    """`target[key] += value`, where a repeated index adds each time."""
    kernels.add_at(target, key, value)
    return target


put.in_place = add_at.in_place = True


@add_at.derivative("value")
def _(grad: Array, *key: Any) -> Array:
    return take(grad, *key)


@add_at.derivative("target")
def _(grad: Array) -> Array:
    return grad


def owned(x: Array) -> Array:
    """A gradient that may be written into: `x` itself if the engine owns it, or else a copy."""
    if isinstance(x, Tensor):
        return snapshot(x)
    return np.asarray(x, order="C") if x.base is None else kernels.copied(x, "C")


def snapshot(x: Tensor) -> Tensor:
    """A copy of `x` that stands in the same place in the graph."""
    return wrap(copy.apply(x.detach(), "C")._array, x.node)
