"""Softmax and its relatives. Each subtracts the largest score first, so exp cannot overflow."""

from collections.abc import Callable

import numpy as np

from .. import kernels
from ..core import dtypes
from ..core.graph import Array
from ..core.op import op
from ..core.primitives import sum_to
from ..core.promotion import floating
from ..core.tensor import Tensor
from .arguments import Dims, many_dims, one_dim, public
from .elementwise import exp
from .reductions import Shape, realign, reduced

__all__ = ["log_softmax", "logsumexp", "softmax"]


def _total(x: Array, dims: Shape) -> Array:
    if type(x) is np.ndarray and x.size <= 128:  # Too few to be worth choosing a quicker way.
        return np.add.reduce(x, dims, keepdims=True)
    return sum_to(x, reduced(x.shape, dims, True))


def _shifted_scores(compute: Callable[[Array, Shape], Array], x: Array, dims: Shape) -> Array:
    """`compute(x - x.max(dims, keepdims=True), dims)`, which may overwrite its first argument."""
    if not x.size:
        return x.copy()
    along_rows = x.size >= 64 and dims == (x.ndim - 1,)
    if along_rows and x.shape[-1] <= 32 and x.size >= 64 * x.shape[-1]:
        columns = x.reshape(-1, x.shape[-1]).T.copy()  # NumPy is slow along short rows.
        columns -= np.maximum.reduce(columns, 0)
        return compute(columns, (0,)).T.copy().reshape(x.shape)
    if along_rows and x.shape[-1] <= 256 and x.size > 4096 and x.flags.c_contiguous:
        starts = np.arange(0, x.size, x.shape[-1])  # `argmax` has less to set up for each row.
        largest = x.take(starts + x.argmax(-1).ravel()).reshape(*x.shape[:-1], 1)
    else:
        largest = np.maximum.reduce(x, dims, keepdims=True)
    return compute(np.asarray(np.subtract(x, largest, order="C")), dims)


def _normalised(scores: Array, dims: Shape) -> Array:
    weights = np.exp(scores, out=scores)
    weights /= _total(weights, dims)
    return weights


def _log_normalised(scores: Array, dims: Shape) -> Array:
    scores -= np.log(_total(np.exp(scores), dims))
    return scores


@op(promote=floating)
def _softmax(x: Array, dims: Shape) -> Array:
    return _shifted_scores(_normalised, x, dims)


@_softmax.derivative("x")
def _(grad: Array, out: Array, dims: Shape) -> Array:
    return out * (grad - _total(grad * out, dims))


@op(promote=floating)
def _log_softmax(x: Array, dims: Shape) -> Array:
    return _shifted_scores(_log_normalised, x, dims)


@_log_softmax.derivative("x")
def _(grad: Array, out: Array, dims: Shape) -> Array:
    return grad - exp(out) * _total(grad, dims)


@op(promote=floating)
def _logsumexp(x: Array, dims: Shape, keepdim: bool) -> Array:
    largest = kernels.reduce(np.maximum, x, dims, True) if x.size else x.dtype.type(0)
    shift = kernels.masked(largest, np.isfinite(largest))  # inf - inf would be NaN.
    result = np.log(_total(np.exp(x - shift), dims)) + shift
    return result.reshape(reduced(x.shape, dims, keepdim))


@_logsumexp.derivative("x")
def _(grad: Array, x: Array, out: Array, shape: Shape, dims: Shape) -> Array:
    return realign(grad, shape, dims) * exp(x - realign(out, shape, dims))


def _scores(name: str, x: Tensor, dim: int, dtype: dtypes.dtype | None) -> tuple[Tensor, Shape]:
    if dim is None:
        raise TypeError(f"{name}: say which dim should sum to 1, usually dim=-1.")
    dim = one_dim(name, x, dim)
    x = x if dtype is None else x.to(dtype)
    if x._array.dtype.kind != "f":
        raise NotImplementedError(f"{name}: needs floats, but got {x.dtype}. Use x.float().")
    return x, (dim,) if x._array.ndim else ()


@public
def softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """Turn scores into probabilities that sum to 1 along `dim`. A score of -inf gets 0."""
    return _softmax.apply(*_scores("softmax", input, dim, dtype))


@public
def log_softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """`softmax(input, dim).log()`, but right even where the probability would round to 0."""
    return _log_softmax.apply(*_scores("log_softmax", input, dim, dtype))


@public
def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    """`input.exp().sum(dim).log()`, without overflow."""
    return _logsumexp.apply(input, many_dims("logsumexp", input, dim), keepdim)
