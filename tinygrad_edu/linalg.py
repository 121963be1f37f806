"""Linear algebra, under PyTorch's names. Leading dims are a batch of matrices."""

import functools
from collections.abc import Sequence
from typing import Any, NoReturn

from . import ops
from .core import dtypes
from .core.tensor import Tensor
from .ops import cholesky, matmul, matrix_exp, matrix_power
from .ops.arguments import Dims, Number, public
from .ops.distances import vector_norm
from .ops.matrices import LinAlgError, matrices, solve, solve_triangular
from .ops.ranks import lstsq, matrix_norm, matrix_rank, pinv
from .ops.results import named_results
from .ops.spectra import eigh, eigvalsh, linalg_qr as qr, linalg_svd as svd, svdvals

__all__ = [
    "LinAlgError",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_exp",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "multi_dot",
    "norm",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "vecdot",
    "vector_norm",
]


@public
def norm(
    input: Tensor,
    ord: Number | str | None = None,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """A `vector_norm` over one dim or a `matrix_norm` over two. The default is Euclidean."""
    count = input.ndim if dim is None else len(dim) if isinstance(dim, Sequence) else 1
    if count not in (1, 2) and not (ord is None and dim is None):
        raise RuntimeError(
            f"linalg.norm: this would reduce {count} dims of shape {input._array.shape}, but a "
            "vector has one and a matrix two. Name them with dim, or use linalg.vector_norm."
        )
    if isinstance(ord, str) or (ord is not None and count == 2):
        return matrix_norm(input, ord, (0, 1) if dim is None else dim, keepdim, dtype=dtype)
    return vector_norm(input, 2 if ord is None else ord, dim, keepdim, dtype=dtype)


def cond(A: Tensor, p: Number | str | None = None) -> Tensor:
    """The condition number: how much solving with A can magnify a relative error."""
    if p is None or p in (2, -2):
        return matrix_norm(A, p or 2) / matrix_norm(A, -2 if p != -2 else 2)
    return matrix_norm(A, p) * matrix_norm(inv(A), p)


def inv(A: Tensor) -> Tensor:
    """The matrix that undoes A."""
    return ops.inverse(A)


def det(A: Tensor) -> Tensor:
    """The determinant."""
    return ops.det(A)


def slogdet(A: Tensor) -> Any:
    """The determinant as (sign, logabsdet), which cannot overflow."""
    return named_results("linalg_slogdet", **ops.slogdet(A)._asdict())


def cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """The cross product of vectors that lie along `dim`."""
    return ops.cross(input, other, dim)


@public
def vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    """The dot products of vectors that lie along `dim`."""
    return (x * y).sum(dim)


def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """The diagonal of each matrix."""
    return matrices("diagonal", A, any_dtype=True).diagonal(offset, dim1, dim2)


def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    """The product of a chain of matrices, from left to right."""
    if len(tensors) < 2:
        raise RuntimeError(f"multi_dot: needs at least two tensors, but got {len(tensors)}.")
    return functools.reduce(matmul, tensors)


def eig(A: Tensor) -> NoReturn:
    """Not available, as its results are complex numbers."""
    raise NotImplementedError(
        "linalg.eig and eigvals give complex numbers, which tinygrad_edu does not have. For a "
        "symmetric matrix, such as a covariance, use linalg.eigh; otherwise numpy.linalg.eig."
    )


eigvals = eig
