"""Lengths of vectors, and distances between them."""

import math

import numpy as np

from ..core import dtypes
from ..core.graph import Array
from ..core.op import labelled, op
from ..core.promotion import common
from ..core.tensor import Tensor
from .arguments import Dims, Number, many_dims, public, require_tensors
from .arithmetic import power
from .compare import only_where
from .elementwise import abs, sign
from .joining import cat
from .ranks import matrix_norm
from .reductions import Shape, _sum, amax, amin, in_floats, realign
from .statistics import root

__all__ = ["cdist", "dist", "norm", "renorm"]


@op(promote=common, label="LinalgVectorNormBackward0")
def _norm(x: Array, p: Number, dims: Shape, keepdim: bool) -> Array:
    if p == 2:
        return np.sqrt(_sum.forward(x * x, dims, keepdim))
    if p == 0:
        return _sum.forward((x != 0).astype(x.dtype), dims, keepdim)
    return _sum.forward(power.forward(np.abs(x), p), dims, keepdim) ** (1 / p)


@_norm.derivative("x")
def _(grad: Array, x: Array, out: Array, shape: Shape, p: Number, dims: Shape) -> Array:
    # At 0 a norm has a kink, and we choose no gradient. Adding a mask steers round 0 / 0 there.
    grad, out = realign(grad, shape, dims), realign(out, shape, dims)
    if p == 2:
        return x * only_where(grad / (out + (out == 0)), out != 0)
    if p in (0, 1):
        return grad * p * sign(x)
    ratio = abs(x) / (out + (out == 0))
    return only_where(grad, out != 0) * sign(x) * power(ratio + (x == 0), p - 1)


@public
def vector_norm(
    x: Tensor,
    ord: Number = 2,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """`(|x| ** ord).sum(dim) ** (1 / ord)`. inf gives the largest |x|, and 0 counts nonzeros."""
    if isinstance(ord, str):
        raise TypeError(f"norm: the order of a vector norm is a number, not {ord!r}.")
    x, dims = in_floats("norm", in_floats("norm", x), dtype), many_dims("norm", x, dim)
    if (ord < 0 or ord == math.inf) and 0 in [x._array.shape[d] for d in dims]:
        raise RuntimeError(f"norm: order {ord} needs some values, but the shape is {x.shape}.")
    if math.isinf(ord):
        return labelled((amax if ord > 0 else amin)(abs(x), dims, keepdim), _norm.label)
    return _norm.apply(x, float(ord), dims, keepdim)


@public
def norm(
    input: Tensor,
    p: Number | str | None = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """The p-norm over `dim`, or of everything. By default it is the Euclidean length."""
    if p == "nuc":
        return matrix_norm(input, p, (0, 1) if dim is None else dim, keepdim, dtype=dtype)
    if isinstance(p, str) and p != "fro":
        raise RuntimeError(f"norm: p must be a number, 'fro' or 'nuc', not {p!r}.")
    return vector_norm(
        input, 2 if p is None or isinstance(p, str) else p, dim, keepdim, dtype=dtype
    )


@public
def dist(input: Tensor, other: Tensor, p: Number = 2) -> Tensor:
    """The p-norm of `input - other`."""
    return labelled(vector_norm(input - other, p), "DistBackward0")


@public
def renorm(input: Tensor, p: Number, dim: int, maxnorm: Number) -> Tensor:
    """Shrink each slice along `dim` whose p-norm is above `maxnorm` to that norm."""
    if input.ndim < 2 or p <= 0 or maxnorm < 0:
        raise RuntimeError(
            f"renorm: needs at least two dims, p > 0 and maxnorm >= 0, but got shape "
            f"{input._array.shape}, p={p} and maxnorm={maxnorm}."
        )
    others = [d for d in range(input.ndim) if (d,) != many_dims("renorm", input, dim)]
    norms = vector_norm(input, p, others, keepdim=True)
    scale = (maxnorm / (norms + 1e-7)).where(norms > maxnorm, 1.0)
    return labelled(input * scale, "RenormBackward0")


_BY_PRODUCT = "use_mm_for_euclid_dist"
_IF_MANY = f"{_BY_PRODUCT}_if_necessary"
_MOST_DIFFERENCES = 1 << 20  # Held at one time, unless backward needs them all.


@public
def cdist(x1: Tensor, x2: Tensor, p: Number = 2.0, compute_mode: str = _IF_MANY) -> Tensor:
    """The distance from each row of `x1` to each row of `x2`."""
    require_tensors("cdist", x2)
    if compute_mode not in (_IF_MANY, _BY_PRODUCT, f"donot_{_BY_PRODUCT}"):
        raise ValueError(f"cdist: {compute_mode!r} is not a compute_mode. Leave it out.")
    if min(x1.ndim, x2.ndim) < 2 or x1.shape[-1] != x2.shape[-1] or p < 0:
        raise RuntimeError(
            f"cdist: needs p >= 0 and two matrices with one point per row and equally many "
            f"columns, but got p={p} and shapes {x1._array.shape} and {x2._array.shape}."
        )
    x1, x2 = in_floats("cdist", x1), in_floats("cdist", x2)
    many = max(x1.shape[-2], x2.shape[-2]) > 25
    if p == 2 and (compute_mode == _BY_PRODUCT or (compute_mode == _IF_MANY and many)):
        return labelled(_euclidean_by_product(x1, x2), "ViewBackward0")
    per_row = max(x2.numel(), x1.shape[:-2].numel() * x2.shape[-2:].numel(), 1)
    rows = max(_MOST_DIFFERENCES // per_row, 1)
    blocks = [
        vector_norm(x1[..., i : i + rows, None, :] - x2.unsqueeze(-3), p if x1.shape[-1] else 1, -1)
        for i in range(0, max(x1.shape[-2], 1), rows)
    ]
    return labelled(cat(blocks, -2), "CdistBackward0")


def _euclidean_by_product(a: Tensor, b: Tensor) -> Tensor:
    """|a - b|² = -2 a·b + |a|² + |b|², as one product: quick, but inexact for near points."""
    a_squared, b_squared = (a * a).sum(-1, keepdim=True), (b * b).sum(-1, keepdim=True)
    left = cat([-2 * a, a_squared, a.new_ones(a_squared.shape)], -1)
    right = cat([b, b.new_ones(b_squared.shape), b_squared], -1)
    return root((left @ right.mT).relu())
