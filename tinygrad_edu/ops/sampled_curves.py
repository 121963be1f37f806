"""Slopes and areas of a curve that is known only at some points."""

from collections.abc import Sequence
from typing import Any

from ..core import dtypes
from ..core.op import labelled
from ..core.tensor import Tensor
from .arguments import Dims, Number, many_dims, one_dim, public
from .indexing import along
from .joining import cat
from .running import cumsum

__all__ = ["cumulative_trapezoid", "diff", "gradient", "trapezoid", "trapz"]


def _neighbours(name: str, x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """All but the last along `dim`, and all but the first."""
    if not x.ndim:
        raise RuntimeError(f"{name}: needs a row of values, but got a 0-d tensor.")
    dim = one_dim(name, x, dim)
    return x[along(dim, slice(-1))], x[along(dim, slice(1, None))]


@public
def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Each element minus the one before it, `n` times over."""
    if n < 0:
        raise RuntimeError(f"diff: n is how often to take differences, so it cannot be {n}.")
    if n == 0:
        return input.clone()
    if prepend is not None or append is not None:
        input = cat([x for x in (prepend, input, append) if x is not None], dim)
    for _ in range(n):
        left, right = _neighbours("diff", input, dim)
        input = right ^ left if input.dtype is dtypes.bool_ else right - left
    return input


def _doubled_strips(name: str, y: Tensor, x: Tensor | None, dx: Number | None, dim: int) -> Tensor:
    left, right = _neighbours(name, y, dim)
    dim = one_dim(name, y, dim) - y.ndim  # From the right, as x may broadcast.
    widths: Any = 1 if dx is None else dx
    if x is not None:
        if dx is not None:
            raise TypeError(f"{name}: give either the points x or their spacing dx, not both.")
        if x.ndim == 1 and len(x) != y.shape[dim]:
            raise RuntimeError(f"{name}: got {len(x)} points x for {y.shape[dim]} values y.")
        padding = [1] * (-dim - 1) if x.ndim == 1 else []
        x = x.reshape(*[1] * (y.ndim - x.ndim - len(padding)), *x.shape, *padding)
        widths = diff(x, dim=dim)
    strips: Tensor = (left + right) * widths
    return strips


@public
def trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: Number | None = None, dim: int = -1
) -> Tensor:
    """The area under the straight lines that join the values `y`, taken at the points `x`."""
    strips = _doubled_strips("trapezoid", y, x, dx, dim)
    return labelled(strips.sum(one_dim("trapezoid", y, dim) - y.ndim) / 2, "DivBackward1")


@public
def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: Number | None = None, dim: int = -1
) -> Tensor:
    """The running total of `trapezoid`."""
    strips = _doubled_strips("cumulative_trapezoid", y, x, dx, dim)
    totals = cumsum(strips, one_dim("cumulative_trapezoid", y, dim) - y.ndim)
    return labelled(totals / 2, "DivBackward1")


trapz = trapezoid


@public
def gradient(
    input: Tensor, *, spacing: Any = None, dim: Dims = None, edge_order: int = 1
) -> tuple[Tensor, ...]:
    """The slope along each dim, estimated from neighbours. This is not autograd's gradient.

    `spacing` is the distance between points, or for each dim a distance or the points' positions.
    """
    dims = range(input.ndim) if dim is None else dim if isinstance(dim, Sequence) else [dim]
    spacing = 1 if spacing is None else spacing
    spacings = spacing if isinstance(spacing, Sequence) else [spacing] * len(dims)
    if len(spacings) != len(dims) or edge_order not in (1, 2):
        raise RuntimeError(
            f"gradient: needs one spacing for each of {len(dims)} dim(s), and edge_order 1 or 2."
        )
    many_dims("gradient", input, dim)  # Refuses a dim that is named twice.
    dims = [one_dim("gradient", input, d) for d in dims]
    return tuple(_slopes(input, h, d, edge_order) for h, d in zip(spacings, dims, strict=True))


def _slopes(y: Tensor, spacing: Any, dim: int, edge_order: int) -> Tensor:
    """The slope at each point of the parabola through it and its neighbours."""
    count = y.shape[dim]
    if count <= edge_order:
        raise RuntimeError(f"gradient: dim {dim} of shape {y._array.shape} has too few points.")
    y = y.transpose(dim, -1) * 1.0
    is_positions = isinstance(spacing, Tensor) and spacing.ndim
    widths = diff(spacing) if is_positions else y.new_ones(count - 1) * spacing
    chords = diff(y) / widths
    bends = diff(chords) / (widths[:-1] + widths[1:])
    first, last = chords[..., :1], chords[..., -1:]
    if edge_order == 2:
        first, last = first - bends[..., :1] * widths[0], last + bends[..., -1:] * widths[-1]
    slopes = cat([first, chords[..., :-1] + bends * widths[:-1], last], -1)
    return labelled(slopes.transpose(dim, -1), "CatBackward0")
