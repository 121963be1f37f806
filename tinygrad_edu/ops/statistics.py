"""How data is spread: variance, covariance, and summaries that skip NaN."""

import functools
import warnings

import numpy as np

from ..core import dtypes
from ..core.graph import Array
from ..core.op import labelled, op
from ..core.promotion import common
from ..core.tensor import Tensor
from .arguments import Dims, Number, many_dims, public
from .compare import isnan, only_where
from .reductions import Shape, _mean, _sum, in_floats, mean, realign, spanned, sum

__all__ = [
    "corrcoef",
    "count_nonzero",
    "cov",
    "nanmean",
    "nansum",
    "std",
    "std_mean",
    "var",
    "var_mean",
]


@functools.lru_cache(maxsize=1024)
def _first(count: int, dims: Shape) -> tuple[slice, ...]:
    """The key for the first element along each of `dims`."""
    return tuple(slice(1 if d in dims else None) for d in range(count))


@op(promote=common)
def _var(x: Array, dims: Shape, keepdim: bool, freedom: Number) -> Array:
    # Measured from its first element, constant data has a variance of exactly 0.
    deviations = np.subtract(x, x[_first(x.ndim, dims)], order="C")
    deviations -= _mean.forward(deviations, dims, True)
    deviations *= deviations
    return _sum.forward(deviations, dims, keepdim) / freedom


@_var.derivative("x")
def _(grad: Array, x: Array, shape: Shape, dims: Shape, freedom: Number) -> Array:
    return realign(2 * grad / freedom, shape, dims) * (x - _mean(x, dims, True))


@op(promote=common, label="StdBackward0")
def root(x: Array) -> Array:
    """The square root of a sum of squares. At 0, the tip of a cone, it gives no gradient."""
    return np.sqrt(x)


@root.derivative("x")
def _(grad: Array, out: Array) -> Array:
    return only_where(grad / (2 * out + (out == 0)), out != 0)


def _variance(
    name: str, x: Tensor, dim: Dims, unbiased: bool | None, keepdim: bool, correction: Number | None
) -> Tensor:
    if isinstance(dim, bool):  # `x.var(False)` gives `unbiased` in the place of `dim`.
        dim, unbiased = None, dim
    if correction is None:
        correction = 1 if unbiased is None else int(unbiased)
    elif unbiased is not None:
        raise TypeError(f"{name}: give either unbiased or correction, not both.")
    dims = many_dims(name, in_floats(name, x), dim)
    count = spanned(x._array.shape, dims)
    if count <= correction:
        warnings.warn(
            f"{name}: {count} value(s) are too few for a correction of {correction}, so this "
            "divides by zero. Use more values, or correction=0.",
            stacklevel=4,
        )
    return _var.apply(x, dims, keepdim, max(count - correction, 0))


@public
def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: Number | None = None,
) -> Tensor:
    """The squared distances from the mean, summed and divided by n - correction (n - 1)."""
    return _variance("var", input, dim, unbiased, keepdim, correction)


@public
def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: Number | None = None,
) -> Tensor:
    """The standard deviation: the square root of `var`."""
    return root.apply(_variance("std", input, dim, unbiased, keepdim, correction))


@public
def var_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: Number | None = None,
) -> tuple[Tensor, Tensor]:
    """`var` and `mean`."""
    spread = _variance("var_mean", input, dim, unbiased, keepdim, correction)
    return _with_mean(spread, input, dim, keepdim, "VarMeanBackward0")


@public
def std_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: Number | None = None,
) -> tuple[Tensor, Tensor]:
    """`std` and `mean`."""
    spread = root(_variance("std_mean", input, dim, unbiased, keepdim, correction))
    return _with_mean(spread, input, dim, keepdim, "StdMeanBackward0")


def _with_mean(
    spread: Tensor, x: Tensor, dim: Dims, keepdim: bool, label: str
) -> tuple[Tensor, Tensor]:
    centre = mean(x, None if isinstance(dim, bool) else dim, keepdim)
    return labelled(spread, label), labelled(centre, label)


@public
def nansum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """The sum of the elements that are not NaN."""
    numbers = only_where(input, ~isnan(input))
    return labelled(sum(numbers, dim, keepdim, dtype=dtype), "NansumBackward0")


@public
def nanmean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """The average of the elements that are not NaN."""
    input = in_floats("nanmean", input, dtype)
    return nansum(input, dim, keepdim) / sum(~isnan(input), dim, keepdim)


@public
def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    """How many elements are not zero."""
    return sum(input != 0, dim)


@public
def cov(
    input: Tensor,
    *,
    correction: int = 1,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
) -> Tensor:
    """The covariance of each pair of rows. Each column is an observation, which `fweights`
    repeats a whole number of times and `aweights` makes more or less important."""
    if input.ndim > 2 or input.dtype is dtypes.bool_:
        raise RuntimeError(
            f"cov: needs a matrix of numbers with one variable per row, but got {input.dtype} of "
            f"shape {input._array.shape}."
        )
    rows = (input if input.ndim == 2 else input.reshape(1, input.numel())) * 1.0
    if fweights is not None and fweights.is_floating_point():
        raise RuntimeError("cov: fweights are counts, so they must be integers. Use aweights.")
    importance = _weights("aweights", aweights, rows)
    weights = _weights("fweights", fweights, rows) * importance
    total = weights.sum()
    centred = rows - (rows * weights).sum(1, keepdim=True) / total
    freedom = total - correction * (weights * importance).sum() / total
    products: Tensor = (centred * weights) @ centred.T
    return (products / freedom.clamp(min=0)).squeeze()


def _weights(name: str, given: Tensor | None, rows: Tensor) -> Tensor:
    count = rows.shape[1]
    if given is None:
        return rows.new_ones(count)
    if given.ndim > 1 or given.numel() != count or (given < 0).any():
        raise RuntimeError(
            f"cov: {name} needs one weight, 0 or more, for each of the {count} columns. "
            f"It has shape {given._array.shape}."
        )
    return given.to(rows.dtype)


@public
def corrcoef(input: Tensor) -> Tensor:
    """The correlation, from -1 to 1, of each pair of rows."""
    covariance = cov(input)
    if not covariance.ndim:
        return covariance / covariance
    spread = covariance.diagonal().sqrt()
    return (covariance / spread[:, None] / spread).clamp(-1, 1)
