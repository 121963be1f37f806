"""Running totals and products along a dim."""

import numpy as np

from .. import kernels
from ..core import dtypes
from ..core.graph import Array
from ..core.op import labelled, op
from ..core.promotion import common, floating
from ..core.tensor import Tensor
from .arguments import Number, many_dims, one_dim, public
from .elementwise import exp
from .indexing import along, take_along
from .reductions import Shape, ValuesAndIndices, realign, values_and_indices, widened

__all__ = [
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "logcumsumexp",
    "prod",
]


def _accumulate(ufunc: np.ufunc, x: Array, dim: int, backwards: bool = False) -> Array:
    """`ufunc.accumulate(x, dim)`, from either end. As in PyTorch, the carry has 64 bits."""
    if not x.ndim:
        return x.copy()
    side_by_side = x.size >= 512 * x.shape[dim]  # `accumulate` does one element at a time.
    rows = x.swapaxes(0, dim)
    wide = rows.astype(np.float64 if x.dtype.kind == "f" else x.dtype, "C" if side_by_side else "K")
    in_order = wide[::-1] if backwards else wide
    if side_by_side:
        for i in range(1, len(wide)):
            ufunc(in_order[i - 1], in_order[i], in_order[i])
    else:
        ufunc.accumulate(in_order, 0, wide.dtype, in_order)
    return wide.swapaxes(0, dim).astype(x.dtype, "C", copy=False)


@op(promote=common)
def _cumsum(x: Array, dim: int, backwards: bool) -> Array:
    return _accumulate(np.add, x + np.zeros((), x.dtype), dim, backwards)  # So -0 becomes 0.


@_cumsum.derivative("x")
def _(grad: Array, dim: int, backwards: bool) -> Array:
    return _cumsum(grad, dim, not backwards)  # An element is in every total from its own on.


@op()
def _delayed(x: Array, dim: int, steps: int, fill: Number) -> Array:
    """`x` moved along `dim`, to later places if steps > 0. The gap that opens holds `fill`."""
    result = np.full(x.shape, fill, x.dtype)
    if x.ndim:
        to, start = slice(steps, None), slice(-steps)
        to, start = (to, start) if steps > 0 else (slice(steps), slice(-steps, None))
        result[along(dim, to)] = x[along(dim, start)]
    return result


@_delayed.derivative("x")
def _(grad: Array, dim: int, steps: int) -> Array:
    return _delayed(grad, dim, -steps, 0)


def _discounted(terms: Array, factors: Array, dim: int, direction: int) -> Array:
    """Solve `s[i] = terms[i] + factors[i] * s[i + direction]`. Each pass doubles the reach."""
    reach = 1
    while terms.ndim and reach < terms.shape[dim]:
        terms = terms + factors * _delayed(terms, dim, -direction * reach, 0)
        factors = factors * _delayed(factors, dim, -direction * reach, 0)
        reach *= 2
    return terms


@op(promote=common)
def _cumprod(x: Array, dim: int, direction: int) -> Array:
    return _accumulate(np.multiply, x, dim, direction < 0)


@_cumprod.derivative("x")
def _(grad: Array, x: Array, out: Array, dim: int, direction: int) -> Array:
    # Dividing `out` by x would be shorter, but fails where x is 0.
    after = _discounted(grad, _delayed(x, dim, -direction, 0), dim, direction)
    return _delayed(out, dim, direction, 1) * after


@op(promote=common)
def _prod(x: Array, dim: int, keepdim: bool) -> Array:
    return kernels.reduce(np.multiply, x, (dim,), keepdim).astype(x.dtype, copy=False)


@_prod.derivative("x")
def _(grad: Array, x: Array, shape: Shape, dim: int) -> Array:
    before = _cumprod(_delayed(x, dim, 1, 1), dim, 1)
    after = _cumprod(_delayed(x, dim, -1, 1), dim, -1)
    return realign(grad, shape, (dim,)) * (before * after)  # The product of all the others.


@op(promote=floating)
def _logcumsumexp(x: Array, dim: int) -> Array:
    return _accumulate(np.logaddexp, x, dim)


@_logcumsumexp.derivative("x")
def _(grad: Array, x: Array, out: Array, dim: int) -> Array:
    return exp(x - out) * _discounted(grad, exp(out - _delayed(out, dim, -1, np.inf)), dim, 1)


@op()
def _record_holders(x: Array, dim: int, best: np.ufunc) -> Array:
    """For each place, the index of the latest element that was the best so far."""
    places = np.arange(x.shape[dim]).reshape(-1, *[1] * (x.ndim - dim - 1))
    is_record = (x == best.accumulate(x, dim)) | (x != x)
    return np.ascontiguousarray(np.maximum.accumulate(places * is_record, dim), np.int64)


@public
def cumsum(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """The running total along `dim`."""
    return _cumsum.apply(widened(input, dtype), one_dim("cumsum", input, dim), False)


@public
def cumprod(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """The running product along `dim`."""
    return _cumprod(widened(input, dtype), one_dim("cumprod", input, dim), 1)


@public
def prod(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """The product along `dim`, or of everything."""
    x = widened(input, dtype)
    if dim is None or not many_dims("prod", x, dim):
        result = _prod(x.reshape(x.numel()), 0, False)
    else:
        result = _prod(x, one_dim("prod", x, dim), keepdim)
    return result if dim is None else labelled(result, "ProdBackward1")


@public
def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    """`input.exp().cumsum(dim).log()`, without overflow."""
    return _logcumsumexp(input, one_dim("logcumsumexp", input, dim))


@public
def cummax(input: Tensor, dim: int) -> ValuesAndIndices:
    """The largest value so far along `dim`, and where it was last seen."""
    return _records("cummax", np.maximum, input, dim)


@public
def cummin(input: Tensor, dim: int) -> ValuesAndIndices:
    """The smallest value so far along `dim`, and where it was last seen."""
    return _records("cummin", np.minimum, input, dim)


def _records(name: str, best: np.ufunc, x: Tensor, dim: int) -> ValuesAndIndices:
    dim = one_dim(name, x, dim)
    indices = _record_holders(x, dim, best) if x.ndim else x.new_zeros((), dtype=dtypes.int64)
    values = take_along(x, dim, indices) if x.ndim else x.clone()
    return values_and_indices(name, labelled(values, f"{name.title()}Backward0"), indices)
