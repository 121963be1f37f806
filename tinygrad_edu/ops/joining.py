"""Joining tensors together."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from ..core.graph import Array
from ..core.op import labelled, op
from ..core.promotion import promote_types
from ..core.tensor import Tensor
from .arguments import one_dim, require_tensors
from .indexing import along
from .shapes import unsqueeze

__all__ = ["cat", "stack"]


@op()
def _cat(dim: int, bounds: tuple[int, ...], *parts: Array) -> Array:
    return np.asarray(np.concatenate(parts, dim), order="C")


@_cat.derivative("parts")
def _(grad: Array, dim: int, bounds: tuple[int, ...], position: int) -> Array:
    return grad[along(dim, slice(bounds[position], bounds[position + 1]))]


def cat(tensors: Sequence[Tensor], dim: int = 0, *, axis: int | None = None) -> Tensor:
    """Join tensors end to end along a dim that they already have."""
    tensors = _same_dtype("cat", tensors)
    # `tensor([])` joins with anything, so that a result can be grown from it.
    parts = [x for x in tensors if x._array.shape != (0,)] or tensors
    if any(x._array.ndim == 0 for x in parts):
        raise RuntimeError("cat: a 0-d tensor has no dim to join along. Use stack.")
    dim, first = one_dim("cat", parts[0], dim if axis is None else axis), parts[0]._array.shape
    for x in parts:
        shape = x._array.shape
        if (len(shape), shape[:dim], shape[dim + 1 :]) != (
            len(first),
            first[:dim],
            first[dim + 1 :],
        ):
            raise RuntimeError(
                f"cat: shapes {first} and {shape} must be equal except in dim {dim}. "
                "Join along another dim, or reshape one of them."
            )
    if len(parts) < len(tensors):
        empty = (*first[:dim], 0, *first[dim + 1 :])
        parts = [x.view(empty) if x._array.shape == (0,) else x for x in tensors]
    bounds = tuple(itertools.accumulate([x._array.shape[dim] for x in parts], initial=0))
    return _cat.apply(dim, bounds, *parts)


def stack(tensors: Sequence[Tensor], dim: int = 0, *, axis: int | None = None) -> Tensor:
    """Join tensors of one shape along a new dim."""
    tensors = _same_dtype("stack", tensors)
    dim = one_dim("stack", tensors[0], dim if axis is None else axis, extra=1)
    for i, x in enumerate(tensors):
        if x._array.shape != tensors[0]._array.shape:
            raise RuntimeError(
                f"stack: all shapes must be equal, but tensor 0 has {tensors[0]._array.shape} and "
                f"tensor {i} has {x._array.shape}. Pad them to one size, or use cat."
            )
    return labelled(cat([unsqueeze(x, dim) for x in tensors], dim), "StackBackward0")


def _same_dtype(name: str, tensors: Sequence[Tensor]) -> list[Tensor]:
    if not isinstance(tensors, (list, tuple)):
        raise TypeError(f"{name}: expected a list of tensors, as in {name}([a, b]).")
    if not tensors:
        raise (ValueError if name == "cat" else RuntimeError)(f"{name}: the list is empty.")
    require_tensors(name, *tensors)
    found = {x.dtype for x in tensors}
    dtype = functools.reduce(promote_types, found)
    return [x.to(dtype) for x in tensors] if len(found) > 1 else list(tensors)
