"""Square matrices: solving, inverting, determinants and powers. Leading dims are a batch."""

import math
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.graph import Array
from ..core.op import labelled, op
from ..core.primitives import sum_to
from ..core.promotion import matching
from ..core.tensor import Tensor, raw
from .arguments import require_tensors
from .compare import only_where, where
from .creation import eye
from .results import named_results

__all__ = [
    "cholesky",
    "cholesky_inverse",
    "cholesky_solve",
    "det",
    "inverse",
    "logdet",
    "matrix_exp",
    "matrix_power",
    "slogdet",
]


class LinAlgError(RuntimeError):
    """A matrix lacks a property that the computation needs, such as being invertible."""


def matrices(name: str, x: Tensor, square: bool = False, any_dtype: bool = False) -> Tensor:
    """`x`, once it is known to be a matrix or a batch of them."""
    require_tensors(name, x)
    if x.ndim < 2 or (square and x.shape[-1] != x.shape[-2]):
        raise RuntimeError(
            f"{name}: needs a {'square ' * square}matrix, or a batch of them, but the shape is "
            f"{x._array.shape}."
        )
    if not (any_dtype or x.is_floating_point()):
        raise RuntimeError(f"{name}: needs floats, but got {x.dtype}. Convert it with .float().")
    return x


def identity_like(x: Tensor) -> Tensor:
    return eye(x.shape[-1], dtype=x.dtype).expand(x.shape)


def lower_part(x: Array, diagonal: int = 0) -> Array:
    """`x.tril(diagonal)`, for rules, which must also work on arrays."""
    return only_where(x, np.tri(x.shape[-2], x.shape[-1], diagonal, bool))


def mirrored(x: Array) -> Array:
    """The symmetric matrix that has the lower triangle of `x`."""
    return lower_part(x) + lower_part(x, -1).mT


@op(promote=matching, label="LinalgSolveExBackward0")
def solved(a: Array, b: Array, name: str) -> Array:
    """The matrix x with `a @ x == b`."""
    try:
        return np.ascontiguousarray(np.linalg.solve(a, b))
    except np.linalg.LinAlgError:
        raise LinAlgError(
            f"{name}: the matrix is singular, so it has no inverse: some row is a mix of the "
            "others. Use linalg.lstsq or linalg.pinv, or add a small multiple of eye(n)."
        ) from None


@solved.derivative("b")
def _(grad: Array, a: Array, name: str) -> Array:
    return solved(a.mT, grad, name)


@solved.derivative("a")
def _(grad: Array, a: Array, out: Array, name: str) -> Array:
    return -solved(a.mT, grad, name) @ out.mT


@op(promote=matching, label="LinalgDetBackward0")
def _det(a: Array) -> Array:
    return np.linalg.det(a)


@_det.derivative("a")
def _(grad: Array, a: Array) -> Array:
    return grad[..., None, None] * _cofactors(a)


@op(promote=matching)
def _cofactors(a: Array) -> Array:
    """`det(a) * inv(a).mT`, by way of the SVD, so that it also exists for a singular matrix."""
    finite = np.isfinite(a).all((-2, -1), keepdims=True)
    u, s, vh = np.linalg.svd(np.where(finite, a, 0))
    others = np.where(np.eye(a.shape[-1], dtype=bool), 1, s[..., None]).prod(-2, keepdims=True)
    return np.where(finite, np.linalg.det(u @ vh)[..., None, None] * (u * others) @ vh, np.nan)


@_cofactors.derivative("a")
def _(grad: Array, a: Array, out: Array) -> Array:
    along_det = sum_to(grad * out, (*a.shape[:-2], 1, 1)) * np.eye(a.shape[-1], dtype=raw(a).dtype)
    return solved(a, along_det - grad @ out.mT, "the second derivative of det").mT


@op()
def _det_sign(a: Array) -> Array:
    return np.nan_to_num(np.linalg.slogdet(a.astype(np.float64)).sign).astype(np.int8)


@op(promote=matching, label="LinalgSlogdetBackward0")
def _log_abs_det(a: Array) -> Array:
    return np.linalg.slogdet(a).logabsdet


@_log_abs_det.derivative("a")
def _(grad: Array, a: Array) -> Array:
    scale = grad[..., None, None] * np.eye(a.shape[-1], dtype=raw(a).dtype)
    return solved(a.mT, scale, "the gradient of logdet")


@op(promote=matching, label="LinalgCholeskyExBackward0")
def _cholesky(a: Array) -> Array:
    try:
        factor = np.linalg.cholesky(a)
        if not np.isnan(factor).any():
            return np.ascontiguousarray(factor)
    except np.linalg.LinAlgError:
        pass
    raise LinAlgError(
        "cholesky: the matrix is not positive-definite. If it should be, as a covariance is, "
        "rounding may be the cause: add 1e-6 * eye(n), or work in float64."
    )


@_cholesky.derivative("a")
def _(grad: Array, out: Array) -> Array:
    halfway = solved(out.mT, mirrored(out.mT @ grad) / 2, "cholesky")
    return solved(out.mT, halfway.mT, "cholesky")


def _solve(name: str, a: Tensor, b: Tensor, left: bool) -> Tensor:
    matrices(name, b)
    if a.shape[-1] != b.shape[-2 if left else -1]:
        raise RuntimeError(
            f"{name}: A has shape {a._array.shape}, so B needs {a.shape[-1]} "
            f"{'rows' if left else 'columns'}, but its shape is {b._array.shape}."
        )
    matching(name, [a, b])
    return solved(a, b, name) if left else solved(a.mT, b.mT, name).mT


def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """The X with `A @ X == B` (or `X @ A == B`). It is more exact than `inv(A) @ B`."""
    matrices("solve", A, square=True)
    require_tensors("solve", B)
    if left and (B.ndim == 1 or B.shape == A.shape[:-1]):
        return labelled(_solve("solve", A, B.unsqueeze(-1), left).squeeze(-1), solved.label)
    return labelled(_solve("solve", A, B, left), solved.label)


def solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """`solve`, reading only one triangle of A. `unitriangular` takes its diagonal to be ones."""
    matrices("solve_triangular", A, square=True)
    triangle = A.triu(int(unitriangular)) if upper else A.tril(-int(unitriangular))
    triangle = triangle + identity_like(A) if unitriangular else triangle
    return labelled(_solve("solve_triangular", triangle, B, left), "LinalgSolveTriangularBackward0")


def inverse(input: Tensor) -> Tensor:
    """The matrix that undoes `input`."""
    matrices("inverse", input, square=True)
    return labelled(solved(input, identity_like(input), "inverse"), "LinalgInvExBackward0")


def det(input: Tensor) -> Tensor:
    """The determinant."""
    return _det(matrices("det", input, square=True))


def slogdet(input: Tensor) -> Any:
    """The determinant as (sign, logabsdet), which cannot overflow."""
    size = _log_abs_det(matrices("slogdet", input, square=True))
    return named_results("slogdet", sign=_det_sign(input).to(input.dtype), logabsdet=size)


def logdet(input: Tensor) -> Tensor:
    """The log of the determinant: NaN if that is negative."""
    sign, size = slogdet(matrices("logdet", input, square=True))
    return where(sign >= 0, size, math.nan)


def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    """The lower triangular L with `L @ L.mT == input`, or with `upper` its transpose."""
    matrices("cholesky", input, square=True)
    return labelled(_cholesky(input.mT).mT, _cholesky.label) if upper else _cholesky(input)


def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """`solve(A, input)`, given the `cholesky` factor of A as `input2`."""
    lower = matrices("cholesky_solve", input2, square=True).mT.tril() if upper else input2.tril()
    halfway = _solve("cholesky_solve", lower, input, True)
    return labelled(solved(lower.mT, halfway, "cholesky_solve"), "CholeskySolveBackward0")


def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """The inverse of a matrix, given its `cholesky` factor."""
    identity = identity_like(matrices("cholesky_inverse", input, square=True))
    return labelled(cholesky_solve(identity, input, upper), "CholeskyInverseBackward0")


def matrix_power(input: Tensor, n: int) -> Tensor:
    """The matrix multiplied by itself `n` times. A negative `n` inverts it first."""
    matrices("matrix_power", input, square=True, any_dtype=True)
    if n == 0:
        return input.masked_fill(input.new_ones(()).bool(), 0) + identity_like(input)
    if n < 0:
        return matrix_power(inverse(input), -n)
    if n == 1:
        return input.clone()
    half = matrix_power(input, n // 2)
    return half @ half @ input if n % 2 else half @ half


def matrix_exp(input: Tensor) -> Tensor:
    """`I + A + A @ A / 2! + ...`"""
    a = matrices("matrix_exp", input, square=True).to(dtypes.float64)
    # The series is quick for a small matrix, and exp(A) is the square of exp(A / 2).
    size = a.detach().abs().sum(-1).nan_to_num(posinf=0).max().item() if a.numel() else 0
    halvings = max(math.frexp(size)[1], 0)
    small, result = a / 2.0**halvings, identity_like(a)
    for k in range(18, 0, -1):
        result = identity_like(a) + small @ result / k
    return labelled(matrix_power(result, 2**halvings).to(input.dtype), "LinalgMatrixExpBackward0")
