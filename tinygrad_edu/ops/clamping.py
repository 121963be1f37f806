"""Keeping elements within limits. One that had to be moved gets no gradient."""

import numpy as np

from ..core.graph import Array
from ..core.op import labelled, op
from ..core.promotion import choosing, common
from ..core.tensor import Tensor
from .arguments import Number, Operand, public
from .compare import MANY, only_where

__all__ = ["clamp", "clamp_max", "clamp_min", "clip"]


@public
def clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Each element, moved into the range from `min` to `max`. Only those inside get a gradient."""
    if min is None and max is None:
        raise RuntimeError("clamp: give a min, a max, or both.")
    if type(min) in (int, float) and type(max) in (int, float) and input.is_floating_point():
        return _clamp.apply(input, min, max)
    result = input if min is None else _at_least.apply(input, min)
    result = result if max is None else _at_most.apply(result, max)
    by_tensor = isinstance(min, Tensor) or isinstance(max, Tensor)
    return labelled(result, "ClampBackward0" if by_tensor else "ClampBackward1")


clip = clamp


@public
def clamp_min(input: Tensor, min: Operand) -> Tensor:
    """`clamp(input, min=min)`"""
    return labelled(_at_least(input, min), f"ClampMinBackward{isinstance(min, Tensor):d}")


@public
def clamp_max(input: Tensor, max: Operand) -> Tensor:
    """`clamp(input, max=max)`"""
    return labelled(_at_most(input, max), f"ClampMaxBackward{isinstance(max, Tensor):d}")


def _limited(extreme: np.ufunc, x: Array, limit: Array) -> Array:
    """`extreme(x, limit)`. Against a single number, only `clip` is vectorised."""
    if type(limit) not in (int, float) or x.size < MANY or x.dtype.kind != "f":
        return extreme(x, limit)
    return x.clip(limit, np.inf) if extreme is np.maximum else x.clip(-np.inf, limit)


@op(promote=choosing)
def _at_least(x: Array, limit: Array) -> Array:
    return _limited(np.maximum, x, limit)


@_at_least.derivative("x")
def _(grad: Array, x: Array, limit: Array) -> Array:
    return only_where(grad, x >= limit)


@_at_least.derivative("limit")
def _(grad: Array, x: Array, limit: Array) -> Array:
    return only_where(grad, x < limit)


@op(promote=choosing)
def _at_most(x: Array, limit: Array) -> Array:
    return _limited(np.minimum, x, limit)


@_at_most.derivative("x")
def _(grad: Array, x: Array, limit: Array) -> Array:
    return only_where(grad, x <= limit)


@_at_most.derivative("limit")
def _(grad: Array, x: Array, limit: Array) -> Array:
    return only_where(grad, x > limit)


def _clipped(x: Array, low: Number, high: Number) -> Array:
    """`np.minimum(np.maximum(x, low), high)`. `clip` takes one pass, but is slow to start."""
    return np.minimum(np.maximum(x, low), high) if x.size < MANY else x.clip(low, high)


@op(promote=common, label="ClampBackward1")
def _clamp(x: Array, low: Number, high: Number) -> Array:
    return _clipped(x, low, high)


@_clamp.derivative("x")
def _(grad: Array, x: Array, low: Number, high: Number) -> Array:
    return only_where(grad, (x >= low) & (x <= high))
