"""Weighted sums of neighbours along one dim: the one op behind average pooling and resizing.

That is a product with a fixed matrix that is mostly zeros, so the derivative is the product with
the transposed matrix.
"""

import functools
import math

import numpy as np

from .. import kernels
from ..core.graph import Array
from ..core.op import op
from ..core.promotion import floating

_DENSE_IS_QUICKER = 128  # BLAS does about this many products in the time NumPy takes to pick one.


class Blend:
    """The matrix for which `out[i] = sum(weights[:, i] * x[positions[:, i]])`."""

    def __init__(self, positions: Array, weights: Array, size: int) -> None:
        self.positions, self.weights = np.broadcast_arrays(positions, weights)
        self.size = size  # Of `x`.

    @functools.cached_property
    def dense(self) -> Array:
        """The whole matrix, with a row for each output."""
        outputs = self.positions.shape[1]
        cells = self.positions + np.arange(outputs) * self.size
        matrix = np.bincount(cells.ravel(), self.weights.ravel(), outputs * self.size)
        return matrix.reshape(outputs, self.size)

    @functools.cached_property
    def transposed(self) -> "Blend":
        """For each input, the outputs that it went into."""
        taps, outputs = self.weights.nonzero()
        order = self.positions[taps, outputs].argsort(kind="stable")
        taps, outputs = taps[order], outputs[order]
        inputs = self.positions[taps, outputs]
        rank = np.arange(len(inputs)) - inputs.searchsorted(inputs)
        positions = np.zeros((rank.max(initial=0) + 1, self.size), np.intp)
        weights = np.zeros(positions.shape)
        positions[rank, inputs], weights[rank, inputs] = outputs, self.weights[taps, outputs]
        return Blend(positions, weights, self.positions.shape[1])


@op(promote=floating)
def resample(x: Array, blend: Blend, dim: int) -> Array:
    """Multiply each line of `x` along `dim` by the blend's matrix."""
    before, after = x.shape[:dim], x.shape[dim + 1 :]
    lines = x.reshape(math.prod(before), blend.size, math.prod(after))
    out = None
    if blend.size <= _DENSE_IS_QUICKER * len(blend.positions) and blend.size <= 8 * _count(lines):
        out = _dense_product(lines, blend)
    # The matrix's zeros would spread an infinity or a NaN along its whole line.
    if out is None or not math.isfinite(np.vdot(out, out)):
        out = _sparse_product(lines, blend)
    return out.reshape(*before, out.shape[1], *after)


@resample.derivative("x")
def _(grad: Array, blend: Blend, dim: int) -> Array:
    return resample(grad, blend.transposed, dim)


def _count(lines: Array) -> int:
    return int(lines.shape[0] * lines.shape[2])


def _dense_product(lines: Array, blend: Blend) -> Array:
    matrix = blend.dense.astype(lines.dtype)
    return (lines[..., 0] @ matrix.T)[..., None] if lines.shape[2] == 1 else matrix @ lines


def _sparse_product(lines: Array, blend: Blend) -> Array:
    """`(lines[:, positions] * weights).sum(1)`, where a weight of zero hides even a NaN."""
    out = np.zeros((len(lines), blend.positions.shape[1], lines.shape[2]), lines.dtype)
    weights = blend.weights.astype(lines.dtype)[..., None]
    step = max(2**16 // max(out.size, 1), 1)
    for start in range(0, len(weights), step):
        taps = slice(start, start + step)
        terms = lines.take(blend.positions[taps], 1, mode="wrap")
        if not weights[taps].all():
            terms = kernels.masked(terms, weights[taps] != 0)
        terms *= weights[taps]
        out += terms[:, 0] if step == 1 else terms.sum(1)
    return out
