"""Plain forms of the ops whose forward functions look at their numbers.

They look in order to find a quicker way, or to say what is wrong. A program only has to notice that
something is: the step then runs eagerly, and the op raises its own error.
"""

from typing import Any

import numpy as np

from ..core.graph import Array
from ..ops import (
    gathering,
    indexing,
    lookup,
    losses,
    normalization,
    padding,
    probabilities,
    reductions,
    series,
    validation,
)
from .program import Shape
from .symbols import Symbol, Unsupported

_LONGEST_ARGMAX = 256  # This form takes two passes. On long rows NumPy's one is quicker.


def _check(condition: Any) -> None:
    if isinstance(condition, Symbol):  # A constant has passed the check already.
        condition.builder.check(condition.value)


def as_symbol(other: Symbol, x: Array) -> Symbol:
    """`x` as a symbol, even if it is a constant."""
    return Symbol(other.builder, other.value_of(x))


def take(x: Array, *key: Any) -> Array:
    return as_symbol(next(k for k in (x, *key) if isinstance(k, Symbol)), x)[key]


def sum_to(x: Array, shape: Shape) -> Array:
    padded = (1,) * (x.ndim - len(shape)) + tuple(shape)
    return x.sum(tuple(d for d in range(x.ndim) if padded[d] != x.shape[d])).reshape(shape)


def masked(x: Array, mask: Array) -> Array:
    return np.where(mask, x, x.dtype.type(0))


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
    return chosen, masked(weight.astype(dtype).reshape(-1, *trailing), chosen).sum(1)


def _nll_loss(x: Array, target: Array, weight: Array, ignored: int, reduction: str, _: str) -> Any:
    chosen, counts = _classes(target, x.shape, weight, ignored, x.dtype)
    each = -masked(x, chosen).sum(1)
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
    return masked(share.reshape(size[0], 1, *size[2:]) if share.ndim else share, chosen)


def _check_range(name: str, index: Array, low: int, size: int) -> None:
    _check((index >= low) & (index < size))


def _embedding(table: Array, index: Array, *options: Any) -> Array:
    _check_range("embedding", index, 0, len(table))
    return take(table, index)


def filled(like: Symbol, shape: Shape, number: float = 0) -> Symbol:
    return as_symbol(like, np.broadcast_to(like.dtype.type(number), shape))


def placed(x: Symbol, shape: Shape, starts: Shape, steps: Shape, fill: float = 0) -> Symbol:
    """A canvas with `x` on its last dims, from `starts` on. What falls outside it is left off."""
    source: list[Any] = [...]
    place: list[Any] = [...]
    for n, size, start, step in zip(x.shape[-len(shape) :], shape, starts, steps, strict=True):
        first, end = max(-(start // step), 0), min(-((start - size) // step), n)
        count, at = max(end - first, 0), start + first * step
        source.append(slice(first, first + count))
        place.append(slice(at, at + count * step, step))
    canvas = filled(x, (*x.shape[: -len(shape)], *shape), fill)
    canvas[tuple(place)] = x[tuple(source)]
    return canvas


def _pad(x: Symbol, margins: tuple[tuple[int, int], ...], value: float) -> Array:
    shape = tuple(n + sum(margin) for n, margin in zip(x.shape, margins, strict=True))
    return placed(x, shape, tuple(before for before, _ in margins), (1,) * x.ndim, value)


def _add_rows(rows: Symbol, index: Array, count: int) -> Array:
    table = filled(rows, (count, rows.shape[-1]))
    table.write("add_at", index, rows)
    return table


def _gather(x: Array, index: Array, dim: int) -> Array:
    _check_range("gather", index, 0, x.shape[dim])
    return take(x, *indexing.key_along(dim, index))


def _index_select(x: Array, index: Array, dim: int) -> Array:
    _check_range("index_select", index, 0, x.shape[dim])
    return take(x, *[slice(None)] * dim, index)


def _one_hot(labels: Array, classes: int) -> Array:
    _check_range("one_hot", labels, 0, classes)
    return (labels[..., None] == np.arange(classes)).astype(np.int64)


def _argmax(x: Array, dim: int | None, keepdim: bool) -> Array:
    if (x.size if dim is None else x.shape[dim]) > _LONGEST_ARGMAX:
        raise Unsupported
    if dim is None:
        return _argmax(x.ravel(), 0, False).reshape((1,) * x.ndim * keepdim)
    wins = (x == x.max(dim, keepdims=True)) | (x != x)  # NaN wins, and equals nothing.
    positions = np.arange(x.shape[dim]).reshape(-1, *[1] * (x.ndim - dim - 1))
    return np.where(wins, positions, x.shape[dim]).min(dim, keepdims=keepdim)


def _ensure(holds: Symbol, complaint: str) -> Array:
    _check(holds)
    return as_symbol(holds, np.True_)


def _erf(x: Array) -> Array:
    if x.dtype != np.float32:
        raise Unsupported
    return np.tanh(x * series._polynomial(series._ERF_FIT, x * x))


FORMS: dict[Any, Any] = {
    gathering._gather.forward: _gather,
    gathering._index_select.forward: _index_select,
    lookup.add_rows.forward: _add_rows,
    lookup.embedding.forward: _embedding,
    lookup.one_hot.forward: _one_hot,
    losses._nll_spread.forward: _nll_spread,
    losses.binary_cross_entropy.forward: _binary_cross_entropy,
    losses.nll_loss.forward: _nll_loss,
    normalization.dot_to.forward: lambda a, b, size: sum_to(a * b, size),
    normalization._add_to: lambda x, values: x + values,
    normalization._combine: lambda ufunc, x, values: ufunc(x, values),
    normalization._sum_to: sum_to,
    padding._pad.forward: _pad,
    probabilities._shifted_scores: lambda compute, x, dims: compute(
        x - x.max(dims, keepdims=True), dims
    ),
    reductions._argmax.forward: _argmax,
    series.erf: _erf,
    validation.ensure.forward: _ensure,
}
