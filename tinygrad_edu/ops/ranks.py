"""What the singular values tell: rank, pseudo-inverse, least squares, matrix norms and PCA."""

import math
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.graph import Array
from ..core.op import labelled, op
from ..core.promotion import matching
from ..core.tensor import Tensor
from .arguments import Number, Operand, one_dim
from .matrices import matrices, mirrored
from .results import named_results
from .sampling import randn
from .spectra import finite, linalg_qr, linalg_svd, svdvals

__all__ = ["pca_lowrank", "pinverse", "svd_lowrank"]


@op(label="LinalgPinvBackward0")
def _pinv(a: Array, atol: Any, rtol: Any) -> Array:
    u, s, vh = np.linalg.svd(finite("pinv", a).astype(np.float64), full_matrices=False)
    cutoff = np.maximum(np.asarray(atol)[..., None], np.asarray(rtol)[..., None] * s[..., :1])
    return (vh.mT @ (np.where(s > cutoff, 1 / s, 0)[..., None] * u.mT)).astype(a.dtype, "C")


@_pinv.derivative("a")
def _(grad: Array, a: Array, out: Array) -> Array:
    # The first term is that of an inverse. The others are for what `a` cannot reach, or loses.
    unreached, lost = grad.mT - a @ (out @ grad.mT), grad.mT - (grad.mT @ out) @ a
    return -out.mT @ (grad @ out.mT) + _through(unreached, out) + _through(lost.mT, out.mT).mT


def _through(x: Array, p: Array) -> Array:
    """`x @ p @ p.mT`, in the order that makes the smaller square matrix."""
    return x @ (p @ p.mT) if p.shape[-2] <= p.shape[-1] else (x @ p) @ p.mT


def _tolerances(a: Tensor, atol: Operand | None, rtol: Operand | None) -> list[Tensor]:
    """A singular value counts as zero up to `max(atol, rtol * the largest)`."""
    absolute = a.new_zeros(()) + (0 if atol is None else atol)
    if rtol is None:
        rtol = (absolute <= 0).to(a.dtype) * (
            float(np.finfo(a.dtype.numpy).eps) * max(a.shape[-2:])
        )
    return [absolute.detach(), (a.new_zeros(()) + rtol).detach()]


def _symmetric(a: Tensor, hermitian: bool) -> Tensor:
    return mirrored(a) if hermitian else a


def pinv(
    A: Tensor,
    rcond: Operand | None = None,
    hermitian: bool = False,
    *,
    atol: Operand | None = None,
    rtol: Operand | None = None,
) -> Tensor:
    """The pseudo-inverse: the nearest thing to an inverse that every matrix has."""
    a = _symmetric(matrices("pinv", A, square=hermitian), hermitian)
    return _pinv(a, *_tolerances(a, atol, rtol if rcond is None else rcond))


def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """The older form of `linalg.pinv`."""
    return pinv(input, rcond)


def matrix_rank(
    A: Tensor,
    tol: Operand | None = None,
    hermitian: bool = False,
    *,
    atol: Operand | None = None,
    rtol: Operand | None = None,
) -> Tensor:
    """How many independent rows a matrix has."""
    a = _symmetric(matrices("matrix_rank", A, square=hermitian).detach(), hermitian)
    s, (absolute, relative) = svdvals(a), _tolerances(a, atol if tol is None else tol, rtol)
    return (s > absolute[..., None].maximum(relative[..., None] * s[..., :1])).sum(-1)


def lstsq(A: Tensor, B: Tensor, rcond: float | None = None, *, driver: str | None = None) -> Any:
    """(solution, residuals, rank, singular_values) for the X that brings `A @ X` nearest to B.

    The `driver` only chooses which of the last three are filled in.
    """
    if driver not in (None, "gels", "gelsy", "gelsd", "gelss"):
        raise RuntimeError(f"lstsq: driver must be gels, gelsy, gelsd or gelss, not {driver!r}.")
    rows, columns = matrices("lstsq", A).shape[-2:]
    is_vector = B.ndim == 1 or B.shape == A.shape[:-1]
    b = matrices("lstsq", B.unsqueeze(-1) if is_vector else B)
    if b.shape[-2] != rows:
        raise RuntimeError(
            f"lstsq: shapes {A._array.shape} and {B._array.shape} need equally many rows."
        )
    matching("lstsq", [A, B])
    cutoff = _tolerances(A, None, 0 if driver == "gels" else rcond)[1]
    x = (pinv(A.double(), cutoff) @ b.double()).to(A.dtype)
    rank, nothing = matrix_rank(A, rtol=cutoff), A.new_zeros(0)
    has_residuals = driver not in (None, "gelsy") and rows > columns and (rank == columns).all()
    return named_results(
        "linalg_lstsq",
        solution=labelled(x.squeeze(-1) if is_vector else x, "LinalgLstsqBackward0"),
        residuals=(A @ x - b).square().sum(-2) if has_residuals else nothing,
        rank=nothing.long() if driver == "gels" else rank,
        singular_values=svdvals(A.detach()) if driver in ("gelsd", "gelss") else nothing,
    )


def matrix_norm(
    A: Tensor,
    ord: Number | str = "fro",
    dim: Any = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """'fro' is the length of all the elements and 'nuc' the sum of the singular values. 2, 1 and
    inf are the largest singular value, column sum and row sum; negated, they are the smallest."""
    a = matrices("matrix_norm", A).to(dtype or A.dtype)
    dims = [
        one_dim("matrix_norm", a, d) for d in (dim if isinstance(dim, (tuple, list)) else [dim])
    ]
    if not len(dims) == len(set(dims)) == 2:
        raise RuntimeError(f"matrix_norm: dim must name two different dims, not {dim}.")
    if ord == "fro":
        return a.norm(2, dims, keepdim)
    if ord not in ("nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise RuntimeError(f"matrix_norm: ord must be 'fro', 'nuc', ±1, ±2 or ±inf, not {ord!r}.")
    a = a.movedim(dims, (-2, -1))
    sizes = svdvals(a) if ord in ("nuc", 2, -2) else a.abs().sum(-2 if ord in (1, -1) else -1)
    if isinstance(ord, str) or (ord > 0 and not sizes.shape[-1]):
        result = sizes.sum(-1)
    else:
        result = sizes.amax(-1) if ord > 0 else sizes.amin(-1)
    return (
        result.reshape([1 if d in dims else n for d, n in enumerate(A.shape)])
        if keepdim
        else result
    )


def svd_lowrank(
    A: Tensor, q: int = 6, niter: int = 2, M: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """An estimate of the first `q` columns of (U, S, V) for `A - M`, from a random start."""
    a = matrices("svd_lowrank", A) if M is None else matrices("svd_lowrank", A) - M
    if a.shape[-2] < a.shape[-1]:
        v, s, u = svd_lowrank(a.mT, q, niter)
        return u, s, v
    basis = linalg_qr(a @ randn(a.shape[-1], q, dtype=a.dtype)).Q
    for _ in range(niter):  # Each pass turns the basis towards the largest singular vectors.
        basis = linalg_qr(a @ linalg_qr(a.mT @ basis).Q).Q
    u, s, vh = linalg_svd(basis.mT @ a, full_matrices=False)
    return basis @ u, s, vh.mT


def pca_lowrank(
    A: Tensor, q: int | None = None, center: bool = True, niter: int = 2
) -> tuple[Tensor, Tensor, Tensor]:
    """(U, S, V) for data with one sample per row. V's columns are the `q` principal directions."""
    most = min(matrices("pca_lowrank", A).shape[-2:])
    if q is not None and not 0 <= q <= most:
        raise ValueError(f"pca_lowrank: q is {q}, but shape {A._array.shape} allows 0 to {most}.")
    centre = A.mean(-2, keepdim=True) if center else None
    return svd_lowrank(A, min(6, most) if q is None else q, niter, centre)
