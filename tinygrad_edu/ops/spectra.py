"""Factoring matrices into orthogonal parts: the SVD, eigenvectors and QR.

An op has one result, so each of these stacks its factors into one tall matrix, which the public
function cuts up again.
"""

from typing import Any

import numpy as np

from ..core.graph import Array
from ..core.modes import mode
from ..core.op import labelled, op
from ..core.promotion import matching
from ..core.tensor import Tensor, wrap
from ..watching import numbers_of
from .compare import only_where
from .joining import cat
from .matrices import LinAlgError, matrices, mirrored, solved
from .results import named_results

__all__ = ["qr", "svd"]


def finite(name: str, a: Array) -> Array:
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
    u, s, vh = np.linalg.svd(finite("svd", a), full_matrices=False)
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
    values, vectors = np.linalg.eigh(finite("eigh", a), triangle)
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


def _factors(name: str, label: str, **parts: Tensor) -> Any:
    """Each factor gets memory of its own, so that it can be changed without harm to the others."""
    return named_results(name, **{key: labelled(x.clone(), label) for key, x in parts.items()})


def _completed(vectors: Tensor, basis: Array) -> Tensor:
    """Add the remaining columns of a square basis. Any would do, so they have no gradient."""
    return cat([vectors, wrap(basis[..., vectors.shape[-1] :]).to(vectors.dtype)], -1)


def linalg_svd(A: Tensor, full_matrices: bool = True) -> Any:
    """(U, S, Vh) with `A == U @ diag(S) @ Vh`. With `full_matrices`, U and Vh are made square."""
    u, s, v = _svd_parts(_svd(matrices("svd", A)), A.shape[-2])
    if full_matrices and A.shape[-2] != A.shape[-1]:
        full = np.linalg.svd(numbers_of(A).astype(np.float64))
        u, v = _completed(u, full.U), _completed(v, full.Vh.mT)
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
        q = _completed(q, np.linalg.qr(numbers_of(A).astype(np.float64), "complete").Q)
        r = cat([r, r.new_zeros(*r.shape[:-2], rows - columns, columns)], -2)
    return _factors("linalg_qr", _qr.label, Q=q.new_zeros(0) if mode == "r" else q, R=r)


def _refuse_gradient(what: str, fix: str, x: Tensor) -> None:
    if x.requires_grad and mode.recording:
        raise RuntimeError(f"{what} has no gradient. {fix}, or detach() the input.")


def qr(input: Tensor, some: bool = True) -> Any:
    """The older form of `linalg.qr`."""
    return named_results("qr", **linalg_qr(input, "reduced" if some else "complete")._asdict())
