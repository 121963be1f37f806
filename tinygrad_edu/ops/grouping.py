"""Reducing the values that a scatter sends to one place."""

import math
from typing import Any

import numpy as np

from ..core.dtypes import int64
from ..core.graph import Array
from ..core.op import op
from ..core.primitives import cast, take
from ..core.tensor import Tensor, raw
from .compare import only_where, where
from .creation import arange, ones_like
from .gathering import (
    with_a_dim,
)
from .in_place import overwrite, write
from .indexing import Key
from .joining import cat
from .shapes import clone, reshape


@op()
def _combine(values: Array, groups: Array, count: int, how: np.ufunc) -> Array:
    """Reduce the values of each group to one. The first `count` are one from each, in order."""
    result = values[:count].copy()
    how.at(result, groups[count:], values[count:])
    return result


@_combine.derivative("values")
def _(grad: Array, values: Array, groups: Array, out: Array, count: int, how: np.ufunc) -> Array:
    if how is np.add:
        return take(grad, groups)
    if how is np.multiply:
        return take(grad * out, groups) / values  # `_product` keeps zeros away.
    winners = values == take(out, groups)
    ties = _combine(cast(winners, raw(values).dtype), groups, count, np.add)
    return only_where(take(grad / ties, groups), winners)


def _product(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """Each group's product. A zero is a factor of its own, so that it too gets its gradient."""
    if not values.requires_grad:
        return _combine(values, groups, count, np.multiply)
    is_zero = values == 0
    zeros = _combine(is_zero.long(), groups, count, np.add)
    lone_zero = _combine(where(is_zero, values, 0), groups, count, np.add)
    others = _combine(where(is_zero, 1, values), groups, count, np.multiply)
    return others * where(zeros == 1, lone_zero, (zeros == 0).to(values.dtype))


_UFUNCS: dict[str, np.ufunc] = {
    "sum": np.add,
    "mean": np.add,
    "prod": np.multiply,
    "amax": np.maximum,
    "amin": np.minimum,
}


def _neutral(reduce: str, dtype: Any) -> float:
    """The value that changes nothing when it joins a reduction."""
    if reduce not in ("amax", "amin"):
        return int(reduce == "prod")
    if dtype.kind in "iu":
        return int(np.iinfo(dtype).min if reduce == "amax" else np.iinfo(dtype).max)
    return reduce == "amin" if dtype.kind == "b" else -math.inf if reduce == "amax" else math.inf


def _reduced(x: Tensor, values: Tensor, key: Key, reduce: str, include_self: bool) -> Tensor:
    if not include_self:
        x = write(reduce, clone(x), x.new_full((), _neutral(reduce, x._array.dtype)), key, "Put")
    count, own = x.numel(), arange(x.numel())
    groups = cat([own, reshape(take(own.view(with_a_dim(x).shape), *key), -1)])
    values = cat([reshape(x, -1), reshape(values, -1)])
    if reduce == "prod":
        return _product(values, groups, count).view(x.shape)
    return _combine(values, groups, count, _UFUNCS[reduce]).view(x.shape)


def reduce_into(
    name: str, x: Tensor, values: Tensor, key: Key, reduce: str, include_self: bool
) -> Tensor:
    reduce = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    if reduce not in _UFUNCS:
        raise RuntimeError(f"{name}: reduce is one of {', '.join(_UFUNCS)}; not {reduce!r}.")
    result = _reduced(x, values, key, reduce, include_self)
    if reduce == "mean":
        ones = [ones_like(like, dtype=int64) for like in (x, values)]
        counts = _reduced(ones[0], ones[1], key, "sum", include_self)
        result = result / counts if x.is_floating_point() else result // counts
    return overwrite(name, x, result, name.title().replace("_", "") + "Backward0")
