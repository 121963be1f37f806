"""Factoring matrices into orthogonal parts (SVD, eigenvectors, QR), and what follows from that.

An op has one result, so each of these stacks its factors into one tall matrix, which the public
function cuts up again.
"""

import math
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.graph import Array
from ..core.modes import mode
from ..core.op import labelled, op
from ..core.promotion import matching
from ..core.tensor import Tensor, wrap
from .arguments import Number, Operand, one_dim
from .compare import only_where
from .joining import cat
from .matrices import LinAlgError, matrices, mirrored, solved
from .results import named_results

__all__ = ["pinverse", "qr", "svd"]


def _finite(name: str, a: Array) -> Array:
    if not np.isfinite(a).all():
        raise LinAlgError(f"{name}: the matrix holds NaN or inf. Find them with isfinite.")
    return a


def _stacked(*factors: Array) -> Array:
    return np.ascontiguousarray(np.concatenate(factors, -2))


def _diagonal_matrix(row: Array) -> Array:
    return only_where(row, np.eye(row.shape[-1], dtype=bool))


def _ratio(top: Array, bottom: Array) -> Array:
    """`top / bottom`, where 0 / 0 is 0: a vector that gets no gradient may be ill-defined."""
    return top / (bottom + ((top == 0) & (bottom == 0)))


def _turning(vectors: Array, grad: Array, values: Array) -> Array:
    """How much the loss wants each pair of vectors turned, over the gap between their values."""
    overlap = vectors.mT @ grad
    return _ratio(overlap - overlap.mT, values - values.mT)


@op(promote=matching, label="LinalgSvdBackward0")
def _svd(a: Array) -> Array:
    u, s, vh = np.linalg.svd(_finite("svd", a), full_matrices=False)
    return _stacked(s[..., None, :], u, vh.mT)


def _svd_parts(stack: Array, rows: int) -> tuple[Array, Array, Array]:
    return stack[..., 1 : rows + 1, :], stack[..., :1, :], stack[..., rows + 1 :, :]


@_svd.derivative("a")
def _(grad: Array, out: Array, shape: tuple[int, ...]) -> Array:
    (u, s, v), (du, ds, dv) = _svd_parts(out, shape[-2]), _svd_parts(grad, shape[-2])
    within = _diagonal_matrix(ds) + _turning(u, du, s * s) * s + s.mT * _turning(v, dv, s * s)
    if shape[-2] > shape[-1]:  # The longer vectors can also turn out of the space that they span.
        return (u @ within + _ratio(du - u @ (u.mT @ du), s)) @ v.mT
    if shape[-2] < shape[-1]:
        return u @ (within @ v.mT + _ratio(dv - v @ (v.mT @ dv), s).mT)
    return u @ within @ v.mT


@op(promote=matching, label="LinalgEighBackward0")
def _eigh(a: Array, triangle: Any) -> Array:
    values, vectors = np.linalg.eigh(_finite("eigh", a), triangle)
    return _stacked(values[..., None, :], vectors)


@_eigh.derivative("a")
def _(grad: Array, out: Array) -> Array:
    values, vectors = out[..., :1, :], out[..., 1:, :]
    within = _diagonal_matrix(grad[..., :1, :]) + _turning(vectors, grad[..., 1:, :], values) / 2
    return vectors @ within @ vectors.mT


@op(promote=matching, label="LinalgQrBackward0")
def _qr(a: Array) -> Array:
    """For a matrix that is square or tall."""
    return _stacked(*np.linalg.qr(a))


@_qr.derivative("a")
def _(grad: Array, out: Array, shape: tuple[int, ...]) -> Array:
    rows = shape[-2]
    q, r, dq, dr = out[..., :rows, :], out[..., rows:, :], grad[..., :rows, :], grad[..., rows:, :]
    return solved(r, (dq + q @ mirrored(r @ dr.mT - dq.mT @ q)).mT, "the gradient of qr").mT


@op(label="LinalgPinvBackward0")
def _pinv(a: Array, atol: Any, rtol: Any) -> Array:
    u, s, vh = np.linalg.svd(_finite("pinv", a).astype(np.float64), full_matrices=False)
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


def _factors(name: str, label: str, **parts: Tensor) -> Any:
    """Each factor gets memory of its own, so that it can be changed without harm to the others."""
    return named_results(name, **{key: labelled(x.clone(), label) for key, x in parts.items()})


def _completed(vectors: Tensor) -> Tensor:
    """Add orthonormal columns to make a square. Any would do, so none has a gradient."""
    rows, columns = vectors.shape[-2:]
    if rows == columns:
        return vectors
    basis = np.linalg.qr(vectors._array.astype(np.float64), "complete").Q
    return cat([vectors, wrap(basis[..., columns:]).to(vectors.dtype)], -1)


def linalg_svd(A: Tensor, full_matrices: bool = True) -> Any:
    """(U, S, Vh) with `A == U @ diag(S) @ Vh`. With `full_matrices`, U and Vh are made square."""
    u, s, v = _svd_parts(_svd(matrices("svd", A)), A.shape[-2])
    u, v = (_completed(u), _completed(v)) if full_matrices else (u, v)
    return _factors("linalg_svd", _svd.label, U=u, S=s.squeeze(-2), Vh=v.mT)


def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> Any:
    """The older form of `linalg.svd`: (U, S, V) with `input == U @ diag(S) @ V.mT`."""
    u, s, vh = linalg_svd(input, full_matrices=not (some and compute_uv))
    u, vh = (u, vh) if compute_uv else (u.new_zeros(u.shape), vh.new_zeros(vh.shape))
    return named_results("svd", U=u, S=s, V=vh.mT)


def svdvals(A: Tensor) -> Tensor:
    """The singular values, largest first."""
    return labelled(_svd(matrices("svdvals", A))[..., 0, :].clone(), _svd.label)


def eigh(A: Tensor, UPLO: str = "L") -> Any:
    """(eigenvalues, eigenvectors) of a symmetric matrix, smallest first. It reads one triangle."""
    if UPLO.upper() not in ("L", "U"):
        raise RuntimeError(f"eigh: UPLO names the triangle to read, 'L' or 'U', not {UPLO!r}.")
    stack = _eigh(matrices("eigh", A, square=True), UPLO.upper())
    return _factors(
        "linalg_eigh", _eigh.label, eigenvalues=stack[..., 0, :], eigenvectors=stack[..., 1:, :]
    )


def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues of a symmetric matrix, smallest first."""
    values: Tensor = eigh(A, UPLO).eigenvalues
    return values


def linalg_qr(A: Tensor, mode: str = "reduced") -> Any:
    """(Q, R) with `A == Q @ R`: Q has orthonormal columns, and R is upper triangular."""
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"qr: mode must be 'reduced', 'complete' or 'r', not {mode!r}.")
    rows, columns = matrices("qr", A).shape[-2:]
    stack = _qr(A[..., :rows])
    q, r = stack[..., :rows, :], stack[..., rows:, :]
    if columns > rows:
        r = cat([r, q.mT @ A[..., rows:]], -1)
    if mode == "complete" and rows > columns:
        _refuse_gradient("qr: the complete Q of a tall matrix", "Use mode='reduced'", A)
        q, r = _completed(q), cat([r, r.new_zeros(*r.shape[:-2], rows - columns, columns)], -2)
    return _factors("linalg_qr", _qr.label, Q=q.new_zeros(0) if mode == "r" else q, R=r)


def _refuse_gradient(what: str, fix: str, x: Tensor) -> None:
    if x.requires_grad and mode.recording:
        raise RuntimeError(f"{what} has no gradient. {fix}, or detach() the input.")


def qr(input: Tensor, some: bool = True) -> Any:
    """The older form of `linalg.qr`."""
    return named_results("qr", **linalg_qr(input, "reduced" if some else "complete")._asdict())


def _tolerances(a: Tensor, atol: Operand | None, rtol: Operand | None) -> list[Tensor]:
    """A singular value counts as zero up to `max(atol, rtol * the largest)`."""
    absolute = a.new_zeros(()) + (0 if atol is None else atol)
    if rtol is None:
        rtol = (absolute <= 0).to(a.dtype) * (
            float(np.finfo(a.dtype.numpy).eps) * max(a.shape[-2:])
        )
    return [absolute.detach(), (a.new_zeros(()) + rtol).detach()]


def _symmetric(a: Tensor, hermitian: bool) -> Tensor:
    return mirrored(a) if hermitian else a  # type: ignore[no-any-return]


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
