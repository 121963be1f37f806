"""From an op to the plain operations that it is made of.

Mostly that is just its forward function, run on symbols. The tricks that make NumPy quick are in
the way, so each is replaced here by the one-liner that its docstring gives. An op that still
cannot run on symbols stays a call.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import kernels
from ..core import primitives
from ..core.graph import Array
from ..core.op import Op
from ..ops import (
    compare,
    gathering,
    indexing,
    joining,
    lookup,
    losses,
    normalization,
    probabilities,
    reductions,
    rounding,
    series,
    shapes,
    validation,
)
from .building import Builder, as_array
from .program import Shape, Value
from .rebinding import CONVERSIONS, Rebinder
from .symbols import Symbol, Unsupported


def lower(builder: Builder, op: Op, args: Sequence[Any], result: Array, spelled_out: bool) -> Value:
    """The value of `op(*args)`, which gave `result`. Arrays among the args are values by now.

    Unless `spelled_out`, ops whose forward NumPy runs faster than their plain form stay calls.
    """
    forward = (_SPELLED_OUT if spelled_out else _FOR_NUMPY)(op.forward)
    essentials = len(builder.essentials)
    try:
        value: Value = (
            kernels.QUIET.copy().run(forward, *[_operand(builder, x) for x in args]).value
        )
        if (value.shape, value.dtype) == (result.shape, result.dtype):
            return value
    except Exception:  # Whatever a symbol lacks, the real forward function has.
        pass
    builder.forget_essentials_after(essentials)
    return builder.call(op, args, result)


def _operand(builder: Builder, x: Any) -> Any:
    if type(x) is not Value:
        return x
    array = as_array(x)
    return Symbol(builder, x) if array is None else array


def _check(condition: Any) -> None:
    if isinstance(condition, Symbol):  # A constant has passed the check already.
        condition.builder.check(condition.value)


def _like(other: Symbol, x: Array) -> Symbol:
    """`x` as a symbol, even if it is a constant."""
    return Symbol(other.builder, other.value_of(x))


def _take(x: Array, *key: Any) -> Array:
    return _like(next(k for k in (x, *key) if isinstance(k, Symbol)), x)[key]


def _sum_to(x: Array, shape: Shape) -> Array:
    padded = (1,) * (x.ndim - len(shape)) + tuple(shape)
    return x.sum(tuple(d for d in range(x.ndim) if padded[d] != x.shape[d])).reshape(shape)


def _masked(x: Array, mask: Array) -> Array:
    return np.where(mask, x, x.dtype.type(0))


def _stack(dim: int, *parts: Array) -> Array:
    return np.concatenate([x.reshape(*x.shape[:dim], 1, *x.shape[dim:]) for x in parts], dim)


_PLAIN: dict[Any, Any] = {
    **CONVERSIONS,
    kernels.affine: lambda x, weight, bias: x @ weight.T + bias,
    kernels.broadcast_to: np.broadcast_to,
    kernels.copied: lambda x, order: x.copy(order),
    kernels.inner: lambda a, b: (a * b).sum(),
    kernels.layout: lambda x: "C",
    kernels.masked: _masked,
    kernels.masked_by_positive: lambda x, gate: _masked(x, gate != 0),
    kernels.positive_part: lambda x: np.maximum(x, 0),
    kernels.product: np.matmul,
    kernels.reduce: lambda ufunc, x, dims, keepdim: ufunc.reduce(x, dims, keepdims=keepdim),
    kernels.sum_rows: lambda x: x.sum(0),
    kernels.sum_to: _sum_to,
    compare._either: np.where,
    compare._limited: lambda extreme, x, limit: extreme(x, limit),
    joining._stack.forward: _stack,
    primitives.take.forward: _take,
    rounding._modulo: lambda x, y: x % y,
    shapes._view.forward: lambda x, size: x.reshape(size),
}


# These ops look at their numbers to find a quicker way, or to say what is wrong. A program only
# has to notice that something is: the step then runs eagerly, and the op raises its own error.


def _binary_cross_entropy(p: Array, target: Array, reduction: str) -> Array:
    _check((p >= 0) & (p <= 1) & (target >= 0) & (target <= 1))
    yes, no = np.maximum(np.log(p), losses.LOG_FLOOR), np.maximum(np.log1p(-p), losses.LOG_FLOOR)
    return losses._reduce((target - 1) * no - target * yes, reduction)


def _classes(target: Array, size: Shape, weight: Array, ignored: int, dtype: Any) -> Any:
    """Where each target's score is, and how much each target counts."""
    trailing = (1,) * (len(size) - 2)
    counted = target != ignored
    _check(~counted | ((target >= 0) & (target < size[1])))
    labels = np.where(counted, target, -1).reshape(size[0], 1, *size[2:])
    chosen = labels == np.arange(size[1]).reshape(-1, *trailing)
    if weight is None:
        return chosen, counted.astype(dtype)
    return chosen, _masked(weight.reshape(-1, *trailing), chosen).sum(1)


def _nll_loss(x: Array, target: Array, weight: Array, ignored: int, reduction: str, _: str) -> Any:
    chosen, counts = _classes(target, x.shape, weight, ignored, x.dtype)
    each = -_masked(x, chosen).sum(1)
    each = each if weight is None else each * counts
    if reduction == "none":
        return each
    return each.sum() / counts.sum() if reduction == "mean" else each.sum()


def _nll_spread(
    share: Array, target: Array, weight: Array, ignored: int, reduction: str, size: Shape
) -> Array:
    chosen, counts = _classes(target, size, weight, ignored, share.dtype)
    share = -share / counts.sum() if reduction == "mean" else -share
    share = share if weight is None else share * counts
    return _masked(share.reshape(size[0], 1, *size[2:]) if share.ndim else share, chosen)


def _check_range(name: str, index: Array, low: int, size: int) -> None:
    _check((index >= low) & (index < size))


def _embedding(table: Array, index: Array, *options: Any) -> Array:
    _check_range("embedding", index, 0, len(table))
    return _take(table, index)


def _add_rows(rows: Symbol, index: Array, count: int) -> Array:
    table = _like(rows, np.broadcast_to(rows.dtype.type(0), (count, rows.shape[-1])))
    table.write("add_at", index, rows)
    return table


def _gather(x: Array, index: Array, dim: int) -> Array:
    _check_range("gather", index, 0, x.shape[dim])
    return _take(x, *indexing.key_along(dim, index))


def _index_select(x: Array, index: Array, dim: int) -> Array:
    _check_range("index_select", index, 0, x.shape[dim])
    return _take(x, *[slice(None)] * dim, index)


def _one_hot(labels: Array, classes: int) -> Array:
    _check_range("one_hot", labels, 0, classes)
    return (labels[..., None] == np.arange(classes)).astype(np.int64)


def _argmax(x: Array, dim: int, keepdim: bool) -> Array:
    wins = (x == x.max(dim, keepdims=True)) | (x != x)  # NaN wins, and equals nothing.
    positions = np.arange(x.shape[dim]).reshape(-1, *[1] * (x.ndim - dim - 1))
    return np.where(wins, positions, x.shape[dim]).min(dim, keepdims=keepdim)


def _ensure(holds: Symbol, complaint: str) -> Array:
    _check(holds)
    return _like(holds, np.True_)


def _erf(x: Array) -> Array:
    if x.dtype != np.float32:
        raise Unsupported
    return np.tanh(x * series._polynomial(series._ERF_FIT, x * x))


_TUNED: dict[Any, Any] = {
    gathering._gather.forward: _gather,
    gathering._index_select.forward: _index_select,
    lookup.add_rows.forward: _add_rows,
    lookup.embedding.forward: _embedding,
    lookup.one_hot.forward: _one_hot,
    losses._nll_spread.forward: _nll_spread,
    losses.binary_cross_entropy.forward: _binary_cross_entropy,
    losses.nll_loss.forward: _nll_loss,
    normalization.dot_to.forward: lambda a, b, size: _sum_to(a * b, size),
    normalization._add_to: lambda x, values: x + values,
    normalization._combine: lambda ufunc, x, values: ufunc(x, values),
    normalization._sum_to: _sum_to,
    probabilities._shifted_scores: lambda compute, x, dims: compute(
        x - x.max(dims, keepdims=True), dims
    ),
    reductions._argmax.forward: _argmax,
    series.erf: _erf,
    validation.ensure.forward: _ensure,
}


def _left_to_numpy(*args: Any) -> None:
    raise Unsupported


_SPELLED_OUT = Rebinder(_PLAIN | _TUNED)
_FOR_NUMPY = Rebinder(_PLAIN | dict.fromkeys(_TUNED, _left_to_numpy))
